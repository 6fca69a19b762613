//! What fills the screen below the tabs: a pane, or something that was opened from one.

use jiff::Timestamp;

use super::{
    place::Place,
    target::KeyTarget,
    view::View,
    widgets::{Canvas, Cursor, Motion},
};
use crate::{
    fabric::{End, FindingId, PortId, Text},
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
    fn target(&self, view: &View, row: usize) -> Option<KeyTarget> {
        match self.key(view, row)? {
            RowKey::Port(id) | RowKey::Link(id) | RowKey::Offender(id) => Some(KeyTarget::at(id)),
            RowKey::Node(guid) => Some(KeyTarget::at(End { guid, port: None })),
            RowKey::Finding(_) | RowKey::Incident(..) | RowKey::Event(_) | RowKey::Job(_) => None,
        }
    }

    /// What Enter opens.
    fn opens(&self, view: &View, row: usize) -> Option<KeyTarget> {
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

    /// Whether it lists jobs, so that the scheduler must be asked for them.
    fn shows_jobs(&self) -> bool {
        false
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
    /// A link as a repeat offender, which may be listed as a busy link too.
    Offender(PortId),
    Event(u64),
    Node(Guid),
    Job(Text),
}

pub struct Order {
    pub name: &'static str,
    pub in_force: bool,
    /// It is 0 in every row, so stepping through the orders passes over it.
    pub all_zero: bool,
}
