//! Carries out a [`RunPlan`]: drives the engine, has its observations judged, and publishes the snapshots.

mod attachments;
mod collector;
mod connect;
pub mod diagnosis;
mod early_warning;
mod error;
pub mod inputs;
mod inspection;
mod job_watch;
pub mod memory;
pub mod outputs;
mod own_host;
mod plan;
mod publisher;
pub mod replay;
mod running;
mod setup;
mod shortcut;
mod source;
mod start;
mod subnet_size;
mod suspects;
mod warnings;

pub use attachments::{EngineInput, Input, Output};
pub use collector::Collector;
pub use connect::subnet_ports;
pub use error::CollectError;
pub use inspection::{Inspection, carry_out, inspect, settle};
pub use job_watch::JobWatch;
pub use plan::{Breadth, Fabric, Judging, OpenPort, PagerPlan, RecordingPlan, Render, RunPlan, SiteFiles, Sweeping};
pub use running::{Running, spawn, spawn_host_only};
pub use setup::Setup;
pub use shortcut::discover;
pub use source::{Replies, Reply, Request, ResetOrder, Seek, Source};
pub use start::start;
pub use warnings::Warnings;
