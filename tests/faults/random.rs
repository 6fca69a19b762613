//! Random fabrics under random faults. The rig checks every MAD and every reading on the way.

use std::{
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
};

use fabrictop::{
    fabric::{NodeIndex, Topology},
    sim::{Agent, Builder, Control, Fault, Silence},
    wire::{Counter, Speed, Width, link::NodeKind},
};
use fastrand::Rng;

use super::{
    rig::{add, start_sm, swap_lids},
    schedule::{GARBLES, Onset, Order, Schedule, Turn, assert_recovers, port_name},
};

/// Connected, with loops, parallel cables, empty ports, routers and adapters of several ports.
pub fn fabric(random: &mut Rng) -> Topology {
    let mut fabric = Builder::default();
    let mut switches = vec![fabric.switch("switch0", 8)];
    let local = fabric.adapter("local");
    fabric.cable((switches[0], 8), (local, 1));
    let attach = |fabric: &mut Builder, random: &mut Rng, switches: &[NodeIndex], end| {
        (0..20).any(|_| fabric.cable((switches[random.usize(..switches.len())], random.u8(1..=8)), end))
    };
    for number in 1..random.u8(1..6) {
        let switch = fabric.switch(&format!("switch{number}"), 8);
        attach(&mut fabric, random, &switches, (switch, 1));
        switches.push(switch);
    }
    for _ in 0..random.usize(..=switches.len()) {
        let end = (switches[random.usize(..switches.len())], random.u8(1..=8));
        attach(&mut fabric, random, &switches, end);
    }
    for number in 0..random.usize(1..=2 * switches.len()) {
        let (kind, ports) = (if random.u8(..6) == 0 { NodeKind::Router } else { NodeKind::Ca }, random.u8(1..=2));
        let node = fabric.node(kind, &format!("host{number}"), ports);
        (1..=ports).for_each(|port| _ = attach(&mut fabric, random, &switches, (node, port)));
    }
    fabric.topology
}

/// Faults that can all be undone, and whose damage a receiver can detect.
fn faults(random: &mut Rng, control: &Control) -> Vec<Fault> {
    let truth = control.topology();
    let mut port_that = |cabled: bool| {
        let fitting =
            truth.ports().filter(|(_, port)| if cabled { port.peer.is_some() } else { port.last_peer().is_none() });
        let names = fitting.map(|(index, _)| port_name(&truth, index));
        random.choice(names.collect::<Vec<_>>())
    };
    let (Some(port), Some(other), free) = (port_that(true), port_that(true), port_that(false)) else { return vec![] };
    let node = port.split('/').next().unwrap().to_owned();
    let seconds = 12.0 * random.f64().powi(2);
    vec![match (random.u8(..18), free) {
        (0 | 1, _) => Fault::Pull { port, seconds: Some(seconds) },
        (2, _) => Fault::Reboot { node, seconds },
        (3, Some(to)) if node != "local" => Fault::Move { port, to },
        (4, _) => return swap_lids(control, [&port, &other]).into(),
        (5, _) => {
            Fault::Silence { node, to: random.choice([Silence::Everything, Silence::Counters, Silence::Smps]).unwrap() }
        }
        (6, _) => Fault::Slow { node, seconds: seconds / 50.0 },
        (7, _) => Fault::Busy { node, share: random.f64() },
        (8, _) => Fault::Redirect { node, endless: random.bool() },
        (9, _) => Fault::Recover { node: "*".into() },
        (10, _) => Fault::Loss { share: 0.3 * random.f64().powi(2) },
        (11, _) => Fault::Garble { how: random.choice(GARBLES).unwrap(), share: 0.1 * random.f64() },
        (12, _) => Fault::Train { port, width: random.choice([Width::X1, Width::X4]), speed: Some(Speed::Hdr) },
        (13, _) => Fault::Storm { port, number: random.choice([64, 128, 144]), per_second: 50.0, seconds },
        (14, _) => return vec![Fault::StopSm {}, start_sm(&node)],
        (15, _) => Fault::Clear { port, traffic: random.bool() },
        _ => {
            add(&port, random.choice([Counter::SymbolErrorCounter, Counter::PortRcvErrors]).unwrap(), random.u64(1..99))
        }
    }]
}

/// How the simulator behaves throughout.
fn conditions(random: &mut Rng, topology: &Topology) -> Vec<Fault> {
    let mut faults = vec![
        Fault::Traps { on: random.bool() },
        Fault::TimeoutRecords { on: random.u8(..4) != 0 },
        Fault::Latency { seconds: 0.0001, jitter: 0.02 * random.f64().powi(3) },
    ];
    for (_, node) in topology.nodes() {
        let agent = random.choice([Agent::Modern, Agent::Modern, Agent::Ibsim, Agent::Narrow, Agent::Mlx5]).unwrap();
        faults.push(Fault::Agent { node: node.name.to_string(), agent });
    }
    faults
}

fn order(random: &mut Rng, topology: &Topology) -> Option<Order> {
    let (port, _) = random.choice(topology.ports().collect::<Vec<_>>()).unwrap();
    let port = port_name(topology, port);
    match random.u8(..12) {
        0 => Some(Order::Focus(port)),
        1 => Some(Order::Rediscover),
        2 => Some(Order::Reset { port, traffic: random.bool() }),
        _ => None,
    }
}

/// Makes up a schedule while playing it, since which faults are possible depends on those before.
fn play(seed: u64, onset: Onset) -> Result<(), Box<Schedule>> {
    let random = &mut Rng::with_seed(seed);
    let topology = fabric(random);
    let mut schedule = Schedule::on(&topology, seed, onset);
    schedule.before = conditions(random, &topology);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mut rig = schedule.begin();
        for number in 0..25 {
            let longest = if onset == Onset::DuringDiscovery && number < 10 { 0.01 } else { 4.0 };
            let turn = Turn {
                faults: faults(random, &rig.control),
                order: order(random, &topology),
                seconds: longest * random.f64().powi(2),
            };
            schedule.turns.push(turn.clone());
            turn.play(&mut rig);
        }
        assert_recovers(&mut rig);
    }));
    outcome.map_err(|_| Box::new(schedule))
}

/// `FABRICTOP_SEEDS=200..900` plays other seeds.
#[test]
fn no_schedule_of_faults_brings_harm_or_a_lasting_error() {
    let seeds = std::env::var("FABRICTOP_SEEDS").unwrap_or_else(|_| "0..20".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut failures = Vec::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        for onset in [Onset::AfterDiscovery, Onset::DuringDiscovery] {
            if let Err(schedule) = play(seed, onset) {
                let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{seed}-{onset:?}.toml"));
                fs::write(&file, schedule.text()).unwrap();
                failures.push(file);
            }
        }
    }
    assert!(failures.is_empty(), "these failed; keep them in tests/faults/schedules: {failures:#?}");
}
