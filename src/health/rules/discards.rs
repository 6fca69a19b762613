//! A port that throws packets away, explained by its detail counters.

use rustc_hash::FxHashSet;

use super::{breach::Breach, candidate::Candidate, facts::Facts};
use crate::{
    fabric::PortIndex,
    health::{FindingKind, wording::Wording},
    units,
    wire::{
        Counter::{self, *},
        CounterSet,
    },
};

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let breaches = Breach::all(facts, FindingKind::Discards);
    let blocked =
        |breach: &Breach| matches!(cause(facts, *breach), PortSwLifetimeLimitDiscards | PortSwHOQLifetimeLimitDiscards);
    let next_hop =
        |port: PortIndex| topology[port].peer.map(|far| topology[far].node).filter(|&node| topology[node].is_switch());
    // A host that takes nothing blocks the ports that lead to its switch, and those that lead to them.
    let (mut onward, origins): (Vec<_>, Vec<_>) =
        breaches.into_iter().partition(|breach| blocked(breach) && next_hop(breach.port).is_some());
    let mut jammed: FxHashSet<_> = origins.iter().filter(|b| blocked(b)).map(|b| topology[b.port].node).collect();
    while !jammed.is_empty() {
        let symptoms = onward.extract_if(.., |breach| next_hop(breach.port).is_some_and(|node| jammed.contains(&node)));
        jammed = symptoms.map(|breach| topology[breach.port].node).collect();
    }
    origins.into_iter().chain(onward).map(|breach| breach.candidate(facts, FindingKind::Discards, describe)).collect()
}

/// The detail that accounts for most of it. Details are first read once their parent has moved, so until
/// they are seen to rise their totals must do.
fn cause(facts: &Facts, breach: Breach) -> Counter {
    if breach.signal.counter() != PortXmitDiscards {
        return breach.signal.counter();
    }
    let reading = &facts.snapshot.readings[breach.port];
    let size = |&detail: &Counter| (facts.risen(breach.port, detail), reading.totals.get(detail));
    let details = (CounterSet::DISCARD_DETAILS - CounterSet::only(PortInactiveDiscards)).iter();
    details.filter(|detail| size(detail) != (0, 0)).max_by_key(size).unwrap_or(PortXmitDiscards)
}

fn describe(facts: &Facts, breach: Breach) -> Wording {
    let (why, advice) = match cause(facts, breach) {
        PortNeighborMTUDiscards => {
            ("larger than the far end accepts", "Compare the MTU along the path, and in the SM's partition settings.")
        }
        PortSwHOQLifetimeLimitDiscards => (
            "the far end takes nothing",
            "Look at the far end: a hung host, a slow PCIe link, or beyond a switch a credit loop.",
        ),
        PortSwLifetimeLimitDiscards => (
            "held too long in the switch",
            "Follow PortXmitWait downstream; if it leads in a circle, check the routing.",
        ),
        PortVLMappingErrors => {
            ("their service level has no lane", "Check the SL-to-VL tables in the SM's QoS settings.")
        }
        PortRcvSwitchRelayErrors | PortDLIDMappingErrors | PortLoopingErrors => {
            ("no route", "See which node left, and check the routes in the SM's log.")
        }
        VL15Dropped | QP1Dropped => ("management packets", "Find the tool that sends too many queries at once."),
        PortInactiveDiscards => ("the port was not active", "Find out why the link went down."),
        _ => ("no detail says why", "Check the far end for a hung host, and follow PortXmitWait downstream."),
    };
    let when = if breach.span.watched { String::new() } else { format!(" {}", facts.during(breach.span)) };
    let summary = format!("{} dropped{when}: {why}", units::plural(breach.count as usize, "packet"));
    Wording::at(facts.link(breach.port), summary, advice).because(facts.rises(breach.port, &[FindingKind::Discards]))
}
