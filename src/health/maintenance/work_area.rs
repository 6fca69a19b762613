//! The nodes and ports that maintenance windows cover in today's topology.
//!
//! Recordings store these types as JSON: a field may be added with a default, and none may be renamed.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{Maintenance, add_adapters_on};
use crate::{
    fabric::{End, Observation, PortId, Text, scope::ScopeCache},
    health::{
        Finding, Mute, Trait,
        time::{Span, between},
    },
    wire::Guid,
};

/// A host can restart about every three minutes, and each time drops its link up to three times.
const SECONDS_FOR_A_DROP: u64 = 60;
/// Those of two restarts, which even a short window has room for.
const LEAST_DROPS: u64 = 6;
/// No look falls just on the start or the end of a window.
const MARGIN: Duration = Duration::from_mins(15);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkArea {
    /// As it was given.
    pub hostlist: Text,
    pub mute: Mute,
    nodes: BTreeSet<Guid>,
    /// Both ends of the links of those nodes.
    ports: BTreeSet<PortId>,
    /// The port that we look through is among them.
    has_own_port: bool,
}

/// Those of the windows that are open, or ended so lately that what is read now may have come in them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkAreas(Vec<WorkArea>);

impl WorkArea {
    /// `None` if the window is for another subnet.
    fn new(window: &Maintenance, observed: &Observation) -> Option<Self> {
        let topology = &observed.topology;
        let scope = ScopeCache::new(window.nodes.clone(), observed.hosts.rule().clone()).get(topology);
        let mut nodes: BTreeSet<_> = window.links.iter().map(|link| link.near.guid).collect();
        let mut ports: BTreeSet<_> = window.links.iter().flat_map(|link| [link.near, link.far]).collect();
        let inside = topology.nodes().filter(|(index, node)| scope.names_node(*index) || nodes.contains(&node.guid));
        let mut inside: FxHashSet<_> = inside.map(|(index, _)| index).collect();
        if inside.is_empty() && ports.iter().all(|&port| topology.port_index(port).is_none()) {
            return None;
        }
        add_adapters_on(topology, &mut inside, &|port| ports.contains(&topology.id(port)));
        for node in inside {
            nodes.insert(topology[node].guid);
            for port in topology[node].slots() {
                ports.extend(topology.link_ends(port).map(|end| topology.id(end)));
            }
        }
        let has_own_port = observed.origin.local_port.is_some_and(|port| ports.contains(&port));
        Some(Self { hostlist: window.nodes.to_string().into(), mute: window.mute.clone(), nodes, ports, has_own_port })
    }

    pub fn ports(&self) -> impl Iterator<Item = PortId> {
        self.ports.iter().copied()
    }

    pub fn end(&self) -> Timestamp {
        self.mute.until.unwrap_or(self.mute.since)
    }

    fn has(&self, end: End) -> bool {
        end.port_id().map_or_else(|| self.nodes.contains(&end.guid), |port| self.ports.contains(&port))
    }
}

impl WorkAreas {
    pub fn new<'a>(windows: impl IntoIterator<Item = &'a Maintenance>, observed: &Observation) -> Self {
        Self(windows.into_iter().filter_map(|window| WorkArea::new(window, observed)).collect())
    }

    pub fn open_at(&self, time: Timestamp) -> impl Iterator<Item = &WorkArea> + Clone {
        self.0.iter().filter(move |area| (area.mute.since..area.end()).contains(&time))
    }

    pub fn contain(&self, end: impl Into<End>, time: Timestamp) -> bool {
        let end = end.into();
        self.open_at(time).any(|area| area.has(end))
    }

    /// The mute of the window that was open at `time`, if all that a finding is about lies in such windows.
    pub fn mute_of(&self, finding: &Finding, time: Timestamp) -> Option<&Mute> {
        let mut open = self.open_at(time);
        let nodes = finding.affected.iter().map(|&guid| End { guid, port: None });
        let mut subjects = finding.ends.iter().copied().chain(nodes);
        let area = match subjects.next() {
            Some(first) => open.find(|area| area.has(first))?,
            // What names no place is about the whole fabric, or else about our own link or host.
            None => {
                open.find(|area| area.has_own_port && (finding.kind.is(Trait::Outage) || finding.hosts.is_some()))?
            }
        };
        if subjects.all(|end| self.contain(end, time)) { Some(&area.mute) } else { None }
    }

    /// How many drops the windows explain at a place in `span`. `None` if none of that time was in a window.
    ///
    /// Of a span that reaches well outside them, they explain only what restarts could do, so rare looks hide no flapping.
    pub(in crate::health) fn drops_explained(&self, end: End, span: Span) -> Option<u64> {
        let mut explained = None;
        for area in self.0.iter().filter(|area| area.mute.since <= span.to && span.from < area.end() && area.has(end)) {
            let overlap = between(area.mute.since.max(span.from), area.end().min(span.to));
            if span.length().saturating_sub(overlap) <= MARGIN {
                return Some(u64::MAX);
            }
            *explained.get_or_insert(0) += LEAST_DROPS + overlap.as_secs() / SECONDS_FOR_A_DROP;
        }
        explained
    }
}
