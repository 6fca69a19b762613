//! Which nodes a pass is about.

use super::args::{Args, Route};
use crate::{
    cli::Failure,
    fabric::{NodeIndex, PortId, ReadStatus, Topology},
    health::Snapshot,
    report::errors::NodePorts,
    wire::{Guid, link::NodeKind},
};

/// Switches first, then by name.
pub fn choose(args: &Args, snapshot: &Snapshot) -> Result<Vec<NodePorts>, Failure> {
    let topology = &snapshot.topology;
    let mut nodes = match (args.port_guid, &args.route) {
        (Some(guid), _) => vec![with_guid(topology, guid)?],
        (_, Some(route)) => vec![at_end_of(route, snapshot)?],
        _ => snapshot.nodes().map(|(index, _)| index).collect(),
    };
    let kinds = [(args.switch, NodeKind::Switch), (args.ca, NodeKind::Ca), (args.router, NodeKind::Router)];
    if kinds.iter().any(|&(wanted, _)| wanted) {
        nodes.retain(|&node| kinds.contains(&(true, topology[node].kind)));
    }
    nodes.sort_by_key(|&node| (!topology[node].is_switch(), &topology[node].name, topology[node].guid));
    let in_scope = |target: NodePorts| {
        let named = snapshot.scope.as_ref().is_none_or(|scope| scope.names_node(target.node));
        NodePorts {
            ports: target.ports.into_iter().filter(|&port| named || snapshot.in_scope(port)).collect(),
            ..target
        }
    };
    Ok(nodes.into_iter().map(|node| in_scope(NodePorts::whole(topology, node))).collect())
}

pub fn port_ids(snapshot: &Snapshot, targets: &[NodePorts], keep: impl Fn(ReadStatus) -> bool) -> Vec<PortId> {
    let ports = targets.iter().flat_map(|target| &target.ports);
    ports.filter(|&&port| keep(snapshot.readings[port].status)).map(|&port| snapshot.topology.id(port)).collect()
}

fn with_guid(topology: &Topology, guid: Guid) -> Result<NodeIndex, Failure> {
    let node = topology.port_with_guid(guid).map(|port| topology[port].node).or_else(|| topology.node_index(guid));
    node.ok_or_else(|| match topology.ports().find(|(_, port)| port.is_unseen()) {
        None => Failure::refused(format_args!("no port on this fabric has the GUID {guid}")),
        Some((port, _)) => Failure::unreadable(format_args!(
            "no port that answers has the GUID {guid}; it may be behind {}",
            topology.port_title(port)
        )),
    })
}

fn at_end_of(route: &Route, snapshot: &Snapshot) -> Result<NodeIndex, Failure> {
    let topology = &snapshot.topology;
    let start = snapshot.origin.local_port.and_then(|id| topology.node_index(id.guid));
    let start = start.ok_or_else(|| Failure::unreadable("our own port did not answer, so no route can be followed"))?;
    route.0.iter().enumerate().try_fold(start, |index, (hop, &exit)| {
        let node = &topology[index];
        let dead_end = |why: &str| format!("the route ends at {}: port {exit} {why}", node.title());
        if hop > 0 && !node.is_switch() {
            return Err(Failure::refused(dead_end("cannot be taken, since only switches forward")));
        }
        let port = node.port(exit).map(|port| &topology[port]).filter(|port| port.listed);
        let port = port.ok_or_else(|| Failure::refused(dead_end("is not on this fabric")))?;
        let silent = || Failure::unreadable(dead_end(if port.is_up() { "leads to no answer" } else { "is down" }));
        port.peer.map(|peer| topology[peer].node).ok_or_else(silent)
    })
}
