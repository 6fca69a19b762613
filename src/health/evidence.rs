//! What each port has counted lately. It is plain data, kept by identity and wall time, so it can be saved.

pub mod awaited;
pub mod old_totals;
pub mod outage;
pub mod series;
mod signal;
pub mod standby;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub use self::signal::{Increase, Signal};
use self::{
    awaited::Awaited,
    old_totals::OldTotal,
    outage::{Cause, Outage},
    series::Series,
    standby::LastStandby,
};
use super::{FindingKind, Repair, Snapshot, Thresholds, time};
use crate::{
    fabric::{Counts, PortId, PortIndex, Severity, Subject, Topology},
    wire::{Counter, Guid, Speed, Width, trap::TrapNumber, vendor::ErrorCounts},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PortEvidence {
    pub series: Vec<(Signal, Series)>,
    /// The latest time that its link was down.
    pub outage: Option<Box<Outage>>,
    pub old_totals: Vec<OldTotal>,
    /// Two readings of the firmware's counts, about an hour or one gap between looks apart. Kept only where errors
    /// got past correction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bit_counts: Option<Box<[ErrorCounts; 2]>>,
    /// An SM cannot be seen while its link is down, which is just when that link must not be disabled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_run_sm: bool,
    /// A run with a plan has seen this link between switches up, where the plan does not have it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_unplanned: bool,
    /// A switch on this link that a run saw to have restarted, and the time of that run, which did not read this port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missed_restart: Option<(Guid, Timestamp)>,
    /// Set while a port with wide error counters is read by its narrow ones alone: how far the wide ones were ahead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wide_lead: Option<BTreeMap<Counter, u64>>,
    /// The ends of the link, this one's first, as they were before a plug of its faulty cable was moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<[PortId; 2]>,
    /// Of a port of the host that we run on, the fastest that its link has been.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best_rate: Option<(Width, Speed)>,
    /// When the adapter's PSID first showed that it has only two lanes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub two_lane_card_since: Option<Timestamp>,
    /// The far end that all this was counted against.
    pub far: Option<PortId>,
}

impl PortEvidence {
    /// Counts an increase against the link, which runs at `speed`.
    pub fn record(&mut self, increase: Increase, speed: Option<Speed>, thresholds: &Thresholds) {
        let Increase { signal, span, count } = increase;
        let index = self.series.iter().position(|(known, _)| *known == signal).unwrap_or_else(|| {
            // Most ports only ever have one.
            self.series.reserve_exact(1);
            self.series.push((signal, Series::default()));
            self.series.len() - 1
        });
        let series = &mut self.series[index].1;
        let limits = thresholds.limits_at(signal.counter(), speed);
        series.record(span, count, limits);
        if !span.watched
            && let Some(harmless) = thresholds.harmless_in_a_gap(signal.counter(), speed)
        {
            let recent = series.unwatched_total(thresholds.rises_kept_for(signal.counter()), span.to);
            if recent.max(count) > harmless {
                series.trip(Severity::Warning);
            }
        }
    }

    /// Whether a counter of this kind has passed a limit, and the link has not been seen to heal.
    pub fn has_breach(&self, kind: FindingKind) -> bool {
        self.series.iter().any(|(signal, series)| signal.kind() == Some(kind) && series.severity().is_some())
    }

    /// What a port counted says nothing of a link that it has since become part of. A fault that is open goes with
    /// the cable, since moving a plug is no repair.
    fn follow_cable(&mut self, topology: &Topology, port: PortIndex, is_complete: bool) -> Option<MovedFault> {
        let far = topology.far_end(port).map(|far| topology.id(far));
        let Some(earlier) = self.far else {
            self.far = far;
            return None;
        };
        let leads_elsewhere = |end| topology.far_end(end).is_some_and(|other| other != port);
        let has_moved = match far {
            Some(far) => far != earlier,
            None => match topology.port_index(earlier) {
                Some(earlier) => leads_elsewhere(earlier),
                // A node that is forgotten takes its findings along.
                None => is_complete && !topology[port].is_up(),
            },
        };
        if !has_moved {
            return None;
        }
        let mut series = std::mem::take(&mut self.series);
        self.far = far;
        self.old_totals.clear();
        self.bit_counts = None;
        self.was_unplanned = false;
        self.best_rate = None;
        if let Some(outage) = &mut self.outage {
            outage.cause = Some(Cause::NewCable);
            for (_, series) in series.iter_mut().filter(|_| outage.down.watched) {
                series.take_lone_burst(outage.since_signal_loss());
            }
        }
        series.retain(|(signal, series)| series.severity().is_some() && !signal.is_drop());
        self.moved_from = None;
        let to = end_of_moved_cable(topology, port, earlier).filter(|_| !series.is_empty())?;
        Some(MovedFault { to, from: [topology.id(port), earlier], series })
    }

    fn is_empty(&self) -> bool {
        self.series.is_empty()
            && self.outage.is_none()
            && self.old_totals.is_empty()
            && self.wide_lead.is_none()
            && self.bit_counts.is_none()
            && !self.has_run_sm
            && !self.was_unplanned
            && self.missed_restart.is_none()
            && self.best_rate.is_none()
            && self.two_lane_card_since.is_none()
    }
}

struct MovedFault {
    to: PortIndex,
    from: [PortId; 2],
    series: Vec<(Signal, Series)>,
}

/// Where the cable that led from `port` to `former_far` now ends on the same device, if both devices are still there.
fn end_of_moved_cable(topology: &Topology, port: PortIndex, former_far: PortId) -> Option<PortIndex> {
    topology.node_index(former_far.guid).filter(|&node| topology[node].lost.is_none())?;
    let other_port = topology.port_index(former_far).and_then(|far| topology[far].peer);
    match other_port {
        Some(other) if topology[other].node == topology[port].node => Some(other),
        _ => topology[port].peer.map(|_| port),
    }
}

/// The key-violation traps about one sender.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violations {
    pub count: u64,
    pub latest: Timestamp,
    pub trap: TrapNumber,
    pub refused_by: Option<Subject>,
    pub sender_known: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The ports are in order, so that a pass over them takes each switch's ports together.
    pub ports: BTreeMap<PortId, PortEvidence>,
    /// Key violations by the sender's port, else by the port that refused; `None` where neither is on the fabric.
    pub violations: BTreeMap<Option<PortId>, Violations>,
    pub standby: Option<LastStandby>,
    pub awaited: Vec<Awaited>,
}

impl Evidence {
    pub fn of_port(&mut self, topology: &Topology, port: PortIndex) -> &mut PortEvidence {
        let far = || topology.far_end(port).map(|far| topology.id(far));
        self.ports.entry(topology.id(port)).or_insert_with(|| PortEvidence { far: far(), ..PortEvidence::default() })
    }

    pub fn series(&self, port: PortId) -> impl Iterator<Item = (Signal, &Series)> {
        self.ports.get(&port).into_iter().flat_map(|kept| &kept.series).map(|(signal, series)| (*signal, series))
    }

    pub fn outage(&self, port: PortId) -> Option<&Outage> {
        self.ports.get(&port)?.outage.as_deref()
    }

    pub fn two_lane_card_since(&self, port: PortId) -> Option<Timestamp> {
        self.ports.get(&port)?.two_lane_card_since
    }

    /// Whether the cable that was on this port was pulled because the plan does not have it. A plan that was written
    /// from the fabric lacks its dead links, so one between switches must have been seen up against the plan.
    pub fn is_pulled_by_plan(&self, snapshot: &Snapshot, port: PortIndex) -> bool {
        let topology = &snapshot.topology;
        if !snapshot.plan.as_ref().is_some_and(|plan| plan.disowns(topology, port)) {
            return false;
        }
        topology.link_ends(port).any(|end| {
            !topology.node_of(end).is_switch()
                || self.ports.get(&topology.id(end)).is_some_and(|kept| kept.was_unplanned)
        })
    }

    /// What the ports that have passed a limit have counted towards their findings.
    pub fn counts_of_findings(&self) -> BTreeMap<PortId, Counts> {
        let mut all = BTreeMap::<_, Counts>::new();
        for (&id, kept) in
            self.ports.iter().filter(|(_, kept)| kept.series.iter().any(|(_, it)| it.severity().is_some()))
        {
            for (signal, series) in kept.series.iter().filter(|(signal, _)| *signal != Signal::SeenDown) {
                all.entry(id).or_default().set(signal.counter(), series.total());
            }
        }
        all
    }

    pub fn mark_outages_told(&mut self) {
        for outage in self.ports.values_mut().filter_map(|kept| kept.outage.as_mut()) {
            outage.has_news = false;
        }
    }

    /// Sets aside the evidence of links that are no more. A port that is not in the topology may only be out of sight.
    pub fn follow_cables(&mut self, snapshot: &Snapshot, is_of_own_host: bool) {
        let (topology, is_scoped) = (&snapshot.topology, snapshot.scope.is_some());
        let is_complete = !is_scoped && !is_of_own_host;
        let has_unseen = topology.ports().any(|(_, port)| port.is_unseen());
        let mut moved = Vec::new();
        self.ports.retain(|&id, kept| {
            if let Some(port) = topology.port_index(id) {
                moved.extend(kept.follow_cable(topology, port, is_complete));
                return true;
            }
            match kept.far.and_then(|far| topology.port_index(far)) {
                Some(far) => topology[far].peer.is_none() && (topology[far].is_up() || !is_complete),
                None => has_unseen || is_scoped,
            }
        });
        for MovedFault { to, from, mut series } in moved {
            for (_, series) in &mut series {
                series.checkpoint = None;
            }
            let kept = self.of_port(topology, to);
            kept.series = series;
            kept.moved_from = Some(from);
        }
    }

    /// Sets aside what a link counted before its repair.
    pub fn apply_repair(&mut self, repair: &Repair, snapshot: &Snapshot) {
        for end in &repair.ends {
            let Some(kept) = self.ports.get_mut(&end.port) else { continue };
            let reading = snapshot.topology.port_index(end.port).map(|port| &snapshot.readings[port]);
            for (signal, series) in &mut kept.series {
                series.forget_until(repair.time);
                // We may have read after the repair what the port counted before it.
                let risen = reading.and_then(|reading| repair.risen_since(end.port, reading, signal.counter()));
                if risen == Some(0) && *signal != Signal::SeenDown && series.span().from <= repair.time {
                    *series = Series::default();
                }
            }
            kept.series.retain(|(_, series)| !series.entries().is_empty());
            kept.old_totals.clear();
            if let Some(outage) = kept.outage.as_mut().filter(|outage| outage.down.to <= repair.time) {
                outage.cause = Some(Cause::Repaired);
            }
        }
    }

    pub fn expire(&mut self, now: Timestamp, thresholds: &Thresholds) {
        self.ports.retain(|_, kept| {
            kept.series.retain_mut(|(signal, series)| {
                series.expire(now, thresholds.rises_kept_for(signal.counter()));
                !series.entries().is_empty()
            });
            kept.outage.take_if(|outage| outage.is_stale(now, thresholds));
            if kept.series.is_empty() {
                kept.moved_from = None;
            }
            !kept.is_empty()
        });
    }

    pub fn shift(&mut self, step: SignedDuration) {
        for kept in self.ports.values_mut() {
            for (_, series) in &mut kept.series {
                series.shift(step);
            }
            if let Some(outage) = &mut kept.outage {
                outage.shift(step);
            }
            if let Some((_, seen)) = &mut kept.missed_restart {
                time::shift(seen, step);
            }
        }
        for violations in self.violations.values_mut() {
            time::shift(&mut violations.latest, step);
        }
        if let Some(last) = &mut self.standby {
            for date in std::iter::once(&mut last.seen).chain(&mut last.missed) {
                time::shift(date, step);
            }
        }
    }
}
