//! Carries out jobs: starts as many reads as the limits leave room for, and gives each its answers.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::{
    agent::Agent,
    ports::{Output, Ports},
    queue::{Job, JobQueue, Task},
    read::{Next, Read, Rules},
    skipping::{Extent, Skipping},
    track::OwnReset,
};
use crate::{
    engine::{
        admission::Admission,
        query::{Answer, Completion, Failure},
        subnet::Subnet,
    },
    fabric::{Moment, Now, PortId, PortIndex, ReadStatus, Topology},
    wire::{PortNumber, pma},
};

pub struct Reader {
    pub ports: Ports,
    pub queue: JobQueue,
    pub probes: VecDeque<Job>,
    pub skipping: Skipping,
    /// The ports on screen or being verified. Both ends of each are read in full.
    pub focus: Vec<PortId>,
    /// The jobs of the sweep under way that have not ended.
    pub sweep_jobs: SweepJobs,
    /// Whether any reading has changed outside a sweep.
    pub has_news: bool,
    /// The agents that a sweep has ended without, by the port that holds their LID.
    pub slow_agents: FxHashMap<PortIndex, Slow>,
    rules: Rules,
    /// At most one of each port.
    reads: FxHashMap<PortIndex, Read>,
    under_way: UnderWay,
}

#[derive(Clone, Copy, Default)]
pub struct SweepJobs {
    pub sweep_number: u64,
    pub left: usize,
}

/// Sweeps leave out a slow agent until it has been read to the end, and has rested for as long as that took.
#[derive(Clone, Copy)]
pub enum Slow {
    WorkingSince(Moment),
    RestingUntil(Moment),
}

/// How many jobs are under way. Each has one query out.
#[derive(Default)]
struct UnderWay {
    all: usize,
    probes: usize,
    /// By the index of the port that holds the agent's LID.
    by_agent: Vec<u8>,
}

impl Reader {
    pub fn new(rules: Rules, ports: Ports) -> Self {
        Self {
            ports,
            queue: JobQueue::default(),
            probes: VecDeque::new(),
            skipping: Skipping::default(),
            focus: Vec::new(),
            sweep_jobs: SweepJobs::default(),
            has_news: false,
            slow_agents: FxHashMap::default(),
            rules,
            reads: FxHashMap::default(),
            under_way: UnderWay::default(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.under_way.all == 0 && self.queue.is_empty()
    }

    pub fn focused<'a>(&'a self, topology: &'a Topology) -> impl Iterator<Item = PortIndex> + 'a {
        let ports = self.focus.iter().filter_map(|&id| topology.port_index(id));
        ports.flat_map(|port| [Some(port), topology[port].last_peer()]).flatten()
    }

    pub fn drop_probes(&mut self) {
        for job in self.probes.drain(..) {
            self.ports.tracks[job.port.get()].is_scheduled = false;
        }
    }

    /// Lets the jobs that are left of the sweep that `began` then go on outside any sweep.
    pub fn leave_behind(&mut self, began: Moment) {
        if self.sweep_jobs.left > 0 {
            for holder in self.queue.agents_with_backlog() {
                self.slow_agents.entry(holder).or_insert(Slow::WorkingSince(began));
            }
        }
        self.sweep_jobs = SweepJobs::default();
    }

    /// Admission would hold back more anyway, but a query that waited there could go to a LID that has since moved.
    pub fn start_jobs(&mut self, now: Now, subnet: &Subnet, admission: &Admission) {
        self.ports.grow(&subnet.topology);
        self.under_way.by_agent.resize(subnet.topology.port_slots(), 0);
        while self.under_way.all < admission.query_window()
            && let Some(job) = self.next_job(subnet, admission)
        {
            self.start(now, subnet, job);
        }
        for (&holder, slow) in &mut self.slow_agents {
            if let Slow::WorkingSince(began) = *slow
                && !self.queue.has_backlog(holder)
            {
                *slow = Slow::RestingUntil(now.moment + now.moment.since(began));
            }
        }
    }

    fn next_job(&mut self, subnet: &Subnet, admission: &Admission) -> Option<Job> {
        let Self { under_way, ports: Ports { agents, tracks, .. }, reads, .. } = self;
        let can_start = |job: Job| {
            let load = under_way.by_agent[job.holder.get()];
            // Until an agent has answered once, it gets one query: its capabilities, or the proof that it is dead.
            let takes_more =
                |agent: &Agent| agent.capabilities.is_some() && load < admission.allowance(subnet.responder(job.port));
            load == 0 || agents.get(&job.holder).is_some_and(takes_more) && !reads.contains_key(&job.port)
        };
        // Probes mostly time out, so they get a small share and delay nobody.
        let has_room_for_probe =
            under_way.probes < admission.query_window() / 8 || under_way.probes == 0 && self.sweep_jobs.left == 0;
        while has_room_for_probe && let Some(probe) = self.probes.pop_front() {
            if can_start(probe) {
                return Some(probe);
            }
            // It gets another chance in a later sweep.
            tracks[probe.port.get()].is_scheduled = false;
        }
        self.queue.pop(can_start)
    }

    fn start(&mut self, now: Now, subnet: &Subnet, job: Job) {
        if job.task == Task::AfterReset {
            let track = &mut self.ports.tracks[job.port.get()];
            track.own_reset = OwnReset::Sent(track.own_reset.counters());
        }
        if let Some(status) = self.obstacle(subnet, job) {
            self.ports.set_status(job.port, status);
            self.ports.report_to_reset(job, Err(Failure::Unreachable));
            return self.cross_off(job);
        }
        self.under_way.all += 1;
        self.under_way.by_agent[job.holder.get()] += 1;
        if job.task == Task::Probe {
            self.under_way.probes += 1;
        }
        let is_focused = self.focused(&subnet.topology).any(|port| port == job.port);
        let (known, agent) = self.ports.view(now.moment, subnet, job);
        let extent = match job.task {
            Task::BeforeReset | Task::AfterReset => Extent::AllDetails,
            _ if is_focused => Extent::Everything,
            _ => self.skipping.extent(known),
        };
        let mut read = Read::new(now.moment, job, agent.lid, extent, self.rules);
        let mut next = read.begin(known, agent);
        if let (Task::Probe, Next::Ask(query)) = (job.task, &mut next) {
            query.tries = 1;
        }
        self.reads.insert(job.port, read);
        self.proceed(now, subnet, job.port, Ok(next));
    }

    fn obstacle(&mut self, subnet: &Subnet, job: Job) -> Option<ReadStatus> {
        if let Some(status) = subnet.obstacle(job.port) {
            return Some(status);
        }
        let is_silent = self.ports.agent(&subnet.topology, job.holder).backoff.is_some();
        let asks_the_silent = matches!(job.task, Task::Probe | Task::BeforeReset | Task::AfterReset);
        if is_silent && !asks_the_silent {
            return Some(self.ports.status_when_silent(subnet, job.port));
        }
        None
    }

    pub fn on_answer(&mut self, now: Now, subnet: &Subnet, port: PortIndex, completion: Completion<'_>) {
        let Some(read) = self.reads.get_mut(&port) else { return };
        let (known, agent) = self.ports.view(now.moment, subnet, read.job);
        let next = if read.lid == agent.lid && read.lid == subnet.topology[read.job.holder].lid {
            read.lateness = read.lateness.max(completion.waited);
            agent.redirect = completion.redirected.or(agent.redirect);
            // Only an adapter's driver may leave PortSelect at 0.
            let answer =
                if known.is_on_switch() { about(known.port().number, completion.answer) } else { completion.answer };
            read.on_answer(known, agent, answer)
        } else {
            // What came from the old LID must teach us nothing about the agent, least of all a redirect.
            Err(Failure::WrongNode)
        };
        self.proceed(now, subnet, port, next);
    }

    /// Sends the read's next query, or ends it.
    fn proceed(&mut self, now: Now, subnet: &Subnet, port: PortIndex, next: Result<Next, Failure>) {
        let outcome = match next {
            Ok(Next::Ask(query)) => return self.ports.outputs.push_back(Output::Ask(port, query)),
            Ok(Next::Done(update)) => Ok(update),
            Err(failure) => Err(failure),
        };
        let Some(read) = self.reads.remove(&port) else { return };
        self.end(read.job);
        match outcome {
            Ok(update) => self.ports.on_success(now, subnet, &read, update),
            Err(failure) => {
                // It was silent rather than slow, and needs no rest when it returns.
                self.slow_agents.remove(&read.job.holder);
                self.ports.on_failure(now, subnet, &read, failure);
            }
        }
    }

    fn end(&mut self, job: Job) {
        self.under_way.all -= 1;
        self.under_way.by_agent[job.holder.get()] -= 1;
        if job.task == Task::Probe {
            self.under_way.probes -= 1;
        }
        self.queue.on_read_ended(job.holder);
        self.cross_off(job);
    }

    fn cross_off(&mut self, job: Job) {
        if matches!(job.task, Task::Sweep(_) | Task::Probe) {
            self.ports.tracks[job.port.get()].is_scheduled = false;
        }
        match job.task {
            Task::Sweep(number) if number == self.sweep_jobs.sweep_number => {
                self.sweep_jobs.left -= 1;
            }
            _ => self.has_news = true,
        }
    }
}

/// An answer about another port is as good as none.
fn about(port: PortNumber, answer: Answer<'_>) -> Answer<'_> {
    match answer {
        Answer::Data(mad) if pma::names_another_port(mad, port) => Answer::Silence,
        other => other,
    }
}
