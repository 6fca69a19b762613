//! Tells the feed of the first trouble with the log and with the capture. `cli` tells standard error at the end.

use crate::{
    diagnostics::BoundedFile,
    fabric::{Event, Severity},
    health::Snapshot,
    workers::{Input, Warnings},
};

pub struct DiagnosticFiles {
    /// The files that have had no trouble yet.
    pub files: Vec<BoundedFile>,
    pub warnings: Warnings,
}

impl Input for DiagnosticFiles {
    fn add_to(&mut self, _snapshot: &mut Snapshot, _events: &mut Vec<Event>) -> bool {
        self.files.retain(|file| {
            let Some(trouble) = file.trouble() else { return true };
            self.warnings.note(Severity::Warning, trouble);
            false
        });
        false
    }
}
