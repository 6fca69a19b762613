//! The open findings: ranked, announced as they open and close, and logged as incidents when they have closed.

mod change;
mod incidents;
mod shortlist;

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

pub use self::{
    change::{Change, FindingChange},
    shortlist::Causes,
};
use self::{incidents::IncidentLog, shortlist::shortlist};
use super::{
    Finding, FindingKind, Incident, Mute,
    rules::{
        candidate::{Candidate, FaultSite},
        facts::Facts,
        firmware_evidence,
    },
    time::{self, Span},
    wording,
};
use crate::fabric::{Event, FindingId, Moment, Phase, ReadStatus, Severity};

/// The links of a device that goes or returns are not all seen to change at once.
pub const GROUPING_TIME: Duration = Duration::from_millis(1500);

/// Enough for any one switch with its hosts.
const MOST_COVERS_SAVED: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenFinding {
    pub finding: Finding,
    pub site: FaultSite,
    weight: f64,
    worst: Severity,
    /// It stays open until then, even if no rule finds it.
    pub held_until: Option<Timestamp>,
    /// It rests on counters or traps, and so lasts for the quiet time after `last_seen`.
    pub ages_out: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    covers: Vec<FaultSite>,
    /// It was restored from an earlier run, and this one has yet to see it.
    #[serde(skip)]
    pub restored: bool,
}

impl OpenFinding {
    pub fn new(finding: Finding, site: FaultSite) -> Self {
        let worst = finding.severity;
        let covers = Vec::new();
        Self { finding, site, weight: 0.0, worst, held_until: None, ages_out: false, covers, restored: false }
    }

    fn of(facts: &Facts, candidate: Candidate) -> Self {
        let finding = candidate.to_finding(facts);
        Self {
            weight: candidate.weight,
            held_until: (!candidate.linger.is_zero()).then(|| time::after(facts.now, candidate.linger)),
            ages_out: candidate.last_evidence.is_some(),
            covers: candidate.covers,
            ..Self::new(finding, candidate.site)
        }
    }

    /// A lost node keeps what it covers, so that a later run tells the return of its links as part of it.
    pub fn for_saving(&self) -> Self {
        let is_kept = self.finding.kind == FindingKind::NodeLost && self.covers.len() <= MOST_COVERS_SAVED;
        Self { covers: if is_kept { self.covers.clone() } else { Vec::new() }, ..self.clone() }
    }

    /// Its spell so far.
    pub fn incident(&self) -> Incident {
        Incident { finding: Finding { severity: self.worst, ..self.finding.clone() }, closed: None, excuse: None }
    }

    fn rank(&self) -> impl Ord + use<'_> {
        // A host that is off is routine, and yields to a cable that is going bad.
        let is_host = self.finding.kind == FindingKind::NodeLost && self.finding.severity < Severity::Critical;
        let kind = if is_host { FindingKind::LinkDown } else { self.finding.kind };
        (Reverse(self.finding.severity), kind, Reverse(self.weight.to_bits()), &self.site)
    }
}

/// A candidate that has not lasted long enough yet.
struct Delayed {
    due: Moment,
    /// A switch that is gone is an incident, however soon it is back.
    lost_switch: Option<OpenFinding>,
}

#[derive(Default)]
pub struct Tracker {
    /// Worst first.
    pub open: Vec<OpenFinding>,
    pub incidents: IncidentLog,
    delayed: FxHashMap<FindingId, Delayed>,
    /// What the first update finds was there before us, and needs no delay.
    has_updated: bool,
}

impl Tracker {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.open.iter().map(|open| &open.finding)
    }

    pub fn next_due(&self) -> Moment {
        self.delayed.values().map(|delayed| delayed.due).min().unwrap_or(Moment::NEVER)
    }

    /// Gives the findings that closed, and then those that opened or changed severity, worst first.
    pub fn update(&mut self, facts: &Facts, causes: &Causes, candidates: Vec<Candidate>) -> Vec<(Change, Finding)> {
        let mut before: BTreeMap<_, _> = self.open.drain(..).map(|open| (open.finding.id.clone(), open)).collect();
        let mut waited = std::mem::take(&mut self.delayed);
        let (known, new): (Vec<_>, Vec<_>) =
            shortlist(facts, causes, candidates).into_iter().partition(|it| before.contains_key(&it.site.id(it.kind)));
        let mut news = FxHashMap::default();
        for candidate in known {
            let mut open = OpenFinding::of(facts, candidate);
            let Some(earlier) = before.remove(&open.finding.id) else { continue };
            // A switch that passes queries on again still explains the nodes behind it, until they have been asked.
            let is_recovering = earlier.finding.kind == FindingKind::Unanswered
                && !earlier.covers.is_empty()
                && open.covers.is_empty()
                && earlier.held_until.is_some_and(|until| facts.now < until);
            if is_recovering {
                before.insert(earlier.finding.id.clone(), earlier);
                continue;
            }
            open.finding.first_seen = open.finding.first_seen.min(earlier.finding.first_seen);
            open.worst = open.worst.max(earlier.worst);
            if earlier.restored {
                news.insert(open.finding.id.clone(), Change::Opened);
            } else if earlier.finding.severity != open.finding.severity {
                news.insert(open.finding.id.clone(), Change::Regraded(earlier.finding.severity));
            }
            self.open.push(open);
        }
        let (staying, closing): (Vec<_>, Vec<_>) = before.into_values().partition(|it| stays_open(facts, causes, it));
        // The nodes behind a switch that answers again are not all asked again at once.
        let recovering: FxHashSet<_> =
            staying.iter().filter(|it| it.held_until.is_some()).flat_map(|it| &it.covers).collect();
        for candidate in new {
            let is_aftermath = matches!(candidate.kind, FindingKind::Unanswered | FindingKind::NoSm);
            if is_aftermath && recovering.contains(&candidate.site) {
                continue;
            }
            if let Some(open) = self.open_or_delay(facts, candidate, &mut waited) {
                news.insert(open.finding.id.clone(), Change::Opened);
                self.open.push(open);
            }
        }
        for mut open in staying {
            // One that was restored without its evidence is open for this run too.
            if open.restored && open.ages_out && open.held_until.is_some_and(|until| facts.now < until) {
                open.restored = facts.snapshot.scope.as_ref().is_some_and(|scope| !scope.admits_finding(&open.finding));
                if !open.restored {
                    news.insert(open.finding.id.clone(), Change::Opened);
                }
            }
            self.open.push(open);
        }
        self.open.sort_by(|a, b| a.rank().cmp(&b.rank()));
        self.has_updated = true;

        let mut changes: Vec<_> = closing.iter().map(|open| (Change::Closed, open.finding.clone())).collect();
        changes.extend(self.findings().filter_map(|finding| Some((*news.get(&finding.id)?, finding.clone()))));
        for ended in closing.into_iter().chain(waited.into_values().filter_map(|delayed| delayed.lost_switch)) {
            // One that became the symptom of a worse finding has not ended.
            if !causes.explain(ended.finding.kind, &ended.site) {
                self.log(facts, ended);
            }
        }
        changes
    }

    fn open_or_delay(
        &mut self,
        facts: &Facts,
        candidate: Candidate,
        waited: &mut FxHashMap<FindingId, Delayed>,
    ) -> Option<OpenFinding> {
        let (id, now) = (candidate.site.id(candidate.kind), facts.snapshot.taken.moment);
        let mut delayed = waited.remove(&id).unwrap_or(Delayed { due: now + candidate.delay, lost_switch: None });
        if delayed.due <= now || !self.has_updated {
            return Some(OpenFinding::of(facts, candidate));
        }
        if candidate.kind == FindingKind::NodeLost && candidate.severity == Severity::Critical {
            delayed.lost_switch = Some(OpenFinding::of(facts, candidate));
        }
        self.delayed.insert(id, delayed);
        None
    }

    fn log(&mut self, facts: &Facts, ended: OpenFinding) {
        let mut incident = ended.incident();
        let last_seen = incident.finding.last_seen;
        let mut closed = facts.now;
        if ended.ages_out {
            closed = closed.min(time::after(last_seen, facts.thresholds.quiet));
        } else if ended.restored {
            let gap = Span { from: last_seen, to: closed, watched: false };
            incident.finding.evidence.push(format!("It ended {}", wording::when(gap)).into());
        }
        let mut outages = incident.finding.ends.iter().filter_map(|end| facts.evidence.outage(end.port_id()?));
        let ends_early = ended.ages_out && time::between(last_seen, facts.now) < facts.thresholds.quiet;
        if ends_early && let Some(cause) = outages.find_map(|outage| outage.cause) {
            incident.excuse = Some(cause.describe(facts.snapshot).into());
        }
        if let Some(repair) = facts.repairs.ending(&incident.finding) {
            incident.excuse = Some(format!("repaired by {}", repair.user).into());
            closed = closed.min(repair.time.max(last_seen));
        }
        incident.closed = Some(closed);
        self.incidents.add(incident, std::iter::once(ended.site).chain(ended.covers).collect());
    }

    pub fn shift(&mut self, step: SignedDuration) {
        for until in self.open.iter_mut().filter_map(|open| open.held_until.as_mut()) {
            time::shift(until, step);
        }
    }
}

/// Whether a finding that no rule found this time is open all the same.
fn stays_open(facts: &Facts, causes: &Causes, open: &OpenFinding) -> bool {
    let (snapshot, finding) = (facts.snapshot, &open.finding);
    // What cannot be seen has not been seen to heal.
    let is_outside = snapshot.scope.as_ref().is_some_and(|scope| !scope.admits_finding(finding));
    if snapshot.phase == Phase::LocalPortDown || open.restored && is_outside {
        return true;
    }
    if causes.explain(finding.kind, &open.site) || facts.repairs.ending(finding).is_some() {
        return false;
    }
    // A far end that can no longer be asked must not keep a host drained for good.
    let is_unseen = || is_out_of_sight(facts, finding) || firmware_evidence::awaits_reading(facts, finding);
    open.held_until.is_some_and(|until| facts.now < until) || open.restored && !facts.is_of_own_host && is_unseen()
}

/// Whether its nodes were not found, and may be behind something that does not answer.
fn is_out_of_sight(facts: &Facts, finding: &Finding) -> bool {
    let topology = facts.topology();
    let is_silent = |port| facts.snapshot.readings[port].status == ReadStatus::Unanswered;
    let mut ports = finding.ends.iter().filter_map(|end| topology.port_index(end.port_id()?));
    let is_absent = finding.ends.iter().any(|end| topology.node_index(end.guid).is_none());
    ports.any(is_silent) || is_absent && topology.ports().any(|(_, port)| port.is_up() && port.peer.is_none())
}

pub fn mute_of<'a>(id: &FindingId, mutes: &'a BTreeMap<FindingId, Mute>, now: Timestamp) -> Option<&'a Mute> {
    let in_force = |id: &FindingId| mutes.get(id).filter(|mute| mute.until.is_none_or(|until| now < until));
    in_force(id).or_else(|| in_force(&FindingId(id.0.to_ascii_lowercase().into()))).or_else(|| in_force(&id.former()?))
}

pub fn announce(facts: &Facts, change: Change, finding: &Finding, mutes: &BTreeMap<FindingId, Mute>) -> Event {
    let is_muted = mute_of(&finding.id, mutes, facts.snapshot.taken.wall).is_some();
    change.event(finding, is_muted, facts.snapshot)
}
