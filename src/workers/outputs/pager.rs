//! `--on-finding`: compares each snapshot's findings with what a command has been told, and has it told the rest.
//!
//! It does not follow the events, since those open every finding anew at a restart, and none when a mute ends.

mod delivery;
mod queue;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use self::{delivery::Delivery, queue::Queue};
use crate::{
    background::Worker,
    fabric::{Event, FindingId, Moment, Origin, scope::ScopeCache},
    formats::if_there,
    health::{Change, Finding, FindingChange, Incident, Snapshot},
    store::paged::{self, Paged},
    workers::{Output, PagerPlan, RunPlan, diagnosis::Diagnosis},
};

pub struct Pager {
    open: BTreeMap<FindingId, Open>,
    /// With `--nodes`, the command hears only of those.
    scope: Option<ScopeCache>,
    /// How long a run with no earlier look needs to find again what is still wrong.
    quiet: Duration,
    has_judged: bool,
    /// The incidents of the snapshot before. `None` until one has been judged.
    incidents: Option<Arc<Vec<Incident>>>,
    /// The critical findings that an earlier run could not deliver.
    owed: Vec<Finding>,
    delivery: Worker<Delivery>,
}

/// A finding that the command knows as open, or soon will.
struct Open {
    /// In its latest words.
    finding: Finding,
    /// As it was while it was last not muted.
    told_as: Finding,
    /// False for one from the file that this run has yet to see.
    is_seen: bool,
}

impl Pager {
    pub fn start(run: &RunPlan, plan: &PagerPlan, origin: Origin) -> Self {
        let file = file_of_told(run, plan, &origin);
        let stored = file.as_deref().map_or(Ok(Paged::default()), |file| if_there(paged::read(file)));
        let stored = stored.unwrap_or_else(|fault| {
            run.warnings.warn(format!("--on-finding runs again for what is still open: {fault}"));
            Paged::default()
        });
        let told: BTreeMap<_, _> = stored.told.into_iter().map(|finding| (finding.id.clone(), finding)).collect();
        let unseen = |finding: &Finding| Open { finding: finding.clone(), told_as: finding.clone(), is_seen: false };
        let open = told.iter().map(|(id, finding)| (id.clone(), unseen(finding))).collect();
        let delivery = Delivery {
            command: plan.command.clone(),
            render: plan.render,
            origin,
            file,
            told,
            queue: Queue::default(),
            clock: run.clock.clone(),
            warnings: run.warnings.clone(),
        };
        Self {
            open,
            scope: run.nodes.clone().map(|nodes| ScopeCache::new(nodes, run.host_rule.clone())),
            quiet: run.judging.as_ref().map(|judging| judging.thresholds.quiet).unwrap_or_default(),
            has_judged: false,
            incidents: None,
            owed: stored.owed,
            delivery: Worker::with_chore(delivery, &run.clock, Delivery::deliver),
        }
    }

    /// The critical faults that were over before they could be open findings, such as a switch that was gone for a
    /// second, or that restarted while we were not running.
    fn take_brief_faults(&mut self, snapshot: &Snapshot) -> Vec<Finding> {
        let before = self.incidents.replace(snapshot.incidents.clone());
        if before.as_ref().is_some_and(|before| Arc::ptr_eq(before, &snapshot.incidents)) {
            return Vec::new();
        }
        // A spell is known by its id and its length, which stay the same when the clock is set.
        let spell = |Incident { finding, .. }: &Incident| {
            (finding.id.clone(), finding.last_seen.duration_since(finding.first_seen))
        };
        let mut known = FxHashMap::<_, usize>::default();
        for incident in before.iter().flat_map(|before| before.iter()) {
            *known.entry(spell(incident)).or_default() += 1;
        }
        // At the start, the incidents of the earlier look are old news.
        let old_until = match (&before, &snapshot.earlier) {
            (None, Some(earlier)) => earlier.taken,
            _ => Timestamp::MIN,
        };
        // Those that are still open are told as any other.
        let mut faults = std::mem::take(&mut self.owed);
        faults.retain(|owed| {
            let is_stale = snapshot.taken.wall.duration_since(owed.last_seen).unsigned_abs() >= queue::STALE;
            !is_stale && snapshot.findings.iter().all(|open| open.id != owed.id)
        });
        for owed in &faults {
            self.open.remove(&owed.id);
        }
        let owed: FxHashSet<_> = faults.iter().map(|owed| owed.id.clone()).collect();
        for incident in snapshot.incidents.iter().rev().filter(|incident| incident.fails_a_check()) {
            if let Some(count @ 1..) = known.get_mut(&spell(incident)) {
                *count -= 1;
            } else if incident.closed > Some(old_until)
                && !self.open.contains_key(&incident.finding.id)
                && !owed.contains(&incident.finding.id)
            {
                faults.push(incident.finding.clone());
            }
        }
        faults
    }

    /// How a finding that is open differs from what the command knows.
    fn follow(&mut self, finding: &Finding) -> Option<Change> {
        let told_as = self.open.get(&finding.id).map(|open| &open.told_as);
        let (change, told_as) = match finding.mute {
            Some(_) => (None, told_as?.clone()),
            None => (Change::of_open(finding, told_as), finding.clone()),
        };
        self.open.insert(finding.id.clone(), Open { finding: finding.clone(), told_as, is_seen: true });
        change
    }
}

impl Output for Pager {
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
        for finding in self.take_brief_faults(snapshot) {
            if concerns.as_ref().is_none_or(|concerns| concerns(&finding)) {
                changes.push(FindingChange::new(Change::Opened, finding.clone(), snapshot));
                changes.push(FindingChange::new(Change::Closed, finding, snapshot));
            }
        }
        let mut present = FxHashSet::default();
        let in_doubt = snapshot.findings_awaiting_boards();
        for finding in snapshot.findings.iter() {
            present.insert(&finding.id);
            // A finding that a worse one has replaced ends only with that one.
            present.extend(&finding.replaces);
            if concerns.as_ref().is_none_or(|concerns| concerns(finding))
                && !in_doubt.contains(&finding.id)
                && let Some(change) = self.follow(finding)
            {
                changes.push(FindingChange::new(change, finding.clone(), snapshot));
            }
        }
        let would_have_seen = snapshot.earlier.is_some() || snapshot.taken.moment >= Moment::START + self.quiet;
        let has_closed = |id: &FindingId, open: &mut Open| !present.contains(id) && (open.is_seen || would_have_seen);
        // What was told as open is told as closed, also if it has been muted since.
        for (_, Open { finding, .. }) in self.open.extract_if(.., has_closed) {
            changes.push(FindingChange::new(Change::Closed, finding, snapshot));
        }
        if !changes.is_empty() {
            self.delivery.run(|delivery| delivery.accept(changes));
        }
        self.delivery.keep_up();
    }
}

/// Another command, port, scope or host (homes may be shared) has been told other things, and has a file of its own.
fn file_of_told(run: &RunPlan, plan: &PagerPlan, origin: &Origin) -> Option<PathBuf> {
    // The command may hold a secret, so only its sum is kept.
    let mut sum = flate2::Crc::new();
    let nodes = run.nodes.as_ref().map(ToString::to_string).unwrap_or_default();
    sum.update([&plan.command, origin.device.as_str(), &nodes, &run.machine.name].join("\n").as_bytes());
    Some(plan.folder.as_ref()?.join(format!("{:08x}.json", sum.sum())))
}
