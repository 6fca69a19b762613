//! What was and was not seen of a part of the fabric, before any policy is applied.

use rustc_hash::FxHashSet;

use super::caveat::{Gap, Note};
use crate::{
    fabric::{PortIndex, Topology},
    health::{Finding, Incident, Snapshot},
    wire::Counter,
};

#[derive(Default)]
pub struct Sighting<'a> {
    pub findings: &'a [Finding],
    /// Findings just outside the part. They are no fault of it, but they rule out an all-clear.
    pub findings_nearby: &'a [Finding],
    pub incidents: &'a [Incident],
    /// The part has a fault that is no finding: a broken route, a failed watch, a total over its threshold.
    pub has_failed: bool,
    /// Ports were asked and none gave its counters, so the findings may only be the result of that.
    pub is_blind: bool,
    /// Our own link is down, so no finding says anything about the part.
    pub is_cut_off: bool,
    pub is_first_look: bool,
    pub read: PortsRead,
    pub gaps: Vec<Gap>,
    pub notes: Vec<Note>,
}

/// How many ports were read, and how many switches and adapters they are on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortsRead {
    pub ports: usize,
    pub switches: usize,
    pub adapters: usize,
}

impl PortsRead {
    pub(super) fn of(topology: &Topology, ports: &[PortIndex]) -> Self {
        let mut read = Self { ports: ports.len(), ..Self::default() };
        let nodes: FxHashSet<_> = ports.iter().map(|&port| topology[port].node).collect();
        for node in nodes {
            if topology[node].is_switch() {
                read.switches += 1;
            } else if !topology[node].is_aggregation_node() {
                read.adapters += 1;
            }
        }
        read
    }
}

impl Sighting<'_> {
    /// Adds nothing if there are no such ports.
    pub fn add_gap<P>(&mut self, kind: fn(Vec<P>) -> Gap, ports: Vec<P>) {
        if !ports.is_empty() {
            self.gaps.push(kind(ports));
        }
    }

    /// Adds nothing if there are no such ports.
    pub fn add_note<P>(&mut self, kind: fn(Vec<P>) -> Note, ports: Vec<P>) {
        if !ports.is_empty() {
            self.notes.push(kind(ports));
        }
    }
}

/// Whether the latest attempt read the port's error counters.
pub fn is_read(snapshot: &Snapshot, port: PortIndex) -> bool {
    snapshot.readings[port].current(Counter::SymbolErrorCounter).is_some()
}
