//! What each answer adds to the topology, and what it makes us ask next.

use std::time::Duration;

use super::{
    question::{Depth, Priority, Question, Step},
    state::{Output, Stage, Survey},
};
use crate::{
    engine::{
        query::{Answer, Completion, Responder},
        subnet::LidHolder,
    },
    fabric::{Allegiance, EventKind, Now, PortIndex, Severity, Subject, Text, location::Link},
    wire::{
        Lid, PortNumber, PortState, Speed,
        link::LinkSettings,
        sa::{PathRecord, SmInfoRecord},
        smp::{self, MellanoxPortInfo, NodeInfo, PortCapabilities, PortInfo, SwitchInfo},
    },
};

/// When our own link returns, its switch may have rebooted and be training its other links still.
const AFTER_OUR_RETURN: Duration = Duration::from_secs(45);

/// How many ports further each switch starts its discovery than the node that was found before it.
const STAGGER: usize = 11;

impl Survey {
    pub fn on_answer(&mut self, now: Now, question: Question, completion: Completion<'_>) {
        self.now = now;
        self.agenda.on_answered(question);
        if completion.recovered
            && let Stage::Discovering(round) = &mut self.stage
        {
            round.retry_helped = true;
        }
        let answer = completion.answer;
        if question.step == Step::Local {
            return self.on_local(question, answer.parse(NodeInfo::parse));
        }
        let topology = &self.subnet.topology;
        let Some(port) = topology.port_index(question.port).filter(|&port| topology.node_of(port).lost.is_none())
        else {
            return;
        };
        let description = || answer.parse(smp::parse_description).map(Text::from);
        let understood = match question.step {
            Step::Local | Step::Identity => return self.on_identity(question, port, answer.parse(NodeInfo::parse)),
            Step::Fdr10 => return self.on_fdr10(port, answer.parse(MellanoxPortInfo::parse)),
            Step::OwnPlane => return self.on_own_plane(answer.parse(|payload| PortInfo::parse(payload, None))),
            Step::PathTo(_) => return self.filter.on_lid(first_path(answer).map(|path| path.lid)),
            Step::Forwarding(lid) => {
                return self.filter.on_exit(answer.parse(|block| smp::parse_forwarding(block, lid)).flatten());
            }
            Step::Managers => return self.filter.on_managers(manager_lids(answer, self.subnet.local.sm_lid)),
            Step::FreeLid(lid) => {
                let is_taken = first_path(answer).is_some_and(|path| path.lid == lid);
                return self.filter.on_lid_holder(!is_taken && !matches!(answer, Answer::Silence));
            }
            Step::LidHolder => return self.filter.on_lid_holder(self.subnet.check_identity(port, answer).is_ok()),
            Step::Neighbour => answer.parse(NodeInfo::parse).and_then(|info| self.on_neighbour(question, port, &info)),
            Step::Description => description().map(|text| self.on_description(port, text)),
            Step::LateDescription => description().map(|text| self.set_description(port, text)),
            Step::SwitchInfo => answer.parse(SwitchInfo::parse).map(|info| self.on_switch_info(port, info)),
            Step::WholeSwitch | Step::PortInfo => {
                let is_lid_holder = topology.addressed_port(port) == port;
                let of_port_zero = if is_lid_holder { None } else { self.subnet.capabilities(port) };
                let info = answer.parse(|payload| PortInfo::parse(payload, of_port_zero));
                let is_usable =
                    |info: &PortInfo| info.state != PortState::Unknown || question.port.port == PortNumber::MANAGEMENT;
                info.filter(is_usable).map(|info| self.on_port_info(question, port, info))
            }
        };
        // A known neighbour that is silent shows in its counters; asking on would only fill the window.
        if understood.is_none() && !(question.step == Step::Neighbour && self.knows_far_end(port)) {
            self.look_later(port);
        }
    }

    fn knows_far_end(&self, port: PortIndex) -> bool {
        let topology = &self.subnet.topology;
        topology[port].peer.is_some_and(|far| {
            topology[far].state == PortState::Active && !self.undescribed.contains(&topology.node_of(far).guid)
        })
    }

    fn on_local(&mut self, question: Question, info: Option<NodeInfo>) {
        let Some(info) = info else { return };
        let node = self.add_node(&info);
        let topology = &mut self.subnet.topology;
        let Some(entry) = topology[node].port(info.entry_port) else { return };
        let port = topology.addressed_port(entry);
        topology[port].guid = info.port_guid;
        topology[port].listed = !topology[node].is_switch();
        self.subnet.local_id = Some(topology.id(port));
        self.subnet.routes.invalidate();
        self.read_node(question, port);
    }

    fn on_own_plane(&mut self, info: Option<PortInfo>) {
        if info.is_some_and(|info| info.state != PortState::Down && info.lid == self.subnet.local.lid) {
            self.unreached_planes += 1;
        }
    }

    fn on_identity(&mut self, question: Question, port: PortIndex, info: Option<NodeInfo>) {
        let Some(info) = info.filter(|info| info.guid == question.port.guid) else {
            return self.on_switch_missing(question, port);
        };
        self.subnet.routes.mark_answering(info.guid);
        self.note_identity(port, &info);
        if question.port.port == PortNumber::MANAGEMENT || self.subnet.capabilities(port).is_none() {
            self.read_node(question, port);
        } else {
            self.follow_up(question, Step::PortInfo, port);
        }
    }

    /// The switch is dead, hung or recabled: its neighbours' ports say which.
    fn on_switch_missing(&mut self, question: Question, port: PortIndex) {
        let switch = self.subnet.topology[port].node;
        let exit = self.subnet.exit_toward(switch);
        if let Some(exit) = exit {
            self.look(exit, Depth::Cabling, question.priority.min(Priority::Soon));
        }
        if !self.subnet.routes.is_silent(question.port.guid) {
            for port in self.subnet.topology[switch].slots() {
                if let Some(peer) = self.subnet.topology[port].peer.filter(|&peer| self.subnet.can_exit_by(peer)) {
                    self.look(peer, Depth::States, Priority::Urgent);
                }
            }
        }
        let exit = exit.map(|exit| self.subnet.topology.id(exit));
        self.subnet.routes.mark_silent(question.port.guid, exit);
        self.look_later(self.subnet.topology.addressed_port(port));
    }

    fn on_switch_info(&mut self, port: PortIndex, info: SwitchInfo) {
        let node = self.subnet.topology[port].node;
        self.subnet.topology[node].enhanced_port_zero = info.enhanced_port_zero;
    }

    fn on_description(&mut self, port: PortIndex, description: Text) {
        let node = self.subnet.topology[port].node;
        let guid = self.subnet.topology[node].guid;
        let former = self.subnet.topology[node].description.clone();
        if self.undescribed.remove(&guid) {
            self.set_description(port, description);
            if self.has_discovered() {
                self.announce_new_node(node);
            }
        } else if former != description {
            let text = format!("{guid} changed its description from \"{former}\" to \"{description}\"");
            self.set_description(port, description);
            self.announce(Severity::Info, EventKind::Changed, Subject::node(&self.subnet.topology, node), text);
        }
    }

    fn set_description(&mut self, port: PortIndex, description: Text) {
        let node = self.subnet.topology[port].node;
        let node = &mut self.subnet.topology[node];
        node.name = self.names.get(&node.guid).unwrap_or(&description).clone();
        node.description = description;
    }

    fn on_port_info(&mut self, question: Question, index: PortIndex, info: PortInfo) {
        let is_port_zero = question.port.port == PortNumber::MANAGEMENT;
        if !is_port_zero && !self.subnet.can_exit_by(index) && self.subnet.topology[index].peer.is_none() {
            // The link went down while this answer was on its way.
            return;
        }
        if self.subnet.topology.addressed_port(index) == index {
            self.on_lid(index, &info);
        }
        if is_port_zero {
            self.on_port_zero(question, index, info);
        } else if info.state == PortState::Down {
            self.on_port_down(index, info.physical);
        } else {
            self.on_port_up(question, index, info);
        }
    }

    fn on_port_zero(&mut self, question: Question, index: PortIndex, info: PortInfo) {
        if self.differs(index, &info) {
            let port = &mut self.subnet.topology[index];
            port.state = info.state;
            port.physical = info.physical;
            port.link = info.link;
        }
        if question.step != Step::WholeSwitch {
            return;
        }
        let mut ports: Vec<_> = self.subnet.topology.node_of(index).slots().skip(1).collect();
        if !self.has_discovered() && !ports.is_empty() {
            // Like switches are cabled alike. In step, they would all ask the same neighbour at once.
            let start = self.subnet.topology[index].node.get() * STAGGER % ports.len();
            ports.rotate_left(start);
        }
        for port in ports {
            if question.priority != Priority::Patrol || !self.is_patrolled_from_far_end(port) {
                self.follow_up(question, Step::PortInfo, port);
            }
        }
    }

    fn on_port_up(&mut self, question: Question, index: PortIndex, mut info: PortInfo) {
        let before = self.subnet.topology[index].clone();
        let node = self.subnet.topology.node_of(index);
        if info.link.speed == Some(Speed::Qdr) && MellanoxPortInfo::offered_by(node.vendor_id, node.device_id) {
            // Until that answer, what we last learnt of FDR10 stands.
            fdr10_of(&before.link).apply(&mut info.link);
            self.follow_up(question, Step::Fdr10, index);
        }
        let has_changed = self.differs(index, &info);
        if has_changed {
            let port = &mut self.subnet.topology[index];
            port.state = info.state;
            port.physical = info.physical;
            if before.state == PortState::Active && info.state == PortState::Init {
                // It dropped and trained again between two looks.
                port.changed = Some(self.now);
            }
            if before.is_up() {
                self.announce_new_rate(index, &info.link);
            }
            self.subnet.topology[index].link = info.link;
            self.agenda.restart_retries(question.port);
            if before.state != PortState::Unknown {
                let far_node = before.peer.and_then(|far| self.subnet.responder(far));
                self.outputs.push_back(Output::Changed(far_node.unwrap_or(Responder::Behind(question.port))));
            }
        }
        let is_name_due = question.depth == Depth::Full || self.undescribed.contains(&question.port.guid);
        if is_name_due && Some(index) == self.subnet.local_port() {
            // No switch's look takes in the adapter that we run on.
            self.follow_up(question, Step::Description, index);
        }
        if self.subnet.can_exit_by(index) {
            let cause = if has_changed && before.state != PortState::Unknown {
                Question { depth: Depth::Full, priority: Priority::Urgent, ..question }
            } else if self.has_discovered() {
                // What is behind an unchanged port may be silent, and its timeouts must not hold up other news.
                Question { priority: question.priority.max(Priority::Soon), ..question }
            } else {
                question
            };
            self.follow_up(cause, Step::Neighbour, index);
        }
        if info.state != PortState::Active && self.subnet.is_routed() {
            self.look_later(index);
        }
    }

    fn differs(&self, index: PortIndex, info: &PortInfo) -> bool {
        let port = &self.subnet.topology[index];
        port.state != info.state || port.physical != info.physical || port.link != info.link
    }

    /// The patrol meets a link between switches from both ends, and need ask about a sound one from only one.
    fn is_patrolled_from_far_end(&self, port: PortIndex) -> bool {
        let topology = &self.subnet.topology;
        let is_active = |end: PortIndex| topology[end].state == PortState::Active;
        topology[port].peer.is_some_and(|far| {
            let answers = !self.subnet.routes.is_silent(topology.node_of(far).guid);
            far < port && self.subnet.can_exit_by(far) && answers && is_active(port) && is_active(far)
        })
    }

    /// For the PortInfo of a port that holds a LID.
    fn on_lid(&mut self, index: PortIndex, info: &PortInfo) {
        let id = self.subnet.topology.id(index);
        let now = self.now.moment;
        let said = Allegiance { sm_lid: info.sm_lid, prefix: info.gid_prefix };
        let is_configured =
            info.sm_lid.is_unicast() && (id.port == PortNumber::MANAGEMENT || info.state == PortState::Active);
        let allegiance = match self.subnet.lid_holders.get(&id).and_then(|holder| holder.allegiance) {
            _ if !is_configured => None,
            Some((before, since)) if before == said => Some((said, since)),
            _ => Some((said, now)),
        };
        let holder = LidHolder { capabilities: info.capabilities, read_at: now, allegiance };
        if self.subnet.lid_holders.insert(id, holder).is_none() {
            self.outputs.push_back(Output::Addressed(index));
        }
        if info.capabilities.has(PortCapabilities::IS_SM) {
            self.subnet.sm_ports.insert(id);
        } else {
            self.subnet.sm_ports.remove(&id);
        }
        if Some(id) == self.subnet.local_id {
            self.on_own_port(info);
        }
        let topology = &mut self.subnet.topology;
        let is_switch = topology.node_of(index).is_switch();
        if info.state == PortState::Down && !is_switch {
            return;
        }
        let guid = topology[index].guid;
        let former_lid = topology[index].lid;
        // A switch's ports all carry the GUID and LID of its port 0.
        for port in topology.node_of(index).slots().filter(|&port| is_switch || port == index) {
            if topology[port].guid != guid || topology[port].lid != info.lid || topology[port].lmc != info.lmc {
                let port = &mut topology[port];
                port.guid = guid;
                port.lid = info.lid;
                port.lmc = info.lmc;
            }
        }
        if former_lid != info.lid && former_lid.is_unicast() && info.lid.is_unicast() {
            let subject = Subject::holder(topology, index);
            let text = format!("{} moved from LID {former_lid} to LID {}", subject.name, info.lid);
            self.announce(Severity::Info, EventKind::Changed, subject, text);
        }
        if is_switch && !info.lid.is_unicast() && self.subnet.is_routed() {
            self.look_later(index);
        }
    }

    fn on_own_port(&mut self, info: &PortInfo) {
        let was_down = self.subnet.is_local_port_down();
        let was_routed = self.subnet.is_routed();
        let local = &mut self.subnet.local;
        local.state = info.state;
        local.physical = info.physical;
        if info.state != PortState::Down {
            local.lid = info.lid;
            local.sm_lid = info.sm_lid;
            local.sm_sl = info.sm_sl;
            local.gid.prefix = info.gid_prefix;
        }
        let has_returned = was_down && !self.subnet.is_local_port_down();
        if has_returned {
            self.switches_excused_until = Some(self.now.moment + AFTER_OUR_RETURN);
        }
        if self.has_discovered() && (has_returned || !was_routed && self.subnet.is_routed()) {
            self.stage = Stage::MissedChanges;
            self.outputs.push_back(Output::OwnPortReturned);
        }
    }

    fn on_fdr10(&mut self, port: PortIndex, info: Option<MellanoxPortInfo>) {
        let before = self.subnet.topology[port].link;
        let (Some(info), Some(Speed::Qdr | Speed::Fdr10)) = (info, before.speed) else { return };
        let mut link = LinkSettings { speed: Some(Speed::Qdr), ..before };
        info.apply(&mut link);
        if link == before {
            return;
        }
        // The first such answer corrects what we took for QDR, which is no news.
        if before.speeds_supported.contains(Speed::Fdr10) {
            self.announce_new_rate(port, &link);
        }
        self.subnet.topology[port].link = link;
    }

    /// Tells of a new width or speed once, from the end that shows it first.
    fn announce_new_rate(&mut self, port: PortIndex, link: &LinkSettings) {
        let topology = &self.subnet.topology;
        let before = topology[port].link;
        let (Some(far), Some(old), Some(new)) = (topology[port].peer, before.rate_name(), link.rate_name()) else {
            return;
        };
        if old == new || topology[far].link.rate_name().as_ref() == Some(&new) {
            return;
        }
        let severity = if link.capacity() < before.capacity() { Severity::Warning } else { Severity::Info };
        let text = format!("{} now runs at {new}, was {old}", Link::of(topology, port));
        self.announce(severity, EventKind::Changed, Subject::port(topology, port), text);
    }
}

fn first_path(answer: Answer<'_>) -> Option<PathRecord> {
    match answer {
        Answer::Data(table) => PathRecord::parse_table(table).next(),
        Answer::Refused(_) | Answer::Silence => None,
    }
}

/// `None` unless the list has the master that our own port follows.
fn manager_lids(answer: Answer<'_>, master: Lid) -> Option<Vec<Lid>> {
    let Answer::Data(table) = answer else { return None };
    let lids: Vec<_> = SmInfoRecord::parse_table(table).map(|record| record.lid).collect();
    if lids.contains(&master) { Some(lids) } else { None }
}

fn fdr10_of(link: &LinkSettings) -> MellanoxPortInfo {
    MellanoxPortInfo {
        fdr10_supported: link.speeds_supported.contains(Speed::Fdr10),
        fdr10_enabled: link.speeds_enabled.contains(Speed::Fdr10),
        fdr10_active: link.speed == Some(Speed::Fdr10),
    }
}
