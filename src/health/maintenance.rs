//! A maintenance window: planned work on some hosts and switches, during which they are expected to come and go.

mod prior_link;
mod work_area;

use std::time::Duration;

use jiff::Timestamp;
pub use prior_link::{Difference, PriorLink};
use rustc_hash::FxHashSet;
pub use work_area::{WorkArea, WorkAreas};

use super::Mute;
use crate::fabric::{
    NodeIndex, Observation, PortIndex, Topology,
    hostlist::{self, Hostlist},
    islands::Islands,
    scope::ScopeCache,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Maintenance {
    pub nodes: Hostlist,
    /// Who opened the window and why, and its times. It has an end.
    pub mute: Mute,
    /// The links that were up when it opened, each by its end in the window. Empty once their changes are accepted.
    pub links: Vec<PriorLink>,
}

impl Maintenance {
    /// For so long after its end, a run that has not looked since still learns of a window.
    pub const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

    /// Fails with the names that fit nothing.
    pub fn new(nodes: Hostlist, mute: Mute, observed: &Observation) -> Result<Self, String> {
        let topology = &observed.topology;
        let scope = ScopeCache::new(nodes.clone(), observed.hosts.rule().clone()).get(topology);
        if !scope.unmatched().is_empty() {
            let names = hostlist::fold(scope.unmatched().iter().map(|name| name.as_str()));
            return Err(format!("no host or switch is named {names}"));
        }
        let mut inside: FxHashSet<_> =
            topology.nodes().map(|(node, _)| node).filter(|&it| scope.names_node(it)).collect();
        add_switches_behind(observed, &mut inside);
        add_adapters_on(topology, &mut inside, &|_| false);
        let mut links = Vec::new();
        for (near, port) in topology.ports().filter(|(_, port)| inside.contains(&port.node)) {
            let Some(far) = port.peer else { continue };
            // A host's link is noted from the adapter.
            if topology.node_of(far).is_switch() || !inside.contains(&topology[far].node) {
                links.push(PriorLink::new(topology, near, far));
            }
        }
        Ok(Self { nodes, mute, links })
    }

    pub fn end(&self) -> Timestamp {
        self.mute.until.unwrap_or(self.mute.since)
    }

    pub fn is_open(&self, now: Timestamp) -> bool {
        (self.mute.since..self.end()).contains(&now)
    }
}

/// Adds the switches that the bulk of the fabric reaches only through those `inside`.
fn add_switches_behind(observed: &Observation, inside: &mut FxHashSet<NodeIndex>) {
    let topology = &observed.topology;
    if !inside.iter().any(|&node| topology[node].is_switch()) {
        return;
    }
    let islands = Islands::new(topology, &|port| !inside.contains(&topology[port].node));
    let own_switch = observed.origin.local_port.and_then(|id| topology.switch_of(topology.port_index(id)?));
    let others =
        topology.nodes().filter(|(index, node)| node.is_switch() && node.lost.is_none() && !inside.contains(index));
    let mut others: Vec<_> = others.map(|(index, _)| index).collect();
    let bulk = others.iter().copied().max_by_key(|&switch| (islands.around(switch).len(), Some(switch) == own_switch));
    others.retain(|&switch| bulk.is_some_and(|bulk| !islands.are_joined(switch, bulk)));
    inside.extend(others);
}

/// Adds the adapters whose cables all lead to a switch `inside`, or to a port that `is_of_window`.
fn add_adapters_on(topology: &Topology, inside: &mut FxHashSet<NodeIndex>, is_of_window: &dyn Fn(PortIndex) -> bool) {
    for (adapter, _) in topology.nodes().filter(|(_, node)| !node.is_switch()) {
        let mut far_ends = topology.ports_of(adapter).filter_map(|(_, port)| port.last_peer()).peekable();
        if far_ends.peek().is_some() && far_ends.all(|far| inside.contains(&topology[far].node) || is_of_window(far)) {
            inside.insert(adapter);
        }
    }
}
