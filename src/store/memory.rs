//! The memory: a file for each subnet, with the last look at it. docs/architecture.md describes the format.

mod runs;

use std::{
    cmp::Reverse,
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use jiff::Timestamp;
use nix::fcntl::OFlag;
use serde::{Deserialize, Serialize};

use super::kept;
use super::recording::{
    RecordingError,
    packing::{pack, unpack},
    state::{State, StoredChanges},
    traffic,
};
use crate::{
    fabric::{Look, PortIndex, Readings, SubnetId},
    formats::{FileError, check_size},
    health::Saved,
    wire::Guid,
};

pub const FORMAT: u32 = 1;
const MAGIC: &str = "fabrictop memory ";
const EXTENSION: &str = "memory";
const DRAFT_PREFIX: &str = ".draft-";
/// Several times what 200,000 ports take with errors on every one.
const SIZE_LIMIT: u64 = 256 << 20;
/// A host with a subnet for each rail has eight or nine.
const MOST_SUBNETS: usize = 16;
/// A draft that is this old was left by a run that was killed.
const DRAFT_LIFE: Duration = Duration::from_hours(1);

const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// These types are the file format. Each part is packed on its own, so that choosing needs only the first.
#[derive(Serialize, Deserialize)]
struct StoredHead {
    taken: Timestamp,
    simulated: bool,
    switches: Vec<Guid>,
    others: Vec<Guid>,
}

#[derive(Serialize, Deserialize)]
struct Body {
    state: StoredChanges,
    /// For each port, how long before `taken` it was read.
    ages_ms: Vec<u64>,
    /// A column for each traffic counter. Their fall tells of a reboot.
    /// Their number comes first, as before any list. As an array they cannot be claimed to be millions.
    traffic: (usize, [Vec<u64>; traffic::ORDER.len()]),
    diagnosis: String,
}

/// When a file's look was taken, and of which subnet.
pub struct Head {
    pub taken: Timestamp,
    pub subnet: SubnetId,
}

/// The files of a folder, each with its head or with what is wrong with it.
pub fn list(folder: &Path) -> Vec<(PathBuf, Result<Head, FileError>)> {
    entries(folder).filter(|path| is_memory(path)).map(|path| (path.clone(), read_head(&path))).collect()
}

/// Takes nothing out of a pipe.
pub(super) fn starts_as_memory(path: &Path) -> bool {
    path.is_file() && read_start(path, MAGIC.len() as u64).is_ok_and(|start| start == MAGIC.as_bytes())
}

pub(super) fn read_head(path: &Path) -> Result<Head, FileError> {
    let Parts { head, .. } = parts(path)?;
    let StoredHead { taken, simulated, switches, others } = unpack(&head).map_err(|_| damaged(path))?;
    Ok(Head { taken, subnet: SubnetId { simulated, switches, others } })
}

/// The name of a subnet's first file.
pub fn path_for(folder: &Path, subnet: &SubnetId) -> PathBuf {
    let guid = subnet.switches.iter().min().or(subnet.others.iter().min()).copied().unwrap_or_default();
    folder.join(format!("{guid}.{EXTENSION}"))
}

pub fn read(path: &Path) -> Result<(Look, Saved), FileError> {
    restore(&parts(path)?).map_err(|_| damaged(path))
}

fn restore(Parts { head, body, runs }: &Parts) -> Result<(Look, Saved), RecordingError> {
    let StoredHead { taken, .. } = unpack(head)?;
    let body: Body = unpack(body)?;
    let mut state = State::default();
    state.apply(body.state)?;
    let topology = state.topology()?;
    let mut readings = state.readings();
    for (counter, column) in traffic::ORDER.into_iter().zip(body.traffic.1) {
        for ((port, _), total) in topology.slots().zip(column) {
            readings[port].totals.set(counter, total);
        }
    }
    let read_at = |age| taken.checked_sub(Duration::from_millis(age)).unwrap_or(taken);
    let mut look = Look {
        taken,
        topology,
        counters: Some(readings),
        read_at: body.ages_ms.into_iter().map(read_at).collect(),
        ..Look::default()
    };
    if let Some(runs) = runs {
        runs::restore(runs, &mut look)?;
    }
    let diagnosis = serde_json::from_slice(body.diagnosis.as_bytes()).map_err(RecordingError::damaged)?;
    Ok((look, diagnosis))
}

/// Keeps other runs from saving between a run's reading of a file and its writing. Where that cannot be had, as on
/// some NFS mounts, or takes too long, the two may overlap and the later one's look stays.
pub fn lock(folder: &Path) -> Option<File> {
    let folder = File::options().read(true).custom_flags(OFlag::O_DIRECTORY.bits()).open(folder).ok()?;
    let started = Instant::now();
    while matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) && started.elapsed() < LOCK_PATIENCE {
        std::thread::sleep(Duration::from_millis(5));
    }
    Some(folder)
}

/// The file is replaced whole or not at all. It is not synced, since its checksums would tell of a power cut, and all that is lost then is one look.
pub fn write(path: &Path, subnet: SubnetId, look: &Look, diagnosis: &Saved) -> Result<(), FileError> {
    let Some(readings) = &look.counters else { return Ok(()) };
    if let Some(format) = newer_format(path) {
        return Err(other_format(path, format));
    }
    let SubnetId { simulated, switches, others } = subnet;
    let bytes = encode(StoredHead { taken: look.taken, simulated, switches, others }, look, readings, diagnosis);
    let bytes = bytes.map_err(|fault| FileError::content(path, fault))?;
    check_size(path, bytes.len() as u64, SIZE_LIMIT)?;
    replace(path, &bytes).map_err(|cause| FileError::unreadable(path, cause))?;
    tidy(folder_of(path));
    Ok(())
}

fn encode(head: StoredHead, look: &Look, readings: &Readings, diagnosis: &Saved) -> io::Result<Vec<u8>> {
    let ports = || look.topology.slots().map(|(port, _)| port);
    let total = |counter, port: PortIndex| readings[port].totals.get(counter);
    let age_ms = |time: &Timestamp| u64::try_from(head.taken.duration_since(*time).as_millis()).unwrap_or(0);
    let body = Body {
        state: State::default().update(&look.topology, readings),
        ages_ms: look.read_at.iter().map(age_ms).collect(),
        traffic: (
            traffic::ORDER.len(),
            traffic::ORDER.map(|counter| ports().map(|port| total(counter, port)).collect()),
        ),
        diagnosis: serde_json::to_string(diagnosis)?,
    };
    let [head, body, runs] = [pack(&head), pack(&body), runs::encode(look)].map(|part| part.map_err(io::Error::other));
    let parts = (head?, body?, runs?);
    postcard::to_extend(&parts, format!("{MAGIC}{FORMAT}\n").into_bytes()).map_err(io::Error::other)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

/// Whole or not at all.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = kept::create_folder(folder_of(path))?;
    let mut draft = tempfile::Builder::new();
    let mut draft = draft.prefix(DRAFT_PREFIX).permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
    draft.as_file_mut().write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}

/// Removes abandoned drafts, damaged files, and the subnets that were looked at longest ago.
fn tidy(folder: &Path) {
    let is_abandoned = |path: &PathBuf| {
        let modified = path.metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::now());
        let is_draft = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DRAFT_PREFIX));
        is_draft && modified.elapsed().is_ok_and(|age| age > DRAFT_LIFE)
    };
    let mut unwanted: Vec<_> = entries(folder).filter(is_abandoned).collect();
    let mut sound = Vec::new();
    for (path, head) in list(folder) {
        match head {
            Ok(head) => sound.push((Reverse(head.taken), path)),
            Err(FileError::Content { .. }) if newer_format(&path).is_none() => unwanted.push(path),
            Err(_) => {}
        }
    }
    sound.sort();
    unwanted.extend(sound.into_iter().skip(MOST_SUBNETS).map(|(_, path)| path));
    for path in unwanted {
        _ = fs::remove_file(path);
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_memory(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION) && path.is_file()
}

/// Each is still packed.
struct Parts {
    head: Vec<u8>,
    body: Vec<u8>,
    runs: Option<Vec<u8>>,
}

fn parts(path: &Path) -> Result<Parts, FileError> {
    let bytes = read_start(path, SIZE_LIMIT).map_err(|cause| FileError::unreadable(path, cause))?;
    match split_format(&bytes) {
        Some((1..=FORMAT, rest)) => {
            let ((head, body), rest) = postcard::take_from_bytes(rest).map_err(|_| damaged(path))?;
            let runs =
                if rest.is_empty() { None } else { Some(postcard::from_bytes(rest).map_err(|_| damaged(path))?) };
            Ok(Parts { head, body, runs })
        }
        Some((format @ 1.., _)) => Err(other_format(path, format)),
        _ => Err(damaged(path)),
    }
}

fn read_start(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    kept::open(path, File::options().read(true))?.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The number in the first line, and what follows that line.
fn split_format(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let rest = bytes.strip_prefix(MAGIC.as_bytes())?;
    let end = rest.iter().position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&rest[..end]).ok()?.parse().ok()?, &rest[end + 1..]))
}

fn newer_format(path: &Path) -> Option<u32> {
    if !is_memory(path) {
        return None;
    }
    let (format, _) = split_format(&read_start(path, 64).ok()?)?;
    (format > FORMAT).then_some(format)
}

fn other_format(path: &Path, format: u32) -> FileError {
    FileError::content(path, format_args!("it is in format {format}, and this fabrictop reads format {FORMAT}"))
}

fn damaged(path: &Path) -> FileError {
    FileError::content(path, "it is damaged")
}
