//! Snapshots and events as text and metrics.

pub mod acks;
pub mod check;
pub mod doctor;
pub mod errors;
pub mod events;
pub mod incidents;
pub mod metrics;
pub mod ticket;
pub mod verify;
