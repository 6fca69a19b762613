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
}

impl OldTotal {
    /// How far this total stands out, for ranking totals of different counters.
    pub fn excess(&self) -> f64 {
        let floor = FLOORS.iter().find(|(counter, _)| *counter == self.counter).map_or(1, |&(_, floor)| floor);
        self.total as f64 / floor.max(self.others_at_most) as f64
    }
}

/// Ports are alike if both are, or neither is, on a link between switches.
pub fn is_uplink(topology: &Topology, port: PortIndex) -> bool {
    topology.far_end(port).is_some() && topology.link_ends(port).all(|end| topology.node_of(end).is_switch())
}
