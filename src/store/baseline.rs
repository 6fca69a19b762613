//! What `--baseline` names: a snapshot document, or ibnetdiscover's output.

use std::path::Path;

use super::document;
use crate::{
    fabric::Baseline,
    formats::{FileError, read_unpacked, topology},
};

/// Room for a banner, so that a document under one is refused as a document.
const OPENING_LINES: usize = 100;

pub fn read(path: &Path) -> Result<Baseline, FileError> {
    let text = read_unpacked(path, document::SIZE_LIMIT)?;
    if !text.lines().take(OPENING_LINES).any(|line| line.trim_start().starts_with('{')) {
        return Ok(Baseline { topology: topology::from_text(path, &text)?, counters: None });
    }
    let earlier = document::parse(&text).map_err(|fault| FileError::content(path, fault))?;
    Ok(Baseline { topology: earlier.topology, counters: Some((earlier.taken.wall, earlier.readings)) })
}
