//! The record that someone has mended a link.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Snapshot, logbook::LoggedRepair};
use crate::{
    fabric::{PortId, PortIndex, Reading, Text},
    wire::{Counter, CounterSet},
};

/// Evidence against the link from before `time` no longer counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    pub ends: Vec<RepairedEnd>,
    pub user: Text,
    pub time: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepairedEnd {
    pub port: PortId,
    /// The port's error counters at the time, other than those at 0; `None` if it was not read. With these, a rise that is
    /// seen only later can be split into before and after.
    pub totals: Option<Vec<(Counter, u64)>>,
}

impl From<&Repair> for LoggedRepair {
    fn from(repair: &Repair) -> Self {
        Self { time: repair.time, user: repair.user.clone() }
    }
}

impl Repair {
    /// A repair of the link on `port`, at the time of the snapshot.
    pub fn new(snapshot: &Snapshot, port: PortIndex, user: Text) -> Self {
        let end = |end| {
            let reading = &snapshot.readings[end];
            let counters = (reading.known - CounterSet::TRAFFIC).iter();
            let totals = counters.map(|counter| (counter, reading.totals.get(counter))).filter(|&(_, total)| total > 0);
            let was_read = reading.current(Counter::SymbolErrorCounter).is_some();
            RepairedEnd {
                port: snapshot.topology.id(end),
                totals: if was_read { Some(totals.collect()) } else { None },
            }
        };
        Self { ends: snapshot.topology.link_ends(port).map(end).collect(), user, time: snapshot.taken.wall }
    }

    pub fn ports(&self) -> Vec<PortId> {
        self.ends.iter().map(|end| end.port).collect()
    }

    /// How much a counter of one end has risen since, if that can be told from its latest reading.
    pub fn risen_since(&self, port: PortId, reading: &Reading, counter: Counter) -> Option<u64> {
        let totals = self.ends.iter().find(|end| end.port == port)?.totals.as_ref()?;
        let then = totals.iter().find(|(known, _)| *known == counter).map_or(0, |&(_, total)| total);
        reading.current(counter)?.checked_sub(then)
    }
}
