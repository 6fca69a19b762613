//! An adapter that hangs on another rail's leaf. In a cluster that is cabled by rail, a leaf's adapters have one name.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    candidate::{Candidate, link_ends},
    facts::Facts,
};
use crate::{
    fabric::{NodeIndex, PortIndex, Text, Topology, hostlist, hosts::norm},
    health::{
        FindingKind,
        finding::site::FaultSite,
        wording::{Wording, port_name, some_of},
    },
};

/// A host with fewer adapters is not cabled by rail.
const FEWEST_ADAPTERS: usize = 4;
const OR_THE_NAMES: &str =
    "If the cables are right, the adapters' names are wrong: compare them with their PCI addresses.";

/// An adapter's cable.
#[derive(Clone)]
struct Plug {
    host: Text,
    name: Text,
    port: PortIndex,
    switch_port: PortIndex,
    leaf: NodeIndex,
}

#[derive(Clone)]
struct Misplaced {
    plug: Plug,
    /// The name of the others on its leaf, and how many have it.
    rail: (Text, usize),
    /// The leaf to which its host's neighbours have cabled their adapters of its name.
    home: Option<NodeIndex>,
}

impl Misplaced {
    fn is_exchanged_with(&self, other: &Self) -> bool {
        let takes_place_of =
            |a: &Self, b: &Self| a.rail.0 == b.plug.name && (a.plug.host == b.plug.host || b.home == Some(a.plug.leaf));
        takes_place_of(self, other) && takes_place_of(other, self)
    }
}

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    // A plan knows better where each cable belongs.
    if facts.snapshot.plan.is_some() {
        return Vec::new();
    }
    let mut groups = misplaced_by_host(facts);
    // A baseline has a finding of its own for a cable that has moved.
    if let Some(baseline) = &facts.snapshot.baseline {
        for group in &mut groups {
            group.retain(|it| moved_from(facts.topology(), &baseline.topology, &it.plug).is_none());
        }
    }
    join_exchanged(&mut groups);
    groups.retain(|group| !group.is_empty());
    let candidate = |group: Vec<Misplaced>| {
        let ends = group.iter().flat_map(|it| link_ends(facts.topology(), it.plug.port)).collect();
        let site = FaultSite::Host(group[0].plug.host.clone());
        let candidate = Candidate::new(FindingKind::Rail, site, ends, move |facts| describe(facts, &group));
        // Two plugs are not exchanged in one moment, and a host that boots names its adapters one by one.
        Candidate { delay: facts.thresholds.settle, ..candidate }
    };
    groups.into_iter().map(candidate).collect()
}

/// Of each host that may be cabled by rail. A link that is down counts, so that a reboot changes nothing.
fn plugs_by_host(facts: &Facts) -> Vec<Vec<Plug>> {
    let topology = facts.topology();
    let mut hosts = Vec::new();
    for host in facts.snapshot.hosts.all().iter().filter(|host| host.adapters.len() >= FEWEST_ADAPTERS) {
        let mut plugs = Vec::new();
        for adapter in &host.adapters {
            for (port, _) in topology.ports_of(adapter.node).filter(|&(port, _)| topology.leading_plane(port) == port) {
                let Some(switch_port) = topology.far_end(port).filter(|&far| topology.node_of(far).is_switch()) else {
                    continue;
                };
                let chip = topology[switch_port].node;
                let leaf = topology.chips(chip).first().copied().unwrap_or(chip);
                plugs.push(Plug { host: host.name.clone(), name: adapter.name.clone(), port, switch_port, leaf });
            }
        }
        hosts.push(plugs);
    }
    hosts
}

fn misplaced_by_host(facts: &Facts) -> Vec<Vec<Misplaced>> {
    let hosts = plugs_by_host(facts);
    let mut leaves = FxHashMap::<NodeIndex, Vec<(&Text, &[Plug])>>::default();
    for plugs in &hosts {
        for plug in plugs {
            leaves.entry(plug.leaf).or_default().push((&plug.name, plugs));
        }
    }
    let mut rails = FxHashMap::default();
    for (&leaf, adapters) in &leaves {
        if let Some((name, having, all)) = norm(adapters.iter().map(|&(name, _)| (name, 1)))
            && 4 * having >= 3 * all
        {
            rails.insert(leaf, (name, having));
        }
    }
    let rail_names: FxHashSet<_> = rails.values().map(|&(name, _)| name).collect();
    let home = |plugs: &[Plug], name: &Text| {
        let right = plugs.iter().find(|plug| rails.get(&plug.leaf).is_some_and(|&(rail, _)| *rail == plug.name))?;
        let namesakes = leaves[&right.leaf].iter().flat_map(|&(_, plugs)| plugs).filter(|plug| plug.name == *name);
        norm(namesakes.map(|plug| (plug.leaf, 1))).map(|(leaf, ..)| leaf)
    };
    let mut groups = Vec::new();
    for plugs in &hosts {
        let mut group = Vec::new();
        for plug in plugs {
            // A name that no rail has is another way of naming, or an adapter for storage.
            if let Some(&(rail, having)) = rails.get(&plug.leaf)
                && *rail != plug.name
                && rail_names.contains(&plug.name)
            {
                group.push(Misplaced {
                    plug: plug.clone(),
                    rail: (rail.clone(), having),
                    home: home(plugs, &plug.name),
                });
            }
        }
        if !group.is_empty() {
            groups.push(group);
        }
    }
    groups
}

/// Makes one group of two hosts that each have one adapter in the other's place.
fn join_exchanged(groups: &mut [Vec<Misplaced>]) {
    let mut waiting = BTreeMap::new();
    for index in 0..groups.len() {
        let [Misplaced { plug, home: Some(home), .. }] = &groups[index][..] else { continue };
        match waiting.remove(&(*home, plug.leaf)) {
            Some(partner) => {
                let later = std::mem::take(&mut groups[index]);
                Vec::extend(&mut groups[partner], later);
            }
            None => _ = waiting.insert((plug.leaf, *home), index),
        }
    }
}

/// The switch port of `earlier` that the adapter was on, if that was another.
fn moved_from(topology: &Topology, earlier: &Topology, plug: &Plug) -> Option<PortIndex> {
    let before = earlier[earlier.port_index(topology.id(plug.port))?].peer?;
    if earlier.id(before) == topology.id(plug.switch_port) { None } else { Some(before) }
}

fn describe(facts: &Facts, group: &[Misplaced]) -> Wording {
    let topology = facts.topology();
    let hosts = hostlist::fold(group.iter().map(|it| it.plug.host.as_str()));
    let is_one_host = group.iter().all(|it| it.plug.host == group[0].plug.host);
    let name =
        |it: &Misplaced| if is_one_host { it.plug.name.to_string() } else { facts.node_of(it.plug.port).to_string() };
    let socket = |it: &Misplaced| port_name(topology, it.plug.switch_port);
    let (summary, remedy) = match group {
        [a, b] if a.is_exchanged_with(b) => (
            format!("{} and {} are exchanged, each on the other's rail", name(a), name(b)),
            format!("Swap the plugs in {} and {}.", facts.port(a.plug.port), facts.port(b.plug.port)),
        ),
        [one] => {
            let home = one.home.map_or("a leaf of its own rail".into(), |leaf| facts.node(leaf));
            (
                format!("{} is on the rail of {}", name(one), one.rail.0),
                format!("Move the plug in {} to {home}.", socket(one)),
            )
        }
        _ => (
            format!("{} are on other rails than their own", some_of(group.iter().map(name))),
            "Move each cable to the leaf of its rail.".into(),
        ),
    };
    let mut wording = Wording::at(&hosts, summary, format!("{remedy} {OR_THE_NAMES}"));
    for it in group {
        let (rail, having) = &it.rail;
        let mut line = format!("{} is on {}, among {having} named {rail}", name(it), socket(it));
        if let Some(home) = it.home {
            line += &format!("; its like are on {}", facts.node(home));
        }
        if let Some(earlier) = &facts.snapshot.earlier
            && let Some(before) = moved_from(topology, &earlier.topology, &it.plug)
        {
            line += &format!("; at the last look it was on {}", port_name(&earlier.topology, before));
        }
        wording.evidence.push(line);
    }
    Wording { hosts: Some(hosts), ..wording }
}
