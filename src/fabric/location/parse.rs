//! Finding the port that a user typed or pasted.

use std::net::Ipv6Addr;

use super::{LINK_MARK, node_name, numbered};
use crate::{
    fabric::{LookupError, NodeIndex, PortIndex, Text, Topology, label},
    wire::PortNumber,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PortLookupError {
    #[error(transparent)]
    Node(#[from] LookupError),
    #[error("{node} has no port {port} on this fabric")]
    NoPort { node: Text, port: Text },
    #[error("the front panel of {node} is not known, so {label} could be any port; give the port's number")]
    UnknownPanel { node: Text, label: Text },
    #[error("which port of {node}? Write it as in {node}/1")]
    WhichPort { node: Text },
}

/// Takes `NODE/PORT`, `NODE PORT`, a GID, or the name of an adapter with one port on this fabric. NODE is a name, a GUID or
/// a LID, and PORT a number or a panel label. Of a whole link it takes the first end.
pub fn find_port(topology: &Topology, given: &str) -> Result<PortIndex, PortLookupError> {
    let given = first_end(given);
    if let Some(port) = topology.port_with_gid(given)
        && !topology.node_of(port).is_switch()
    {
        return Ok(port);
    }
    let mut failure = None;
    for (node, port) in splits(given) {
        let found = find_node(topology, node).map_err(PortLookupError::from);
        match found.and_then(|node| port_of(topology, node, port)) {
            Ok(port) => return Ok(port),
            Err(error) => failure = Some(more_helpful(failure, error)),
        }
    }
    match find_node(topology, given) {
        Ok(node) => only_port(topology, node),
        Err(error) => Err(failure.unwrap_or(error.into())),
    }
}

fn first_end(given: &str) -> &str {
    let end = [LINK_MARK, "<->", "(panel ", "(rack ", "(unit ", ", cable "]
        .into_iter()
        .filter_map(|mark| given.find(mark))
        .min();
    given[..end.unwrap_or(given.len())].trim()
}

/// Each way to read the text as a node and a port, the longest name first: a name may itself end in `/2` or ` 2`.
fn splits(given: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_port = |port: &str| port.split('/').all(is_number);
    // NCCL writes a port as `mlx5_1:1`, but a GID may end in the same way.
    let marks = if given.parse::<Ipv6Addr>().is_ok() { &['/', ' '][..] } else { &['/', ' ', ':'] };
    let cuts = given.rmatch_indices(marks).map(|(at, mark)| (given[..at].trim(), mark, given[at + 1..].trim()));
    cuts.take_while(move |(_, _, port)| is_port(port)).filter_map(|(node, mark, port)| {
        // `1/5/2` is a label that lacks its switch, and must not be taken for cage 5 of LID 1.
        let bare_label = is_number(node) && mark == "/" && port.contains('/');
        (!bare_label).then_some((node, port))
    })
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// An error about a node that exists says more than one about a node that does not.
fn more_helpful(earlier: Option<PortLookupError>, later: PortLookupError) -> PortLookupError {
    match earlier {
        None | Some(PortLookupError::Node(LookupError::NoNode(_))) => later,
        Some(earlier) => earlier,
    }
}

/// Also by the names that only we give: `core1:L07`, `leaf3 SHARP`, `ubuntu mlx5_0#0300a1b2`.
fn find_node(topology: &Topology, given: &str) -> Result<NodeIndex, LookupError> {
    topology.find_node(given).or_else(|error| {
        let nodes = topology.nodes().map(|(node, _)| node);
        let mut named = nodes.filter(|&node| {
            let name = node_name(topology, node);
            name.eq_ignore_ascii_case(given) || numbered(&name, topology[node].guid).eq_ignore_ascii_case(given)
        });
        match (named.next(), named.next()) {
            (Some(only), None) => Ok(only),
            _ => Err(error),
        }
    })
}

fn port_of(topology: &Topology, index: NodeIndex, given: &str) -> Result<PortIndex, PortLookupError> {
    let node = &topology[index];
    let is_label = given.contains('/');
    if is_label && !label::is_known(node) {
        return Err(PortLookupError::UnknownPanel { node: node_name(topology, index), label: given.into() });
    }
    let number = if is_label { label::port_with_label(node, given) } else { given.parse().ok().map(PortNumber) };
    let has_counters = |&port: &PortIndex| {
        topology[port].listed || topology[port].number == PortNumber::MANAGEMENT && node.enhanced_port_zero
    };
    let port = number.and_then(|number| node.port(number)).filter(has_counters);
    port.ok_or_else(|| PortLookupError::NoPort { node: node_name(topology, index), port: given.into() })
}

fn only_port(topology: &Topology, node: NodeIndex) -> Result<PortIndex, PortLookupError> {
    let mut ports = topology.ports_of(node);
    match (ports.next(), ports.next()) {
        (Some((only, _)), None) if !topology[node].is_switch() => Ok(only),
        _ => Err(PortLookupError::WhichPort { node: node_name(topology, node) }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fabric::{Link, Location, hosts::fixture::add},
        wire::{Lid, PortState, link::NodeKind},
    };

    const FACTORY: &str = "MT4129 ConnectX7   Mellanox Technologies";

    fn fabric() -> Topology {
        let mut topology = Topology::default();
        let leaf = add(&mut topology, "MF0;leaf12:MQM9700/U1", NodeKind::Switch, 64);
        topology[leaf].device_id = 0xd2f2;
        add(&mut topology, "MF0;core:MCS8500/L07/U2", NodeKind::Switch, 40);
        add(&mut topology, "MF0;core:MCS8500/L07/U1", NodeKind::Switch, 40);
        for (number, name, ports) in
            [(10, "gpu0042 mlx5_3", 1), (11, "login HCA-1", 2), (12, "store 2", 1), (13, FACTORY, 1), (14, FACTORY, 1)]
        {
            let adapter = add(&mut topology, name, NodeKind::Ca, ports);
            let near = topology[leaf].port(PortNumber(number)).unwrap();
            topology.connect(near, topology[adapter].port(PortNumber(ports)).unwrap());
        }
        let management = topology[leaf].port(PortNumber::MANAGEMENT).unwrap();
        topology[management].lid = Lid(1);
        topology[management].state = PortState::Active;
        topology
    }

    fn found(given: &str) -> String {
        let topology = fabric();
        match find_port(&topology, given) {
            Ok(port) => Link::of(&topology, port).in_full(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_port_is_found_by_number_or_label() {
        for given in ["leaf12/10", "leaf12 10", " LEAF12  1/5/2", "leaf12/1/5/2", "leaf12 5/2", "1/10", "1 1/5/2"] {
            assert_eq!(found(given), "leaf12/10 (panel 1/5/2) ↔ gpu0042 mlx5_3", "{given}");
        }
        assert_eq!(found("gpu0042 1"), "gpu0042 mlx5_3 ↔ leaf12/10 (panel 1/5/2)");
        assert_eq!(found("login HCA-1"), "login HCA-1/2 ↔ leaf12/11 (panel 1/6/1)");
    }

    #[test]
    fn whatever_is_written_can_be_read_back() {
        let topology = fabric();
        for (port, _) in topology.ports() {
            let location = Location::of(&topology, port);
            let link = Link::of(&topology, port);
            for written in [location.to_string(), location.in_full(), link.to_string(), link.in_full()] {
                assert_eq!(find_port(&topology, &written), Ok(port), "{written}");
            }
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for (given, error) in [
            ("leaf12", "which port of leaf12? Write it as in leaf12/1"),
            ("leaf12/65", "leaf12 has no port 65 on this fabric"),
            ("leaf12 300", "leaf12 has no port 300 on this fabric"),
            ("leaf12 1/33/1", "leaf12 has no port 1/33/1 on this fabric"),
            ("leaf13 1/5/2", "no node has the name, GUID or LID \"leaf13\""),
            ("1/5/2", "no node has the name, GUID or LID \"1/5\""),
            ("core:L07 1/5", "the front panel of core:L07 is not known"),
        ] {
            assert!(found(given).starts_with(error), "{given}: {}", found(given));
        }
    }
}
