//! The findings that the screen shows before discovery has ended, from counters that were read at remembered LIDs.
//!
//! Only a link that has not dropped since the earlier look is judged, since only that is known to be the same cable.
//! Nothing here is stored or paged: the first sweep judges every link anew.

use std::{cmp::Reverse, sync::Arc};

use super::diagnosis::Diagnosis;
use crate::{
    fabric::{Look, Observation, Phase, PortIndex, Readings, hosts::Hosts},
    health::{Finding, Snapshot, Trait},
    wire::Counter,
};

#[derive(Default)]
pub struct EarlyWarning {
    /// The ports with new errors, as they were last judged.
    suspects: Vec<PortIndex>,
    findings: Vec<Finding>,
}

impl EarlyWarning {
    /// `readings` go by the indexes of the topology of `draft.earlier`.
    pub fn judge(&mut self, draft: &Snapshot, readings: Readings, diagnosis: &Diagnosis) {
        let Some(earlier) = &draft.earlier else { return };
        let topology = &earlier.topology;
        let has_new_errors = |port: PortIndex| {
            let reading = &readings[port];
            reading.totals.has_rare() && earlier.rises(topology.id(port), reading).is_some_and(|rises| rises.has_rare())
        };
        let mut suspects: Vec<_> = topology.counted_ports().filter(|&port| has_new_errors(port)).collect();
        suspects.retain(|&port| topology.link_ends(port).all(|end| has_stayed_up(earlier, &readings, end)));
        if suspects == self.suspects {
            return;
        }
        let mut moment = Snapshot::from(Observation {
            taken: draft.taken,
            origin: draft.origin.clone(),
            phase: Phase::Polling,
            sweep_count: 1,
            hosts: Arc::new(Hosts::new(topology, draft.hosts.rule())),
            topology: topology.clone(),
            ..Observation::default()
        });
        for end in suspects.iter().flat_map(|&port| topology.link_ends(port)) {
            moment.readings[end] = readings[end].clone();
        }
        diagnosis.judge_after(&mut moment, diagnosis.save(), earlier.clone());
        let is_of_suspect = |finding: &Finding| {
            let mut ports = finding.ends.iter().filter_map(|end| topology.port_index(end.port_id()?));
            finding.kind.is(Trait::Counted) && ports.any(|port| suspects.binary_search(&port).is_ok())
        };
        self.findings = moment.findings.iter().filter(|finding| is_of_suspect(finding)).cloned().collect();
        self.suspects = suspects;
    }

    /// `snapshot` with these findings among the remembered ones, for as long as it shows those.
    pub fn added_to(&self, snapshot: &Arc<Snapshot>) -> Arc<Snapshot> {
        if self.findings.is_empty() || !snapshot.shows_remembered() {
            return snapshot.clone();
        }
        let is_outdated =
            |old: &Finding| self.findings.iter().any(|new| new.id == old.id || new.replaces.contains(&old.id));
        let mut findings = self.findings.clone();
        findings.extend(snapshot.findings.iter().filter(|old| !is_outdated(old)).cloned());
        findings.sort_by_key(|finding| Reverse(finding.severity));
        Arc::new(Snapshot { findings: Arc::new(findings), ..Snapshot::clone(snapshot) })
    }
}

/// Whether a port has counted no drop since the earlier look, and has not begun to count anew.
fn has_stayed_up(earlier: &Look, readings: &Readings, port: PortIndex) -> bool {
    let (Some(then), now) = (earlier.reading(earlier.topology.id(port)), &readings[port]) else { return false };
    let (drops, sent) = (Counter::LinkDownedCounter, Counter::PortXmitData);
    now.current(drops) == Some(then.totals.get(drops))
        && !now.saturated.contains(drops)
        && now.current(sent) >= Some(then.totals.get(sent))
}
