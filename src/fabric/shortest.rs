//! The links that traffic may take between switches, whatever the routing: those on a shortest path.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{NodeIndex, PortIndex, Topology};

/// Both ends of each link on a shortest path from one switch to any of others. Links that have gone down count.
pub fn ports_from(topology: &Topology, from: NodeIndex, to: &[NodeIndex]) -> Vec<PortIndex> {
    let distances = distances(topology, from, |port| topology.far_end(port));
    let mut ports = Vec::new();
    let mut is_done = vec![false; topology.node_count()];
    let mut waiting = to.to_vec();
    while let Some(switch) = waiting.pop() {
        let Some(nearer) = distances[switch.get()].and_then(|distance| distance.checked_sub(1)) else { continue };
        if std::mem::replace(&mut is_done[switch.get()], true) {
            continue;
        }
        for near in topology[switch].slots() {
            if let Some(far) = topology.far_end(near)
                && distances[topology[far].node.get()] == Some(nearer)
            {
                ports.extend([near, far]);
                waiting.push(topology[far].node);
            }
        }
    }
    ports
}

/// As [`ports_from`], between any two of `leaves`, except that it may leave out the leaves' own uplinks.
pub fn ports_among(topology: &Topology, leaves: &[NodeIndex]) -> Vec<PortIndex> {
    // Leaves under the same spines have the same paths beyond those, so one search serves them all.
    let spines = |leaf: NodeIndex| -> BTreeSet<NodeIndex> {
        let neighbours = topology[leaf].slots().filter_map(|port| Some(topology[topology.far_end(port)?].node));
        neighbours.filter(|&node| topology[node].is_switch()).collect()
    };
    let one_of_each: BTreeMap<_, _> = leaves.iter().map(|&leaf| (spines(leaf), leaf)).collect();
    let mut is_on_a_path = vec![false; topology.port_slots()];
    for leaf in one_of_each.into_values() {
        for port in ports_from(topology, leaf, leaves) {
            is_on_a_path[port.get()] = true;
        }
    }
    topology.slots().map(|(port, _)| port).filter(|port| is_on_a_path[port.get()]).collect()
}

/// By node, how many links each switch is from `start`. `cross` gives the far end of a link that may be used.
pub fn distances(
    topology: &Topology,
    start: NodeIndex,
    cross: impl Fn(PortIndex) -> Option<PortIndex>,
) -> Vec<Option<u32>> {
    let mut distances = vec![None; topology.node_count()];
    distances[start.get()] = Some(0);
    let mut waiting = VecDeque::from([(start, 0)]);
    while let Some((switch, distance)) = waiting.pop_front() {
        for far in topology[switch].slots().filter_map(&cross) {
            let neighbour = topology[far].node;
            if distances[neighbour.get()].is_none() && topology[neighbour].is_switch() {
                distances[neighbour.get()] = Some(distance + 1);
                waiting.push_back((neighbour, distance + 1));
            }
        }
    }
    distances
}
