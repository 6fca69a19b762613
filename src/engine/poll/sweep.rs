//! Which ports a sweep reads, how fully, and when the next one may start.

use std::time::Duration;

use rustc_hash::FxHashSet;

use super::{Job, Poller, Task, agent::Track, obstacle, read::Extent, set_status};
use crate::{
    engine::context::Context,
    fabric::{Conflict, Moment, PortIndex, ReadStatus, SweepSummary, Topology},
    wire::{CounterSet, PortState},
};

/// The ports to poll, chosen anew whenever the topology changes.
pub type Selection = Box<dyn FnMut(&Topology) -> Vec<PortIndex> + Send>;

/// On a smaller fabric a whole sweep costs too little to be worth a sweep's delay.
const THRIFT_FROM_PORTS: usize = 8192;
/// Rates need two whole sweeps.
const WHOLE_SWEEPS: u64 = 2;
/// The longest that any port's errors go unread.
const QUIET_PORTS_EVERY: u64 = 2;
const STILL_DETAILS_EVERY: u64 = 16;
/// A port that failed this often in a row is probed, and holds up no more sweeps.
const MOST_MISSES: u8 = 2;

#[derive(Default)]
pub struct Sweep {
    selection: Option<Selection>,
    /// The ports to read, switches first since they take longest, and the revision they were chosen in.
    ports: (Vec<PortIndex>, u64),
    /// How many have begun.
    pub number: u64,
    /// When the one under way began, and how many queries had been sent by then.
    began: Option<(Moment, u64)>,
    pub remaining: usize,
    sent_by_last_end: u64,
    next_start: Moment,
}

impl Sweep {
    /// Spreads what is done every so often evenly over the sweeps.
    fn is_turn(&self, port: PortIndex, every: u64) -> bool {
        self.number <= WHOLE_SWEEPS || (self.number + u64::from(port.0)).is_multiple_of(every)
    }

    pub(super) fn extent(&self, cx: &Context, port: PortIndex, track: &Track) -> Extent {
        let reading = &cx.readings[port];
        let large = cx.settings.thrifty && self.ports.0.len() >= THRIFT_FROM_PORTS;
        let quiet = track.heat == 0 && reading.status == ReadStatus::Ok && reading.known.intersects(CounterSet::ERRORS);
        if !large || !quiet || self.is_turn(port, STILL_DETAILS_EVERY) {
            Extent::Thorough
        } else if self.is_turn(port, QUIET_PORTS_EVERY) {
            Extent::Plain
        } else {
            Extent::Light
        }
    }

    fn choose_ports(&mut self, cx: &mut Context) {
        let topology = &cx.topology;
        let mut ports = match &mut self.selection {
            Some(selection) => selection(topology),
            None => topology.ports().map(|(index, _)| index).collect(),
        };
        ports.retain(|&port| topology.node_of(port).is_switch() || !cx.settings.switches_only);
        ports.sort_by_cached_key(|&port| (!topology.node_of(port).is_switch(), port));
        ports.dedup();
        let mut chosen = vec![false; topology.port_slots()];
        ports.iter().for_each(|port| chosen[port.get()] = true);
        self.ports = (ports, topology.revision());
        for (port, _) in (0..).map(PortIndex).zip(chosen).filter(|(_, chosen)| !chosen) {
            set_status(cx, port, ReadStatus::Skipped);
        }
    }
}

impl Poller {
    pub fn select(&mut self, selection: Selection) {
        (self.sweep.selection, self.sweep.ports) = (Some(selection), Default::default());
    }

    /// `None` while one is under way.
    pub fn next_sweep(&self) -> Option<Moment> {
        self.sweep.began.is_none().then_some(self.sweep.next_start)
    }

    pub fn begin_sweep(&mut self, cx: &mut Context, conflicts: &[Conflict]) {
        self.grow(cx);
        if self.sweep.ports.1 != cx.topology.revision() {
            self.sweep.choose_ports(cx);
        }
        self.sweep.number += 1;
        self.sweep.began = Some((cx.moment(), cx.exchange.sent.polling));
        let mut sharers = FxHashSet::default();
        for conflict in conflicts {
            let Conflict::Lid { holders, .. } = conflict else { continue };
            for holder in holders.iter().filter_map(|&id| cx.topology.port_index(id)) {
                let agent = self.agents.entry(holder).or_insert_with(|| super::Agent::new(&cx.topology[holder]));
                agent.doubted = true;
                sharers.insert(holder);
            }
        }
        let has_read_ahead = self.sweep.number == 1 && cx.settings.read_ahead;
        if has_read_ahead {
            self.stop_reading_ahead();
        }
        let ports = std::mem::take(&mut self.sweep.ports.0);
        for &port in &ports {
            if has_read_ahead && self.keep_early_reading(cx, port, &sharers) {
                continue;
            }
            match self.task_for(cx, port) {
                Some(Task::Probe) => {
                    self.tracks[port.get()].queued = true;
                    self.probes.push_back(Job { port, task: Task::Probe });
                }
                Some(task) => {
                    self.sweep.remaining += 1;
                    self.queue.push_back(Job { port, task });
                }
                None => {}
            }
        }
        self.sweep.ports.0 = ports;
    }

    fn task_for(&mut self, cx: &mut Context, index: PortIndex) -> Option<Task> {
        if let Some(status) = obstacle(cx, index) {
            set_status(cx, index, status);
            return None;
        }
        let (port, holder) = (&cx.topology[index], cx.topology.addressed_port(index));
        let track = &mut self.tracks[index.get()];
        let Some(agent) = self.agents.get_mut(&holder) else { return Some(Task::Sweep) };
        agent.follow(&cx.topology[holder]);
        if port.changed.is_some_and(|changed| changed.moment >= cx.readings[index].at) && track.misses == 0 {
            track.heat = track.heat.max(3);
        }
        let free = !track.queued && !track.busy;
        if let Some(backoff) = &mut agent.silence {
            let probe = free && backoff.take_turn(cx.moment(), (holder != index).then_some(port.number));
            set_status(cx, index, ReadStatus::Unanswered);
            return probe.then_some(Task::Probe);
        }
        if track.misses >= MOST_MISSES && agent.capabilities.is_some() {
            return (free && self.sweep.is_turn(index, track.misses.min(15).into())).then_some(Task::Probe);
        }
        let resting = port.state == PortState::Down && track.heat == 0 && cx.readings[index].status == ReadStatus::Ok;
        (!resting || self.sweep.is_turn(index, QUIET_PORTS_EVERY)).then_some(Task::Sweep)
    }

    /// Ends the sweep if its last read has.
    pub fn end_sweep(&mut self, cx: &Context) -> Option<SweepSummary> {
        let (began, sent_before) = self.sweep.began.take_if(|_| self.sweep.remaining == 0)?;
        let (sent, duration) = (cx.exchange.sent.polling, cx.moment().since(began));
        let queries = sent - std::mem::replace(&mut self.sweep.sent_by_last_end, sent);
        let period = if !cx.settings.interval.is_zero() {
            let allowed = Duration::from_secs_f64(queries as f64 / f64::from(cx.settings.max_rate.max(1)));
            cx.settings.interval.max(duration * 2).max(allowed)
        } else if sent == sent_before {
            // With nothing to read, back to back would be a busy loop.
            Duration::from_millis(100)
        } else {
            duration
        };
        self.sweep.next_start = began + period;
        let unanswered =
            self.sweep.ports.0.iter().filter(|&&port| cx.readings[port].status == ReadStatus::Unanswered).count();
        Some(SweepSummary { ended: cx.now, duration, mads: sent - sent_before, unanswered: unanswered as u32, period })
    }

    /// Ports read and ports in all, of the sweep under way.
    pub fn progress(&self) -> (usize, usize) {
        (self.sweep.ports.0.len().saturating_sub(self.sweep.remaining), self.sweep.ports.0.len())
    }
}
