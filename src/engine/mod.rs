//! State machines with no I/O and no clock of their own: bytes and a time go in, bytes and a deadline come out.
//!
//! No machine knows another. Each takes inputs and gives typed outputs, which `machines` passes on, and every query
//! goes through `exchange` and `admission`. docs/architecture.md has the picture.
#![expect(clippy::large_enum_variant, reason = "most outputs are a query, and a box would allocate for each MAD")]

mod admission;
mod directed_routes;
mod driver;
mod exchange;
mod keys;
mod machines;
mod managers;
mod notices;
mod pkeys;
mod poll;
mod query;
mod registers;
mod reset;
mod scout;
mod service_levels;
mod settings;
mod subnet;
mod subscription;
mod survey;
#[cfg(test)]
mod tests;
mod ticks;
mod tracer;

pub use admission::Sent;
pub use driver::Engine;
pub use keys::Keys;
pub use notices::Channel;
pub use poll::Selection;
pub use reset::{ResetFault, ResetOutcome, ResetRecord};
pub use settings::{Destination, Reach, Registers, Run, Settings, SweepLimit};
