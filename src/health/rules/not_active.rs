//! Links that are cabled and trained, but that the subnet manager has not brought up.

use std::collections::BTreeMap;

use super::{
    candidate::{Candidate, first_end},
    facts::Facts,
};
use crate::{
    fabric::{NodeIndex, PortIndex, Topology},
    health::{
        FindingKind,
        finding::site::FaultSite,
        wording::{Wording, node_list},
    },
    units,
    wire::PortState,
};

const ADVICE: &str = "The subnet manager has not configured it: look for its GUID in the SM's log, \
                      and check for a wrong M_Key or a firmware that does not answer.";

/// For each link that waits for the subnet manager, one end that is not active.
pub fn ports(topology: &Topology) -> impl Iterator<Item = PortIndex> {
    let waits = |port: PortIndex| matches!(topology[port].state, PortState::Init | PortState::Armed);
    let all = topology.ports().map(|(port, _)| port);
    all.filter(move |&near| {
        waits(near) && topology[near].peer.is_none_or(|far| !waits(far) || first_end(topology, near, far) == near)
    })
}

/// The switches on which more than one link is up and none is active, each with those links.
pub fn switches(topology: &Topology) -> BTreeMap<NodeIndex, Vec<PortIndex>> {
    let mut switches = BTreeMap::<_, Vec<_>>::new();
    for near in ports(topology) {
        for end in [Some(near), topology[near].peer].into_iter().flatten() {
            switches.entry(topology[end].node).or_default().push(end);
        }
    }
    let up = |node| topology.ports_of(node).filter(|(_, port)| port.is_up()).count();
    switches.retain(|&node, links| topology[node].is_switch() && links.len() > 1 && links.len() == up(node));
    switches
}

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let switches = switches(topology);
    let alone = ports(topology).filter(|&near| {
        ![Some(near), topology[near].peer].into_iter().flatten().any(|end| switches.contains_key(&topology[end].node))
    });
    let alone = alone.map(|port| {
        let describe = move |facts: &Facts| {
            let summary = format!("cabled, but stuck in {}", facts.topology()[port].state);
            Wording::at(facts.link(port), summary, ADVICE).because(facts.link_state(port))
        };
        let ends = [Some(port), topology[port].peer].into_iter().flatten().map(|end| topology.node_of(end));
        let covers = ends.filter(|node| !node.is_switch()).map(|node| FaultSite::Node(node.guid)).collect();
        Candidate {
            delay: facts.thresholds.settle,
            covers,
            ..Candidate::link(FindingKind::NotActive, topology, port, describe)
        }
    });
    let whole = switches.iter().map(|(&switch, links)| {
        let count = links.len();
        let neighbours: Vec<_> = links.iter().filter_map(|&port| Some(topology[topology[port].peer?].node)).collect();
        let covers = links.iter().map(|&port| FaultSite::link(topology, port)).collect();
        let describe = move |facts: &Facts| {
            let topology = facts.topology();
            let summary = format!("none of its {} is active", units::plural(count, "link"));
            let affected = facts.adapters_among(neighbours.iter().copied());
            Wording { affected, ..Wording::at(facts.node(switch), summary, ADVICE) }
                .because([format!("Cabled to {}", node_list(topology, &facts.snapshot.hosts, &neighbours))])
        };
        Candidate {
            delay: facts.thresholds.settle,
            covers,
            weight: count as f64,
            ..Candidate::node(FindingKind::NotActive, topology[switch].guid, describe)
        }
    });
    alone.chain(whole).collect()
}
