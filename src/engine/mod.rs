//! State machines with no I/O and no clock of their own: bytes and a time go in, bytes and a deadline come out.

mod context;
mod exchange;
mod managers;
mod notices;
mod paths;
mod poll;
mod settings;
mod subscription;
mod survey;

use std::time::Duration;

use context::Context;
pub use exchange::Sent;
use exchange::{Completion, Purpose};
use jiff::Timestamp;
pub use notices::Channel;
pub use poll::{ResetFault, ResetOutcome, ResetRecord, Selection};
pub use settings::{Destination, Keys, Settings};

use crate::{
    fabric::{
        Discovery, Event, EventKind, History, Managers, Moment, Now, Phase, PortId, Rise, Severity, Snapshot, Subject,
        Subscription, SweepRecord, SweepSummary, units,
    },
    wire::{
        Counter, CounterSet, Incoming, LocalPort, Outgoing,
        mad::{Class, MadView, Method},
        notice::Notice,
    },
};

/// The grain of every timer but the sweep's.
const TICK: Duration = Duration::from_millis(100);
/// Ticks this far apart mean that we were stopped or held up.
const STALL: Duration = Duration::from_millis(500);

pub struct Engine {
    cx: Context,
    survey: survey::Survey,
    poller: poll::Poller,
    paths: paths::Paths,
    managers: managers::ManagerWatch,
    subscriber: subscription::Subscriber,
    notices: notices::Notices,
    began: Moment,
    last_tick: Moment,
    discovery: Option<Discovery>,
    sweep_limit: u64,
    sweep_count: u64,
    sweep: Option<SweepSummary>,
    history: History,
    /// Whether nodes that have been lost long enough wait to be dropped.
    forgetting: bool,
    ready: bool,
    closed: bool,
}

impl Engine {
    pub fn new(settings: Settings, local: LocalPort, now: Now) -> Self {
        Self {
            cx: Context::new(settings, local, now),
            survey: survey::Survey::new(),
            poller: Default::default(),
            paths: Default::default(),
            managers: Default::default(),
            subscriber: Default::default(),
            notices: Default::default(),
            began: now.moment,
            last_tick: now.moment,
            discovery: None,
            sweep_limit: 0,
            sweep_count: 0,
            sweep: None,
            history: History::default(),
            forgetting: false,
            ready: false,
            closed: false,
        }
    }

    pub fn handle(&mut self, now: Now, incoming: Incoming<'_>) {
        self.cx.now = now;
        let completion = match incoming {
            Incoming::TimedOut { transaction } => self.cx.exchange.on_timeout(now.moment, transaction),
            Incoming::Mad { from, bytes } => {
                let Ok(mad) = MadView::new(bytes) else { return };
                let listening = !matches!(self.subscriber.state, Subscription::Off | Subscription::Taken);
                if mad.class() == Class::SA && mad.method() == Method::REPORT && listening {
                    if let Some(notice) = self.subscriber.on_report(&mut self.cx, from, mad) {
                        self.notices.receive(&mut self.cx, &mut self.survey, notice, Channel::Report, None);
                    }
                    return;
                }
                mad.method()
                    .is_response()
                    .then(|| self.cx.exchange.on_response(now.moment, from.lid, mad, &self.cx.local))
                    .flatten()
            }
        };
        if let Some(completion) = completion {
            self.deliver(&completion);
        }
    }

    /// Does what is due. Call it after the records that were waiting have been handled, and at [`Self::deadline`].
    pub fn advance(&mut self, now: Now) {
        self.cx.now = now;
        let since_tick = now.moment.since(self.last_tick);
        if since_tick >= STALL {
            self.cx.exchange.extend_deadlines(since_tick);
        }
        if now.moment >= self.cx.exchange.deadline() {
            for completion in self.cx.exchange.expire(now.moment) {
                self.deliver(&completion);
            }
        }
        let mut tick = since_tick >= TICK;
        if tick {
            self.last_tick = now.moment;
        }
        if self.closed {
            return;
        }
        self.survey.pump(&mut self.cx);
        if self.discovery.is_none() && self.survey.has_discovered() {
            self.discovery = Some(self.discovery_so_far());
        }
        if self.discovery.is_none() && self.cx.settings.read_ahead {
            self.read_ahead();
        }
        // Until the first sweep, each step follows the last at once.
        tick |= self.discovery.is_some() && self.sweep_count == 0 && self.poller.next_sweep().is_some();
        if tick {
            self.tick();
        }
        if self.forgetting && self.poller.is_idle() {
            self.forget_lost_nodes();
        }
        if self.next_sweep() <= now.moment {
            self.poller.begin_sweep(&mut self.cx, &self.survey.conflicts());
        }
        self.poller.pump(&mut self.cx, &self.paths);
        if !self.cx.shown.is_empty() {
            self.survey.pump(&mut self.cx);
        }
        if !self.survey.owes_names(&self.cx)
            && let Some(summary) = self.poller.end_sweep(&self.cx)
        {
            self.on_sweep_end(summary);
        }
    }

    pub fn transmit(&mut self) -> Option<Outgoing> {
        self.cx.exchange.transmit()
    }

    pub fn deadline(&self) -> Moment {
        let working = if self.closed { Moment::NEVER } else { self.next_sweep().min(self.survey.deadline(&self.cx)) };
        working.min(self.last_tick + TICK).min(self.cx.exchange.deadline())
    }

    fn deliver(&mut self, completion: &Completion<'_>) {
        let (cx, answer) = (&mut self.cx, completion.answer);
        match completion.purpose {
            _ if self.closed => {}
            Purpose::Survey(query) => self.survey.on_answer(cx, query, answer),
            Purpose::Poll(read) => self.poller.on_answer(cx, &self.paths, read, completion),
            Purpose::Manager(question) => self.managers.on_answer(cx, question, answer),
            Purpose::Subscription(asked) => self.subscriber.on_answer(cx, asked, answer),
            Purpose::Paths { .. } => self.paths.on_answer(cx, answer),
        }
    }

    fn tick(&mut self) {
        let cx = &mut self.cx;
        self.notices.tick(cx);
        if self.discovery.is_none() {
            return;
        }
        self.survey.tick(cx);
        self.managers.tick(cx, &mut self.survey);
        if std::mem::take(&mut self.managers.renewed) {
            self.poller.doubt_all();
            self.paths.invalidate();
            self.subscriber.renew_now();
            cx.hears_reports = false;
        }
        if self.managers.checked {
            self.paths.tick(cx, self.managers.master.is_some());
            self.subscriber.tick(cx, self.managers.master.is_some());
        }
        if self.sweep_count > 0 && !self.forgetting {
            self.poller.tick(cx);
        }
        self.survey.pump(cx);
        self.announce_ready();
    }

    fn read_ahead(&mut self) {
        self.paths.ask_early(&mut self.cx);
        if self.paths.are_settled(&self.cx) {
            self.poller.read_ahead(&mut self.cx);
        }
    }

    fn next_sweep(&self) -> Moment {
        let prepared = self.sweep_count > 0 || self.has_discovered();
        let allowed = prepared && self.sweep_count < self.sweep_limit && !self.forgetting;
        self.poller.next_sweep().filter(|_| allowed).unwrap_or(Moment::NEVER)
    }

    fn on_sweep_end(&mut self, summary: SweepSummary) {
        let span =
            self.sweep.replace(summary).map_or(Duration::ZERO, |last| summary.ended.moment.since(last.ended.moment));
        self.sweep_count += 1;
        let rises = std::mem::take(&mut self.poller.rises_of_sweep);
        self.history.push(SweepRecord::new(
            summary.ended,
            span,
            &self.cx.readings,
            self.cx.topology.port_slots(),
            rises,
        ));
        self.announce_ready();
        let expired = |(_, node): (_, &crate::fabric::Node)| {
            node.lost.is_some_and(|lost| self.survey.has_expired(&self.cx, node.guid, lost.moment))
        };
        self.forgetting = self.cx.topology.nodes().any(expired);
        if self.forgetting {
            self.poller.drop_probes();
        }
    }

    fn announce_ready(&mut self) {
        if !self.ready && self.sweep_count > 0 && (self.subscriber.tried || !self.managers.checked) {
            self.ready = true;
            let topology = &self.cx.topology;
            let (nodes, links) =
                (units::plural(topology.node_count(), "node"), units::plural(topology.links().count(), "link"));
            self.cx.announce(Severity::Info, EventKind::Ready, None, format!("Watching {nodes} and {links}"));
        }
    }

    fn forget_lost_nodes(&mut self) {
        self.forgetting = false;
        let mut topology = self.cx.topology.clone();
        let moved = topology
            .retain(|_, node| node.lost.is_none_or(|lost| !self.survey.has_expired(&self.cx, node.guid, lost.moment)));
        self.cx.topology = topology;
        self.cx.readings.renumber(&moved);
        self.cx.suspects.clear();
        self.cx.shown.clear();
        self.history.renumber(&moved);
        self.poller.renumber(&moved);
        self.notices.forget_unknown_ports(&self.cx);
        self.survey.renumber(&mut self.cx);
    }

    fn discovery_so_far(&self) -> Discovery {
        let Sent { all, polling, .. } = self.sent();
        self.discovery.unwrap_or(Discovery { duration: self.cx.moment().since(self.began), mads: all - polling })
    }

    /// Whether the topology, the SM and the paths are known, as far as they can be.
    pub fn has_discovered(&self) -> bool {
        let awaits_paths = self.paths.is_asking() && self.managers.master.is_some();
        self.discovery.is_some() && (self.managers.checked || self.cx.is_local_port_down()) && !awaits_paths
    }

    /// True once discovery has ended without an answer from the node that we run on.
    pub fn is_blind(&self) -> bool {
        self.discovery.is_some() && self.cx.local_id.is_none()
    }

    pub fn sweep_count(&self) -> u64 {
        self.sweep_count
    }

    /// Ports read and ports in all, of the sweep under way.
    pub fn progress(&self) -> (usize, usize) {
        self.poller.progress()
    }

    pub fn sent(&self) -> Sent {
        self.cx.exchange.sent
    }

    /// No sweep begins once this many have.
    pub fn limit_sweeps(&mut self, count: u64) {
        self.sweep_limit = count;
    }

    pub fn select(&mut self, selection: Selection) {
        self.poller.select(selection);
    }

    pub fn focus(&mut self, ports: Vec<PortId>) {
        self.poller.set_focus(ports);
    }

    pub fn rediscover(&mut self) {
        self.survey.rediscover(&self.cx);
    }

    /// Turns the subscription on, saying whether the transport was given the Reports.
    pub fn set_reports_claimed(&mut self, claimed: bool) {
        self.subscriber.set_claimed(&mut self.cx, claimed);
    }

    pub fn set_pkeys(&mut self, pkeys: Vec<u16>) {
        self.cx.local.pkeys = pkeys;
    }

    pub fn handle_logged_notice(&mut self, notice: Notice, channel: Channel, logged: Option<Timestamp>) {
        self.notices.receive(&mut self.cx, &mut self.survey, notice, channel, logged);
    }

    pub fn handle_logged_errors(&mut self, subject: Subject, counter: Counter, delta: u64) {
        self.notices.receive_errors(&mut self.cx, subject, counter, delta);
    }

    pub fn reset(&mut self, ports: &[PortId], counters: CounterSet) {
        self.poller.reset(&self.cx, ports, counters);
    }

    /// Passes the values that resets are about to destroy to `log`. No Set leaves unless that succeeds.
    pub fn log_resets(&mut self, log: impl FnOnce(&[ResetRecord]) -> Result<(), String>) {
        self.poller.log_resets(&self.cx, log);
    }

    pub fn is_resetting(&self) -> bool {
        self.poller.is_resetting()
    }

    pub fn take_reset_outcomes(&mut self) -> Vec<ResetOutcome> {
        self.poller.take_outcomes()
    }

    /// Stops asking, and takes the subscription back.
    pub fn close(&mut self) {
        self.closed = true;
        self.cx.exchange.abandon();
        self.subscriber.close(&mut self.cx);
    }

    pub fn awaits_answers(&self) -> bool {
        self.cx.exchange.awaits_answers()
    }

    /// Brings the engine's part of `snapshot` up to date, and hands over what happened since the last call.
    /// False if there was nothing new.
    pub fn export(&mut self, snapshot: &mut Snapshot, rises: &mut Vec<Rise>, events: &mut Vec<Event>) -> bool {
        let cx = &mut self.cx;
        rises.append(&mut self.poller.rises_untold);
        events.append(&mut cx.events);
        let phase = match self.discovery {
            None => Phase::Discovering,
            Some(_) if cx.is_local_port_down() => Phase::LocalPortDown,
            Some(_) => Phase::Polling,
        };
        let managers = Managers {
            checked: self.managers.checked,
            master: self.managers.master.clone(),
            standbys: self.managers.standbys(cx),
            subscription: self.subscriber.state,
        };
        let conflicts = self.survey.conflicts();
        let is_news = std::mem::take(&mut self.poller.has_news)
            || !rises.is_empty()
            || (snapshot.sweep_count, snapshot.topology.revision()) != (self.sweep_count, cx.topology.revision())
            || (snapshot.phase, &snapshot.managers, &snapshot.conflicts) != (phase, &managers, &conflicts)
            || self.sweep_count == 0;
        (snapshot.phase, snapshot.managers, snapshot.conflicts) = (phase, managers, conflicts);
        (snapshot.sweep_count, snapshot.sweep) = (self.sweep_count, self.sweep);
        snapshot.origin.local_port = cx.local_id;
        snapshot.topology = cx.topology.clone();
        snapshot.readings = cx.readings.clone();
        snapshot.history = self.history.clone();
        snapshot.trap_counts.clone_from(&self.notices.counts);
        snapshot.discovery = self.discovery_so_far();
        is_news
    }

    /// Notices that a storm left no room for.
    pub fn dropped_notices(&self) -> u64 {
        self.notices.dropped
    }
}
