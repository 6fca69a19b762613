//! The open findings that the command of `--on-finding` has been told of, so that a restart does not tell it again.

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
#[derive(Serialize, Deserialize)]
struct File<F> {
    format: u32,
    findings: Vec<F>,
}

pub fn read(path: &Path) -> Result<Vec<Finding>, FileError> {
    let text = read_text(path, SIZE_LIMIT)?;
    let damaged = |_| FileError::content(path, "it is damaged");
    match serde_json::from_str::<Head>(&text).map_err(damaged)?.format {
        FORMAT => Ok(serde_json::from_str::<File<Finding>>(&text).map_err(damaged)?.findings),
        other => Err(FileError::content(
            path,
            format_args!("it is in format {other}, and this fabrictop reads format {FORMAT}"),
        )),
    }
}

pub fn write<'a>(path: &Path, findings: impl Iterator<Item = &'a Finding>) -> Result<(), FileError> {
    let bytes = serde_json::to_vec(&File { format: FORMAT, findings: findings.collect() }).map_err(io::Error::from);
    bytes.and_then(|bytes| replace(path, &bytes)).map_err(|cause| FileError::unreadable(path, cause))
}
