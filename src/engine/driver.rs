//! The engine as its caller sees it, and the stages of a run.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    admission::{Sent, Sweeps},
    keys::Keys,
    machines::{Asker, Machines},
    notices::{Channel, LoggedErrors},
    poll::{Selection, SlowAgents},
    query::Responder,
    reset::{ResetOutcome, ResetRecord},
    scout::Scout,
    settings::{Settings, SweepLimit},
    subnet::Subnet,
};
use crate::{
    fabric::{
        Discovery, End, Event, EventKind, Managers, Moment, Now, Observation, Phase, PortId, PortIndex, Readings, Rise,
        Severity, Subject, Topology, physical::Extent, physical::FirstLights,
    },
    units,
    wire::{
        Counter, CounterSet, Guid, Incoming, LocalPort, Outgoing, PortNumber,
        mad::{Class, MadView, Method},
        notice::Notice,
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

    /// Has the next sweep read only these ports, and leave the readings of the others as they are.
    pub fn narrow_next_sweep(&mut self, ports: &[PortIndex]) {
        self.machines.poller.narrow_next_sweep(ports.iter().copied().collect());
    }

    pub fn select(&mut self, selection: Selection) {
        self.machines.poller.select(selection);
    }

    /// Polls every port of these switches too, whatever is selected.
    pub fn select_switches(&mut self, switches: BTreeSet<Guid>) {
        for &switch in &switches {
            self.machines.survey.confirm_switch(switch);
        }
        self.machines.poller.select_switches(switches);
    }

    /// Keeps the forwarding tables current for the routes between each pair, in place of those before.
    pub fn trace(&mut self, pairs: Vec<[PortId; 2]>) {
        self.machines.tracer.set_pairs(pairs);
        self.machines.ask_tables(self.now);
    }

    pub fn is_tracing(&self) -> bool {
        self.machines.tracer.is_busy(self.subnet())
    }

    pub fn focus(&mut self, mut ports: Vec<PortId>) {
        self.machines.registers.set_focus(ports.clone());
        // It stands for its switch, whose counters the sweeps read.
        ports.retain(|port| port.port != PortNumber::MANAGEMENT);
        self.machines.poller.set_focus(ports);
    }

    /// During the first discovery: has it confirm only the `wanted` ports of `remembered`, if all of those are right.
    pub fn follow_memory(&mut self, remembered: &Topology, wanted: &[PortIndex]) {
        self.machines.survey.follow_memory(remembered, wanted);
    }

    /// During the first discovery: reads the counters at the LIDs of `remembered` meanwhile.
    pub fn scout(&mut self, remembered: &Topology) {
        if self.stage == Stage::Discovering && self.machines.scout.is_none() && self.subnet().is_routed() {
            self.machines.scout = Some(Scout::new(remembered.clone(), self.subnet(), &self.settings));
        }
    }

    /// What [`Self::scout`] has read so far, until the first discovery ends.
    pub fn scouted(&self) -> Option<&Readings> {
        self.machines.scout.as_ref().map(Scout::readings)
    }

    /// After the first discovery: lists as lost what `earlier` had and has gone since.
    pub fn recall(&mut self, earlier: &Topology, first_lights: FirstLights) {
        self.machines.survey.recall(self.now, earlier);
        self.machines.registers.recall(first_lights);
    }

    /// The lost switches and the ports of dead links that may be forgotten as hosts are.
    pub fn give_up(&mut self, losses: impl Iterator<Item = End>) {
        self.machines.survey.give_up(losses.collect());
    }

    /// The ports and nodes whose firmware is to be asked from time to time, the most urgent first.
    pub fn set_suspects(&mut self, suspects: Vec<End>) {
        self.machines.registers.set_suspects(suspects);
    }

    /// The adapters whose PCIe link is to be read from time to time.
    pub fn set_pcie_suspects(&mut self, adapters: Vec<Guid>) {
        self.machines.registers.set_pcie_suspects(adapters);
    }

    /// Reads the P_Keys of these ports, which are meant to be alike. Call it before discovery ends.
    pub fn compare_pkeys(&mut self, ports: Selection) {
        self.machines.pkeys.compare(ports);
    }

    /// Reads the P_Keys of these ports too, in place of those before.
    pub fn watch_pkeys(&mut self, ports: Vec<PortId>) {
        self.machines.pkeys.set_wanted(ports);
        if self.has_discovered() {
            self.machines.pkeys.tick(self.now.moment, &self.machines.survey.subnet().topology);
        }
    }

    /// Whether P_Keys are being read, or a suspected master has yet to get its second look.
    pub fn is_checking_settings(&self) -> bool {
        self.machines.pkeys.is_busy() || self.machines.managers.is_in_doubt(self.now.moment)
    }

    pub fn read_every_module(&mut self) {
        self.machines.registers.read_everything();
    }

    pub fn read_registers_of(&mut self, ports: &[PortId]) {
        self.machines.registers.read_once(ports);
    }

    /// Queues the registers that are due at once, without waiting for the next tick.
    pub fn schedule_registers(&mut self) {
        self.machines.schedule_registers(self.now);
    }

    /// `None` once no register is waiting to be read.
    pub fn register_progress(&self) -> Option<Extent> {
        let registers = &self.machines.registers;
        registers.is_busy().then(|| registers.physical().extent)
    }

    pub fn rediscover(&mut self) {
        self.machines.retry_silent_nodes();
        self.machines.survey.rediscover();
    }

    /// Asks for the names of those of `nodes` that [`super::Reach::Outline`] left without.
    pub fn describe(&mut self, nodes: &[Guid]) {
        for &node in nodes {
            self.machines.survey.describe(node);
        }
        self.machines.fill_windows(self.now);
    }

    pub fn is_describing(&self) -> bool {
        self.machines.survey.has_urgent_work()
    }

    /// Turns the subscription on, saying whether the transport was given the Reports.
    pub fn set_reports_claimed(&mut self, claimed: bool) {
        self.machines.subscriber.set_claimed(self.now, claimed);
        self.machines.pass_on_outputs(self.now);
    }

    pub fn set_pkeys(&mut self, pkeys: Vec<u16>) {
        self.machines.survey.set_pkeys(self.now, pkeys);
        self.machines.retry_silent_nodes();
    }

    pub fn set_keys(&mut self, keys: Keys) {
        if keys != self.subnet().keys {
            tracing::info!("the keys have changed");
            self.machines.registers.on_keys(&keys);
            self.machines.survey.set_keys(keys);
            self.machines.retry_silent_nodes();
        }
    }

    pub fn expect_logged_notices(&mut self) {
        self.machines.notices.expect_logged();
    }

    pub fn handle_logged_notice(&mut self, notice: Notice, channel: Channel, logged: Option<Timestamp>) {
        let Machines { notices, survey, .. } = &mut self.machines;
        notices.receive(self.now, &survey.subnet().topology, notice, channel, logged);
        self.machines.pass_on_outputs(self.now);
    }

    pub fn handle_logged_errors(&mut self, subject: Subject, counter: Counter, delta: u64) {
        let Machines { notices, survey, poller, .. } = &mut self.machines;
        let errors = LoggedErrors { received: self.now.moment, subject, counter, delta };
        notices.receive_errors(self.now, &survey.subnet().topology, poller.readings(), errors);
        self.machines.pass_on_outputs(self.now);
    }

    /// Notices that a storm left no room for.
    pub fn dropped_notices(&self) -> u64 {
        self.machines.notices.dropped()
    }

    pub fn reset(&mut self, ports: &[PortId], counters: CounterSet) {
        for port in ports {
            self.machines.exchange.end_back_off(Responder::Node(port.guid));
        }
        self.machines.resets.begin(self.machines.survey.subnet(), ports, counters);
        self.machines.pass_on_outputs(self.now);
    }

    /// The values that resets are about to destroy, if a batch is ready. Answer each with [`Self::on_reset_logged`].
    pub fn take_reset_records(&mut self) -> Vec<ResetRecord> {
        self.machines.resets.take_records()
    }

    /// No Set leaves unless the records were logged.
    pub fn on_reset_logged(&mut self, logged: Result<(), String>) {
        self.machines.resets.on_logged(self.machines.survey.subnet(), logged);
        self.machines.pass_on_outputs(self.now);
    }

    pub fn is_resetting(&self) -> bool {
        self.machines.resets.are_under_way()
    }

    pub fn take_reset_outcomes(&mut self) -> Vec<ResetOutcome> {
        self.machines.resets.take_outcomes()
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

    /// Brings the engine's part of `observed` up to date, and hands over what happened since the last call.
    /// False if there was nothing new.
    pub fn export(&mut self, observed: &mut Observation, rises: &mut Vec<Rise>, events: &mut Vec<Event>) -> bool {
        if !self.settings.log_errors {
            self.machines.events.retain(|event| !matches!(event.kind, EventKind::Errors { .. }));
        }
        events.append(&mut self.machines.events);
        events.append(&mut self.machines.registers.take_events());
        rises.append(&mut self.machines.rises);
        let has_new_readings = self.machines.poller.take_news();
        let Machines { survey, poller, registers, .. } = &mut self.machines;
        registers.carry_first_lights(&survey.subnet().topology, poller.readings());
        let Machines { survey, poller, registers, notices, tracer, ticks, pkeys, .. } = &self.machines;
        let subnet = survey.subnet();
        let phase = self.phase();
        let managers = self.managers();
        let conflicts = survey.conflicts();
        let is_news = has_new_readings
            || !rises.is_empty()
            || poller.sweep_count() == 0
            || poller.sweep_count() != observed.sweep_count
            || subnet.topology.revision() != observed.topology.revision()
            || registers.physical().revision != observed.physical.revision
            || !Arc::ptr_eq(tracer.tables(), &observed.forwarding)
            || !Arc::ptr_eq(pkeys.partitions(), &observed.partitions)
            || *ticks.ticks() != observed.ticks
            || phase != observed.phase
            || managers != observed.managers
            || conflicts != observed.conflicts;
        observed.phase = phase;
        observed.managers = managers;
        observed.conflicts = conflicts;
        observed.discovery = self.discovery;
        observed.origin.local_port = subnet.local_id;
        observed.topology = subnet.topology.clone();
        if let (None, Some(ports)) = (&observed.confirmed, survey.confirmed_ports()) {
            observed.confirmed =
                Some(Arc::new(ports.iter().flat_map(|&port| End::from(port).and_its_node()).collect()));
        }
        observed.sweep_count = poller.sweep_count();
        observed.sweep = poller.latest_sweep();
        observed.readings = poller.readings().clone();
        observed.history = poller.history().clone();
        observed.physical = registers.physical().clone();
        observed.forwarding = tracer.tables().clone();
        observed.partitions = pkeys.partitions().clone();
        observed.ticks.clone_from(ticks.ticks());
        observed.trap_counts.clone_from(notices.counts());
        is_news
    }

    fn subnet(&self) -> &Subnet {
        self.machines.survey.subnet()
    }

    fn phase(&self) -> Phase {
        if !self.machines.survey.has_discovered() {
            Phase::Discovering
        } else if self.subnet().is_local_port_down() {
            Phase::LocalPortDown
        } else {
            Phase::Polling
        }
    }

    fn managers(&self) -> Managers {
        let Machines { managers, subscriber, .. } = &self.machines;
        Managers {
            checked: managers.has_checked(),
            master: managers.master().cloned(),
            standbys: managers.standbys(self.subnet()),
            subscription: subscriber.status(),
            unheard: managers.unheard(self.subnet()),
            dispute: managers.dispute(),
        }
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
