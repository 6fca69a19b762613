//! What the memory knows of a user's own runs, beside what they saw.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use jiff::{SignedDuration, Timestamp};

use super::{Counts, FindingId, Observation, PortId, Text};
use crate::wire::Counter;

/// A run every five minutes for the thirty days that incidents are kept.
const MOST_SPANS: usize = 9000;
/// A restart of the service takes less, and counters bridge it.
const SHORTEST_GAP: Duration = Duration::from_mins(1);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunLog {
    pub watched: Watched,
    /// Of the host that took the look.
    pub boot: Option<Boot>,
    /// How far the clock was behind the look before, if it has not returned since.
    pub clock_set_back: Option<SignedDuration>,
    /// The ends of the recordings that were merged in. One that has not grown since has nothing to add.
    pub taken_in: Vec<Timestamp>,
    /// The critical findings and incidents that the last `check` of the whole fabric told of, each by its id and its
    /// start. `None` in a look that is no user's memory.
    pub reported: Option<Vec<(FindingId, Timestamp)>>,
    /// The errors that rose within the limits, and that no `check` of this user has named yet.
    pub unnamed: BTreeMap<PortId, Counts>,
    /// The worst few ports that held errors at a first look.
    pub undated: BTreeMap<PortId, UndatedTotals>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UndatedTotals {
    pub first_read: Timestamp,
    pub counts: Vec<(Counter, u64)>,
}

/// One start of a host's kernel. While the id stays the same, a change of `time` is a step of the host's clock.
#[derive(Clone, Debug, PartialEq)]
pub struct Boot {
    pub id: Text,
    pub time: Timestamp,
}

impl RunLog {
    pub fn merge(&mut self, older: Self) {
        self.watched.merge(older.watched);
        for (port, totals) in older.undated {
            self.undated.entry(port).or_insert(totals);
        }
        self.clock_set_back = self.clock_set_back.or(older.clock_set_back);
        for end in older.taken_in {
            if !self.taken_in.contains(&end) {
                self.taken_in.push(end);
            }
        }
        if let Some(earlier) = older.reported {
            let reported = self.reported.get_or_insert_default();
            reported.extend(earlier);
            reported.sort();
            reported.dedup();
        }
    }
}

/// The times in which the whole fabric was watched, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Watched(pub Vec<Range<Timestamp>>);

impl Watched {
    /// Notes a reading. It continues the latest span, unless a sweep is missing and more than a minute has passed.
    pub fn add(&mut self, time: Timestamp, sweep_period: Duration) {
        let longest_pause = SHORTEST_GAP.max(sweep_period.saturating_mul(2));
        match self.0.last_mut() {
            Some(last) if time >= last.end && time.duration_since(last.end).unsigned_abs() <= longest_pause => {
                last.end = time;
            }
            _ => self.0.push(time..time),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
        self.0.sort_by_key(|span| span.start);
        self.0.dedup_by(|later, earlier| {
            let overlaps = later.start <= earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        self.0.drain(..self.0.len().saturating_sub(MOST_SPANS));
    }

    /// The times of over a minute between `from` and `to` that no span covers. With no `from`, it counts from the first.
    pub fn gaps(&self, from: Option<Timestamp>, to: Timestamp) -> Vec<Range<Timestamp>> {
        let from = from.or(self.0.first().map(|span| span.start)).unwrap_or(to);
        let starts = [Timestamp::MIN].into_iter().chain(self.0.iter().map(|span| span.end));
        let ends = self.0.iter().map(|span| span.start).chain([Timestamp::MAX]);
        let mut gaps = Vec::new();
        for (start, end) in starts.zip(ends) {
            let gap = start.max(from)..end.min(to);
            let is_between_spans = start > Timestamp::MIN && end < Timestamp::MAX;
            // Any part of a long gap was not watched, however short a time is asked about.
            let length = if is_between_spans { end.duration_since(start) } else { gap.end.duration_since(gap.start) };
            if gap.start < gap.end && length.unsigned_abs() > SHORTEST_GAP {
                gaps.push(gap);
            }
        }
        gaps
    }

    /// If what was first seen at `time` may have come in a gap, gives the start of that gap.
    pub fn gap_before(&self, time: Timestamp) -> Option<Timestamp> {
        /// What a run's first sweep finds is dated within moments of that sweep's end.
        const FIRST_FINDINGS: SignedDuration = SignedDuration::from_secs(5);
        let next = self.0.partition_point(|span| time.duration_since(span.start) > FIRST_FINDINGS);
        let before = self.0.get(next.checked_sub(1)?)?;
        if time > before.end { Some(before.end) } else { None }
    }
}

impl Observation {
    /// The time from one sweep to the next.
    pub fn sweep_period(&self) -> Duration {
        self.origin.interval.max(self.sweep.unwrap_or_default().period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(minute: i64) -> Timestamp {
        Timestamp::from_second(60 * minute).unwrap()
    }

    #[test]
    fn a_gap_is_any_minute_of_the_span_that_no_run_covers() {
        let watched = Watched(vec![minute(10)..minute(20), minute(21)..minute(30), minute(40)..minute(50)]);
        let gaps = |from: Option<i64>, to| -> Vec<_> {
            let gaps = watched.gaps(from.map(minute), minute(to));
            gaps.iter().map(|gap| (gap.start.as_second() / 60, gap.end.as_second() / 60)).collect()
        };
        assert_eq!(gaps(None, 50), [(30, 40)]);
        assert_eq!(gaps(Some(0), 60), [(0, 10), (30, 40), (50, 60)]);
        assert_eq!(gaps(Some(32), 33), [(32, 33)]);
        assert_eq!(gaps(Some(12), 28), []);
        let before = [10, 15, 35, 40, 45].map(|time| watched.gap_before(minute(time)));
        assert_eq!(before, [None, None, Some(minute(30)), Some(minute(30)), None]);
    }
}
