//! What the rules look at.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Thresholds,
    candidate::{Candidate, Location, first_end},
    evidence::{Evidence, Signal},
    series::Series,
    tracker::GROUPING_TIME,
    wording::{Wording, link_name, port_name},
};
use crate::{
    fabric::{FindingId, FindingKind, Moment, NodeIndex, PortIndex, Severity, Snapshot, Topology, units},
    wire::{Counter, Guid},
};

pub struct Facts<'a> {
    pub snapshot: &'a Snapshot,
    pub thresholds: &'a Thresholds,
    pub evidence: &'a Evidence,
    /// The findings that were open before this assessment.
    pub open: FxHashSet<FindingId>,
}

/// A link on which a counter has passed a limit.
#[derive(Clone, Copy)]
pub struct Breach {
    /// The end with the worst of it.
    pub port: PortIndex,
    pub signal: Signal,
    pub severity: Severity,
    pub count: u64,
    pub latest: Moment,
}

impl Breach {
    pub fn candidate(self, facts: &Facts, kind: FindingKind, describe: fn(&Facts, Self) -> Wording) -> Candidate {
        let candidate = Candidate::link(kind, facts.topology(), self.port, move |facts| describe(facts, self));
        Candidate { severity: self.severity, weight: self.count as f64, last_evidence: Some(self.latest), ..candidate }
    }
}

impl Facts<'_> {
    pub fn topology(&self) -> &Topology {
        &self.snapshot.topology
    }

    pub fn is_open(&self, kind: FindingKind, location: &Location) -> bool {
        self.open.contains(&location.id(kind))
    }

    /// The delay for a finding about cabling, so that the links of one device are judged together.
    pub fn grouping_time(&self) -> Duration {
        self.snapshot.origin.interval.clamp(GROUPING_TIME / 5, GROUPING_TIME)
    }

    pub fn severity(&self, series: &Series) -> Option<Severity> {
        series.severity(self.snapshot.taken.moment, self.thresholds.quiet)
    }

    /// One for each link.
    pub fn breaches(&self, kind: FindingKind) -> Vec<Breach> {
        let mut links = FxHashMap::<PortIndex, Breach>::default();
        for (&id, kept) in &self.evidence.ports {
            for (signal, series) in kept.series.iter().filter(|(signal, _)| signal.kind() == Some(kind)) {
                let (Some(severity), Some(port)) = (self.severity(series), self.topology().port_index(id)) else {
                    continue;
                };
                let breach = Breach { port, signal: *signal, severity, count: series.total(), latest: series.latest() };
                let worst = links.entry(self.topology().link_ends(port).fold(port, Ord::min)).or_insert(breach);
                let is_first = first_end(self.topology(), port, worst.port) == port;
                let is_worse = (severity, breach.count, is_first) > (worst.severity, worst.count, false);
                let latest = worst.latest.max(breach.latest);
                *worst = Breach { latest, ..if is_worse { breach } else { *worst } };
            }
        }
        links.into_values().collect()
    }

    pub fn series(&self, port: PortIndex) -> impl Iterator<Item = (Signal, &Series)> {
        let kept = self.evidence.ports.get(&self.topology().id(port));
        kept.into_iter().flat_map(|kept| &kept.series).map(|(signal, series)| (*signal, series))
    }

    /// How much a counter has risen lately, the time since the baseline included.
    pub fn risen(&self, port: PortIndex, counter: Counter) -> u64 {
        let own = self.series(port).filter(|(signal, _)| signal.counter() == counter && *signal != Signal::SeenDown);
        own.fold(0, |sum, (_, series)| sum.saturating_add(series.total()))
    }

    /// The time over which a series came about.
    pub fn span(&self, signal: Signal, series: &Series) -> Duration {
        let counters = self.snapshot.baseline.as_ref().and_then(|baseline| baseline.counters.as_ref());
        match (signal, counters) {
            (Signal::SinceBaseline(_), Some((taken, _))) => {
                self.snapshot.taken.wall_at(series.latest()).duration_since(*taken).try_into().unwrap_or_default()
            }
            _ => series.span(),
        }
    }

    /// A line for each counter of these kinds that rose at either end of a link, this end first.
    pub fn rises(&self, port: PortIndex, kinds: &[FindingKind]) -> Vec<String> {
        let ends = self.topology().link_ends(port);
        let all = ends.flat_map(|end| self.series(end).map(move |(signal, series)| (end, signal, series)));
        all.filter(|(_, signal, _)| signal.kind().is_some_and(|kind| kinds.contains(&kind)))
            .map(|(end, signal, series)| self.rise(end, signal, series))
            .collect()
    }

    fn rise(&self, port: PortIndex, signal: Signal, series: &Series) -> String {
        let (total, span) = (series.total(), units::duration(self.span(signal, series)));
        let (location, latest) = (self.topology().port_title(port), self.time(series.latest()));
        let limit = self.severity(series).and_then(|severity| self.thresholds.limits(signal.counter()).get(severity));
        let limit = limit.map(|limit| format!(" (limit {limit})")).unwrap_or_default();
        match signal {
            Signal::Counter(counter) => format!("{counter} +{total} in {span} at {location}{limit}, last {latest}"),
            Signal::SinceBaseline(counter) => {
                format!("{counter} +{total} in the {span} since the baseline at {location}{limit}")
            }
            Signal::SeenDown => {
                format!("Seen to go down {}{limit}, last {latest}", units::plural(total as usize, "time"))
            }
        }
    }

    /// For a finding's `affected`. A neighbouring switch would bring it into the scope of every host on that switch.
    pub fn adapters_among(&self, nodes: impl Iterator<Item = NodeIndex>) -> Vec<Guid> {
        nodes.map(|node| &self.topology()[node]).filter(|node| !node.is_switch()).map(|node| node.guid).collect()
    }

    pub fn time(&self, moment: Moment) -> String {
        self.snapshot.taken.wall_at(moment).strftime("%F %T UTC").to_string()
    }

    pub fn port(&self, port: PortIndex) -> String {
        port_name(self.topology(), port)
    }

    pub fn link(&self, port: PortIndex) -> String {
        link_name(self.topology(), port)
    }

    /// What else is wrong with a link, for the finding that stands for it all.
    pub fn link_state(&self, port: PortIndex) -> Vec<String> {
        let (topology, mut lines) = (self.topology(), Vec::new());
        match topology[port].link.rate_name() {
            _ if !topology[port].is_up() && topology[port].listed => lines.push("The link is down now".into()),
            Some(rate) => lines.push(format!("The link runs at {rate}")),
            None => {}
        }
        for end in topology.link_ends(port) {
            let (reading, location) = (&self.snapshot.readings[end], topology.port_title(end));
            lines.extend(reading.blind().iter().map(|counter| format!("{counter} is saturated at {location}")));
            let absurd = reading.implausible.iter();
            lines.extend(absurd.map(|counter| format!("{counter} has an absurd 64-bit value at {location}, left out")));
        }
        lines
    }
}
