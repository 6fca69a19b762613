//! One counter's recent rises on one port, in bounded room.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::signal::restored;
use crate::{
    fabric::Severity,
    health::{
        thresholds::Limits,
        time::{self, Span, between},
    },
};

/// A rise, or several neighbours that were merged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatedRise {
    pub span: Span,
    pub count: u64,
    /// The worst limit that this rise took the series past, until the link is seen to heal.
    tripped: Option<Severity>,
    /// What has been seen of the link since this rise passed a limit.
    #[serde(default, skip_serializing_if = "Calm::is_zero")]
    calm: Calm,
    /// The rise belongs to a finding that has closed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    healed: bool,
    /// The rise was entered by an earlier run.
    #[serde(skip, default = "restored")]
    restored: bool,
}

/// For how long a link was read and passed no limit, and for how much of that time it carried traffic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calm {
    pub read: Duration,
    pub busy: Duration,
}

impl Calm {
    fn is_zero(&self) -> bool {
        self.read.is_zero()
    }
}

/// The reading up to which a link's calm has been added up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub at: Timestamp,
    /// The total of the series' own counter.
    pub total: Option<u64>,
    /// The total of PortRcvData.
    pub received: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// The rises, oldest first.
    entries: Vec<DatedRise>,
    /// Kept only while a limit is passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
    /// When the link was last seen to heal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healed_at: Option<Timestamp>,
}

impl Series {
    /// Beyond this, old entries merge: recent rises keep their exact times.
    const MOST_ENTRIES: usize = 24;

    pub fn record(&mut self, span: Span, count: u64, limits: Limits) {
        self.entries.push(DatedRise {
            span,
            count,
            tripped: None,
            calm: Calm::default(),
            healed: false,
            restored: false,
        });
        for (severity, limit) in limits.iter() {
            if self.within(limit.window, span.to, limits) > limit.count as f64 {
                self.trip(severity);
            }
        }
        if self.entries.len() > Self::MOST_ENTRIES {
            self.merge_one(span.to);
        }
    }

    /// Adds the rises of another observer that lie wholly before or after all of these.
    pub fn add_missing(&mut self, other: &Self) {
        let known = self.span();
        let is_missing = |entry: &&DatedRise| entry.span.to <= known.from || entry.span.from >= known.to;
        let missing: Vec<_> = other
            .entries
            .iter()
            .filter(is_missing)
            .filter(|entry| self.entries.iter().all(|known| known.span != entry.span))
            .copied()
            .collect();
        self.entries.extend(missing);
        self.entries.sort_by_key(|entry| entry.span.to);
        if self.severity().is_some() {
            self.checkpoint = self.checkpoint.or(other.checkpoint);
        }
    }

    /// Marks the latest rise as at least this bad.
    pub fn trip(&mut self, severity: Severity) {
        if let Some(latest) = self.entries.last_mut() {
            latest.tripped = latest.tripped.max(Some(severity));
        }
    }

    /// The count in a window that ends now. A rise that lies partly before it counts in proportion, so nothing is
    /// ever scaled up. The rises of a closed finding use up the mildest limit at most: they still count, since more
    /// errors must never give a better answer, but a stray error after them is not critical.
    fn within(&self, window: Duration, now: Timestamp, limits: Limits) -> f64 {
        let (mut healed, mut others) = (0.0, 0.0);
        for entry in &self.entries {
            let share = match window.checked_sub(between(entry.span.to, now)) {
                None | Some(Duration::ZERO) => 0.0,
                Some(inside) if inside >= entry.span.length() => 1.0,
                Some(inside) => inside.div_duration_f64(entry.span.length()),
            };
            let sum = if entry.healed { &mut healed } else { &mut others };
            *sum += share * entry.count as f64;
        }
        others + limits.iter().next().map_or(0.0, |(_, mildest)| f64::min(healed, mildest.count as f64))
    }

    /// What rose while nobody watched, by the looks within `window` of now. It may all have come at once.
    pub fn unwatched_total(&self, window: Duration, now: Timestamp) -> u64 {
        let unwatched = self.entries.iter().filter(|entry| !entry.span.watched && !entry.healed);
        let recent = unwatched.filter(|entry| between(entry.span.to, now) < window);
        recent.fold(0, |total, entry| total.saturating_add(entry.count))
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
            earlier.healed &= later.healed;
            earlier.restored |= later.restored;
            if later.tripped >= earlier.tripped {
                earlier.tripped = later.tripped;
                earlier.calm = later.calm;
            }
        }
    }

    /// Removes the latest rise, if it was read within `span` and none before it passed a limit.
    pub fn take_lone_burst(&mut self, span: Span) -> Option<DatedRise> {
        let (latest, earlier) = self.entries.split_last()?;
        let is_lone = earlier.iter().all(|entry| entry.tripped.is_none());
        let is_within = latest.span.watched && (span.from..=span.to).contains(&latest.span.to);
        if is_lone && is_within { self.entries.pop() } else { None }
    }

    /// Removes what this run has entered for the time before it began.
    pub fn take_unwatched(&mut self) -> Vec<DatedRise> {
        self.entries.extract_if(.., |entry| !entry.span.watched && !entry.restored).collect()
    }

    pub fn forget_until(&mut self, time: Timestamp) {
        self.entries.retain(|entry| entry.span.to > time);
    }

    /// Forgets the rises that no limit reaches back to. While a limit is passed, time stands still at the latest rise
    /// that passed one, and a worse rise before it stays too.
    pub fn expire(&mut self, now: Timestamp, kept_for: Duration) {
        let now = self.latest_breach().unwrap_or(now);
        let mut worst_later = None;
        for index in (0..self.entries.len()).rev() {
            let entry = self.entries[index];
            if between(entry.span.to, now) >= kept_for && entry.tripped <= worst_later {
                self.entries.remove(index);
            }
            worst_later = worst_later.max(entry.tripped);
        }
    }

    /// Credits the rises up to `since` with what has been seen of the link since then.
    pub fn add_calm(&mut self, since: Timestamp, calm: Calm) {
        for entry in self.entries.iter_mut().filter(|entry| entry.tripped.is_some() && entry.span.to <= since) {
            entry.calm.read = entry.calm.read.saturating_add(calm.read);
            entry.calm.busy = entry.calm.busy.saturating_add(calm.busy);
        }
    }

    /// Clears each passed limit for which `healed_at`, given the time of its rise and the calm since, gives a time.
    pub fn heal(&mut self, healed_at: impl Fn(Timestamp, Calm) -> Option<Timestamp>) {
        let mut last_healed = None;
        for (index, entry) in self.entries.iter_mut().enumerate() {
            if entry.tripped.is_some()
                && let Some(time) = healed_at(entry.span.to, entry.calm)
            {
                entry.tripped = None;
                entry.calm = Calm::default();
                last_healed = Some((index, time));
            }
        }
        if let Some((last, time)) = last_healed
            && self.severity().is_none()
        {
            for entry in &mut self.entries[..=last] {
                entry.healed = true;
            }
            self.checkpoint = None;
            self.healed_at = Some(time);
        }
    }

    pub fn shift(&mut self, step: SignedDuration) {
        for entry in &mut self.entries {
            entry.span.shift(step);
        }
        if let Some(checkpoint) = &mut self.checkpoint {
            time::shift(&mut checkpoint.at, step);
        }
    }

    /// The worst limit that was passed, and that the link has not been seen to heal from.
    pub fn severity(&self) -> Option<Severity> {
        self.entries.iter().filter_map(|entry| entry.tripped).max()
    }

    fn latest_breach(&self) -> Option<Timestamp> {
        self.entries.iter().rfind(|entry| entry.tripped.is_some()).map(|entry| entry.span.to)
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
        Self { entries: self.entries[first..].to_vec(), ..Self::default() }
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
        series.heal(|rose, _| Some(rose + QUIET).filter(|&healed| healed <= at(seconds.start)));
        series.expire(at(seconds.end), Duration::from_hours(1));
        series.record(Span { from: at(seconds.start), to: at(seconds.end), watched: true }, count, limits);
        series.severity()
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
    fn a_stray_error_soon_after_a_closed_finding_is_a_warning_and_a_later_one_is_nothing() {
        let series = &mut Series::default();
        assert_eq!(rise(series, Counter::SymbolErrorCounter, 0..2, 500), Some(Severity::Critical));
        assert_eq!(rise(series, Counter::SymbolErrorCounter, 1000..1002, 1), Some(Severity::Warning));
        assert_eq!(rise(series, Counter::SymbolErrorCounter, 3700..3702, 1), None);
    }

    #[test]
    fn a_week_of_rises_takes_bounded_room_and_keeps_the_window_true() {
        let series = &mut Series::default();
        for second in (0..7 * 86_400).step_by(10) {
            rise(series, Counter::SymbolErrorCounter, second..second + 10, 1);
            assert!(series.entries.len() <= Series::MOST_ENTRIES);
        }
        assert_eq!(series.within(Duration::from_secs(3600), series.span().to, Limits::default()).round(), 360.0);
        assert!(series.span().length() < Duration::from_secs(7200), "{:?}", series.span());
    }
}
