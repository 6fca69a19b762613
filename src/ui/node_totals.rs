//! Sums over the ports of one node.

use super::view::View;
use crate::{
    fabric::{Direction, NodeIndex, ReadStatus},
    wire::CounterSet,
};

/// `None` where none of the node's ports gave a value.
#[derive(Default)]
pub struct NodeTotals {
    pub up: usize,
    pub ports: usize,
    pub errors: Option<f64>,
    pub stuck: bool,
    pub rising: Option<f64>,
    /// By [`Direction`].
    pub data: [Option<f64>; 2],
}

impl NodeTotals {
    pub fn of(view: &View, node: NodeIndex) -> Self {
        let topology = &view.snapshot.topology;
        let mut totals = Self::default();
        let add = |sum: &mut Option<f64>, more: f64| *sum.get_or_insert(0.0) += more;
        for (index, port) in topology.ports_of(node) {
            if !view.leads_to_sharp(index) {
                totals.ports += 1;
                if port.is_up() {
                    totals.up += 1;
                }
            }
            let reading = &view.snapshot.readings[index];
            if reading.status != ReadStatus::Ok {
                continue;
            }
            let counters = if reading.totals.has_rare() { view.watched() } else { CounterSet::EMPTY };
            add(&mut totals.errors, counters.iter().map(|counter| reading.totals.get(counter) as f64).sum());
            add(&mut totals.rising, view.rise_rate(index, counters));
            if reading.saturated.intersects(counters) {
                totals.stuck = true;
            }
            for (direction, sum) in Direction::BOTH.into_iter().zip(&mut totals.data) {
                if let Some(rate) = reading.data_rate(direction) {
                    add(sum, rate.0);
                }
            }
        }
        totals
    }
}
