//! The polling thread: moves bytes between a transport and the engine, and hands what comes of it to the publisher.
//!
//! It waits for nothing but the transport. Only a call that runs to an end, such as [`Collector::sweep`], then waits
//! until its result has been published.

use std::{
    mem,
    sync::{Arc, mpsc},
    time::Duration,
};

use tokio::sync::{mpsc::UnboundedReceiver, watch};

use super::{
    CollectError, EngineInput, Input, Output, Replies, Reply, Request, ResetOrder, Setup, Source,
    outputs::reset_logger::ResetLogger,
    publisher::{Published, Publisher, Update},
    suspects::Suspects,
};
use crate::{
    background::{Pending, Worker},
    engine::{Engine, ResetOutcome, Sent, SweepLimit},
    fabric::{
        End, Event, Moment, Observation, Origin, PortId, PortIndex, SweepSummary, Topology, physical::Extent,
        scope::ScopeCache,
    },
    health::{
        Finding, Snapshot, Trait,
        path::{Path, Rails},
    },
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
/// Each switch along a chain of waits takes two sweeps.
const MOST_SWEEPS_TO_FOLLOW: usize = 8;
/// A smaller fabric is discovered before a scout could tell much.
const FEWEST_SCOUTED_PORTS: usize = 4096;
/// Bounds what is kept for a caller that never takes its events.
const MOST_KEPT_EVENTS: usize = 100_000;

pub struct Collector {
    transport: Box<dyn Transport>,
    clock: Clock,
    engine: Engine,
    /// The engine's part of the latest snapshot.
    exported: Snapshot,
    publisher: Worker<Publisher>,
    /// The publisher gets one update at a time. Until it is done, news adds up in the engine.
    publishing: Option<Pending<Result<Published, CollectError>>>,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    replies: Replies,
    /// `None` once a [`Source`] has taken over.
    inbox: Option<Inbox>,
    reset_logger: ResetLogger,
    engine_inputs: Vec<Box<dyn EngineInput>>,
    /// No sweep begins until the earlier look is chosen, or the first would be judged without what has been lost since.
    awaits_memory: bool,
    /// True until the earlier look has been offered to the scout.
    wants_scout: bool,
    sweep_limit: SweepLimit,
    publish_period: Duration,
    next_publish: Moment,
    next_claim: Moment,
    next_pkey_check: Moment,
    on_screen: Option<PortId>,
    verifying: Option<(PortId, Moment)>,
    closed: bool,
}

/// What waits for a caller that drives the collector itself.
struct Inbox {
    events: Vec<Event>,
    replies: UnboundedReceiver<Reply>,
}

impl Collector {
    pub fn new(transport: Box<dyn Transport>, clock: Clock, mut setup: Setup) -> Self {
        let local = transport.local_port().clone();
        let origin = Origin {
            simulated: setup.simulated,
            device: format!("{}/{}", local.adapter, local.number).into(),
            local_port: None,
            interval: setup.engine.interval,
            read_only: setup.read_only,
            other_subnets: Vec::new(),
        };
        let reset_logger = ResetLogger::new(setup.state_folder.clone(), origin.clone(), &clock);
        let observed = Observation { taken: clock.now(), origin, ..Observation::default() };
        let first = Snapshot { observed, baseline: setup.baseline.clone(), ..Snapshot::default() };
        let mut engine = Engine::new(mem::take(&mut setup.engine), local, clock.now());
        if setup.confine
            && let Some(nodes) = &setup.nodes
        {
            let mut scope = ScopeCache::new(nodes.clone(), setup.host_rule.clone());
            engine.select(Box::new(move |topology| scope.get(topology).ports().collect()));
        }
        if setup.diagnosis.is_some()
            && let Some(nodes) = &setup.nodes
        {
            let mut scope = ScopeCache::new(nodes.clone(), setup.host_rule.clone());
            engine.compare_pkeys(Box::new(move |topology| scope.get(topology).named_adapter_ports()));
        }
        let awaits_memory = setup.memory.is_some() && setup.diagnosis.is_some();
        // Only the dashboard is not confined.
        let wants_scout = awaits_memory && !setup.confine;
        let next_claim = if setup.notices { Moment::START } else { Moment::NEVER };
        let (replies, replied) = Replies::channel();
        let publisher = Publisher::new(first.clone(), setup, replies.clone());
        Self {
            transport,
            engine,
            exported: first,
            snapshots: publisher.subscribe(),
            publisher: Worker::new(publisher, &clock),
            publishing: None,
            clock,
            replies,
            inbox: Some(Inbox { events: Vec::new(), replies: replied }),
            reset_logger,
            engine_inputs: Vec::new(),
            awaits_memory,
            wants_scout,
            sweep_limit: SweepLimit::PAUSED,
            publish_period: PUBLISH_PERIOD,
            next_publish: Moment::START,
            next_claim,
            next_pkey_check: Moment::START + PKEY_PERIOD,
            on_screen: None,
            verifying: None,
            closed: false,
        }
    }

    pub fn add_output(&mut self, output: Box<dyn Output>) {
        self.publisher.run(|publisher| publisher.add_output(output));
    }

    pub fn add_input(&mut self, input: Box<dyn Input>) {
        self.publisher.run(|publisher| publisher.add_input(input));
    }

    pub fn add_engine_input(&mut self, mut input: Box<dyn EngineInput>) {
        input.drain_into(&mut self.engine);
        self.engine_inputs.push(input);
    }

    /// Polls these ports, in place of every listed one or those of `Setup::nodes`.
    pub fn select(&mut self, ports: impl FnMut(&Topology) -> Vec<PortIndex> + Send + 'static) {
        self.engine.select(Box::new(ports));
    }

    /// Polls only this port, and the one that its cable leads or last led to.
    pub fn select_link(&mut self, port: PortId) {
        self.select(move |topology| {
            let near = topology.port_index(port);
            [near, near.and_then(|near| topology[near].last_peer())].into_iter().flatten().collect()
        });
    }

    /// Polls the links between the hosts of `Setup::nodes` too. Call it after discovery.
    pub fn select_between_hosts(&mut self) {
        let snapshot = self.snapshot();
        let Some(scope) = &snapshot.scope else { return };
        let mut scope = ScopeCache::new(scope.hostlist().clone(), snapshot.hosts.rule().clone());
        self.select(move |topology| {
            let scope = scope.get(topology);
            scope.ports().chain(scope.between().ports().iter().copied()).collect()
        });
    }

    /// Runs until the routes have been read. From then on, only the ports that the path needs are polled.
    pub fn watch_path(&mut self, rails: &Rails) -> Result<(), CollectError> {
        self.limit_sweeps(SweepLimit::PAUSED);
        self.engine.trace(rails.pairs.clone());
        self.run_while(|collector| collector.engine.is_tracing())?;
        let snapshot = self.snapshot();
        let ports = Path::ports_to_read(&snapshot, rails).into_iter().map(|port| snapshot.topology.id(port));
        let ports: Vec<_> = ports.collect();
        self.select(move |topology| ports.iter().filter_map(|&id| topology.port_index(id)).collect());
        Ok(())
    }

    /// Sweeps on while a chain of waits leads out of what has been read.
    pub fn follow_congestion(&mut self) -> Result<(), CollectError> {
        for _ in 0..MOST_SWEEPS_TO_FOLLOW {
            if !self.snapshot().has_waits_to_follow() {
                break;
            }
            self.sweep()?;
        }
        Ok(())
    }

    /// Carries on from the earlier look, and leaves it as it is. Call it before the first sweep.
    pub fn remember_nothing(&mut self) {
        self.publisher.run(Publisher::remember_nothing);
    }

    /// The latest that was published.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    /// The events published since the last call; of very many, only the first.
    pub fn take_events(&mut self) -> Vec<Event> {
        self.inbox.as_mut().map(|inbox| mem::take(&mut inbox.events)).unwrap_or_default()
    }

    /// The oldest reply to a [`Self::request`] that has not been taken.
    pub fn take_reply(&mut self) -> Option<Reply> {
        self.inbox.as_mut()?.replies.try_recv().ok()
    }

    pub fn sent(&self) -> Sent {
        self.engine.sent()
    }

    /// Runs until the topology and the SM are known. It reads no counter, unless set to read ahead.
    pub fn discover(&mut self) -> Result<(), CollectError> {
        self.run_while(|collector| !collector.engine.has_discovered() || collector.awaits_memory)
    }

    /// As [`Self::discover`], but it ends early once about this many nodes are known.
    pub fn discover_up_to(&mut self, nodes: usize) -> Result<(), CollectError> {
        self.run_while(|collector| !collector.engine.has_discovered() && collector.engine.node_count() < nodes)
    }

    /// Has the rest of discovery confirm only the `wanted` ports of `remembered`, if all of those are right.
    pub(super) fn follow_memory(&mut self, remembered: &Topology, wanted: &[PortIndex]) {
        self.engine.follow_memory(remembered, wanted);
    }

    /// The latest findings, those outside the scope too.
    pub(super) fn unscoped_findings(&mut self) -> Arc<Vec<Finding>> {
        self.publisher.run(|publisher| publisher.unscoped_findings()).wait()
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
        self.limit_sweeps(SweepLimit::Count(count));
        self.run_while(|collector| {
            let (read, all) = collector.engine.progress();
            progress(read, all);
            collector.engine.sweep_count() < count
        })?;
        Ok(self.snapshot().sweep.unwrap_or_default())
    }

    /// As [`Self::sweep`], of these ports alone. The others keep their readings.
    pub fn sweep_only(&mut self, ports: &[PortIndex]) -> Result<SweepSummary, CollectError> {
        self.engine.narrow_next_sweep(ports);
        self.sweep()
    }

    /// Has the firmware asked about these ports once more, as soon as their counters have been read.
    pub fn read_registers_of(&mut self, ports: &[PortId]) {
        self.engine.read_registers_of(ports);
    }

    /// After a sweep, runs until the firmware of the suspects, or of every port if that was asked for, has been read.
    pub fn read_registers(&mut self, mut progress: impl FnMut(Extent)) -> Result<(), CollectError> {
        self.limit_sweeps(SweepLimit::PAUSED);
        self.engine.schedule_registers();
        self.run_while(|collector| collector.engine.register_progress().map(&mut progress).is_some())
    }

    /// After a sweep, runs until the P_Keys that are wanted have been read, and a suspected master has had its second look.
    pub fn check_settings(&mut self) -> Result<(), CollectError> {
        self.limit_sweeps(SweepLimit::PAUSED);
        self.run_while(|collector| collector.engine.is_checking_settings())
    }

    /// Polls continuously for a time.
    pub fn run_for(&mut self, duration: Duration) -> Result<(), CollectError> {
        self.run_until(self.clock.moment() + duration, |_| true)
    }

    /// Polls continuously until `end`, or for as long as `go_on` says. That is asked each time that the thread wakes.
    pub fn run_until(&mut self, end: Moment, mut go_on: impl FnMut(&mut Self) -> bool) -> Result<(), CollectError> {
        self.limit_sweeps(SweepLimit::Continuous);
        while self.clock.moment() < end && go_on(self) {
            self.step(end)?;
        }
        self.publish()
    }

    /// Polls continuously for as long as `go_on` says.
    pub fn run(&mut self, go_on: impl FnMut(&mut Self) -> bool) -> Result<(), CollectError> {
        self.run_until(Moment::NEVER, go_on)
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
        if self.exported.origin.read_only {
            return Err(CollectError::Refused(READ_ONLY.into()));
        }
        self.engine.reset(ports, counters);
        while self.engine.is_resetting() {
            self.exchange(Moment::NEVER)?;
            self.reset_logger.serve(&mut self.engine);
        }
        let outcomes = self.engine.take_reset_outcomes();
        self.publish()?;
        Ok(outcomes)
    }

    /// Any reply comes later, by [`Self::take_reply`].
    pub fn request(&mut self, request: Request) {
        match request {
            Request::Focus(port) => self.on_screen = port,
            // The replay server answers these, since a recording has jobs too.
            Request::WatchJobs(_) | Request::FindJob(_) => {}
            Request::ReadEveryModule => self.engine.read_every_module(),
            Request::Trace(pairs) => self.engine.trace(pairs),
            Request::Reset(_) if self.exported.origin.read_only => self.replies.send(Err(READ_ONLY.into())),
            Request::Reset(order) => self.engine.reset(&order.ports, counters_of(&order)),
            Request::Rediscover => {
                self.engine.rediscover();
                self.replies.send(Ok("Looking at every switch again".into()));
            }
            Request::SaveSnapshot => _ = self.publisher.run(|publisher| publisher.save()),
            Request::Seek(_) => {
                self.replies.send(Err("There is no past to step through: start with --record FILE".into()));
            }
            Request::Verify(watch) => {
                // A little longer, for the last reading.
                let margin = self.exported.origin.interval * 2;
                self.verifying = watch.map(|(port, duration)| (port, self.clock.moment() + duration + margin));
                self.publisher.run(|publisher| publisher.diagnose(request));
            }
            Request::Mute { .. }
            | Request::Unmute(_)
            | Request::OpenWindow { .. }
            | Request::EndWindow(_)
            | Request::Repaired(_) => {
                self.publisher.run(|publisher| publisher.diagnose(request));
            }
        }
        self.refocus();
        self.next_publish = Moment::START;
    }

    /// For the end of a `check` of the whole fabric. Its effect shows in [`Self::snapshot`].
    pub fn tell_unreported(&mut self) {
        self.publisher.run(Publisher::tell_unreported).wait();
    }

    /// Closes, and saves the memory.
    pub fn remember(&mut self) {
        self.close();
        self.publisher.run(Publisher::remember).wait();
    }

    /// Ends it, and gives the last of the replies, which may have waited for a file to be saved.
    pub fn last_reply(mut self) -> Option<Reply> {
        let mut replies = self.inbox.take()?.replies;
        drop(self);
        std::iter::from_fn(|| replies.try_recv().ok()).last()
    }

    /// Unsubscribes and lets outstanding answers arrive, for a bounded time. Dropping does the same.
    pub fn close(&mut self) {
        if mem::replace(&mut self.closed, true) {
            return;
        }
        self.engine.advance(self.clock.now());
        self.engine.close();
        let end = self.clock.moment() + LONGEST_CLOSE;
        while self.engine.awaits_answers() && self.clock.moment() < end && self.exchange(end).is_ok() {}
    }

    /// From now on replies go to the source, and events reach only the outputs and the feed.
    pub(super) fn hand_over_to(&mut self, requests: mpsc::Sender<Request>) -> Source {
        let inbox = self.inbox.take().expect("only `spawn` calls this, and it consumes the collector");
        Source { snapshots: self.snapshots.clone(), requests, replies: inbox.replies }
    }

    fn limit_sweeps(&mut self, limit: SweepLimit) {
        self.sweep_limit = limit;
        self.engine.limit_sweeps(if self.awaits_memory { SweepLimit::PAUSED } else { limit });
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
        let (sweeps, nodes) = (self.engine.sweep_count(), self.engine.node_count());
        let now = self.exchange(until)?;
        self.reset_logger.serve(&mut self.engine);
        if now >= self.next_pkey_check {
            self.next_pkey_check = now + PKEY_PERIOD;
            self.transport.changed_pkeys().into_iter().for_each(|pkeys| self.engine.set_pkeys(pkeys));
        }
        // The earlier look is chosen by the first switch.
        let has_met_switch = self.wants_scout && nodes < 2 && self.engine.node_count() >= 2;
        if self.engine.sweep_count() != sweeps || has_met_switch || self.awaits_memory && self.engine.has_discovered() {
            self.next_publish = now;
        }
        if now >= self.next_publish && self.publishing.is_none() {
            self.begin_publishing()?;
        }
        if let Some(published) = Pending::take_if_done(&mut self.publishing) {
            self.on_published(published?);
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
        let mut wait = if self.clock.is_virtual() { wait } else { wait.min(LONGEST_WAIT) };
        for _ in 0..MOST_RECORDS_AT_ONCE {
            let Some(incoming) = self.transport.receive(mem::take(&mut wait))? else { break };
            self.engine.handle(self.clock.now(), incoming);
        }
        let now = self.clock.now();
        self.engine.advance(now);
        Ok(now.moment)
    }

    /// Returns once all that the engine knows has been published.
    fn publish(&mut self) -> Result<(), CollectError> {
        self.finish_publishing()?;
        self.begin_publishing()?;
        self.finish_publishing()
    }

    fn begin_publishing(&mut self) -> Result<(), CollectError> {
        if self.engine.is_blind() {
            return Err(CollectError::Blind(self.exported.origin.device.to_string()));
        }
        self.refocus();
        self.reply_to_resets();
        let mut update = Update { dropped_notices: self.engine.dropped_notices(), ..Update::default() };
        for input in &mut self.engine_inputs {
            input.drain_into(&mut self.engine);
        }
        update.is_news = self.engine.export(&mut self.exported, &mut update.rises, &mut update.events);
        self.exported.taken = self.clock.now();
        update.snapshot = self.exported.clone();
        update.scouted = self.engine.scouted().cloned();
        self.next_publish = self.exported.taken.moment + self.publish_period;
        self.publishing = Some(self.publisher.run(|publisher| publisher.publish(update)));
        Ok(())
    }

    fn finish_publishing(&mut self) -> Result<(), CollectError> {
        if let Some(publishing) = self.publishing.take() {
            self.on_published(publishing.wait()?);
        }
        Ok(())
    }

    fn on_published(&mut self, published: Published) {
        let snapshot = self.snapshot();
        self.engine.give_up(losses_muted_for_good(&snapshot));
        if published.has_recalled {
            if let Some(earlier) = &snapshot.earlier {
                self.engine.recall(&earlier.topology, earlier.first_lights.clone());
            }
            self.awaits_memory = false;
            self.limit_sweeps(self.sweep_limit);
        }
        if let Some(earlier) = &snapshot.earlier
            && mem::take(&mut self.wants_scout)
            && earlier.topology.port_slots() >= FEWEST_SCOUTED_PORTS
        {
            self.engine.scout(&earlier.topology);
        }
        self.engine.select_switches(snapshot.switches_waited_for());
        let Suspects { firmware, pcie, pkeys } = Suspects::of(&snapshot, self.on_screen);
        self.engine.set_suspects(firmware);
        self.engine.set_pcie_suspects(pcie);
        self.engine.watch_pkeys(pkeys);
        if let Some(inbox) = &mut self.inbox {
            let room = MOST_KEPT_EVENTS.saturating_sub(inbox.events.len());
            inbox.events.extend(published.events.into_iter().take(room));
        }
        // On the largest fabrics, publishing must not take much of the processor from polling.
        if !self.clock.is_virtual() && self.engine.scouted().is_none() {
            self.publish_period = (published.took * 10).clamp(PUBLISH_PERIOD, PUBLISH_PERIOD * 4);
        }
    }

    fn reply_to_resets(&mut self) {
        let outcomes = self.engine.take_reset_outcomes();
        if outcomes.is_empty() {
            return;
        }
        let text = outcomes.iter().map(ToString::to_string).collect::<Vec<_>>().join(". ");
        let succeeded = outcomes.iter().all(|outcome| outcome.result.is_ok());
        self.replies.send(if succeeded { Ok(text) } else { Err(text) });
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.close();
        }
    }
}

fn losses_muted_for_good(snapshot: &Snapshot) -> impl Iterator<Item = End> {
    let is_for_good = |finding: &&Finding| finding.mute.as_ref().is_some_and(|mute| mute.until.is_none());
    let losses = snapshot.findings.iter().filter(|finding| finding.kind.is(Trait::Outage)).filter(is_for_good);
    losses.flat_map(|it| it.ends.iter().copied().chain(it.affected.iter().map(|&guid| End { guid, port: None })))
}

fn counters_of(order: &ResetOrder) -> CounterSet {
    CounterSet::ERRORS_AND_DETAILS | if order.traffic { CounterSet::TRAFFIC } else { CounterSet::EMPTY }
}
