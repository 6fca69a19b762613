//! Keeps a live snapshot's findings, mutes, repairs and verification up to date.

mod mutes_file;

use std::{mem, sync::Arc, time::Duration};

use self::mutes_file::MutesFile;
use super::{Replies, Request};
use crate::{
    fabric::{Event, EventKind, FindingId, Look, PortId, Rise, Severity},
    formats::FileError,
    health::{Finding, Health, LinkWatch, OwnHost, Saved, Snapshot, Thresholds, verification::Verification},
    store::mutes::{Change, Marks, MuteFiles},
    units,
};

pub struct Diagnosis {
    health: Health,
    findings: Arc<Vec<Finding>>,
    mutes_file: Option<MutesFile>,
    marks: Marks,
    unmatched_mutes: Arc<Vec<FindingId>>,
    /// Whether a request, the mutes file or the memory has changed something that is not published yet.
    changed: bool,
    has_news_due: bool,
    /// The readings of the last update, with their rises since the baseline.
    counted: Look,
    /// The link that is being verified, and who asked for that.
    link_watch: Option<(LinkWatch, Replies)>,
    verification: Option<Arc<Verification>>,
}

impl Diagnosis {
    /// With no file, mutes and repairs last for this run only.
    pub fn new(thresholds: Thresholds, mutes: Option<MuteFiles>) -> Result<Self, FileError> {
        let mutes_file = mutes.map(MutesFile::open).transpose()?;
        let mut diagnosis = Self {
            health: Health::new(thresholds),
            findings: Arc::default(),
            marks: mutes_file.as_ref().map(|file| file.marks.borrow().clone()).unwrap_or_default(),
            mutes_file,
            unmatched_mutes: Arc::default(),
            changed: false,
            has_news_due: false,
            counted: Look::default(),
            link_watch: None,
            verification: None,
        };
        diagnosis.on_marks_changed();
        Ok(diagnosis)
    }

    /// Forgets all evidence, and carries on from an earlier look if there is one.
    pub fn start_over(&mut self, earlier: Option<(Saved, Arc<Look>)>) {
        self.health = Health::new(self.health.thresholds().clone());
        if let Some((saved, baseline)) = earlier {
            self.health.resume(saved, baseline);
        }
        self.on_marks_changed();
    }

    /// Call it after any [`Self::start_over`].
    pub fn confine_to(&mut self, host: OwnHost) {
        self.health.confine_to(host);
    }

    /// It matches the counters of the snapshot for which `update` last returned true.
    pub fn save(&self) -> Saved {
        self.health.save()
    }

    /// Call it before each publication, with the rises and events since the last call. True if they were judged.
    pub fn update(&mut self, snapshot: &mut Snapshot, rises: &[Rise], events: &mut Vec<Event>) -> bool {
        self.follow_file(snapshot, events);
        if let Some(baseline) = snapshot.baseline.clone()
            && baseline.counters.is_some()
        {
            baseline.extend_rises(snapshot, &self.counted);
            self.counted = Look::of(snapshot);
        }
        if let Some((watch, _)) = &mut self.link_watch {
            let verification = watch.observe(snapshot, events, self.health.thresholds());
            self.on_verification(verification, snapshot);
        }
        let assessed = self.health.observe(snapshot, rises, events, &self.marks.mutes);
        if mem::take(&mut self.changed) || assessed {
            let findings = self.health.findings(snapshot, &self.marks.mutes);
            if findings != *self.findings {
                self.findings = Arc::new(findings);
            }
            self.unmatched_mutes = Arc::new(self.marks.unmatched(&self.findings, snapshot.taken.wall));
        }
        self.has_news_due = self.health.has_news_due(snapshot.taken.moment);
        snapshot.findings = self.findings.clone();
        snapshot.unmatched_mutes = self.unmatched_mutes.clone();
        snapshot.incidents = self.health.incidents();
        snapshot.verification = self.verification.clone();
        assessed
    }

    /// Takes the requests that are its own. Their effect shows at the next `update`.
    pub fn handle(&mut self, request: Request, snapshot: &Snapshot, replies: &Replies) {
        self.changed = true;
        match request {
            Request::Verify(Some((port, planned))) => self.begin_verifying(port, planned, snapshot, replies),
            Request::Verify(None) => self.end_verifying(snapshot),
            other => self.mark(requested_change(other, snapshot), snapshot, replies),
        }
    }

    /// Whether `update` may have news that no sweep or event brought.
    pub fn has_news(&self) -> bool {
        let file_changed = |file: &MutesFile| file.marks.has_changed().unwrap_or(false);
        self.changed || self.has_news_due || self.mutes_file.as_ref().is_some_and(file_changed)
    }

    fn follow_file(&mut self, snapshot: &Snapshot, events: &mut Vec<Event>) {
        let Some(file) = &mut self.mutes_file else { return };
        let trouble = |text| Event::new(snapshot.taken.wall, Severity::Warning, EventKind::Monitor, None, text);
        events.extend(file.troubles.try_iter().map(trouble));
        if file.marks.has_changed().unwrap_or(false) {
            self.marks = file.marks.borrow_and_update().clone();
            self.on_marks_changed();
        }
    }

    fn on_marks_changed(&mut self) {
        self.health.set_repairs(self.marks.repairs.iter().map(|record| record.repair.clone()).collect());
        self.changed = true;
    }

    fn mark(&mut self, change: Result<Change, String>, snapshot: &Snapshot, replies: &Replies) {
        match (change, &mut self.mutes_file) {
            (Err(refusal), _) => replies.send(Err(refusal)),
            (Ok(change), Some(file)) => file.change(change, snapshot.taken.wall, replies),
            (Ok(change), None) => {
                self.marks.apply(&change, snapshot.taken.wall);
                self.on_marks_changed();
                replies.send(Ok(format!("{}, in this run only", change.outcome())));
            }
        }
    }

    fn begin_verifying(&mut self, id: PortId, planned: Duration, snapshot: &Snapshot, replies: &Replies) {
        let Some(port) = snapshot.topology.port_index(id).filter(|&port| snapshot.topology[port].listed) else {
            return replies.send(Err("That port has no cable to verify".into()));
        };
        let mut watch = LinkWatch::new(snapshot, port, planned);
        let verification = watch.observe(snapshot, &[], self.health.thresholds());
        replies.send(Ok(format!("Watching {} for {}", verification.link, units::duration(planned))));
        self.link_watch = Some((watch, replies.clone()));
        self.on_verification(verification, snapshot);
    }

    fn end_verifying(&mut self, snapshot: &Snapshot) {
        if let (Some((_, replies)), Some(so_far)) = (&self.link_watch, &self.verification) {
            replies.send(Ok(format!("{}: {}", so_far.result, so_far.link)));
            self.on_verification(Verification { finished: true, ..Verification::clone(so_far) }, snapshot);
        }
    }

    fn on_verification(&mut self, verification: Verification, snapshot: &Snapshot) {
        if verification.finished
            && let Some((_, replies)) = self.link_watch.take()
            && verification.proves_repair()
        {
            self.mark(Change::repair(snapshot, verification.port), snapshot, &replies);
        }
        self.verification = Some(Arc::new(verification));
    }
}

/// The mute or the repair that the screen asks for while it shows `snapshot`.
pub fn requested_change(request: Request, snapshot: &Snapshot) -> Result<Change, String> {
    match request {
        Request::Mute { id, reason, lasting } => Ok(Change::mute(id, reason, lasting, snapshot.taken.wall)),
        Request::Unmute(id) => Ok(Change::Unmute(id)),
        Request::Repaired(port) => Change::repair(snapshot, port),
        _ => Err("That is neither a mute nor a repair".into()),
    }
}
