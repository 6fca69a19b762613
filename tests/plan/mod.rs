//! Cabling plans: reading them, the findings that come of them, `links`, and `verify --nodes`.

mod commands;
mod findings;
mod lab;
mod names;
mod planes;
mod reading;
mod rig;
mod samples;
pub mod workbook;
