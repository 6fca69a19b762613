//! Pure rules from the model to ranked findings.
//!
//! The `intake` turns rises and events into `evidence`. Each of the `rules` looks at the `facts` and returns
//! candidates. The `tracker` drops those that another explains, ranks the rest, and knows which are open.

mod candidate;
mod evidence;
mod facts;
mod intake;
mod rules;
mod series;
mod thresholds;
mod tracker;
mod verify;
mod wording;

use std::collections::BTreeMap;

pub use thresholds::Thresholds;
pub use tracker::GROUPING_TIME;
pub use verify::{LinkWatch, LinkWatch as Trial};

use self::{
    candidate::Candidate, evidence::Evidence, facts::Facts, intake::Intake, thresholds::Limits, tracker::Tracker,
};
use crate::fabric::{Conflict, Event, Finding, FindingId, Moment, Mute, Phase, Rise, Snapshot};

/// The diagnosis of one run.
#[derive(Default)]
pub struct Health {
    thresholds: Thresholds,
    intake: Intake,
    evidence: Evidence,
    tracker: Tracker,
    /// What the latest assessment looked at.
    assessed: Option<Occasion>,
    /// The candidates that follow from the cabling alone.
    structural: Vec<Candidate>,
}

/// While this stays the same, so do the findings, but for key violations and candidates that fall due.
#[derive(PartialEq)]
struct Occasion {
    structure: (u64, Vec<Conflict>, bool),
    sweep_count: u64,
    phase: Phase,
    leaderless: bool,
}

impl Health {
    pub fn new(thresholds: Thresholds) -> Self {
        Self { thresholds, ..Self::default() }
    }

    pub fn thresholds(&self) -> &Thresholds {
        &self.thresholds
    }

    /// Takes in what has happened since the last call, and appends an event for each finding that opens
    /// or closes. False if there was nothing new to assess.
    pub fn observe(
        &mut self,
        snapshot: &Snapshot,
        rises: &[Rise],
        events: &mut Vec<Event>,
        mutes: &BTreeMap<FindingId, Mute>,
    ) -> bool {
        self.intake.hold(&snapshot.topology, rises);
        let violated = intake::enter_events(&mut self.evidence, snapshot, events, &self.thresholds);
        let occasion = Occasion {
            structure: (snapshot.topology.revision(), snapshot.conflicts.clone(), snapshot.baseline.is_some()),
            sweep_count: snapshot.sweep_count,
            phase: snapshot.phase,
            leaderless: rules::no_sm::holds(snapshot),
        };
        let blind = snapshot.phase == Phase::LocalPortDown;
        let ready = blind || snapshot.phase == Phase::Polling && snapshot.sweep_count > 0;
        let is_due = snapshot.taken.moment >= self.tracker.next_due();
        if !ready || !violated && !is_due && self.assessed.as_ref() == Some(&occasion) {
            return false;
        }
        let restructured = self.assessed.as_ref().is_none_or(|earlier| earlier.structure != occasion.structure);
        if restructured {
            self.evidence.follow_cables(&snapshot.topology);
        }
        self.intake.enter_rises(&mut self.evidence, snapshot, &self.thresholds);
        self.evidence.expire(snapshot.taken.moment, &self.thresholds);
        let open = self.tracker.findings().map(|finding| finding.id.clone()).collect();
        let facts = Facts { snapshot, thresholds: &self.thresholds, evidence: &self.evidence, open };
        if restructured {
            self.structural = rules::structural(&facts);
        }
        let candidates = if blind {
            vec![rules::link_down::own_port(&facts)]
        } else {
            let mut candidates = rules::measured(&facts);
            candidates.extend(self.structural.iter().cloned());
            candidates
        };
        self.tracker.update(&facts, candidates, mutes, events);
        self.assessed = Some(occasion);
        true
    }

    /// Whether a finding may open shortly after `now` with nothing new having happened.
    pub fn is_gathering(&self, now: Moment) -> bool {
        self.tracker.next_due() <= now + GROUPING_TIME
    }

    /// Worst first, each with its mute if that is in force at `snapshot.taken`.
    pub fn findings(&self, snapshot: &Snapshot, mutes: &BTreeMap<FindingId, Mute>) -> Vec<Finding> {
        let muted = |finding: &Finding| tracker::mute_of(&finding.id, mutes, snapshot.taken.wall).cloned();
        self.tracker.findings().map(|finding| Finding { mute: muted(finding), ..finding.clone() }).collect()
    }
}
