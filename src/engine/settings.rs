//! What the engine is told once, at its start.

use std::{sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use super::keys::Keys;
use crate::{
    fabric::{Text, hosts::HostRule, physical::Reception},
    wire::{CounterSet, Guid, PortNumber},
};

#[derive(Clone, Debug)]
pub struct Settings {
    pub run: Run,
    /// Between the starts of two sweeps. Zero is back to back, and lifts `max_rate`.
    pub interval: Duration,
    /// The most counter queries a second, on average.
    pub max_rate: u32,
    /// Whether `max_rate` also holds back the second sweep of a caller that waits for it.
    pub is_rate_strict: bool,
    /// Whether the first sweep starts on each node as discovery finds it. No port may then be left out by selection.
    pub reads_early: bool,
    /// For each try of a query.
    pub timeout: Duration,
    pub outstanding_smps: usize,
    pub outstanding_queries: usize,
    pub follow_redirects: bool,
    /// Whether to ask the SA for each path's SL.
    pub path_records: bool,
    pub switches_only: bool,
    pub registers: Registers,
    /// As the last run left it.
    pub reception: Reception,
    pub log_errors: bool,
    pub keep_lost: Duration,
    /// The adapters of one host are forgotten together.
    pub host_rule: HostRule,
    pub keys: Keys,
    pub names: Arc<FxHashMap<Guid, Text>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            run: Run::Watch,
            interval: Duration::from_secs(2),
            max_rate: 10_000,
            is_rate_strict: true,
            reads_early: false,
            // OpenSM allows the same agents 200 ms.
            timeout: Duration::from_millis(300),
            // SMPs have no flow control, and a switch that drops ours drops the SM's too. ibdiagnet keeps as many.
            outstanding_smps: 8,
            outstanding_queries: 96,
            follow_redirects: true,
            path_records: true,
            switches_only: false,
            registers: Registers::Suspects,
            reception: Reception::default(),
            log_errors: true,
            keep_lost: Duration::from_hours(24),
            host_rule: HostRule::default(),
            keys: Keys::default(),
            names: Arc::default(),
        }
    }
}

/// Whose firmware is asked for its modules and bit error rates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Registers {
    Never,
    /// The ends of findings, and what is on screen or being verified.
    Suspects,
    Everything,
}

/// The kind of run. No machine sees it: [`Run::policies`] turns it into what each needs to know.
#[derive(Clone, Debug)]
pub enum Run {
    /// Sweep after sweep. On a large fabric, quiet ports have their errors read less often.
    Watch,
    /// Sweep after sweep, each reading every port's errors.
    Audit,
    /// One sweep, of these counters alone.
    Pass(Reach, CounterSet),
}

/// How much of the fabric the survey discovers.
#[derive(Clone, Debug)]
pub enum Reach {
    Whole,
    /// Every node, link and LID, in a quarter fewer SMPs. Adapters have no names until they are asked for, and a link
    /// between switches has its state and rate at one end only.
    Outline,
    /// One node, its neighbours, and the way there.
    WayTo(Destination),
    /// Our port and the one that it is cabled to. Nothing is asked of any other node, not even of the SM.
    OwnLink,
}

/// When sweeps stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SweepLimit {
    /// None begins once this many have. A caller waits for them, so each waits for slow agents too.
    Count(u64),
    Continuous,
}

impl SweepLimit {
    pub const PAUSED: Self = Self::Count(0);

    pub(super) fn allows_more_than(self, sweeps: u64) -> bool {
        match self {
            Self::Count(most) => sweeps < most,
            Self::Continuous => true,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Destination {
    /// Of the node, or of one of its ports.
    Guid(Guid),
    /// The ports by which a directed route leaves each node, starting at ours.
    Route(Vec<PortNumber>),
}

/// What the poller reads, and when.
#[derive(Clone, Copy, Debug)]
pub struct ReadPolicy {
    /// No query is spent on other counters.
    pub counters: CounterSet,
    pub pattern: Pattern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    SkipQuietPorts,
    EveryPort,
    /// Nothing is compared with these readings, so one without errors is taken on trust.
    Scouting,
}

impl Run {
    pub(super) fn policies(&self) -> (Reach, ReadPolicy) {
        let (reach, counters, pattern) = match self.clone() {
            Self::Watch => (Reach::Whole, CounterSet::ALL, Pattern::SkipQuietPorts),
            Self::Audit => (Reach::Whole, CounterSet::ALL, Pattern::EveryPort),

            Self::Pass(reach, counters) => (reach, counters, Pattern::EveryPort),
        };
        (reach, ReadPolicy { counters, pattern })
    }
}
