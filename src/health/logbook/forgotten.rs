//! The adapters that went and never came back. The topology forgets them, but their incidents are still asked for by name.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    fabric::{Node, NodeIndex, Now, PortId, Text, Topology, hosts::is_host_adapter},
    health::time::between,
    wire::{Guid, PortNumber, link::NodeKind},
};

const MOST_ADAPTERS: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LostAdapters(BTreeMap<Guid, LostAdapter>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct LostAdapter {
    name: Text,
    description: Text,
    port_count: u8,
    /// Each of its ports that had a cable, with the far end.
    cables: Vec<(PortNumber, PortId)>,
    lost: Timestamp,
}

impl LostAdapters {
    pub fn differ_from(&self, topology: &Topology) -> bool {
        self.unnoted(topology).next().is_some() || self.0.keys().any(|&guid| is_present(topology, guid))
    }

    fn unnoted<'a>(&'a self, topology: &'a Topology) -> impl Iterator<Item = NodeIndex> {
        let lost = topology.nodes().filter(|(_, node)| node.lost.is_some() && is_host_adapter(node));
        lost.filter(|(_, node)| !self.0.contains_key(&node.guid)).map(|(index, _)| index)
    }

    pub fn follow(&mut self, topology: &Topology, now: Timestamp) {
        self.0.retain(|&guid, _| !is_present(topology, guid));
        for index in self.unnoted(topology).collect::<Vec<_>>() {
            let Node { guid, name, description, port_count, .. } = topology[index].clone();
            let cables =
                topology.ports_of(index).filter_map(|(_, port)| Some((port.number, topology.id(port.last_peer()?))));
            self.0.insert(guid, LostAdapter { name, description, port_count, cables: cables.collect(), lost: now });
        }
    }

    pub fn merge(&mut self, older: &Self) {
        for (guid, adapter) in &older.0 {
            self.0.entry(*guid).or_insert_with(|| adapter.clone());
        }
    }

    pub fn expire(&mut self, now: Timestamp, kept_for: Duration) {
        let mut times: Vec<_> = self.0.values().map(|adapter| adapter.lost).collect();
        times.sort_unstable();
        let too_old = times.iter().rev().nth(MOST_ADAPTERS).copied();
        self.0.retain(|_, adapter| between(adapter.lost, now) < kept_for && Some(adapter.lost) > too_old);
    }

    pub fn add_to(&self, topology: &mut Topology) {
        for (&guid, adapter) in &self.0 {
            if topology.node_index(guid).is_some() {
                continue;
            }
            let mut node = Node::blank(NodeKind::Ca, guid, adapter.port_count);
            node.name = adapter.name.clone();
            node.description = adapter.description.clone();
            node.lost = Some(Now { wall: adapter.lost, ..Now::default() });
            topology.add_node(node);
            for &(port, far) in &adapter.cables {
                let Some(near) = topology.port_index(PortId { guid, port }) else { continue };
                topology[near].listed = true;
                topology[near].set_link_up(false);
                // A port that serves another host today must not bring that host's incidents along.
                if let Some(far) = topology.port_index(far).filter(|&far| topology[far].last_peer().is_none()) {
                    topology[near].former_peer = Some(far);
                    topology[far].former_peer = Some(near);
                }
            }
        }
    }
}

fn is_present(topology: &Topology, guid: Guid) -> bool {
    topology.node_index(guid).is_some_and(|node| topology[node].lost.is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_too_many_the_oldest_go() {
        let adapter = |second| LostAdapter {
            name: Text::default(),
            description: Text::default(),
            port_count: 1,
            cables: Vec::new(),
            lost: Timestamp::from_second(second).unwrap(),
        };
        let count = MOST_ADAPTERS as i64 + 5;
        let mut lost = LostAdapters((0..count).map(|second| (Guid(second as u64), adapter(second))).collect());
        lost.expire(Timestamp::from_second(count).unwrap(), Duration::from_hours(24));
        assert_eq!((lost.0.len(), lost.0.keys().next()), (MOST_ADAPTERS, Some(&Guid(5))));
    }
}
