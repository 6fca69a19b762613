//! Hands snapshots to a thread that writes the recording, so that no disk can delay polling.

use std::{
    collections::VecDeque,
    mem,
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use crate::{
    fabric::{Event, EventKind, Moment, Now, Phase, Severity},
    formats::FileError,
    health::{Saved, Snapshot},
    store::recording::{RecordingError, Writer},
    units,
    workers::{Sidecar, diagnosis::Diagnosis},
};

/// Each holds a copy of the counters. Beyond this many, a newer snapshot takes the last one's place.
const WAITING_SNAPSHOTS: usize = 4;
/// Some tens of megabytes. Beyond this many, newer events are counted and left out.
const WAITING_EVENTS: usize = 100_000;
/// The counters of this host's adapters change between sweeps too, however far apart those are.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// A slow disk is reported at most this often.
const REPORT_EVERY: Duration = Duration::from_secs(60);
/// How long quitting waits for a disk that hangs.
const LAST_WRITE: Duration = Duration::from_secs(5);

/// Finishes its file when it is dropped.
pub struct Recorder {
    backlog: Backlog,
    handed_over: Option<Stamp>,
    /// The events that no snapshot has carried yet.
    events: Vec<Event>,
    /// That of the snapshot that is being published.
    diagnosis: Option<Saved>,
    skipped_sweeps: u64,
    reported: Option<Moment>,
}

/// A [`Recorder`]'s queue, which can be waited for after a collector has taken the recorder.
#[derive(Clone)]
pub struct Backlog(Arc<Shared>);

struct Shared {
    path: PathBuf,
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    snapshots: VecDeque<Entry>,
    /// Those in `snapshots`, and those that the writer has not stored yet.
    waiting_events: usize,
    lost_events: usize,
    writing: bool,
    closing: bool,
    closed: bool,
    /// Set if the file turns out to hold another fabric. It is left untouched.
    refusal: Option<String>,
    news: Vec<(Severity, String)>,
}

struct Entry {
    snapshot: Arc<Snapshot>,
    events: Vec<Event>,
    diagnosis: Option<Saved>,
}

/// What makes a snapshot worth a frame of its own, events apart.
#[derive(Clone, Copy)]
struct Stamp {
    taken: Moment,
    /// The count of sweeps, the revision of the topology, and the phase.
    state: (u64, u64, Phase),
    muted_findings: usize,
}

impl Recorder {
    /// Refuses a second writer, a newer format and a file that is no recording. Whether the file is of this fabric
    /// is known only after discovery: see [`Sidecar::refusal`].
    pub fn start(path: &Path, limit_bytes: u64) -> Result<Self, FileError> {
        let writer = Writer::open(path, limit_bytes).map_err(|fault| fault.in_file(path))?;
        let backlog =
            Backlog(Arc::new(Shared { path: path.to_owned(), queue: Mutex::default(), changed: Condvar::new() }));
        let shared = backlog.0.clone();
        let work = move || {
            shared.write_all(writer);
            shared.queue().closed = true;
            shared.changed.notify_all();
        };
        thread::Builder::new()
            .name("recorder".into())
            .spawn(work)
            .map_err(|cause| FileError::unreadable(path, cause))?;
        Ok(Self { backlog, handed_over: None, events: Vec::new(), diagnosis: None, skipped_sweeps: 0, reported: None })
    }

    pub fn backlog(&self) -> Backlog {
        self.backlog.clone()
    }

    fn is_due(&self, now: Stamp, snapshot: &Snapshot) -> bool {
        match (snapshot.phase, self.handed_over) {
            (Phase::Discovering, _) => false,
            (Phase::Polling, _) if snapshot.sweep_count == 0 => false,
            (_, None) => true,
            (_, Some(last)) => {
                last.state != now.state
                    || last.muted_findings != now.muted_findings
                    || !self.events.is_empty()
                    || now.taken.since(last.taken) >= LONGEST_PAUSE
            }
        }
    }
}

impl Sidecar for Recorder {
    fn before_publish(&mut self, now: Now, _snapshot: &mut Snapshot, events: &mut Vec<Event>) -> bool {
        let mut queue = self.backlog.0.queue();
        let mut news = mem::take(&mut queue.news);
        let quiet = self.reported.is_none_or(|reported| now.moment.since(reported) >= REPORT_EVERY);
        if quiet && (self.skipped_sweeps > 0 || queue.lost_events > 0) {
            let text = format!(
                "The disk cannot keep up with the recording to {}: {} merged into later ones, {} left out",
                self.backlog.0.path.display(),
                units::plural(mem::take(&mut self.skipped_sweeps) as usize, "sweep"),
                units::plural(mem::take(&mut queue.lost_events), "event"),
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
        let fault = self.backlog.0.queue().refusal.clone()?;
        Some(FileError::content(&self.backlog.0.path, fault).to_string())
    }

    fn judged(&mut self, diagnosis: &Diagnosis) {
        self.diagnosis = Some(diagnosis.save());
    }

    fn published(&mut self, snapshot: &Arc<Snapshot>, events: &[Event]) {
        let diagnosis = self.diagnosis.take();
        let mut queue = self.backlog.0.queue();
        if queue.closed {
            return;
        }
        let taken = events.len().min(WAITING_EVENTS.saturating_sub(queue.waiting_events));
        self.events.extend_from_slice(&events[..taken]);
        queue.waiting_events += taken;
        queue.lost_events += events.len() - taken;

        let state = (snapshot.sweep_count, snapshot.topology.revision(), snapshot.phase);
        let muted_findings = snapshot.findings.iter().filter(|finding| finding.mute.is_some()).count();
        let stamp = Stamp { taken: snapshot.taken.moment, state, muted_findings };
        if !self.is_due(stamp, snapshot) {
            return;
        }
        self.handed_over = Some(stamp);
        if queue.snapshots.len() < WAITING_SNAPSHOTS {
            queue.snapshots.push_back(Entry {
                snapshot: snapshot.clone(),
                events: mem::take(&mut self.events),
                diagnosis,
            });
        } else if let Some(last) = queue.snapshots.back_mut() {
            self.skipped_sweeps += snapshot.sweep_count.saturating_sub(last.snapshot.sweep_count);
            last.snapshot = snapshot.clone();
            last.diagnosis = diagnosis;
            last.events.append(&mut self.events);
        }
        self.backlog.0.changed.notify_all();
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let shared = &self.backlog.0;
        shared.queue().closing = true;
        shared.changed.notify_all();
        drop(shared.changed.wait_timeout_while(shared.queue(), LAST_WRITE, |queue| !queue.closed));
    }
}

impl Backlog {
    /// Blocks until all that was handed over has been dealt with. In virtual time any disk is too slow otherwise.
    pub fn catch_up(&self) {
        let behind = |queue: &mut Queue| !queue.closed && (queue.writing || !queue.snapshots.is_empty());
        drop(self.0.changed.wait_while(self.0.queue(), behind));
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next(&self) -> Option<(Entry, bool)> {
        self.queue().writing = false;
        self.changed.notify_all();
        let idle = |queue: &mut Queue| queue.snapshots.is_empty() && !queue.closing;
        let mut queue = self.changed.wait_while(self.queue(), idle).unwrap_or_else(PoisonError::into_inner);
        let entry = queue.snapshots.pop_front()?;
        queue.writing = true;
        Some((entry, queue.closing))
    }

    fn write_all(&self, mut writer: Writer) {
        let path = self.path.display();
        let mut events = Vec::new();
        let mut failed: Option<Moment> = None;
        while let Some((Entry { snapshot, events: more, diagnosis }, closing)) = self.next() {
            events.extend(more);
            let now = snapshot.taken.moment;
            if !closing && failed.is_some_and(|failed| now.since(failed) < RETRY_AFTER) {
                continue;
            }
            let unstored = events.len();
            let diagnosis = diagnosis.and_then(|diagnosis| serde_json::to_vec(&diagnosis).ok());
            let outcome = writer.append_judged(&snapshot, &mut events, diagnosis.as_deref());
            let mut queue = self.queue();
            queue.waiting_events = (queue.waiting_events + events.len()).saturating_sub(unstored);
            match outcome {
                Ok(()) if failed.is_some() => {
                    failed = None;
                    queue.news.push((Severity::Info, format!("Recording to {path} has resumed, after a gap")));
                }
                Ok(()) => {}
                Err(refusal @ RecordingError::OtherFabric(_)) => {
                    queue.refusal = Some(refusal.to_string());
                    return;
                }
                Err(_) if failed.is_some() => failed = Some(now),
                Err(fault) => {
                    failed = Some(now);
                    let text =
                        format!("Cannot record to {path}: {fault}. Polling goes on, and recording is tried again");
                    queue.news.push((Severity::Warning, text));
                }
            }
        }
    }
}
