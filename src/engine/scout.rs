//! Reads the counters at the LIDs of a remembered topology, once, while the first discovery is still under way.
//!
//! Its readings give the screen an early warning, and serve nothing else: the first sweep reads every port anew.

use super::{
    admission::Admission,
    poll::{self, Poller},
    query::{Completion, Query},
    settings::{Pattern, ReadPolicy, Settings},
    subnet::Subnet,
};
use crate::{
    fabric::{Now, PortIndex, Readings, Topology},
    wire::CounterSet,
};

pub struct Scout {
    remembered: Subnet,
    poller: Poller,
}

impl Scout {
    pub fn new(topology: Topology, subnet: &Subnet, settings: &Settings) -> Self {
        let policy = ReadPolicy { counters: CounterSet::ALL, pattern: Pattern::Scouting };
        Self {
            remembered: Subnet { topology, ..Subnet::new(subnet.local.clone(), subnet.keys.clone()) },
            poller: Poller::new(policy, settings),
        }
    }

    /// By the indexes of the remembered topology.
    pub fn readings(&self) -> &Readings {
        self.poller.readings()
    }

    pub fn start_jobs(&mut self, now: Now, admission: &Admission) {
        // Its one sweep is never ended.
        if self.poller.next_sweep().is_some() {
            self.poller.begin_sweep(now.moment, &self.remembered, admission, &[]);
        }
        self.poller.start_jobs(now, &self.remembered, admission);
    }

    pub fn on_answer(&mut self, now: Now, port: PortIndex, completion: Completion<'_>) {
        self.poller.on_answer(now, &self.remembered, port, completion);
    }

    pub fn next_query(&mut self) -> Option<(PortIndex, Query)> {
        loop {
            if let poll::Output::Ask(port, query) = self.poller.next_output()? {
                return Some((port, query));
            }
        }
    }
}
