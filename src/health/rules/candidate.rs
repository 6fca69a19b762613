//! What a rule returns: a possible finding. Its words are made only if it is listed, since there can be very many.

use std::{fmt, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{facts::Facts, firmware_evidence};
use crate::{
    fabric::{End, FindingId, NodeIndex, PortId, PortIndex, Severity, Text, Topology},
    health::{Finding, FindingKind, Snapshot, wording::Wording},
    wire::{Guid, Lid},
};

/// Where a fault is, in terms that hold from one run to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultSite {
    /// The lesser end first.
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
    pub fn device(snapshot: &Snapshot, node: NodeIndex) -> Self {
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
    pub site: FaultSite,
    pub severity: Severity,
    /// Ranks it among those of its kind and severity; more is worse.
    pub weight: f64,
    pub ends: Vec<End>,
    /// When the fault began, if that was before it passed a limit.
    pub began: Option<Timestamp>,
    /// `None` for a state that holds now.
    pub last_evidence: Option<Timestamp>,
    /// How long it must last to become a finding, if it turns up during the run.
    pub delay: Duration,
    /// How long its finding stays open after it has gone, for a state that comes and goes.
    pub linger: Duration,
    /// Further sites where it explains the symptoms of its kind.
    pub covers: Vec<FaultSite>,
    /// Of congestion: see [`Finding::waiting`].
    pub waiting: Vec<PortId>,
    pub describe: Arc<dyn Fn(&Facts) -> Wording + Send + Sync>,
}

impl Candidate {
    pub fn new(
        kind: FindingKind,
        site: FaultSite,
        ends: Vec<End>,
        describe: impl Fn(&Facts) -> Wording + Send + Sync + 'static,
    ) -> Self {
        Self {
            kind,
            site,
            severity: kind.severity(),
            weight: 0.0,
            ends,
            began: None,
            last_evidence: None,
            delay: Duration::ZERO,
            linger: Duration::ZERO,
            covers: Vec::new(),
            waiting: Vec::new(),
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
        Self::new(kind, FaultSite::link(topology, port), link_ends(topology, port), describe)
    }

    pub fn node(kind: FindingKind, guid: Guid, describe: impl Fn(&Facts) -> Wording + Send + Sync + 'static) -> Self {
        Self::new(kind, FaultSite::Node(guid), vec![End { guid, port: None }], describe)
    }

    /// As a finding that opens now.
    pub fn to_finding(&self, facts: &Facts) -> Finding {
        let mut wording = (self.describe)(facts);
        firmware_evidence::add(facts, self.kind, &self.ends, &mut wording);
        let last_seen = self.last_evidence.unwrap_or(facts.now);
        let host = match &self.site {
            FaultSite::Host(name) => Some(name.clone()),
            _ => None,
        };
        Finding {
            id: self.site.id(self.kind),
            kind: self.kind,
            severity: self.severity,
            first_seen: self.began.unwrap_or(last_seen).min(last_seen),
            last_seen,
            ends: self.ends.clone(),
            hosts: wording.hosts.map(Text::from).or(host),
            affected: wording.affected,
            waiting: self.waiting.clone(),
            summary: wording.summary.into(),
            text: wording.text.into(),
            evidence: wording.evidence.into_iter().map(Text::from).collect(),
            advice: wording.advice.into(),
            mute: None,
        }
    }
}
