//! The slow walk over every switch, which finds what no notice told us.

use std::time::Duration;

use super::question::{Depth, Priority, Question};
use crate::{
    engine::subnet::Subnet,
    fabric::{Moment, NodeIndex},
};

/// A fabric of up to `SMALL_PASS` SMPs is walked in this time, so a change shows within 10 s.
const SMALL_PASS_TIME: Duration = Duration::from_secs(7);
const SMALL_PASS: f64 = 2000.0;
/// Between two SMPs on the largest fabrics, and wherever notices are known to give the first warning.
const LONGEST_GAP: Duration = Duration::from_millis(50);
/// OpenSM stops passing on the traps of a switch whose link flaps, so notices are trusted only on a calm fabric.
const CALM_AFTER: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Patrol {
    /// `None` between two passes.
    next_node: Option<NodeIndex>,
    next_pass: Moment,
    next_smp: Moment,
    gap: Duration,
    pub link_traps_arrive: bool,
    pub last_link_change: Option<Moment>,
}

impl Patrol {
    /// When its pace allows another SMP.
    pub fn next_smp(&self) -> Moment {
        self.next_smp
    }

    pub fn on_sent(&mut self, now: Moment) {
        let is_calm = self.last_link_change.is_none_or(|change| now.since(change) >= CALM_AFTER);
        let gap = if self.link_traps_arrive && is_calm { LONGEST_GAP } else { self.gap };
        // It catches up after a late wake-up, but by no more than a few SMPs.
        if now.since(self.next_smp) > gap * 8 {
            self.next_smp = now;
        }
        self.next_smp = self.next_smp + gap;
    }

    /// The look at the next node, unless the pass has ended and another is not due.
    pub fn next_look(&mut self, now: Moment, subnet: &Subnet) -> Option<Question> {
        if subnet.is_local_port_down() {
            return None;
        }
        if self.next_node.is_none() && now >= self.next_pass {
            self.begin_pass(now, subnet);
        }
        while let Some(node) = self.next_node.take().filter(|node| node.get() < subnet.topology.node_count()) {
            self.next_node = Some(NodeIndex(node.0 + 1));
            if let Some(port) = subnet.topology[node].slots().find(|&port| subnet.can_exit_by(port)) {
                return Question::opening(subnet, port, Depth::Full, Priority::Patrol);
            }
        }
        None
    }

    fn begin_pass(&mut self, now: Moment, subnet: &Subnet) {
        self.next_node = Some(NodeIndex(0));
        self.next_pass = now + SMALL_PASS_TIME;
        // A link costs a PortInfo and a NodeInfo, an empty port a PortInfo, and a node about two more.
        let smps = (subnet.topology.port_slots() + 2 * subnet.topology.node_count()).max(1) as f64;
        // Past a small fabric the pace falls again, so that a large one is not loaded all day.
        let smps_in_small_pass_time = smps.min(SMALL_PASS * SMALL_PASS / smps);
        self.gap = SMALL_PASS_TIME.div_f64(smps_in_small_pass_time).min(LONGEST_GAP);
    }
}
