//! Sweeps: when one begins and ends, and which jobs it makes.

use std::{collections::BTreeSet, time::Duration};

use rustc_hash::FxHashSet;

use super::{
    agent::{PROBE_PAUSES, RARE_PROBE_PAUSES},
    ports::{Output, Ports},
    queue::{Job, Task},
    read::Rules,
    reader::{Reader, Slow, SweepJobs},
    selection::{Selected, Selection},
    skipping::Skipping,
    track::OwnReset,
};
use crate::{
    engine::{
        admission::Admission,
        query::Completion,
        settings::{ReadPolicy, Settings},
        subnet::Subnet,
    },
    fabric::{
        Conflict, History, Moment, Now, PortId, PortIndex, ReadStatus, Reading, Readings, Rise, SweepRecord,
        SweepSummary, Topology,
    },
    wire::{CounterSet, Guid},
};

/// A port that failed this often in a row is probed, and holds up no more sweeps.
const MOST_MISSES: u8 = 2;
const MOST_SWEEPS_BETWEEN_PROBES: u8 = 15;
const FULL_READS_AFTER_A_LINK_CHANGE: u8 = 3;
/// Keeps back-to-back sweeps from becoming a busy loop when there is little or nothing to read.
const IDLE_PAUSE: Duration = Duration::from_millis(100);

/// How long a sweep's last reads get, at the least, before it goes on without them.
const LAST_READS: Duration = Duration::from_millis(250);
/// The first sweep waits this much longer, which tells the silent agents from the slow.
const FIRST_SWEEP_GRACE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SlowAgents {
    /// A sweep ends when every port has been read.
    Await,
    /// What they still owe after half an interval is read between sweeps.
    LeaveBehind,
}

pub struct Poller {
    reader: Reader,
    selected: Selected,
    rules: Rules,
    state: State,
    /// How many sweeps have ended.
    count: u64,
    latest: Option<SweepSummary>,
    history: History,
    sent_by_last_end: u64,
    next_focus: Option<Moment>,
    is_rate_strict: bool,
    /// The next sweep reads only these ports. The others keep their readings.
    narrowed_to: Option<FxHashSet<PortIndex>>,
}

enum State {
    /// Before the first sweep of a run that starts on each node as it is found. Holds the LID holders not yet begun.
    ReadingEarly(Vec<PortIndex>),
    WaitingUntil(Moment),
    Sweeping(Sweep),
}

#[derive(Clone, Copy)]
struct Sweep {
    began: Moment,
    sent_before: u64,
    /// From when on it waits only for slow or silent agents.
    overdue_from: Option<Moment>,
}

impl Poller {
    pub fn new(policy: ReadPolicy, settings: &Settings) -> Self {
        let rules = Rules { policy, interval: settings.interval, timeout: settings.timeout };
        let state =
            if settings.reads_early { State::ReadingEarly(Vec::new()) } else { State::WaitingUntil(Moment::START) };
        Self {
            reader: Reader::new(rules, Ports::default()),
            selected: Selected::new(settings.switches_only),
            rules,
            state,
            count: 0,
            latest: None,
            history: History::default(),
            sent_by_last_end: 0,
            next_focus: None,
            is_rate_strict: settings.is_rate_strict,
            narrowed_to: None,
        }
    }

    pub fn next_output(&mut self) -> Option<Output> {
        self.reader.ports.outputs.pop_front()
    }

    pub fn readings(&self) -> &Readings {
        &self.reader.ports.readings
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn sweep_count(&self) -> u64 {
        self.count
    }

    pub fn latest_sweep(&self) -> Option<SweepSummary> {
        self.latest
    }

    /// Ports read and ports in all, of the sweep under way.
    pub fn progress(&self) -> (usize, usize) {
        let all = self.selected.ports().len();
        (all.saturating_sub(self.reader.sweep_jobs.left), all)
    }

    /// Whether any reading has changed outside a sweep since the last call.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.reader.has_news)
    }

    pub fn select(&mut self, selection: Selection) {
        self.selected.replace(selection);
    }

    pub fn select_switches(&mut self, switches: BTreeSet<Guid>) {
        self.selected.set_switches(switches);
    }

    /// Has the next sweep read only `ports`. It is due an interval after the last of them was read.
    pub fn narrow_next_sweep(&mut self, ports: FxHashSet<PortIndex>) {
        if let Some(last_read) = ports.iter().map(|&port| self.readings()[port].at).max()
            && let State::WaitingUntil(start) = &mut self.state
            && !self.is_rate_strict
        {
            *start = last_read + self.rules.interval;
        }
        self.narrowed_to = Some(ports);
    }

    pub fn set_focus(&mut self, ports: Vec<PortId>) {
        if self.reader.focus != ports {
            self.reader.focus = ports;
            self.next_focus = None;
        }
    }

    /// A new SM may have dealt the LIDs anew.
    pub fn doubt_every_lid(&mut self) {
        for agent in self.reader.ports.agents.values_mut() {
            agent.doubt();
        }
    }

    pub fn retry_silent_agents(&mut self) {
        let ports = &mut self.reader.ports;
        for agent in ports.agents.values_mut() {
            agent.on_alive();
        }
        for track in &mut ports.tracks {
            track.misses = 0;
        }
    }

    pub fn on_port_gone(&mut self, port: PortIndex) {
        self.reader.ports.set_status(port, ReadStatus::Skipped);
    }

    pub fn on_addressed(&mut self, holder: PortIndex) {
        if let State::ReadingEarly(found) = &mut self.state {
            found.push(holder);
        }
    }

    pub fn on_answer(&mut self, now: Now, subnet: &Subnet, port: PortIndex, completion: Completion<'_>) {
        self.reader.on_answer(now, subnet, port, completion);
    }

    pub fn start_jobs(&mut self, now: Now, subnet: &Subnet, admission: &Admission) {
        self.reader.start_jobs(now, subnet, admission);
    }

    pub fn read_before_reset(&mut self, topology: &Topology, port: PortIndex) {
        self.reader.queue.push(Job::new(topology, port, Task::BeforeReset));
    }

    pub fn on_own_reset(&mut self, port: PortIndex, counters: CounterSet) {
        self.reader.ports.tracks[port.get()].own_reset = OwnReset::Sending(counters);
    }

    pub fn read_after_reset(&mut self, topology: &Topology, port: PortIndex) {
        self.reader.queue.push(Job::new(topology, port, Task::AfterReset));
    }

    /// Lets the reads under way run out, for [`Self::renumber`]. True once they have.
    pub fn wind_down(&mut self) -> bool {
        self.reader.drop_probes();
        self.reader.is_idle()
    }

    /// Follows [`Topology::retain`].
    pub fn renumber(&mut self, moved: &[Option<PortIndex>]) {
        self.reader.ports.renumber(moved);
        self.reader.slow_agents.clear();
        self.history.renumber(moved);
    }

    /// Keeps the port on screen at the interval asked for, however the sweeps are stretched.
    pub fn read_focus(&mut self, now: Moment, topology: &Topology) {
        if self.next_focus.is_some_and(|due| now < due) {
            return;
        }
        let is_new = self.next_focus.replace(now + self.rules.interval.max(IDLE_PAUSE)).is_none();
        for port in self.reader.focused(topology).collect::<Vec<_>>() {
            // Sweeps that keep to the interval get there first.
            if is_new || now.since(self.readings()[port].at) >= self.rules.interval / 2 {
                self.reader.queue.push(Job::new(topology, port, Task::Focus));
            }
        }
    }

    pub fn reads_early(&self) -> bool {
        matches!(self.state, State::ReadingEarly(_))
    }

    /// Queues the ports of the agents that were found since the last call.
    pub fn read_early(&mut self, topology: &Topology) {
        let State::ReadingEarly(found) = &mut self.state else { return };
        for holder in found.drain(..).filter(|&holder| self.selected.admits(topology, holder)) {
            let ports = topology.node_of(holder).slots().filter(|&port| topology.addressed_port(port) == holder);
            for port in ports.filter(|&port| topology.has_counters(port)) {
                self.reader.queue.push(Job::new(topology, port, Task::Early));
            }
        }
    }

    /// `None` while one is under way.
    pub fn next_sweep(&self) -> Option<Moment> {
        match self.state {
            State::ReadingEarly(_) => Some(Moment::START),
            State::WaitingUntil(start) => Some(start),
            State::Sweeping(_) => None,
        }
    }

    pub fn begin_sweep(&mut self, now: Moment, subnet: &Subnet, admission: &Admission, conflicts: &[Conflict]) {
        let topology = &subnet.topology;
        let has_read_early = self.reads_early();
        self.state = State::Sweeping(Sweep { began: now, sent_before: admission.sent().polling, overdue_from: None });
        self.reader.slow_agents.retain(|_, slow| !matches!(*slow, Slow::RestingUntil(until) if until <= now));
        self.reader.ports.grow(topology);
        for port in self.selected.update(topology) {
            self.reader.ports.set_status(port, ReadStatus::Skipped);
        }
        let sweep_number = self.count + 1;
        self.reader.sweep_jobs = SweepJobs { sweep_number, left: 0 };
        self.reader.skipping = Skipping::new(self.rules.policy.pattern, sweep_number, self.selected.ports().len());
        let sharing_a_lid = holders_of_shared_lids(topology, conflicts);
        for &holder in &sharing_a_lid {
            self.reader.ports.agent(topology, holder).doubt();
        }
        if has_read_early {
            self.reader.queue.cancel(Task::Early);
        }
        let narrowed_to = self.narrowed_to.take();
        for &port in self.selected.ports() {
            if narrowed_to.as_ref().is_some_and(|ports| !ports.contains(&port)) {
                continue;
            }
            let job = Job::new(topology, port, Task::Sweep(sweep_number));
            if has_read_early && keep_early_reading(&mut self.reader.ports, subnet, job, &sharing_a_lid) {
                continue;
            }
            schedule(&mut self.reader, now, subnet, job);
        }
    }

    /// Ends the sweep if its last read has. True if it did.
    pub fn end_sweep(&mut self, now: Now, topology: &Topology, admission: &Admission, slow_agents: SlowAgents) -> bool {
        let State::Sweeping(sweep) = &mut self.state else { return false };
        let may_leave_behind = slow_agents == SlowAgents::LeaveBehind && !self.rules.interval.is_zero();
        if may_leave_behind && self.reader.queue.has_only_backlogs() {
            sweep.overdue_from.get_or_insert((sweep.began + self.rules.interval / 2).max(now.moment + LAST_READS));
        }
        let Sweep { began, sent_before, overdue_from } = *sweep;
        let overdue_from = overdue_from.unwrap_or(Moment::NEVER);
        let grace = if self.count == 0 { FIRST_SWEEP_GRACE } else { Duration::ZERO };
        if self.reader.sweep_jobs.left > 0 && now.moment < overdue_from + grace {
            return false;
        }
        self.reader.leave_behind(began);
        let sent = admission.sent().polling;
        let duration = now.moment.since(began);
        let period = if sent == sent_before && self.rules.interval.is_zero() {
            IDLE_PAUSE
        } else if self.count == 0 && slow_agents == SlowAgents::Await && !self.is_rate_strict {
            // The limits on load are for continuous polling, and two readings are the least that show a rise.
            self.rules.interval.max(duration)
        } else {
            admission.sweep_period(duration.min(overdue_from.since(began)), sent - self.sent_by_last_end)
        };
        self.sent_by_last_end = sent;
        self.state = State::WaitingUntil(began + period);

        let ports = &mut self.reader.ports;
        let is_unanswered = |&&port: &&PortIndex| ports.readings[port].status == ReadStatus::Unanswered;
        let unanswered = self.selected.ports().iter().filter(is_unanswered).count() as u32;
        let span = self.latest.map_or(Duration::ZERO, |last| now.moment.since(last.ended.moment));
        // The history keeps time by whole sweeps, as a recording does.
        let rises = ports.rises.drain(..).map(|rise| Rise { span, ..rise }).collect();
        self.history.push(SweepRecord::new(now, span, &ports.readings, topology.port_slots(), rises));
        self.latest = Some(SweepSummary { ended: now, duration, mads: sent - sent_before, unanswered, period });
        self.count += 1;
        tracing::debug!(number = self.count, ?duration, mads = sent - sent_before, unanswered, "a sweep has ended");
        true
    }
}

fn holders_of_shared_lids(topology: &Topology, conflicts: &[Conflict]) -> FxHashSet<PortIndex> {
    let mut ports = FxHashSet::default();
    for conflict in conflicts {
        if let Conflict::Lid { holders, .. } = conflict {
            ports.extend(holders.iter().filter_map(|&id| topology.port_index(id)));
        }
    }
    ports
}

/// Whether the port needs no other read. A reading is forgotten if its LID has since moved or proved to be shared.
fn keep_early_reading(ports: &mut Ports, subnet: &Subnet, job: Job, sharing_a_lid: &FxHashSet<PortIndex>) -> bool {
    if ports.readings[job.port].status != ReadStatus::Ok {
        return false;
    }
    // An agent's capabilities are forgotten when it has a new LID, or another node answers on the old one.
    let is_same_agent = ports.agent(&subnet.topology, job.holder).capabilities.is_some();
    if is_same_agent && !sharing_a_lid.contains(&job.holder) && subnet.obstacle(job.port).is_none() {
        return true;
    }
    ports.readings[job.port] = Reading::default();
    ports.tracks[job.port.get()].raw = Default::default();
    false
}

/// Gives the port its read in this sweep, or a probe, or nothing.
fn schedule(reader: &mut Reader, now: Moment, subnet: &Subnet, job: Job) {
    let ports = &mut reader.ports;
    if let Some(status) = subnet.obstacle(job.port) {
        return ports.set_status(job.port, status);
    }
    let port = &subnet.topology[job.port];
    let track = &mut ports.tracks[job.port.get()];
    if track.misses == 0 && port.changed.is_some_and(|changed| changed.moment >= ports.readings[job.port].at) {
        track.full_reads_left = track.full_reads_left.max(FULL_READS_AFTER_A_LINK_CHANGE);
    }
    let (known, agent) = ports.view(now, subnet, job);
    agent.follow(&subnet.topology[job.holder]);
    let is_free = !known.track.is_scheduled;
    let misses = known.track.misses;
    let task = if let Some(backoff) = &mut agent.backoff {
        // Two limited members of a partition cannot talk.
        let is_partitioned = agent.capabilities.is_none() && subnet.local.is_limited_member();
        let pauses = if is_partitioned { RARE_PROBE_PAUSES } else { PROBE_PAUSES };
        let switch_port = if known.is_on_switch() { Some(port.number) } else { None };
        let is_due = is_free && backoff.take_turn(now, switch_port, pauses);
        ports.set_status(job.port, ports.status_when_silent(subnet, job.port));
        if is_due { Some(Task::Probe) } else { None }
    } else if misses >= MOST_MISSES && agent.capabilities.is_some() {
        let is_due = is_free && reader.skipping.is_turn(job.port, misses.min(MOST_SWEEPS_BETWEEN_PROBES).into());
        if is_due { Some(Task::Probe) } else { None }
    } else if is_free && !reader.slow_agents.contains_key(&job.holder) && !reader.skipping.leaves_out(known) {
        Some(job.task)
    } else {
        None
    };
    let Some(task) = task else { return };
    ports.tracks[job.port.get()].is_scheduled = true;
    if task == Task::Probe {
        reader.probes.push_back(Job { task, ..job });
    } else {
        reader.sweep_jobs.left += 1;
        reader.queue.push(job);
    }
}
