//! Which devices have restarted since an earlier look, as far as their counters and their neighbours' tell.
//!
//! Counters that fell are no proof by themselves, since other tools reset them.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::{
    fabric::{Look, NodeIndex, PortIndex, Reading},
    health::{Snapshot, evidence::Signal},
    wire::{Counter, CounterSet, counter::OCTETS_PER_WORD},
};

/// If this many neighbours of a switch have counted a drop and hardly any has not, the switch was away.
const ENOUGH_WITNESSES: usize = 3;
/// A port may count this many stray errors anew after a restart, so a smaller total that has grown proves nothing.
const STRAY_ERRORS: u64 = 100;
/// The two widths of a data counter are read a moment apart, in which a few management packets may pass.
const WORDS_BETWEEN_READS: u64 = 300;
/// The two ends of a link are read, and bring their counters up to date, within this time of each other.
const COUNTER_LAG: Duration = Duration::from_secs(5);

pub struct Restarts<'a> {
    snapshot: &'a Snapshot,
    earlier: &'a Look,
    is_of_own_host: bool,
    switches: FxHashMap<NodeIndex, bool>,
}

impl<'a> Restarts<'a> {
    pub fn new(snapshot: &'a Snapshot, earlier: &'a Look, is_of_own_host: bool) -> Self {
        Self { snapshot, earlier, is_of_own_host, switches: FxHashMap::default() }
    }

    /// Whether the device that a port belongs to has restarted.
    pub fn include(&mut self, port: PortIndex) -> bool {
        let topology = &self.snapshot.topology;
        let node = topology[port].node;
        if !topology[node].is_switch() {
            return self.has_adapter_begun_again(port)
                && self.may_have_dropped(port)
                && !self.was_reset_with_switch(port);
        }
        if let Some(&has_restarted) = self.switches.get(&node) {
            return has_restarted;
        }
        let has_restarted = self.has_switch_restarted(node);
        self.switches.insert(node, has_restarted);
        has_restarted
    }

    /// The switches that `include` has found to have restarted.
    pub fn switches(&self) -> impl Iterator<Item = NodeIndex> {
        self.switches.iter().filter(|&(_, &has_restarted)| has_restarted).map(|(&switch, _)| switch)
    }

    /// Whether the port is an adapter's, and all its counters have begun again. With a drop, that is a restart.
    pub fn has_adapter_begun_again(&self, port: PortIndex) -> bool {
        !self.snapshot.topology.node_of(port).is_switch() && self.has_begun_again(port) == Some(true)
    }

    /// Whether a port's data counter has gone on from its old total. One that began again soon passes that total on a
    /// busy link, but then shows no more than the far end has received from it meanwhile.
    pub fn has_counted_on(&self, port: PortIndex) -> bool {
        let Some((then, now)) = self.totals(port, Counter::PortXmitData) else { return false };
        let Some(sent) = now.checked_sub(then).filter(|_| then > 0) else { return false };
        let missing = self.received_from(port).saturating_sub(sent);
        // If both ends were reset before the restart, only what was sent between the two is missing.
        let is_short = missing > self.words_between_readings(port) && self.has_forgotten_a_drop(port);
        missing <= then / 2 && !is_short
    }

    /// The most that a link can carry between the readings of its two ends.
    fn words_between_readings(&self, port: PortIndex) -> u64 {
        let (found, readings) = (&self.snapshot.topology[port], &self.snapshot.readings);
        let Some((capacity, far)) = found.link.capacity().zip(found.peer) else { return u64::MAX };
        let (near, far) = (readings[port].at, readings[far].at);
        let apart = COUNTER_LAG + near.since(far).max(far.since(near));
        (capacity.0 * apart.as_secs_f64() / OCTETS_PER_WORD as f64) as u64
    }

    /// Whether a port has counted fewer drops than its far end, as one does that restarts.
    pub fn has_forgotten_a_drop(&self, port: PortIndex) -> bool {
        let at_far_end = self.snapshot.topology[port].peer.and_then(|far| self.drops(far));
        self.drops(port).zip(at_far_end).is_some_and(|(own, at_far_end)| own < at_far_end)
    }

    fn has_switch_restarted(&self, switch: NodeIndex) -> bool {
        let topology = &self.snapshot.topology;
        let (mut compared, mut begun_again, mut witnesses, mut deniers) = (0, 0, 0, 0);
        for (port, found) in topology.ports_of(switch) {
            let Some(far) = found.peer else { continue };
            if !self.was_up(port) || topology.node_of(far).is_aggregation_node() {
                continue;
            }
            if let Some(has_begun_again) = self.has_begun_again(port) {
                compared += 1;
                begun_again += usize::from(has_begun_again);
            }
            match self.saw_drop_of(far, port) {
                Some(true) if self.has_seen_every_drop(port) => deniers += 1,
                Some(true) => witnesses += 1,
                Some(false) if topology.node_of(far).is_switch() => return false,
                Some(false) => deniers += 1,
                None => {}
            }
        }
        // A host's own few links may all have dropped for their own reasons.
        let is_beyond_chance = witnesses >= ENOUGH_WITNESSES && !self.is_of_own_host;
        witnesses > deniers && (begun_again > 0 && 2 * begun_again >= compared || is_beyond_chance)
    }

    /// Whether a port saw its far end go down. One that was reset meanwhile knows only of drops that came later.
    fn saw_drop_of(&self, port: PortIndex, far: PortIndex) -> Option<bool> {
        let drops = self.drops(port)?;
        let (drops_then, drops_now) = self.totals(port, Counter::LinkDownedCounter)?;
        if drops_now >= drops_then && self.has_begun_again(port) != Some(true) {
            return Some(drops > 0);
        }
        if self.drops(far).is_some_and(|at_far_end| drops > at_far_end) { Some(true) } else { None }
    }

    /// A host that restarts takes its link down, and its switch counts that.
    fn may_have_dropped(&self, adapter: PortIndex) -> bool {
        let Some(far) = self.snapshot.topology[adapter].peer else { return true };
        self.drops(far) != Some(0)
            || !self.was_up(adapter)
            || self.has_begun_again(far) == Some(true) && self.drops(adapter) != Some(0)
    }

    /// Whether an adapter's counters began again since someone reset the whole fabric. Its switch's port then began
    /// again too, and both have counted the same drops. After a power cut they may as well, but so have the other ports.
    fn was_reset_with_switch(&self, adapter: PortIndex) -> bool {
        let topology = &self.snapshot.topology;
        let Some(far) = topology[adapter].peer.filter(|&far| topology.node_of(far).is_switch()) else { return false };
        let had_counted = self.totals(far, Counter::PortXmitData).is_some_and(|(then, _)| then > 0);
        if !self.was_up(adapter) || !had_counted || self.has_counted_on(far) || self.drops(adapter) != self.drops(far) {
            return false;
        }
        let others = topology.ports_of(topology[far].node).filter(|&(port, found)| port != far && found.peer.is_some());
        let (calm, dropped): (Vec<_>, Vec<_>) = others.partition(|&(port, _)| self.drops(port) == Some(0));
        // A look at a host's own links sees no others, and has the host's boot time to go by.
        calm.len() >= dropped.len()
    }

    /// Whether all of a port's counters have begun again from 0. `None` if there is nothing to compare.
    fn has_begun_again(&self, port: PortIndex) -> Option<bool> {
        let (sent_then, sent_now) = self.totals(port, Counter::PortXmitData)?;
        let reading = &self.snapshot.readings[port];
        if sent_then == 0 || reading.saturated.contains(Counter::PortXmitData) || self.has_counted_on(port) {
            return Some(false);
        }
        // `perfquery -x -R` resets the wide counters alone, which leaves the narrow ones ahead of them.
        let most_narrow = sent_now.saturating_add(sent_now / 8).saturating_add(WORDS_BETWEEN_READS);
        let is_narrow_ahead = reading.narrow_sent.is_some_and(|narrow| u64::from(narrow) > most_narrow);
        Some(!is_narrow_ahead && !self.has_kept_errors(port) && !self.has_seen_every_drop(port))
    }

    fn has_kept_errors(&self, port: PortIndex) -> bool {
        (CounterSet::ERRORS - CounterSet::only(Counter::LinkDownedCounter)).iter().any(|counter| {
            let Some((then, now)) = self.totals(port, counter) else { return false };
            let has_grown = now > then && then > STRAY_ERRORS && !Signal::Counter(counter).comes_with_drops();
            has_grown || now == then && then > 0
        })
    }

    /// A port that restarts forgets the drop with which it went down, so it shows fewer drops than its far end has
    /// counted meanwhile.
    fn has_seen_every_drop(&self, port: PortIndex) -> bool {
        let Some(far) = self.snapshot.topology[port].peer else { return false };
        let own = self.totals(port, Counter::LinkDownedCounter);
        let Some(((then, now), (far_then, far_now))) = own.zip(self.totals(far, Counter::LinkDownedCounter)) else {
            return false;
        };
        let (Some(counted), Some(at_far_end)) = (now.checked_sub(then), far_now.checked_sub(far_then)) else {
            return false;
        };
        // Once the narrow data counter has filled up, this is the only sign left.
        let is_narrow_full = self.snapshot.readings[port].narrow_sent.is_none_or(|narrow| narrow == u32::MAX);
        self.was_up(port) && at_far_end > 0 && counted == at_far_end && (then > 0 || is_narrow_full)
    }

    /// What the far end has received since the earlier look, or at least since it was reset.
    fn received_from(&self, port: PortIndex) -> u64 {
        let far = self.snapshot.topology.far_end(port);
        far.and_then(|far| self.risen(far, Counter::PortRcvData)).unwrap_or(0)
    }

    /// The drops that a port has counted since the earlier look, if it was read and could count them.
    fn drops(&self, port: PortIndex) -> Option<u64> {
        let risen = self.risen(port, Counter::LinkDownedCounter)?;
        let is_stuck = risen == 0 && self.snapshot.readings[port].blind().contains(Counter::LinkDownedCounter);
        if is_stuck { None } else { Some(risen) }
    }

    fn risen(&self, port: PortIndex, counter: Counter) -> Option<u64> {
        let (then, now) = self.totals(port, counter)?;
        Some(now.checked_sub(then).unwrap_or(now))
    }

    /// A counter's totals at the earlier look and now.
    fn totals(&self, port: PortIndex, counter: Counter) -> Option<(u64, u64)> {
        let total =
            |reading: &Reading| if reading.known.contains(counter) { Some(reading.totals.get(counter)) } else { None };
        total(self.earlier.reading(self.snapshot.topology.id(port))?).zip(total(&self.snapshot.readings[port]))
    }

    fn was_up(&self, port: PortIndex) -> bool {
        let then = &self.earlier.topology;
        then.port_index(self.snapshot.topology.id(port)).is_some_and(|port| then[port].is_up())
    }
}
