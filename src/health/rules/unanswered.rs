//! Nodes that are cabled and silent. What is silent behind a silent switch is not blamed: we cannot see it.

use std::{collections::BTreeMap, time::Duration};

use rustc_hash::FxHashSet;

use super::{candidate::Candidate, facts::Facts};
use crate::{
    fabric::{Conflict, End, NodeIndex, PortIndex, ReadStatus, Severity, Topology},
    health::{
        FindingKind,
        finding::site::FaultSite,
        wording::{Wording, node_list, some_of},
    },
    units,
};

/// The ports whose counters cannot be read, by node.
type Silent = BTreeMap<NodeIndex, Vec<PortIndex>>;

/// Silent switches that we can reach, and the silent nodes that we could reach only through them.
struct BlindSpot {
    switches: Vec<NodeIndex>,
    behind: Vec<NodeIndex>,
}

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let mut silent = silent_ports(facts);
    let mut candidates = Vec::new();
    for spot in blind_spots(facts, &silent) {
        let nodes = spot.switches.iter().chain(&spot.behind);
        let ports = nodes.filter_map(|node| silent.remove(node)).map(|ports| ports.len()).sum();
        candidates.push(of_blind_spot(facts, spot, ports));
    }
    let mut devices = BTreeMap::<FaultSite, Vec<PortIndex>>::new();
    for (&node, ports) in &silent {
        // A SHARP node goes silent with its switch, and a host's adapters with their host.
        if topology[node].is_aggregation_node() && neighbours(topology, node).any(|it| silent.contains_key(&it)) {
            continue;
        }
        let site = match facts.snapshot.hosts.host_of(node) {
            Some(host) if host.adapters.iter().filter(|it| silent.contains_key(&it.node)).count() > 1 => {
                FaultSite::Host(host.name.clone())
            }
            _ => FaultSite::Node(topology[node].guid),
        };
        devices.entry(site).or_default().extend(ports);
    }
    candidates.extend(devices.into_iter().map(|(site, ports)| of_device(facts, site, ports)));
    let (delay, linger) = (delay(facts), facts.thresholds.settle);
    candidates.into_iter().map(|candidate| Candidate { delay, linger, ..candidate }).collect()
}

fn silent_ports(facts: &Facts) -> Silent {
    let (snapshot, topology) = (facts.snapshot, facts.topology());
    let mut silent = Silent::new();
    for (index, port) in
        topology.ports().filter(|&(index, _)| snapshot.readings[index].status == ReadStatus::Unanswered)
    {
        let node = &topology[port.node];
        let booting = port.changed.is_some_and(|at| snapshot.taken.moment.since(at.moment) < facts.thresholds.settle);
        if node.lost.is_none() && !booting && (port.is_up() || node.is_switch()) {
            silent.entry(port.node).or_default().push(index);
        }
    }
    silent
}

/// One lost answer is no fault, so a port must also miss the next sweep, however far off that is.
fn delay(facts: &Facts) -> Duration {
    let period = facts.snapshot.sweep.map_or(Duration::ZERO, |sweep| sweep.period);
    let three_intervals = (3 * facts.snapshot.origin.interval).max(Duration::from_secs(3));
    three_intervals.min(facts.thresholds.settle).max(period * 3 / 2)
}

fn neighbours(topology: &Topology, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
    topology.ports_of(node).filter_map(|(_, port)| port.peer).map(|far| topology[far].node)
}

fn local_node(facts: &Facts) -> Option<NodeIndex> {
    facts.topology().node_index(facts.snapshot.origin.local_port?.guid)
}

fn blind_spots(facts: &Facts, silent: &Silent) -> Vec<BlindSpot> {
    let topology = facts.topology();
    let local = local_node(facts);
    let answers =
        |node| topology.ports_of(node).any(|(port, _)| facts.snapshot.readings[port].status == ReadStatus::Ok);
    // A switch whose own agent has hung still passes on the queries for its hosts.
    let passes_queries = |node| {
        answers(node)
            || neighbours(topology, node).any(|it| !topology[it].is_switch() && Some(it) != local && answers(it))
    };
    let blocking = silent.keys().copied().filter(|&node| topology[node].is_switch() && !passes_queries(node));
    let blocking: FxHashSet<_> = blocking.collect();
    if blocking.is_empty() {
        return Vec::new();
    }
    let answering =
        topology.nodes().filter(|&(index, node)| node.is_switch() && answers(index)).map(|(index, _)| index);
    let in_reach =
        flood(topology, answering.chain(local), |node| topology[node].is_switch() && !blocking.contains(&node));

    let mut spots = Vec::new();
    let mut placed = FxHashSet::default();
    for &switch in silent.keys().filter(|node| blocking.contains(node) && in_reach.contains(node)) {
        if placed.contains(&switch) {
            continue;
        }
        let goes_on = |node| blocking.contains(&node) || topology[node].is_switch() && !in_reach.contains(&node);
        let mut nodes: Vec<_> = flood(topology, [switch], goes_on).into_iter().collect();
        nodes.retain(|node| silent.contains_key(node) && (blocking.contains(node) || !in_reach.contains(node)));
        nodes.sort_unstable_by_key(|&node| topology[node].guid);
        placed.extend(nodes.iter().copied());
        let (switches, behind): (Vec<_>, Vec<_>) = nodes.into_iter().partition(|node| in_reach.contains(node));
        if behind.iter().any(|&node| !topology[node].is_aggregation_node()) {
            spots.push(BlindSpot { switches, behind });
        }
    }
    spots
}

/// The `starts`, and every node that a path leads to from them through nodes where it `goes_on`.
fn flood(
    topology: &Topology,
    starts: impl IntoIterator<Item = NodeIndex>,
    goes_on: impl Fn(NodeIndex) -> bool,
) -> FxHashSet<NodeIndex> {
    let mut stack: Vec<_> = starts.into_iter().collect();
    let mut reached: FxHashSet<_> = stack.iter().copied().collect();
    while let Some(node) = stack.pop() {
        stack.extend(neighbours(topology, node).filter(|&next| reached.insert(next) && goes_on(next)));
    }
    reached
}

fn of_blind_spot(facts: &Facts, spot: BlindSpot, ports: usize) -> Candidate {
    let topology = facts.topology();
    let is_ours =
        local_node(facts).is_some_and(|local| neighbours(topology, local).any(|it| spot.switches.contains(&it)));
    let is_wide = is_ours || spot.behind.iter().any(|&node| topology[node].is_switch());
    let nodes = spot.switches.iter().chain(&spot.behind);
    let mut covers: Vec<_> = nodes.clone().map(|&node| FaultSite::Node(topology[node].guid)).collect();
    covers.extend(nodes.map(|&node| FaultSite::device(facts.snapshot, node)));
    if is_wide {
        // The subnet manager may be running out of our sight.
        covers.push(FaultSite::subnet(topology));
    }
    let first = topology[spot.switches[0]].guid;
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let names = some_of(spot.switches.iter().map(|&node| facts.node(node).to_string()));
        let summary = format!("no answer, and we cannot see past it: {} unread", units::plural(ports, "port"));
        let advice = if is_ours {
            "This host's own switch passes nothing on. Check it, or look from a host on another switch."
        } else {
            "Check this switch first: what lies behind it may be sound. One that has hung needs a restart."
        };
        let affected = spot.switches[1..].iter().chain(&spot.behind).map(|&node| topology[node].guid).collect();
        Wording { affected, ..Wording::at(names, summary, advice) }
            .because([format!("Out of sight: {}", node_list(topology, &facts.snapshot.hosts, &spot.behind))])
    };
    let severity = if is_wide { Severity::Critical } else { Severity::Warning };
    Candidate { severity, weight: ports as f64, covers, ..Candidate::node(FindingKind::Unanswered, first, describe) }
}

fn of_device(facts: &Facts, site: FaultSite, ports: Vec<PortIndex>) -> Candidate {
    let topology = facts.topology();
    let (first, weight) = (ports[0], ports.len() as f64);
    let name = match &site {
        FaultSite::Host(name) => name.to_string(),
        _ => topology.whereabouts(topology[first].node),
    };
    let describe = move |facts: &Facts| {
        let (topology, readings) = (facts.topology(), &facts.snapshot.readings);
        let advice = if topology.node_of(first).is_switch() {
            "Its errors cannot be seen. Try perfquery on it; a switch whose agent has hung needs a restart."
        } else {
            "Its errors cannot be seen. Check that the host is up and that its driver is loaded."
        };
        let answered = ports.iter().map(|&port| &readings[port]).filter(|reading| !reading.known.is_empty());
        let last_answer = match answered.map(|reading| reading.at).max() {
            Some(at) => format!("Last answer {}", facts.time(at)),
            None => "It has not answered in this run".into(),
        };
        let mut affected: Vec<_> = ports.iter().map(|&port| topology.node_of(port).guid).collect();
        affected.dedup();
        affected.remove(0);
        let summary = format!("no answer for {}", units::plural(ports.len(), "port"));
        Wording { affected, ..Wording::at(&name, summary, advice) }
            .because([last_answer, format!("Unread: {}", some_of(ports.iter().map(|&port| facts.port(port))))])
    };
    let ends = vec![End { guid: topology.node_of(first).guid, port: None }];
    Candidate { weight, ..Candidate::new(FindingKind::Unanswered, site, ends, describe) }
}

/// Links that lead to something that does not say what it is. One silent switch gives many, so they are one finding.
pub fn undiscovered(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let twins = facts.snapshot.conflicts.iter().filter_map(|conflict| match conflict {
        Conflict::Guid { behind, .. } => Some(*behind),
        Conflict::Lid { .. } => None,
    });
    let twins: FxHashSet<_> = twins.collect();
    let ports = topology.ports().filter(|(_, port)| port.is_unseen()).map(|(index, _)| index);
    let mut ports: Vec<_> = ports.filter(|&port| !twins.contains(&topology.id(port))).collect();
    // A host that starts has its link up before it answers.
    ports.retain(|&port| !facts.work_areas.contain(topology.id(port), facts.now));
    ports.sort_unstable_by_key(|&port| topology.id(port));
    let Some(&first) = ports.first() else { return Vec::new() };
    let site = match ports.len() {
        1 => FaultSite::Link(topology.id(first), None),
        _ => FaultSite::Named("undiscovered".into()),
    };
    let is_ours = ports.iter().any(|&port| Some(topology.id(port)) == facts.snapshot.origin.local_port);
    let weight = ports.len() as f64;
    let describe = move |facts: &Facts| {
        let advice =
            "What lies beyond cannot be seen. Check the device at the far end; if the fabric has M_Keys, give -y.";
        let summary = if is_ours {
            "this host's own switch does not answer, and we cannot see past it".into()
        } else {
            format!("the far end of {} does not answer", units::plural(ports.len(), "link"))
        };
        let affected = ports[1..].iter().map(|&port| facts.topology().node_of(port).guid).collect();
        Wording { affected, ..Wording::at(some_of(ports.iter().map(|&port| facts.port(port))), summary, advice) }
    };
    let mut candidate = Candidate {
        delay: facts.thresholds.settle,
        linger: facts.thresholds.settle,
        weight,
        ..Candidate::new(FindingKind::Unanswered, site, vec![topology.id(first).into()], describe)
    };
    if is_ours {
        candidate.severity = Severity::Critical;
        candidate.covers.push(FaultSite::subnet(topology));
    }
    vec![candidate]
}
