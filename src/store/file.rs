//! The one way to open a file that holds a look at a fabric, whatever its kind.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;

use super::{
    document, memory,
    recording::{self, Rebuilder, Recording, RecordingError},
};
use crate::{
    fabric::{Look, LookSource, Now, Observation, Origin, Phase, SubnetId, Text, Watched},
    formats::{FileError, ibdiagnet, read_unpacked, topology},
    health::{
        Incident, Saved, Snapshot, Viewpoint,
        job::{Bounds, JobTime},
    },
};

/// Room for a banner, so that a document under one is refused as a document.
const OPENING_LINES: usize = 100;
const UNKNOWN_KIND: &str = "not a snapshot document, a recording, ibdiagnet's files or ibnetdiscover's output";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Recording,
    Memory,
    /// A snapshot document.
    Snapshot,
    /// ibdiagnet's folder, or its `db_csv`.
    Dump,
    /// ibnetdiscover's output.
    Cabling,
}

impl FileKind {
    /// Other tools' files hold none, and must be judged when they are opened.
    pub fn holds_findings(self) -> bool {
        !matches!(self, Self::Dump | Self::Cabling)
    }
}

/// Opening a recording or a memory reads only as much as it takes to choose among several.
#[derive(Clone, Debug)]
pub struct LookFile {
    pub path: PathBuf,
    pub kind: FileKind,
    /// Of a recording, its end.
    pub taken: Timestamp,
    pub subnet: SubnetId,
    /// It was made with `--nodes`.
    pub is_partial: bool,
    /// Of a recording, the `--keep-lost` of its recorder.
    pub keep_lost: Option<Duration>,
    /// A text is read whole at once, since it may come through a pipe.
    parsed: Option<Box<Snapshot>>,
}

impl LookFile {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        if recording::is_database(path) {
            return Self::open_recording(path).map_err(|fault| fault.in_file(path));
        }
        if memory::starts_as_memory(path) {
            return Ok(Self::of_memory(path.to_owned(), memory::read_head(path)?));
        }
        if ibdiagnet::is_dump(path) {
            return Ok(Self::of_moment(path, FileKind::Dump, ibdiagnet::read(path)?.into()));
        }
        let text = read_unpacked(path, document::SIZE_LIMIT)?;
        if text.is_empty() {
            return Err(FileError::content(path, "the file is empty; a recording begins when its first sweep ends"));
        }
        if text.lines().take(OPENING_LINES).any(|line| line.trim_start().starts_with('{')) {
            let snapshot = document::parse(text).map_err(|fault| FileError::content(path, fault))?;
            return Ok(Self::of_moment(path, FileKind::Snapshot, snapshot));
        }
        match topology::from_text(path, &text) {
            Ok(topology) => {
                Ok(Self::of_moment(path, FileKind::Cabling, Observation { topology, ..unread(path) }.into()))
            }
            Err(fault) if resembles_cabling(&text) => Err(fault),
            Err(_) => Err(FileError::content(path, UNKNOWN_KIND)),
        }
    }

    /// For a place where only a recording belongs.
    pub fn open_recording(path: &Path) -> Result<Self, RecordingError> {
        // SQLite would wait for ever on a pipe.
        if !path.metadata()?.is_file() {
            return Err(RecordingError::NotARecording);
        }
        let recording = Recording::open(path)?;
        let overview = recording.last_overview()?;
        Ok(Self {
            path: path.to_owned(),
            kind: FileKind::Recording,
            taken: recording.last.time,
            subnet: recording.subnet()?,
            is_partial: overview.scope.is_some(),
            keep_lost: overview.origin.keep_lost,
            parsed: None,
        })
    }

    pub fn of_memory(path: PathBuf, head: memory::Head) -> Self {
        Self {
            path,
            kind: FileKind::Memory,
            taken: head.taken,
            subnet: head.subnet,
            is_partial: false,
            keep_lost: None,
            parsed: None,
        }
    }

    fn of_moment(path: &Path, kind: FileKind, snapshot: Snapshot) -> Self {
        Self {
            path: path.to_owned(),
            kind,
            taken: snapshot.taken.wall,
            subnet: SubnetId::of(&snapshot),
            is_partial: snapshot.scope.is_some(),
            keep_lost: None,
            parsed: Some(Box::new(Snapshot { viewpoint: Viewpoint::Past, ..snapshot })),
        }
    }

    /// Its last look, and what was made of that.
    pub fn read(&self) -> Result<(Look, Saved), FileError> {
        let (mut look, saved) = match &self.parsed {
            Some(snapshot) => (Look::of(snapshot), Saved::from_findings(&snapshot.findings)),
            None if self.kind == FileKind::Memory => memory::read(&self.path)?,
            None => self.with_recording(Recording::last_look)?,
        };
        look.source = match self.kind {
            FileKind::Memory => LookSource::LastRun,
            FileKind::Recording => LookSource::Recording(self.path.clone()),
            FileKind::Snapshot | FileKind::Dump | FileKind::Cabling => LookSource::File(self.path.clone()),
        };
        if self.kind == FileKind::Cabling {
            look.counters = None;
        }
        Ok((look, saved))
    }

    /// Its last look, to compare a fabric with. A simulation can have a real fabric's cabling, but never its counters.
    pub fn baseline(&self, fabric_is_simulated: bool) -> Result<Look, FileError> {
        let (mut look, _) = self.read()?;
        if look.counters.is_some() && self.subnet.simulated != fabric_is_simulated {
            let why =
                if fabric_is_simulated { "this fabric is simulated" } else { "it was taken of a simulated fabric" };
            look.counters = None;
            look.counters_left_out = Some(why.into());
        }
        Ok(look)
    }

    /// Its last moment, as a screen or a report shows it.
    pub fn last_moment(&self) -> Result<Snapshot, FileError> {
        match &self.parsed {
            Some(snapshot) => Ok(Snapshot::clone(snapshot)),
            None if self.kind == FileKind::Memory => self.remembered_moment(),
            None => self.with_recording(|recording| Rebuilder::default().snapshot(recording, recording.last)),
        }
    }

    /// Where the file's own account begins, if that is after `time`. A memory carries on from all that came before it.
    pub fn first_moment_after(&self, time: Timestamp) -> Result<Option<Snapshot>, FileError> {
        match self.kind {
            FileKind::Memory | FileKind::Cabling => Ok(None),
            FileKind::Recording => self.with_recording(|recording| recording.first_reading_after(time)),
            FileKind::Snapshot | FileKind::Dump => self.last_moment().map(Some),
        }
    }

    /// The incidents that it holds beside its last look, and when a recording watched. An incident may come more than
    /// once, in its fullest form first.
    pub fn past(&self) -> Result<(Vec<Incident>, Watched), FileError> {
        if !self.kind.holds_findings() {
            let fault = "another tool's file holds no incidents; give it to `fabrictop check` to have it judged";
            return Err(FileError::content(&self.path, fault));
        }
        match &self.parsed {
            Some(snapshot) => Ok((snapshot.incidents.to_vec(), Watched::default())),
            None if self.kind == FileKind::Memory => Ok(Default::default()),
            None => self.with_recording(|recording| Ok((recording.incidents()?, recording.watched()?))),
        }
    }

    /// Such as `the recording /var/lib/fabrictop/fabric.rec`, each once.
    pub fn describe_all(files: &[Self]) -> Vec<String> {
        let mut sources = Vec::new();
        for file in files {
            let path = Text::from(file.path.display().to_string());
            sources.push(match file.kind {
                FileKind::Memory => "the memory of this user's runs".to_owned(),
                FileKind::Recording if file.is_partial => format!("the recording {path}, of a part of the fabric"),
                FileKind::Recording => format!("the recording {path}"),
                _ => format!("the file {path}"),
            });
        }
        sources.sort();
        sources.dedup();
        sources
    }

    /// Of a recording, the readings around a job's time.
    pub fn bounds(&self, time: JobTime) -> Result<Bounds, FileError> {
        self.with_recording(|recording| recording.bounds(time))
    }

    fn with_recording<T>(&self, read: impl FnOnce(&Recording) -> Result<T, RecordingError>) -> Result<T, FileError> {
        Recording::open(&self.path).and_then(|recording| read(&recording)).map_err(|fault| fault.in_file(&self.path))
    }

    fn remembered_moment(&self) -> Result<Snapshot, FileError> {
        let (look, saved) = self.read()?;
        let mut observed = Observation { topology: look.topology, ..unread(&self.path) };
        observed.taken.wall = look.taken;
        // Its findings rest on the rises between readings, unlike those of a dump.
        observed.sweep_count = 2;
        observed.readings = look.counters.unwrap_or_default();
        observed.origin.device = "the memory".into();
        observed.origin.simulated = self.subnet.simulated;
        let mut incidents = saved.incidents();
        incidents.retain(|incident| incident.closed.is_some());
        let (findings, incidents, logbook) = (saved.findings().into(), incidents.into(), saved.logbook);
        Ok(Snapshot { observed, viewpoint: Viewpoint::Past, findings, incidents, logbook, ..Snapshot::default() })
    }
}

/// A moment without nodes or readings, dated by the last change of a file.
fn unread(path: &Path) -> Observation {
    let modified = path.metadata().and_then(|file| file.modified()).ok();
    let wall = modified.and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_default();
    Observation {
        taken: Now { wall, ..Now::default() },
        origin: Origin { device: "ibnetdiscover".into(), read_only: true, ..Origin::default() },
        phase: Phase::Polling,
        sweep_count: 1,
        ..Observation::default()
    }
}

/// Whether a text that is no good topology was meant as one, so that the parser's complaint will help.
fn resembles_cabling(text: &str) -> bool {
    const FIRST_WORDS: [&str; 9] = ["switch", "ca", "hca", "rt", "sw", "vendid", "switchguid", "caguid", "guid"];
    text.lines().any(|line| {
        let first = line.trim_start().split([' ', '\t', '=']).next().unwrap_or_default();
        first.starts_with('[') || FIRST_WORDS.iter().any(|word| word.eq_ignore_ascii_case(first))
    })
}
