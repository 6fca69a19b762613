//! Error counters that stand at their maximum, and so can show nothing more.

use super::{candidate::Candidate, facts::Facts, old_errors};
use crate::{
    fabric::{PortIndex, ReadStatus, Severity},
    health::{FindingKind, evidence::old_totals::floor, wording::Wording},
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
        let severity = if is_judged { Severity::Warning } else { Severity::Info };
        Candidate { severity, weight: weight(facts, port), ..candidate }
    };
    ports.map(candidate).collect()
}

/// How far the worst total of the link is past what is unremarkable, whether it is stuck or stands out.
fn weight(facts: &Facts, port: PortIndex) -> f64 {
    let mut weight = old_errors::totals(facts, port).first().map_or(0.0, |(_, old)| old.excess());
    for end in facts.topology().link_ends(port) {
        for counter in blind(facts, end).iter() {
            let total = facts.snapshot.readings[end].totals.get(counter);
            weight = weight.max(floor(counter).map_or(0.0, |floor| total as f64 / floor as f64));
        }
    }
    weight
}

/// What a link's stuck counters add to a finding that takes the place of this one.
pub fn as_evidence(facts: &Facts, port: PortIndex) -> Vec<String> {
    if facts.topology().link_ends(port).all(|end| blind(facts, end).is_empty()) {
        return Vec::new();
    }
    let mut lines: Vec<_> = old_errors::totals(facts, port).iter().map(|it| old_errors::evidence(facts, it)).collect();
    let (stuck, resets) = stuck_and_resets(facts, port);
    lines.push(format!("{stuck}. New errors cannot be seen until it is reset: {resets}"));
    lines
}

/// Which counters of a link are stuck, and the commands that reset them.
fn stuck_and_resets(facts: &Facts, port: PortIndex) -> (String, String) {
    let ends = facts.topology().link_ends(port).filter(|&end| !blind(facts, end).is_empty());
    let counters = ends.clone().fold(CounterSet::EMPTY, |all, end| all | blind(facts, end));
    let names: Vec<_> = counters.iter().map(|counter| counter.name()).collect();
    let flags = facts.snapshot.origin.adapter_flags();
    let resets =
        ends.map(|end| facts.topology().id(end)).map(|id| format!("fabrictop reset {} {}{flags}", id.guid, id.port));
    (format!("{} stuck", names.join(", ")), resets.collect::<Vec<_>>().join("; "))
}

fn describe(facts: &Facts, port: PortIndex) -> Wording {
    let (stuck, resets) = stuck_and_resets(facts, port);
    let totals = old_errors::totals(facts, port);
    let wording = match totals.first() {
        None => Wording::at(facts.link(port), stuck, format!("New errors cannot be seen until it is reset: {resets}")),
        Some(worst) => {
            let summary = format!("{}; {stuck}", old_errors::comparison(facts, worst));
            let advice = format!(
                "Suspect the cable: reseat and clean both ends. Keep these totals for the ticket, then reset them and run \
             fabrictop verify under load: {resets}"
            );
            Wording::at(facts.link(port), summary, advice)
        }
    };
    let averages =
        facts.topology().link_ends(port).filter_map(|end| Some((end, old_errors::old_average(facts, end)?.1)));
    wording
        .because(totals.iter().map(|total| old_errors::evidence(facts, total)))
        .because(averages.map(|(end, rate)| format!("At {}, {rate}", facts.port(end))))
        .because(facts.link_state(port))
}
