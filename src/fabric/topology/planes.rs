//! XDR's planes. A switch is up to four chips, each a node, and one cable carries a link of one lane to each chip.
//! On an adapter those links end in ports that share one port GUID.

use std::{fmt, sync::Arc};

use rustc_hash::FxHashMap;

use super::Topology;
use crate::{
    fabric::{Node, NodeIndex, PortIndex},
    wire::{Guid, PhysicalState, PortState, Speed, Width},
};

const QUANTUM_3: u16 = 0xd2f4;
const MOST_PLANES: usize = 4;
/// A chip's higher ports lead to the other chips of its switch, and to its management.
const LAST_FRONT_PORT: u8 = 144;

/// The chips of each switch that has several, by its system GUID.
pub(super) type ChipsBySwitch = FxHashMap<Guid, Vec<NodeIndex>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlaneState {
    Up,
    Down,
    /// Discovery may be unable to cross from one plane to another, so this is no fault.
    Unseen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plane {
    /// From 1.
    pub number: usize,
    /// Its port at the end that was asked about, if that chip was found.
    pub near: Option<PortIndex>,
    pub far: Option<PortIndex>,
    pub state: PlaneState,
}

/// The planes of one cable, in order. It displays as `plane 3 of 4 is down`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Planes(Vec<Plane>);

impl Planes {
    pub fn all(&self) -> &[Plane] {
        &self.0
    }

    pub fn in_state(&self, state: PlaneState) -> impl Iterator<Item = &Plane> {
        self.0.iter().filter(move |plane| plane.state == state)
    }

    /// The ports of both ends.
    pub fn ports(&self) -> impl Iterator<Item = PortIndex> {
        self.0.iter().flat_map(|plane| [plane.near, plane.far]).flatten()
    }

    /// Whether some planes are up and some are down.
    pub fn is_partly_down(&self) -> bool {
        self.in_state(PlaneState::Up).next().is_some() && self.in_state(PlaneState::Down).next().is_some()
    }

    /// Of the whole cable, with every plane up.
    pub fn width(&self) -> Width {
        if self.0.len() == 2 { Width::X2 } else { Width::X4 }
    }
}

impl fmt::Display for Planes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.0.len();
        for (state, word) in [(PlaneState::Down, "down"), (PlaneState::Unseen, "not seen")] {
            let numbers: Vec<_> = self.in_state(state).map(|plane| plane.number.to_string()).collect();
            match &numbers[..] {
                [] => {}
                _ if numbers.len() == all => return write!(f, "all {all} planes are {word}"),
                [only] => return write!(f, "plane {only} of {all} is {word}"),
                [others @ .., last] => return write!(f, "planes {} and {last} of {all} are {word}", others.join(", ")),
            }
        }
        write!(f, "all {all} planes are up")
    }
}

impl Topology {
    /// The chips of the switch that this node is one of, in the order of their planes. Empty for any other node.
    pub fn chips(&self, node: NodeIndex) -> &[NodeIndex] {
        if !may_be_chip(&self[node]) {
            return &[];
        }
        let chips = self.chips.get_or_init(|| Arc::new(self.group_chips())).get(&switch_guid(&self[node]));
        chips.map_or(&[], Vec::as_slice)
    }

    fn group_chips(&self) -> ChipsBySwitch {
        let mut switches = ChipsBySwitch::default();
        for (index, node) in self.nodes().filter(|(_, node)| may_be_chip(node)) {
            switches.entry(switch_guid(node)).or_default().push(index);
        }
        // A chip whose fellows were not reached is known by its model: `MF0;leaf1:Q3400_RA/U1`.
        switches.retain(|_, chips| match chips[..] {
            [only] => self[only].description.contains(":Q34"),
            _ => chips.len() <= MOST_PLANES,
        });
        for chips in switches.values_mut() {
            chips.sort_by_key(|&chip| (stated_plane(&self[chip]), self[chip].guid));
        }
        switches
    }

    /// Whether the link on this port is no cable: it joins two chips of one switch, or a switch and its SHARP node.
    pub fn is_inside_switch(&self, port: PortIndex) -> bool {
        let Some(far) = self.far_end(port) else { return false };
        let joins_chips =
            self[port].number.0 > LAST_FRONT_PORT && self.chips(self[port].node).contains(&self[far].node);
        joins_chips || self.node_of(port).is_aggregation_node() || self.node_of(far).is_aggregation_node()
    }

    /// Of the cable in this port, or of the empty socket. `None` for a link that is a cable of its own.
    pub fn planes(&self, port: PortIndex) -> Option<Planes> {
        let near = self.socket(port);
        let cabled = near.iter().copied().chain([port]).filter(|&end| self.far_end(end).is_some());
        let cabled = cabled.min_by_key(|&end| self[end].peer.is_none());
        let far = cabled.and_then(|end| self.far_end(end)).map(|far| self.socket(far)).unwrap_or_default();
        // An older adapter takes all its lanes to one chip.
        let is_wide = cabled.is_some_and(|end| self.link_ends(end).any(|end| self[end].link.width > Some(Width::X1)));
        if is_wide || near.is_empty() && far.is_empty() {
            return None;
        }
        // An adapter says how many planes there are, so its end leads.
        let is_adapters = |socket: &[PortIndex]| socket.first().is_some_and(|&end| !self.node_of(end).is_switch());
        if near.is_empty() || is_adapters(&far) && !is_adapters(&near) {
            let mut planes = self.pair(&far, near);
            for plane in &mut planes {
                std::mem::swap(&mut plane.near, &mut plane.far);
            }
            return Some(Planes(planes));
        }
        Some(Planes(self.pair(&near, far)))
    }

    /// The ports that one plug goes into, as far as this end alone tells. Empty if it has no planes.
    fn socket(&self, port: PortIndex) -> Vec<PortIndex> {
        let (node, number) = (self.node_of(port), self[port].number);
        if node.is_switch() {
            let is_front_port = (1..=LAST_FRONT_PORT).contains(&number.0);
            let chips = if is_front_port { self.chips(self[port].node) } else { &[] };
            return chips.iter().filter_map(|&chip| self[chip].port(number)).collect();
        }
        let is_plane = |end: PortIndex| {
            let link = self[end].link;
            (link.width, link.speed) == (Some(Width::X1), Some(Speed::Xdr))
                || self[end].last_peer().is_some_and(|far| !self.chips(self[far].node).is_empty())
        };
        if !matches!(node.port_count, 2 | 4) || !node.slots().any(is_plane) {
            return Vec::new();
        }
        let mut guids = self.ports_of(self[port].node).map(|(_, port)| port.guid);
        let first = guids.next();
        if guids.all(|guid| Some(guid) == first) { node.slots().collect() } else { Vec::new() }
    }

    /// One plane for each port of `near`, and for each chip that it lacks. A port with no link gets a free one of `far`.
    fn pair(&self, near: &[PortIndex], mut far: Vec<PortIndex>) -> Vec<Plane> {
        let on_chips = near.first().is_some_and(|&end| self.node_of(end).is_switch());
        let count = if on_chips { MOST_PLANES } else { near.len() };
        far.retain(|&end| !self.far_end(end).is_some_and(|other| near.contains(&other)));
        let mut planes = Vec::new();
        for number in 1..=count {
            let on_plane = |ports: &[PortIndex]| ports.iter().copied().find(|&end| self.plane_number(end) == number);
            let this = on_plane(near);
            let other = this.and_then(|end| self.far_end(end)).or_else(|| on_plane(&far));
            planes.push(Plane { number, near: this, far: other, state: self.plane_state(this, other) });
        }
        planes
    }

    fn plane_number(&self, port: PortIndex) -> usize {
        let node = self[port].node;
        let chips = self.chips(node);
        match (chips.iter().position(|&chip| chip == node), stated_plane(&self[node])) {
            (None, _) => self[port].number.0.into(),
            (Some(_), Some(stated)) if chips.len() < MOST_PLANES => stated,
            (Some(place), _) => place + 1,
        }
    }

    fn plane_state(&self, near: Option<PortIndex>, far: Option<PortIndex>) -> PlaneState {
        let ends = || near.into_iter().chain(far);
        let is_down = |end: PortIndex| {
            let port = &self[end];
            // An adapter's port that a topology file leaves out is given as down, with no GUID.
            let was_seen = port.listed || port.guid.0 != 0;
            was_seen && (port.state == PortState::Down || port.physical == PhysicalState::Polling)
        };
        if ends().any(is_down) {
            PlaneState::Down
        } else if ends().any(|end| self[end].is_up()) {
            PlaneState::Up
        } else {
            PlaneState::Unseen
        }
    }

    /// The port that stands for this end of a cable, whichever of its planes are up.
    pub fn cable_end(&self, port: PortIndex) -> PortIndex {
        let Some(planes) = self.planes(port) else { return port };
        self.socket(port).first().copied().or(planes.0.iter().find_map(|plane| plane.near)).unwrap_or(port)
    }

    /// The [`Self::cable_end`] to which the cable in this port leads, if a plane of it is up.
    pub fn cable_peer(&self, port: PortIndex) -> Option<PortIndex> {
        Some(self.cable_end(self[self.leading_plane(port)].peer?))
    }

    /// This end of the cable's first plane that is up, or else of the first that was.
    pub fn leading_plane(&self, port: PortIndex) -> PortIndex {
        let Some(planes) = self.planes(port) else { return port };
        let seen = planes.0.iter().filter_map(|plane| plane.near);
        let seen = seen.filter(|&end| self[end].is_up() || self.far_end(end).is_some());
        seen.min_by_key(|&end| (self[end].peer.is_none(), !self[end].is_up())).unwrap_or(port)
    }

    /// Each cable that is up, once, by the link of its [`Self::leading_plane`].
    pub fn cables(&self) -> impl Iterator<Item = (PortIndex, PortIndex)> {
        self.links().filter(|&(near, _)| !self.is_inside_switch(near) && self.leading_plane(near) == near)
    }

    /// The width of the cable in this port: of all its planes, if it has any.
    pub fn cable_width(&self, port: PortIndex) -> Option<Width> {
        self.planes(port).map(|planes| planes.width()).or(self[port].link.width)
    }

    /// `4xNDR`, of a cable that is up; `3xXDR` if one of its four planes is down. A link whose far end is silent may
    /// have its rate at one end only.
    pub fn rate_name(&self, port: PortIndex) -> Option<String> {
        let mut ends = self.link_ends(port).filter(|&end| self[end].is_up()).map(|end| self[end].link);
        let Some(planes) = self.planes(port) else { return ends.find_map(|link| link.rate_name()) };
        let lanes = planes.0.len() - planes.in_state(PlaneState::Down).count();
        Some(format!("{lanes}x{}", ends.find_map(|link| link.speed)?))
    }
}

fn may_be_chip(node: &Node) -> bool {
    node.is_switch() && node.device_id == QUANTUM_3
}

/// A topology file may give no system GUID.
fn switch_guid(chip: &Node) -> Guid {
    if chip.system_guid.0 == 0 { chip.guid } else { chip.system_guid }
}

/// The 3 of `MF0;leaf1:Q3400_RA/U3`.
fn stated_plane(chip: &Node) -> Option<usize> {
    let (_, number) = chip.description.trim().rsplit_once("/U")?;
    number.parse().ok().filter(|number| (1..=MOST_PLANES).contains(number))
}
