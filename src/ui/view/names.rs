//! Nodes, ports and links in the usual notation, shortened to fit.

use super::View;
use crate::{
    fabric::{Location, NodeIndex, PortIndex, location::LINK_MARK},
    ui::widgets::text,
    wire::link::NodeKind,
};

impl View {
    pub fn node_name(&self, node: NodeIndex, room: usize) -> String {
        self.catalog.shorten(self.theme, self.catalog.title(node), self.snapshot.topology[node].is_switch(), room)
    }

    /// With the name that tells its node from all others.
    pub fn location(&self, port: PortIndex) -> Location {
        let topology = &self.snapshot.topology;
        let mut location = Location::of(topology, port);
        location.node = self.catalog.title(topology[port].node).clone();
        location
    }

    /// Only the node's name is shortened, never the port's number.
    pub fn port_name(&self, port: PortIndex, room: usize) -> String {
        let mut location = self.location(port);
        let number = text::width(&location.to_string()) - text::width(&location.node);
        location.node = self.node_name(self.snapshot.topology[port].node, room.saturating_sub(number)).into();
        location.to_string()
    }

    /// Each end is shortened on its own, so that neither is lost.
    pub fn link_name(&self, near: PortIndex, far: Option<PortIndex>, room: usize) -> String {
        let Some(far) = far else { return self.port_name(near, room) };
        let mark = self.theme.spell(LINK_MARK);
        let room = room.saturating_sub(text::width(&mark) + 2);
        let far_in_full = text::width(&self.port_name(far, room));
        let near = self.port_name(near, room.saturating_sub(far_in_full).max(room / 2));
        let far = self.port_name(far, room.saturating_sub(text::width(&near)));
        format!("{near} {mark} {far}")
    }

    /// From 1 for a leaf to 3 for a core. What lies further from the hosts is a leaf without any, or part of no tree.
    pub fn tier(&self, switch: NodeIndex) -> Option<u8> {
        self.snapshot.hosts.tier(switch).filter(|&tier| tier <= 3)
    }

    /// `leaf`, `spine`, `core`, `adapter`.
    pub fn role(&self, node: NodeIndex) -> &'static str {
        match (self.snapshot.topology[node].kind, self.tier(node)) {
            (NodeKind::Switch, Some(1)) => "leaf",
            (NodeKind::Switch, Some(2)) => "spine",
            (NodeKind::Switch, Some(_)) => "core",
            (NodeKind::Switch, None) => "switch",
            (NodeKind::Ca, _) => "adapter",
            _ => "router",
        }
    }

    /// `Quantum-2`, or the device id of a model that has no name here.
    pub fn model(&self, node: NodeIndex) -> String {
        let node = &self.snapshot.topology[node];
        node.model().map_or_else(|| format!("device {:#06x}", node.device_id), str::to_owned)
    }
}
