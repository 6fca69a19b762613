//! What fills the screen below the tabs: a pane, or something that was opened from one.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    keys::Place,
    view::View,
    widgets::{Canvas, Cursor, Motion},
};
use crate::{
    fabric::{End, FeedEntry, FindingId, PortId},
    health::{Finding, Incident},
    wire::Guid,
};

/// Built for one [`View`], and only ever given that view. Sort and filter when building, never in `draw`.
pub trait Page: Send + Sync {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas);

    /// Decides which keys work.
    fn place(&self) -> Place {
        Place::Table
    }

    /// How many rows or cells can be selected; `None` for a text, which scrolls.
    fn rows(&self) -> Option<usize> {
        None
    }

    fn key(&self, _view: &View, _row: usize) -> Option<RowKey> {
        None
    }

    /// What keys act on while this row is selected.
    fn target(&self, view: &View, row: usize) -> Option<Target> {
        match self.key(view, row)? {
            RowKey::Port(id) | RowKey::Link(id) => Some(Target::at(id)),
            RowKey::Node(guid) => Some(Target::at(End { guid, port: None })),
            RowKey::Finding(_) | RowKey::Incident(..) | RowKey::Event(_) => None,
        }
    }

    /// What Enter opens.
    fn opens(&self, view: &View, row: usize) -> Option<Target> {
        self.target(view, row)
    }

    /// Where the cursor rests until the user moves it.
    fn home(&self, _view: &View) -> usize {
        0
    }

    fn step(&self, cursor: &mut Cursor, motion: Motion) {
        cursor.step(motion, self.rows().unwrap_or(usize::MAX));
    }

    /// What the rows can be sorted by, from left to right.
    fn orders(&self) -> Vec<Order> {
        Vec::new()
    }
}

/// A row's identity, so that a selection outlasts sorting and renumbering.
#[derive(Clone, Debug, PartialEq)]
pub enum RowKey {
    Finding(FindingId),
    Incident(FindingId, Timestamp),
    Port(PortId),
    /// By the end that the row names first.
    Link(PortId),
    Event(u64),
    Node(Guid),
}

pub struct Order {
    pub name: &'static str,
    pub in_force: bool,
    /// It is 0 in every row, so stepping through the orders passes over it.
    pub all_zero: bool,
}

/// What a key acts on: a place in the fabric, and the finding, incident or events that led there.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub end: Option<End>,
    pub finding: Option<Finding>,
    pub incident: Option<Incident>,
    /// All of one cause, oldest first.
    pub events: Vec<Arc<FeedEntry>>,
}

impl Target {
    pub fn at(end: impl Into<End>) -> Self {
        Self { end: Some(end.into()), ..Self::default() }
    }

    pub fn of_finding(finding: &Finding) -> Self {
        Self { end: first_end(finding), finding: Some(finding.clone()), ..Self::default() }
    }

    pub fn of_incident(incident: &Incident) -> Self {
        Self { end: first_end(&incident.finding), incident: Some(incident.clone()), ..Self::default() }
    }

    /// The event, if there is just one.
    pub fn event(&self) -> Option<&FeedEntry> {
        match &self.events[..] {
            [only] => Some(only),
            _ => None,
        }
    }
}

/// A finding about a whole host has no ends, only the adapters that it affects.
fn first_end(finding: &Finding) -> Option<End> {
    let adapter = finding.affected.first().map(|&guid| End { guid, port: None });
    finding.ends.first().copied().or(adapter)
}
