//! What went wrong and has ended.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Finding;
use crate::{
    fabric::{Moment, Now, Severity, Text},
    units,
};

/// One spell of a finding, or a drop that was over too soon to become one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    /// The finding in its last words, with the worst severity that it had. The spell began at `first_seen`.
    pub finding: Finding,
    /// `None` while the finding is open.
    pub closed: Option<Timestamp>,
    /// A benign cause or a cure that was seen, such as `gpu08 restarted`.
    pub excuse: Option<Text>,
    /// What was lost never came back. It was forgotten, which ended the finding.
    #[serde(default)]
    pub is_still_gone: bool,
    /// The excuse is a repair, so the fault was real.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_repaired: bool,
    /// The start of the time in which nobody looked, if it was first seen after such a time.
    #[serde(skip)]
    pub began_after: Option<Timestamp>,
    /// This is the first `check` of the whole fabric by this user to tell of it.
    #[serde(skip)]
    pub is_unreported: bool,
}

impl Incident {
    pub fn new(finding: Finding, closed: Option<Timestamp>) -> Self {
        Self {
            finding,
            closed,
            excuse: None,
            is_still_gone: false,
            is_repaired: false,
            began_after: None,
            is_unreported: false,
        }
    }

    pub fn earliest_start(&self) -> Timestamp {
        self.began_after.unwrap_or(self.finding.first_seen)
    }

    /// What happened, and its excuse, without the times.
    pub fn line(&self) -> String {
        match &self.excuse {
            _ if self.is_still_gone => format!("{} (still gone, and no longer watched)", self.finding.text),
            Some(excuse) => format!("{} ({excuse})", self.finding.text),
            None => self.finding.text.to_string(),
        }
    }

    /// Whether any of the incident lies at or after `time`.
    pub fn lasted_until(&self, time: Timestamp) -> bool {
        self.closed.is_none_or(|closed| closed >= time)
    }

    /// Whether this run saw any of the incident.
    pub fn is_of_run(&self, now: Now) -> bool {
        self.finding.last_seen >= now.wall_at(Moment::START)
    }

    /// Whether a benign cause was seen, such as a restart or planned maintenance.
    pub fn is_harmless(&self) -> bool {
        self.excuse.is_some() && !self.is_repaired
    }

    /// A single drop is within the limits, but a switch that went and returned is not.
    pub fn fails_a_check(&self) -> bool {
        let is_critical = self.finding.severity == Severity::Critical;
        is_critical && self.excuse.is_none() && self.finding.mute.is_none() && !self.is_still_gone
    }

    /// `2026-12-25 10:00:02 to 10:00:07 UTC`.
    pub fn period(&self) -> String {
        match self.closed {
            None => format!("since {}", units::utc(self.finding.first_seen)),
            Some(end) => units::period(self.finding.first_seen, end),
        }
    }
}
