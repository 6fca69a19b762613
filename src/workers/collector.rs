//! The polling thread: moves bytes between a transport and the engine, and hands what comes of it to the publisher.
//!
//! It waits for nothing but the transport. Only a call that runs to an end, such as [`Collector::sweep`], then waits
//! until its result has been published.

mod requests;
mod steps;

use std::{
    mem,
    sync::{Arc, mpsc},
    time::Duration,
};

use tokio::sync::{mpsc::UnboundedReceiver, watch};

use super::{
    CollectError, EngineInput, Input, Output, Replies, Reply, Request, Setup, Source,
    outputs::reset_logger::ResetLogger,
    publisher::{Published, Publisher, Update},
    suspects::Suspects,
};
use crate::{
    background::{Pending, Worker},
    engine::{Engine, Sent, SweepLimit},
    fabric::{End, Event, Moment, Observation, Origin, PortId, scope::ScopeCache},
    health::{Finding, Snapshot, Trait},
    transport::{Clock, Transport, TransportError},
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
            keep_lost: Some(setup.engine.keep_lost),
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

    pub fn sent(&self) -> Sent {
        self.engine.sent()
    }

    /// The latest findings, those outside the scope too.
    pub(super) fn unscoped_findings(&mut self) -> Arc<Vec<Finding>> {
        self.publisher.run(|publisher| publisher.unscoped_findings()).wait()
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

    fn step(&mut self, until: Moment) -> Result<(), CollectError> {
        let (sweeps, nodes) = (self.engine.sweep_count(), self.engine.node_count());
        let now = self.exchange(until)?;
        self.reset_logger.serve(&mut self.engine);
        if now >= self.next_pkey_check {
            self.next_pkey_check = now + PKEY_PERIOD;
            if let Some(pkeys) = self.transport.changed_pkeys() {
                self.engine.set_pkeys(pkeys);
            }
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
