//! Links that were up and are down, and the nodes lost with them.

use super::absence::{self, Absence};
use crate::{
    fabric::{FindingKind, NodeIndex, PortIndex, Severity},
    health::{
        case::Case,
        suspect::{Place, Suspect, Wording},
    },
    wire::{PhysicalState, PortState},
};

pub fn suspects(case: &Case) -> Vec<Suspect> {
    let topology = case.topology();
    // A node is marked as lost only once discovery has settled, which a silent switch can delay.
    let gone = |node: NodeIndex| {
        topology[node].lost.is_some() || topology.ports_of(node).all(|(_, port)| port.state == PortState::Down)
    };
    let is_lost = |port: PortIndex| gone(topology[port].node);
    let absences = absence::group(topology, &case.snapshot.hosts, gone);
    // One adapter with one cable is a link that is down: nothing tells its cable from its host.
    // A node whose neighbours have all been cabled to something else has been replaced.
    let lost = absences
        .into_iter()
        .filter(|absence| absence.ports(topology).len() > usize::from(!absence.is_switch(topology)));
    let down = topology.ports().filter(|(_, port)| port.peer.is_none()).filter_map(|(near, port)| {
        let far = topology.far_end(near).filter(|&far| !port.is_up() && !topology[far].is_up())?;
        ((is_lost(near), topology.id(near)) < (is_lost(far), topology.id(far))).then(|| link(case, near, far))
    });
    lost.map(|absence| node_lost(case, absence)).chain(down).collect()
}

fn link(case: &Case, near: PortIndex, far: PortIndex) -> Suspect {
    let topology = case.topology();
    let disabled = [near, far].into_iter().find(|&end| topology[end].physical == PhysicalState::Disabled);
    let describe = move |case: &Case| {
        let (port, far_node) = (&case.topology()[near], case.topology().node_of(far));
        let (summary, advice) = match disabled {
            Some(_) => ("switched off", "Someone disabled this port; its cable may be sound. Ask before enabling it."),
            None if far_node.lost.is_some() => (
                "link down",
                "If the host is off or restarting, wait for it. Otherwise reseat the cable, then replace it.",
            ),
            None => ("link down", "Reseat the cable at both ends; if the link stays down, replace it."),
        };
        Wording::at(case.link(near), summary, advice)
            .because(port.changed.map(|changed| format!("Down since {}", case.time(changed.moment))))
            .because(port.link.rate_name().map(|rate| format!("It ran at {rate}")))
            .because(disabled.map(|end| format!("{} is disabled", case.port(end))))
            .because(far_node.lost.map(|_| format!("{} is off the fabric", far_node.title())))
    };
    let suspect = Suspect::link(FindingKind::LinkDown, topology, near, describe);
    let far_node = topology.node_of(far);
    Suspect {
        severity: if disabled.is_some() { Severity::Info } else { suspect.severity },
        // A link between switches carries many hosts' traffic.
        weight: f64::from(far_node.is_switch()),
        covers: Vec::from_iter(far_node.lost.map(|_| Place::Node(far_node.guid))),
        ..suspect
    }
}

fn node_lost(case: &Case, absence: Absence) -> Suspect {
    let topology = case.topology();
    let (place, ends, switch) = (absence.place.clone(), absence.ends(topology), absence.is_switch(topology));
    let (weight, covers) = (absence.nodes.len() as f64, absence.covers(topology, &case.snapshot.hosts));
    let describe = move |case: &Case| {
        let topology = case.topology();
        let advice = if switch {
            "Check the switch's power and fans, then its uplinks. What is behind it returns with it."
        } else {
            "Check whether the host is off or restarting; its cables are unlikely to have failed together."
        };
        let mut wording = Wording::at(absence.name(topology), absence.summary(topology, "lost"), advice);
        wording.text += &absence.behind(topology, &case.snapshot.hosts);
        Wording { affected: absence.affected(topology), ..wording }
            .because(topology[absence.nodes[0]].lost.map(|lost| format!("Lost since {}", case.time(lost.moment))))
            .because([absence.cabling(topology)])
    };
    let severity = if switch { Severity::Critical } else { Severity::Warning };
    Suspect { severity, weight, covers, ..Suspect::new(FindingKind::NodeLost, place, ends, describe) }
}

/// The port that we look through is down. It concerns every scope, so it has no ends.
pub fn own_port(case: &Case) -> Suspect {
    let device = case.snapshot.origin.device.clone();
    let describe = move |_: &Case| {
        let advice = "Check this host's own cable, or look through another port with -C and -P.";
        Wording::at(format_args!("This host's port {device}"), "own link down, so the fabric cannot be seen", advice)
    };
    let suspect = Suspect::new(FindingKind::LinkDown, Place::Named("local"), Vec::new(), describe);
    Suspect { severity: Severity::Critical, ..suspect }
}
