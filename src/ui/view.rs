//! A snapshot, and the rows that the current pane makes of it. Each part is rebuilt only when what it rests on changes.

mod catalog;
mod filter;
pub mod grid;
mod lists;
mod query;
mod rows;

use std::{hash::BuildHasher, sync::Arc, time::Duration};

use catalog::Catalog;
use filter::Filter;
use jiff::{Timestamp, tz::TimeZone};
pub use lists::{List, RowKey, Target};
pub use query::{Amount, FabricView, Field, Query, Sort};
pub use rows::NodeTotals;
use rows::Rows;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Options, Pane, theme::Theme};
use crate::{
    fabric::{
        Counts, End, EventKind, FeedEntry, Finding, Moment, Phase, PortIndex, Severity, Snapshot, SweepSummary,
        scope::Scope,
    },
    wire::{Counter, CounterSet},
};

/// How far back "rising now" looks.
const RECENT: Duration = Duration::from_secs(10);

/// Cheap to clone, so that another thread can bring a copy up to date.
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
    pub rows: Arc<Rows>,
    /// Those that pass the filter, as places in the snapshot's list; muted ones last.
    pub findings: Arc<[usize]>,
    /// Oldest first.
    pub events: Arc<[Arc<FeedEntry>]>,
    /// The worst finding that is not muted, for each port and for each node as a whole.
    trouble: Arc<FxHashMap<End, Severity>>,
    unscoped: Arc<Snapshot>,
    scope: Option<Arc<Scope>>,
    /// What `recent` and `rows` were built from, and for which revision of the query.
    built: Option<(Stamp, u64)>,
}

/// The rises of the last few sweeps.
#[derive(Default)]
pub struct Recent {
    rises: FxHashMap<PortIndex, Counts>,
    pub span: Duration,
}

/// Equal for two snapshots whose rows would stand in the same order.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    topology: u64,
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
        let hash = |finding: &Finding| FxBuildHasher.hash_one((&finding.id, finding.severity, finding.mute.is_some()));
        let resets = snapshot.feed.entries().filter(|entry| matches!(entry.event.kind, EventKind::Reset { .. }));
        Self {
            topology: snapshot.topology.revision(),
            phase: snapshot.phase,
            sweep: snapshot.sweep,
            filling: snapshot.sweep.is_none().then_some(snapshot.taken.moment),
            resets: resets.map(|entry| entry.event.count).sum(),
            findings: snapshot.findings.iter().map(hash).fold(0, u64::wrapping_add),
        }
    }
}

impl View {
    pub fn new(options: Options) -> Self {
        Self {
            snapshot: Arc::default(),
            theme: options.theme,
            zone: options.zone.clone(),
            query: Query::new(options),
            catalog: Arc::default(),
            filter: Arc::default(),
            recent: Arc::default(),
            rows: Arc::default(),
            findings: Arc::default(),
            events: Arc::default(),
            trouble: Arc::default(),
            unscoped: Arc::default(),
            scope: None,
            built: None,
        }
    }

    pub fn show(&mut self, snapshot: Arc<Snapshot>) {
        self.unscoped = snapshot;
        self.refresh();
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Query)) {
        change(&mut self.query);
        self.query.revision += 1;
        self.refresh();
    }

    /// Takes the place of `self`, keeping any change made to the query since `newer` was cloned.
    pub fn replace(&mut self, newer: Self) {
        let query = std::mem::replace(self, newer).query;
        if query.revision != self.query.revision {
            self.query = query;
            self.refresh();
        }
    }

    fn refresh(&mut self) {
        self.apply_scope();
        let snapshot = self.snapshot.clone();
        if !self.catalog.fits(&snapshot) {
            self.catalog = Arc::new(Catalog::new(&snapshot, &self.catalog));
        }
        if !self.filter.fits(self.query.filter(), &snapshot.topology) {
            self.filter = Arc::new(Filter::new(self.query.filter(), &snapshot.topology, &self.catalog));
        }
        let stamp = Stamp::of(&snapshot);
        if self.built.is_none_or(|(built, _)| built != stamp) {
            let (rises, span) = snapshot.history.recent_rises(RECENT);
            self.recent = Arc::new(Recent { rises, span });
        }
        if self.built.replace((stamp, self.query.revision)) != Some((stamp, self.query.revision)) {
            self.trouble = Arc::new(rows::trouble(&snapshot));
            self.rows = Arc::new(Rows::new(self));
        }
        let wanted = |pane| [Pane::Overview, pane].contains(&self.query.pane);
        self.findings = if wanted(Pane::Overview) { rows::findings(self) } else { Arc::default() };
        self.events = if wanted(Pane::Events) { rows::events(self) } else { Arc::default() };
    }

    fn apply_scope(&mut self) {
        let whole = &self.unscoped;
        self.scope = self.query.scope.as_ref().map(|hostlist| {
            let fits = |scope: &&Arc<Scope>| scope.fits(&whole.topology) && scope.hostlist() == hostlist;
            let kept = [&self.scope, &whole.scope].into_iter().flatten().find(fits).cloned();
            kept.unwrap_or_else(|| Arc::new(Scope::new(hostlist, &whole.topology, &whole.hosts)))
        });
        self.snapshot = self.scope.clone().map_or_else(|| whole.clone(), |scope| Arc::new(whole.within(scope)));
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
        self.snapshot.readings[port].risen.get(counter).saturating_sub(earlier.unwrap_or(0))
    }

    /// `since 10:04:12`: what increases count from.
    pub fn increases_since(&self) -> String {
        let baseline = self.snapshot.baseline.as_ref().and_then(|baseline| baseline.counters.as_ref());
        match (&self.query.zero, baseline) {
            (Some(zero), _) => format!("since {}", self.time(zero.taken.wall)),
            (None, Some((taken, _))) => format!("since the baseline of {}", self.time(*taken)),
            (None, None) => "since start".to_owned(),
        }
    }

    /// Counts a second of these counters together, over the last few sweeps.
    pub fn rise_rate(&self, port: PortIndex, counters: CounterSet) -> f64 {
        let Some(rises) = self.recent.rises.get(&port).filter(|_| !self.recent.span.is_zero()) else { return 0.0 };
        counters.iter().map(|counter| rises.get(counter) as f64).sum::<f64>() / self.recent.span.as_secs_f64()
    }

    pub fn trouble(&self, end: End) -> Option<Severity> {
        self.trouble.get(&end).copied()
    }

    /// With its date, unless that is the snapshot's.
    pub fn time(&self, time: Timestamp) -> String {
        let [local, taken] = [time, self.snapshot.taken.wall].map(|time| self.zone.to_datetime(time));
        local.strftime(if local.date() == taken.date() { "%T" } else { "%b %d %T" }).to_string()
    }

    /// In full, for text that leaves the screen.
    pub fn date_and_time(&self, time: Timestamp) -> String {
        time.to_zoned_datetime(self.zone.clone()).strftime("%F %T %Z").to_string()
    }
}
