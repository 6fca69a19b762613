//! One diagnosis out of two, which different observers made of one fabric.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Saved;
use crate::{
    fabric::{FindingId, PortId},
    health::{
        FaultSite, Finding, Incident,
        evidence::{PortEvidence, awaited::Awaited},
        tracker::OpenFinding,
    },
};

impl Saved {
    /// Keeps each open finding that the other has not seen end, with its evidence, and the incidents of both.
    pub fn merge(mut self, mut older: Self) -> Self {
        self.drop_what_ended(&older.incidents);
        older.drop_what_ended(&self.incidents);

        let known: FxHashMap<_, _> = (0..).zip(&self.open).map(|(at, it)| (it.finding.id.clone(), at)).collect();
        let mut known_to_older_alone = FxHashSet::default();
        for open in older.open {
            match known.get(&open.finding.id) {
                Some(&at) => OpenFinding::carry_on_from(&mut self.open[at], &open),
                None => {
                    known_to_older_alone.extend(ports_of(&open));
                    self.open.push(open);
                }
            }
        }
        self.open.sort_by_key(|open| Reverse(open.finding.severity));
        self.without_evidence.extend(older.without_evidence);

        let mut ports: BTreeMap<_, _> = self.ports.into_iter().collect();
        for (port, mut earlier) in older.ports {
            let later = ports.remove(&port);
            let merged = if known_to_older_alone.contains(&port) {
                let later = later.unwrap_or_default();
                // That lead belongs to the reading that is kept, which is the later one.
                earlier.wide_lead.clone_from(&later.wide_lead);
                with_rises_of(earlier, later)
            } else if let Some(later) = later {
                with_rises_of(later, earlier)
            } else {
                // No finding waits for the end of this outage, so the later observer has told it.
                earlier.outage = None;
                earlier.wide_lead = None;
                earlier
            };
            ports.insert(port, merged);
        }
        self.ports = ports.into_iter().collect();
        let violations: BTreeMap<_, _> = older.violations.into_iter().chain(self.violations).collect();
        self.violations = violations.into_iter().collect();

        let standbys = older.standby.into_iter().chain(self.standby);
        self.standby = standbys.max_by_key(|last| (last.seen, last.missed.is_some()));

        Awaited::merge(&mut self.awaited, older.awaited);
        if !older.logbook.is_empty() {
            Arc::make_mut(&mut self.logbook).merge(&older.logbook);
        }
        let mut spells = Spells::default();
        for open in &self.open {
            spells.add(open.incident());
        }
        self.incidents.extend(older.incidents);
        self.incidents.retain(|incident| spells.add(incident.clone()));
        self.incidents.sort_by_key(|incident| Reverse(incident.closed));
        Self { taken: self.taken.or(older.taken), ..self }
    }

    /// Drops the open findings that `keep` does not want, with their evidence.
    pub fn retain_open(&mut self, keep: impl Fn(&Finding) -> bool) {
        let dropped = self.open.extract_if(.., |open| !keep(&open.finding));
        let mut ports: FxHashSet<_> = dropped.flat_map(|open| ports_of(&open)).collect();
        for port in self.open.iter().flat_map(ports_of) {
            ports.remove(&port);
        }
        self.ports.retain(|(port, _)| !ports.contains(port));
    }

    /// A finding has also ended if a worse one took its place, and that has ended.
    fn drop_what_ended(&mut self, seen_by_other: &[Incident]) {
        let mut ended = FxHashMap::<&FindingId, Option<Timestamp>>::default();
        for incident in seen_by_other {
            for id in std::iter::once(&incident.finding.id).chain(&incident.finding.replaces) {
                let latest = ended.entry(id).or_default();
                *latest = incident.closed.max(*latest);
            }
        }
        self.retain_open(|finding| ended.get(&finding.id).is_none_or(|&closed| closed < Some(finding.last_seen)));
    }
}

/// Incidents, of which several accounts of one spell count as one.
#[derive(Default)]
pub struct Spells(FxHashMap<FindingId, Vec<Incident>>);

impl Spells {
    /// False if the spell was known already. It keeps its first account, and begins when anyone first saw it.
    pub fn add(&mut self, incident: Incident) -> bool {
        let known = self.0.entry(incident.finding.id.clone()).or_default();
        let end = |it: &Incident| it.closed.unwrap_or(Timestamp::MAX);
        let same = known.iter_mut().find(|other| {
            other.finding.first_seen == incident.finding.first_seen
                || other.earliest_start() < end(&incident) && incident.earliest_start() < end(other)
        });
        let Some(same) = same else {
            known.push(incident);
            return true;
        };
        if incident.finding.first_seen < same.finding.first_seen {
            same.finding.first_seen = incident.finding.first_seen;
            same.began_after = incident.began_after;
        }
        false
    }

    /// By their start.
    pub fn into_sorted(self) -> Vec<Incident> {
        let mut incidents: Vec<_> = self.0.into_values().flatten().collect();
        incidents.sort_by_cached_key(|incident| (incident.finding.first_seen, incident.finding.id.clone()));
        incidents
    }
}

/// The ports whose evidence a finding rests on.
fn ports_of(open: &OpenFinding) -> Vec<PortId> {
    let mut ports: Vec<_> = open.finding.ends.iter().filter_map(|end| end.port_id()).collect();
    for site in &open.covers {
        if let FaultSite::Link(near, far) = *site {
            ports.push(near);
            ports.extend(far);
        }
    }
    ports
}

/// Adds the rises that another observer counted at times of which `kept` knows nothing.
fn with_rises_of(mut kept: PortEvidence, other: PortEvidence) -> PortEvidence {
    kept.was_unplanned |= other.was_unplanned && kept.far == other.far;
    kept.two_lane_card_since = kept.two_lane_card_since.or(other.two_lane_card_since);
    kept.missed_restart = kept.missed_restart.or(other.missed_restart);
    for (signal, series) in other.series {
        match kept.series.iter_mut().find(|(known, _)| *known == signal) {
            Some((_, known)) => known.add_missing(&series),
            None => kept.series.push((signal, series)),
        }
    }
    kept
}
