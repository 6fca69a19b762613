//! Follows waits from switch to switch, to the port where they end.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{
    fabric::{Direction, NodeIndex, PortIndex, Topology, waiting::Wait},
    health::rules::facts::Facts,
};

/// No route is longer, and waits that lead in a circle have no end.
const MOST_HOPS: usize = 8;

#[derive(Clone, Copy)]
pub struct Waiter {
    pub port: PortIndex,
    pub wait: Wait,
}

/// Waits that lead, switch by switch, to the one at the `end`.
pub struct Chain {
    pub end: Waiter,
    /// The ports that wait because of the end, the worst first.
    pub behind: Vec<Waiter>,
    /// The hops from the furthest of those ports to the end.
    pub way: Vec<Waiter>,
    pub is_circle: bool,
}

impl Chain {
    pub fn waiters(&self) -> impl Iterator<Item = &Waiter> + Clone {
        [&self.end].into_iter().chain(&self.behind)
    }

    pub fn worst(&self) -> f64 {
        self.waiters().map(|waiter| waiter.wait.weight).fold(0.0, f64::max)
    }
}

pub fn utilisation(facts: &Facts, port: PortIndex) -> Option<f64> {
    Some(facts.snapshot.readings[port].data_rate(Direction::Transmit)?.0 / facts.topology()[port].link.capacity()?.0)
}

pub fn chains(facts: &Facts, mut waiters: Vec<Waiter>) -> impl Iterator<Item = Chain> {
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

/// The way that takes the port that waits most at each switch. If it leads in a circle, also the circle's least port.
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
