//! What `--baseline` names.

use std::path::Path;

use super::LookFile;
use crate::{
    fabric::{Look, Observation},
    formats::FileError,
};

pub fn read(path: &Path, simulated: bool) -> Result<Look, FileError> {
    LookFile::open(path)?.baseline(simulated)
}

pub fn of(earlier: Observation, simulated: bool) -> Look {
    super::file::comparable(Look::of(&earlier), earlier.origin.simulated, simulated)
}
