//! An earlier look at a fabric, from the memory or from the end of a recording.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::{
    memory,
    recording::{Recording, RecordingError},
};
use crate::{
    fabric::{Baseline, SubnetId},
    formats::FileError,
    health::Finding,
};

/// `D` is health's own account of its findings and their evidence, which is stored as JSON.
pub struct Look<D> {
    pub baseline: Baseline,
    pub diagnosis: Diagnosed<D>,
}

pub enum Diagnosed<D> {
    WithEvidence(D),
    /// From a recording of the first release, which kept no evidence.
    FindingsOnly(Vec<Finding>),
}

/// As much of a file as it takes to choose among several.
#[derive(Clone, Debug)]
pub struct LookFile {
    pub path: PathBuf,
    pub kind: Kind,
    pub taken: Timestamp,
    pub subnet: SubnetId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Memory,
    Recording,
    /// One that was made with `--nodes`.
    PartialRecording,
}

impl LookFile {
    pub fn of_recording(path: &Path) -> Result<Self, RecordingError> {
        // SQLite would wait for ever on a pipe.
        if !path.metadata()?.is_file() {
            return Err(RecordingError::NotARecording);
        }
        let recording = Recording::open(path)?;
        let kind = if recording.is_scoped()? { Kind::PartialRecording } else { Kind::Recording };
        Ok(Self { path: path.to_owned(), kind, taken: recording.last.time, subnet: recording.subnet()? })
    }

    pub fn read<D: DeserializeOwned>(&self) -> Result<Look<D>, FileError> {
        match self.kind {
            Kind::Memory => memory::read(&self.path),
            Kind::Recording | Kind::PartialRecording => {
                let look = Recording::open(&self.path).and_then(|recording| recording.last_look());
                look.map_err(|fault| fault.in_file(&self.path))
            }
        }
    }
}
