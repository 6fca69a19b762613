//! Hands snapshots to a thread that writes the recording, so that no disk can delay polling.

use std::{
    collections::VecDeque,
    mem,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use crate::{
    background::Worker,
    fabric::{Event, Moment, Phase, Severity},
    formats::FileError,
    health::{Saved, Snapshot},
    store::recording::{RecordingError, Writer},
    transport::Clock,
    units,
    workers::Warnings,
    workers::{Output, diagnosis::Diagnosis},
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

/// Finishes its file when it is dropped.
pub struct Recorder {
    path: PathBuf,
    backlog: Backlog,
    disk: Worker<Disk>,
    handed_over: Option<Stamp>,
    /// The events that no snapshot has carried yet.
    events: Vec<Event>,
    /// The diagnosis of the snapshot that is being published.
    diagnosis: Option<Saved>,
    skipped_sweeps: u64,
    lost_events: usize,
    reported: Option<Moment>,
    warnings: Warnings,
}

#[derive(Clone, Default)]
struct Backlog(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    snapshots: VecDeque<Entry>,
    /// The events in `snapshots`, and those that the writer has not stored yet.
    waiting_events: usize,
    is_closing: bool,
    /// Set if the file turns out to hold another fabric. The file is left untouched.
    refusal: Option<String>,
}

struct Entry {
    snapshot: Arc<Snapshot>,
    events: Vec<Event>,
    diagnosis: Option<Saved>,
}

/// The writing end.
struct Disk {
    path: PathBuf,
    writer: Writer,
    backlog: Backlog,
    unstored_events: Vec<Event>,
    /// The time of the last snapshot that could not be written.
    failed: Option<Moment>,
    warnings: Warnings,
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
    /// is known only after discovery: see [`Output::refusal`].
    pub fn start(path: &Path, limit_bytes: u64, clock: &Clock, warnings: Warnings) -> Result<Self, FileError> {
        let backlog = Backlog::default();
        let disk = Disk {
            path: path.to_owned(),
            writer: Writer::open(path, limit_bytes).map_err(|fault| fault.in_file(path))?,
            backlog: backlog.clone(),
            unstored_events: Vec::new(),
            failed: None,
            warnings: warnings.clone(),
        };
        Ok(Self {
            path: path.to_owned(),
            backlog,
            disk: Worker::new(disk, clock),
            handed_over: None,
            events: Vec::new(),
            diagnosis: None,
            skipped_sweeps: 0,
            lost_events: 0,
            reported: None,
            warnings,
        })
    }

    fn report_losses(&mut self, now: Moment) {
        let was_quiet = self.reported.is_none_or(|reported| now.since(reported) >= REPORT_EVERY);
        if was_quiet && (self.skipped_sweeps > 0 || self.lost_events > 0) {
            self.warnings.warn(format!(
                "The disk cannot keep up with the recording to {}: {} merged into later ones, {} left out",
                self.path.display(),
                units::plural(mem::take(&mut self.skipped_sweeps) as usize, "sweep"),
                units::plural(mem::take(&mut self.lost_events), "event"),
            ));
            self.reported = Some(now);
        }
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

impl Output for Recorder {
    fn refusal(&mut self) -> Option<String> {
        let fault = self.backlog.queue().refusal.clone()?;
        Some(FileError::content(&self.path, fault).to_string())
    }

    fn judged(&mut self, diagnosis: &Diagnosis) {
        let mut saved = diagnosis.save();
        // The writer takes the logbook from the snapshot, when it has changed.
        saved.logbook = Arc::default();
        self.diagnosis = Some(saved);
    }

    fn published(&mut self, snapshot: &Arc<Snapshot>, events: &[Event]) {
        let diagnosis = self.diagnosis.take();
        self.report_losses(snapshot.taken.moment);
        let mut queue = self.backlog.queue();
        let taken = events.len().min(WAITING_EVENTS.saturating_sub(queue.waiting_events));
        self.events.extend_from_slice(&events[..taken]);
        queue.waiting_events += taken;
        self.lost_events += events.len() - taken;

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
            drop(queue);
            self.disk.run(Disk::write_next);
        } else if let Some(last) = queue.snapshots.back_mut() {
            self.skipped_sweeps += snapshot.sweep_count.saturating_sub(last.snapshot.sweep_count);
            last.snapshot = snapshot.clone();
            last.diagnosis = diagnosis;
            last.events.append(&mut self.events);
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.backlog.queue().is_closing = true;
        // A worker that has had a job is waited for, and so is the closing of the file.
        self.disk.run(Disk::write_next);
    }
}

impl Backlog {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Disk {
    fn write_next(&mut self) {
        let mut queue = self.backlog.queue();
        let Some(Entry { snapshot, events, diagnosis }) = queue.snapshots.pop_front() else { return };
        self.unstored_events.extend(events);
        let now = snapshot.taken.moment;
        let is_resting = !queue.is_closing && self.failed.is_some_and(|failed| now.since(failed) < RETRY_AFTER);
        if is_resting || queue.refusal.is_some() {
            return;
        }
        drop(queue);

        let unstored = self.unstored_events.len();
        let diagnosis = diagnosis.and_then(|diagnosis| serde_json::to_vec(&diagnosis).ok());
        let outcome = self.writer.append_judged(&snapshot, &mut self.unstored_events, diagnosis.as_deref());
        let mut queue = self.backlog.queue();
        queue.waiting_events = (queue.waiting_events + self.unstored_events.len()).saturating_sub(unstored);
        drop(queue);

        let path = self.path.display();
        match outcome {
            Ok(()) => {
                if self.failed.take().is_some() {
                    self.warnings.note(Severity::Info, format!("Recording to {path} has resumed, after a gap"));
                }
            }
            Err(refusal @ RecordingError::OtherFabric(_)) => self.backlog.queue().refusal = Some(refusal.to_string()),
            Err(fault) => {
                if self.failed.replace(now).is_none() {
                    let text =
                        format!("Cannot record to {path}: {fault}. Polling goes on, and recording is tried again");
                    self.warnings.warn(text);
                }
            }
        }
    }
}
