//! The few links whose totals from before any look of ours stand out.

use std::collections::BTreeMap;

use thousands::Separable;

use super::{bit_errors::ErrorRecord, candidate::Candidate, facts::Facts, firmware_evidence};
use crate::{
    fabric::{PortId, PortIndex},
    health::{
        FindingKind,
        evidence::old_totals::{OldTotal, OthersRead, is_uplink},
        finding::site::FaultSite,
        wording::{Wording, noun},
    },
    units,
    wire::{Counter, counter::OCTETS_PER_WORD},
};

const MOST_LISTED: usize = 5;

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let mut links = BTreeMap::new();
    for (&id, _) in facts.evidence.ports.iter().filter(|(_, kept)| !kept.old_totals.is_empty()) {
        let Some(port) = topology.port_index(id) else { continue };
        // A link with a stuck counter is told as `saturated`, and must not use up the room here.
        let is_stuck = |end: PortIndex| topology[end].is_up() && !facts.snapshot.readings[end].blind().is_empty();
        if facts.snapshot.is_judged(port) && !topology.link_ends(port).any(is_stuck) {
            links.insert(FaultSite::link(topology, port), totals(facts, port));
        }
    }
    let mut links: Vec<_> = links.into_values().collect();
    links.sort_by(|a, b| b[0].1.excess().total_cmp(&a[0].1.excess()));
    let unlisted = links.len().saturating_sub(MOST_LISTED);
    let candidate = |totals: Vec<(PortIndex, OldTotal)>| {
        let (port, weight) = (totals[0].0, totals[0].1.excess());
        let describe = move |facts: &Facts| describe(facts, &totals, unlisted);
        Candidate { weight, ..Candidate::link(FindingKind::OldErrors, topology, port, describe) }
    };
    let mut candidates: Vec<_> = links.into_iter().take(MOST_LISTED).map(candidate).collect();
    let mut averages = old_averages(facts);
    averages.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    for average in averages {
        if candidates.len() < 2 * MOST_LISTED && candidates.iter().all(|listed| listed.site != average.site) {
            candidates.push(average);
        }
    }
    candidates
}

/// The ports whose bit error rate is high only on average since long ago.
fn old_averages(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let mut candidates = Vec::new();
    for (&guid, device) in &facts.snapshot.physical.devices {
        for port in device.ports.keys().filter_map(|&port| topology.port_index(PortId { guid, port })) {
            let Some((weight, rate)) = old_average(facts, port) else { continue };
            let describe = move |facts: &Facts| {
                let advice = "It may be one old burst, and has not been seen to rise. Run fabrictop verify on it.";
                Wording::at(facts.link(port), &rate, advice).because(facts.link_state(port))
            };
            candidates.push(Candidate { weight, ..Candidate::link(FindingKind::OldErrors, topology, port, describe) });
        }
    }
    candidates
}

/// By how many dB a port's old average of bit errors is too high, if it is, and that in words.
pub fn old_average(facts: &Facts, port: PortIndex) -> Option<(f64, String)> {
    let rates = ErrorRecord::of(facts, port)?.high_rates(facts.topology()[port].link.speed, facts.thresholds);
    let rate = rates.into_iter().find(|rate| rate.is_old())?;
    Some((rate.excess_db(), rate.to_string()))
}

/// The totals that stand out at either end of a link, the worst first.
pub fn totals(facts: &Facts, port: PortIndex) -> Vec<(PortIndex, OldTotal)> {
    let mut totals = Vec::new();
    for end in facts.topology().link_ends(port) {
        let Some(kept) = facts.evidence.ports.get(&facts.topology().id(end)) else { continue };
        totals.extend(kept.old_totals.iter().map(|total| (end, total.clone())));
    }
    totals.sort_by(|a, b| b.1.excess().total_cmp(&a.1.excess()).then(a.0.cmp(&b.0)));
    totals
}

/// A total in words: `200 drops, where other uplinks have at most 2`.
pub fn comparison(facts: &Facts, (port, old): &(PortIndex, OldTotal)) -> String {
    let total = units::plural(old.total as usize, noun(old.counter));
    let read = match old.others_read {
        OthersRead::None => return total,
        OthersRead::All if !facts.is_of_own_host => "",
        OthersRead::All | OthersRead::Part => " that were read",
    };
    let like = if is_uplink(facts.topology(), *port) { "other uplinks" } else { "other host links" };
    let but = if old.others_above == 0 { String::new() } else { format!("all but {} of the ", old.others_above) };
    let others = if old.others_at_most == 0 {
        "none".into()
    } else {
        format!("at most {}", old.others_at_most.separate_with_commas())
    };
    format!("{total}, where {but}{like}{read} have {others}")
}

pub fn evidence(facts: &Facts, (port, old): &(PortIndex, OldTotal)) -> String {
    format!("{} {} at {}", old.counter, old.total.separate_with_commas(), facts.port(*port))
}

fn describe(facts: &Facts, totals: &[(PortIndex, OldTotal)], unlisted: usize) -> Wording {
    let (port, _) = &totals[0];
    let when = firmware_evidence::since_clear(facts, *port).unwrap_or("when is not known".into());
    let summary = format!("{}; {when}", comparison(facts, &totals[0]));
    let advice = "It may be long past. Run fabrictop verify on it under load; a pass, or a reset, ends this finding.";
    let received = facts.snapshot.readings[*port].current(Counter::PortRcvData);
    let received = received.map(|words| units::bytes(words as f64 * OCTETS_PER_WORD as f64));
    Wording::at(facts.link(*port), summary, advice)
        .because(totals.iter().map(|total| evidence(facts, total)))
        .because(received.map(|amount| format!("The port has received {amount}")))
        .because(facts.link_state(*port))
        .because_if(unlisted > 0, format!("Not listed: {} with less", units::plural(unlisted, "link")))
}
