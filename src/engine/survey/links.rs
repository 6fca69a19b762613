//! Links that come and go, and the nodes that come and go with them.

use std::time::Duration;

use super::{
    question::{Depth, Priority, Question, Step},
    state::{Output, Survey},
};
use crate::{
    fabric::{
        EventKind, Moment, NodeIndex, Now, PortId, PortIndex, Severity, Subject, Topology,
        location::{LINK_MARK, Link},
    },
    wire::{PhysicalState, PortNumber, PortState, smp::NodeInfo},
};

/// Two answers that contradict each other, and cannot be checked, must not take turns at the speed of the wire.
const DISPLACEMENT_SPACING: Duration = Duration::from_secs(1);

impl Survey {
    /// Takes in the NodeInfo of what is behind `near`. `None` if the answer cannot be placed yet.
    pub(super) fn on_neighbour(&mut self, question: Question, near: PortIndex, info: &NodeInfo) -> Option<()> {
        if !self.subnet.topology[near].is_up() || info.entry_port == PortNumber::MANAGEMENT {
            return None;
        }
        self.subnet.routes.mark_passable(question.port);
        let topology = &self.subnet.topology;
        let known = topology.node_index(info.guid);
        let has_same_shape =
            |&node: &NodeIndex| topology[node].kind == info.kind && topology[node].port_count == info.port_count;
        let far = known.filter(has_same_shape).and_then(|node| topology[node].port(info.entry_port));
        match topology[near].peer {
            Some(peer) if Some(peer) == far => {
                self.on_same_neighbour(question, near, peer, info);
                return Some(());
            }
            // The question came by that very cable, so it is our own adapter that calls itself something else.
            Some(peer) if Some(peer) == self.subnet.local_port() => return Some(()),
            // The cable was moved between two looks.
            Some(_) => self.take_link_down(near),
            None => {}
        }
        let far = match (known, far) {
            (None, _) => {
                let node = self.add_node(info);
                self.subnet.topology[node].port(info.entry_port)?
            }
            (Some(node), None) if self.subnet.topology[node].lost.is_some() => {
                self.outdated.insert(info.guid);
                return None;
            }
            (Some(node), None) => {
                let topology = &self.subnet.topology;
                let rival = topology[node].slots().find(|&port| topology[port].peer.is_some())?;
                self.suspect_duplicate(near, rival);
                return Some(());
            }
            (_, Some(far)) if far == near || self.is_known_elsewhere(far) => {
                self.suspect_duplicate(near, far);
                return Some(());
            }
            (_, Some(far)) if self.subnet.topology[far].peer.is_none() => far,
            (_, Some(_)) if self.now.moment < self.next_displacement => return None,
            (_, Some(far)) => {
                self.next_displacement = self.now.moment + DISPLACEMENT_SPACING;
                self.take_link_down(far);
                far
            }
        };
        self.add_link(question, near, far, info);
        Some(())
    }

    /// A new node is told of once it has a name, and its links with it.
    pub(super) fn announce_new_node(&mut self, node: NodeIndex) {
        for port in self.subnet.topology[node].slots() {
            let topology = &self.subnet.topology;
            let Some(far) = topology[port].peer else { continue };
            let is_far_end_named = !self.undescribed.contains(&topology.node_of(far).guid);
            // A cable between two ports of this node is told of once.
            if is_far_end_named && (topology[far].node != node || far < port) {
                self.announce_link_up(far, port);
            }
        }
        self.announce_node(node, Severity::Info, EventKind::NodeFound, "is new on the fabric");
    }

    pub(super) fn on_port_down(&mut self, index: PortIndex, physical: PhysicalState) {
        let before = self.subnet.topology[index].clone();
        if before.peer.is_some() {
            self.take_link_down(index);
        } else if before.is_up() && self.has_discovered() {
            self.subnet.topology[index].changed = Some(self.now);
            self.announce_link_down(index, None);
        }
        if before.state != PortState::Down || before.physical != physical {
            let port = &mut self.subnet.topology[index];
            port.state = PortState::Down;
            port.physical = physical;
        }
        self.conflicts.withdraw(self.subnet.topology.id(index));
        self.on_seen_in_place(index);
    }

    /// Lists as lost what an earlier look had and this discovery has not found.
    pub fn recall(&mut self, now: Now, earlier: &Topology) {
        if !self.subnet.is_local_port_down() {
            let mut earlier = earlier.clone();
            // The moments in its dates are those of another run.
            let is_due = |date| now.since(Now { moment: Moment::START, ..date }) >= self.keep_lost;
            let overdue = earlier.overdue(is_due, &self.given_up, &self.host_rule);
            if !overdue.is_empty() {
                earlier.forget(&overdue);
            }
            self.subnet.topology.add_lost(&earlier, now.wall);
            self.began = Some(now.wall_at(Moment::START));
            self.subnet.routes.invalidate();
        }
    }

    /// Marks as lost the nodes to which no link that is up leads any more.
    pub(super) fn mark_lost(&mut self) {
        let topology = &self.subnet.topology;
        // With our own link down we see nothing, which says nothing of the others.
        if self.subnet.local_port().is_none_or(|port| topology[port].listed && topology[port].peer.is_none()) {
            return;
        }
        let is_cabled = |node| topology.ports_of(node).any(|(_, port)| port.peer.is_some());
        let is_excused =
            |node: NodeIndex| self.switches_excused_until.is_some() && (topology[node].is_switch() || is_cabled(node));
        let present = topology.nodes().filter(|(_, node)| node.lost.is_none()).map(|(index, _)| index);
        let cut_off: Vec<_> = present.filter(|&node| !is_excused(node) && !self.subnet.reaches(node)).collect();
        for node in cut_off {
            self.lose_node(node);
        }
    }

    fn lose_node(&mut self, node: NodeIndex) {
        self.subnet.topology[node].lost = Some(self.now);
        for port in self.subnet.topology[node].slots() {
            let id = self.subnet.topology.id(port);
            if self.subnet.topology[port].is_up() {
                self.subnet.topology[port].changed = Some(self.now);
            }
            if let Some(far) = self.subnet.topology.disconnect(port) {
                self.out_of_sight.insert(id);
                // It may be the second port of an adapter that we still reach.
                self.subnet.topology[far].changed = Some(self.now);
                self.assume_down(far);
            }
            self.assume_down(port);
            self.conflicts.withdraw(id);
        }
        let severity = if self.subnet.topology[node].is_switch() { Severity::Critical } else { Severity::Warning };
        self.announce_node(node, severity, EventKind::NodeLost, "is gone from the fabric");
    }

    /// Whether what we know of `far` says that it cannot be the end of a new link. What we no longer have
    /// a way to check, as after our own cable was moved, gives way to what we are told now.
    fn is_known_elsewhere(&self, far: PortIndex) -> bool {
        let subnet = &self.subnet;
        let port = &subnet.topology[far];
        let can_be_asked = subnet.can_exit_by(far) && !subnet.routes.is_silent(subnet.topology.node_of(far).guid);
        (port.peer.is_some() || port.state == PortState::Down && can_be_asked) && subnet.route_to(far).is_some()
    }

    /// Either a cable moved or two nodes share a GUID; a new look at the other place tells which.
    fn suspect_duplicate(&mut self, near: PortIndex, rival: PortIndex) {
        let node = self.subnet.topology.node_of(rival);
        if node.is_switch() && !self.has_discovered() && !self.conflicts.is_disputed(node.guid) {
            // The links that were found from their far ends may be its twin's.
            self.look(self.subnet.topology.addressed_port(rival), Depth::Cabling, Priority::Urgent);
        }
        let topology = &self.subnet.topology;
        self.conflicts.claim(topology.id(near), topology.id(rival));
        let facing_rival = topology[rival].peer.filter(|&port| self.subnet.can_exit_by(port));
        if rival != near {
            self.look(facing_rival.unwrap_or(rival), Depth::Cabling, Priority::Urgent);
        }
    }

    fn on_seen_in_place(&mut self, port: PortIndex) {
        let claimants = self.conflicts.on_rival_seen(self.subnet.topology.id(port));
        self.look_behind(claimants);
    }

    fn look_behind(&mut self, ports: Vec<PortId>) {
        for id in ports {
            if let Some(port) = self.subnet.topology.port_index(id) {
                self.look(port, Depth::Cabling, Priority::Urgent);
            }
        }
    }

    fn on_same_neighbour(&mut self, question: Question, near: PortIndex, far: PortIndex, info: &NodeInfo) {
        self.note_identity(far, info);
        self.on_seen_in_place(far);
        let [here, there] = [near, far].map(|end| &self.subnet.topology[end]);
        let ends_disagree =
            here.state != there.state || here.link.width != there.link.width || here.link.speed != there.link.speed;
        if self.subnet.can_exit_by(far) {
            if ends_disagree {
                self.look(far, Depth::States, question.priority);
            }
        } else if question.depth == Depth::Full || ends_disagree {
            self.read_node(question, far);
        }
    }

    fn add_link(&mut self, question: Question, near: PortIndex, far: PortIndex, info: &NodeInfo) {
        let node = self.subnet.topology[far].node;
        let is_switch = self.subnet.topology[node].is_switch();
        let had_route = is_switch && self.subnet.route_to(far).is_some();
        let mut was_out_of_sight = false;
        for end in [question.port, self.subnet.topology.id(far)] {
            was_out_of_sight |= self.out_of_sight.remove(&end);
            self.conflicts.withdraw(end);
        }
        let was_never_down = was_out_of_sight && self.subnet.topology[near].former_peer == Some(far);
        self.subnet.topology.connect(near, far);
        self.note_identity(far, info);
        let far_port = &mut self.subnet.topology[far];
        if far_port.state == PortState::Down {
            far_port.state = PortState::Unknown;
            far_port.physical = PhysicalState::Unknown;
        }
        if self.has_discovered() {
            self.mark_changed([near, far]);
            self.outputs.extend(self.subnet.responder(far).map(Output::Changed));
            if !self.undescribed.contains(&info.guid) && !was_never_down {
                self.announce_link_up(near, far);
            }
        }
        if self.subnet.topology[node].lost.take().is_some() {
            if is_switch {
                self.subnet.topology.renew_losses_behind(node, self.now);
            }
            self.announce_node(node, Severity::Info, EventKind::NodeFound, "is back");
        }

        let depth = if self.has_discovered() { Depth::Full } else { Depth::States };
        let cause = Question { depth, priority: Priority::Urgent, ..question };
        if !is_switch {
            self.read_node(cause, far);
        } else if !had_route {
            // A switch with other known links may be the way to more than itself.
            if self.subnet.topology.ports_of(node).all(|(index, port)| index == far || port.peer.is_none()) {
                self.subnet.routes.extend(node, near);
            } else {
                self.subnet.routes.invalidate();
            }
            self.subnet.routes.mark_answering(info.guid);
            self.read_node(cause, far);
        } else if self.has_discovered() {
            self.subnet.routes.invalidate();
            // A switch that is still being read will come to this port by itself.
            if self.subnet.capabilities(far).is_some() {
                self.follow_up(Question { depth: Depth::States, ..cause }, Step::PortInfo, far);
            }
        } else {
            self.shorten_route(near, far);
            self.shorten_route(far, near);
        }
    }

    /// Discovery may first come to a switch by a detour, and every switch on that has to forward our SMPs.
    fn shorten_route(&mut self, exit: PortIndex, entry: PortIndex) {
        let subnet = &mut self.subnet;
        if let (Some(to_exit), Some(to_entry)) = (subnet.route_to(exit), subnet.route_to(entry))
            && to_exit.hops().len() + 1 < to_entry.hops().len()
            && subnet.can_exit_by(exit)
            && !subnet.routes.is_silent(subnet.topology.node_of(exit).guid)
        {
            subnet.routes.extend(subnet.topology[entry].node, exit);
        }
    }

    /// Once for both ends.
    fn take_link_down(&mut self, near: PortIndex) {
        let Some(far) = self.subnet.topology.disconnect(near) else { return };
        self.assume_down(far);
        if self.has_discovered() {
            self.mark_changed([near, far]);
            self.announce_link_down(near, Some(far));
        }
        if self.subnet.can_exit_by(far) {
            self.subnet.routes.invalidate();
            self.look(far, Depth::States, Priority::Urgent);
        }
        self.unsettled_since.get_or_insert(self.now.moment);
        for end in [near, far].map(|end| self.subnet.topology.id(end)) {
            self.agenda.restart_retries(end);
            let claimants = self.conflicts.on_rival_gone(end);
            self.look_behind(claimants);
        }
    }

    fn mark_changed(&mut self, ends: [PortIndex; 2]) {
        for end in ends {
            self.subnet.topology[end].changed = Some(self.now);
        }
    }

    /// For a port that we cannot ask, or have not asked yet.
    fn assume_down(&mut self, index: PortIndex) {
        let port = &mut self.subnet.topology[index];
        port.state = PortState::Down;
        port.physical = PhysicalState::Unknown;
        let node = self.subnet.topology.node_of(index);
        if !node.is_switch() || node.lost.is_some() {
            self.outputs.push_back(Output::Gone(index));
        }
    }

    fn announce_node(&mut self, node: NodeIndex, severity: Severity, kind: EventKind, news: &str) {
        let topology = &self.subnet.topology;
        let text = format!("{} {news}", topology.whereabouts(node));
        self.announce(severity, kind, Subject::node(topology, node), text);
    }

    fn announce_link_up(&mut self, near: PortIndex, far: PortIndex) {
        self.agenda.patrol.last_link_change = Some(self.now.moment);
        let topology = &self.subnet.topology;
        let rate = topology[near].link.rate_name().map(|rate| format!(" at {rate}")).unwrap_or_default();
        let text = format!("Link up{rate}: {}", Link::of(topology, near));
        let kind = EventKind::LinkUp { peer: Some(topology.id(far)) };
        self.announce(Severity::Info, kind, Subject::port(topology, near), text);
    }

    fn announce_link_down(&mut self, near: PortIndex, far: Option<PortIndex>) {
        self.agenda.patrol.last_link_change = Some(self.now.moment);
        let topology = &self.subnet.topology;
        let far_end = far.map_or("an unknown node".into(), |far| topology.port_title(far));
        let text = format!("Link down: {} {LINK_MARK} {far_end}", topology.port_title(near));
        let kind = EventKind::LinkDown { peer: far.map(|far| topology.id(far)) };
        self.announce(Severity::Warning, kind, Subject::port(topology, near), text);
    }
}
