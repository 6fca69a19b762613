//! A link that goes down, and the errors that arrive with the drop.
//!
//! Any link counts symbol errors and discards as it drops and trains, also when its host merely restarts. A restart
//! shows only once the link is back, so those errors are held until then. A drop takes back nothing counted earlier.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Evidence, Increase, PortEvidence, Signal};
use crate::{
    fabric::{PortIndex, ReadStatus},
    health::{
        FindingKind, Snapshot, Thresholds,
        time::{self, Dating, Span, between},
        wording::device_name,
    },
    wire::{Counter, Guid, PhysicalState, vendor::Side},
};

/// A host's restart can drop its link as it shuts down, as its firmware starts, and as its driver loads.
const DROPS_OF_A_BOOT: u64 = 3;

/// A link loses its signal, and counts errors for it, up to this long before it is known to be down.
const SIGNAL_LOSS: Duration = Duration::from_secs(1);

/// A benign cause of a drop, which we saw.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    HostRestarted(Guid),
    SwitchRestarted(Guid),
    Disabled,
    NewCable,
    Repaired,
    /// The firmware kept a benign reason.
    Firmware,
}

impl Cause {
    pub fn restart_of(snapshot: &Snapshot, port: PortIndex) -> Self {
        let node = snapshot.topology.node_of(port);
        if node.is_switch() { Self::SwitchRestarted(node.guid) } else { Self::HostRestarted(node.guid) }
    }

    /// `gpu08 restarted`.
    pub fn describe(self, snapshot: &Snapshot) -> String {
        match self {
            Self::HostRestarted(guid) | Self::SwitchRestarted(guid) => {
                let node = snapshot.topology.node_index(guid);
                format!("{} restarted", node.map_or(guid.to_string().into(), |node| device_name(snapshot, node)))
            }
            Self::Disabled => "the port was disabled".into(),
            Self::NewCable => "the link is new".into(),
            Self::Repaired => "the link was repaired".into(),
            Self::Firmware => "the firmware gave a harmless reason".into(),
        }
    }

    fn drops_excused(self) -> u64 {
        match self {
            Self::HostRestarted(_) => DROPS_OF_A_BOOT,
            // A switch that keeps restarting is flapping, and so is a module that keeps coming loose.
            Self::SwitchRestarted(_) | Self::Firmware => 0,
            Self::Disabled | Self::NewCable | Self::Repaired => 1,
        }
    }
}

/// As one end of the link saw it. Drops that follow each other before a cause can show are one outage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    /// When the link first went down.
    pub down: Span,
    pub back: Option<Timestamp>,
    pub cause: Option<Cause>,
    /// The drops that we saw, and those that this port counted.
    seen: u64,
    counted: u64,
    /// What arrived with the drop, and has not been counted against the link.
    held: Vec<Increase>,
    /// Set once a cause has had its chance to show.
    pub judged: bool,
    /// Whether it has changed since it was last told as an incident.
    pub has_news: bool,
}

impl Outage {
    pub fn new(down: Span) -> Self {
        Self { down, back: None, cause: None, seen: 0, counted: 0, held: Vec::new(), judged: false, has_news: true }
    }

    pub fn drops(&self) -> u64 {
        self.seen.max(self.counted)
    }

    /// Whether it was over before this run first read the port.
    fn ended_unwatched(&self) -> bool {
        !self.down.watched && self.back == Some(self.down.to)
    }

    /// The errors and discards that came with it.
    pub fn errors(&self) -> impl Iterator<Item = &Increase> {
        self.held.iter().filter(|held| !held.signal.is_drop())
    }

    /// Whether a drop at some time in `span` belongs to this outage, rather than beginning the next.
    pub fn takes_drop(&self, signal: Signal, span: Span, thresholds: &Thresholds) -> bool {
        let Some(back) = self.back else { return true };
        // The counter can tell of a drop a moment before discovery does.
        let is_same_drop =
            signal == Signal::SeenDown && self.seen == 0 && between(back, span.from) < thresholds.training;
        span.from < back || !self.ended_unwatched() && (!self.judged || is_same_drop)
    }

    /// Whether errors at some time in `span` may be those of the drop, or of the training after it.
    pub fn takes_errors(&self, span: Span, thresholds: &Thresholds) -> bool {
        let training = if self.ended_unwatched() { Duration::ZERO } else { thresholds.training };
        self.back.is_none_or(|back| span.from < time::after(back, training))
    }

    pub fn seen_down(&mut self, times: u64) {
        self.seen = self.seen.saturating_add(times);
        self.back = None;
        self.judged = self.drops() > DROPS_OF_A_BOOT;
    }

    pub fn hold(&mut self, increase: Increase) {
        self.has_news = true;
        if increase.signal == Signal::Counter(Counter::LinkDownedCounter) {
            self.counted = self.counted.saturating_add(increase.count);
        }
        // Each drop keeps its own time, for the ticket.
        match self.held.iter_mut().find(|held| held.signal == increase.signal && !held.signal.is_drop()) {
            Some(held) => {
                held.span = held.span.joined(increase.span);
                held.count = held.count.saturating_add(increase.count);
            }
            None => self.held.push(increase),
        }
    }

    /// It is kept well past its end, since a port's next reading may come long after its link trained.
    pub fn is_stale(&self, now: Timestamp, thresholds: &Thresholds) -> bool {
        let kept = thresholds.quiet.max(thresholds.training);
        self.judged && self.back.is_some_and(|back| between(back, now) >= kept)
    }

    pub fn shift(&mut self, step: SignedDuration) {
        self.down.shift(step);
        if let Some(back) = &mut self.back {
            time::shift(back, step);
        }
        for held in &mut self.held {
            held.span.shift(step);
        }
    }
}

/// Whether a drop can move this counter by itself. It damages no packets, and a recovery is a drop avoided.
pub fn comes_with_drops(signal: Signal) -> bool {
    use Counter::*;
    let is_signal_loss = matches!(
        signal.counter(),
        SymbolErrorCounter | FECUncorrectableBlockCounter | LocalLinkIntegrityErrors | ExcessiveBufferOverrunErrors
    );
    is_signal_loss || signal.kind() == Some(FindingKind::Discards)
}

/// Brings each outage up to date, and counts against its link whatever has found no excuse.
pub struct Review<'a> {
    pub snapshot: &'a Snapshot,
    pub thresholds: &'a Thresholds,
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
            if evidence.outage(topology.id(port)).is_some_and(|outage| outage.errors().next().is_some()) {
                let is_failing = self.has_other_faults(evidence, port);
                self.release(evidence, port, |outage| self.errors_to_count(outage, is_failing));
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
        if !topology[port].is_up() {
            if topology.link_ends(port).any(|end| topology[end].physical == PhysicalState::Disabled) {
                outage.cause = outage.cause.filter(|&cause| cause != Cause::Firmware).or(Some(Cause::Disabled));
            }
        } else if outage.back.is_none() {
            // `changed` is the time of the drop until the far end has been found again.
            let changed = topology[port].changed.map(|changed| self.dating.date(changed.moment));
            outage.back = Some(changed.filter(|&changed| changed > outage.down.to).unwrap_or(self.now));
            outage.has_news = true;
        }
        self.weigh_firmware_reasons(outage, port);
        if !outage.judged && (outage.drops() > DROPS_OF_A_BOOT || self.had_time_to_show_cause(outage, port)) {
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
        } else if !benign.is_empty() {
            outage.cause.get_or_insert(Cause::Firmware);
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
        let excused = outage.cause.map_or(0, Cause::drops_excused);
        let unexcused = outage.drops().saturating_sub(excused);
        let drops = outage.held.extract_if(.., |held| held.signal.is_drop());
        let drops = drops.map(|drop| Increase { count: drop.count.min(unexcused), ..drop });
        drops.filter(|drop| drop.count > 0).collect()
    }

    fn errors_to_count(&self, outage: &mut Outage, is_failing: bool) -> Vec<Increase> {
        if !outage.judged || outage.cause.is_some() {
            return Vec::new();
        }
        let counts = |held: &mut Increase| match held.signal.counter() {
            Counter::SymbolErrorCounter | Counter::FECUncorrectableBlockCounter => is_failing,
            // Packets for a link that is down have to be discarded.
            _ => held.signal.kind() == Some(FindingKind::BadLink),
        };
        // Their quiet time runs from now, however long the link was down.
        let until_now = |held: Increase| Increase { span: Span { to: self.now, ..held.span }, ..held };
        outage.held.extract_if(.., counts).map(until_now).collect()
    }

    /// Whether the link has dropped more than once lately, or has passed a limit on its other errors.
    fn has_other_faults(&self, evidence: &Evidence, port: PortIndex) -> bool {
        let topology = &self.snapshot.topology;
        let mut series = topology.link_ends(port).flat_map(|end| evidence.series(topology.id(end)));
        series.any(|(signal, series)| match signal.kind() {
            Some(FindingKind::Flapping) => series.total() > 1,
            Some(FindingKind::BadLink) => series.severity(self.now, self.thresholds.quiet).is_some(),
            _ => false,
        })
    }
}

/// A reading can fall between a link's loss of signal and its drop. If the link was quiet until that one reading, and
/// the drop has turned out to be a restart or a disabled port, those errors came with the drop after all.
fn excuse_signal_loss(kept: &mut PortEvidence) {
    let Some(outage) = kept.outage.as_mut().filter(|outage| outage.has_news && outage.down.watched) else { return };
    if !matches!(outage.cause, Some(Cause::HostRestarted(_) | Cause::SwitchRestarted(_) | Cause::Disabled)) {
        return;
    }
    let just_before =
        Span { from: outage.down.from.checked_sub(SIGNAL_LOSS).unwrap_or(outage.down.from), ..outage.down };
    for (signal, series) in kept.series.iter_mut().filter(|(signal, _)| comes_with_drops(*signal)) {
        if let Some(burst) = series.take_lone_burst(just_before) {
            outage.hold(Increase { signal: *signal, span: burst.span, count: burst.count });
        }
    }
    kept.series.retain(|(_, series)| !series.entries().is_empty());
}
