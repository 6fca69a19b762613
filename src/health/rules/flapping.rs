//! A link that keeps going down.

use std::collections::BTreeMap;

use crate::{
    fabric::{End, FindingKind, NodeIndex, PortIndex, units},
    health::{
        case::{Breach, Case, some_of},
        suspect::{Place, Suspect, Wording},
    },
};

pub fn suspects(case: &Case) -> Vec<Suspect> {
    let mut breaches = case.breaches(FindingKind::Flapping);
    breaches.sort_unstable_by_key(|breach| breach.port);
    let mut devices = BTreeMap::<Place, Vec<(PortIndex, Breach)>>::new();
    for &breach in &breaches {
        for end in case.topology().link_ends(breach.port) {
            devices.entry(device(case, case.topology()[end].node)).or_default().push((end, breach));
        }
    }
    devices.retain(|_, links| is_the_device(case, links));
    // What hangs on such devices goes down with them.
    let sizes: BTreeMap<_, _> = devices.iter().map(|(place, links)| (place.clone(), links.len())).collect();
    let size_beyond = |end| sizes.get(&device(case, case.topology()[case.topology().far_end(end)?].node));
    devices.retain(|_, links| links.iter().any(|&(end, _)| size_beyond(end) <= Some(&links.len())));
    breaches.retain(|breach| {
        let mut ends = case.topology().link_ends(breach.port);
        !ends.any(|end| devices.contains_key(&device(case, case.topology()[end].node)))
    });
    let links = breaches.into_iter().map(|breach| {
        let ends = case.topology().link_ends(breach.port);
        let adapters = ends.map(|end| case.topology().node_of(end)).filter(|node| !node.is_switch());
        let covers = adapters.map(|node| Place::Node(node.guid)).collect();
        Suspect { covers, ..breach.suspect(case, FindingKind::Flapping, describe) }
    });
    links.chain(devices.into_iter().map(|(place, links)| whole_device(case, place, links))).collect()
}

fn device(case: &Case, node: NodeIndex) -> Place {
    let host = case.snapshot.hosts.host_of(node);
    host.map_or(Place::Node(case.topology()[node].guid), |host| Place::Host(host.name.clone()))
}

/// Cables do not fail in step: if most of a switch's or a host's links drop, it is the device.
fn is_the_device(case: &Case, links: &[(PortIndex, Breach)]) -> bool {
    let (topology, node) = (case.topology(), case.topology()[links[0].0].node);
    let is_trunk = |port| topology.far_end(port).is_some_and(|far| topology.node_of(far).is_switch());
    // Of a leaf that goes, only the uplinks are seen to drop. Two may share a module.
    let trunks = links.iter().filter(|&&(end, _)| is_trunk(end)).count();
    let every_trunk =
        || topology[node].is_switch() && trunks == topology[node].slots().filter(|&port| is_trunk(port)).count();
    links.len() > 1 && 2 * links.len() > link_count(case, node) || trunks > 2 && every_trunk()
}

fn link_count(case: &Case, node: NodeIndex) -> usize {
    let links = |node| case.topology().ports_of(node).filter(|(_, port)| port.last_peer().is_some()).count();
    let host = case.snapshot.hosts.host_of(node);
    host.map_or_else(|| links(node), |host| host.adapters.iter().map(|adapter| links(adapter.node)).sum())
}

fn describe(case: &Case, breach: Breach) -> Wording {
    let summary = format!("went down {}", units::plural(breach.count as usize, "time"));
    let advice = "Unless a host at one end was restarted each time, reseat the cable and then replace it. \
                  Disable the port meanwhile, so that routing settles.";
    Wording::at(case.link(breach.port), summary, advice)
        .because(case.rises(breach.port, &[FindingKind::Flapping, FindingKind::BadLink]))
        .because(case.link_state(breach.port))
}

fn whole_device(case: &Case, place: Place, links: Vec<(PortIndex, Breach)>) -> Suspect {
    let (topology, (own_end, first)) = (case.topology(), links[0]);
    let name = match &place {
        Place::Host(name) => name.clone(),
        _ => topology.node_of(own_end).title(),
    };
    let drops = links.iter().map(|(_, breach)| breach.count).fold(0, u64::max);
    let severity = links.iter().map(|(_, breach)| breach.severity).fold(first.severity, Ord::max);
    let evidenced = links.iter().map(|(_, breach)| breach.latest).max();
    let covers = links.iter().map(|&(end, _)| Place::link(topology, end)).collect();
    let describe = move |case: &Case| {
        let summary = format!("{} links went down, up to {drops} times each", links.len());
        let advice = "The device itself keeps restarting or resetting: check its power, its temperature and its log.";
        let ends = links.iter().flat_map(|&(end, _)| case.topology().link_ends(end));
        let affected = case.adapters_among(ends.map(|end| case.topology()[end].node));
        Wording { affected, ..Wording::at(&name, summary, advice) }
            .because([format!("Links: {}", some_of(links.iter().map(|&(end, _)| case.port(end))))])
            .because(case.rises(first.port, &[FindingKind::Flapping]))
    };
    let ends = vec![End { guid: topology.node_of(own_end).guid, port: None }];
    Suspect {
        severity,
        weight: drops as f64,
        evidenced,
        covers,
        ..Suspect::new(FindingKind::Flapping, place, ends, describe)
    }
}
