//! A snapshot, and what the screen makes of it. Each part is rebuilt only when what it rests on changes.

mod catalog;
mod filter;
mod names;
mod query;
pub mod rank;
mod totals;

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use catalog::Catalog;
use filter::Filter;
use jiff::{Timestamp, tz::TimeZone};
pub use query::{Amount, Query};
use rustc_hash::{FxHashMap, FxHasher};

use totals::SweepTotals;

use super::{target::KeyTarget, theme::Theme};
use crate::{
    fabric::{
        Counts, Direction, End, EventKind, Moment, NodeIndex, Phase, PortIndex, Severity, SweepSummary,
        scope::ScopeCache,
    },
    health::{Finding, Snapshot, Thresholds, verdict::Verdict},
    report::ticket::{Ticket, TicketLine},
    units,
    wire::{Counter, CounterSet},
};

/// How far back "rising now" looks.
const RECENT: Duration = Duration::from_secs(10);

/// Cheap to clone.
#[derive(Clone)]
pub struct View {
    /// Within the scope.
    pub snapshot: Arc<Snapshot>,
    pub query: Query,
    pub theme: Theme,
    pub zone: TimeZone,
    pub catalog: Arc<Catalog>,
    pub filter: Arc<Filter>,
    pub recent: Arc<Recent>,
    pub verdict: Arc<Verdict>,
    /// One for each sweep of the history.
    pub sweep_totals: Arc<[SweepTotals]>,
    /// The worst finding for each port and for each node as a whole. A muted one counts as information.
    trouble: Arc<FxHashMap<End, Severity>>,
    pub unscoped: Arc<Snapshot>,
    scope: Option<ScopeCache>,
    thresholds: Arc<Thresholds>,
    /// The scope's congestion that the whole fabric's findings leave out.
    congestion: Arc<[Finding]>,
    /// What the parts above were made from.
    stamp: Option<Stamp>,
    /// Counts the times that the counters, the findings or the topology have changed.
    pub revision: u64,
}

/// The rises of the last few sweeps.
#[derive(Default)]
pub struct Recent {
    pub rises: FxHashMap<PortIndex, Counts>,
    pub span: Duration,
}

/// Equal for two snapshots that have the same counters and findings.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    phase: Phase,
    sweep: Option<SweepSummary>,
    /// Until a sweep has ended, any snapshot may hold new readings.
    filling: Option<Moment>,
    /// A reset changes counters between sweeps.
    resets: u64,
    findings: u64,
}

impl Stamp {
    fn of(snapshot: &Snapshot) -> Self {
        let mut hasher = FxHasher::default();
        for finding in snapshot.all_findings() {
            (&finding.id, finding.severity, &finding.text, finding.mute.is_some()).hash(&mut hasher);
        }
        for incident in snapshot.incidents.iter() {
            (&incident.finding.id, incident.closed).hash(&mut hasher);
        }
        for area in snapshot.work_areas.open_at(snapshot.taken.wall) {
            (&area.hostlist, area.end()).hash(&mut hasher);
        }
        let resets = snapshot.feed.entries().filter(|entry| matches!(entry.event.kind, EventKind::Reset { .. }));
        Self {
            resets: resets.map(|entry| entry.event.count).sum(),
            phase: snapshot.phase,
            sweep: snapshot.sweep,
            filling: snapshot.sweep.is_none().then_some(snapshot.taken.moment),
            findings: hasher.finish(),
        }
    }
}

impl View {
    pub fn new(query: Query, theme: Theme, zone: TimeZone, thresholds: Thresholds) -> Self {
        let mut view = Self {
            snapshot: Arc::default(),
            theme,
            zone,
            query,
            catalog: Arc::default(),
            filter: Arc::default(),
            recent: Arc::default(),
            verdict: Arc::new(Verdict::of_present(&Snapshot::default())),
            sweep_totals: Arc::default(),

            trouble: Arc::default(),
            unscoped: Arc::default(),
            scope: None,
            thresholds: Arc::new(thresholds),
            congestion: Arc::default(),
            stamp: None,
            revision: 0,
        };
        view.refresh();
        view
    }

    /// Brings every part up to date with `unscoped` and `query`.
    pub fn refresh(&mut self) {
        let earlier_scope = self.snapshot.scope.clone();
        self.apply_scope();
        let snapshot = self.snapshot.clone();
        if earlier_scope.as_ref().map(|scope| scope.hostlist()) != snapshot.scope.as_ref().map(|scope| scope.hostlist())
        {
            self.sweep_totals = Arc::default();
        }
        if !self.catalog.fits(&snapshot) {
            self.catalog = Arc::new(Catalog::new(&snapshot, &self.catalog));
            self.stamp = None;
        }
        if !self.filter.fits(self.query.filter(), &snapshot.topology) {
            self.filter = Arc::new(Filter::new(self.query.filter(), &snapshot, &self.catalog));
        }
        let stamp = Some(Stamp::of(&snapshot));
        if self.stamp != stamp {
            let (rises, span) = snapshot.history.recent_rises(RECENT);
            self.recent = Arc::new(Recent { rises, span });
            self.verdict = Arc::new(Verdict::of_present(&snapshot));
            self.trouble = Arc::new(trouble(&snapshot));
            self.sweep_totals = totals::of_history(&snapshot.history, &self.catalog.ports, &self.sweep_totals).into();
            self.stamp = stamp;
            self.revision += 1;
        }
    }

    fn apply_scope(&mut self) {
        let whole = &self.unscoped;
        let Some(hostlist) = &self.query.scope else {
            self.snapshot = whole.clone();
            return;
        };
        self.scope.take_if(|cache| cache.hostlist() != hostlist);
        let cache = self.scope.get_or_insert_with(|| ScopeCache::new(hostlist.clone(), whole.hosts.rule().clone()));
        let mut scoped = whole.within(cache.get(&whole.topology));
        let shown = &self.snapshot;
        if shown.scope.as_ref().is_none_or(|scope| scope.hostlist() != hostlist)
            || shown.sweep != scoped.sweep
            || shown.unmatched_mutes != scoped.unmatched_mutes
        {
            self.congestion = scoped.untold_congestion(&self.thresholds, &self.congestion).into();
        }
        scoped.add_congestion(&self.congestion);
        self.snapshot = Arc::new(scoped);
        // Until the first hosts are known, neither is the rule that names them.
        if whole.hosts.all().is_empty() {
            self.scope = None;
        }
    }

    /// The ports in scope that pass the filter, in the order of their names.
    pub fn ports(&self) -> impl Iterator<Item = PortIndex> {
        self.catalog.ports.iter().copied().filter(|&port| self.filter.admits_port(&self.snapshot.topology, port))
    }

    /// The error counters that are not suppressed.
    pub fn watched(&self) -> CounterSet {
        CounterSet::ERRORS - self.query.suppressed
    }

    /// Since `z`, else since the baseline or the start.
    pub fn increase(&self, port: PortIndex, counter: Counter) -> u64 {
        let topology = &self.snapshot.topology;
        let earlier = self.query.zero.as_ref().and_then(|zero| {
            let same = zero.topology.numbering() == topology.numbering();
            let port = if same { port } else { zero.topology.port_index(topology.id(port))? };
            Some(zero.readings[port].risen.get(counter))
        });
        let risen = self.snapshot.readings[port].risen.get(counter);
        if self.query.zero.is_some() {
            return risen.saturating_sub(earlier.unwrap_or(0));
        }
        // A finding may rest on what rose before this run.
        self.snapshot.counts_of_findings.get(&topology.id(port)).map_or(risen, |counts| counts.get(counter).max(risen))
    }

    /// `since 10:04:12`: what increases count from.
    pub fn increases_since(&self) -> String {
        let baseline = self.snapshot.baseline.as_ref().filter(|baseline| baseline.counters.is_some());
        match (&self.query.zero, baseline) {
            (Some(zero), _) => format!("since {}", self.time(zero.taken.wall)),
            (None, Some(baseline)) => format!("since the baseline of {}", self.time(baseline.taken)),
            (None, None) if self.snapshot.earlier.is_some() && !self.snapshot.counts_of_findings.is_empty() => {
                "since start, or since a finding began".to_owned()
            }
            (None, None) => "since start".to_owned(),
        }
    }

    /// Counts a second of these counters together, over the last few sweeps.
    pub fn rise_rate(&self, port: PortIndex, counters: CounterSet) -> f64 {
        match self.recent.rises.get(&port) {
            Some(rises) if !self.recent.span.is_zero() => {
                let sum = counters.iter().fold(0.0, |sum, counter| sum + rises.get(counter) as f64);
                sum / self.recent.span.as_secs_f64()
            }
            _ => 0.0,
        }
    }

    /// `None` unless the counter is being read, can still rise, and has been read twice.
    pub fn counter_rate(&self, port: PortIndex, counter: Counter) -> Option<f64> {
        let reading = &self.snapshot.readings[port];
        if counter == Counter::PortXmitWait {
            return reading.rate(counter);
        }
        let can_rise = reading.current(counter).is_some() && !reading.blind().contains(counter);
        (can_rise && !self.recent.span.is_zero()).then(|| self.rise_rate(port, CounterSet::only(counter)))
    }

    /// Of the busier direction, from 0 to 1.
    pub fn share_of_capacity(&self, port: PortIndex) -> Option<f64> {
        Some(self.busier_rate(port)? / self.snapshot.topology[port].link.capacity()?.0)
    }

    /// Bytes a second.
    pub fn busier_rate(&self, port: PortIndex) -> Option<f64> {
        let reading = &self.snapshot.readings[port];
        Some(reading.data_rate(Direction::Transmit)?.0.max(reading.data_rate(Direction::Receive)?.0))
    }

    /// Such a port is inside its switch, and has no cage.
    pub fn leads_to_sharp(&self, port: PortIndex) -> bool {
        let topology = &self.snapshot.topology;
        topology[port].last_peer().is_some_and(|peer| topology.node_of(peer).is_aggregation_node())
    }

    pub fn trouble(&self, end: impl Into<End>) -> Option<Severity> {
        self.trouble.get(&end.into()).copied()
    }

    pub fn port_of(&self, target: &KeyTarget) -> Option<PortIndex> {
        self.snapshot.topology.port_index(target.end?.port_id()?)
    }

    pub fn node_of(&self, target: &KeyTarget) -> Option<NodeIndex> {
        self.snapshot.topology.node_index(target.end?.guid)
    }

    /// The open findings about a target: its own first, muted ones last. A port has those of its link and its node.
    pub fn findings_of(&self, target: &KeyTarget) -> Vec<&Finding> {
        let is_own = |finding: &Finding| target.finding.as_ref().is_some_and(|own| own.id == finding.id);
        // A path, or the far end of a link, can lead out of the scope.
        let is_outside = self.port_of(target).is_some_and(|port| !self.snapshot.in_scope(port));
        let all = if is_outside { &self.unscoped } else { &self.snapshot }.all_findings();
        let mut found: Vec<&Finding> = all
            .filter(|finding| is_own(finding) || target.end.is_some_and(|at| self.snapshot.is_about(finding, at)))
            .collect();
        found.sort_by_key(|finding| (!is_own(finding), finding.mute.is_some()));
        found
    }

    pub fn ticket(&self, target: &KeyTarget) -> Vec<TicketLine> {
        let (findings, incident) = (self.findings_of(target), target.ended_incident(&self.unscoped));
        let event = target.events.last().map(|entry| &entry.event);
        Ticket { snapshot: &self.snapshot, end: target.end, findings, incident, event, zone: &self.zone }.lines()
    }

    /// With its date, unless that is the snapshot's.
    pub fn time(&self, time: Timestamp) -> String {
        let [local, taken] = [time, self.snapshot.taken.wall].map(|time| self.zone.to_datetime(time));
        local.strftime(if local.date() == taken.date() { "%T" } else { "%b %d %T" }).to_string()
    }

    /// As [`Self::time`], without the seconds.
    pub fn minute(&self, time: Timestamp) -> String {
        let time = self.time(time);
        time.rsplit_once(':').map_or(time.clone(), |(minute, _)| minute.to_owned())
    }

    /// Whether a window is open for the nodes of the scope, or for some of them.
    pub fn is_scope_in_maintenance(&self) -> bool {
        let Some(scope) = &self.query.scope else { return false };
        let mut areas = self.snapshot.work_areas.open_at(self.snapshot.taken.wall);
        areas.any(|area| area.hostlist.parse().is_ok_and(|nodes| scope.includes(&nodes)))
    }

    /// With its zone, for a moment that is not the present.
    pub fn date_and_time(&self, time: Timestamp) -> String {
        units::date_and_time(time, &self.zone)
    }

    /// A finding's or an event's words, with their times as the rest of the screen has them.
    pub fn retimed(&self, text: &str) -> String {
        units::rewrite_times(text, |time| self.time(time))
    }
}

fn trouble(snapshot: &Snapshot) -> FxHashMap<End, Severity> {
    let mut worst = FxHashMap::default();
    for finding in snapshot.findings.iter() {
        // A mute quiets a fault, but does not make its link healthy.
        let severity = if finding.mute.is_some() { Severity::Info } else { finding.severity };
        for end in finding.ends.iter().flat_map(|&end| [end, End { port: None, ..end }]) {
            let known = worst.entry(end).or_insert(severity);
            *known = severity.max(*known);
        }
    }
    worst
}
