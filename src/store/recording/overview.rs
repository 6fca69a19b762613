//! The part of a frame that is not kept for each node or port.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    fabric::{Conflict, Discovery, Managers, Now, Observation, Origin, Phase, SweepSummary, adapters::LocalAdapters},
    health::{Finding, Snapshot},
    wire::trap::TrapNumber,
};

/// Stored as JSON, which names its fields, and the sample
/// recording among the tests fails if a model type stops reading what it once wrote.
#[derive(Serialize, Deserialize)]
pub struct Overview {
    pub taken: Now,
    pub origin: Origin,
    pub phase: Phase,
    pub discovery: Discovery,
    pub sweep_count: u64,
    pub sweep: Option<SweepSummary>,
    pub scope: Option<String>,
    pub conflicts: Vec<Conflict>,
    pub managers: Managers,
    pub trap_counts: Vec<(Option<TrapNumber>, u64)>,
    pub events_dropped: u64,
    pub adapters: Arc<LocalAdapters>,
    pub findings: Arc<Vec<Finding>>,
}

impl Overview {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self {
            taken: snapshot.taken,
            origin: snapshot.origin.clone(),
            phase: snapshot.phase,
            discovery: snapshot.discovery,
            sweep_count: snapshot.sweep_count,
            sweep: snapshot.sweep,
            scope: snapshot.scope.as_ref().map(|scope| scope.hostlist().to_string()),
            conflicts: snapshot.conflicts.clone(),
            managers: snapshot.managers.clone(),
            trap_counts: snapshot.trap_counts.iter().map(|(&trap, &count)| (trap, count)).collect(),
            events_dropped: snapshot.feed.dropped,
            adapters: snapshot.adapters.clone(),
            findings: snapshot.findings.clone(),
        }
    }

    /// Without the scope and the dropped events, which need parts that lie elsewhere.
    pub fn restore(self) -> Snapshot {
        let observed = Observation {
            taken: self.taken,
            origin: self.origin,
            phase: self.phase,
            discovery: self.discovery,
            sweep_count: self.sweep_count,
            sweep: self.sweep,
            conflicts: self.conflicts,
            managers: self.managers,
            trap_counts: self.trap_counts.into_iter().collect(),
            adapters: self.adapters,
            ..Observation::default()
        };
        Snapshot { observed, findings: self.findings, ..Snapshot::default() }
    }
}
