//! Nodes that are cabled and silent.

use std::{collections::BTreeMap, time::Duration};

use rustc_hash::FxHashSet;

use crate::{
    fabric::{Conflict, End, FindingKind, NodeIndex, PortIndex, ReadStatus, units},
    health::{
        candidate::{Candidate, Location},
        facts::Facts,
        wording::{Wording, some_of},
    },
};

/// Ports whose counters cannot be read, by switch or by host.
pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let (snapshot, topology) = (facts.snapshot, facts.topology());
    let mut silent = BTreeMap::<Location, Vec<PortIndex>>::new();
    for (index, port) in topology.ports() {
        if snapshot.readings[index].status != ReadStatus::Unanswered {
            continue;
        }
        let node = &topology[port.node];
        let booting = port.changed.is_some_and(|at| snapshot.taken.moment.since(at.moment) < facts.thresholds.settle);
        if node.lost.is_none() && !booting && (port.is_up() || node.is_switch()) {
            silent.entry(Location::Node(node.guid)).or_default().push(index);
        }
    }
    // A SHARP node goes silent with its switch, and a host's adapters with their host.
    let mut groups = BTreeMap::<Location, Vec<PortIndex>>::new();
    let is_silent = |node: NodeIndex| silent.contains_key(&Location::Node(topology[node].guid));
    for (location, ports) in &silent {
        let node = topology[ports[0]].node;
        let switch = topology[ports[0]].peer.map(|far| topology[far].node);
        if topology[node].is_aggregation_node() && switch.is_some_and(is_silent) {
            continue;
        }
        let host = snapshot.hosts.host_of(node);
        let host = host.filter(|host| host.adapters.iter().filter(|adapter| is_silent(adapter.node)).count() > 1);
        groups
            .entry(host.map_or(location.clone(), |host| Location::Host(host.name.clone())))
            .or_default()
            .extend(ports);
    }
    groups.into_iter().map(|(location, ports)| candidate(facts, location, ports)).collect()
}

fn candidate(facts: &Facts, location: Location, ports: Vec<PortIndex>) -> Candidate {
    let (topology, first) = (facts.topology(), ports[0]);
    let name = match &location {
        Location::Host(name) => name.to_string(),
        _ => topology.whereabouts(topology[first].node),
    };
    let (weight, ends) = (ports.len() as f64, vec![End { guid: topology.node_of(first).guid, port: None }]);
    let describe = move |facts: &Facts| {
        let (topology, readings) = (facts.topology(), &facts.snapshot.readings);
        let advice = if topology.node_of(first).is_switch() {
            "Its errors cannot be seen. Try perfquery on it; a switch whose agent has hung needs a restart."
        } else {
            "Its errors cannot be seen. Check that the host is up and that its driver is loaded."
        };
        let answered = ports.iter().map(|&port| &readings[port]).filter(|reading| !reading.known.is_empty());
        let answered = answered.map(|reading| reading.at).max();
        let mut affected: Vec<_> = ports.iter().map(|&port| topology.node_of(port).guid).collect();
        affected.dedup();
        affected.remove(0);
        let summary = format!("no answer for {}", units::plural(ports.len(), "port"));
        Wording { affected, ..Wording::at(&name, summary, advice) }
            .because([answered
                .map_or("It has not answered in this run".into(), |at| format!("Last answer {}", facts.time(at)))])
            .because([format!("Unread: {}", some_of(ports.iter().map(|&port| facts.port(port))))])
    };
    Candidate { weight, delay: delay(facts), ..Candidate::new(FindingKind::Unanswered, location, ends, describe) }
}

/// One lost answer is no fault, so a port must also miss the next sweep, however far off that is.
fn delay(facts: &Facts) -> Duration {
    let period = facts.snapshot.sweep.map_or(Duration::ZERO, |sweep| sweep.period);
    let three_intervals = (3 * facts.snapshot.origin.interval).max(Duration::from_secs(3));
    three_intervals.min(facts.thresholds.settle).max(period * 3 / 2)
}

/// Links that lead to something that does not say what it is. One silent switch gives many, so they are one finding.
pub fn undiscovered(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let twins = facts.snapshot.conflicts.iter().filter_map(|conflict| match conflict {
        Conflict::Guid { behind, .. } => Some(*behind),
        Conflict::Lid { .. } => None,
    });
    let twins: FxHashSet<_> = twins.collect();
    let ports = topology.ports().filter(|(_, port)| port.is_up() && port.peer.is_none()).map(|(index, _)| index);
    let mut ports: Vec<_> = ports.filter(|&port| !twins.contains(&topology.id(port))).collect();
    ports.sort_unstable_by_key(|&port| topology.id(port));
    let Some(&first) = ports.first() else { return Vec::new() };
    let location =
        if ports.len() == 1 { Location::Link(topology.id(first), None) } else { Location::Named("undiscovered") };
    let weight = ports.len() as f64;
    let describe = move |facts: &Facts| {
        let advice =
            "What lies beyond cannot be seen. Check the device at the far end; if the fabric has M_Keys, give -y.";
        let summary = format!("the far end of {} does not answer", units::plural(ports.len(), "link"));
        let affected = ports[1..].iter().map(|&port| facts.topology().node_of(port).guid).collect();
        Wording { affected, ..Wording::at(some_of(ports.iter().map(|&port| facts.port(port))), summary, advice) }
    };
    let candidate = Candidate::new(FindingKind::Unanswered, location, vec![topology.id(first).into()], describe);
    vec![Candidate { delay: facts.thresholds.settle, weight, ..candidate }]
}
