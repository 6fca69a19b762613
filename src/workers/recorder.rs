//! Hands snapshots to a thread that writes the recording, so that no disk can delay polling.

use std::{
    collections::VecDeque,
    mem,
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use super::Sidecar;
use crate::{
    fabric::{Event, EventKind, Moment, Now, Phase, Severity, Snapshot, units},
    formats::FileError,
    store::recording::{RecordingError, Writer},
};

/// Each holds a copy of the counters. Beyond this many, a newer snapshot takes the last one's place.
const WAITING_SNAPSHOTS: usize = 4;
/// Some tens of megabytes. Beyond this many, newer events are counted and left out.
const WAITING_EVENTS: usize = 100_000;
/// This host's adapters move even where no sweep does.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// A slow disk is reported at most this often.
const REPORT_EVERY: Duration = Duration::from_secs(60);
/// How long quitting waits for a disk that hangs.
const LAST_WRITE: Duration = Duration::from_secs(5);

/// Finishes its file when it is dropped.
pub struct Recorder {
    progress: Progress,
    handed_over: Option<Fingerprint>,
    /// The events that no snapshot has carried yet.
    events: Vec<Event>,
    skipped_sweeps: u64,
    reported: Option<Moment>,
}

/// Tells how a [`Recorder`] fares after a collector has taken it.
#[derive(Clone)]
pub struct Progress(Arc<Shared>);

struct Shared {
    path: PathBuf,
    desk: Mutex<Desk>,
    changed: Condvar,
}

#[derive(Default)]
struct Desk {
    snapshots: VecDeque<(Arc<Snapshot>, Vec<Event>)>,
    /// Those in `snapshots`, and those that the writer has not stored yet.
    waiting_events: usize,
    lost_events: usize,
    writing: bool,
    closing: bool,
    closed: bool,
    refusal: Option<String>,
    news: Vec<(Severity, String)>,
}

/// What makes a snapshot worth a frame of its own, events apart.
#[derive(Clone, Copy)]
struct Fingerprint {
    taken: Moment,
    state: (u64, u64, Phase),
}

impl Recorder {
    /// Refuses a second writer, a newer format and a file that is no recording. Whether the file is of this fabric
    /// is known only after discovery: see [`Progress::refusal`].
    pub fn start(path: &Path, limit_bytes: u64) -> Result<Self, FileError> {
        let writer = Writer::open(path, limit_bytes).map_err(|fault| fault.in_file(path))?;
        let progress =
            Progress(Arc::new(Shared { path: path.to_owned(), desk: Mutex::default(), changed: Condvar::new() }));
        let shared = progress.0.clone();
        let work = move || {
            shared.write_all(writer);
            shared.desk().closed = true;
            shared.changed.notify_all();
        };
        thread::Builder::new()
            .name("recorder".into())
            .spawn(work)
            .map_err(|cause| FileError::unreadable(path, cause))?;
        Ok(Self { progress, handed_over: None, events: Vec::new(), skipped_sweeps: 0, reported: None })
    }

    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    fn is_due(&self, now: Fingerprint, snapshot: &Snapshot) -> bool {
        match (snapshot.phase, self.handed_over) {
            (Phase::Discovering, _) => false,
            (Phase::Polling, _) if snapshot.sweep_count == 0 => false,
            (_, None) => true,
            (_, Some(last)) => {
                last.state != now.state || !self.events.is_empty() || now.taken.since(last.taken) >= LONGEST_PAUSE
            }
        }
    }
}

impl Sidecar for Recorder {
    fn before_publish(&mut self, now: Now, _snapshot: &mut Snapshot, events: &mut Vec<Event>) -> bool {
        let mut desk = self.progress.0.desk();
        let mut news = mem::take(&mut desk.news);
        let quiet = self.reported.is_none_or(|reported| now.moment.since(reported) >= REPORT_EVERY);
        if quiet && (self.skipped_sweeps > 0 || desk.lost_events > 0) {
            let text = format!(
                "The disk cannot keep up with the recording to {}: {} merged into later ones, {} left out",
                self.progress.0.path.display(),
                units::plural(mem::take(&mut self.skipped_sweeps) as usize, "sweep"),
                units::plural(mem::take(&mut desk.lost_events), "event"),
            );
            news.push((Severity::Warning, text));
            self.reported = Some(now.moment);
        }
        events.extend(
            news.into_iter().map(|(severity, text)| Event::new(now.wall, severity, EventKind::Monitor, None, text)),
        );
        false
    }

    fn refusal(&mut self) -> Option<String> {
        self.progress.refusal().map(|refusal| refusal.to_string())
    }

    fn published(&mut self, snapshot: &Arc<Snapshot>, events: &[Event]) {
        let mut desk = self.progress.0.desk();
        if desk.closed {
            return;
        }
        let taken = events.len().min(WAITING_EVENTS.saturating_sub(desk.waiting_events));
        self.events.extend_from_slice(&events[..taken]);
        desk.waiting_events += taken;
        desk.lost_events += events.len() - taken;

        let state = (snapshot.sweep_count, snapshot.topology.revision(), snapshot.phase);
        let fingerprint = Fingerprint { taken: snapshot.taken.moment, state };
        if !self.is_due(fingerprint, snapshot) {
            return;
        }
        self.handed_over = Some(fingerprint);
        if desk.snapshots.len() < WAITING_SNAPSHOTS {
            desk.snapshots.push_back((snapshot.clone(), mem::take(&mut self.events)));
        } else if let Some((last, events)) = desk.snapshots.back_mut() {
            self.skipped_sweeps += snapshot.sweep_count.saturating_sub(last.sweep_count);
            *last = snapshot.clone();
            events.append(&mut self.events);
        }
        self.progress.0.changed.notify_all();
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let shared = &self.progress.0;
        shared.desk().closing = true;
        shared.changed.notify_all();
        drop(shared.changed.wait_timeout_while(shared.desk(), LAST_WRITE, |desk| !desk.closed));
    }
}

impl Progress {
    /// Set if the file turns out to hold another fabric. It is untouched, and the program should end with this.
    pub fn refusal(&self) -> Option<FileError> {
        let fault = self.0.desk().refusal.clone()?;
        Some(FileError::content(&self.0.path, fault))
    }

    /// Blocks until all that was handed over has been dealt with. In virtual time any disk is too slow otherwise.
    pub fn catch_up(&self) {
        let behind = |desk: &mut Desk| !desk.closed && (desk.writing || !desk.snapshots.is_empty());
        drop(self.0.changed.wait_while(self.0.desk(), behind));
    }
}

impl Shared {
    fn desk(&self) -> MutexGuard<'_, Desk> {
        self.desk.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next(&self) -> Option<(Arc<Snapshot>, Vec<Event>, bool)> {
        self.desk().writing = false;
        self.changed.notify_all();
        let idle = |desk: &mut Desk| desk.snapshots.is_empty() && !desk.closing;
        let mut desk = self.changed.wait_while(self.desk(), idle).unwrap_or_else(PoisonError::into_inner);
        let (snapshot, events) = desk.snapshots.pop_front()?;
        desk.writing = true;
        Some((snapshot, events, desk.closing))
    }

    fn write_all(&self, mut writer: Writer) {
        let path = self.path.display();
        let (mut events, mut failed) = (Vec::new(), None::<Moment>);
        while let Some((snapshot, more, closing)) = self.next() {
            events.extend(more);
            let now = snapshot.taken.moment;
            if !closing && failed.is_some_and(|failed| now.since(failed) < RETRY_AFTER) {
                continue;
            }
            let unstored = events.len();
            let outcome = writer.append(&snapshot, &mut events);
            let mut desk = self.desk();
            desk.waiting_events = (desk.waiting_events + events.len()).saturating_sub(unstored);
            match outcome {
                Ok(()) if failed.is_some() => {
                    failed = None;
                    desk.news.push((Severity::Info, format!("Recording to {path} has resumed, after a gap")));
                }
                Ok(()) => {}
                Err(refusal @ RecordingError::OtherFabric(_)) => {
                    desk.refusal = Some(refusal.to_string());
                    return;
                }
                Err(_) if failed.is_some() => failed = Some(now),
                Err(fault) => {
                    failed = Some(now);
                    let text =
                        format!("Cannot record to {path}: {fault}. Polling goes on, and recording is tried again");
                    desk.news.push((Severity::Warning, text));
                }
            }
        }
    }
}
