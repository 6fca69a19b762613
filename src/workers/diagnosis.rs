//! Keeps a live snapshot's findings, mutes and verification up to date.

mod mutes_file;

use std::{path::PathBuf, sync::Arc, time::Duration};

use self::mutes_file::{Change, MutesFile};
use crate::{
    fabric::{
        Event, EventKind, Finding, Mute, PortId, Replies, Request, Rise, Severity, Snapshot, units,
        verification::Verification,
    },
    formats::FileError,
    health::{Health, LinkWatch, Thresholds},
    store::{self, mutes::Mutes},
};

pub struct Diagnosis {
    health: Health,
    findings: Arc<Vec<Finding>>,
    mutes_file: Option<MutesFile>,
    mutes: Mutes,
    /// Whether a request or the mutes file has changed something that is not published yet.
    changed: bool,
    gathering: bool,
    trial: Option<LinkWatch>,
    verification: Option<Arc<Verification>>,
}

impl Diagnosis {
    /// With no file, mutes last for this run only.
    pub fn new(thresholds: Thresholds, mutes: Option<PathBuf>) -> Result<Self, FileError> {
        let mutes_file = mutes.map(MutesFile::open).transpose()?;
        Ok(Self {
            health: Health::new(thresholds),
            findings: Arc::default(),
            mutes: mutes_file.as_ref().map(|file| file.mutes.borrow().clone()).unwrap_or_default(),
            mutes_file,
            changed: false,
            gathering: false,
            trial: None,
            verification: None,
        })
    }

    /// Call it before each publication, with the rises and events since the last call.
    pub fn update(&mut self, snapshot: &mut Snapshot, rises: &[Rise], events: &mut Vec<Event>) {
        if let Some(file) = &mut self.mutes_file {
            let latest = file.mutes.borrow_and_update();
            if latest.has_changed() {
                self.mutes = latest.clone();
                self.changed = true;
            }
            let trouble = |text| Event::new(snapshot.taken.wall, Severity::Warning, EventKind::Monitor, None, text);
            events.extend(file.troubles.try_iter().map(trouble));
        }
        if let Some(trial) = &mut self.trial {
            let verification = trial.observe(snapshot, events, self.health.thresholds());
            self.trial.take_if(|_| verification.finished);
            self.verification = Some(Arc::new(verification));
        }
        let assessed = self.health.observe(snapshot, rises, events, &self.mutes);
        if std::mem::take(&mut self.changed) || assessed {
            let findings = self.health.findings(snapshot, &self.mutes);
            if findings != *self.findings {
                self.findings = Arc::new(findings);
            }
        }
        self.gathering = self.health.has_news_due(snapshot.taken.moment);
        snapshot.findings = self.findings.clone();
        snapshot.incidents = self.health.incidents();
        snapshot.verification = self.verification.clone();
    }

    /// Takes the requests that are its own. Their effect shows at the next `update`.
    pub fn handle(&mut self, request: Request, snapshot: &Snapshot, replies: &Replies) {
        self.changed = true;
        let now = snapshot.taken.wall;
        match request {
            Request::Mute { id, reason, lasting } => {
                let until = lasting.and_then(|lasting| now.checked_add(lasting).ok());
                let mute = Some(Mute { reason, user: store::user_name(), since: now, until });
                let done = format!("Muted for {}", lasting.map_or("good".into(), units::duration));
                self.change_mute(Change { id, mute, now, done }, replies);
            }
            Request::Unmute(id) => {
                self.change_mute(Change { id, mute: None, now, done: "No longer muted".into() }, replies);
            }
            Request::Verify(Some((port, planned))) => replies.send(self.begin_verifying(port, planned, snapshot)),
            Request::Verify(None) => self.end_verifying(replies),
            _ => {}
        }
    }

    /// Whether `update` may have news that no sweep or event brought.
    pub fn has_news(&self) -> bool {
        let file_changed = |file: &MutesFile| file.mutes.has_changed().unwrap_or(false);
        self.changed || self.gathering || self.mutes_file.as_ref().is_some_and(file_changed)
    }

    fn change_mute(&mut self, change: Change, replies: &Replies) {
        if let Some(file) = &self.mutes_file {
            return file.change(change, replies);
        }
        match change.mute {
            Some(mute) => self.mutes.insert(change.id, mute),
            None => self.mutes.remove(&change.id),
        };
        replies.send(Ok(format!("{}, in this run only", change.done)));
    }

    fn begin_verifying(&mut self, id: PortId, planned: Duration, snapshot: &Snapshot) -> Result<String, String> {
        let port = snapshot.topology.port_index(id).filter(|&port| snapshot.topology[port].listed);
        let mut watch = LinkWatch::new(snapshot, port.ok_or("That port has no cable to verify")?, planned);
        let verification = watch.observe(snapshot, &[], self.health.thresholds());
        let reply = format!("Watching {} for {}", verification.link, units::duration(planned));
        self.trial = if verification.finished { None } else { Some(watch) };
        self.verification = Some(Arc::new(verification));
        Ok(reply)
    }

    fn end_verifying(&mut self, replies: &Replies) {
        if self.trial.take().is_some()
            && let Some(verification) = &mut self.verification
        {
            Arc::make_mut(verification).finished = true;
            replies.send(Ok(format!("{}: {}", verification.verdict, verification.link)));
        }
    }
}
