//! The threads and tasks that drive the engine and publish snapshots.

pub mod adapters;
mod collector;
pub mod diagnosis;
pub mod follow;
pub mod http;
pub mod key_files;
pub mod memory;
pub mod own_host;
pub mod pager;
pub mod plan_matcher;
mod publisher;
pub mod recorder;
pub mod replay;
mod reset_logger;
mod running;
mod setup;
mod sidecar;
pub mod sm_log;
pub mod subnets;
pub mod trace;
mod worker;

pub use collector::Collector;
pub use running::{Running, spawn, spawn_host_only};
pub use setup::{CollectError, Setup};
pub use sidecar::Sidecar;
