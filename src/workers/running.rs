//! Collection on a thread of its own, behind a [`Source`].

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    time::Duration,
};

use super::{
    CollectError, Collector, Replies, Request, RunPlan, Setup, Source, Sweeping,
    publisher::{Publisher, Update},
    start::host_inputs,
};
use crate::{
    background::{self, Pending},
    fabric::{Moment, Observation, Phase},
    health::Snapshot,
};

const HOST_ONLY_PERIOD: Duration = Duration::from_millis(100);

pub struct Running {
    stop: Arc<AtomicBool>,
    outcome: Pending<Result<(), CollectError>>,
}

impl Running {
    fn start(work: impl FnOnce(&AtomicBool) -> Result<(), CollectError> + Send + 'static) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let told_to_stop = stop.clone();
        Self { stop, outcome: background::spawn("polling", move || work(&told_to_stop)) }
    }

    /// Unsubscribes and ends the thread. An error is why the thread had already ended.
    pub fn stop(self) -> Result<(), CollectError> {
        self.stop.store(true, Ordering::Relaxed);
        self.outcome.wait()
    }
}

/// Polls until it is stopped, fails, or the time of `sweeping` is over. The source's snapshots then close.
pub fn spawn(mut collector: Collector, sweeping: Sweeping) -> (Running, Source) {
    let end = match sweeping {
        Sweeping::Continuous(Some(time)) => Moment::START + time,
        _ => Moment::NEVER,
    };
    let (requests, inbox) = mpsc::channel();
    let source = collector.hand_over_to(requests);
    let running = Running::start(move |stop| {
        collector.run_until(end, |collector| {
            for request in inbox.try_iter() {
                collector.request(request);
            }
            !stop.load(Ordering::Relaxed)
        })
    });
    (running, source)
}

/// Follows this host's adapters and the trace with no fabric, for a host that has none.
pub fn spawn_host_only(plan: &RunPlan) -> Result<(Running, Source), CollectError> {
    let mut first = Snapshot::from(Observation { phase: Phase::HostOnly, ..Observation::default() });
    first.origin.read_only = true;
    first.origin.simulated = !plan.fabric.is_real();
    let (requests, inbox) = mpsc::channel();
    let (replies, replied) = Replies::channel();
    let setup = Setup { diagnosis: None, warnings: plan.warnings.clone(), ..Setup::default() };
    let mut publisher = Publisher::new(first, setup, replies.clone());
    for input in host_inputs(plan)? {
        publisher.add_input(input);
    }
    let source = Source { snapshots: publisher.subscribe(), requests, replies: replied };
    let clock = plan.clock.clone();
    let running = Running::start(move |stop| {
        while !stop.load(Ordering::Relaxed) {
            for request in inbox.try_iter() {
                if !matches!(request, Request::Focus(_) | Request::Trace(_) | Request::ReadEveryModule) {
                    replies.send(Err("That needs a fabric, and only this host is shown".into()));
                }
            }
            let snapshot = Snapshot::from(Observation { taken: clock.now(), ..Observation::default() });
            publisher.publish(Update { snapshot, ..Update::default() })?;
            clock.sleep(HOST_ONLY_PERIOD);
        }
        Ok(())
    });
    Ok((running, source))
}
