//! Links that were up and are down, and the nodes lost with them.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{
    absence::{self, Absence},
    candidate::Candidate,
    facts::Facts,
};
use crate::{
    fabric::{NodeIndex, PortIndex, Severity},
    health::{
        FindingKind,
        finding::site::FaultSite,
        time::{Span, between},
        wording::{Wording, when},
    },
    wire::{PhysicalState, PortState},
};

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    // A node is marked as lost only once discovery has settled, which a silent switch can delay.
    let gone = |node: NodeIndex| {
        topology[node].lost.is_some() || topology.ports_of(node).all(|(_, port)| port.state == PortState::Down)
    };
    let is_lost = |port: PortIndex| gone(topology[port].node);
    let absences = absence::group(topology, &facts.snapshot.hosts, gone);
    // One adapter with one cable is a link that is down: nothing tells its cable from its host.
    // A node whose neighbours have all been cabled to something else has been replaced.
    let is_node_lost = |absence: &Absence| {
        let cables: FxHashSet<_> = absence.ports(topology).into_iter().map(|port| topology.cable_end(port)).collect();
        let mut switches = absence.nodes.iter().filter(|&&node| topology[node].is_switch());
        match cables.len() {
            0 => false,
            _ if absence.is_switch(topology) && switches.all(|&switch| topology.is_replaced(switch)) => false,
            1 => absence.is_switch(topology),
            _ => true,
        }
    };
    let mut candidates: Vec<_> = absences.into_iter().filter(is_node_lost).map(|it| node_lost(facts, it)).collect();
    for (near, _) in topology.ports().filter(|(_, port)| port.peer.is_none() && !port.is_up()) {
        let Some(far) = topology.far_end(near).filter(|&far| !topology[far].is_up()) else { continue };
        if facts.evidence.is_pulled_by_plan(facts.snapshot, near) {
            continue;
        }
        // Once for each link, from the end that is still on the fabric.
        if (is_lost(near), topology.id(near)) < (is_lost(far), topology.id(far)) {
            candidates.push(link(facts, near, far));
        }
    }
    candidates.into_iter().map(|candidate| Candidate { delay: facts.grouping_time(), ..candidate }).collect()
}

/// When the link on this port went down, if it is still down.
fn went_down(facts: &Facts, port: PortIndex) -> Option<Span> {
    facts.outage(port).filter(|outage| outage.back.is_none()).map(|outage| outage.down)
}

fn link(facts: &Facts, near: PortIndex, far: PortIndex) -> Candidate {
    let topology = facts.topology();
    let disabled = [near, far].into_iter().find(|&end| topology[end].physical == PhysicalState::Disabled);
    let down = went_down(facts, near);
    let describe = move |facts: &Facts| {
        let (port, far_node) = (&facts.topology()[near], facts.topology().node_of(far));
        let (summary, advice) = match disabled {
            Some(_) => ("switched off", "Someone disabled this port; its cable may be sound. Ask before enabling it."),
            None if far_node.lost.is_some() => (
                "link down",
                "If the host is off or restarting, wait for it. Otherwise reseat the cable, then replace it.",
            ),
            None => ("link down", "Reseat the cable at both ends; if the link stays down, replace it."),
        };
        Wording::at(facts.link(near), summary, advice)
            .because(down.map(|down| format!("Went down {}", when(down))))
            .because(port.link.rate_name().map(|rate| format!("It ran at {rate}")))
            .because(disabled.map(|end| format!("{} is disabled", facts.port(end))))
            .because(far_node.lost.map(|_| format!("{} went off the fabric", facts.node_of(far))))
            .for_now(facts.errors_to_be_judged(near))
    };
    let candidate = Candidate::link(FindingKind::LinkDown, topology, near, describe);
    let far_node = topology.node_of(far);
    Candidate {
        severity: if disabled.is_some() { Severity::Info } else { candidate.severity },
        // A link between switches carries many hosts' traffic.
        weight: if far_node.is_switch() { 1.0 } else { 0.0 },
        began: down.map(|down| down.to),
        covers: Vec::from_iter(far_node.lost.map(|_| FaultSite::Node(far_node.guid))),
        ..candidate
    }
}

fn node_lost(facts: &Facts, absence: Absence) -> Candidate {
    let topology = facts.topology();
    let (site, ends) = (absence.site.clone(), absence.ends(topology));
    let is_switch = absence.is_switch(topology);
    let weight = absence.nodes.len() as f64;
    let drops: Vec<_> =
        absence.ports(topology).into_iter().filter_map(|it| Some((it, went_down(facts, it)?))).collect();
    // A node is lost with its last link. One that was dead well before is a fault of its own.
    let down = drops.iter().map(|&(_, down)| down).max_by_key(|down| down.to);
    let together = facts.thresholds.settle.max(2 * facts.snapshot.sweep_period());
    let earlier = drops.iter().filter(|(_, own)| down.is_some_and(|last| between(own.to, last.to) > together));
    let dead_before: FxHashSet<_> = earlier.map(|&(port, _)| FaultSite::link(topology, port)).collect();
    let mut covers = absence.covers(topology, &facts.snapshot.hosts);
    covers.retain(|site| !dead_before.contains(site));
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let advice = if is_switch {
            "Check the switch's power and fans, then its uplinks. What is behind it returns with it."
        } else {
            "Check whether the host is off or restarting; its cables are unlikely to have failed together."
        };
        let links: BTreeSet<_> =
            absence.ports(topology).into_iter().filter_map(|port| topology.link_ends(port).min()).collect();
        absence
            .wording(topology, &facts.snapshot.hosts, "lost", advice)
            .because(down.map(|down| format!("Lost {}", when(down))))
            .because([absence.cabling(topology)])
            .for_now(links.into_iter().flat_map(|port| facts.errors_to_be_judged(port)).take(8))
    };
    let severity = if is_switch { Severity::Critical } else { Severity::Warning };
    let candidate = Candidate::new(FindingKind::NodeLost, site, ends, describe);
    Candidate { severity, weight, covers, is_told_if_brief: is_switch, began: down.map(|down| down.to), ..candidate }
}

/// The port that we look through is down. It concerns every scope, so it has no ends.
pub fn own_port(facts: &Facts) -> Candidate {
    let device = facts.snapshot.origin.device.clone();
    let describe = move |_: &Facts| {
        let advice = "Check this host's own cable, or look through another port with -C and -P.";
        Wording::at(format_args!("This host's port {device}"), "own link down, so the fabric cannot be seen", advice)
    };
    let candidate = Candidate::new(FindingKind::LinkDown, FaultSite::Named("local".into()), Vec::new(), describe);
    Candidate { severity: Severity::Critical, delay: facts.grouping_time(), ..candidate }
}
