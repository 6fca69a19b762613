//! Evidence is dated by wall time, so that it outlives the run. Its ages must still follow the monotonic clock.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::fabric::{Moment, Now};

/// A smaller disagreement between the two clocks is jitter, or a slew that has yet to add up.
const LEAST_STEP: SignedDuration = SignedDuration::from_secs(1);

/// The links of a device that goes or returns are not all seen to change at once, but within this time.
pub const GROUPING_TIME: Duration = Duration::from_millis(1500);

/// Gives each moment of the run its wall time.
#[derive(Clone, Copy, Default)]
pub struct Dating {
    /// The wall time of [`Moment::START`].
    start: Option<Timestamp>,
}

impl Dating {
    /// If the wall clock has been set, gives the step by which every stored time must move to keep its age.
    pub fn follow(&mut self, now: Now) -> Option<SignedDuration> {
        let start = now.wall_at(Moment::START);
        let step = start.duration_since(*self.start.get_or_insert(start));
        if step.abs() < LEAST_STEP {
            return None;
        }
        self.start = Some(start);
        Some(step)
    }

    pub fn date(self, moment: Moment) -> Timestamp {
        after(self.start.unwrap_or_default(), moment.since(Moment::START))
    }
}

/// The time between two readings. Whatever rose, rose somewhere in it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub from: Timestamp,
    pub to: Timestamp,
    /// False if the span began with a baseline or an earlier run.
    pub watched: bool,
}

impl Span {
    pub fn instant(time: Timestamp) -> Self {
        Self { from: time, to: time, watched: true }
    }

    pub fn length(self) -> Duration {
        between(self.from, self.to)
    }

    pub fn joined(self, other: Self) -> Self {
        Self { from: self.from.min(other.from), to: self.to.max(other.to), watched: self.watched && other.watched }
    }

    pub fn shift(&mut self, step: SignedDuration) {
        shift(&mut self.from, step);
        shift(&mut self.to, step);
    }
}

/// The time between two times, or zero if `earlier` is the later one.
pub fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}

pub fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

pub fn shift(time: &mut Timestamp, step: SignedDuration) {
    *time = time.checked_add(step).unwrap_or(*time);
}
