//! The state of a simulated fabric, the passing of time in it, and the way of a MAD through it.

pub mod cabling;
mod inject;
mod manager;
mod pma;
mod settings;
mod sma;
mod vendor;

use std::{collections::BTreeMap, time::Duration};

use self::{cabling::Cabling, manager::Managers, settings::PortSettings, vendor::Hardware};
use super::{
    Agent, Builder, Copies, DEVICE, Fault, FaultError, Silence,
    counters::{Change, Counters},
    delivery::{Answer, Delivery},
    forwarding::Tables,
    healthy::make_healthy,
};
use crate::{
    fabric::{Moment, NodeIndex, PortId, PortIndex, Topology},
    transport::{Clock, TransportError},
    wire::{
        CounterSet, Gid, Guid, Key, LocalPort, Outgoing, PortNumber,
        mad::{Class, MadView},
        notice::Notice,
        smp,
    },
};

/// Full membership is not at index 0, so that a caller who assumes it is finds out.
pub const PKEYS: [u16; 2] = [0x7fff, 0xffff];
/// In virtual time a sweep must take some time; in real time the simulator answers as fast as it can.
const VIRTUAL_LATENCY: Duration = Duration::from_micros(100);

pub type Tap = Box<dyn FnMut(&Sent<'_>) + Send>;

/// A MAD that was given to the simulator.
pub struct Sent<'a> {
    pub at: Moment,
    pub datagram: &'a Outgoing,
    /// The port that it truly leads to, whatever that node claims to be.
    pub target: Option<PortId>,
    /// When its answer or its timeout is due: until then it is outstanding.
    pub settled: Moment,
}

pub struct World {
    pub now: Moment,
    pub topology: Topology,
    pub devices: Vec<Device>,
    pub local: PortIndex,
    pub cabling: Cabling,
    pub tables: Tables,
    pub counters: Counters,
    pub hardware: Hardware,
    pub managers: Managers,
    pub settings: PortSettings,
    pub delivery: Delivery,
    pub tap: Option<Tap>,
    pub removed: bool,
    pub refused: Vec<FaultError>,
    agenda: BTreeMap<(Moment, u64), Task>,
    tasks_planned: u64,
}

#[derive(Clone, Default)]
pub struct Device {
    pub off: bool,
    pub agent: Agent,
    pub quirks: Option<Box<Quirks>>,
}

/// The ways in which a node differs from a well-behaved one.
#[derive(Clone, Copy, Default)]
pub struct Quirks {
    pub silence: Option<Silence>,
    pub claimed_guid: Option<Guid>,
    pub claimed_ports: Option<u8>,
    pub service_time: Duration,
    pub working_until: Moment,
    pub busy_share: f64,
    pub redirects: bool,
    pub redirects_endlessly: bool,
    pub required_key: Option<Key>,
    pub sl: u8,
}

pub enum Task {
    Fault { fault: Fault, every: Option<Duration> },
    Storm { notice: Notice, gap: Duration, until: Moment },
    ElectMaster,
    StepDown,
}

impl World {
    pub fn new(topology: &Topology, clock: &Clock) -> Self {
        let mut builder = Builder { topology: topology.clone() };
        let local = local_port(topology).unwrap_or_else(|| {
            let lonely = builder.adapter("localhost");
            builder.topology[lonely].slots().next().unwrap_or(PortIndex(0))
        });
        make_healthy(&mut builder.topology);
        let mut world = Self {
            now: clock.moment(),
            topology: builder.topology,
            devices: Vec::new(),
            local,
            cabling: Cabling::default(),
            tables: Tables::default(),
            counters: Counters::default(),
            hardware: Hardware::default(),
            managers: Managers::default(),
            settings: PortSettings::default(),
            delivery: Delivery::new(if matches!(clock, Clock::Virtual(_)) { VIRTUAL_LATENCY } else { Duration::ZERO }),
            tap: None,
            removed: false,
            refused: Vec::new(),
            agenda: BTreeMap::new(),
            tasks_planned: 0,
        };
        world.equip_new_nodes();
        world.start_manager(local, 0);
        world
    }

    pub fn equip_new_nodes(&mut self) {
        self.devices.resize(self.topology.node_count(), Device::default());
        self.counters.traffic.extend(&self.topology);
    }

    pub fn quirks(&self, node: NodeIndex) -> Quirks {
        self.devices[node.get()].quirks.as_deref().copied().unwrap_or_default()
    }

    pub fn change_counters(&mut self, port: PortIndex, counters: CounterSet, copies: Copies, change: Change) {
        self.counters.change(&self.topology, port, self.now, (counters, copies), change);
    }

    pub fn check_device(&self) -> Result<(), TransportError> {
        if self.removed { Err(TransportError::Removed { device: DEVICE.into() }) } else { Ok(()) }
    }

    pub fn describe_local_port(&self) -> LocalPort {
        let port = &self.topology[self.local];
        LocalPort {
            adapter: DEVICE.into(),
            number: port.number,
            gid: Gid { prefix: Gid::DEFAULT_PREFIX, guid: port.guid },
            state: port.state,
            physical: port.physical,
            lid: port.lid,
            sm_lid: self.managers.announced_lid,
            sm_sl: 0,
            pkeys: PKEYS.into(),
        }
    }

    pub fn plan(&mut self, after: Duration, task: Task) {
        self.tasks_planned += 1;
        self.agenda.insert((self.now + after, self.tasks_planned), task);
    }

    /// When something next happens by itself.
    pub fn next_change(&self) -> Moment {
        let task = self.agenda.first_key_value().map_or(Moment::NEVER, |(&(due, _), _)| due);
        task.min(self.delivery.next_due()).min(self.managers.next_resend())
    }

    /// Does all that was due by `now`, each thing at its own time.
    pub fn advance(&mut self, now: Moment) {
        while let Some(entry) = self.agenda.first_entry().filter(|entry| entry.key().0 <= now) {
            let ((due, _), task) = entry.remove_entry();
            self.now = due;
            self.perform(task);
        }
        self.now = self.now.max(now);
        self.resend_reports();
    }

    fn perform(&mut self, task: Task) {
        match task {
            Task::Fault { fault, every } => match (self.inject(&fault), every) {
                (Err(error), _) => self.refused.push(error),
                (Ok(()), Some(gap)) if !gap.is_zero() => self.plan(gap, Task::Fault { fault, every }),
                (Ok(()), _) => {}
            },
            Task::Storm { notice, gap, until } if self.now < until => {
                self.report(&notice);
                self.plan(gap, task);
            }
            Task::Storm { .. } => {}
            Task::ElectMaster => self.elect_master(),
            Task::StepDown => self.step_down(),
        }
    }

    /// Takes a MAD from the local port and queues whatever comes of it.
    pub fn accept(&mut self, datagram: &Outgoing) {
        let request = datagram.mad.view();
        let target = match request.class() {
            Class::DIRECTED => self.walk(request.hops()),
            _ => self.cabling.route(datagram.to.lid),
        };
        let arrived = if target.is_some() && self.delivery.loses_one() { None } else { target };
        let settled = if request.method().is_response() {
            if arrived.is_some() {
                self.managers.acknowledge(request.full_transaction());
            }
            self.now
        } else {
            let answer = arrived.and_then(|port| self.answer(port, datagram));
            let delay =
                arrived.map_or(Duration::ZERO, |port| self.service_delay(port) + self.register_time(port, request));
            self.delivery.deliver(self.now, datagram, answer, delay)
        };
        if let Some(tap) = &mut self.tap {
            tap(&Sent { at: self.now, datagram, target: target.map(|port| self.topology.id(port)), settled });
        }
    }

    /// The port by which a directed route enters its last node. Only switches forward.
    fn walk(&self, hops: &[u8]) -> Option<PortIndex> {
        hops.iter().enumerate().try_fold(self.local, |entry, (hop, &exit)| {
            let node = self.topology.node_of(entry);
            let exit = node.port(PortNumber(exit)).filter(|&exit| node.is_switch() || hop == 0 && exit == entry)?;
            self.topology[exit].peer
        })
    }

    fn answer(&mut self, port: PortIndex, datagram: &Outgoing) -> Option<Answer> {
        let request: MadView<'_> = datagram.mad.view();
        let quirks = self.quirks(self.topology[port].node);
        let unheard = match request.class() {
            Class::SA => Silence::Sa,
            class if class.is_smp() => Silence::Smps,
            _ => Silence::Counters,
        };
        match request.class() {
            _ if quirks.silence.is_some_and(|to| to == unheard || to == Silence::Everything) => None,
            _ if quirks.silence == Some(Silence::SmInfo) && request.attribute() == smp::SM_INFO => None,
            Class::SA => self.answer_sa(port, request),
            Class::DIRECTED | Class::LID_ROUTED => self.answer_smp(port, request, &quirks).map(Answer::Mad),
            Class::PMA => self.answer_pma(port, datagram, &quirks).map(Answer::Mad),
            Class::VENDOR if datagram.to.sl == quirks.sl => self.answer_vendor(port, request).map(Answer::Mad),
            _ => None,
        }
    }

    fn service_delay(&mut self, port: PortIndex) -> Duration {
        let Some(quirks) = &mut self.devices[self.topology[port].node.get()].quirks else { return Duration::ZERO };
        quirks.working_until = quirks.working_until.max(self.now) + quirks.service_time;
        quirks.working_until.since(self.now)
    }
}

/// The first cabled adapter, or failing that whatever has an address.
fn local_port(topology: &Topology) -> Option<PortIndex> {
    let ports = topology.addressed_ports();
    ports.min_by_key(|(_, port)| (port.peer.is_none(), topology[port.node].is_aggregation_node())).map(|(port, _)| port)
}
