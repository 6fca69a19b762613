//! Starts a run from all that is known of its subnet, and leaves what it learns for the next run.

mod accounts;
mod chronicle;
mod keeper;
mod knowledge;
mod last_looks;
mod sources;

use std::{path::PathBuf, sync::Arc, time::Duration};

pub use accounts::LiveLook;
pub use chronicle::Chronicle;
use jiff::Timestamp;
pub use last_looks::LastLooks;
pub use sources::Sources;

use self::{
    keeper::Keeper,
    knowledge::{Judge, Knowledge},
};
use super::{Warnings, diagnosis::Diagnosis};
use crate::{
    background::{LAST_WORK, Pending, Worker},
    fabric::{Boot, FindingId, Look, Moment, Phase, RunLog, Severity, SubnetId},
    formats::FileError,
    health::{Incident, Saved, Snapshot},
    store::{FileKind, LookFile},
    transport::Clock,
};

/// A run that is killed loses at most this much.
const SAVE_EVERY: Duration = Duration::from_secs(60);
/// A change of findings is saved sooner, for a `check` that runs beside the dashboard.
const SAVE_NEWS_EVERY: Duration = Duration::from_secs(5);

pub struct Memory {
    sources: Sources,
    files: Vec<LookFile>,
    stage: Stage,
    /// The files that `earlier` was merged from.
    used: Vec<PathBuf>,
    earlier: Option<Arc<Look>>,
    /// What this run adds to the log of the user's runs.
    runs: RunLog,
    /// When the run began, by the clock as it then stood.
    began: Timestamp,
    /// `None` for a run that leaves no memory.
    keeper: Option<Worker<Keeper>>,
    saving: Option<Pending<Result<(), FileError>>>,
    /// The latest assessment.
    latest: Option<(Snapshot, Saved)>,
    has_unsaved: bool,
    /// When a look was last saved, and its findings.
    last_save: Option<(Moment, Vec<(FindingId, Severity)>)>,
    warnings: Warnings,
    /// Only the first trouble with the files is told, since later ones mostly follow from it.
    has_warned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// No switch has been found yet.
    Unknown,
    /// The files were chosen by the first switches, so that their findings are on screen early.
    Guessed,
    /// They were chosen by the whole of the first discovery.
    Settled,
}

impl Memory {
    /// Fails only for a file that `--resume` names.
    pub fn open(sources: Sources, clock: &Clock, warnings: Warnings) -> Result<Self, FileError> {
        let (files, faults) = sources.find()?;
        let keeper = sources.folder.clone().map(|folder| {
            let mut keeper = Keeper::new(sources.clone(), folder);
            keeper.known_dates = files.iter().map(|file| file.taken).collect();
            Worker::new(keeper, clock)
        });
        let mut memory = Self {
            sources,
            files,
            stage: Stage::Unknown,
            used: Vec::new(),
            earlier: None,
            runs: RunLog { reported: Some(Vec::new()), ..RunLog::default() },
            began: clock.now().wall_at(Moment::START),
            keeper,
            saving: None,
            latest: None,
            has_unsaved: false,
            last_save: None,
            warnings,
            has_warned: false,
        };
        memory.warn_of_reading(&faults);
        Ok(memory)
    }

    /// That of the recordings, if the run is to go by it.
    pub fn keep_lost(&self) -> Option<Duration> {
        if self.sources.gives_keep_lost { self.files.iter().filter_map(|file| file.keep_lost).max() } else { None }
    }

    /// Call it with each snapshot before it is judged. True when it has just settled on the earlier look, or on none.
    pub(super) fn recall(&mut self, snapshot: &mut Snapshot, diagnosis: &mut Diagnosis) -> Result<bool, FileError> {
        let stage = match self.stage {
            Stage::Unknown | Stage::Guessed if snapshot.phase != Phase::Discovering => Stage::Settled,
            Stage::Unknown if snapshot.topology.nodes().any(|(_, node)| node.is_switch()) => Stage::Guessed,
            unchanged => unchanged,
        };
        let has_moved_on = std::mem::replace(&mut self.stage, stage) != stage;
        let now = snapshot.taken.wall;
        if has_moved_on {
            let subnet = self.sources.subnet_id(&snapshot.topology, &snapshot.origin);
            if snapshot.phase == Phase::Polling {
                self.check_named(&subnet)?;
            }
            self.resume(&subnet, snapshot, diagnosis);
        }
        snapshot.earlier = self.earlier.clone();
        let has_settled = has_moved_on && stage == Stage::Settled;
        if has_settled && let Some(earlier) = &self.earlier {
            match earlier.was_ahead_by {
                Some(_) => self.warnings.warn(earlier.describe(now)),
                None => self.warnings.note(Severity::Info, earlier.describe(now)),
            }
        }
        Ok(has_settled)
    }

    /// Call it with each snapshot that was judged, and the diagnosis that came of it.
    pub(super) fn note(&mut self, snapshot: &Snapshot, diagnosis: &Diagnosis) {
        // With our own link down there is nothing new to remember.
        if self.keeper.is_none() || snapshot.phase != Phase::Polling {
            return;
        }
        self.latest = Some((snapshot.clone(), diagnosis.save()));
        self.has_unsaved = true;
        if snapshot.scope.is_none() && !self.sources.of_few_links {
            self.runs.watched.add(snapshot.taken.wall, snapshot.sweep_period());
        }
        let findings: Vec<_> = snapshot.findings.iter().map(|finding| (finding.id.clone(), finding.severity)).collect();
        let now = snapshot.taken.moment;
        let is_due = self.last_save.as_ref().is_none_or(|(then, earlier)| {
            now.since(*then) >= if findings == *earlier { SAVE_EVERY } else { SAVE_NEWS_EVERY }
        });
        if let Some(Err(fault)) = Pending::take_if_done(&mut self.saving) {
            self.warn(format!("This look is not remembered: {fault}"));
        }
        if is_due && self.saving.is_none() {
            self.last_save = Some((now, findings));
            self.begin_saving();
        }
    }

    /// For a `check` of the whole fabric: the critical incidents that no such check of this user has told of. From
    /// the next save on they count as told.
    pub(super) fn take_unreported(&mut self, snapshot: &Snapshot, diagnosis: &Diagnosis) -> Vec<Incident> {
        if snapshot.phase != Phase::Polling {
            return Vec::new();
        }
        let mut critical = diagnosis.save().incidents();
        critical.retain(|incident| incident.finding.severity == Severity::Critical);
        self.runs.reported = Some(critical.iter().map(|it| (it.finding.id.clone(), it.finding.first_seen)).collect());
        self.has_unsaved = true;
        let reported = self.earlier.iter().flat_map(|earlier| earlier.runs.reported.iter().flatten());
        // Another observer may have seen a spell begin earlier than the check did that told of it.
        let was_reported = |incident: &Incident| {
            let start = incident.finding.first_seen;
            let mut starts = reported.clone().filter(|(id, _)| *id == incident.finding.id).map(|&(_, told)| told);
            starts.any(|told| told == start || told > start && incident.lasted_until(told))
        };
        critical.retain(|incident| incident.closed.is_some() && !was_reported(incident));
        critical
    }

    /// Saves the latest look now, and waits for that.
    pub(super) fn finish(&mut self) {
        self.begin_saving();
        match self.saving.take().map(|saving| saving.wait_for(LAST_WORK)) {
            Some(None) => self.warn("This look is not remembered: the state folder does not answer".into()),
            Some(Some(Err(fault))) => self.warn(format!("This look is not remembered: {fault}")),
            Some(Some(Ok(()))) | None => {}
        }
    }

    fn check_named(&mut self, subnet: &SubnetId) -> Result<(), FileError> {
        let named = self.files.iter().find(|file| self.sources.named.as_ref() == Some(&file.path));
        let Some(named) = named else { return Ok(()) };
        let Some(difference) = named.subnet.difference_from(subnet) else { return Ok(()) };
        let fault = FileError::content(&named.path, format_args!("it is of another fabric ({difference})"));
        if self.sources.must_use_named {
            return Err(fault);
        }
        self.warn_of_reading(&[fault]);
        Ok(())
    }

    /// The one place that chooses what a run carries on from.
    fn resume(&mut self, subnet: &SubnetId, snapshot: &Snapshot, diagnosis: &mut Diagnosis) {
        let fitting: Vec<_> = self.files.iter().filter(|file| file.subnet.matches(subnet)).cloned().collect();
        let paths: Vec<_> = fitting.iter().map(|file| file.path.clone()).collect();
        if std::mem::replace(&mut self.used, paths) == self.used {
            return;
        }
        let mut faults = Vec::new();
        let judge = Judge { diagnosis, host_rule: snapshot.hosts.rule() };
        let known =
            Knowledge::gather(&fitting, snapshot.taken.wall, self.sources.boot.as_ref(), Some(judge), &mut faults);
        self.warn_of_reading(&faults);
        let resumed = known.map(|Knowledge { mut look, mut saved }| {
            look.recording = fitting.into_iter().find(|file| file.kind == FileKind::Recording).map(|file| file.path);
            if !self.sources.compares_cabling && !self.sources.of_own_host {
                // Without their plan or baseline, this run could see these neither hold nor end.
                saved.drop_comparisons();
            }
            // To a user who has never checked, what others saw end before is no news.
            look.runs.reported.get_or_insert_with(|| {
                let ended = saved.incidents().into_iter().filter(|incident| incident.closed.is_some());
                ended.map(|incident| (incident.finding.id, incident.finding.first_seen)).collect()
            });
            (saved, Arc::new(look))
        });
        self.earlier = resumed.as_ref().map(|(_, look)| look.clone());
        diagnosis.start_over(resumed);
    }

    fn begin_saving(&mut self) {
        let (Some(keeper), Some((snapshot, saved))) = (&mut self.keeper, &self.latest) else { return };
        if !std::mem::take(&mut self.has_unsaved) {
            return;
        }
        let (snapshot, saved, mut runs) = (snapshot.clone(), saved.clone(), self.runs.clone());
        // The look is dated by the clock as it now stands, which may have been set during the run.
        let step = snapshot.taken.wall_at(Moment::START).duration_since(self.began);
        let stepped = |boot: Boot| Some(Boot { time: boot.time.checked_add(step).ok()?, ..boot });
        runs.boot = self.sources.boot.clone().and_then(stepped);
        let is_of_few_links = self.sources.of_few_links;
        self.saving = Some(keeper.run(move |keeper| {
            let mut look = Look { runs, ..Look::of(&snapshot) };
            if is_of_few_links {
                leave_out_first_readings(&mut look, snapshot.earlier.as_deref());
            }
            keeper.save(&snapshot, look, saved)
        }));
    }

    fn warn_of_reading(&mut self, faults: &[FileError]) {
        if let Some(fault) = faults.first() {
            self.warn(format!("An earlier look is left out: {fault}"));
        }
    }

    fn warn(&mut self, text: String) {
        if !std::mem::replace(&mut self.has_warned, true) {
            self.warnings.warn(text);
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.begin_saving();
    }
}

/// A look at a few links does not name their old totals, and so leaves the first look at them to a run that does.
fn leave_out_first_readings(look: &mut Look, earlier: Option<&Look>) {
    let Some(readings) = &mut look.counters else { return };
    for (port, _) in look.topology.slots() {
        if !earlier.is_some_and(|earlier| earlier.has_counters_of(look.topology.id(port))) {
            readings[port] = Default::default();
        }
    }
}
