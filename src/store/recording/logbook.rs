//! The logbook of a recording. Only the latest is kept, and no thinning touches it.

use std::sync::Arc;

use rusqlite::{Connection, params};

use super::{
    RecordingError, Result,
    packing::{compress, decompress},
    queries::Queries,
};
use crate::health::logbook::Logbook;

pub fn pack(logbook: &Logbook) -> Result<Vec<u8>> {
    compress(&serde_json::to_vec(logbook).map_err(RecordingError::damaged)?, &[])
}

pub fn store(database: &Connection, frame: i64, packed: &[u8]) -> Result<()> {
    database.run("DELETE FROM logbook", [])?;
    database.run("INSERT INTO logbook VALUES (?, ?)", params![frame, packed])
}

/// Keeps what it read last, and reads again only after the next write.
#[derive(Default)]
pub struct LogbookReader {
    written_in: Option<i64>,
    logbook: Arc<Logbook>,
}

impl LogbookReader {
    pub fn read(&mut self, database: &Connection) -> Result<Arc<Logbook>> {
        let newer = "SELECT written_in, data FROM logbook WHERE written_in IS NOT ?";
        if let Some((written_in, packed)) = database.row::<(i64, Vec<u8>)>(newer, [self.written_in])? {
            self.logbook = serde_json::from_slice(&decompress(&packed, &[])?).map_err(RecordingError::damaged)?;
            self.written_in = Some(written_in);
        }
        Ok(self.logbook.clone())
    }
}
