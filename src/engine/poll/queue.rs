//! Which read starts next: many agents at once, and no agent's backlog in another's way.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::fabric::{PortIndex, Topology};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// For the sweep of this number.
    Sweep(u64),
    /// For the first sweep, while discovery still runs.
    Early,
    /// Of a port that has not been answering; no sweep waits for it.
    Probe,
    /// Of the port on screen, between sweeps.
    Focus,
    BeforeReset,
    AfterReset,
}

impl Task {
    /// Whether someone is waiting for it.
    fn is_urgent(self) -> bool {
        matches!(self, Self::Focus | Self::BeforeReset | Self::AfterReset)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub port: PortIndex,
    /// The port that holds the LID, by which its agent is known.
    pub holder: PortIndex,
    pub task: Task,
}

impl Job {
    pub fn new(topology: &Topology, port: PortIndex, task: Task) -> Self {
        Self { port, holder: topology.addressed_port(port), task }
    }
}

#[derive(Default)]
pub struct JobQueue {
    untried: VecDeque<Job>,
    /// The jobs whose agent was fully loaded, by its LID's holder.
    backlogs: FxHashMap<PortIndex, VecDeque<Job>>,
    /// The agents that have ended a read since their backlog was last tried.
    freed: Vec<PortIndex>,
}

impl JobQueue {
    pub fn is_empty(&self) -> bool {
        self.untried.is_empty() && self.backlogs.is_empty()
    }

    /// Whether every job that is left waits for its own agent.
    pub fn has_only_backlogs(&self) -> bool {
        self.untried.is_empty() && self.freed.is_empty()
    }

    pub fn has_backlog(&self, holder: PortIndex) -> bool {
        self.backlogs.contains_key(&holder)
    }

    pub fn agents_with_backlog(&self) -> impl Iterator<Item = PortIndex> {
        self.backlogs.keys().copied()
    }

    pub fn push(&mut self, job: Job) {
        enqueue(&mut self.untried, job);
    }

    pub fn on_read_ended(&mut self, holder: PortIndex) {
        if self.has_backlog(holder) {
            self.freed.push(holder);
        }
    }

    /// The next job that can start. `can_start` must hold for any job whose agent is idle.
    pub fn pop(&mut self, can_start: impl Fn(Job) -> bool) -> Option<Job> {
        while let Some(holder) = self.freed.last() {
            if let Some(backlog) = self.backlogs.get_mut(holder)
                && let Some(job) = backlog.pop_front_if(|job| can_start(*job))
            {
                if backlog.is_empty() {
                    self.backlogs.remove(holder);
                }
                return Some(job);
            }
            self.freed.pop();
        }
        while let Some(job) = self.untried.pop_front() {
            if can_start(job) {
                return Some(job);
            }
            enqueue(self.backlogs.entry(job.holder).or_default(), job);
        }
        None
    }

    pub fn cancel(&mut self, task: Task) {
        self.untried.retain(|job| job.task != task);
        self.backlogs.retain(|_, backlog| {
            backlog.retain(|job| job.task != task);
            !backlog.is_empty()
        });
    }
}

fn enqueue(jobs: &mut VecDeque<Job>, job: Job) {
    if job.task.is_urgent() { jobs.push_front(job) } else { jobs.push_back(job) }
}
