//! Where earlier looks may be found.

use std::{
    cmp::Reverse,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access};

use crate::{
    fabric::{Boot, Observation, Origin, SubnetId, Topology},
    formats::FileError,
    store::{
        LookFile, kept, memory,
        recording::{self, RecordingError},
    },
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sources {
    /// `--resume` or its setting.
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
    /// The run reads a few links, and tells of nothing else.
    pub of_few_links: bool,
    /// The run's report names the errors that rose within the limits. Any other leaves them to the next that does.
    pub names_rises: bool,
    /// The run has a cabling plan or a baseline, and so can judge the findings that came from one.
    pub compares_cabling: bool,
    /// The run has no `--keep-lost` and no recording of its own, and so keeps a lost host as long as the service does.
    pub gives_keep_lost: bool,
    /// Of this host, by its clock as that stood when the run began.
    pub boot: Option<Boot>,
}

impl Sources {
    /// A file that the user named, and no other.
    pub fn only(file: PathBuf) -> Self {
        Self { named: Some(file), must_use_named: true, ..Self::default() }
    }

    pub(super) fn subnet_id(&self, topology: &Topology, origin: &Origin) -> SubnetId {
        let id =
            SubnetId::of(&Observation { topology: topology.clone(), origin: origin.clone(), ..Observation::default() });
        if self.of_own_host { SubnetId { switches: Vec::new(), ..id } } else { id }
    }

    /// As [`Self::find`], with the files of each subnet together.
    pub fn find_by_subnet(&self) -> Result<(Vec<Vec<LookFile>>, Vec<FileError>), FileError> {
        let (mut files, faults) = self.find()?;
        let mut subnets = Vec::new();
        while let Some(first) = files.first() {
            let subnet = first.subnet.clone();
            let mut of_subnet = vec![files.remove(0)];
            of_subnet.extend(files.extract_if(.., |file| file.subnet.matches(&subnet)));
            subnets.push(of_subnet);
        }
        Ok((subnets, faults))
    }

    /// The files, the newest first, and what is wrong with those that are left out.
    pub fn find(&self) -> Result<(Vec<LookFile>, Vec<FileError>), FileError> {
        let (mut files, mut faults) = (Vec::new(), Vec::new());
        for (path, head) in self.folder.as_deref().map(memory::list).unwrap_or_default() {
            match head {
                Ok(head) => files.push(LookFile::of_memory(path, head)),
                Err(fault) => faults.push(fault),
            }
        }
        // The recorder says what is wrong with its own file.
        if let Some(Ok(file)) = self.own_recording.as_deref().map(LookFile::open_recording) {
            files.push(file);
        }
        for path in &self.service_folder.as_deref().map(readable_recordings).unwrap_or_default() {
            if self.own_recording.as_ref() == Some(path) {
                continue;
            }
            match kept::resolve(path).map_err(RecordingError::from).and_then(|_| LookFile::open_recording(path)) {
                // Starting from a part of the fabric would forget the rest.
                Ok(LookFile { is_partial: true, .. }) | Err(RecordingError::Empty) => {}
                Ok(file) => files.push(file),
                Err(fault) => faults.push(fault.in_file(path)),
            }
        }

        if let Some(path) = &self.named {
            match LookFile::open(path) {
                Ok(file) => {
                    files.retain(|other| other.path != file.path);
                    files.push(file);
                }
                Err(_) if self.own_recording.as_ref() == Some(path) && has_no_frame_yet(path) => {}
                Err(fault) if has_no_frame_yet(path) && recording::is_being_written(path) => faults.push(fault),
                Err(fault) if self.must_use_named => return Err(fault),
                Err(fault) => faults.push(fault),
            }
        }
        files.sort_by_key(|file| Reverse(file.taken));
        Ok((files, faults))
    }
}

/// A recording begins when its recorder's first sweep ends.
fn has_no_frame_yet(path: &Path) -> bool {
    match LookFile::open_recording(path) {
        Err(RecordingError::Io(cause)) => cause.kind() == ErrorKind::NotFound,
        Err(RecordingError::Empty) => true,
        _ => false,
    }
}

fn readable_recordings(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_recording = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "rec") && path.is_file();
    paths.filter(|path| is_recording(path) && access(path, AccessFlags::R_OK).is_ok()).collect()
}
