//! A link that keeps going down.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{breach::Breach, candidate::Candidate, disabling::Disabling, facts::Facts};
use crate::{
    fabric::{End, NodeIndex, PortIndex},
    health::{
        FindingKind,
        evidence::{Signal, series::DatedRise},
        finding::site::FaultSite,
        wording::{Wording, device_name, some_of},
    },
    units,
};

/// The flapping links of one switch or host, each by that device's own end.
type Links = Vec<(PortIndex, Breach)>;

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let mut breaches = Breach::all(facts, FindingKind::Flapping);
    breaches.sort_unstable_by_key(|breach| breach.port);
    // A few links of a switch say nothing about the switch.
    let devices = if facts.is_of_own_host { BTreeMap::new() } else { flapping_devices(facts, &breaches) };
    breaches.retain(|breach| !topology.link_ends(breach.port).any(|end| devices.contains_key(&device(facts, end))));
    let disabling = Disabling::default();
    let links = breaches.into_iter().map(|breach| {
        let adapters =
            topology.link_ends(breach.port).map(|end| topology.node_of(end)).filter(|node| !node.is_switch());
        let disabling = disabling.clone();
        let mut candidate =
            breach.candidate(facts, FindingKind::Flapping, move |facts, breach| describe(facts, breach, &disabling));
        candidate.covers.extend(adapters.map(|node| FaultSite::Node(node.guid)));
        Candidate { began: first_drop(facts, breach), ..candidate }
    });
    links.chain(devices.into_iter().map(|(site, links)| whole_device(facts, site, links))).collect()
}

fn device(facts: &Facts, port: PortIndex) -> FaultSite {
    FaultSite::device(facts.snapshot, facts.topology()[port].node)
}

fn flapping_devices(facts: &Facts, breaches: &[Breach]) -> BTreeMap<FaultSite, Links> {
    let topology = facts.topology();
    let mut devices = BTreeMap::<FaultSite, Links>::new();
    for &breach in breaches {
        for end in topology.link_ends(breach.port) {
            devices.entry(device(facts, end)).or_default().push((end, breach));
        }
    }
    devices.retain(|_, links| is_device_at_fault(facts, links));
    // A device whose flapping links all lead to a larger flapping device merely goes down with that one.
    let sizes: BTreeMap<_, _> = devices.iter().map(|(site, links)| (site.clone(), links.len())).collect();
    let size_beyond = |end| topology.far_end(end).and_then(|far| sizes.get(&device(facts, far)).copied()).unwrap_or(0);
    devices.retain(|_, links| links.iter().any(|&(end, _)| size_beyond(end) <= links.len()));
    devices
}

/// Cables do not fail in step: if most of a switch's or a host's links drop, it is the device.
fn is_device_at_fault(facts: &Facts, links: &Links) -> bool {
    let topology = facts.topology();
    let node = topology[links[0].0].node;
    if links.len() > 1 && 2 * links.len() > link_count(facts, node) {
        return true;
    }
    // Of a leaf that goes, only the uplinks are seen to drop. Two alone may share a module.
    let is_uplink = |port| topology.far_end(port).is_some_and(|far| topology.node_of(far).is_switch());
    let dropping = links.iter().filter(|&&(end, _)| is_uplink(end)).count();
    dropping > 2 && topology[node].is_switch() && dropping == topology[node].slots().filter(|&it| is_uplink(it)).count()
}

fn link_count(facts: &Facts, node: NodeIndex) -> usize {
    let links = |node| facts.topology().ports_of(node).filter(|(_, port)| port.last_peer().is_some()).count();
    match facts.snapshot.hosts.host_of(node) {
        Some(host) => host.adapters.iter().map(|adapter| links(adapter.node)).sum(),
        None => links(node),
    }
}

/// The fullest record of a link's drops. Of two that are as full, ours has the more exact times.
fn drops<'a>(facts: &'a Facts, breach: Breach) -> &'a [DatedRise] {
    let series = facts.topology().link_ends(breach.port).flat_map(|end| facts.series(end));
    let of_drops = series.filter(|(signal, _)| signal.is_drop());
    let fullest = of_drops.max_by_key(|(signal, series)| (series.total(), *signal == Signal::SeenDown));
    fullest.map_or(&[], |(_, series)| series.entries())
}

fn first_drop(facts: &Facts, breach: Breach) -> Option<Timestamp> {
    drops(facts, breach).first().map(|first| first.span.to)
}

fn drop_times(facts: &Facts, breach: Breach) -> impl Iterator<Item = String> {
    drops(facts, breach).iter().map(|DatedRise { span, count, .. }| {
        let times = if *count == 1 { String::new() } else { format!(" {count} times") };
        if span.from == span.to {
            format!("Went down{times} at {}", units::utc(span.to))
        } else {
            format!("Went down{times} between {} and {}", units::utc(span.from), units::utc(span.to))
        }
    })
}

fn describe(facts: &Facts, breach: Breach, disabling: &Disabling) -> Wording {
    let topology = facts.topology();
    let mut summary = format!("went down {}", units::plural(breach.count as usize, "time"));
    if !breach.span.watched {
        summary += &format!(" {}", facts.during(breach.span));
    }
    if topology[breach.port].is_listed_down() {
        summary += "; not back";
    }
    let advice = if topology.link_ends(breach.port).all(|end| topology.node_of(end).is_switch()) {
        "Reseat the cable; if it drops again, replace it."
    } else {
        "Unless the host was restarted each time, reseat the cable; if it drops again, replace it."
    };
    Wording { disabling: disabling.advice(facts, breach.port), ..Wording::at(facts.link(breach.port), summary, advice) }
        .because(drop_times(facts, breach))
        .because(facts.rises(breach.port, &[FindingKind::Flapping, FindingKind::BadLink]))
        .because(facts.link_state(breach.port))
        .for_now(facts.errors_to_be_judged(breach.port))
}

fn whole_device(facts: &Facts, site: FaultSite, links: Links) -> Candidate {
    let topology = facts.topology();
    let (own_end, first) = links[0];
    let name = device_name(facts.snapshot, topology[own_end].node);
    let breaches = links.iter().map(|&(_, breach)| breach);
    let most_drops = breaches.clone().map(|breach| breach.count).fold(0, u64::max);
    let severity = breaches.clone().map(|breach| breach.severity).fold(first.severity, Ord::max);
    let began = breaches.clone().filter_map(|breach| first_drop(facts, breach)).min();
    let last_evidence = breaches.map(|breach| breach.latest).max();
    let covers = links.iter().map(|&(end, _)| FaultSite::link(topology, end)).collect();
    let describe = move |facts: &Facts| {
        let summary = format!("{} links went down, up to {most_drops} times each", links.len());
        let advice = "The device itself keeps restarting or resetting: check its power, its temperature and its log.";
        let ends = links.iter().flat_map(|&(end, _)| facts.topology().link_ends(end));
        let affected = facts.adapters_among(ends.map(|end| facts.topology()[end].node));
        Wording { affected, ..Wording::at(&name, summary, advice) }
            .because([format!("Links: {}", some_of(links.iter().map(|&(end, _)| facts.port(end))))])
            .because(drop_times(facts, first))
            .because(facts.rises(first.port, &[FindingKind::Flapping]))
    };
    let ends = vec![End { guid: topology.node_of(own_end).guid, port: None }];
    let candidate = Candidate::new(FindingKind::Flapping, site, ends, describe);
    Candidate {
        severity,
        weight: most_drops as f64,
        began,
        last_evidence,
        covers,
        continues_covered: true,
        ..candidate
    }
}
