//! Everything that was observed up to one moment, before any judgement. It is cheap to clone.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use rustc_hash::FxHashSet;

use super::{
    End, Feed, History, Managers, Now, Omissions, PortId, PortIndex, ReadStatus, Readings, Text, Topology,
    adapters::LocalAdapters,
    hosts::Hosts,
    jobs::Jobs,
    model::Ticks,
    partitions::Partitions,
    physical::{Dated, Firmware, Module, Pcie, Physical, PhysicalPort},
    route::Forwarding,
};
use crate::wire::{Guid, Lid, PortNumber, trap::TrapNumber};

#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub taken: Now,
    pub origin: Origin,
    pub phase: Phase,
    pub discovery: Discovery,
    /// How many sweeps have ended.
    pub sweep_count: u64,
    /// The latest sweep that has ended.
    pub sweep: Option<SweepSummary>,
    pub topology: Topology,
    /// The ports that discovery has seen, and their nodes as wholes. Set only where it took all the rest from memory.
    pub confirmed: Option<Arc<FxHashSet<End>>>,
    pub hosts: Arc<Hosts>,
    pub conflicts: Vec<Conflict>,
    pub readings: Readings,
    pub history: History,
    pub physical: Arc<Physical>,
    pub ticks: Ticks,
    /// As much of the forwarding tables as the routes that were asked for need.
    pub forwarding: Arc<Forwarding>,
    pub managers: Managers,
    pub partitions: Arc<Partitions>,
    pub feed: Arc<Feed>,
    /// Notices received in this run; `None` counts the vendor ones.
    pub trap_counts: BTreeMap<Option<TrapNumber>, u64>,
    pub adapters: Arc<LocalAdapters>,
    /// The scheduler's, as they are now. No file holds them.
    pub jobs: Arc<Jobs>,
    /// What was passed over in the dump that this was read from.
    pub omissions: Omissions,
}

impl Observation {
    /// False for a port or a node that is only remembered: this run has neither discovered it nor read its counters.
    pub fn has_seen(&self, end: End) -> bool {
        let port = end.port_id().and_then(|id| self.topology.port_index(id));
        self.confirmed.as_ref().is_none_or(|confirmed| confirmed.contains(&end))
            || port.is_some_and(|port| self.readings[port].status != ReadStatus::Skipped)
    }

    pub fn physical_port(&self, port: PortIndex) -> Option<&PhysicalPort> {
        self.physical.port(self.topology.id(port))
    }

    /// A reading of a port, unless its link has gone down or come up since.
    pub fn if_current<'a, T>(&self, port: PortIndex, reading: &'a Option<Dated<T>>) -> Option<&'a Dated<T>> {
        let changed = self.topology[port].changed.map(|changed| changed.wall);
        reading.as_ref().filter(|reading| Some(reading.read) >= changed)
    }

    pub fn module(&self, port: PortIndex) -> Option<&Dated<Module>> {
        self.physical_port(port)?.module.as_ref()
    }

    pub fn pcie(&self, guid: Guid) -> Option<&Dated<Pcie>> {
        self.physical.device(guid)?.pcie.as_ref()
    }

    pub fn firmware(&self, guid: Guid) -> Option<&Dated<Firmware>> {
        self.physical.device(guid)?.firmware.as_ref()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub simulated: bool,
    /// Adapter and port: `mlx5_0/1`.
    pub device: Text,
    /// The port through which we look.
    pub local_port: Option<PortId>,
    /// The time between sweeps that was asked for.
    pub interval: Duration,
    /// For how long a lost host is remembered, if that is known.
    pub keep_lost: Option<Duration>,
    /// Resets are refused.
    pub read_only: bool,
    /// This host's ports that discovery did not find, and that therefore lead to other subnets.
    pub other_subnets: Vec<Text>,
}

/// The sentence by which a report says which subnet it is about.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Looked through {}.", self.device)?;
        if self.other_subnets.is_empty() {
            return Ok(());
        }
        write!(f, " On other subnets: {}; use -C, or check --all-subnets.", self.other_subnet_ports())
    }
}

impl Origin {
    /// The adapter and the port that we look through, if their names are safe in a command for a shell.
    pub fn adapter_and_port(&self) -> Option<(&str, PortNumber)> {
        let (adapter, port) = self.device.split_once('/')?;
        let is_word = adapter.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-.".contains(&c));
        if !is_word || !adapter.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return None;
        }
        Some((adapter, PortNumber(port.parse().ok()?)))
    }

    /// ` -C mlx5_0 -P 1`. Without these a command takes the host's first adapter, which may be on another subnet.
    pub fn adapter_flags(&self) -> String {
        match self.adapter_and_port() {
            Some((adapter, port)) => format!(" -C {adapter} -P {port}"),
            None => String::new(),
        }
    }

    /// `mlx5_4/1, mlx5_5/1`.
    pub fn other_subnet_ports(&self) -> String {
        self.other_subnets.iter().map(Text::as_str).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// The first discovery is under way, and the topology is partial.
    #[default]
    Discovering,
    Polling,
    /// Our own link is down, so nothing can be seen and every reading is stale.
    LocalPortDown,
    /// There is no fabric to look at: only this host's adapters.
    HostOnly,
}

/// The first discovery, so far or in all.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Discovery {
    pub duration: Duration,
    pub mads: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SweepSummary {
    pub ended: Now,
    /// From its first query to its last answer.
    pub duration: Duration,
    pub mads: u64,
    /// Ports whose reading is `Unanswered`.
    pub unanswered: u32,
    /// From its start to the next one's: longer than the interval where the limits stretch it.
    pub period: Duration,
}

/// Two devices that claim one identity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Conflict {
    /// The node behind `behind` has the GUID of one that is known elsewhere; that port has no peer.
    Guid { guid: Guid, behind: PortId },
    /// For a switch, the port is its port 0.
    Lid { lid: Lid, holders: [PortId; 2] },
}
