//! From candidates to findings: one for each fault, ranked, and announced as they open and close.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    candidate::{Candidate, Location},
    facts::Facts,
    wording::Wording,
};
use crate::fabric::{
    Event, EventKind, Finding, FindingId, FindingKind, Moment, Mute, Phase, Severity, Subject, Text, units,
};

/// Past this many of one kind, one more finding stands for the rest.
const MOST_OF_A_KIND: usize = 500;

/// The links of a device that goes or returns are not all seen to change at once.
pub const GROUPING_TIME: Duration = Duration::from_millis(1500);

struct Open {
    finding: Finding,
    location: Location,
    weight: f64,
    last_evidence: Moment,
}

impl Open {
    fn rank(&self) -> impl Ord + use<'_> {
        // A host that is off is routine, and yields to a cable that is going bad.
        let host = self.finding.kind == FindingKind::NodeLost && self.finding.severity < Severity::Critical;
        let kind = if host { FindingKind::LinkDown } else { self.finding.kind };
        (std::cmp::Reverse(self.finding.severity), kind, std::cmp::Reverse(self.weight.to_bits()), &self.location)
    }
}

#[derive(Default)]
pub struct Tracker {
    /// Worst first.
    open: Vec<Open>,
    /// When each delayed candidate will have lasted long enough; `None` before the first update.
    due: Option<FxHashMap<FindingId, Moment>>,
}

impl Tracker {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.open.iter().map(|open| &open.finding)
    }

    pub fn next_due(&self) -> Moment {
        self.due.iter().flat_map(|due| due.values().copied()).min().unwrap_or(Moment::NEVER)
    }

    pub fn update(
        &mut self,
        facts: &Facts,
        mut candidates: Vec<Candidate>,
        mutes: &BTreeMap<FindingId, Mute>,
        events: &mut Vec<Event>,
    ) {
        let now = facts.snapshot.taken;

        let explained = explained(&candidates);
        let is_explained =
            |kind, location: &Location| explained.get(location).is_some_and(|kinds| kinds & bit(kind) != 0);
        candidates
            .retain(|candidate| !is_explained(candidate.kind, &candidate.location) && !is_elsewhere(facts, candidate));

        let mut earlier: BTreeMap<_, _> = self.open.drain(..).map(|open| (open.finding.id.clone(), open)).collect();
        let (mut news, waited) = (FxHashMap::default(), self.due.replace(FxHashMap::default()));
        for candidate in shortlist(candidates) {
            let id = candidate.location.id(candidate.kind);
            let before = earlier.remove(&id);
            if let Some(waited) = waited.as_ref().filter(|_| before.is_none()) {
                let due = waited.get(&id).copied().unwrap_or(now.moment + candidate.delay);
                if due > now.moment {
                    self.due.get_or_insert_default().insert(id, due);
                    continue;
                }
            }
            let open = write_up(facts, candidate, before.as_ref());
            match before {
                None => news.insert(open.finding.id.clone(), Turn::Opened),
                Some(before) if before.finding.severity < open.finding.severity => {
                    news.insert(open.finding.id.clone(), Turn::Worsened)
                }
                Some(_) => None,
            };
            self.open.push(open);
        }
        for open in earlier.into_values() {
            let kind = open.finding.kind;
            let wavers =
                kind == FindingKind::Unanswered && now.moment.since(open.last_evidence) < facts.thresholds.settle;
            // What cannot be seen has not been seen to heal.
            if facts.snapshot.phase == Phase::LocalPortDown || wavers && !is_explained(kind, &open.location) {
                self.open.push(open);
            } else {
                events.push(announce(facts, &open.finding, Turn::Closed, mutes));
            }
        }
        self.open.sort_by(|a, b| a.rank().cmp(&b.rank()));
        events.extend(
            self.findings().filter_map(|finding| Some(announce(facts, finding, *news.get(&finding.id)?, mutes))),
        );
    }
}

/// Links outside the scope must not use up the room for findings. The baseline's have a scope of their own.
fn is_elsewhere(facts: &Facts, candidate: &Candidate) -> bool {
    matches!(candidate.location, Location::Link(..))
        && !matches!(candidate.kind, FindingKind::Missing | FindingKind::Moved)
        && facts.snapshot.scope.as_ref().is_some_and(|scope| !candidate.ends.iter().any(|&end| scope.contains_end(end)))
}

fn bit(kind: FindingKind) -> u64 {
    1 << kind as u64
}

/// For each location, the kinds that need no finding of their own there.
fn explained(candidates: &[Candidate]) -> FxHashMap<Location, u64> {
    let mut explained = FxHashMap::<_, u64>::default();
    for candidate in candidates {
        let kinds = candidate.kind.symptoms().iter().fold(0, |kinds, &kind| kinds | bit(kind));
        for location in std::iter::once(&candidate.location).chain(&candidate.covers).filter(|_| kinds != 0) {
            *explained.entry(location.clone()).or_default() |= kinds;
        }
    }
    explained
}

fn shortlist(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.sort_unstable_by(|a, b| {
        let order = a.kind.cmp(&b.kind).then(b.severity.cmp(&a.severity));
        order.then(b.weight.total_cmp(&a.weight)).then_with(|| a.location.cmp(&b.location))
    });
    let (mut listed, mut seen) = (Vec::new(), FxHashSet::default());
    for alike in candidates.chunk_by(|a, b| a.kind == b.kind) {
        let (first, rest) = alike.split_at(alike.len().min(MOST_OF_A_KIND));
        listed.extend(first.iter().filter(|candidate| seen.insert((candidate.kind, &candidate.location))).cloned());
        listed.extend(rest.first().map(|worst| overflow(worst, rest)));
    }
    listed
}

fn overflow(worst: &Candidate, rest: &[Candidate]) -> Candidate {
    let (kind, count) = (worst.kind, rest.len());
    let nodes: FxHashSet<_> = rest.iter().flat_map(|candidate| &candidate.ends).map(|end| end.guid).collect();
    let describe = move |_: &Facts| {
        let summary = format!("{} not listed", units::plural(count, &format!("more {kind} finding")));
        let advice = "So many at once have a common cause: look for it first, or look at fewer with check --nodes.";
        Wording { affected: nodes.iter().copied().collect(), ..Wording::at("Across the fabric", summary, advice) }
    };
    Candidate {
        severity: worst.severity,
        delay: worst.delay,
        ..Candidate::new(kind, Location::Named("more"), worst.ends.clone(), describe)
    }
}

fn write_up(facts: &Facts, candidate: Candidate, before: Option<&Open>) -> Open {
    let now = facts.snapshot.taken;
    let last_evidence = candidate.last_evidence.unwrap_or(now.moment);
    let unchanged = before.filter(|before| before.last_evidence == last_evidence);
    let last_seen = unchanged.map_or_else(|| now.wall_at(last_evidence), |before| before.finding.last_seen);
    let wording = (candidate.describe)(facts);
    let finding = Finding {
        id: candidate.location.id(candidate.kind),
        kind: candidate.kind,
        severity: candidate.severity,
        first_seen: before.map_or(last_seen, |before| before.finding.first_seen.min(last_seen)),
        last_seen,
        ends: candidate.ends,
        affected: wording.affected,
        summary: wording.summary.into(),
        text: wording.text.into(),
        evidence: wording.evidence.into_iter().map(Text::from).collect(),
        advice: wording.advice.into(),
        mute: None,
    };
    Open { finding, location: candidate.location, weight: candidate.weight, last_evidence }
}

pub fn mute_of<'a>(id: &FindingId, mutes: &'a BTreeMap<FindingId, Mute>, now: Timestamp) -> Option<&'a Mute> {
    mutes.get(id).filter(|mute| mute.until.is_none_or(|until| now < until))
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Opened,
    Worsened,
    Closed,
}

fn announce(facts: &Facts, finding: &Finding, turn: Turn, mutes: &BTreeMap<FindingId, Mute>) -> Event {
    let now = facts.snapshot.taken.wall;
    let muted = mute_of(&finding.id, mutes, now).is_some();
    let severity = if muted || turn == Turn::Closed { Severity::Info } else { finding.severity };
    let subject = finding.ends.first().map(|end| {
        let baseline = facts.snapshot.baseline.as_ref().map(|baseline| &baseline.topology);
        let mut topologies = std::iter::once(facts.topology()).chain(baseline);
        let name = topologies.find_map(|topology| Some(topology[topology.node_index(end.guid)?].title()));
        Subject { guid: end.guid, name: name.unwrap_or_else(|| end.guid.to_string().into()), port: end.port }
    });
    let of_finding = |open| EventKind::Finding { id: finding.id.clone(), finding: finding.kind, open };
    let (kind, verb) = match turn {
        Turn::Opened => (of_finding(true), "opened".into()),
        Turn::Worsened => (EventKind::Changed, format!("is now {}", finding.severity)),
        Turn::Closed => (of_finding(false), "closed".into()),
    };
    let muted = if muted { " (muted)" } else { "" };
    Event::new(now, severity, kind, subject, format!("{} {verb}{muted}: {}", finding.kind, finding.text))
}
