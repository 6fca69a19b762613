//! What is known of the subnet, and how to reach its nodes. The survey writes it; the other machines only read.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{
    directed_routes::DirectedRoutes,
    keys::Keys,
    query::{Answer, Failure, Query, Recipient, Responder},
};
use crate::{
    fabric::{Allegiance, Moment, NodeIndex, PortId, PortIndex, ReadStatus, Topology},
    wire::{
        LocalPort, Mad, PortState,
        mad::{Attribute, Route},
        smp::{self, NodeInfo, PortCapabilities},
    },
};

pub struct Subnet {
    pub topology: Topology,
    /// Kept current from our own port's PortInfo.
    pub local: LocalPort,
    pub local_id: Option<PortId>,
    pub keys: Keys,
    pub routes: DirectedRoutes,
    pub lid_holders: FxHashMap<PortId, LidHolder>,
    /// The ports that say that an SM runs on them.
    pub sm_ports: BTreeSet<PortId>,
}

/// From the PortInfo of a port that holds a LID: a switch's port 0, or an adapter's port.
#[derive(Clone, Copy)]
pub struct LidHolder {
    pub capabilities: PortCapabilities,
    pub read_at: Moment,
    /// With the time of the first reading that showed it. `None` until an SM has configured the port.
    pub allegiance: Option<(Allegiance, Moment)>,
}

/// How well the topology can be relied on just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completeness {
    Complete,
    /// The survey is following up a change.
    CatchingUp,
    /// Only the way to one node was discovered.
    Partial,
    /// Only our own link was, and nothing beyond it may be asked.
    OwnLink,
}

impl Subnet {
    pub fn new(local: LocalPort, keys: Keys) -> Self {
        Self {
            topology: Topology::default(),
            local,
            local_id: None,
            keys,
            routes: DirectedRoutes::default(),
            lid_holders: FxHashMap::default(),
            sm_ports: BTreeSet::new(),
        }
    }

    pub fn local_port(&self) -> Option<PortIndex> {
        self.topology.port_index(self.local_id?)
    }

    pub fn is_local_port_down(&self) -> bool {
        self.local.state == PortState::Down
    }

    /// Whether anything but a directed route can leave our port.
    pub fn is_routed(&self) -> bool {
        self.local.state == PortState::Active && self.local.lid.is_unicast()
    }

    /// Whether our port names an SM that we could send to.
    pub fn can_ask_sa(&self) -> bool {
        self.is_routed() && self.local.sm_lid.is_unicast()
    }

    /// Whether a directed route can leave by `port`: only switches forward, apart from our own port.
    pub fn can_exit_by(&self, port: PortIndex) -> bool {
        let node = self.topology.node_of(port);
        node.lost.is_none() && (node.is_switch() || Some(port) == self.local_port())
    }

    /// Why a port cannot be asked by its LID, if it cannot.
    pub fn obstacle(&self, index: PortIndex) -> Option<ReadStatus> {
        let (port, node) = (&self.topology[index], self.topology.node_of(index));
        if node.lost.is_some() || !node.is_switch() && port.state == PortState::Down {
            Some(ReadStatus::Skipped)
        } else if !self.is_routed() || !port.lid.is_unicast() || !node.is_switch() && port.state != PortState::Active {
            Some(ReadStatus::Unrouted)
        } else {
            None
        }
    }

    pub fn lid_holder(&self, port: PortIndex) -> Option<LidHolder> {
        self.lid_holders.get(&self.topology.id(self.topology.addressed_port(port))).copied()
    }

    pub fn capabilities(&self, port: PortIndex) -> Option<PortCapabilities> {
        self.lid_holder(port).map(|holder| holder.capabilities)
    }

    pub fn route_to(&self, port: PortIndex) -> Option<Route> {
        self.routes.to(&self.topology, self.local_port()?, port)
    }

    pub fn exit_toward(&self, switch: NodeIndex) -> Option<PortIndex> {
        self.routes.exit_toward(&self.topology, self.local_port()?, switch)
    }

    pub fn reaches(&self, node: NodeIndex) -> bool {
        self.local_port().is_some_and(|local| self.routes.reach(&self.topology, local, node))
    }

    pub fn responder(&self, port: PortIndex) -> Option<Responder> {
        Some(Responder::Node(self.topology.node_of(port).guid))
    }

    /// An SMP Get to the node of `port` by directed route; `None` if no route leads there.
    pub fn directed_get(&self, port: PortIndex, attribute: Attribute, modifier: u32) -> Option<Query> {
        let key = self.keys.of(self.topology[self.topology.addressed_port(port)].guid);
        let mad = Mad::directed_get(&self.route_to(port)?, attribute, modifier, key);
        Some(Query::new(Recipient::EndOfRoute, self.responder(port), mad))
    }

    /// An SMP Get to whoever answers on the LID of `port`.
    pub fn lid_routed_get(&self, port: PortIndex, attribute: Attribute, modifier: u32) -> Query {
        let holder = &self.topology[self.topology.addressed_port(port)];
        let mad = Mad::lid_routed_get(attribute, modifier, self.keys.of(holder.guid));
        Query::new(Recipient::Sma(holder.lid), self.responder(port), mad)
    }

    /// Asks who answers on the LID of `port`. Counter answers carry no GUID, and LIDs move.
    pub fn identity_query(&self, port: PortIndex) -> Query {
        self.lid_routed_get(port, smp::NODE_INFO, 0)
    }

    /// Whether the answer to [`Self::identity_query`] came from `port`.
    pub fn check_identity(&self, port: PortIndex, answer: Answer<'_>) -> Result<(), Failure> {
        let info = answer.parse(NodeInfo::parse).ok_or(answer.as_failure())?;
        let node = self.topology.node_of(port);
        if info.guid == node.guid && (node.is_switch() || info.port_guid == self.topology[port].guid) {
            Ok(())
        } else {
            Err(Failure::WrongNode)
        }
    }
}
