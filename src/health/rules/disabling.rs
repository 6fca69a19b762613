//! How to take a link out of service, and what that would cut off. We only ever print the command.

use std::{collections::VecDeque, fmt::Display};

use rustc_hash::FxHashSet;

use super::facts::Facts;
use crate::{
    fabric::{NodeIndex, PortIndex, Topology},
    health::wording::node_list,
};

/// The advice to disable a link, or not to, where it has a switch port to disable.
pub fn advice(facts: &Facts, port: PortIndex) -> Option<String> {
    let topology = facts.topology();
    let far = topology.far_end(port)?;
    let local = facts.snapshot.origin.local_port.and_then(|id| topology.node_index(id.guid));
    let (near, far) = if topology.node_of(port).is_switch() { (port, far) } else { (far, port) };
    if !topology.node_of(near).is_switch() {
        return None;
    }
    if let Some(danger) = danger(facts, far) {
        return Some(format!("Do not disable it: {danger}."));
    }
    let (switch_end, effect) = if !topology.node_of(far).is_switch() {
        (near, effect_on_adapter(facts, far))
    } else {
        match cut_off(topology, far, |_| true) {
            None => (near, effect_of_detour(facts, near, far)),
            // Disable the end on our side, or we could not reach it to enable it again.
            Some(side) if local.is_some_and(|local| side.contains(&local)) => {
                (far, cuts_off(names(facts, &cut_off(topology, near, |_| true)?)))
            }
            Some(side) => (near, cuts_off(names(facts, &side))),
        }
    };
    // By GUID, since on another subnet the same LID is another switch.
    let (flags, port) = (facts.snapshot.origin.adapter_flags(), &topology[switch_end]);
    let command = format!("ibportstate{flags} -G {} {} disable", port.guid, port.number);
    Some(format!("Disabling it meanwhile lets routing settle, {effect}: `{command}`."))
}

/// Why nobody could enable the link again, or why the fabric needs it. `far` is its adapter's end, if it has one.
fn danger(facts: &Facts, far: PortIndex) -> Option<String> {
    let (snapshot, topology) = (facts.snapshot, facts.topology());
    let local = snapshot.origin.local_port.and_then(|id| topology.port_index(id));
    let is_adapter = !topology.node_of(far).is_switch();
    // The planes of one port share its GUID.
    let mut planes = topology.node_of(far).slots().filter(|&plane| topology[plane].guid == topology[far].guid);
    if is_adapter && planes.clone().any(|plane| facts.has_run_sm(plane)) {
        return Some(format!("a subnet manager runs on {}, and would be cut off", facts.port(far)));
    }
    if facts.is_of_own_host || is_adapter && planes.any(|plane| Some(plane) == local) {
        return Some("it is this host's own link, so it could not be enabled again from here".into());
    }
    // ibportstate finds a GUID through the master's SA.
    let Some(master) = &snapshot.managers.master else {
        return Some("no subnet manager answers, so it could not be enabled again".into());
    };
    if is_adapter {
        return None;
    }
    let side = cut_off(topology, far, |_| true)?;
    let has_master = side.contains(&topology.node_index(master.place.as_ref()?.guid)?);
    let has_us = local.is_some_and(|local| side.contains(&topology[local].node));
    if has_master == has_us {
        return None;
    }
    Some(format!("it is the only way from here to the subnet manager on {}", master.title()))
}

fn effect_on_adapter(facts: &Facts, port: PortIndex) -> String {
    let topology = facts.topology();
    let Some(host) = facts.snapshot.hosts.host_of(topology[port].node) else {
        return cuts_off(facts.node_of(port));
    };
    let mut ports = host.adapters.iter().flat_map(|adapter| topology.ports_of(adapter.node));
    if ports.any(|(index, other)| index != port && other.peer.is_some()) {
        format!("and {} keeps its other links", host.name)
    } else {
        cuts_off(&host.name)
    }
}

/// There is another way between the link's ends, but it may be no better.
fn effect_of_detour(facts: &Facts, near: PortIndex, far: PortIndex) -> String {
    let topology = facts.topology();
    let is_steady = |port| !topology.link_ends(port).flat_map(|end| facts.series(end)).any(|(it, _)| it.is_drop());
    let Some(near_side) = cut_off(topology, near, is_steady) else { return "and cuts off no host".into() };
    let smaller = cut_off(topology, far, is_steady).filter(|side| side.len() < near_side.len()).unwrap_or(near_side);
    format!("but leaves {} on links that have dropped too", names(facts, &smaller))
}

fn cuts_off(whom: impl Display) -> String {
    format!("but cuts off {whom}, so drain first")
}

fn names(facts: &Facts, nodes: &[NodeIndex]) -> String {
    node_list(facts.topology(), &facts.snapshot.hosts, nodes)
}

/// The nodes on this side of a link, if no other way over usable links leads to its far end.
fn cut_off(topology: &Topology, port: PortIndex, is_usable: impl Fn(PortIndex) -> bool) -> Option<Vec<NodeIndex>> {
    let (start, goal) = (topology[port].node, topology[topology.far_end(port)?].node);
    let mut reached = FxHashSet::from_iter([start]);
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        let others = topology.ports_of(node).filter(|&(index, _)| index != port && is_usable(index));
        for neighbour in others.filter_map(|(_, other)| other.peer).map(|far| topology[far].node) {
            if reached.insert(neighbour) && topology[neighbour].is_switch() {
                queue.push_back(neighbour);
            }
        }
        if reached.contains(&goal) {
            return None;
        }
    }
    Some(reached.into_iter().collect())
}
