//! Collection on a thread of its own, behind a [`Source`].

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use super::{
    CollectError, Collector, Replies, Request, Setup, Sidecar, Source,
    publisher::{Publisher, Update},
};
use crate::{
    fabric::{Observation, Phase},
    health::Snapshot,
    transport::Clock,
};

pub struct Running {
    stop: Arc<AtomicBool>,
    thread: JoinHandle<Result<(), CollectError>>,
}

impl Running {
    fn start(work: impl FnOnce(&AtomicBool) -> Result<(), CollectError> + Send + 'static) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let told_to_stop = stop.clone();
        Self { stop, thread: thread::spawn(move || work(&told_to_stop)) }
    }

    /// Unsubscribes and ends the thread. An error is why it had already ended.
    pub fn stop(self) -> Result<(), CollectError> {
        self.stop.store(true, Ordering::Relaxed);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Polls continuously until it is stopped or fails; the source's snapshots then close.
pub fn spawn(mut collector: Collector) -> (Running, Source) {
    let (requests, inbox) = mpsc::channel();
    let source = collector.hand_over_to(requests);
    let running = Running::start(move |stop| {
        collector.run(|collector| {
            inbox.try_iter().for_each(|request| collector.request(request));
            !stop.load(Ordering::Relaxed)
        })
    });
    (running, source)
}

/// Runs the sidecars with no fabric, for a host that has none.
pub fn spawn_host_only(sidecars: Vec<Box<dyn Sidecar>>, simulated: bool) -> (Running, Source) {
    let mut first = Snapshot::from(Observation { phase: Phase::HostOnly, ..Observation::default() });
    first.origin.read_only = true;
    first.origin.simulated = simulated;
    let (requests, inbox) = mpsc::channel();
    let (replies, replied) = Replies::channel();
    let mut publisher = Publisher::new(first, Setup { diagnosis: None, ..Setup::default() }, replies.clone());
    sidecars.into_iter().for_each(|sidecar| publisher.attach(sidecar));
    let source = Source { snapshots: publisher.subscribe(), requests, replies: replied };
    let running = Running::start(move |stop| {
        let clock = Clock::system();
        while !stop.load(Ordering::Relaxed) {
            for _ in inbox
                .try_iter()
                .filter(|request| !matches!(request, Request::Focus(_) | Request::Trace(_) | Request::ReadEveryModule))
            {
                replies.send(Err("That needs a fabric, and only this host is shown".into()));
            }
            let snapshot = Snapshot::from(Observation { taken: clock.now(), ..Observation::default() });
            publisher.publish(Update { snapshot, ..Update::default() })?;
            clock.sleep(Duration::from_millis(100));
        }
        Ok(())
    });
    (running, source)
}
