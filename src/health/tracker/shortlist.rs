//! Which candidates are listed: one for each fault, and no more of a kind than a person can use.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    fabric::{FindingId, Severity},
    health::{
        FindingKind,
        finding::{kind::Trait, mute::mute_of, site::FaultSite},
        rules::{candidate::Candidate, facts::Facts},
        time::between,
        wording::Wording,
    },
    units,
};

/// Past this many of one kind, one more finding stands for the rest.
const MOST_OF_A_KIND: usize = 500;

/// Which candidates explain what: those of a kind that has symptoms, by each site that they are at or cover.
pub struct Explanations {
    causes: Vec<(FindingKind, FaultSite)>,
    by_site: FxHashMap<FaultSite, Vec<usize>>,
}

impl Explanations {
    pub fn among(candidates: &[Candidate]) -> Self {
        let mut explanations = Self { causes: Vec::new(), by_site: FxHashMap::default() };
        for candidate in candidates.iter().filter(|candidate| !candidate.kind.symptoms().is_empty()) {
            for site in std::iter::once(&candidate.site).chain(&candidate.covers) {
                explanations.by_site.entry(site.clone()).or_default().push(explanations.causes.len());
            }
            explanations.causes.push((candidate.kind, candidate.site.clone()));
        }
        explanations
    }

    /// The kinds and sites of the candidates of which a finding of this kind would be a mere symptom there.
    pub fn causes_of(&self, kind: FindingKind, site: &FaultSite) -> impl Iterator<Item = &(FindingKind, FaultSite)> {
        let causes = self.by_site.get(site).into_iter().flatten().map(|&index| &self.causes[index]);
        causes.filter(move |(cause, _)| cause.symptoms().contains(&kind))
    }

    /// The ids under which a finding goes on, since its cable has been moved, or other hosts have gone with its own.
    pub fn successors_of(&self, kind: FindingKind, site: &FaultSite) -> impl Iterator<Item = FindingId> {
        let covering = self.by_site.get(site).into_iter().flatten().map(|&index| &self.causes[index]);
        let is_successor = move |(other, now): &&(FindingKind, FaultSite)| *other == kind && now != site;
        let goes_on = move |(_, now): &&(FindingKind, FaultSite)| {
            kind.is(Trait::Counted) || kind == FindingKind::NodeLost && matches!(now, FaultSite::Named(_))
        };
        covering.filter(is_successor).filter(goes_on).map(move |(_, now)| now.id(kind))
    }

    /// Whether other outages stand for all of these sites.
    pub fn tell_outage_of(&self, sites: &[FaultSite]) -> bool {
        let is_out = |site| self.by_site.get(site).into_iter().flatten().any(|&it| self.causes[it].0.is(Trait::Outage));
        !sites.is_empty() && sites.iter().all(is_out)
    }

    pub fn explain(&self, kind: FindingKind, site: &FaultSite) -> bool {
        self.causes_of(kind, site).next().is_some()
    }
}

pub fn shortlist(facts: &Facts, explanations: &Explanations, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    // A few drops must not make a warning of a link whose errors are critical.
    let critical = candidates.iter().filter(|it| it.severity == Severity::Critical && !it.kind.is(Trait::Silence));
    let hiding: FxHashSet<_> = critical.flat_map(|it| explanations.causes_of(it.kind, &it.site)).cloned().collect();
    if !hiding.is_empty() {
        for candidate in candidates.iter_mut().filter(|it| hiding.contains(&(it.kind, it.site.clone()))) {
            candidate.severity = Severity::Critical;
        }
    }
    // The finding that explains a link's waits does not tell the ports behind it why they wait.
    let is_symptom = |it: &Candidate| {
        explanations.explain(it.kind, &it.site) && it.waiting.len() < 2 && !came_after_mute(facts, explanations, it)
    };
    candidates.retain(|it| !is_symptom(it) && !is_outside_scope(facts, it));
    candidates.sort_unstable_by(|a, b| {
        let order = a.kind.cmp(&b.kind).then(b.severity.cmp(&a.severity));
        order.then(b.weight.total_cmp(&a.weight)).then_with(|| a.site.cmp(&b.site))
    });
    // What is in maintenance must not use up the room of what is not, nor page by its number.
    let is_planned =
        |it: &mut Candidate| !it.ends.is_empty() && it.ends.iter().all(|&end| facts.work_areas.contain(end, facts.now));
    let planned: Vec<_> = candidates.extract_if(.., is_planned).collect();
    let mut listed = Vec::new();
    let mut seen = FxHashSet::default();
    for alike in planned.chunk_by(|a, b| a.kind == b.kind) {
        listed.extend(alike.iter().filter(|it| seen.insert(it.id())).take(MOST_OF_A_KIND).cloned());
    }
    for alike in candidates.chunk_by(|a, b| a.kind == b.kind) {
        let (first, rest) = alike.split_at(alike.len().min(MOST_OF_A_KIND));
        let mut seen = FxHashSet::default();
        for candidate in first {
            if seen.insert(&candidate.site) {
                listed.push(candidate.clone());
            }
        }
        if let Some(worst) = rest.first() {
            listed.push(overflow(worst, rest));
        }
    }
    listed
}

/// Whoever muted a link's errors has not agreed to its going down, or to its losing packets, afterwards.
fn came_after_mute(facts: &Facts, explanations: &Explanations, symptom: &Candidate) -> bool {
    let is_loss =
        symptom.kind.is(Trait::Outage) || symptom.kind.is(Trait::Counted) && !symptom.kind.is(Trait::BadSignal);
    let Some(began) = symptom.began.or(symptom.last_evidence).filter(|_| is_loss) else { return false };
    explanations.causes_of(symptom.kind, &symptom.site).all(|(kind, site)| {
        let mute = mute_of(&site.id(*kind), Severity::Info, facts.mutes, facts.snapshot.taken.wall);
        // A flapping link is expected to be down for a moment.
        let has_lasted = !kind.is(Trait::Dropped) || between(began, facts.now) >= facts.thresholds.settle;
        kind.is(Trait::Counted) && has_lasted && mute.is_some_and(|mute| mute.since < began)
    })
}

/// Links outside the scope must not use up the room for findings.
fn is_outside_scope(facts: &Facts, candidate: &Candidate) -> bool {
    let Some(scope) = &facts.snapshot.scope else { return false };
    let mut ends = candidate.ends.iter().copied().chain(candidate.waiting.iter().map(|&port| port.into()));
    matches!(candidate.site, FaultSite::Link(..))
        && !candidate.kind.compares_cabling()
        && !ends.any(|end| scope.contains_end(end) || scope.between().contains_end(end))
}

fn overflow(worst: &Candidate, rest: &[Candidate]) -> Candidate {
    let summary = format!("{} not listed", units::plural(rest.len(), &format!("more {} finding", worst.kind)));
    let nodes: FxHashSet<_> = rest.iter().flat_map(|candidate| &candidate.ends).map(|end| end.guid).collect();
    let describe = move |_: &Facts| {
        let advice = "So many at once have a common cause: look for it first, or look at fewer with check --nodes.";
        Wording { affected: nodes.iter().copied().collect(), ..Wording::at("Across the fabric", &summary, advice) }
    };
    let candidate = Candidate::new(worst.kind, FaultSite::Named("more".into()), worst.ends.clone(), describe);
    Candidate { severity: worst.severity, delay: worst.delay, ..candidate }
}
