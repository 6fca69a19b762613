//! The log of findings that have closed, and of drops that were over too soon to become one.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use crate::{
    fabric::Text,
    health::{
        Incident,
        finding::{kind::Trait, site::FaultSite},
        rules::{
            candidate::Candidate,
            departure,
            ended_outages::{self, EndedOutage},
            facts::Facts,
        },
        time::{after, between},
    },
};

const MOST_INCIDENTS: usize = 1000;
/// Of the critical incidents that are too old. The latest few give a `check` its status as well as all would.
const MOST_OWED: usize = 8;
/// Of how many links one incident lists the errors.
const MOST_DETAILED_LINKS: usize = 8;
/// The links behind a switch are found a moment after the switch, and that is no second outage.
const REDISCOVERY: Duration = Duration::from_secs(2);

struct LoggedIncident {
    incident: Incident,
    /// Outages at these sites, in the incident's time, are part of it.
    sites: Vec<FaultSite>,
    /// What came with those outages. It grows while their links train.
    details: BTreeMap<FaultSite, Vec<Text>>,
}

#[derive(Default)]
pub struct IncidentLog {
    entries: Vec<LoggedIncident>,
    /// The revision differs after each change.
    revision: u64,
}

impl IncidentLog {
    pub fn add(&mut self, incident: Incident, sites: Vec<FaultSite>) {
        self.entries.push(LoggedIncident { incident, sites, details: BTreeMap::new() });
        self.revision += 1;
    }

    /// Tells each outage as part of the incident that it belongs to, or else as one of its own. Gives the new
    /// incidents that nobody watched.
    pub fn add_outages(&mut self, facts: &Facts, outages: Vec<EndedOutage>) -> Vec<Incident> {
        if outages.is_empty() {
            return Vec::new();
        }
        let mut unwatched = Vec::new();
        let mut latest_at = FxHashMap::default();
        for (index, entry) in
            self.entries.iter().enumerate().filter(|(_, entry)| entry.incident.finding.kind.is(Trait::Outage))
        {
            latest_at.extend(entry.sites.iter().map(|site| (site.clone(), index)));
        }
        let mut unknown = Vec::new();
        for outage in outages {
            let Candidate { site, covers, began, .. } = &outage.candidate;
            let known = std::iter::once(site).chain(covers).filter_map(|site| latest_at.get(site).copied());
            let known: Vec<_> = known.filter(|&index| self.entries[index].spans(began.unwrap_or(facts.now))).collect();
            let Some((&first, others)) = known.split_first() else {
                unknown.push(outage);
                continue;
            };
            // A link that is slow to return after its device's restart has had a finding of its own meanwhile.
            let went = self.entries[first].incident.finding.first_seen;
            for &index in others.iter().filter(|&&index| index != first) {
                let Incident { finding, excuse, .. } = &mut self.entries[index].incident;
                if finding.kind.is(Trait::Dropped) && between(finding.first_seen, went) <= facts.thresholds.settle {
                    excuse.get_or_insert_with(|| outage.excuse.clone().unwrap_or("its switch restarted".into()));
                }
            }
            self.entries[first].take_in(facts, &outage.candidate, outage.excuse);
        }
        for EndedOutage { candidate, excuse, down, .. } in
            ended_outages::join_hosts(unknown).into_iter().take(MOST_INCIDENTS)
        {
            let mut finding = candidate.to_finding(facts, candidate.wording(facts));
            finding.evidence.clear();
            let closed = Some(finding.last_seen);
            let sites = std::iter::once(&candidate.site).chain(&candidate.covers).cloned().collect();
            let incident = Incident { excuse, ..Incident::new(finding, closed) };
            let mut entry = LoggedIncident { incident, sites, details: BTreeMap::new() };
            entry.take_in(facts, &candidate, None);
            if !down.watched {
                unwatched.push(entry.incident.clone());
            }
            self.entries.push(entry);
        }
        self.revision += 1;
        unwatched
    }

    /// Drops the incidents that are too old, but for those that a `check` may still owe its user, whatever the clock
    /// says. Of too many, those go first, then the excused and the mild, and of each kind the oldest.
    pub fn expire(&mut self, now: Timestamp, kept_for: Duration) {
        let count = self.entries.len();
        let is_recent = |incident: &Incident| incident.closed.is_some_and(|closed| between(closed, now) < kept_for);
        let is_owed = |incident: &Incident| !is_recent(incident) && incident.fails_a_check();
        let mut excess = self.entries.iter().filter(|it| is_owed(&it.incident)).count().saturating_sub(MOST_OWED);
        self.entries.retain(|entry| {
            if is_owed(&entry.incident) && excess > 0 {
                excess -= 1;
                return false;
            }
            is_recent(&entry.incident) || is_owed(&entry.incident)
        });
        if self.entries.len() > MOST_INCIDENTS {
            let worth = |incident: &Incident| {
                (is_recent(incident), incident.excuse.is_none(), incident.finding.severity, incident.closed)
            };
            self.entries.sort_by_key(|entry| Reverse(worth(&entry.incident)));
            self.entries.truncate(MOST_INCIDENTS);
            self.entries.sort_by_key(|entry| entry.incident.closed);
        }
        if self.entries.len() != count {
            self.revision += 1;
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Incident> {
        self.entries.iter().map(|entry| &entry.incident)
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The incidents that lasted until `time` or later, the latest first.
    pub fn since(&self, time: Timestamp) -> Vec<Incident> {
        let recent = self.entries.iter().filter(|entry| entry.incident.lasted_until(time));
        let mut incidents: Vec<_> = recent.map(LoggedIncident::with_details).collect();
        incidents.sort_by_key(|incident| Reverse(incident.closed));
        incidents
    }
}

impl LoggedIncident {
    fn spans(&self, time: Timestamp) -> bool {
        let is_of_device = self.incident.finding.ends.iter().any(|end| end.port.is_none());
        let margin = if is_of_device { REDISCOVERY } else { Duration::ZERO };
        self.incident.closed.is_none_or(|closed| time <= after(closed, margin))
    }

    fn take_in(&mut self, facts: &Facts, outage: &Candidate, excuse: Option<Text>) {
        if self.incident.finding.is_departure() {
            if excuse.is_some() && !outage.kind.is(Trait::Dropped) {
                self.incident.excuse.get_or_insert(departure::RESTARTED.into());
            }
        // A host's restart does not excuse the loss of its switch.
        } else if excuse.is_some() && self.incident.finding.severity <= outage.severity {
            self.incident.excuse = excuse;
        }
        if self.details.len() < MOST_DETAILED_LINKS || self.details.contains_key(&outage.site) {
            let lines: Vec<_> = (outage.describe)(facts).evidence.into_iter().map(Text::from).collect();
            if !lines.is_empty() {
                self.details.insert(outage.site.clone(), lines);
            }
        }
    }

    fn with_details(&self) -> Incident {
        let mut incident = self.incident.clone();
        let evidence = &mut incident.finding.evidence;
        for line in self.details.values().flatten() {
            if !evidence.contains(line) {
                evidence.push(line.clone());
            }
        }
        incident
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fabric::{FindingId, Severity},
        health::{Finding, FindingKind},
    };

    fn at(second: usize) -> Timestamp {
        Timestamp::from_second(second as i64).unwrap()
    }

    fn incident(severity: Severity, second: usize) -> Incident {
        let finding = Finding {
            id: FindingId(second.to_string().into()),
            kind: FindingKind::BadLink,
            severity,
            first_seen: at(second),
            last_seen: at(second),
            ends: Vec::new(),
            hosts: None,
            affected: Vec::new(),
            waiting: Vec::new(),
            replaces: Vec::new(),
            has_died: false,
            summary: "errors".into(),
            text: "errors".into(),
            evidence: Vec::new(),
            advice: "reseat".into(),
            mute: None,
        };
        Incident::new(finding, Some(at(second)))
    }

    #[test]
    fn a_full_log_keeps_the_worst_and_the_latest_until_they_are_too_old() {
        let mut log = IncidentLog::default();
        log.add(incident(Severity::Critical, 0), Vec::new());
        for second in 1..=1500 {
            log.add(incident(Severity::Warning, second), Vec::new());
        }
        let closing_times = |log: &IncidentLog| log.since(at(0)).iter().filter_map(|it| it.closed).collect::<Vec<_>>();

        log.expire(at(1500), Duration::from_secs(2000));
        assert_eq!(closing_times(&log), (502..=1500).rev().chain([0]).map(at).collect::<Vec<_>>());
        log.expire(at(1500), Duration::from_secs(2));
        assert_eq!(closing_times(&log), [at(1500), at(1499), at(0)]);
        for second in 1501..=2500 {
            log.add(incident(Severity::Warning, second), Vec::new());
        }
        log.expire(at(2500), Duration::from_secs(2000));
        assert_eq!(closing_times(&log).last(), Some(&at(1501)));
    }
}
