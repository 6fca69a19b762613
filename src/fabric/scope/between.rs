//! The links outside a scope that can carry traffic between its hosts: on three tiers, those above their spines.

use rustc_hash::FxHashSet;

use super::Scope;
use crate::fabric::{End, Finding, NodeIndex, PortIndex, Topology, hosts::Hosts, shortest};

#[derive(Clone, Debug, Default)]
pub struct Between {
    /// Sorted.
    ports: Vec<PortIndex>,
    /// Those ports, and their switches as wholes.
    ends: FxHashSet<End>,
}

impl Between {
    pub(super) fn new(
        scope: &Scope,
        topology: &Topology,
        hosts: &Hosts,
        named: &[NodeIndex],
        leaves: &FxHashSet<NodeIndex>,
    ) -> Self {
        let adapters = named.iter().filter(|&&node| !topology[node].is_switch());
        let machines: FxHashSet<_> =
            adapters.map(|&node| hosts.host_of(node).map_or(node, |host| host.adapters[0].node)).collect();
        if machines.len() < 2 {
            return Self::default();
        }
        let mut ports = shortest::ports_among(topology, &leaves.iter().copied().collect::<Vec<_>>());
        ports.retain(|&port| !scope.contains(port));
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

    pub fn admits_finding(&self, finding: &Finding) -> bool {
        let waiting = finding.waiting.iter().map(|&port| End::from(port));
        finding.ends.iter().copied().chain(waiting).any(|end| self.contains_end(end))
    }
}
