//! Decides what counts as evidence, and enters it in the evidence.

use std::time::Duration;

use super::{
    Thresholds,
    evidence::{Evidence, Signal, Violations},
    thresholds::finding_kind,
};
use crate::{
    fabric::{
        ClearCause, Counts, Event, EventKind, Moment, PortId, PortIndex, Rise, Severity, Snapshot, Subject, Topology,
        TrapEvent,
    },
    wire::Counter,
};

/// A host that reports a reboot may have been dropping its link for this long on the way.
const BOOT_TIME: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Intake {
    /// Rises wait here for the end of their sweep, by when the far end and the details are read too.
    pending: Vec<(PortId, Counter, u64, Duration)>,
    /// When each port had last answered at the previous assessment.
    read_at: Vec<Option<Moment>>,
    numbering: u64,
}

impl Intake {
    pub fn hold(&mut self, topology: &Topology, rises: &[Rise]) {
        let judged = rises.iter().filter(|rise| is_evidence(rise.counter));
        self.pending.extend(judged.map(|rise| (topology.id(rise.port), rise.counter, rise.delta, rise.span)));
    }

    pub fn enter_rises(&mut self, evidence: &mut Evidence, snapshot: &Snapshot, thresholds: &Thresholds) {
        let topology = &snapshot.topology;
        let renumbered = !self.read_at.is_empty() && self.numbering != topology.numbering();
        if renumbered {
            self.read_at.clear();
        }
        self.numbering = topology.numbering();
        self.read_at.resize(topology.port_slots(), None);
        let mut pending = std::mem::take(&mut self.pending);
        pending.sort_unstable_by_key(|&(id, ..)| id);
        let dropped = pending.iter().filter(|&&(_, counter, ..)| counter == Counter::LinkDownedCounter);
        for port in dropped.filter_map(|&(id, ..)| topology.port_index(id)) {
            retrain(evidence, snapshot, port, thresholds);
        }
        for of_port in pending.chunk_by(|a, b| a.0 == b.0) {
            let Some(port) = topology.port_index(of_port[0].0) else { continue };
            let mut rises = Counts::default();
            of_port.iter().for_each(|&(_, counter, count, _)| rises.add(counter, count));
            let to = snapshot.readings[port].at;
            let longest = of_port.iter().map(|&(.., span)| span).max().unwrap_or_default();
            let by_span = Moment::START + to.since(Moment::START).saturating_sub(longest);
            // The port on screen is read several times in a sweep.
            let from = self.read_at[port.get()].map_or(by_span, |assessed| assessed.min(by_span));
            let kept = evidence.of_port(topology, port);
            let training = !topology[port].is_up() && topology[port].listed
                || kept.retrained.is_some_and(|at| from < at + thresholds.training);
            // The switch's count of a boot's drops can be read after the host's own counters have told of it.
            let booting = kept.rebooted.is_some_and(|at| from < at);
            for (counter, count) in counted(&rises) {
                let signal = Signal::Counter(counter);
                if !(training && signal.follows_training() || booting && counter == Counter::LinkDownedCounter) {
                    kept.record(signal, from, to, count, thresholds.limits(counter));
                }
            }
        }
        for (port, read_at) in (0..).map(PortIndex).zip(&mut self.read_at) {
            let reading = &snapshot.readings[port];
            let first = !reading.known.is_empty() && read_at.replace(reading.at).is_none();
            if first && !renumbered && reading.totals.has_rare() {
                enter_since_baseline(evidence, snapshot, port, thresholds);
            }
        }
    }
}

fn is_evidence(counter: Counter) -> bool {
    finding_kind(counter).is_some() || counter == Counter::PortRcvRemotePhysicalErrors
}

/// Packets for a port that was not active are the business of the link-down that caused them.
fn counted(rises: &Counts) -> impl Iterator<Item = (Counter, u64)> {
    let excused = |counter| u64::from(counter == Counter::PortXmitDiscards) * rises.get(Counter::PortInactiveDiscards);
    let counters = Counter::ALL.iter().copied().filter(|&counter| rises.get(counter) > 0 && is_evidence(counter));
    counters
        .map(move |counter| (counter, rises.get(counter).saturating_sub(excused(counter))))
        .filter(|rise| rise.1 > 0)
}

fn both_ends(topology: &Topology, port: PortIndex) -> impl Iterator<Item = PortIndex> + use<> {
    [Some(port), topology[port].last_peer()].into_iter().flatten()
}

fn retrain(evidence: &mut Evidence, snapshot: &Snapshot, port: PortIndex, thresholds: &Thresholds) {
    let now = snapshot.taken.moment;
    for end in both_ends(&snapshot.topology, port) {
        let kept = evidence.of_port(&snapshot.topology, end);
        kept.retrained = Some(now);
        kept.forget_latest(thresholds.training, now, |signal| {
            matches!(signal, Signal::Counter(_)) && signal.follows_training()
        });
    }
}

fn since_baseline(snapshot: &Snapshot, port: PortIndex) -> Option<Counts> {
    let earlier = snapshot.baseline.as_ref()?.reading(snapshot.topology.id(port))?;
    Some(snapshot.readings[port].rises_since(earlier))
}

fn enter_since_baseline(evidence: &mut Evidence, snapshot: &Snapshot, port: PortIndex, thresholds: &Thresholds) {
    let taken = snapshot.baseline.as_ref().and_then(|baseline| Some(baseline.counters.as_ref()?.0));
    let (Some(taken), Some(rises)) = (taken, since_baseline(snapshot, port)) else { return };
    let dropped = |end| since_baseline(snapshot, end).is_some_and(|rises| rises.get(Counter::LinkDownedCounter) > 0);
    let retrained = !snapshot.topology[port].is_up() || both_ends(&snapshot.topology, port).any(dropped);
    // A baseline from the future, by another host's clock, is taken as brand new.
    let age = Duration::try_from(snapshot.taken.wall.duration_since(taken)).unwrap_or_default();
    let at = snapshot.readings[port].at;
    for (counter, count) in counted(&rises) {
        let (signal, limits) = (Signal::SinceBaseline(counter), thresholds.limits(counter));
        // Training cannot be told apart afterwards, but it damages no packets.
        if retrained && signal.follows_training() && counter != Counter::PortRcvErrors {
            continue;
        }
        let passed = limits
            .iter()
            .rfind(|(_, limit)| count as f64 * limit.window.div_duration_f64(age).min(1.0) > limit.count as f64);
        // Spread over a long time it passes no limit, but it may have come all at once.
        let might_be_burst = counter != Counter::LinkDownedCounter
            && limits.iter().next_back().is_some_and(|(_, limit)| count > limit.count.max(100));
        let severity = passed.map(|(severity, _)| severity).or(might_be_burst.then_some(Severity::Warning));
        let kept = evidence.of_port(&snapshot.topology, port);
        kept.record(signal, at, at, count, Default::default()).trip(severity);
    }
}

/// True if one of them is a key violation, which needs no sweep to become a finding.
pub fn enter_events(evidence: &mut Evidence, snapshot: &Snapshot, events: &[Event], thresholds: &Thresholds) -> bool {
    let (topology, now) = (&snapshot.topology, snapshot.taken.moment);
    let mut violated = false;
    for event in events {
        match (&event.kind, event.subject.as_ref().and_then(|subject| topology.port_index(subject.port_id()?))) {
            (EventKind::Trap(trap), _) => violated |= enter_violation(evidence, snapshot, event, trap),
            (EventKind::LinkUp { .. }, Some(port)) => retrain(evidence, snapshot, port, thresholds),
            (EventKind::LinkDown { .. }, Some(port)) => {
                retrain(evidence, snapshot, port, thresholds);
                // Either end may be the subject, and the drops must add up in one location.
                let lesser_end = both_ends(topology, port).min_by_key(|&end| topology.id(end)).unwrap_or(port);
                let limits = thresholds.limits(Counter::LinkDownedCounter);
                evidence.of_port(topology, lesser_end).record(Signal::SeenDown, now, now, event.count, limits);
            }
            (EventKind::Cleared { cause: ClearCause::Reboot, .. }, Some(port))
                if !topology.node_of(port).is_switch() =>
            {
                for end in both_ends(topology, port) {
                    let kept = evidence.of_port(topology, end);
                    kept.rebooted = Some(now);
                    kept.forget_latest(BOOT_TIME, now, |signal| signal.counter() == Counter::LinkDownedCounter);
                }
            }
            _ => {}
        }
    }
    violated
}

fn enter_violation(evidence: &mut Evidence, snapshot: &Snapshot, event: &Event, trap: &TrapEvent) -> bool {
    let Some(number) = trap.trap.filter(|number| number.is_key_violation()) else { return false };
    let topology = &snapshot.topology;
    let port_of = |subject: &Option<Subject>| {
        let subject = subject.as_ref()?;
        let node = &topology[topology.node_index(subject.guid)?];
        let first = || node.slots().find(|&slot| node.is_switch() || topology[slot].listed);
        Some(topology.id(subject.port.and_then(|number| node.port(number)).or_else(first)?))
    };
    let sender = port_of(&trap.sender);
    let key = sender.or_else(|| port_of(&event.subject));
    let earlier = evidence.violations.get(&key).map_or(0, |violations| violations.count);
    let violations = Violations {
        count: earlier.saturating_add(event.count),
        latest: snapshot.taken.moment,
        trap: number,
        refused_by: event.subject.clone(),
        sender_known: sender.is_some(),
    };
    // Repeats wait for the next sweep, so that a storm of them costs no more than one.
    evidence.violations.insert(key, violations).is_none()
}
