//! Reads NVIDIA's registers: of the ports that are wanted, or of all.
//!
//! The `reader` decides which node is next. A `visit` asks that node about a few of its ports, one register at a time.
//! Each node's `agent` remembers what it accepts, and in which form. The `trial` stops it all on a fabric that
//! ignores us.

mod agent;
mod reader;
mod trial;
mod visit;

pub use reader::{RegisterReader, View};
