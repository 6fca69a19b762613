//! Counts what happens at one end of a watched link.

use std::time::Duration;

use crate::{
    fabric::{Counts, Event, EventKind, Moment, PortId, PortIndex, ReadStatus, Reading},
    health::{FindingKind, Snapshot, Thresholds, physical_watch::PhysicalWatch},
    wire::{Counter, CounterSet, Speed},
};

/// One end's counters since its first reading in the watch.
pub struct WatchedEnd {
    pub id: PortId,
    pub name: String,
    /// The counters that have a starting value.
    pub begun: CounterSet,
    start: Counts,
    pub first_read: Option<Moment>,
    pub latest: Reading,
    speed: Option<Speed>,
    pub cleared: bool,
    pub physical: PhysicalWatch,
}

impl WatchedEnd {
    pub fn new(snapshot: &Snapshot, port: PortIndex) -> Self {
        let (id, name) = (snapshot.topology.id(port), snapshot.topology.port_title(port));
        Self {
            id,
            name,
            begun: CounterSet::EMPTY,
            start: Counts::default(),
            first_read: None,
            latest: Reading::default(),
            speed: snapshot.topology[port].link.speed,
            cleared: false,
            physical: PhysicalWatch::new(snapshot, port),
        }
    }

    pub fn observe(&mut self, snapshot: &Snapshot, events: &[Event], started: Moment) {
        let clears_errors = |event: &Event| match event.kind {
            EventKind::Cleared { counters, .. } | EventKind::Reset { counters } => {
                counters.intersects(CounterSet::ERRORS) && event.concerns(self.id)
            }
            _ => false,
        };
        if !self.begun.is_empty() && events.iter().any(clears_errors) {
            self.cleared = true;
        }
        self.physical.observe(snapshot);
        let Some(port) = snapshot.topology.port_index(self.id) else { return };
        self.latest = snapshot.readings[port].clone();
        if self.latest.status == ReadStatus::Ok && self.latest.at >= started {
            self.first_read.get_or_insert(self.latest.at);
            for counter in (self.latest.known - self.begun).iter() {
                self.start.set(counter, self.latest.risen.get(counter));
                self.begun.insert(counter);
            }
        }
    }

    /// From its first reading to its latest.
    pub fn span(&self) -> Duration {
        self.first_read.map_or(Duration::ZERO, |first| self.latest.at.since(first))
    }

    pub fn risen(&self, counter: Counter) -> Option<u64> {
        if !self.begun.contains(counter) {
            return None;
        }
        Some(self.latest.risen.get(counter).saturating_sub(self.start.get(counter)))
    }

    pub fn rises(&self, counters: CounterSet) -> impl Iterator<Item = (Counter, u64)> {
        counters.iter().filter_map(|counter| Some((counter, self.risen(counter)?))).filter(|&(_, count)| count > 0)
    }

    /// The rises that speak against the cable. Uncorrectable FEC blocks do so only where a limit judges them.
    pub fn physical_errors(&self, thresholds: &Thresholds) -> Vec<(Counter, u64)> {
        let mut counters: CounterSet = CounterSet::ALL.iter().filter(|&counter| is_physical(counter)).collect();
        if thresholds.limits_at(Counter::FECUncorrectableBlockCounter, self.speed).is_empty() {
            counters = counters - CounterSet::FEC;
        }
        self.rises(counters).collect()
    }

    /// How many errors the strictest limit on a counter allows in `span`.
    pub fn allowance(&self, counter: Counter, span: Duration, thresholds: &Thresholds) -> Option<f64> {
        let limits = thresholds.limits_at(counter, self.speed).iter();
        limits.map(|(_, limit)| limit.count as f64 * span.div_duration_f64(limit.window)).reduce(f64::min)
    }
}

pub fn is_physical(counter: Counter) -> bool {
    FindingKind::of_counter(counter) == Some(FindingKind::BadLink)
}
