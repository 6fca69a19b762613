//! The part of a frame that is not kept for each node or port.

mod layout;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::layout::{StoredConflict, StoredDiscovery, StoredManagers, StoredOrigin, StoredPhase, StoredSweep};
use crate::{
    fabric::{Discovery, Now, Observation, Origin, Phase, adapters::LocalAdapters},
    health::{Finding, Snapshot},
    wire::trap::TrapNumber,
};

/// Stored as JSON. Add a field only with a default, and rename none.
#[derive(Serialize, Deserialize)]
pub struct Overview {
    pub taken: Now,
    #[serde(with = "StoredOrigin")]
    pub origin: Origin,
    #[serde(with = "StoredPhase")]
    pub phase: Phase,
    #[serde(with = "StoredDiscovery")]
    pub discovery: Discovery,
    pub sweep_count: u64,
    sweep: Option<StoredSweep>,
    pub scope: Option<String>,
    conflicts: Vec<StoredConflict>,
    managers: StoredManagers,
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
            sweep: snapshot.sweep.map(StoredSweep),
            scope: snapshot.scope.as_ref().map(|scope| scope.hostlist().to_string()),
            conflicts: snapshot.conflicts.iter().cloned().map(StoredConflict).collect(),
            managers: snapshot.managers.clone().into(),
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
            sweep: self.sweep.map(|stored| stored.0),
            conflicts: self.conflicts.into_iter().map(|stored| stored.0).collect(),
            managers: self.managers.into(),
            trap_counts: self.trap_counts.into_iter().collect(),
            adapters: self.adapters,
            ..Observation::default()
        };
        Snapshot { observed, findings: self.findings, ..Snapshot::default() }
    }
}
