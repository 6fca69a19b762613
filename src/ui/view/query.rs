//! What the user has asked to see.

use std::sync::Arc;

use crate::{
    fabric::{Direction, Feed, Severity, Snapshot, hostlist::Hostlist},
    ui::{Options, Pane},
    wire::{Counter, CounterSet},
};

#[derive(Clone)]
pub struct Query {
    pub pane: Pane,
    pub filters: [String; Pane::ALL.len()],
    pub sorts: [Sort; Pane::ALL.len()],
    pub scope: Option<Hostlist>,
    pub suppressed: CounterSet,
    /// The moment at which the view was zeroed.
    pub zero: Option<Arc<Snapshot>>,
    pub amount: Amount,
    pub clean_ports: bool,
    pub bits: bool,
    pub packets: bool,
    pub least_severity: Severity,
    /// The feed as it was when the user scrolled away from its end.
    pub held_feed: Option<Arc<Feed>>,
    pub fabric: FabricView,
    pub(super) revision: u64,
}

/// What the Errors pane shows of each counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Total,
    Increase,
    Rate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FabricView {
    Nodes,
    HealthGrid,
    TrafficGrid,
}

/// A column of a table of ports or of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Name,
    Peer,
    Rising,
    Counter(Counter),
    /// The largest of these counters, which have no column.
    Others(CounterSet),
    Finding,
    Errors,
    Data(Direction),
    Packets(Direction),
    Use,
    UseBar,
    Wait,
    Trend,
    Link,
    Number,
    Label,
    State,
    Tier,
    Up,
    Lid,
    Guid,
}

impl Field {
    /// What a pane can be sorted by.
    pub fn sortable(pane: Pane) -> Vec<Self> {
        let [data, packets] = [Self::Data, Self::Packets].map(|field| Direction::BOTH.map(field));
        let counters = (CounterSet::ALL - CounterSet::TRAFFIC).iter().map(Self::Counter);
        match pane {
            Pane::Errors => [Self::Name, Self::Rising].into_iter().chain(counters).collect(),
            Pane::Traffic => [&[Self::Name][..], &data, &packets, &[Self::Use, Self::Wait]].concat(),
            _ => [&[Self::Name, Self::Tier, Self::State, Self::Rising, Self::Errors][..], &data].concat(),
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Name => "Name",
            Self::Peer => "Other end",
            Self::Rising => "Rising",
            Self::Counter(counter) => counter.title(),
            Self::Others(_) => "Others",
            Self::Finding => "Finding",
            Self::Errors => "Errors",
            Self::Data(direction) => ["Transmit", "Receive"][direction as usize],
            Self::Packets(direction) => ["Tx pkt/s", "Rx pkt/s"][direction as usize],
            Self::Use => "Use",
            Self::UseBar => "",
            Self::Wait => "Wait/s",
            Self::Trend => "Trend",
            Self::Link => "Link",
            Self::Number => "Port",
            Self::Label => "Label",
            Self::State => "State",
            Self::Tier => "Kind",
            Self::Up => "Up",
            Self::Lid => "LID",
            Self::Guid => "GUID",
        }
    }
}

/// Names run from A to Z and amounts from the largest, unless reversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    pub by: Field,
    pub reversed: bool,
}

impl Sort {
    pub const fn by(by: Field) -> Self {
        Self { by, reversed: false }
    }

    pub fn ascending(self) -> bool {
        (self.by == Field::Name) != self.reversed
    }
}

impl Query {
    pub(super) fn new(options: Options) -> Self {
        let sort = |pane| match pane {
            Pane::Traffic => Field::Use,
            Pane::Fabric => Field::State,
            _ => Field::Rising,
        };
        Self {
            pane: Pane::default(),
            filters: Default::default(),
            sorts: Pane::ALL.map(sort).map(Sort::by),
            scope: options.nodes,
            suppressed: options.suppressed,
            zero: None,
            amount: Amount::Total,
            clean_ports: false,
            bits: false,
            packets: false,
            least_severity: Severity::Info,
            held_feed: None,
            fabric: FabricView::Nodes,
            revision: 0,
        }
    }

    pub fn filter(&self) -> &str {
        &self.filters[self.pane as usize]
    }

    /// For a caption; empty with no filter.
    pub fn filter_note(&self) -> String {
        if self.filter().is_empty() { String::new() } else { format!("filter: {}", self.filter()) }
    }

    pub fn sort(&self) -> Sort {
        self.sorts[self.pane as usize]
    }
}
