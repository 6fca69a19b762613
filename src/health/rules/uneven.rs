//! A leaf with fewer uplinks than its like, or a host with fewer adapters. Needs no baseline.
//!
//! A link that we saw go down still counts here: it has a finding of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::{candidate::Candidate, facts::Facts};
use crate::{
    fabric::{
        NodeIndex, Text, Topology, hostlist,
        hosts::{Host, is_host_adapter, norm},
        location::node_name,
    },
    health::{
        FindingKind,
        finding::site::FaultSite,
        wording::{Wording, node_list, port_name, some_of},
    },
    units,
    wire::PortNumber,
};

/// From this many hosts that lack the same adapters, the cause is a switch or a setting that they share.
const COMMON_CAUSE: usize = 4;

/// `having` of `all` like leaves or hosts have `number` uplinks or adapters.
#[derive(Clone, Copy)]
struct Usual {
    number: usize,
    having: usize,
    all: usize,
}

impl Usual {
    fn among(numbers: impl IntoIterator<Item = (usize, usize)>) -> Option<Self> {
        norm(numbers).map(|(number, having, all)| Self { number, having, all })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    adapters: usize,
    uplinks: usize,
}

/// For each port that like leaves use as an uplink, the switches that it leads to on them.
type UplinkPorts = BTreeMap<PortNumber, BTreeSet<Text>>;

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let all = leaves(facts).into_iter().chain(hosts(facts));
    // A new host's adapters come up one by one.
    all.map(|candidate| Candidate { delay: facts.thresholds.settle, ..candidate }).collect()
}

/// A node's ports and the nodes at their far ends, on links that are down too. A cable with any plane counts on each chip.
fn links(topology: &Topology, node: NodeIndex) -> impl Iterator<Item = (PortNumber, NodeIndex)> + Clone {
    let cables = topology.ports_of(node).filter(|&(index, _)| !topology.is_inside_switch(index));
    cables.filter_map(|(index, port)| {
        Some((port.number, topology[topology.far_end(topology.leading_plane(index))?].node))
    })
}

fn adapters(topology: &Topology, leaf: NodeIndex) -> impl Iterator<Item = NodeIndex> + Clone {
    links(topology, leaf).map(|(_, far)| far).filter(|&far| is_host_adapter(&topology[far]))
}

fn uplinks(topology: &Topology, leaf: NodeIndex) -> impl Iterator<Item = (PortNumber, NodeIndex)> {
    links(topology, leaf).filter(move |&(_, far)| far != leaf && topology[far].is_switch())
}

fn leaves(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    // By model and the family of their hosts, then by shape.
    let mut roles = BTreeMap::<_, BTreeMap<Shape, Vec<NodeIndex>>>::new();
    for (leaf, node) in topology.nodes().filter(|(_, node)| node.is_switch() && node.lost.is_none()) {
        // The first chip of a switch stands for all.
        if topology.chips(leaf).first().is_some_and(|&first| first != leaf) {
            continue;
        }
        let hosts = adapters(topology, leaf).filter_map(|far| facts.snapshot.hosts.host_of(far));
        let family = norm(hosts.map(|host| (host.family(), 1))).map(|(family, ..)| family);
        let shape = Shape { adapters: adapters(topology, leaf).count(), uplinks: uplinks(topology, leaf).count() };
        roles.entry((node.vendor_id, node.device_id, family)).or_default().entry(shape).or_default().push(leaf);
    }
    // A link to something that has never answered may be an uplink.
    let unexplored =
        |leaf| topology.ports_of(leaf).filter(|(_, port)| port.is_unseen() && port.changed.is_none()).count();
    let mut candidates = Vec::new();
    for shapes in roles.values() {
        for (shape, leaves) in shapes.iter().filter(|(shape, _)| shape.adapters > 0) {
            let sizes = shape.adapters.div_ceil(2)..=2 * shape.adapters;
            let like = shapes.iter().filter(|(other, _)| sizes.contains(&other.adapters));
            let usual = Usual::among(like.clone().map(|(other, leaves)| (other.uplinks, leaves.len())));
            let Some(usual) = usual.filter(|usual| shape.uplinks < usual.number) else { continue };
            let complete = like.filter(|(other, _)| other.uplinks == usual.number).flat_map(|(_, leaves)| leaves);
            let ports = uplink_ports(topology, &complete.copied().collect::<Vec<_>>());
            for &leaf in leaves.iter().filter(|&&leaf| shape.uplinks + unexplored(leaf) < usual.number) {
                candidates.push(short_leaf(facts, leaf, shape.uplinks, usual, &ports));
            }
        }
    }
    candidates
}

/// The ports that are uplinks on at least half of these leaves.
fn uplink_ports(topology: &Topology, leaves: &[NodeIndex]) -> UplinkPorts {
    let mut ports = BTreeMap::<PortNumber, Vec<NodeIndex>>::new();
    for (number, far) in leaves.iter().flat_map(|&leaf| uplinks(topology, leaf)) {
        ports.entry(number).or_default().push(far);
    }
    ports.retain(|_, far| 2 * far.len() >= leaves.len());
    ports
        .into_iter()
        .map(|(number, far)| (number, far.into_iter().map(|it| node_name(topology, it)).collect()))
        .collect()
}

fn short_leaf(facts: &Facts, leaf: NodeIndex, have: usize, usual: Usual, ports: &UplinkPorts) -> Candidate {
    let topology = facts.topology();
    let down_port = |(&number, far): (&PortNumber, &BTreeSet<Text>)| {
        let port = topology[leaf].port(number)?;
        let far = some_of(far.iter().map(Text::to_string));
        let is_empty = !topology[port].is_up() && topology.far_end(port).is_none();
        if !is_empty {
            return None;
        }
        Some(format!("{} is down; on the others that port leads to {far}", port_name(topology, port)))
    };
    let down: Vec<_> = ports.iter().filter_map(down_port).collect();
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let advice = if down.is_empty() {
            "Its hosts share less bandwidth than the others. Compare its cabling with the plan."
        } else {
            "Its hosts share less bandwidth than the others. Check the cables of the ports that are down."
        };
        let adapters: Vec<_> = adapters(topology, leaf).collect();
        Wording::at(facts.node(leaf), format!("{have} of {} uplinks", usual.number), advice)
            .because(down.clone())
            .because([format!("{} of {} leaves like it have {}", usual.having, usual.all, usual.number)])
            .because([format!("It serves {}", node_list(topology, &facts.snapshot.hosts, &adapters))])
    };
    let weight = 1.0 - have as f64 / usual.number as f64;
    Candidate { weight, ..Candidate::node(FindingKind::Uneven, topology[leaf].guid, describe) }
}

fn hosts(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let mut roles = BTreeMap::<_, Vec<(&Host, usize)>>::new();
    for host in facts.snapshot.hosts.all() {
        roles.entry(host.role(topology)).or_default().push((host, host.cabled_adapters(topology)));
    }
    let names = |host: &Host| host.adapters.iter().map(|adapter| adapter.name.clone()).collect::<Vec<_>>();
    let mut candidates = Vec::new();
    for like in roles.values() {
        let Some(usual) = Usual::among(like.iter().map(|&(_, count)| (count, 1))) else { continue };
        // With a quarter of the adapters or fewer it is another kind of machine.
        let short: Vec<_> =
            like.iter().filter(|&&(_, count)| count < usual.number && 4 * count > usual.number).collect();
        if short.is_empty() {
            continue;
        }
        let usual_names =
            norm(like.iter().map(|(host, _)| (names(host), 1))).map(|(names, ..)| names).unwrap_or_default();
        let mut lacking = BTreeMap::<(usize, Vec<Text>), Vec<Host>>::new();
        for &(host, count) in short {
            let own = names(host);
            let absent = usual_names.iter().filter(|name| !own.contains(name)).cloned().collect();
            lacking.entry((count, absent)).or_default().push(host.clone());
        }
        for ((count, absent), hosts) in lacking {
            let together = if hosts.len() >= COMMON_CAUSE { hosts.len() } else { 1 };
            candidates.extend(hosts.chunks(together).map(|hosts| short_hosts(hosts.to_vec(), count, &absent, usual)));
        }
    }
    candidates
}

/// The finding has no ends: every adapter and cable of these hosts that we can see is healthy.
fn short_hosts(hosts: Vec<Host>, have: usize, absent: &[Text], usual: Usual) -> Candidate {
    let absent = absent.iter().map(Text::as_str).collect::<Vec<_>>().join(", ");
    let site = FaultSite::Host(hosts[0].name.clone());
    let describe = move |facts: &Facts| {
        let advice = if hosts.len() > 1 {
            "So many hosts that lack the same adapter share a cause: look for a switch that is off."
        } else {
            "Run ibstat on the host: an adapter that is down has a cable to check, one that is not listed a PCIe slot."
        };
        let adapters = hosts.iter().flat_map(|host| &host.adapters);
        let affected = adapters.map(|adapter| facts.topology()[adapter.node].guid).collect();
        let names = hostlist::fold(hosts.iter().map(|host| host.name.as_str()));
        let mut summary = format!("{have} of {} adapters up", usual.number);
        if !absent.is_empty() {
            summary += &format!(", without {absent}");
        }
        let mut wording = Wording::at(&names, summary, advice)
            .because([format!("{} of {} hosts like it have {}", usual.having, usual.all, usual.number)]);
        let nameless = facts.snapshot.hosts.hostless().len();
        if nameless > 0 {
            let others = units::plural(nameless, "adapter");
            wording.evidence.push(format!("It may be up without its host's name, as {others} on this fabric"));
        }
        Wording { affected, hosts: Some(names), ..wording }
    };
    let weight = 1.0 - have as f64 / usual.number as f64;
    Candidate { weight, ..Candidate::new(FindingKind::Uneven, site, Vec::new(), describe) }
}
