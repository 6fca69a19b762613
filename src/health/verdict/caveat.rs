//! What a verdict must admit. The sentences are in `report::verdict`. No list of ports here is empty.

use std::ops::Range;

use jiff::Timestamp;

use crate::{
    fabric::{Changes, NodeIndex, Omission, PortIndex, Text, plan::Row, route::Route},
    health::FindingKind,
    health::Mute,
    wire::Counter,
};

/// Something that could not be seen, and so keeps a part from passing. Documents store a gap by its name.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Gap {
    OwnLinkDown,
    /// The part has no port that is present, as when its switches are all lost.
    NothingToRead,
    Unanswered(Vec<PortIndex>),
    Unrouted(Vec<PortIndex>),
    Unpolled(Vec<PortIndex>),
    /// As a dump that was made with `--skip pm`.
    FileWithoutCounters,
    /// What is behind these ports could not be discovered.
    Unexplored(Vec<PortIndex>),
    /// These ports are known from their far ends, and did not say whether they are up.
    StateUnknown(Vec<PortIndex>),
    /// These names of the scope fit nothing on the fabric.
    UnmatchedNames(Vec<Text>),
    PlanRowsLeftOut {
        rows: usize,
        first: Row,
    },
    PlanCablesUnchecked {
        cables: usize,
        first: Row,
    },
    /// The name of a gap that a document was saved with, and that the rest of the document does not show.
    WhenSaved(Text),
    /// A part of a dump that could show a fault was not understood.
    DumpUnread(Omission),
    /// With the ports that the host has.
    NoActivePort(Vec<PortIndex>),
    /// Sysfs did not give the link layer or the state of these ports of ours.
    OwnPortsUnread(Vec<Text>),
    /// These ports of ours gave no rate to compare with the expected one.
    RateUnknown(Vec<Text>),
    /// Neither end of the links on these ports gave its counters.
    BothEndsUnread(Vec<PortIndex>),
    /// The route could not be followed to its end.
    RouteUnseen(Route),
    /// An end of the link on this port gave no counters.
    LinkUnread(PortIndex),
    /// So many watched links neither passed nor failed.
    Inconclusive(usize),
    NoModule,
    /// Every module was to be read, and the fabric ignores vendor requests.
    OpticsIgnored,
    /// Of the `wanted` ports of a node, these gave no counters.
    NodeUnread {
        node: NodeIndex,
        ports: Vec<PortIndex>,
        wanted: usize,
    },
    NoManager,
    /// Nothing watched the fabric in this part of a job's time.
    Unwatched(Range<Timestamp>),
    /// A finding of this kind kept errors on a job's own links from being seen.
    Hidden(FindingKind),
}

impl Gap {
    pub fn name(&self) -> &str {
        match self {
            Self::WhenSaved(name) => name,
            other => other.into(),
        }
    }

    /// Whether the gap of this name can be found only with the cabling plan at hand.
    pub fn needs_plan(name: &str) -> bool {
        name.starts_with("plan-")
    }
}

/// Something that was seen and not judged, or that limits what could be judged. It changes no exit status.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// A maintenance window is open for this hostlist.
    Maintenance(Text, Mute),
    /// One sweep, with no earlier look and no baseline.
    ReadOnce,
    /// Only so many ports needed a second reading.
    ReadAgain(usize),
    /// The first check of this host's own links.
    NoEarlierRun,
    /// The far ends of these ports of ours were not read. Our own ports go by their names on this host.
    OneEnded {
        ports: Vec<Text>,
        cause: Text,
    },
    OwnCountersUnread(Vec<Text>),
    OwnRateUnread(Vec<Text>),
    /// With the reason why this host has no port at all.
    NoOwnPort(Text),
    /// These ports of ours were left out.
    LikelyBridges(Vec<Text>),
    /// One sweep of a path.
    NoLoad,
    /// With the reason.
    BaselineCountersLeftOut(Text),
    /// The baseline has no counters for these ports.
    BaselinePartial(Vec<PortIndex>),
    /// Several sweeps, with no earlier look and no baseline.
    NoPast,
    /// The physical errors and drops that a first look has found, on ports that no finding names.
    OldTotals(WorstPorts),
    /// The errors that rose, and that no finding or incident tells of.
    UnjudgedRises(WorstPorts),
    /// A part of a plan or a dump that no finding needs.
    PassedOver(Omission),
    /// How the cabling and the names differ from the baseline's.
    SinceBaseline(Changes),
    /// The cables in these ports led elsewhere at the earlier look: each to that port of its topology.
    Moved(Vec<(PortIndex, PortIndex)>),
    /// These ports of the scope's hosts did not give their P_Keys, and so were not compared.
    PkeysUnread(Vec<PortIndex>),
    AbsurdValues(Vec<PortIndex>),
    /// These ports of our own links have an error counter that stands at its maximum.
    ErrorsStuck(Vec<PortIndex>),
    WaitStuck(Vec<PortIndex>),
    /// The modules in these ports were asked for in vain.
    ModulesUnread(Vec<PortIndex>),
    OtherSubnets,
    /// Of the links between the scope's hosts, which change no status.
    Between {
        findings: usize,
        read: usize,
        ports: usize,
    },
    /// These ports of one host have no namesake on the other.
    Unpaired(Vec<PortIndex>),
    SeveralLids,
    StaticRoutes,
}

/// How many ports have counted something, and the worst few of them.
#[derive(Clone, Debug, PartialEq)]
pub struct WorstPorts {
    pub count: usize,
    pub worst: Vec<PortCounts>,
    /// Findings name further ports, which are not counted here.
    pub is_beside_findings: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PortCounts {
    pub port: PortIndex,
    /// The counters that are not 0, the most telling first.
    pub counts: Vec<(Counter, u64)>,
}
