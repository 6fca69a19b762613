//! The document's fields. They are types of their own, so that a change to the model cannot change the JSON.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use super::time::{Seconds, Time};
use super::{
    bounds::{self, Bounded, MOST_LINES},
    physical::{Ber, Fans, Firmware, LastDown, Module, Pcie},
};
use crate::{
    fabric::{Counts, ReadStatus, Severity, Text},
    formats::topology::MAX_PORTS,
    health::FindingKind,
    wire::{
        Counter, CounterSet, Guid, PhysicalState, PortNumber, PortState, Speed, Width,
        link::{NodeKind, SmState},
    },
};

/// `Nodes` is a list when read, and a stream when written.
#[derive(Serialize, Deserialize)]
pub struct Document<Nodes> {
    pub format: u64,
    pub taken: Time,
    #[serde(default)]
    pub simulated: bool,
    #[serde(default)]
    pub discovery: Discovery,
    #[serde(default)]
    pub sweeps: Vec<Sweep>,
    #[serde(default)]
    pub monitor: Monitor,
    /// Null if they were not asked for.
    pub managers: Option<Vec<Manager>>,
    pub nodes: Nodes,
    #[serde(default, deserialize_with = "findings")]
    pub findings: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "findings")]
    pub findings_between: Vec<Finding>,
    #[serde(default, deserialize_with = "incidents")]
    pub incidents: Vec<Incident>,
    /// Version 0.1 wrote none.
    pub verdict: Option<StoredVerdict>,
    pub recent: Option<Recent>,
    /// Written only: the plan itself is not in the document.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
}

/// For scripts. On reading, the verdict is made anew from the rest of the document.
#[derive(Serialize, Deserialize)]
pub struct StoredVerdict {
    pub standing: String,
    /// The kinds of what could not be seen.
    #[serde(default, deserialize_with = "bounds::lines")]
    pub gaps: Vec<String>,
}

/// How many cables of the plan are in each state.
#[derive(Serialize)]
pub struct Plan {
    pub planned: usize,
    pub right: usize,
    pub miswired: usize,
    pub missing: usize,
    pub unchecked: usize,
    pub left_out: Vec<LeftOutRow>,
}

#[derive(Serialize)]
pub struct LeftOutRow {
    pub file: Text,
    pub line: usize,
    pub reason: Text,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Discovery {
    pub seconds: Seconds,
    pub mads: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Sweep {
    pub seconds: Seconds,
    pub mads: u64,
    pub unanswered: u32,
    #[serde(default)]
    pub period_seconds: Seconds,
}

/// How the fabric was being watched.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Monitor {
    pub device: Text,
    #[serde(deserialize_with = "bounds::lines")]
    pub other_subnets: Vec<Text>,
    pub local_port: Option<PortName>,
    pub phase: Phase,
    pub interval_seconds: Seconds,
    pub run_seconds: Seconds,
    pub sweep_count: u64,
    /// The hostlist, if only a part of the fabric is listed.
    pub scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traffic_step_seconds: Option<Seconds>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Discovering,
    #[default]
    Polling,
    LocalPortDown,
    HostOnly,
}

#[derive(Serialize, Deserialize)]
pub struct Manager {
    pub guid: Option<Guid>,
    pub port: Option<u8>,
    #[serde(default, deserialize_with = "bounds::name")]
    pub name: Text,
    pub lid: u16,
    pub state: SmState,
    pub priority: Option<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Node {
    pub guid: Guid,
    pub kind: NodeKind,
    #[serde(default, deserialize_with = "bounds::name")]
    pub name: Text,
    #[serde(default, deserialize_with = "bounds::name")]
    pub description: Text,
    #[serde(default)]
    pub system_guid: Guid,
    #[serde(default)]
    pub vendor_id: u32,
    #[serde(default)]
    pub device_id: u16,
    pub model: Option<Text>,
    pub host: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "bounds::optional_name")]
    pub rack: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "bounds::optional_name")]
    pub unit: Option<Text>,
    #[serde(default)]
    pub port_count: u8,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enhanced_port_zero: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub firmware: Option<Firmware>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub celsius: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub celsius_limit: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fans: Option<Fans>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pcie: Option<Pcie>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "bounds::lines")]
    pub unsupported: Vec<String>,
    #[serde(deserialize_with = "ports")]
    pub ports: Vec<Port>,
}

impl Node {
    pub fn highest_port(&self) -> u8 {
        self.ports.iter().map(|port| port.number).fold(self.port_count, u8::max).min(PortNumber::ALL.0 - 1)
    }
}

#[derive(Deserialize)]
pub struct Nodes(#[serde(deserialize_with = "nodes")] pub Vec<Node>);

fn nodes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Node>, D::Error> {
    let weight =
        |node: &Node| usize::from(node.highest_port()).max(node.ports.len()).max(node.unsupported.len()).max(1);
    deserializer.deserialize_seq(Bounded { limit: MAX_PORTS, unit: "ports", weight })
}

fn findings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Finding>, D::Error> {
    let weight = |finding: &Finding| 1 + finding.evidence.len();
    deserializer.deserialize_seq(Bounded { limit: MOST_LINES, unit: "lines of findings", weight })
}

fn incidents<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Incident>, D::Error> {
    let weight = |incident: &Incident| 1 + incident.finding.evidence.len();
    deserializer.deserialize_seq(Bounded { limit: MOST_LINES, unit: "lines of incidents", weight })
}

fn ports<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Port>, D::Error> {
    deserializer.deserialize_seq(Bounded { limit: 255, unit: "ports on one node", weight: |_| 1 })
}

#[derive(Serialize, Deserialize)]
pub struct Port {
    pub number: u8,
    pub lid: Option<u16>,
    pub state: PortState,
    #[serde(default)]
    pub physical: PhysicalState,
    pub label: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "bounds::optional_name")]
    pub cable_label: Option<Text>,
    pub width: Option<Width>,
    pub speed: Option<Speed>,
    pub peer: Option<PortName>,
    #[serde(default)]
    pub reading: ReadStatus,
    #[serde(default)]
    pub counters: Values,
    #[serde(default)]
    pub saturated: Names,
    pub rates: Option<Rates>,
    pub guid: Option<Guid>,
    #[serde(default)]
    pub lmc: u8,
    pub mtu: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtu_cap: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vls: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pkeys: Option<Pkeys>,
    #[serde(default)]
    pub supported: Abilities,
    #[serde(default)]
    pub enabled: Abilities,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_peer: Option<PortName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_known: Option<Box<LastKnown>>,
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub risen: Values,
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub unsupported: Names,
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub implausible: Names,
    #[serde(default)]
    pub agent_capabilities: u16,
    #[serde(default)]
    pub wide_errors: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<Box<Module>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ber: Option<Box<Ber>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_down: Option<LastDown>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub diagnosis_is_complaint: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Pkeys {
    /// Such as `0x8012`.
    #[serde(deserialize_with = "bounds::lines")]
    pub keys: Vec<String>,
    pub read: Time,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PortName {
    pub guid: Guid,
    pub port: u8,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Abilities {
    pub widths: Vec<Width>,
    pub speeds: Vec<Speed>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub xmit_bytes: Option<f32>,
    pub rcv_bytes: Option<f32>,
    pub xmit_packets: Option<f32>,
    pub rcv_packets: Option<f32>,
    pub xmit_wait: Option<f32>,
}

/// What a port said when it last answered.
#[derive(Serialize, Deserialize)]
pub struct LastKnown {
    pub time: Time,
    pub counters: Values,
    #[serde(default)]
    pub saturated: Names,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub id: Text,
    pub kind: FindingKind,
    pub severity: Severity,
    pub first_seen: Time,
    pub last_seen: Time,
    pub ends: Vec<End>,
    pub text: Text,
    #[serde(default)]
    pub advice: Text,
    pub summary: Option<Text>,
    #[serde(default, deserialize_with = "bounds::lines")]
    pub evidence: Vec<Text>,
    #[serde(default)]
    pub affected: Vec<Guid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hosts: Option<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<End>,
    pub mute: Option<Mute>,
    /// An incident's two fields are read here, since `flatten` would keep every unknown field in memory.
    #[serde(skip_serializing)]
    pub closed: Option<Time>,
    #[serde(skip_serializing)]
    pub excuse: Option<Text>,
    #[serde(default, skip_serializing)]
    pub still_gone: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(from = "Finding")]
pub struct Incident {
    #[serde(flatten)]
    pub finding: Finding,
    pub closed: Option<Time>,
    pub excuse: Option<Text>,
    #[serde(default)]
    pub still_gone: bool,
}

impl From<Finding> for Incident {
    fn from(mut finding: Finding) -> Self {
        Self { closed: finding.closed.take(), excuse: finding.excuse.take(), still_gone: finding.still_gone, finding }
    }
}

#[derive(Serialize, Deserialize)]
pub struct End {
    pub guid: Guid,
    pub port: Option<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Mute {
    pub reason: Text,
    pub user: Text,
    pub since: Time,
    pub until: Option<Time>,
}

/// The increases of the latest sweeps, from which error rates come.
#[derive(Serialize, Deserialize)]
pub struct Recent {
    pub seconds: Seconds,
    pub ports: Vec<RecentRises>,
}

#[derive(Serialize, Deserialize)]
pub struct RecentRises {
    pub guid: Guid,
    pub port: u8,
    pub risen: Values,
}

/// A counter's name. One that a later release added reads as `None`.
#[derive(Deserialize)]
#[serde(from = "String")]
struct Name(Option<Counter>);

impl From<String> for Name {
    fn from(name: String) -> Self {
        Self(Counter::ALL.iter().copied().find(|counter| counter.name().eq_ignore_ascii_case(&name)))
    }
}

/// A list of counters' names.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<Name>")]
pub struct Names(pub CounterSet);

impl Names {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Vec<Name>> for Names {
    fn from(names: Vec<Name>) -> Self {
        Self(names.into_iter().filter_map(|name| name.0).collect())
    }
}

impl Serialize for Names {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(Counter::name))
    }
}

/// A map from counters' names to numbers.
#[derive(Default)]
pub struct Values {
    pub present: CounterSet,
    pub counts: Counts,
}

impl Values {
    pub fn above_zero(counts: &Counts) -> Self {
        Self {
            present: CounterSet::ALL.iter().filter(|&counter| counts.get(counter) > 0).collect(),
            counts: counts.clone(),
        }
    }

    fn is_empty(&self) -> bool {
        self.present.is_empty()
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.present.iter().map(|counter| (counter.name(), self.counts.get(counter))))
    }
}

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> de::Visitor<'de> for Values {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of counters")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Name(counter), value)) = map.next_entry()? {
            if let Some(counter) = counter {
                self.present.insert(counter);
                self.counts.set(counter, value);
            }
        }
        Ok(self)
    }
}
