//! Moves bytes between a transport and the engine, and publishes what comes of it.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Sidecar, diagnosis::Diagnosis, publisher::Publisher, sm_log::SmLog};
use crate::{
    engine::{self, Engine, ResetOutcome, Sent},
    fabric::{
        Event, Moment, Origin, PortId, PortIndex, Reply, Request, ResetOrder, Snapshot, SweepSummary, Topology,
        hostlist::Hostlist,
        hosts::{HostRule, Hosts},
        scope::Scope,
    },
    health::Thresholds,
    store::reset_log,
    transport::{Clock, Transport, TransportError},
    wire::{CounterSet, Guid},
};

/// The thread can be woken by nothing but its descriptor, so this is how long a request can wait.
const LONGEST_WAIT: Duration = Duration::from_millis(20);
/// Answers are taken and queries sent in bursts, for fewer wake-ups. Longer bursts leave the wire idle meanwhile:
/// under ibsim, 8 swept a quarter faster than either 1 or 128.
const MOST_RECORDS_AT_ONCE: usize = 8;
const PUBLISH_PERIOD: Duration = Duration::from_millis(250);
/// The kernel logs each refused claim.
const CLAIM_PERIOD: Duration = Duration::from_secs(60);
/// Reading a P_Key can cost a firmware command.
const PKEY_PERIOD: Duration = Duration::from_secs(2);
const LONGEST_CLOSE: Duration = Duration::from_secs(1);
const READ_ONLY: &str = "resets are switched off by --read-only";

pub struct Setup {
    pub engine: engine::Settings,
    pub simulated: bool,
    pub read_only: bool,
    /// Whether to subscribe to the SA's notices.
    pub notices: bool,
    pub host_rule: HostRule,
    /// The hosts that were asked for. It is an error if none of them is on the fabric.
    pub nodes: Option<Hostlist>,
    /// Whether to poll and publish only what serves `nodes`; the dashboard narrows its own view instead.
    pub confine: bool,
    pub diagnosis: Option<Diagnosis>,
    /// Where the reset log and saved snapshots go. With none, both are refused on a real fabric.
    pub state_folder: Option<PathBuf>,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            engine: engine::Settings::default(),
            simulated: true,
            read_only: false,
            notices: true,
            host_rule: HostRule::default(),
            nodes: None,
            confine: true,
            diagnosis: Diagnosis::new(Thresholds::default(), None).ok(),
            state_folder: None,
        }
    }
}

/// Why collection cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum CollectError {
    #[error(transparent)]
    Transport(#[from] TransportError),
    #[error("{0} does not answer its own subnet management queries; if the fabric uses an M_Key, give it with -y")]
    Blind(String),
    /// What was asked for may be in a part of the fabric that does not answer.
    #[error("{0}")]
    Unseen(String),
    /// The fault is in what was asked for, not in the fabric.
    #[error("{0}")]
    Refused(String),
}

pub struct Collector {
    transport: Box<dyn Transport>,
    clock: Clock,
    engine: Engine,
    publisher: Publisher,
    sm_log: Option<SmLog>,
    state_folder: Option<PathBuf>,
    next_claim: Moment,
    next_publish: Moment,
    next_pkey_check: Moment,
    on_screen: Option<PortId>,
    verifying: Option<(PortId, Moment)>,
    closed: bool,
}

impl Collector {
    pub fn new(transport: Box<dyn Transport>, clock: Clock, setup: Setup) -> Self {
        let local = transport.local_port().clone();
        let origin = Origin {
            simulated: setup.simulated,
            device: format!("{}/{}", local.adapter, local.number).into(),
            local_port: None,
            interval: setup.engine.interval,
            read_only: setup.read_only,
        };
        let first =
            Snapshot { taken: clock.now(), origin, baseline: setup.engine.baseline.clone(), ..Snapshot::default() };
        let mut engine = Engine::new(setup.engine, local, clock.now());
        if let Some(nodes) = setup.nodes.clone().filter(|_| setup.confine) {
            let rule = setup.host_rule.clone();
            engine.select(Box::new(move |topology| {
                Scope::new(&nodes, topology, &Hosts::new(topology, &rule)).ports().collect()
            }));
        }
        Self {
            transport,
            clock,
            engine,
            publisher: Publisher::new(first, setup.host_rule, setup.nodes, setup.confine, setup.diagnosis),
            sm_log: None,
            state_folder: setup.state_folder,
            next_claim: if setup.notices { Moment::START } else { Moment::NEVER },
            next_publish: Moment::START,
            next_pkey_check: Moment::START + PKEY_PERIOD,
            on_screen: None,
            verifying: None,
            closed: false,
        }
    }

    pub fn attach(&mut self, sidecar: Box<dyn Sidecar>) {
        self.publisher.sidecars.push(sidecar);
    }

    pub fn follow_sm_log(&mut self, log: SmLog) {
        self.sm_log = Some(log);
    }

    /// Polls these ports, in place of every listed one or those of `Setup::nodes`.
    pub fn select(&mut self, ports: impl FnMut(&Topology) -> Vec<PortIndex> + Send + 'static) {
        self.engine.select(Box::new(ports));
    }

    /// The latest that was published.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.publisher.latest()
    }

    /// The events published since the last call; of very many, only the first.
    pub fn take_events(&mut self) -> Vec<Event> {
        self.publisher.take_events()
    }

    pub fn sent(&self) -> Sent {
        self.engine.sent()
    }

    /// Runs until the topology and the SM are known. It reads no counter, unless set to read ahead.
    pub fn discover(&mut self) -> Result<(), CollectError> {
        self.run_while(|collector| !collector.engine.has_discovered())
    }

    /// Runs until those of `nodes` whose names discovery passed over have been asked for them.
    pub fn describe(&mut self, nodes: &[Guid]) -> Result<(), CollectError> {
        self.engine.describe(nodes);
        self.run_while(|collector| collector.engine.is_describing())
    }

    /// Runs until one more sweep has ended, waiting for its turn as the limits demand.
    pub fn sweep(&mut self) -> Result<SweepSummary, CollectError> {
        self.sweep_with(|_, _| {})
    }

    /// As [`Self::sweep`], telling `progress` of the ports read and the ports in all.
    pub fn sweep_with(&mut self, mut progress: impl FnMut(usize, usize)) -> Result<SweepSummary, CollectError> {
        let count = self.engine.sweep_count() + 1;
        self.engine.limit_sweeps(count);
        self.run_while(|collector| {
            let (read, all) = collector.engine.progress();
            progress(read, all);
            collector.engine.sweep_count() < count
        })?;
        Ok(self.snapshot().sweep.unwrap_or_default())
    }

    /// Polls continuously for a time.
    pub fn run_for(&mut self, duration: Duration) -> Result<(), CollectError> {
        let end = self.clock.moment() + duration;
        self.engine.limit_sweeps(u64::MAX);
        while self.clock.moment() < end {
            self.step(end)?;
        }
        self.publish()
    }

    /// Polls continuously for as long as `go_on` says; it is called each time that the thread wakes.
    pub fn run(&mut self, go_on: impl FnMut(&mut Self) -> bool) -> Result<(), CollectError> {
        self.engine.limit_sweeps(u64::MAX);
        self.run_while(go_on)
    }

    pub fn reset(&mut self, order: ResetOrder) -> Result<Vec<ResetOutcome>, CollectError> {
        self.reset_counters(&order.ports, counters_of(&order))
    }

    /// Resets exactly `counters`, as far as each port has them.
    pub fn reset_counters(
        &mut self,
        ports: &[PortId],
        counters: CounterSet,
    ) -> Result<Vec<ResetOutcome>, CollectError> {
        if self.snapshot().origin.read_only {
            return Err(CollectError::Refused(READ_ONLY.into()));
        }
        self.engine.reset(ports, counters);
        while self.engine.is_resetting() {
            self.exchange(Moment::NEVER)?;
            self.log_resets();
        }
        let outcomes = self.engine.take_reset_outcomes();
        self.publish()?;
        Ok(outcomes)
    }

    /// Any outcome comes as a later snapshot's `reply`.
    pub fn request(&mut self, request: Request) {
        let snapshot = self.snapshot();
        let reply = match &request {
            Request::Focus(port) => {
                self.on_screen = *port;
                None
            }
            Request::Reset(_) if snapshot.origin.read_only => Some(Reply::new(Err(READ_ONLY.into()))),
            Request::Reset(order) => {
                self.engine.reset(&order.ports, counters_of(order));
                None
            }
            Request::Rediscover => {
                self.engine.rediscover();
                Some(Reply::new(Ok("Looking at every switch again".into())))
            }
            Request::SaveSnapshot => return self.publisher.save(self.state_folder.clone()),
            Request::Seek(_) => {
                Some(Reply::new(Err("There is no past to step through: start with --record FILE".into())))
            }
            Request::Verify(watch) => {
                // A little longer, for the last reading.
                let margin = snapshot.origin.interval * 2;
                self.verifying = watch.map(|(port, duration)| (port, self.clock.moment() + duration + margin));
                self.publisher.diagnose(&request)
            }
            Request::Mute { .. } | Request::Unmute(_) => self.publisher.diagnose(&request),
        };
        self.publisher.reply(reply);
        self.refocus();
        self.next_publish = Moment::START;
    }

    /// Unsubscribes and lets outstanding answers arrive, for a bounded time. Dropping does the same.
    pub fn close(&mut self) {
        if std::mem::replace(&mut self.closed, true) {
            return;
        }
        self.engine.advance(self.clock.now());
        self.engine.close();
        let end = self.clock.moment() + LONGEST_CLOSE;
        while self.engine.awaits_answers() && self.clock.moment() < end && self.exchange(end).is_ok() {}
    }

    pub(super) fn publisher(&mut self) -> &mut Publisher {
        &mut self.publisher
    }

    fn refocus(&mut self) {
        self.verifying.take_if(|(_, until)| *until < self.clock.moment());
        self.engine.focus(self.on_screen.into_iter().chain(self.verifying.map(|(port, _)| port)).collect());
    }

    fn run_while(&mut self, mut go_on: impl FnMut(&mut Self) -> bool) -> Result<(), CollectError> {
        while go_on(self) {
            self.step(Moment::NEVER)?;
        }
        self.publish()
    }

    fn step(&mut self, until: Moment) -> Result<(), CollectError> {
        let sweeps = self.engine.sweep_count();
        let now = self.exchange(until)?;
        if self.engine.is_resetting() {
            self.log_resets();
        }
        if now >= self.next_pkey_check {
            self.next_pkey_check = now + PKEY_PERIOD;
            self.transport.changed_pkeys().into_iter().for_each(|pkeys| self.engine.set_pkeys(pkeys));
        }
        if now >= self.next_publish || self.engine.sweep_count() != sweeps {
            self.publish()?;
        }
        Ok(())
    }

    /// Sends what the engine has, and gives it the records that have come, or the passing of time.
    fn exchange(&mut self, until: Moment) -> Result<Moment, TransportError> {
        if self.next_claim != Moment::NEVER && self.clock.moment() >= self.next_claim && !self.closed {
            let claimed = self.transport.claim_reports()?;
            self.engine.set_reports_claimed(claimed);
            self.next_claim = if claimed { Moment::NEVER } else { self.clock.moment() + CLAIM_PERIOD };
        }
        while let Some(datagram) = self.engine.transmit() {
            self.transport.send(&datagram)?;
        }
        let wait = self.engine.deadline().min(until).since(self.clock.moment());
        let mut wait = if matches!(self.clock, Clock::System(_)) { wait.min(LONGEST_WAIT) } else { wait };
        for _ in 0..MOST_RECORDS_AT_ONCE {
            let Some(incoming) = self.transport.receive(std::mem::take(&mut wait))? else { break };
            self.engine.handle(self.clock.now(), incoming);
        }
        let now = self.clock.now();
        self.engine.advance(now);
        Ok(now.moment)
    }

    fn log_resets(&mut self) {
        let records = self.engine.take_reset_records();
        if records.is_empty() {
            return;
        }
        let origin = &self.publisher.draft.origin;
        self.engine.on_reset_logged(match &self.state_folder {
            Some(folder) => {
                let entries = records.iter().map(|record| (record.time, &record.subject, &record.values[..]));
                reset_log::append(folder, origin, entries).map_err(|error| error.to_string())
            }
            None if origin.simulated => Ok(()),
            None => Err("there is no state folder to log the old values in; set HOME or XDG_STATE_HOME".into()),
        });
    }

    fn publish(&mut self) -> Result<(), CollectError> {
        let began = Instant::now();
        if self.engine.is_blind() {
            return Err(CollectError::Blind(self.publisher.draft.origin.device.to_string()));
        }
        if let Some(log) = &mut self.sm_log {
            log.drain_into(&mut self.engine, &mut self.publisher.events);
        }
        self.refocus();
        let outcomes = self.engine.take_reset_outcomes();
        if !outcomes.is_empty() {
            let text = outcomes.iter().map(ToString::to_string).collect::<Vec<_>>().join(". ");
            self.publisher.reply(Some(Reply::new(if outcomes.iter().all(|outcome| outcome.result.is_ok()) {
                Ok(text)
            } else {
                Err(text)
            })));
        }
        let publisher = &mut self.publisher;
        let is_news = self.engine.export(&mut publisher.draft, &mut publisher.rises, &mut publisher.events);
        publisher.publish(self.clock.now(), is_news, self.engine.dropped_notices())?;
        // On the largest fabrics, showing progress must not take much from making it.
        let share = if matches!(self.clock, Clock::System(_)) { began.elapsed() * 10 } else { Duration::ZERO };
        self.next_publish = self.clock.moment() + share.clamp(PUBLISH_PERIOD, PUBLISH_PERIOD * 4);
        Ok(())
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.close();
        }
    }
}

fn counters_of(order: &ResetOrder) -> CounterSet {
    CounterSet::ERRORS_AND_DETAILS | if order.traffic { CounterSet::TRAFFIC } else { CounterSet::EMPTY }
}
