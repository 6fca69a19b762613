//! Which ports are read, and when.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    agent::Agent,
    trial::Trial,
    visit::{Outcome, Visit},
};
use crate::{
    engine::{
        keys::Keys,
        query::{Answer, Query},
        settings::{Registers, Settings},
        subnet::Subnet,
    },
    fabric::{
        End, Event, Moment, Now, PortId, PortIndex, ReadStatus, Readings, Topology,
        hosts::is_host_adapter,
        physical::{Extent, FirstLights, Physical},
    },
    wire::{Guid, PortNumber, smp::PortCapabilities, vendor::Topic},
};

const SUSPECT_PERIOD: Duration = Duration::from_secs(60);
const LEAST_FOCUS_PERIOD: Duration = Duration::from_secs(1);
/// A node's temperature and fans are read with its ports, but no more often than this.
const NODE_PERIOD: Duration = Duration::from_secs(30);
/// Between two passes over every port: this long, or ten times what the last one took.
const LEAST_PASS_PAUSE: Duration = Duration::from_mins(5);
/// A port that holds bit errors is read again this much later, to tell those that still come from old ones.
const SECOND_READING: Duration = Duration::from_secs(2);
/// So few that what is on screen never waits long for its switch.
const PORTS_A_VISIT: usize = 8;

/// What the reader goes by.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub now: Now,
    pub subnet: &'a Subnet,
    pub readings: &'a Readings,
}

pub struct RegisterReader {
    physical: Arc<Physical>,
    /// From earlier runs, for the modules that this run has yet to read.
    first_lights: FirstLights,
    agents: FxHashMap<Guid, Agent>,
    trial: Trial,
    key_checksum: u16,
    events: Vec<Event>,
    suspects: Vec<End>,
    pcie_suspects: Vec<Guid>,
    switches_only: bool,
    focus: Vec<PortId>,
    focus_period: Duration,
    /// Ports to read once: those that were asked for, and those whose link has changed since we read them.
    wanted_once: BTreeSet<PortId>,
    second_readings: BTreeMap<PortId, Moment>,
    /// When each port, and each node as a whole, last had its turn.
    asked: FxHashMap<End, Moment>,
    pass: Pass,
    /// The ports that wait, by node. A node that is here has a visit, or a place in `turns`.
    waiting: FxHashMap<Guid, VecDeque<PortNumber>>,
    turns: VecDeque<Guid>,
    visits: FxHashMap<Guid, Visit>,
    /// The visits that have no query out.
    ready: VecDeque<Guid>,
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Unwanted,
    Due(Moment),
    UnderWay { began: Moment },
}

impl RegisterReader {
    pub fn new(settings: &Settings) -> Self {
        let extent = if settings.registers == Registers::Never { Extent::Nothing } else { Extent::Suspects };
        let mut reader = Self {
            first_lights: FirstLights::default(),
            physical: Arc::new(Physical { extent, reception: settings.reception.clone(), ..Physical::default() }),
            agents: FxHashMap::default(),
            trial: Trial::new(settings.reception.clone()),
            key_checksum: settings.keys.vs_key_checksum(),
            events: Vec::new(),
            suspects: Vec::new(),
            pcie_suspects: Vec::new(),
            switches_only: settings.switches_only,
            focus: Vec::new(),
            focus_period: settings.interval.max(LEAST_FOCUS_PERIOD),
            wanted_once: BTreeSet::new(),
            second_readings: BTreeMap::new(),
            asked: FxHashMap::default(),
            pass: Pass::Unwanted,
            waiting: FxHashMap::default(),
            turns: VecDeque::new(),
            visits: FxHashMap::default(),
            ready: VecDeque::new(),
        };
        if settings.registers == Registers::Everything {
            reader.read_everything();
        }
        reader
    }

    pub fn recall(&mut self, first_lights: FirstLights) {
        self.first_lights = first_lights;
    }

    /// Gives the modules that have been read since the last call the first light that earlier runs saw.
    pub fn carry_first_lights(&mut self, topology: &Topology, readings: &Readings) {
        for (port, first) in self.physical.take_first_lights(&mut self.first_lights, topology, readings) {
            self.physical_mut().set_first_light(port, &first);
        }
    }

    pub fn physical(&self) -> &Arc<Physical> {
        &self.physical
    }

    pub fn is_busy(&self) -> bool {
        !self.waiting.is_empty() || !self.visits.is_empty() || !self.second_readings.is_empty()
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub fn on_keys(&mut self, keys: &Keys) {
        self.key_checksum = keys.vs_key_checksum();
    }

    pub fn queries_out(&self) -> usize {
        self.visits.len() - self.ready.len()
    }

    pub fn set_suspects(&mut self, suspects: Vec<End>) {
        self.suspects = suspects;
    }

    pub fn set_pcie_suspects(&mut self, adapters: Vec<Guid>) {
        // Unless every port is read, the last visit to a new suspect left its PCIe link out.
        for &guid in adapters.iter().filter(|guid| self.pass == Pass::Unwanted && !self.pcie_suspects.contains(guid)) {
            self.asked.remove(&End { guid, port: None });
        }
        self.pcie_suspects = adapters;
    }

    /// Both ends of each are read often. A switch's port 0 stands for the switch.
    pub fn set_focus(&mut self, ports: Vec<PortId>) {
        self.focus = ports;
    }

    /// From now on, and again from time to time.
    pub fn read_everything(&mut self) {
        if self.physical.extent != Extent::Nothing && self.pass == Pass::Unwanted {
            self.pass = Pass::Due(Moment::START);
            self.physical_mut().extent = Extent::Reading { done: 0, ports: 0 };
        }
    }

    pub fn read_once(&mut self, ports: &[PortId]) {
        self.wanted_once.extend(ports);
    }

    pub fn on_link_changed(&mut self, port: PortId) {
        if self.physical.port(port).is_some() {
            self.wanted_once.insert(port);
        }
    }

    pub fn forget_unknown_nodes(&mut self, topology: &Topology) {
        let is_known = |guid: &Guid| topology.node_index(*guid).is_some();
        self.agents.retain(|guid, _| is_known(guid));
        self.asked.retain(|end, _| is_known(&end.guid));
        self.wanted_once.retain(|port| is_known(&port.guid));
        self.physical_mut().devices.retain(|guid, _| is_known(guid));
    }

    /// Queues what has fallen due.
    pub fn tick(&mut self, view: View<'_>) {
        if self.physical.extent == Extent::Nothing {
            return;
        }
        let (now, topology) = (view.now.moment, &view.subnet.topology);
        if self.trial.renew(view.now.wall, self.key_checksum) {
            self.start_afresh();
        }
        if self.trial.has_stopped() {
            if self.pass != Pass::Unwanted || !self.suspects.is_empty() || !self.focus.is_empty() {
                self.stop(view.now);
            }
            return;
        }
        if matches!(self.pass, Pass::Due(due) if now >= due) {
            self.begin_pass(view);
        }
        let focused = self.focus.iter().filter_map(|&port| topology.port_index(port));
        let focused = focused.flat_map(|port| topology.link_ends(port)).map(|port| End::from(topology.id(port)));
        // The last to be queued is the first to be read.
        let adapters = self.pcie_suspects.iter().map(|&guid| End { guid, port: None });
        let suspects = self.suspects.iter().copied().chain(adapters).rev().map(|end| (end, SUSPECT_PERIOD));
        let wanted = suspects.chain(focused.map(|end| (end, self.focus_period)));
        let due = wanted.filter_map(|(end, period)| match end.port_id() {
            Some(port) if port.port != PortNumber::MANAGEMENT => self.is_due(now, end, period).then_some(port),
            _ => {
                let is_due = self.is_due(now, End { port: None, ..end }, period.max(NODE_PERIOD));
                is_due.then_some(PortId { guid: end.guid, port: PortNumber::MANAGEMENT })
            }
        });
        let mut due: Vec<_> = self.wanted_once.iter().copied().chain(due).collect();
        for (port, _) in self.second_readings.extract_if(.., |_, due| *due <= now) {
            due.push(port);
        }
        due.retain(|&port| self.address_for(view, port).is_some());
        for port in due {
            self.wanted_once.remove(&port);
            self.put_first(port);
        }
        self.end_pass(now);
    }

    pub fn next_query(&mut self, view: View<'_>) -> Option<(Guid, Query)> {
        loop {
            let Some(guid) = self.ready.pop_front() else {
                if self.visits.len() >= self.trial.room() {
                    return None;
                }
                let guid = self.turns.pop_front()?;
                self.begin_visit(view, guid);
                continue;
            };
            let agent = self.agents.entry(guid).or_default();
            match self.visits.get_mut(&guid)?.next_query(view.now, view.subnet, agent) {
                Some(query) => return Some((guid, query)),
                None => self.end_visit(view.now, guid),
            }
        }
    }

    pub fn on_answer(&mut self, now: Now, subnet: &Subnet, guid: Guid, answer: Answer<'_>) {
        let Some(visit) = self.visits.get_mut(&guid) else { return };
        let agent = self.agents.entry(guid).or_default();
        let outcome = visit.on_answer(now, subnet, agent, answer);
        if visit.has_given_register {
            self.trial.on_register();
        }
        match outcome {
            Outcome::GoesOn => return self.ready.push_back(guid),
            Outcome::Confirmed => {
                for port in visit.ports_with_errors() {
                    if self.physical.port(port).is_none_or(|earlier| earlier.bit_errors.is_none()) {
                        self.second_readings.insert(port, now.moment + SECOND_READING);
                    }
                }
                let physical = Arc::make_mut(&mut self.physical);
                physical.revision += 1;
                self.events.extend(visit.commit(&subnet.topology, agent, physical));
            }
            Outcome::Unconfirmed => *agent = Agent::default(),
        }
        self.end_visit(now, guid);
    }

    fn physical_mut(&mut self) -> &mut Physical {
        let physical = Arc::make_mut(&mut self.physical);
        physical.revision += 1;
        physical
    }

    fn is_due(&self, now: Moment, end: End, period: Duration) -> bool {
        self.asked.get(&end).is_none_or(|&asked| now.since(asked) >= period)
    }

    /// The port itself, or for port 0 any port of its node, if it may be asked about now. Registers come behind the
    /// counters: a port that is not polled, or does not answer, is left alone.
    fn address_for(&self, View { subnet, readings, .. }: View<'_>, id: PortId) -> Option<PortIndex> {
        let topology = &subnet.topology;
        let node = &topology[topology.node_index(id.guid)?];
        // Trouble there would cost the most, so it takes the word of someone who asks for everything.
        let runs_sm = subnet.sm_ports.iter().any(|port| port.guid == id.guid);
        if node.is_aggregation_node() || runs_sm && self.pass == Pass::Unwanted {
            return None;
        }
        // The receiver that holds up a scope's hosts is often outside it, and so are the boards that one is compared with.
        let is_asked_unpolled = || {
            let is_suspect =
                self.pcie_suspects.contains(&id.guid) || self.suspects.contains(&End { guid: id.guid, port: None });
            is_suspect && !self.switches_only && !node.is_switch()
        };
        let is_readable = |&port: &PortIndex| {
            let status = readings[port].status;
            let may_answer = status == ReadStatus::Ok || status == ReadStatus::Skipped && is_asked_unpolled();
            topology[port].listed && may_answer && subnet.obstacle(port).is_none()
        };
        if id.port == PortNumber::MANAGEMENT {
            return node.slots().find(is_readable);
        }
        let leads_inside = |port| topology.far_end(port).is_some_and(|far| topology.node_of(far).is_aggregation_node());
        node.port(id.port).filter(|port| is_readable(port) && !leads_inside(*port))
    }

    fn put_first(&mut self, port: PortId) {
        let is_new = !self.waiting.contains_key(&port.guid);
        let ports = self.waiting.entry(port.guid).or_default();
        ports.retain(|&number| number != port.port);
        ports.push_front(port.port);
        if !self.visits.contains_key(&port.guid) {
            if !is_new && let Some(place) = self.turns.iter().position(|&guid| guid == port.guid) {
                self.turns.remove(place);
            }
            self.turns.push_front(port.guid);
        }
    }

    fn begin_pass(&mut self, view: View<'_>) {
        let topology = &view.subnet.topology;
        let mut nodes: Vec<_> = topology.nodes().collect();
        // One node of each model comes first, so that a model which ignores us does not speak for the others. Then come
        // the switches, which take longest.
        let mut models = FxHashSet::default();
        nodes.sort_by_cached_key(|(_, node)| (!models.insert((node.device_id, node.is_switch())), !node.is_switch()));
        let mut count = 0;
        for (index, node) in nodes {
            let mut ports: Vec<_> = topology.ports_of(index).map(|(port, _)| port).collect();
            ports.retain(|&port| self.address_for(view, topology.id(port)).is_some());
            // A link shows best which forms of request the node accepts.
            ports.sort_by_key(|&port| !topology[port].is_up());
            count += ports.len();
            let ports: VecDeque<_> = ports.into_iter().map(|port| topology[port].number).collect();
            if !ports.is_empty()
                && self.waiting.insert(node.guid, ports).is_none()
                && !self.visits.contains_key(&node.guid)
            {
                self.turns.push_back(node.guid);
            }
        }
        self.pass = Pass::UnderWay { began: view.now.moment };
        if self.physical.extent != Extent::Everything {
            self.physical_mut().extent = Extent::Reading { done: 0, ports: count };
        }
    }

    fn end_pass(&mut self, now: Moment) {
        if let Pass::UnderWay { began } = self.pass
            && !self.is_busy()
        {
            self.pass = Pass::Due(now + LEAST_PASS_PAUSE.max(10 * now.since(began)));
            self.physical_mut().extent = Extent::Everything;
        }
    }

    fn begin_visit(&mut self, view: View<'_>, guid: Guid) {
        let (now, topology) = (view.now.moment, &view.subnet.topology);
        let mut waiting = self.waiting.remove(&guid).unwrap_or_default();
        let taken: Vec<_> =
            waiting.drain(..waiting.len().min(PORTS_A_VISIT)).map(|port| PortId { guid, port }).collect();
        if !waiting.is_empty() {
            self.waiting.insert(guid, waiting);
        }
        let Some(address) = taken.iter().find_map(|&port| self.address_for(view, port)) else {
            return self.end_visit(view.now, guid);
        };
        let ports = taken.iter().filter(|port| port.port != PortNumber::MANAGEMENT);
        let ports: Vec<_> = ports.filter_map(|&port| self.address_for(view, port)).collect();
        let mut first_readings = 0;
        for &port in &ports {
            let earlier = self.asked.insert(topology.id(port).into(), now);
            if matches!(self.pass, Pass::UnderWay { began } if earlier.is_none_or(|earlier| earlier < began)) {
                first_readings += 1;
            }
        }
        if let Extent::Reading { done, ports } = self.physical.extent {
            self.physical_mut().extent = Extent::Reading { done: ports.min(done + first_readings), ports };
        }
        let mut of_node = Vec::new();
        if self.is_due(now, End { guid, port: None }, NODE_PERIOD) {
            self.asked.insert(End { guid, port: None }, now);
            of_node.push(Topic::Temperature);
            let node = topology.node_of(address);
            if node.is_switch() {
                of_node.push(Topic::Fans);
            } else if is_host_adapter(node) && (self.pass != Pass::Unwanted || self.pcie_suspects.contains(&guid)) {
                of_node.push(Topic::Pcie);
            }
        }
        let has_class = view.subnet.capabilities(address).is_some_and(|held| held.has(PortCapabilities::VENDOR_CLASS));
        if !(has_class && topology.node_of(address).is_from_nvidia()) {
            self.agents.entry(guid).or_default().refuse_everything();
        }
        self.visits.insert(guid, Visit::new(topology, address, &ports, &of_node));
        self.ready.push_back(guid);
    }

    fn end_visit(&mut self, now: Now, guid: Guid) {
        if self.visits.remove(&guid).is_some_and(|visit| visit.has_met_silence) {
            self.trial.on_ignored(now.wall, guid);
        }
        let unsupported = self.agents.get(&guid).map(Agent::unsupported).unwrap_or_default();
        if self.physical.device(guid).map_or(!unsupported.is_empty(), |device| device.unsupported != unsupported) {
            self.physical_mut().device_mut(guid).unsupported = unsupported;
        }
        if self.waiting.contains_key(&guid) {
            self.turns.push_front(guid);
        }
        self.publish_reception();
        if self.trial.has_stopped() {
            self.stop(now);
        }
        self.end_pass(now.moment);
    }

    /// Drops all that waits. A pass that was wanted is made once the trial begins again.
    fn stop(&mut self, now: Now) {
        self.waiting.clear();
        self.turns.clear();
        self.second_readings.clear();
        if self.pass != Pass::Unwanted && self.physical.extent != Extent::Ignored {
            self.pass = Pass::Due(Moment::START);
            self.physical_mut().extent = Extent::Ignored;
        }
        if let Some(warning) = self.trial.take_warning(now.wall) {
            self.events.push(warning);
        }
    }

    /// What a node ignored or refused, it may give for another key or on another day.
    fn start_afresh(&mut self) {
        self.agents.retain(|guid, _| self.visits.contains_key(guid));
        self.asked.clear();
        if let Pass::Due(due) = &mut self.pass {
            *due = Moment::START;
        }
        self.publish_reception();
    }

    fn publish_reception(&mut self) {
        if self.physical.reception != self.trial.reception {
            self.physical_mut().reception = self.trial.reception.clone();
        }
    }
}
