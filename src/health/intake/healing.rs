//! Follows each link that has passed a limit, until it is seen to heal.
//!
//! Time alone heals nothing. It counts only between two readings of the link, and for a bad link only under traffic.

use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use crate::{
    fabric::{PortId, PortIndex, Value},
    health::{
        FindingKind, Snapshot, Thresholds,
        evidence::{
            Evidence, Signal,
            series::{Calm, Checkpoint, Series},
        },
        time::{Dating, after, between},
    },
    wire::{Counter, counter::OCTETS_PER_WORD},
};

/// The other end of a link may be read this much later in the same look.
const SAME_LOOK: Duration = Duration::from_secs(30);

pub struct Healing<'a> {
    pub snapshot: &'a Snapshot,
    pub thresholds: &'a Thresholds,
    pub dating: Dating,
    pub now: Timestamp,
}

impl Healing<'_> {
    pub fn run(&self, evidence: &mut Evidence) {
        let topology = &self.snapshot.topology;
        let troubled = self.latest_trouble(evidence);
        for (&id, kept) in &mut evidence.ports {
            let Some(port) = topology.port_index(id) else { continue };
            let may_hold_errors = kept.outage.as_ref().is_some_and(|outage| !outage.judged);
            for (signal, series) in kept.series.iter_mut().filter(|(_, series)| series.severity().is_some()) {
                series.expire(self.now, self.thresholds.rises_kept_for(signal.counter()));
                if (needs_traffic(*signal) || signal.is_drop()) && !topology[port].is_up() {
                    // A link that is down can neither count errors nor drop.
                    series.checkpoint = None;
                } else if !needs_traffic(*signal) || !may_hold_errors {
                    self.follow(series, *signal, port, troubled.get(&id).copied());
                }
            }
        }
        evidence.violations.retain(|id, violations| {
            let port = id.and_then(|id| topology.port_index(id));
            let is_unread = port.is_some_and(|port| topology[port].is_up() && self.end_that_was_read(port).is_none());
            is_unread || between(violations.latest, self.now) < self.thresholds.quiet
        });
    }

    /// For each end of a bad link, when either end last counted a physical error or a drop that has no excuse.
    fn latest_trouble(&self, evidence: &Evidence) -> FxHashMap<PortId, Timestamp> {
        let mut troubled = FxHashMap::default();
        for (&id, kept) in evidence.ports.iter().filter(|(_, kept)| kept.has_breach(FindingKind::BadLink)) {
            let all = [id].into_iter().chain(kept.far).flat_map(|end| evidence.series(end));
            let physical = all.filter(|(signal, _)| needs_traffic(*signal) || signal.is_drop());
            if let Some(latest) = physical.map(|(_, series)| series.span().to).max() {
                troubled.insert(id, latest);
            }
        }
        troubled
    }

    fn follow(&self, series: &mut Series, signal: Signal, port: PortIndex, troubled: Option<Timestamp>) {
        // Either end of a link counts its drops.
        let read = match self.end_that_was_read(port) {
            Some(end) if end == port || signal.is_drop() => end,
            _ => return,
        };
        let reading = &self.snapshot.readings[read];
        if signal != Signal::SeenDown && reading.blind().contains(signal.counter()) {
            series.checkpoint = None;
            return;
        }
        let total_of = |counter| match self.snapshot.readings[port].value(counter) {
            Value::Known(total) => Some(total),
            _ => None,
        };
        let at = self.dating.date(reading.at).max(series.span().to);
        if series.checkpoint.is_some_and(|previous| at > previous.at) || series.checkpoint.is_none() {
            let latest = Checkpoint { at, total: total_of(signal.counter()), received: total_of(Counter::PortRcvData) };
            if let Some(previous) = series.checkpoint.replace(latest)
                && !(needs_traffic(signal) && troubled > Some(after(previous.at, SAME_LOOK)))
            {
                let calm = self.calm_between(previous, latest);
                series.add_calm(previous.at, calm);
            }
        }
        let quiet = self.thresholds.quiet;
        series.heal(|rose, calm| {
            let needs_traffic = needs_traffic(signal) && !self.has_counted_bits(port, after(rose, quiet));
            let spare = if needs_traffic { calm.busy } else { calm.read }.checked_sub(quiet)?;
            at.checked_sub(spare).ok()
        });
    }

    /// How much of the time between two readings shows that the link was calm.
    fn calm_between(&self, previous: Checkpoint, latest: Checkpoint) -> Calm {
        let fell = |then: Option<u64>, now: Option<u64>| then.zip(now).is_some_and(|(then, now)| now < then);
        let was_reset = fell(previous.total, latest.total) || fell(previous.received, latest.received);
        // A rise within the limits, or one that a restart has excused, may have come at any time between the readings.
        if was_reset || fell(latest.total, previous.total) {
            return Calm::default();
        }
        let read = between(previous.at, latest.at);
        let words = previous.received.zip(latest.received).map_or(0, |(then, now)| now - then);
        let is_busy = words as f64 * OCTETS_PER_WORD as f64 >= self.thresholds.verify_traffic.0 * read.as_secs_f64();
        Calm { read, busy: if is_busy { read } else { Duration::ZERO } }
    }

    /// The port itself if the latest attempt read it, else its far end if that was read.
    fn end_that_was_read(&self, port: PortIndex) -> Option<PortIndex> {
        let mut ends = self.snapshot.topology.link_ends(port);
        ends.find(|&end| self.snapshot.readings[end].current(Counter::SymbolErrorCounter).is_some())
    }

    /// Whether the port's firmware has counted every bit on the wire until `time`, so that the link needs no traffic.
    /// A check of a host's own links never asks the firmware.
    fn has_counted_bits(&self, port: PortIndex, time: Timestamp) -> bool {
        let errors = self.snapshot.physical_port(port).and_then(|read| read.bit_errors.as_ref());
        errors.is_some_and(|errors| errors.counts.bits > 0 && errors.read >= time)
    }
}

/// A bad cable damages only the packets that it carries.
fn needs_traffic(signal: Signal) -> bool {
    signal.kind() == Some(FindingKind::BadLink)
}
