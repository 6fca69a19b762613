//! A link that keeps going down.

use std::collections::BTreeMap;

use crate::{
    fabric::{End, FindingKind, NodeIndex, PortIndex, units},
    health::{
        candidate::{Candidate, Location},
        facts::{Breach, Facts},
        wording::{Wording, some_of},
    },
};

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let mut breaches = facts.breaches(FindingKind::Flapping);
    breaches.sort_unstable_by_key(|breach| breach.port);
    let mut devices = BTreeMap::<Location, Vec<(PortIndex, Breach)>>::new();
    for &breach in &breaches {
        for end in facts.topology().link_ends(breach.port) {
            devices.entry(device(facts, facts.topology()[end].node)).or_default().push((end, breach));
        }
    }
    devices.retain(|_, links| is_the_device(facts, links));
    // What hangs on such devices goes down with them.
    let sizes: BTreeMap<_, _> = devices.iter().map(|(location, links)| (location.clone(), links.len())).collect();
    let size_beyond = |end| sizes.get(&device(facts, facts.topology()[facts.topology().far_end(end)?].node));
    devices.retain(|_, links| links.iter().any(|&(end, _)| size_beyond(end) <= Some(&links.len())));
    breaches.retain(|breach| {
        let mut ends = facts.topology().link_ends(breach.port);
        !ends.any(|end| devices.contains_key(&device(facts, facts.topology()[end].node)))
    });
    let links = breaches.into_iter().map(|breach| {
        let ends = facts.topology().link_ends(breach.port);
        let adapters = ends.map(|end| facts.topology().node_of(end)).filter(|node| !node.is_switch());
        let covers = adapters.map(|node| Location::Node(node.guid)).collect();
        Candidate { covers, ..breach.candidate(facts, FindingKind::Flapping, describe) }
    });
    links.chain(devices.into_iter().map(|(location, links)| whole_device(facts, location, links))).collect()
}

fn device(facts: &Facts, node: NodeIndex) -> Location {
    let host = facts.snapshot.hosts.host_of(node);
    host.map_or(Location::Node(facts.topology()[node].guid), |host| Location::Host(host.name.clone()))
}

/// Cables do not fail in step: if most of a switch's or a host's links drop, it is the device.
fn is_the_device(facts: &Facts, links: &[(PortIndex, Breach)]) -> bool {
    let (topology, node) = (facts.topology(), facts.topology()[links[0].0].node);
    let is_trunk = |port| topology.far_end(port).is_some_and(|far| topology.node_of(far).is_switch());
    // Of a leaf that goes, only the uplinks are seen to drop. Two may share a module.
    let trunks = links.iter().filter(|&&(end, _)| is_trunk(end)).count();
    let every_trunk =
        || topology[node].is_switch() && trunks == topology[node].slots().filter(|&port| is_trunk(port)).count();
    links.len() > 1 && 2 * links.len() > link_count(facts, node) || trunks > 2 && every_trunk()
}

fn link_count(facts: &Facts, node: NodeIndex) -> usize {
    let links = |node| facts.topology().ports_of(node).filter(|(_, port)| port.last_peer().is_some()).count();
    let host = facts.snapshot.hosts.host_of(node);
    host.map_or_else(|| links(node), |host| host.adapters.iter().map(|adapter| links(adapter.node)).sum())
}

fn describe(facts: &Facts, breach: Breach) -> Wording {
    let summary = format!("went down {}", units::plural(breach.count as usize, "time"));
    let advice = "Unless a host at one end was restarted each time, reseat the cable and then replace it. \
                  Disable the port meanwhile, so that routing settles.";
    Wording::at(facts.link(breach.port), summary, advice)
        .because(facts.rises(breach.port, &[FindingKind::Flapping, FindingKind::BadLink]))
        .because(facts.link_state(breach.port))
}

fn whole_device(facts: &Facts, location: Location, links: Vec<(PortIndex, Breach)>) -> Candidate {
    let (topology, (own_end, first)) = (facts.topology(), links[0]);
    let name = match &location {
        Location::Host(name) => name.clone(),
        _ => topology.node_of(own_end).title(),
    };
    let drops = links.iter().map(|(_, breach)| breach.count).fold(0, u64::max);
    let severity = links.iter().map(|(_, breach)| breach.severity).fold(first.severity, Ord::max);
    let last_evidence = links.iter().map(|(_, breach)| breach.latest).max();
    let covers = links.iter().map(|&(end, _)| Location::link(topology, end)).collect();
    let describe = move |facts: &Facts| {
        let summary = format!("{} links went down, up to {drops} times each", links.len());
        let advice = "The device itself keeps restarting or resetting: check its power, its temperature and its log.";
        let ends = links.iter().flat_map(|&(end, _)| facts.topology().link_ends(end));
        let affected = facts.adapters_among(ends.map(|end| facts.topology()[end].node));
        Wording { affected, ..Wording::at(&name, summary, advice) }
            .because([format!("Links: {}", some_of(links.iter().map(|&(end, _)| facts.port(end))))])
            .because(facts.rises(first.port, &[FindingKind::Flapping]))
    };
    let ends = vec![End { guid: topology.node_of(own_end).guid, port: None }];
    Candidate {
        severity,
        weight: drops as f64,
        last_evidence,
        covers,
        ..Candidate::new(FindingKind::Flapping, location, ends, describe)
    }
}
