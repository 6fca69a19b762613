//! The three places at which something can be attached to a run. None of their methods may block.

use std::sync::Arc;

use super::diagnosis::Diagnosis;
use crate::{engine::Engine, fabric::Event, health::Snapshot};

/// Brings the engine news from outside the fabric. It runs on the polling thread, a few times a second.
pub trait EngineInput: Send {
    fn drain_into(&mut self, engine: &mut Engine);
}

/// Adds to a snapshot before that is judged. It runs on the publisher's thread, a few times a second.
pub trait Input: Send {
    /// True if it changed `snapshot`.
    fn add_to(&mut self, snapshot: &mut Snapshot, events: &mut Vec<Event>) -> bool;
}

/// Takes each snapshot that is published. It runs on the publisher's thread.
pub trait Output: Send {
    /// Called before `published` if that snapshot has been judged anew.
    fn judged(&mut self, _diagnosis: &Diagnosis) {}

    /// `events` are those since the snapshot before.
    fn published(&mut self, snapshot: &Arc<Snapshot>, events: &[Event]);

    /// Why the program must end, if what it was asked to do has turned out to be wrong.
    fn refusal(&mut self) -> Option<String> {
        None
    }
}
