//! The limits that protect the fabric. Every request passes here, whichever machine made it.

use std::{collections::hash_map::Entry, hash::Hash, time::Duration};

use rustc_hash::FxHashMap;

use super::{query::Target, settings::Settings};
use crate::wire::{Lid, mad::Class};

/// A node's agent is firmware on a slow processor.
const QUERIES_PER_NODE: u8 = 4;
const SA_QUERIES: usize = 4;

/// What a request occupies until it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Smp,
    Sa,
    /// Both the LID and the node count: while LIDs change hands, the queries for two nodes can reach one.
    Agent(Lid, Option<Target>),
}

impl Slot {
    pub fn of(class: Class, lid: Lid, target: Option<Target>) -> Self {
        match class {
            Class::DIRECTED | Class::LID_ROUTED => Self::Smp,
            Class::SA => Self::Sa,
            _ => Self::Agent(lid, target),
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
    smp_window: usize,
    query_window: usize,
    interval: Duration,
    max_rate: u32,
    smps_out: usize,
    sa_queries_out: usize,
    queries_out: usize,
    by_lid: FxHashMap<Lid, u8>,
    by_node: FxHashMap<Option<Target>, u8>,
    sent: Sent,
}

impl Admission {
    pub fn new(settings: &Settings) -> Self {
        Self {
            smp_window: settings.outstanding_smps.max(1),
            query_window: settings.outstanding_queries.max(1),
            interval: settings.interval,
            max_rate: settings.max_rate.max(1),
            smps_out: 0,
            sa_queries_out: 0,
            queries_out: 0,
            by_lid: FxHashMap::default(),
            by_node: FxHashMap::default(),
            sent: Sent::default(),
        }
    }

    pub fn has_room(&self, slot: Slot) -> bool {
        match slot {
            Slot::Smp => self.smps_out < self.smp_window,
            Slot::Sa => self.sa_queries_out < SA_QUERIES,
            Slot::Agent(lid, node) => {
                self.queries_out < self.query_window
                    && self.by_lid.get(&lid).is_none_or(|&out| out < self.allowance(lid))
                    && self.by_node.get(&node).is_none_or(|&out| out < QUERIES_PER_NODE)
            }
        }
    }

    pub fn occupy(&mut self, slot: Slot) {
        match slot {
            Slot::Smp => self.smps_out += 1,
            Slot::Sa => self.sa_queries_out += 1,
            Slot::Agent(lid, node) => {
                self.queries_out += 1;
                *self.by_lid.entry(lid).or_default() += 1;
                *self.by_node.entry(node).or_default() += 1;
            }
        }
    }

    pub fn release(&mut self, slot: Slot) {
        match slot {
            Slot::Smp => self.smps_out -= 1,
            Slot::Sa => self.sa_queries_out -= 1,
            Slot::Agent(lid, node) => {
                self.queries_out -= 1;
                count_down(&mut self.by_lid, lid);
                count_down(&mut self.by_node, node);
            }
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
        self.query_window
    }

    /// The most queries that may be out to one agent.
    pub fn allowance(&self, _lid: Lid) -> u8 {
        QUERIES_PER_NODE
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

fn count_down<K: Eq + Hash>(counts: &mut FxHashMap<K, u8>, key: K) {
    if let Entry::Occupied(mut count) = counts.entry(key) {
        *count.get_mut() -= 1;
        if *count.get() == 0 {
            count.remove();
        }
    }
}
