//! Pure rules from the model to ranked findings.
//!
//! Rises and events enter the `ledger`; each of the `rules` names its suspects; the `docket` drops those
//! that another explains, ranks the rest, and keeps track of what is open.

mod case;
mod docket;
mod intake;
mod ledger;
mod rules;
mod series;
mod suspect;
mod thresholds;
mod trial;

use std::collections::BTreeMap;

pub use docket::GATHERING;
pub use thresholds::Thresholds;
pub use trial::Trial;

use self::{case::Case, docket::Docket, intake::Intake, ledger::Ledger, suspect::Suspect, thresholds::Limits};
use crate::fabric::{Conflict, Event, Finding, FindingId, Moment, Mute, Phase, Rise, Snapshot};

/// The diagnosis of one run.
#[derive(Default)]
pub struct Health {
    thresholds: Thresholds,
    intake: Intake,
    ledger: Ledger,
    docket: Docket,
    /// What the latest assessment looked at.
    assessed: Option<Occasion>,
    /// The suspects that follow from the cabling alone.
    structural: Vec<Suspect>,
}

/// While this stays the same, so do the findings, but for key violations and suspects that fall due.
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
        let violated = intake::enter_events(&mut self.ledger, snapshot, events, &self.thresholds);
        let occasion = Occasion {
            structure: (snapshot.topology.revision(), snapshot.conflicts.clone(), snapshot.baseline.is_some()),
            sweep_count: snapshot.sweep_count,
            phase: snapshot.phase,
            leaderless: rules::no_sm::holds(snapshot),
        };
        let blind = snapshot.phase == Phase::LocalPortDown;
        let ready = blind || snapshot.phase == Phase::Polling && snapshot.sweep_count > 0;
        let is_due = snapshot.taken.moment >= self.docket.next_due();
        if !ready || !violated && !is_due && self.assessed.as_ref() == Some(&occasion) {
            return false;
        }
        let restructured = self.assessed.as_ref().is_none_or(|earlier| earlier.structure != occasion.structure);
        if restructured {
            self.ledger.follow_cables(&snapshot.topology);
        }
        self.intake.enter_rises(&mut self.ledger, snapshot, &self.thresholds);
        self.ledger.expire(snapshot.taken.moment, &self.thresholds);
        let case = Case { snapshot, thresholds: &self.thresholds, ledger: &self.ledger };
        if restructured {
            self.structural = rules::structural(&case);
        }
        let suspects = if blind {
            vec![rules::link_down::own_port(&case)]
        } else {
            let mut suspects = rules::measured(&case, &self.docket);
            suspects.extend(self.structural.iter().cloned());
            suspects
        };
        self.docket.hear(&case, suspects, mutes, events);
        self.assessed = Some(occasion);
        true
    }

    /// Whether a finding may open shortly after `now` with nothing new having happened.
    pub fn is_gathering(&self, now: Moment) -> bool {
        self.docket.next_due() <= now + GATHERING
    }

    /// Worst first, each with its mute if that is in force at `snapshot.taken`.
    pub fn findings(&self, snapshot: &Snapshot, mutes: &BTreeMap<FindingId, Mute>) -> Vec<Finding> {
        let muted = |finding: &Finding| docket::mute_of(&finding.id, mutes, snapshot.taken.wall).cloned();
        self.docket.findings().map(|finding| Finding { mute: muted(finding), ..finding.clone() }).collect()
    }
}
