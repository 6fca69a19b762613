//! How the subnet behind one of our ports has taken vendor requests: a small JSON file for each port.

use std::{
    io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::memory::replace;
use crate::{
    fabric::physical::Reception,
    formats::{FileError, read_text},
    wire::Guid,
};

const FORMAT: u32 = 1;
const SIZE_LIMIT: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct File {
    format: u32,
    has_answered: bool,
    ignored_by: Vec<Guid>,
    stopped: Option<Timestamp>,
    key_checksum: u16,
}

/// Hosts may share a home, so the name is the GUID of the port that we look through.
pub fn path_for(folder: &Path, port: Guid) -> PathBuf {
    folder.join(format!("{port}.json"))
}

pub fn read(path: &Path) -> Result<Reception, FileError> {
    match serde_json::from_slice(read_text(path, SIZE_LIMIT)?.as_bytes()) {
        Ok(File { format: FORMAT, has_answered, ignored_by, stopped, key_checksum }) => {
            Ok(Reception { has_answered, ignored_by: ignored_by.into_iter().collect(), stopped, key_checksum })
        }
        _ => Err(FileError::content(path, format_args!("it is damaged, or not in format {FORMAT}"))),
    }
}

pub fn write(path: &Path, reception: &Reception) -> Result<(), FileError> {
    let &Reception { has_answered, ref ignored_by, stopped, key_checksum } = reception;
    let file =
        File { format: FORMAT, has_answered, ignored_by: ignored_by.iter().copied().collect(), stopped, key_checksum };
    let bytes = serde_json::to_vec(&file).map_err(io::Error::from);
    bytes.and_then(|bytes| replace(path, &bytes)).map_err(|cause| FileError::unreadable(path, cause))
}
