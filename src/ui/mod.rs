//! The dashboard: state, keys, and one file for each pane.
//!
//! [`App`] is the whole of it but the terminal, which [`run`] adds.

mod app;
mod causes;
mod cells;
mod details;
mod dialog;
mod graphs;
mod header;
mod help;
pub mod keys;
mod marks;
mod node_totals;
mod options;
mod page;
mod pane;
mod panes;
mod place;
mod scene;
mod subnets;
mod target;
mod terminal;
mod theme;
mod timeline;
mod view;
mod widgets;
mod words;

pub use app::{App, Effect, Prepared};
pub use options::Options;
pub use panes::PANES;
pub use subnets::{OpenSubnet, Subnets};
pub use terminal::run;
pub use theme::{Colours, Theme};
