//! An earlier look at a fabric: its cabling and its counters as they once were.

use std::{fmt, path::PathBuf, time::Duration};

use jiff::{SignedDuration, Timestamp};

use super::{
    Counts, Observation, Omissions, PortId, Reading, Readings, RunLog, Text, Topology, Watched, physical::FirstLights,
};
use crate::{units, wire::Counter};

/// What a run carries on from, or what `--baseline` compares it with.
#[derive(Clone, Debug, Default)]
pub struct Look {
    pub source: LookSource,
    pub taken: Timestamp,
    pub topology: Topology,
    /// An ibnetdiscover file has none.
    pub counters: Option<Readings>,
    /// When each port was read, by its index. A port past the end was read at `taken`.
    pub read_at: Vec<Timestamp>,
    /// Why `counters` is `None` although the file has some.
    pub counters_left_out: Option<Text>,
    /// A recording of this subnet that can be stepped through, whether or not the look came from it.
    pub recording: Option<PathBuf>,
    pub first_lights: FirstLights,
    pub runs: RunLog,
    /// By how much it was ahead of the clock of the run that follows it, before it was dated anew. Below 0 if that
    /// clock has been set forward.
    pub was_ahead_by: Option<SignedDuration>,
    /// What was passed over in the dump that it was read from.
    pub omissions: Omissions,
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
            counters: Some(observed.readings.clone()),
            first_lights: observed.physical.first_lights(&observed.topology, &observed.readings),
            read_at: read_at.collect(),
            omissions: observed.omissions.clone(),
            ..Self::default()
        }
    }

    pub fn age(&self, now: Timestamp) -> Duration {
        now.duration_since(self.taken).try_into().unwrap_or_default()
    }

    /// `Continues from the last run, 5h 52m ago`.
    pub fn describe(&self, now: Timestamp) -> String {
        let (source, age) = (&self.source, units::duration(self.age(now)));
        let Some(ahead) = self.was_ahead_by else { return format!("Continues from {source}, {age} ago") };
        let step = units::duration(ahead.unsigned_abs());
        if ahead.is_negative() {
            format!("Continues from {source}, {age} ago, though that is dated {step} earlier: a clock was or is wrong")
        } else {
            format!("Continues from {source}, though that is dated {step} later: a clock was or is wrong")
        }
    }

    /// What it read of a port, if it holds counters and knows the port.
    pub fn reading(&self, port: PortId) -> Option<&Reading> {
        let readings = self.counters.as_ref()?;
        Some(&readings[self.topology.port_index(port)?])
    }

    pub fn has_counters_of(&self, port: PortId) -> bool {
        self.reading(port).is_some_and(|reading| reading.known.contains(Counter::SymbolErrorCounter))
    }

    pub fn read_at(&self, port: PortId) -> Option<Timestamp> {
        self.counters.as_ref()?;
        Some(*self.read_at.get(self.topology.port_index(port)?.get()).unwrap_or(&self.taken))
    }

    /// Takes from an older look what this one did not see or read.
    pub fn fill_from(&mut self, older: &Self) {
        self.topology.add_unseen(&older.topology);
        self.runs.merge(older.runs.clone());
        if self.runs.watched.0.len() <= 1 && older.runs.watched.0.is_empty() {
            // A look that has no log of its own still ends the time in which nobody looked.
            self.runs.watched.merge(Watched(vec![older.taken..older.taken]));
        }
        self.was_ahead_by = self.was_ahead_by.or(older.was_ahead_by);
        for (&port, light) in &older.first_lights {
            self.first_lights.entry(port).or_insert_with(|| light.clone());
        }
        if older.counters.is_none() {
            return;
        }
        let readings = self.counters.get_or_insert_default();
        self.read_at.resize(self.topology.port_slots(), self.taken);
        for (port, _) in self.topology.slots() {
            let id = self.topology.id(port);
            let Some((reading, time)) = older.reading(id).zip(older.read_at(id)) else { continue };
            let is_later = time > self.read_at[port.get()] && older.taken <= self.taken && !reading.known.is_empty();
            if readings[port].known.is_empty() || is_later {
                readings[port] = reading.clone();
                self.read_at[port.get()] = time;
            }
        }
    }

    /// Moves its dates as a clock has moved, so that all that it knows keeps its age.
    pub fn shift(&mut self, step: SignedDuration) {
        let shift = |time: &mut Timestamp| *time = time.checked_add(step).unwrap_or(*time);
        shift(&mut self.taken);
        for time in &mut self.read_at {
            shift(time);
        }
        self.topology.redate_losses(|_, date| shift(&mut date.wall));
    }

    /// Whether the data counters, which need no clock, put this look before `other`. Most of them decide, since some
    /// devices may have restarted in between.
    pub fn has_counted_less_than(&self, other: &Observation) -> bool {
        let sent = Counter::PortXmitData;
        let (mut lower, mut higher) = (0, 0);
        for port in other.topology.counted_ports() {
            let (Some(here), there) = (self.reading(other.topology.id(port)), &other.readings[port]) else { continue };
            if !here.known.contains(sent) || !there.known.contains(sent) {
                continue;
            }
            lower += usize::from(here.totals.get(sent) < there.totals.get(sent));
            higher += usize::from(here.totals.get(sent) > there.totals.get(sent));
        }
        lower > higher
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
