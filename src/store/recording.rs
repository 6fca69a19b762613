//! A recording: one SQLite file that holds a fabric's past. docs/recording.md describes its tables.
//!
//! A *frame* is one stored moment. Its exact part (topology, error counters, findings) is a difference from the
//! frame before, or now and then a full state. Its traffic lies apart, so that it can be thinned.

mod added;
mod database;
mod incidents;
mod logbook;
mod overview;
pub(super) mod packing;
mod parts;
mod physical;
mod queries;
mod reader;
mod rebuilder;
mod restart;
mod retention;
mod rows;
mod span;
pub(super) mod state;
pub(super) mod traffic;
mod writer;

use std::{io, path::Path};

pub use database::{is_being_written, is_database};
pub use reader::{Frame, Recording};
pub use rebuilder::Rebuilder;
use rusqlite::ErrorCode;
pub use writer::Writer;

use crate::{formats::FileError, units};

/// Raised only by a change that an older release would misread. New data needs none: see `parts` and `added`.
pub const FORMAT: i64 = 1;
pub const DEFAULT_LIMIT: u64 = 1 << 30;
pub const SMALLEST_LIMIT: u64 = 2 << 20;

/// Each message follows the file's name.
#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("not a fabrictop recording")]
    NotARecording,
    #[error("a recording of format {0}, and this fabrictop reads format {FORMAT}; upgrade fabrictop")]
    OtherFormat(i64),
    #[error("another fabrictop is recording to it; follow that one with `fabrictop replay`, or record to another file")]
    SecondWriter,
    #[error("a recording of another fabric ({0}); record to another file")]
    OtherFabric(String),
    #[error("nothing has been recorded in it yet")]
    Empty,
    #[error("the recording is damaged: {0}")]
    Damaged(String),
    /// SQLite's own pages do not fit together, so nothing more may be written to it.
    #[error("the recording is damaged: it is cut short, overwritten, or was copied without the -wal file beside it")]
    Torn,
    #[error("the size limit is too small; raise it to {} or more", units::bytes(*needed as f64))]
    LimitTooSmall { needed: u64 },
    #[error("another program keeps a transaction open on it")]
    HeldOpen,
    #[error(transparent)]
    Database(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<rusqlite::Error> for RecordingError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::NotARecording,
            Some(ErrorCode::DatabaseCorrupt) => Self::Torn,
            _ => Self::Database(error),
        }
    }
}

impl RecordingError {
    pub fn in_file(self, path: &Path) -> FileError {
        FileError::content(path, self)
    }

    pub(super) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

type Result<T, E = RecordingError> = std::result::Result<T, E>;
