//! What the rules look at.

use std::time::Duration;

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use crate::{
    fabric::{FindingId, Moment, NodeIndex, PortIndex, Text, Topology, location::node_name},
    health::{
        FindingKind, Snapshot, Thresholds,
        evidence::{Evidence, Signal, outage::Outage, series::Series},
        finding::{
            departure::DepartedHost,
            mute::{Mutes, mute_of},
            site::FaultSite,
        },
        logbook::Logbook,
        maintenance::WorkAreas,
        repairs::Repairs,
        time::{GROUPING_TIME, Span},
        wording::{self, link_name},
    },
    units,
    wire::{Counter, Guid},
};

pub struct Facts<'a> {
    pub snapshot: &'a Snapshot,
    pub thresholds: &'a Thresholds,
    pub evidence: &'a Evidence,
    pub repairs: &'a Repairs,
    pub mutes: &'a Mutes,
    pub work_areas: &'a WorkAreas,
    pub logbook: &'a Logbook,
    /// The hosts that went together and are not all back, by the site of their finding.
    pub departures: Vec<(FaultSite, Vec<DepartedHost>)>,
    /// The snapshot holds only the links of the host that we run on.
    pub is_of_own_host: bool,
    /// The findings that were open before this assessment.
    pub open: FxHashSet<FindingId>,
    /// The time of this assessment, on the clock that dates the evidence.
    pub now: Timestamp,
}

impl Facts<'_> {
    pub fn topology(&self) -> &Topology {
        &self.snapshot.topology
    }

    pub fn is_open(&self, kind: FindingKind, site: &FaultSite) -> bool {
        self.open.contains(&site.id(kind))
    }

    pub fn is_muted(&self, kind: FindingKind, site: &FaultSite) -> bool {
        !self.mutes.is_empty()
            && mute_of(&site.id(kind), kind.severity(), self.mutes, self.snapshot.taken.wall).is_some()
    }

    /// The delay for a finding about cabling, so that the links of one device are judged together.
    pub fn grouping_time(&self) -> Duration {
        self.snapshot.origin.interval.clamp(GROUPING_TIME / 5, GROUPING_TIME)
    }

    pub fn series(&self, port: PortIndex) -> impl Iterator<Item = (Signal, &Series)> {
        self.evidence.series(self.topology().id(port))
    }

    pub fn outage(&self, port: PortIndex) -> Option<&Outage> {
        self.evidence.outage(self.topology().id(port))
    }

    /// Whether an SM runs on this port, or did until its link began to fail.
    pub fn has_run_sm(&self, port: PortIndex) -> bool {
        self.evidence.ports.get(&self.topology().id(port)).is_some_and(|kept| kept.has_run_sm)
    }

    /// How much a counter has risen lately, the time since an earlier look included.
    pub fn risen(&self, port: PortIndex, counter: Counter) -> u64 {
        let own = self.series(port).find(|(signal, _)| *signal == Signal::Counter(counter));
        own.map_or(0, |(_, series)| series.total())
    }

    /// A span in words: `in 48s`, `in 23h 59m since the baseline`, or `between` two times.
    pub fn during(&self, span: Span) -> String {
        let has_baseline = self.snapshot.baseline.as_ref().is_some_and(|baseline| baseline.counters.is_some());
        match (span.watched, has_baseline) {
            (true, _) => format!("in {}", units::duration(span.length())),
            (false, true) => format!("in {} since the baseline", units::duration(span.length())),
            (false, false) => wording::when(span),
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
        let (total, span) = (series.total(), series.span());
        let mut line = match signal {
            Signal::Counter(counter) => {
                format!("{} {} at {}", units::rise(counter, total), self.during(span), self.port(port))
            }
            Signal::SeenDown => format!("Seen to go down {}", units::plural(total as usize, "time")),
        };
        let limits = self.thresholds.limits_at(signal.counter(), self.topology()[port].link.speed);
        if let Some(limit) = series.severity().and_then(|severity| limits.get(severity)) {
            line += &format!(" (limit {limit})");
        }
        let watched = series.watched_part();
        if watched.total() > 0 && !span.watched {
            line += &format!(", {} of them {} of watching", watched.total(), self.during(watched.span()));
        }
        if watched.total() > 0 {
            line += &format!(", last {}", units::utc(span.to));
        }
        line
    }

    /// A line for each counter that rose with the link's latest drop, and has not been counted against it.
    pub fn errors_with_drop(&self, port: PortIndex) -> Vec<String> {
        let mut lines = Vec::new();
        for end in self.topology().link_ends(port) {
            let Some(outage) = self.outage(end).filter(|outage| outage.back.is_some()) else { continue };
            for errors in outage.errors() {
                let or_later = if errors.span.watched { "" } else { " or at another time between the two looks" };
                let rise = units::rise(errors.signal.counter(), errors.count);
                lines.push(format!("{rise} at {}, with the drop{or_later}", self.port(end)));
            }
        }
        lines
    }

    /// A line for each counter that rose as the link went down, while the link is not back.
    pub fn errors_to_be_judged(&self, port: PortIndex) -> Vec<String> {
        let mut lines = Vec::new();
        for end in self.topology().link_ends(port) {
            let Some(outage) = self.outage(end).filter(|outage| outage.back.is_none()) else { continue };
            for errors in outage.errors() {
                let rise = units::rise(errors.signal.counter(), errors.count);
                lines.push(format!("{rise} at {}, to be judged when the link is back", self.port(end)));
            }
        }
        lines
    }

    /// The adapters among some nodes, for a finding's `affected`. A neighbouring switch would bring the finding
    /// into the scope of every host on that switch.
    pub fn adapters_among(&self, nodes: impl Iterator<Item = NodeIndex>) -> Vec<Guid> {
        nodes.map(|node| &self.topology()[node]).filter(|node| !node.is_switch()).map(|node| node.guid).collect()
    }

    pub fn time(&self, moment: Moment) -> String {
        units::utc(self.snapshot.taken.wall_at(moment))
    }

    pub fn node(&self, node: NodeIndex) -> Text {
        node_name(self.topology(), node)
    }

    pub fn node_of(&self, port: PortIndex) -> Text {
        self.node(self.topology()[port].node)
    }

    /// A port's name without its panel label, which the finding's first line gives.
    pub fn port(&self, port: PortIndex) -> String {
        self.topology().port_title(port)
    }

    pub fn link(&self, port: PortIndex) -> String {
        link_name(self.topology(), port)
    }

    /// What else is wrong with a link, for the finding that stands for it all.
    pub fn link_state(&self, port: PortIndex) -> Vec<String> {
        let topology = self.topology();
        let mut lines = self.errors_with_drop(port);
        if let Some(ends) = self.evidence.ports.get(&topology.id(port)).and_then(|kept| kept.moved_from) {
            let [near, far] =
                ends.map(|end| topology.port_index(end).map_or("another port".into(), |it| self.port(it)));
            lines.push(format!(
                "The errors began before this cable was moved from {near} and {far}; moving a plug is no repair"
            ));
        }
        if topology[port].is_listed_down() {
            lines.push("The link was last seen down".into());
        } else if let Some(rate) = topology.rate_name(port) {
            lines.push(format!("The link runs at {rate}"));
        }
        for end in topology.link_ends(port) {
            let (reading, name) = (&self.snapshot.readings[end], self.port(end));
            lines.extend(reading.blind().iter().map(|counter| format!("{counter} is saturated at {name}")));
            let absurd = reading.implausible.iter();
            lines.extend(absurd.map(|counter| format!("{counter} has an absurd 64-bit value at {name}, left out")));
        }
        lines
    }
}
