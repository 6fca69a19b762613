//! Until one node has given a register, only a few are asked, and if they ignore us nobody else is.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    fabric::{Event, EventKind, Severity, physical::Reception},
    units,
    wire::Guid,
};

/// More than the two ends of one bad link.
const MOST_IGNORING: usize = 3;
/// Where an earlier run was answered, it takes more to show that the fabric has changed.
const MOST_IGNORING_AFTER_AN_ANSWER: usize = 32;
const PAUSE: Duration = Duration::from_hours(24);

pub struct Trial {
    pub reception: Reception,
    /// Whether a node has given a register in this run.
    is_passed: bool,
    has_warned: bool,
}

impl Trial {
    pub fn new(reception: Reception) -> Self {
        Self { reception, is_passed: false, has_warned: false }
    }

    pub fn has_stopped(&self) -> bool {
        self.reception.stopped.is_some()
    }

    /// How many nodes may be asked at once.
    pub fn room(&self) -> usize {
        if self.is_passed {
            usize::MAX
        } else if self.has_stopped() {
            0
        } else {
            self.most_ignoring().saturating_sub(self.reception.ignored_by.len()).max(1)
        }
    }

    pub fn on_register(&mut self) {
        self.is_passed = true;
        self.reception.has_answered = true;
        self.reception.ignored_by.clear();
        self.reception.stopped = None;
    }

    pub fn on_ignored(&mut self, now: Timestamp, node: Guid) {
        if self.is_passed {
            return;
        }
        self.reception.ignored_by.insert(node);
        if self.reception.ignored_by.len() >= self.most_ignoring() {
            self.reception.stopped = Some(now);
            self.reception.has_answered = false;
        }
    }

    /// Begins again after the pause, or with other keys. True if it did.
    pub fn renew(&mut self, now: Timestamp, key_checksum: u16) -> bool {
        // A stop that lies in the future was dated by a wrong clock.
        let has_rested = |stopped: Timestamp| now.duration_since(stopped).unsigned_abs() >= PAUSE;
        if key_checksum == self.reception.key_checksum && !self.reception.stopped.is_some_and(has_rested) {
            return false;
        }
        let has_answered = self.reception.has_answered;
        *self = Self::new(Reception { has_answered, key_checksum, ..Reception::default() });
        true
    }

    /// Once for each stop.
    pub fn take_warning(&mut self, now: Timestamp) -> Option<Event> {
        let stopped = self.reception.stopped?;
        if std::mem::replace(&mut self.has_warned, true) {
            return None;
        }
        let text = format!(
            "No module or firmware is read: the first {} ignored every vendor request, as they would without the right \
             VS_Key. Let fabrictop read the SM's guid2vskey. It asks again when those keys change, or after {}",
            units::plural(self.reception.ignored_by.len(), "node"),
            units::duration(PAUSE.saturating_sub(now.duration_since(stopped).unsigned_abs())),
        );
        Some(Event::new(now, Severity::Warning, EventKind::Monitor, None, text))
    }

    fn most_ignoring(&self) -> usize {
        if self.reception.has_answered { MOST_IGNORING_AFTER_AN_ANSWER } else { MOST_IGNORING }
    }
}
