//! How to take a link out of service, and what that would cut off. We only ever print the command.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use crate::{
    fabric::{NodeIndex, PortIndex, Topology},
    health::{facts::Facts, wording::node_list},
};

/// `None` where there is no switch port to disable.
pub fn advice(facts: &Facts, port: PortIndex) -> Option<String> {
    let topology = facts.topology();
    let far = topology.far_end(port)?;
    let local = facts.snapshot.origin.local_port.and_then(|id| topology.node_index(id.guid));
    let (near, far) = if topology.node_of(port).is_switch() { (port, far) } else { (far, port) };
    if !topology.node_of(near).is_switch() {
        return None;
    }
    let (switch_end, effect) = if !topology.node_of(far).is_switch() {
        (near, effect_on_adapter(facts, far))
    } else {
        match cut_off(topology, far) {
            None => (near, "no host is cut off by that".to_owned()),
            // Disable the end on our side, or we could not reach it to enable it again.
            Some(side) if local.is_some_and(|local| side.contains(&local)) => {
                (far, cuts_off(facts, &cut_off(topology, near)?))
            }
            Some(side) => (near, cuts_off(facts, &side)),
        }
    };
    // By GUID, since on another subnet the same LID is another switch.
    let command = format!("ibportstate -G {} {} disable", topology[switch_end].guid, topology[switch_end].number);
    Some(format!("So that routing settles meanwhile, run `{command}`; {effect}."))
}

fn effect_on_adapter(facts: &Facts, port: PortIndex) -> String {
    let topology = facts.topology();
    let Some(host) = facts.snapshot.hosts.host_of(topology[port].node) else {
        return format!("that cuts off {}", facts.node_of(port));
    };
    let mut ports = host.adapters.iter().flat_map(|adapter| topology.ports_of(adapter.node));
    if ports.any(|(index, other)| index != port && other.peer.is_some()) {
        format!("{} loses this link and keeps its others", host.name)
    } else {
        format!("that cuts off {}, which has no other link", host.name)
    }
}

fn cuts_off(facts: &Facts, nodes: &[NodeIndex]) -> String {
    format!("that cuts off {}", node_list(facts.topology(), &facts.snapshot.hosts, nodes))
}

/// The nodes on this side of a link, if no other way leads to its far end.
fn cut_off(topology: &Topology, port: PortIndex) -> Option<Vec<NodeIndex>> {
    let (start, goal) = (topology[port].node, topology[topology.far_end(port)?].node);
    let mut reached = FxHashSet::from_iter([start]);
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        let others = topology.ports_of(node).filter(|&(index, _)| index != port);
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
