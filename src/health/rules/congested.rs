//! The few sites where waiting stands out, each traced to the end of its chain.

mod chain;
mod describe;

use self::chain::{Chain, Waiter, chains, utilisation};
use super::{candidate::Candidate, facts::Facts};
use crate::{
    fabric::{ReadStatus, waiting::Wait},
    health::{
        FindingKind,
        finding::site::FaultSite,
        waits::{HYSTERESIS, is_above_floor},
    },
    wire::Counter,
};

/// Waits are averaged over this many sweeps, so that a moment's burst is not listed.
const SWEEPS: usize = 5;
/// Fewer busy ports than this say nothing about what is typical.
const FEWEST_BUSY: usize = 16;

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
        let bar = typical.map_or(0.0, |typical| typical.weight * thresholds.congestion_factor);
        is_above_floor(wait, times, thresholds) && wait.weight * times >= bar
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
    // What waits only between the scope's hosts must not crowd out their own.
    ranked.sort_by_key(|(_, chain)| !chain.waiters().any(|waiter| snapshot.in_scope(waiter.port)));
    let candidate = |(_, chain): (f64, Chain)| {
        let (port, weight) = (chain.end.port, chain.worst());
        let waiting = chain.waiters().map(|waiter| topology.id(waiter.port)).collect();
        // A chain that is followed further is the same congestion.
        let covers = chain.behind.iter().map(|waiter| FaultSite::link(topology, waiter.port)).collect();
        let describe = move |facts: &Facts| describe::chain(facts, &chain, typical);
        Candidate {
            weight,
            waiting,
            covers,
            continues_covered: true,
            ..Candidate::link(FindingKind::Congested, topology, port, describe)
        }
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
        if is_busy { Some(Waiter { port, wait: Wait::new(facts.snapshot, port, ticks) }) } else { None }
    };
    facts.topology().ports().filter(|(_, port)| port.peer.is_some()).filter_map(waiter).collect()
}

/// The wait of a typical busy port, if it waits at all.
fn median(busy: &mut [Waiter]) -> Option<Wait> {
    // Where the busy ports are few, idle ports make up the number.
    let idle = FEWEST_BUSY.saturating_sub(busy.len());
    let middle = ((busy.len() + idle) / 2).checked_sub(idle)?;
    let (_, median, _) = busy.select_nth_unstable_by(middle, |a, b| a.wait.weight.total_cmp(&b.wait.weight));
    if median.wait.ticks_per_second > 0.0 { Some(median.wait) } else { None }
}
