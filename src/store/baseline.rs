//! What `--baseline` names: a snapshot document, ibdiagnet's files, or ibnetdiscover's output.

use std::path::Path;

use super::document;
use crate::{
    fabric::Baseline,
    fabric::Observation,
    formats::{FileError, ibdiagnet, read_unpacked, topology},
};

/// Room for a banner, so that a document under one is refused as a document.
const OPENING_LINES: usize = 100;

/// `simulated` says whether the fabric to compare with is.
pub fn read(path: &Path, simulated: bool) -> Result<Baseline, FileError> {
    if ibdiagnet::is_dump(path) {
        return Ok(of(ibdiagnet::read(path)?, simulated));
    }
    let text = read_unpacked(path, document::SIZE_LIMIT)?;
    if !text.lines().take(OPENING_LINES).any(|line| line.trim_start().starts_with('{')) {
        return Ok(Baseline { topology: topology::from_text(path, &text)?, ..Baseline::default() });
    }
    let earlier = document::parse(&text).map_err(|fault| FileError::content(path, fault))?;
    Ok(of(earlier.observed, simulated))
}

pub fn of(earlier: Observation, simulated: bool) -> Baseline {
    let mut baseline = Baseline { topology: earlier.topology, ..Baseline::default() };
    // A simulation can have a real fabric's cabling, but never its counters.
    match (earlier.origin.simulated, simulated) {
        (true, false) => baseline.counters_left_out = Some("it was taken of a simulated fabric".into()),
        (false, true) => baseline.counters_left_out = Some("this fabric is simulated".into()),
        _ => baseline.counters = Some((earlier.taken.wall, earlier.readings)),
    }
    baseline
}
