//! A value that lives on a thread of its own and takes jobs in order, so that the caller never waits for it.

use std::{
    sync::mpsc::{self, Receiver, Sender, TryRecvError},
    thread,
    time::Duration,
};

use crate::transport::Clock;

/// How long quitting waits for the last jobs, which a disk that hangs may never finish.
const LAST_JOBS: Duration = Duration::from_secs(6);

type Job<T> = Box<dyn FnOnce(&mut T) + Send>;

/// Dropping it finishes the jobs that wait, and then drops the value.
pub struct Worker<T>(Runner<T>);

enum Runner<T> {
    /// Virtual time would race ahead of another thread, so there each job is done at once, by the caller.
    Inline(T),
    Thread {
        /// `None` ends the thread.
        jobs: Sender<Option<Job<T>>>,
        /// Closes when the thread has dropped the value.
        ended: Receiver<()>,
    },
}

/// The result of a job that may not be done yet.
pub struct Pending<R>(Receiver<R>);

impl<T: Send + 'static> Worker<T> {
    pub fn new(mut value: T, clock: &Clock) -> Self {
        if matches!(clock, Clock::Virtual(_)) {
            return Self(Runner::Inline(value));
        }
        let (jobs, inbox) = mpsc::channel::<Option<Job<T>>>();
        let (alive, ended) = mpsc::channel();
        thread::spawn(move || {
            while let Ok(Some(job)) = inbox.recv() {
                job(&mut value);
            }
            drop(value);
            drop(alive);
        });
        Self(Runner::Thread { jobs, ended })
    }

    pub fn run<R: Send + 'static>(&mut self, job: impl FnOnce(&mut T) -> R + Send + 'static) -> Pending<R> {
        let (done, result) = mpsc::sync_channel(1);
        let job = move |value: &mut T| _ = done.send(job(value));
        match &mut self.0 {
            Runner::Inline(value) => job(value),
            // If the thread has panicked, the `Pending` tells.
            Runner::Thread { jobs, .. } => _ = jobs.send(Some(Box::new(job))),
        }
        Pending(result)
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        if let Runner::Thread { jobs, ended } = &self.0 {
            _ = jobs.send(None);
            _ = ended.recv_timeout(LAST_JOBS);
        }
    }
}

impl<R> Pending<R> {
    pub fn wait(self) -> R {
        self.0.recv().expect("a worker's thread ends early only by a panic")
    }

    /// `None` if it is not done in time.
    pub fn wait_for(self, patience: Duration) -> Option<R> {
        self.0.recv_timeout(patience).ok()
    }

    /// Takes the job out of `slot` if it is done.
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
    fn in_virtual_time_a_job_is_done_at_once() {
        let mut worker = Worker::new(20, &Clock::starting_at(Default::default()));
        assert_eq!(Pending::take_if_done(&mut Some(worker.run(|number| *number + 1))), Some(21));
    }
}
