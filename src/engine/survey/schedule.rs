//! What the engine can ask of the survey, and what the survey asks of the fabric next.

use rustc_hash::FxHashSet;

use std::time::Duration;

use super::{
    guide::Guide,
    question::{Depth, Priority, Question, Step},
    state::{LOCAL_PORT_PERIOD, Round, Stage, Survey},
};
use crate::{
    engine::{
        keys::Keys,
        query::{Query, Responder},
        subnet::Completeness,
    },
    fabric::{Conflict, End, Moment, Node, Now, Overdue, PortId, PortIndex, Topology},
    units,
    wire::{Guid, Lid, PortNumber},
};

/// The longest that a busy survey may put off naming the nodes that a change has cut off. It outlasts an
/// unanswered SMP, and ends before each of their links becomes a finding of its own.
const SETTLE_WITHIN: Duration = Duration::from_millis(1100);
/// How often the first discovery asks again what a lossy fabric left unanswered.
const MOST_ROUNDS: u8 = 8;

impl Survey {
    /// Call it for as long as there is room for an SMP.
    pub fn next_query(&mut self, now: Now) -> Option<(Question, Query)> {
        self.now = now;
        self.filter.update(&self.subnet);
        loop {
            let question = self.next_question()?;
            if !self.filter.needs(&self.subnet, question) {
                if !self.has_discovered() {
                    self.filter.set_aside(question);
                }
            } else if let Some(query) = question.query(&self.subnet) {
                self.agenda.on_sent(now.moment, question);
                return Some((question, query));
            }
        }
    }

    /// When [`Self::next_query`] will have more, if no input comes first.
    pub fn deadline(&self) -> Moment {
        self.agenda.deadline()
    }

    pub fn tick(&mut self, now: Now, link_traps_arrive: bool) {
        self.now = now;
        let now = now.moment;
        self.agenda.patrol.link_traps_arrive = link_traps_arrive;
        self.agenda.tick(now);
        if now >= self.next_local_read
            && let Some(port) = self.subnet.local_id
        {
            self.next_local_read = now + LOCAL_PORT_PERIOD;
            self.agenda.follow_up(Question::urgent(Step::PortInfo, port));
        }
        if self.stage == Stage::MissedChanges && self.agenda.is_calm() {
            self.stage = Stage::Following;
            self.unsettled_since.get_or_insert(now);
            self.rediscover();
        }
        if self.switches_excused_until.take_if(|until| now >= *until).is_some() {
            self.unsettled_since.get_or_insert(now);
        }
        if self.unsettled_since.is_some_and(|since| self.agenda.is_calm() || now.since(since) >= SETTLE_WITHIN) {
            self.unsettled_since = None;
            self.mark_lost();
        }
        for port in self.conflicts.check_lids(now, &self.subnet) {
            self.look(port, Depth::Full, Priority::Urgent);
        }
    }

    pub fn completeness(&self) -> Completeness {
        match self.filter.completeness() {
            Completeness::Complete if self.stage != Stage::Following || !self.agenda.is_calm() => {
                Completeness::CatchingUp
            }
            completeness => completeness,
        }
    }

    pub fn conflicts(&self) -> Vec<Conflict> {
        self.conflicts.confirmed()
    }

    /// Has the first discovery confirm the `wanted` ports of `remembered`, and take the rest from that if they are right.
    pub fn follow_memory(&mut self, remembered: &Topology, wanted: &[PortIndex]) {
        // The wanted ports were chosen by their names.
        let has_same_name = |node: &Node| node.name == *self.names.get(&node.guid).unwrap_or(&node.description);
        if !self.has_discovered()
            && remembered.nodes().all(|(_, node)| node.lost.is_some() || has_same_name(node))
            && let Some(guide) = self.subnet.local_id.and_then(|local| Guide::new(remembered, local, wanted))
        {
            self.filter.follow(guide);
        }
    }

    /// The ports that discovery has seen, if it took the others from memory.
    pub fn confirmed_ports(&self) -> Option<&FxHashSet<PortId>> {
        self.filter.confirmed().map(Guide::ports)
    }

    /// Looks at a switch that is to be read whole, if that has only been remembered so far.
    pub fn confirm_switch(&mut self, guid: Guid) {
        let port_zero = self.subnet.topology.port_index(PortId { guid, port: PortNumber::MANAGEMENT });
        if let Some(port_zero) = port_zero
            && self.filter.confirmed().is_some()
            && self.confirmed_switches.insert(guid)
        {
            self.wanted_lids.push(self.subnet.topology[port_zero].lid);
            self.look_soon(port_zero);
        }
    }

    /// The LIDs that this run reads counters at, where it is about a part of the fabric.
    pub fn wanted_lids(&self) -> &[Lid] {
        &self.wanted_lids
    }

    /// Looks at one link, or for port 0 at a whole switch, ahead of all else.
    pub fn look_now(&mut self, now: Moment, port: PortIndex, depth: Depth) {
        if let Some(question) = Question::opening(&self.subnet, port, depth, Priority::Urgent) {
            self.agenda.look_spaced(now, question);
        }
    }

    pub fn look_soon(&mut self, port: PortIndex) {
        self.look(port, Depth::Full, Priority::Soon);
    }

    /// Reads the PortInfo of a port that holds a LID, and nothing else.
    pub fn read_address(&mut self, holder: PortIndex) {
        let question = Question::urgent(Step::PortInfo, self.subnet.topology.id(holder));
        self.agenda.follow_up(Question { priority: Priority::Soon, ..question });
    }

    pub fn rediscover(&mut self) {
        let holders = self.subnet.topology.addressed_ports().map(|(port, _)| port);
        for port in holders.filter(|&port| self.subnet.can_exit_by(port)).collect::<Vec<_>>() {
            self.look_soon(port);
        }
    }

    /// Discovers what the way to one node has left out.
    pub fn discover_the_rest(&mut self) {
        for question in self.filter.widen() {
            self.agenda.follow_up(question);
        }
    }

    /// Asks for the description of a node, if discovery passed it over.
    pub fn describe(&mut self, guid: Guid) {
        let topology = &mut self.subnet.topology;
        let Some(node) = topology.node_index(guid) else { return };
        let Some((port, _)) = topology.ports_of(node).find(|(_, port)| port.peer.is_some()) else { return };
        if self.undescribed.remove(&guid) {
            // Its GUID stands in, should the description never come.
            topology[node].name = topology[node].title();
            self.agenda.follow_up(Question::urgent(Step::LateDescription, topology.id(port)));
        }
    }

    pub fn has_urgent_work(&self) -> bool {
        self.agenda.is_working(Priority::Urgent)
    }

    pub fn look_again(&mut self, node: Responder) {
        let topology = &self.subnet.topology;
        let ports: Vec<_> = match node {
            Responder::Behind(port) => topology.port_index(port).into_iter().collect(),
            Responder::Node(guid) => {
                topology.node_index(guid).into_iter().flat_map(|node| topology[node].slots()).collect()
            }
        };
        for port in ports {
            if matches!(node, Responder::Behind(_)) || self.subnet.topology.addressed_port(port) == port {
                self.look_soon(port);
            }
        }
    }

    pub fn set_pkeys(&mut self, now: Now, pkeys: Vec<u16>) {
        self.now = now;
        let was_limited = self.subnet.local.is_limited_member();
        self.subnet.local.pkeys = pkeys;
        if !was_limited {
            self.warn_if_limited_member();
        }
    }

    pub fn set_keys(&mut self, keys: Keys) {
        self.subnet.keys = keys;
    }

    pub fn give_up(&mut self, losses: FxHashSet<End>) {
        self.given_up = losses;
    }

    /// Keeps the ages of the losses when the wall clock is set.
    pub fn follow_clock(&mut self, now: Now) {
        let began = now.wall_at(Moment::START);
        let step = began.duration_since(*self.began.get_or_insert(began));
        if step.unsigned_abs() >= Duration::from_secs(1) {
            self.began = Some(began);
            self.subnet.topology.redate_losses(|_, date| date.wall = date.wall.checked_add(step).unwrap_or(date.wall));
        }
    }

    pub fn has_expired_nodes(&self, now: Now) -> bool {
        !self.overdue(now).is_empty()
    }

    /// Drops the nodes and links that have been lost long enough. Gives each old port index its new one.
    pub fn forget_expired_nodes(&mut self, now: Now) -> Vec<Option<PortIndex>> {
        let mut topology = self.subnet.topology.clone();
        let moved = topology.forget(&self.overdue(now));
        let known = |guid: &Guid| topology.node_index(*guid).is_some();
        self.undescribed.retain(known);
        self.outdated.retain(known);
        self.out_of_sight.retain(|port| known(&port.guid));
        self.subnet.routes.forget_unless(known);
        self.subnet.lid_holders.retain(|port, _| known(&port.guid));
        self.subnet.sm_ports.retain(|port| known(&port.guid));
        self.subnet.topology = topology;
        moved
    }

    fn overdue(&self, now: Now) -> Overdue {
        let topology = &self.subnet.topology;
        let mut overdue = topology.overdue(|date| now.since(date) >= self.keep_lost, &self.given_up, &self.host_rule);
        let outdated = self.outdated.iter().filter_map(|&guid| topology.node_index(guid));
        overdue.nodes.extend(outdated.filter(|&node| topology[node].lost.is_some()));
        overdue
    }

    fn next_question(&mut self) -> Option<Question> {
        while !self.has_discovered() {
            let question = self.agenda.next_in_discovery();
            if question.is_some() || !self.agenda.is_calm() {
                return question;
            }
            let Stage::Discovering(round) = self.stage else {
                self.end_discovery();
                break;
            };
            for question in self.filter.take_needed(&self.subnet) {
                self.agenda.follow_up(question);
            }
            if self.filter.confirmed().is_some() {
                self.end_discovery();
            } else if self.agenda.is_calm() {
                self.end_round(round);
            }
        }
        self.agenda.next_while_polling(self.now.moment, &self.subnet, self.smp_window)
    }

    /// Asks again only where there is a sign that it will help: dead nodes are slow to wait for.
    fn end_round(&mut self, round: Round) {
        let revision = self.subnet.topology.revision();
        let may_help = round.retry_helped || round.number > 0 && revision != round.revision;
        if may_help && round.number < MOST_ROUNDS && self.agenda.release_all() {
            self.stage = Stage::Discovering(Round { number: round.number + 1, retry_helped: false, revision });
        } else {
            self.stage = Stage::CountingPlanes;
            self.ask_for_own_planes();
        }
    }

    /// An XDR port is up to four planes, each cabled to a switch chip of its own, and our routes start on only one.
    fn ask_for_own_planes(&mut self) {
        let topology = &self.subnet.topology;
        let Some(local) = self.subnet.local_port().filter(|&port| !topology.node_of(port).is_switch()) else { return };
        if self.filter.is_partial() || !self.subnet.is_routed() {
            return;
        }
        for port in topology.node_of(local).slots().filter(|&port| !topology[port].listed) {
            self.agenda.follow_up(Question::urgent(Step::OwnPlane, topology.id(port)));
        }
    }

    fn end_discovery(&mut self) {
        let topology = &self.subnet.topology;
        if let Some(guide) = self.filter.confirmed() {
            self.subnet.topology = guide.topology();
            self.undescribed.clear();
            self.wanted_lids = guide.lids();
        } else if let Some(node) = self.filter.found().and_then(|guid| topology.node_index(guid)) {
            self.wanted_lids = topology[node].slots().take(1).map(|holder| topology[holder].lid).collect();
        }
        self.stage = Stage::Following;
        self.subnet.routes.invalidate();
        self.conflicts.accept_lids_as_read(self.now.moment, &self.subnet);
        if self.unreached_planes > 0 {
            let planes = units::plural(self.unreached_planes, "more plane");
            self.warn(format!("Our own port has {planes} than discovery reached; the links on those are not seen"));
        }
    }
}
