//! How the cabling differs from the baseline's: `missing`, `moved` and `added`.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::absence::{self, Absence};
use crate::{
    fabric::{Baseline, FindingKind, NodeIndex, Port, PortId, PortIndex, Topology, hosts::Hosts},
    health::{
        candidate::{Candidate, Location, first_end, link_ends},
        facts::Facts,
        wording::{Wording, link_name, port_name},
    },
    wire::{Guid, PortState},
};

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    differences(facts).into_iter().map(|candidate| Candidate { delay: facts.grouping_time(), ..candidate }).collect()
}

fn differences(facts: &Facts) -> Vec<Candidate> {
    let Some(baseline) = &facts.snapshot.baseline else { return Vec::new() };
    let (now, then) = (facts.topology(), &baseline.topology);
    let mut candidates = Vec::new();
    let mut moved_ends = FxHashSet::default();
    // Each node is looked up once, and its ports follow from it.
    let earlier: Vec<_> = now.nodes().map(|(_, node)| then.node_index(node.guid)).collect();
    let is_new =
        |node: NodeIndex| now[node].lost.is_none() && earlier[node.get()].is_none_or(|old| then[old].lost.is_some());
    let in_baseline = |port: PortIndex| then[earlier[now[port].node.get()]?].port(now[port].number);
    let mut unchanged = vec![false; then.port_slots()];
    let mut fresh = Vec::new();
    for (a, b) in now.ports().filter_map(|(a, _)| Some((a, now.far_end(a).filter(|&b| a < b)?))) {
        match in_baseline(a).zip(in_baseline(b)).filter(|&(a, b)| then[a].peer == Some(b)) {
            Some((a, b)) => unchanged[a.min(b).get()] = true,
            None => fresh.extend(now[a].peer.map(|b| (a, b))),
        }
    }
    for (a, b) in fresh {
        // A switch port that now leads to a new device has not moved, but an adapter on a new switch has.
        let moved = [(a, b), (b, a)].into_iter().filter(|&(end, other)| {
            let old_peer_remains = peer_in(then, now.id(end)).is_some_and(|old| has_node(now, old.guid));
            old_peer_remains && (!is_new(now[other].node) || !now.node_of(end).is_switch())
        });
        if let Some((stayed, _)) = moved.min_by_key(|&(end, _)| now.node_of(end).is_switch()) {
            moved_ends.extend([now.id(a), now.id(b)]);
            candidates.push(moved_link(facts, baseline, stayed));
        } else if !is_new(now[a].node) && !is_new(now[b].node) {
            let describe = move |facts: &Facts| Wording::at(facts.link(a), "new link", ADDED);
            candidates.push(Candidate::link(FindingKind::Added, now, a, describe));
        }
    }
    candidates
        .extend(absence::group(now, &facts.snapshot.hosts, is_new).into_iter().map(|new| added_nodes(facts, new)));

    // What went while we watched is link-down or node-lost; what lies beyond a silent device is not known.
    let is_unseen = |port: &Port| port.listed && port.state != PortState::Down && port.peer.is_none();
    let unseen = |id| now.port_index(id).is_some_and(|port| is_unseen(&now[port]));
    let vanished: Vec<_> = then.links().filter(|(a, _)| !unchanged[a.get()]).collect();
    if vanished.is_empty() {
        return candidates;
    }
    let gone = |node: NodeIndex| then[node].lost.is_none() && now.node_index(then[node].guid).is_none();
    let hosts = Arc::new(Hosts::new(then, facts.snapshot.hosts.rule()));
    for absence in absence::group(then, &hosts, gone) {
        if !absence.ports(then).into_iter().filter_map(|port| then[port].peer).any(|far| unseen(then.id(far))) {
            candidates.push(missing_nodes(baseline, &hosts, absence));
        }
    }
    for (a, b) in vanished.into_iter().filter(|&(a, b)| !gone(then[a].node) && !gone(then[b].node)) {
        let ids = [then.id(a), then.id(b)];
        if !ids.iter().any(|&id| moved_ends.contains(&id) || unseen(id)) {
            candidates.push(missing_link(baseline, &hosts, first_end(then, a, b)));
        }
    }
    candidates
}

const ADDED: &str = "Nothing, if it was planned. Take a new baseline.";

fn has_node(topology: &Topology, guid: Guid) -> bool {
    topology.node_index(guid).is_some_and(|node| topology[node].lost.is_none())
}

fn peer_in(topology: &Topology, id: PortId) -> Option<PortId> {
    Some(topology.id(topology[topology.port_index(id)?].peer?))
}

/// The leaves and hosts that losing these ports' links leaves uneven.
fn left_uneven(then: &Topology, hosts: &Hosts, ports: impl IntoIterator<Item = PortIndex>) -> Vec<Location> {
    let location = |port: PortIndex| match hosts.host_of(then[port].node) {
        Some(host) => Some(Location::Host(host.name.clone())),
        None => then.node_of(then[port].peer?).is_switch().then(|| Location::Node(then.node_of(port).guid)),
    };
    ports.into_iter().filter_map(location).collect()
}

fn moved_link(facts: &Facts, baseline: &Arc<Baseline>, stayed: PortIndex) -> Candidate {
    let (now, then) = (facts.topology(), &baseline.topology);
    let old = then.port_index(now.id(stayed)).and_then(|port| then[port].peer);
    let old_name = old.map(|old| port_name(then, old)).unwrap_or_default();
    let describe = move |facts: &Facts| {
        let advice = "Put the cable back, or if the move was planned take a new baseline.";
        Wording::at(facts.link(stayed), format!("cable moved from {old_name}"), advice)
            .because([format!("In the baseline {} led to {old_name}", facts.port(stayed))])
    };
    let covers = old.map(|old| Location::Node(then.node_of(old).guid)).into_iter().collect();
    Candidate { covers, ..Candidate::link(FindingKind::Moved, now, stayed, describe) }
}

fn added_nodes(facts: &Facts, new: Absence) -> Candidate {
    let (location, ends) = (new.location.clone(), new.ends(facts.topology()));
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let mut wording = Wording::at(new.name(topology), new.summary(topology, "added"), ADDED);
        wording.text += &new.behind(topology, &facts.snapshot.hosts);
        Wording { affected: new.affected(topology), ..wording }
    };
    Candidate::new(FindingKind::Added, location, ends, describe)
}

fn missing_nodes(baseline: &Arc<Baseline>, hosts: &Arc<Hosts>, absence: Absence) -> Candidate {
    let then = &baseline.topology;
    let (location, weight, ports) = (absence.location.clone(), absence.nodes.len() as f64, absence.ports(then));
    let mut ends = absence.ends(then);
    // One adapter may be no more than a pulled cable, which is found from its switch port.
    if let ([port], false) = (&ports[..], absence.is_switch(then)) {
        ends = link_ends(then, *port);
    }
    let covers = left_uneven(then, hosts, ports.iter().flat_map(|&port| [Some(port), then[port].peer]).flatten());
    let (baseline, hosts) = (baseline.clone(), hosts.clone());
    let describe = move |_: &Facts| {
        let then = &baseline.topology;
        let advice = "Check its power and its cables, or if it was taken out on purpose take a new baseline.";
        let mut wording = Wording::at(absence.name(then), absence.summary(then, "missing"), advice);
        wording.text += &absence.behind(then, &hosts);
        Wording { affected: absence.affected(then), ..wording }.because([absence.cabling(then)])
    };
    Candidate { weight, covers, ..Candidate::new(FindingKind::Missing, location, ends, describe) }
}

fn missing_link(baseline: &Arc<Baseline>, hosts: &Hosts, a: PortIndex) -> Candidate {
    let earlier = baseline.clone();
    let describe = move |_: &Facts| {
        let advice = "Reseat or replace the cable, or if it was taken out on purpose take a new baseline.";
        Wording::at(link_name(&earlier.topology, a), "link missing", advice)
            .because(earlier.topology[a].link.rate_name().map(|rate| format!("It ran at {rate} in the baseline")))
    };
    let covers = left_uneven(&baseline.topology, hosts, std::iter::once(a).chain(baseline.topology[a].peer));
    Candidate { covers, ..Candidate::link(FindingKind::Missing, &baseline.topology, a, describe) }
}
