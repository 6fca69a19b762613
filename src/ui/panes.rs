//! The table of panes. The tabs, their number keys and the help come from it.

mod cables;
pub mod errors;
pub mod events;
pub mod fabric;
mod overview;
mod traffic;
mod transport;

use super::{pane::Pane, view::Query};

pub const PANES: &[Pane] =
    &[overview::PANE, errors::PANE, traffic::PANE, events::PANE, fabric::PANE, transport::PANE, cables::PANE];

/// The pane that the user has chosen.
pub fn current(query: &Query) -> &'static Pane {
    &PANES[query.pane_number]
}
