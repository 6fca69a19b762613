//! The one driver of health. It keeps a live snapshot's findings, mutes, repairs and verification up to date, and judges
//! moments from files.

mod mutes_file;

use std::{cmp::Reverse, collections::BTreeMap, mem, sync::Arc, time::Duration};

use rustc_hash::FxHashSet;

use self::mutes_file::MutesFile;
use super::{Replies, Request, Warnings};
use crate::{
    fabric::{Counts, Event, FindingId, Look, PortId, Rise},
    formats::FileError,
    health::{
        Finding, Health, Incident, LinkWatch, OwnHost, Saved, Snapshot, Thresholds, Trait, mute_of,
        verification::Verification,
    },
    store::mutes::{Change, Marks, MuteFiles},
    transport::Clock,
    units,
};

#[derive(Default)]
pub struct Diagnosis {
    health: Health,
    findings: Arc<Vec<Finding>>,
    counts_of_findings: Arc<BTreeMap<PortId, Counts>>,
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
    /// Its mutes and repairs last for this run only, unless it is told to [follow a file](Self::follow_mutes).
    pub fn new(thresholds: Thresholds) -> Self {
        Self { health: Health::new(thresholds), changed: true, ..Self::default() }
    }

    pub fn follow_mutes(&mut self, files: MuteFiles, clock: &Clock, warnings: Warnings) -> Result<(), FileError> {
        self.marks = self.mutes_file.insert(MutesFile::open(files, clock, warnings)?).take_marks();
        self.on_marks_changed();
        Ok(())
    }

    /// Judges a moment from a file, by its baseline and its plan if it has them. The findings that it was stored with
    /// stay, but for those that came from the baseline or the plan of its own day.
    pub fn judge_stored(mut self, snapshot: &mut Snapshot, marks: Marks) {
        let mut findings = snapshot.findings.to_vec();
        findings.retain(|finding| !finding.kind.is(Trait::Compared));
        let mut incidents = snapshot.incidents.to_vec();
        if snapshot.baseline.as_ref().is_some_and(|baseline| baseline.counters.is_some()) {
            // The stored rises count from the start of the run that stored them.
            for port in snapshot.observed.topology.counted_ports() {
                snapshot.observed.readings[port].risen = Counts::default();
            }
        }
        self.marks = marks;
        // A later repair does not change what was wrong at that moment.
        self.marks.repairs.retain(|record| record.repair.time <= snapshot.taken.wall);
        self.on_marks_changed();
        let logbook = snapshot.logbook.clone();
        self.update(snapshot, &[], &mut Vec::new());
        snapshot.logbook = logbook;
        let stored: FxHashSet<_> = findings.iter().map(|finding| finding.id.clone()).collect();
        findings.extend(snapshot.findings.iter().filter(|finding| !stored.contains(&finding.id)).cloned());
        findings.sort_by_key(|finding| Reverse(finding.severity));
        snapshot.findings = Arc::new(findings);
        let stored: FxHashSet<_> = incidents.iter().map(|incident| incident.finding.id.clone()).collect();
        incidents.splice(..0, snapshot.incidents.iter().filter(|new| !stored.contains(&new.finding.id)).cloned());
        snapshot.incidents = Arc::new(incidents);
        snapshot.unmatched_mutes = Arc::default();
        Self::mute_stored(snapshot, &self.marks);
    }

    /// Adds today's mutes to those that the findings of a moment from a file were stored with.
    pub fn mute_stored(snapshot: &mut Snapshot, marks: &Marks) {
        let (mutes, then) = (marks.mutes_on(&snapshot.topology), snapshot.taken.wall);
        for findings in [&mut snapshot.findings, &mut snapshot.findings_between] {
            for finding in Arc::make_mut(findings).iter_mut().filter(|finding| finding.mute.is_none()) {
                finding.mute = mute_of(&finding.id, finding.severity, &mutes, then).cloned();
            }
        }
    }

    /// Judges a stored moment as a run would have that carried on from `earlier`, and gives what that run would leave.
    pub fn judge_after(&self, snapshot: &mut Snapshot, saved: Saved, earlier: Arc<Look>) -> Saved {
        let mut then = Self { marks: self.marks.clone(), ..Self::new(self.health.thresholds().clone()) };
        then.marks.repairs.retain(|record| record.repair.time <= snapshot.taken.wall);
        snapshot.earlier = Some(earlier.clone());
        then.start_over(Some((saved, earlier)));
        then.update(snapshot, &[], &mut Vec::new());
        then.save().as_stored()
    }

    pub fn keeps_incidents_for(&self) -> Duration {
        self.health.thresholds().keep_incidents
    }

    /// Whether someone has muted an incident, or has repaired its link since it began.
    pub fn is_dealt_with(&self, Incident { finding, .. }: &Incident, snapshot: &Snapshot) -> bool {
        let repairs = self.marks.repairs.iter().filter(|record| record.repair.time >= finding.first_seen);
        let mut repaired = repairs.flat_map(|record| &record.repair.ends);
        repaired.any(|end| finding.ends.contains(&end.port.into()))
            || mute_of(&finding.id, finding.severity, &self.marks.mutes_on(&snapshot.topology), snapshot.taken.wall)
                .is_some()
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
        if let Some(marks) = self.mutes_file.as_mut().and_then(MutesFile::take_news) {
            self.marks = marks;
            self.on_marks_changed();
        }
        self.lift_mutes_of_replaced(snapshot);
        if let Some(baseline) = snapshot.baseline.clone()
            && baseline.counters.is_some()
        {
            baseline.extend_rises(snapshot, &self.counted);
            let (topology, counters) = (snapshot.topology.clone(), Some(snapshot.readings.clone()));
            self.counted = Look { topology, counters, ..Look::default() };
        }
        if let Some((watch, _)) = &mut self.link_watch {
            let verification = watch.observe(snapshot, events, self.health.thresholds());
            self.on_verification(verification, snapshot);
        }
        let mutes = self.marks.mutes_on(&snapshot.topology);
        let assessed = self.health.observe(snapshot, rises, events, &mutes);
        if mem::take(&mut self.changed) || assessed {
            let findings = self.health.findings(snapshot, &mutes);
            if findings != *self.findings {
                self.findings = Arc::new(findings);
            }
            self.counts_of_findings = Arc::new(self.health.counts_of_findings());
            self.unmatched_mutes = Arc::new(self.marks.unmatched(&self.findings, snapshot.taken.wall));
        }
        self.has_news_due = self.health.has_news_due(snapshot.taken.moment);
        snapshot.findings = self.findings.clone();
        snapshot.counts_of_findings = self.counts_of_findings.clone();
        snapshot.unmatched_mutes = self.unmatched_mutes.clone();
        snapshot.incidents = self.health.incidents();
        snapshot.logbook = self.health.logbook();
        snapshot.work_areas = self.health.work_areas();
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
        self.changed || self.has_news_due || self.mutes_file.as_ref().is_some_and(MutesFile::has_news)
    }

    /// A new module is a repair, which lifts the mutes of its link as any other does.
    fn lift_mutes_of_replaced(&mut self, snapshot: &Snapshot) {
        for repair in self.health.replacements() {
            for id in self.marks.lift_mutes(repair, repair.time) {
                self.changed = true;
                if let Some(file) = &mut self.mutes_file {
                    file.unmute(id, snapshot.taken.wall);
                }
            }
        }
    }

    fn on_marks_changed(&mut self) {
        self.health.set_repairs(self.marks.repairs.iter().map(|record| record.repair.clone()).collect());
        self.health.set_windows(&self.marks.windows);
        self.changed = true;
    }

    fn mark(&mut self, change: Result<Change, String>, snapshot: &Snapshot, replies: &Replies) {
        match (change, &mut self.mutes_file) {
            (Err(refusal), _) => replies.send(Err(refusal)),
            (Ok(change), Some(file)) => file.change(change, snapshot.taken.wall, replies.clone()),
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
        Request::Mute { id, reason, lasting } => {
            let up_to = snapshot.findings.iter().find(|finding| finding.id == id).map(|finding| finding.severity);
            Ok(Change::mute(id, up_to, reason, lasting, snapshot.taken.wall))
        }
        Request::OpenWindow { nodes, reason, lasting } => {
            Change::window(nodes, reason, lasting, snapshot.taken.wall, snapshot)
                .map_err(|fault| format!("No window was opened: {fault}"))
        }
        Request::EndWindow(nodes) => Ok(Change::EndWindow(nodes)),
        Request::Unmute(id) => Ok(Change::Unmute(id)),
        Request::Repaired(port) => Change::repair(snapshot, port),
        _ => Err("That is neither a mute nor a repair".into()),
    }
}
