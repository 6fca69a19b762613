//! Finds the nodes that a user means by a name, a GUID, a GID or a LID.

use std::{net::Ipv6Addr, sync::Arc};

use rustc_hash::FxHashSet;

use super::node_name;
use crate::{
    fabric::{
        Node, NodeIndex, PortIndex, Topology,
        hosts::{HostRule, is_host_adapter, short_name, without_domain},
        topology::NodesByName,
    },
    wire::{Gid, Guid, Lid, PortNumber},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    #[error("no node has the name, GUID or LID {0:?}")]
    NoNode(String),
    #[error("{given:?} fits more than one node; give one of these GUIDs:{candidates}")]
    Ambiguous { given: String, candidates: String },
    #[error("{node} has no port {port} on this fabric")]
    NoPort { node: String, port: PortNumber },
}

/// Every name by which each node is known, in lower case.
#[derive(Debug, Default)]
pub struct NameIndex(Arc<NodesByName>);

impl NameIndex {
    pub fn new(topology: &Topology, rule: &HostRule) -> Self {
        let mut by_name = NodesByName::default();
        for (index, node) in topology.nodes() {
            // The chips of a director have names that only we give: `core1:L07`.
            let own = node.is_switch().then(|| node_name(topology, index));
            let joined = host_and_adapter(node, rule);
            let names = names_of(node, rule).into_iter().chain(own.as_deref()).chain(joined.as_deref());
            for name in names.filter(|name| !name.is_empty()) {
                let nodes = by_name.entry(name.to_ascii_lowercase()).or_default();
                if nodes.last() != Some(&index) {
                    nodes.push(index);
                }
            }
        }
        Self(Arc::new(by_name))
    }

    /// In any letter case, and with or without a domain. A host's name gives all of its adapters.
    pub fn nodes(&self, name: &str) -> &[NodeIndex] {
        let name = name.trim().to_ascii_lowercase();
        let short = || match name.split_once(':') {
            Some((host, adapter)) => format!("{}:{adapter}", without_domain(host)),
            None => without_domain(&name),
        };
        let nodes = self.0.get(&name).or_else(|| self.0.get(&short()));
        nodes.map_or(&[], Vec::as_slice)
    }
}

fn names_of<'a>(node: &'a Node, rule: &HostRule) -> Vec<&'a str> {
    let mut names = vec![node.name.trim(), node.description.trim()];
    match rule.apply(node) {
        Some((host, _adapter)) if is_host_adapter(node) => {
            names.push(host);
            names.extend(host.split_once('.').map(|(without_domain, _)| without_domain));
        }
        _ => names.extend(node.name.rsplit(';').next().and_then(|name| name.split([' ', ':']).next())),
    }
    if node.is_switch() {
        names.extend([short_name(&node.name), short_name(&node.description)]);
    }
    names
}

/// `gpu0012:mlx5_1`, with no domain.
fn host_and_adapter(node: &Node, rule: &HostRule) -> Option<String> {
    match rule.apply(node) {
        Some((host, adapter)) if is_host_adapter(node) && !adapter.is_empty() => {
            Some(format!("{}:{adapter}", without_domain(host)))
        }
        _ => None,
    }
}

impl Topology {
    /// The port whose GID is written here, under any subnet prefix.
    pub fn port_with_gid(&self, given: &str) -> Option<PortIndex> {
        match Gid::from(given.trim().parse::<Ipv6Addr>().ok()?).guid {
            Guid(0) => None,
            guid => self.port_with_guid(guid),
        }
    }

    /// The nodes that `given` means. A whole name as it is written, a GUID or a LID wins over a host's name or
    /// another letter case.
    pub fn find_nodes(&self, given: &str) -> Vec<NodeIndex> {
        let given = given.trim();
        let index = NameIndex(self.names.get_or_init(|| NameIndex::new(self, &HostRule::default()).0).clone());
        let named = index.nodes(given);
        let is_whole_name = |node: &Node| node.name.trim() == given || node.description.trim() == given;
        let mut found: Vec<_> = named.iter().copied().filter(|&node| is_whole_name(&self[node])).collect();
        found.extend(self.nodes_at_address(given));
        if found.is_empty() {
            return named.to_vec();
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// A node that was replaced has left its name to another.
    pub fn drop_replaced(&self, nodes: &mut Vec<NodeIndex>) {
        let present = nodes.iter().map(|&node| &self[node]).filter(|node| node.lost.is_none());
        let taken: FxHashSet<_> = present.map(|node| &node.name).collect();
        nodes.retain(|&node| self[node].lost.is_none() || !taken.contains(&self[node].name));
    }

    /// As [`Self::find_nodes`], where only one will do.
    pub fn find_node(&self, given: &str) -> Result<NodeIndex, LookupError> {
        let given = given.trim().to_owned();
        let mut nodes = self.find_nodes(&given);
        self.drop_replaced(&mut nodes);
        match &nodes[..] {
            [] => Err(LookupError::NoNode(given)),
            [only] => Ok(*only),
            several => {
                let line = |&node: &NodeIndex| format!("\n  {} {}", self[node].guid, self.whereabouts(node));
                Err(LookupError::Ambiguous { given, candidates: several.iter().map(line).collect() })
            }
        }
    }

    pub fn find_port(&self, node: &str, port: PortNumber) -> Result<PortIndex, LookupError> {
        let node = &self[self.find_node(node)?];
        let is_enhanced_port_zero = port == PortNumber::MANAGEMENT && node.enhanced_port_zero;
        match node.port(port) {
            Some(index) if self[index].listed || is_enhanced_port_zero => Ok(index),
            _ => Err(LookupError::NoPort { node: node.title().to_string(), port }),
        }
    }

    /// Reads `given` as a GID, a node or port GUID, and a LID. A GUID without `0x` needs 12 digits, to tell it from a LID.
    fn nodes_at_address(&self, given: &str) -> Vec<NodeIndex> {
        let is_hex = given.starts_with("0x") || given.starts_with("0X");
        let guid = if is_hex || given.len() >= 12 { given.parse::<Guid>().ok() } else { None };
        let lid = if is_hex { guid.and_then(|guid| guid.0.try_into().ok()) } else { given.parse().ok() };

        if let Some(port) = self.port_with_gid(given) {
            return vec![self[port].node];
        }
        let mut nodes = Vec::new();
        if let Some(guid) = guid {
            nodes.extend(self.node_index(guid));
            nodes.extend(self.ports_with_guid(guid).map(|port| self[port].node));
        }
        if let Some(lid) = lid {
            let holders = self.ports_with_lid(Lid(lid)).map(|port| &self[port]);
            nodes.extend(holders.filter(|port| port.is_up()).map(|port| port.node));
        }
        nodes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fabric::hosts::fixture::{add, two_leaves},
        wire::{PortState, link::NodeKind},
    };

    fn found(topology: &Topology, given: &str) -> Vec<String> {
        topology.find_nodes(given).iter().map(|&node| topology[node].name.to_string()).collect()
    }

    #[test]
    fn a_node_is_found_by_any_of_its_names() {
        let mut topology = two_leaves();
        add(&mut topology, "login.example.com HCA-1", NodeKind::Ca, 1);
        for given in ["MF0;leaf1:MQM8700/U1", "leaf1", "leaf1.example.com", " LEAF1 ", "0x5"] {
            assert_eq!(found(&topology, given), ["MF0;leaf1:MQM8700/U1"]);
        }
        for given in ["login.example.com hca-1", "login.example.com", "login"] {
            assert_eq!(found(&topology, given), ["login.example.com HCA-1"]);
        }
        assert_eq!(topology.find_node(""), Err(LookupError::NoNode(String::new())));
    }

    #[test]
    fn a_whole_name_wins_over_a_hosts_name_and_a_new_name_is_found() {
        let mut topology = two_leaves();
        let second = add(&mut topology, "gpu0 mlx5_1", NodeKind::Ca, 1);
        assert_eq!(found(&topology, "gpu0"), ["gpu0 mlx5_0", "gpu0 mlx5_1"]);
        topology[second].name = "gpu0".into();
        assert_eq!(topology.find_node("gpu0"), Ok(second));
    }

    #[test]
    fn a_lid_that_two_ports_hold_is_ambiguous() {
        let mut topology = two_leaves();
        for host in ["gpu0", "gpu1"] {
            let port = topology.find_port(host, PortNumber(1)).unwrap();
            topology[port].lid = Lid(300);
            topology[port].state = PortState::Active;
        }
        assert_eq!(found(&topology, "300"), ["gpu0 mlx5_0", "gpu1 mlx5_0"]);
        assert!(matches!(topology.find_node("0x12c"), Err(LookupError::Ambiguous { .. })));
    }
}
