//! The one way to run work beside the caller. Every thread of the program starts here.

use std::{
    any::type_name,
    iter,
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError},
    thread,
    time::Duration,
};

use crate::{fabric::Moment, transport::Clock};

/// How long quitting waits for work that is under way. A disk that hangs, or a stalled command, may never finish.
pub const LAST_WORK: Duration = Duration::from_secs(5);

/// Runs `work` on a thread of its own. Nothing waits for that thread unless the caller waits for the result.
pub fn spawn<R: Send + 'static>(name: &str, work: impl FnOnce() -> R + Send + 'static) -> Pending<R> {
    let (done, result) = mpsc::sync_channel(1);
    let started = thread::Builder::new().name(name.into()).spawn(move || _ = done.send(work()));
    started.expect("the system allows a few more threads");
    Pending(result)
}

/// The result of work that may not be done yet.
pub struct Pending<R>(Receiver<R>);

impl<R> Pending<R> {
    pub fn wait(self) -> R {
        self.0.recv().expect("background work ends without a result only by a panic")
    }

    /// `None` if the work is not done in time.
    pub fn wait_for(&self, patience: Duration) -> Option<R> {
        self.0.recv_timeout(patience).ok()
    }

    /// Takes the work out of `slot` if it is done.
    pub fn take_if_done(slot: &mut Option<Self>) -> Option<R> {
        match slot.as_ref()?.0.try_recv() {
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => slot.take().map(Self::wait),
            Ok(result) => {
                *slot = None;
                Some(result)
            }
        }
    }
}

type Job<T> = Box<dyn FnOnce(&mut T) + Send>;

/// What a worker does unasked: at its start, after jobs, and whenever the pause that it last gave is over.
pub type Chore<T> = fn(&mut T) -> Duration;

/// A value that lives on a thread of its own and takes jobs in order, so that the caller never waits for it.
/// Dropping a worker ends its thread. If it was ever given a job, that waits for the value to be dropped too, for at
/// most [`LAST_WORK`].
pub struct Worker<T>(Runner<T>);

enum Runner<T> {
    /// Virtual time would race ahead of another thread, so there the caller does the work, at once.
    Inline { value: T, chore: Chore<T>, clock: Clock, next_chore: Moment },
    Thread {
        /// `None` ends the thread.
        jobs: Sender<Option<Job<T>>>,
        ended: Pending<()>,
        has_had_jobs: bool,
    },
}

impl<T: Send + 'static> Worker<T> {
    pub fn new(value: T, clock: &Clock) -> Self {
        Self::with_chore(value, clock, |_| Duration::MAX)
    }

    pub fn with_chore(value: T, clock: &Clock, chore: Chore<T>) -> Self {
        if clock.is_virtual() {
            return Self(Runner::Inline { value, chore, clock: clock.clone(), next_chore: Moment::START });
        }
        let (jobs, inbox) = mpsc::channel();
        let name = type_name::<T>().rsplit("::").next().unwrap_or_default();
        let ended = spawn(name, move || serve(value, chore, &inbox));
        Self(Runner::Thread { jobs, ended, has_had_jobs: false })
    }

    pub fn run<R: Send + 'static>(&mut self, job: impl FnOnce(&mut T) -> R + Send + 'static) -> Pending<R> {
        let (done, result) = mpsc::sync_channel(1);
        let job = move |value: &mut T| _ = done.send(job(value));
        match &mut self.0 {
            Runner::Inline { value, next_chore, .. } => {
                job(value);
                *next_chore = Moment::START;
                self.keep_up();
            }
            Runner::Thread { jobs, has_had_jobs, .. } => {
                *has_had_jobs = true;
                // If the thread has panicked, the `Pending` tells.
                _ = jobs.send(Some(Box::new(job)));
            }
        }
        Pending(result)
    }

    /// In virtual time, does the chore if it is due. Call it before you look at what the chore brings.
    pub fn keep_up(&mut self) {
        if let Runner::Inline { value, chore, clock, next_chore } = &mut self.0 {
            while *next_chore <= clock.moment() {
                *next_chore = clock.moment() + chore(value);
            }
        }
    }
}

fn serve<T>(mut value: T, chore: Chore<T>, inbox: &Receiver<Option<Job<T>>>) {
    loop {
        let first = match inbox.recv_timeout(chore(&mut value)) {
            Ok(first) => first,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        // A chore may be slow, so all the jobs that wait go before it.
        for job in iter::once(first).chain(inbox.try_iter()) {
            let Some(job) = job else { return };
            job(&mut value);
        }
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        if let Runner::Thread { jobs, ended, has_had_jobs } = &self.0 {
            _ = jobs.send(None);
            if *has_had_jobs {
                ended.wait_for(LAST_WORK);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_hangs_holds_up_only_the_jobs_behind_it() {
        let mut worker = Worker::new(Vec::new(), &Clock::system());
        let (release, obstacle) = mpsc::channel();
        worker.run(move |list| list.push(obstacle.recv().unwrap()));
        let mut second = Some(worker.run(|list| list.clone()));
        assert_eq!(Pending::take_if_done(&mut second), None);
        release.send("first").unwrap();
        assert_eq!(second.unwrap().wait(), ["first"]);
    }

    #[test]
    fn in_virtual_time_a_job_is_done_at_once_and_a_chore_when_it_is_due() {
        let clock = Clock::starting_at(Default::default());
        let (chores, done) = mpsc::channel();
        let mut worker = Worker::with_chore(chores, &clock, |chores| {
            chores.send(()).unwrap();
            Duration::from_secs(10)
        });
        assert_eq!(Pending::take_if_done(&mut Some(worker.run(|_| 21))), Some(21));
        let counts = [0, 9, 1].map(|seconds| {
            clock.sleep(Duration::from_secs(seconds));
            worker.keep_up();
            done.try_iter().count()
        });
        assert_eq!(counts, [1, 0, 1]);
    }
}
