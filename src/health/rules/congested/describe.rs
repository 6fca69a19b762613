//! A chain of waits in words: its cause, and its victims.

use super::chain::{Chain, Waiter, utilisation};
use crate::{
    fabric::{NodeIndex, hostlist, waiting::Wait},
    health::{
        rules::{facts::Facts, pcie},
        wording::{Wording, some_of},
    },
    units,
    wire::Counter,
};

/// A link that carries less of its capacity is not held up by its own traffic.
const FULL: f64 = 0.8;
/// The ports whose waits get a line each.
const MOST_LINES: usize = 4;

pub fn chain(facts: &Facts, chain: &Chain, typical: Option<Wait>) -> Wording {
    let topology = facts.topology();
    let Waiter { port, wait } = chain.end;
    let receiver = topology[topology[port].peer.unwrap_or(port)].node;
    let (name, wait, load) = (facts.node(receiver), wait.in_words(), utilisation(facts, port));
    let (summary, advice) = if let Some(slow) = pcie::below_card(facts, receiver) {
        (
            format!("held up by {name}, whose PCIe link {slow}; waits {wait}"),
            "This host cannot take what its link brings. Reseat the card, or if the slot is that slow move it to another.",
        )
    } else if !topology[receiver].is_switch() {
        (
            format!("held up by {name}, waits {wait}"),
            "Not an error. This host receives more than it can take: many senders to one, or a slow link or PCIe slot.",
        )
    } else if chain.is_circle {
        (
            format!("waits {wait} to send to {name}; the waits lead in a circle"),
            "Not an error if several flows cross here. If packets are discarded too, check the routing for a credit loop.",
        )
    } else if has_unread_waits(facts, receiver) {
        (
            format!("waits {wait} to send to {name}; the rest of the chain was not read"),
            "Not an error. The cause may lie further on: look again, with more sweeps or at the whole fabric.",
        )
    } else if load >= Some(FULL) {
        (
            format!("held up by this full link, waits {wait}"),
            "Not an error. More is routed over this link than it can pass on: look at the routing and at the uplinks.",
        )
    } else {
        (
            format!("waits {wait} to send to {name}, where no port's waits stand out"),
            "Not an error. The link is not full on average: look for bursts, and at the waits on that switch's ports.",
        )
    };
    let mut wording = Wording::at(facts.link(port), summary, advice);
    if !chain.behind.is_empty() {
        wording.text +=
            &format!(", the likely cause of the waits on {} upstream", units::plural(chain.behind.len(), "port"));
    }

    let hosts = chain.behind.iter().filter_map(|waiter| facts.snapshot.hosts.host_of(topology[waiter.port].node));
    let hosts = hostlist::fold(hosts.map(|host| host.name.as_str()));
    let way: Vec<_> = chain.way.iter().map(|waiter| facts.port(waiter.port)).collect();
    let line = |&Waiter { port, wait }: &Waiter| {
        let share = wait.share.map(|_| format!(", {}", wait.in_words())).unwrap_or_default();
        format!("PortXmitWait +{}/s at {}{share}", units::count(wait.ticks_per_second), facts.port(port))
    };
    let others = some_of(chain.waiters().skip(MOST_LINES).map(|waiter| facts.port(waiter.port)));
    let typical = typical.map_or("does not wait".into(), |typical| format!("waits {}", typical.in_words()));
    wording
        .because_if(!hosts.is_empty(), format!("Hosts that wait: {hosts}"))
        .because_if(way.len() > 1, format!("The chain: {} -> {name}", way.join(" -> ")))
        .because(chain.waiters().take(MOST_LINES).map(line))
        .because_if(!others.is_empty(), format!("Also waiting: {others}"))
        .because([format!("A typical busy port {typical}")])
        .because(load.map(|share| format!("The link is {:.0}% full", 100.0 * share)))
}

fn has_unread_waits(facts: &Facts, switch: NodeIndex) -> bool {
    let mut cabled = facts.topology().ports_of(switch).filter(|(_, port)| port.peer.is_some());
    cabled.any(|(port, _)| facts.snapshot.readings[port].rate(Counter::PortXmitWait).is_none())
}
