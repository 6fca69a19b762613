//! Which changes the command is run for next, so that a storm is bounded and nothing is left out.

use std::{cmp::Reverse, time::Duration};

use rustc_hash::FxHashMap;

use crate::{
    fabric::{FindingId, Moment, Severity},
    health::{Change, Finding, FindingChange},
};

/// So many runs may follow each other at once. After those there is one in each `SPACING`.
const BURST: u32 = 20;
const SPACING: Duration = Duration::from_secs(6);
/// Behind a slow command, what has waited this long is summed up with all that came after it.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// In a storm, up to so many critical faults still get a run each.
const MOST_CRITICAL_RUNS: usize = 3;
/// The pause after a failure. It doubles with each further one.
const FIRST_RETRY: Duration = Duration::from_secs(15);
const LONGEST_RETRY: Duration = Duration::from_mins(15);
/// News of a finding that has closed is of no use to a pager after this long.
pub const STALE: Duration = Duration::from_hours(24);

#[derive(Default)]
pub struct Queue {
    /// For each finding its changes, oldest first. They are told in that order.
    waiting: FxHashMap<FindingId, Vec<Waiting>>,
    pushed: u64,
    /// When the runs so far would have ended, had they come at one in each `SPACING`.
    paced_until: Moment,
}

pub struct Waiting {
    pub change: FindingChange,
    pub failures: u32,
    /// Its place among all changes.
    serial: u64,
    came: Moment,
    due: Moment,
}

impl Waiting {
    fn is_critical(&self) -> bool {
        self.change.event.severity == Severity::Critical
    }
}

impl Queue {
    pub fn push(&mut self, now: Moment, change: FindingChange) {
        let changes = self.waiting.entry(change.finding.id.clone()).or_default();
        // Newer news replaces what could not be delivered, but a critical fault is told even if it is over.
        if changes.first().is_some_and(|first| first.failures > 0) {
            changes.retain(Waiting::is_critical);
            changes.truncate(1);
        }
        self.pushed += 1;
        changes.push(Waiting { change, failures: 0, serial: self.pushed, came: now, due: now });
    }

    /// How long until [`Self::take`] gives something; `None` if nothing waits.
    pub fn delay(&self, now: Moment) -> Option<Duration> {
        let due = self.waiting.values().map(|changes| changes[0].due).min()?;
        Some(due.since(now).max(SPACING.saturating_sub(self.credit(now))))
    }

    /// What the next run is for: the most urgent change, or all that are due if there are no runs to spare.
    pub fn take(&mut self, now: Moment) -> Vec<Waiting> {
        if self.delay(now) != Some(Duration::ZERO) {
            return Vec::new();
        }
        let due = || self.waiting.iter().filter(|(_, changes)| changes[0].due <= now);
        let is_last_run = self.credit(now) < 2 * SPACING;
        let is_late = due().any(|(_, changes)| now.since(changes[0].due) >= LONGEST_WAIT);
        let critical = due().filter(|(_, changes)| changes.iter().any(Waiting::is_critical)).count();
        let must_sum_up = (is_last_run || is_late) && !(1..=MOST_CRITICAL_RUNS).contains(&critical);
        let worst = |changes: &[Waiting]| changes.iter().map(|waiting| waiting.change.event.severity).max();
        let urgent = due().min_by_key(|(_, changes)| (Reverse(worst(changes)), changes[0].serial));
        let urgent = urgent.map(|(id, _)| id.clone());
        self.paced_until = self.paced_until.max(now) + SPACING;

        let mut batch = Vec::new();
        for (id, changes) in &mut self.waiting {
            if must_sum_up && changes[0].due <= now {
                batch.append(changes);
            } else if Some(id) == urgent.as_ref() {
                batch.push(changes.remove(0));
            }
        }
        self.waiting.retain(|_, changes| !changes.is_empty());
        batch.sort_by_key(|waiting| waiting.serial);
        batch
    }

    /// Takes back what the command failed on, to be tried again later.
    pub fn put_back(&mut self, now: Moment, batch: Vec<Waiting>) {
        for mut waiting in batch.into_iter().rev() {
            waiting.due = now + (FIRST_RETRY * (1 << waiting.failures.min(16))).min(LONGEST_RETRY);
            waiting.failures += 1;
            self.waiting.entry(waiting.change.finding.id.clone()).or_default().insert(0, waiting);
        }
        let is_stale = |last: &Waiting| last.change.change == Change::Closed && now.since(last.came) >= STALE;
        self.waiting.retain(|_, changes| !changes.last().is_some_and(is_stale));
    }

    pub fn critical_findings(&self) -> Vec<Finding> {
        let critical = self.waiting.values().filter_map(|changes| changes.iter().find(|waiting| waiting.is_critical()));
        critical.map(|waiting| waiting.change.finding.clone()).collect()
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
            replaces: Vec::new(),
            has_died: false,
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
        let order = [(); 3].map(|()| queue.take(Moment::START)[0].change.finding.severity);
        assert_eq!(order, [Severity::Info, Severity::Critical, Severity::Warning]);
    }
}
