//! What a rule hands in: a fault's identity and rank. It is put into words only if it is listed.

use std::{fmt, sync::Arc};

use super::case::Case;
use crate::{
    fabric::{End, FindingId, FindingKind, Moment, PortId, PortIndex, Severity, Text, Topology},
    wire::{Guid, Lid},
};

/// Where a fault is, in terms that hold from one run to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// The lesser end first.
    Link(PortId, Option<PortId>),
    Node(Guid),
    Host(Text),
    Lid(Lid),
    Named(&'static str),
}

impl Place {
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

impl fmt::Display for Place {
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

#[derive(Default)]
pub struct Wording {
    pub summary: String,
    pub text: String,
    pub evidence: Vec<String>,
    pub advice: String,
    pub affected: Vec<Guid>,
}

impl Wording {
    /// Its text is the summary followed by where.
    pub fn at(place: impl fmt::Display, summary: impl Into<String>, advice: impl Into<String>) -> Self {
        let summary = summary.into();
        Self { text: format!("{place}: {summary}"), summary, advice: advice.into(), ..Self::default() }
    }

    pub fn because(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(evidence);
        self
    }
}

#[derive(Clone)]
pub struct Suspect {
    pub kind: FindingKind,
    pub place: Place,
    pub severity: Severity,
    /// Ranks it among those of its kind and severity; more is worse.
    pub weight: f64,
    pub ends: Vec<End>,
    /// The time of its latest evidence; `None` for a state that holds now.
    pub evidenced: Option<Moment>,
    /// Healthy links pass through this state as they come up.
    pub passing: bool,
    /// Other places whose lesser findings it explains.
    pub covers: Vec<Place>,
    pub describe: Arc<dyn Fn(&Case) -> Wording + Send + Sync>,
}

impl Suspect {
    pub fn new(
        kind: FindingKind,
        place: Place,
        ends: Vec<End>,
        describe: impl Fn(&Case) -> Wording + Send + Sync + 'static,
    ) -> Self {
        use FindingKind::*;
        let severity = match kind {
            NoSm | Duplicate | BadLink | Flapping => Severity::Critical,
            Congested | Uneven | Added => Severity::Info,
            _ => Severity::Warning,
        };
        let describe = Arc::new(describe);
        Self { kind, place, severity, weight: 0.0, ends, evidenced: None, passing: false, covers: vec![], describe }
    }

    /// `port` is the end that saw the trouble.
    pub fn link(
        kind: FindingKind,
        topology: &Topology,
        port: PortIndex,
        describe: impl Fn(&Case) -> Wording + Send + Sync + 'static,
    ) -> Self {
        Self::new(kind, Place::link(topology, port), link_ends(topology, port), describe)
    }

    pub fn node(kind: FindingKind, guid: Guid, describe: impl Fn(&Case) -> Wording + Send + Sync + 'static) -> Self {
        Self::new(kind, Place::Node(guid), vec![End { guid, port: None }], describe)
    }
}
