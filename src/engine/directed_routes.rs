//! Directed routes, worked out from the links that are up and steered round what does not answer.

use std::{cell::OnceCell, collections::VecDeque};

use rustc_hash::FxHashSet;

use crate::{
    fabric::{NodeIndex, PortId, PortIndex, Topology},
    wire::{Guid, mad::Route},
};

#[derive(Default)]
pub struct DirectedRoutes {
    /// For each switch that can be reached, the port of the node before it. It is worked out when first needed.
    exits: OnceCell<Vec<Option<PortIndex>>>,
    silent: FxHashSet<Guid>,
    /// Exit ports through which a switch failed to answer.
    avoided: FxHashSet<PortId>,
}

impl DirectedRoutes {
    pub fn invalidate(&mut self) {
        self.exits.take();
    }

    pub fn forget_unless(&mut self, known: impl Fn(&Guid) -> bool) {
        self.silent.retain(&known);
        self.avoided.retain(|port| known(&port.guid));
        self.invalidate();
    }

    /// Notes the way to a switch that was just found.
    pub fn extend(&mut self, switch: NodeIndex, exit: PortIndex) {
        if let Some(exits) = self.exits.get_mut() {
            exits.resize(exits.len().max(switch.get() + 1), None);
            exits[switch.get()] = Some(exit);
        }
    }

    pub fn is_silent(&self, switch: Guid) -> bool {
        self.silent.contains(&switch)
    }

    /// Avoids the switch, and the exit by which we tried it, wherever there is another way.
    pub fn mark_silent(&mut self, switch: Guid, exit: Option<PortId>) {
        let newly_silent = self.silent.insert(switch);
        let newly_avoided = exit.is_some_and(|exit| self.avoided.insert(exit));
        if newly_silent || newly_avoided {
            self.invalidate();
        }
    }

    pub fn mark_answering(&mut self, switch: Guid) {
        if self.silent.remove(&switch) {
            self.invalidate();
        }
    }

    pub fn mark_passable(&mut self, exit: PortId) {
        if self.avoided.remove(&exit) {
            self.invalidate();
        }
    }

    /// The last exit on the way from `local` to a switch.
    pub fn exit_toward(&self, topology: &Topology, local: PortIndex, switch: NodeIndex) -> Option<PortIndex> {
        self.exits.get_or_init(|| self.search(topology, local)).get(switch.get()).copied().flatten()
    }

    /// Whether links that are up lead to the node, however many hops away.
    pub fn reach(&self, topology: &Topology, local: PortIndex, node: NodeIndex) -> bool {
        let own_node = topology[local].node;
        let can_send_from = |port: PortIndex| {
            let node = topology[port].node;
            let is_reached = node == own_node || self.exit_toward(topology, local, node).is_some();
            port == local || topology[node].is_switch() && is_reached
        };
        node == own_node
            || topology[node].slots().any(|port| can_send_from(port) || topology[port].peer.is_some_and(can_send_from))
    }

    /// The way to the agent that holds `port`: its switch, or an adapter by that very port.
    pub fn to(&self, topology: &Topology, local: PortIndex, port: PortIndex) -> Option<Route> {
        let mut exits = Vec::new();
        let mut at = port;
        while topology.addressed_port(at) != local {
            let is_switch = topology.node_of(at).is_switch();
            if exits.len() == Route::MAX_HOPS || !is_switch && at != port {
                return None;
            }
            at = if is_switch { self.exit_toward(topology, local, topology[at].node) } else { topology[at].peer }?;
            exits.push(topology[at].number);
        }
        exits.into_iter().rev().try_fold(Route::LOCAL, Route::then)
    }

    /// Breadth first; a doubtful link is taken only when no other is left.
    fn search(&self, topology: &Topology, local: PortIndex) -> Vec<Option<PortIndex>> {
        let mut exits = vec![None; topology.node_count()];
        let own_node = topology.node_of(local);
        let mut trusted: VecDeque<_> = if own_node.is_switch() { own_node.slots().collect() } else { [local].into() };
        let mut doubtful = VecDeque::new();
        loop {
            let is_last_resort = trusted.is_empty();
            let Some(exit) = trusted.pop_front().or_else(|| doubtful.pop_front()) else { return exits };
            let Some(far) = topology[exit].peer.map(|peer| topology[peer].node) else { continue };
            if exits[far.get()].is_some() || !topology[far].is_switch() || far == topology[local].node {
                continue;
            }
            let id = topology.id(exit);
            if !is_last_resort && (self.silent.contains(&id.guid) || self.avoided.contains(&id)) {
                doubtful.push_back(exit);
                continue;
            }
            exits[far.get()] = Some(exit);
            trusted.extend(topology[far].slots());
        }
    }
}
