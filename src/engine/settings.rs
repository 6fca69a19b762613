//! What the engine is told once, at its start.

use std::{sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use crate::{
    fabric::{Baseline, Text},
    wire::{CounterSet, Guid, Key, PortNumber},
};

#[derive(Clone, Debug)]
pub struct Settings {
    /// Between the starts of two sweeps. Zero is back to back, and lifts `max_rate`.
    pub interval: Duration,
    /// The most PMA queries a second, on average.
    pub max_rate: u32,
    /// For each try of a query.
    pub timeout: Duration,
    pub outstanding_smps: usize,
    pub outstanding_queries: usize,
    pub follow_redirects: bool,
    /// Whether to ask the SA for each path's SL.
    pub path_records: bool,
    pub switches_only: bool,
    /// Whether to spend a query on the 64-bit traffic counters.
    pub traffic: bool,
    pub details: bool,
    /// Whether a large fabric's quiet ports may have their classic counters read every second sweep.
    pub thrifty: bool,
    /// Whether the first sweep starts on each node as discovery finds it, before any selection can apply. Until that
    /// sweep ends, a reading may belong to another holder of its LID, so this is only for a single pass.
    pub read_ahead: bool,
    /// For a single pass that shows no links, and only the nodes where one of these counters is not 0 or cannot be
    /// read. No other adapter is asked its description, and a link between switches is asked about from one end.
    pub only_showing: Option<CounterSet>,
    /// For a single pass over one node. The topology may then hold no more than the way there and its neighbours.
    pub destination: Option<Destination>,
    pub log_errors: bool,
    /// Whether notices can also arrive from the SM's log, and so twice.
    pub sm_log: bool,
    pub keep_lost: Duration,
    pub keys: Keys,
    pub names: Arc<FxHashMap<Guid, Text>>,
    pub baseline: Option<Arc<Baseline>>,
}

impl Settings {
    /// A node's agent is firmware on a slow processor.
    pub const QUERIES_PER_NODE: u8 = 4;
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(2),
            max_rate: 10_000,
            // OpenSM allows the same agents 200 ms.
            timeout: Duration::from_millis(300),
            // SMPs have no flow control, and a switch that drops ours drops the SM's too.
            outstanding_smps: 4,
            outstanding_queries: 96,
            follow_redirects: true,
            path_records: true,
            switches_only: false,
            traffic: true,
            details: true,
            thrifty: true,
            read_ahead: false,
            only_showing: None,
            destination: None,
            log_errors: true,
            sm_log: false,
            keep_lost: Duration::from_hours(24),
            keys: Keys::default(),
            names: Arc::default(),
            baseline: None,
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

/// The M_Keys. Each node gets one key and never a second: a wrong one raises a trap.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    /// For a port that `by_port_guid` does not list.
    pub common: Key,
    pub by_port_guid: FxHashMap<Guid, Key>,
    /// The SM's record of what is behind each port, by port GUID.
    pub neighbors: FxHashMap<(Guid, PortNumber), (Guid, PortNumber)>,
}

impl Keys {
    pub(super) fn of(&self, port_guid: Guid) -> Key {
        self.by_port_guid.get(&port_guid).copied().unwrap_or(self.common)
    }

    /// For a node whose GUID we are about to ask. Failing any record, most sites use one key throughout.
    pub(super) fn behind(&self, port_guid: Guid, port: PortNumber, peer: Option<Guid>, former: Option<Guid>) -> Key {
        let recorded = self.neighbors.get(&(port_guid, port)).map(|&(guid, _)| guid);
        self.of(peer.or(recorded).or(former).unwrap_or(port_guid))
    }
}
