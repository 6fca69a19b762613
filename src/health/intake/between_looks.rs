//! What a port counted between an earlier look and its first reading in this run.

use super::{Batch, Intake, lesser_end, old_totals};
use crate::{
    fabric::{Look, PortIndex, Reading},
    health::{
        evidence::{Increase, Signal, outage::Cause},
        time::Span,
    },
    wire::{Counter, CounterSet, PortState},
};

impl Intake<'_> {
    /// Enters what these ports counted since the earlier look. Where it has none of a port, the totals must do.
    pub(super) fn enter_first_readings(&mut self, mut ports: Vec<PortIndex>, watched: &[Batch]) {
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
            let of_restart = |signal: Signal| signal.is_drop() || signal.comes_with_drops();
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
    fn has_restarted(&self, earlier: &Look, port: PortIndex) -> bool {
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
}
