//! What the observed fabric means, worked out in a line of rooms.
//!
//! The `intake` turns rises and events into `evidence`. Each of the `rules` reads the evidence and the snapshot, and
//! gives candidates. The `tracker` makes findings of those that no other explains, and logs as incidents the findings
//! that close. The `verdict` says whether all is well.

mod acceptance;
mod boards;
mod evidence;
mod finding;
mod incident;
mod intake;
pub mod job;
mod link_history;
pub mod logbook;
pub mod maintenance;
mod own_host;
pub mod path;
mod physical_watch;
pub mod plan;
mod repair;
mod repairs;
mod rules;
mod saved;
mod scope_congestion;
mod scoping;
mod snapshot;
mod thresholds;
mod time;
mod tracker;
pub mod verdict;
pub mod verification;
mod verify;
mod waits;
mod windows;
mod wording;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

pub use acceptance::Acceptance;
pub use finding::{
    Finding, FindingKind, Mute,
    kind::Trait,
    mute::{Mutes, mute_of},
    site::FaultSite,
};
pub use incident::Incident;
use jiff::Timestamp;
pub use own_host::{OwnHost, OwnPort};
pub use repair::{Repair, RepairedEnd};
pub use rules::departure::{LONGEST_DELAY as LONGEST_DEPARTURE, PAUSE as DEPARTURE_PAUSE};
pub use saved::{Saved, Spells};
pub use snapshot::{Snapshot, Timeline, TimelineMark, Viewpoint};
pub use thresholds::Thresholds;
pub use time::GROUPING_TIME;
pub use tracker::{Change, FindingChange, changes};
pub use verdict::Verdict;
pub use verify::LinkWatch;

use self::{
    evidence::{Evidence, awaited::Awaited, standby::LastStandby},
    intake::{Intake, Pending, landmarks},
    logbook::Logbook,
    maintenance::{Maintenance, WorkAreas},
    repairs::Repairs,
    rules::{candidate::Candidate, departure, facts::Facts},
    time::Dating,
    tracker::{Explanations, Tracker},
    windows::Windows,
};
use crate::fabric::{
    Conflict, Counts, Event, FindingId, Look, Managers, Moment, Phase, PortId, Rise, Severity, partitions::Partitions,
};

/// How far back a snapshot's incidents go.
const RECENT: Duration = Duration::from_secs(86_400);

/// The diagnosis of one fabric.
#[derive(Default)]
pub struct Health {
    thresholds: Thresholds,
    /// Set where the snapshots hold only its links.
    own_host: Option<OwnHost>,
    dating: Dating,
    /// The time of the latest call of `observe`.
    now: Timestamp,
    pending: Pending,
    evidence: Evidence,
    repairs: Repairs,
    /// The modules that were replaced in this run. `repairs` holds these too.
    replacements: Vec<Repair>,
    windows: Windows,
    /// Differs after each change of the repairs or the windows.
    marks_revision: u64,
    tracker: Tracker,
    /// What to carry on from, until the next `observe`.
    saved: Option<Saved>,
    /// The cabling and counters of the look that was resumed.
    resumed: Option<Arc<Look>>,
    /// What the latest assessment looked at.
    assessed: Option<Inputs>,
    repairs_changed: bool,
    /// The candidates that follow from the cabling alone.
    structural: Vec<Candidate>,
    /// The recent incidents, with the revision of the log that they are from.
    incidents: (u64, Arc<Vec<Incident>>),
}

/// While these stay the same, so do the findings, but for key violations, repairs and candidates that fall due.
#[derive(PartialEq)]
struct Inputs {
    structure: Structure,
    sweep_count: u64,
    physical_revision: u64,
    phase: Phase,
    managers: Managers,
    partitions: Arc<Partitions>,
}

#[derive(PartialEq)]
struct Structure {
    topology_revision: u64,
    conflicts: Vec<Conflict>,
    has_baseline: bool,
    /// The ids that have a mute in force.
    muted: Vec<FindingId>,
    marks_revision: u64,
    /// How many maintenance windows have begun, and how many are open.
    windows: [usize; 2],
    /// Of how many nodes the board's type is known.
    boards: usize,
}

impl Inputs {
    fn of(snapshot: &Snapshot, mutes: &Mutes, health: &Health) -> Self {
        let (windows, now) = (health.windows.all().iter(), snapshot.taken.wall);
        let muted = mutes.iter().filter(|(_, mute)| mute.is_in_force(snapshot.taken.wall)).map(|(id, _)| id);
        Self {
            structure: Structure {
                topology_revision: snapshot.topology.revision(),
                conflicts: snapshot.conflicts.clone(),
                has_baseline: snapshot.baseline.is_some(),
                muted: muted.cloned().collect(),
                marks_revision: health.marks_revision,
                windows: [
                    windows.clone().filter(|it| it.mute.since <= now).count(),
                    windows.filter(|it| it.is_open(now)).count(),
                ],
                boards: snapshot.physical.devices.values().filter(|device| device.firmware.is_some()).count(),
            },
            sweep_count: snapshot.sweep_count,
            physical_revision: snapshot.physical.revision,
            phase: snapshot.phase,
            managers: snapshot.managers.clone(),
            partitions: snapshot.partitions.clone(),
        }
    }
}

/// A finding's own mute, or else that of the maintenance window that it lies in.
fn mute_or_window<'a>(finding: &Finding, mutes: &'a Mutes, areas: &'a WorkAreas, now: Timestamp) -> Option<&'a Mute> {
    mute_of(&finding.id, finding.severity, mutes, now).or_else(|| areas.mute_of(finding, now))
}

impl Health {
    pub fn new(thresholds: Thresholds) -> Self {
        Self { thresholds, ..Self::default() }
    }

    pub fn thresholds(&self) -> &Thresholds {
        &self.thresholds
    }

    /// Call it right after an `observe` that returned true, so that it matches the counters of that snapshot.
    pub fn save(&self) -> Saved {
        let mut saved = self.saved.clone().unwrap_or_else(|| Saved::new(self.now, &self.evidence, &self.tracker));
        if let Some(host) = &self.own_host {
            saved.forget_findings(|finding| host.sets_aside(finding));
        }
        saved
    }

    /// Carries on from an earlier run, whose cabling and counters were `earlier` when it saved. What has risen since
    /// becomes evidence, in place of what has risen since a baseline. Call it before the first sweep ends.
    pub fn resume(&mut self, saved: Saved, earlier: Arc<Look>) {
        self.saved = Some(saved);
        self.resumed = Some(earlier);
    }

    /// From now on it judges by the rules for one host's own links.
    pub fn confine_to(&mut self, host: OwnHost) {
        self.own_host = Some(host);
        self.thresholds = self.thresholds.clone().for_own_host();
    }

    /// Replaces the repairs in force. They show at the next `observe`.
    pub fn set_repairs(&mut self, repairs: Vec<Repair>) {
        let repairs = Repairs::new([repairs, self.replacements.clone()].concat());
        if repairs.all() != self.repairs.all() {
            self.repairs = repairs;
            self.repairs_changed = true;
            self.marks_revision += 1;
        }
    }

    /// Replaces the maintenance windows, open or ended. They show at the next `observe`.
    pub fn set_windows(&mut self, windows: &[Maintenance]) {
        if self.windows.set(windows) {
            self.marks_revision += 1;
        }
    }

    /// Takes in what has happened since the last call, and appends an event for each finding that opens
    /// or closes. False if there was nothing new to assess.
    pub fn observe(&mut self, snapshot: &Snapshot, rises: &[Rise], events: &mut Vec<Event>, mutes: &Mutes) -> bool {
        self.follow_clock(snapshot);
        if let Some(mut saved) = self.saved.take() {
            if let Some(host) = &self.own_host {
                saved.forget_findings(|finding| host.sets_aside(finding));
            }
            saved.restore(&mut self.evidence, &mut self.tracker, self.now, &self.thresholds);
            self.refresh_incidents();
        }
        self.windows.follow(snapshot, self.resumed.as_ref().or(snapshot.baseline.as_ref()).map(Arc::as_ref));
        self.note_replacements(snapshot, events);
        self.pending.add(&snapshot.topology, rises);
        let violated = self.intake(snapshot).enter_events(events);
        let inputs = Inputs::of(snapshot, mutes, self);
        let has_swept = snapshot.phase == Phase::Polling && snapshot.sweep_count > 0;
        let is_due = snapshot.taken.moment >= self.tracker.next_due();
        let is_news = violated || is_due || self.repairs_changed || self.assessed.as_ref() != Some(&inputs);
        if !is_news || !has_swept && snapshot.phase != Phase::LocalPortDown {
            return false;
        }
        let restructured = self.assessed.as_ref().is_none_or(|earlier| earlier.structure != inputs.structure);
        self.update_evidence(snapshot, restructured);
        self.update_findings(snapshot, restructured, events, mutes);
        self.assessed = Some(inputs);
        true
    }

    /// Whether a finding may open or close shortly after `now` with nothing new having happened.
    pub fn has_news_due(&self, now: Moment) -> bool {
        self.tracker.next_due() <= now + GROUPING_TIME || self.repairs_changed && self.assessed.is_some()
    }

    /// Worst first, each with its mute if that is in force at `snapshot.taken`.
    pub fn findings(&self, snapshot: &Snapshot, mutes: &Mutes) -> Vec<Finding> {
        let mut findings = match &self.saved {
            Some(saved) => saved.findings(),
            None => self.tracker.findings().cloned().collect(),
        };
        for finding in &mut findings {
            finding.mute = mute_or_window(finding, mutes, self.windows.areas(), snapshot.taken.wall).cloned();
        }
        findings
    }

    /// What has ended in the last day, the latest first. It is the same `Arc` until they change.
    pub fn incidents(&self) -> Arc<Vec<Incident>> {
        self.incidents.1.clone()
    }

    /// It is the same `Arc` until it changes.
    pub fn logbook(&self) -> Arc<Logbook> {
        self.tracker.logbook.clone()
    }

    pub fn work_areas(&self) -> Arc<WorkAreas> {
        self.windows.areas().clone()
    }

    pub fn counts_of_findings(&self) -> BTreeMap<PortId, Counts> {
        self.evidence.counts_of_findings()
    }

    /// The repairs that new modules have made in this run.
    pub fn replacements(&self) -> &[Repair] {
        &self.replacements
    }

    fn note_replacements(&mut self, snapshot: &Snapshot, events: &[Event]) {
        let new: Vec<_> = events.iter().flat_map(|event| repairs::by_new_module(snapshot, event)).collect();
        if !new.is_empty() {
            let others = self.repairs.all().iter().filter(|repair| !self.replacements.contains(repair));
            let others = others.cloned().collect();
            self.replacements.retain(|old| new.iter().all(|repair| repair.ends != old.ends));
            self.replacements.extend(new);
            self.set_repairs(others);
        }
    }

    fn follow_clock(&mut self, snapshot: &Snapshot) {
        if let Some(step) = self.dating.follow(snapshot.taken) {
            self.evidence.shift(step);
            self.tracker.shift(step);
        }
        self.now = self.dating.date(snapshot.taken.moment);
    }

    fn intake<'a>(&'a mut self, snapshot: &'a Snapshot) -> Intake<'a> {
        Intake {
            evidence: &mut self.evidence,
            snapshot,
            thresholds: &self.thresholds,
            repairs: &self.repairs,
            work_areas: self.windows.areas(),
            earlier: self.resumed.as_ref().or(snapshot.baseline.as_ref()),
            is_of_own_host: self.own_host.is_some(),
            booted: self.own_host.as_ref().and_then(|host| host.booted),
            dating: self.dating,
            now: self.now,
        }
    }

    fn update_evidence(&mut self, snapshot: &Snapshot, restructured: bool) {
        self.evidence.expire(self.now, &self.thresholds);
        if restructured && snapshot.phase != Phase::LocalPortDown {
            self.evidence.follow_cables(snapshot, self.own_host.is_some());
            landmarks::note_unplanned(&mut self.evidence, snapshot);
            landmarks::note_two_lane_cards(&mut self.evidence, snapshot, self.now);
            if self.own_host.is_none() {
                let (awaited, now) = (&mut self.evidence.awaited, snapshot.taken.wall);
                Awaited::follow(awaited, self.windows.all(), &snapshot.topology, &self.repairs, now);
            }
        }
        if std::mem::take(&mut self.repairs_changed) {
            for repair in self.repairs.all() {
                self.evidence.apply_repair(repair, snapshot);
            }
        }
        if self.assessed.is_none() && self.resumed.is_some() {
            self.intake(snapshot).enter_losses();
        }
        let mut pending = std::mem::take(&mut self.pending);
        self.intake(snapshot).enter_sweep(&mut pending);
        self.pending = pending;

        if let Some(host) = &self.own_host {
            let earlier = self.resumed.as_ref().map(|earlier| &earlier.topology);
            landmarks::note_best_rates(&mut self.evidence, &snapshot.topology, earlier, host);
        }
        landmarks::note_managers(&mut self.evidence, snapshot);
        LastStandby::follow(&mut self.evidence.standby, snapshot, self.now);
        landmarks::note_bit_counts(&mut self.evidence, snapshot, &self.thresholds);
    }

    fn update_findings(&mut self, snapshot: &Snapshot, restructured: bool, events: &mut Vec<Event>, mutes: &Mutes) {
        self.tracker.log_equipment(snapshot, restructured, self.now);
        let logbook = self.logbook();
        let mut facts = Facts {
            snapshot,
            thresholds: &self.thresholds,
            evidence: &self.evidence,
            repairs: &self.repairs,
            mutes,
            work_areas: self.windows.areas(),
            logbook: &logbook,
            departures: self.tracker.departures(),
            is_of_own_host: self.own_host.is_some(),
            open: self.tracker.findings().map(|finding| finding.id.clone()).collect(),
            now: self.now,
        };
        if restructured && !facts.is_of_own_host {
            self.structural = rules::structural(&facts);
        }
        let candidates = if let Some(host) = &self.own_host {
            rules::own_host::candidates(&facts, host, self.resumed.as_ref().map(|earlier| &earlier.topology))
        } else if snapshot.phase == Phase::LocalPortDown {
            vec![rules::link_down::own_port(&facts)]
        } else {
            let mut candidates = rules::measured(&facts);
            candidates.extend(self.structural.iter().cloned());
            departure::group(&facts, &mut candidates);
            candidates
        };
        let explanations = Explanations::among(&candidates);
        for (change, finding) in self.tracker.update(&facts, &explanations, candidates) {
            // The scope picks events by their node, and a finding about hosts names none.
            if !finding.ends.is_empty() || snapshot.scope.as_ref().is_none_or(|scope| scope.admits_finding(&finding)) {
                let is_muted = mute_or_window(&finding, mutes, facts.work_areas, snapshot.taken.wall).is_some();
                events.push(change.event(&finding, is_muted, snapshot));
            }
        }
        let mut outages = rules::ended_outages::all(&facts);
        facts.departures = self.tracker.departures();
        outages.retain(|outage| !explanations.explain(FindingKind::LinkDown, &outage.candidate.site));
        rules::ended_outages::leave_out_returns(&facts, &mut outages);
        for incident in self.tracker.incidents.add_outages(&facts, outages) {
            events.push(tracker::missed_event(&incident, snapshot));
        }
        self.tracker.log_episodes(&facts, self.marks_revision);
        self.evidence.mark_outages_told();
        self.refresh_incidents();
    }

    fn refresh_incidents(&mut self) {
        let log = &mut self.tracker.incidents;
        log.expire(self.now, self.thresholds.keep_incidents);
        let since = self.now.checked_sub(RECENT).unwrap_or(Timestamp::MIN);
        let (revision, recent) = &self.incidents;
        if *revision != log.revision() || recent.last().is_some_and(|oldest| !oldest.lasted_until(since)) {
            let mut recent = log.since(since);
            // Congestion and the like come and go all day.
            recent.retain(|incident| incident.finding.severity > Severity::Info || incident.excuse.is_some());
            self.incidents = (log.revision(), Arc::new(recent));
        }
    }
}
