//! Data on the links, as a function of time: an undisturbed link takes no memory and no upkeep.

use std::{f64::consts::TAU, hash::BuildHasher};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{
    fabric::{Moment, PortIndex, Topology},
    wire::{PortState, counter::OCTETS_PER_WORD},
};

/// How long the fabric had been busy when the run began.
const UPTIME_SECONDS: f64 = 6.0 * 3600.0;
/// A load swings by these shares of its mean: slowly with its host's job, and quickly by itself.
const SLOW_SWING: f64 = 0.3;
const QUICK_SWING: f64 = 0.08;
const HIGHEST_SHARE: f64 = 0.97;

#[derive(Default)]
pub struct Traffic {
    /// For each node, a number that the adapters of one host share.
    jobs: Vec<u32>,
    loads: FxHashMap<PortIndex, f64>,
    /// What is sent and what is received, on the ports whose link has changed.
    disturbed: FxHashMap<PortIndex, [Flow; 2]>,
}

/// One direction of a link since it last changed.
#[derive(Clone, Copy, Default)]
struct Flow {
    job: u32,
    sender: u32,
    words_per_second: f64,
    /// How much of the full swing fits under the link's capacity.
    swing: f64,
    first_words: u64,
    first_progress: f64,
}

impl Traffic {
    /// Takes note of the nodes that are new.
    pub fn extend(&mut self, topology: &Topology) {
        let new = topology.nodes().skip(self.jobs.len());
        self.jobs.extend(new.map(|(_, node)| FxBuildHasher.hash_one(node.description.split(' ').next()) as u32));
    }

    /// Words sent and words received.
    pub fn words(&self, topology: &Topology, port: PortIndex, now: Moment) -> [u64; 2] {
        self.flows(topology, port).map(|flow| flow.words(now))
    }

    /// Stores the port's present flows, which [`Self::after_change`] continues from.
    pub fn before_change(&mut self, topology: &Topology, port: PortIndex) {
        self.disturbed.insert(port, self.flows(topology, port));
    }

    /// The counts go on from where they stand, at the new rate.
    pub fn after_change(&mut self, topology: &Topology, port: PortIndex, now: Moment) {
        let mut flows = self.fresh_flows(topology, port);
        for (flow, words) in flows.iter_mut().zip(self.words(topology, port, now)) {
            flow.first_words = words;
            flow.first_progress = flow.progress(now);
        }
        self.disturbed.insert(port, flows);
    }

    pub fn set_load(&mut self, port: PortIndex, share: f64) {
        self.loads.insert(port, share.clamp(0.0, HIGHEST_SHARE));
    }

    fn flows(&self, topology: &Topology, port: PortIndex) -> [Flow; 2] {
        self.disturbed.get(&port).copied().unwrap_or_else(|| self.fresh_flows(topology, port))
    }

    fn fresh_flows(&self, topology: &Topology, near: PortIndex) -> [Flow; 2] {
        let port = &topology[near];
        let (Some(far), Some(capacity), PortState::Active) = (port.peer, port.link.capacity(), port.state) else {
            return Default::default();
        };
        let ends = [near.min(far), near.max(far)].map(|end| topology[end].node);
        let (job, level) = match ends.into_iter().find(|&node| !topology[node].is_switch()) {
            Some(node) if topology[node].is_aggregation_node() => (node.0, 0.05),
            Some(node) => (self.jobs[node.get()], 1.0),
            None => (self.jobs[ends[0].get()] ^ self.jobs[ends[1].get()], 0.7),
        };
        let usual = level * (0.05 + 0.58 * fraction(job, 0).powi(2));
        [near, far].map(|sender| {
            let share = self.loads.get(&sender).copied().unwrap_or(usual * (0.9 + 0.1 * fraction(sender.0, 1)));
            Flow {
                job,
                sender: sender.0,
                words_per_second: share * capacity.0 / OCTETS_PER_WORD as f64,
                swing: ((HIGHEST_SHARE / share - 1.0) / (SLOW_SWING + QUICK_SWING)).min(1.0),
                first_words: 0,
                first_progress: -UPTIME_SECONDS,
            }
        })
    }
}

impl Flow {
    fn words(&self, now: Moment) -> u64 {
        self.first_words.saturating_add((self.words_per_second * (self.progress(now) - self.first_progress)) as u64)
    }

    /// The integral of the load over its mean. The swings add up to less than 1, so it never falls.
    fn progress(&self, now: Moment) -> f64 {
        let seconds = now.since(Moment::START).as_secs_f64();
        let wave = |seed: u32, shortest_period: f64| {
            let period = shortest_period * (1.0 + 2.0 * fraction(seed, 2));
            period / TAU * (TAU * (seconds / period + fraction(seed, 3)).fract()).sin()
        };
        seconds + self.swing * (SLOW_SWING * wave(self.job, 30.0) + QUICK_SWING * wave(self.sender, 7.0))
    }
}

/// A number from 0 to 1 that depends on its arguments alone.
fn fraction(seed: u32, purpose: u64) -> f64 {
    fastrand::Rng::with_seed(u64::from(seed) << 8 | purpose).f64()
}
