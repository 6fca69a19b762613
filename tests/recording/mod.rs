//! Recordings, replay and the snapshot document.

mod clock;
mod commands;
mod copies;
pub mod documents;
mod faithful;
mod lab;
mod limits;
pub mod rig;
mod seeking;
