//! The limits that protect the fabric. Every request passes here, whichever machine made it.

use std::{collections::hash_map::Entry, hash::Hash, time::Duration};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{query::Responder, settings::Settings};
use crate::{
    fabric::{Moment, PortId, Topology},
    wire::{Lid, mad::Class},
};

/// A node's agent is firmware on a slow processor.
const QUERIES_PER_NODE: u8 = 4;
/// As NVIDIA's subnet manager allows itself.
pub const SMPS_PER_NODE: u8 = 2;
const SA_QUERIES: usize = 4;
/// While sweeps go on, registers get this share of the queries that may be out, and this share of `max_rate`.
const REGISTER_WINDOW_DIVISOR: usize = 6;
const REGISTER_RATE_DIVISOR: u32 = 16;
/// How far registers may run ahead of their rate. It covers the time between two ticks.
const REGISTER_BURST: Duration = Duration::from_millis(100);
/// A node that ignores SMPs for this long is asked ever more rarely, since with a wrong M_Key each one raises a trap.
const BACK_OFF_AFTER: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_mins(5);

/// What a request occupies until it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Smp(Option<Responder>),
    Sa,
    /// Both the LID and the node count: while LIDs change hands, the queries for two nodes can reach one.
    Agent(Lid, Option<Responder>),
    /// The same, and also the one register that a node's firmware is asked for at a time.
    Register(Lid, Option<Responder>),
}

/// What the counters are doing, which registers must not hold up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sweeps {
    UnderWay,
    Pausing,
    Ended,
}

impl Slot {
    pub fn of(class: Class, lid: Lid, responder: Option<Responder>) -> Self {
        match class {
            Class::DIRECTED | Class::LID_ROUTED => Self::Smp(responder),
            Class::SA => Self::Sa,
            Class::VENDOR => Self::Register(lid, responder),
            _ => Self::Agent(lid, responder),
        }
    }
}

/// How many MADs have been sent, retries included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sent {
    pub all: u64,
    pub smps: u64,
    /// Those sent to a node by its LID, which count against `max_rate`.
    pub polling: u64,
}

pub struct Admission {
    smps: Window,
    queries: Window,
    sa_queries_out: usize,
    queries_by_lid: FxHashMap<Lid, u8>,
    reading_register: FxHashSet<Option<Responder>>,
    /// When the registers asked for so far would be due, at their rate.
    registers_paced_until: Moment,
    /// An answer that takes longer shows that queries are queuing up at its agent.
    slow_answer: Duration,
    ignoring_smps: FxHashMap<Responder, Ignoring>,
    ignoring_queries: FxHashSet<Responder>,
    interval: Duration,
    max_rate: u32,
    sent: Sent,
}

/// The requests of one kind that are out.
struct Window {
    size: usize,
    out: usize,
    by_node: FxHashMap<Option<Responder>, u8>,
    /// How many at once each slow agent gets. Any other gets `usual_allowance`.
    allowances: FxHashMap<Option<Responder>, u8>,
    usual_allowance: u8,
}

struct Ignoring {
    since: Moment,
    next_try: Moment,
}

/// What may be done about a request to a node that has been ignoring its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackOff {
    None,
    OneTry,
    /// Treat it as unanswered without sending it.
    Withhold,
}

impl Admission {
    pub fn new(settings: &Settings) -> Self {
        Self {
            smps: Window::new(settings.outstanding_smps, SMPS_PER_NODE),
            queries: Window::new(settings.outstanding_queries, QUERIES_PER_NODE),
            sa_queries_out: 0,
            queries_by_lid: FxHashMap::default(),
            reading_register: FxHashSet::default(),
            registers_paced_until: Moment::START,
            slow_answer: settings.timeout / 3,
            ignoring_smps: FxHashMap::default(),
            ignoring_queries: FxHashSet::default(),
            interval: settings.interval,
            max_rate: settings.max_rate.max(1),
            sent: Sent::default(),
        }
    }

    pub fn has_smp_room(&self) -> bool {
        self.smps.out < self.smps.size
    }

    /// Whether another register may be asked for, beside the `out` that are.
    pub fn has_register_room(&self, now: Moment, sweeps: Sweeps, out: usize) -> bool {
        let is_paced = self.registers_paced_until <= now + REGISTER_BURST;
        match sweeps {
            Sweeps::Ended => out < self.queries.size,
            Sweeps::Pausing => is_paced && out < self.queries.size.div_ceil(REGISTER_WINDOW_DIVISOR),
            // Sweeps that run back to back leave no pause.
            Sweeps::UnderWay => self.interval.is_zero() && is_paced && out == 0,
        }
    }

    pub fn pace_register(&mut self, now: Moment) {
        let gap = Duration::from_secs(REGISTER_RATE_DIVISOR.into()) / self.max_rate;
        self.registers_paced_until = self.registers_paced_until.clamp(now, now + REGISTER_BURST) + gap;
    }

    pub fn has_room(&self, slot: Slot) -> bool {
        match slot {
            Slot::Smp(node) => self.smps.has_room(node),
            Slot::Sa => self.sa_queries_out < SA_QUERIES,
            Slot::Agent(lid, node) => {
                self.queries.has_room(node) && self.queries_by_lid.get(&lid).is_none_or(|&out| out < QUERIES_PER_NODE)
            }
            Slot::Register(lid, node) => {
                !self.reading_register.contains(&node) && self.has_room(Slot::Agent(lid, node))
            }
        }
    }

    pub fn occupy(&mut self, slot: Slot) {
        match slot {
            Slot::Smp(node) => self.smps.occupy(node),
            Slot::Sa => self.sa_queries_out += 1,
            Slot::Agent(lid, node) => {
                self.queries.occupy(node);
                *self.queries_by_lid.entry(lid).or_default() += 1;
            }
            Slot::Register(lid, node) => {
                self.reading_register.insert(node);
                self.occupy(Slot::Agent(lid, node));
            }
        }
    }

    pub fn release(&mut self, slot: Slot) {
        match slot {
            Slot::Smp(node) => self.smps.release(node),
            Slot::Sa => self.sa_queries_out -= 1,
            Slot::Agent(lid, node) => {
                self.queries.release(node);
                count_down(&mut self.queries_by_lid, lid);
            }
            Slot::Register(lid, node) => {
                self.reading_register.remove(&node);
                self.release(Slot::Agent(lid, node));
            }
        }
    }

    pub fn on_answered(&mut self, slot: Slot, waited: Duration) {
        let is_slow = waited >= self.slow_answer;
        match slot {
            Slot::Smp(Some(node)) => {
                self.smps.adapt(node, is_slow);
                self.end_back_off(node);
            }
            Slot::Agent(_, Some(node)) => {
                self.queries.adapt(node, is_slow);
                // A node that ignored both kinds was hung, not locked by a key, and is now back.
                if self.ignoring_queries.remove(&node) {
                    self.end_back_off(node);
                }
            }
            _ => {}
        }
    }

    /// For a request that any living agent answers.
    pub fn on_ignored(&mut self, now: Moment, slot: Slot) {
        match slot {
            Slot::Smp(Some(node)) => {
                let ignoring = self.ignoring_smps.entry(node).or_insert(Ignoring { since: now, next_try: now });
                ignoring.next_try = now + (now.since(ignoring.since) / 2).min(LONGEST_BACK_OFF);
            }
            Slot::Agent(_, Some(node)) => _ = self.ignoring_queries.insert(node),
            _ => {}
        }
    }

    pub fn back_off(&self, now: Moment, slot: Slot) -> BackOff {
        let Slot::Smp(Some(node)) = slot else { return BackOff::None };
        match self.ignoring_smps.get(&node) {
            Some(ignoring) if now.since(ignoring.since) < BACK_OFF_AFTER => BackOff::None,
            Some(ignoring) if now < ignoring.next_try => BackOff::Withhold,
            Some(_) => BackOff::OneTry,
            None => BackOff::None,
        }
    }

    pub fn end_back_off(&mut self, node: Responder) {
        self.ignoring_smps.remove(&node);
    }

    /// Gives the nodes that had been ignoring SMPs.
    pub fn end_every_back_off(&mut self) -> Vec<Responder> {
        self.ignoring_queries.clear();
        self.ignoring_smps.drain().map(|(node, _)| node).collect()
    }

    pub fn forget_unknown_nodes(&mut self, topology: &Topology) {
        let is_known = |node: &Responder| match *node {
            Responder::Node(guid) | Responder::Behind(PortId { guid, .. }) => topology.node_index(guid).is_some(),
        };
        self.ignoring_smps.retain(|node, _| is_known(node));
        self.ignoring_queries.retain(is_known);
        for window in [&mut self.smps, &mut self.queries] {
            window.allowances.retain(|node, _| node.as_ref().is_some_and(is_known));
        }
    }

    pub fn count_sent(&mut self, class: Class) {
        self.sent.all += 1;
        if class.is_smp() {
            self.sent.smps += 1;
        }
        if !matches!(class, Class::DIRECTED | Class::SA) {
            self.sent.polling += 1;
        }
    }

    pub fn sent(&self) -> Sent {
        self.sent
    }

    /// The most queries to agents that may be out at once.
    pub fn query_window(&self) -> usize {
        self.queries.size
    }

    /// The most queries that may be out to one node.
    pub fn allowance(&self, node: Option<Responder>) -> u8 {
        self.queries.allowance(node)
    }

    /// From the start of a sweep to the start of the next. Polling takes at most half of the time, and `queries`, which
    /// are all since the sweep before, average at most `max_rate`.
    pub fn sweep_period(&self, duration: Duration, queries: u64) -> Duration {
        if self.interval.is_zero() {
            return duration;
        }
        let at_max_rate = Duration::from_secs_f64(queries as f64 / f64::from(self.max_rate));
        self.interval.max(duration * 2).max(at_max_rate)
    }
}

impl Window {
    fn new(size: usize, usual_allowance: u8) -> Self {
        let size = size.max(1);
        Self { size, out: 0, by_node: FxHashMap::default(), allowances: FxHashMap::default(), usual_allowance }
    }

    fn allowance(&self, node: Option<Responder>) -> u8 {
        self.allowances.get(&node).copied().unwrap_or(self.usual_allowance)
    }

    fn has_room(&self, node: Option<Responder>) -> bool {
        self.out < self.size && self.by_node.get(&node).is_none_or(|&out| out < self.allowance(node))
    }

    fn occupy(&mut self, node: Option<Responder>) {
        self.out += 1;
        *self.by_node.entry(node).or_default() += 1;
    }

    fn release(&mut self, node: Option<Responder>) {
        self.out -= 1;
        count_down(&mut self.by_node, node);
    }

    /// One at a time after a slow answer, and one more after each quick one.
    fn adapt(&mut self, node: Responder, is_slow: bool) {
        if is_slow {
            self.allowances.insert(Some(node), 1);
        } else if let Some(allowance) = self.allowances.get_mut(&Some(node)) {
            *allowance += 1;
            if *allowance >= self.usual_allowance {
                self.allowances.remove(&Some(node));
            }
        }
    }
}

fn count_down<K: Eq + Hash>(counts: &mut FxHashMap<K, u8>, key: K) {
    if let Entry::Occupied(mut count) = counts.entry(key) {
        *count.get_mut() -= 1;
        if *count.get() == 0 {
            count.remove();
        }
    }
}
