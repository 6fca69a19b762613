//! The rules of `check --local`. A finding here drains a host, so only what is wrong with its own links is one.

use super::{bad_link, candidate::Candidate, degraded, facts::Facts, flapping, old_errors, rates::Rate, saturated};
use crate::{
    fabric::{PortIndex, Severity, Topology, plan::PlannedRate},
    health::{FindingKind, OwnHost, finding::site::FaultSite, wording::Wording},
    units,
    wire::{PortState, Width},
};

const FIND_ADAPTER: &str = "Look for the adapter in lspci and dmesg.";

/// `earlier` is what the last run saw.
pub fn candidates(facts: &Facts, host: &OwnHost, earlier: Option<&Topology>) -> Vec<Candidate> {
    let topology = facts.topology();
    let (active, inactive): (Vec<_>, Vec<_>) =
        host.ports(topology).into_iter().partition(|&port| topology[port].state == PortState::Active);
    let rules = [bad_link::candidates, flapping::candidates, old_errors::candidates];
    let mut candidates: Vec<_> = rules.into_iter().flat_map(|rule| rule(facts)).collect();
    // A counter that is stuck says nothing about today's link.
    let stuck = saturated::candidates(facts).into_iter();
    candidates.extend(stuck.map(|candidate| Candidate { severity: Severity::Info, ..candidate }));
    candidates.extend(match host.expected_rate {
        Some(rate) => below_expected_rate(topology, &active, rate, host.expected_ports),
        None => [degraded::candidates(facts), slow_with_no_far_end(topology, &active, earlier)].concat(),
    });
    if let Some(earlier) = earlier {
        let were_active = host.ports(earlier).into_iter().filter(|&port| earlier[port].state == PortState::Active);
        candidates.extend(were_active.filter_map(|port| lost(topology, earlier, port)));
    }
    if let Some(expected) = host.expected_ports
        && active.len() < expected
    {
        candidates.push(too_few(host, active.len(), expected, inactive));
    }
    candidates
}

fn rate_of(topology: &Topology, port: PortIndex) -> Option<Rate> {
    Some(Rate { width: topology[port].link.width?, speed: topology[port].link.speed? })
}

fn below_expected_rate(
    topology: &Topology,
    active: &[PortIndex],
    expected: PlannedRate,
    expected_ports: Option<usize>,
) -> Vec<Candidate> {
    let judge = |&port: &PortIndex| {
        let rate = rate_of(topology, port)?;
        // Where no width is given, two lanes pass: that is one branch of a split cable.
        let better = Rate { width: expected.width.unwrap_or(rate.width.max(Width::X2)), speed: expected.speed };
        slow(topology, port, better, format!("--expect-rate asks for {better}"))
    };
    let slow: Vec<_> = active.iter().filter_map(judge).collect();
    // Ports beyond the expected ones may be for storage, and slower by design.
    let of_known_rate = active.iter().filter(|&&port| rate_of(topology, port).is_some()).count();
    let has_enough = expected_ports.is_some_and(|count| of_known_rate - slow.len() >= count);
    if has_enough { Vec::new() } else { slow }
}

/// The usual rule needs to know what both ends can do.
fn slow_with_no_far_end(topology: &Topology, active: &[PortIndex], earlier: Option<&Topology>) -> Vec<Candidate> {
    let judge = |&port: &PortIndex| {
        let before = earlier.and_then(|earlier| rate_of(earlier, earlier.port_index(topology.id(port))?));
        let fallen = before.and_then(|before| slow(topology, port, before, format!("It ran at {before} last time")));
        let one_lane = rate_of(topology, port).filter(|rate| rate.width == Width::X1);
        fallen.or_else(|| slow(topology, port, Rate { width: Width::X4, ..one_lane? }, "It has one lane".into()))
    };
    active.iter().filter(|&&port| topology[port].peer.is_none()).filter_map(judge).collect()
}

/// A `degraded` candidate, if the link is slower than `better`.
fn slow(topology: &Topology, port: PortIndex, better: Rate, grounds: String) -> Option<Candidate> {
    let rate = rate_of(topology, port).filter(|rate| rate.gbps() < better.gbps())?;
    let describe = move |facts: &Facts| {
        let advice = "Reseat and clean both ends, and check what the cable is rated for; then replace it.";
        Wording::at(facts.link(port), format!("runs at {rate}, not {better}"), advice).because([grounds.clone()])
    };
    Some(Candidate::link(FindingKind::Degraded, topology, port, describe))
}

/// A candidate for a port that was active at the last run, unless it or the adapter that replaced it still is.
fn lost(topology: &Topology, earlier: &Topology, then: PortIndex) -> Option<Candidate> {
    let (id, name) = (earlier.id(then), earlier.port_title(then));
    let replacement = || {
        let is_new = |port: PortIndex| earlier.port_index(topology.id(port)).is_none();
        topology.ports().map(|(port, _)| port).find(|&port| is_new(port) && topology.port_title(port) == name)
    };
    let now = topology.port_index(id).filter(|&port| topology[port].listed).or_else(replacement);
    let (kind, summary, advice) = match now.map(|port| &topology[port]) {
        Some(port) if port.state == PortState::Active => return None,
        Some(port) if port.is_up() => {
            (FindingKind::NotActive, format!("cabled, but stuck in {}", port.state), "Check the subnet manager.")
        }
        Some(port) => (
            FindingKind::LinkDown,
            format!("link down ({})", port.physical),
            "Reseat the cable at both ends; if the link stays down, replace it.",
        ),
        None => (FindingKind::Missing, "the port is gone".into(), FIND_ADAPTER),
    };
    let far_end = earlier[then].peer.map(|far| format!(", cabled to {}", earlier.port_title(far)));
    let before = format!("It was active at the last run{}", far_end.unwrap_or_default());
    let describe = move |_: &Facts| Wording::at(&name, &summary, advice).because([before.clone()]);
    Some(Candidate::new(kind, FaultSite::Link(id, None), vec![id.into()], describe))
}

fn too_few(host: &OwnHost, active: usize, expected: usize, inactive: Vec<PortIndex>) -> Candidate {
    let name = host.name.clone();
    let site = FaultSite::Host(name.clone());
    let describe = move |facts: &Facts| {
        let summary = format!("{}, not {expected}", units::plural(active, "active InfiniBand port"));
        let advice = if inactive.is_empty() { FIND_ADAPTER } else { "Check the cables of the ports that are down." };
        let state = |&port: &PortIndex| {
            let found = &facts.topology()[port];
            format!("{} is {} ({})", facts.port(port), found.state, found.physical)
        };
        Wording::at(&name, summary, advice).because(inactive.iter().map(state))
    };
    Candidate::new(FindingKind::Missing, site, Vec::new(), describe)
}
