//! Which nodes a pass is about, and which of them it could not read.

use super::args::{Args, Route};
use crate::{
    cli::Failure,
    fabric::{NodeIndex, Observation, Port, PortId, PortIndex, ReadStatus, Topology},
    health::Snapshot,
    report::errors::Target,
    units::plural,
    wire::{Guid, PortState, link::NodeKind},
};

/// Switches first, then by name.
pub fn choose(args: &Args, snapshot: &Snapshot) -> Result<Vec<Target>, Failure> {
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
    let in_scope = |target: Target| {
        let named = snapshot.scope.as_ref().is_none_or(|scope| scope.names_node(target.node));
        Target { ports: target.ports.into_iter().filter(|&port| named || snapshot.in_scope(port)).collect(), ..target }
    };
    Ok(nodes.into_iter().map(|node| in_scope(Target::whole(topology, node))).collect())
}

pub fn port_ids(snapshot: &Snapshot, targets: &[Target], keep: impl Fn(ReadStatus) -> bool) -> Vec<PortId> {
    let ports = targets.iter().flat_map(|target| &target.ports);
    ports.filter(|&&port| keep(snapshot.readings[port].status)).map(|&port| snapshot.topology.id(port)).collect()
}

/// One line for each node with ports that gave no counters.
pub fn unread(snapshot: &Snapshot, targets: &[Target]) -> Vec<String> {
    let Observation { topology, readings, .. } = &snapshot.observed;
    let line = |target: &Target| {
        let missing: Vec<_> = target.ports.iter().filter(|&&port| is_unread(snapshot, port)).collect();
        let cause = match readings[**missing.first()?].status {
            ReadStatus::Unrouted => "has no LID or no route",
            _ => "did not answer",
        };
        let numbers: Vec<_> = missing.iter().map(|&&port| topology[port].number.to_string()).collect();
        let ports = if missing.len() == target.ports.len() {
            plural(missing.len(), "port")
        } else {
            format!("port {}", numbers.join(", "))
        };
        Some(format!(
            "{} {} {cause}: {ports} not checked",
            topology[target.node].guid,
            topology.whereabouts(target.node)
        ))
    };
    targets.iter().filter_map(line).collect()
}

/// The poller skips a SHARP node that is silent, and a switch's port that has no link and refuses.
fn is_unread(Observation { topology, readings, .. }: &Observation, port: PortIndex) -> bool {
    let node = topology.node_of(port);
    let has_no_link = node.is_switch() && (topology[port].state == PortState::Down || !topology[port].listed);
    match readings[port].status {
        ReadStatus::Ok => false,
        ReadStatus::Skipped => node.lost.is_some() || !has_no_link && !node.is_aggregation_node(),
        ReadStatus::Unanswered | ReadStatus::Unrouted => true,
    }
}

/// One line for each port behind which discovery could not see.
pub fn unexplored(snapshot: &Snapshot) -> Vec<String> {
    let line = |(index, _): (PortIndex, &Port)| {
        format!("what is cabled to {} could not be discovered", snapshot.topology.port_title(index))
    };
    snapshot.ports().filter(|(_, port)| is_blind(port)).map(line).collect()
}

fn is_blind(port: &Port) -> bool {
    port.peer.is_none() && port.state != PortState::Down
}

fn with_guid(topology: &Topology, guid: Guid) -> Result<NodeIndex, Failure> {
    let node = topology.port_with_guid(guid).map(|port| topology[port].node).or_else(|| topology.node_index(guid));
    node.ok_or_else(|| match topology.ports().find(|(_, port)| is_blind(port)) {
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
