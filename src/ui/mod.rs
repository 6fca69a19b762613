//! The dashboard: state, keys, and one file for each pane.
//!
//! [`App`] is the whole of it but the terminal, which [`run`] adds.

mod app;
mod cells;
mod details;
mod dialog;
mod graphs;
mod header;
mod help;
pub mod keys;
mod marks;
mod page;
mod panes;
mod terminal;
mod theme;
mod timeline;
mod view;
mod widgets;

pub use app::{App, Effect, Prepared};
use jiff::tz::TimeZone;
pub use panes::PANES;
pub use terminal::run;
pub use theme::{Colours, Theme};

use crate::{fabric::hostlist::Hostlist, wire::CounterSet};

#[derive(Clone, Debug)]
pub struct Options {
    /// The scope to start with.
    pub nodes: Option<Hostlist>,
    /// Counters that the tables leave out.
    pub suppressed: CounterSet,
    pub theme: Theme,
    /// The zone in which times are shown.
    pub zone: TimeZone,
}

impl Default for Options {
    fn default() -> Self {
        Self { nodes: None, suppressed: CounterSet::EMPTY, theme: Theme::from_environment(), zone: TimeZone::system() }
    }
}
