//! Every integration test, in one binary: the library is linked once, and the tests of all areas run side by side.
//! A new area is a folder with a `mod.rs`, named here.
#![allow(clippy::unwrap_used)]

mod acks;
mod architecture;
mod cables;
mod engine;
mod faults;
mod findings;
mod formats;
mod history;
mod input;
mod jobs;
mod kernel;
mod lab;
mod manual;
mod memory;
mod package;
mod parsers;
mod path;
mod plan;
mod recording;
mod rig;
mod samples;
mod screens;
mod settings;
mod site;
mod stories;
mod support;
mod terminal;
mod unattended;
