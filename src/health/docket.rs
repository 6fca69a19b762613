//! From suspects to findings: one for each fault, ranked, and announced as they open and close.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    case::Case,
    suspect::{Place, Suspect, Wording},
};
use crate::fabric::{
    Event, EventKind, Finding, FindingId, FindingKind, Moment, Mute, Phase, Severity, Subject, Text, units,
};

/// Past this many of one kind, one more finding stands for the rest.
const MOST_OF_A_KIND: usize = 500;

/// The links of a device that goes or returns are not all seen to change at once.
pub const GATHERING: Duration = Duration::from_millis(1500);

/// How long a suspect that turns up during the run must last to become a finding.
fn probation(case: &Case, suspect: &Suspect) -> Duration {
    use FindingKind::*;
    match suspect.kind {
        _ if suspect.passing => case.thresholds.settle,
        LinkDown | NodeLost | Missing | Moved | Added => case.snapshot.origin.interval.clamp(GATHERING / 5, GATHERING),
        // One lost answer is no fault, and it stands until the next sweep, however far off that is.
        Unanswered => {
            let period = case.snapshot.sweep.map_or(Duration::ZERO, |sweep| sweep.period);
            (3 * case.snapshot.origin.interval).max(2 * GATHERING).min(case.thresholds.settle).max(period * 3 / 2)
        }
        // A new host's adapters come up one by one.
        Uneven => case.thresholds.settle,
        _ => Duration::ZERO,
    }
}

/// The kinds that follow from `cause` where both are at one place.
fn symptoms(cause: FindingKind) -> &'static [FindingKind] {
    use FindingKind::*;
    match cause {
        Flapping => {
            &[BadLink, LinkDown, NodeLost, Degraded, NotActive, Discards, Saturated, Congested, Unanswered, Missing]
        }
        BadLink => &[LinkDown, Degraded, NotActive, Discards, Saturated, Congested, Missing],
        NodeLost => &[LinkDown, Discards, Saturated, Congested, Unanswered, Missing, Uneven],
        LinkDown => &[Discards, Saturated, Congested, Unanswered, Missing],
        Degraded | Discards => &[Congested],
        Duplicate => &[NotActive, Unanswered, Missing],
        NoSm => &[NotActive],
        NotActive => &[Discards, Unanswered],
        Missing | Moved => &[Uneven],
        Unanswered | KeyViolation | Saturated | Congested | Uneven | Added => &[],
    }
}

struct Open {
    finding: Finding,
    place: Place,
    weight: f64,
    evidenced: Moment,
}

impl Open {
    fn rank(&self) -> impl Ord + use<'_> {
        // A host that is off is routine, and yields to a cable that is going bad.
        let host = self.finding.kind == FindingKind::NodeLost && self.finding.severity < Severity::Critical;
        let kind = if host { FindingKind::LinkDown } else { self.finding.kind };
        (std::cmp::Reverse(self.finding.severity), kind, std::cmp::Reverse(self.weight.to_bits()), &self.place)
    }
}

#[derive(Default)]
pub struct Docket {
    /// Worst first.
    open: Vec<Open>,
    /// When each suspect on probation will have lasted long enough; `None` before the first hearing.
    due: Option<FxHashMap<FindingId, Moment>>,
}

impl Docket {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.open.iter().map(|open| &open.finding)
    }

    pub fn next_due(&self) -> Moment {
        self.due.iter().flat_map(|due| due.values().copied()).min().unwrap_or(Moment::NEVER)
    }

    pub fn places(&self, kind: FindingKind) -> FxHashSet<&Place> {
        self.open.iter().filter(|open| open.finding.kind == kind).map(|open| &open.place).collect()
    }

    pub fn hear(
        &mut self,
        case: &Case,
        mut suspects: Vec<Suspect>,
        mutes: &BTreeMap<FindingId, Mute>,
        events: &mut Vec<Event>,
    ) {
        let now = case.snapshot.taken;

        let explained = explained(&suspects);
        let is_explained = |kind, place: &Place| explained.get(place).is_some_and(|kinds| kinds & bit(kind) != 0);
        suspects.retain(|suspect| !is_explained(suspect.kind, &suspect.place) && !is_elsewhere(case, suspect));

        let mut earlier: BTreeMap<_, _> = self.open.drain(..).map(|open| (open.finding.id.clone(), open)).collect();
        let (mut news, waited) = (FxHashMap::default(), self.due.replace(FxHashMap::default()));
        for suspect in shortlist(suspects) {
            let id = suspect.place.id(suspect.kind);
            let before = earlier.remove(&id);
            if let Some(waited) = waited.as_ref().filter(|_| before.is_none()) {
                let due = waited.get(&id).copied().unwrap_or(now.moment + probation(case, &suspect));
                if due > now.moment {
                    self.due.get_or_insert_default().insert(id, due);
                    continue;
                }
            }
            let open = write_up(case, suspect, before.as_ref());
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
            let wavers = kind == FindingKind::Unanswered && now.moment.since(open.evidenced) < case.thresholds.settle;
            // What cannot be seen has not been seen to heal.
            if case.snapshot.phase == Phase::LocalPortDown || wavers && !is_explained(kind, &open.place) {
                self.open.push(open);
            } else {
                events.push(announce(case, &open.finding, Turn::Closed, mutes));
            }
        }
        self.open.sort_by(|a, b| a.rank().cmp(&b.rank()));
        events.extend(
            self.findings().filter_map(|finding| Some(announce(case, finding, *news.get(&finding.id)?, mutes))),
        );
    }
}

/// Links outside the scope must not use up the room for findings. The baseline's have a scope of their own.
fn is_elsewhere(case: &Case, suspect: &Suspect) -> bool {
    matches!(suspect.place, Place::Link(..))
        && !matches!(suspect.kind, FindingKind::Missing | FindingKind::Moved)
        && case.snapshot.scope.as_ref().is_some_and(|scope| !suspect.ends.iter().any(|&end| scope.contains_end(end)))
}

fn bit(kind: FindingKind) -> u32 {
    1 << kind as u32
}

/// For each place, the kinds that need no finding of their own there.
fn explained(suspects: &[Suspect]) -> FxHashMap<Place, u32> {
    let mut explained = FxHashMap::<_, u32>::default();
    for suspect in suspects {
        let kinds = symptoms(suspect.kind).iter().fold(0, |kinds, &kind| kinds | bit(kind));
        for place in std::iter::once(&suspect.place).chain(&suspect.covers).filter(|_| kinds != 0) {
            *explained.entry(place.clone()).or_default() |= kinds;
        }
    }
    explained
}

fn shortlist(mut suspects: Vec<Suspect>) -> Vec<Suspect> {
    suspects.sort_unstable_by(|a, b| {
        let order = a.kind.cmp(&b.kind).then(b.severity.cmp(&a.severity));
        order.then(b.weight.total_cmp(&a.weight)).then_with(|| a.place.cmp(&b.place))
    });
    let (mut listed, mut seen) = (Vec::new(), FxHashSet::default());
    for alike in suspects.chunk_by(|a, b| a.kind == b.kind) {
        let (first, rest) = alike.split_at(alike.len().min(MOST_OF_A_KIND));
        listed.extend(first.iter().filter(|suspect| seen.insert((suspect.kind, &suspect.place))).cloned());
        listed.extend(rest.first().map(|worst| overflow(worst, rest)));
    }
    listed
}

fn overflow(worst: &Suspect, rest: &[Suspect]) -> Suspect {
    let (kind, count) = (worst.kind, rest.len());
    let nodes: FxHashSet<_> = rest.iter().flat_map(|suspect| &suspect.ends).map(|end| end.guid).collect();
    let describe = move |_: &Case| {
        let summary = format!("{} not listed", units::plural(count, &format!("more {kind} finding")));
        let advice = "So many at once have a common cause: look for it first, or look at fewer with check --nodes.";
        Wording { affected: nodes.iter().copied().collect(), ..Wording::at("Across the fabric", summary, advice) }
    };
    Suspect { severity: worst.severity, ..Suspect::new(kind, Place::Named("more"), worst.ends.clone(), describe) }
}

fn write_up(case: &Case, suspect: Suspect, before: Option<&Open>) -> Open {
    let now = case.snapshot.taken;
    let evidenced = suspect.evidenced.unwrap_or(now.moment);
    let unchanged = before.filter(|before| before.evidenced == evidenced);
    let last_seen = unchanged.map_or_else(|| now.wall_at(evidenced), |before| before.finding.last_seen);
    let wording = (suspect.describe)(case);
    let finding = Finding {
        id: suspect.place.id(suspect.kind),
        kind: suspect.kind,
        severity: suspect.severity,
        first_seen: before.map_or(last_seen, |before| before.finding.first_seen.min(last_seen)),
        last_seen,
        ends: suspect.ends,
        affected: wording.affected,
        summary: wording.summary.into(),
        text: wording.text.into(),
        evidence: wording.evidence.into_iter().map(Text::from).collect(),
        advice: wording.advice.into(),
        mute: None,
    };
    Open { finding, place: suspect.place, weight: suspect.weight, evidenced }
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

fn announce(case: &Case, finding: &Finding, turn: Turn, mutes: &BTreeMap<FindingId, Mute>) -> Event {
    let now = case.snapshot.taken.wall;
    let muted = mute_of(&finding.id, mutes, now).is_some();
    let severity = if muted || turn == Turn::Closed { Severity::Info } else { finding.severity };
    let subject = finding.ends.first().map(|end| {
        let baseline = case.snapshot.baseline.as_ref().map(|baseline| &baseline.topology);
        let mut topologies = std::iter::once(case.topology()).chain(baseline);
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
