//! Rows by identity, so that a selection outlasts sorting and renumbering.

use std::sync::Arc;

use super::{FabricView, View};
use crate::{
    fabric::{End, FeedEntry, Finding, FindingId, NodeIndex, PortId, PortIndex},
    report::ticket::Ticket,
    ui::Pane,
    wire::Guid,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum List {
    Findings,
    Errors,
    Traffic,
    Events,
    Nodes,
    Grid,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RowKey {
    Finding(FindingId),
    Port(PortId),
    Event(u64),
    Node(Guid),
}

/// What a key acts on: a place in the fabric, and the finding or event that led there.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub end: Option<End>,
    pub finding: Option<Finding>,
    pub event: Option<Arc<FeedEntry>>,
}

impl Target {
    pub fn at(end: impl Into<End>) -> Self {
        Self { end: Some(end.into()), ..Self::default() }
    }
}

impl View {
    /// The current pane's, in the order that the cursor passes through them.
    pub fn lists(&self) -> &'static [List] {
        match self.query.pane {
            Pane::Overview => &[List::Findings, List::Errors, List::Traffic, List::Events],
            Pane::Errors => &[List::Errors],
            Pane::Traffic => &[List::Traffic],
            Pane::Events => &[List::Events],
            Pane::Fabric if self.query.fabric == FabricView::Nodes => &[List::Nodes],
            Pane::Fabric => &[List::Grid],
            Pane::Transport => &[],
        }
    }

    pub fn len(&self, list: List) -> usize {
        match list {
            List::Findings => self.findings.len(),
            List::Errors => self.rows.errors.len(),
            List::Traffic => self.rows.traffic.len(),
            List::Events => self.events.len(),
            List::Nodes => self.rows.nodes.len(),
            List::Grid => self.rows.grid.slots.len(),
        }
    }

    /// Where the cursor rests until the user moves it.
    pub fn home(&self, list: List) -> usize {
        match list {
            List::Events if self.query.pane == Pane::Events => self.events.len().saturating_sub(1),
            List::Grid => {
                let picked = self.filter.picked.and_then(|id| self.position(list, &RowKey::Port(id)));
                picked.unwrap_or_else(|| self.rows.grid.worst(self.query.fabric == FabricView::TrafficGrid))
            }
            _ => 0,
        }
    }

    pub fn finding(&self, row: usize) -> Option<&Finding> {
        self.snapshot.findings.get(*self.findings.get(row)?)
    }

    /// The Overview has the newest first.
    pub fn event(&self, row: usize) -> Option<&Arc<FeedEntry>> {
        if self.query.pane == Pane::Overview { self.events.iter().nth_back(row) } else { self.events.get(row) }
    }

    pub fn port(&self, list: List, row: usize) -> Option<PortIndex> {
        match list {
            List::Errors => self.rows.errors.get(row).copied(),
            List::Traffic => self.rows.traffic.get(row).copied(),
            List::Grid => self.rows.grid.slots.get(row)?.map(|slot| slot.port),
            _ => None,
        }
    }

    pub fn key(&self, list: List, row: usize) -> Option<RowKey> {
        let topology = &self.snapshot.topology;
        Some(match list {
            List::Findings => RowKey::Finding(self.finding(row)?.id.clone()),
            List::Events => RowKey::Event(self.event(row)?.id),
            List::Nodes => RowKey::Node(topology[*self.rows.nodes.get(row)?].guid),
            _ => RowKey::Port(topology.id(self.port(list, row)?)),
        })
    }

    pub fn position(&self, list: List, key: &RowKey) -> Option<usize> {
        let mut rows = 0..self.len(list);
        match key {
            RowKey::Port(id) => {
                let port = self.snapshot.topology.port_index(*id)?;
                rows.find(|&row| self.port(list, row) == Some(port))
            }
            _ => rows.find(|&row| self.key(list, row).as_ref() == Some(key)),
        }
    }

    /// With `NAME/PORT` in the filter, the place is that port, whichever end the row names first.
    pub fn target(&self, list: List, row: usize) -> Option<Target> {
        let picked = self.filter.picked.map(End::from);
        let Some(key) = self.key(list, row) else { return picked.map(Target::at) };
        let target = match key {
            RowKey::Port(id) => return Some(Target::at(id)),
            RowKey::Node(guid) => Target::at(End { guid, port: None }),
            RowKey::Finding(_) => {
                let finding = self.finding(row)?;
                Target { end: finding.ends.first().copied(), finding: Some(finding.clone()), event: None }
            }
            RowKey::Event(_) => {
                let entry = self.event(row)?;
                let end = entry.event.subject.as_ref().map(|subject| End { guid: subject.guid, port: subject.port });
                Target { end, finding: None, event: Some(entry.clone()) }
            }
        };
        Some(Target { end: picked.or(target.end), ..target })
    }

    pub fn ticket(&self, target: &Target) -> Vec<String> {
        let findings = self.findings_of(target);
        let event = target.event.as_ref().map(|entry| &entry.event);
        Ticket { snapshot: &self.snapshot, end: target.end, findings, event, zone: &self.zone }.lines()
    }

    pub fn port_of(&self, target: &Target) -> Option<PortIndex> {
        self.snapshot.topology.port_index(target.end?.port_id()?)
    }

    pub fn node_of(&self, target: &Target) -> Option<NodeIndex> {
        self.snapshot.topology.node_index(target.end?.guid)
    }

    /// The open findings about a target, its own first. A port has those of its link and of its node as a whole.
    pub fn findings_of(&self, target: &Target) -> Vec<&Finding> {
        let topology = &self.snapshot.topology;
        let far =
            self.port_of(target).and_then(|port| topology[port].last_peer()).map(|peer| End::from(topology.id(peer)));
        let own = |finding: &Finding| target.finding.as_ref().is_some_and(|own| own.id == finding.id);
        let here = |end: &End| {
            Some(*end) == far
                || target
                    .end
                    .is_some_and(|at| at.guid == end.guid && (at.port == end.port || at.port.and(end.port).is_none()))
        };
        let behind = |finding: &Finding| target.end.is_some_and(|at| finding.affected.contains(&at.guid));
        let all = self.snapshot.findings.iter();
        let mut found: Vec<&Finding> =
            all.filter(|finding| own(finding) || finding.ends.iter().any(here) || behind(finding)).collect();
        found.sort_by_key(|finding| !own(finding));
        found
    }
}
