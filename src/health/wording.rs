//! A finding in words, and the phrases that the rules share.

use std::{collections::BTreeMap, fmt};

use crate::{
    fabric::{NodeIndex, PortIndex, Topology, hostlist, hosts::Hosts, label},
    wire::Guid,
};

#[derive(Default)]
pub struct Wording {
    pub summary: String,
    pub text: String,
    pub evidence: Vec<String>,
    pub advice: String,
    pub affected: Vec<Guid>,
}

impl Wording {
    /// Its text is `location: summary`.
    pub fn at(location: impl fmt::Display, summary: impl Into<String>, advice: impl Into<String>) -> Self {
        let summary = summary.into();
        Self { text: format!("{location}: {summary}"), summary, advice: advice.into(), ..Self::default() }
    }

    pub fn because(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(evidence);
        self
    }
}

/// `leaf3 port 7`, and `[1/4/1]` where the front panel calls it something.
pub fn port_name(topology: &Topology, port: PortIndex) -> String {
    match label::of_port(topology, port) {
        Some(label) => format!("{} [{label}]", topology.port_title(port)),
        None => topology.port_title(port),
    }
}

pub fn link_name(topology: &Topology, port: PortIndex) -> String {
    match topology.far_end(port) {
        Some(far) => format!("{} <-> {}", port_name(topology, port), port_name(topology, far)),
        None => port_name(topology, port),
    }
}

/// The first few, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = String>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(6).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Adapters as a folded hostlist, then the other nodes by name. SHARP nodes go with their switch.
pub fn node_list(topology: &Topology, hosts: &Hosts, nodes: &[NodeIndex]) -> String {
    let folded = hostlist::fold(nodes.iter().filter_map(|&node| Some(hosts.host_of(node)?.name.as_str())));
    let others = nodes.iter().filter(|&&node| hosts.host_of(node).is_none() && !topology[node].is_aggregation_node());
    let mut names = BTreeMap::<_, usize>::new();
    for &node in others {
        *names.entry(topology[node].title()).or_default() += 1;
    }
    let named = |(name, count)| if count == 1 { format!("{name}") } else { format!("{count} named \"{name}\"") };
    let parts = [folded, some_of(names.into_iter().map(named))];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" and ")
}
