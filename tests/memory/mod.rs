//! Every look starts from the last one.
#![allow(clippy::unwrap_used)]

mod files;
mod lab;
mod looks;
pub mod rig;
mod stored;
