//! A job's time, and the times around its end that bear on why it ended.

use std::{ops::Range, time::Duration};

use jiff::Timestamp;

use crate::{fabric::Watched, health::time::after};

/// NCCL waits ten minutes for a peer by default, and the job then takes a while to end.
const LAST_MINUTES: Duration = Duration::from_mins(15);
/// A fault is dated by the sweep that finds it, and the service sweeps every half minute.
pub const SWEEP: Duration = Duration::from_secs(30);
/// What shows this soon after the end may have begun before it.
const AFTERMATH: Duration = Duration::from_mins(5);
/// Schedulers give whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct JobTime {
    pub start: Timestamp,
    /// The present, if it still runs.
    pub end: Timestamp,
    pub is_running: bool,
}

impl JobTime {
    pub fn new(start: Timestamp, end: Option<Timestamp>, now: Timestamp) -> Self {
        Self { start, end: end.unwrap_or(now).max(start), is_running: end.is_none() }
    }

    /// The time in which a fault is a likely cause of the end.
    pub fn last_minutes(self) -> Range<Timestamp> {
        self.start.max(self.end.checked_sub(LAST_MINUTES).unwrap_or(self.start))..after(self.end, SWEEP)
    }

    pub fn end_of_aftermath(self) -> Timestamp {
        after(self.end, AFTERMATH)
    }

    /// The parts of it that nothing watched. Counters bridge a short pause, but not the time before the first reading
    /// or after the last. A job that runs is always a little ahead of the last.
    pub fn unwatched(self, watched: &Watched) -> Vec<Range<Timestamp>> {
        let whole = self.start..self.end.max(after(self.start, Duration::from_millis(1)));
        let (Some(first), Some(last)) = (watched.0.first(), watched.0.last()) else { return vec![whole] };
        if whole.end <= first.start || last.end <= whole.start {
            return vec![whole];
        }
        let mut gaps = watched.gaps(Some(whole.start.max(first.start)), whole.end);
        if after(whole.start, ROUNDING) < first.start {
            gaps.insert(0, whole.start..first.start);
        }
        if !self.is_running && last.end < whole.end && gaps.last().is_none_or(|gap| gap.end < whole.end) {
            gaps.push(last.end..whole.end);
        }
        gaps
    }
}
