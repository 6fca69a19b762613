//! Links that were up and are down, and the nodes lost with them.

use super::absence::{self, Absence};
use crate::{
    fabric::{FindingKind, NodeIndex, PortIndex, Severity},
    health::{
        candidate::{Candidate, Location},
        facts::Facts,
        wording::Wording,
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
    let lost = absences
        .into_iter()
        .filter(|absence| absence.ports(topology).len() > usize::from(!absence.is_switch(topology)));
    let down = topology.ports().filter(|(_, port)| port.peer.is_none()).filter_map(|(near, port)| {
        let far = topology.far_end(near).filter(|&far| !port.is_up() && !topology[far].is_up())?;
        ((is_lost(near), topology.id(near)) < (is_lost(far), topology.id(far))).then(|| link(facts, near, far))
    });
    let all = lost.map(|absence| node_lost(facts, absence)).chain(down);
    all.map(|candidate| Candidate { delay: facts.grouping_time(), ..candidate }).collect()
}

fn link(facts: &Facts, near: PortIndex, far: PortIndex) -> Candidate {
    let topology = facts.topology();
    let disabled = [near, far].into_iter().find(|&end| topology[end].physical == PhysicalState::Disabled);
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
            .because(port.changed.map(|changed| format!("Down since {}", facts.time(changed.moment))))
            .because(port.link.rate_name().map(|rate| format!("It ran at {rate}")))
            .because(disabled.map(|end| format!("{} is disabled", facts.port(end))))
            .because(far_node.lost.map(|_| format!("{} is off the fabric", far_node.title())))
    };
    let candidate = Candidate::link(FindingKind::LinkDown, topology, near, describe);
    let far_node = topology.node_of(far);
    Candidate {
        severity: if disabled.is_some() { Severity::Info } else { candidate.severity },
        // A link between switches carries many hosts' traffic.
        weight: f64::from(far_node.is_switch()),
        covers: Vec::from_iter(far_node.lost.map(|_| Location::Node(far_node.guid))),
        ..candidate
    }
}

fn node_lost(facts: &Facts, absence: Absence) -> Candidate {
    let topology = facts.topology();
    let (location, ends, switch) = (absence.location.clone(), absence.ends(topology), absence.is_switch(topology));
    let (weight, covers) = (absence.nodes.len() as f64, absence.covers(topology, &facts.snapshot.hosts));
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let advice = if switch {
            "Check the switch's power and fans, then its uplinks. What is behind it returns with it."
        } else {
            "Check whether the host is off or restarting; its cables are unlikely to have failed together."
        };
        let mut wording = Wording::at(absence.name(topology), absence.summary(topology, "lost"), advice);
        wording.text += &absence.behind(topology, &facts.snapshot.hosts);
        Wording { affected: absence.affected(topology), ..wording }
            .because(topology[absence.nodes[0]].lost.map(|lost| format!("Lost since {}", facts.time(lost.moment))))
            .because([absence.cabling(topology)])
    };
    let severity = if switch { Severity::Critical } else { Severity::Warning };
    Candidate { severity, weight, covers, ..Candidate::new(FindingKind::NodeLost, location, ends, describe) }
}

/// The port that we look through is down. It concerns every scope, so it has no ends.
pub fn own_port(facts: &Facts) -> Candidate {
    let device = facts.snapshot.origin.device.clone();
    let describe = move |_: &Facts| {
        let advice = "Check this host's own cable, or look through another port with -C and -P.";
        Wording::at(format_args!("This host's port {device}"), "own link down, so the fabric cannot be seen", advice)
    };
    let candidate = Candidate::new(FindingKind::LinkDown, Location::Named("local"), Vec::new(), describe);
    Candidate { severity: Severity::Critical, delay: facts.grouping_time(), ..candidate }
}
