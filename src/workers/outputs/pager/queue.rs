//! Which changes the command is run for next, so that a storm is bounded and nothing is left out.

use std::{cmp::Reverse, time::Duration};

use crate::{fabric::Moment, health::FindingChange};

/// So many runs may follow each other at once. After those there is one in each `SPACING`.
const BURST: u32 = 20;
const SPACING: Duration = Duration::from_secs(6);
/// Behind a slow command, what has waited this long is summed up with all that came after it.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Queue {
    /// Oldest first, each with the time at which it came.
    waiting: Vec<(Moment, FindingChange)>,
    /// When the runs so far would have ended, had they come at one in each `SPACING`.
    paced_until: Moment,
}

impl Queue {
    pub fn push(&mut self, now: Moment, change: FindingChange) {
        self.waiting.push((now, change));
    }

    /// How long until [`Self::take`] gives something; `None` if nothing waits.
    pub fn delay(&self, now: Moment) -> Option<Duration> {
        (!self.waiting.is_empty()).then(|| SPACING.saturating_sub(self.credit(now)))
    }

    /// What the next run is for: the most urgent change, or all of them if there are no runs to spare.
    pub fn take(&mut self, now: Moment) -> Vec<FindingChange> {
        if self.delay(now) != Some(Duration::ZERO) {
            return Vec::new();
        }
        let is_last_run = self.credit(now) < 2 * SPACING;
        self.paced_until = self.paced_until.max(now) + SPACING;
        if is_last_run || now.since(self.waiting[0].0) >= LONGEST_WAIT {
            return self.waiting.drain(..).map(|(_, change)| change).collect();
        }
        let changes = || self.waiting.iter().map(|(_, change)| change);
        let urgent = changes().min_by_key(|change| Reverse(change.event.severity)).map(|change| &change.finding.id);
        // The changes of one finding keep their order.
        let first = changes().position(|change| Some(&change.finding.id) == urgent).unwrap_or(0);
        vec![self.waiting.remove(first).1]
    }

    fn credit(&self, now: Moment) -> Duration {
        (BURST * SPACING).saturating_sub(self.paced_until.since(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fabric::{FindingId, Severity, Text},
        health::{Change, Finding, FindingKind, Snapshot},
    };

    fn change(id: usize, severity: Severity) -> FindingChange {
        let finding = Finding {
            id: FindingId(id.to_string().into()),
            kind: FindingKind::BadLink,
            severity,
            first_seen: Default::default(),
            last_seen: Default::default(),
            ends: Vec::new(),
            hosts: None,
            affected: Vec::new(),
            waiting: Vec::new(),
            summary: Text::default(),
            text: Text::default(),
            evidence: Vec::new(),
            advice: Text::default(),
            mute: None,
        };
        FindingChange::new(Change::Opened, finding, &Snapshot::default())
    }

    /// How many changes each run is for, if 200 come at once.
    fn runs_of_a_storm(each_run: Duration) -> Vec<usize> {
        let (mut queue, mut now) = (Queue::default(), Moment::START);
        (0..200).for_each(|id| queue.push(now, change(id, Severity::Warning)));
        let mut runs = Vec::new();
        while let Some(delay) = queue.delay(now) {
            runs.push(queue.take(now + delay).len());
            now = now + delay + each_run;
        }
        runs
    }

    #[test]
    fn a_storm_ends_in_one_summary_whether_the_command_is_quick_or_slow() {
        assert_eq!(runs_of_a_storm(Duration::ZERO), [vec![1; 19], vec![181]].concat());
        assert_eq!(runs_of_a_storm(Duration::from_secs(30)), [1, 1, 198]);
    }

    #[test]
    fn endless_changes_cost_ten_runs_a_minute_and_none_is_lost() {
        let mut queue = Queue::default();
        let mut runs = Vec::new();
        for second in 0..=600 {
            let now = Moment::START + Duration::from_secs(second);
            queue.push(now, change(0, Severity::Warning));
            runs.extend(Some(queue.take(now).len()).filter(|&changes| changes > 0));
        }
        assert_eq!((runs.len(), runs.iter().sum::<usize>()), (120, 601));
    }

    #[test]
    fn the_worst_goes_first_but_never_before_its_own_opening() {
        let mut queue = Queue::default();
        for (id, severity) in [(1, Severity::Warning), (2, Severity::Info), (2, Severity::Critical)] {
            queue.push(Moment::START, change(id, severity));
        }
        let order = [(); 3].map(|()| queue.take(Moment::START)[0].finding.severity);
        assert_eq!(order, [Severity::Info, Severity::Critical, Severity::Warning]);
    }
}
