//! Snapshots and events as text and metrics.

pub mod acks;
pub mod cables;
pub mod check;
mod columns;
pub mod doctor;
pub mod errors;
pub mod events;
pub mod hook;
pub mod incidents;
pub mod job;
mod json;
pub mod link_history;
pub mod links;
pub mod metrics;
pub mod path;
pub mod spreadsheet;
pub mod ticket;
mod uplinks;
pub mod verdict;
pub mod verify;
