//! Random fabrics under random faults. The rig checks every MAD and every reading on the way.

use std::time::Duration;

use fabrictop::{
    fabric::{NodeIndex, Request, Topology},
    sim::{Agent, Builder, Control, Fault, Garble, Silence},
    wire::{Counter, Speed, Width, link::NodeKind},
};
use fastrand::Rng;

use super::rig::{Plan, Rig, add, start_sm, swap_lids};

const GARBLES: [Garble; 5] = [Garble::Late, Garble::Duplicate, Garble::Short, Garble::Mismatched, Garble::Random];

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
        let names = fitting.map(|(index, port)| format!("{}/{}", truth.node_of(index).guid, port.number));
        random.choice(names.collect::<Vec<_>>())
    };
    let (Some(port), Some(other), free) = (port_that(true), port_that(true), port_that(false)) else { return vec![] };
    let node = port.split('/').next().unwrap().to_owned();
    let seconds = 12.0 * random.f64().powi(2);
    vec![match (random.u8(..18), free) {
        (0 | 1, _) => Fault::Pull { port, seconds: Some(seconds) },
        (2, _) => Fault::Reboot { node, seconds },
        (3, Some(to)) if truth.find_node(&node) != truth.find_node("local") => Fault::Move { port, to },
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

#[derive(Clone, Copy, Debug, PartialEq)]
enum Onset {
    DuringDiscovery,
    AfterDiscovery,
}

fn play(seed: u64, onset: Onset) {
    eprintln!("seed {seed}, {onset:?}");
    let random = &mut Rng::with_seed(seed);
    let topology = fabric(random);
    let mut plan = Plan::new(&topology)
        .with(Fault::Traps { on: random.bool() })
        .with(Fault::TimeoutRecords { on: random.u8(..4) != 0 })
        .with(Fault::Latency { seconds: 0.0001, jitter: 0.02 * random.f64().powi(3) });
    plan.control.seed(seed);
    for (_, node) in topology.nodes() {
        let agent = random.choice([Agent::Modern, Agent::Modern, Agent::Ibsim, Agent::Narrow, Agent::Mlx5]).unwrap();
        plan = plan.with(Fault::Agent { node: node.guid.to_string(), agent });
    }
    let mut rig = plan.open();
    if onset == Onset::AfterDiscovery {
        rig.discover();
    }
    // A host that does not answer itself ends the run.
    while rig.collector.snapshot().origin.local_port.is_none() {
        rig.collector.run_for(Duration::from_micros(100)).unwrap();
    }
    for turn in 0..25 {
        for fault in faults(random, &rig.control) {
            eprintln!("{:?}: {fault:?}", rig.clock.moment());
            rig.inject(fault);
        }
        let (port, _) = random.choice(topology.ports().collect::<Vec<_>>()).unwrap();
        let port = topology.id(port);
        match random.u8(..12) {
            0 => rig.collector.request(Request::Focus(Some(port))),
            1 => rig.collector.request(Request::Rediscover),
            2 => {
                rig.reset(port, random.bool());
            }
            _ => {}
        }
        let longest = if onset == Onset::DuringDiscovery && turn < 10 { 0.01 } else { 4.0 };
        rig.collector.run_for(Duration::from_secs_f64(longest * random.f64().powi(2))).unwrap();
        rig.audit();
    }

    GARBLES.into_iter().for_each(|how| rig.inject(Fault::Garble { how, share: 0.0 }));
    [Fault::Loss { share: 0.0 }, Fault::Recover { node: "*".into() }].into_iter().for_each(|fault| rig.inject(fault));
    rig.run(13);
    [Fault::StopSm {}, start_sm("local")].into_iter().for_each(|fault| rig.inject(fault));
    rig.within(90, Rig::anything_amiss);
}

/// `FABRICTOP_SEEDS=200..900` plays other seeds.
#[test]
fn no_schedule_of_faults_brings_harm_or_a_lasting_error() {
    let seeds = std::env::var("FABRICTOP_SEEDS").unwrap_or_else(|_| "0..20".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let both = |seed: u64| [Onset::AfterDiscovery, Onset::DuringDiscovery].map(|onset| (seed, onset));
    let failed = |&(seed, onset): &(u64, Onset)| std::panic::catch_unwind(|| play(seed, onset)).is_err();
    let failures: Vec<_> = (first.parse().unwrap()..end.parse().unwrap()).flat_map(both).filter(failed).collect();
    assert_eq!(failures, [], "these seeds failed");
}

/// LIDs are exchanged before a port's first reading, while another of its error counters rises, or during a redirect; or our
/// own cable moves.
#[test]
fn schedules_that_move_lids_and_cables_at_the_worst_moments() {
    [32, 49, 70, 137, 149, 265, 270, 338, 562, 685, 768, 838, 860, 869, 1506, 1832]
        .into_iter()
        .for_each(|seed| play(seed, Onset::AfterDiscovery));
    play(2285, Onset::DuringDiscovery);
}
