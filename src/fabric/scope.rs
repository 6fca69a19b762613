//! The part of the fabric that serves some hosts.

mod between;
mod silent;

use std::sync::{Arc, OnceLock};

pub use between::Between;
use rustc_hash::FxHashSet;

use super::{
    End, Event, EventKind, NameIndex, NodeIndex, Port, PortId, PortIndex, Subject, Text, Topology,
    hostlist::{self, Hostlist},
    hosts::{HostRule, Hosts, is_host_adapter, without_domain},
};
use crate::wire::Guid;

/// Both ends of the links of the hosts and switches named, and of the uplinks of those hosts' leaves.
/// A link that has gone down stays in it, and so does one to a silent device that may serve those hosts.
#[derive(Clone, Debug)]
pub struct Scope {
    hostlist: Hostlist,
    unmatched: Vec<Text>,
    unmatched_in_lower_case: FxHashSet<String>,
    /// That which it was made for.
    topology: Topology,
    ports: Vec<bool>,
    nodes: Vec<Membership>,
    /// The same by identity, for events and findings.
    port_ids: FxHashSet<PortId>,
    guids: FxHashSet<Guid>,
    /// The leaves of the hosts named.
    leaves: FxHashSet<NodeIndex>,
    has_several_hosts: bool,
    /// Found on first use: it is a search of the fabric, which the polling thread and a filter do not need.
    between: OnceLock<Between>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Membership {
    Outside,
    /// At the far end of a link in scope.
    Serving,
    Named,
}

/// The scope of one hostlist, built anew only when the topology has changed.
#[derive(Clone, Debug)]
pub struct ScopeCache {
    hostlist: Hostlist,
    rule: HostRule,
    latest: Option<Arc<Scope>>,
}

impl ScopeCache {
    pub fn new(hostlist: Hostlist, rule: HostRule) -> Self {
        Self { hostlist, rule, latest: None }
    }

    /// A cache that gives `scope` for as long as that fits.
    pub fn starting_with(scope: Arc<Scope>, rule: HostRule) -> Self {
        Self { hostlist: scope.hostlist.clone(), rule, latest: Some(scope) }
    }

    pub fn hostlist(&self) -> &Hostlist {
        &self.hostlist
    }

    pub fn get(&mut self, topology: &Topology) -> Arc<Scope> {
        self.latest.take_if(|scope| !scope.fits(topology));
        let build = || Arc::new(Scope::new(&self.hostlist, topology, &Hosts::new(topology, &self.rule)));
        self.latest.get_or_insert_with(build).clone()
    }
}

impl Scope {
    fn new(hostlist: &Hostlist, topology: &Topology, hosts: &Hosts) -> Self {
        let (named, unmatched) = resolve(hostlist, topology, hosts.rule());
        let mut scope = Self {
            hostlist: hostlist.clone(),
            unmatched_in_lower_case: unmatched.iter().map(|name| without_domain(name).to_lowercase()).collect(),
            unmatched,
            topology: topology.clone(),
            ports: vec![false; topology.port_slots()],
            nodes: vec![Membership::Outside; topology.node_count()],
            port_ids: FxHashSet::default(),
            guids: FxHashSet::default(),
            leaves: FxHashSet::default(),
            has_several_hosts: are_on_several_hosts(topology, hosts, &named),
            between: OnceLock::new(),
        };
        let far_switch =
            |port: &Port| port.last_peer().map(|far| topology[far].node).filter(|&node| topology[node].is_switch());
        let mut leaves = FxHashSet::default();
        for &node in &named {
            scope.nodes[node.get()] = Membership::Named;
            scope.guids.insert(topology[node].guid);
            for (index, port) in topology.ports_of(node) {
                scope.add_link(topology, index);
                if !topology[node].is_switch() {
                    leaves.extend(far_switch(port));
                }
            }
        }
        // Not by tier: a spine with one service host on it is in tier 1, and still carries the leaf's traffic.
        for (uplink, port) in leaves.iter().flat_map(|&leaf| topology.ports_of(leaf)) {
            if far_switch(port).is_some() {
                scope.add_link(topology, uplink);
            }
        }
        for port in silent::doubtful_ports(topology, hosts, &named, &leaves) {
            scope.add_link(topology, port);
        }
        scope.leaves = leaves;
        scope
    }

    fn add_link(&mut self, topology: &Topology, near: PortIndex) {
        for end in [Some(near), topology[near].last_peer()].into_iter().flatten() {
            let id = topology.id(end);
            let membership = &mut self.nodes[topology[end].node.get()];
            *membership = Membership::Serving.max(*membership);
            self.ports[end.get()] = true;
            self.port_ids.insert(id);
            self.guids.insert(id.guid);
        }
    }

    pub fn hostlist(&self) -> &Hostlist {
        &self.hostlist
    }

    pub fn between(&self) -> &Between {
        self.between.get_or_init(|| {
            let joined = if self.has_several_hosts { self.leaves.iter().copied().collect() } else { Vec::new() };
            Between::new(&self.topology, &joined, |port| self.contains(port))
        })
    }

    /// The topology that it was made for.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Whether a port is on a leaf of the hosts named, so that an uplink in it would be in scope.
    pub fn has_leaf_of(&self, port: PortIndex) -> bool {
        port.get() < self.ports.len() && self.leaves.contains(&self.topology[port].node)
    }

    /// False once the topology has changed, when a new scope is needed.
    pub fn fits(&self, topology: &Topology) -> bool {
        self.topology.revision() == topology.revision()
    }

    pub fn contains(&self, port: PortIndex) -> bool {
        self.ports.get(port.get()) == Some(&true)
    }

    /// Whether the node was named, or has a port in scope.
    pub fn contains_node(&self, node: NodeIndex) -> bool {
        self.nodes.get(node.get()) > Some(&Membership::Outside)
    }

    /// Whether it is a switch in the hostlist, or an adapter of a host in it.
    pub fn names_node(&self, node: NodeIndex) -> bool {
        self.nodes.get(node.get()) == Some(&Membership::Named)
    }

    /// The ports of the hosts that were named.
    pub fn named_adapter_ports(&self) -> Vec<PortIndex> {
        let is_named_adapter = |node| self.names_node(node) && is_host_adapter(&self.topology[node]);
        self.ports().filter(|&port| is_named_adapter(self.topology[port].node)).collect()
    }

    /// In the order of their indexes.
    pub fn ports(&self) -> impl Iterator<Item = PortIndex> + Clone {
        (0..self.ports.len() as u32).map(PortIndex).filter(|&port| self.contains(port))
    }

    /// The names that fit nothing on the fabric.
    pub fn unmatched(&self) -> &[Text] {
        &self.unmatched
    }

    /// Whether this name was asked for, and fits nothing on the fabric.
    pub fn lacks(&self, name: &str) -> bool {
        self.unmatched_in_lower_case.contains(&without_domain(name).to_lowercase())
    }

    /// Whether no name fits at all.
    pub fn is_empty(&self) -> bool {
        self.unmatched.len() == self.hostlist.names().len()
    }

    /// `not on the fabric: gpu[0107,0131]`, if any name is unmatched.
    pub fn unmatched_note(&self) -> Option<String> {
        let names = self.unmatched.iter().map(Text::as_str);
        (!self.unmatched.is_empty()).then(|| format!("not on the fabric: {}", hostlist::fold(names)))
    }

    /// An event about no node in particular concerns every scope.
    pub fn admits_event(&self, event: &Event) -> bool {
        let inside = |subject: &Subject| self.contains_end(End { guid: subject.guid, port: subject.port });
        event.subject.as_ref().is_none_or(inside)
            || event.peer().is_some_and(|peer| self.port_ids.contains(&peer))
            || matches!(&event.kind, EventKind::Trap(trap) if trap.sender.as_ref().is_some_and(inside))
            || matches!(event.kind, EventKind::Sm)
    }

    pub fn contains_end(&self, end: End) -> bool {
        end.port_id().map_or_else(|| self.guids.contains(&end.guid), |id| self.port_ids.contains(&id))
    }
}

fn are_on_several_hosts(topology: &Topology, hosts: &Hosts, nodes: &[NodeIndex]) -> bool {
    let adapters = nodes.iter().filter(|&&node| !topology[node].is_switch());
    let mut first_adapters = adapters.map(|&node| hosts.host_of(node).map_or(node, |host| host.adapters[0].node));
    first_adapters.next().is_some_and(|first| first_adapters.any(|other| other != first))
}

/// The nodes that the hostlist names, in any letter case, and the names that fit none.
fn resolve(hostlist: &Hostlist, topology: &Topology, rule: &HostRule) -> (Vec<NodeIndex>, Vec<Text>) {
    let index = NameIndex::new(topology, rule);
    let mut named = Vec::new();
    let mut unmatched = Vec::new();
    for name in hostlist.names() {
        let mut nodes = index.nodes(name).to_vec();
        nodes.retain(|&node| !topology[node].is_aggregation_node());
        if nodes.is_empty() && name.starts_with("0x") {
            nodes.extend(name.parse().ok().and_then(|guid| topology.node_index(guid)));
        }
        if let Some(port) = topology.port_with_gid(name) {
            nodes.push(topology[port].node);
        }
        if nodes.is_empty() {
            unmatched.push(name.clone());
        }
        named.extend(nodes);
    }
    (named, unmatched)
}
