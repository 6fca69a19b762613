//! The threads and tasks that drive the engine and publish snapshots.

mod collector;
pub mod diagnosis;
pub mod inputs;
pub mod memory;
pub mod outputs;
pub mod own_host;
mod publisher;
pub mod replay;
mod running;
mod setup;
mod sidecar;
mod source;
mod worker;

pub use collector::Collector;
pub use running::{Running, spawn, spawn_host_only};
pub use setup::{CollectError, Setup};
pub use sidecar::Sidecar;
pub use source::{Replies, Reply, Request, ResetOrder, Seek, Source};
