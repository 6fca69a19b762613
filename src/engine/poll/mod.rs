//! Reading counters: many ports at once, few on any one node.
//!
//! `sweep` makes jobs, `reader` carries them out, `read` is the chain of queries for one port, `update` turns its
//! answers into totals and rates, and `ports` keeps them.

mod agent;
mod counters;
mod fec;
mod ports;
mod queue;
mod read;
mod reader;
mod sample;
mod selection;
mod skipping;
mod sweep;
mod track;
mod update;

pub use ports::Output;
pub use selection::Selection;
pub use sweep::{Poller, SlowAgents};
