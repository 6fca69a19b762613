//! The rules of `check --local`. A finding here drains a host, so only what is wrong with its own links is one.

use super::{
    bad_link, candidate::Candidate, degraded, facts::Facts, flapping, old_errors, pcie, planes, rates::Rate, saturated,
};
use crate::{
    fabric::{PortIndex, Severity, Topology, plan::PlannedRate},
    health::{FindingKind, OwnHost, finding::site::FaultSite, wording::Wording},
    units,
    wire::{PortState, Width},
};

const CHECK_SM: &str =
    "A port that is stuck has a working cable: check that the subnet manager runs, and look for the port in its log.";
const FIND_ADAPTER: &str = "Look for the adapter in lspci and dmesg.";

/// `earlier` is what the last run saw.
pub fn candidates(facts: &Facts, host: &OwnHost, earlier: Option<&Topology>) -> Vec<Candidate> {
    let topology = facts.topology();
    let (active, mut inactive): (Vec<_>, Vec<_>) =
        host.ports(topology).into_iter().partition(|&port| topology[port].state == PortState::Active);
    let rules = [bad_link::candidates, flapping::candidates, old_errors::candidates, pcie::candidates];
    let mut candidates: Vec<_> = rules.into_iter().flat_map(|rule| rule(facts)).collect();
    // A counter that is stuck says nothing about today's link.
    let stuck = saturated::candidates(facts).into_iter();
    candidates.extend(stuck.map(|candidate| Candidate { severity: Severity::Info, ..candidate }));
    candidates.extend(match host.expected_rate {
        Some(rate) => below_expected_rate(topology, &active, rate, host.expected_ports),
        None => slow_with_no_expectation(facts, &active),
    });
    candidates.extend(planes::partly_down(facts));
    if let Some(earlier) = earlier {
        let were_active = host.ports(earlier).into_iter().filter(|&port| earlier[port].state == PortState::Active);
        candidates.extend(were_active.filter_map(|port| lost(host, topology, earlier, port)));
    }
    if let Some(expected) = host.expected_ports
        && active.len() + presumed_active(topology, earlier, host, expected) < expected
    {
        // A port that waits for the SM is surely meant to be in use, so it is named first.
        inactive.sort_by_key(|&port| !topology[port].is_up());
        candidates.push(too_few(host, active.len(), expected, inactive));
    }
    candidates
}

/// How many of the ports that sysfs did not describe get the benefit of the doubt. They may as well be Ethernet, and
/// must not stand in for a port that is seen to be down.
fn presumed_active(topology: &Topology, earlier: Option<&Topology>, host: &OwnHost, expected: usize) -> usize {
    let (unread, read): (Vec<_>, Vec<_>) =
        host.ports(topology).into_iter().partition(|&port| topology[port].state == PortState::Unknown);
    let Some(earlier) = earlier else { return unread.len().min(expected.saturating_sub(read.len())) };
    let mut were_active = host.ports(earlier);
    were_active.retain(|&port| earlier[port].state == PortState::Active);
    let was_active = |port| were_active.iter().any(|&then| earlier.port_title(then) == topology.port_title(port));
    unread.into_iter().filter(|&port| was_active(port)).count()
}

/// `stuck in init, waiting for the subnet manager at LID 1`.
fn stuck(host: &OwnHost, topology: &Topology, port: PortIndex) -> String {
    let own = host.own_ports.iter().find(|own| own.id == topology.id(port));
    let which = match own {
        Some(own) if own.sm_lid.is_unicast() => format!("the subnet manager at LID {}", own.sm_lid),
        _ => "a subnet manager".into(),
    };
    format!("stuck in {}, waiting for {which}", topology[port].state)
}

fn rate_of(topology: &Topology, port: PortIndex) -> Option<Rate> {
    Some(Rate { width: topology.cable_width(port)?, speed: topology[port].link.speed? })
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

/// The usual rule needs to know what both ends can do, and knows nothing of earlier runs.
fn slow_with_no_expectation(facts: &Facts, active: &[PortIndex]) -> Vec<Candidate> {
    let topology = facts.topology();
    let mut candidates = degraded::candidates(facts);
    for &port in active {
        let site = FaultSite::link(topology, port);
        if candidates.iter().any(|it| it.severity > Severity::Info && (it.site == site || it.covers.contains(&site))) {
            continue;
        }
        let best = facts.evidence.ports.get(&topology.id(port)).and_then(|kept| kept.best_rate);
        let (Some(rate), Some((width, speed))) = (rate_of(topology, port), best) else { continue };
        let best = Rate { width, speed };
        if let Some(fallen) = slow(topology, port, best, format!("It ran at {best} in an earlier run")) {
            candidates.push(fallen);
        } else if rate.width == Width::X1 && topology[port].peer.is_none() {
            candidates.extend(slow(topology, port, Rate { width: Width::X4, ..rate }, "It has one lane".into()));
        }
    }
    candidates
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
fn lost(host: &OwnHost, topology: &Topology, earlier: &Topology, then: PortIndex) -> Option<Candidate> {
    let (id, name) = (earlier.id(then), earlier.port_title(then));
    let replacement = || {
        let is_new = |port: PortIndex| earlier.port_index(topology.id(port)).is_none();
        topology.ports().map(|(port, _)| port).find(|&port| is_new(port) && topology.port_title(port) == name)
    };
    let now = topology.port_index(id).filter(|&port| topology[port].listed).or_else(replacement);
    let (kind, summary, advice) = match now {
        Some(port) if matches!(topology[port].state, PortState::Active | PortState::Unknown) => return None,
        Some(port) if topology[port].is_up() => {
            (FindingKind::NotActive, format!("cabled, but {}", stuck(host, topology, port)), CHECK_SM)
        }
        Some(port) => (
            FindingKind::LinkDown,
            format!("link down ({})", topology[port].physical),
            "Reseat the cable at both ends; if the link stays down, replace it.",
        ),
        None => (FindingKind::Missing, "the port is gone".into(), FIND_ADAPTER),
    };
    let far_end = earlier[then].peer.map(|far| format!(", cabled to {}", earlier.port_title(far)));
    let before = format!("It was active at the last run{}", far_end.unwrap_or_default());
    let describe = move |_: &Facts| Wording::at(&name, &summary, advice).because([before.clone()]);
    Some(Candidate::new(kind, FaultSite::Link(id, None), vec![id.into()], describe))
}

/// The summary names the ports, since it becomes the reason for which the host is drained.
fn too_few(host: &OwnHost, active: usize, expected: usize, inactive: Vec<PortIndex>) -> Candidate {
    let site = FaultSite::Host(host.name.clone());
    let host = host.clone();
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let mut states = Vec::new();
        let mut advice = Vec::new();
        for &port in &inactive {
            let (state, remedy) = match &topology[port] {
                found if found.state == PortState::Unknown => ("unreadable in sysfs".into(), FIND_ADAPTER),
                found if found.is_up() => (stuck(&host, topology, port), CHECK_SM),
                found => (format!("down ({})", found.physical), "Check the cables of the ports that are down."),
            };
            let title = facts.port(port);
            states.push(format!("{} is {state}", title.trim_start_matches(host.adapter_name("").as_str())));
            if !advice.contains(&remedy) {
                advice.push(remedy);
            }
        }
        let mut summary = format!("{}, not {expected}", units::plural(active, "active InfiniBand port"));
        if states.is_empty() {
            advice.push(FIND_ADAPTER);
        } else {
            summary += &format!(": {}", states.join("; "));
        }
        Wording::at(&host.name, summary, advice.join(" "))
    };
    Candidate::new(FindingKind::Missing, site, Vec::new(), describe)
}
