//! Nodes that have gone, grouped by cause: a switch with all that was behind it, or a whole host.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::{
    fabric::{
        End, NodeIndex, PortIndex, Topology,
        hosts::{Hosts, is_host_adapter},
    },
    health::{
        finding::site::FaultSite,
        time::GROUPING_TIME,
        wording::{Wording, node_list, port_name, some_of},
    },
    units,
};

#[derive(Clone)]
pub struct Absence {
    pub site: FaultSite,
    /// The node to go to comes first.
    pub nodes: Vec<NodeIndex>,
}

/// An adapter whose host still has others, or that is alone, is a group of one.
pub fn group(topology: &Topology, hosts: &Hosts, gone: impl Fn(NodeIndex) -> bool) -> Vec<Absence> {
    let mut absent: Vec<_> = topology.nodes().map(|(index, _)| index).filter(|&node| gone(node)).collect();
    // The order of discovery varies, and must not choose the node that stands for a group.
    absent.sort_unstable_by_key(|&node| topology[node].guid);
    let mut groups = Vec::new();
    let mut placed = FxHashSet::default();
    for &switch in absent.iter().filter(|&&node| topology[node].is_switch()) {
        if !placed.insert(switch) {
            continue;
        }
        let mut nodes = vec![switch];
        let mut next = 0;
        while let Some(&node) = nodes.get(next) {
            let goes_along = |far| gone(far) && (!topology[far].is_switch() || went_together(topology, switch, far));
            nodes.extend(neighbours(topology, node).filter(|&far| goes_along(far) && placed.insert(far)));
            next += 1;
        }
        // The switch that had the most links to the outside stands for the rest.
        let inside: FxHashSet<_> = nodes.iter().copied().collect();
        nodes.sort_by_cached_key(|&node| {
            let border = neighbours(topology, node).filter(|far| !inside.contains(far)).count();
            (!topology[node].is_switch(), std::cmp::Reverse(border), topology[node].guid)
        });
        groups.push(Absence { site: FaultSite::Node(topology[nodes[0]].guid), nodes });
    }
    let mut others = BTreeMap::<FaultSite, Vec<NodeIndex>>::new();
    for node in absent.into_iter().filter(|node| !placed.contains(node)) {
        let host = hosts.host_of(node);
        let whole =
            host.filter(|host| host.adapters.len() > 1 && host.adapters.iter().all(|adapter| gone(adapter.node)));
        let site = whole.map_or(FaultSite::Node(topology[node].guid), |host| FaultSite::Host(host.name.clone()));
        others.entry(site).or_default().push(node);
    }
    groups.extend(others.into_iter().map(|(site, nodes)| Absence { site, nodes }));
    groups
}

/// A switch that outlived its neighbour was not behind it, and its loss is a fault of its own.
fn went_together(topology: &Topology, a: NodeIndex, b: NodeIndex) -> bool {
    match (topology[a].lost, topology[b].lost) {
        (Some(a), Some(b)) => a.wall.duration_since(b.wall).unsigned_abs() <= 2 * GROUPING_TIME,
        (a, b) => a.is_none() && b.is_none(),
    }
}

fn neighbours(topology: &Topology, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
    topology.ports_of(node).filter_map(|(port, _)| topology.far_end(port)).map(|far| topology[far].node)
}

impl Absence {
    pub fn is_switch(&self, topology: &Topology) -> bool {
        topology[self.nodes[0]].is_switch()
    }

    pub fn ends(&self, topology: &Topology) -> Vec<End> {
        vec![End { guid: topology[self.nodes[0]].guid, port: None }]
    }

    /// The absent nodes' own end of each link that they had.
    pub fn ports(&self, topology: &Topology) -> Vec<PortIndex> {
        let ports = self.nodes.iter().flat_map(|&node| topology.ports_of(node)).map(|(port, _)| port);
        ports.filter(|&port| topology.far_end(port).is_some()).collect()
    }

    /// The absent links and nodes, and the hosts that are left uneven.
    pub fn covers(&self, topology: &Topology, hosts: &Hosts) -> Vec<FaultSite> {
        let links = self.ports(topology).into_iter().map(|port| FaultSite::link(topology, port));
        let nodes = self.nodes.iter().map(|&node| FaultSite::Node(topology[node].guid));
        let hosts = self.nodes.iter().filter_map(|&node| Some(FaultSite::Host(hosts.host_of(node)?.name.clone())));
        links.chain(nodes).chain(hosts).collect()
    }

    /// `leaf3: switch lost, with 20 adapters behind it: gpu[00-19]`, where the verb is `lost`.
    pub fn wording(&self, topology: &Topology, hosts: &Hosts, verb: &str, advice: &str) -> Wording {
        let name = match &self.site {
            FaultSite::Host(name) => name.to_string(),
            _ => topology.whereabouts(self.nodes[0]),
        };
        let mut wording = Wording::at(name, self.summary(topology, verb), advice);
        let behind = node_list(topology, hosts, &self.nodes[1..]);
        if self.is_switch(topology) && !behind.is_empty() {
            wording.text += &format!(": {behind}");
        }
        wording.affected = self.nodes[1..].iter().map(|&node| topology[node].guid).collect();
        wording
    }

    fn summary(&self, topology: &Topology, verb: &str) -> String {
        let rest = || self.nodes[1..].iter().map(|&node| &topology[node]);
        let behind = [
            (rest().filter(|node| node.is_switch()).count(), "more switch"),
            (rest().filter(|node| is_host_adapter(node)).count(), "adapter"),
        ];
        let behind: Vec<_> = behind.iter().filter(|part| part.0 > 0).map(|&(n, noun)| units::plural(n, noun)).collect();
        match (&self.site, self.is_switch(topology)) {
            (FaultSite::Host(_), _) => format!("host {verb}, with {}", units::plural(self.nodes.len(), "adapter")),
            (_, false) => format!("node {verb}"),
            _ if behind.is_empty() => format!("switch {verb}"),
            _ => format!("switch {verb}, with {} behind it", behind.join(" and ")),
        }
    }

    pub fn cabling(&self, topology: &Topology) -> String {
        let inside: FxHashSet<_> = self.nodes.iter().collect();
        let outside =
            self.nodes.iter().flat_map(|&node| topology.ports_of(node)).filter_map(|(_, port)| port.last_peer());
        let outside = outside.filter(|&far| !inside.contains(&topology[far].node));
        format!("Was cabled to {}", some_of(outside.map(|far| port_name(topology, far))))
    }
}
