//! Which ports must be read again or further: where errors may be rising, and where congestion leads.

use std::collections::BTreeSet;

use super::{Snapshot, Thresholds};
use crate::{
    fabric::{PortIndex, ReadStatus, Value, waiting::Wait},
    wire::{Counter, Guid},
};

/// The share of the time below which no port is congested, unless a floor is set in ticks.
const FLOOR: f64 = 0.001;
/// The waits of an open finding count this many times over, so that it does not come and go at the edge.
pub const HYSTERESIS: f64 = 2.0;

/// Whether a wait is above the floor of congestion, if it counts so many `times`.
pub fn is_above_floor(wait: Wait, times: f64, thresholds: &Thresholds) -> bool {
    let is_above = match thresholds.congestion_floor {
        Some(ticks) => wait.ticks_per_second * times >= ticks,
        None => wait.weight * times >= FLOOR,
    };
    wait.ticks_per_second > 0.0 && is_above
}

impl Snapshot {
    /// After one sweep: both ends of each link of which that says too little. Of the others, all that they have counted
    /// since the earlier look, or ever, would raise no finding even if it had come in the last interval.
    pub fn ports_to_read_again(&self, thresholds: &Thresholds) -> Vec<PortIndex> {
        let mut ports = Vec::new();
        for port in self.topology.counted_ports() {
            if self.needs_second_reading(port, thresholds) {
                ports.extend(self.topology.link_ends(port));
            }
        }
        ports.sort_unstable();
        ports.dedup();
        ports
    }

    fn needs_second_reading(&self, port: PortIndex, thresholds: &Thresholds) -> bool {
        let (id, reading) = (self.topology.id(port), &self.readings[port]);
        match reading.status {
            ReadStatus::Ok => {}
            ReadStatus::Skipped => return false,
            ReadStatus::Unanswered | ReadStatus::Unrouted => return true,
        }
        let (mut counted, mut span) = (reading.totals.clone(), self.origin.interval);
        if let Some(earlier) = self.earlier.as_ref().filter(|earlier| earlier.has_counters_of(id))
            && let (Some(rises), Some(then)) = (earlier.rises(id, reading), earlier.read_at(id))
        {
            counted = rises;
            span = span.min(self.taken.wall_at(reading.at).duration_since(then).unsigned_abs());
        }
        let ticks_per_second = counted.get(Counter::PortXmitWait) as f64 / span.as_secs_f64();
        counted.has_rare() || is_above_floor(Wait::new(self, port, ticks_per_second), HYSTERESIS, thresholds)
    }

    /// Whether any port has waited enough between its last two readings to be compared with the others.
    pub fn may_be_congested(&self, thresholds: &Thresholds) -> bool {
        let mut waits = self.topology.counted_ports().filter_map(|port| Wait::latest(self, port));
        waits.any(|wait| is_above_floor(wait, HYSTERESIS, thresholds))
    }

    /// The switches that congested ports wait to send to. The cause can be seen only if all their ports are read.
    pub fn switches_waited_for(&self) -> BTreeSet<Guid> {
        let topology = &self.topology;
        let waiting = self.all_findings().flat_map(|finding| &finding.waiting);
        let receivers = waiting.filter_map(|&id| Some(topology.node_of(topology[topology.port_index(id)?].peer?)));
        receivers.filter(|node| node.is_switch()).map(|node| node.guid).collect()
    }

    /// Whether a port of those switches has yet to be read twice, as a rate needs.
    pub fn has_waits_to_follow(&self) -> bool {
        let switches = self.switches_waited_for().into_iter().filter_map(|guid| self.topology.node_index(guid));
        switches.flat_map(|switch| self.topology[switch].slots()).any(|port| self.lacks_wait_so_far(port))
    }

    /// Whether a port with a link has yet to be read twice.
    pub(super) fn lacks_wait_so_far(&self, port: PortIndex) -> bool {
        let reading = &self.readings[port];
        let is_first_reading = matches!(reading.value(Counter::PortXmitWait), Value::Known(_))
            && reading.rate(Counter::PortXmitWait).is_none();
        self.topology[port].peer.is_some() && (reading.status == ReadStatus::Skipped || is_first_reading)
    }
}
