//! Adapters grouped into hosts, and each switch's tier.

use std::collections::{BTreeMap, VecDeque};

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Node, NodeIndex, Text, Topology, hostlist::natural_order, node::is_factory_description};
use crate::wire::link::NodeKind;

/// How an adapter's name gives its host. By default the first word is the host and the rest the adapter.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct HostRule {
    pattern: Option<Regex>,
}

/// A regular expression with a group named `host` and, if it likes, one named `adapter`.
impl TryFrom<String> for HostRule {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        let pattern = Regex::new(&pattern).map_err(|error| error.to_string())?;
        if !pattern.capture_names().any(|name| name == Some("host")) {
            return Err(r"the pattern needs a group named host, as in '^(?<host>\S+) (?<adapter>\S+)'".into());
        }
        Ok(Self { pattern: Some(pattern) })
    }
}

impl HostRule {
    /// The host and the adapter; the second may be empty.
    fn split<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        let name = name.trim();
        let (host, adapter) = match &self.pattern {
            None => name.split_once(' ').unwrap_or((name, "")),
            Some(pattern) => {
                let groups = pattern.captures(name)?;
                (groups.name("host")?.as_str(), groups.name("adapter").map_or("", |adapter| adapter.as_str()))
            }
        };
        (is_host_name(host) && !is_factory_description(name)).then_some((host, adapter.trim()))
    }

    /// The host in an adapter's name.
    pub fn host_name<'a>(&self, adapter: &'a str) -> Option<&'a str> {
        self.split(adapter).map(|(host, _)| host)
    }

    /// The mapped name wins, unless only the description tells the host from the adapter.
    pub(super) fn apply<'a>(&self, node: &'a Node) -> Option<(&'a str, &'a str)> {
        let mapped = self.split(&node.name);
        if node.name == node.description || mapped.is_some_and(|(_, adapter)| !adapter.is_empty()) {
            return mapped;
        }
        let described = self.split(&node.description);
        described.filter(|(_, adapter)| !adapter.is_empty()).or(mapped).or(described)
    }
}

/// Hosts end up in hostlists that people paste into a shell, so nothing else may pass for one.
fn is_host_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c))
        && !name.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case("localhost"))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub name: Text,
    /// In the natural order of their names, lost ones included.
    pub adapters: Vec<Adapter>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Adapter {
    pub node: NodeIndex,
    /// `mlx5_9`; its GUID where its name gives only the host.
    pub name: Text,
}

/// Holds for one topology. A node added since has no host and no tier.
#[derive(Clone, Debug, Default)]
pub struct Hosts {
    hosts: Vec<Host>,
    /// For each node, its host's position in `hosts` and its own among that host's adapters.
    positions: Vec<Option<(u32, u32)>>,
    hostless: Vec<NodeIndex>,
    tiers: Vec<Option<u8>>,
    rule: HostRule,
}

impl Hosts {
    /// A name that more adapters share is some default, not a machine.
    pub const MOST_ADAPTERS: usize = 64;

    pub fn new(topology: &Topology, rule: &HostRule) -> Self {
        let mut claims = FxHashMap::<&str, Vec<(&str, NodeIndex)>>::default();
        for (index, node) in topology.nodes().filter(|(_, node)| is_host_adapter(node)) {
            if let Some((host, adapter)) = rule.apply(node) {
                claims.entry(host).or_default().push((adapter, index));
            }
        }
        let mut hosts: Vec<Host> = claims
            .into_iter()
            .filter(|(_, claims)| is_one_machine(topology, claims))
            .map(|(name, claims)| Host::new(topology, name, &claims))
            .collect();
        hosts.sort_unstable_by(|a, b| natural_order(&a.name, &b.name));

        let mut positions = vec![None; topology.node_count()];
        for (host, Host { adapters, .. }) in (0..).zip(&hosts) {
            for (position, adapter) in (0..).zip(adapters) {
                positions[adapter.node.get()] = Some((host, position));
            }
        }
        let hostless =
            topology.nodes().filter(|(index, node)| is_host_adapter(node) && positions[index.get()].is_none());
        let hostless = hostless.map(|(index, _)| index).collect();
        Self { hosts, positions, hostless, tiers: tiers(topology), rule: rule.clone() }
    }

    /// In natural order.
    pub fn all(&self) -> &[Host] {
        &self.hosts
    }

    /// The adapters whose names give no host. SHARP nodes are not among them.
    pub fn hostless(&self) -> &[NodeIndex] {
        &self.hostless
    }

    pub fn host_of(&self, node: NodeIndex) -> Option<&Host> {
        self.host_and_adapter(node).map(|(host, _)| host)
    }

    /// `mlx5_9`, for an adapter that has a host.
    pub fn adapter_name(&self, node: NodeIndex) -> Option<&Text> {
        self.host_and_adapter(node).map(|(_, adapter)| &adapter.name)
    }

    /// A switch's distance in links from the nearest adapter: 1 for a leaf.
    pub fn tier(&self, node: NodeIndex) -> Option<u8> {
        *self.tiers.get(node.get())?
    }

    pub fn rule(&self) -> &HostRule {
        &self.rule
    }

    fn host_and_adapter(&self, node: NodeIndex) -> Option<(&Host, &Adapter)> {
        let (host, adapter) = (*self.positions.get(node.get())?)?;
        let host = &self.hosts[host as usize];
        Some((host, &host.adapters[adapter as usize]))
    }
}

impl Host {
    fn new(topology: &Topology, name: &str, claims: &[(&str, NodeIndex)]) -> Self {
        let adapter = |&(name, node): &(&str, NodeIndex)| Adapter {
            node,
            name: if name.is_empty() { topology[node].guid.to_string().into() } else { name.into() },
        };
        let mut adapters: Vec<_> = claims.iter().map(adapter).collect();
        adapters.sort_by(|a, b| natural_order(&a.name, &b.name));
        Self { name: name.into(), adapters }
    }

    /// Its name without the numbers, which `gpu-0469` shares with `gpu-0012` and not with `login-01`.
    pub fn family(&self) -> String {
        self.name.replace(|c: char| c.is_ascii_digit(), "").to_lowercase()
    }

    /// The same for hosts that are alike: their family, and their adapters' model.
    pub fn role(&self, topology: &Topology) -> (String, Option<u16>) {
        (self.family(), self.adapters.iter().map(|adapter| topology[adapter.node].device_id).max())
    }

    /// An adapter whose link was seen to go down counts, unless its switch port now leads elsewhere.
    pub fn cabled_adapters(&self, topology: &Topology) -> usize {
        let is_cabled = |node| topology.ports_of(node).any(|(port, _)| topology.far_end(port).is_some());
        self.adapters.iter().filter(|adapter| is_cabled(adapter.node)).count()
    }
}

/// The usual value among `(value, count)` tallies, which at least two and at least half must have.
/// With it come its count and the count of all.
pub fn norm<T: Ord>(tallies: impl IntoIterator<Item = (T, usize)>) -> Option<(T, usize, usize)> {
    let mut counts = BTreeMap::<T, usize>::new();
    for (value, count) in tallies {
        *counts.entry(value).or_default() += count;
    }
    let all = counts.values().sum();
    let (value, count) = counts.into_iter().max_by_key(|(_, count)| *count)?;
    if count >= 2 && 2 * count >= all { Some((value, count, all)) } else { None }
}

/// A channel adapter in a machine, as opposed to a switch, a router or a SHARP node.
pub fn is_host_adapter(node: &Node) -> bool {
    node.kind == NodeKind::Ca && !node.is_aggregation_node()
}

/// A managed switch's host name: `leaf7` of `MF0;leaf7:MQM8700/U1`. Any other name is given back whole.
pub fn short_name(name: &str) -> &str {
    let managed = name.split_once(';').and_then(|(_, rest)| rest.split_once(':'));
    managed.map_or(name, |(short, _)| short).trim()
}

/// `gpu01 mlx5_0` of `gpu01.example.com mlx5_0`. A name with no domain, such as `10.0.0.1`, is given back whole.
pub fn without_domain(name: &str) -> String {
    let (host, rest) = name.split_at(name.find(' ').unwrap_or(name.len()));
    match host.split_once('.') {
        Some((short, domain)) if domain.starts_with(char::is_alphabetic) && is_host_name(domain) => {
            format!("{short}{rest}")
        }
        _ => name.to_owned(),
    }
}

/// Machines fresh from one image are all called `ubuntu mlx5_0`, so many repeated adapter names mean several machines.
fn is_one_machine(topology: &Topology, claims: &[(&str, NodeIndex)]) -> bool {
    let present = || claims.iter().filter(|&&(_, node)| topology[node].lost.is_none());
    let named = || present().map(|&(adapter, _)| adapter).filter(|adapter| !adapter.is_empty());
    let copies = named().count() - named().collect::<FxHashSet<_>>().len();
    present().count() <= Hosts::MOST_ADAPTERS && (copies == 0 || 2 * copies < named().count())
}

/// Links that are down count, so that a failure moves no switch to another tier.
fn tiers(topology: &Topology) -> Vec<Option<u8>> {
    let mut tiers = vec![None; topology.node_count()];
    let mut queue: VecDeque<(NodeIndex, u8)> =
        topology.nodes().filter(|(_, node)| is_host_adapter(node)).map(|(index, _)| (index, 0)).collect();
    while let Some((node, distance)) = queue.pop_front() {
        for far in topology.ports_of(node).filter_map(|(_, port)| port.last_peer()) {
            let (neighbour, tier) = (topology[far].node, distance.saturating_add(1));
            if topology[neighbour].is_switch() && tiers[neighbour.get()].is_none() {
                tiers[neighbour.get()] = Some(tier);
                queue.push_back((neighbour, tier));
            }
        }
    }
    tiers
}

#[cfg(test)]
pub mod fixture;

#[cfg(test)]
mod tests {
    use super::{fixture::*, *};
    use crate::fabric::Now;

    fn grouped(topology: &Topology, rule: &HostRule) -> Vec<String> {
        let line = |host: &Host| {
            let adapters: Vec<_> = host.adapters.iter().map(|adapter| adapter.name.as_str()).collect();
            format!("{}: {}", host.name, adapters.join(" "))
        };
        Hosts::new(topology, rule).all().iter().map(line).collect()
    }

    fn adapters(names: &[&str]) -> Topology {
        let mut topology = Topology::default();
        names.iter().for_each(|name| _ = add(&mut topology, name, NodeKind::Ca, 1));
        topology
    }

    #[test]
    fn hosts_and_adapters_come_in_natural_order() {
        let topology = adapters(&["gpu10 mlx5_10", "gpu10  mlx5_9 ", "gpu9 HCA-1", "login"]);
        let expected = ["gpu9: HCA-1", "gpu10: mlx5_9 mlx5_10", "login: 0x0000000000000004"];
        assert_eq!(grouped(&topology, &HostRule::default()), expected);
    }

    #[test]
    fn defaults_and_unsafe_names_make_no_host() {
        let mut names = vec!["MT4129 ConnectX7   Mellanox Technologies", "localhost HCA-1", "", "$(reboot) mlx5_0"];
        names.extend(["ubuntu mlx5_0", "ubuntu mlx5_0"]);
        names.extend(["node"; Hosts::MOST_ADAPTERS + 1]);
        let mut topology = adapters(&names);
        let sharp = add(&mut topology, "an1 sharp", NodeKind::Ca, 1);
        topology[sharp].device_id = 0xcf09;
        let hosts = Hosts::new(&topology, &HostRule::default());
        assert_eq!((hosts.all(), hosts.hostless().len()), (&[][..], names.len()));
    }

    #[test]
    fn a_replaced_adapter_stays_with_its_host() {
        let mut topology = adapters(&["n1 mlx5_0", "n1 mlx5_0"]);
        topology[NodeIndex(0)].lost = Some(Now::default());
        assert_eq!(grouped(&topology, &HostRule::default()), ["n1: mlx5_0 mlx5_0"]);
    }

    #[test]
    fn a_mapped_name_wins_where_it_says_as_much() {
        let mut topology = adapters(&["MT4123 ConnectX6   Mellanox Technologies", "old mlx5_1", "n1 mlx5_2"]);
        for (node, mapped) in (0..).zip(["n1 mlx5_0", "n1 mlx5_1", "n1-ib2"]) {
            topology[NodeIndex(node)].name = mapped.into();
        }
        assert_eq!(grouped(&topology, &HostRule::default()), ["n1: mlx5_0 mlx5_1 mlx5_2"]);
    }

    #[test]
    fn the_rule_can_be_a_pattern() {
        let rule = HostRule::try_from(r"^(?<adapter>ib\d)@(?<host>\w+)".to_owned()).unwrap();
        assert_eq!(grouped(&adapters(&["ib1@n1", "ib0@n1", "n2 mlx5_0"]), &rule), ["n1: ib0 ib1"]);
        assert!(HostRule::try_from(r"(\w+)".to_owned()).unwrap_err().contains("group named host"));
    }

    #[test]
    fn tiers_survive_links_going_down() {
        let mut topology = two_leaves();
        for (near, _) in topology.links().collect::<Vec<_>>() {
            topology.disconnect(near);
        }
        let hosts = Hosts::new(&topology, &HostRule::default());
        let tiers = ["leaf0", "leaf1", "spine", "gpu0"].map(|name| hosts.tier(topology.find_node(name).unwrap()));
        assert_eq!(tiers, [Some(1), Some(1), Some(2), None]);
    }
}
