//! The dashboard: state, keys, and one file for each pane.
//!
//! [`App`] is the whole of it but the terminal, which [`run`] adds.

mod app;
mod cells;
mod chrome;
mod detail;
mod dialog;
mod errors;
mod events;
mod grid;
mod help;
pub mod keys;
mod link;
mod nodes;
mod overview;
mod panel;
mod terminal;
mod theme;
mod timeline;
mod traffic;
mod transport;
mod view;
mod widgets;

pub use app::{App, Effect, Prepared};
use jiff::tz::TimeZone;
pub use terminal::run;
pub use theme::Theme;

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Pane {
    #[default]
    Overview,
    Errors,
    Traffic,
    Events,
    Fabric,
    Transport,
}

impl Pane {
    pub const ALL: [Self; 6] =
        [Self::Overview, Self::Errors, Self::Traffic, Self::Events, Self::Fabric, Self::Transport];

    pub const fn title(self) -> &'static str {
        ["Overview", "Errors", "Traffic", "Events", "Fabric", "Transport"][self as usize]
    }
}

/// The item `by` places after `current`, round the end.
fn cycle<T: Copy + PartialEq>(items: &[T], current: T, by: isize) -> T {
    let at = items.iter().position(|&item| item == current).unwrap_or(0);
    let next = (at as isize + by).checked_rem_euclid(items.len() as isize);
    next.map_or(current, |next| items[next as usize])
}
