//! The few sites where waiting stands out, each traced to the end of its chain.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{
    fabric::{Direction, FindingKind, NodeIndex, PortIndex, ReadStatus, Topology, units},
    health::{
        candidate::{Candidate, FaultSite},
        facts::Facts,
        wording::Wording,
    },
    wire::Counter,
};

/// Waits are averaged over this many sweeps, so that a moment's burst is not listed.
const SWEEPS: usize = 5;
/// Fewer busy ports than this say nothing about what is typical.
const FEWEST_BUSY: usize = 16;
/// The waits of an open finding count this many times over, so that it does not come and go at the edge.
const HYSTERESIS: f64 = 2.0;
/// No route is longer, and waits that lead in a circle have no end.
const MOST_HOPS: usize = 8;

#[derive(Clone, Copy)]
struct Wait {
    port: PortIndex,
    ticks: f64,
}

/// Waits that lead, switch by switch, to the one at the `end`.
struct Chain {
    end: Wait,
    behind: Vec<Wait>,
}

impl Chain {
    fn worst(&self) -> f64 {
        self.behind.iter().map(|wait| wait.ticks).fold(self.end.ticks, f64::max)
    }
}

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let (topology, thresholds) = (facts.topology(), facts.thresholds);
    // With most of the fabric silent, nothing is known of what is typical.
    let up = facts.snapshot.ports().filter(|(_, port)| port.is_up());
    let silent = up.clone().filter(|&(port, _)| facts.snapshot.readings[port].status == ReadStatus::Unanswered).count();
    if silent > 0 && 2 * silent > up.count() {
        return Vec::new();
    }
    let (waits, typical) = waits(facts);
    let bar = thresholds.congestion_floor.max(typical * thresholds.congestion_factor);
    let waits: Vec<_> = waits.into_iter().filter(|wait| wait.ticks > 0.0 && wait.ticks * HYSTERESIS >= bar).collect();
    let mut exits = FxHashMap::<NodeIndex, Vec<Wait>>::default();
    for &wait in &waits {
        // The worst two are enough: a chain cannot leave by the port that it came in by.
        let worst = exits.entry(topology[wait.port].node).or_default();
        worst.push(wait);
        worst.sort_by(|a, b| b.ticks.total_cmp(&a.ticks));
        worst.truncate(2);
    }
    let mut chains = BTreeMap::<PortIndex, Chain>::new();
    for &wait in &waits {
        let end = end_of_chain(topology, &exits, wait);
        let chain = chains.entry(end.port).or_insert(Chain { end, behind: Vec::new() });
        if wait.port != end.port {
            chain.behind.push(wait);
        }
    }
    let score = |chain: &Chain| {
        let is_open = facts.is_open(FindingKind::Congested, &FaultSite::link(topology, chain.end.port));
        if is_open { chain.worst() * HYSTERESIS } else { chain.worst() }
    };
    let mut ranked: Vec<_> = chains.into_values().map(|chain| (score(&chain), chain)).collect();
    ranked.retain(|&(score, _)| score >= bar);
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let candidate = |(_, chain): (f64, Chain)| {
        let (port, weight) = (chain.end.port, chain.worst());
        let describe = move |facts: &Facts| describe(facts, chain.end, &chain.behind, typical);
        Candidate { weight, ..Candidate::link(FindingKind::Congested, topology, port, describe) }
    };
    ranked.into_iter().take(thresholds.congestion_listed).map(candidate).collect()
}

/// The ports that wait or send, and the median wait among them.
fn waits(facts: &Facts) -> (Vec<Wait>, f64) {
    let sweeps: Vec<_> = facts.snapshot.history.sweeps().rev().take(SWEEPS).collect();
    let wait = |(port, _)| {
        let latest = facts.snapshot.readings[port].rate(Counter::PortXmitWait)?;
        let rates = sweeps.iter().filter_map(|sweep| sweep.load(port).wait_rate());
        let (sum, count) = rates.fold((0.0, 0.0), |(sum, count), rate| (sum + rate, count + 1.0));
        let ticks = if count > 0.0 { sum / count } else { latest };
        (ticks > 0.0 || utilisation(facts, port).is_some_and(|share| share > 0.01)).then_some(Wait { port, ticks })
    };
    let waits: Vec<_> = facts.topology().ports().filter(|(_, port)| port.peer.is_some()).filter_map(wait).collect();
    let mut ticks: Vec<_> = waits.iter().map(|wait| wait.ticks).collect();
    ticks.resize(ticks.len().max(FEWEST_BUSY), 0.0);
    let middle = ticks.len() / 2;
    (waits, *ticks.select_nth_unstable_by(middle, f64::total_cmp).1)
}

fn utilisation(facts: &Facts, port: PortIndex) -> Option<f64> {
    Some(facts.snapshot.readings[port].data_rate(Direction::Transmit)?.0 / facts.topology()[port].link.capacity()?.0)
}

fn end_of_chain(topology: &Topology, exits: &FxHashMap<NodeIndex, Vec<Wait>>, start: Wait) -> Wait {
    let mut path = vec![start];
    while path.len() < MOST_HOPS {
        let entry = topology[path[path.len() - 1].port].peer.filter(|&far| topology.node_of(far).is_switch());
        let onward = entry.and_then(|entry| exits.get(&topology[entry].node)?.iter().find(|wait| wait.port != entry));
        let Some(&onward) = onward else { break };
        if let Some(circle) = path.iter().position(|wait| wait.port == onward.port) {
            return path[circle..].iter().copied().min_by_key(|wait| wait.port).unwrap_or(onward);
        }
        path.push(onward);
    }
    path[path.len() - 1]
}

fn describe(facts: &Facts, end: Wait, behind: &[Wait], typical: f64) -> Wording {
    let topology = facts.topology();
    let receiver = topology[end.port].peer.unwrap_or(end.port);
    let advice = if topology.node_of(receiver).is_switch() {
        "Not an error. More is routed over this link than it can pass on: look at the routing and at the leaf's uplinks."
    } else {
        "Not an error. This host receives more than it can take: many senders to one, or a slow PCIe link."
    };
    let summary = format!("waits {} ticks/s to send", units::count(end.ticks));
    let mut wording = Wording::at(facts.link(end.port), summary, advice);
    wording.text += &format!(" to {}", facts.node_of(receiver));
    if !behind.is_empty() {
        wording.text += &format!(", the likely cause of the waits on {} upstream", units::plural(behind.len(), "port"));
    }
    let mut worst = behind.to_vec();
    worst.sort_by(|a, b| b.ticks.total_cmp(&a.ticks));
    let line = |wait: &Wait| format!("PortXmitWait +{}/s at {}", units::count(wait.ticks), facts.port(wait.port));
    wording
        .because([&end].into_iter().chain(&worst).take(4).map(line))
        .because([format!("A typical busy port waits {} ticks/s", units::count(typical))])
        .because(utilisation(facts, end.port).map(|share| format!("The link is {:.0}% full", 100.0 * share)))
}
