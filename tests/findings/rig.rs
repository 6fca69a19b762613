//! A small cluster on the simulator, watched by the real collector in virtual time.

use std::time::Duration;

use fabrictop::{
    fabric::{End, Topology},
    health::{Finding, Snapshot},
    sim::{Builder, Control, Simulator, Step},
    transport::Clock,
    workers::{Collector, Setup},
};

/// Adapter `mlx5_R` of `gpu0N` hangs on port N of leaf R + 1. We look from `login01`, on port 9 of `leaf1`;
/// `cpu01` and `cpu02` are on port 9 of the next two. Ports 13 and 15 of each leaf lead to `spine1`, 14 and 16 to `spine2`.
/// Only `leaf2` has the 64 ports that give it front-panel labels.
pub fn cluster() -> Topology {
    let mut cluster = Builder::default();
    let singles = ["login01", "cpu01", "cpu02"].map(|host| cluster.adapter(&format!("{host} mlx5_0")));
    let leaves = [1, 2, 3, 4].map(|number| cluster.switch(&format!("leaf{number}"), if number == 2 { 64 } else { 16 }));
    let spines = [1, 2].map(|number| cluster.switch(&format!("spine{number}"), 8));
    for (rail, &leaf) in leaves.iter().enumerate() {
        for host in 1..=8 {
            let adapter = cluster.adapter(&format!("gpu{host:02} mlx5_{rail}"));
            cluster.cable((leaf, host), (adapter, 1));
        }
    }
    singles.into_iter().zip(leaves).for_each(|(adapter, leaf)| _ = cluster.cable((leaf, 9), (adapter, 1)));
    cluster.uplinks(&leaves, 13, 4, &spines);
    cluster.topology
}

pub fn clock() -> Clock {
    Clock::starting_at("2026-12-25T10:00:00Z".parse().unwrap())
}

/// Steps as a scenario file gives them, without the brackets around the list.
pub fn steps(list: &str) -> Vec<Step> {
    format!("steps = [{list}]").parse::<toml::Table>().unwrap()["steps"].clone().try_into().unwrap()
}

pub struct Rig {
    pub collector: Collector,
    pub control: Control,
    pub clock: Clock,
}

impl Rig {
    pub fn new(simulator: Simulator, clock: Clock, setup: Setup) -> Self {
        let control = simulator.control();
        let mut collector = Collector::new(Box::new(simulator), clock.clone(), setup);
        collector.discover().unwrap();
        Self { collector, control, clock }
    }

    /// [`cluster`], with these faults from before we look.
    pub fn small(before: Vec<Step>, setup: Setup) -> Self {
        let clock = clock();
        let simulator = Simulator::new(&cluster(), clock.clone());
        before.into_iter().for_each(|step| simulator.control().inject(step.fault).unwrap());
        // Time for the subnet manager to bring up what was just cabled.
        clock.sleep(Duration::from_secs(10));
        Self::new(simulator, clock, setup)
    }

    pub fn run(&mut self, seconds: u64) -> std::sync::Arc<Snapshot> {
        self.collector.run_for(Duration::from_secs(seconds)).unwrap();
        assert_eq!(self.control.refused(), []);
        self.collector.snapshot()
    }
}

/// `critical bad-link leaf2/3 gpu03 mlx5_1/1`.
pub fn brief(finding: &Finding, names: &Topology) -> String {
    let end = |end: &End| {
        let name = &names[names.node_index(end.guid).unwrap()].name;
        end.port.map_or_else(|| format!(" {name}"), |port| format!(" {name}/{port}"))
    };
    let place = match (&finding.ends[..], &finding.hosts) {
        ([], Some(hosts)) => format!(" {hosts}"),
        (ends, _) if ends.len() > 3 => format!(" {} links", ends.len() / 2),
        (ends, _) => ends.iter().map(end).collect(),
    };
    format!("{} {}{place}", finding.severity, finding.kind)
}
