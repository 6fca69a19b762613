//! The single pass of `errors`, which reads while it discovers and asks only what it will show.

use fabrictop::{
    engine::{Reach, Run},
    fabric::{ReadStatus, Topology},
    sim::{Copies, Fault, Silence, Step, fat_tree},
    wire::{Counter, CounterSet},
};
use fastrand::Rng;

use super::{
    random::fabric,
    rig::{MARK, NONE, Plan, Rig, add, racks, start_sm, swap_lids},
};

const SHOWN: Counter = Counter::SymbolErrorCounter;

fn hurried(topology: &Topology) -> Plan {
    let mut plan = Plan::new(topology);
    plan.setup.notices = false;
    plan.setup.engine.run = Run::Pass(Reach::Outline, CounterSet::ALL);
    plan.setup.engine.reads_early = true;
    plan
}

fn pass(plan: Plan) -> Rig {
    let mut rig = plan.open();
    rig.discover();
    rig.sweep();
    rig
}

fn name_of(rig: &mut Rig, port: &str) -> String {
    rig.collector.snapshot().topology.node_of(rig.index(port)).name.to_string()
}

#[test]
fn every_port_of_any_fabric_is_read_and_every_link_found() {
    for seed in 0..40 {
        let random = &mut Rng::with_seed(seed);
        let truth = fabric(random);
        let plan = hurried(&truth).with(Fault::Latency { seconds: 0.0001, jitter: 0.02 * random.f64().powi(3) });
        plan.control.seed(seed);
        let rig = pass(plan);
        let snapshot = rig.collector.snapshot();
        let is_reached = |port| truth.node_of(port).is_switch() || truth[port].peer.is_some();
        for (index, port) in truth.ports().filter(|&(index, _)| is_reached(index)) {
            let id = truth.id(index);
            let seen = snapshot.topology.port_index(id).unwrap();
            assert_eq!(snapshot.readings[seen].current(MARK), Some(rig.truth(id, MARK)), "seed {seed}");
            let peer = snapshot.topology[seen].peer.map(|peer| snapshot.topology.id(peer));
            assert_eq!(peer, port.peer.map(|peer| truth.id(peer)), "seed {seed}");
        }
    }
}

#[test]
fn it_reads_during_discovery_and_asks_less_than_a_full_look() {
    let topology = fat_tree(256).unwrap();
    let (mut quick, full) = (hurried(&topology).open(), pass(Plan::new(&topology)));
    quick.discover();
    let early = quick.collector.sent().polling;
    quick.sweep();
    assert!(early > quick.collector.sent().polling / 2);
    let smps_to_discover = |rig: &Rig| rig.collector.snapshot().discovery.mads;
    // A description for each host but ours, and a PortInfo for each link between switches.
    assert!(smps_to_discover(&quick) + 500 <= smps_to_discover(&full));
    assert!(quick.collector.sent().all < full.collector.sent().all);
}

#[test]
fn just_the_adapters_that_are_asked_for_are_named() {
    let silence = Fault::Silence { node: "host08".into(), to: Silence::Counters };
    let unrouted = Fault::HoldInit { port: "host09".into() };
    let mut rig = pass(hurried(&racks()).with(silence).with(unrouted));
    rig.inject(Fault::Silence { node: "host11".into(), to: Silence::Everything });
    let asked = ["host12", "host08", "host09", "host11"].map(|port| rig.id(port).guid);
    rig.collector.describe(&asked).unwrap();
    rig.audit();
    let names = ["host12", "host08", "host09", "host11", "host10", "spine2/1"].map(|port| name_of(&mut rig, port));
    assert_eq!(names, ["host12 mlx5_0", "host08 mlx5_0", "host09 mlx5_0", &asked[3].to_string(), "", "spine2"]);
    assert_eq!([rig.told("node-found"), rig.told("link-up"), rig.told("changed")].concat(), NONE);
}

#[test]
fn no_counter_is_asked_for_before_its_path_is_known() {
    let slow_sa = Fault::Slow { node: "host01".into(), seconds: 0.01 };
    let mut rig = pass(hurried(&racks()).with(Fault::ServiceLevel { node: "leaf1".into(), sl: 3 }).with(slow_sa));
    assert_eq!(rig.unread(), NONE);
}

/// With no error on either port, nothing in an answer betrays whose it is.
#[test]
fn an_early_reading_of_a_lid_with_two_holders_is_not_kept() {
    for (usurper, holder) in [("host02/1", "host11/1"), ("host11/1", "host02/1")] {
        let mut plan = hurried(&racks());
        for (port, value) in [(usurper, 111), (holder, 222)] {
            plan = plan.with(Fault::Clear { port: port.into(), traffic: false });
            plan = plan.with(Fault::Set {
                port: port.into(),
                counter: Counter::PortXmitWait,
                value,
                copies: Copies::Both,
            });
        }
        let [duplicate, _] = swap_lids(&plan.control, [usurper, holder]);
        let mut rig = plan.open();
        rig.inject(duplicate);
        rig.discover();
        rig.sweep();
        let read = [usurper, holder].map(|port| rig.reading(port));
        assert_eq!(read.iter().filter(|reading| reading.status == ReadStatus::Ok).count(), 1);
        let waits = read.map(|reading| reading.current(Counter::PortXmitWait));
        assert!(matches!(waits, [Some(111), None] | [None, Some(222)]), "{waits:?}");
    }
}

#[test]
fn what_a_switch_answered_before_it_fell_silent_is_kept() {
    // A dead host keeps discovery going until the switch has been given up.
    let dead = Fault::Silence { node: "host0060".into(), to: Silence::Everything };
    let mut rig = hurried(&fat_tree(128).unwrap()).with(add("leaf001/2", SHOWN, 9)).with(dead).open();
    let fault = Fault::Silence { node: "leaf001".into(), to: Silence::Counters };
    rig.control.play([Step { at: 0.003, every: None, fault }]);
    rig.discover();
    rig.sweep();
    assert_eq!([rig.reading("leaf001/2").current(SHOWN), rig.reading("leaf001/64").current(SHOWN)], [Some(9), None]);
}

#[test]
fn a_master_that_takes_over_during_discovery_is_asked_for_the_paths() {
    let plan = hurried(&racks()).with(Fault::ServiceLevel { node: "leaf3".into(), sl: 3 });
    let mut rig = plan.with(start_sm("host12")).with(Fault::StopSm {}).open();
    rig.collector.select(|_| Vec::new());
    rig.run(10);
    rig.collector.select(|topology| topology.ports().map(|(port, _)| port).collect());
    rig.sweep();
    assert_eq!(rig.unread(), NONE);
}

#[test]
fn without_an_sm_it_ends_and_says_so() {
    let rig = pass(hurried(&racks()).with(Fault::StopSm {}));
    assert!(rig.collector.snapshot().managers.master.is_none());
}
