//! One counter's recent rises on one port, in bounded room.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    fabric::Severity,
    health::{
        thresholds::Limits,
        time::{Span, between},
    },
};

/// A rise, or several neighbours that were merged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatedRise {
    pub span: Span,
    pub count: u64,
    /// The worst limit that this rise took the series past.
    tripped: Option<Severity>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// The rises, oldest first.
    entries: Vec<DatedRise>,
}

impl Series {
    /// Beyond this, old entries merge: recent rises keep their exact times.
    const MOST_ENTRIES: usize = 24;

    pub fn record(&mut self, span: Span, count: u64, limits: Limits) {
        self.entries.push(DatedRise { span, count, tripped: None });
        let passed = limits.iter().rfind(|(_, limit)| self.within(limit.window, span.to) > limit.count as f64);
        if let Some((severity, _)) = passed {
            self.trip(severity);
        }
        if self.entries.len() > Self::MOST_ENTRIES {
            self.merge_one(span.to);
        }
    }

    /// Marks the latest rise as at least this bad.
    pub fn trip(&mut self, severity: Severity) {
        if let Some(latest) = self.entries.last_mut() {
            latest.tripped = latest.tripped.max(Some(severity));
        }
    }

    /// A rise that lies partly before the window counts in proportion, so nothing is ever scaled up.
    fn within(&self, window: Duration, now: Timestamp) -> f64 {
        let share = |span: Span| match window.checked_sub(between(span.to, now)) {
            None | Some(Duration::ZERO) => 0.0,
            Some(inside) if inside >= span.length() => 1.0,
            Some(inside) => inside.div_duration_f64(span.length()),
        };
        let shares = self.entries.iter().rev().map(|entry| (entry.count as f64, share(entry.span)));
        shares.take_while(|&(_, share)| share > 0.0).map(|(count, share)| count * share).sum()
    }

    /// Joins the two neighbours whose joint span is the smallest for its age.
    fn merge_one(&mut self, now: Timestamp) {
        let blur = |first: usize| {
            let joint = self.entries[first].span.joined(self.entries[first + 1].span);
            joint.length().as_secs_f64() / (1.0 + between(joint.from, now).as_secs_f64())
        };
        let blurs = (0..self.entries.len() - 2).map(|first| (first, blur(first)));
        if let Some((first, _)) = blurs.min_by(|a, b| a.1.total_cmp(&b.1)) {
            let later = self.entries.remove(first + 1);
            let earlier = &mut self.entries[first];
            earlier.span = earlier.span.joined(later.span);
            earlier.count = earlier.count.saturating_add(later.count);
            earlier.tripped = earlier.tripped.max(later.tripped);
        }
    }

    /// Removes the latest rise, if it was read within `span` and none before it passed a limit.
    pub fn take_lone_burst(&mut self, span: Span) -> Option<DatedRise> {
        let (latest, earlier) = self.entries.split_last()?;
        let is_lone = earlier.iter().all(|entry| entry.tripped.is_none());
        let is_within = latest.span.watched && (span.from..=span.to).contains(&latest.span.to);
        if is_lone && is_within { self.entries.pop() } else { None }
    }

    pub fn forget_until(&mut self, time: Timestamp) {
        self.entries.retain(|entry| entry.span.to > time);
    }

    /// When a finding's quiet time is up its evidence goes too, so that one stray error cannot reopen it.
    pub fn expire(&mut self, now: Timestamp, quiet: Duration, limits: Limits) {
        let last_tripped = self.entries.iter().rposition(|entry| entry.tripped.is_some());
        if let Some(last) = last_tripped
            && between(self.entries[last].span.to, now) >= quiet
        {
            self.entries.drain(..=last);
        }
        let longest = limits.iter().map(|(_, limit)| limit.window).fold(quiet, Duration::max);
        self.entries.retain(|entry| between(entry.span.to, now) < longest);
    }

    pub fn shift(&mut self, step: SignedDuration) {
        for entry in &mut self.entries {
            entry.span.shift(step);
        }
    }

    /// The worst limit passed within the quiet time.
    pub fn severity(&self, now: Timestamp, quiet: Duration) -> Option<Severity> {
        let recent = self.entries.iter().filter(|entry| between(entry.span.to, now) < quiet);
        recent.filter_map(|entry| entry.tripped).max()
    }

    /// The rises, oldest first.
    pub fn entries(&self) -> &[DatedRise] {
        &self.entries
    }

    pub fn total(&self) -> u64 {
        self.entries.iter().fold(0, |total, entry| total.saturating_add(entry.count))
    }

    /// The time in which `total` came about.
    pub fn span(&self) -> Span {
        let spans = self.entries.iter().map(|entry| entry.span);
        spans.reduce(Span::joined).unwrap_or(Span::instant(Timestamp::UNIX_EPOCH))
    }

    /// The rises since the last time that nobody watched.
    pub fn watched_part(&self) -> Self {
        let first = self.entries.iter().rposition(|entry| !entry.span.watched).map_or(0, |last| last + 1);
        Self { entries: self.entries[first..].to_vec() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{health::Thresholds, wire::Counter};

    const QUIET: Duration = Duration::from_secs(900);

    fn at(second: u64) -> Timestamp {
        Timestamp::UNIX_EPOCH + Duration::from_secs(second)
    }

    fn rise(series: &mut Series, counter: Counter, seconds: std::ops::Range<u64>, count: u64) -> Option<Severity> {
        let limits = Thresholds::default().limits(counter);
        series.expire(at(seconds.end), QUIET, limits);
        series.record(Span { from: at(seconds.start), to: at(seconds.end), watched: true }, count, limits);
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
        assert_eq!(series.within(Duration::from_secs(3600), series.span().to).round(), 360.0);
        assert!(series.span().length() < Duration::from_secs(7200), "{:?}", series.span());
    }
}
