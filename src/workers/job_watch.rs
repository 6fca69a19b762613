//! Keeps the scheduler's jobs in the snapshot for as long as someone wants them. Nothing here waits for the scheduler.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use super::{Input, Warnings};
use crate::{
    background::{self, Pending},
    fabric::{
        Event, Moment, Text,
        jobs::{self, JobList, Jobs, Listing},
    },
    health::Snapshot,
    host::scheduler::{Answer, Scheduler, SchedulerError},
    transport::Clock,
};

/// squeue in a loop can overload Slurm's controller.
const PERIOD: Duration = Duration::from_secs(60);

/// Clones share one answer, so that the pager and the screen together ask no more often than either.
#[derive(Clone)]
pub struct JobWatch(Arc<Mutex<State>>);

struct State {
    scheduler: Scheduler,
    clock: Clock,
    warnings: Warnings,
    jobs: Arc<Jobs>,
    has_looked_for_scheduler: bool,
    is_always_wanted: bool,
    is_on_screen: bool,
    listed_at: Option<Moment>,
    listing: Option<Pending<(Listing, Option<Text>)>>,
    /// What was wrong with the last answer. The same trouble is told once.
    trouble: Option<Text>,
    /// The id that waits to be looked up.
    sought: Option<Text>,
    search: Option<Pending<(Text, Result<Answer, SchedulerError>)>>,
}

impl JobWatch {
    pub fn new(scheduler: Scheduler, clock: &Clock, warnings: Warnings) -> Self {
        Self(Arc::new(Mutex::new(State {
            scheduler,
            clock: clock.clone(),
            warnings,
            jobs: Arc::default(),
            has_looked_for_scheduler: false,
            is_always_wanted: false,
            is_on_screen: false,
            listed_at: None,
            listing: None,
            trouble: None,
            sought: None,
            search: None,
        })))
    }

    /// For the pager and `ticket`. A fault may end a job within seconds, and a page must not wait, so the jobs are known beforehand.
    pub fn want_always(&self) {
        self.state().is_always_wanted = true;
    }

    pub fn is_always_wanted(&self) -> bool {
        self.state().is_always_wanted
    }

    pub fn set_on_screen(&self, is_on_screen: bool) {
        self.state().is_on_screen = is_on_screen;
    }

    /// The outcome shows in [`Jobs::found`].
    pub fn find(&self, id: Text) {
        let mut state = self.state();
        state.sought = Some(id);
        state.edit().found = None;
    }

    /// Takes in the answers that have come, and asks what is due.
    pub fn latest(&self) -> Arc<Jobs> {
        let mut state = self.state();
        if !std::mem::replace(&mut state.has_looked_for_scheduler, true) && !state.scheduler.is_missing() {
            state.edit().listing = Listing::Awaited;
        }
        state.keep_listing();
        state.keep_searching();
        state.jobs.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Input for JobWatch {
    fn add_to(&mut self, snapshot: &mut Snapshot, _events: &mut Vec<Event>) -> bool {
        let jobs = self.latest();
        let is_news = jobs.revision != snapshot.jobs.revision;
        snapshot.jobs = jobs;
        is_news
    }
}

impl State {
    fn edit(&mut self) -> &mut Jobs {
        let jobs = Arc::make_mut(&mut self.jobs);
        jobs.revision += 1;
        jobs
    }

    fn keep_listing(&mut self) {
        let now = self.clock.now();
        let is_due = self.listing.is_none() && self.listed_at.is_none_or(|then| now.moment.since(then) >= PERIOD);
        let is_wanted =
            self.is_always_wanted || self.is_on_screen || self.sought.is_some() && self.scheduler.lists_every_job();
        match self.jobs.listing {
            Listing::NoScheduler => {}
            _ if is_due && is_wanted => {
                let scheduler = self.scheduler.clone();
                self.listed_at = Some(now.moment);
                self.listing = Some(background::spawn("jobs", move || match scheduler.list(now.wall) {
                    Ok(Answer { runs, warning }) => (Listing::Known(Arc::new(JobList::new(runs))), warning),
                    Err(fault) => (Listing::Failed(fault.to_string().into()), Some(fault.to_string().into())),
                }));
            }
            // An old list would name the wrong jobs when they are next wanted.
            Listing::Known(_) | Listing::Failed(_) if is_due => self.edit().listing = Listing::Awaited,
            _ => {}
        }
        if let Some((listing, trouble)) = take_answer(&mut self.listing, &self.clock) {
            if let (Some(trouble), None) = (&trouble, &self.trouble) {
                self.warnings.warn(format!("Jobs: {trouble}"));
            }
            self.trouble = trouble;
            self.edit().listing = listing;
        }
    }

    fn keep_searching(&mut self) {
        if self.search.is_none()
            && let Some(id) = self.sought.clone()
        {
            let listed = match &self.jobs.listing {
                Listing::Known(list) => Some(Answer { runs: list.runs().to_vec(), warning: None }.of_job(&id)),
                _ => None,
            };
            match (listed, self.jobs.listing.clone()) {
                (Some(Ok(answer)), _) => self.settle(id, Ok(answer)),
                _ if !self.scheduler.lists_every_job() => {
                    let (scheduler, now) = (self.scheduler.clone(), self.clock.now().wall);
                    self.search = Some(background::spawn("job", move || (id.clone(), scheduler.runs_of(&id, now))));
                }
                (Some(Err(fault)), _) => self.settle(id, Err(fault.to_string().into())),
                (None, Listing::Failed(cause)) => self.settle(id, Err(cause)),
                (None, _) => {}
            }
        }
        if let Some((id, answer)) = take_answer(&mut self.search, &self.clock) {
            self.settle(id, answer.map_err(|fault| fault.to_string().into()));
        }
    }

    fn settle(&mut self, id: Text, answer: Result<Answer, Text>) {
        self.sought.take_if(|sought| *sought == id);
        let hosts = answer.and_then(|answer| jobs::hosts_of(&answer.runs).ok_or("it has too many hosts".into()));
        self.edit().found = Some((id, hosts));
    }
}

/// Virtual time would race ahead of the scheduler, so there the answer is waited for.
fn take_answer<R>(slot: &mut Option<Pending<R>>, clock: &Clock) -> Option<R> {
    if clock.is_virtual() { slot.take().map(Pending::wait) } else { Pending::take_if_done(slot) }
}
