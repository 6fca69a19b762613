//! Starts a run from the last look at its subnet, and leaves a look for the next run.

mod incidents;
mod sources;

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use incidents::{Chronicle, history};
pub use sources::Sources;

use super::{
    CollectError,
    diagnosis::Diagnosis,
    worker::{Pending, Worker},
};
use crate::{
    fabric::{Event, EventKind, FindingId, Look, Moment, Observation, Phase, Severity, SubnetId},
    formats::FileError,
    health::{Saved, Snapshot},
    store::{FileKind, LookFile, memory},
    transport::Clock,
};

/// A run that is killed loses at most this much.
const SAVE_EVERY: Duration = Duration::from_secs(60);
/// A change of findings is saved sooner, for a `check` that runs beside the dashboard.
const SAVE_NEWS_EVERY: Duration = Duration::from_secs(5);
/// How long a command waits for a disk that hangs.
const LAST_SAVE: Duration = Duration::from_secs(5);

pub struct Memory {
    sources: Sources,
    /// Those that may yet be used, the best first.
    files: Vec<LookFile>,
    stage: Stage,
    /// The look that this run carries on from, and its file.
    used: Option<(PathBuf, Arc<Look>)>,
    disk: Worker<()>,
    saving: Option<Pending<()>>,
    /// The latest assessment, unless it has been saved.
    unsaved: Option<(Snapshot, Saved)>,
    /// When a look was last saved, and its findings.
    saved: Option<(Moment, Vec<(FindingId, Severity)>)>,
    /// The first thing that went wrong. Later ones are not told, since they mostly follow from it.
    warning: Arc<OnceLock<String>>,
    has_warned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// No switch has been found yet.
    Unknown,
    /// The look was chosen by the first switches, so that its findings are on screen early.
    Guessed,
    /// It was chosen by the whole of the first discovery.
    Settled,
}

impl Memory {
    /// Fails only for a file that `--resume` names.
    pub fn open(sources: Sources, clock: &Clock) -> Result<Self, FileError> {
        let found = sources.find()?;
        let memory = Self {
            sources,
            files: found.files,
            stage: Stage::Unknown,
            used: None,
            disk: Worker::new((), clock),
            saving: None,
            unsaved: None,
            saved: None,
            warning: Arc::default(),
            has_warned: false,
        };
        found.faults.iter().for_each(|fault| memory.warn_of_reading(fault));
        Ok(memory)
    }

    /// Call it with each snapshot before it is judged. True when it has settled on a look, or on none.
    pub(super) fn recall(
        &mut self,
        snapshot: &mut Snapshot,
        diagnosis: &mut Diagnosis,
        events: &mut Vec<Event>,
    ) -> Result<bool, CollectError> {
        let stage = match self.stage {
            Stage::Unknown | Stage::Guessed if snapshot.phase != Phase::Discovering => Stage::Settled,
            Stage::Unknown if snapshot.topology.nodes().any(|(_, node)| node.is_switch()) => Stage::Guessed,
            unchanged => unchanged,
        };
        let has_moved_on = std::mem::replace(&mut self.stage, stage) != stage;
        let has_settled = has_moved_on && stage == Stage::Settled;
        if has_moved_on {
            let subnet = self.sources.subnet_id(snapshot);
            if snapshot.phase == Phase::Polling {
                self.check_named(&subnet)?;
            }
            self.choose(&subnet, diagnosis);
        }
        snapshot.earlier = self.baseline();

        let now = snapshot.taken.wall;
        if has_settled && let Some(earlier) = &snapshot.earlier {
            events.push(Event::new(now, Severity::Info, EventKind::Monitor, None, earlier.describe(now)));
        }
        if let Some(warning) = self.take_warning() {
            events.push(Event::new(now, Severity::Warning, EventKind::Monitor, None, warning));
        }
        Ok(has_settled)
    }

    pub(super) fn baseline(&self) -> Option<Arc<Look>> {
        self.used.as_ref().map(|(_, look)| look.clone())
    }

    /// Call it with each snapshot that was judged, and the diagnosis that came of it.
    pub(super) fn note(&mut self, snapshot: &Snapshot, diagnosis: &Diagnosis) {
        // With our own link down there is nothing new to remember.
        if self.sources.folder.is_none() || snapshot.phase != Phase::Polling {
            return;
        }
        self.unsaved = Some((snapshot.clone(), diagnosis.save()));
        let findings: Vec<_> = snapshot.findings.iter().map(|finding| (finding.id.clone(), finding.severity)).collect();
        let now = snapshot.taken.moment;
        let is_due = self.saved.as_ref().is_none_or(|(then, earlier)| {
            now.since(*then) >= if findings == *earlier { SAVE_EVERY } else { SAVE_NEWS_EVERY }
        });
        Pending::take_if_done(&mut self.saving);
        if is_due && self.saving.is_none() {
            self.saved = Some((now, findings));
            self.begin_saving();
        }
    }

    /// Saves the latest look now, and gives this run's one warning unless an event already has.
    pub(super) fn finish(&mut self) -> Option<String> {
        self.begin_saving();
        if self.saving.take().is_some_and(|saving| saving.wait_for(LAST_SAVE).is_none()) {
            _ = self.warning.set("This look is not remembered: the state folder does not answer".into());
        }
        self.take_warning()
    }

    fn take_warning(&mut self) -> Option<String> {
        let warning = self.warning.get()?;
        let is_new = !std::mem::replace(&mut self.has_warned, true);
        is_new.then(|| warning.clone())
    }

    fn check_named(&self, subnet: &SubnetId) -> Result<(), CollectError> {
        let Some(named) = self.files.iter().find(|file| self.is_named(file)) else { return Ok(()) };
        let Some(difference) = named.subnet.difference_from(subnet) else { return Ok(()) };
        let fault = FileError::content(&named.path, format_args!("it is of another fabric ({difference})"));
        if self.sources.must_use_named {
            return Err(CollectError::Refused(fault.to_string()));
        }
        self.warn_of_reading(&fault);
        Ok(())
    }

    fn is_named(&self, file: &LookFile) -> bool {
        self.sources.named.as_ref() == Some(&file.path)
    }

    fn choose(&mut self, subnet: &SubnetId, diagnosis: &mut Diagnosis) {
        let fitting: Vec<_> = self.files.iter().filter(|file| file.subnet.matches(subnet)).cloned().collect();
        let recording = fitting.iter().find(|file| file.kind == FileKind::Recording).map(|file| file.path.clone());
        for file in fitting {
            if self.used.as_ref().is_some_and(|(path, _)| *path == file.path) {
                return;
            }
            match file.read() {
                Ok((look, saved)) => {
                    let look = Arc::new(Look { recording, ..look });
                    diagnosis.start_over(Some((saved, look.clone())));
                    self.used = Some((file.path, look));
                    return;
                }
                Err(fault) => {
                    self.warn_of_reading(&fault);
                    self.files.retain(|other| other.path != file.path);
                }
            }
        }
        if self.used.take().is_some() {
            diagnosis.start_over(None);
        }
    }

    fn begin_saving(&mut self) {
        let (Some(folder), Some((snapshot, diagnosis))) = (self.sources.folder.clone(), self.unsaved.take()) else {
            return;
        };
        let earlier = self.baseline();
        let (sources, warning) = (self.sources.clone(), self.warning.clone());
        self.saving = Some(self.disk.run(move |()| {
            let subnet = sources.subnet_id(&snapshot);
            let heads = memory::list(&folder).into_iter().filter_map(|(path, head)| Some((path, head.ok()?)));
            let path = match heads.filter(|(_, head)| head.subnet.matches(&subnet)).max_by_key(|(_, head)| head.taken) {
                Some((path, _)) => path,
                None => memory::path_for(&folder, &subnet),
            };
            let look = whole_look(&snapshot, earlier.as_deref());
            let subnet = sources.subnet_id(&Observation { topology: look.topology.clone(), ..snapshot.observed });
            if let Err(fault) = memory::write(&path, subnet, &look, &diagnosis) {
                _ = warning.set(format!("This look is not remembered: {fault}"));
            }
        }));
    }

    fn warn_of_reading(&self, fault: &FileError) {
        _ = self.warning.set(format!("An earlier look is left out: {fault}"));
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.begin_saving();
    }
}

/// What this run has seen, and from the look before it what this one did not see or read.
fn whole_look(snapshot: &Snapshot, earlier: Option<&Look>) -> Look {
    let mut look = Look::of(snapshot);
    let (Some(earlier), Some((taken, readings))) = (earlier, &mut look.counters) else { return look };
    look.topology.add_unseen(&earlier.topology);
    look.read_at.resize(look.topology.port_slots(), *taken);
    for (port, _) in look.topology.slots() {
        let id = look.topology.id(port);
        if readings[port].known.is_empty()
            && let Some((reading, time)) = earlier.reading(id).zip(earlier.read_at(id))
        {
            readings[port] = reading.clone();
            look.read_at[port.get()] = time;
        }
    }
    look
}
