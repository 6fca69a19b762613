//! The parts of the switches' forwarding tables that have been read, and the static route that they give.

use rustc_hash::FxHashMap;

use super::{NodeIndex, PortIndex, Topology, location::node_name};
use crate::wire::{Guid, Lid, PortNumber, PortState, smp};

/// What one query reads of a switch's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TablePart {
    pub switch: Guid,
    /// `None` is SwitchInfo, which says where the table ends.
    pub block: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TableAnswer {
    Read(Vec<u8>),
    Unanswered,
}

#[derive(Clone, Debug, Default)]
pub struct Forwarding(pub FxHashMap<TablePart, TableAnswer>);

/// The way that the tables give from one port to another's base LID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub from: PortIndex,
    pub to: PortIndex,
    /// Each link, by its sending and its receiving port.
    pub links: Vec<[PortIndex; 2]>,
    /// `None` if it arrives.
    pub stop: Option<Stop>,
    /// What it rests on, or waits for.
    pub consulted: Vec<TablePart>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop {
    /// A switch as a whole is its port 0.
    pub at: PortIndex,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Reason {
    NotYetRead,
    Unanswered,
    /// The link is up, and what is at its far end has never answered.
    Undiscovered,
    NoLid,
    NoRoute,
    LinkDown,
    Loop,
    WrongNode,
}

impl Reason {
    /// Whether packets are known to get no further, as opposed to our seeing no further.
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::NotYetRead | Self::Unanswered | Self::Undiscovered)
    }
}

impl Route {
    /// Both ports hold a LID: each is an adapter's, or a switch's port 0.
    pub fn trace(topology: &Topology, tables: &Forwarding, from: PortIndex, to: PortIndex) -> Self {
        let mut route = Self { from, to, links: Vec::new(), stop: None, consulted: Vec::new() };
        route.stop = route.walk(topology, tables).err();
        route
    }

    /// Why it goes no further, as a sentence without its full stop.
    pub fn reason(&self, topology: &Topology) -> Option<String> {
        let Stop { at, reason } = self.stop?;
        let node = node_name(topology, topology[at].node);
        let port = topology.port_title(at);
        let lid = topology[self.to].lid;
        Some(match reason {
            Reason::NotYetRead => format!("the forwarding table of {node} has not been read"),
            Reason::Unanswered => format!("{node} does not answer for its forwarding table"),
            Reason::Undiscovered => format!("whatever is cabled to {port} does not answer"),
            Reason::NoLid => format!("{port} has no LID; check the subnet manager"),
            Reason::NoRoute => format!("{node} has no route to LID {lid}"),
            Reason::LinkDown => format!("it leaves by {port}, whose link is {}", topology[at].state),
            Reason::Loop => format!("it comes back to {node}, in a routing loop"),
            Reason::WrongNode => format!("it leads to {port}, which does not have LID {lid}"),
        })
    }

    fn walk(&mut self, topology: &Topology, tables: &Forwarding) -> Result<(), Stop> {
        let lid = topology[self.to].lid;
        if !lid.is_unicast() {
            return Err(Stop { at: self.to, reason: Reason::NoLid });
        }
        let mut at = self.from;
        if !topology.node_of(at).is_switch() {
            at = self.cross(topology, at)?;
        }
        let mut visited = Vec::new();
        while topology.node_of(at).is_switch() {
            let switch = topology[at].node;
            let stop = |reason| Stop { at, reason };
            if visited.contains(&switch) {
                return Err(stop(Reason::Loop));
            }
            visited.push(switch);
            let exit = self.look_up(topology, tables, switch, lid).map_err(stop)?;
            if exit == at {
                break;
            }
            at = self.cross(topology, exit)?;
        }
        if at == self.to { Ok(()) } else { Err(Stop { at, reason: Reason::WrongNode }) }
    }

    /// Gives the port that holds the address of the far end.
    fn cross(&mut self, topology: &Topology, exit: PortIndex) -> Result<PortIndex, Stop> {
        let port = &topology[exit];
        if !matches!(port.state, PortState::Active | PortState::Unknown) {
            return Err(Stop { at: exit, reason: Reason::LinkDown });
        }
        let entry = port.peer.ok_or(Stop { at: exit, reason: Reason::Undiscovered })?;
        self.links.push([exit, entry]);
        Ok(topology.addressed_port(entry))
    }

    fn look_up(
        &mut self,
        topology: &Topology,
        tables: &Forwarding,
        switch: NodeIndex,
        lid: Lid,
    ) -> Result<PortIndex, Reason> {
        let switch = &topology[switch];
        let mut read = |block| {
            let part = TablePart { switch: switch.guid, block };
            self.consulted.push(part);
            match tables.0.get(&part) {
                Some(TableAnswer::Read(payload)) => Ok(payload),
                Some(TableAnswer::Unanswered) => Err(Reason::Unanswered),
                None => Err(Reason::NotYetRead),
            }
        };
        // Past its end a table can hold old entries, which the switch does not use.
        if lid > smp::SwitchInfo::parse(read(None)?).or(Err(Reason::Unanswered))?.highest_lid {
            return Err(Reason::NoRoute);
        }
        let block = read(Some(smp::forwarding_block(lid)))?;
        let exit: Option<PortNumber> = smp::parse_forwarding(block, lid).or(Err(Reason::Unanswered))?;
        exit.and_then(|number| switch.port(number)).ok_or(Reason::NoRoute)
    }
}
