//! The open findings: ranked, announced as they open and close, and logged as incidents when they have closed.

mod change;
mod closing;
mod incidents;
mod logging;
mod open;
mod relapse;
mod shortlist;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::SignedDuration;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::{
    change::{Change, FindingChange, changes, missed_event},
    open::OpenFinding,
    shortlist::Explanations,
};
use self::{closing::is_only_remembered, incidents::IncidentLog, logging::Logged, shortlist::shortlist};
use super::{
    Finding,
    finding::{departure::DepartedHost, kind::Trait, site::FaultSite},
    logbook::Logbook,
    rules::{candidate::Candidate, facts::Facts},
    time,
};
use crate::fabric::{FindingId, Moment};

/// A candidate that has not lasted long enough yet.
struct Delayed {
    due: Moment,
    /// The finding to log as an incident if the fault ends before it is due.
    if_brief: Option<OpenFinding>,
}

#[derive(Default)]
pub struct Tracker {
    /// The open findings, worst first.
    pub open: Vec<OpenFinding>,
    pub incidents: IncidentLog,
    pub logbook: Arc<Logbook>,
    logged: Logged,
    delayed: FxHashMap<FindingId, Delayed>,
    /// What the first update finds was there before us, and needs no delay.
    has_updated: bool,
}

impl Tracker {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.open.iter().map(|open| &open.finding)
    }

    /// The hosts that went together, by the site of a finding that is open or soon will be.
    pub fn departures(&self) -> Vec<(FaultSite, Vec<DepartedHost>)> {
        let delayed = self.delayed.values().filter_map(|delayed| delayed.if_brief.as_ref());
        let departures = self.open.iter().chain(delayed).filter(|open| !open.departed.is_empty());
        departures.map(|open| (open.site.clone(), open.departed.clone())).collect()
    }

    pub fn next_due(&self) -> Moment {
        self.delayed.values().map(|delayed| delayed.due).min().unwrap_or(Moment::NEVER)
    }

    /// Gives the findings that closed, and then those that opened or changed severity, worst first.
    pub fn update(
        &mut self,
        facts: &Facts,
        explanations: &Explanations,
        candidates: Vec<Candidate>,
    ) -> Vec<(Change, Finding)> {
        let before = std::mem::take(&mut self.open);
        let mut unfound: BTreeMap<_, _> = before.iter().map(|open| (&open.finding.id, open)).collect();
        let mut new = Vec::new();
        let mut closed = BTreeMap::new();
        for candidate in shortlist(facts, explanations, candidates) {
            let id = candidate.id();
            match unfound.get(&id) {
                None if is_only_remembered(facts, &candidate.ends, &[]) => {}
                None => new.push(candidate),
                Some(earlier) if knows_better(facts, earlier, &candidate) => {}
                Some(&earlier) => {
                    unfound.remove(&id);
                    if continues(facts, &candidate, earlier) {
                        let mut open = OpenFinding::of(facts, candidate);
                        open.carry_on_from(earlier);
                        self.open.push(open);
                    } else {
                        closed.insert(&earlier.finding.id, earlier);
                        new.push(candidate);
                    }
                }
            }
        }
        let (mut staying, mut waiting) = (Vec::new(), Vec::new());
        for (id, open) in unfound {
            if closing::stays_open(facts, explanations, open) {
                staying.push(open);
            } else if closing::awaits_repair(facts, explanations, open) {
                waiting.push(open);
            } else {
                closed.insert(id, open);
            }
        }
        // What a closing finding stood for has lasted all along, and must not seem to end with it.
        let outlasting: FxHashSet<_> = closed.values().flat_map(|open| &open.finding.replaces).collect();
        for candidate in new.iter_mut().filter(|candidate| outlasting.contains(&candidate.id())) {
            candidate.delay = Duration::ZERO;
        }
        let brief = self.open_or_delay(facts, new, &staying);
        for open in &mut self.open {
            let just_ended = closed.get(&open.finding.id).map(|ended| &ended.finding);
            relapse::tell(facts, &mut open.finding, just_ended);
        }
        for open in waiting {
            self.open.push(relapse::waiting(open));
        }
        for open in staying {
            self.keep(facts, open.clone());
        }
        let ended = self.hand_over(explanations, closed.into_values().collect());
        self.open.sort_by(|a, b| a.rank().cmp(&b.rank()));
        self.has_updated = true;

        let brief = brief.iter().filter(|brief| {
            !explanations.explain(brief.finding.kind, &brief.site) && !explanations.tell_outage_of(&brief.covers)
        });
        let mut changes = self.changes_since(&before);
        for ended in ended.into_iter().chain(brief) {
            let mut incident = closing::incident(facts, ended);
            if let Some(new) = ended.replacement(facts.topology()) {
                incident.finding.text =
                    format!("{}; {} ({}) has taken its place", ended.finding.text, new.title(), new.guid).into();
                if let Some((_, told)) = changes.iter_mut().find(|(_, told)| told.id == ended.finding.id) {
                    told.text = incident.finding.text.clone();
                }
            }
            self.incidents.add(incident, ended.sites(facts));
        }
        changes
    }

    /// Hands each finding over to the one that continues it under another id. Gives those that have ended.
    fn hand_over<'a>(&mut self, explanations: &Explanations, closed: Vec<&'a OpenFinding>) -> Vec<&'a OpenFinding> {
        let places: FxHashMap<_, _> = self.findings().enumerate().map(|(place, it)| (it.id.clone(), place)).collect();
        let mut ended = Vec::new();
        for milder in closed {
            let successors = explanations.successors_of(milder.finding.kind, &milder.site);
            if let Some(&place) = successors.iter().find_map(|id| places.get(id)) {
                self.open[place].replace(milder);
            } else if successors.iter().any(|id| self.delayed.contains_key(id)) {
                self.open.push(milder.clone());
            } else if successors.is_empty() {
                ended.push(milder);
            }
        }
        // A finding that is open again speaks for itself.
        for open in &mut self.open {
            open.finding.replaces.retain(|id| !places.contains_key(id));
        }
        ended
    }

    /// Opens the new candidates that have lasted long enough. Gives those that are over before that, and must be told.
    fn open_or_delay(&mut self, facts: &Facts, new: Vec<Candidate>, staying: &[&OpenFinding]) -> Vec<OpenFinding> {
        // The nodes behind a switch that answers again are not all asked again at once.
        let recovering: FxHashSet<_> =
            staying.iter().filter(|open| open.held_until.is_some()).flat_map(|open| &open.covers).collect();
        let now = facts.snapshot.taken.moment;
        let mut waited = std::mem::take(&mut self.delayed);
        for candidate in new {
            if candidate.kind.is(Trait::Silence) && recovering.contains(&candidate.site) {
                continue;
            }
            let id = candidate.id();
            // Hosts that go together are waited for anew, as long as more of them go.
            let due = match waited.remove(&id) {
                Some(delayed) if candidate.departed.is_empty() => delayed.due,
                _ => now + candidate.delay,
            };
            if due <= now || !self.has_updated {
                self.open.push(OpenFinding::of(facts, candidate));
            } else {
                let if_brief = if candidate.is_told_if_brief { Some(OpenFinding::of(facts, candidate)) } else { None };
                self.delayed.insert(id, Delayed { due, if_brief });
            }
        }
        waited.into_values().filter_map(|delayed| delayed.if_brief).collect()
    }

    fn keep(&mut self, facts: &Facts, mut open: OpenFinding) {
        // A finding that was restored without its evidence is open for this run too.
        if open.restored && open.ages_out && open.is_held(facts.now) {
            open.restored = closing::is_outside_scope(facts, &open.finding);
        }
        self.open.push(open);
    }

    /// A restored finding counts as opened when this run first sees it.
    fn changes_since(&self, before: &[OpenFinding]) -> Vec<(Change, Finding)> {
        let seen: FxHashSet<_> = self.open.iter().filter(|open| !open.restored).map(|open| &open.finding.id).collect();
        let known = before.iter().filter(|open| !open.restored || !seen.contains(&open.finding.id));
        let changes = changes(known.map(|open| &open.finding), self.findings());
        changes.into_iter().map(|(change, finding)| (change, finding.clone())).collect()
    }

    pub fn shift(&mut self, step: SignedDuration) {
        for open in &mut self.open {
            for date in [&mut open.held_until, &mut open.found_at].into_iter().flatten() {
                time::shift(date, step);
            }
        }
    }
}

/// Whether a candidate is the same spell as the open finding of its id. After a repair it is a new one.
fn continues(facts: &Facts, candidate: &Candidate, earlier: &OpenFinding) -> bool {
    let began = candidate.began.or(candidate.last_evidence);
    !earlier.finding.kind.is(Trait::BadSignal)
        || facts.repairs.ending(&earlier.finding).is_none_or(|it| began <= Some(it.time))
}

/// Whether an open finding rests on more than this run has seen so far, and so stays as it is.
fn knows_better(facts: &Facts, earlier: &OpenFinding, candidate: &Candidate) -> bool {
    // A switch that passes queries on again still explains the nodes behind it, until they have been asked.
    let is_recovering = candidate.kind.is(Trait::Silence) && !earlier.covers.is_empty() && candidate.covers.is_empty();
    is_recovering && earlier.is_held(facts.now)
        || is_only_remembered(facts, &earlier.finding.ends, &earlier.finding.affected)
}
