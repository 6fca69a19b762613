//! The demo's host: one adapter loses packets, another waits for a slow receiver.

use std::sync::Arc;

use super::PERIOD;
use crate::{
    fabric::{
        Event, History, Moment,
        adapters::{AdapterPort, HardwareCounter, Series},
    },
    health::Snapshot,
    wire::{PortNumber, PortState},
    workers::Input,
};

const ADAPTERS: u8 = 5;
const ROCE_ADAPTER: u8 = 4;

struct Burst {
    adapter: u8,
    counter: &'static str,
    /// It lasts `readings` out of every `cycle`.
    readings: u64,
    cycle: u64,
    most: u64,
}

const STORY: [Burst; 5] = [
    Burst { adapter: 1, counter: "rnr_nak_retry_err", readings: 6, cycle: 10, most: 9000 },
    Burst { adapter: 1, counter: "out_of_buffer", readings: 2, cycle: 10, most: 400 },
    Burst { adapter: 2, counter: "packet_seq_err", readings: 5, cycle: 7, most: 80 },
    Burst { adapter: 2, counter: "out_of_sequence", readings: 3, cycle: 7, most: 30 },
    Burst { adapter: 2, counter: "local_ack_timeout_err", readings: 1, cycle: 14, most: 4 },
];

#[derive(Debug, Default)]
pub struct Demo {
    readings: u64,
    totals: [u64; STORY.len()],
    last: Option<Moment>,
}

impl Demo {
    fn read(&mut self) -> Vec<AdapterPort> {
        let mut random = fastrand::Rng::with_seed(self.readings);
        for (burst, total) in STORY.iter().zip(&mut self.totals) {
            if self.readings % burst.cycle < burst.readings {
                *total += random.u64(burst.most / 3..=burst.most);
            }
        }
        self.readings += 1;
        (0..ADAPTERS).map(|adapter| self.port(adapter)).collect()
    }

    fn port(&self, adapter: u8) -> AdapterPort {
        let series = |counter: &HardwareCounter| {
            let burst = STORY.iter().position(|burst| (burst.adapter, burst.counter) == (adapter, counter.file));
            Series::new(counter.file, Some(burst.map_or(0, |burst| self.totals[burst] % (1 << 32))))
        };
        AdapterPort {
            device: format!("mlx5_{adapter}").into(),
            number: PortNumber(1),
            ethernet: adapter == ROCE_ADAPTER,
            state: PortState::Active,
            counters: HardwareCounter::ALL.iter().filter(|counter| counter.wraps).map(series).collect(),
        }
    }
}

impl Input for Demo {
    fn add_to(&mut self, snapshot: &mut Snapshot, _events: &mut Vec<Event>) -> bool {
        let now = snapshot.taken;
        let due = match self.last {
            // It opens on a history, as if it had been running.
            None => History::SWEEPS + 1,
            Some(last) if now.moment.since(last) >= PERIOD => 1,
            Some(_) => return false,
        };
        self.last = Some(now.moment);
        let adapters = Arc::make_mut(&mut snapshot.adapters);
        adapters.host = "a simulated host".into();
        (0..due).for_each(|_| adapters.record(now, PERIOD, self.read()));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fabric::adapters::Blame::*;

    #[test]
    fn the_story_blames_each_side_once() {
        let mut snapshot = Snapshot::default();
        assert!(Demo::default().add_to(&mut snapshot, &mut Vec::new()));
        let blames: Vec<_> = snapshot.adapters.ports.iter().map(AdapterPort::blame).collect();
        assert_eq!(blames, [Quiet, Application, Fabric, Quiet, Quiet]);
    }
}
