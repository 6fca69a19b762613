//! What the command of `--on-finding` has been told and is still owed, so that a restart neither repeats nor loses a page.

use std::{io, path::Path};

use serde::{Deserialize, Serialize};

use super::{kept::read_text, memory::replace};
use crate::{formats::FileError, health::Finding};

const FORMAT: u32 = 1;
const SIZE_LIMIT: u64 = 64 << 20;

#[derive(Deserialize)]
struct Head {
    format: u32,
}

/// The findings are written as the memory writes them.
#[derive(Default, Serialize, Deserialize)]
pub struct Paged {
    /// The open findings that the command has been told of.
    #[serde(rename = "findings")]
    pub told: Vec<Finding>,
    /// The critical findings, open or not, that have yet to be delivered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owed: Vec<Finding>,
}

#[derive(Serialize)]
struct File<'a> {
    format: u32,
    #[serde(flatten)]
    paged: &'a Paged,
}

pub fn read(path: &Path) -> Result<Paged, FileError> {
    let text = read_text(path, SIZE_LIMIT)?;
    let damaged = |_| FileError::content(path, "it is damaged");
    match serde_json::from_slice::<Head>(text.as_bytes()).map_err(damaged)?.format {
        FORMAT => serde_json::from_slice(text.as_bytes()).map_err(damaged),
        other => Err(FileError::content(
            path,
            format_args!("it is in format {other}, and this fabrictop reads format {FORMAT}"),
        )),
    }
}

pub fn write(path: &Path, paged: &Paged) -> Result<(), FileError> {
    let bytes = serde_json::to_vec(&File { format: FORMAT, paged }).map_err(io::Error::from);
    bytes.and_then(|bytes| replace(path, &bytes)).map_err(|cause| FileError::unreadable(path, cause))
}
