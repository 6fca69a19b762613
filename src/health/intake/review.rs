//! Judges the drops and errors that outages hold, once a benign cause has had its chance to show.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    fabric::{Look, PortIndex, ReadStatus, Value},
    health::{
        FindingKind, Snapshot, Thresholds,
        evidence::{
            Evidence, Increase, PortEvidence, Signal,
            outage::{Cause, Outage},
        },
        time::{Dating, Span, between},
    },
    wire::{Counter, PhysicalState, vendor::Side},
};

/// Brings each outage up to date, and counts against its link whatever has found no excuse.
pub struct Review<'a> {
    pub snapshot: &'a Snapshot,
    pub thresholds: &'a Thresholds,
    pub earlier: Option<&'a Look>,
    pub is_of_own_host: bool,
    pub dating: Dating,
    pub now: Timestamp,
}

impl Review<'_> {
    pub fn run(&self, evidence: &mut Evidence) {
        let topology = &self.snapshot.topology;
        let with_outage = evidence.ports.iter().filter(|(_, kept)| kept.outage.is_some());
        let ports = with_outage.filter_map(|(&id, _)| topology.port_index(id));
        let ports: Vec<_> = ports.filter(|&port| self.snapshot.is_judged(port)).collect();
        // The drops of both ends first, since their number decides about the errors.
        for &port in &ports {
            self.release(evidence, port, |outage| {
                self.follow(outage, port);
                self.drops_to_count(outage, port)
            });
        }
        for &port in &ports {
            excuse_signal_loss(evidence.of_port(topology, port));
            excuse_gap(evidence.of_port(topology, port));
            if evidence.outage(topology.id(port)).is_some_and(|outage| outage.errors().next().is_some()) {
                let is_failing = self.has_other_faults(evidence, port);
                self.release(evidence, port, |outage| self.errors_to_count(outage, port, is_failing));
            }
        }
    }

    fn release(&self, evidence: &mut Evidence, port: PortIndex, choose: impl FnOnce(&mut Outage) -> Vec<Increase>) {
        let topology = &self.snapshot.topology;
        let kept = evidence.of_port(topology, port);
        for increase in kept.outage.as_deref_mut().map(choose).unwrap_or_default() {
            kept.record(increase, topology[port].link.speed, self.thresholds);
        }
    }

    fn follow(&self, outage: &mut Outage, port: PortIndex) {
        let topology = &self.snapshot.topology;
        outage.restored = outage.is_past();
        if !topology[port].is_up() {
            let is_disabled = topology.link_ends(port).any(|end| topology[end].physical == PhysicalState::Disabled);
            if is_disabled && matches!(outage.cause, None | Some(Cause::Firmware)) {
                outage.cause = Some(Cause::Disabled);
            }
        } else if outage.back.is_none() {
            // `changed` is the time of the drop until the far end has been found again.
            let changed = topology[port].changed.map(|changed| self.dating.date(changed.moment));
            outage.back = Some(changed.filter(|&changed| changed > outage.down.to).unwrap_or(self.now));
            outage.has_news = true;
        }
        self.weigh_firmware_reasons(outage, port);
        if !outage.judged && (outage.is_beyond_excuse() || self.had_time_to_show_cause(outage, port)) {
            outage.judged = true;
            outage.has_news = true;
        }
    }

    /// The firmware keeps one reason, so it speaks only for an outage of one drop. An end that took the link down for a
    /// fault outweighs its peer, which may only have seen it go.
    fn weigh_firmware_reasons(&self, outage: &mut Outage, port: PortIndex) {
        let ends = self.snapshot.topology.link_ends(port);
        let kept = ends.filter_map(|end| self.snapshot.physical_port(end)?.last_down.as_ref());
        let (benign, other): (Vec<_>, Vec<_>) =
            kept.filter(|last| last.read >= outage.down.to).partition(|last| last.is_benign);
        if outage.drops() > 1 || other.iter().any(|last| last.by == Side::ThisEnd) {
            outage.cause.take_if(|cause| *cause == Cause::Firmware);
        } else if !benign.is_empty() && outage.cause.is_none() {
            outage.cause = Some(Cause::Firmware);
            outage.has_news = true;
        }
    }

    /// A restart shows in the first reading after it.
    fn had_time_to_show_cause(&self, outage: &Outage, port: PortIndex) -> bool {
        let Some(back) = outage.back else { return false };
        let is_read = |end: PortIndex| {
            let reading = &self.snapshot.readings[end];
            reading.status == ReadStatus::Ok && (outage.ended_unwatched() || self.dating.date(reading.at) > back)
        };
        let period = self.snapshot.sweep.map_or(Duration::ZERO, |sweep| sweep.period);
        self.snapshot.topology.link_ends(port).all(is_read)
            || between(back, self.now) > self.thresholds.settle.max(2 * period)
    }

    fn drops_to_count(&self, outage: &mut Outage, port: PortIndex) -> Vec<Increase> {
        let topology = &self.snapshot.topology;
        let leads_to_host = topology.link_ends(port).any(|end| !topology.node_of(end).is_switch());
        // Between switches a drop counts as soon as we see the link down, and with that whether it was disabled.
        if !outage.judged && (leads_to_host || outage.back.is_some()) {
            return Vec::new();
        }
        // An excuse covers the first drops of an outage, never those that go on after them.
        let excused = outage.drops_excused(topology.node_of(port).guid, self.is_of_own_host);
        // We may have seen the same drops that the port counted, so each of the two has the whole allowance.
        let mut unexcused = [outage.drops().saturating_sub(excused); 2];
        let mut drops: Vec<_> = outage.held.extract_if(.., |held| held.signal.is_drop()).collect();
        for drop in drops.iter_mut().rev() {
            let left = &mut unexcused[usize::from(drop.signal == Signal::SeenDown)];
            drop.count = drop.count.min(*left);
            *left -= drop.count;
        }
        drops.retain(|drop| drop.count > 0);
        drops
    }

    fn errors_to_count(&self, outage: &mut Outage, port: PortIndex, is_failing: bool) -> Vec<Increase> {
        if !outage.judged || outage.cause.is_some() {
            return Vec::new();
        }
        // Only errors that were watched are known to have come with the drop. The others count, unless a restart of the
        // far end could have gone unseen.
        let gap_counts = outage.drops() > 1 || !outage.is_past() && self.would_show_restart(port);
        let counts = |held: &mut Increase| {
            if !held.span.watched && gap_counts {
                true
            } else if held.signal.is_training_error() {
                is_failing
            } else {
                // Packets for a link that is down have to be discarded.
                held.signal.kind() != Some(FindingKind::Discards)
            }
        };
        // Their quiet time runs from now, however long the link was down.
        let until_now = |held: Increase| Increase { span: Span { to: self.now, ..held.span }, ..held };
        outage.held.extract_if(.., counts).map(until_now).collect()
    }

    /// Whether both ends of the link have data counters to compare with those of the earlier look.
    fn would_show_restart(&self, port: PortIndex) -> bool {
        let topology = &self.snapshot.topology;
        let is_comparable = |end: PortIndex| {
            let was_read = self.earlier.is_some_and(|earlier| earlier.has_counters_of(topology.id(end)));
            was_read && matches!(self.snapshot.readings[end].value(Counter::PortXmitData), Value::Known(_))
        };
        topology[port].peer.is_some() && topology.link_ends(port).all(is_comparable)
    }

    /// Whether the link has dropped more than once lately, or has passed a limit on its other errors.
    fn has_other_faults(&self, evidence: &Evidence, port: PortIndex) -> bool {
        let topology = &self.snapshot.topology;
        let mut series = topology.link_ends(port).flat_map(|end| evidence.series(topology.id(end)));
        series.any(|(signal, series)| match signal.kind() {
            Some(FindingKind::Flapping) => series.total() > 1,
            Some(FindingKind::BadLink) => series.severity().is_some(),
            _ => false,
        })
    }
}

/// The firmware is asked only once a link is suspect, so its uptime or its reason for a drop comes after the errors of
/// a gap have been counted. They came with the drop after all.
fn excuse_gap(kept: &mut PortEvidence) {
    let Some(outage) = &mut kept.outage else { return };
    let is_excused = !matches!(outage.cause, None | Some(Cause::Repaired));
    if !is_excused || !outage.has_news || outage.gap.is_none() || outage.is_past() {
        return;
    }
    for (signal, series) in kept.series.iter_mut().filter(|(signal, _)| signal.comes_with_drops()) {
        for rise in series.take_unwatched() {
            outage.hold(Increase { signal: *signal, span: rise.span, count: rise.count });
        }
    }
    kept.series.retain(|(_, series)| !series.entries().is_empty());
}

/// A reading can fall between a link's loss of signal and its drop. If the link was quiet until that one reading, and
/// the drop has turned out to be a restart or a disabled port, those errors came with the drop after all.
fn excuse_signal_loss(kept: &mut PortEvidence) {
    let Some(outage) = kept.outage.as_mut().filter(|outage| outage.has_news && outage.down.watched) else { return };
    if !matches!(
        outage.cause,
        Some(Cause::HostRestarted(_) | Cause::SwitchRestarted(_) | Cause::Disabled | Cause::Maintenance)
    ) {
        return;
    }
    let just_before = outage.since_signal_loss();
    for (signal, series) in kept.series.iter_mut().filter(|(signal, _)| signal.comes_with_drops()) {
        if let Some(burst) = series.take_lone_burst(just_before) {
            outage.hold(Increase { signal: *signal, span: burst.span, count: burst.count });
        }
    }
    kept.series.retain(|(_, series)| !series.entries().is_empty());
}
