//! Turns rises and events into evidence, whether they came while we watched or since an earlier look.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    Snapshot, Thresholds,
    evidence::{
        Evidence, Increase, Signal, Violations, old_totals,
        outage::{self, Cause, Outage},
    },
    repairs::Repairs,
    thresholds::finding_kind,
    time::{Dating, Span, between},
};
use crate::{
    fabric::{
        Baseline, ClearCause, Counts, Event, EventKind, Moment, PortId, PortIndex, ReadStatus, Reading, Rise, Subject,
        Topology, TrapEvent,
    },
    wire::{Counter, CounterSet, PortState},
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
}

impl Pending {
    pub fn add(&mut self, topology: &Topology, rises: &[Rise]) {
        let judged = rises.iter().filter(|rise| finding_kind(rise.counter).is_some());
        self.rises.extend(judged.map(|&rise| (topology.id(rise.port), rise)));
    }
}

pub struct Intake<'a> {
    pub evidence: &'a mut Evidence,
    pub snapshot: &'a Snapshot,
    pub thresholds: &'a Thresholds,
    pub repairs: &'a Repairs,
    /// The look to count from: the one that was resumed, else the baseline.
    pub earlier: Option<&'a Arc<Baseline>>,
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
    pub fn enter_rises(&mut self, pending: &mut Pending) {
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
            if !reading.known.is_empty() && read_at.replace(reading.at).is_none() && !renumbered {
                first_read.push(port);
            }
        }
        self.enter_first_readings(first_read, &watched);
        self.enter_drops(&watched);
        for (id, errors) in std::mem::take(&mut pending.doubtful) {
            if let Some(port) = snapshot.topology.port_index(id) {
                self.enter_errors(port, errors);
            }
        }
        for (port, errors) in self.errors_in(&watched) {
            if outage::comes_with_drops(errors.signal) && self.has_peer_just_gone_silent(port, errors.span) {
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

    /// In the order of their ports.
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

    /// Enters what these ports counted since the earlier look. Where it has none of a port, the totals must do.
    fn enter_first_readings(&mut self, mut ports: Vec<PortIndex>, watched: &[Batch]) {
        let snapshot = self.snapshot;
        ports.retain(|&port| snapshot.readings[port].totals.has_rare());
        let mut batches = Vec::new();
        let mut unknown = Vec::new();
        for port in ports {
            match self.since_earlier_look(port, watched) {
                Some(batch) => batches.push(batch),
                None if self.repairs.of(snapshot.topology.id(port)).is_none() => unknown.push(port),
                None => {}
            }
        }
        old_totals::enter(self.evidence, snapshot, &unknown);
        self.enter_drops(&batches);
        for (port, errors) in self.errors_in(&batches) {
            self.enter_errors(port, errors);
        }
        for batch in &batches {
            if let Some(cause) = self.cause_since_earlier_look(batch.port) {
                self.set_cause(batch.port, cause, |outage| !outage.down.watched);
            }
        }
    }

    /// Dates the drops of the links that were up at the resumed look and are down now.
    pub fn enter_losses(&mut self) {
        let topology = &self.snapshot.topology;
        let Some(earlier) = self.earlier else { return };
        for (port, _) in topology.ports().filter(|(_, port)| port.former_peer.is_some() && !port.is_up()) {
            let id = topology.id(port);
            let was_up = earlier.topology.port_index(id).is_some_and(|then| earlier.topology[then].is_up());
            // Behind a lost switch a link may well be up.
            let in_sight = topology.link_ends(port).any(|end| topology.node_of(end).lost.is_none());
            if let Some(from) = earlier.read_at(id)
                && was_up
                && in_sight
                && lesser_end(topology, port) == port
            {
                let span = Span { from: from.min(self.now), to: self.now, watched: false };
                self.enter_drop(port, Increase { signal: Signal::SeenDown, span, count: 1 });
            }
        }
    }

    fn since_earlier_look(&self, port: PortIndex, watched: &[Batch]) -> Option<Batch> {
        let (earlier, id) = (self.earlier?, self.snapshot.topology.id(port));
        if !earlier.has_counters_of(id) {
            return None;
        }
        let reading = &self.snapshot.readings[port];
        let mut rises = reading.rises_since(earlier.reading(id)?);
        let mut to = self.dating.date(reading.at);
        // It may have been read more than once already.
        if let Ok(index) = watched.binary_search_by_key(&port, |batch| batch.port) {
            to = watched[index].span.from;
            for counter in CounterSet::ALL.iter() {
                rises.set(counter, rises.get(counter).saturating_sub(watched[index].rises.get(counter)));
            }
        }
        // However often it restarted meanwhile, and whatever its data counters show.
        if self.booted > earlier.read_at(id) {
            let of_restart = |signal: Signal| signal.is_drop() || outage::comes_with_drops(signal);
            CounterSet::ALL.iter().filter(|&it| of_restart(Signal::Counter(it))).for_each(|it| rises.set(it, 0));
        }
        // A look from the future, by another host's clock, is taken as brand new.
        Some(Batch { port, span: Span { from: earlier.read_at(id)?.min(to), to, watched: false }, rises })
    }

    fn cause_since_earlier_look(&self, port: PortIndex) -> Option<Cause> {
        let (earlier, topology) = (self.earlier?, &self.snapshot.topology);
        let restarted = topology.link_ends(port).filter(|&end| self.has_restarted(earlier, end));
        if let Some(end) = restarted.min_by_key(|&end| topology.node_of(end).is_switch()) {
            return Some(Cause::restart_of(self.snapshot, end));
        }
        let then = &earlier.topology[earlier.topology.port_index(topology.id(port))?];
        let far_then = then.last_peer().map(|far| earlier.topology.id(far));
        let far_now = topology.id(topology[port].peer?);
        let is_new = far_then.map_or(then.state == PortState::Down, |far_then| far_then != far_now);
        is_new.then_some(Cause::NewCable)
    }

    /// Whether the data counters of the port's node have begun again from 0 since the earlier look.
    fn has_restarted(&self, earlier: &Baseline, port: PortIndex) -> bool {
        let topology = &self.snapshot.topology;
        let then_and_now = |port: PortIndex, counter| {
            let total = |reading: &Reading| {
                (reading.known - reading.saturated).contains(counter).then(|| reading.totals.get(counter))
            };
            Some((total(earlier.reading(topology.id(port))?)?, total(&self.snapshot.readings[port])?))
        };
        if topology.node_of(port).is_switch() {
            // One port's counters may just have been reset.
            let cabled = topology.ports_of(topology[port].node).filter(|(_, port)| port.peer.is_some());
            let sent: Vec<_> = cabled.filter_map(|(port, _)| then_and_now(port, Counter::PortXmitData)).collect();
            return 2 * sent.iter().filter(|(then, now)| now < then).count() > sent.len();
        }
        let Some((sent_then, sent_now)) = then_and_now(port, Counter::PortXmitData) else { return false };
        // A busy host soon passes its old total, but then shows no more than its switch has received from it meanwhile.
        let received = topology.far_end(port).and_then(|far| then_and_now(far, Counter::PortRcvData));
        let received = received.map_or(0, |(then, now)| now.saturating_sub(then));
        sent_now < sent_then || sent_then > 0 && sent_now < received
    }

    /// Call it before entering their errors: a drop that either end counted holds back the errors of both.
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
        if count == 0 || finding_kind(counter).is_none() {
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
        (count > 0).then_some(Increase { signal: Signal::Counter(counter), span, count })
    }

    fn enter_drop(&mut self, port: PortIndex, drop: Increase) {
        let topology = &self.snapshot.topology;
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
            if end == port {
                outage.hold(drop);
            }
        }
    }

    fn enter_errors(&mut self, port: PortIndex, errors: Increase) {
        let topology = &self.snapshot.topology;
        let kept = self.evidence.of_port(topology, port);
        if outage::comes_with_drops(errors.signal) {
            if topology[port].is_listed_down() {
                kept.outage.take_if(|outage| !outage.takes_errors(errors.span, self.thresholds));
                kept.outage.get_or_insert_with(|| Box::new(Outage::new(errors.span)));
            }
            if let Some(outage) = kept.outage.as_mut().filter(|it| it.takes_errors(errors.span, self.thresholds)) {
                return outage.hold(errors);
            }
        }
        kept.record(errors, topology[port].link.speed, self.thresholds);
    }

    /// At both ends of the link, if their outage `fits`.
    fn set_cause(&mut self, port: PortIndex, cause: Cause, fits: impl Fn(&Outage) -> bool) {
        let topology = &self.snapshot.topology;
        for end in topology.link_ends(port) {
            let outage = self.evidence.ports.get_mut(&topology.id(end)).and_then(|kept| kept.outage.as_mut());
            if let Some(outage) = outage.filter(|outage| fits(outage)) {
                outage.cause = Some(cause);
                outage.has_news = true;
            }
        }
    }

    /// True if one of them is a new key violation, which needs no sweep to become a finding.
    pub fn enter_events(&mut self, events: &[Event]) -> bool {
        let topology = &self.snapshot.topology;
        let mut violated = false;
        for event in events {
            let port = event.subject.as_ref().and_then(|subject| topology.port_index(subject.port_id()?));
            match (&event.kind, port) {
                (EventKind::Trap(trap), _) => violated = self.enter_violation(event, trap) || violated,
                (EventKind::LinkDown { .. }, Some(port)) => {
                    let drop = Increase { signal: Signal::SeenDown, span: Span::instant(self.now), count: event.count };
                    self.enter_drop(lesser_end(topology, port), drop);
                }
                (EventKind::LinkUp { .. }, Some(port)) => self.enter_return(port, None),
                (EventKind::Cleared { cause: ClearCause::Reboot, .. }, Some(port)) => {
                    self.enter_return(port, Some(Cause::restart_of(self.snapshot, port)));
                }
                _ => {}
            }
        }
        violated
    }

    /// The link has come up, and we may not have seen it go down: it is new, or was out of sight.
    fn enter_return(&mut self, port: PortIndex, cause: Option<Cause>) {
        let topology = &self.snapshot.topology;
        let came_up = topology[port].changed.map_or(self.now, |changed| self.dating.date(changed.moment));
        for end in topology.link_ends(port) {
            let outage = &mut self.evidence.of_port(topology, end).outage;
            outage.take_if(|outage| outage.judged && outage.back.is_some_and(|back| back < came_up));
            let outage = outage.get_or_insert_with(|| Box::new(Outage::new(Span::instant(came_up))));
            if cause.is_some() {
                outage.cause = cause;
                outage.has_news = true;
            }
        }
        let ends = topology.link_ends(port).filter_map(|end| self.evidence.outage(topology.id(end)));
        if ends.map(Outage::drops).max() == Some(0) {
            self.set_cause(port, Cause::NewCable, |outage| outage.cause.is_none());
        }
    }

    fn enter_violation(&mut self, event: &Event, trap: &TrapEvent) -> bool {
        let Some(number) = trap.trap.filter(|number| number.is_key_violation()) else { return false };
        let topology = &self.snapshot.topology;
        let port_of = |subject: &Option<Subject>| {
            let subject = subject.as_ref()?;
            let node = &topology[topology.node_index(subject.guid)?];
            let first = || node.slots().find(|&slot| node.is_switch() || topology[slot].listed);
            Some(topology.id(subject.port.and_then(|number| node.port(number)).or_else(first)?))
        };
        let sender = port_of(&trap.sender);
        let key = sender.or_else(|| port_of(&event.subject));
        let earlier = self.evidence.violations.get(&key).map_or(0, |violations| violations.count);
        let violations = Violations {
            count: earlier.saturating_add(event.count),
            latest: self.now,
            trap: number,
            refused_by: event.subject.clone(),
            sender_known: sender.is_some(),
        };
        // Repeats wait for the next sweep, so that a storm of them costs no more than one.
        self.evidence.violations.insert(key, violations).is_none()
    }
}

/// The drops that we see add up at one end of a link, whichever end told of them.
fn lesser_end(topology: &Topology, port: PortIndex) -> PortIndex {
    topology.link_ends(port).min_by_key(|&end| topology.id(end)).unwrap_or(port)
}
