//! What is known of one subnet, merged from every file that has a look at it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::{
    fabric::{
        Boot, Counts, Look,
        hosts::{HostRule, Hosts},
    },
    formats::FileError,
    health::{Saved, Trait, verdict::UnjudgedRises},
    store::{FileKind, LookFile},
    workers::diagnosis::Diagnosis,
};

/// Hosts that share a home disagree by less, and a recording grows by less while a run starts.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone)]
pub struct Knowledge {
    pub look: Look,
    pub saved: Saved,
}

/// What it takes to judge a stored moment as this run would.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub diagnosis: &'a Diagnosis,
    pub host_rule: &'a HostRule,
}

impl Knowledge {
    pub fn read(file: &LookFile) -> Result<Self, FileError> {
        let (look, saved) = file.read()?;
        Ok(Self { look, saved })
    }

    /// `files` are all of one subnet. With a `judge`, what rose before a recording began is judged too. The files that
    /// cannot be read are left out, and their faults are added to `faults`.
    pub fn gather(
        files: &[LookFile],
        now: Timestamp,
        boot: Option<&Boot>,
        judge: Option<Judge>,
        faults: &mut Vec<FileError>,
    ) -> Option<Self> {
        let (memories, others): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.kind == FileKind::Memory);
        let mut sources: Vec<(&LookFile, Self)> = Vec::new();
        let mut taken_in = Vec::new();
        for file in memories.into_iter().chain(others) {
            if sources.iter().any(|(_, known)| known.look.runs.taken_in.contains(&file.taken)) {
                taken_in.push(file.taken);
                continue;
            }
            match Self::read(file) {
                Ok(known) => sources.push((file, known)),
                Err(fault) => faults.push(fault),
            }
        }
        // Files that all date from before a step of our clock are merged by the old time, and dated anew afterwards.
        let step = boot.map(|boot| follow_step_of_own_clock(&mut sources, boot)).unwrap_or_default();
        let now = now.checked_sub(step).unwrap_or(now);
        taken_in.extend(sources.iter().filter(|(file, _)| file.kind != FileKind::Memory).map(|(file, _)| file.taken));
        put_in_order(&mut sources, now, faults);

        if let Some(judge) = judge
            && let [recordings @ .., (newest, memory)] = &mut sources[..]
            && newest.kind == FileKind::Memory
        {
            for (file, _) in recordings {
                if let Err(fault) = memory.bridge_old_readings_to(file, judge) {
                    faults.push(fault);
                }
            }
        }
        let own = sources.iter().position(|(file, _)| file.kind == FileKind::Memory);
        let overtaken = own.filter(|&at| at + 1 < sources.len()).map(|at| sources[at].1.look.clone());
        let mut sources = sources.into_iter();
        let (_, mut merged) = sources.next()?;
        for (file, newer) in sources {
            if let Some(judge) = judge {
                match merged.bridged_to(file, now, judge) {
                    Ok(bridged) => merged = bridged.unwrap_or(merged),
                    Err(fault) => faults.push(fault),
                }
                // The other observer's incidents no longer reach back that far, so the end of these would be missed.
                if newer.look.taken.duration_since(merged.look.taken).unsigned_abs()
                    > judge.diagnosis.keeps_incidents_for()
                {
                    merged.saved.retain_open(|finding| !finding.kind.is(Trait::Counted));
                }
            }
            merged = newer.merge(merged);
        }
        if overtaken.is_some() {
            merged.keep_unnamed_rises(overtaken.as_ref(), false);
        }
        if is_ahead(merged.look.taken, now) {
            merged.follow_clock_back(now, now);
        }
        merged.shift(step);
        merged.look.runs.taken_in = taken_in;
        Some(merged)
    }

    pub fn merge(mut self, older: Self) -> Self {
        self.look.topology.add_known_losses(&older.look.topology);
        self.look.fill_from(&older.look);
        Self { look: self.look, saved: self.saved.merge(older.saved) }
    }

    /// Notes what rose since `earlier` without becoming a finding, so that the next `check` names it. `is_own` says
    /// that the readings are this run's, whose increases count from that look on.
    pub fn keep_unnamed_rises(&mut self, earlier: Option<&Look>, is_own: bool) {
        let (findings, incidents) = (self.saved.findings(), self.saved.incidents());
        let rises = UnjudgedRises::new(earlier, findings.iter(), incidents.iter());
        let Look { topology, counters: Some(readings), runs, .. } = &mut self.look else { return };
        runs.unnamed.clear();
        let nothing = Counts::default();
        for (port, _) in topology.slots() {
            let reading = &readings[port];
            let counts = rises.at(topology, port, reading, if is_own { &reading.risen } else { &nothing });
            if counts.has_rare() {
                runs.unnamed.insert(topology.id(port), counts);
            }
        }
    }

    /// A recorder that began after this look took what it found for granted. This judges its first reading as a run
    /// that had carried on from this look would have. `None` if there is no such gap.
    fn bridged_to(&self, file: &LookFile, now: Timestamp, judge: Judge) -> Result<Option<Self>, FileError> {
        let Some(mut first) = file.first_moment_after(self.look.taken)? else { return Ok(None) };
        // A look with a wrong date may have the later totals.
        if self.look.runs.clock_set_back.is_some() && !self.look.has_counted_less_than(&first) {
            return Ok(None);
        }
        // What has gone is dated by this run, which is the first to tell of it.
        first.topology.add_lost(&self.look.topology, now);
        first.hosts = Arc::new(Hosts::new(&first.topology, judge.host_rule));
        let saved = judge.diagnosis.judge_after(&mut first, self.saved.clone(), Arc::new(self.look.clone()));
        let mut look = Look::of(&first);
        look.fill_from(&self.look);
        Ok(Some(Self { look, saved }))
    }

    /// A look at a part of the fabric can be dated after a recording, although it last read the rest before that began.
    /// The recording's readings of those ports are then kept, so what rose up to its first is judged here.
    fn bridge_old_readings_to(&mut self, file: &LookFile, judge: Judge) -> Result<(), FileError> {
        let Some(&oldest) = self.look.read_at.iter().min() else { return Ok(()) };
        let Some(mut first) = file.first_moment_after(oldest)? else { return Ok(()) };
        let mut old = Look { taken: oldest, ..self.look.clone() };
        let Some(readings) = &mut old.counters else { return Ok(()) };
        for ((port, _), &read_at) in old.topology.slots().zip(&old.read_at) {
            if read_at >= first.taken.wall {
                readings[port] = Default::default();
            }
        }
        first.hosts = Arc::new(Hosts::new(&first.topology, judge.host_rule));
        let mut found = judge.diagnosis.judge_after(&mut first, Saved::default(), Arc::new(old));
        found.retain_open(|finding| finding.kind.is(Trait::Counted));
        self.saved = std::mem::take(&mut self.saved).merge(found);
        Ok(())
    }

    /// A run takes in every recording that it finds, so one that took in none may have come before `file` began.
    /// If its date is doubted, or its counters are the lower, it is dated so.
    fn place_before_start_of(&mut self, file: &LookFile, is_doubted: bool) -> Result<(), FileError> {
        if !self.look.runs.taken_in.is_empty() {
            return Ok(());
        }
        let Some(first) = file.first_moment_after(Timestamp::MIN)? else { return Ok(()) };
        if is_doubted || first.taken.wall <= self.look.taken && self.look.has_counted_less_than(&first) {
            self.shift(just_before(first.taken.wall).duration_since(self.look.taken));
            self.look.runs.clock_set_back = None;
        }
        Ok(())
    }

    /// Dates a look that is ahead of `now` at `taken` instead. All that it knows keeps its age.
    fn follow_clock_back(&mut self, taken: Timestamp, now: Timestamp) {
        let ahead = self.look.taken.duration_since(now);
        let runs = &mut self.look.runs;
        runs.clock_set_back = Some(runs.clock_set_back.unwrap_or_default().saturating_add(ahead));
        self.look.was_ahead_by = Some(ahead);
        self.shift(taken.duration_since(self.look.taken));
    }

    /// If a clock was set back and has since gained at least as much, that is taken to be its correction. So no time
    /// is counted that has not passed.
    fn follow_clock_forward(&mut self, now: Timestamp) {
        let elapsed = now.duration_since(self.look.taken);
        if let Some(step) = self.look.runs.clock_set_back.take_if(|step| elapsed >= *step - CLOCK_TOLERANCE) {
            self.shift(step.min(elapsed));
        }
    }

    fn shift(&mut self, step: SignedDuration) {
        self.look.shift(step);
        self.saved.shift(step);
    }
}

/// Sorts the looks, oldest first, and dates those anew whose clock was wrong.
fn put_in_order(sources: &mut [(&LookFile, Knowledge)], now: Timestamp, faults: &mut Vec<FileError>) {
    let files: Vec<_> = sources.iter().map(|(file, known)| (*file, known.look.taken)).collect();
    let in_time = files.iter().filter(|(file, taken)| file.kind != FileKind::Memory && !is_ahead(*taken, now));
    let newest_in_time = in_time.max_by_key(|(_, taken)| taken);
    for (own_file, known) in sources.iter_mut() {
        known.follow_clock_forward(now);
        // Of two looks, the one whose date agrees with our clock is believed.
        if let Some(&(file, end)) = newest_in_time
            && is_ahead(known.look.taken, now)
        {
            known.follow_clock_back(just_before(end), now);
            faults.extend(known.place_before_start_of(file, true).err());
        } else if own_file.kind == FileKind::Memory {
            for (file, _) in files.iter().filter(|(file, _)| file.kind == FileKind::Recording) {
                faults.extend(known.place_before_start_of(file, false).err());
            }
        }
    }
    sources.sort_by_key(|(_, known)| known.look.taken);
}

/// The memory knows when this host booted, and so how far its clock has been set since. Those hours have not passed.
/// Gives that step if every file dates from before it. Otherwise it dates the memory anew, and gives zero.
fn follow_step_of_own_clock(sources: &mut [(&LookFile, Knowledge)], boot: &Boot) -> SignedDuration {
    let Some(((_, memory), others)) = sources.split_first_mut() else { return SignedDuration::ZERO };
    let step = match &memory.look.runs.boot {
        Some(then) if then.id == boot.id => boot.time.duration_since(then.time),
        _ => SignedDuration::ZERO,
    };
    if step.abs() <= CLOCK_TOLERANCE {
        return SignedDuration::ZERO;
    }
    memory.look.runs.clock_set_back = None;
    memory.look.was_ahead_by = Some(-step);
    let is_from_before = |other: &Knowledge| other.look.taken.duration_since(memory.look.taken) < step;
    if step.is_positive() && others.iter().all(|(_, other)| is_from_before(other)) {
        return step;
    }
    memory.shift(step);
    SignedDuration::ZERO
}

fn just_before(time: Timestamp) -> Timestamp {
    time.checked_sub(SignedDuration::from_millis(1)).unwrap_or(time)
}

fn is_ahead(taken: Timestamp, now: Timestamp) -> bool {
    taken.duration_since(now) > CLOCK_TOLERANCE
}
