//! Keeps the logbook up to date with the findings, the incidents and the repairs.

use std::sync::Arc;

use jiff::Timestamp;

use super::Tracker;
use crate::{
    fabric::Observation,
    health::{Incident, Trait, rules::facts::Facts},
};

/// While these stay the same, the logbook's episodes and repairs do.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Logged {
    incidents_revision: u64,
    marks_revision: u64,
    hour: i64,
}

impl Tracker {
    /// Notes the modules and the names that a later run may not find any more.
    pub fn log_equipment(&mut self, observed: &Observation, restructured: bool, now: Timestamp) {
        if self.logbook.lacks_modules(observed) {
            Arc::make_mut(&mut self.logbook).note_modules(observed);
        }
        if restructured && self.logbook.lacks_lost_adapters(&observed.topology) {
            Arc::make_mut(&mut self.logbook).note_lost_adapters(&observed.topology, now);
        }
    }

    /// The logbook stays the same `Arc` unless it changes, since it is then stored anew.
    pub fn log_episodes(&mut self, facts: &Facts, marks_revision: u64) {
        let Facts { snapshot: observed, evidence, repairs, now, .. } = *facts;
        let mut suspects: Vec<_> = self.findings().map(|finding| finding.suspect_link()).collect();
        suspects.retain(|ends| !ends.is_empty() && self.logbook.record(ends).is_none());
        let logged =
            Logged { incidents_revision: self.incidents.revision(), marks_revision, hour: now.as_second() / 3600 };
        if std::mem::replace(&mut self.logged, logged) == logged && suspects.is_empty() {
            return;
        }
        let mut logbook = (*self.logbook).clone();
        for ends in suspects {
            logbook.open_record(&ends, observed);
        }
        // A restart shows only in the next reading after the link's return.
        let may_be_excused = |Incident { finding, closed, .. }: &Incident| {
            let mut outages = finding.ends.iter().filter_map(|end| evidence.outage(end.port_id()?));
            finding.kind.is(Trait::Outage) && outages.any(|outage| !outage.judged && Some(outage.down.from) <= *closed)
        };
        for incident in self.incidents.all().filter(|incident| !may_be_excused(incident)) {
            logbook.add_incident(incident, observed);
        }
        for repair in repairs.all() {
            logbook.add_repair(&repair.ports(), repair.into());
        }
        logbook.expire(now, facts.thresholds.keep_history, self.findings());
        if logbook != *self.logbook {
            self.logbook = Arc::new(logbook);
        }
    }
}
