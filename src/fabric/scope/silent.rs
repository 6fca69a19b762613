//! Links whose far end has never said what it is, and which of them may serve the hosts in a scope.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::fabric::{
    NodeIndex, Port, PortIndex, Topology,
    hosts::{Host, Hosts, norm},
};

type Switches = FxHashSet<NodeIndex>;

fn is_silent(port: &Port) -> bool {
    port.is_up() && port.last_peer().is_none()
}

/// The ports that may lead to a further adapter of a `named` host, or be an uplink of one of its `leaves`.
pub fn doubtful_ports(topology: &Topology, hosts: &Hosts, named: &[NodeIndex], leaves: &Switches) -> Vec<PortIndex> {
    let mut ports: Vec<_> = topology.ports().filter(|(_, port)| is_silent(port)).map(|(index, _)| index).collect();
    if !ports.is_empty() {
        let switches = switches_to_search(topology, hosts, named);
        ports.retain(|&port| switches.contains(&topology[port].node));
        ports.extend(leaves.iter().flat_map(|&leaf| beside_uplinks(topology, leaf)));
    }
    ports
}

/// The switches where a silent port may be an adapter of a `named` host.
fn switches_to_search(topology: &Topology, hosts: &Hosts, named: &[NodeIndex]) -> Switches {
    let neighbours = |node| topology.ports_of(node).filter_map(|(_, port)| Some(topology[port.last_peer()?].node));
    let leaves_of = |host: &Host| host.adapters.iter().flat_map(|adapter| neighbours(adapter.node)).collect::<Vec<_>>();
    let named: FxHashSet<_> = named.iter().collect();
    let is_named = |host: &Host| host.adapters.iter().any(|adapter| named.contains(&adapter.node));
    let mut roles = FxHashMap::<_, Vec<(&Host, usize)>>::default();
    for host in hosts.all() {
        roles.entry(host.role(topology)).or_default().push((host, host.cabled_adapters(topology)));
    }

    let mut switches = Switches::default();
    let mut leaves_of_incomplete_hosts = Switches::default();
    let most_on_a_leaf = topology.nodes().map(|(_, node)| usize::from(node.port_count)).max().unwrap_or(0);
    let mut may_lack_a_leaf = false;
    for alike in roles.values() {
        let counts = alike.iter().map(|&(_, count)| count);
        let usual = norm(counts.clone().map(|count| (count, 1))).map(|(usual, ..)| usual).or(counts.max());
        // If one leaf could serve all the hosts that set the norm, they may all lack their adapter on it.
        let is_norm_doubtful = alike.iter().filter(|&&(_, count)| Some(count) == usual).count() <= most_on_a_leaf;
        for &(host, count) in alike.iter().filter(|(host, _)| is_named(host)) {
            may_lack_a_leaf |= is_norm_doubtful || Some(count) < usual;
            if alike.len() == 1 {
                // No other host shows how many adapters this one should have.
                switches.extend(leaves_of(host));
            } else if Some(count) < usual {
                leaves_of_incomplete_hosts.extend(leaves_of(host));
            }
        }
    }
    // A missing adapter is likely on a leaf that the neighbouring hosts use.
    let neighbouring_adapters = leaves_of_incomplete_hosts.iter().flat_map(|&leaf| neighbours(leaf));
    switches.extend(neighbouring_adapters.filter_map(|node| hosts.host_of(node)).flat_map(leaves_of));
    if may_lack_a_leaf {
        // A whole leaf that is silent shows on the spines.
        switches.extend(topology.nodes().map(|(node, _)| node).filter(|&node| hosts.tier(node) > Some(1)));
    }
    switches
}

/// Uplinks are cabled side by side, so silent ports next to one are taken for more of them.
fn beside_uplinks(topology: &Topology, leaf: NodeIndex) -> Vec<PortIndex> {
    let is_uplink = |port: &Port| port.last_peer().is_some_and(|far| topology.node_of(far).is_switch());
    let ports: Vec<_> = topology.ports_of(leaf).collect();
    let rows = ports.split(|(_, port)| !is_silent(port) && !is_uplink(port));
    rows.filter(|row| row.iter().any(|(_, port)| is_uplink(port))).flatten().map(|&(index, _)| index).collect()
}
