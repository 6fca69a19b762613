//! What a switch loses while a link to another switch is out.

use std::cmp::Reverse;

use crate::{
    fabric::{NodeIndex, PortIndex, hosts::is_host_adapter, location::node_name},
    health::Snapshot,
};

/// `None` unless the link joins two switches.
pub fn loss(snapshot: &Snapshot, port: PortIndex) -> Option<String> {
    let topology = &snapshot.topology;
    let neighbour = |port: PortIndex| Some(topology[topology.far_end(port)?].node);
    let ends = [topology[port].node, neighbour(port)?];
    if ends[0] == ends[1] || !ends.iter().all(|&node| topology[node].is_switch()) {
        return None;
    }
    // A spine with a service host on it is in the leaves' tier, but has fewer hosts than they do.
    let height = |switch: NodeIndex| {
        let hosts = topology[switch].slots().filter_map(neighbour).filter(|&node| is_host_adapter(&topology[node]));
        (snapshot.hosts.tier(switch), Reverse(hosts.count()))
    };
    let is_level = height(ends[0]) == height(ends[1]);
    let lower = std::cmp::min_by_key(ends[0], ends[1], |&switch| height(switch));
    let is_alike = |node: NodeIndex| topology[node].is_switch() && (is_level || height(node) > height(lower));
    let alike: Vec<_> = topology[lower].slots().filter(|&port| neighbour(port).is_some_and(is_alike)).collect();
    let up = alike.iter().filter(|&&port| topology[port].is_up()).count();
    let is_bad = |end: PortIndex| {
        let mut findings = snapshot.all_findings().filter(|finding| finding.kind.calls_for_disabling(finding.severity));
        findings.any(|finding| finding.ends.contains(&topology.id(end).into()))
    };
    let is_other = |end: PortIndex| topology[end].is_up() && !topology.link_ends(port).any(|own| own == end);
    let others: Vec<_> = alike.iter().copied().filter(|&end| is_other(end)).collect();
    let with_others = match others.iter().filter(|&&end| is_bad(end)).count() {
        0 => String::new(),
        bad if bad == others.len() => "; the rest are bad too, and taking all out cuts it off".into(),
        bad => format!("; {bad} more of them should be taken out too"),
    };
    let name = node_name(topology, lower);
    let links = if is_level { "links to other switches" } else { "uplinks" };
    Some(
        match (topology[port].is_up(), up) {
            (false, _) => {
                format!("nothing more is lost; it is down, and {name} has {up} of {} {links} left", alike.len())
            }
            (true, 1) => format!("{name} loses the last of its {links}"),
            (true, _) => format!("{name} loses 1 of {up} {links}"),
        } + &with_others,
    )
}
