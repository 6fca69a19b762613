//! A position in a recording, and how each seek moves it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;

use super::when::local;
use crate::{
    fabric::hosts::HostRule,
    health::{Snapshot, Timeline},
    store::recording::{Frame, Rebuilder, Recording, RecordingError},
    workers::{Reply, Seek},
};

pub struct Player {
    path: PathBuf,
    rule: HostRule,
    rebuilder: Rebuilder,
    /// `None` is the end.
    position: Option<Frame>,
    /// The frame that was last rebuilt, and the recording's last frame at the time.
    shown: Option<(Frame, Frame)>,
}

/// Where a seek leads, and what to say about it.
type Landing = (Frame, Option<Result<String, String>>);

impl Player {
    pub fn new(path: &Path, rule: HostRule) -> Self {
        Self { path: path.to_owned(), rebuilder: Rebuilder::new(rule.clone()), rule, position: None, shown: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn open(&self) -> Result<Recording, RecordingError> {
        Recording::open(&self.path)
    }

    pub fn reply(&self, fault: RecordingError) -> Reply {
        Reply::new(Err(fault.in_file(&self.path).to_string()))
    }

    /// Returns to the end, wherever that will be at the next seek, and frees what was rebuilt.
    pub fn return_to_end(&mut self) {
        *self = Self::new(&self.path, self.rule.clone());
    }

    /// Only finds the frame, which costs next to nothing.
    pub fn seek(&mut self, recording: &Recording, seek: Seek) -> Result<Option<Reply>, RecordingError> {
        let from = match self.position {
            Some(frame) if recording.holds(frame)? => frame,
            Some(frame) => recording.at(frame.time)?.unwrap_or(recording.first),
            None => recording.last,
        };
        let (frame, remark) = match seek {
            Seek::Live => (recording.last, None),
            Seek::Sweeps(sweeps) => match recording.sweeps_from(from, sweeps)? {
                Some(frame) => (frame, None),
                None => edge(recording, sweeps > 0),
            },
            Seek::To(time) => at(recording, time)?,
            Seek::Opening(first_seen) => match recording.opening(first_seen)? {
                Some(frame) => (frame, None),
                None => at(recording, first_seen)?,
            },
            Seek::By(step) => {
                let limit = if step.is_positive() { Timestamp::MAX } else { Timestamp::MIN };
                match at(recording, from.time.checked_add(step).unwrap_or(limit))? {
                    (frame, _) if frame == from && step.is_positive() => {
                        recording.next(from)?.map_or_else(|| edge(recording, true), |next| (next, None))
                    }
                    landing => landing,
                }
            }
            Seek::NextFinding => finding(recording, from, true)?,
            Seek::PreviousFinding => finding(recording, from, false)?,
        };
        self.position = Some(frame);
        Ok(remark.map(Reply::new))
    }

    pub fn snapshot(&mut self, recording: &Recording) -> Result<Snapshot, RecordingError> {
        let frame = self.position.unwrap_or(recording.last);
        let mut snapshot = self.rebuilder.snapshot(recording, frame)?;
        snapshot.origin.read_only = true;
        self.shown = Some((frame, recording.last));
        Ok(snapshot)
    }

    /// Brings a snapshot that this player made to its position, and its timeline up to date. True if it changed.
    pub fn update(&mut self, recording: &Recording, snapshot: &mut Snapshot) -> Result<bool, RecordingError> {
        match self.shown.filter(|&(frame, _)| Some(frame) == self.position) {
            Some((_, last)) if last == recording.last => return Ok(false),
            Some((frame, _)) => {
                let traffic_step = snapshot.timeline.as_ref().and_then(|timeline| timeline.traffic_step);
                snapshot.timeline = Some(Arc::new(Timeline { traffic_step, ..recording.timeline()? }));
                self.shown = Some((frame, recording.last));
            }
            None => *snapshot = self.snapshot(recording)?,
        }
        Ok(true)
    }
}

fn edge(recording: &Recording, later: bool) -> Landing {
    let (frame, verb) = if later { (recording.last, "ends") } else { (recording.first, "starts") };
    (frame, Some(Ok(format!("The recording {verb} at {}", local(frame.time)))))
}

fn at(recording: &Recording, time: Timestamp) -> Result<Landing, RecordingError> {
    let Some(frame) = recording.at(time)? else { return Ok(edge(recording, false)) };
    if recording.is_ambiguous(time)? {
        let text = "The clock was set back during the recording, so this time may also stand for another moment; \
                    step by sweeps to reach it";
        return Ok((frame, Some(Ok(text.into()))));
    }
    if time.as_millisecond() == frame.time.as_millisecond() {
        return Ok((frame, None));
    }
    if frame == recording.last {
        return Ok(edge(recording, true));
    }
    let gap = recording.gap_after(frame)?;
    Ok((frame, gap.map(|end| Ok(format!("Nothing was recorded from {} to {}", local(frame.time), local(end.time))))))
}

fn finding(recording: &Recording, from: Frame, later: bool) -> Result<Landing, RecordingError> {
    Ok(match recording.finding_from(from, later)? {
        Some((frame, text)) => (frame, Some(Ok(format!("Opened here: {text}")))),
        None => (from, Some(Err(format!("No finding opened {} this", if later { "after" } else { "before" })))),
    })
}
