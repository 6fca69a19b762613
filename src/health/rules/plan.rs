//! How the cabling differs from the plan's: `miswired`, `missing` and `unplanned`.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    candidate::{Candidate, first_end, link_ends},
    facts::Facts,
};
use crate::{
    fabric::{End, Location, PortIndex, Text, Topology, hostlist},
    health::{
        FindingKind,
        finding::site::FaultSite,
        plan::{Absent, CableCheck, CableState, PlanMatch, Target},
        wording::{Wording, and_more, port_name, some_of},
    },
    units,
    wire::{Guid, PhysicalState},
};

/// The most cables of an absent device that its finding names.
const MOST_NAMED: usize = 16;

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let Some(plan) = &facts.snapshot.plan else { return Vec::new() };
    let is_in_scope =
        |&index: &usize| facts.snapshot.scope.as_ref().is_none_or(|it| plan.cables[index].is_in_scope(it));
    let mut candidates = Vec::new();
    let mut is_grouped = vec![false; plan.cables.len()];
    // With one cable, nothing tells an absent device from a cable that is out.
    for group in plan.absences.iter().filter(|group| group.len() > 1 && group.iter().any(is_in_scope)) {
        for &index in group {
            is_grouped[index] = true;
        }
        candidates.push(missing_devices(facts, plan, group.clone()));
    }
    for (index, cable) in plan.cables.iter().enumerate() {
        match cable.state {
            CableState::Swapped { with } if index < with && [index, with].iter().any(is_in_scope) => {
                candidates.push(swapped(facts, plan, [index, with]));
            }
            _ if !is_in_scope(&index) => {}
            CableState::Miswired { from } => candidates.push(miswired(facts, plan, index, from)),
            CableState::Missing if !is_grouped[index] => candidates.push(missing_cable(facts, plan, index)),
            _ => {}
        }
    }
    candidates.extend(plan.unplanned.iter().map(|&port| unplanned(facts, port)));
    candidates.into_iter().map(|candidate| Candidate { delay: facts.grouping_time(), ..candidate }).collect()
}

/// A cable's site goes by its planned ends, so that it is the same fault wherever the cable has strayed to.
fn site(topology: &Topology, cable: &CableCheck) -> FaultSite {
    match &cable.ends {
        [Target::Port(near), far] => FaultSite::between(topology.id(*near), far.port().map(|far| topology.id(far))),
        [Target::Absent(near), _] => FaultSite::Named(format!("plan/{}", near.name.to_lowercase()).into()),
    }
}

/// The links that are in these cables' ports, each by its planned port.
fn found_links<'a>(topology: &Topology, cables: impl IntoIterator<Item = &'a CableCheck>) -> Vec<PortIndex> {
    let mut links = Vec::new();
    for port in cables.into_iter().flat_map(CableCheck::ports) {
        if topology.cable_peer(port).is_some_and(|far| !links.contains(&far) && !links.contains(&port)) {
            links.push(port);
        }
    }
    links
}

/// The hosts that lack an adapter, and the switches that lack an uplink, without this cable.
fn left_uneven(facts: &Facts, cable: &CableCheck) -> Vec<FaultSite> {
    let nodes = cable.ports().map(|port| facts.topology()[port].node);
    let siblings = cable.ends.iter().filter_map(Target::absent).filter_map(|end| end.siblings.first().copied());
    let is_to_host = cable.ends.iter().any(|end| end.is_host(facts.topology()));
    let uneven = nodes.chain(siblings).filter(|&node| facts.topology()[node].is_switch() != is_to_host);
    uneven.map(|node| FaultSite::device(facts.snapshot, node)).collect()
}

/// The adapters that are there of the hosts that it should reach, which bring a finding into those hosts' scope.
fn affected(facts: &Facts, cable: &CableCheck) -> Vec<Guid> {
    let siblings = cable.ends.iter().filter_map(Target::absent).flat_map(|end| end.siblings.iter().copied());
    facts.adapters_among(cable.ports().map(|port| facts.topology()[port].node).chain(siblings))
}

/// `Planned in rack7.csv: line 12, as cable C-0042`.
fn source(plan: &PlanMatch, cable: &CableCheck) -> String {
    let label = cable.label.as_ref().map(|label| format!(", as cable {label}")).unwrap_or_default();
    format!("Planned in {}{label}", plan.row(cable).row)
}

/// `leaf12/9 (panel 1/5/1): planned gpu01 mlx5_0, found gpu02 mlx5_0`.
fn planned_and_found(topology: &Topology, plan: &PlanMatch, cable: &CableCheck) -> String {
    let found = cable.ends[0].port().and_then(|port| topology.cable_peer(port));
    let found = found.map_or("nothing".into(), |far| port_name(topology, far));
    format!("{}: planned {}, found {found}", plan.end_name(topology, cable, 0), plan.end_name(topology, cable, 1))
}

fn of_wrong_links(
    facts: &Facts,
    cables: &[&CableCheck],
    links: &[PortIndex],
    describe: impl Fn(&Facts) -> Wording + Send + Sync + 'static,
) -> Candidate {
    let topology = facts.topology();
    let site = site(topology, cables[0]);
    let ends = links.iter().flat_map(|&port| link_ends(topology, port)).collect();
    let mut covers: Vec<_> = links.iter().map(|&port| FaultSite::link(topology, port)).collect();
    covers.extend(cables.iter().flat_map(|cable| left_uneven(facts, cable)));
    Candidate { covers, weight: cables.len() as f64, ..Candidate::new(FindingKind::Miswired, site, ends, describe) }
}

fn miswired(facts: &Facts, plan: &Arc<PlanMatch>, index: usize, from: PortIndex) -> Candidate {
    let (topology, cable) = (facts.topology(), &plan.cables[index]);
    let stray = topology.cable_peer(from).unwrap_or(from);
    let mut links = found_links(topology, [cable]);
    if let [only] = &mut links[..] {
        *only = first_end(topology, from, stray);
    }
    let plan = plan.clone();
    let describe = move |facts: &Facts| {
        let (topology, cable) = (facts.topology(), &plan.cables[index]);
        let (stays, stray_name) = (port_name(topology, from), port_name(topology, stray));
        let (summary, advice) = match cable.opposite(from) {
            Target::Port(target) => {
                let occupant =
                    topology.cable_peer(*target).map(|far| format!(", in place of the one to {}", facts.port(far)));
                (
                    format!("move {} to {}", facts.port(stray), facts.port(*target)),
                    format!(
                        "Move the cable in {stray_name} to {}{}.",
                        port_name(topology, *target),
                        occupant.unwrap_or_default()
                    ),
                )
            }
            Target::Absent(end) => (
                format!("should lead to {}", end.name),
                format!(
                    "Move the cable in {stray_name} to {}, which is not on the fabric; or correct the plan.",
                    end.name
                ),
            ),
        };
        let text = planned_and_found(topology, &plan, cable);
        Wording { text, summary, advice, affected: affected(facts, cable), ..Wording::default() }
            .because_if(cable.ends[0].port() != Some(from), format!("The cable of {stays} is in {stray_name}"))
            .because([source(&plan, cable)])
    };
    of_wrong_links(facts, &[cable], &links, describe)
}

fn swapped(facts: &Facts, plan: &Arc<PlanMatch>, mut indexes: [usize; 2]) -> Candidate {
    let topology = facts.topology();
    indexes.sort_by_key(|&index| site(topology, &plan.cables[index]));
    let cables = indexes.map(|index| &plan.cables[index]);
    let plugs = plugs_to_swap(facts, cables[0]);
    let (plan, links) = (plan.clone(), plugs.clone());
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let cables = indexes.map(|index| &plan.cables[index]);
        let places: Vec<_> = plugs.iter().map(|&port| Location::of(topology, port)).collect();
        let advice = "Exchange those two plugs; the other ends stay where they are.";
        let (summary, text) = swap_in_words(&places);
        Wording { text, summary, advice: advice.into(), ..Wording::default() }
            .because(cables.map(|cable| planned_and_found(topology, &plan, cable)))
            .because(cables.map(|cable| source(&plan, cable)))
    };
    of_wrong_links(facts, &cables, &links, describe)
}

/// Either pair of ends would do. Two on one device are nearest to each other, and a switch is easier to reach.
fn plugs_to_swap(facts: &Facts, cable: &CableCheck) -> Vec<PortIndex> {
    let topology = facts.topology();
    let pairs = cable.ports().filter_map(|port| Some([port, topology.cable_peer(cable.opposite(port).port()?)?]));
    let effort = |pair: &[PortIndex; 2]| {
        let [a, b] = pair.map(|port| FaultSite::device(facts.snapshot, topology[port].node));
        (a != b, !topology.node_of(pair[0]).is_switch())
    };
    let mut plugs: Vec<_> = pairs.min_by_key(effort).into_iter().flatten().collect();
    plugs.sort_by_key(|&port| topology.id(port));
    plugs
}

/// The swap in a few words, and in full with the rack.
fn swap_in_words(places: &[Location]) -> (String, String) {
    let words = |places: String| format!("swap the cables in {places}");
    if let [a, b] = places
        && a.id.guid == b.id.guid
        && let (Some(first), Some(second)) = (&a.panel, &b.panel)
    {
        let short = words(format!("{} {first} and {second}", a.node));
        let full = if a.position.is_empty() { short.clone() } else { format!("{short} ({})", a.position) };
        return (short, full);
    }
    let joined = |name: fn(&Location) -> String| words(places.iter().map(name).collect::<Vec<_>>().join(" and "));
    (joined(Location::to_string), joined(Location::in_full))
}

fn planned_ends<'a>(topology: &Topology, cables: impl IntoIterator<Item = &'a CableCheck>) -> Vec<End> {
    cables.into_iter().flat_map(CableCheck::ports).map(|port| topology.id(port).into()).collect()
}

/// What is in a port where a planned cable is not, if that says more than "down".
fn state_of_port(facts: &Facts, port: PortIndex) -> Option<String> {
    let (topology, name) = (facts.topology(), facts.port(port));
    if let Some(far) = topology.cable_peer(port) {
        return Some(format!("{name} is taken by the cable to {}", facts.port(far)));
    }
    if topology[port].physical == PhysicalState::Disabled { Some(format!("{name} is disabled")) } else { None }
}

fn missing_cable(facts: &Facts, plan: &Arc<PlanMatch>, index: usize) -> Candidate {
    let (topology, cable) = (facts.topology(), &plan.cables[index]);
    let (site, ends, covers) = (site(topology, cable), planned_ends(topology, [cable]), left_uneven(facts, cable));
    let plan = plan.clone();
    let describe = move |facts: &Facts| {
        let cable = &plan.cables[index];
        let advice = "Plug the cable in, or reseat both ends. If it is in, check the far end's power, then replace it.";
        let absent = cable.ends.iter().filter_map(Target::absent);
        let mut wording = Wording::at(plan.cable_name(facts.topology(), cable), "cable missing", advice)
            .because(cable.ports().filter_map(|port| state_of_port(facts, port)))
            .because(absent.map(|end| format!("{} is not on the fabric", end.name)))
            .because([source(&plan, cable)]);
        if let Some(far) = cable.ends[1].absent() {
            wording.summary = format!("cable to {} missing", far.name);
        }
        Wording { affected: affected(facts, cable), ..wording }
    };
    Candidate { covers, ..Candidate::new(FindingKind::Missing, site, ends, describe) }
}

/// The absent devices of these cables. The one to go to comes first: a switch, and the one with most cables.
fn absent_devices<'a>(cables: impl Iterator<Item = &'a CableCheck>) -> Vec<(Text, bool)> {
    let mut devices = BTreeMap::<String, (&Absent, usize)>::new();
    for end in cables.flat_map(|cable| &cable.ends).filter_map(Target::absent).filter(|end| end.siblings.is_empty()) {
        devices.entry(end.device.to_lowercase()).or_insert((end, 0)).1 += 1;
    }
    let mut devices: Vec<_> = devices.into_values().collect();
    devices.sort_by_key(|&(end, cables)| (end.is_host, std::cmp::Reverse(cables)));
    devices.into_iter().map(|(end, _)| (end.device.clone(), end.is_host)).collect()
}

fn missing_devices(facts: &Facts, plan: &Arc<PlanMatch>, group: Vec<usize>) -> Candidate {
    let cables = || group.iter().map(|&index| &plan.cables[index]);
    let devices = absent_devices(cables());
    let (first, is_host) = devices.first().cloned().unwrap_or_default();
    let site = FaultSite::Named(format!("plan/{}", first.to_lowercase()).into());
    let ends = planned_ends(facts.topology(), cables());
    let covers = cables().flat_map(|cable| left_uneven(facts, cable)).collect();
    let (plan, weight) = (plan.clone(), group.len() as f64);
    let describe = move |facts: &Facts| {
        let cables = || group.iter().map(|&index| &plan.cables[index]);
        let kind = if is_host { "host" } else { "switch" };
        let summary = format!("{kind} {first} missing, with {}", units::plural(group.len(), "cable"));
        let others = devices.iter().skip(1).map(|(name, _)| name.as_str());
        let text = match devices.len() {
            0 | 1 => summary.clone(),
            2..=7 => format!("{summary}, and with it {}", some_of(others.map(str::to_owned))),
            _ => format!("{summary}, and with it {:.1000}", hostlist::fold(others)),
        };
        let advice = "Check its power and its cables. If it is up, compare its name with the plan's.".into();
        let in_words = |cable| {
            let states = CableCheck::ports(cable).filter_map(|port| state_of_port(facts, port));
            let parts = [plan.cable_name(facts.topology(), cable), source(&plan, cable)].into_iter().chain(states);
            parts.collect::<Vec<_>>().join(". ")
        };
        let affected = cables().flat_map(|cable| affected(facts, cable)).collect();
        let unnamed = group.len().saturating_sub(MOST_NAMED);
        Wording { text, summary, advice, affected, ..Wording::default() }
            .because(cables().take(MOST_NAMED).map(in_words))
            .because(and_more(unnamed))
    };
    Candidate { weight, covers, ..Candidate::new(FindingKind::Missing, site, ends, describe) }
}

fn unplanned(facts: &Facts, port: PortIndex) -> Candidate {
    let describe = move |facts: &Facts| {
        Wording::at(facts.link(port), "not in the plan", "Add the cable to the plan, or take it out.")
    };
    Candidate::link(FindingKind::Unplanned, facts.topology(), port, describe)
}
