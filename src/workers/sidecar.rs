//! Work that runs beside the engine: followed files, this host's adapters, the recorder.

use std::sync::Arc;

use super::diagnosis::Diagnosis;
use crate::{
    fabric::{Event, Now},
    health::Snapshot,
};

/// Its methods run on the publisher's thread. One that blocks holds up every snapshot.
pub trait Sidecar: Send {
    /// Called a few times a second to add to the next snapshot. True if it changed `snapshot`.
    fn before_publish(&mut self, _now: Now, _snapshot: &mut Snapshot, _events: &mut Vec<Event>) -> bool {
        false
    }

    /// Called before `published` if that snapshot has been judged anew.
    fn judged(&mut self, _diagnosis: &Diagnosis) {}

    /// Called with every snapshot, and the events since the one before.
    fn published(&mut self, _snapshot: &Arc<Snapshot>, _events: &[Event]) {}

    /// Why the program must end, if what it was asked to do has turned out to be wrong.
    fn refusal(&mut self) -> Option<String> {
        None
    }
}
