//! Which candidates are listed: one for each fault, and no more of a kind than a person can use.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    health::{
        FindingKind,
        finding::site::FaultSite,
        rules::{candidate::Candidate, facts::Facts},
        wording::Wording,
    },
    units,
};

/// Past this many of one kind, one more finding stands for the rest.
const MOST_OF_A_KIND: usize = 500;

/// For each site, the kinds of the candidates that are there or that cover it.
pub struct Explanations(FxHashMap<FaultSite, Vec<FindingKind>>);

impl Explanations {
    pub fn among(candidates: &[Candidate]) -> Self {
        let mut causes = FxHashMap::<_, Vec<_>>::default();
        for candidate in candidates.iter().filter(|candidate| !candidate.kind.symptoms().is_empty()) {
            for site in std::iter::once(&candidate.site).chain(&candidate.covers) {
                causes.entry(site.clone()).or_default().push(candidate.kind);
            }
        }
        Self(causes)
    }

    /// Whether a finding of this kind would be a mere symptom there.
    pub fn explain(&self, kind: FindingKind, site: &FaultSite) -> bool {
        self.0.get(site).is_some_and(|causes| causes.iter().any(|cause| cause.symptoms().contains(&kind)))
    }
}

pub fn shortlist(facts: &Facts, explanations: &Explanations, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    // The finding that explains a link's waits does not tell the ports behind it why they wait.
    let is_symptom = |it: &Candidate| explanations.explain(it.kind, &it.site) && it.waiting.len() < 2;
    candidates.retain(|it| !is_symptom(it) && !is_outside_scope(facts, it));
    candidates.sort_unstable_by(|a, b| {
        let order = a.kind.cmp(&b.kind).then(b.severity.cmp(&a.severity));
        order.then(b.weight.total_cmp(&a.weight)).then_with(|| a.site.cmp(&b.site))
    });
    let mut listed = Vec::new();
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
