//! The inside of the `fabrictop` command. **This library is internal**: any release may change it.
//! The command line is the stable interface.
#![doc(hidden)]

pub mod background;
pub mod cli;
pub mod diagnostics;
pub mod engine;
pub mod fabric;
pub mod formats;
pub mod health;
pub mod host;
pub mod report;
pub mod sim;
pub mod store;
pub mod transport;
pub mod ui;
pub mod units;
pub mod wire;
pub mod workers;
