//! One counter's recent rises on one port, in bounded room.

use std::time::Duration;

use super::Limits;
use crate::fabric::{Moment, Severity};

/// A rise that came about at some time between two readings.
#[derive(Clone, Copy, Debug)]
struct Entry {
    from: Moment,
    to: Moment,
    count: u64,
    /// The worst limit that it took the series past.
    tripped: Option<Severity>,
}

#[derive(Clone, Debug, Default)]
pub struct Series {
    /// Oldest first.
    entries: Vec<Entry>,
}

impl Series {
    /// Beyond this, old entries merge: recent rises keep their exact times.
    const MOST_ENTRIES: usize = 24;

    pub fn record(&mut self, from: Moment, to: Moment, count: u64, limits: Limits) {
        self.entries.push(Entry { from, to, count, tripped: None });
        let passed = limits.iter().rfind(|(_, limit)| self.within(limit.window, to) > limit.count as f64);
        self.trip(passed.map(|(severity, _)| severity));
        if self.entries.len() > Self::MOST_ENTRIES {
            self.merge_one(to);
        }
    }

    /// Marks the latest rise as at least this bad.
    pub fn trip(&mut self, severity: Option<Severity>) {
        if let Some(latest) = self.entries.last_mut() {
            latest.tripped = latest.tripped.max(severity);
        }
    }

    /// A rise that lies partly before the window counts in proportion, so nothing is ever scaled up.
    fn within(&self, window: Duration, now: Moment) -> f64 {
        let share = |entry: &Entry| match window.checked_sub(now.since(entry.to)) {
            None | Some(Duration::ZERO) => 0.0,
            Some(inside) if inside >= entry.to.since(entry.from) => 1.0,
            Some(inside) => inside.div_duration_f64(entry.to.since(entry.from)),
        };
        let shares = self.entries.iter().rev().map(|entry| (entry.count as f64, share(entry)));
        shares.take_while(|&(_, share)| share > 0.0).map(|(count, share)| count * share).sum()
    }

    /// Joins the two neighbours whose joint span is the smallest for its age.
    fn merge_one(&mut self, now: Moment) {
        let blur = |first: usize| {
            let (from, to) = (self.entries[first].from, self.entries[first + 1].to);
            to.since(from).as_secs_f64() / (1.0 + now.since(from).as_secs_f64())
        };
        let blurs = (0..self.entries.len() - 2).map(|first| (first, blur(first)));
        if let Some((first, _)) = blurs.min_by(|a, b| a.1.total_cmp(&b.1)) {
            let (later, earlier) = (self.entries.remove(first + 1), &mut self.entries[first]);
            earlier.to = later.to;
            earlier.count = earlier.count.saturating_add(later.count);
            earlier.tripped = earlier.tripped.max(later.tripped);
        }
    }

    pub fn forget_latest(&mut self, span: Duration, now: Moment) {
        self.entries.retain(|entry| now.since(entry.to) > span);
    }

    /// When a finding's quiet time is up its evidence goes too, so that one stray error cannot reopen it.
    pub fn expire(&mut self, now: Moment, quiet: Duration, limits: Limits) {
        let kept = limits.iter().map(|(_, limit)| limit.window).fold(quiet, Duration::max);
        let spent = self.entries.iter().rposition(|entry| entry.tripped.is_some());
        if let Some(spent) = spent.filter(|&spent| now.since(self.entries[spent].to) >= quiet) {
            self.entries.drain(..=spent);
        }
        self.entries.retain(|entry| now.since(entry.to) < kept);
    }

    /// The worst limit passed within the quiet time.
    pub fn severity(&self, now: Moment, quiet: Duration) -> Option<Severity> {
        self.entries.iter().filter(|entry| now.since(entry.to) < quiet).filter_map(|entry| entry.tripped).max()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn total(&self) -> u64 {
        self.entries.iter().fold(0, |total, entry| total.saturating_add(entry.count))
    }

    pub fn latest(&self) -> Moment {
        self.entries.last().map_or(Moment::START, |entry| entry.to)
    }

    /// The time over which `total` came about.
    pub fn span(&self) -> Duration {
        self.entries.first().map_or(Duration::ZERO, |first| self.latest().since(first.from))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{health::Thresholds, wire::Counter};

    const QUIET: Duration = Duration::from_secs(900);

    fn at(second: u64) -> Moment {
        Moment::START + Duration::from_secs(second)
    }

    fn rise(series: &mut Series, counter: Counter, seconds: std::ops::Range<u64>, count: u64) -> Option<Severity> {
        let limits = Thresholds::default().limits(counter);
        series.expire(at(seconds.end), QUIET, limits);
        series.record(at(seconds.start), at(seconds.end), count, limits);
        series.severity(at(seconds.end), QUIET)
    }

    #[test]
    fn a_count_is_never_scaled_up_and_a_burst_trips_at_once() {
        let first = |count| rise(&mut Series::default(), Counter::SymbolErrorCounter, 0..2, count);
        let (warning, critical) = (Some(Severity::Warning), Some(Severity::Critical));
        assert_eq!([1, 10, 11, 120, 121].map(first), [None, None, warning, warning, critical]);
    }

    #[test]
    fn a_rise_over_a_long_interval_is_spread_over_it() {
        let discards = |seconds| rise(&mut Series::default(), Counter::PortXmitDiscards, 0..seconds, 2000);
        assert_eq!([2, 30].map(discards), [Some(Severity::Warning), None]);
    }

    #[test]
    fn a_stray_error_does_not_reopen_what_has_closed() {
        let series = &mut Series::default();
        assert_eq!(rise(series, Counter::SymbolErrorCounter, 0..2, 500), Some(Severity::Critical));
        assert_eq!(rise(series, Counter::SymbolErrorCounter, 1000..1002, 1), None);
    }

    #[test]
    fn a_week_of_rises_takes_bounded_room_and_keeps_the_window_true() {
        let series = &mut Series::default();
        for second in (0..7 * 86_400).step_by(10) {
            rise(series, Counter::SymbolErrorCounter, second..second + 10, 1);
            assert!(series.entries.len() <= Series::MOST_ENTRIES);
        }
        assert_eq!(series.within(Duration::from_secs(3600), series.latest()).round(), 360.0);
        assert!(series.span() < Duration::from_secs(7200), "{:?}", series.span());
    }
}
