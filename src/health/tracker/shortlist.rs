//! Which candidates are listed: one for each fault, and no more of a kind than a person can use.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    fabric::{FindingId, Severity},
    health::{
        FindingKind,
        evidence::outage,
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
    causes: Vec<Cause>,
    by_site: FxHashMap<FaultSite, Vec<usize>>,
}

struct Cause {
    kind: FindingKind,
    site: FaultSite,
    continues_covered: bool,
}

impl Explanations {
    pub fn among(candidates: &[Candidate]) -> Self {
        let mut explanations = Self { causes: Vec::new(), by_site: FxHashMap::default() };
        for &Candidate { kind, ref site, ref covers, continues_covered, .. } in
            candidates.iter().filter(|it| !it.kind.symptoms().is_empty() || it.continues_covered)
        {
            for site in std::iter::once(site).chain(covers) {
                explanations.by_site.entry(site.clone()).or_default().push(explanations.causes.len());
            }
            explanations.causes.push(Cause { kind, site: site.clone(), continues_covered });
        }
        explanations
    }

    fn at(&self, site: &FaultSite) -> impl Iterator<Item = &Cause> + use<'_> {
        self.by_site.get(site).into_iter().flatten().map(|&index| &self.causes[index])
    }

    /// The candidates of which a finding of this kind would be a mere symptom there.
    fn causes_of(&self, kind: FindingKind, site: &FaultSite) -> impl Iterator<Item = &Cause> + use<'_> {
        self.at(site).filter(move |cause| cause.kind.symptoms().contains(&kind))
    }

    /// The ids under which a finding goes on: those of its causes, and then those of its own kind at a new site.
    pub fn successors_of(&self, kind: FindingKind, site: &FaultSite) -> Vec<FindingId> {
        let heirs = self.at(site).filter(|it| it.continues_covered && it.kind == kind && it.site != *site);
        self.causes_of(kind, site).chain(heirs).map(|it| it.site.id(it.kind)).collect()
    }

    /// Whether other outages stand for all of these sites.
    pub fn tell_outage_of(&self, sites: &[FaultSite]) -> bool {
        !sites.is_empty() && sites.iter().all(|site| self.at(site).any(|it| it.kind.is(Trait::Outage)))
    }

    pub fn explain(&self, kind: FindingKind, site: &FaultSite) -> bool {
        self.causes_of(kind, site).next().is_some()
    }
}

pub fn shortlist(facts: &Facts, explanations: &Explanations, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    // A few drops must not make a warning of a link whose errors are critical.
    let critical = candidates.iter().filter(|it| it.severity == Severity::Critical && !it.kind.is(Trait::Silence));
    let hiding: FxHashSet<_> = critical
        .flat_map(|it| explanations.causes_of(it.kind, &it.site))
        .map(|it| (it.kind, it.site.clone()))
        .collect();
    // Nor must a warning keep it quiet that its link has died. The loss of a whole device speaks for itself.
    let has_died = |it: &&Candidate| {
        is_unwanted_outage(facts, it)
            && it.severity == Severity::Warning
            && it.began.is_none_or(|began| between(began, facts.now) >= it.delay)
            && explanations.causes_of(it.kind, &it.site).all(|cause| cause.kind.is(Trait::Counted))
    };
    let dead: FxHashSet<_> = candidates.iter().filter(has_died).map(|it| it.site.clone()).collect();
    for candidate in &mut candidates {
        if !hiding.is_empty() && hiding.contains(&(candidate.kind, candidate.site.clone())) {
            candidate.severity = Severity::Critical;
        }
        let may_hide_it = candidate.kind.is(Trait::BadSignal) && candidate.severity == Severity::Warning;
        candidate.has_died = may_hide_it && dead.contains(&candidate.site);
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
        is_unwanted_outage(facts, symptom) || symptom.kind.is(Trait::Counted) && !symptom.kind.is(Trait::BadSignal);
    let Some(began) = symptom.began.or(symptom.last_evidence).filter(|_| is_loss) else { return false };
    explanations.causes_of(symptom.kind, &symptom.site).all(|Cause { kind, site, .. }| {
        let mute = mute_of(&site.id(*kind), Severity::Info, facts.mutes, facts.snapshot.taken.wall);
        // A flapping link is expected to be down for a moment.
        let has_lasted = !kind.is(Trait::Dropped) || between(began, facts.now) >= facts.thresholds.settle;
        kind.is(Trait::Counted) && has_lasted && mute.is_some_and(|mute| mute.since < began)
    })
}

/// A port that someone has disabled for a repair stays down for a while after it is enabled again.
fn is_unwanted_outage(facts: &Facts, candidate: &Candidate) -> bool {
    let mut outages = candidate.ends.iter().filter_map(|end| facts.evidence.outage(end.port_id()?));
    candidate.kind.is(Trait::Outage)
        && !outages.any(|it| it.back.is_none() && it.cause == Some(outage::Cause::Disabled))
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
