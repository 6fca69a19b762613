//! Totals from before any look of ours. Most are the traces of reboots; a few stand out from their like.

use serde::{Deserialize, Serialize};

use crate::{
    fabric::{PortIndex, Topology},
    wire::Counter,
};

/// The counters that speak of a cable, each with the total up to which it is unremarkable anywhere.
pub const FLOORS: [(Counter, u64); 6] = [
    (Counter::LinkDownedCounter, 20),
    (Counter::LinkErrorRecoveryCounter, 20),
    (Counter::PortRcvErrors, 100),
    (Counter::SymbolErrorCounter, 1000),
    (Counter::LocalLinkIntegrityErrors, 10),
    (Counter::ExcessiveBufferOverrunErrors, 10),
];
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OldTotal {
    pub counter: Counter,
    pub total: u64,
    /// The most on any like port that does not stand out.
    pub others_at_most: u64,
    /// How many other like links stand out too.
    #[serde(default)]
    pub others_above: usize,
    #[serde(default)]
    pub others_read: OthersRead,
}

/// How many of the other like links a total could be compared with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OthersRead {
    #[default]
    All,
    Part,
    None,
}

impl OldTotal {
    /// How far this total stands out, for ranking totals of different counters.
    pub fn excess(&self) -> f64 {
        self.total as f64 / floor(self.counter).unwrap_or(1).max(self.others_at_most) as f64
    }
}

/// The total up to which a counter is unremarkable, if it speaks of a cable.
pub fn floor(counter: Counter) -> Option<u64> {
    FLOORS.iter().find(|(known, _)| *known == counter).map(|&(_, floor)| floor)
}

/// Ports are alike if both are, or neither is, on a link between switches.
pub fn is_uplink(topology: &Topology, port: PortIndex) -> bool {
    topology.far_end(port).is_some() && topology.link_ends(port).all(|end| topology.node_of(end).is_switch())
}
