//! The links outside a scope that can carry traffic between its hosts: on three tiers, those above their spines.

use rustc_hash::FxHashSet;

use crate::fabric::{End, NodeIndex, PortIndex, Topology, shortest};

#[derive(Clone, Debug, Default)]
pub struct Between {
    /// Sorted.
    ports: Vec<PortIndex>,
    /// Those ports, and their switches as wholes.
    ends: FxHashSet<End>,
}

impl Between {
    pub(super) fn new(topology: &Topology, leaves: &[NodeIndex], is_in_scope: impl Fn(PortIndex) -> bool) -> Self {
        if leaves.is_empty() {
            return Self::default();
        }
        let mut ports = shortest::ports_between(topology, leaves, leaves);
        ports.retain(|&port| !is_in_scope(port));
        let ends = ports.iter().flat_map(|&port| End::from(topology.id(port)).and_its_node()).collect();
        Self { ports, ends }
    }

    pub fn ports(&self) -> &[PortIndex] {
        &self.ports
    }

    pub fn contains(&self, port: PortIndex) -> bool {
        self.ports.binary_search(&port).is_ok()
    }

    pub fn contains_end(&self, end: End) -> bool {
        self.ends.contains(&end)
    }
}
