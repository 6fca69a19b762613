//! What one node's firmware accepts, refuses and ignores.

use std::{collections::BTreeSet, time::Duration};

use rustc_hash::FxHashMap;
use strum::VariantArray;

use crate::{
    fabric::{Moment, Node, Now, Port},
    wire::{
        PortNumber,
        vendor::{ChipPort, GeneralInfo, PortAddress, PowerUnit, Topic, VendorGet, Version},
    },
};

const FIRST_PAUSE: Duration = Duration::from_mins(2);
const LONGEST_PAUSE: Duration = Duration::from_hours(4);
/// One port may be odd. A switch that refuses every form for this many does not have the register.
const MOST_REFUSING_PORTS: u8 = 3;

#[derive(Default)]
pub struct Agent {
    version: Option<Version>,
    topics: FxHashMap<Topic, Record>,
    /// The IB port of each of the chip's ports, from its first, as far as they have been asked for.
    port_map: Vec<Option<PortNumber>>,
    /// The module's lanes that serve each port, with the last change of its link when they were read.
    lanes: FxHashMap<PortNumber, (Option<Now>, Vec<u8>)>,
}

#[derive(Clone, Copy, Default)]
struct Record {
    /// The form that it has answered.
    accepted: Option<Form>,
    is_refused: bool,
    refusing_ports: u8,
    silences: u32,
    paused_until: Moment,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Form {
    by_chip_port: bool,
    unit: PowerUnit,
}

impl Form {
    /// The best first.
    const ALL: [Self; 4] = [
        Self { by_chip_port: false, unit: PowerUnit::Microwatts },
        Self { by_chip_port: true, unit: PowerUnit::Microwatts },
        Self { by_chip_port: false, unit: PowerUnit::WholeDbm },
        Self { by_chip_port: true, unit: PowerUnit::WholeDbm },
    ];

    fn of(request: VendorGet) -> Self {
        let (port, unit) = match request {
            VendorGet::Module(port, unit) => (port, unit),
            VendorGet::BitErrors(port) | VendorGet::Diagnosis(port) | VendorGet::LastDown(port) => {
                (port, PowerUnit::Microwatts)
            }
            VendorGet::Lanes(port) => (PortAddress::Chip(port), PowerUnit::Microwatts),
            _ => return Self::ALL[0],
        };
        Self { by_chip_port: matches!(port, PortAddress::Chip(_)), unit }
    }
}

/// One thing to find out, and how many forms of asking for it have failed.
#[derive(Clone, Copy)]
pub struct Step {
    pub topic: Topic,
    /// Ignored by a topic that is about the whole node.
    pub port: PortNumber,
    pub failed_forms: usize,
}

pub enum Next {
    Ask(VendorGet),
    /// This form cannot be used on this node.
    OtherForm,
    NoFormLeft,
    NotNow,
}

impl Agent {
    /// For a node that does not claim the vendor class.
    pub fn refuse_everything(&mut self) {
        self.record(Topic::Firmware).is_refused = true;
    }

    pub fn unsupported(&self) -> BTreeSet<Topic> {
        let is_unsupported = |record: &Record| record.is_refused || record.paused_until > Moment::START;
        self.topics.iter().filter(|(_, record)| is_unsupported(record)).map(|(&topic, _)| topic).collect()
    }

    pub fn next(&self, now: Moment, node: &Node, step: Step) -> Next {
        if !self.may_ask(now, step.topic) {
            return Next::NotNow;
        }
        let Some(form) = self.forms(step.topic).nth(step.failed_forms) else { return Next::NoFormLeft };
        let chip_port = match self.chip_port(node, step.port) {
            Some(chip_port) => chip_port,
            None if form.by_chip_port => return self.extend_port_map(now, node),
            None => ChipPort(0),
        };
        let port = if form.by_chip_port { PortAddress::Chip(chip_port) } else { PortAddress::Ib(step.port) };
        Next::Ask(match step.topic {
            Topic::Firmware => VendorGet::Firmware,
            Topic::Temperature => VendorGet::Temperature,
            Topic::Fans => VendorGet::Fans,
            Topic::Pcie => VendorGet::Pcie,
            Topic::Module => VendorGet::Module(port, form.unit),
            Topic::BitErrors => VendorGet::BitErrors(port),
            Topic::Diagnosis => VendorGet::Diagnosis(port),
            Topic::LastDown => VendorGet::LastDown(port),
            Topic::Lanes => VendorGet::Lanes(chip_port),
            Topic::PortMap => VendorGet::PortMap(chip_port),
        })
    }

    pub fn on_answered(&mut self, request: VendorGet) {
        *self.record(request.topic()) = Record { accepted: Some(Form::of(request)), ..Record::default() };
    }

    /// Other firmware may accept other things.
    pub fn on_firmware(&mut self, info: &GeneralInfo) {
        if self.version != Some(info.version) {
            *self = Self { version: Some(info.version), ..Self::default() };
            self.on_answered(VendorGet::Firmware);
        }
        if !info.has_registers {
            for &topic in Topic::VARIANTS.iter().filter(|&&topic| topic != Topic::Firmware) {
                self.record(topic).is_refused = true;
            }
        }
    }

    /// It has no such register, unless it has given it before.
    pub fn on_refused(&mut self, topic: Topic) {
        let record = self.record(topic);
        record.is_refused = record.accepted.is_none();
    }

    pub fn on_every_form_refused(&mut self, topic: Topic, node: &Node) {
        let is_about_port = !matches!(topic, Topic::Firmware | Topic::Temperature | Topic::Fans | Topic::Pcie);
        let record = self.record(topic);
        record.refusing_ports = record.refusing_ports.saturating_add(1);
        if !is_about_port || record.refusing_ports >= MOST_REFUSING_PORTS.min(node.port_count) {
            self.on_refused(topic);
        }
    }

    /// A register that has been given before is forgiven one silence.
    pub fn on_silence(&mut self, now: Moment, topic: Topic) {
        let record = self.record(topic);
        record.silences += 1;
        let forgiven = if record.accepted.is_some() { 1 } else { 0 };
        if let Some(doublings) = record.silences.checked_sub(forgiven + 1) {
            record.paused_until = now + (FIRST_PAUSE * (1 << doublings.min(16))).min(LONGEST_PAUSE);
        }
    }

    /// The answer about the next of the chip's ports.
    pub fn on_port_mapped(&mut self, port: Option<PortNumber>) {
        self.port_map.push(port);
    }

    pub fn set_lanes(&mut self, port: &Port, lanes: Vec<u8>) {
        self.lanes.insert(port.number, (port.changed, lanes));
    }

    pub fn lanes(&self, port: &Port) -> Option<&[u8]> {
        self.lanes.get(&port.number).filter(|(changed, _)| *changed == port.changed).map(|(_, lanes)| &lanes[..])
    }

    fn record(&mut self, topic: Topic) -> &mut Record {
        self.topics.entry(topic).or_default()
    }

    fn may_ask(&self, now: Moment, topic: Topic) -> bool {
        self.topics.get(&topic).is_none_or(|record| !record.is_refused && now >= record.paused_until)
    }

    fn accepted(&self, topic: Topic) -> Option<Form> {
        self.topics.get(&topic)?.accepted
    }

    /// Those that are worth trying.
    fn forms(&self, topic: Topic) -> impl Iterator<Item = Form> {
        let accepted = self.accepted(topic);
        // The pages of one register number their ports alike.
        let like_module = self.accepted(Topic::Module).map(|module| module.by_chip_port);
        Form::ALL.into_iter().filter(move |&form| match (accepted, topic) {
            (Some(accepted), _) => form == accepted,
            (None, Topic::Module) => true,
            (None, _) if form.unit != PowerUnit::Microwatts => false,
            (None, Topic::BitErrors) => true,
            (None, Topic::Diagnosis | Topic::LastDown) => like_module.is_none_or(|like| form.by_chip_port == like),
            (None, Topic::Lanes | Topic::PortMap) => form.by_chip_port,
            (None, Topic::Firmware | Topic::Temperature | Topic::Fans | Topic::Pcie) => !form.by_chip_port,
        })
    }

    fn chip_port(&self, node: &Node, port: PortNumber) -> Option<ChipPort> {
        if node.is_switch() {
            self.port_map.iter().position(|&mapped| mapped == Some(port)).map(|index| ChipPort(index as u8 + 1))
        } else {
            (port.0 == 1).then_some(ChipPort(1))
        }
    }

    fn extend_port_map(&self, now: Moment, node: &Node) -> Next {
        let next = self.port_map.len() as u8 + 1;
        let is_refused = self.topics.get(&Topic::PortMap).is_some_and(|record| record.is_refused);
        if !node.is_switch() || is_refused || next > node.highest_chip_port() {
            Next::OtherForm
        } else if self.may_ask(now, Topic::PortMap) {
            Next::Ask(VendorGet::PortMap(ChipPort(next)))
        } else {
            Next::NotNow
        }
    }
}
