//! The built-in cluster: 192 hosts of eight adapters, cabled by rail, with the story of `demo.toml`.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::{Builder, Copies, Fault, Simulator, Step};
use crate::{
    fabric::{Topology, jobs::JobRun},
    transport::Clock,
    wire::Counter,
};

/// A unit is 32 hosts and a leaf for each of their rails.
const UNITS: u8 = 6;
const HOSTS_PER_UNIT: u8 = 32;
const RAILS: u8 = 8;
const SPINES: u8 = 30;
/// The last two ports of each leaf are left for the management hosts, or empty.
const UPLINKS: u8 = 30;
/// 64 on the front panel, and one to the SHARP node inside.
const SWITCH_PORTS: u8 = 65;

#[derive(Deserialize)]
struct Story {
    steps: Vec<Step>,
}

pub fn demo(clock: Clock) -> Simulator {
    let cluster = cluster();
    let simulator = Simulator::new(&cluster, clock);
    let story: Story = toml::from_str(include_str!("demo.toml")).expect("the built-in story is tested to parse");
    simulator.control().play(background(&cluster).chain(story.steps));
    simulator
}

/// The first is hurt by the story's dying cable. The others are on hosts that the story leaves alone.
pub fn demo_jobs(now: Timestamp) -> Vec<JobRun> {
    let jobs = [
        ("4711", "vision", "gpu[0033-0064]", 193),
        ("4718", "climate", "gpu[0169-0184]", 47),
        ("4723_1", "speech", "gpu[0161-0164]", 12),
        ("4723_2", "speech", "gpu[0165-0168]", 12),
    ];
    let run = |(id, user, hosts, minutes): (&str, &str, &str, i64)| JobRun {
        id: id.into(),
        number: id.into(),
        user: user.into(),
        state: None,
        start: now.checked_sub(SignedDuration::from_mins(minutes)).unwrap_or(now),
        end: None,
        hosts: hosts.parse().expect("the built-in hostlists are tested to parse"),
    };
    jobs.map(run).into()
}

fn cluster() -> Topology {
    let mut cluster = Builder::default();
    let management = ["login01", "sm01", "sm02"].map(|host| cluster.adapter(&format!("{host} mlx5_0")));
    let mut switches = |name: &str, count: u8| -> Vec<_> {
        (1..=count).map(|number| cluster.switch(&format!("{name}{number:02}"), SWITCH_PORTS)).collect()
    };
    let (leaves, spines) = (switches("leaf", UNITS * RAILS), switches("spine", SPINES));
    let places = leaves.chunks(RAILS.into()).flat_map(|unit| (1..=HOSTS_PER_UNIT).map(move |port| (unit, port)));
    for (host, (unit, port)) in (1..).zip(places) {
        for (rail, &leaf) in unit.iter().enumerate() {
            let adapter = cluster.adapter(&format!("gpu{host:04} mlx5_{rail}"));
            cluster.cable((leaf, port), (adapter, 1));
        }
    }
    cluster.uplinks(&leaves, HOSTS_PER_UNIT + 1, UPLINKS, &spines);
    for (adapter, &leaf) in management.into_iter().zip(leaves.iter().step_by(RAILS.into())) {
        cluster.cable((leaf, SWITCH_PORTS - 1), (adapter, 1));
    }
    for &switch in leaves.iter().chain(&spines) {
        cluster.aggregation_node(switch);
    }
    cluster.topology
}

/// What any cluster in use shows: old totals that stand still, and a little waiting on busy ports.
fn background(cluster: &Topology) -> impl Iterator<Item = Step> {
    const OLD_TOTALS: [(Counter, u64); 6] = [
        (Counter::LinkDownedCounter, 4),
        (Counter::LinkDownedCounter, 9),
        (Counter::PortRcvSwitchRelayErrors, 900),
        (Counter::PortXmitDiscards, 3000),
        (Counter::SymbolErrorCounter, 200),
        (Counter::VL15Dropped, 40),
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let cabled = cluster.ports().filter(|(_, port)| port.peer.is_some() && cluster[port.node].is_switch());
    cabled.filter_map(move |(index, port)| {
        let (port, copies) = (format!("{}/{}", cluster.node_of(index).name, port.number), Copies::Both);
        let fault = match OLD_TOTALS.get(random.usize(..600)) {
            Some(&(counter, most)) => Fault::Set { port, counter, value: random.u64(1..=most), copies },
            None if random.u8(..12) == 0 => {
                Fault::Rate { port, counter: Counter::PortXmitWait, per_second: 500.0 + 4000.0 * random.f64(), copies }
            }
            None => return None,
        };
        Some(Step { at: 0.0, every: None, fault })
    })
}
