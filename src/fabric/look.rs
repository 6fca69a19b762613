//! An earlier look at a fabric: its cabling and its counters as they once were.

use std::{fmt, path::PathBuf, time::Duration};

use jiff::Timestamp;

use super::{Counts, Observation, PortId, Reading, Readings, Text, Topology};
use crate::{units, wire::Counter};

/// What a run carries on from, or what `--baseline` compares it with.
#[derive(Clone, Debug, Default)]
pub struct Look {
    pub source: LookSource,
    pub taken: Timestamp,
    pub topology: Topology,
    /// When it was taken and what it read; an ibnetdiscover file has neither.
    pub counters: Option<(Timestamp, Readings)>,
    /// When each port was read, by its index. A port past the end was read at `taken`.
    pub read_at: Vec<Timestamp>,
    /// Why `counters` is `None` although the file has some.
    pub counters_left_out: Option<Text>,
    /// A recording of this subnet that can be stepped through, whether or not the look came from it.
    pub recording: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum LookSource {
    /// The user's memory.
    #[default]
    LastRun,
    Recording(PathBuf),
    /// A file of one moment.
    File(PathBuf),
}

impl fmt::Display for LookSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |path: &PathBuf| Text::from(path.display().to_string());
        match self {
            Self::LastRun => f.write_str("the last run"),
            Self::Recording(path) => write!(f, "the recording {}", name(path)),
            Self::File(path) => write!(f, "the file {}", name(path)),
        }
    }
}

impl Look {
    pub fn of(observed: &Observation) -> Self {
        let read_at = observed.topology.slots().map(|(port, _)| observed.taken.wall_at(observed.readings[port].at));
        Self {
            taken: observed.taken.wall,
            topology: observed.topology.clone(),
            counters: Some((observed.taken.wall, observed.readings.clone())),
            read_at: read_at.collect(),
            ..Self::default()
        }
    }

    pub fn age(&self, now: Timestamp) -> Duration {
        now.duration_since(self.taken).try_into().unwrap_or_default()
    }

    /// `Continues from the last run, 5h 52m ago`.
    pub fn describe(&self, now: Timestamp) -> String {
        format!("Continues from {}, {} ago", self.source, units::duration(self.age(now)))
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

    /// What a port has counted between this look and a later reading of it.
    pub fn rises(&self, port: PortId, later: &Reading) -> Option<Counts> {
        Some(later.rises_since(self.reading(port)?))
    }

    /// Makes each reading's `risen` count from this look, and not only from the start of the run. `before` is what the
    /// previous call made; counting on from there keeps what a reset has since wiped from the totals.
    pub fn extend_rises(&self, observed: &mut Observation, before: &Self) {
        let Observation { topology, readings, .. } = observed;
        for port in topology.counted_ports() {
            let id = topology.id(port);
            let Some(mut rises) = self.rises(id, &readings[port]) else { continue };
            if let Some(counted) = before.reading(id) {
                let further = readings[port].rises_since(counted);
                for counter in counted.known.iter() {
                    rises.set(counter, counted.risen.get(counter).saturating_add(further.get(counter)));
                }
            }
            let reading = &mut readings[port];
            for counter in reading.known.iter() {
                reading.risen.set(counter, rises.get(counter).max(reading.risen.get(counter)));
            }
        }
    }
}
