//! The last sweeps, as compact columns that snapshots share.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use super::{Counts, Direction, Now, PortIndex, Reading, Readings};
use crate::wire::{Counter, link::BytesPerSecond};

/// An increase of an error, detail or FEC counter, or of QP1Dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rise {
    pub port: PortIndex,
    pub counter: Counter,
    pub delta: u64,
    /// The time in which it came about, which ends with the reading that showed it.
    pub span: Duration,
}

/// A port's rates in one sweep, to within 0.4%: the top 16 bits of each as a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load([u16; 3]);

impl Load {
    const ABSENT: u16 = u16::MAX;
    pub const UNKNOWN: Self = Self([Self::ABSENT; 3]);

    pub fn of(reading: &Reading) -> Self {
        let [sent, received] = Direction::BOTH.map(|direction| reading.data_rate(direction).map(|rate| rate.0));
        let pack = |rate: f64| ((rate as f32).to_bits().saturating_add(0x8000) >> 16) as u16;
        Self([sent, received, reading.rate(Counter::PortXmitWait)].map(|rate| rate.map_or(Self::ABSENT, pack)))
    }

    fn unpack(self, slot: usize) -> Option<f64> {
        (self.0[slot] != Self::ABSENT).then(|| f32::from_bits(u32::from(self.0[slot]) << 16).into())
    }

    pub fn data_rate(self, direction: Direction) -> Option<BytesPerSecond> {
        self.unpack(direction as usize).map(BytesPerSecond)
    }

    /// PortXmitWait ticks a second.
    pub fn wait_rate(self) -> Option<f64> {
        self.unpack(2)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SweepRecord {
    pub ended: Now,
    /// The time since the sweep before, in which `rises` came about; zero for the first.
    pub span: Duration,
    pub loads: Vec<Load>,
    pub rises: Vec<Rise>,
}

impl SweepRecord {
    pub fn new(ended: Now, span: Duration, readings: &Readings, port_slots: usize, rises: Vec<Rise>) -> Self {
        let loads = (0..port_slots as u32).map(|port| Load::of(&readings[PortIndex(port)])).collect();
        Self { ended, span, loads, rises }
    }

    pub fn load(&self, port: PortIndex) -> Load {
        self.loads.get(port.get()).copied().unwrap_or(Load::UNKNOWN)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    sweeps: VecDeque<Arc<SweepRecord>>,
}

impl History {
    /// Enough for a chart across half of a wide screen, at 360 bytes a port.
    pub const SWEEPS: usize = 60;

    pub fn push(&mut self, record: SweepRecord) {
        if self.sweeps.len() == Self::SWEEPS {
            self.sweeps.pop_front();
        }
        self.sweeps.push_back(Arc::new(record));
    }

    /// Oldest first.
    pub fn sweeps(&self) -> impl DoubleEndedIterator<Item = &SweepRecord> + ExactSizeIterator + Clone {
        self.sweeps.iter().map(Arc::as_ref)
    }

    /// The rises of the latest sweeps that together cover `window`, and the time that they do cover.
    pub fn recent_rises(&self, window: Duration) -> (FxHashMap<PortIndex, Counts>, Duration) {
        let mut rises = FxHashMap::<_, Counts>::default();
        let mut covered = Duration::ZERO;
        for sweep in self.sweeps().rev() {
            if covered >= window {
                break;
            }
            covered = covered.saturating_add(sweep.span);
            for rise in &sweep.rises {
                rises.entry(rise.port).or_default().add(rise.counter, rise.delta);
            }
        }
        (rises, covered)
    }

    /// Follows [`super::Topology::retain`].
    pub fn renumber(&mut self, moved: &[Option<PortIndex>]) {
        for sweep in self.sweeps.iter_mut().map(Arc::make_mut) {
            let mut kept = moved.iter();
            sweep.loads.retain(|_| kept.next().is_some_and(Option::is_some));
            Rise::renumber(&mut sweep.rises, moved);
        }
    }
}

impl Rise {
    pub fn renumber(rises: &mut Vec<Self>, moved: &[Option<PortIndex>]) {
        *rises = rises.iter().filter_map(|&rise| Some(Self { port: moved[rise.port.get()]?, ..rise })).collect();
    }
}
