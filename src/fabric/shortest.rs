//! The links that traffic may take between switches, whatever the routing: those on a shortest path.

use std::collections::VecDeque;

use super::{NodeIndex, PortIndex, Topology};

/// A set of the switches that one search starts from, a bit for each.
type Sources = u64;

/// Both ends of each link on a shortest path from any of some switches to any of others. Links that have gone down count.
pub fn ports_between(topology: &Topology, from: &[NodeIndex], to: &[NodeIndex]) -> Vec<PortIndex> {
    let mut graph =
        Graph { links: vec![Vec::new(); topology.node_count()], is_target: vec![false; topology.node_count()] };
    for (switch, node) in topology.nodes().filter(|(_, node)| node.is_switch()) {
        for near in node.slots() {
            if let Some(far) = topology.far_end(near)
                && topology.node_of(far).is_switch()
            {
                graph.links[switch.get()].push((near, topology[far].node));
            }
        }
    }
    for target in to {
        graph.is_target[target.get()] = true;
    }
    let mut is_on_a_path = vec![false; topology.port_slots()];
    for sources in from.chunks(Sources::BITS as usize) {
        graph.mark_ways_back(&graph.spread(sources), &mut is_on_a_path);
    }
    let marked = topology.slots().map(|(port, _)| port).filter(|port| is_on_a_path[port.get()]);
    let mut ports: Vec<_> = marked.flat_map(|port| topology.link_ends(port)).collect();
    ports.sort_unstable();
    ports.dedup();
    ports
}

/// The switches alone, by node.
struct Graph {
    links: Vec<Vec<(PortIndex, NodeIndex)>>,
    is_target: Vec<bool>,
}

/// The switches that are at one distance from some sources, each with those sources.
type Ring = Vec<(NodeIndex, Sources)>;

impl Graph {
    /// Searches breadth first from all `sources` at once. Gives a ring for each distance.
    fn spread(&self, sources: &[NodeIndex]) -> Vec<Ring> {
        let mut seen: Vec<Sources> = vec![0; self.links.len()];
        let mut arriving = seen.clone();
        let mut ring: Ring = sources.iter().zip(0..).map(|(&source, bit)| (source, 1 << bit)).collect();
        let mut rings = Vec::new();
        while !ring.is_empty() {
            for &(switch, sources) in &ring {
                seen[switch.get()] |= sources;
            }
            let mut reached = Vec::new();
            for &(switch, sources) in &ring {
                for &(_, neighbour) in &self.links[switch.get()] {
                    let new = sources & !seen[neighbour.get()];
                    if new != 0 && arriving[neighbour.get()] == 0 {
                        reached.push(neighbour);
                    }
                    arriving[neighbour.get()] |= new;
                }
            }
            rings.push(ring);
            ring = reached.into_iter().map(|switch| (switch, std::mem::take(&mut arriving[switch.get()]))).collect();
        }
        rings
    }

    /// From the furthest ring inwards, marks the ports by which a source's shortest way to a target leaves a switch.
    fn mark_ways_back(&self, rings: &[Ring], is_on_a_path: &mut [bool]) {
        // For each switch of the ring beyond, the sources that reach a target by way of it.
        let mut passing: Vec<Sources> = vec![0; self.links.len()];
        let mut beyond = Ring::new();
        for ring in rings.iter().rev() {
            let mut here = Ring::new();
            for &(switch, sources) in ring {
                let mut on_their_way = if self.is_target[switch.get()] { sources } else { 0 };
                for &(port, neighbour) in &self.links[switch.get()] {
                    let leaving = sources & passing[neighbour.get()];
                    on_their_way |= leaving;
                    is_on_a_path[port.get()] |= leaving != 0;
                }
                here.push((switch, on_their_way));
            }
            for (switch, _) in beyond {
                passing[switch.get()] = 0;
            }
            for &(switch, sources) in &here {
                passing[switch.get()] |= sources;
            }
            beyond = here;
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fabric::hosts::fixture::add, wire::link::NodeKind};

    #[test]
    fn on_random_wiring_a_link_is_found_just_if_it_adds_nothing_to_some_distance() {
        let mut random = fastrand::Rng::with_seed(1);
        for leaf_count in [1, 2, 5, 70] {
            let mut topology = Topology::default();
            let switches: Vec<_> = (0..150).map(|_| add(&mut topology, "switch", NodeKind::Switch, 3)).collect();
            let mut free: Vec<_> = topology.ports().map(|(port, _)| port).collect();
            random.shuffle(&mut free);
            for ends in free[..360].chunks(2) {
                topology.connect(ends[0], ends[1]);
            }
            let leaves = &switches[..leaf_count];
            let from: Vec<_> =
                leaves.iter().map(|&leaf| distances(&topology, leaf, |port| topology[port].peer)).collect();
            let is_on_a_path = |near: PortIndex, far: PortIndex| {
                from.iter().any(|a| {
                    from.iter().zip(leaves).any(|(b, leaf)| {
                        let by_link = a[topology[near].node.get()].zip(b[topology[far].node.get()]);
                        by_link.is_some_and(|(before, after)| a[leaf.get()] == Some(before + 1 + after))
                    })
                })
            };
            let mut expected: Vec<_> =
                topology.links().filter(|&(near, far)| is_on_a_path(near, far)).flat_map(<[_; 2]>::from).collect();
            expected.sort_unstable();
            assert_eq!(ports_between(&topology, leaves, leaves), expected, "{leaf_count} leaves");
        }
    }
}
