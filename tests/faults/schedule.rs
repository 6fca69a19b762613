//! A fabric and the faults that befall it, step by step. Those that once broke the engine are kept in `schedules/`.

use std::{fs, path::Path, time::Duration};

use fabrictop::{
    fabric::{PortIndex, Topology},
    sim::{Builder, Fault, Garble},
    wire::link::NodeKind,
    workers::Request,
};
use serde::{Deserialize, Serialize};

use super::rig::{Plan, Rig, start_sm};

pub const GARBLES: [Garble; 5] = [Garble::Late, Garble::Duplicate, Garble::Short, Garble::Mismatched, Garble::Random];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// For the simulator's chances of loss, jitter and garbling.
    pub seed: u64,
    pub onset: Onset,
    /// Kind, name and number of ports.
    pub nodes: Vec<(NodeKind, String, u8)>,
    pub cables: Vec<[String; 2]>,
    /// Injected before the engine starts.
    pub before: Vec<Fault>,
    pub turns: Vec<Turn>,
}

/// When the first turn comes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Onset {
    DuringDiscovery,
    AfterDiscovery,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    pub faults: Vec<Fault>,
    pub order: Option<Order>,
    /// How long the engine then runs.
    pub seconds: f64,
}

/// What the operator asks for.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    Focus(String),
    Rediscover,
    Reset { port: String, traffic: bool },
}

impl Schedule {
    /// With no faults yet.
    pub fn on(topology: &Topology, seed: u64, onset: Onset) -> Self {
        let nodes = topology.nodes().map(|(_, node)| (node.kind, node.name.to_string(), node.port_count)).collect();
        let cables = topology.links().map(|(near, far)| [near, far].map(|end| port_name(topology, end))).collect();
        Self { seed, onset, nodes, cables, before: Vec::new(), turns: Vec::new() }
    }

    /// The rig, ready for the first turn.
    pub fn begin(&self) -> Rig {
        let plan = Plan::new(&self.topology());
        plan.control.seed(self.seed);
        let mut rig = self.before.iter().cloned().fold(plan, Plan::with).open();
        if self.onset == Onset::AfterDiscovery {
            rig.discover();
        }
        // A host that does not answer itself ends the run.
        while rig.collector.snapshot().origin.local_port.is_none() {
            rig.collector.run_for(Duration::from_micros(100)).unwrap();
        }
        rig
    }

    /// As a file for `schedules/`, with a line for each item of a list.
    pub fn text(&self) -> String {
        let entry = |(key, value): (String, toml::Value)| match value {
            toml::Value::Array(items) => {
                let lines: String = items.iter().map(|item| format!("  {item},\n")).collect();
                format!("{key} = [\n{lines}]\n")
            }
            value => format!("{key} = {value}\n"),
        };
        toml::Table::try_from(self).unwrap().into_iter().map(entry).collect()
    }

    fn topology(&self) -> Topology {
        let mut fabric = Builder::default();
        for (kind, name, ports) in &self.nodes {
            fabric.node(*kind, name, *ports);
        }
        for cable in &self.cables {
            let [near, far] = cable.each_ref().map(|end| {
                let (node, port) = end.split_once('/').unwrap();
                (fabric.topology.find_node(node).unwrap(), port.parse().unwrap())
            });
            assert!(fabric.cable(near, far), "{cable:?} does not fit");
        }
        fabric.topology
    }
}

impl Turn {
    pub fn play(self, rig: &mut Rig) {
        for fault in self.faults {
            rig.inject(fault);
        }
        match self.order {
            Some(Order::Focus(port)) => rig.collector.request(Request::Focus(Some(rig.id(&port)))),
            Some(Order::Rediscover) => rig.collector.request(Request::Rediscover),
            Some(Order::Reset { port, traffic }) => {
                rig.reset(rig.id(&port), traffic);
            }
            None => {}
        }
        rig.collector.run_for(Duration::from_secs_f64(self.seconds)).unwrap();
        rig.audit();
    }
}

/// As a [`Fault`] names it.
pub fn port_name(topology: &Topology, port: PortIndex) -> String {
    format!("{}/{}", topology.node_of(port).name, topology[port].number)
}

/// Ends every fault. The engine must then find the true topology and read every active port.
pub fn assert_recovers(rig: &mut Rig) {
    for how in GARBLES {
        rig.inject(Fault::Garble { how, share: 0.0 });
    }
    rig.inject(Fault::Loss { share: 0.0 });
    rig.inject(Fault::Recover { node: "*".into() });
    // Until the last pulled cable and rebooted node are back.
    rig.run(13);
    rig.inject(Fault::StopSm {});
    rig.inject(start_sm("local"));
    rig.within(90, Rig::anything_amiss);
}

/// LIDs are exchanged before a port's first reading, while another of its error counters rises, or during a redirect; or our
/// own cable moves.
#[test]
fn schedules_that_move_lids_and_cables_at_the_worst_moments() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/faults/schedules");
    let files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        eprintln!("playing {}", file.display());
        let schedule: Schedule = toml::from_str(&fs::read_to_string(file).unwrap()).unwrap();
        let mut rig = schedule.begin();
        for turn in schedule.turns {
            turn.play(&mut rig);
        }
        assert_recovers(&mut rig);
    }
}
