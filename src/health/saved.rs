//! The diagnosis as it is handed from one run to the next.
//!
//! This is a stored format, as JSON: a field may be added with a default, and none may be renamed.

mod merging;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
pub use merging::Spells;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{
    Finding, Incident, Snapshot, Thresholds,
    evidence::{Evidence, PortEvidence, Violations, awaited::Awaited, standby::LastStandby},
    finding::{kind::Trait, site::FaultSite},
    logbook::Logbook,
    time,
    tracker::{OpenFinding, Tracker},
};
use crate::fabric::{FindingId, PortId, PortIndex};

/// It holds only ports with something to tell, and no time that is tied to one process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Saved {
    /// `None` where only the findings are known, without their evidence.
    taken: Option<Timestamp>,
    ports: Vec<(PortId, PortEvidence)>,
    violations: Vec<(Option<PortId>, Violations)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    standby: Option<LastStandby>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    awaited: Vec<Awaited>,
    open: Vec<OpenFinding>,
    incidents: Vec<Incident>,
    /// A recording keeps it apart, since it seldom changes.
    #[serde(skip_serializing_if = "Logbook::is_empty")]
    pub logbook: Arc<Logbook>,
    /// The open findings that come from a file which holds no evidence.
    #[serde(skip)]
    without_evidence: Vec<FindingId>,
}

impl Saved {
    pub(super) fn new(taken: Timestamp, evidence: &Evidence, tracker: &Tracker) -> Self {
        Self {
            taken: Some(taken),
            ports: evidence.ports.clone().into_iter().collect(),
            violations: evidence.violations.clone().into_iter().collect(),
            standby: evidence.standby.clone(),
            awaited: evidence.awaited.clone(),
            logbook: tracker.logbook.clone(),
            open: tracker
                .open
                .iter()
                .filter(|open| !open.finding.kind.is(Trait::OfScope))
                .map(OpenFinding::for_saving)
                .collect(),
            incidents: tracker.incidents.since(Timestamp::MIN),
            without_evidence: Vec::new(),
        }
    }

    /// From a recording that holds no evidence. Findings that rested on counters stay open for their quiet time.
    pub fn from_findings(findings: &[Finding]) -> Self {
        let open = |finding: &Finding| {
            let site = match finding.ends.iter().filter_map(|end| end.port_id()).collect::<Vec<_>>()[..] {
                [near, far] => FaultSite::between(near, Some(far)),
                _ => FaultSite::Named(finding.id.0.clone()),
            };
            OpenFinding::new(Finding { mute: None, ..finding.clone() }, site)
        };
        let without_evidence = findings.iter().map(|finding| finding.id.clone()).collect();
        Self { open: findings.iter().map(open).collect(), without_evidence, ..Self::default() }
    }

    pub(super) fn forget_findings(&mut self, is_unwanted: impl Fn(&Finding) -> bool) {
        self.open.retain(|open| !is_unwanted(&open.finding));
    }

    /// Those that were open, worst first and without their mutes.
    /// Drops the open findings that come from a plan or a baseline. Those that began as a window ended are the window's.
    pub fn drop_comparisons(&mut self) {
        let is_after_window =
            |finding: &Finding| self.awaited.iter().any(|awaited| awaited.until == finding.first_seen);
        self.open.retain(|open| !open.finding.kind.is(Trait::Compared) || is_after_window(&open.finding));
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.open.iter().map(|open| open.finding.clone()).collect()
    }

    /// The findings that were open, and then the incidents that had ended, the latest first.
    pub fn incidents(&self) -> Vec<Incident> {
        self.open.iter().map(OpenFinding::incident).chain(self.incidents.iter().cloned()).collect()
    }

    /// The ports of `snapshot`, of which this was saved, whose cables were pulled because the plan does not have them.
    pub fn pulled_by_plan(&self, snapshot: &Snapshot) -> Vec<PortIndex> {
        let marked = self.ports.iter().filter(|(_, kept)| kept.was_unplanned);
        let evidence = Evidence { ports: marked.cloned().collect(), ..Evidence::default() };
        let unlinked = snapshot.topology.ports().filter(|(_, port)| port.peer.is_none()).map(|(index, _)| index);
        unlinked.filter(|&port| evidence.is_pulled_by_plan(snapshot, port)).collect()
    }

    /// As a later run would read it: the marks that say what this run entered are not stored.
    pub fn as_stored(&self) -> Self {
        serde_json::to_vec(self).and_then(|stored| serde_json::from_slice(&stored)).unwrap_or_else(|_| self.clone())
    }

    /// Moves the dates of the evidence as a clock has moved, so that it keeps its age.
    pub fn shift(&mut self, step: SignedDuration) {
        let Some(mut taken) = self.taken else { return };
        let (mut evidence, mut tracker) = Default::default();
        std::mem::take(self).restore(&mut evidence, &mut tracker, taken, &Thresholds::default());
        evidence.shift(step);
        tracker.shift(step);
        time::shift(&mut taken, step);
        *self = Self::new(taken, &evidence, &tracker);
    }

    pub(super) fn restore(
        self,
        evidence: &mut Evidence,
        tracker: &mut Tracker,
        now: Timestamp,
        thresholds: &Thresholds,
    ) {
        evidence.ports.extend(self.ports);
        evidence.violations.extend(self.violations);
        evidence.standby = self.standby;
        evidence.awaited = self.awaited;
        tracker.logbook = self.logbook;
        tracker.open = self.open;
        let without_evidence: FxHashSet<_> = self.without_evidence.into_iter().collect();
        for open in &mut tracker.open {
            open.restored = true;
            if open.ages_out && without_evidence.contains(&open.finding.id) {
                open.held_until = Some(time::after(open.finding.last_seen, thresholds.quiet));
            }
        }
        for incident in self.incidents.into_iter().rev() {
            tracker.incidents.add(incident, Vec::new());
        }
        // Evidence from the future, by a clock that has been set back since, is taken as brand new.
        if let Some(taken) = self.taken.filter(|&taken| taken > now) {
            evidence.shift(now.duration_since(taken));
            tracker.shift(now.duration_since(taken));
        }
    }
}
