//! One node is asked about a few of its ports. Its answers carry no GUID, so they count only once it has said who it is.

use std::collections::VecDeque;

use jiff::Timestamp;

use super::agent::{Agent, Next, Step};
use crate::{
    engine::{
        query::{Answer, Query, Recipient},
        subnet::Subnet,
    },
    fabric::{
        Event, EventKind, Node, Now, PortId, PortIndex, Severity, Subject, Topology,
        physical::{self, Dated, Firmware, Module, Pcie, Physical, STRAY_ERRORS},
    },
    wire::{
        Lid, PortNumber, Speed,
        mad::Status,
        vendor::{
            BitErrors, Fans, GeneralInfo, LastDown, ModuleKind, ModulePage, PcieLink, Temperature, Topic,
            Troubleshooting, VendorGet, Version, ib_port, module_lanes, plausible_age,
        },
    },
};

const TRIES: u8 = 2;
/// The firmware may have to read the module over a slow bus first.
const TIMEOUTS: u32 = 3;

pub struct Visit {
    /// The port by whose LID the node is asked.
    address: PortId,
    lid: Lid,
    steps: VecDeque<Step>,
    /// `None` while the node is asked who it is.
    asked: Option<VendorGet>,
    answers: Vec<(PortNumber, Timestamp, Answered)>,
    /// Whether the node has answered for any register. GeneralInfo is none.
    pub has_given_register: bool,
    pub has_met_silence: bool,
}

enum Answered {
    Firmware(GeneralInfo),
    Temperature(Temperature),
    Fans(Fans),
    Pcie(PcieLink),
    Module(Box<ModulePage>),
    BitErrors(BitErrors),
    Diagnosis(Troubleshooting),
    LastDown(LastDown),
}

pub enum Outcome {
    GoesOn,
    Confirmed,
    /// Another node answered, or none. Nothing that was learnt holds.
    Unconfirmed,
}

impl Visit {
    /// `of_node` are the topics about the node as a whole that are read too.
    pub fn new(topology: &Topology, address: PortIndex, ports: &[PortIndex], of_node: &[Topic]) -> Self {
        let step = |topic, port| Step { topic, port, failed_forms: 0 };
        let mut steps = VecDeque::from([step(Topic::Firmware, PortNumber::MANAGEMENT)]);
        steps.extend(of_node.iter().map(|&topic| step(topic, PortNumber::MANAGEMENT)));
        for port in ports.iter().map(|&port| &topology[port]) {
            let topics = [Topic::Module, Topic::BitErrors, Topic::Diagnosis, Topic::LastDown].into_iter();
            let topics = topics.filter(|&topic| port.is_up() || topic != Topic::BitErrors);
            steps.extend(topics.map(|topic| step(topic, port.number)));
        }
        let lid = topology[topology.addressed_port(address)].lid;
        Self {
            address: topology.id(address),
            lid,
            steps,
            asked: None,
            answers: Vec::new(),
            has_given_register: false,
            has_met_silence: false,
        }
    }

    /// `None` if it ends here, with nothing to keep.
    pub fn next_query(&mut self, now: Now, subnet: &Subnet, agent: &mut Agent) -> Option<Query> {
        let address = self.address(subnet)?;
        self.asked = self.next_request(now, subnet.topology.node_of(address), &subnet.topology, agent);
        match self.asked {
            Some(request) => {
                let mut mad = request.mad();
                mad.set_vs_key(subnet.keys.vs_key_of(subnet.topology[subnet.topology.addressed_port(address)].guid));
                let query = Query::new(Recipient::Agent(self.lid), subnet.responder(address), mad);
                Some(Query { tries: TRIES, timeouts: TIMEOUTS, ..query })
            }
            None if self.answers.is_empty() => None,
            None => Some(subnet.identity_query(address)),
        }
    }

    pub fn on_answer(&mut self, now: Now, subnet: &Subnet, agent: &mut Agent, answer: Answer<'_>) -> Outcome {
        let Some(address) = self.address(subnet) else { return Outcome::Unconfirmed };
        let (Some(request), Some(step)) = (self.asked, self.steps.front_mut()) else {
            let is_confirmed = subnet.check_identity(address, answer).is_ok();
            return if is_confirmed { Outcome::Confirmed } else { Outcome::Unconfirmed };
        };
        let topic = request.topic();
        self.has_met_silence |= matches!(answer, Answer::Silence);
        match answer {
            Answer::Data(mad) => {
                agent.on_answered(request);
                self.has_given_register |= topic != Topic::Firmware;
                if topic == Topic::PortMap {
                    agent.on_port_mapped(ib_port::parse(mad.payload()));
                } else {
                    let port = PortId { port: step.port, ..self.address };
                    self.steps.pop_front();
                    self.on_data(now, &subnet.topology, agent, (topic, port), mad.payload());
                }
            }
            Answer::Refused(Status::INVALID_FIELD) if topic == Topic::PortMap => agent.on_port_mapped(None),
            Answer::Refused(Status::INVALID_FIELD) => step.failed_forms += 1,
            failure => {
                if failure.is_final_refusal() {
                    agent.on_refused(topic);
                } else {
                    agent.on_silence(now.moment, topic);
                }
                if topic != Topic::PortMap {
                    self.steps.pop_front();
                } else if failure.is_final_refusal() {
                    step.failed_forms += 1;
                }
            }
        }
        Outcome::GoesOn
    }

    /// The ports whose bit errors it has read, if those include more than a few that got past correction.
    pub fn ports_with_errors(&self) -> Vec<PortId> {
        let mut ports = Vec::new();
        for (port, _, answer) in &self.answers {
            if let Answered::BitErrors(errors) = answer
                && errors.counts.symbol.max(errors.counts.effective) > STRAY_ERRORS
            {
                ports.push(PortId { port: *port, ..self.address });
            }
        }
        ports
    }

    /// Enters the answers, and gives an event for each module that has been replaced.
    pub fn commit(&mut self, topology: &Topology, agent: &Agent, physical: &mut Physical) -> Vec<Event> {
        let mut events = Vec::new();
        let changed = |port: PortIndex| topology[port].changed.map(|changed| changed.wall);
        for (number, read, answer) in self.answers.drain(..) {
            let id = PortId { port: number, ..self.address };
            match (answer, topology.port_index(id)) {
                (Answered::Firmware(GeneralInfo { version, psid, uptime, .. }), _) => {
                    let value = Firmware { version, psid: psid.into(), uptime: plausible_age(uptime) };
                    physical.device_mut(id.guid).firmware =
                        (version != Version::default()).then_some(Dated { read, value });
                }
                (Answered::Temperature(value), _) => {
                    physical.device_mut(id.guid).temperature = Some(Dated { read, value })
                }
                (Answered::Fans(value), _) => physical.device_mut(id.guid).fans = Some(Dated { read, value }),
                (Answered::Pcie(link), _) => {
                    physical.device_mut(id.guid).pcie = Some(Dated { read, value: Pcie { link, bridges: Vec::new() } });
                }
                (Answered::Module(page), Some(index)) => {
                    let port = &topology[index];
                    let value = Module::new(&page, port, agent.lanes(port));
                    let serial = value.serial.clone();
                    if let Some(former) = physical.port_mut(id).set_module(Dated { read, value }, changed(index)) {
                        let text =
                            format!("The module in {} was replaced: {former} by {serial}", topology.port_title(index));
                        let subject = Some(Subject::port(topology, index));
                        events.push(Event::new(read, Severity::Info, EventKind::ModuleReplaced, subject, text));
                    }
                }
                (Answered::BitErrors(mut value), Some(index)) => {
                    let is_slow_link = topology[index].link.speed.is_some_and(|speed| speed < Speed::Hdr);
                    if topology.node_of(index).is_older_than_hdr() || is_slow_link && value.rates.symbol.is_none() {
                        value = value.as_counted_up_to_edr();
                    }
                    physical.port_mut(id).set_bit_errors(Dated { read, value }, changed(index));
                }
                (Answered::Diagnosis(said), _) => {
                    physical.port_mut(id).diagnosis = Some(Dated { read, value: said.into() })
                }
                (Answered::LastDown(kept), _) => {
                    physical.port_mut(id).last_down = physical::LastDown::new(kept).map(|value| Dated { read, value });
                }
                (Answered::Module(_) | Answered::BitErrors(_), None) => {}
            }
        }
        events
    }

    /// `None` once the node is out of reach, or has another LID.
    fn address(&self, subnet: &Subnet) -> Option<PortIndex> {
        let topology = &subnet.topology;
        let address = topology.port_index(self.address)?;
        let has_same_lid = topology[topology.addressed_port(address)].lid == self.lid;
        if has_same_lid && subnet.obstacle(address).is_none() { Some(address) } else { None }
    }

    fn next_request(&mut self, now: Now, node: &Node, topology: &Topology, agent: &mut Agent) -> Option<VendorGet> {
        while let Some(step) = self.steps.front_mut() {
            // Only GeneralInfo says whether the node may be asked for registers.
            if step.topic != Topic::Firmware && self.answers.is_empty() {
                return None;
            }
            match agent.next(now.moment, node, *step) {
                Next::Ask(request) => return Some(request),
                Next::OtherForm => step.failed_forms += 1,
                Next::NoFormLeft => {
                    // An empty cage may be refused where a link would not be.
                    let is_down = node.port(step.port).is_some_and(|port| topology[port].is_listed_down());
                    if !is_down {
                        agent.on_every_form_refused(step.topic, node);
                    }
                    self.steps.pop_front();
                }
                Next::NotNow => _ = self.steps.pop_front(),
            }
        }
        None
    }

    fn on_data(
        &mut self,
        now: Now,
        topology: &Topology,
        agent: &mut Agent,
        (topic, id): (Topic, PortId),
        payload: &[u8],
    ) {
        let port = topology.port_index(id).map(|index| &topology[index]);
        let answer = match topic {
            Topic::Firmware => {
                GeneralInfo::parse(payload).inspect(|info| agent.on_firmware(info)).map(Answered::Firmware)
            }
            Topic::Temperature => Temperature::parse(payload).map(Answered::Temperature),
            Topic::Fans => Fans::parse(payload).map(Answered::Fans),
            Topic::Pcie => PcieLink::parse(payload).map(Answered::Pcie),
            Topic::Module => ModulePage::parse(payload).map(|page| Answered::Module(Box::new(page))),
            Topic::BitErrors => BitErrors::parse(payload).map(Answered::BitErrors),
            Topic::Diagnosis => Troubleshooting::parse(payload).map(Answered::Diagnosis),
            Topic::LastDown => LastDown::parse(payload).map(Answered::LastDown),
            Topic::Lanes | Topic::PortMap => {
                if let (Some(port), Some(lanes)) = (port, module_lanes::parse(payload)) {
                    agent.set_lanes(port, lanes);
                }
                return;
            }
        };
        let Ok(answer) = answer else { return };
        if let (Answered::Module(page), Some(port)) = (&answer, port) {
            if page.kind == ModuleKind::Unplugged && port.last_peer().is_none() {
                self.steps.retain(|step| step.port != id.port);
            } else if Module::needs_lane_map(page, port) && agent.lanes(port).is_none() {
                self.steps.push_front(Step { topic: Topic::Lanes, port: id.port, failed_forms: 0 });
            }
        }
        self.answers.push((id.port, now.wall, answer));
    }
}
