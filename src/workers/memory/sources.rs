//! Where earlier looks may be found.

use std::{
    cmp::Reverse,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access};

use crate::{
    fabric::Observation,
    fabric::SubnetId,
    formats::FileError,
    store::{
        look::{Kind, LookFile},
        memory,
        recording::{self, RecordingError},
    },
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sources {
    /// `--resume` or its setting: a recording that goes before all else.
    pub named: Option<PathBuf>,
    /// It was named by the flag, so it is an error if it will not do.
    pub must_use_named: bool,
    /// What this run records to.
    pub own_recording: Option<PathBuf>,
    /// Where the service keeps a recording of each subnet.
    pub service_folder: Option<PathBuf>,
    /// Where the memory is read from and left.
    pub folder: Option<PathBuf>,
    /// The looks are at this host's own links, and are known by its adapters: its switches may change or be silent.
    pub of_own_host: bool,
}

#[derive(Default)]
pub struct Found {
    /// In the order of preference: the named one, then the newest first.
    pub files: Vec<LookFile>,
    pub faults: Vec<FileError>,
}

impl Sources {
    pub(super) fn subnet_id(&self, observed: &Observation) -> SubnetId {
        let id = SubnetId::of(observed);
        if self.of_own_host { SubnetId { switches: Vec::new(), ..id } } else { id }
    }

    pub fn find(&self) -> Result<Found, FileError> {
        let memory::Listing { files, faults } = self.folder.as_deref().map(memory::list).unwrap_or_default();
        let mut found = Found { files, faults };
        // The recorder says what is wrong with its own file.
        found.files.extend(self.own_recording.as_deref().and_then(|path| LookFile::of_recording(path).ok()));
        for path in &self.service_folder.as_deref().map(readable_recordings).unwrap_or_default() {
            if self.own_recording.as_ref() == Some(path) {
                continue;
            }
            match LookFile::of_recording(path) {
                // Starting from a part of the fabric would forget the rest.
                Ok(LookFile { kind: Kind::PartialRecording, .. }) | Err(RecordingError::Empty) => {}
                Ok(file) => found.files.push(file),
                Err(fault) => found.faults.push(fault.in_file(path)),
            }
        }
        found.files.sort_by_key(|file| Reverse(file.taken));
        if let Some(path) = &self.named {
            let is_own = self.own_recording.as_ref() == Some(path);
            match LookFile::of_recording(path) {
                Ok(file) => found.files.insert(0, file),
                Err(RecordingError::Io(cause)) if is_own && cause.kind() == ErrorKind::NotFound => {}
                Err(RecordingError::Empty) if is_own => {}
                // Its recorder has yet to end a sweep.
                Err(fault @ RecordingError::Empty) if recording::is_being_written(path) => {
                    found.faults.push(fault.in_file(path))
                }
                Err(fault) if self.must_use_named => return Err(fault.in_file(path)),
                Err(fault) => found.faults.push(fault.in_file(path)),
            }
        }
        Ok(found)
    }
}

fn readable_recordings(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_recording = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "rec") && path.is_file();
    paths.filter(|path| is_recording(path) && access(path, AccessFlags::R_OK).is_ok()).collect()
}
