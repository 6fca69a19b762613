//! The readings, and what the end of a read changes in them.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::{
    agent::{Agent, Backoff},
    queue::{Job, Task},
    read::Read,
    track::{Known, OwnReset, Track},
    update::Update,
};
use crate::{
    engine::{
        query::{Failure, Query, Recipient},
        subnet::Subnet,
    },
    fabric::{
        ClearCause, Event, EventKind, Moment, Now, PortIndex, ReadStatus, Reading, Readings, Rise, Severity, Subject,
        Topology,
    },
    wire::{Counter, CounterSet, PortState},
};

const FULL_READS_AFTER_AN_ERROR: u8 = 30;
/// Failed reads in a row that make a whole switch silent.
const FAILURES_OF_A_SILENT_SWITCH: u8 = 4;

pub enum Output {
    /// The next query of this port's read.
    Ask(PortIndex, Query),
    Event(Event),
    Rise(Rise),
    /// The port's counters suggest that its link or its LID is not what we think.
    Recheck(PortIndex),
    /// A read for a reset has ended. With success comes where the port's agent was reached.
    ReadForReset(PortIndex, Result<Recipient, Failure>),
}

#[derive(Default)]
pub struct Ports {
    pub readings: Readings,
    pub tracks: Vec<Track>,
    /// By the port that holds the LID.
    pub agents: FxHashMap<PortIndex, Agent>,
    /// The increases since the last sweep ended.
    pub rises: Vec<Rise>,
    pub outputs: VecDeque<Output>,

    pub has_warned_of_pm_key: bool,
}

impl Ports {
    pub fn grow(&mut self, topology: &Topology) {
        self.tracks.resize_with(topology.port_slots(), Track::default);
    }

    /// Follows [`Topology::retain`].
    pub fn renumber(&mut self, moved: &[Option<PortIndex>]) {
        self.readings.renumber(moved);
        let mut kept = moved.iter();
        self.tracks.retain(|_| kept.next().is_some_and(Option::is_some));
        self.agents = self.agents.drain().filter_map(|(port, agent)| Some((moved[port.get()]?, agent))).collect();
        Rise::renumber(&mut self.rises, moved);
    }

    /// The agent on the LID that `holder` has now.
    pub fn agent(&mut self, topology: &Topology, holder: PortIndex) -> &mut Agent {
        let agent = self.agents.entry(holder).or_insert_with(|| Agent::new(&topology[holder]));
        agent.follow(&topology[holder]);
        agent
    }

    /// A port and its agent, as a read needs them.
    pub fn view<'a>(&'a mut self, now: Moment, subnet: &'a Subnet, job: Job) -> (Known<'a>, &'a mut Agent) {
        let index = job.port;
        let known = Known { now, subnet, index, reading: &self.readings[index], track: &self.tracks[index.get()] };
        (known, self.agents.entry(job.holder).or_insert_with(|| Agent::new(&subnet.topology[job.holder])))
    }

    /// Writes only on a change, since a write copies a chunk that snapshots share.
    pub fn set_status(&mut self, port: PortIndex, status: ReadStatus) {
        if self.readings[port].status != status {
            self.readings[port].status = status;
        }
    }

    pub fn on_success(&mut self, now: Now, subnet: &Subnet, read: &Read, mut update: Update) {
        let topology = &subnet.topology;
        let Job { port, holder, .. } = read.job;
        let agent = self.agents.entry(holder).or_default();
        agent.on_alive();
        let recipient = agent.recipient();

        self.announce_clear(now, topology, port, &update);
        self.announce_rises(now, topology, port, &update);
        let packets = |reading: &Reading| reading.risen.get(Counter::PortRcvPkts);
        let has_woken =
            topology[port].state != PortState::Active && packets(&update.reading) > packets(&self.readings[port]);
        if update.rose.contains(Counter::LinkDownedCounter) || update.too_fast || has_woken {
            self.outputs.push_back(Output::Recheck(port));
        }

        let track = &mut self.tracks[port.get()];
        track.raw = update.raw;
        track.misses = 0;
        track.lateness = read.lateness;
        track.rising = update.rose;
        if read.saw_errors() {
            track.errors_read_at = update.reading.at;
        }
        if update.rose.intersects(CounterSet::ERRORS) || update.rose.contains(Counter::FECUncorrectableBlockCounter) {
            track.full_reads_left = FULL_READS_AFTER_AN_ERROR;
        } else {
            track.full_reads_left = track.full_reads_left.saturating_sub(1);
        }
        if matches!(track.own_reset, OwnReset::Sent(_)) {
            track.own_reset = OwnReset::None;
        }
        if subnet.obstacle(port) == Some(ReadStatus::Skipped) {
            // It went while we read it.
            update.reading.status = ReadStatus::Skipped;
        }
        self.readings[port] = update.reading;
        self.report_to_reset(read.job, Ok(recipient));
    }

    pub fn on_failure(&mut self, now: Now, subnet: &Subnet, read: &Read, failure: Failure) {
        let Job { port, holder, task } = read.job;
        let topology = &subnet.topology;
        tracing::debug!(port = topology.port_title(port), lid = %read.lid, ?task, ?failure, asking = read.stage_name(), "not read");
        let is_on_switch = topology.node_of(port).is_switch();
        // Half of a split port may have no counters while it is down, and port 0 has no cable to judge.
        let may_refuse = is_on_switch && (topology[port].state == PortState::Down || port == holder);
        let status = match subnet.obstacle(port) {
            Some(status) => status,
            None if may_refuse && failure.is_final_refusal() => ReadStatus::Skipped,
            None => self.status_when_silent(subnet, port),
        };
        if status == ReadStatus::Unanswered && read.asks_for_counters() {
            self.warn_of_pm_key(now, topology, read.job);
        }
        self.set_status(port, status);
        self.report_to_reset(read.job, Err(failure));
        if topology[holder].changed.is_some_and(|changed| changed.moment > read.began) {
            // The node went or came back meanwhile, so this says nothing of how it is now.
            return;
        }
        let track = &mut self.tracks[port.get()];
        track.misses = track.misses.saturating_add(1);
        let Some(agent) = self.agents.get_mut(&holder).filter(|agent| agent.lid == read.lid) else { return };
        agent.redirect = None;
        agent.doubt();
        if failure.is_final_refusal() && is_on_switch {
            // One port that fails does not speak for a switch that is alive.
            agent.on_alive();
        } else if task != Task::Probe {
            agent.failures = agent.failures.saturating_add(1);
        }
        let speaks_for_agent = !is_on_switch || agent.capabilities.is_none() || failure == Failure::WrongNode;
        if agent.backoff.is_none() && (speaks_for_agent || agent.failures >= FAILURES_OF_A_SILENT_SWITCH) {
            agent.backoff = Some(Backoff::default());
            self.outputs.push_back(Output::Recheck(holder));
        }
        if failure == Failure::WrongNode {
            agent.on_wrong_node();
        }
    }

    /// A SHARP node is part of its switch and need not answer. Its silence matters only if the switch is silent too.
    pub fn status_when_silent(&self, subnet: &Subnet, port: PortIndex) -> ReadStatus {
        let topology = &subnet.topology;
        let switch = topology[port].peer.and_then(|far| self.agents.get(&topology.addressed_port(far)));
        if topology.node_of(port).is_aggregation_node() && switch.is_none_or(|switch| switch.backoff.is_none()) {
            ReadStatus::Skipped
        } else {
            ReadStatus::Unanswered
        }
    }

    pub fn report_to_reset(&mut self, job: Job, result: Result<Recipient, Failure>) {
        if matches!(job.task, Task::BeforeReset | Task::AfterReset) {
            self.outputs.push_back(Output::ReadForReset(job.port, result));
        }
    }

    /// Once in a run, for an agent that told us its capabilities but has never given a counter.
    fn warn_of_pm_key(&mut self, now: Now, topology: &Topology, job: Job) {
        let can_be_locked = self.agents.get(&job.holder).is_some_and(|agent| agent.has_pm_key);
        let never_read = || topology.node_of(job.port).slots().all(|port| self.readings[port].known.is_empty());
        if self.has_warned_of_pm_key || !can_be_locked || !never_read() {
            return;
        }
        self.has_warned_of_pm_key = true;
        let subject = Subject::holder(topology, job.holder);
        let text = format!(
            "{} withholds its counters and probably wants a PM key, which fabrictop cannot send. \
             Other silent nodes may too; ask whoever runs the SM whether PM keys are enabled",
            subject.name
        );
        let event = Event::new(now.wall, Severity::Warning, EventKind::Monitor, Some(subject), text);
        self.outputs.push_back(Output::Event(event));
    }

    fn announce_rises(&mut self, now: Now, topology: &Topology, port: PortIndex, update: &Update) {
        let span = update.reading.at.since(self.tracks[port.get()].errors_read_at);
        for counter in (update.rose - CounterSet::only(Counter::PortXmitWait)).iter() {
            let rise = Rise { port, counter, delta: update.increases.get(counter), span };
            self.rises.push(rise);
            self.outputs.push_back(Output::Rise(rise));
            if counter.log_code().is_some() {
                let event = Event::errors(now.wall, Subject::port(topology, port), counter, rise.delta);
                self.outputs.push_back(Output::Event(event));
            }
        }
    }

    fn announce_clear(&mut self, now: Now, topology: &Topology, port: PortIndex, update: &Update) {
        let mut ours = self.tracks[port.get()].own_reset.counters();
        if ours.intersects(CounterSet::TRAFFIC) {
            // On some hardware, clearing one traffic counter clears its relatives.
            ours |= CounterSet::TRAFFIC;
        }
        let counters = update.fell - ours;
        if counters.is_empty() {
            return;
        }
        let place = topology.port_title(port);
        let (cause, text) = if update.rebooted {
            (ClearCause::Reboot, format!("The counters of {place} start again from 0: its node restarted"))
        } else {
            let errors: Vec<_> = (counters & CounterSet::ERRORS).iter().map(Counter::name).collect();
            let which = if errors.is_empty() { "counters".to_owned() } else { errors.join(", ") };
            (ClearCause::SomeoneElse, format!("Someone else cleared {which} on {place}"))
        };
        let kind = EventKind::Cleared { counters, cause };
        let event = Event::new(now.wall, Severity::Info, kind, Some(Subject::port(topology, port)), text);
        self.outputs.push_back(Output::Event(event));
    }
}
