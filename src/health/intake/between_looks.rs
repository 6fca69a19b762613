//! What a port counted between an earlier look and its first reading in this run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Batch, Intake, lesser_end, old_totals, restarts::Restarts};
use crate::{
    fabric::{Counts, Look, Moment, NodeIndex, PortId, PortIndex},
    health::{
        evidence::{
            Increase, Signal,
            outage::{Cause, Outage},
        },
        time::Span,
    },
    wire::{CounterSet, Guid, PortState},
};

impl Intake<'_> {
    /// Enters what these ports counted since the earlier look. Where it has none of a port, the totals must do.
    pub(super) fn enter_first_readings(&mut self, ports: Vec<PortIndex>, watched: &[Batch]) {
        let snapshot = self.snapshot;
        let mut batches = Vec::new();
        let mut unknown = Vec::new();
        let mut missed_restarts = FxHashMap::default();
        for port in ports {
            let id = snapshot.topology.id(port);
            if let Some(switch) = self.take_missed_restart(id) {
                missed_restarts.insert(port, switch);
            }
            // A host has few ports, and a clean one may be clean only in its narrow counters.
            if !snapshot.readings[port].totals.has_rare() && self.evidence.outage(id).is_none() && !self.is_of_own_host
            {
                continue;
            }
            match self.since_earlier_look(port, watched) {
                Some(batch) => batches.push(batch),
                None if self.repairs.of(id).is_none() => unknown.push(port),
                None => {}
            }
        }
        old_totals::enter(self.evidence, snapshot, &unknown);
        let Some(earlier) = self.earlier else { return };

        self.enter_drops(&batches);
        let mut restarts = Restarts::new(snapshot, earlier, self.is_of_own_host);
        for batch in &batches {
            self.enter_return_in_gap(batch);
            let is_open =
                self.evidence.outage(snapshot.topology.id(batch.port)).is_some_and(|outage| !outage.is_past());
            let has_errors_of_drop = CounterSet::ERRORS_AND_DETAILS
                .iter()
                .any(|counter| batch.rises.get(counter) > 0 && Signal::Counter(counter).comes_with_drops());
            if !is_open && !has_errors_of_drop {
                continue;
            }
            let told = missed_restarts.get(&batch.port).map(|&switch| Cause::SwitchRestarted(switch));
            if let Some(cause) = self.cause_in_gap(earlier, &mut restarts, batch.port).or(told) {
                self.explain_gap(batch.port, batch.span, cause, Some(cause) == told);
            }
        }
        for switch in restarts.switches() {
            self.leave_restart_for_unread(switch);
        }
        for (port, errors) in self.errors_in(&batches) {
            self.enter_errors(port, errors);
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

    /// Enters the restarts that only an uptime shows, as when the neighbours lost their power too. The firmware is
    /// asked late or never, so `weighed` holds the devices that are done.
    pub(super) fn enter_uptimes(&mut self, weighed: &mut FxHashSet<Guid>) {
        let (snapshot, topology) = (self.snapshot, &self.snapshot.topology);
        let Some(earlier) = self.earlier else { return };
        let run_began = self.dating.date(Moment::START);
        let restarts = Restarts::new(snapshot, earlier, self.is_of_own_host);
        for (&guid, device) in &snapshot.physical.devices {
            let Some(started) = device.firmware.as_ref().and_then(|firmware| firmware.started()) else { continue };
            if started <= earlier.taken || started > run_began || !weighed.insert(guid) {
                continue;
            }
            let Some(node) = topology.node_index(guid) else { continue };
            let mut has_restarted = false;
            for (port, found) in topology.ports_of(node) {
                let is_read = !snapshot.readings[port].known.is_empty() && earlier.has_counters_of(topology.id(port));
                let cause = self.evidence.outage(topology.id(port)).filter(|it| !it.is_past()).and_then(|it| it.cause);
                let is_explained = matches!(cause, Some(Cause::HostRestarted(_) | Cause::SwitchRestarted(_)));
                // A wrong clock makes an old start look new, so an uptime is believed only if the counters allow it.
                let is_believed = !restarts.has_counted_on(port) || restarts.has_forgotten_a_drop(port);
                if found.peer.is_some() && is_read && !is_explained && is_believed {
                    let gap = Span { from: earlier.taken, to: run_began, watched: false };
                    self.explain_gap(port, gap, Cause::restart_of(snapshot, port), false);
                    has_restarted = true;
                }
            }
            if has_restarted && topology[node].is_switch() {
                self.leave_restart_for_unread(node);
            }
        }
    }

    /// The ports that show a switch's restart do so only once. A later run needs it for the links that this one leaves out.
    fn leave_restart_for_unread(&mut self, switch: NodeIndex) {
        let topology = &self.snapshot.topology;
        for (port, _) in topology.ports_of(switch).filter(|(_, port)| port.peer.is_some()) {
            for end in topology.link_ends(port).filter(|&end| self.snapshot.readings[end].known.is_empty()) {
                self.evidence.of_port(topology, end).missed_restart = Some((topology[switch].guid, self.now));
            }
        }
    }

    /// The switch on a port's link that an earlier run saw to have restarted, if nobody has read the port since.
    fn take_missed_restart(&mut self, port: PortId) -> Option<Guid> {
        let (switch, seen) = self.evidence.ports.get_mut(&port)?.missed_restart.take()?;
        if self.earlier?.read_at(port)? < seen { Some(switch) } else { None }
    }

    fn since_earlier_look(&mut self, port: PortIndex, watched: &[Batch]) -> Option<Batch> {
        let (earlier, id) = (self.earlier?, self.snapshot.topology.id(port));
        if !earlier.has_counters_of(id) {
            return None;
        }
        let mut rises = self.rises_since(earlier, port)?;
        let mut to = self.dating.date(self.snapshot.readings[port].at);
        // The port may have been read more than once already.
        if let Ok(index) = watched.binary_search_by_key(&port, |batch| batch.port) {
            to = watched[index].span.from;
            for counter in CounterSet::ALL.iter() {
                rises.set(counter, rises.get(counter).saturating_sub(watched[index].rises.get(counter)));
            }
        }
        // A look from the future, by another host's clock, is taken as brand new.
        Some(Batch { port, span: Span { from: earlier.read_at(id)?.min(to), to, watched: false }, rises })
    }

    /// What a port's counters have risen by. Where a host's own port does not answer, its reading comes from sysfs and
    /// has only the narrow error counters. Those may stand far below the wide ones, and that is no rise and no reset.
    fn rises_since(&mut self, earlier: &Look, port: PortIndex) -> Option<Counts> {
        let topology = &self.snapshot.topology;
        let id = topology.id(port);
        let (then, now) = (earlier.reading(id)?, &self.snapshot.readings[port]);
        let mut rises = earlier.rises(id, now)?;
        let known_lead = self.evidence.ports.get_mut(&id).and_then(|kept| kept.wide_lead.take());
        if now.agent.wide_errors {
            if !then.agent.wide_errors {
                let lead = known_lead?;
                for (counter, lead) in lead {
                    let (total, before) = (now.totals.get(counter), then.totals.get(counter).saturating_add(lead));
                    rises.set(counter, total.checked_sub(before).unwrap_or(total));
                }
            }
        } else if then.agent.wide_errors || known_lead.is_some() {
            let mut lead = known_lead.unwrap_or_default();
            for counter in (CounterSet::ERRORS & then.known & now.known).iter() {
                let (before, total) = (then.totals.get(counter), now.totals.get(counter));
                if total >= before {
                    continue;
                }
                if then.agent.wide_errors {
                    rises.set(counter, 0);
                }
                let more = before - total + rises.get(counter);
                let known: &mut u64 = lead.entry(counter).or_default();
                *known = known.saturating_add(more);
            }
            self.evidence.of_port(topology, port).wide_lead = Some(lead);
        }
        Some(rises)
    }

    /// Ends the outage of a link that was down at the earlier look, and has been up since before this run.
    fn enter_return_in_gap(&mut self, batch: &Batch) {
        let topology = &self.snapshot.topology;
        let kept = self.evidence.ports.get_mut(&topology.id(batch.port));
        let Some(outage) = kept.and_then(|kept| kept.outage.as_mut()) else { return };
        if outage.restored && outage.back.is_none() && topology[batch.port].is_up() {
            outage.extend_gap(batch.span);
            outage.back = Some(batch.span.to);
            outage.has_news = true;
        }
    }

    /// The benign cause, if one can be seen, for which a link may have dropped since the earlier look.
    fn cause_in_gap(&self, earlier: &Look, restarts: &mut Restarts, port: PortIndex) -> Option<Cause> {
        let topology = &self.snapshot.topology;
        // A host's restart explains more drops than a switch's, so the adapter is asked first.
        let mut ends: Vec<_> = topology.link_ends(port).collect();
        ends.sort_by_key(|&end| topology.node_of(end).is_switch());
        for end in ends {
            let has_booted = !topology.node_of(end).is_switch()
                && self.booted > Some(earlier.read_at(topology.id(end)).unwrap_or(earlier.taken));
            // An earlier run that could not read the adapter has taken its drops from the switch, and left them to us.
            let has_unjudged_drop =
                self.evidence.outage(topology.id(end)).is_some_and(|outage| outage.restored && !outage.judged);
            if has_booted || restarts.include(end) || has_unjudged_drop && restarts.has_adapter_begun_again(end) {
                return Some(Cause::restart_of(self.snapshot, end));
            }
        }
        let then = &earlier.topology[earlier.topology.port_index(topology.id(port))?];
        let far_now = topology.id(topology[port].peer?);
        let is_new = match then.last_peer() {
            Some(far_then) => earlier.topology.id(far_then) != far_now,
            // A look at a host's own links does not know the far end of a port that is down.
            None => then.state == PortState::Down,
        };
        if is_new { Some(Cause::NewCable) } else { None }
    }

    /// Gives the link an outage in the gap, with this cause. Drops that were already counted are judged again.
    fn explain_gap(&mut self, port: PortIndex, gap: Span, cause: Cause, is_of_told_restart: bool) {
        let topology = &self.snapshot.topology;
        for end in topology.link_ends(port) {
            let kept = self.evidence.of_port(topology, end);
            kept.outage.take_if(|outage| outage.is_past());
            let back = if topology[end].is_up() { Some(gap.to) } else { None };
            let outage = kept.outage.get_or_insert_with(|| Box::new(Outage::over(gap, back)));
            outage.extend_gap(gap);
            outage.cause = Some(cause);
            outage.is_of_told_restart = is_of_told_restart;
            outage.has_news = true;
            for (signal, series) in kept.series.iter_mut().filter(|(signal, _)| signal.is_drop()) {
                for rise in series.take_unwatched() {
                    outage.held.push(Increase { signal: *signal, span: rise.span, count: rise.count });
                }
            }
            kept.series.retain(|(_, series)| !series.entries().is_empty());
        }
    }
}
