//! The diagnosis as it is handed from one run to the next.
//!
//! This is a stored format, as JSON: a field may be added with a default, and none may be renamed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Finding, Incident, Thresholds,
    evidence::{Evidence, PortEvidence, Violations},
    finding::site::FaultSite,
    time,
    tracker::{OpenFinding, Tracker},
};
use crate::fabric::PortId;

/// It holds only ports with something to tell, and no time that is tied to one process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Saved {
    /// `None` where only the findings are known, without their evidence.
    taken: Option<Timestamp>,
    ports: Vec<(PortId, PortEvidence)>,
    violations: Vec<(Option<PortId>, Violations)>,
    open: Vec<OpenFinding>,
    incidents: Vec<Incident>,
}

impl Saved {
    pub(super) fn new(taken: Timestamp, evidence: &Evidence, tracker: &Tracker) -> Self {
        Self {
            taken: Some(taken),
            ports: evidence.ports.clone().into_iter().collect(),
            violations: evidence.violations.clone().into_iter().collect(),
            open: tracker.open.iter().map(OpenFinding::for_saving).collect(),
            incidents: tracker.incidents.since(Timestamp::MIN),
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
        Self { open: findings.iter().map(open).collect(), ..Self::default() }
    }

    pub(super) fn forget_findings(&mut self, is_unwanted: impl Fn(&Finding) -> bool) {
        self.open.retain(|open| !is_unwanted(&open.finding));
    }

    /// Those that were open, worst first and without their mutes.
    pub fn findings(&self) -> Vec<Finding> {
        self.open.iter().map(|open| open.finding.clone()).collect()
    }

    /// The findings that were open, and then the incidents that had ended, the latest first.
    pub fn incidents(&self) -> Vec<Incident> {
        self.open.iter().map(OpenFinding::incident).chain(self.incidents.iter().cloned()).collect()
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
        tracker.open = self.open;
        for open in &mut tracker.open {
            open.restored = true;
            if self.taken.is_none() && open.ages_out {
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
