//! What has been seen of a watched link so far.

use std::time::Duration;

use super::end::WatchedEnd;
use crate::{
    fabric::{Direction, Event, EventKind, Now, PortIndex, Text, location::node_name},
    health::{
        Snapshot,
        rules::rates::{Comparison, Likes},
    },
    wire::{Counter, counter::OCTETS_PER_WORD},
};

pub struct WatchedLink {
    /// The port asked for, then its far end if it has one.
    pub ends: Vec<WatchedEnd>,
    pub started: Now,
    pub planned: Duration,
    pub dropped: bool,
    /// The name of the node that the port is on, if that was lost before the watch.
    pub lost_node: Option<Text>,
    /// With the revision of the topology that it was made for.
    comparison: Option<(u64, Option<Comparison>)>,
}

impl WatchedLink {
    pub fn new(snapshot: &Snapshot, port: PortIndex, planned: Duration) -> Self {
        let ends = [Some(port), snapshot.topology[port].peer].into_iter().flatten();
        let ends = ends.map(|end| WatchedEnd::new(snapshot, end)).collect();
        let (topology, node) = (&snapshot.topology, snapshot.topology[port].node);
        let lost_node = topology[node].lost.map(|_| node_name(topology, node));
        Self { ends, started: snapshot.taken, planned, dropped: false, lost_node, comparison: None }
    }

    /// `events` are those since the last call.
    pub fn observe(&mut self, snapshot: &Snapshot, events: &[Event]) {
        let (id, topology) = (self.ends[0].id, &snapshot.topology);
        for end in &mut self.ends {
            end.observe(snapshot, events, self.started.moment);
        }
        let seen_down =
            events.iter().any(|event| matches!(event.kind, EventKind::LinkDown { .. }) && event.concerns(id));
        if seen_down || self.ends.iter().any(|end| end.risen(Counter::LinkDownedCounter) > Some(0)) {
            self.dropped = true;
        }
        if self.comparison.as_ref().is_none_or(|(revision, _)| *revision != topology.revision()) {
            self.compare_rate(snapshot, &Likes::new(topology));
        }
    }

    pub fn compare_rate(&mut self, snapshot: &Snapshot, likes: &Likes) {
        let comparison = snapshot.topology.port_index(self.ends[0].id).and_then(|port| likes.compare(snapshot, port));
        self.comparison = Some((snapshot.topology.revision(), comparison));
    }

    /// The time over which the data was counted.
    pub fn span(&self) -> Duration {
        self.ends.iter().map(WatchedEnd::span).max().unwrap_or_default()
    }

    pub fn comparison(&self) -> Option<&Comparison> {
        self.comparison.as_ref()?.1.as_ref()
    }

    /// Bytes, as the port asked for sees the direction. Either end's count will do.
    pub fn carried(&self, direction: Direction) -> Option<f64> {
        let opposite = if direction == Direction::Transmit { Direction::Receive } else { Direction::Transmit };
        let words = self.ends.iter().zip([direction, opposite]).filter_map(|(end, direction)| {
            end.risen(direction.data()).filter(|&words| words > 0 || !end.latest.saturated.contains(direction.data()))
        });
        words.max().map(|words| words as f64 * OCTETS_PER_WORD as f64)
    }
}
