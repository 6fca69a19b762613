//! Links that come and go, and the nodes that come and go with them.

use std::time::Duration;

use super::{Depth, Lane, Query, Step, Survey, is_vantage};
use crate::{
    engine::context::Context,
    fabric::{EventKind, NodeIndex, PortIndex, ReadStatus, Severity, Subject},
    wire::{PhysicalState, PortNumber, PortState, smp::NodeInfo},
};

/// Two answers that contradict each other, and cannot be checked, must not take turns at the speed of the wire.
const TAKEOVER_SPACING: Duration = Duration::from_secs(1);

impl Survey {
    /// `None` if the answer cannot be placed yet.
    pub(super) fn on_probe(&mut self, cx: &mut Context, query: Query, near: PortIndex, info: &NodeInfo) -> Option<()> {
        if !cx.topology[near].is_up() || info.entry_port == PortNumber::MANAGEMENT {
            return None;
        }
        self.routes.mark_passable(query.port);
        let known = cx.topology.node_index(info.guid);
        let same_shape =
            |&node: &NodeIndex| (cx.topology[node].kind, cx.topology[node].port_count) == (info.kind, info.port_count);
        let far = known.filter(same_shape).and_then(|node| cx.topology[node].port(info.entry_port));
        if let Some(far) = far.filter(|&far| cx.topology[near].peer == Some(far)) {
            self.on_same_neighbour(cx, query, far, info);
            return Some(());
        }
        if cx.topology[near].peer.is_some_and(|far| Some(far) == cx.local_port()) {
            // The question came by that very cable, so it is our own adapter that calls itself something else.
            return Some(());
        }
        if cx.topology[near].peer.is_some() {
            // The cable was moved between two looks.
            self.part(cx, near);
        }
        let far = match (known, far) {
            (None, _) => {
                let node = self.add_node(cx, info);
                cx.topology[node].port(info.entry_port)?
            }
            (Some(node), None) if cx.topology[node].lost.is_some() => {
                self.outdated.insert(info.guid);
                return None;
            }
            (Some(node), None) => {
                let rival = cx.topology[node].slots().find(|&port| cx.topology[port].peer.is_some())?;
                self.contest(cx, near, rival);
                return Some(());
            }
            (_, Some(far)) if far == near || self.is_spoken_for(cx, far) => {
                self.contest(cx, near, far);
                return Some(());
            }
            (_, Some(far)) if cx.topology[far].peer.is_none() => far,
            (_, Some(_)) if cx.moment() < self.next_takeover => return None,
            (_, Some(far)) => {
                self.next_takeover = cx.moment() + TAKEOVER_SPACING;
                self.part(cx, far);
                far
            }
        };
        self.join(cx, query, near, far, info);
        Some(())
    }

    /// Whether what we know of `far` says that it cannot be the end of a new link. What we no longer have
    /// a way to check, as after our own cable was moved, gives way to what we are told now.
    fn is_spoken_for(&mut self, cx: &Context, far: PortIndex) -> bool {
        let port = &cx.topology[far];
        let can_be_asked = is_vantage(cx, far) && !self.routes.is_silent(cx.topology.node_of(far).guid);
        (port.peer.is_some() || port.state == PortState::Down && can_be_asked) && self.routes.to(cx, far).is_some()
    }

    /// Either a cable moved or two nodes share a GUID; a new look at the other place tells which.
    fn contest(&mut self, cx: &Context, near: PortIndex, rival: PortIndex) {
        self.conflicts.claim(cx.topology.id(near), cx.topology.id(rival));
        let holder = cx.topology[rival].peer.filter(|&holder| is_vantage(cx, holder));
        if rival != near {
            self.look(cx, holder.unwrap_or(rival), Depth::Cabling, Lane::Urgent);
        }
    }

    fn uphold(&mut self, cx: &Context, rival: PortIndex) {
        for near in self.conflicts.uphold(cx.topology.id(rival)).into_iter().filter_map(|id| cx.topology.port_index(id))
        {
            self.look(cx, near, Depth::Cabling, Lane::Urgent);
        }
    }

    fn on_same_neighbour(&mut self, cx: &mut Context, query: Query, far: PortIndex, info: &NodeInfo) {
        self.note_identity(cx, far, info);
        self.uphold(cx, far);
        let Some(near) = cx.topology[far].peer else { return };
        let (here, there) = (&cx.topology[near], &cx.topology[far]);
        let disagree =
            (here.state, here.link.width, here.link.speed) != (there.state, there.link.width, there.link.speed);
        if !is_vantage(cx, far) {
            if query.depth == Depth::Full || disagree {
                self.read_node(cx, query, far);
            }
        } else if disagree {
            self.look(cx, far, Depth::States, query.lane);
        }
    }

    fn join(&mut self, cx: &mut Context, query: Query, near: PortIndex, far: PortIndex, info: &NodeInfo) {
        let node = cx.topology[far].node;
        let unread = cx.port_capabilities(far).is_none();
        let has_route = cx.topology[node].is_switch() && self.routes.to(cx, far).is_some();
        let was_out_of_sight = self.out_of_sight.remove(&query.port) | self.out_of_sight.remove(&cx.topology.id(far));
        let never_down = was_out_of_sight && cx.topology[near].former_peer == Some(far);
        cx.topology.connect(near, far);
        self.note_identity(cx, far, info);
        self.conflicts.withdraw(query.port);
        self.conflicts.withdraw(cx.topology.id(far));
        let lost = cx.topology[node].lost;
        if cx.topology[far].state == PortState::Down {
            (cx.topology[far].state, cx.topology[far].physical) = (PortState::Unknown, PhysicalState::Unknown);
        }
        if self.has_discovered() {
            (cx.topology[near].changed, cx.topology[far].changed) = (Some(cx.now), Some(cx.now));
            if !self.undescribed.contains(&info.guid) && !never_down {
                announce_link(cx, near, Some(far), true);
            }
        }
        if lost.is_some() {
            cx.topology[node].lost = None;
            let text = format!("{} is back", cx.topology.whereabouts(node));
            cx.announce(Severity::Info, EventKind::NodeFound, Some(Subject::node(&cx.topology, node)), text);
        }

        let fresh = Query {
            depth: if self.has_discovered() { Depth::Full } else { Depth::States },
            lane: Lane::Urgent,
            ..query
        };
        if !cx.topology[node].is_switch() {
            self.read_node(cx, fresh, far);
        } else if !has_route {
            // A switch with other known links may be the way to more than itself.
            if cx.topology.ports_of(node).all(|(index, port)| index == far || port.peer.is_none()) {
                self.routes.extend(node, near)
            } else {
                self.routes.invalidate()
            }
            self.routes.mark_answering(info.guid);
            self.read_node(cx, fresh, far);
        } else if self.has_discovered() {
            self.routes.invalidate();
            if !unread {
                self.follow(cx, Query { depth: Depth::States, ..fresh }, Step::PortInfo, far);
            }
        }
    }

    /// A new node is told of once it has a name, and its links with it.
    pub(super) fn announce_new_node(&mut self, cx: &mut Context, node: NodeIndex) {
        if !self.has_discovered() || cx.settings.only_showing.is_some() {
            return;
        }
        for port in cx.topology[node].slots() {
            let told_of = |&far: &PortIndex| !self.undescribed.contains(&cx.topology.node_of(far).guid);
            if let Some(far) =
                cx.topology[port].peer.filter(told_of).filter(|&far| cx.topology[far].node != node || far < port)
            {
                announce_link(cx, far, Some(port), true);
            }
        }
        let text = format!("{} is new on the fabric", cx.topology.whereabouts(node));
        cx.announce(Severity::Info, EventKind::NodeFound, Some(Subject::node(&cx.topology, node)), text);
    }

    pub(super) fn on_port_down(&mut self, cx: &mut Context, index: PortIndex, physical: PhysicalState) {
        let before = cx.topology[index].clone();
        if before.peer.is_some() {
            self.part(cx, index);
        } else if before.is_up() && self.has_discovered() {
            cx.topology[index].changed = Some(cx.now);
            announce_link(cx, index, None, false);
        }
        if (before.state, before.physical) != (PortState::Down, physical) {
            (cx.topology[index].state, cx.topology[index].physical) = (PortState::Down, physical);
        }
        self.conflicts.withdraw(cx.topology.id(index));
        self.uphold(cx, index);
    }

    /// Takes down the link on `near`, once for both ends.
    fn part(&mut self, cx: &mut Context, near: PortIndex) {
        let Some(far) = cx.topology.disconnect(near) else { return };
        mark_down(cx, far);
        if self.has_discovered() {
            (cx.topology[near].changed, cx.topology[far].changed) = (Some(cx.now), Some(cx.now));
            announce_link(cx, near, Some(far), false);
        }
        if is_vantage(cx, far) {
            self.routes.invalidate();
            self.look(cx, far, Depth::States, Lane::Urgent);
        }
        self.unsettled_since.get_or_insert(cx.moment());
        for end in [near, far] {
            self.agenda.forgive(cx.topology.id(end));
            for claimant in
                self.conflicts.concede(cx.topology.id(end)).into_iter().filter_map(|id| cx.topology.port_index(id))
            {
                self.look(cx, claimant, Depth::Cabling, Lane::Urgent);
            }
        }
    }

    pub(super) fn mark_lost(&mut self, cx: &mut Context) {
        // With our own link down we see nothing, which says nothing of the others.
        if cx.local_port().is_none_or(|port| cx.topology[port].listed && cx.topology[port].peer.is_none()) {
            return;
        }
        let present = cx.topology.nodes().filter(|(_, node)| node.lost.is_none()).map(|(index, _)| index);
        let is_cabled = |node| cx.topology.ports_of(node).any(|(_, port)| port.peer.is_some());
        let excused = |node: NodeIndex| {
            self.switches_excused_until.is_some() && (cx.topology[node].is_switch() || is_cabled(node))
        };
        let cut_off: Vec<_> = present.filter(|&node| !excused(node) && !self.routes.reaches(cx, node)).collect();
        for node in cut_off {
            cx.topology[node].lost = Some(cx.now);
            for port in cx.topology[node].slots() {
                if cx.topology[port].is_up() {
                    cx.topology[port].changed = Some(cx.now);
                }
                if let Some(far) = cx.topology.disconnect(port) {
                    self.out_of_sight.insert(cx.topology.id(port));
                    // It may be the second port of an adapter that we still reach.
                    cx.topology[far].changed = Some(cx.now);
                    mark_down(cx, far);
                }
                mark_down(cx, port);
                cx.readings[port].status = ReadStatus::Skipped;
                self.conflicts.withdraw(cx.topology.id(port));
            }
            let severity = if cx.topology[node].is_switch() { Severity::Critical } else { Severity::Warning };
            let text = format!("{} is gone from the fabric", cx.topology.whereabouts(node));
            cx.announce(severity, EventKind::NodeLost, Some(Subject::node(&cx.topology, node)), text);
        }
    }
}

/// For a port that we cannot ask, or have not asked yet.
fn mark_down(cx: &mut Context, port: PortIndex) {
    (cx.topology[port].state, cx.topology[port].physical) = (PortState::Down, PhysicalState::Unknown);
    if !cx.topology.node_of(port).is_switch() {
        cx.readings[port].status = ReadStatus::Skipped;
    }
}

fn announce_link(cx: &mut Context, near: PortIndex, far: Option<PortIndex>, up: bool) {
    cx.last_link_change = Some(cx.moment());
    let topology = &cx.topology;
    let peer = far.map(|far| topology.id(far));
    let ends = format!(
        "{} - {}",
        topology.port_title(near),
        far.map_or("an unknown node".into(), |far| topology.port_title(far))
    );
    let subject = Some(Subject::port(topology, near));
    if up {
        let rate = topology[near].link.rate_name().map(|rate| format!(" at {rate}")).unwrap_or_default();
        cx.announce(Severity::Info, EventKind::LinkUp { peer }, subject, format!("Link up{rate}: {ends}"));
    } else {
        cx.announce(Severity::Warning, EventKind::LinkDown { peer }, subject, format!("Link down: {ends}"));
    }
}
