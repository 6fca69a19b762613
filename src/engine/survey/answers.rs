//! What each answer adds to the topology, and what it makes us ask next.

use super::{AFTER_OUR_RETURN, Depth, Lane, Query, Step, Survey, is_vantage};
use crate::{
    engine::{
        context::{Addressed, Context},
        exchange::Answer,
    },
    fabric::{EventKind, Node, NodeIndex, Port, PortIndex, Severity, Subject, Text},
    wire::{
        PortNumber, PortState, Speed,
        link::LinkSettings,
        smp::{self, MellanoxPortInfo, NodeInfo, PortCapabilities, PortInfo, SwitchInfo},
    },
};

impl Survey {
    pub fn on_answer(&mut self, cx: &mut Context, query: Query, answer: Answer<'_>) {
        self.agenda.on_answered(query);
        if query.step == Step::Local {
            return answer.parse(NodeInfo::parse).map_or((), |info| self.on_local(cx, query, &info));
        }
        let Some(port) = cx.topology.port_index(query.port).filter(|&port| cx.topology.node_of(port).lost.is_none())
        else {
            return;
        };
        let understood = match query.step {
            Step::Local | Step::Identity => return self.on_identity(cx, query, port, answer.parse(NodeInfo::parse)),
            Step::Probe => answer.parse(NodeInfo::parse).and_then(|info| self.on_probe(cx, query, port, &info)),
            Step::Description => {
                answer.parse(smp::parse_description).map(|text| self.on_description(cx, port, text.into()))
            }
            Step::SwitchInfo => answer.parse(SwitchInfo::parse).map(|info| {
                let node = cx.topology[port].node;
                cx.topology[node].enhanced_port_zero = info.enhanced_port_zero;
            }),
            Step::WholeSwitch | Step::PortInfo => {
                let port_zero = cx.port_capabilities(port).filter(|_| cx.topology.addressed_port(port) != port);
                let info = answer.parse(|payload| PortInfo::parse(payload, port_zero));
                let usable =
                    |info: &PortInfo| info.state != PortState::Unknown || query.port.port == PortNumber::MANAGEMENT;
                info.filter(usable).map(|info| self.on_port_info(cx, query, port, info))
            }
            Step::Fdr10 => return self.on_fdr10(cx, port, answer.parse(MellanoxPortInfo::parse)),
        };
        // A known neighbour that is silent shows in its counters; asking on would only fill the window.
        if understood.is_none() && !(query.step == Step::Probe && self.knows_far_end(cx, port)) {
            self.look_later(cx, port);
        }
    }

    fn knows_far_end(&self, cx: &Context, port: PortIndex) -> bool {
        cx.topology[port].peer.is_some_and(|far| {
            cx.topology[far].state == PortState::Active && !self.undescribed.contains(&cx.topology.node_of(far).guid)
        })
    }

    pub(super) fn follow(&mut self, cx: &Context, cause: Query, step: Step, port: PortIndex) {
        self.agenda.push(Query { step, port: cx.topology.id(port), ..cause });
    }

    fn on_local(&mut self, cx: &mut Context, query: Query, info: &NodeInfo) {
        let node = self.add_node(cx, info);
        let Some(entry) = cx.topology[node].port(info.entry_port) else { return };
        let port = cx.topology.addressed_port(entry);
        let is_switch = cx.topology[node].is_switch();
        (cx.topology[port].guid, cx.topology[port].listed) = (info.port_guid, !is_switch);
        cx.local_id = Some(cx.topology.id(port));
        self.read_node(cx, query, port);
    }

    pub(super) fn add_node(&mut self, cx: &mut Context, info: &NodeInfo) -> NodeIndex {
        self.undescribed.insert(info.guid);
        let mut node = Node::new(info);
        node.name = cx.settings.names.get(&info.guid).cloned().unwrap_or_default();
        if cx.settings.only_showing.is_some() && !node.is_switch() {
            self.unasked.insert(info.guid);
            // Its GUID stands in, should the description never come.
            node.name = node.title();
        }
        cx.topology.add_node(node)
    }

    /// Reads a node whose identity was just confirmed: a whole switch, or one port of any other.
    pub(super) fn read_node(&mut self, cx: &Context, cause: Query, port: PortIndex) {
        let (node, port) = (cx.topology.node_of(port), cx.topology.addressed_port(port));
        let undescribed = self.undescribed.contains(&node.guid);
        if (undescribed || cause.depth == Depth::Full) && !self.unasked.contains(&node.guid) {
            self.follow(cx, cause, Step::Description, port);
        }
        if node.is_switch() && (undescribed || cause.depth == Depth::Full && cause.lane != Lane::Patrol) {
            self.follow(cx, cause, Step::SwitchInfo, port);
        }
        self.follow(cx, cause, if node.is_switch() { Step::WholeSwitch } else { Step::PortInfo }, port);
    }

    fn on_identity(&mut self, cx: &mut Context, query: Query, port: PortIndex, info: Option<NodeInfo>) {
        let switch = cx.topology[port].node;
        if let Some(info) = info.filter(|info| info.guid == query.port.guid) {
            self.routes.mark_answering(info.guid);
            self.note_identity(cx, port, &info);
            if query.port.port == PortNumber::MANAGEMENT || cx.port_capabilities(port).is_none() {
                self.read_node(cx, query, port);
            } else {
                self.follow(cx, query, Step::PortInfo, port);
            }
            return;
        }
        // Dead, hung or recabled: its neighbours' ports say which.
        if let Some(exit) = self.routes.exit_toward(cx, switch) {
            self.look(cx, exit, Depth::Cabling, query.lane.min(Lane::Soon));
        }
        if !self.routes.is_silent(query.port.guid) {
            for peer in cx.topology[switch].slots().filter_map(|port| cx.topology[port].peer) {
                if is_vantage(cx, peer) {
                    self.look(cx, peer, Depth::States, Lane::Urgent);
                }
            }
        }
        self.routes.mark_silent(cx, switch);
        self.look_later(cx, cx.topology.addressed_port(port));
    }

    pub(super) fn note_identity(&mut self, cx: &mut Context, port: PortIndex, info: &NodeInfo) {
        let (node, port) = (cx.topology[port].node, cx.topology.addressed_port(port));
        if cx.topology[node].system_guid != info.system_guid {
            cx.topology[node].system_guid = info.system_guid;
        }
        if cx.topology[port].guid != info.port_guid {
            cx.topology[port].guid = info.port_guid;
        }
    }

    fn on_description(&mut self, cx: &mut Context, port: PortIndex, description: Text) {
        let index = cx.topology[port].node;
        let guid = cx.topology[index].guid;
        let first = self.undescribed.remove(&guid);
        let former = cx.topology[index].description.clone();
        if first || former != description {
            let node = &mut cx.topology[index];
            node.name = cx.settings.names.get(&guid).unwrap_or(&description).clone();
            node.description = description.clone();
        }
        if first {
            self.announce_new_node(cx, index);
        } else if former != description {
            let text = format!("{guid} changed its description from \"{former}\" to \"{description}\"");
            cx.announce(Severity::Info, EventKind::Changed, Some(Subject::node(&cx.topology, index)), text);
        }
    }

    fn on_port_info(&mut self, cx: &mut Context, query: Query, index: PortIndex, mut info: PortInfo) {
        let before = cx.topology[index].clone();
        let is_port_zero = before.number == PortNumber::MANAGEMENT;
        if !is_port_zero && !is_vantage(cx, index) && before.peer.is_none() {
            // The link went down while this answer was on its way.
            return;
        }
        if cx.topology.addressed_port(index) == index {
            self.on_address(cx, index, &info);
        }
        if is_port_zero {
            if (before.state, before.physical, before.link) != (info.state, info.physical, info.link) {
                let port = &mut cx.topology[index];
                (port.state, port.physical, port.link) = (info.state, info.physical, info.link);
            }
            if query.step == Step::WholeSwitch {
                for port in cx.topology.node_of(index).slots().skip(1) {
                    if query.lane != Lane::Patrol || !self.is_patrolled_from_far_end(cx, port) {
                        self.follow(cx, query, Step::PortInfo, port);
                    }
                }
            }
            return;
        }
        if info.state == PortState::Down {
            return self.on_port_down(cx, index, info.physical);
        }

        let node = cx.topology.node_of(index);
        if info.link.speed == Some(Speed::Qdr) && MellanoxPortInfo::offered_by(node.vendor_id, node.device_id) {
            // Until that answer, what we last learnt of FDR10 stands.
            fdr10_of(&before.link).apply(&mut info.link);
            self.follow(cx, query, Step::Fdr10, index);
        }
        let changed = (before.state, before.physical, before.link) != (info.state, info.physical, info.link);
        if changed {
            let retrained = before.state == PortState::Active && info.state == PortState::Init;
            let since = if retrained { Some(cx.now) } else { before.changed };
            cx.topology[index] =
                Port { state: info.state, physical: info.physical, changed: since, ..cx.topology[index].clone() };
            set_link(cx, index, info.link, before.is_up());
            self.agenda.forgive(query.port);
        }
        let news = changed && before.state != PortState::Unknown;
        if Some(index) == cx.local_port() && (query.depth == Depth::Full || self.undescribed.contains(&query.port.guid))
        {
            // No switch's look takes in the adapter that we run on.
            self.follow(cx, query, Step::Description, index);
        }
        if is_vantage(cx, index) {
            if news {
                self.follow(cx, Query { depth: Depth::Full, lane: Lane::Urgent, ..query }, Step::Probe, index);
            } else {
                // What is behind an unchanged port may be silent, and its timeouts must not hold up other news.
                let lane = if self.has_discovered() { query.lane.max(Lane::Soon) } else { query.lane };
                self.follow(cx, Query { lane, ..query }, Step::Probe, index);
            }
        }
        if info.state != PortState::Active && cx.is_routed() {
            self.look_later(cx, index);
        }
    }

    /// The patrol meets a link between switches from both ends, and need ask about a sound one from only one.
    fn is_patrolled_from_far_end(&self, cx: &Context, port: PortIndex) -> bool {
        let is_active = |end: PortIndex| cx.topology[end].state == PortState::Active;
        cx.topology[port].peer.is_some_and(|far| {
            let answers = !self.routes.is_silent(cx.topology.node_of(far).guid);
            far < port && is_vantage(cx, far) && answers && is_active(port) && is_active(far)
        })
    }

    fn on_address(&mut self, cx: &mut Context, index: PortIndex, info: &PortInfo) {
        let id = cx.topology.id(index);
        let known = cx.addressed.insert(id, Addressed { capabilities: info.capabilities, read_at: cx.moment() });
        if known.is_none() && cx.settings.read_ahead && !self.has_discovered() {
            cx.found.push(index);
        }
        if info.capabilities.has(PortCapabilities::IS_SM) {
            cx.sm_ports.insert(id);
        } else {
            cx.sm_ports.remove(&id);
        }
        if Some(id) == cx.local_id {
            let (was_down, was_routed) = (cx.is_local_port_down(), cx.is_routed());
            let local = &mut cx.local;
            (local.state, local.physical) = (info.state, info.physical);
            if info.state != PortState::Down {
                (local.lid, local.sm_lid, local.sm_sl) = (info.lid, info.sm_lid, info.sm_sl);
                local.gid.prefix = info.gid_prefix;
            }
            if was_down && !cx.is_local_port_down() {
                self.switches_excused_until = Some(cx.moment() + AFTER_OUR_RETURN);
            }
            self.missed_changes |=
                self.has_discovered() && (was_down && !cx.is_local_port_down() || !was_routed && cx.is_routed());
        }
        let holder = cx.topology[index].clone();
        let is_switch = cx.topology.node_of(index).is_switch();
        if info.state == PortState::Down && !is_switch {
            return;
        }
        let sharers = cx.topology.node_of(index).slots().filter(|&port| is_switch || port == index);
        for port in sharers {
            let Port { guid, lid, lmc, .. } = cx.topology[port];
            if (guid, lid, lmc) != (holder.guid, info.lid, info.lmc) {
                let port = &mut cx.topology[port];
                (port.guid, port.lid, port.lmc) = (holder.guid, info.lid, info.lmc);
            }
        }
        if holder.lid != info.lid && holder.lid.is_unicast() && info.lid.is_unicast() {
            let subject = Subject::holder(&cx.topology, index);
            let text = format!("{} moved from LID {} to LID {}", subject.name, holder.lid, info.lid);
            cx.announce(Severity::Info, EventKind::Changed, Some(subject), text);
        }
        if is_switch && !info.lid.is_unicast() && cx.is_routed() {
            self.look_later(cx, index);
        }
    }

    fn on_fdr10(&mut self, cx: &mut Context, port: PortIndex, info: Option<MellanoxPortInfo>) {
        let mut link = cx.topology[port].link;
        if let Some(info) = info.filter(|_| matches!(link.speed, Some(Speed::Qdr | Speed::Fdr10))) {
            let was_known = link.speeds_supported.contains(Speed::Fdr10);
            link.speed = Some(Speed::Qdr);
            info.apply(&mut link);
            set_link(cx, port, link, was_known);
        }
    }
}

fn fdr10_of(link: &LinkSettings) -> MellanoxPortInfo {
    MellanoxPortInfo {
        fdr10_supported: link.speeds_supported.contains(Speed::Fdr10),
        fdr10_enabled: link.speeds_enabled.contains(Speed::Fdr10),
        fdr10_active: link.speed == Some(Speed::Fdr10),
    }
}

/// Tells of a new width or speed once, from the end that shows it first.
fn set_link(cx: &mut Context, port: PortIndex, link: LinkSettings, comparable: bool) {
    let before = cx.topology[port].link;
    if before == link {
        return;
    }
    cx.topology[port].link = link;
    if let (Some(far), Some(old), Some(new)) = (cx.topology[port].peer, before.rate_name(), link.rate_name())
        && comparable
        && old != new
        && cx.topology[far].link.rate_name().as_ref() != Some(&new)
    {
        let severity = if link.capacity() < before.capacity() { Severity::Warning } else { Severity::Info };
        let text =
            format!("{} - {} now runs at {new}, was {old}", cx.topology.port_title(port), cx.topology.port_title(far));
        cx.announce(severity, EventKind::Changed, Some(Subject::port(&cx.topology, port)), text);
    }
}
