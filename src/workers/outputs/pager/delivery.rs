//! Runs the command for what is due, and keeps the file of what the command has been told.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use super::queue::{Queue, Waiting};
use crate::{
    fabric::{FindingId, Origin, Severity},
    health::{Change, Finding, FindingChange},
    host::command::{self, Limits},
    store::paged::{self, Paged},
    transport::Clock,
    units,
    workers::{Render, Warnings},
};

const LIMITS: Limits = Limits { time: Duration::from_secs(30), output_bytes: None };

pub struct Delivery {
    /// For `sh -c`.
    pub command: String,
    pub render: Render,
    pub origin: Origin,
    /// Where `told` outlasts this run.
    pub file: Option<PathBuf>,
    /// Only what the command took without failing, so that the next start tells it the rest.
    pub told: BTreeMap<FindingId, Finding>,
    pub queue: Queue,
    pub clock: Clock,
    pub warnings: Warnings,
}

impl Delivery {
    pub fn accept(&mut self, changes: Vec<FindingChange>) {
        let has_critical = changes.iter().any(|change| change.event.severity == Severity::Critical);
        for change in changes {
            self.queue.push(self.clock.moment(), change);
        }
        if has_critical {
            self.save();
        }
    }

    /// Runs the command once, if anything is due. Gives the time until the next run.
    pub fn deliver(&mut self) -> Duration {
        let batch = self.queue.take(self.clock.moment());
        if !batch.is_empty() {
            self.tell(batch);
        }
        self.queue.delay(self.clock.moment()).unwrap_or(Duration::MAX)
    }

    fn tell(&mut self, batch: Vec<Waiting>) {
        let changes: Vec<_> = batch.iter().map(|waiting| waiting.change.clone()).collect();
        let urgency = changes.iter().map(FindingChange::urgency).fold(Severity::Info, Ord::max);
        let input = (self.render)(&changes, &self.origin);
        let mut shell = command::shell(&self.command);
        shell.env("FABRICTOP_SEVERITY", urgency.name());
        if let Err(fault) = command::run(shell, input, LIMITS) {
            if batch.iter().any(|waiting| waiting.failures == 0) {
                let untold = match &changes[..] {
                    [only] => only.event.text.to_string(),
                    several => format!("a summary of {}", units::plural(several.len(), "change")),
                };
                // The command itself is not quoted, since a webhook's address is a secret.
                let text = format!("The command of --on-finding {fault}, and will be tried again");
                self.warnings.warn(format!("{text}. Not delivered: {untold}"));
            }
            return self.queue.put_back(self.clock.moment(), batch);
        }
        for FindingChange { change, finding, .. } in changes {
            match change {
                Change::Closed | Change::Replaced => self.told.remove(&finding.id),
                Change::Opened | Change::Regraded(_) => self.told.insert(finding.id.clone(), finding),
            };
        }
        self.save();
    }

    fn save(&self) {
        let Some(file) = &self.file else { return };
        let paged = Paged { told: self.told.values().cloned().collect(), owed: self.queue.critical_findings() };
        if let Err(fault) = paged::write(file, &paged) {
            self.warnings.warn(format!("A restart will run --on-finding again for what is open: {fault}"));
        }
    }
}

impl Drop for Delivery {
    /// What is not due yet is told by the next start.
    fn drop(&mut self) {
        while self.deliver().is_zero() {}
    }
}
