//! Recordings, replay and the snapshot document.
#![allow(clippy::unwrap_used)]

mod commands;
mod copies;
mod documents;
mod faithful;
mod lab;
mod limits;
mod rig;
mod samples;
mod seeking;
#[path = "../support/mod.rs"]
mod support;
