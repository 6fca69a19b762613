//! What an earlier topology had, and a new discovery does not find.

use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::{Moment, NodeIndex, Now, Port, PortIndex, Topology};
use crate::wire::{PhysicalState, PortState};

impl Topology {
    /// Adds the nodes and cables of `earlier` that have gone, as one long run would still list them. A loss dates from
    /// the look that first noticed it, and is left out once that is `keep_lost` ago.
    pub fn add_lost(&mut self, earlier: &Self, now: Timestamp, keep_lost: Duration) {
        let now = Now { moment: Moment::START, wall: now };
        let noticed = |before: Option<Now>| {
            let time = Now { moment: Moment::START, wall: before.map_or(now.wall, |time| time.wall.min(now.wall)) };
            (before.is_none() || now.since(time) < keep_lost).then_some(time)
        };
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
