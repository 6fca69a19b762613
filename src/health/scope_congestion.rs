//! The worst congestion of a scope, out of readings that were judged for the whole fabric. Those findings name only the
//! fabric's worst few cases, which may all lie elsewhere.

use std::sync::Arc;

use super::{
    Finding, FindingKind, Snapshot, Thresholds,
    rules::{congested, facts::Facts},
};

impl Snapshot {
    /// The cases that no finding tells or explains yet, and no mute covers. `earlier` is what the last call gave.
    pub fn untold_congestion(&self, thresholds: &Thresholds, earlier: &[Finding]) -> Vec<Finding> {
        let facts = Facts {
            snapshot: self,
            thresholds,
            evidence: &Default::default(),
            repairs: &Default::default(),
            mutes: &Default::default(),
            work_areas: &self.work_areas,
            logbook: &self.logbook,
            departures: Vec::new(),
            is_of_own_host: false,
            open: self.all_findings().chain(earlier).map(|finding| finding.id.clone()).collect(),
            now: self.taken.wall,
        };
        let mut untold = Vec::new();
        for mut candidate in congested::candidates(&facts) {
            let id = candidate.id();
            let explains = |finding: &Finding| {
                candidate.waiting.len() < 2
                    && finding.kind.symptoms().contains(&FindingKind::Congested)
                    && candidate.ends.iter().all(|end| finding.ends.contains(end))
            };
            if self.all_findings().any(|finding| finding.id == id || explains(finding))
                || self.unmatched_mutes.contains(&id)
            {
                continue;
            }
            candidate.began = earlier.iter().find(|finding| finding.id == id).map(|finding| finding.first_seen);
            untold.push(candidate.to_finding(&facts, candidate.wording(&facts)));
        }
        untold
    }

    /// Lists what [`Self::untold_congestion`] gave, as the scope's own or as lying between its hosts.
    pub fn add_congestion(&mut self, untold: &[Finding]) {
        for finding in untold {
            if self.all_findings().any(|known| known.id == finding.id) {
                continue;
            }
            let is_own = self.scope.as_ref().is_none_or(|scope| scope.admits_finding(finding));
            let list = if is_own { &mut self.findings } else { &mut self.findings_between };
            Arc::make_mut(list).push(finding.clone());
        }
    }
}
