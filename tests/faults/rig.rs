//! A collector on a simulated fabric, held at every step to what is true there.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use fabrictop::{
    fabric::{Event, EventKind, Moment, PortId, PortIndex, ReadStatus, Reading, SweepSummary, Topology},
    health::Snapshot,
    sim::{Builder, Control, Copies, Fault, Simulator},
    transport::Clock,
    wire::{Counter, CounterSet, PortState},
    workers::{Collector, ResetOrder, Setup},
};

use super::harm::{SpinCheck, Watchdog};

/// Each port holds a different value in this counter, which therefore shows whose answer a reading came from.
pub const MARK: Counter = Counter::VL15Dropped;
const WORDS_PER_SECOND_AT_4X_XDR: f64 = 25e9;

/// `host01` to `host12` on ports 1 to 4 of `leaf1` to `leaf3`, whose ports 7 and 8 lead to `spine1` and `spine2`.
/// We look from `host01`.
pub fn racks() -> Topology {
    let mut fabric = Builder::default();
    let leaves = ["leaf1", "leaf2", "leaf3"].map(|name| fabric.switch(name, 8));
    let spines = ["spine1", "spine2"].map(|name| fabric.switch(name, 4));
    for host in 0..12 {
        let adapter = fabric.adapter(&format!("host{:02} mlx5_0", host + 1));
        fabric.cable((leaves[usize::from(host / 4)], host % 4 + 1), (adapter, 1));
    }
    fabric.uplinks(&leaves, 7, 2, &spines);
    fabric.topology
}

/// A fabric that nobody looks at yet.
pub struct Plan {
    pub control: Control,
    pub setup: Setup,
    pub clock: Clock,
    simulator: Simulator,
    marks: BTreeMap<PortId, Mark>,
}

struct Mark {
    value: u64,
    idle: bool,
}

impl Plan {
    pub fn new(topology: &Topology) -> Self {
        let clock = Clock::starting_at("2026-03-02T09:00:00Z".parse().unwrap());
        let simulator = Simulator::new(topology, clock.clone());
        let control = simulator.control();
        let mut marks = BTreeMap::new();
        for (index, port) in topology.ports() {
            let (id, value) = (topology.id(index), 1000 + u64::from(index.0));
            let name = format!("{}/{}", id.guid, id.port);
            control.inject(Fault::Set { port: name.clone(), counter: MARK, value, copies: Copies::Both }).unwrap();
            let idle = port.peer.is_some_and(|far| index < far && index.0 % 3 == 0);
            if idle {
                control.inject(Fault::Load { port: name, share: 0.0 }).unwrap();
            }
            marks.insert(id, Mark { value, idle });
        }
        Self { control, setup: Setup::default(), simulator, clock, marks }
    }

    pub fn with(self, fault: Fault) -> Self {
        self.control.inject(fault).unwrap();
        self
    }

    pub fn open(self) -> Rig {
        let Self { control, setup, simulator, clock, marks } = self;
        let watchdog = Arc::new(Mutex::new(Watchdog::default()));
        let tapped = watchdog.clone();
        control.tap(move |sent| tapped.lock().unwrap().check(sent));
        let collector = Collector::new(Box::new(SpinCheck { simulator, idle_turns: 0 }), clock.clone(), setup);
        Rig { collector, control, clock, watchdog, events: Vec::new(), marks }
    }

    /// Discovered, swept twice and subscribed, with the events so far set aside.
    pub fn start(self) -> Rig {
        let mut rig = self.open();
        rig.discover();
        rig.run(5);
        rig.events.clear();
        rig
    }
}

pub struct Rig {
    pub collector: Collector,
    pub control: Control,
    pub clock: Clock,
    pub watchdog: Arc<Mutex<Watchdog>>,
    pub events: Vec<Event>,
    marks: BTreeMap<PortId, Mark>,
}

impl Rig {
    pub fn inject(&self, fault: Fault) {
        if matches!(fault, Fault::Lid { .. }) {
            self.watchdog.lock().unwrap().lids_in_doubt_until = Moment::NEVER;
        }
        self.control.inject(fault).unwrap();
    }

    pub fn discover(&mut self) {
        self.collector.discover().unwrap();
        self.audit();
    }

    pub fn sweep(&mut self) -> SweepSummary {
        let summary = self.collector.sweep().unwrap();
        self.audit();
        summary
    }

    pub fn run(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.collector.run_for(Duration::from_secs(1)).unwrap();
            self.audit();
        }
    }

    /// Whether it was carried out.
    pub fn reset(&mut self, port: PortId, traffic: bool) -> bool {
        self.watchdog.lock().unwrap().may_reset = Some(port);
        let outcomes = self.collector.reset(ResetOrder { ports: vec![port], traffic }).unwrap();
        self.watchdog.lock().unwrap().may_reset = None;
        self.audit();
        outcomes.iter().any(|outcome| outcome.result.is_ok())
    }

    /// Runs until `lacking` has nothing left to name.
    #[track_caller]
    pub fn within(&mut self, seconds: u32, lacking: impl Fn(&mut Self) -> Vec<String>) {
        for _ in 0..seconds {
            self.run(1);
            if lacking(self).is_empty() {
                return;
            }
        }
        panic!("after {seconds} s: {:#?}\nevents: {:#?}", lacking(self), self.lines(|_| true));
    }

    pub fn differences(&mut self) -> Vec<String> {
        self.control.differences(&self.collector.snapshot().topology)
    }

    /// The active ports whose latest reading failed.
    pub fn unread(&mut self) -> Vec<String> {
        let snapshot = self.collector.snapshot();
        let active = snapshot.topology.ports().filter(|(_, port)| port.state == PortState::Active);
        let unread = active.filter(|&(index, _)| snapshot.readings[index].status != ReadStatus::Ok);
        unread.map(|(index, _)| snapshot.topology.port_title(index)).collect()
    }

    /// Empty once the topology is the true one and every active port is read.
    pub fn anything_amiss(&mut self) -> Vec<String> {
        [self.differences(), self.unread()].concat()
    }

    pub fn id(&self, port: &str) -> PortId {
        self.control.port_id(port).unwrap()
    }

    pub fn index(&mut self, port: &str) -> PortIndex {
        self.collector.snapshot().topology.port_index(self.id(port)).unwrap()
    }

    pub fn reading(&mut self, port: &str) -> Reading {
        let index = self.index(port);
        self.collector.snapshot().readings[index].clone()
    }

    /// The texts of the events of one kind, by its name in `watch --json`.
    pub fn told(&self, kind: &str) -> Vec<String> {
        self.lines(|event| event.kind.name() == kind)
    }

    /// Every event that says a link or a node went.
    pub fn losses(&self) -> Vec<String> {
        [self.told("link-down"), self.told("node-lost")].concat()
    }

    pub fn lines(&self, wanted: impl Fn(&Event) -> bool) -> Vec<String> {
        self.events.iter().filter(|event| wanted(event)).map(|event| event.text.to_string()).collect()
    }

    /// How many notices of this trap the events stand for.
    pub fn traps(&self, number: u16) -> u64 {
        let is_it =
            |event: &&Event| matches!(&event.kind, EventKind::Trap(it) if it.trap.is_some_and(|n| n.0 == number));
        self.events.iter().filter(is_it).map(|event| event.count).sum()
    }

    /// No value is credited to the wrong port, and no rise, clear or rate is invented.
    pub fn audit(&mut self) {
        assert_eq!(self.control.refused(), []);
        let snapshot = self.collector.snapshot();
        self.brief_watchdog(&snapshot.topology);
        for (index, _) in snapshot.topology.ports() {
            self.audit_port(&snapshot, index);
        }
        for event in self.collector.take_events() {
            if let (EventKind::Cleared { counters, .. }, Some(port)) =
                (&event.kind, event.subject.as_ref().and_then(|subject| subject.port_id()))
            {
                assert!(!counters.contains(MARK) || self.truth(port, MARK) == 0, "nobody did this: {}", event.text);
            }
            self.events.push(event);
        }
    }

    fn brief_watchdog(&self, seen: &Topology) {
        let (truth, now) = (self.control.topology(), self.clock.moment());
        let mut watchdog = self.watchdog.lock().unwrap();
        watchdog.last_return = now;
        let true_lid = |port| truth.port_index(seen.id(port)).map(|port| truth[port].lid);
        if seen.addressed_ports().all(|(index, port)| !port.is_up() || true_lid(index) == Some(port.lid)) {
            // The queries that are under way have yet to run out.
            watchdog.lids_in_doubt_until = watchdog.lids_in_doubt_until.min(now + Duration::from_secs(3));
        }
    }

    fn audit_port(&self, snapshot: &Snapshot, index: PortIndex) {
        let (id, reading) = (snapshot.topology.id(index), &snapshot.readings[index]);
        let Some(mark) = self.marks.get(&id).filter(|_| reading.known.contains(MARK)) else { return };
        let place =
            || format!("{} at {:?}", snapshot.topology.port_title(index), self.clock.moment().since(Moment::START));
        let (shown, truth) = (reading.totals.get(MARK), self.truth(id, MARK));
        assert!(shown == mark.value || shown == truth, "{} shows the value {shown} of another port", place());
        assert_eq!(reading.risen.get(MARK), 0, "{} shows a rise that never was", place());
        if truth == mark.value {
            for counter in (reading.known & CounterSet::ERRORS).iter() {
                assert!(reading.risen.get(counter) <= self.truth(id, counter), "{counter} of {} rose too far", place());
            }
        }
        let most = if mark.idle { 0.0 } else { WORDS_PER_SECOND_AT_4X_XDR };
        let rate = reading.rate(Counter::PortXmitData).unwrap_or(0.0);
        assert!((0.0..=most).contains(&rate), "{} shows {rate} words a second", place());
    }

    pub fn truth(&self, port: PortId, counter: Counter) -> u64 {
        self.control.counter(port, counter, Copies::Both).unwrap()
    }
}

pub const NONE: [&str; 0] = [];

pub fn pull(port: &str) -> Fault {
    Fault::Pull { port: port.into(), seconds: None }
}

pub fn plug(port: &str) -> Fault {
    Fault::Plug { port: port.into() }
}

pub fn add(port: &str, counter: Counter, amount: u64) -> Fault {
    Fault::Add { port: port.into(), counter, amount, copies: Copies::Both }
}

pub fn start_sm(node: &str) -> Fault {
    Fault::StartSm { node: node.into(), priority: 0 }
}

/// The two faults that exchange the LIDs of two ports.
pub fn swap_lids(control: &Control, ports: [&str; 2]) -> [Fault; 2] {
    let truth = control.topology();
    let lid = |port| truth[truth.port_index(control.port_id(port).unwrap()).unwrap()].lid.0;
    [0, 1].map(|end| Fault::Lid { port: ports[end].into(), lid: lid(ports[1 - end]) })
}
