//! The place of a fault, from which a finding gets its id.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::kind::FindingKind;
use crate::{
    fabric::{FindingId, NodeIndex, Observation, PortId, PortIndex, Text, Topology},
    wire::{Guid, Lid},
};

/// Where a fault is, in terms that hold from one run to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultSite {
    /// A cable, with its lesser end first.
    Link(PortId, Option<PortId>),
    Node(Guid),
    Host(Text),
    Lid(Lid),
    Named(Text),
}

impl FaultSite {
    pub fn link(topology: &Topology, port: PortIndex) -> Self {
        Self::between(topology.id(port), topology.far_end(port).map(|far| topology.id(far)))
    }

    pub fn between(near: PortId, far: Option<PortId>) -> Self {
        match far {
            Some(far) => Self::Link(near.min(far), Some(near.max(far))),
            None => Self::Link(near, None),
        }
    }

    /// The host that an adapter is in, or else the node itself.
    pub fn device(snapshot: &Observation, node: NodeIndex) -> Self {
        match snapshot.hosts.host_of(node) {
            Some(host) => Self::Host(host.name.clone()),
            None => Self::Node(snapshot.topology[node].guid),
        }
    }

    /// The whole subnet, by its least switch GUID, so that a mute on one subnet does not hold on another.
    pub fn subnet(topology: &Topology) -> Self {
        let least = topology.nodes().map(|(_, node)| (!node.is_switch(), node.guid)).min();
        Self::Named(least.map(|(_, guid)| guid).unwrap_or_default().to_string().into())
    }

    pub fn id(&self, kind: FindingKind) -> FindingId {
        FindingId(format!("{kind}:{self}").into())
    }
}

impl fmt::Display for FaultSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Link(near, None) => write!(f, "{}/{}", near.guid, near.port),
            Self::Link(near, Some(far)) => write!(f, "{}/{}-{}/{}", near.guid, near.port, far.guid, far.port),
            Self::Node(guid) => guid.fmt(f),
            Self::Host(name) => write!(f, "host/{name}"),
            Self::Lid(lid) => write!(f, "lid/{lid}"),
            Self::Named(name) => name.fmt(f),
        }
    }
}
