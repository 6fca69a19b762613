//! `--on-finding`: compares each snapshot's findings with what a command has been told, and has it told the rest.
//!
//! It does not follow the events, since those open every finding anew at a restart, and none when a mute ends.

mod command;
mod delivery;
mod queue;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use rustc_hash::FxHashSet;

use self::delivery::{Delivery, Order};
use crate::{
    fabric::{Event, EventKind, FindingId, Moment, Now, Origin, Severity, scope::ScopeCache},
    formats::if_there,
    health::{Change, Finding, FindingChange, Snapshot},
    store::paged,
    workers::{Sidecar, diagnosis::Diagnosis},
};

/// How long quitting waits for the command. What it is not told by then, the next start tells it.
const LAST_RUNS: Duration = Duration::from_secs(2);

/// Writes the input of the command, for one change or for several.
pub type Render = fn(&[FindingChange], &Origin) -> String;

pub struct Hook {
    /// For `sh -c`.
    pub command: String,
    pub render: Render,
    /// Where what it has been told outlasts this run.
    pub file: Option<PathBuf>,
    /// With `--nodes`, it hears only of those.
    pub scope: Option<ScopeCache>,
    /// How long a run with no earlier look needs to find again what is still wrong.
    pub quiet: Duration,
}

pub struct Pager {
    open: BTreeMap<FindingId, Open>,
    scope: Option<ScopeCache>,
    quiet: Duration,
    has_judged: bool,
    /// `None` only while it is dropped.
    orders: Option<Sender<Order>>,
    /// Closes when the thread has ended.
    troubles: Receiver<String>,
}

/// A finding that the command knows as open, or soon will.
struct Open {
    /// In its latest words.
    finding: Finding,
    told_as: Severity,
    /// False for one from the file that this run has yet to see.
    is_seen: bool,
}

impl Pager {
    pub fn start(mut hook: Hook, origin: Origin) -> Self {
        let (trouble, troubles) = mpsc::channel();
        let stored = hook.file.as_deref().map_or(Ok(Vec::new()), |file| if_there(paged::read(file)));
        let stored = stored.unwrap_or_else(|fault| {
            _ = trouble.send(format!("--on-finding runs again for what is still open: {fault}"));
            Vec::new()
        });
        let told: BTreeMap<_, _> = stored.into_iter().map(|finding| (finding.id.clone(), finding)).collect();
        let unseen = |finding: &Finding| Open { finding: finding.clone(), told_as: finding.severity, is_seen: false };
        let (orders, inbox) = mpsc::channel();
        let pager = Self {
            open: told.iter().map(|(id, finding)| (id.clone(), unseen(finding))).collect(),
            scope: hook.scope.take(),
            quiet: hook.quiet,
            has_judged: false,
            orders: Some(orders),
            troubles,
        };
        thread::spawn(move || Delivery { hook, origin, told, troubles: trouble }.run(&inbox));
        pager
    }

    fn send(&self, order: Order) {
        if let Some(orders) = &self.orders {
            _ = orders.send(order);
        }
    }

    /// How a finding that is open differs from what the command knows.
    fn follow(&mut self, finding: &Finding) -> Option<Change> {
        let told_as = self.open.get(&finding.id).map(|open| open.told_as);
        let (change, told_as) = match told_as {
            _ if finding.mute.is_some() => (None, told_as?),
            None => (Some(Change::Opened), finding.severity),
            Some(before) if before != finding.severity => (Some(Change::Regraded(before)), finding.severity),
            Some(same) => (None, same),
        };
        self.open.insert(finding.id.clone(), Open { finding: finding.clone(), told_as, is_seen: true });
        change
    }
}

impl Sidecar for Pager {
    fn before_publish(&mut self, now: Now, _snapshot: &mut Snapshot, events: &mut Vec<Event>) -> bool {
        let warning = |text| Event::new(now.wall, Severity::Warning, EventKind::Monitor, None, text);
        events.extend(self.troubles.try_iter().map(warning));
        false
    }

    fn judged(&mut self, _diagnosis: &Diagnosis) {
        self.has_judged = true;
    }

    fn published(&mut self, snapshot: &Arc<Snapshot>, _events: &[Event]) {
        // Until then the findings are only remembered.
        if !self.has_judged {
            return;
        }
        let scope = match &mut self.scope {
            // Only the dashboard's snapshots are not confined to `--nodes` already.
            Some(scope) if snapshot.scope.is_none() => Some(scope.get(&snapshot.topology)),
            _ => None,
        };
        let concerns = scope.as_ref().map(|scope| snapshot.concerns(scope));
        let mut changes = Vec::new();
        let mut present = FxHashSet::default();
        for finding in snapshot.findings.iter() {
            present.insert(&finding.id);
            if concerns.as_ref().is_none_or(|concerns| concerns(finding))
                && let Some(change) = self.follow(finding)
            {
                changes.push(FindingChange::new(change, finding.clone(), snapshot));
            }
        }
        let would_have_seen = snapshot.earlier.is_some() || snapshot.taken.moment >= Moment::START + self.quiet;
        let has_closed = |id: &FindingId, open: &mut Open| !present.contains(id) && (open.is_seen || would_have_seen);
        for (id, Open { finding, .. }) in self.open.extract_if(.., has_closed).collect::<Vec<_>>() {
            if finding.mute.is_some() {
                self.send(Order::Forget(id));
            } else {
                changes.push(FindingChange::new(Change::Closed, finding, snapshot));
            }
        }
        if !changes.is_empty() {
            self.send(Order::Tell(changes));
        }
    }
}

impl Drop for Pager {
    fn drop(&mut self) {
        self.orders = None;
        let began = Instant::now();
        while self.troubles.recv_timeout(LAST_RUNS.saturating_sub(began.elapsed())).is_ok() {}
    }
}
