//! What a rule returns: a possible finding. Its words are made only if it is listed, since there can be very many.

use std::{fmt, sync::Arc, time::Duration};

use super::{facts::Facts, wording::Wording};
use crate::{
    fabric::{End, FindingId, FindingKind, Moment, PortId, PortIndex, Severity, Text, Topology},
    wire::{Guid, Lid},
};

/// Where a fault is, in terms that hold from one run to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// The lesser end first.
    Link(PortId, Option<PortId>),
    Node(Guid),
    Host(Text),
    Lid(Lid),
    Named(&'static str),
}

impl Location {
    pub fn link(topology: &Topology, port: PortIndex) -> Self {
        let near = topology.id(port);
        match topology.far_end(port).map(|far| topology.id(far)) {
            Some(far) => Self::Link(near.min(far), Some(near.max(far))),
            None => Self::Link(near, None),
        }
    }

    pub fn id(&self, kind: FindingKind) -> FindingId {
        FindingId(format!("{kind}:{self}").into())
    }
}

impl fmt::Display for Location {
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

/// Where neither end saw more than the other: the switch, else the lesser GUID.
pub fn first_end(topology: &Topology, a: PortIndex, b: PortIndex) -> PortIndex {
    std::cmp::min_by_key(a, b, |&end| (!topology.node_of(end).is_switch(), topology.id(end)))
}

pub fn link_ends(topology: &Topology, port: PortIndex) -> Vec<End> {
    topology.link_ends(port).map(|end| topology.id(end).into()).collect()
}

#[derive(Clone)]
pub struct Candidate {
    pub kind: FindingKind,
    pub location: Location,
    pub severity: Severity,
    /// Ranks it among those of its kind and severity; more is worse.
    pub weight: f64,
    pub ends: Vec<End>,
    /// The time of its latest evidence; `None` for a state that holds now.
    pub last_evidence: Option<Moment>,
    /// How long it must last to become a finding, if it turns up during the run.
    pub delay: Duration,
    /// Further locations where it explains the symptoms of its kind.
    pub covers: Vec<Location>,
    pub describe: Arc<dyn Fn(&Facts) -> Wording + Send + Sync>,
}

impl Candidate {
    pub fn new(
        kind: FindingKind,
        location: Location,
        ends: Vec<End>,
        describe: impl Fn(&Facts) -> Wording + Send + Sync + 'static,
    ) -> Self {
        Self {
            kind,
            location,
            severity: kind.severity(),
            weight: 0.0,
            ends,
            last_evidence: None,
            delay: Duration::ZERO,
            covers: Vec::new(),
            describe: Arc::new(describe),
        }
    }

    /// `port` is the end that saw the trouble.
    pub fn link(
        kind: FindingKind,
        topology: &Topology,
        port: PortIndex,
        describe: impl Fn(&Facts) -> Wording + Send + Sync + 'static,
    ) -> Self {
        Self::new(kind, Location::link(topology, port), link_ends(topology, port), describe)
    }

    pub fn node(kind: FindingKind, guid: Guid, describe: impl Fn(&Facts) -> Wording + Send + Sync + 'static) -> Self {
        Self::new(kind, Location::Node(guid), vec![End { guid, port: None }], describe)
    }
}
