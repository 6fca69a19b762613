//! What an earlier topology had, and a new discovery does not find.

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Moment, NodeIndex, Now, Port, PortId, PortIndex, Topology};
use crate::wire::{PhysicalState, PortState};

impl Topology {
    /// Adds the nodes and cables of `earlier` that have gone, as one long run would still list them. A loss dates from
    /// the look that first told of it, which for a new one is `now`.
    pub fn add_lost(&mut self, earlier: &Self, now: Timestamp) {
        self.add_losses(earlier, |told| Some(told.map_or(now, |told| told.min(now))));
    }

    /// Adds only those that `earlier` itself knew to be lost.
    pub fn add_known_losses(&mut self, earlier: &Self) {
        self.add_losses(earlier, |told| told);
    }

    /// As a first discovery would find it: with no lost node, and no word of where a port once led.
    pub fn without_past(&self) -> Self {
        let mut present = self.clone();
        if self.nodes().any(|(_, node)| node.lost.is_some()) {
            present.retain(|_, node| node.lost.is_none());
        }
        for (index, port) in present.clone().slots() {
            if port.former_peer.is_some() || port.changed.is_some() {
                present[index].former_peer = None;
                present[index].changed = None;
            }
        }
        present
    }

    /// Whether a port, its node and what it leads to are known here, and are just as `earlier` has them.
    pub fn agrees_with(&self, earlier: &Self, id: PortId) -> bool {
        let (Some(now), Some(then)) = (self.port_index(id), earlier.port_index(id)) else { return false };
        let facts = |topology: &Self, index: PortIndex| {
            let (port, node) = (&topology[index], topology.node_of(index));
            // A port that is down keeps the rate that it last ran at.
            let link = if port.is_up() { Some(port.link) } else { None };
            let far_end = port.peer.map(|far| topology.id(far));
            let device = (node.kind, node.port_count, node.device_id, node.description.clone());
            (device, port.guid, port.lid, port.lmc, port.state, port.physical, link, far_end)
        };
        !self[now].is_unseen() && facts(self, now) == facts(earlier, then)
    }

    /// `date` gives a loss its date, from the one that it had. With none it is left out.
    fn add_losses(&mut self, earlier: &Self, date: impl Fn(Option<Timestamp>) -> Option<Timestamp>) {
        let noticed = |before: Option<Now>| Some(Now { moment: Moment::START, wall: date(before.map(|it| it.wall))? });
        let mut laid_since = self.links_laid_since(earlier);
        let unseen = self.unseen(earlier);
        for (old, node) in earlier.nodes() {
            if self.node_index(node.guid).is_none()
                && !unseen.contains(&old)
                && let Some(time) = noticed(node.lost)
            {
                let new = self.copy_node(earlier, old);
                self[new].lost = Some(time);
                for port in self[new].slots() {
                    self.mark_down(port);
                }
            }
        }
        for (old, before) in earlier.ports() {
            let Some((near, far)) = self.same_link(earlier, old) else { continue };
            let Some(time) = noticed(if before.peer.is_some() { None } else { before.changed }) else { continue };
            if [near, far].iter().all(|&end| self[end].state == PortState::Down && self[end].last_peer().is_none())
                && let Some(count @ 1..) = laid_since.get_mut(&(self[near].node, self[far].node))
            {
                *count -= 1;
                continue;
            }
            // An adapter that is still reached by its other port lists this one no more.
            if !self[near].listed && self[far].state == PortState::Down {
                self.copy_port(earlier, old, near);
                self.mark_down(near);
            }
            let port = &mut self[near];
            if port.state == PortState::Down && port.last_peer().is_none() {
                port.former_peer = Some(far);
                port.link = before.link;
                port.changed = Some(time);
            }
        }
        for (_, node) in earlier.nodes().filter(|(_, node)| node.is_switch() && node.lost.is_some()) {
            if let Some(switch) = self.node_index(node.guid).filter(|&switch| self[switch].lost.is_none())
                && let Some(time) = noticed(None)
            {
                self.renew_losses_behind(switch, time);
            }
        }
    }

    /// From each switch to each other, how many links are new. Each takes the place of one between them that has gone.
    fn links_laid_since(&self, earlier: &Self) -> FxHashMap<(NodeIndex, NodeIndex), usize> {
        let mut counts = FxHashMap::default();
        let was_empty = |end| {
            let then = earlier.port_index(self.id(end)).map(|then| &earlier[then]);
            self.node_of(end).is_switch()
                && then.is_some_and(|it| it.state == PortState::Down && it.last_peer().is_none())
        };
        for (near, far) in self.links().filter(|&(near, far)| was_empty(near) && was_empty(far)) {
            *counts.entry((self[near].node, self[far].node)).or_default() += 1;
            *counts.entry((self[far].node, self[near].node)).or_default() += 1;
        }
        counts
    }

    /// Adds what `earlier` had behind the ports whose far end does not answer now, so that it is not forgotten.
    pub fn add_unseen(&mut self, earlier: &Self) {
        let unseen = self.unseen(earlier);
        for (old, _) in earlier.nodes().filter(|(old, _)| unseen.contains(old)) {
            self.copy_node(earlier, old);
        }
        for (old, _) in earlier.links() {
            let Some((near, far)) = self.same_link(earlier, old) else { continue };
            if self[near].hides_its_far_end() && self[far].hides_its_far_end() {
                self.connect(near, far);
            }
        }
    }

    /// The nodes of `earlier` that were not found, but to which a link that may be up still leads.
    fn unseen(&self, earlier: &Self) -> FxHashSet<NodeIndex> {
        let absent_neighbour = |old: PortIndex| {
            let far = earlier[earlier[old].peer?].node;
            self.node_index(earlier[far].guid).is_none().then_some(far)
        };
        let silent = self.ports().filter(|(_, port)| port.hides_its_far_end());
        let mut frontier: Vec<_> =
            silent.filter_map(|(port, _)| absent_neighbour(earlier.port_index(self.id(port))?)).collect();
        let mut unseen = FxHashSet::default();
        while let Some(node) = frontier.pop() {
            if unseen.insert(node) && earlier[node].is_switch() {
                frontier.extend(earlier[node].slots().filter_map(absent_neighbour));
            }
        }
        unseen
    }

    /// Where the two ends of a cable of `earlier` are now.
    fn same_link(&self, earlier: &Self, near: PortIndex) -> Option<(PortIndex, PortIndex)> {
        let far = earlier[near].last_peer()?;
        Some((self.port_index(earlier.id(near))?, self.port_index(earlier.id(far))?))
    }

    fn copy_node(&mut self, earlier: &Self, old: NodeIndex) -> NodeIndex {
        let new = self.add_node(earlier[old].clone());
        for (old, new) in earlier[old].slots().zip(self[new].slots()) {
            self.copy_port(earlier, old, new);
        }
        new
    }

    /// Without its cable.
    fn copy_port(&mut self, earlier: &Self, old: PortIndex, new: PortIndex) {
        self[new] = Port { node: self[new].node, peer: None, former_peer: None, changed: None, ..earlier[old].clone() };
    }

    fn mark_down(&mut self, port: PortIndex) {
        self[port].state = PortState::Down;
        self[port].physical = PhysicalState::Unknown;
    }
}

impl Port {
    fn hides_its_far_end(&self) -> bool {
        self.peer.is_none() && self.state != PortState::Down
    }
}
