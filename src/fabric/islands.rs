//! The parts that a fabric falls into without some of its links.

use super::{NodeIndex, PortIndex, Topology};

/// The switches that can reach each other form an island, with the adapters that hang on them.
pub struct Islands {
    /// For each node that is a switch, the position of its island in `nodes`.
    positions: Vec<Option<usize>>,
    nodes: Vec<Vec<NodeIndex>>,
}

impl Islands {
    /// Only a link that is up and `is_usable` at both ends joins two switches. An adapter joins nothing.
    pub fn new(topology: &Topology, is_usable: &dyn Fn(PortIndex) -> bool) -> Self {
        let mut islands = Self { positions: vec![None; topology.node_count()], nodes: Vec::new() };
        for (first, _) in topology.nodes().filter(|(_, node)| node.is_switch()) {
            if islands.positions[first.get()].is_some() {
                continue;
            }
            let position = Some(islands.nodes.len());
            islands.positions[first.get()] = position;
            let (mut nodes, mut frontier) = (vec![first], vec![first]);
            while let Some(switch) = frontier.pop() {
                for (near, port) in topology.ports_of(switch) {
                    let Some(far) = topology.far_end(near) else { continue };
                    let node = topology[far].node;
                    if !topology[node].is_switch() {
                        nodes.push(node);
                    } else if islands.positions[node.get()].is_none()
                        && port.peer.is_some()
                        && is_usable(near)
                        && is_usable(far)
                    {
                        islands.positions[node.get()] = position;
                        nodes.push(node);
                        frontier.push(node);
                    }
                }
            }
            islands.nodes.push(nodes);
        }
        islands
    }

    pub fn are_joined(&self, a: NodeIndex, b: NodeIndex) -> bool {
        self.positions[a.get()] == self.positions[b.get()]
    }

    /// All nodes of the island that a switch is on.
    pub fn around(&self, switch: NodeIndex) -> &[NodeIndex] {
        self.positions[switch.get()].map_or(&[], |position| &self.nodes[position])
    }

    /// A switch of the largest island that is not lost. Of several as large, it is the island of `preferred`.
    pub fn mainland(&self, topology: &Topology, preferred: Option<NodeIndex>) -> Option<NodeIndex> {
        let switches = self.nodes.iter().map(|nodes| nodes[0]).filter(|&switch| topology[switch].lost.is_none());
        switches.chain(preferred).max_by_key(|&switch| self.around(switch).len())
    }
}

impl Topology {
    /// The switch that a port belongs to, or that it is or was cabled to.
    pub fn switch_of(&self, port: PortIndex) -> Option<NodeIndex> {
        self.link_ends(port).map(|end| self[end].node).find(|&node| self[node].is_switch())
    }
}
