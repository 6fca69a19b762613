//! Reads those parts of the forwarding tables that some routes rest on, one at a time, and keeps them current.

use std::{sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use super::{
    query::{Answer, Query},
    subnet::Subnet,
};
use crate::{
    fabric::{
        Moment, PortId,
        route::{Forwarding, Route, TableAnswer, TablePart},
    },
    wire::{PortNumber, smp},
};

/// An SM can reroute without any sign that we would see.
const PERIOD: Duration = Duration::from_secs(10);
const PERIOD_WHILE_REROUTING: Duration = Duration::from_secs(2);
/// How long an SM may take over it, after a change of the cabling or of the master.
const REROUTING_TIME: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Tracer {
    pairs: Vec<[PortId; 2]>,
    tables: Arc<Forwarding>,
    read_at: FxHashMap<TablePart, Moment>,
    is_asking: bool,
    /// Of the topology, when it was last looked at.
    revision: Option<u64>,
    rerouting_until: Moment,
}

impl Tracer {
    /// Traces the routes between each pair, both ways, in place of those before.
    pub fn set_pairs(&mut self, pairs: Vec<[PortId; 2]>) {
        self.pairs = pairs;
    }

    /// It is the same `Arc` until they change.
    pub fn tables(&self) -> &Arc<Forwarding> {
        &self.tables
    }

    /// Whether a route waits for a part that has never been asked for.
    pub fn is_busy(&self, subnet: &Subnet) -> bool {
        self.needed(subnet).iter().any(|part| !self.read_at.contains_key(part))
    }

    pub fn expect_rerouting(&mut self, now: Moment) {
        self.rerouting_until = now + REROUTING_TIME;
    }

    pub fn next_query(&mut self, now: Moment, subnet: &Subnet) -> Option<(TablePart, Query)> {
        let revision = subnet.topology.revision();
        if self.revision.replace(revision).is_some_and(|before| before != revision) {
            self.expect_rerouting(now);
        }
        while !self.is_asking {
            let needed = self.needed(subnet);
            let due = needed.iter().copied().filter(|part| self.is_due(now, part));
            let Some(part) = due.min_by_key(|part| self.read_at.get(part)) else {
                self.forget_all_but(&needed);
                break;
            };
            match query(subnet, part) {
                Some(query) => {
                    self.is_asking = true;
                    return Some((part, query));
                }
                None => self.on_answer(now, part, Answer::Silence),
            }
        }
        None
    }

    pub fn on_answer(&mut self, now: Moment, part: TablePart, answer: Answer<'_>) {
        self.is_asking = false;
        self.read_at.insert(part, now);
        let answer = answer.payload().map_or(TableAnswer::Unanswered, |payload| TableAnswer::Read(payload.to_vec()));
        if self.tables.0.get(&part) != Some(&answer) {
            Arc::make_mut(&mut self.tables).0.insert(part, answer);
        }
    }

    fn needed(&self, subnet: &Subnet) -> Vec<TablePart> {
        let topology = &subnet.topology;
        let consulted = |from, to| Route::trace(topology, &self.tables, from, to).consulted;
        let pairs = self.pairs.iter().filter_map(|&[a, b]| topology.port_index(a).zip(topology.port_index(b)));
        pairs.flat_map(|(a, b)| [consulted(a, b), consulted(b, a)]).flatten().collect()
    }

    fn is_due(&self, now: Moment, part: &TablePart) -> bool {
        let answers = self.tables.0.get(part) != Some(&TableAnswer::Unanswered);
        let period = if answers && now < self.rerouting_until { PERIOD_WHILE_REROUTING } else { PERIOD };
        self.read_at.get(part).is_none_or(|&read_at| now.since(read_at) >= period)
    }

    /// What is not kept current must not be used later.
    fn forget_all_but(&mut self, needed: &[TablePart]) {
        self.read_at.retain(|part, _| needed.contains(part));
        if self.tables.0.len() > self.read_at.len() {
            Arc::make_mut(&mut self.tables).0.retain(|part, _| needed.contains(part));
        }
    }
}

/// By directed route, which works when the tables do not.
fn query(subnet: &Subnet, part: TablePart) -> Option<Query> {
    let port_zero = subnet.topology.port_index(PortId { guid: part.switch, port: PortNumber::MANAGEMENT })?;
    match part.block {
        Some(block) => subnet.directed_get(port_zero, smp::FORWARDING_TABLE, block),
        None => subnet.directed_get(port_zero, smp::SWITCH_INFO, 0),
    }
}
