//! One moment of a file: the one that was asked for, judged as far as the options want.

use std::{path::Path, sync::Arc};

use jiff::{Timestamp, tz::TimeZone};

use super::{
    options::Options,
    player::Player,
    when::{self, When},
};
use crate::{
    fabric::{Origin, hosts::Hosts},
    formats::{FileError, plan},
    health::{Snapshot, Viewpoint, plan::PlanMatch},
    store::{
        FileKind, LookFile,
        mutes::Marks,
        recording::{self, Recording},
    },
    workers::{Reply, Seek, diagnosis::Diagnosis, inputs::plan_matcher::left_out_warnings},
};

pub struct Opened {
    pub snapshot: Snapshot,
    /// What to tell the user if the moment is not at the time that was asked for.
    pub remark: Option<Reply>,
    /// `None` for a file of one moment, and for a moment that was judged anew.
    pub player: Option<Player>,
}

impl Opened {
    pub fn of(path: &Path, options: &Options) -> Result<Self, FileError> {
        let file = LookFile::open(path)?;
        let mut opened = match file.kind {
            FileKind::Recording => Self::of_recording(path, options)?,
            _ => Self { snapshot: only_moment(&file, options)?, remark: None, player: None },
        };
        if !file.kind.holds_findings() || options.baseline.is_some() || !options.plans.is_empty() {
            judge(&mut opened.snapshot, options)?;
            opened.player = None;
        } else if options.applies_mutes {
            let marks = read_marks(&opened.snapshot.origin, options)?;
            Diagnosis::mute_stored(&mut opened.snapshot, &marks);
        }
        Ok(opened)
    }

    fn of_recording(path: &Path, options: &Options) -> Result<Self, FileError> {
        let is_following = options.at.is_none() && recording::is_being_written(path);
        let recording = Recording::open(path).map_err(|fault| fault.in_file(path))?;
        let seek = match options.at {
            Some(when) => {
                Seek::To(resolve(when, &recording, options).map_err(|fault| FileError::content(path, fault))?)
            }
            None => Seek::Live,
        };
        let mut player = Player::new(path, options.host_rule.clone());
        let remark = player.seek(&recording, seek).map_err(|fault| fault.in_file(path))?;
        let mut snapshot = player.snapshot(&recording).map_err(|fault| fault.in_file(path))?;
        snapshot.viewpoint = if is_following { Viewpoint::Following } else { Viewpoint::Past };
        Ok(Self { snapshot, remark, player: Some(player) })
    }
}

fn resolve(when: When, recording: &Recording, options: &Options) -> Result<Timestamp, String> {
    let (start, end) = (recording.first.time, recording.last.time);
    let time = when.resolve(start, end, &options.clock.now().wall.to_zoned_datetime(TimeZone::system()));
    if time >= start {
        return Ok(time);
    }
    let [time, start, end] = [time, start, end].map(when::local);
    Err(format!("{time} is before the recording, which runs from {start} to {end}"))
}

fn only_moment(file: &LookFile, options: &Options) -> Result<Snapshot, FileError> {
    if options.at.is_some() {
        return Err(FileError::content(&file.path, "it is no recording, and holds one moment only; leave out --at"));
    }
    let mut snapshot = file.last_moment()?;
    snapshot.hosts = Arc::new(Hosts::new(&snapshot.topology, &options.host_rule));
    Ok(snapshot)
}

fn judge(snapshot: &mut Snapshot, options: &Options) -> Result<(), FileError> {
    if let Some(path) = &options.baseline {
        snapshot.baseline = Some(Arc::new(LookFile::open(path)?.baseline(snapshot.origin.simulated)?));
    }
    if !options.plans.is_empty() {
        let plan = PlanMatch::new(Arc::new(plan::read(&options.plans)?), &snapshot.topology, &snapshot.hosts);
        for warning in left_out_warnings(&plan) {
            options.warnings.warn(warning);
        }
        snapshot.set_plan(Arc::new(plan));
    }
    let marks = read_marks(&snapshot.origin, options)?;
    Diagnosis::new(options.thresholds.clone()).judge_stored(snapshot, marks);
    snapshot.viewpoint = Viewpoint::Past;
    snapshot.timeline = None;
    // A file of a part of the fabric says nothing about the rest.
    if let Some(scope) = snapshot.scope.clone() {
        *snapshot = snapshot.within(scope);
    }
    Ok(())
}

/// A broken home must not keep anyone from a file, so only a mutes file that the user named is an error.
fn read_marks(origin: &Origin, options: &Options) -> Result<Marks, FileError> {
    let Some(files) = options.mute_files(origin) else { return Ok(Marks::default()) };
    match files.read() {
        Err(fault) if !options.are_mutes_named => {
            options.warnings.warn(format!("Stored mutes are left out: {fault}"));
            Ok(Marks::default())
        }
        read => read,
    }
}
