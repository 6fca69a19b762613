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

fn switches_to_search(topology: &Topology, hosts: &Hosts, named: &[NodeIndex]) -> Switches {
    let neighbours = |node| topology.ports_of(node).filter_map(|(_, port)| Some(topology[port.last_peer()?].node));
    let leaves_of = |host: &Host| host.adapters.iter().flat_map(|adapter| neighbours(adapter.node)).collect::<Vec<_>>();
    let named: FxHashSet<_> = named.iter().collect();
    let mut roles = FxHashMap::<_, Vec<(&Host, usize)>>::default();
    for host in hosts.all() {
        roles.entry(host.role(topology)).or_default().push((host, host.cabled_adapters(topology)));
    }
    let (mut of_lone, mut of_short) = (Switches::default(), Switches::default());
    for like in roles.values() {
        let counts = like.iter().map(|&(_, count)| count);
        let usual = norm(counts.clone().map(|count| (count, 1))).map(|(usual, ..)| usual).or(counts.max());
        for &(host, count) in like.iter().filter(|(host, _)| host.adapters.iter().any(|it| named.contains(&it.node))) {
            if like.len() == 1 {
                of_lone.extend(leaves_of(host));
            } else if Some(count) < usual {
                of_short.extend(leaves_of(host));
            }
        }
    }
    // The adapter that a host lacks is where its neighbours have theirs, unless that leaf is itself what is silent.
    let mates = of_short.iter().flat_map(|&leaf| neighbours(leaf)).filter_map(|node| hosts.host_of(node));
    let spines = topology.nodes().map(|(node, _)| node).filter(|&node| hosts.tier(node) > Some(1));
    mates.flat_map(leaves_of).chain(spines.filter(|_| !of_short.is_empty())).chain(of_lone).collect()
}

/// Uplinks are cabled side by side, so silent ports next to one are taken for more of them.
fn beside_uplinks(topology: &Topology, leaf: NodeIndex) -> Vec<PortIndex> {
    let is_uplink = |port: &Port| port.last_peer().is_some_and(|far| topology.node_of(far).is_switch());
    let ports: Vec<_> = topology.ports_of(leaf).collect();
    let rows = ports.split(|(_, port)| !is_silent(port) && !is_uplink(port));
    rows.filter(|row| row.iter().any(|(_, port)| is_uplink(port))).flatten().map(|&(index, _)| index).collect()
}
