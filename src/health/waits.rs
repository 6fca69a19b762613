//! Where congestion leads, and so which further ports must be read.

use std::collections::BTreeSet;

use super::Snapshot;
use crate::{
    fabric::{PortIndex, ReadStatus, Value},
    wire::{Counter, Guid},
};

impl Snapshot {
    /// The switches that congested ports wait to send to. The cause can be seen only if all their ports are read.
    pub fn switches_waited_for(&self) -> BTreeSet<Guid> {
        let topology = &self.topology;
        let waiting = self.all_findings().flat_map(|finding| &finding.waiting);
        let receivers = waiting.filter_map(|&id| Some(topology.node_of(topology[topology.port_index(id)?].peer?)));
        receivers.filter(|node| node.is_switch()).map(|node| node.guid).collect()
    }

    /// Whether a port of those switches has yet to be read twice, as a rate needs.
    pub fn has_waits_to_follow(&self) -> bool {
        let is_pending = |port: PortIndex| {
            let reading = &self.readings[port];
            let is_first_reading = matches!(reading.value(Counter::PortXmitWait), Value::Known(_))
                && reading.rate(Counter::PortXmitWait).is_none();
            self.topology[port].peer.is_some() && (reading.status == ReadStatus::Skipped || is_first_reading)
        };
        let switches = self.switches_waited_for().into_iter().filter_map(|guid| self.topology.node_index(guid));
        switches.flat_map(|switch| self.topology[switch].slots()).any(is_pending)
    }
}
