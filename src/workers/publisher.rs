//! Completes what the engine knows with hosts, scope, findings and the feed, and hands the snapshot to those who wait.

use std::{
    cell::LazyCell,
    mem,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use rustc_hash::FxHashSet;
use tokio::sync::watch;

use super::{
    CollectError, Input, Output, Replies, Request, Setup, Warnings, diagnosis::Diagnosis, early_warning::EarlyWarning,
    memory::Memory,
};
use crate::{
    background,
    fabric::{
        Event, EventKind, Phase, Readings, Rise, Severity,
        hosts::{HostRule, Hosts},
        scope::ScopeCache,
    },
    health::{Finding, Incident, OwnHost, Snapshot},
    store::{NO_STATE_FOLDER, SAVED_SNAPSHOTS, document},
};

/// What the engine knows, and what has happened since the update before.
#[derive(Default)]
pub struct Update {
    /// Only the engine's part is filled in.
    pub snapshot: Snapshot,
    /// False if `snapshot` differs from the one before in nothing but its time.
    pub is_news: bool,
    pub rises: Vec<Rise>,
    pub events: Vec<Event>,
    pub dropped_notices: u64,
    /// What has been read at the LIDs of the earlier look, while the first discovery is under way.
    pub scouted: Option<Readings>,
}

/// What came of an [`Update`].
#[derive(Default)]
pub struct Published {
    pub events: Vec<Event>,
    pub took: Duration,
    /// True once: when the first discovery has ended and the earlier look is chosen.
    pub has_recalled: bool,
}

pub struct Publisher {
    /// The latest snapshot, with the findings outside its scope still in it.
    draft: Snapshot,
    snapshots: watch::Sender<Arc<Snapshot>>,
    replies: Replies,
    inputs: Vec<Box<dyn Input>>,
    outputs: Vec<Box<dyn Output>>,
    diagnosis: Option<Diagnosis>,
    memory: Option<Memory>,
    /// False for a run that only reads the memory.
    remembers: bool,
    host_rule: HostRule,
    /// The revision of the topology that `draft.hosts` was built from.
    hosts_revision: u64,
    /// What snapshots are confined to.
    scope: Option<ScopeCache>,
    /// The names of `--nodes`, until they have been looked for on the fabric.
    unchecked_names: Option<ScopeCache>,
    state_folder: Option<PathBuf>,
    warnings: Warnings,
    own_host: Option<OwnHost>,
    early_warning: EarlyWarning,
}

impl Publisher {
    pub fn new(first: Snapshot, setup: Setup, replies: Replies) -> Self {
        let named = setup.nodes.map(|nodes| ScopeCache::new(nodes, setup.host_rule.clone()));
        Self {
            snapshots: watch::Sender::new(Arc::new(first.clone())),
            draft: first,
            replies,
            inputs: Vec::new(),
            outputs: Vec::new(),
            diagnosis: setup.diagnosis,
            memory: setup.memory,
            remembers: true,
            host_rule: setup.host_rule,
            hosts_revision: 0,
            scope: if setup.confine { named.clone() } else { None },
            unchecked_names: named,
            state_folder: setup.state_folder,
            warnings: setup.warnings,
            own_host: None,
            early_warning: EarlyWarning::default(),
        }
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.snapshots.subscribe()
    }

    pub fn unscoped_findings(&self) -> Arc<Vec<Finding>> {
        self.draft.findings.clone()
    }

    pub fn add_input(&mut self, input: Box<dyn Input>) {
        self.inputs.push(input);
    }

    pub fn add_output(&mut self, output: Box<dyn Output>) {
        self.outputs.push(output);
    }

    /// Takes a request about findings. Its effect shows in the next snapshot.
    pub fn diagnose(&mut self, request: Request) {
        if let Some(diagnosis) = &mut self.diagnosis {
            diagnosis.handle(request, &self.draft, &self.replies);
        }
    }

    /// Writes the latest snapshot from a thread of its own, since the disk may be slow.
    pub fn save(&self) {
        let Some(state_folder) = &self.state_folder else {
            return self.replies.send(Err(format!("Not saved: {NO_STATE_FOLDER}")));
        };
        let folder = state_folder.join(SAVED_SNAPSHOTS);
        let snapshot = self.snapshots.borrow().clone();
        let replies = self.replies.clone();
        background::spawn("save", move || replies.send(document::save_and_tell(&folder, &snapshot)));
    }

    /// Saves the latest look now.
    pub fn remember(&mut self) {
        if let Some(memory) = &mut self.memory {
            memory.finish();
        }
    }

    /// Adds to the latest snapshot the critical incidents that this user's checks of the whole fabric have not told of.
    pub fn tell_unreported(&mut self) {
        let (Some(memory), Some(diagnosis)) = (&mut self.memory, &self.diagnosis) else { return };
        let mut snapshot = Snapshot::clone(&self.snapshots.borrow());
        for incident in memory.take_unreported(&snapshot, diagnosis) {
            if incident.fails_a_check() && !diagnosis.is_dealt_with(&incident, &snapshot) {
                let incidents = Arc::make_mut(&mut snapshot.incidents);
                incidents.retain(|listed| *listed != incident);
                incidents.push(Incident { is_unreported: true, ..incident });
            }
        }
        self.snapshots.send_replace(Arc::new(snapshot));
    }

    /// From now on the observations are judged by the rules for one host's own links.
    pub fn confine_to(&mut self, host: OwnHost) {
        self.own_host = Some(host);
    }

    pub fn remember_nothing(&mut self) {
        self.remembers = false;
    }

    /// Publishes if anything is new. An error says why the program must end.
    pub fn publish(&mut self, update: Update) -> Result<Published, CollectError> {
        let began = Instant::now();
        let Update { snapshot, mut is_news, rises, mut events, dropped_notices, scouted } = update;
        let now = snapshot.taken;
        if is_news {
            self.adopt(snapshot);
        }
        self.draft.taken = now;
        let has_recalled = self.recall()?;
        if let (Some(host), Some(diagnosis)) = (&self.own_host, &mut self.diagnosis) {
            diagnosis.confine_to(host.clone());
        }
        for input in &mut self.inputs {
            is_news |= input.add_to(&mut self.draft, &mut events);
        }
        // A name may be that of a lost node, which the engine has yet to be told of.
        if self.draft.phase == Phase::Polling && !has_recalled {
            self.check_names()?;
        }
        for output in &mut self.outputs {
            if let Some(why) = output.refusal() {
                return Err(CollectError::Refused(why));
            }
        }
        self.warnings.merge_into(&mut events, now.wall);
        if !is_news && events.is_empty() && !self.diagnosis.as_ref().is_some_and(Diagnosis::has_news) {
            return Ok(Published { has_recalled, ..Published::default() });
        }
        if let Some(diagnosis) = &mut self.diagnosis
            && diagnosis.update(&mut self.draft, &rises, &mut events)
        {
            self.outputs.iter_mut().for_each(|output| output.judged(diagnosis));
            if let Some(memory) = self.memory.as_mut().filter(|_| self.remembers) {
                memory.note(&self.draft, diagnosis);
            }
        }
        if let (Some(readings), Some(diagnosis)) = (scouted, &self.diagnosis) {
            self.early_warning.judge(&self.draft, readings, diagnosis);
        }
        self.drop_events_outside_scope(&mut events);
        if !events.is_empty() {
            let feed = Arc::make_mut(&mut self.draft.feed);
            feed.dropped = dropped_notices;
            events.iter().cloned().for_each(|event| feed.push(event));
        }
        let snapshot = Arc::new(match self.draft.scope.clone() {
            Some(scope) => self.draft.within(scope),
            None => self.draft.clone(),
        });
        self.snapshots.send_replace(self.early_warning.added_to(&snapshot));
        for output in &mut self.outputs {
            output.published(&snapshot, &events);
        }
        Ok(Published { events, took: began.elapsed(), has_recalled })
    }

    /// A finding may be the scope's although its ends are not, as when a host is missing or is held up from afar.
    /// One between its hosts is only told.
    fn drop_events_outside_scope(&self, events: &mut Vec<Event>) {
        let Some(scope) = &self.draft.scope else { return };
        // Few events are about findings, and the test may have to scope the whole baseline.
        let own = LazyCell::new(|| {
            let published = self.snapshots.borrow().findings.clone();
            let concerns = self.draft.concerns(scope);
            let own = self.draft.findings.iter().filter(|finding| concerns(finding)).chain(published.iter());
            own.map(|finding| finding.id.clone()).collect::<FxHashSet<_>>()
        });
        let between = LazyCell::new(|| {
            let published = self.snapshots.borrow().findings_between.clone();
            let between = self.draft.findings.iter().filter(|finding| scope.between().admits_finding(finding));
            between.chain(published.iter()).map(|finding| finding.id.clone()).collect::<FxHashSet<_>>()
        });
        events.retain_mut(|event| match &event.kind {
            EventKind::Finding { id, .. } | EventKind::FindingChanged { id, .. } if own.contains(id) => true,
            EventKind::Finding { id, .. } | EventKind::FindingChanged { id, .. } if between.contains(id) => {
                event.severity = Severity::Info;
                event.text = format!("Between these hosts: {}", event.text).into();
                true
            }
            _ => scope.admits_event(event),
        });
    }

    fn recall(&mut self) -> Result<bool, CollectError> {
        let (Some(memory), Some(diagnosis)) = (&mut self.memory, &mut self.diagnosis) else { return Ok(false) };
        Ok(memory.recall(&mut self.draft, diagnosis)?)
    }

    /// Makes the engine's snapshot the draft, and carries over what is built up here.
    fn adopt(&mut self, from_engine: Snapshot) {
        let before = mem::replace(&mut self.draft, from_engine);
        let draft = &mut self.draft;
        draft.feed = before.observed.feed;
        draft.findings = before.findings;
        draft.incidents = before.incidents;
        draft.adapters = before.observed.adapters;
        draft.jobs = before.observed.jobs;
        draft.hosts = before.observed.hosts;
        if self.hosts_revision != draft.topology.revision() {
            self.hosts_revision = draft.topology.revision();
            draft.hosts = Arc::new(Hosts::new(&draft.topology, &self.host_rule));
        }
        draft.scope = self.scope.as_mut().map(|scope| scope.get(&draft.topology));
    }

    /// Once: refuses `--nodes` if none of its names is on the fabric or in the baseline, and warns if some are not.
    fn check_names(&mut self) -> Result<(), CollectError> {
        let Some(mut names) = self.unchecked_names.take() else { return Ok(()) };
        let topology = &self.draft.topology;
        let scope = names.get(topology);
        // A host that only the baseline has is no mistake in the name, but a `missing` finding.
        let mut in_baseline = || self.draft.baseline.as_ref().is_some_and(|it| !names.get(&it.topology).is_empty());
        if scope.is_empty() && !in_baseline() {
            let text = format!("--nodes: no host or switch on the fabric is named {}", names.hostlist());
            return Err(CollectError::of_unknown_name(text, &self.draft));
        }
        // Each command has its own words for these names, so the warning is for the feed alone.
        if let Some(note) = scope.unmatched_note() {
            self.warnings.note(Severity::Warning, format!("--nodes: {note}"));
        }
        Ok(())
    }
}
