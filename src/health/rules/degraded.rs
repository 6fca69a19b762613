//! A link that runs slower than it should. Many with one cause are one finding.

use std::collections::BTreeMap;

use super::{
    candidate::{Candidate, first_end, link_ends},
    facts::Facts,
    rates::{Comparison, Likes, Models, Rate, models},
};
use crate::{
    fabric::{NodeIndex, PortIndex, Severity, Topology},
    health::{
        FindingKind,
        boards::Boards,
        finding::site::FaultSite,
        wording::{Wording, and_more},
    },
    units,
    wire::Width,
};

/// This many like links at one wrong rate share a cause, if they are most of a switch's or half of the fabric's.
const COMMON_CAUSE: usize = 4;
/// One finding gives the ends of at most this many links.
const MOST_ENDS: usize = 500;
/// One finding names at most this many links.
const MOST_NAMED: usize = 32;
const LANES_FAILED: &str = "Lanes have failed: reseat and clean both ends, then replace the cable.";

/// Like links that run at `rate` and could run at `better`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shortfall {
    models: Models,
    rate: Rate,
    better: Rate,
    /// False where so many links run at this rate that it may be by design.
    is_fault: bool,
}

type Links = Vec<(PortIndex, Comparison)>;

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let likes = Likes::new(topology);
    let boards = Boards::new(facts.snapshot);
    let mut shortfalls = BTreeMap::<Shortfall, Links>::new();
    for (a, b) in topology.links() {
        let Some(comparison) = likes.compare(facts.snapshot, a) else { continue };
        let Some(better) = comparison.expected.or(comparison.reached_by_others) else { continue };
        let is_two_lane_card =
            || [a, b].iter().any(|&end| facts.evidence.two_lane_card_since(topology.id(end)).is_some());
        let lacks_only_two_lanes = comparison.rate.width == Width::X2 && better.speed == comparison.rate.speed;
        if lacks_only_two_lanes && !comparison.is_with_baseline() && is_two_lane_card() {
            continue;
        }
        let is_fault = comparison.expected.is_some();
        let shortfall = Shortfall { models: models(topology, a, b), rate: comparison.rate, better, is_fault };
        shortfalls.entry(shortfall).or_default().push((first_end(topology, a, b), comparison));
    }
    let mut candidates = Vec::new();
    for (shortfall, mut links) in shortfalls {
        // A link with a mute of its own stays a finding of its own, so that the mute holds.
        let is_muted = |port| facts.is_muted(FindingKind::Degraded, &FaultSite::link(topology, port));
        let muted = links.extract_if(.., |(port, _)| shortfall.is_fault && is_muted(*port));
        candidates.extend(muted.map(|(port, comparison)| of_link(facts, &boards, shortfall, port, comparison)));
        for switch in switches_at_fault(topology, shortfall, &links) {
            let is_on_switch = |port| topology.link_ends(port).any(|end| topology[end].node == switch);
            let own: Links = links.extract_if(.., |(port, _)| is_on_switch(*port)).collect();
            if let Some(candidate) = of_many(facts, shortfall, Some(switch), own) {
                candidates.push(candidate);
            }
        }
        let is_common = links.len() >= COMMON_CAUSE && 2 * links.len() >= likes.count(shortfall.models);
        if is_common || !shortfall.is_fault {
            if let Some(candidate) = of_many(facts, shortfall, None, links) {
                candidates.push(candidate);
            }
        } else {
            candidates.extend(
                links.into_iter().map(|(port, comparison)| of_link(facts, &boards, shortfall, port, comparison)),
            );
        }
    }
    candidates
}

/// A few switches that have the fault on most of their like links, the worst first.
/// A fault that is everywhere has none.
fn switches_at_fault(topology: &Topology, shortfall: Shortfall, links: &Links) -> Vec<NodeIndex> {
    let mut counts = BTreeMap::<NodeIndex, usize>::new();
    for end in links.iter().flat_map(|&(port, _)| topology.link_ends(port)) {
        *counts.entry(topology[end].node).or_default() += 1;
    }
    let like_links = |node| {
        let links = topology.ports_of(node).filter_map(|(near, port)| Some((near, port.peer?)));
        links.filter(|&(near, far)| models(topology, near, far) == shortfall.models).count()
    };
    counts.retain(|&node, count| *count >= COMMON_CAUSE && topology[node].is_switch() && 2 * *count > like_links(node));
    let mut switches: Vec<_> = counts.keys().copied().collect();
    switches.sort_by_key(|node| std::cmp::Reverse(counts[node]));
    if !shortfall.is_fault || switches.len() >= COMMON_CAUSE { Vec::new() } else { switches }
}

fn advice(shortfall: Shortfall, comparison: &Comparison, many: bool) -> &'static str {
    let to_adapter = shortfall.models.iter().any(|model| !model.is_switch);
    let lacks_lanes = shortfall.rate.width < shortfall.better.width;
    if !shortfall.is_fault {
        "Nothing, if the fabric was built so. Otherwise check what these cables are rated for, and the ports' settings."
    } else if lacks_lanes && shortfall.rate.width == Width::X2 && to_adapter && !comparison.is_with_baseline() {
        "The adapter may be a 100G or 200G card with the same device id, which has two lanes: check its part number \
         with ibstat or lspci. If it is a four-lane card, reseat and clean both ends, then replace the cable."
    } else if many {
        "So many at once share a cause: look at the switch, its firmware and port settings, or the batch of cables."
    } else if lacks_lanes {
        LANES_FAILED
    } else {
        "Reseat the cable, and check that it is rated for this speed and that both ends have the speed enabled."
    }
}

fn of_link(facts: &Facts, boards: &Boards, shortfall: Shortfall, port: PortIndex, comparison: Comparison) -> Candidate {
    let Shortfall { rate, better, .. } = shortfall;
    let wider = boards.wider_cards(port);
    let describe = move |facts: &Facts| {
        let wider = wider.clone();
        let advice = if wider.is_some() { LANES_FAILED } else { advice(shortfall, &comparison, false) };
        Wording::at(facts.link(port), format!("runs at {rate}, not {better}"), advice)
            .because([comparison.grounds()])
            .because(
                wider
                    .map(|(psid, count)| format!("{} of its PSID, {psid}, run wider", units::plural(count, "adapter"))),
            )
    };
    let weight = f64::from(better.gbps()) / f64::from(rate.gbps());
    Candidate { weight, ..Candidate::link(FindingKind::Degraded, facts.topology(), port, describe) }
}

/// One finding for the slow links of a switch, or else of the fabric. It speaks only of the links in scope, or
/// failing those of the links between the scope's hosts.
fn of_many(facts: &Facts, shortfall: Shortfall, switch: Option<NodeIndex>, mut links: Links) -> Option<Candidate> {
    let topology = facts.topology();
    let Shortfall { rate, better, models: [a, b], .. } = shortfall;
    let has_own = links.iter().any(|&(port, _)| facts.snapshot.in_scope(port));
    links.retain(|&(port, _)| if has_own { facts.snapshot.in_scope(port) } else { facts.snapshot.is_judged(port) });
    links.sort_by_key(|&(port, _)| topology.id(port));
    let comparison = links.first()?.1.clone();
    let owner = switch.map_or("many".into(), |switch| topology[switch].guid.to_string());
    let site = FaultSite::Named(format!("{owner}/{:x}-{:x}/{rate}/{better}", a.device_id, b.device_id).into());
    let ends = links.iter().take(MOST_ENDS).flat_map(|&(port, _)| link_ends(topology, port)).collect();
    let covers = links.iter().map(|&(port, _)| FaultSite::link(topology, port)).collect();
    let weight = links.len() as f64 * f64::from(better.gbps()) / f64::from(rate.gbps());
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let site = switch.map_or("Across the fabric".into(), |switch| facts.node(switch));
        let summary = format!("{} at {rate}, not {better}", units::plural(links.len(), "link"));
        let further = links.iter().skip(MOST_ENDS).flat_map(|&(port, _)| topology.link_ends(port));
        let mut affected: Vec<_> = further.map(|end| topology.node_of(end).guid).collect();
        affected.sort_unstable();
        affected.dedup();
        let unnamed = links.len().saturating_sub(MOST_NAMED);
        Wording { affected, ..Wording::at(site, summary, advice(shortfall, &comparison, true)) }
            .because([comparison.grounds()])
            .because(links.iter().take(MOST_NAMED).map(|&(port, _)| facts.link(port)))
            .because(and_more(unnamed))
    };
    let severity = if shortfall.is_fault { Severity::Warning } else { Severity::Info };
    Some(Candidate { severity, weight, covers, ..Candidate::new(FindingKind::Degraded, site, ends, describe) })
}
