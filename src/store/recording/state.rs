//! The exact part of a frame. The `Stored` types and the code tables are the file format: a change to one of them,
//! other than a new code at the end of a table, needs a new [`super::FORMAT`], and a new format of the memory.

use std::{num::NonZero, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    RecordingError, Result,
    packing::{moment, nanoseconds},
    traffic,
};
use crate::{
    fabric::{
        Counts, Node, NodeIndex, Now, Port, PortIndex, ReadStatus, Reading, Readings, Rise, SweepRecord, Topology,
    },
    wire::{
        Counter, CounterSet, Guid, Lid, PhysicalState, PortNumber, PortState, Speed, Width,
        link::{LinkSettings, NodeKind},
        pma::PmaCapabilities,
    },
};

const KINDS: &[NodeKind] = &[NodeKind::Ca, NodeKind::Switch, NodeKind::Router];
const WIDTHS: &[Width] = &[Width::X1, Width::X2, Width::X4, Width::X8, Width::X12];
const STATUSES: &[ReadStatus] = &[ReadStatus::Skipped, ReadStatus::Ok, ReadStatus::Unanswered, ReadStatus::Unrouted];
const STATES: &[PortState] = {
    use PortState::*;
    &[Unknown, Down, Init, Armed, Active]
};
const PHYSICAL_STATES: &[PhysicalState] = {
    use PhysicalState::*;
    &[Unknown, Sleep, Polling, Disabled, Training, LinkUp, ErrorRecovery, PhyTest]
};
const SPEEDS: &[Speed] = {
    use Speed::*;
    &[Sdr, Ddr, Qdr, Fdr10, Fdr, Edr, Hdr, Ndr, Xdr]
};

/// No table of widths will reach it.
const SPARE_BIT: u32 = 16;

fn code<T: PartialEq>(table: &[T], value: T) -> u8 {
    table.iter().position(|known| *known == value).map_or(u8::MAX, |code| code as u8)
}

fn named<T: Copy>(table: &[T], code: u8) -> Option<T> {
    table.get(usize::from(code)).copied()
}

fn bits<T: PartialEq + Copy>(table: &[T], contains: impl Fn(T) -> bool) -> u64 {
    table.iter().rev().fold(0, |bits, &value| bits << 1 | u64::from(contains(value)))
}

fn members<T: Copy, Set: FromIterator<T>>(table: &[T], bits: u64) -> Set {
    let used = (u64::BITS - bits.leading_zeros()) as usize;
    table.iter().take(used).enumerate().filter(|(bit, _)| bits >> bit & 1 != 0).map(|(_, &value)| value).collect()
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct StoredTime {
    run_nanoseconds: u64,
    unix_nanoseconds: i128,
}

impl StoredTime {
    fn of(now: Now) -> Self {
        Self { run_nanoseconds: nanoseconds(now.moment), unix_nanoseconds: now.wall.as_nanosecond() }
    }

    fn restore(self) -> Now {
        let wall = Timestamp::from_nanosecond(self.unix_nanoseconds).unwrap_or_default();
        Now { moment: moment(self.run_nanoseconds), wall }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct StoredNode {
    guid: u64,
    system_guid: u64,
    kind: u8,
    vendor_id: u32,
    device_id: u16,
    description: String,
    name: String,
    port_count: u8,
    enhanced_port_zero: bool,
    lost: Option<StoredTime>,
}

impl StoredNode {
    fn of(node: &Node) -> Self {
        Self {
            guid: node.guid.0,
            system_guid: node.system_guid.0,
            kind: code(KINDS, node.kind),
            vendor_id: node.vendor_id,
            device_id: node.device_id,
            description: node.description.to_string(),
            name: node.name.to_string(),
            port_count: node.port_count,
            enhanced_port_zero: node.enhanced_port_zero,
            lost: node.lost.map(StoredTime::of),
        }
    }

    fn restore(&self) -> Node {
        let mut node = Node::blank(named(KINDS, self.kind).unwrap_or(NodeKind::Ca), Guid(self.guid), self.port_count);
        node.system_guid = Guid(self.system_guid);
        node.vendor_id = self.vendor_id;
        node.device_id = self.device_id;
        node.description = self.description.as_str().into();
        node.name = self.name.as_str().into();
        node.enhanced_port_zero = self.enhanced_port_zero;
        node.lost = self.lost.map(StoredTime::restore);
        node
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct StoredPort {
    node: u32,
    number: u8,
    listed: bool,
    guid: u64,
    lid: u16,
    lmc: u8,
    state: u8,
    physical: u8,
    width: Option<u8>,
    speed: Option<u8>,
    /// Supported, then enabled. From [`SPARE_BIT`] up, which the first releases pass over, they also hold the number of
    /// virtual lanes and the greatest MTU, or 0.
    widths: [u64; 2],
    speeds: [u64; 2],
    mtu_bytes: Option<u16>,
    peer: Option<u32>,
    former_peer: Option<u32>,
    changed: Option<StoredTime>,
}

impl StoredPort {
    fn of(port: &Port) -> Self {
        let link = port.link;
        Self {
            node: port.node.0,
            number: port.number.0,
            listed: port.listed,
            guid: port.guid.0,
            lid: port.lid.0,
            lmc: port.lmc,
            state: code(STATES, port.state),
            physical: code(PHYSICAL_STATES, port.physical),
            width: link.width.map(|width| code(WIDTHS, width)),
            speed: link.speed.map(|speed| code(SPEEDS, speed)),
            widths: [
                (link.widths_supported, link.data_vls.map(u64::from)),
                (link.widths_enabled, link.mtu_cap_bytes.map(u64::from)),
            ]
            .map(|(set, spare)| bits(WIDTHS, |width| set.contains(width)) | spare.unwrap_or(0) << SPARE_BIT),
            speeds: [link.speeds_supported, link.speeds_enabled].map(|set| bits(SPEEDS, |speed| set.contains(speed))),
            mtu_bytes: link.mtu_bytes,
            peer: port.peer.map(|peer| peer.0),
            former_peer: port.former_peer.map(|peer| peer.0),
            changed: port.changed.map(StoredTime::of),
        }
    }

    fn restore(&self) -> Port {
        Port {
            node: NodeIndex(self.node),
            number: PortNumber(self.number),
            listed: self.listed,
            guid: Guid(self.guid),
            lid: Lid(self.lid),
            lmc: self.lmc,
            state: named(STATES, self.state).unwrap_or_default(),
            physical: named(PHYSICAL_STATES, self.physical).unwrap_or_default(),
            link: LinkSettings {
                width: self.width.and_then(|code| named(WIDTHS, code)),
                speed: self.speed.and_then(|code| named(SPEEDS, code)),
                widths_supported: members(WIDTHS, self.widths[0]),
                widths_enabled: members(WIDTHS, self.widths[1]),
                speeds_supported: members(SPEEDS, self.speeds[0]),
                speeds_enabled: members(SPEEDS, self.speeds[1]),
                mtu_bytes: self.mtu_bytes,
                mtu_cap_bytes: NonZero::new((self.widths[1] >> SPARE_BIT) as u16).map(NonZero::get),
                data_vls: NonZero::new((self.widths[0] >> SPARE_BIT) as u8).map(NonZero::get),
            },
            peer: self.peer.map(PortIndex),
            former_peer: self.former_peer.map(PortIndex),
            changed: self.changed.map(StoredTime::restore),
        }
    }
}

/// A reading without its traffic. A counter's code is its row in the counter table.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct StoredReading {
    status: u8,
    /// When a port that no longer answers last did. For the others that time moves, and is kept with the traffic.
    stale_since: Option<u64>,
    agent: (u16, bool),
    /// Known, saturated, unsupported, implausible.
    sets: [u64; 4],
    totals: Vec<(u8, u64)>,
    risen: Vec<(u8, u64)>,
}

impl StoredReading {
    fn of(reading: &Reading) -> Self {
        let above_zero = |counts: &Counts| {
            let candidates = if counts.has_rare() { CounterSet::ALL - traffic::COUNTERS } else { CounterSet::EMPTY };
            candidates.iter().map(|counter| (counter as u8, counts.get(counter))).filter(|row| row.1 > 0).collect()
        };
        Self {
            status: code(STATUSES, reading.status),
            stale_since: (reading.status != ReadStatus::Ok).then(|| nanoseconds(reading.at)),
            agent: (reading.agent.mask, reading.agent.wide_errors),
            sets: [reading.known, reading.saturated, reading.unsupported, reading.implausible]
                .map(|set| set.iter().fold(0, |bits, counter| bits | 1 << counter as u8)),
            totals: above_zero(&reading.totals),
            risen: above_zero(&reading.risen),
        }
    }

    fn restore(&self, reading: &mut Reading) {
        reading.status = named(STATUSES, self.status).unwrap_or_default();
        reading.at = moment(self.stale_since.unwrap_or_default());
        reading.agent = PmaCapabilities { mask: self.agent.0, wide_errors: self.agent.1 };
        [reading.known, reading.saturated, reading.unsupported, reading.implausible] =
            self.sets.map(|set| members(Counter::ALL, set));
        for (counts, stored) in [(&mut reading.totals, &self.totals), (&mut reading.risen, &self.risen)] {
            for (counter, value) in stored.iter().filter_map(|&(code, value)| Some((named(Counter::ALL, code)?, value)))
            {
                counts.set(counter, value);
            }
        }
    }
}

/// The items of a list that changed or were appended, each with the number of unchanged ones before it.
#[derive(Serialize, Deserialize)]
struct Edits<T>(Vec<(u32, T)>);

impl<T: Clone + PartialEq> Edits<T> {
    fn none() -> Self {
        Self(Vec::new())
    }

    /// Brings `list` up to date with `items`, which are at least as many.
    fn update(list: &mut Vec<T>, items: impl Iterator<Item = T>) -> Self {
        let (mut edits, mut unchanged) = (Vec::new(), 0);
        for (index, item) in items.enumerate() {
            match list.get_mut(index) {
                Some(old) if *old == item => {
                    unchanged += 1;
                    continue;
                }
                Some(old) => old.clone_from(&item),
                None => list.push(item.clone()),
            }
            edits.push((std::mem::take(&mut unchanged), item));
        }
        Self(edits)
    }

    fn apply(self, list: &mut Vec<T>) -> Result<()> {
        let mut index = 0;
        for (unchanged, item) in self.0 {
            index += unchanged as usize;
            match index.cmp(&list.len()) {
                std::cmp::Ordering::Less => list[index] = item,
                std::cmp::Ordering::Equal => list.push(item),
                std::cmp::Ordering::Greater => return Err(RecordingError::damaged("a frame is missing")),
            }
            index += 1;
        }
        Ok(())
    }
}

/// What sets one state apart from the one before. A full state is the changes from an empty one.
#[derive(Serialize, Deserialize)]
pub struct StoredChanges {
    nodes: Edits<StoredNode>,
    ports: Edits<StoredPort>,
    readings: Edits<StoredReading>,
}

impl StoredChanges {
    pub fn touch_nodes(&self) -> bool {
        !self.nodes.0.is_empty()
    }

    pub fn touch_topology(&self) -> bool {
        self.touch_nodes() || !self.ports.0.is_empty()
    }

    pub fn count(&self) -> usize {
        self.nodes.0.len() + self.ports.0.len() + self.readings.0.len()
    }
}

#[derive(Default)]
pub struct State {
    nodes: Vec<StoredNode>,
    ports: Vec<StoredPort>,
    readings: Vec<StoredReading>,
    topology_revision: Option<u64>,
}

impl State {
    /// The topology must number its ports as the one before did.
    pub fn update(&mut self, topology: &Topology, readings: &Readings) -> StoredChanges {
        let readings = topology.slots().map(|(port, _)| StoredReading::of(&readings[port]));
        let readings = Edits::update(&mut self.readings, readings);
        if self.topology_revision.replace(topology.revision()) == Some(topology.revision()) {
            return StoredChanges { nodes: Edits::none(), ports: Edits::none(), readings };
        }
        StoredChanges {
            nodes: Edits::update(&mut self.nodes, topology.nodes().map(|(_, node)| StoredNode::of(node))),
            ports: Edits::update(&mut self.ports, topology.slots().map(|(_, port)| StoredPort::of(port))),
            readings,
        }
    }

    pub fn apply(&mut self, changes: StoredChanges) -> Result<()> {
        changes.nodes.apply(&mut self.nodes)?;
        changes.ports.apply(&mut self.ports)?;
        changes.readings.apply(&mut self.readings)
    }

    pub fn topology(&self) -> Result<Topology> {
        let nodes = self.nodes.iter().map(StoredNode::restore).collect();
        Topology::from_parts(nodes, self.ports.iter().map(StoredPort::restore).collect())
            .ok_or_else(|| RecordingError::damaged("its nodes and ports do not fit together"))
    }

    pub fn readings(&self) -> Readings {
        let mut readings = Readings::default();
        (0..).zip(&self.readings).for_each(|(port, stored)| stored.restore(&mut readings[PortIndex(port)]));
        readings
    }
}

/// One sweep's increases; or those of several, if the disk was too slow to store each.
#[derive(Serialize, Deserialize)]
pub struct StoredRises {
    ended: StoredTime,
    span_nanoseconds: u64,
    /// Port, counter and increase.
    rises: Vec<(u32, u8, u64)>,
}

impl StoredRises {
    pub fn of<'a>(sweeps: impl Iterator<Item = &'a SweepRecord> + Clone) -> Option<Self> {
        let rises = sweeps.clone().flat_map(|sweep| &sweep.rises);
        Some(Self {
            rises: rises.map(|rise| (rise.port.0, rise.counter as u8, rise.delta)).collect(),
            span_nanoseconds: sweeps.clone().map(|sweep| sweep.span.as_nanos() as u64).sum(),
            ended: StoredTime::of(sweeps.last()?.ended),
        })
    }

    pub fn errors(&self) -> u64 {
        let errors = self.rises(usize::MAX).filter(|rise| CounterSet::ERRORS.contains(rise.counter));
        errors.fold(0, |sum, rise| sum.saturating_add(rise.delta))
    }

    fn rises(&self, port_slots: usize) -> impl Iterator<Item = Rise> {
        let span = Duration::from_nanos(self.span_nanoseconds);
        let rise = move |&(port, code, delta)| {
            Some(Rise { port: PortIndex(port), counter: named(Counter::ALL, code)?, delta, span })
        };
        self.rises.iter().filter_map(rise).filter(move |rise| rise.port.get() < port_slots)
    }

    /// Without its loads.
    pub fn restore(&self, port_slots: usize) -> SweepRecord {
        SweepRecord {
            ended: self.ended.restore(),
            span: Duration::from_nanos(self.span_nanoseconds),
            loads: Vec::new(),
            rises: self.rises(port_slots).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_of_the_model_has_a_code() {
        fn covers<T: PartialEq>(table: &[T], all: &[T]) -> bool {
            all.iter().all(|value| table.contains(value))
        }
        assert!(covers(KINDS, NodeKind::ALL) && covers(WIDTHS, Width::ALL) && covers(SPEEDS, Speed::ALL));
        assert!(covers(STATES, PortState::ALL) && covers(PHYSICAL_STATES, PhysicalState::ALL));
    }
}
