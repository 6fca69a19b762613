//! The earlier look that a run starts from.

use std::{path::PathBuf, time::Duration};

use jiff::Timestamp;

use crate::{fabric::Text, units};

#[derive(Clone, Debug, PartialEq)]
pub struct EarlierLook {
    /// `the last run`, or `the recording FILE`.
    pub source: Text,
    pub taken: Timestamp,
    /// A recording of this subnet that can be stepped through, whether or not the look came from it.
    pub recording: Option<PathBuf>,
}

impl EarlierLook {
    pub fn age(&self, now: Timestamp) -> Duration {
        now.duration_since(self.taken).try_into().unwrap_or_default()
    }

    /// `Continues from the last run, 5h 52m ago`.
    pub fn describe(&self, now: Timestamp) -> String {
        format!("Continues from {}, {} ago", self.source, units::duration(self.age(now)))
    }
}
