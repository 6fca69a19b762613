//! Everything known at one moment. Immutable once published, and cheap to clone.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    EarlierLook, Feed, Finding, FindingId, History, Incident, Managers, Now, PortId, Reading, Readings, Severity, Text,
    Topology, adapters::LocalAdapters, hosts::Hosts, physical::Physical, plan::PlanMatch, route::Forwarding,
    scope::Scope, verification::Verification, waiting::Ticks,
};
use crate::wire::{Counter, Guid, Lid, trap::TrapNumber};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub taken: Now,
    pub origin: Origin,
    pub phase: Phase,
    pub viewpoint: Viewpoint,
    pub discovery: Discovery,
    /// How many sweeps have ended.
    pub sweep_count: u64,
    /// The latest of them.
    pub sweep: Option<SweepSummary>,
    pub topology: Topology,
    pub hosts: Arc<Hosts>,
    /// The part of the fabric that was asked for; `None` is all of it.
    pub scope: Option<Arc<Scope>>,
    pub conflicts: Vec<Conflict>,
    pub readings: Readings,
    pub history: History,
    pub physical: Arc<Physical>,
    pub ticks: Ticks,
    /// As much as the routes that were asked for need.
    pub forwarding: Arc<Forwarding>,
    pub managers: Managers,
    /// Worst first, muted ones included.
    pub findings: Arc<Vec<Finding>>,
    /// Those outside the scope, on links that can carry traffic between its hosts. They change no status.
    pub findings_between: Arc<Vec<Finding>>,
    /// What has ended in the last day, the latest first.
    pub incidents: Arc<Vec<Incident>>,
    /// The mutes in force that no finding has.
    pub unmatched_mutes: Arc<Vec<FindingId>>,
    pub feed: Arc<Feed>,
    /// Notices received in this run; `None` counts the vendor ones.
    pub trap_counts: BTreeMap<Option<TrapNumber>, u64>,
    pub adapters: Arc<LocalAdapters>,
    /// The link being watched for a verdict, or the last one.
    pub verification: Option<Arc<Verification>>,
    pub baseline: Option<Arc<Baseline>>,
    /// The look that this run carries on from.
    pub earlier: Option<EarlierLook>,
    /// How `topology` compares with the cabling plan.
    pub plan: Option<Arc<PlanMatch>>,
    /// Present where there is a recording to step through.
    pub timeline: Option<Arc<Timeline>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub simulated: bool,
    /// Adapter and port: `mlx5_0/1`.
    pub device: Text,
    /// The port through which we look.
    pub local_port: Option<PortId>,
    /// The time between sweeps that was asked for.
    pub interval: Duration,
    /// Resets are refused.
    pub read_only: bool,
    /// This host's ports that discovery did not find, and that therefore lead to other subnets.
    #[serde(default)]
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
    /// `mlx5_4/1, mlx5_5/1`.
    pub fn other_subnet_ports(&self) -> String {
        self.other_subnets.iter().map(Text::as_str).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Viewpoint {
    #[default]
    Live,
    /// At the end of a recording that is still being written.
    Following,
    /// At `taken`, in a recording or a snapshot document.
    Past,
}

/// The first discovery, so far or in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Discovery {
    pub duration: Duration,
    pub mads: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Conflict {
    /// The node behind `behind` has the GUID of one that is known elsewhere; that port has no peer.
    Guid { guid: Guid, behind: PortId },
    /// For a switch, the port is its port 0.
    Lid { lid: Lid, holders: [PortId; 2] },
}

/// An earlier picture of the fabric to compare with.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    pub topology: Topology,
    /// When it was taken and what it read; an ibnetdiscover file has neither.
    pub counters: Option<(Timestamp, Readings)>,
    /// When each port was read, by its index, where that was not when the rest was taken. It may be empty.
    pub read_at: Vec<Timestamp>,
    /// Why `counters` is `None` although the file has some.
    pub counters_left_out: Option<Text>,
}

impl Baseline {
    pub fn of(snapshot: &Snapshot) -> Self {
        let read_at = snapshot.topology.slots().map(|(port, _)| snapshot.taken.wall_at(snapshot.readings[port].at));
        Self {
            topology: snapshot.topology.clone(),
            counters: Some((snapshot.taken.wall, snapshot.readings.clone())),
            read_at: read_at.collect(),
            counters_left_out: None,
        }
    }

    /// What it read of a port, if it holds counters and knows the port.
    pub fn reading(&self, port: PortId) -> Option<&Reading> {
        let (_, readings) = self.counters.as_ref()?;
        Some(&readings[self.topology.port_index(port)?])
    }

    pub fn has_counters_of(&self, port: PortId) -> bool {
        self.reading(port).is_some_and(|reading| reading.known.contains(Counter::SymbolErrorCounter))
    }

    pub fn read_at(&self, port: PortId) -> Option<Timestamp> {
        let (taken, _) = self.counters.as_ref()?;
        Some(*self.read_at.get(self.topology.port_index(port)?.get()).unwrap_or(taken))
    }
}

/// Where in a recording things happened.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    pub start: Timestamp,
    pub end: Timestamp,
    /// Equal slices of the time from `start` to `end`.
    pub marks: Vec<TimelineMark>,
    /// If traffic was thinned at the moment shown, the span that its rates are averaged over.
    pub traffic_step: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimelineMark {
    /// False in a gap.
    pub recorded: bool,
    /// Rises of error counters.
    pub errors: u64,
    /// The worst of the other events.
    pub worst_event: Option<Severity>,
}
