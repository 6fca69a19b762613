//! Things that happened.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use super::{NodeIndex, PortId, PortIndex, Text, Topology};
use crate::wire::{Counter, CounterSet, Guid, Lid, PortNumber, trap::TrapNumber};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

impl Severity {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A finding's identity: the same for the same fault, in any run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FindingId(pub Text);

/// The node or port that an event is about, with the name that it had then.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub guid: Guid,
    pub name: Text,
    pub port: Option<PortNumber>,
}

impl Subject {
    pub fn node(topology: &Topology, node: NodeIndex) -> Self {
        Self { guid: topology[node].guid, name: topology[node].title(), port: None }
    }

    pub fn port(topology: &Topology, port: PortIndex) -> Self {
        Self { port: Some(topology[port].number), ..Self::node(topology, topology[port].node) }
    }

    /// Who holds a LID or a port GUID: a whole switch, or one port of another node.
    pub fn holder(topology: &Topology, port: PortIndex) -> Self {
        if topology.node_of(port).is_switch() {
            Self::node(topology, topology[port].node)
        } else {
            Self::port(topology, port)
        }
    }

    pub fn port_id(&self) -> Option<PortId> {
        Some(PortId { guid: self.guid, port: self.port? })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub time: Timestamp,
    pub severity: Severity,
    pub kind: EventKind,
    pub subject: Option<Subject>,
    /// A whole line that stands without the other fields.
    pub text: Text,
    /// How many alike it stands for; at least 1.
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum EventKind {
    Ready,
    Trap(Box<TrapEvent>),
    Errors {
        counter: Counter,
        delta: u64,
    },
    /// Counters fell, and not by our hand.
    Cleared {
        counters: CounterSet,
        cause: ClearCause,
    },
    Reset {
        counters: CounterSet,
    },
    LinkDown {
        peer: Option<PortId>,
    },
    LinkUp {
        peer: Option<PortId>,
    },
    NodeLost,
    NodeFound,
    /// A node's name or LID, or a link's width or speed, is not what it was.
    Changed,
    Sm,
    Finding {
        id: FindingId,
        /// The name of its kind.
        finding: Text,
        open: bool,
    },
    /// An open finding has another severity than before.
    #[strum(serialize = "changed")]
    FindingChanged {
        id: FindingId,
        /// The name of its kind.
        finding: Text,
    },
    /// A port's module has another serial number than before.
    ModuleReplaced,
    /// A NAK in a followed trace.
    Nak {
        syndrome: u8,
    },
    /// About fabrictop itself: a full disk, dropped events, a gap in a recording.
    Monitor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ClearCause {
    SomeoneElse,
    Reboot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    Sa,
    SmLog,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrapEvent {
    /// `None` for a vendor notice.
    pub trap: Option<TrapNumber>,
    pub via: Via,
    pub notice_type: Option<u8>,
    pub producer: Option<u32>,
    pub issuer_lid: Option<Lid>,
    /// For traps 256 to 259, who sent the refused packet.
    pub sender: Option<Subject>,
    /// The notice decoded, as labels and values, with names in place of LIDs and GIDs.
    pub fields: Vec<(Text, Text)>,
}

impl TrapEvent {
    pub fn name(&self) -> &'static str {
        self.trap.map_or("Vendor notice", TrapNumber::name)
    }
}

impl EventKind {
    /// All that [`Self::name`] gives, in alphabetical order. Two kinds share a name.
    pub fn names() -> BTreeSet<&'static str> {
        Self::VARIANTS.iter().copied().collect()
    }

    pub fn name(&self) -> &'static str {
        self.into()
    }
}

impl Event {
    pub fn new(
        time: Timestamp,
        severity: Severity,
        kind: EventKind,
        subject: Option<Subject>,
        text: impl Into<Text>,
    ) -> Self {
        Self { time, severity, kind, subject, text: text.into(), count: 1 }
    }

    /// A rise of one of the twelve error counters, in the words of OpenSM's performance manager.
    pub fn errors(time: Timestamp, subject: Subject, counter: Counter, delta: u64) -> Self {
        let benign = [Counter::PortRcvRemotePhysicalErrors, Counter::PortRcvSwitchRelayErrors, Counter::VL15Dropped];
        let severity = if benign.contains(&counter) { Severity::Info } else { Severity::Warning };
        let text = format!(
            "ERR {:X}: {counter} : {delta} : node \"{}\" (NodeGUID: {:#x}) : port {}",
            counter.log_code().unwrap_or_default(),
            subject.name,
            subject.guid.0,
            subject.port.unwrap_or_default(),
        );
        Self::new(time, severity, EventKind::Errors { counter, delta }, Some(subject), text)
    }

    /// Something keeps fabrictop itself from doing all of its work.
    pub fn is_monitor_warning(&self) -> bool {
        self.kind == EventKind::Monitor && self.severity > Severity::Info
    }

    /// The far end, in an event about a link.
    pub fn peer(&self) -> Option<PortId> {
        match self.kind {
            EventKind::LinkDown { peer } | EventKind::LinkUp { peer } => peer,
            _ => None,
        }
    }

    pub fn concerns(&self, port: PortId) -> bool {
        self.subject.as_ref().and_then(Subject::port_id) == Some(port) || self.peer() == Some(port)
    }
}
