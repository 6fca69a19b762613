//! The few links whose totals from before any look of ours stand out.

use std::collections::BTreeMap;

use super::{bit_errors::ErrorRecord, candidate::Candidate, facts::Facts, firmware_evidence};
use crate::{
    fabric::{PortId, PortIndex},
    health::{
        FindingKind,
        evidence::old_totals::{OldTotal, is_uplink},
        finding::site::FaultSite,
        wording::{Wording, noun},
    },
    units,
    wire::{Counter, counter::OCTETS_PER_WORD},
};

const MOST_LISTED: usize = 5;

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let mut links = BTreeMap::<FaultSite, Vec<(PortIndex, OldTotal)>>::new();
    for (&id, kept) in facts.evidence.ports.iter().filter(|(_, kept)| !kept.old_totals.is_empty()) {
        if let Some(port) = topology.port_index(id).filter(|&port| facts.snapshot.is_judged(port)) {
            let totals = kept.old_totals.iter().map(|total| (port, total.clone()));
            links.entry(FaultSite::link(topology, port)).or_default().extend(totals);
        }
    }
    let mut links: Vec<_> = links.into_values().collect();
    for totals in &mut links {
        totals.sort_by(|a, b| b.1.excess().total_cmp(&a.1.excess()));
    }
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
            let Some(record) = ErrorRecord::of(facts, port) else { continue };
            let rates = record.high_rates(topology[port].link.speed, facts.thresholds);
            let Some(rate) = rates.into_iter().find(|rate| rate.is_old()) else { continue };
            let weight = rate.excess_db();
            let describe = move |facts: &Facts| {
                let advice = "It may be one old burst, and has not been seen to rise. Run fabrictop verify on it.";
                Wording::at(facts.link(port), rate.to_string(), advice).because(facts.link_state(port))
            };
            candidates.push(Candidate { weight, ..Candidate::link(FindingKind::OldErrors, topology, port, describe) });
        }
    }
    candidates
}

fn describe(facts: &Facts, totals: &[(PortIndex, OldTotal)], unlisted: usize) -> Wording {
    let (port, worst) = &totals[0];
    let like = if is_uplink(facts.topology(), *port) { "other uplinks" } else { "host links" };
    let others = match worst.others_at_most {
        0 => "none".into(),
        most => format!("at most {most}"),
    };
    let amount = units::plural(worst.total as usize, noun(worst.counter));
    let when = firmware_evidence::since_clear(facts, *port).unwrap_or("when is not known".into());
    let summary = format!("{amount}, where {like} have {others}; {when}");
    let advice = "It may be long past. Run fabrictop verify on it under load; a pass, or a reset, ends this finding.";
    let line = |(end, old): &(PortIndex, OldTotal)| format!("{} {} at {}", old.counter, old.total, facts.port(*end));
    let received = facts.snapshot.readings[*port].current(Counter::PortRcvData);
    let received = received.map(|words| units::bytes(words as f64 * OCTETS_PER_WORD as f64));
    Wording::at(facts.link(*port), summary, advice)
        .because(totals.iter().map(line))
        .because(received.map(|amount| format!("The port has received {amount}")))
        .because(facts.link_state(*port))
        .because_if(unlisted > 0, format!("Not listed: {} with less", units::plural(unlisted, "link")))
}
