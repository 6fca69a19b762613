//! Which links are up, and where packets can therefore go.

use rustc_hash::{FxHashMap, FxHashSet};

use super::World;
use crate::{
    fabric::{PortIndex, Topology},
    sim::{
        Copies,
        counters::Change,
        healthy::{assign_lids, lid_span},
    },
    wire::{Counter, CounterSet, Lid, PhysicalState, PortState, trap::TrapNumber},
};

#[derive(Default)]
pub struct Cabling {
    /// Ports whose cable is out (`Polling`) or that are switched off (`Disabled`).
    pub interrupted: FxHashMap<PortIndex, PhysicalState>,
    pub held_in_init: FxHashSet<PortIndex>,
    /// By LID, the port that a packet from the local port arrives at.
    routes: Vec<Option<PortIndex>>,
    /// By port, whether the master SM could reach it when it last looked.
    in_service: Vec<bool>,
    /// The ports whose link went down or came up since then.
    changed: Vec<PortIndex>,
}

impl Cabling {
    pub fn route(&self, lid: Lid) -> Option<PortIndex> {
        *self.routes.get(usize::from(lid.0))?
    }

    /// Each LID that can be reached, with its port.
    pub fn routes(&self) -> impl Iterator<Item = (Lid, PortIndex)> {
        self.routes.iter().enumerate().filter_map(|(lid, port)| Some((Lid(lid as u16), (*port)?)))
    }
}

impl World {
    /// The far end of the port's cable, whether the link is up or not.
    pub fn cable(&self, near: PortIndex) -> Option<PortIndex> {
        self.topology.far_end(near)
    }

    /// Changes both ends of a cable, with no step in their traffic counters.
    pub fn alter_link(&mut self, ends: [PortIndex; 2], alter: impl FnOnce(&mut Self)) {
        for end in ends {
            self.counters.traffic.before_change(&self.topology, end);
        }
        alter(self);
        for end in ends {
            self.counters.traffic.after_change(&self.topology, end, self.now);
        }
    }

    /// Brings a link to the state that its cable, its nodes and the SM allow. [`Self::sweep`] must follow.
    pub fn relink(&mut self, near: PortIndex) {
        let Some(far) = self.cable(near) else { return };
        let ends = [near, far];
        let blocked = |end: &PortIndex| {
            self.cabling.interrupted.contains_key(end) || self.devices[self.topology[*end].node.get()].off
        };
        let old = self.topology[near].state;
        let new = if ends.iter().any(blocked) {
            PortState::Down
        } else if ends.iter().any(|end| self.cabling.held_in_init.contains(end)) {
            PortState::Init
        } else if self.managers.master().is_some() {
            PortState::Active
        } else {
            old.max(PortState::Init)
        };
        if new != old {
            self.set_link_state(ends, new);
        }
        for end in ends {
            let resting = self.cabling.interrupted.get(&end).copied().unwrap_or(PhysicalState::Polling);
            self.topology[end].physical = if new == PortState::Down { resting } else { PhysicalState::LinkUp };
        }
    }

    pub fn set_link_state(&mut self, ends @ [near, far]: [PortIndex; 2], state: PortState) {
        if state == PortState::Down || !self.topology[near].is_up() {
            self.cabling.changed.extend(ends);
        }
        self.alter_link(ends, |world| {
            world.topology.connect(near, far);
            for end in ends {
                world.topology[end].state = state;
            }
            if state == PortState::Down {
                world.topology.disconnect(near);
            }
        });
        if state == PortState::Down {
            self.note_link_down(ends);
            for end in ends {
                self.change_counters(end, CounterSet::only(Counter::LinkDownedCounter), Copies::Both, Change::Add(1));
            }
        }
    }

    /// A link that retrains is reported like one that went down and came up.
    pub fn note_retraining(&mut self, ends: [PortIndex; 2]) {
        self.cabling.changed.extend(ends);
    }

    /// What follows any change: new routes, and from a running SM new LIDs and the traps that it would send.
    pub fn sweep(&mut self) {
        let master = self.managers.master();
        if let Some(master) = master {
            assign_lids(&mut self.topology);
            self.managers.announced_lid = self.topology[master].lid;
            self.tables.reroute(&self.topology);
        }
        self.find_routes();

        let mut switches: Vec<_> =
            self.cabling.changed.drain(..).map(|port| self.topology.addressed_port(port)).collect();
        let Some(master) = master else { return };
        let in_service = reach(&self.topology, master, PortState::Active);
        let before = std::mem::take(&mut self.cabling.in_service);
        switches.retain(|&port| self.topology.node_of(port).is_switch() && in_service[port.get()]);
        switches.sort();
        switches.dedup();
        for switch in switches {
            self.raise(TrapNumber::LINK_STATE_CHANGE, switch);
        }
        for (port, &served) in (0..).map(PortIndex).zip(&in_service) {
            if served != before.get(port.get()).copied().unwrap_or(false) {
                self.raise(if served { TrapNumber::GID_IN_SERVICE } else { TrapNumber::GID_OUT_OF_SERVICE }, port);
            }
        }
        self.cabling.in_service = in_service;
    }

    fn find_routes(&mut self) {
        let routes = &mut self.cabling.routes;
        routes.clear();
        let reached = reach(&self.topology, self.local, PortState::Active);
        for (index, port) in self.topology.addressed_ports() {
            if reached[index.get()] && port.lid.is_unicast() && port.state == PortState::Active {
                let span = lid_span(&self.topology, index);
                routes.resize(routes.len().max(span.end), None);
                for route in &mut routes[span] {
                    *route = route.or(Some(index));
                }
            }
        }
    }
}

/// By port, whether it holds an address and links in at least `state` lead to it from `start`.
pub fn reach(topology: &Topology, start: PortIndex, state: PortState) -> Vec<bool> {
    let mut reached = vec![false; topology.port_slots()];
    let mut waiting = vec![start];
    reached[start.get()] = true;
    while let Some(port) = waiting.pop() {
        let node = topology.node_of(port);
        for exit in node.slots().filter(|&exit| (node.is_switch() || exit == start) && topology[exit].state >= state) {
            if let Some(far) = topology[exit].peer.map(|far| topology.addressed_port(far))
                && !reached[far.get()]
            {
                reached[far.get()] = true;
                waiting.push(far);
            }
        }
    }
    reached
}
