//! What was observed at one moment, and what it means. Immutable once published, and cheap to clone.

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;

use super::{
    Finding, Incident, Trait, logbook::Logbook, maintenance::WorkAreas, plan::PlanMatch, verification::Verification,
};
use crate::fabric::{Counts, FindingId, Look, Observation, Phase, PortId, PortIndex, Severity, Text, scope::Scope};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Its fields can be named as the snapshot's own: `snapshot.topology`.
    pub observed: Observation,
    pub viewpoint: Viewpoint,
    /// The part of the fabric that was asked for; `None` is all of it.
    pub scope: Option<Arc<Scope>>,
    /// Worst first, muted ones included.
    pub findings: Arc<Vec<Finding>>,
    /// What each port has counted towards its findings, also before this run. It is not stored.
    pub counts_of_findings: Arc<BTreeMap<PortId, Counts>>,
    /// Those outside the scope, on links that can carry traffic between its hosts. They change no status.
    pub findings_between: Arc<Vec<Finding>>,
    /// What has ended in the last day, the latest first.
    pub incidents: Arc<Vec<Incident>>,
    /// Of the whole fabric, whatever the scope.
    pub logbook: Arc<Logbook>,
    pub work_areas: Arc<WorkAreas>,
    /// The mutes in force that no finding has.
    pub unmatched_mutes: Arc<Vec<FindingId>>,
    /// The link being watched for a verdict, or the last one.
    pub verification: Option<Arc<Verification>>,
    /// The look that `--baseline` names.
    pub baseline: Option<Arc<Look>>,
    /// The look that this run carries on from.
    pub earlier: Option<Arc<Look>>,
    /// How `topology` compares with the cabling plan.
    pub plan: Option<Arc<PlanMatch>>,
    /// In a document, the names of the gaps that its other contents do not show: it holds no plan, and no dump.
    pub gaps_when_saved: Vec<Text>,
    /// Set in a document that was saved from a first look.
    pub was_first_look: bool,
    /// Present where there is a recording to step through.
    pub timeline: Option<Arc<Timeline>>,
}

impl From<Observation> for Snapshot {
    fn from(observed: Observation) -> Self {
        Self { observed, ..Self::default() }
    }
}

impl Deref for Snapshot {
    type Target = Observation;

    fn deref(&self) -> &Observation {
        &self.observed
    }
}

impl DerefMut for Snapshot {
    fn deref_mut(&mut self) -> &mut Observation {
        &mut self.observed
    }
}

impl Snapshot {
    pub fn set_plan(&mut self, plan: Arc<PlanMatch>) {
        self.topology.placement = plan.placement.clone();
        self.plan = Some(plan);
    }

    /// Whether a finding that has closed did so with no recovery: its subject is forgotten, or the plan does without it.
    pub fn is_still_gone(&self, finding: &Finding) -> bool {
        let topology = &self.topology;
        let mut ports = finding.ends.iter().filter_map(|end| topology.port_index(end.port_id()?));
        let is_given_up = |port: PortIndex| {
            !topology[port].is_up() && self.plan.as_ref().is_some_and(|it| it.disowns(topology, port))
        };
        finding.is_forgotten_in(self) || finding.kind.is(Trait::Outage) && ports.any(is_given_up)
    }

    /// Whether `findings` are still those of the earlier look, since nothing has been judged in this run.
    pub fn shows_remembered(&self) -> bool {
        self.earlier.is_some() && self.sweep_count == 0 && self.phase != Phase::LocalPortDown
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Viewpoint {
    #[default]
    Live,
    /// At the end of a recording that is still being written.
    Following,
    /// At `taken`, in a recording or a snapshot document.
    Past,
}

/// Where in a recording things happened.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    pub start: Timestamp,
    pub end: Timestamp,
    /// Equal slices of the time from `start` to `end`.
    pub marks: Vec<TimelineMark>,
    /// If traffic was thinned at the moment shown, the span that its rates are averaged over.
    pub traffic_step: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimelineMark {
    /// False in a gap.
    pub recorded: bool,
    /// Rises of error counters.
    pub errors: u64,
    /// The worst of the other events.
    pub worst_event: Option<Severity>,
}
