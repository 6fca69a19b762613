//! What a sweep leaves unasked. Every such decision is made here.

use super::{sample::Sample, track::Known};
use crate::{
    engine::settings::Pattern,
    fabric::{PortIndex, ReadStatus},
    wire::{CounterSet, PortState, pma::Block},
};

/// On a smaller fabric a whole sweep costs too little to be worth a sweep's delay.
const LARGE_FABRIC_PORTS: usize = 8192;
/// Rates need two whole sweeps.
const WHOLE_SWEEPS: u64 = 2;
/// The longest that any port's errors go unread.
const QUIET_PORTS_EVERY: u64 = 2;
const EVERYTHING_EVERY: u64 = 16;

/// How much of a port a read takes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// PortCounters only if the 64-bit counters give a reason.
    Traffic,
    /// PortCounters too, and the details whose parent has moved.
    Errors,
    /// The details wherever their parent is not 0.
    Thorough,
    /// Every counter that a reset can clear.
    AllDetails,
    /// The FEC counters too.
    Everything,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Details {
    Wanted,
    /// They cannot have moved, so the last values stand.
    Unchanged,
    Unneeded,
}

/// The rules for one sweep.
#[derive(Clone, Copy, Default)]
pub struct Skipping {
    sweep_number: u64,
    skips_quiet_ports: bool,
}

impl Skipping {
    pub fn new(pattern: Pattern, sweep_number: u64, ports: usize) -> Self {
        let skips_quiet_ports =
            pattern == Pattern::SkipQuietPorts && ports >= LARGE_FABRIC_PORTS && sweep_number > WHOLE_SWEEPS;
        Self { sweep_number, skips_quiet_ports }
    }

    /// Spreads what is done every so often evenly over the sweeps.
    pub fn is_turn(self, port: PortIndex, every: u64) -> bool {
        self.sweep_number <= WHOLE_SWEEPS || (self.sweep_number + u64::from(port.0)).is_multiple_of(every)
    }

    /// A port with no link is left out of every second sweep, on any fabric.
    pub fn leaves_out(self, known: Known<'_>) -> bool {
        known.port().state == PortState::Down && is_quiet(known) && !self.is_turn(known.index, QUIET_PORTS_EVERY)
    }

    pub fn extent(self, known: Known<'_>) -> Extent {
        let may_skip = self.skips_quiet_ports && is_quiet(known) && known.reading.known.intersects(CounterSet::ERRORS);
        if !may_skip || self.is_turn(known.index, EVERYTHING_EVERY) {
            Extent::Thorough
        } else if self.is_turn(known.index, QUIET_PORTS_EVERY) {
            Extent::Errors
        } else {
            Extent::Traffic
        }
    }
}

impl Extent {
    /// Whether to ask for PortCounters, given what PortCountersExtended has put into `sample`.
    pub fn needs_port_counters(self, known: Known<'_>, sample: &Sample) -> bool {
        self > Self::Traffic || sample.has_wide.is_empty() || known.track.raw.wide_has_news(known.reading, sample)
    }

    /// Whether to ask for a block of details, given their parents' values in `sample`.
    pub fn details(self, block: Block, wanted: CounterSet, known: Known<'_>, sample: &Sample) -> Details {
        if self >= Self::AllDetails {
            return Details::Wanted;
        }
        if !wanted.intersects(CounterSet::DETAILS) {
            return Details::Unneeded;
        }
        if !sample.has_classic_errors() {
            return Details::Unchanged;
        }
        let before = known.reading;
        let parents = block.counters().iter().next().map_or(CounterSet::EMPTY, |detail| detail.parents());
        let value = |counter| sample.larger(counter).unwrap_or(before.totals.get(counter));
        if (parents | block.counters()).iter().all(|counter| value(counter) == 0) {
            return Details::Unneeded;
        }
        let may_have_moved = |parent| value(parent) != before.totals.get(parent) || before.saturated.contains(parent);
        if self == Self::Thorough || parents.iter().any(may_have_moved) || !before.known.intersects(block.counters()) {
            Details::Wanted
        } else {
            Details::Unchanged
        }
    }
}

fn is_quiet(known: Known<'_>) -> bool {
    known.track.full_reads_left == 0 && known.reading.status == ReadStatus::Ok
}
