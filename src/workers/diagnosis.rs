//! Keeps a live snapshot's findings, mutes and verification up to date.

mod keeper;

use std::{path::PathBuf, sync::Arc, time::Duration};

use self::keeper::Keeper;
use crate::{
    fabric::{
        Event, EventKind, Finding, FindingId, Mute, PortId, Reply, Request, Rise, Severity, Snapshot, Text, units,
        verification::Verification,
    },
    formats::FileError,
    health::{Health, LinkWatch, Thresholds},
    store::{self, mutes::Mutes},
};

pub struct Diagnosis {
    health: Health,
    findings: Arc<Vec<Finding>>,
    keeper: Option<Keeper>,
    mutes: Mutes,
    mutes_changed: bool,
    gathering: bool,
    trial: Option<LinkWatch>,
    verification: Option<Arc<Verification>>,
}

impl Diagnosis {
    /// With no file, mutes last for this run only.
    pub fn new(thresholds: Thresholds, mutes: Option<PathBuf>) -> Result<Self, FileError> {
        let keeper = mutes.map(Keeper::start).transpose()?;
        Ok(Self {
            health: Health::new(thresholds),
            findings: Arc::default(),
            mutes: keeper.as_ref().map(|keeper| keeper.mutes.borrow().clone()).unwrap_or_default(),
            keeper,
            mutes_changed: false,
            gathering: false,
            trial: None,
            verification: None,
        })
    }

    /// Call it before each publication, with the rises and events since the last call.
    pub fn update(&mut self, snapshot: &mut Snapshot, rises: &[Rise], events: &mut Vec<Event>) {
        if let Some(keeper) = &mut self.keeper {
            let latest = keeper.mutes.borrow_and_update();
            if latest.has_changed() {
                (self.mutes, self.mutes_changed) = (latest.clone(), true);
            }
            let trouble = |text| Event::new(snapshot.taken.wall, Severity::Warning, EventKind::Monitor, None, text);
            events.extend(keeper.troubles.try_iter().map(trouble));
        }
        if let Some(trial) = &mut self.trial {
            let verification = trial.observe(snapshot, events, self.health.thresholds());
            self.trial.take_if(|_| verification.finished);
            self.verification = Some(Arc::new(verification));
        }
        if self.health.observe(snapshot, rises, events, &self.mutes) | std::mem::take(&mut self.mutes_changed) {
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

    /// Answers the requests that are its own. Their effect shows at the next `update`.
    pub fn handle(&mut self, request: &Request, snapshot: &Snapshot) -> Option<Reply> {
        let outcome = match request {
            Request::Mute { id, reason, lasting } => self.mute(id, reason, *lasting, snapshot),
            Request::Unmute(id) => self.change(id, None, snapshot).map(|note| format!("No longer muted{note}")),
            Request::Verify(Some((port, planned))) => self.verify(*port, *planned, snapshot),
            Request::Verify(None) => {
                self.trial.take()?;
                let verification = Arc::make_mut(self.verification.as_mut()?);
                verification.finished = true;
                Ok(format!("{}: {}", verification.verdict, verification.link))
            }
            _ => return None,
        };
        Some(Reply::new(outcome))
    }

    /// Whether `update` may have news that no sweep or event brought: a finding falls due, or the mutes changed.
    pub fn has_news(&self) -> bool {
        self.gathering || self.keeper.as_ref().is_some_and(|keeper| keeper.mutes.has_changed().unwrap_or(false))
    }

    fn mute(
        &mut self,
        id: &FindingId,
        reason: &Text,
        lasting: Option<Duration>,
        snapshot: &Snapshot,
    ) -> Result<String, String> {
        let since = snapshot.taken.wall;
        let until = lasting.and_then(|lasting| since.checked_add(lasting).ok());
        let note =
            self.change(id, Some(Mute { reason: reason.clone(), user: store::user_name(), since, until }), snapshot)?;
        Ok(format!("Muted for {}{note}", lasting.map_or("good".into(), units::duration)))
    }

    /// Gives what the reply must add.
    fn change(&mut self, id: &FindingId, mute: Option<Mute>, snapshot: &Snapshot) -> Result<&'static str, String> {
        let Some(keeper) = &self.keeper else {
            self.mutes.remove(id);
            self.mutes.extend(mute.map(|mute| (id.clone(), mute)));
            self.mutes_changed = true;
            return Ok(", in this run only");
        };
        keeper
            .change(id.clone(), mute, snapshot.taken.wall)
            .map_or(Ok(", once the file can be saved"), |saved| saved.map(|()| ""))
    }

    fn verify(&mut self, id: PortId, planned: Duration, snapshot: &Snapshot) -> Result<String, String> {
        let port = snapshot.topology.port_index(id).filter(|&port| snapshot.topology[port].listed);
        let mut trial = LinkWatch::new(snapshot, port.ok_or("That port has no cable to verify")?, planned);
        let verification = trial.observe(snapshot, &[], self.health.thresholds());
        let reply = format!("Watching {} for {}", verification.link, units::duration(planned));
        (self.trial, self.verification) = ((!verification.finished).then_some(trial), Some(Arc::new(verification)));
        Ok(reply)
    }
}
