//! Which SMP goes next, and the patrol that finds what no notice told us.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Depth, Query, first_query, is_vantage};
use crate::{
    engine::context::Context,
    fabric::{Moment, NodeIndex, PortId},
};

/// A storm of traps about one switch costs one look in this time.
const LOOK_SPACING: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(250);
/// After this many, what still does not answer is left to the patrol.
const MOST_RETRIES: u8 = 7;
/// Longer than the last retry's pause, so that only new trouble starts from the first again.
const RETRIES_FORGOTTEN: Duration = Duration::from_secs(600);

/// A fabric of up to `SMALL_PASS` SMPs is walked in this time, so a change shows within 10 s.
const SMALL_PASS_TIME: f64 = 7.0;
const SMALL_PASS: f64 = 2000.0;
/// The patrol's SMPs a second on the largest fabrics, and wherever notices are known to give the first warning.
const SLOWEST_PACE: f64 = 20.0;
/// OpenSM stops passing on the traps of a switch whose link flaps, so notices are trusted only on a calm fabric.
const CALM_AFTER: Duration = Duration::from_mins(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lane {
    /// The first discovery, and what a notice or a seen change calls for.
    Urgent,
    /// Hunches and second tries, which often end in timeouts.
    Soon,
    Patrol,
}

#[derive(Default)]
pub struct Agenda {
    /// Looks not yet begun. Each starts by asking a node that may be dead.
    looks: [VecDeque<Query>; 3],
    /// What follows from an answer. It goes first, so that no timeout holds up a look that is under way.
    sequels: [VecDeque<Query>; 3],
    in_flight: [usize; 3],
    /// The looks that are queued or timed, so that none is there twice.
    pending: FxHashSet<Query>,
    timed: BTreeSet<(Moment, Query)>,
    last_look: FxHashMap<PortId, Moment>,
    retries: FxHashMap<PortId, (u8, Moment)>,
    patrol: Patrol,
}

#[derive(Default)]
struct Patrol {
    next_node: u32,
    next_pass: Moment,
    next_smp: Moment,
    gap: Duration,
    /// Whether only `next_smp` holds it back.
    waiting: bool,
}

impl Agenda {
    pub fn push(&mut self, query: Query) {
        self.sequels[query.lane as usize].push_back(query);
    }

    fn has_work(&self, lane: Lane) -> bool {
        !(self.sequels[lane as usize].is_empty() && self.looks[lane as usize].is_empty())
    }

    pub fn push_once(&mut self, query: Query) {
        if self.pending.insert(query) {
            self.looks[query.lane as usize].push_back(query);
        }
    }

    pub fn push_spaced(&mut self, now: Moment, query: Query) {
        if self.pending.contains(&query) {
            return;
        }
        let at = self.last_look.get(&query.port).map_or(now, |&last| now.max(last + LOOK_SPACING));
        self.last_look.insert(query.port, at);
        if at == now { self.push_once(query) } else { self.schedule(at, query) }
    }

    pub fn retry(&mut self, now: Moment, query: Query) {
        let (count, last) = self.retries.entry(query.port).or_insert((0, now));
        if *count < MOST_RETRIES && !self.pending.contains(&query) {
            let at = now + FIRST_RETRY * (1 << *count);
            (*count, *last) = (*count + 1, now);
            self.schedule(at, query);
        }
    }

    /// A port that has changed deserves quick retries again.
    pub fn forgive(&mut self, port: PortId) {
        self.retries.remove(&port);
    }

    fn schedule(&mut self, at: Moment, query: Query) {
        self.pending.insert(query);
        self.timed.insert((at, query));
    }

    pub fn release(&mut self, now: Moment) {
        while let Some(&(_, query)) = self.timed.first().filter(|(at, _)| *at <= now) {
            self.timed.pop_first();
            self.looks[query.lane as usize].push_back(query);
        }
    }

    /// False if nothing was waiting.
    pub fn release_all(&mut self) -> bool {
        let any = !self.timed.is_empty();
        self.release(Moment::NEVER);
        self.retries.clear();
        any
    }

    /// Whether nothing but the patrol is under way.
    pub fn is_calm(&self) -> bool {
        !self.is_working(Lane::Urgent) && !self.is_working(Lane::Soon)
    }

    pub fn is_working(&self, lane: Lane) -> bool {
        self.has_work(lane) || self.in_flight[lane as usize] > 0
    }

    pub fn deadline(&self) -> Moment {
        if self.patrol.waiting { self.patrol.next_smp } else { Moment::NEVER }
    }

    pub fn next(&mut self, cx: &Context, discovered: bool) -> Option<Query> {
        self.patrol.waiting = false;
        let [urgent, soon, patrol] = self.in_flight;
        let window = cx.settings.outstanding_smps;
        // Once polling runs, timeouts here must leave it a slot to confirm LIDs with.
        if discovered && urgent + soon + patrol >= window.saturating_sub(1).max(1) {
            return None;
        }
        let lane = if self.has_work(Lane::Urgent) {
            Lane::Urgent
        } else if discovered && soon + patrol >= (window / 2).max(1) {
            return None;
        } else if discovered && patrol == 0 && self.patrol_is_due(cx) {
            Lane::Patrol
        } else {
            Lane::Soon
        };
        self.sequels[lane as usize]
            .pop_front()
            .or_else(|| self.looks[lane as usize].pop_front().inspect(|query| _ = self.pending.remove(query)))
    }

    pub fn on_sent(&mut self, cx: &Context, query: Query) {
        self.in_flight[query.lane as usize] += 1;
        self.patrol.waiting = false;
        if query.lane == Lane::Patrol {
            let now = cx.moment();
            let is_calm = cx.last_link_change.is_none_or(|change| now.since(change) >= CALM_AFTER);
            let gap =
                if cx.hears_reports && is_calm { Duration::from_secs_f64(1.0 / SLOWEST_PACE) } else { self.patrol.gap };
            // A little credit makes up for late wake-ups, and no more than that may be saved up.
            let behind = now.since(self.patrol.next_smp);
            self.patrol.next_smp = if behind > gap * 8 { now } else { self.patrol.next_smp } + gap;
        }
    }

    pub fn on_answered(&mut self, query: Query) {
        self.in_flight[query.lane as usize] -= 1;
    }

    fn patrol_is_due(&mut self, cx: &Context) -> bool {
        if cx.moment() < self.patrol.next_smp {
            self.patrol.waiting = true;
            return false;
        }
        while !self.has_work(Lane::Patrol) && !cx.is_local_port_down() {
            if self.patrol.next_node == 0 && !self.begin_pass(cx) {
                break;
            }
            if self.patrol.next_node as usize >= cx.topology.node_count() {
                self.patrol.next_node = 0;
                break;
            }
            let slots = cx.topology[NodeIndex(self.patrol.next_node)].slots();
            self.patrol.next_node += 1;
            let vantage = slots.into_iter().find(|&port| is_vantage(cx, port));
            self.looks[Lane::Patrol as usize]
                .extend(vantage.and_then(|port| first_query(cx, port, Depth::Full, Lane::Patrol)));
        }
        self.has_work(Lane::Patrol)
    }

    fn begin_pass(&mut self, cx: &Context) -> bool {
        let now = cx.moment();
        if now < self.patrol.next_pass {
            return false;
        }
        self.patrol.next_pass = now + Duration::from_secs_f64(SMALL_PASS_TIME);
        // A link costs a PortInfo and a NodeInfo, an empty port a PortInfo, and a node about two more.
        let smps = (cx.topology.port_slots() + 2 * cx.topology.node_count()) as f64;
        let pace = (smps.min(SMALL_PASS * SMALL_PASS / smps) / SMALL_PASS_TIME).max(SLOWEST_PACE);
        self.patrol.gap = Duration::from_secs_f64(1.0 / pace);
        self.last_look.retain(|_, last| now.since(*last) < LOOK_SPACING);
        self.retries.retain(|_, (_, last)| now.since(*last) < RETRIES_FORGOTTEN);
        true
    }
}
