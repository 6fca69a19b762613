//! The switches' forwarding tables: shortest paths, spread over the exits by LID. They are worked out when asked for.

use rustc_hash::FxHashMap;

use super::healthy::lid_span;
use crate::{
    fabric::{NodeIndex, PortIndex, Topology, shortest},
    wire::{Lid, PortNumber, PortState, smp},
};

#[derive(Default)]
pub struct Tables {
    /// The fabric as an SM last saw it. Without an SM, nothing is routed anew.
    routed: Topology,
    pub highest_lid: Lid,
    /// By switch and destination, the entries that a fault has set.
    pub forced: FxHashMap<(NodeIndex, PortIndex), PortNumber>,
}

impl Tables {
    pub fn reroute(&mut self, topology: &Topology) {
        let highest = topology.addressed_ports().map(|(port, _)| lid_span(topology, port).end - 1).max();
        self.highest_lid = Lid(highest.unwrap_or(0) as u16);
        self.routed = topology.clone();
    }

    pub fn emit_block(&self, switch: NodeIndex, block: u32, payload: &mut [u8]) {
        let mut exits_by_leaf = FxHashMap::default();
        smp::emit_forwarding(block, payload, |lid| {
            let topology = &self.routed;
            let destination = topology.port_with_lid(lid)?;
            if let Some(&exit) = self.forced.get(&(switch, destination)) {
                return Some(exit);
            }
            let is_switch = topology.node_of(destination).is_switch();
            let last_exit = if is_switch { destination } else { self.cross(destination)? };
            let leaf = topology[last_exit].node;
            if leaf == switch {
                return Some(topology[last_exit].number);
            }
            let exits = exits_by_leaf.entry(leaf).or_insert_with(|| self.exits_toward(switch, leaf));
            Some(exits[usize::from(lid.0).checked_rem(exits.len())?])
        });
    }

    fn cross(&self, port: PortIndex) -> Option<PortIndex> {
        let port = &self.routed[port];
        if port.state == PortState::Active { port.peer } else { None }
    }

    fn exits_toward(&self, switch: NodeIndex, leaf: NodeIndex) -> Vec<PortNumber> {
        let topology = &self.routed;
        let distances = shortest::distances(topology, leaf, |port| self.cross(port));
        let Some(&Some(distance)) = distances.get(switch.get()) else { return Vec::new() };
        let leads_nearer = |&exit: &PortIndex| {
            self.cross(exit).and_then(|far| distances[topology[far].node.get()]).is_some_and(|left| left < distance)
        };
        topology[switch].slots().filter(leads_nearer).map(|exit| topology[exit].number).collect()
    }
}
