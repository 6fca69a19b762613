//! What the engine's machines share: the time, the wire, and the picture of the fabric so far.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{
    Settings,
    exchange::{Exchange, Purpose},
};
use crate::{
    fabric::{Event, EventKind, Moment, Now, PortId, PortIndex, Readings, Severity, Subject, Topology},
    wire::{Address, LocalPort, Mad, PortState, smp::PortCapabilities},
};

pub struct Context {
    pub now: Now,
    pub settings: Settings,
    pub exchange: Exchange,
    /// Kept current from our own port's PortInfo.
    pub local: LocalPort,
    pub local_id: Option<PortId>,
    pub topology: Topology,
    pub readings: Readings,
    /// For each port that holds a LID.
    pub addressed: FxHashMap<PortId, Addressed>,
    /// The ports that say that an SM runs on them.
    pub sm_ports: BTreeSet<PortId>,
    /// Whether the present subscription has brought a link's trap. Being granted one, or getting other notices, does not
    /// prove that those reach us: the SA passes on only what our partitions may see.
    pub hears_reports: bool,
    pub last_link_change: Option<Moment>,
    pub events: Vec<Event>,
    /// Ports whose counters suggest that their link or LID is not what we think.
    pub suspects: Vec<PortIndex>,
    /// The holders of LIDs that the first discovery has found, for reading ahead.
    pub found: Vec<PortIndex>,
    /// Ports that [`Settings::only_showing`] will show, and whose nodes therefore need their names.
    pub shown: Vec<PortIndex>,
    /// The holder of the LID of [`Settings::destination`], once it is found and if it has only one.
    pub arrived: Option<PortId>,
}

#[derive(Clone, Copy)]
pub struct Addressed {
    pub capabilities: PortCapabilities,
    pub read_at: Moment,
}

impl Context {
    pub fn new(settings: Settings, local: LocalPort, now: Now) -> Self {
        Self {
            now,
            exchange: Exchange::new(&settings),
            settings,
            local,
            local_id: None,
            topology: Topology::default(),
            readings: Readings::default(),
            addressed: FxHashMap::default(),
            sm_ports: BTreeSet::new(),
            hears_reports: false,
            last_link_change: None,
            events: Vec::new(),
            suspects: Vec::new(),
            found: Vec::new(),
            shown: Vec::new(),
            arrived: None,
        }
    }

    pub fn moment(&self) -> Moment {
        self.now.moment
    }

    pub fn local_port(&self) -> Option<PortIndex> {
        self.topology.port_index(self.local_id?)
    }

    pub fn is_local_port_down(&self) -> bool {
        self.local.state == PortState::Down
    }

    /// Whether anything but a directed route can leave our port.
    pub fn is_routed(&self) -> bool {
        self.local.state == PortState::Active && self.local.lid.is_unicast()
    }

    pub fn port_capabilities(&self, port: PortIndex) -> Option<PortCapabilities> {
        self.holder_of(port).map(|addressed| addressed.capabilities)
    }

    pub fn lid_read_at(&self, port: PortIndex) -> Option<Moment> {
        self.holder_of(port).map(|addressed| addressed.read_at)
    }

    fn holder_of(&self, port: PortIndex) -> Option<&Addressed> {
        self.addressed.get(&self.topology.id(self.topology.addressed_port(port)))
    }

    pub fn ask(&mut self, purpose: Purpose, to: Address, mad: Mad, tries: u8) {
        self.exchange.ask(self.now.moment, purpose, to, mad, tries);
    }

    pub fn ask_sa(&mut self, purpose: Purpose, mad: Mad, tries: u8) {
        let to = Address::general(self.local.sm_lid, self.local.sm_sl, self.local.management_pkey_index());
        self.ask(purpose, to, mad, tries);
    }

    pub fn announce(&mut self, severity: Severity, kind: EventKind, subject: Option<Subject>, text: String) {
        self.events.push(Event::new(self.now.wall, severity, kind, subject, text));
    }
}
