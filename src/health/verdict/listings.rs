//! What was seen of the parts that findings do not bear on: watched links, the wiring, modules and totals.

use super::{
    caveat::Gap,
    fabric,
    sighting::{PortsRead, Sighting},
};
use crate::{
    fabric::{PortIndex, ReadStatus},
    health::{Snapshot, verification::LinkResult},
    wire::PortState,
};

pub fn watched(results: &[LinkResult]) -> Sighting<'static> {
    let inconclusive = results.iter().filter(|&&result| result == LinkResult::Inconclusive).count();
    let mut seen = Sighting {
        has_failed: results.contains(&LinkResult::Fail),
        read: PortsRead { ports: 2 * (results.len() - inconclusive), ..PortsRead::default() },
        ..Sighting::default()
    };
    if inconclusive > 0 {
        seen.gaps.push(Gap::Inconclusive(inconclusive));
    }
    seen
}

pub fn wiring(snapshot: &Snapshot) -> Sighting<'static> {
    let listed: Vec<_> = snapshot.ports().map(|(port, _)| port).collect();
    let mut seen = Sighting { read: PortsRead::of(&snapshot.topology, &listed), ..Sighting::default() };
    seen.add_gap(Gap::Unexplored, unexplored(snapshot));
    seen
}

/// A port's module counts as read if its device gave the module or a bit error rate.
pub fn modules(snapshot: &Snapshot, ports: &[PortIndex]) -> Sighting<'static> {
    let is_read = |port| snapshot.physical_port(port).is_some_and(|it| it.module.is_some() || it.bit_errors.is_some());
    let read: Vec<_> = ports.iter().copied().filter(|&port| is_read(port)).collect();
    let mut gaps = fabric::look(snapshot).gaps;
    if read.is_empty() {
        gaps.push(Gap::NoModule);
    }
    Sighting { read: PortsRead::of(&snapshot.topology, &read), gaps, ..Sighting::default() }
}

/// The ends of cables that are up, and whose module was not read.
pub fn unread_modules(snapshot: &Snapshot) -> Vec<PortIndex> {
    let topology = &snapshot.topology;
    let mut unread = Vec::new();
    for (index, port) in snapshot.ports() {
        let leads_to_sharp = topology.link_ends(index).any(|end| topology.node_of(end).is_aggregation_node());
        if port.is_up() && !leads_to_sharp && !topology.is_inside_switch(index) && snapshot.module(index).is_none() {
            unread.push(index);
        }
    }
    unread
}

/// `ports` has the ports of each node together.
pub fn totals(snapshot: &Snapshot, ports: &[PortIndex], is_one_node: bool) -> Sighting<'static> {
    let topology = &snapshot.topology;
    let read: Vec<_> = ports.iter().copied().filter(|&port| snapshot.readings[port].status == ReadStatus::Ok).collect();
    let mut seen = Sighting { read: PortsRead::of(topology, &read), ..Sighting::default() };
    if ports.is_empty() {
        // The fabric has no node of the kind that was asked for, as with `--router`. Discovery alone has shown that.
        seen.read = wiring(snapshot).read;
    }
    for wanted in ports.chunk_by(|&a, &b| topology[a].node == topology[b].node) {
        let unread: Vec<_> = wanted.iter().copied().filter(|&port| lacks_totals(snapshot, port)).collect();
        if let Some(&first) = unread.first() {
            seen.gaps.push(Gap::NodeUnread { node: topology[first].node, ports: unread, wanted: wanted.len() });
        }
    }
    if !is_one_node {
        seen.add_gap(Gap::Unexplored, unexplored(snapshot));
    }
    if snapshot.managers.master.is_none() {
        seen.gaps.push(Gap::NoManager);
    }
    fabric::add_unmatched_names(&mut seen, snapshot);
    seen
}

/// The poller skips a SHARP node that is silent, and a switch's port that has no link and refuses. Neither is a gap.
fn lacks_totals(snapshot: &Snapshot, port: PortIndex) -> bool {
    let topology = &snapshot.topology;
    let node = topology.node_of(port);
    let has_no_link = node.is_switch() && (topology[port].state == PortState::Down || !topology[port].listed);
    match snapshot.readings[port].status {
        ReadStatus::Ok => false,
        ReadStatus::Skipped => node.lost.is_some() || !has_no_link && !node.is_aggregation_node(),
        ReadStatus::Unanswered | ReadStatus::Unrouted => true,
    }
}

fn unexplored(snapshot: &Snapshot) -> Vec<PortIndex> {
    snapshot.ports().filter(|(_, port)| port.is_unseen()).map(|(index, _)| index).collect()
}
