//! Nodes and their ports.

use serde::{Deserialize, Serialize};

use super::{Now, Text};
use crate::wire::{
    Guid, Lid, PhysicalState, PortNumber, PortState,
    link::{LinkSettings, NodeKind},
    smp::NodeInfo,
};

/// A port's identity. Keep this between snapshots, never an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PortId {
    /// The node's GUID.
    pub guid: Guid,
    pub port: PortNumber,
}

/// A port, or with no port number a whole node. It need not be in today's topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct End {
    pub guid: Guid,
    pub port: Option<PortNumber>,
}

impl End {
    pub fn port_id(self) -> Option<PortId> {
        Some(PortId { guid: self.guid, port: self.port? })
    }

    pub fn and_its_node(self) -> [Self; 2] {
        [self, Self { port: None, ..self }]
    }
}

impl From<PortId> for End {
    fn from(id: PortId) -> Self {
        Self { guid: id.guid, port: Some(id.port) }
    }
}

/// A position in one [`super::Topology`]; it holds for as long as its `numbering` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeIndex(pub u32);

/// As [`NodeIndex`]; also the index of every dense array of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PortIndex(pub u32);

impl NodeIndex {
    pub const fn get(self) -> usize {
        self.0 as usize
    }
}

impl PortIndex {
    pub const fn get(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub guid: Guid,
    pub system_guid: Guid,
    pub kind: NodeKind,
    pub vendor_id: u32,
    pub device_id: u16,
    pub description: Text,
    /// From the name map, else the description. It may be empty or repeat.
    pub name: Text,
    /// Not counting a switch's port 0.
    pub port_count: u8,
    /// Whether a switch's port 0 has counters.
    pub enhanced_port_zero: bool,
    /// When the last link to it went down; `None` while it can be reached.
    pub lost: Option<Now>,
    pub(super) first_port: PortIndex,
}

impl Node {
    const SHARP_DEVICE: u16 = 0xcf09;

    pub fn new(info: &NodeInfo) -> Self {
        let NodeInfo { kind, guid, port_count, system_guid, vendor_id, device_id, .. } = *info;
        Self { system_guid, vendor_id, device_id, ..Self::blank(kind, guid, port_count) }
    }

    /// With no name, and of no known model.
    pub fn blank(kind: NodeKind, guid: Guid, port_count: u8) -> Self {
        Self {
            guid,
            system_guid: guid,
            kind,
            vendor_id: 0,
            device_id: 0,
            description: Text::default(),
            name: Text::default(),
            port_count,
            enhanced_port_zero: false,
            lost: None,
            first_port: PortIndex(0),
        }
    }

    pub fn is_switch(&self) -> bool {
        self.kind == NodeKind::Switch
    }

    /// A SHARP aggregation node: part of a switch that poses as an adapter.
    pub fn is_aggregation_node(&self) -> bool {
        self.kind == NodeKind::Ca && self.device_id == Self::SHARP_DEVICE
    }

    /// Whether it has no name, or the one from the factory that every device of its model has.
    pub fn is_nameless(&self) -> bool {
        let name = self.name.trim();
        name.is_empty() || name.starts_with("localhost") || is_factory_description(name)
    }

    /// Its name, or its GUID where it has none.
    pub fn title(&self) -> Text {
        if self.name.trim().is_empty() { self.guid.to_string().into() } else { self.name.clone() }
    }

    pub(super) fn port_numbers(&self) -> std::ops::RangeInclusive<u8> {
        self.kind.first_port()..=self.port_count
    }

    pub fn port(&self, number: PortNumber) -> Option<PortIndex> {
        let numbers = self.port_numbers();
        numbers.contains(&number.0).then(|| PortIndex(self.first_port.0 + u32::from(number.0 - numbers.start())))
    }

    /// Every port index that it has, listed or not.
    pub fn slots(&self) -> impl Iterator<Item = PortIndex> + Clone + use<> {
        (self.first_port.0..self.first_port.0 + self.port_numbers().len() as u32).map(PortIndex)
    }
}

/// What an adapter calls itself until its host has named it: `MT4129 ConnectX7   Mellanox Technologies`.
pub(super) fn is_factory_description(name: &str) -> bool {
    const MAKERS: [&str; 6] = ["Mellanox", "NVIDIA", "QLogic", "Intel", "Voltaire", "Cornelis"];
    const PRODUCTS: [&str; 5] = ["ConnectX", "Connect-IB", "BlueField", "mlx4_", "mlx5_"];
    let first = name.split(' ').next().unwrap_or_default();
    let part_number = first.strip_prefix("MT").is_some_and(|digits| digits.len() >= 4 && digits.parse::<u32>().is_ok());
    part_number
        || name.ends_with("Mellanox Technologies")
        || MAKERS.contains(&first)
        || PRODUCTS.iter().any(|product| first.starts_with(product))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub node: NodeIndex,
    pub number: PortNumber,
    /// False for a switch's port 0, and for an adapter port that was never on this fabric.
    pub listed: bool,
    /// The port GUID. A switch's ports all carry port 0's GUID and LID.
    pub guid: Guid,
    pub lid: Lid,
    pub lmc: u8,
    pub state: PortState,
    pub physical: PhysicalState,
    /// On a port that went down, what it last ran at.
    pub link: LinkSettings,
    /// The far end of a link that is up. A port can be up with its far end unknown.
    pub peer: Option<PortIndex>,
    /// The far end before the link went down or its node was lost; `None` while `peer` is set.
    pub former_peer: Option<PortIndex>,
    /// When the link was last seen to go down or come up; `None` if it is as we found it.
    pub changed: Option<Now>,
}

impl Port {
    pub(super) fn new(node: NodeIndex, number: PortNumber, listed: bool) -> Self {
        Self {
            node,
            number,
            listed,
            guid: Guid::default(),
            lid: Lid::default(),
            lmc: 0,
            state: PortState::Unknown,
            physical: PhysicalState::Unknown,
            link: LinkSettings::default(),
            peer: None,
            former_peer: None,
            changed: None,
        }
    }

    /// For a topology that is made up or read from a file: active with its link up, or down and polling.
    pub fn set_link_up(&mut self, is_up: bool) {
        self.state = if is_up { PortState::Active } else { PortState::Down };
        self.physical = if is_up { PhysicalState::LinkUp } else { PhysicalState::Polling };
    }

    /// Whether a link is trained on it, active or not.
    pub fn is_up(&self) -> bool {
        self.state >= PortState::Init
    }

    /// Whether discovery has come upon it, and no link is trained on it.
    pub fn is_listed_down(&self) -> bool {
        self.listed && !self.is_up()
    }

    /// Whether something may be on it that was not seen.
    pub fn is_unseen(&self) -> bool {
        self.listed && self.state != PortState::Down && self.peer.is_none()
    }

    /// The far end, now or when last seen.
    pub fn last_peer(&self) -> Option<PortIndex> {
        self.peer.or(self.former_peer)
    }
}
