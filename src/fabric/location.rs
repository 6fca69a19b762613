//! Where a port is, and the one way to write a port and a link for people.

pub(super) mod lookup;
mod parse;

use std::fmt;

pub use parse::{PortLookupError, find_port};

pub use super::topology::placement::{Placement, RackPosition};
use super::{NodeIndex, PortId, PortIndex, Text, Topology, hosts::short_name, label};
use crate::wire::Guid;

/// Between the two ends of a link.
pub const LINK_MARK: &str = "↔";

/// Displays as `leaf12/10`, or as `gpu0042 mlx5_3` for an adapter's only port. [`find_port`] reads that back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub id: PortId,
    pub node: Text,
    /// What the front panel calls the port, where the model is known: `1/5/2`.
    pub panel: Option<Text>,
    pub position: RackPosition,
    only_port: bool,
}

impl Location {
    pub fn of(topology: &Topology, port: PortIndex) -> Self {
        let node = topology.node_of(port);
        Self {
            id: topology.id(port),
            node: node_name(topology, topology[port].node),
            panel: label::of_port(topology, port),
            position: topology.placement.position(node.guid),
            only_port: !node.is_switch() && node.port_count == 1,
        }
    }

    /// For someone who will walk there: `leaf12/10 (panel 1/5/2, rack B09, U38)`.
    pub fn in_full(&self) -> String {
        match (&self.panel, self.position.is_empty()) {
            (Some(panel), true) => format!("{self} (panel {panel})"),
            (Some(panel), false) => format!("{self} (panel {panel}, {})", self.position),
            (None, true) => self.to_string(),
            (None, false) => format!("{self} ({})", self.position),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.only_port { f.pad(&self.node) } else { f.pad(&format!("{}/{}", self.node, self.id.port)) }
    }
}

/// Displays as `leaf12/10 ↔ gpu0042 mlx5_3`, or as the near end alone where no other is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub near: Location,
    pub far: Option<Location>,
    /// What the plan calls the cable, unless it is one that the plan has elsewhere.
    pub label: Option<Text>,
}

impl Link {
    /// The cable in this port, whether it is up or down.
    pub fn of(topology: &Topology, near: PortIndex) -> Self {
        let far = topology.far_end(near).map(|far| Location::of(topology, far));
        let near = Location::of(topology, near);
        let label_at = |end: &Location| topology.placement.cable_label(end.id);
        let label =
            label_at(&near).filter(|&label| far.as_ref().is_none_or(|far| label_at(far) == Some(label))).cloned();
        Self { near, far, label }
    }

    /// With each end as in [`Location::in_full`], and the cable's label.
    pub fn in_full(&self) -> String {
        let label = self.label.as_ref().map(|label| format!(", cable {label}"));
        self.written(Location::in_full) + &label.unwrap_or_default()
    }

    fn written(&self, end: impl Fn(&Location) -> String) -> String {
        match &self.far {
            Some(far) => format!("{} {LINK_MARK} {}", end(&self.near), end(far)),
            None => end(&self.near),
        }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.written(Location::to_string))
    }
}

impl Topology {
    /// `leaf3/7`: its [`Location`] as text.
    pub fn port_title(&self, port: PortIndex) -> String {
        Location::of(self, port).to_string()
    }

    /// A node's name and, for an adapter, the switch port that it hangs on.
    pub fn whereabouts(&self, node: NodeIndex) -> String {
        let title = node_name(self, node);
        match self.ports_of(node).find_map(|(_, port)| port.last_peer()) {
            Some(peer) if !self[node].is_switch() => format!("{title} (on {})", self.port_title(peer)),
            _ => title.to_string(),
        }
    }
}

/// Tells a node from others of its name: `ConnectX-7#0300a1b2`. The upper half of a GUID differs little.
pub fn numbered(name: &str, guid: Guid) -> Text {
    format!("{name}#{:08x}", guid.0 as u32).into()
}

/// What people call a node: `leaf7` for `MF0;leaf7:MQM8700/U1`, and its GUID where it has no name.
pub fn node_name(topology: &Topology, index: NodeIndex) -> Text {
    let node = &topology[index];
    if node.is_aggregation_node() {
        let neighbour = topology.ports_of(index).find_map(|(_, port)| port.last_peer()).map(|far| topology[far].node);
        if let Some(switch) = neighbour.filter(|&neighbour| topology[neighbour].is_switch()) {
            return format!("{} SHARP", node_name(topology, switch)).into();
        }
    }
    let name = node.name.trim();
    if name.ends_with("Mellanox Technologies") {
        // A factory description is the same on every device of a model.
        return numbered(node.model().unwrap_or(name), node.guid);
    }
    let short = short_name(name);
    if !node.is_switch() || short == name || short.is_empty() {
        return node.title().trim().into();
    }
    // The chips of a director share its host name, and differ in their slot: `MF0;core1:MCS8500/L07/U1`.
    let model_and_slot = name.trim_end_matches("/U1").rsplit(':').next();
    match model_and_slot.and_then(|words| words.split_once('/')) {
        Some((_, slot)) => format!("{short}:{slot}").into(),
        None => short.into(),
    }
}
