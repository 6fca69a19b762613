//! The real collector and recorder on a simulated fabric, in virtual time.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use fabrictop::{
    fabric::{Event, Topology},
    health::Snapshot,
    sim::{self, Control, Simulator},
    store::{
        document,
        recording::{DEFAULT_LIMIT, Frame, Rebuilder, Recording},
    },
    transport::Clock,
    workers::{Collector, Output, Setup, outputs::recorder::Recorder},
};
use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;

pub const START: Timestamp = Timestamp::constant(1_798_164_000, 0);

pub fn after(seconds: u64) -> Timestamp {
    START + Duration::from_secs(seconds)
}

/// The folder goes when it is dropped.
pub fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fabric ?#%.rec");
    (folder, path)
}

pub fn copy_with_log(from: &Path, to: &Path) {
    for ending in ["rec", "rec-wal"] {
        fs::copy(from.with_extension(ending), to.with_extension(ending)).unwrap();
    }
}

pub struct Rig {
    pub collector: Collector,
    pub control: Control,
    pub clock: Clock,
    published: Arc<Mutex<Vec<Arc<Snapshot>>>>,
}

/// Keeps what was live.
struct Observer {
    published: Arc<Mutex<Vec<Arc<Snapshot>>>>,
}

impl Output for Observer {
    fn published(&mut self, snapshot: &Arc<Snapshot>, _events: &[Event]) {
        self.published.lock().unwrap().push(snapshot.clone());
    }
}

impl Rig {
    pub fn small(path: &Path) -> Self {
        Self::new(path, &sim::fat_tree(4).unwrap(), START, DEFAULT_LIMIT)
    }

    pub fn new(path: &Path, topology: &Topology, start: Timestamp, limit: u64) -> Self {
        let clock = Clock::starting_at(start);
        let simulator = Simulator::new(topology, clock.clone());
        let control = simulator.control();
        let mut setup = Setup::default();
        // Soon enough that forgetting a node, which renumbers the ports, happens in a short run.
        setup.engine.keep_lost = Duration::from_secs(30);
        let warnings = setup.warnings.clone();
        let mut collector = Collector::new(Box::new(simulator), clock.clone(), setup);
        let recorder = Recorder::start(path, limit, &clock, warnings).unwrap();
        let published = Arc::<Mutex<Vec<_>>>::default();
        collector.add_output(Box::new(recorder));
        collector.add_output(Box::new(Observer { published: published.clone() }));
        Self { collector, control, clock, published }
    }

    pub fn run(&mut self, seconds: u64) {
        self.collector.run_for(Duration::from_secs(seconds)).unwrap();
    }

    /// A fault as a scenario file gives it.
    pub fn inject(&self, fault: Value) {
        self.control.inject(serde_json::from_value(fault).unwrap()).unwrap();
    }

    /// Closes the recording, and gives every snapshot that was published.
    pub fn finish(self) -> Vec<Arc<Snapshot>> {
        drop(self.collector);
        std::mem::take(&mut self.published.lock().unwrap())
    }
}

/// The switch port of the last host, which is not the one that we look from.
pub fn last_leaf_port(topology: &Topology) -> String {
    let hosts = topology.ports().filter(|(port, _)| fabrictop::fabric::hosts::is_host_adapter(topology.node_of(*port)));
    let id = topology.id(hosts.last().unwrap().1.last_peer().unwrap());
    format!("{}/{}", id.guid, id.port)
}

pub fn frames(recording: &Recording) -> Vec<Frame> {
    std::iter::successors(Some(recording.first), |&frame| recording.next(frame).unwrap()).collect()
}

pub fn replayed_at(path: &Path, time: Timestamp) -> Snapshot {
    let recording = Recording::open(path).unwrap();
    Rebuilder::default().snapshot(&recording, recording.at(time).unwrap().unwrap()).unwrap()
}

pub fn text_of(snapshot: &Snapshot) -> String {
    let mut bytes = Vec::new();
    document::write(&mut bytes, snapshot, snapshot.sweep.as_slice()).unwrap();
    String::from_utf8(bytes).unwrap()
}

pub fn json_of(snapshot: &Snapshot) -> Value {
    serde_json::from_str(&text_of(snapshot)).unwrap()
}

/// `port` is `GUID/NUMBER`.
pub fn port_in<'a>(document: &'a Value, port: &str) -> &'a Value {
    let (guid, number) = port.split_once('/').unwrap();
    let node = document["nodes"].as_array().unwrap().iter().find(|node| node["guid"] == guid).unwrap();
    node["ports"].as_array().unwrap().iter().find(|port| port["number"] == number.parse::<u8>().unwrap()).unwrap()
}

/// The first column of each row, as any user of SQLite would get it.
pub fn query(path: &Path, sql: &str) -> Vec<String> {
    let database = rusqlite::Connection::open_with_flags(path, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let mut statement = database.prepare(sql).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
