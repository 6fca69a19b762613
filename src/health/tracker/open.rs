//! A finding that is open, with what the tracker must know to close it.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    fabric::{Node, PortId, Severity, Text, Topology},
    health::{
        Finding, Incident,
        finding::{departure::DepartedHost, kind::Trait, site::FaultSite},
        rules::{candidate::Candidate, departure, facts::Facts},
        time,
    },
    units,
};

/// Enough for any one switch with its hosts.
const MOST_COVERS_SAVED: usize = 1000;
const MOST_STAGES: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenFinding {
    pub finding: Finding,
    pub site: FaultSite,
    weight: f64,
    worst: Severity,
    /// The finding stays open until then, even if no rule finds it.
    pub held_until: Option<Timestamp>,
    /// When a rule last found it. It was told as open then, and so cannot have ended before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found_at: Option<Timestamp>,
    /// The finding rests on counters or traps, and so lasts for the quiet time after `last_seen`.
    pub ages_out: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<FaultSite>,
    /// Of hosts that were lost together: all of them, also those that are back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub departed: Vec<DepartedHost>,
    /// How many of the last lines of its evidence hold only while it is open.
    #[serde(default)]
    provisional_lines: usize,
    /// A line for each milder finding that this one has replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier_stages: Vec<Text>,
    /// The finding was restored from an earlier run, and this run has yet to see it.
    #[serde(skip)]
    pub restored: bool,
}

impl OpenFinding {
    pub fn new(finding: Finding, site: FaultSite) -> Self {
        Self {
            worst: finding.severity,
            ages_out: finding.kind.is(Trait::Counted),
            finding,
            site,
            weight: 0.0,
            held_until: None,
            found_at: None,
            covers: Vec::new(),
            departed: Vec::new(),
            provisional_lines: 0,
            earlier_stages: Vec::new(),
            restored: false,
        }
    }

    pub(super) fn of(facts: &Facts, candidate: Candidate) -> Self {
        let wording = candidate.wording(facts);
        let provisional_lines = wording.provisional.len();
        let finding = candidate.to_finding(facts, wording);
        let held_until = if candidate.linger.is_zero() { None } else { Some(time::after(facts.now, candidate.linger)) };
        Self {
            weight: candidate.weight,
            held_until,
            found_at: Some(facts.now),
            covers: candidate.covers,
            departed: candidate.departed,
            provisional_lines,
            ..Self::new(finding, candidate.site)
        }
    }

    /// Makes this finding the continuation of an earlier state of the same fault.
    pub fn carry_on_from(&mut self, earlier: &Self) {
        self.finding.first_seen = self.finding.first_seen.min(earlier.finding.first_seen);
        self.worst = self.worst.max(earlier.worst);
        self.finding.replaces.clone_from(&earlier.finding.replaces);
        for line in &earlier.earlier_stages {
            self.add_stage(line.clone());
        }
    }

    /// Takes over a finding that has become a symptom of this one, so that the two are one story that got worse.
    pub(super) fn replace(&mut self, milder: &Self) {
        for id in std::iter::once(&milder.finding.id).chain(&milder.finding.replaces) {
            if !self.finding.replaces.contains(id) {
                self.finding.replaces.push(id.clone());
            }
        }
        let Finding { kind, severity, first_seen, ref text, .. } = milder.finding;
        // A finding about drops gives their times itself.
        if severity == Severity::Info || kind.is(Trait::Outage) {
            return;
        }
        if self.ages_out && self.site == milder.site {
            self.finding.first_seen = self.finding.first_seen.min(first_seen);
            self.worst = self.worst.max(milder.worst);
        }
        for line in &milder.earlier_stages {
            self.add_stage(line.clone());
        }
        self.add_stage(format!("Earlier, from {}: {severity} {kind}: {text}", units::utc(first_seen)).into());
    }

    fn add_stage(&mut self, line: Text) {
        if self.earlier_stages.len() < MOST_STAGES {
            let place = self.finding.evidence.len().saturating_sub(self.provisional_lines);
            self.finding.evidence.insert(place, line.clone());
            self.earlier_stages.push(line);
        }
    }

    /// For a finding that stays open although what its last lines say may no longer hold.
    pub(super) fn drop_provisional_lines(&mut self) {
        let evidence = &mut self.finding.evidence;
        evidence.truncate(evidence.len().saturating_sub(std::mem::take(&mut self.provisional_lines)));
    }

    /// All that it has stood for.
    pub(super) fn sites(&self, facts: &Facts) -> Vec<FaultSite> {
        let own = std::iter::once(&self.site).chain(&self.covers).cloned();
        own.chain(departure::sites(facts, &self.departed)).collect()
    }

    /// Of an outage, the device that is now cabled where the lost one was.
    pub(super) fn replacement<'a>(&self, topology: &'a Topology) -> Option<&'a Node> {
        let is_lost = |port: PortId| {
            self.finding.ends.iter().any(|end| end.guid == port.guid)
                && topology.node_index(port.guid).is_none_or(|node| topology[node].lost.is_some())
        };
        let mut sites = std::iter::once(&self.site).chain(&self.covers).filter(|_| self.finding.kind.is(Trait::Outage));
        sites.find_map(|site| match *site {
            FaultSite::Link(lost, Some(stayed)) | FaultSite::Link(stayed, Some(lost)) if is_lost(lost) => {
                Some(topology.node_of(topology[topology.port_index(stayed)?].peer?))
            }
            _ => None,
        })
    }

    pub(super) fn is_held(&self, now: Timestamp) -> bool {
        self.held_until.is_some_and(|until| now < until)
    }

    /// An outage keeps what it covers, so that a later run tells the return of its links as part of it.
    pub fn for_saving(&self) -> Self {
        let is_kept = self.finding.kind.is(Trait::Outage) && self.covers.len() <= MOST_COVERS_SAVED;
        Self { covers: if is_kept { self.covers.clone() } else { Vec::new() }, ..self.clone() }
    }

    /// The finding's spell so far.
    pub fn incident(&self) -> Incident {
        Incident::new(Finding { severity: self.worst, ..self.finding.clone() }, None)
    }

    pub(super) fn incident_until(&self, closed: Timestamp) -> Incident {
        let mut incident = Incident { closed: Some(closed), ..self.incident() };
        let evidence = &mut incident.finding.evidence;
        evidence.truncate(evidence.len().saturating_sub(self.provisional_lines));
        incident
    }

    pub(super) fn rank(&self) -> impl Ord + use<'_> {
        let Finding { kind, severity, .. } = self.finding;
        (Reverse(severity), kind.listed_with(severity), Reverse(self.weight.to_bits()), &self.site)
    }
}
