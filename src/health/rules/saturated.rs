//! Error counters that stand at their maximum, and so can show nothing more.

use super::{candidate::Candidate, facts::Facts};
use crate::{
    fabric::{PortIndex, ReadStatus, Severity},
    health::{FindingKind, wording::Wording},
    wire::CounterSet,
};

fn blind(facts: &Facts, port: PortIndex) -> CounterSet {
    let reading = &facts.snapshot.readings[port];
    if reading.status == ReadStatus::Ok { reading.blind() } else { CounterSet::EMPTY }
}

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let is_blind = |port| !blind(facts, port).is_empty();
    // A port with no cable has nothing to count.
    let ports = topology.ports().filter(|&(near, port)| {
        is_blind(near) && port.is_up() && port.peer.is_none_or(|far| near < far || !is_blind(far))
    });
    let candidate = |(port, _)| {
        let candidate = Candidate::link(FindingKind::Saturated, topology, port, move |facts| describe(facts, port));
        // A counter that no limit judges could raise no finding anyway.
        let mut counters = topology.link_ends(port).flat_map(|end| blind(facts, end).iter());
        let is_judged = counters.any(|counter| !facts.thresholds.limits(counter).is_empty());
        Candidate { severity: if is_judged { Severity::Warning } else { Severity::Info }, ..candidate }
    };
    ports.map(candidate).collect()
}

fn describe(facts: &Facts, port: PortIndex) -> Wording {
    let ends = facts.topology().link_ends(port).filter(|&end| !blind(facts, end).is_empty());
    let counters = ends.clone().fold(CounterSet::EMPTY, |all, end| all | blind(facts, end));
    let names: Vec<_> = counters.iter().map(|counter| counter.name()).collect();
    let flags = facts.snapshot.origin.adapter_flags();
    let resets =
        ends.map(|end| facts.topology().id(end)).map(|id| format!("fabrictop reset {} {}{flags}", id.guid, id.port));
    let advice = format!("New errors cannot be seen until it is reset: {}", resets.collect::<Vec<_>>().join("; "));
    Wording::at(facts.link(port), format!("{} stuck", names.join(", ")), advice).because(facts.link_state(port))
}
