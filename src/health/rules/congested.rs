//! The few sites where waiting stands out, each traced to the end of its chain.

mod describe;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{
    candidate::{Candidate, FaultSite},
    facts::Facts,
};
use crate::{
    fabric::{Direction, NodeIndex, PortIndex, ReadStatus, Topology, waiting::Wait},
    health::FindingKind,
    wire::Counter,
};

/// The share of the time below which no port is congested, unless a floor is set in ticks.
const FLOOR: f64 = 0.001;
/// Waits are averaged over this many sweeps, so that a moment's burst is not listed.
const SWEEPS: usize = 5;
/// Fewer busy ports than this say nothing about what is typical.
const FEWEST_BUSY: usize = 16;
/// The waits of an open finding count this many times over, so that it does not come and go at the edge.
const HYSTERESIS: f64 = 2.0;
/// No route is longer, and waits that lead in a circle have no end.
const MOST_HOPS: usize = 8;

#[derive(Clone, Copy)]
struct Waiter {
    port: PortIndex,
    wait: Wait,
}

/// Waits that lead, switch by switch, to the one at the `end`.
struct Chain {
    end: Waiter,
    /// The worst first.
    behind: Vec<Waiter>,
    /// From the furthest of those to the end.
    way: Vec<Waiter>,
    is_circle: bool,
}

impl Chain {
    fn waiters(&self) -> impl Iterator<Item = &Waiter> + Clone {
        [&self.end].into_iter().chain(&self.behind)
    }

    fn worst(&self) -> f64 {
        self.waiters().map(|waiter| waiter.wait.weight).fold(0.0, f64::max)
    }
}

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let (snapshot, topology, thresholds) = (facts.snapshot, facts.topology(), facts.thresholds);
    // With most of the fabric silent, nothing is known of what is typical.
    let up = snapshot.ports().filter(|(_, port)| port.is_up());
    let silent = up.clone().filter(|&(port, _)| snapshot.readings[port].status == ReadStatus::Unanswered).count();
    if silent > 0 && 2 * silent > up.count() {
        return Vec::new();
    }
    let mut waiters = busy_ports(facts);
    let typical = median(&mut waiters);
    let stands_out = |&Waiter { wait, .. }: &Waiter, times: f64| {
        let is_above_floor = match thresholds.congestion_floor {
            Some(ticks) => wait.ticks_per_second * times >= ticks,
            None => wait.weight * times >= FLOOR,
        };
        let bar = typical.map_or(0.0, |typical| typical.weight * thresholds.congestion_factor);
        wait.ticks_per_second > 0.0 && is_above_floor && wait.weight * times >= bar
    };
    waiters.retain(|waiter| stands_out(waiter, HYSTERESIS));
    let counts = |chain: &Chain| {
        let is_open = facts.is_open(FindingKind::Congested, &FaultSite::link(topology, chain.end.port));
        if is_open { HYSTERESIS } else { 1.0 }
    };
    let mut ranked: Vec<_> = chains(facts, waiters).map(|chain| (counts(&chain), chain)).collect();
    ranked.retain(|(times, chain)| {
        // Ports outside the scope are read to follow a chain, so a chain may hold up none of the scope's own.
        chain.waiters().any(|waiter| stands_out(waiter, *times))
            && chain.waiters().any(|waiter| snapshot.is_judged(waiter.port))
    });
    ranked.sort_by(|a, b| (b.0 * b.1.worst()).total_cmp(&(a.0 * a.1.worst())));
    let candidate = |(_, chain): (f64, Chain)| {
        let (port, weight) = (chain.end.port, chain.worst());
        let waiting = chain.waiters().map(|waiter| topology.id(waiter.port)).collect();
        let describe = move |facts: &Facts| describe::chain(facts, &chain, typical);
        Candidate { weight, waiting, ..Candidate::link(FindingKind::Congested, topology, port, describe) }
    };
    ranked.into_iter().take(thresholds.congestion_listed).map(candidate).collect()
}

/// The ports that wait or send.
fn busy_ports(facts: &Facts) -> Vec<Waiter> {
    let sweeps: Vec<_> = facts.snapshot.history.sweeps().rev().take(SWEEPS).collect();
    let waiter = |(port, _)| {
        let latest = facts.snapshot.readings[port].rate(Counter::PortXmitWait)?;
        let rates = sweeps.iter().filter_map(|sweep| sweep.load(port).wait_rate());
        let (sum, count) = rates.fold((0.0, 0.0), |(sum, count), rate| (sum + rate, count + 1.0));
        let ticks = if count > 0.0 { sum / count } else { latest };
        let is_busy = ticks > 0.0 || utilisation(facts, port).is_some_and(|share| share > 0.01);
        is_busy.then(|| Waiter { port, wait: Wait::new(facts.snapshot, port, ticks) })
    };
    facts.topology().ports().filter(|(_, port)| port.peer.is_some()).filter_map(waiter).collect()
}

/// `None` if a typical busy port does not wait.
fn median(busy: &mut [Waiter]) -> Option<Wait> {
    // Where they are few, idle ports make up the number.
    let idle = FEWEST_BUSY.saturating_sub(busy.len());
    let middle = ((busy.len() + idle) / 2).checked_sub(idle)?;
    let (_, median, _) = busy.select_nth_unstable_by(middle, |a, b| a.wait.weight.total_cmp(&b.wait.weight));
    Some(median.wait).filter(|wait| wait.ticks_per_second > 0.0)
}

fn utilisation(facts: &Facts, port: PortIndex) -> Option<f64> {
    Some(facts.snapshot.readings[port].data_rate(Direction::Transmit)?.0 / facts.topology()[port].link.capacity()?.0)
}

fn chains(facts: &Facts, mut waiters: Vec<Waiter>) -> impl Iterator<Item = Chain> {
    let topology = facts.topology();
    waiters.sort_by(|a, b| b.wait.weight.total_cmp(&a.wait.weight).then(a.port.cmp(&b.port)));
    let mut exits = FxHashMap::<NodeIndex, Vec<Waiter>>::default();
    for &waiter in &waiters {
        exits.entry(topology[waiter.port].node).or_default().push(waiter);
    }
    let reach = |way: &[Waiter]| (facts.snapshot.in_scope(way[0].port), way.len());
    let mut chains = BTreeMap::<PortIndex, Chain>::new();
    for waiter in waiters {
        let (way, circle) = follow(topology, &exits, waiter);
        let end = circle.unwrap_or(way[way.len() - 1]);
        let new = Chain { end, behind: Vec::new(), way: vec![end], is_circle: circle.is_some() };
        let chain = chains.entry(end.port).or_insert(new);
        if waiter.port != end.port {
            chain.behind.push(waiter);
        }
        if reach(&way) > reach(&chain.way) {
            chain.way = way;
        }
    }
    chains.into_values()
}

/// At each switch it takes the port that waits most. If they lead in a circle, it also gives the circle's least port.
fn follow(
    topology: &Topology,
    exits: &FxHashMap<NodeIndex, Vec<Waiter>>,
    start: Waiter,
) -> (Vec<Waiter>, Option<Waiter>) {
    let mut way = vec![start];
    while way.len() < MOST_HOPS {
        let entry = topology[way[way.len() - 1].port].peer.filter(|&far| topology.node_of(far).is_switch());
        let onward = entry.and_then(|entry| exits.get(&topology[entry].node)?.iter().find(|exit| exit.port != entry));
        let Some(&onward) = onward else { break };
        if let Some(circle) = way.iter().position(|waiter| waiter.port == onward.port) {
            let least = way[circle..].iter().copied().min_by_key(|waiter| waiter.port);
            return (way, least);
        }
        way.push(onward);
    }
    (way, None)
}
