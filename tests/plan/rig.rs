//! A rack on the simulator, watched with a plan in virtual time.

use std::{sync::Arc, time::Duration};

use fabrictop::{
    fabric::{
        Topology,
        hosts::{HostRule, Hosts},
        plan::Plan,
    },
    formats::plan,
    health::{Snapshot, plan::PlanMatch},
    sim::{Builder, Control, Simulator, Step},
    transport::Clock,
    workers::{Collector, Setup, inputs::plan_matcher::PlanMatcher},
};
use jiff::Timestamp;

pub const HEADINGS: &str = "a_node,a_port,b_node,b_port,rate,label,a_rack,a_unit,b_rack,b_unit\n";

/// Adapter `mlx5_R` of `gpu0N` is on port 8 + N of leaf R + 1, and each leaf's port 33 leads to `spine`. We look from
/// `login`, on `leaf3`, which stands in another rack.
pub fn cluster() -> Topology {
    let mut cluster = Builder::default();
    let login = cluster.adapter("login mlx5_0");
    let leaves = [1, 2, 3].map(|number| cluster.switch(&format!("MF0;leaf{number}:MQM9700/U1"), 64));
    let spine = cluster.switch("spine", 64);
    for (rail, &leaf) in leaves[..2].iter().enumerate() {
        for host in 1..=4 {
            let adapter = cluster.adapter(&format!("gpu{host:02} mlx5_{rail}"));
            cluster.cable((leaf, 8 + host), (adapter, 1));
        }
    }
    cluster.cable((leaves[2], 1), (login, 1));
    cluster.uplinks(&leaves, 33, 1, &[spine]);
    let fourth = cluster.switch("leaf4", 64);
    cluster.cable((fourth, 33), (spine, 4));
    cluster.topology
}

/// The ten cables of `leaf1` and `leaf2`, on lines 2 to 11.
pub fn whole_plan() -> String {
    let hosts = (0..2).flat_map(|rail| (1..=4).map(move |host| (rail, host)));
    let rows = hosts.map(|(rail, host)| format!("leaf{},{},gpu{host:02},mlx5_{rail}\n", rail + 1, 8 + host));
    format!("{HEADINGS}{}leaf1,33,spine,1\nleaf2,33,spine,2\n", rows.collect::<String>())
}

pub fn parse(text: &str) -> Plan {
    let mut parsed = Plan::default();
    plan::parse_csv("plan.csv", text, &mut parsed).unwrap();
    parsed
}

pub fn compare(topology: &Topology, plan: &str) -> PlanMatch {
    PlanMatch::new(Arc::new(parse(plan)), topology, &Hosts::new(topology, &HostRule::default()))
}

pub struct Rack {
    collector: Collector,
    control: Control,
}

impl Rack {
    /// `faults` came before we look.
    pub fn new(plan: &str, faults: &[&str]) -> Self {
        Self::with(plan, faults, Setup::default())
    }

    pub fn with(plan: &str, faults: &[&str], setup: Setup) -> Self {
        let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
        let simulator = Simulator::new(&cluster(), clock.clone());
        let control = simulator.control();
        inject(&control, faults);
        // Time for the subnet manager to bring up what was just cabled.
        clock.sleep(Duration::from_secs(10));
        let mut collector = Collector::new(Box::new(simulator), clock, setup);
        collector.add_input(Box::new(PlanMatcher::new(Arc::new(parse(plan)))));
        collector.discover().unwrap();
        Self { collector, control }
    }

    pub fn look(&mut self) -> Arc<Snapshot> {
        self.collector.sweep().unwrap();
        self.collector.snapshot()
    }

    pub fn after(&mut self, faults: &[&str]) -> Arc<Snapshot> {
        inject(&self.control, faults);
        self.collector.run_for(Duration::from_secs(20)).unwrap();
        self.collector.snapshot()
    }
}

/// Each as in a scenario file, or `FROM > TO` for a plug that is moved.
fn inject(control: &Control, faults: &[&str]) {
    for fault in faults {
        let fields = match fault.split_once(" > ") {
            Some((from, to)) => format!("fault = 'move', port = '{from}', to = '{to}'"),
            None => fault.to_string(),
        };
        let table: toml::Table = format!("step = {{ at = 0, {fields} }}").parse().unwrap();
        let step: Step = table["step"].clone().try_into().unwrap();
        control.inject(step.fault).unwrap();
    }
}

pub fn look(plan: &str, faults: &[&str]) -> Arc<Snapshot> {
    Rack::new(plan, faults).look()
}

pub fn findings(snapshot: &Snapshot) -> Vec<String> {
    snapshot.findings.iter().map(|finding| format!("{}: {}", finding.kind, finding.text)).collect()
}

pub fn tally(snapshot: &Snapshot) -> String {
    snapshot.plan.as_ref().unwrap().tally(snapshot.scope.as_deref()).to_string()
}
