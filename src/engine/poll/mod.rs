//! Reading counters: many ports at once, few on any one node.

mod agent;
mod ahead;
mod commit;
mod ledger;
mod read;
mod reset;
mod sums;
mod sweep;

use std::collections::{VecDeque, hash_map::Entry};

use agent::{Agent, Track};
use read::{Extent, Read};
pub use reset::{ResetFault, ResetOutcome, ResetRecord};
use rustc_hash::FxHashMap;
pub use sweep::Selection;

use super::{
    Settings,
    context::Context,
    exchange::{Completion, Purpose, TRIES},
    paths::Paths,
};
use crate::{
    fabric::{Moment, NodeIndex, PortId, PortIndex, ReadStatus, Rise},
    wire::{Address, CounterSet, Lid, PortState},
};

/// Which of the reads under way an answer belongs to.
#[derive(Clone, Copy, Debug)]
pub struct ReadId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Task {
    Sweep,
    /// For the first sweep, while discovery still runs.
    Ahead,
    /// Of a port that has not been answering; no sweep waits for it.
    Probe,
    /// Of the port on screen, between sweeps.
    Focus,
    /// To log the values that a reset will destroy.
    BeforeReset(CounterSet),
    Reset(CounterSet),
}

impl Task {
    fn is_reset(self) -> bool {
        matches!(self, Self::BeforeReset(_) | Self::Reset(_))
    }
}

#[derive(Clone, Copy)]
struct Job {
    port: PortIndex,
    task: Task,
}

#[derive(Default)]
pub struct Poller {
    /// By the port that holds the LID.
    agents: FxHashMap<PortIndex, Agent>,
    tracks: Vec<Track>,
    /// The reads under way on each node.
    load: Vec<u8>,
    /// The same for each LID, since while LIDs change hands the reads of two nodes can reach one.
    lid_load: FxHashMap<Lid, u8>,
    queue: VecDeque<Job>,
    /// Jobs whose node was full; each is woken when a read of that node ends.
    waiting: FxHashMap<NodeIndex, VecDeque<Job>>,
    woken: Vec<NodeIndex>,
    /// Nodes whose jobs wait for another node's reads of their LID.
    crowded_out: Vec<NodeIndex>,
    probes: VecDeque<Job>,
    reads: Vec<Option<Read>>,
    free: Vec<ReadId>,
    probing: usize,
    sweep: sweep::Sweep,
    /// The ports on screen or being verified, both ends of each.
    focus: Vec<PortId>,
    next_focus: Moment,
    resets: reset::Resets,
    /// The increases since the last sweep ended, and those that have not been exported yet.
    pub rises_of_sweep: Vec<Rise>,
    pub rises_untold: Vec<Rise>,
    /// Whether any reading has changed outside a sweep.
    pub has_news: bool,
}

impl Poller {
    pub fn is_idle(&self) -> bool {
        self.free.len() == self.reads.len() && self.queue.is_empty() && self.waiting.is_empty() && !self.is_resetting()
    }

    pub fn set_focus(&mut self, ports: Vec<PortId>) {
        if self.focus != ports {
            (self.focus, self.next_focus) = (ports, Moment::START);
        }
    }

    /// A new SM may have dealt the LIDs anew.
    pub fn doubt_all(&mut self) {
        self.agents.values_mut().for_each(|agent| agent.doubted = true);
    }

    /// Lets the reads under way run out, for [`Self::renumber`].
    pub fn drop_probes(&mut self) {
        for job in self.probes.drain(..) {
            self.tracks[job.port.get()].queued = false;
        }
    }

    /// Follows [`crate::fabric::Topology::retain`]. The poller must be idle.
    pub fn renumber(&mut self, moved: &[Option<PortIndex>]) {
        self.drop_probes();
        let mut kept = moved.iter();
        self.tracks.retain(|_| kept.next().is_some_and(Option::is_some));
        self.agents = self.agents.drain().filter_map(|(port, agent)| Some((moved[port.get()]?, agent))).collect();
        self.load.clear();
        self.woken.clear();
        self.crowded_out.clear();
        Rise::renumber(&mut self.rises_of_sweep, moved);
        Rise::renumber(&mut self.rises_untold, moved);
    }

    /// Keeps the port on screen at the interval asked for, however the sweeps are stretched.
    pub fn tick(&mut self, cx: &mut Context) {
        if cx.moment() < self.next_focus {
            return;
        }
        // Sweeps that keep to the interval get there first.
        let first = self.next_focus == Moment::START;
        self.next_focus = cx.moment() + cx.settings.interval.max(std::time::Duration::from_millis(100));
        self.grow(cx);
        for port in self.focused(cx).collect::<Vec<_>>() {
            if first || cx.moment().since(cx.readings[port].at) >= cx.settings.interval / 2 {
                self.queue.push_front(Job { port, task: Task::Focus });
            }
        }
    }

    fn focused<'a>(&'a self, cx: &'a Context) -> impl Iterator<Item = PortIndex> + 'a {
        let ports = self.focus.iter().filter_map(|&id| cx.topology.port_index(id));
        ports.flat_map(|port| [Some(port), cx.topology[port].last_peer()]).flatten()
    }

    fn grow(&mut self, cx: &Context) {
        self.tracks.resize_with(cx.topology.port_slots(), Track::default);
        self.load.resize(cx.topology.node_count(), 0);
    }

    /// Starts as many reads as the limits allow.
    pub fn pump(&mut self, cx: &mut Context, paths: &Paths) {
        let window = cx.settings.outstanding_queries.max(1);
        while self.reads.len() - self.free.len() < window {
            // Probes mostly time out, so they get a small share and delay nobody.
            let probe = self
                .probes
                .pop_front_if(|_| self.probing < window / 8 || self.probing == 0 && self.sweep.remaining == 0);
            let Some(job) = probe.or_else(|| self.wake(cx)).or_else(|| self.queue.pop_front()) else { break };
            if self.has_room(cx, job) {
                self.start(cx, paths, job);
            } else if job.task == Task::Probe {
                self.tracks[job.port.get()].queued = false;
            } else {
                let node = cx.topology[job.port].node;
                self.waiting.entry(node).or_default().push_back(job);
                self.crowded_out.extend((self.load[node.get()] == 0).then_some(node));
            }
        }
    }

    fn wake(&mut self, cx: &Context) -> Option<Job> {
        while let Some(&node) = self.woken.last() {
            let next = self.waiting.get(&node).and_then(VecDeque::front).copied();
            if let Some(job) = next.filter(|&job| self.has_room(cx, job)) {
                if self.waiting.get_mut(&node).is_some_and(|jobs| jobs.pop_front().is_some() && jobs.is_empty()) {
                    self.waiting.remove(&node);
                }
                return Some(job);
            }
            self.woken.pop();
            self.crowded_out.extend((next.is_some() && self.load[node.get()] == 0).then_some(node));
        }
        None
    }

    fn has_room(&self, cx: &Context, job: Job) -> bool {
        let load = self.load[cx.topology[job.port].node.get()];
        // Until an agent has answered once, it gets one query: its capabilities, or the proof that it is dead.
        let introduced = || {
            self.agents
                .get(&cx.topology.addressed_port(job.port))
                .is_some_and(|agent| agent.capabilities.is_some() && !agent.sums.awaited)
        };
        let lid = cx.topology[cx.topology.addressed_port(job.port)].lid;
        self.lid_load.get(&lid).is_none_or(|&load| load < Settings::QUERIES_PER_NODE)
            && (load == 0 || load < Settings::QUERIES_PER_NODE && !self.tracks[job.port.get()].busy && introduced())
    }

    fn start(&mut self, cx: &mut Context, paths: &Paths, job: Job) {
        let holder = cx.topology.addressed_port(job.port);
        self.tracks[job.port.get()].queued &= job.task != Task::Probe;
        let obstacle = obstacle(cx, job.port).or_else(|| {
            let agent = self.agents.entry(holder).or_insert_with(|| Agent::new(&cx.topology[holder]));
            agent.follow(&cx.topology[holder]);
            (agent.silence.is_some() && matches!(job.task, Task::Sweep | Task::Ahead | Task::Focus))
                .then_some(ReadStatus::Unanswered)
        });
        if let Some(status) = obstacle {
            set_status(cx, job.port, status);
            self.sweep.remaining -= usize::from(job.task == Task::Sweep);
            if job.task.is_reset() {
                self.resets.fail(cx, job.port, ResetFault::Unreachable);
            }
            return;
        }
        let extent = if job.task.is_reset() || self.focused(cx).any(|port| port == job.port) {
            Extent::Everything
        } else {
            self.sweep.extent(cx, job.port, &self.tracks[job.port.get()])
        };
        let id = self.free.pop().unwrap_or_else(|| {
            self.reads.push(None);
            ReadId(self.reads.len() - 1)
        });
        self.reads[id.0] = Some(Read::new(job, cx.topology[holder].lid, extent, self.sweep.number));
        self.tracks[job.port.get()].busy = true;
        self.load[cx.topology[job.port].node.get()] += 1;
        *self.lid_load.entry(cx.topology[holder].lid).or_default() += 1;
        self.probing += usize::from(job.task == Task::Probe);
        self.proceed(cx, paths, id, None);
    }

    pub fn on_answer(&mut self, cx: &mut Context, paths: &Paths, id: ReadId, completion: &Completion<'_>) {
        self.proceed(cx, paths, id, Some(completion));
    }

    /// Takes in an answer, and sends the read's next query or ends it.
    fn proceed(&mut self, cx: &mut Context, paths: &Paths, id: ReadId, completion: Option<&Completion<'_>>) {
        let Some(read) = &mut self.reads[id.0] else { return };
        let holder = cx.topology.addressed_port(read.port);
        let agent = self.agents.entry(holder).or_default();
        let outcome = match completion {
            // What came from the old LID must teach us nothing about the agent, least of all a redirect.
            _ if read.lid != agent.lid || read.lid != cx.topology[holder].lid => Err(read::Failure::WrongNode),
            Some(completion) => {
                agent.redirect = completion.redirected.or(agent.redirect);
                read.on_answer(cx, agent, completion.answer)
            }
            None => Ok(()),
        };
        if outcome.is_ok()
            && let Some(mad) = read.next_query(cx, agent, &mut self.tracks[read.port.get()])
        {
            let to = if mad.view().class().is_smp() {
                Address::subnet(agent.lid)
            } else {
                let direct = Address::general(agent.lid, paths.sl(agent.lid), cx.local.management_pkey_index());
                agent.redirect.unwrap_or(direct)
            };
            let once = read.task == Task::Probe && completion.is_none();
            return cx.ask(Purpose::Poll(id), to, mad, if once { 1 } else { TRIES });
        }
        let Some(read) = self.reads[id.0].take() else { return };
        let node = cx.topology[read.port].node;
        self.free.push(id);
        self.tracks[read.port.get()].busy = false;
        self.load[node.get()] -= 1;
        if let Entry::Occupied(mut load) = self.lid_load.entry(read.lid) {
            *load.get_mut() -= 1;
            if *load.get() == 0 {
                load.remove();
            }
        }
        self.woken.append(&mut self.crowded_out);
        self.woken.push(node);
        self.probing -= usize::from(read.task == Task::Probe);
        self.sweep.remaining -= usize::from(read.task == Task::Sweep);
        self.has_news |= read.task != Task::Sweep;
        match outcome {
            Ok(()) => self.commit(cx, read),
            Err(failure) => self.fail(cx, &read, failure),
        }
    }
}

/// Why a port cannot be asked at all, if it cannot.
fn obstacle(cx: &Context, index: PortIndex) -> Option<ReadStatus> {
    let (port, node) = (&cx.topology[index], cx.topology.node_of(index));
    if node.lost.is_some() || !node.is_switch() && port.state == PortState::Down {
        Some(ReadStatus::Skipped)
    } else if !cx.is_routed() || !port.lid.is_unicast() || !node.is_switch() && port.state != PortState::Active {
        Some(ReadStatus::Unrouted)
    } else {
        None
    }
}

/// Writes only on a change, since a write copies a chunk that snapshots share.
fn set_status(cx: &mut Context, port: PortIndex, status: ReadStatus) {
    if cx.readings[port].status != status {
        cx.readings[port].status = status;
    }
    if cx.settings.only_showing.is_some() && status != ReadStatus::Skipped {
        cx.shown.push(port);
    }
}
