//! Which question goes next.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    patrol::Patrol,
    question::{Priority, Question},
    turns::Turns,
};
use crate::{
    engine::subnet::Subnet,
    fabric::{Moment, PortId},
};

/// A storm of traps about one switch costs one look in this time.
const LOOK_SPACING: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(250);
/// After this many, what still does not answer is left to the patrol.
const MOST_RETRIES: u8 = 7;
/// Longer than the last retry's pause, so that only new trouble starts from the first again.
const RETRIES_FORGOTTEN: Duration = Duration::from_secs(600);
const CLEAN_UP_PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Agenda {
    /// By priority.
    queues: [Queue; 3],
    /// The questions of the first discovery pass through here.
    turns: Turns,
    /// The looks that are queued or timed, so that none is there twice.
    pending: FxHashSet<Question>,
    timed: BTreeSet<(Moment, Question)>,
    last_look: FxHashMap<PortId, Moment>,
    retries: FxHashMap<PortId, Retries>,
    next_clean_up: Moment,
    /// Set while nothing but its own pace holds the patrol back.
    patrol_resumes: Option<Moment>,
    pub patrol: Patrol,
}

#[derive(Default)]
struct Queue {
    /// What follows from an answer. It goes first, so that no timeout holds up a look that is under way.
    follow_ups: VecDeque<Question>,
    /// Looks not yet begun. Each starts by asking a node that may be dead.
    looks: VecDeque<Question>,
    in_flight: usize,
}

struct Retries {
    count: u8,
    latest: Moment,
}

impl Queue {
    fn has_work(&self) -> bool {
        !self.follow_ups.is_empty() || !self.looks.is_empty()
    }
}

impl Agenda {
    pub fn follow_up(&mut self, question: Question) {
        self.queue_mut(question.priority).follow_ups.push_back(question);
    }

    pub fn look(&mut self, question: Question) {
        if self.pending.insert(question) {
            self.queue_mut(question.priority).looks.push_back(question);
        }
    }

    /// As [`Self::look`], but not right after another look at the same port.
    pub fn look_spaced(&mut self, now: Moment, question: Question) {
        if self.pending.contains(&question) {
            return;
        }
        let at = self.last_look.get(&question.port).map_or(now, |&last| now.max(last + LOOK_SPACING));
        self.last_look.insert(question.port, at);
        if at == now { self.look(question) } else { self.look_at(at, question) }
    }

    /// Looks again after a pause that grows each time.
    pub fn retry(&mut self, now: Moment, question: Question) {
        let retries = self.retries.entry(question.port).or_insert(Retries { count: 0, latest: now });
        if retries.count < MOST_RETRIES && !self.pending.contains(&question) {
            let at = now + FIRST_RETRY * (1 << retries.count);
            *retries = Retries { count: retries.count + 1, latest: now };
            self.look_at(at, question);
        }
    }

    /// A port that has changed gets quick retries again.
    pub fn restart_retries(&mut self, port: PortId) {
        self.retries.remove(&port);
    }

    pub fn tick(&mut self, now: Moment) {
        self.release(now);
        if now >= self.next_clean_up {
            self.next_clean_up = now + CLEAN_UP_PERIOD;
            self.last_look.retain(|_, last| now.since(*last) < LOOK_SPACING);
            self.retries.retain(|_, retries| now.since(retries.latest) < RETRIES_FORGOTTEN);
        }
    }

    /// Makes every timed look due. False if there was none.
    pub fn release_all(&mut self) -> bool {
        let any = !self.timed.is_empty();
        self.release(Moment::NEVER);
        self.retries.clear();
        any
    }

    /// Whether nothing but the patrol is under way.
    pub fn is_calm(&self) -> bool {
        !self.is_working(Priority::Urgent) && !self.is_working(Priority::Soon) && self.turns.is_idle()
    }

    pub fn is_working(&self, priority: Priority) -> bool {
        self.queue(priority).has_work() || self.queue(priority).in_flight > 0
    }

    pub fn deadline(&self) -> Moment {
        self.patrol_resumes.unwrap_or(Moment::NEVER)
    }

    /// The first discovery has every SMP to itself.
    pub fn next_in_discovery(&mut self) -> Option<Question> {
        while let Some(question) = self.pop(Priority::Urgent).or_else(|| self.pop(Priority::Soon)) {
            self.turns.push(question);
        }
        self.turns.pop()
    }

    /// `window` is how many SMPs may be outstanding in all.
    pub fn next_while_polling(&mut self, now: Moment, subnet: &Subnet, window: usize) -> Option<Question> {
        self.patrol_resumes = None;
        let [urgent, soon, patrol] = self.queues.each_ref().map(|queue| queue.in_flight);
        // Timeouts here must leave the poller a slot to confirm LIDs with.
        if urgent + soon + patrol >= window.saturating_sub(1).max(1) {
            return None;
        }
        if self.queue(Priority::Urgent).has_work() {
            return self.pop(Priority::Urgent);
        }
        // These often wait for a dead node, and then behind each other.
        if soon + patrol >= (window / 4).max(1) {
            return None;
        }
        if patrol == 0 && now < self.patrol.next_smp() {
            self.patrol_resumes = Some(self.patrol.next_smp());
        } else if patrol == 0
            && let Some(question) = self.pop(Priority::Patrol).or_else(|| self.patrol.next_look(now, subnet))
        {
            return Some(question);
        }
        self.pop(Priority::Soon)
    }

    pub fn on_sent(&mut self, now: Moment, question: Question) {
        self.queue_mut(question.priority).in_flight += 1;
        self.turns.on_sent(question);
        self.patrol_resumes = None;
        if question.priority == Priority::Patrol {
            self.patrol.on_sent(now);
        }
    }

    pub fn on_answered(&mut self, question: Question) {
        self.queue_mut(question.priority).in_flight -= 1;
        self.turns.on_answered(question);
    }

    fn pop(&mut self, priority: Priority) -> Option<Question> {
        let queue = self.queue_mut(priority);
        if let Some(follow_up) = queue.follow_ups.pop_front() {
            return Some(follow_up);
        }
        let look = queue.looks.pop_front()?;
        self.pending.remove(&look);
        Some(look)
    }

    fn look_at(&mut self, at: Moment, question: Question) {
        self.pending.insert(question);
        self.timed.insert((at, question));
    }

    fn release(&mut self, now: Moment) {
        while let Some(&(_, question)) = self.timed.first().filter(|(at, _)| *at <= now) {
            self.timed.pop_first();
            self.queue_mut(question.priority).looks.push_back(question);
        }
    }

    fn queue(&self, priority: Priority) -> &Queue {
        &self.queues[priority as usize]
    }

    fn queue_mut(&mut self, priority: Priority) -> &mut Queue {
        &mut self.queues[priority as usize]
    }
}
