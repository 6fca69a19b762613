//! Which nodes there are and how they are cabled.

pub(super) mod placement;
mod planes;

use std::{
    ops,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use rustc_hash::FxHashMap;

pub use self::planes::{Plane, PlaneState, Planes};
use self::{placement::Placement, planes::ChipsBySwitch};
use super::{Chunked, Node, NodeIndex, Port, PortId, PortIndex};
use crate::wire::{Guid, Lid, PortNumber};

/// Cheap to clone. Nodes are only ever appended, until [`Topology::retain`] renumbers them.
#[derive(Clone, Debug, Default)]
pub struct Topology {
    nodes: Chunked<Node>,
    ports: Chunked<Port>,
    by_guid: Arc<FxHashMap<Guid, NodeIndex>>,
    /// These three are built when first asked for, and dropped by a change.
    addresses: OnceLock<Arc<Addresses>>,
    pub(super) names: OnceLock<Arc<NodesByName>>,
    chips: OnceLock<Arc<ChipsBySwitch>>,
    revision: u64,
    numbering: u64,
    /// From a cabling plan. It is no part of the wiring, so setting it makes no new revision.
    pub placement: Arc<Placement>,
}

pub(super) type NodesByName = FxHashMap<String, Vec<NodeIndex>>;

/// The ports that hold LIDs and port GUIDs: a switch's port 0, and each listed port of other nodes.
#[derive(Debug)]
struct Addresses {
    by_lid: Holders<Lid>,
    by_port_guid: Holders<Guid>,
}

/// Sorted, since a misconfigured fabric can give one address to several ports.
#[derive(Debug)]
struct Holders<A>(Vec<(A, PortIndex)>);

impl<A: Copy + Ord> Holders<A> {
    fn new(mut holders: Vec<(A, PortIndex)>) -> Self {
        holders.sort_unstable();
        Self(holders)
    }

    fn of(&self, address: A) -> impl Iterator<Item = PortIndex> {
        let first = self.0.partition_point(|&(held, _)| held < address);
        self.0[first..].iter().take_while(move |&&(held, _)| held == address).map(|&(_, port)| port)
    }
}

impl Topology {
    /// Rebuilds a stored topology; `None` if its parts do not fit together.
    pub fn from_parts(nodes: Vec<Node>, ports: Vec<Port>) -> Option<Self> {
        let mut topology = Self { numbering: fresh_number(), ..Self::default() };
        for node in nodes {
            if topology.node_index(node.guid).is_some() || topology.port_slots() > ports.len() {
                return None;
            }
            topology.add_node(node);
        }
        let inside = |index: Option<PortIndex>| index.is_none_or(|index| index.get() < ports.len());
        let fits = |(slot, port): (&Port, &Port)| {
            (slot.node, slot.number) == (port.node, port.number) && inside(port.peer) && inside(port.former_peer)
        };
        if topology.port_slots() != ports.len() || !topology.ports.iter().zip(&ports).all(fits) {
            return None;
        }
        topology.ports = ports.into_iter().collect();
        Some(topology)
    }

    /// Differs after any change, and between any two topologies that differ: a key for caches.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// While this stays the same, so does the meaning of every index.
    pub fn numbering(&self) -> u64 {
        self.numbering
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The length of a dense array that [`PortIndex`] indexes.
    pub fn port_slots(&self) -> usize {
        self.ports.len()
    }

    /// Lost ones too.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeIndex, &Node)> + Clone {
        (0..).map(NodeIndex).zip(self.nodes.iter())
    }

    /// Listed or not.
    pub fn slots(&self) -> impl Iterator<Item = (PortIndex, &Port)> + Clone {
        (0..).map(PortIndex).zip(self.ports.iter())
    }

    /// The listed ports, up or down.
    pub fn ports(&self) -> impl Iterator<Item = (PortIndex, &Port)> + Clone {
        self.slots().filter(|(_, port)| port.listed)
    }

    /// Whether a port is listed, or is a switch's enhanced port 0.
    pub fn has_counters(&self, port: PortIndex) -> bool {
        self[port].listed || self[port].number == PortNumber::MANAGEMENT && self.node_of(port).enhanced_port_zero
    }

    /// Every port that [`Self::has_counters`].
    pub fn counted_ports(&self) -> impl Iterator<Item = PortIndex> + Clone {
        self.slots().map(|(port, _)| port).filter(|&port| self.has_counters(port))
    }

    /// The listed ports of one node.
    pub fn ports_of(&self, node: NodeIndex) -> impl Iterator<Item = (PortIndex, &Port)> + Clone {
        self[node].slots().map(|index| (index, &self[index])).filter(|(_, port)| port.listed)
    }

    /// Each link that is up, once.
    pub fn links(&self) -> impl Iterator<Item = (PortIndex, PortIndex)> {
        self.ports().filter_map(|(near, port)| Some((near, port.peer.filter(|&far| near < far)?)))
    }

    /// The other end of a port's cable, up or down, unless that end has since been cabled elsewhere.
    pub fn far_end(&self, port: PortIndex) -> Option<PortIndex> {
        self[port].last_peer().filter(|&far| self[far].last_peer() == Some(port))
    }

    /// The port, then its [`Self::far_end`] if it has one.
    pub fn link_ends(&self, port: PortIndex) -> impl Iterator<Item = PortIndex> + Clone + use<> {
        std::iter::once(port).chain(self.far_end(port))
    }

    pub fn node_of(&self, port: PortIndex) -> &Node {
        &self[self[port].node]
    }

    pub fn node_index(&self, guid: Guid) -> Option<NodeIndex> {
        self.by_guid.get(&guid).copied()
    }

    pub fn port_index(&self, id: PortId) -> Option<PortIndex> {
        self[self.node_index(id.guid)?].port(id.port)
    }

    pub fn id(&self, port: PortIndex) -> PortId {
        PortId { guid: self.node_of(port).guid, port: self[port].number }
    }

    /// The port that holds the LID by which `port` is reached: itself, or its switch's port 0.
    pub fn addressed_port(&self, port: PortIndex) -> PortIndex {
        self.node_of(port).port(PortNumber::MANAGEMENT).unwrap_or(port)
    }

    /// Who holds `lid`, or failing that who last held it.
    pub fn port_with_lid(&self, lid: Lid) -> Option<PortIndex> {
        let holder = self.ports_with_lid(lid).filter(|&port| self[port].is_up()).last();
        holder.or_else(|| self.ports_with_lid(lid).next())
    }

    pub fn port_with_guid(&self, port_guid: Guid) -> Option<PortIndex> {
        self.ports_with_guid(port_guid).last()
    }

    /// Up or down.
    pub fn ports_with_lid(&self, lid: Lid) -> impl Iterator<Item = PortIndex> {
        self.addresses().by_lid.of(lid)
    }

    pub fn ports_with_guid(&self, port_guid: Guid) -> impl Iterator<Item = PortIndex> {
        self.addresses().by_port_guid.of(port_guid)
    }

    /// The ports that hold addresses: each switch's port 0, and the listed ports of other nodes.
    pub fn addressed_ports(&self) -> impl Iterator<Item = (PortIndex, &Port)> {
        self.slots()
            .filter(|(_, port)| port.number == PortNumber::MANAGEMENT || port.listed && !self[port.node].is_switch())
    }

    fn addresses(&self) -> &Addresses {
        self.addresses.get_or_init(|| {
            let mut lids = Vec::new();
            let mut guids = Vec::new();
            for (index, port) in self.addressed_ports() {
                guids.push((port.guid, index));
                if port.lid.is_unicast() {
                    let lid_count = 1 << port.lmc.min(7);
                    lids.extend((0..lid_count).map(|offset| (Lid(port.lid.0.saturating_add(offset)), index)));
                }
            }
            Arc::new(Addresses { by_lid: Holders::new(lids), by_port_guid: Holders::new(guids) })
        })
    }

    /// Appends a node with blank ports. Its GUID must be new.
    pub fn add_node(&mut self, mut node: Node) -> NodeIndex {
        self.touch();
        self.names.take();
        self.chips.take();
        let index = NodeIndex(self.nodes.len() as u32);
        node.first_port = PortIndex(self.ports.len() as u32);
        for number in node.port_numbers() {
            self.ports.push(Port::new(index, PortNumber(number), node.is_switch() && number != 0));
        }
        Arc::make_mut(&mut self.by_guid).insert(node.guid, index);
        self.nodes.push(node);
        index
    }

    /// Joins two ports, which must both be free.
    pub fn connect(&mut self, a: PortIndex, b: PortIndex) {
        for (near, far) in [(a, b), (b, a)] {
            let port = &mut self[near];
            port.peer = Some(far);
            port.former_peer = None;
            port.listed = true;
        }
    }

    /// Takes a link down and returns its far end. Each end keeps the other as its former peer.
    pub fn disconnect(&mut self, near: PortIndex) -> Option<PortIndex> {
        let far = self[near].peer?;
        for end in [near, far] {
            let port = &mut self[end];
            port.former_peer = port.peer.take();
        }
        Some(far)
    }

    /// Drops the other nodes and renumbers the rest. Gives each old port index its new one.
    pub fn retain(&mut self, mut keep: impl FnMut(NodeIndex, &Node) -> bool) -> Vec<Option<PortIndex>> {
        let mut kept = Self { numbering: fresh_number(), ..Self::default() };
        let mut moved = vec![None; self.port_slots()];
        for (_, node) in self.nodes().filter(|&(index, node)| keep(index, node)) {
            let new = kept.add_node(node.clone());
            for (old, new) in node.slots().zip(kept[new].slots()) {
                moved[old.get()] = Some(new);
            }
        }
        let renumber = |port: Option<PortIndex>| moved[port?.get()];
        for (old, port) in self.slots() {
            if let Some(new) = moved[old.get()] {
                let node = kept[new].node;
                kept[new] =
                    Port { node, peer: renumber(port.peer), former_peer: renumber(port.former_peer), ..port.clone() };
            }
        }
        kept.touch();
        *self = kept;
        moved
    }

    fn touch(&mut self) {
        self.revision = fresh_number();
        self.addresses.take();
        if self.numbering == 0 {
            self.numbering = self.revision;
        }
    }
}

fn fresh_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl PartialEq for Topology {
    fn eq(&self, other: &Self) -> bool {
        self.nodes == other.nodes && self.ports == other.ports
    }
}

impl ops::Index<NodeIndex> for Topology {
    type Output = Node;

    fn index(&self, index: NodeIndex) -> &Node {
        &self.nodes[index.get()]
    }
}

/// The GUID, kind and port count must stay as they are.
impl ops::IndexMut<NodeIndex> for Topology {
    fn index_mut(&mut self, index: NodeIndex) -> &mut Node {
        self.touch();
        self.names.take();
        self.chips.take();
        &mut self.nodes[index.get()]
    }
}

impl ops::Index<PortIndex> for Topology {
    type Output = Port;

    fn index(&self, index: PortIndex) -> &Port {
        &self.ports[index.get()]
    }
}

impl ops::IndexMut<PortIndex> for Topology {
    fn index_mut(&mut self, index: PortIndex) -> &mut Port {
        self.touch();
        &mut self.ports[index.get()]
    }
}
