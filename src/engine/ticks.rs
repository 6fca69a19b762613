//! Asks one port of each model how long a tick of its PortXmitWait is.

use rustc_hash::FxHashMap;

use super::{
    query::{Answer, Query, Recipient},
    subnet::Subnet,
};
use crate::{
    fabric::{
        Readings,
        waiting::{Model, Ticks},
    },
    wire::{Counter, pma},
};

/// Each goes to another node. An agent need not have the attribute, and some then give no answer at all.
const MOST_ASKED: usize = 3;

#[derive(Default)]
pub struct TickReader {
    ticks: Ticks,
    asked: FxHashMap<Model, usize>,
}

impl TickReader {
    pub fn ticks(&self) -> &Ticks {
        &self.ticks
    }

    /// Call it before a sweep. A model none of whose ports has ever waited is not asked.
    pub fn queries(&mut self, subnet: &Subnet, readings: &Readings) -> Vec<(Model, Query)> {
        let topology = &subnet.topology;
        let mut sm_ports = FxHashMap::<Model, Vec<_>>::default();
        for (_, node) in topology.nodes() {
            let model = Ticks::model(node);
            if self.ticks.of(node).is_some() || self.asked.get(&model) == Some(&MOST_ASKED) {
                continue;
            }
            let has_waited = |&port: &_| readings[port].current(Counter::PortXmitWait).is_some_and(|total| total > 0);
            if let Some(port) = node.slots().filter(has_waited).find(|&port| subnet.obstacle(port).is_none()) {
                sm_ports.entry(model).or_default().push(port);
            }
        }
        let mut queries = Vec::new();
        for (model, ports) in sm_ports {
            let asked = self.asked.entry(model).or_default();
            let port = ports[*asked % ports.len()];
            *asked += 1;
            let mad = pma::get(pma::SAMPLES_CONTROL, topology[port].number);
            let query = Query::new(Recipient::Agent(topology[port].lid), subnet.responder(port), mad);
            queries.push((model, Query { tries: 1, ..query }));
        }
        queries
    }

    pub fn on_answer(&mut self, model: Model, answer: Answer<'_>) {
        if let Some(tick) = answer.parse(pma::parse_tick).flatten() {
            self.ticks.0.insert(model, tick);
        }
    }
}
