//! Starting the first sweep while discovery runs, so that neither waits for the other.

use rustc_hash::FxHashSet;

use super::{Job, Poller, Task, obstacle};
use crate::{
    engine::context::Context,
    fabric::{PortIndex, ReadStatus, Reading},
};

impl Poller {
    /// Queues the ports of the agents that were found since the last call.
    pub fn read_ahead(&mut self, cx: &mut Context) {
        self.grow(cx);
        let topology = &cx.topology;
        for holder in cx.found.drain(..) {
            let node = topology.node_of(holder);
            if node.is_switch() {
                self.queue.extend(topology.ports_of(topology[holder].node).map(|(port, _)| early(port)));
            } else if !cx.settings.switches_only {
                self.queue.push_back(early(holder));
            }
        }
    }

    /// The sweep itself takes over what has not been read yet.
    pub(super) fn stop_reading_ahead(&mut self) {
        self.queue.retain(|job| job.task != Task::Ahead);
        self.waiting.retain(|_, jobs| {
            jobs.retain(|job| job.task != Task::Ahead);
            !jobs.is_empty()
        });
    }

    /// Whether the port needs no other read. A reading is forgotten if its LID has since moved or proved to be shared.
    pub(super) fn keep_early_reading(
        &mut self,
        cx: &mut Context,
        port: PortIndex,
        sharers: &FxHashSet<PortIndex>,
    ) -> bool {
        let holder = cx.topology.addressed_port(port);
        let (ReadStatus::Ok, Some(agent)) = (cx.readings[port].status, self.agents.get_mut(&holder)) else {
            return false;
        };
        // An agent's capabilities are forgotten when it has a new LID, or another node answers on the old one.
        agent.follow(&cx.topology[holder]);
        let holds = agent.capabilities.is_some() && !sharers.contains(&holder) && obstacle(cx, port).is_none();
        if !holds {
            cx.readings[port] = Reading::default();
            self.tracks[port.get()].ledger = Default::default();
        }
        holds
    }
}

fn early(port: PortIndex) -> Job {
    Job { port, task: Task::Ahead }
}
