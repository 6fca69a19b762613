//! Other tools' files.

mod file;
mod splitter;

pub use file::{
    FileError, HARMLESS_BYTES, Inflated, LONGEST_NAME, LineError, check_size, if_there, integer, most_unpacked,
    read_opened, read_text, read_unpacked,
};
pub use splitter::{LineSplitter, TooLong};

pub mod capture;
pub mod hfi1_trace;
pub mod ibdiag_conf;
pub mod ibdiagnet;
pub mod m_keys;
pub mod name_map;
pub mod plan;
pub mod sm_log;
pub mod thresholds;
pub mod topology;
