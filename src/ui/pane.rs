//! A row of the table of panes.

use std::sync::Arc;

use super::{page::Page, view::View};

pub struct Pane {
    pub title: &'static str,
    /// One sentence for the help.
    pub about: &'static str,
    /// What `v` steps through, the default first. [`super::view::Query::view`] is the one chosen.
    pub views: &'static [&'static str],
    pub(super) shows: Shows,
    /// Runs when the snapshot or the user's choices have changed.
    pub(super) build: fn(&View) -> Arc<dyn Page>,
}

/// What a pane's rows are made from, which decides when they are built again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shows {
    /// Nodes, counters and findings, which change once a sweep.
    Fabric,
    /// Those, and the feed, which changes at any time.
    FabricAndEvents,
    /// Those of `Fabric`, and every module, which is read only once such a pane has been opened.
    Modules,
    /// This host's adapters, which need no fabric.
    ThisHost,
}
