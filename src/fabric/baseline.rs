//! The cabling and the counters as they once were.

use jiff::Timestamp;

use super::{Observation, PortId, Reading, Readings, Text, Topology};
use crate::wire::Counter;

/// An earlier picture of the fabric to compare with.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    pub topology: Topology,
    /// When it was taken and what it read; an ibnetdiscover file has neither.
    pub counters: Option<(Timestamp, Readings)>,
    /// When each port was read, by its index, where that was not when the rest was taken. It may be empty.
    pub read_at: Vec<Timestamp>,
    /// Why `counters` is `None` although the file has some.
    pub counters_left_out: Option<Text>,
}

impl Baseline {
    pub fn of(observed: &Observation) -> Self {
        let read_at = observed.topology.slots().map(|(port, _)| observed.taken.wall_at(observed.readings[port].at));
        Self {
            topology: observed.topology.clone(),
            counters: Some((observed.taken.wall, observed.readings.clone())),
            read_at: read_at.collect(),
            counters_left_out: None,
        }
    }

    /// What it read of a port, if it holds counters and knows the port.
    pub fn reading(&self, port: PortId) -> Option<&Reading> {
        let (_, readings) = self.counters.as_ref()?;
        Some(&readings[self.topology.port_index(port)?])
    }

    pub fn has_counters_of(&self, port: PortId) -> bool {
        self.reading(port).is_some_and(|reading| reading.known.contains(Counter::SymbolErrorCounter))
    }

    pub fn read_at(&self, port: PortId) -> Option<Timestamp> {
        let (taken, _) = self.counters.as_ref()?;
        Some(*self.read_at.get(self.topology.port_index(port)?.get()).unwrap_or(taken))
    }
}
