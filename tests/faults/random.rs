//! Random fabrics under random faults. The rig checks every MAD and every reading on the way.

use std::{
    collections::BTreeSet,
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
};

use fabrictop::{
    fabric::{NodeIndex, PortId, Topology},
    health::{Finding, FindingKind, Verdict, verdict::Standing},
    sim::{Agent, Builder, Control, Fault, Silence},
    wire::{Counter, Speed, Width, link::NodeKind},
};
use fastrand::Rng;

use super::{
    rig::{Rig, add, start_sm, swap_lids},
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

/// What a schedule has done to which ports.
#[derive(Default)]
struct Caused {
    errors: BTreeSet<PortId>,
    drops: BTreeSet<PortId>,
    /// Damaged packets past their limit, on a port that had been read before and has kept its cable since.
    damage: BTreeSet<PortId>,
    /// A cable that is moved can cut a part of the fabric off for good.
    has_moved: bool,
}

impl Caused {
    /// Call it before the fault is injected.
    fn note(&mut self, rig: &Rig, fault: &Fault) {
        let truth = rig.control.topology();
        let ends = |port: &str| truth.link_ends(truth.port_index(rig.id(port)).unwrap()).map(|end| truth.id(end));
        match fault {
            Fault::Add { port, counter, amount, .. } => {
                let (id, seen) = (rig.id(port), rig.collector.snapshot());
                let was_read =
                    seen.topology.port_index(id).is_some_and(|it| seen.readings[it].known.contains(*counter));
                self.errors.insert(id);
                if *counter == Counter::PortRcvErrors && *amount > 10 && was_read {
                    self.damage.insert(id);
                }
            }
            Fault::Pull { port, .. } | Fault::Train { port, .. } => self.drops.extend(ends(port)),
            Fault::Move { port, to } => {
                self.has_moved = true;
                self.drops.extend(ends(port).chain([rig.id(to)]));
                self.damage.retain(|&id| !ends(port).any(|end| end == id));
            }
            Fault::Reboot { node, .. } => {
                let ports = truth.ports_of(truth.find_node(node).unwrap());
                self.drops.extend(ports.flat_map(|(port, _)| truth.link_ends(port)).map(|end| truth.id(end)));
            }
            // That agent answers the detail attributes with other counters, which we expect only of an adapter.
            Fault::Agent { node, agent: Agent::Mlx5 } => {
                let ports = truth.ports_of(truth.find_node(node).unwrap()).map(|(port, _)| port);
                self.errors.extend(ports.filter(|&port| truth.node_of(port).is_switch()).map(|port| truth.id(port)));
            }
            _ => {}
        }
    }

    /// Once the fabric has recovered: nothing healthy is blamed, and no fault past a limit has gone unsaid.
    fn assert_judged_rightly(&self, rig: &mut Rig) {
        rig.run(5);
        let (snapshot, truth) = (rig.collector.snapshot(), rig.control.topology());
        let ports = |finding: &Finding| finding.ends.iter().filter_map(|end| end.port_id()).collect::<Vec<_>>();
        let link = |id: PortId| truth[truth.port_index(id).unwrap()].link;
        for finding in snapshot.findings.iter() {
            let is_deserved = match finding.kind {
                FindingKind::BadLink | FindingKind::Discards | FindingKind::OldErrors => {
                    ports(finding).iter().any(|id| self.errors.contains(id))
                }
                FindingKind::Flapping => finding.ends.iter().any(|end| {
                    self.drops.iter().any(|id| id.guid == end.guid && end.port.is_none_or(|port| port == id.port))
                }),
                FindingKind::Degraded => ports(finding).into_iter().all(|id| link(id).speed == Some(Speed::Hdr)),
                FindingKind::NodeLost | FindingKind::LinkDown => self.has_moved,
                // The first stays open for a while after the last silence, and the others blame nobody.
                FindingKind::Unanswered | FindingKind::Uneven | FindingKind::Congested => true,
                _ => false,
            };
            assert!(is_deserved, "nothing caused {finding:#?}");
        }
        let damaged = self.damage.iter().copied().filter(|&id| rig.truth(id, Counter::PortRcvErrors) > 10);
        let seen_links = snapshot.topology.links().map(|(near, _)| snapshot.topology.id(near));
        for id in damaged.chain(seen_links.filter(|&id| link(id).width == Some(Width::X1))) {
            // A finding about a whole device stands for its links.
            let is_named = |finding: &Finding| {
                ports(finding).contains(&id) || finding.kind == FindingKind::Flapping && ports(finding).is_empty()
            };
            assert!(snapshot.findings.iter().any(is_named), "{id:?} is not in {:#?}", snapshot.findings);
            assert!(Verdict::of_present(&snapshot).standing != Standing::Clear);
        }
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
        let mut caused = Caused::default();
        for fault in &schedule.before {
            caused.note(&rig, fault);
        }
        for number in 0..25 {
            let longest = if onset == Onset::DuringDiscovery && number < 10 { 0.01 } else { 4.0 };
            let turn = Turn {
                faults: faults(random, &rig.control),
                order: order(random, &topology),
                seconds: longest * random.f64().powi(2),
            };
            schedule.turns.push(turn.clone());
            for fault in &turn.faults {
                caused.note(&rig, fault);
            }
            turn.play(&mut rig);
        }
        assert_recovers(&mut rig);
        caused.assert_judged_rightly(&mut rig);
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
