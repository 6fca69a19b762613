//! Turns rises and events into evidence, whether they came while we watched or since an earlier look.

mod between_looks;
mod events;
mod healing;
pub mod landmarks;
mod old_totals;
mod restarts;
mod review;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use self::{healing::Healing, review::Review};
use super::{
    FindingKind, Snapshot, Thresholds,
    evidence::{
        Evidence, Increase, Signal,
        outage::{Cause, Outage},
    },
    maintenance::WorkAreas,
    repairs::Repairs,
    time::{Dating, Span, between},
};
use crate::{
    fabric::{Counts, Look, Moment, PortId, PortIndex, ReadStatus, Rise, Topology},
    wire::{Counter, CounterSet, Guid},
};

/// Rises wait here for the end of their sweep, by when the far end and the details are read too.
#[derive(Default)]
pub struct Pending {
    rises: Vec<(PortId, Rise)>,
    /// Errors on links whose far end has just gone silent. They wait one more assessment, in case the link proves to be down.
    doubtful: Vec<(PortId, Increase)>,
    /// When each port had last answered at the previous assessment.
    read_at: Vec<Option<Moment>>,
    numbering: u64,
    /// The devices whose uptime has been compared with the earlier look.
    weighed_uptimes: FxHashSet<Guid>,
}

impl Pending {
    pub fn add(&mut self, topology: &Topology, rises: &[Rise]) {
        let judged = rises.iter().filter(|rise| FindingKind::of_counter(rise.counter).is_some());
        self.rises.extend(judged.map(|&rise| (topology.id(rise.port), rise)));
    }
}

pub struct Intake<'a> {
    pub evidence: &'a mut Evidence,
    pub snapshot: &'a Snapshot,
    pub thresholds: &'a Thresholds,
    pub repairs: &'a Repairs,
    pub work_areas: &'a WorkAreas,
    /// The look to count from: the one that was resumed, else the baseline.
    pub earlier: Option<&'a Arc<Look>>,
    /// The snapshot holds only the links of the host that we run on.
    pub is_of_own_host: bool,
    /// When the host that all the links belong to last started.
    pub booted: Option<Timestamp>,
    pub dating: Dating,
    pub now: Timestamp,
}

/// What one port counted in one span.
struct Batch {
    port: PortIndex,
    span: Span,
    rises: Counts,
}

impl Intake<'_> {
    /// Enters the rises of a sweep that has ended, judges what outages hold, and follows the links that may heal.
    pub fn enter_sweep(&mut self, pending: &mut Pending) {
        self.enter_rises(pending);
        self.enter_uptimes(&mut pending.weighed_uptimes);
        let Self { snapshot, thresholds, is_of_own_host, dating, now, .. } = *self;
        let earlier = self.earlier.map(Arc::as_ref);
        Review { snapshot, thresholds, earlier, is_of_own_host, dating, now }.run(self.evidence);
        Healing { snapshot, thresholds, dating, now }.run(self.evidence);
        old_totals::forget_cleared(self.evidence, snapshot);
    }

    fn enter_rises(&mut self, pending: &mut Pending) {
        let snapshot = self.snapshot;
        let renumbered = !pending.read_at.is_empty() && pending.numbering != snapshot.topology.numbering();
        if renumbered {
            pending.read_at.clear();
        }
        pending.numbering = snapshot.topology.numbering();
        pending.read_at.resize(snapshot.topology.port_slots(), None);
        let watched = self.batches(pending);
        let mut first_read = Vec::new();
        for (port, read_at) in (0..).map(PortIndex).zip(&mut pending.read_at) {
            let reading = &snapshot.readings[port];
            if reading.known.is_empty() {
                continue;
            }
            if read_at.is_none() && !renumbered {
                first_read.push(port);
            }
            *read_at = Some(reading.at);
        }
        self.enter_first_readings(first_read, &watched);
        self.enter_drops(&watched);
        for (id, errors) in std::mem::take(&mut pending.doubtful) {
            if let Some(port) = snapshot.topology.port_index(id) {
                self.enter_errors(port, errors);
            }
        }
        for (port, errors) in self.errors_in(&watched) {
            if errors.signal.comes_with_drops() && self.has_peer_just_gone_silent(port, errors.span) {
                pending.doubtful.push((snapshot.topology.id(port), errors));
            } else {
                self.enter_errors(port, errors);
            }
        }
    }

    /// Whether the far end answered in the sweep before `span` ended, and no longer does.
    fn has_peer_just_gone_silent(&self, port: PortIndex, span: Span) -> bool {
        self.snapshot.topology[port].peer.is_some_and(|far| {
            let reading = &self.snapshot.readings[far];
            let is_recent = between(self.dating.date(reading.at), span.from) < span.length() / 2;
            reading.status == ReadStatus::Unanswered && !reading.known.is_empty() && is_recent
        })
    }

    /// The pending rises as one batch for each port, in the order of the ports.
    fn batches(&self, pending: &mut Pending) -> Vec<Batch> {
        let mut rises = std::mem::take(&mut pending.rises);
        rises.sort_unstable_by_key(|&(id, _)| id);
        let batch = |of_port: &[(PortId, Rise)]| {
            let port = self.snapshot.topology.port_index(of_port[0].0)?;
            let mut rises = Counts::default();
            let mut longest = Duration::ZERO;
            for (_, rise) in of_port {
                rises.add(rise.counter, rise.delta);
                longest = longest.max(rise.span);
            }
            let to = self.snapshot.readings[port].at;
            let from = Moment::START + to.since(Moment::START).saturating_sub(longest);
            // The port on screen is read several times in a sweep.
            let from = pending.read_at[port.get()].map_or(from, |assessed| assessed.min(from));
            let span = Span { from: self.dating.date(from), to: self.dating.date(to), watched: true };
            Some(Batch { port, span, rises })
        };
        let mut batches: Vec<_> = rises.chunk_by(|a, b| a.0 == b.0).filter_map(batch).collect();
        batches.sort_unstable_by_key(|batch| batch.port);
        batches
    }

    /// Drops are entered before errors, since a drop that either end counted holds back the errors of both.
    fn enter_drops(&mut self, batches: &[Batch]) {
        for batch in batches {
            if let Some(drop) = self.increase(batch, Counter::LinkDownedCounter) {
                self.enter_drop(batch.port, drop);
            }
        }
    }

    fn errors_in(&self, batches: &[Batch]) -> Vec<(PortIndex, Increase)> {
        let counters = CounterSet::ALL - CounterSet::only(Counter::LinkDownedCounter);
        let all = batches.iter().flat_map(|batch| counters.iter().map(move |counter| (batch, counter)));
        all.filter_map(|(batch, counter)| Some((batch.port, self.increase(batch, counter)?))).collect()
    }

    /// The part of a counter's rise that is evidence.
    fn increase(&self, batch: &Batch, counter: Counter) -> Option<Increase> {
        let (mut span, mut count) = (batch.span, batch.rises.get(counter));
        if count == 0 || FindingKind::of_counter(counter).is_none() {
            return None;
        }
        if counter == Counter::PortXmitDiscards {
            // Packets for a port that was not active are the business of the drop that caused them.
            count = count.saturating_sub(batch.rises.get(Counter::PortInactiveDiscards));
        }
        let id = self.snapshot.topology.id(batch.port);
        if let Some(repair) = self.repairs.of(id).filter(|repair| span.from < repair.time) {
            if span.to <= repair.time {
                return None;
            }
            if let Some(risen) = repair.risen_since(id, &self.snapshot.readings[batch.port], counter) {
                count = count.min(risen);
                span.from = repair.time;
            }
        }
        if count > 0 { Some(Increase { signal: Signal::Counter(counter), span, count }) } else { None }
    }

    fn enter_drop(&mut self, port: PortIndex, mut drop: Increase) {
        let topology = &self.snapshot.topology;
        let planned = self.work_areas.drops_explained(topology.id(port).into(), drop.span);
        let explained = drop.count.min(planned.unwrap_or(0));
        drop.count -= explained;
        for end in topology.link_ends(port) {
            let outage = &mut self.evidence.of_port(topology, end).outage;
            outage.take_if(|outage| !outage.takes_drop(drop.signal, drop.span, self.thresholds));
            let is_new = outage.is_none();
            let outage = outage.get_or_insert_with(|| Box::new(Outage::new(drop.span)));
            if drop.signal == Signal::SeenDown {
                outage.seen_down(drop.count);
            } else if is_new && topology[end].is_up() {
                outage.back = Some(drop.span.to);
            }
            if planned.is_some() {
                outage.cause.get_or_insert(Cause::Maintenance);
                outage.has_news = true;
            }
            if end == port && drop.signal != Signal::SeenDown {
                outage.planned = outage.planned.saturating_add(explained);
            }
            if end == port && drop.count > 0 {
                outage.hold(drop);
            }
        }
    }

    fn enter_errors(&mut self, port: PortIndex, errors: Increase) {
        let topology = &self.snapshot.topology;
        let kept = self.evidence.of_port(topology, port);
        let repaired = self.repairs.of(topology.id(port)).map(|repair| repair.time);
        let is_of_repaired_drop = kept.outage.as_ref().is_some_and(|outage| outage.cause == Some(Cause::Repaired));
        let is_relapse = is_of_repaired_drop && !errors.span.watched && repaired == Some(errors.span.from);
        if errors.signal.comes_with_drops() && !is_relapse {
            if topology[port].is_listed_down() {
                kept.outage.take_if(|outage| !outage.takes_errors(errors.span, self.thresholds));
                kept.outage.get_or_insert_with(|| Box::new(Outage::new(errors.span)));
            }
            if let Some(outage) = &mut kept.outage
                && outage.takes_errors(errors.span, self.thresholds)
            {
                outage.hold(errors);
                return;
            }
        }
        kept.record(errors, topology[port].link.speed, self.thresholds);
    }
}

/// The drops that we see add up at one end of a link, whichever end told of them.
fn lesser_end(topology: &Topology, port: PortIndex) -> PortIndex {
    topology.link_ends(port).min_by_key(|&end| topology.id(end)).unwrap_or(port)
}
