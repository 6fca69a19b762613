//! A leaf with fewer uplinks than its like, or a host with fewer adapters. Needs no baseline.
//!
//! A link that we saw go down still counts here: it has a finding of its own.

use std::collections::BTreeMap;

use crate::{
    fabric::{
        End, FindingKind, NodeIndex, Text, hostlist,
        hosts::{Host, is_host_adapter, norm},
        units,
    },
    health::{
        candidate::{Candidate, Location},
        facts::Facts,
        wording::{Wording, node_list},
    },
};

/// From this many hosts that lack the same adapters, the cause is a switch or a setting that they share.
const COMMON_CAUSE: usize = 4;

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let all = leaves(facts).into_iter().chain(hosts(facts));
    // A new host's adapters come up one by one.
    all.map(|candidate| Candidate { delay: facts.thresholds.settle, ..candidate }).collect()
}

/// The nodes at the far end of a node's links, down ones included.
fn neighbours<'a>(facts: &'a Facts, node: NodeIndex) -> impl Iterator<Item = NodeIndex> + Clone + 'a {
    let topology = facts.topology();
    topology.ports_of(node).filter_map(|(port, _)| topology.far_end(port)).map(|far| topology[far].node)
}

fn leaves(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    // By model and the family of their hosts, then by their numbers of adapters and uplinks.
    let mut roles = BTreeMap::<_, BTreeMap<(usize, usize), Vec<NodeIndex>>>::new();
    for (leaf, node) in topology.nodes().filter(|(_, node)| node.is_switch() && node.lost.is_none()) {
        let adapters = neighbours(facts, leaf).filter(|&far| is_host_adapter(&topology[far]));
        let uplinks = neighbours(facts, leaf).filter(|&far| far != leaf && topology[far].is_switch()).count();
        let families =
            adapters.clone().filter_map(|far| facts.snapshot.hosts.host_of(far)).map(|host| (host.family(), 1));
        let role = (node.vendor_id, node.device_id, norm(families).map(|(family, ..)| family));
        roles.entry(role).or_default().entry((adapters.count(), uplinks)).or_default().push(leaf);
    }
    let mut candidates = Vec::new();
    for shapes in roles.values() {
        for (&(adapters, uplinks), leaves) in shapes.iter().filter(|((adapters, _), _)| *adapters > 0) {
            let like = shapes.iter().filter(|((other, _), _)| 2 * other >= adapters && *other <= 2 * adapters);
            let usual = norm(like.map(|(&(_, uplinks), leaves)| (uplinks, leaves.len())));
            if let Some(usual) = usual.filter(|usual| uplinks < usual.0) {
                // A link to something that has never answered may be an uplink.
                let unknown = |leaf| {
                    topology
                        .ports_of(leaf)
                        .filter(|(_, port)| port.is_up() && port.peer.is_none() && port.changed.is_none())
                        .count()
                };
                let short = leaves.iter().filter(|&&leaf| uplinks + unknown(leaf) < usual.0);
                candidates.extend(short.map(|&leaf| short_leaf(facts, leaf, uplinks, usual)));
            }
        }
    }
    candidates
}

fn short_leaf(facts: &Facts, leaf: NodeIndex, uplinks: usize, (usual, count, all): (usize, usize, usize)) -> Candidate {
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let advice = "Its hosts share less bandwidth than the others. Compare its down ports with the cabling plan.";
        let adapters: Vec<_> = neighbours(facts, leaf).filter(|&far| is_host_adapter(&topology[far])).collect();
        let down =
            topology.ports_of(leaf).filter(|(_, port)| !port.is_up()).map(|(_, port)| format!("port{}", port.number));
        let down = hostlist::fold(down.collect::<Vec<_>>().iter().map(String::as_str));
        Wording::at(topology[leaf].title(), format!("{uplinks} of {usual} uplinks"), advice)
            .because([format!("{count} of {all} leaves like it have {usual}")])
            .because((!down.is_empty()).then(|| format!("Down: {down}")))
            .because([format!("It serves {}", node_list(topology, &facts.snapshot.hosts, &adapters))])
    };
    let weight = 1.0 - uplinks as f64 / usual as f64;
    Candidate { weight, ..Candidate::node(FindingKind::Uneven, facts.topology()[leaf].guid, describe) }
}

fn hosts(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let mut roles = BTreeMap::<_, Vec<(&Host, usize)>>::new();
    for host in facts.snapshot.hosts.all() {
        roles.entry(host.role(topology)).or_default().push((host, host.cabled_adapters(topology)));
    }
    let mut candidates = Vec::new();
    for like in roles.values() {
        let Some(usual) = norm(like.iter().map(|&(_, count)| (count, 1))) else { continue };
        let names = |host: &Host| host.adapters.iter().map(|adapter| adapter.name.clone()).collect::<Vec<_>>();
        // With a quarter of the adapters or fewer it is another kind of machine.
        let mut short = like.iter().filter(|&&(_, count)| count < usual.0 && 4 * count > usual.0).peekable();
        let complete = short.peek().and_then(|_| norm(like.iter().map(|(host, _)| (names(host), 1))));
        let mut lacking = BTreeMap::<(usize, Vec<Text>), Vec<Host>>::new();
        for &(host, count) in short {
            let (usual_names, own) = (complete.iter().flat_map(|(names, ..)| names), names(host));
            let absent = usual_names.filter(|name| !own.contains(name)).cloned().collect();
            lacking.entry((count, absent)).or_default().push(host.clone());
        }
        for ((count, absent), hosts) in lacking {
            let together = if hosts.len() >= COMMON_CAUSE { hosts.len() } else { 1 };
            candidates
                .extend(hosts.chunks(together).map(|hosts| short_hosts(facts, hosts.to_vec(), count, &absent, usual)));
        }
    }
    candidates
}

fn short_hosts(
    facts: &Facts,
    hosts: Vec<Host>,
    have: usize,
    absent: &[Text],
    norm: (usize, usize, usize),
) -> Candidate {
    let (usual, count, all) = norm;
    let absent = absent.iter().map(Text::as_str).collect::<Vec<_>>().join(", ");
    let location = Location::Host(hosts[0].name.clone());
    let ends = vec![End { guid: facts.topology()[hosts[0].adapters[0].node].guid, port: None }];
    let describe = move |facts: &Facts| {
        let advice = if hosts.len() > 1 {
            "So many hosts that lack the same adapter share a cause: look for a switch that is off."
        } else {
            "Run ibstat on the host: an adapter that is down has a cable to check, one that is not listed a PCIe slot."
        };
        let adapters = hosts.iter().flat_map(|host| &host.adapters).skip(1);
        let affected = adapters.map(|adapter| facts.topology()[adapter.node].guid).collect();
        let names = hostlist::fold(hosts.iter().map(|host| host.name.as_str()));
        let nameless = facts.snapshot.hosts.hostless().len();
        Wording { affected, ..Wording::at(names, format!("{have} of {usual} adapters up"), advice) }
            .because([format!("{count} of {all} hosts like it have {usual}")])
            .because((!absent.is_empty()).then(|| format!("Not seen: {absent}")))
            .because((nameless > 0).then(|| {
                format!(
                    "It may be up without its host's name, as {} on this fabric",
                    units::plural(nameless, "adapter")
                )
            }))
    };
    Candidate {
        weight: 1.0 - have as f64 / usual as f64,
        ..Candidate::new(FindingKind::Uneven, location, ends, describe)
    }
}
