//! The links on which a counter has passed a limit.

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::{
    candidate::{Candidate, first_end},
    facts::Facts,
};
use crate::{
    fabric::{PortIndex, Severity},
    health::{FindingKind, evidence::Signal, finding::site::FaultSite, time::Span, wording::Wording},
};

/// The worst that one link has counted towards one kind of finding.
#[derive(Clone, Copy)]
pub struct Breach {
    /// The end that counted it.
    pub port: PortIndex,
    pub signal: Signal,
    pub severity: Severity,
    pub count: u64,
    /// The time in which `count` came about.
    pub span: Span,
    /// The latest rise of any counter that has passed a limit at either end.
    pub latest: Timestamp,
}

impl Breach {
    /// One breach for each link on which a counter of this kind has passed a limit.
    pub fn all(facts: &Facts, kind: FindingKind) -> Vec<Self> {
        let topology = facts.topology();
        let mut links = FxHashMap::<PortIndex, Self>::default();
        for (&id, kept) in &facts.evidence.ports {
            for (signal, series) in kept.series.iter().filter(|(signal, _)| signal.kind() == Some(kind)) {
                let (Some(severity), Some(port)) = (series.severity(), topology.port_index(id)) else { continue };
                let span = series.span();
                let breach = Self { port, signal: *signal, severity, count: series.total(), span, latest: span.to };
                let worst = links.entry(topology.link_ends(port).fold(port, Ord::min)).or_insert(breach);
                let latest = worst.latest.max(breach.latest);
                let order = (severity, breach.count).cmp(&(worst.severity, worst.count));
                if order.is_gt() || order.is_eq() && first_end(topology, port, worst.port) == port {
                    *worst = breach;
                }
                worst.latest = latest;
            }
        }
        links.into_values().collect()
    }

    pub fn candidate(
        self,
        facts: &Facts,
        kind: FindingKind,
        describe: impl Fn(&Facts, Self) -> Wording + Send + Sync + 'static,
    ) -> Candidate {
        let (topology, near) = (facts.topology(), facts.topology().id(self.port));
        let mut candidate = Candidate::link(kind, topology, self.port, move |facts| describe(facts, self));
        // A far end that cannot be seen at the moment does not make it another link, with another id.
        if topology.far_end(self.port).is_none()
            && let Some(far) = facts.evidence.ports.get(&near).and_then(|kept| kept.far)
        {
            candidate.covers.push(std::mem::replace(&mut candidate.site, FaultSite::between(near, Some(far))));
        }
        if let Some([then, far_then]) = facts.evidence.ports.get(&near).and_then(|kept| kept.moved_from) {
            candidate.covers.push(FaultSite::between(then, Some(far_then)));
        }
        let (severity, weight) = (self.severity, self.count as f64);
        Candidate { severity, weight, last_evidence: Some(self.latest), continues_covered: true, ..candidate }
    }
}
