//! A finding in words, and the phrases that the rules share.

use std::{collections::BTreeMap, fmt};

use super::{Snapshot, time::Span};
use crate::{
    fabric::{Link, Location, NodeIndex, PortIndex, Text, Topology, hostlist, hosts::Hosts, location::node_name},
    units,
    wire::{Counter, Guid},
};

#[derive(Default)]
pub struct Wording {
    pub summary: String,
    pub text: String,
    pub evidence: Vec<String>,
    /// Evidence that holds only while the finding is open. It stands last, and the incident leaves it out.
    pub provisional: Vec<String>,
    pub advice: String,
    /// How to take the link out meanwhile. It follows the advice, also where the firmware has better advice.
    pub disabling: Option<String>,
    pub affected: Vec<Guid>,
    /// A hostlist, if the finding is about several whole hosts.
    pub hosts: Option<String>,
}

impl Wording {
    /// A wording whose text is `site: summary`.
    pub fn at(site: impl fmt::Display, summary: impl Into<String>, advice: impl Into<String>) -> Self {
        let summary = summary.into();
        Self { text: format!("{site}: {summary}"), summary, advice: advice.into(), ..Self::default() }
    }

    pub fn because(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    pub fn because_if(mut self, holds: bool, line: String) -> Self {
        if holds {
            self.evidence.push(line);
        }
        self
    }

    pub fn for_now(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.provisional.extend(evidence);
        self
    }
}

/// A port's name in full: `leaf3/7 (panel 1/4/1)`.
pub fn port_name(topology: &Topology, port: PortIndex) -> String {
    Location::of(topology, port).in_full()
}

pub fn link_name(topology: &Topology, port: PortIndex) -> String {
    Link::of(topology, port).in_full()
}

/// The name of the host that an adapter is in, or else of the node itself.
pub fn device_name(snapshot: &Snapshot, node: NodeIndex) -> Text {
    snapshot.hosts.host_of(node).map_or_else(|| node_name(&snapshot.topology, node), |host| host.name.clone())
}

/// When something came: `at` the reading that showed it, or `between` two looks.
pub fn when(span: Span) -> String {
    if span.watched {
        format!("at {}", units::utc(span.to))
    } else {
        format!("between {} and {}", units::utc(span.from), units::utc(span.to))
    }
}

/// What one count of a counter that speaks of a cable is called.
pub fn noun(counter: Counter) -> &'static str {
    use Counter::*;
    match counter {
        SymbolErrorCounter => "symbol error",
        LinkErrorRecoveryCounter => "retraining",
        LinkDownedCounter => "drop",
        LocalLinkIntegrityErrors => "link integrity error",
        ExcessiveBufferOverrunErrors | PortBufferOverrunErrors => "buffer overrun",
        PortMalformedPktErrors => "malformed packet",
        FECUncorrectableBlockCounter => "uncorrectable FEC block",
        _ => "damaged packet",
    }
}

/// The last line of a list that was cut short, if it was.
pub fn and_more(left_out: usize) -> Option<String> {
    if left_out == 0 { None } else { Some(format!("and {left_out} more")) }
}

/// The first few names, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = String>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(6).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Adapters as a folded hostlist, then the other nodes by name. SHARP nodes go with their switch.
pub fn node_list(topology: &Topology, hosts: &Hosts, nodes: &[NodeIndex]) -> String {
    let folded = hostlist::fold(nodes.iter().filter_map(|&node| Some(hosts.host_of(node)?.name.as_str())));
    let others = nodes.iter().filter(|&&node| hosts.host_of(node).is_none() && !topology[node].is_aggregation_node());
    let mut names = BTreeMap::<_, usize>::new();
    for &node in others {
        *names.entry(node_name(topology, node)).or_default() += 1;
    }
    let named = |(name, count)| if count == 1 { format!("{name}") } else { format!("{count} named \"{name}\"") };
    let parts = [folded, some_of(names.into_iter().map(named))];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" and ")
}
