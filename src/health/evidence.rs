//! The evidence: what each port has counted lately, kept by identity on the monotonic clock.

use std::{collections::BTreeMap, time::Duration};

use rustc_hash::FxHashMap;

use super::{Limits, Thresholds, series::Series, thresholds::finding_kind};
use crate::{
    fabric::{FindingKind, Moment, PortId, PortIndex, Subject, Topology},
    wire::{Counter, trap::TrapNumber},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Counter(Counter),
    /// A counter's increase between the baseline and our first reading.
    SinceBaseline(Counter),
    /// We saw the link go down, which not every device counts.
    SeenDown,
}

impl Signal {
    /// The counter whose limits apply.
    pub fn counter(self) -> Counter {
        match self {
            Self::Counter(counter) | Self::SinceBaseline(counter) => counter,
            Self::SeenDown => Counter::LinkDownedCounter,
        }
    }

    pub fn kind(self) -> Option<FindingKind> {
        finding_kind(self.counter())
    }

    /// Whether a link that goes down or trains moves it by itself.
    pub fn follows_training(self) -> bool {
        matches!(self.kind(), Some(FindingKind::BadLink | FindingKind::Discards))
    }
}

#[derive(Debug, Default)]
pub struct PortEvidence {
    pub series: Vec<(Signal, Series)>,
    /// When its link was last known to go down or come up.
    pub retrained: Option<Moment>,
    /// When the host at one end of its link was last found to have restarted.
    pub rebooted: Option<Moment>,
    /// The far end that `series` was counted against.
    far: Option<PortId>,
}

impl PortEvidence {
    /// What a port counted says nothing of the link that it has since become part of.
    fn follow_cable(&mut self, topology: &Topology, port: PortIndex) {
        let far = topology.far_end(port).map(|far| topology.id(far));
        if std::mem::replace(&mut self.far, far).is_some_and(|earlier| Some(earlier) != far) {
            self.series.clear();
        }
    }

    pub fn record(&mut self, signal: Signal, from: Moment, to: Moment, count: u64, limits: Limits) -> &mut Series {
        let location = self.series.iter().position(|(known, _)| *known == signal).unwrap_or_else(|| {
            // Most ports only ever have one.
            self.series.reserve_exact(1);
            self.series.push((signal, Series::default()));
            self.series.len() - 1
        });
        let series = &mut self.series[location].1;
        series.record(from, to, count, limits);
        series
    }

    pub fn forget_latest(&mut self, span: Duration, now: Moment, which: impl Fn(Signal) -> bool) {
        for (_, series) in self.series.iter_mut().filter(|(signal, _)| which(*signal)) {
            series.forget_latest(span, now);
        }
    }
}

/// The key-violation traps about one sender.
#[derive(Clone, Debug)]
pub struct Violations {
    pub count: u64,
    pub latest: Moment,
    pub trap: TrapNumber,
    pub refused_by: Option<Subject>,
    pub sender_known: bool,
}

#[derive(Debug, Default)]
pub struct Evidence {
    /// In order, so that a pass over them takes each switch's ports together.
    pub ports: BTreeMap<PortId, PortEvidence>,
    /// By the sender's port, else by the port that refused; `None` where neither is on the fabric.
    pub violations: FxHashMap<Option<PortId>, Violations>,
}

impl Evidence {
    pub fn of_port(&mut self, topology: &Topology, port: PortIndex) -> &mut PortEvidence {
        let far = || topology.far_end(port).map(|far| topology.id(far));
        self.ports.entry(topology.id(port)).or_insert_with(|| PortEvidence { far: far(), ..PortEvidence::default() })
    }

    /// Call it when the topology has changed.
    pub fn follow_cables(&mut self, topology: &Topology) {
        for (&id, kept) in &mut self.ports {
            if let Some(port) = topology.port_index(id) {
                kept.follow_cable(topology, port);
            }
        }
    }

    pub fn expire(&mut self, now: Moment, thresholds: &Thresholds) {
        self.ports.retain(|_, kept| {
            kept.series.retain_mut(|(signal, series)| {
                series.expire(now, thresholds.quiet, thresholds.limits(signal.counter()));
                !series.is_empty()
            });
            // A port's next reading may come long after its link trained.
            let remembered = thresholds.quiet.max(thresholds.training);
            !kept.series.is_empty() || kept.retrained.is_some_and(|at| now.since(at) < remembered)
        });
        self.violations.retain(|_, violations| now.since(violations.latest) < thresholds.quiet);
    }
}
