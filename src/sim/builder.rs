//! Makes up topologies.

use crate::{
    fabric::{Node, NodeIndex, PortIndex, Topology},
    wire::{Guid, PortNumber, Speed, Width, link::NodeKind},
};

const MELLANOX: u32 = 0x2c9;
const QUANTUM_2: u16 = 0xd2f2;
const CONNECTX_7: u16 = 0x1021;
const SHARP: u16 = 0xcf09;
const FIRST_GUID: u64 = 0x0002_c903_0010_0000;
/// Leaves room for each port of an adapter to have a GUID of its own.
const GUID_STEP: u64 = 0x100;

/// Quantum-2 switches and ConnectX-7 adapters, cabled at 4xNDR. The simulator hands out the LIDs.
#[derive(Default)]
pub struct Builder {
    pub topology: Topology,
}

impl Builder {
    pub fn switch(&mut self, name: &str, ports: u8) -> NodeIndex {
        self.node(NodeKind::Switch, name, ports)
    }

    pub fn adapter(&mut self, name: &str) -> NodeIndex {
        self.node(NodeKind::Ca, name, 1)
    }

    pub fn node(&mut self, kind: NodeKind, name: &str, port_count: u8) -> NodeIndex {
        let mut guid = Guid(FIRST_GUID + self.topology.node_count() as u64 * GUID_STEP);
        while self.topology.node_index(guid).is_some() {
            guid.0 += GUID_STEP;
        }
        let is_switch = kind == NodeKind::Switch;
        let mut node = Node::blank(kind, guid, port_count);
        node.vendor_id = MELLANOX;
        node.device_id = if is_switch { QUANTUM_2 } else { CONNECTX_7 };
        node.description = name.into();
        node.name = node.description.clone();
        node.enhanced_port_zero = is_switch;
        let index = self.topology.add_node(node);
        for (slot, offset) in self.topology[index].slots().zip(0..) {
            let port = &mut self.topology[slot];
            port.guid = if is_switch { guid } else { Guid(guid.0 + offset) };
            port.set_link_up(false);
        }
        index
    }

    /// The SHARP aggregation node inside a switch, on its last port.
    pub fn aggregation_node(&mut self, switch: NodeIndex) {
        let node = self.adapter("Mellanox Technologies Aggregation Node");
        self.topology[node].device_id = SHARP;
        self.topology[node].system_guid = self.topology[switch].system_guid;
        self.cable((switch, self.topology[switch].port_count), (node, 1));
    }

    /// Joins two ports; false if either is missing or taken.
    pub fn cable(&mut self, near: (NodeIndex, u8), far: (NodeIndex, u8)) -> bool {
        let free = |(node, number): (NodeIndex, u8)| -> Option<PortIndex> {
            self.topology[node]
                .port(PortNumber(number))
                .filter(|&port| number != 0 && self.topology[port].peer.is_none())
        };
        let Some((near, far)) = free(near).zip(free(far)).filter(|(near, far)| near != far) else { return false };
        self.topology.connect(near, far);
        for end in [near, far] {
            let port = &mut self.topology[end];
            port.set_link_up(true);
            port.link.width = Some(Width::X4);
            port.link.speed = Some(Speed::Ndr);
        }
        true
    }

    /// Spreads `count` uplinks of each lower switch, from `first_port` on, evenly over the upper ones.
    pub fn uplinks(&mut self, lower: &[NodeIndex], first_port: u8, count: u8, upper: &[NodeIndex]) {
        let from = lower.iter().flat_map(|&node| (first_port..first_port + count).map(move |port| (node, port)));
        let to = (1..=u8::MAX).flat_map(|port| upper.iter().map(move |&node| (node, port)));
        for (near, far) in from.zip(to) {
            self.cable(near, far);
        }
    }
}
