//! The engine's bytes and time, in and out, and the stages of a run.

mod export;
mod orders;

use std::time::Duration;

use super::{
    admission::{Sent, Sweeps},
    machines::{Asker, Machines},
    poll::SlowAgents,
    settings::{Settings, SweepLimit},
    subnet::Subnet,
};
use crate::{
    fabric::{Discovery, Event, EventKind, Moment, Now, Rise, Severity},
    units,
    wire::{
        Incoming, LocalPort, Outgoing,
        mad::{Class, MadView, Method},
    },
};

/// The grain of every timer but the sweep's.
const TICK: Duration = Duration::from_millis(100);
/// A tick this late means that we were stopped or held up.
const STALL: Duration = Duration::from_millis(400);

pub struct Engine {
    machines: Machines,
    stage: Stage,
    now: Now,
    next_tick: Moment,
    began: Moment,
    /// The first discovery, so far or in all.
    discovery: Discovery,
    sweep_limit: SweepLimit,
    settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Discovering,
    /// Finding the SM, asking it for the paths, and reading the P_Keys that are compared.
    FindingSm,
    /// Until the first sweep has ended and the subscription has been tried.
    Starting,
    Polling,
    /// No read begins until the nodes that have been lost long enough are dropped, which renumbers the ports.
    Forgetting,
    Closed,
}

impl Engine {
    pub fn new(settings: Settings, local: LocalPort, now: Now) -> Self {
        Self {
            machines: Machines::new(now, local, &settings),
            stage: Stage::Discovering,
            now,
            next_tick: now.moment,
            began: now.moment,
            discovery: Discovery::default(),
            sweep_limit: SweepLimit::PAUSED,
            settings,
        }
    }

    pub fn handle(&mut self, now: Now, incoming: Incoming<'_>) {
        self.now = now;
        let Machines { exchange, survey, subscriber, .. } = &mut self.machines;
        let ended = match incoming {
            Incoming::TimedOut { transaction } => exchange.on_timeout(now.moment, transaction),
            Incoming::Mad { from, bytes } => match MadView::new(bytes) {
                Ok(mad) if mad.method().is_response() => {
                    exchange.on_response(now.moment, from.lid, mad, &survey.subnet().local)
                }
                Ok(mad) if mad.class() == Class::SA && mad.method() == Method::REPORT => {
                    subscriber.on_report(now.moment, from, mad);
                    return self.machines.pass_on_outputs(now);
                }
                _ => None,
            },
        };
        if self.stage != Stage::Closed
            && let Some((asker, completion)) = ended
        {
            self.machines.deliver(now, asker, completion);
        }
    }

    /// Does what is due. Call it after the records that were waiting have been handled, and at [`Self::deadline`].
    pub fn advance(&mut self, now: Now) {
        self.now = now;
        let lateness = now.moment.since(self.next_tick);
        if lateness >= STALL {
            self.machines.exchange.extend_deadlines(lateness + TICK);
        }
        let is_tick = now.moment >= self.next_tick;
        if is_tick {
            self.next_tick = now.moment + TICK;
        }
        let overdue = self.machines.exchange.expire(now.moment);
        if self.stage == Stage::Closed {
            return;
        }
        for (asker, completion) in overdue {
            self.machines.deliver(now, asker, completion);
        }
        // The first sweep waits for the SM, so each step towards it follows the last at once.
        if is_tick || self.stage == Stage::FindingSm {
            self.tick();
        }
        if self.stage == Stage::Discovering && (self.machines.poller.reads_early() || self.machines.scout.is_some()) {
            self.read_early();
        }
        if self.next_sweep() <= now.moment {
            self.machines.ask_ticks(now);
            let Machines { poller, survey, exchange, .. } = &mut self.machines;
            poller.begin_sweep(now.moment, survey.subnet(), exchange.admission(), &survey.conflicts());
        }
        self.machines.fill_windows(now);
        let next_stage = self.next_stage();
        if next_stage != self.stage {
            tracing::info!(stage = ?next_stage, sent = ?self.sent(), "the run goes on");
            self.stage = next_stage;
            self.machines.scout = None;
            self.next_tick = now.moment;
        }
        self.machines.ask_registers(now, self.sweeps());
    }

    pub fn transmit(&mut self) -> Option<Outgoing> {
        self.machines.exchange.transmit()
    }

    pub fn deadline(&self) -> Moment {
        let Machines { exchange, survey, .. } = &self.machines;
        let can_patrol = self.stage != Stage::Closed && exchange.admission().has_smp_room();
        let next_patrol = if can_patrol { survey.deadline() } else { Moment::NEVER };
        self.next_tick.min(exchange.deadline()).min(self.next_sweep()).min(next_patrol)
    }

    /// Whether the topology, the SM and the paths are known, as far as they can be.
    pub fn has_discovered(&self) -> bool {
        self.stage >= Stage::Starting
    }

    /// True once discovery has ended without an answer from the node that we run on.
    pub fn is_blind(&self) -> bool {
        self.stage > Stage::Discovering && self.subnet().local_id.is_none()
    }

    /// So far.
    pub fn node_count(&self) -> usize {
        self.subnet().topology.node_count()
    }

    pub fn sweep_count(&self) -> u64 {
        self.machines.poller.sweep_count()
    }

    /// Ports read and ports in all, of the sweep under way.
    pub fn progress(&self) -> (usize, usize) {
        self.machines.poller.progress()
    }

    pub fn sent(&self) -> Sent {
        self.machines.exchange.admission().sent()
    }

    pub fn limit_sweeps(&mut self, limit: SweepLimit) {
        self.sweep_limit = limit;
    }

    /// Stops asking, and takes the subscription back.
    pub fn close(&mut self) {
        self.stage = Stage::Closed;
        self.machines.exchange.abandon();
        self.machines.subscriber.close(self.machines.survey.subnet().is_routed());
        self.machines.pass_on_outputs(self.now);
    }

    /// Whether any answer is still to come, leaving aside SMs that may never answer.
    pub fn awaits_answers(&self) -> bool {
        self.machines.exchange.awaited().any(|asker| !matches!(asker, Asker::Managers(_)))
    }

    fn subnet(&self) -> &Subnet {
        self.machines.survey.subnet()
    }

    fn tick(&mut self) {
        let Machines { notices, survey, poller, .. } = &mut self.machines;
        let topology = &survey.subnet().topology;
        notices.tick(self.now, topology, poller.readings());
        if poller.sweep_count() > 0 && self.stage != Stage::Forgetting {
            poller.read_focus(self.now.moment, topology);
        }
        if self.stage > Stage::Discovering {
            self.machines.tick(self.now);
            self.machines.schedule_registers(self.now);
        }
    }

    fn sweeps(&self) -> Sweeps {
        match self.machines.poller.next_sweep() {
            None => Sweeps::UnderWay,
            Some(_) if self.sweep_limit.allows_more_than(self.sweep_count()) => Sweeps::Pausing,
            Some(_) => Sweeps::Ended,
        }
    }

    fn read_early(&mut self) {
        let Machines { service_levels, survey, poller, .. } = &mut self.machines;
        if service_levels.are_settled() {
            poller.read_early(&survey.subnet().topology);
        } else if let Some(query) = service_levels.ask_early(survey.subnet()) {
            self.machines.ask(self.now, Asker::ServiceLevels, query);
        }
    }

    fn next_sweep(&self) -> Moment {
        let is_allowed = matches!(self.stage, Stage::Starting | Stage::Polling)
            && self.sweep_limit.allows_more_than(self.sweep_count());
        match self.machines.poller.next_sweep() {
            Some(start) if is_allowed => start,
            _ => Moment::NEVER,
        }
    }

    /// Ends the sweep and the stage, if their work is done.
    fn next_stage(&mut self) -> Stage {
        let now = self.now;
        let Machines { survey, poller, managers, subscriber, service_levels, exchange, pkeys, .. } = &mut self.machines;
        let slow_agents = match self.sweep_limit {
            SweepLimit::Count(_) => SlowAgents::Await,
            SweepLimit::Continuous => SlowAgents::LeaveBehind,
        };
        let has_swept = poller.end_sweep(now, &survey.subnet().topology, exchange.admission(), slow_agents);
        survey.follow_clock(now);
        match self.stage {
            Stage::Discovering => {
                let sent = exchange.admission().sent();
                self.discovery = Discovery { duration: now.moment.since(self.began), mads: sent.all - sent.polling };
                if survey.has_discovered() { Stage::FindingSm } else { Stage::Discovering }
            }
            Stage::FindingSm => {
                let knows_sm = managers.has_checked() || survey.subnet().is_local_port_down();
                let awaits_paths = service_levels.is_asking() && managers.master().is_some();
                if knows_sm && !awaits_paths && !pkeys.is_busy() { Stage::Starting } else { Stage::FindingSm }
            }
            Stage::Starting if poller.sweep_count() > 0 && !(subscriber.is_starting() && managers.has_checked()) => {
                self.announce_ready();
                Stage::Polling
            }
            Stage::Polling if has_swept && survey.has_expired_nodes(now) => Stage::Forgetting,
            Stage::Forgetting => {
                if !poller.wind_down() {
                    return Stage::Forgetting;
                }
                self.forget_expired_nodes();
                Stage::Polling
            }
            unchanged => unchanged,
        }
    }

    fn announce_ready(&mut self) {
        let topology = &self.subnet().topology;
        let nodes = units::plural(topology.node_count(), "node");
        let links = units::plural(topology.links().count(), "link");
        let text = format!("Watching {nodes} and {links}");
        self.machines.events.push(Event::new(self.now.wall, Severity::Info, EventKind::Ready, None, text));
    }

    fn forget_expired_nodes(&mut self) {
        let Machines { survey, poller, registers, notices, exchange, rises, .. } = &mut self.machines;
        let moved = survey.forget_expired_nodes(self.now);
        poller.renumber(&moved);
        registers.forget_unknown_nodes(&survey.subnet().topology);
        notices.forget_unknown_ports(&survey.subnet().topology);
        exchange.forget_unknown_nodes(&survey.subnet().topology);
        Rise::renumber(rises, &moved);
    }
}
