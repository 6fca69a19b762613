//! What a rule returns: a possible finding. Its words are made only if it is listed, since there can be very many.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{facts::Facts, firmware_evidence::FirmwareEvidence};
use crate::{
    fabric::{End, FindingId, PortId, PortIndex, Severity, Text, Topology},
    health::{
        Finding, FindingKind,
        finding::{departure::DepartedHost, site::FaultSite},
        wording::Wording,
    },
    wire::Guid,
};

/// The end to name first where neither saw more than the other: the switch, else the lesser GUID.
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
    /// Ranks the candidate among those of its kind and severity; more is worse.
    pub weight: f64,
    pub ends: Vec<End>,
    /// When the fault began, if that was before it passed a limit.
    pub began: Option<Timestamp>,
    /// When a counter or a trap last spoke of the fault; `None` for a state that holds now.
    pub last_evidence: Option<Timestamp>,
    /// How long the fault must last to become a finding, if it turns up during the run.
    pub delay: Duration,
    /// Whether a fault that ends within its `delay` is an incident all the same.
    pub is_told_if_brief: bool,
    /// How long the finding stays open after the fault has gone, for a state that comes and goes.
    pub linger: Duration,
    /// Further sites where the fault explains the symptoms of its kind.
    pub covers: Vec<FaultSite>,
    /// Whether the findings of its own kind at those sites go on in this one, as when a bad cable has been moved.
    pub continues_covered: bool,
    /// See [`Finding::has_died`].
    pub has_died: bool,
    /// The ports that congestion holds up: see [`Finding::waiting`].
    pub waiting: Vec<PortId>,
    /// Of hosts that were lost together: all of them, also those that are back.
    pub departed: Vec<DepartedHost>,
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
            is_told_if_brief: false,
            linger: Duration::ZERO,
            covers: Vec::new(),
            continues_covered: false,
            has_died: false,
            waiting: Vec::new(),
            departed: Vec::new(),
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

    pub fn id(&self) -> FindingId {
        self.site.id(self.kind)
    }

    /// The rule's words, with what the firmware adds.
    pub fn wording(&self, facts: &Facts) -> Wording {
        FirmwareEvidence::gather(facts, self.kind, &self.ends).add_to((self.describe)(facts))
    }

    /// The finding that opens now, in these words.
    pub fn to_finding(&self, facts: &Facts, wording: Wording) -> Finding {
        let last_seen = self.last_evidence.unwrap_or(facts.now);
        let host = match &self.site {
            FaultSite::Host(name) => Some(name.clone()),
            _ => None,
        };
        Finding {
            id: self.id(),
            kind: self.kind,
            severity: self.severity,
            first_seen: self.began.unwrap_or(last_seen).min(last_seen),
            last_seen,
            ends: self.ends.clone(),
            hosts: wording.hosts.map(Text::from).or(host),
            affected: wording.affected,
            waiting: self.waiting.clone(),
            replaces: Vec::new(),
            has_died: self.has_died,
            summary: wording.summary.into(),
            text: wording.text.into(),
            evidence: wording.evidence.into_iter().chain(wording.provisional).map(Text::from).collect(),
            advice: match wording.disabling {
                Some(disabling) => format!("{} {disabling}", wording.advice).into(),
                None => wording.advice.into(),
            },
            mute: None,
        }
    }
}
