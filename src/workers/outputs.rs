//! Where a run sends what it has found: files, a command, and HTTP clients.

pub mod http;
pub mod pager;
pub mod reception_keeper;
pub mod recorder;
pub mod reset_logger;
