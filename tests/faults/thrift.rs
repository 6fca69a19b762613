//! What is left unasked on a quiet fabric, and that no error is late for it.

use std::time::Duration;

use fabrictop::{
    fabric::{PortId, Topology},
    health::FindingKind,
    sim::{Agent, Control, Copies, Fault, Simulator, fat_tree},
    transport::Clock,
    wire::Counter,
    workers::{Collector, Setup},
};

use super::rig::{Plan, Rig, pull, racks};

const ERROR: Counter = Counter::PortRcvErrors;
/// Until the ports whose links have changed count as quiet again.
const SETTLING_SWEEPS: u32 = 6;

/// With no rig, since its marks are errors.
fn watch(topology: &Topology, agent: Agent) -> (Collector, Control) {
    let clock = Clock::starting_at(jiff::Timestamp::UNIX_EPOCH);
    let simulator = Simulator::new(topology, clock.clone());
    let control = simulator.control();
    control.inject(Fault::Agent { node: "*".into(), agent }).unwrap();
    let mut collector = Collector::new(Box::new(simulator), clock, Setup::default());
    collector.discover().unwrap();
    (collector, control)
}

/// In the classic counter alone, which a light read leaves out.
fn raise(control: &Control, port: &str, amount: u64) -> PortId {
    control.inject(Fault::Add { port: port.into(), counter: ERROR, amount, copies: Copies::Narrow }).unwrap();
    control.port_id(port).unwrap()
}

/// Raises an error on each of `ports_of(round)` before a sweep, and expects it after the next.
fn errors_show_by_the_second_sweep(
    collector: &mut Collector,
    control: &Control,
    rounds: u8,
    ports_of: impl Fn(u8) -> Vec<String>,
) {
    let mut due = Vec::new();
    for round in 0..=rounds {
        let ports = if round < rounds { ports_of(round) } else { Vec::new() };
        let raised = ports.iter().map(|port| raise(control, port, 5)).collect();
        collector.sweep().unwrap();
        let snapshot = collector.snapshot();
        for id in std::mem::replace(&mut due, raised) {
            let port = snapshot.topology.port_index(id).unwrap();
            assert_eq!(snapshot.readings[port].risen.get(ERROR), 5, "{}", snapshot.topology.port_title(port));
        }
    }
}

#[test]
fn a_large_fabric_costs_three_queries_for_two_ports_and_shows_each_error_by_the_second_sweep() {
    let topology = fat_tree(2048).unwrap();
    let (mut collector, control) = watch(&topology, Agent::Modern);
    (1..=16).for_each(|leaf| control.inject(pull(&format!("leaf{leaf:03}/{}", 1 + leaf))).unwrap());
    let mads = (0..SETTLING_SWEEPS).map(|_| collector.sweep().unwrap().mads).last().unwrap();
    assert!((mads as f64) < 1.55 * topology.ports().count() as f64, "{mads}");
    // Every phase of the sixteen-sweep cycle meets an adapter, a down port and two neighbouring ports of a switch.
    errors_show_by_the_second_sweep(&mut collector, &control, 16, |round| {
        let (down, quiet) = (round + 1, round + 20);
        vec![
            format!("host{:04}/1", 1500 + u16::from(round) * 2),
            format!("leaf{down:03}/{}", 1 + down),
            format!("leaf{quiet:03}/7"),
            format!("leaf{quiet:03}/8"),
        ]
    });
}

#[test]
fn a_rise_that_built_up_over_two_sweeps_is_not_judged_as_that_of_one() {
    let (mut collector, control) = watch(&fat_tree(2048).unwrap(), Agent::Mlx5);
    (0..3).for_each(|_| _ = collector.sweep().unwrap());
    // The limit is 100 a second. Neighbouring ports are read in alternate sweeps.
    for (port, per_second) in [("leaf005/1", 70.0), ("leaf005/2", 70.0), ("leaf009/1", 150.0)] {
        let (counter, copies) = (Counter::PortXmitDiscards, Copies::Narrow);
        control.inject(Fault::Rate { port: port.into(), counter, per_second, copies }).unwrap();
    }
    (0..4).for_each(|_| _ = collector.sweep().unwrap());
    let snapshot = collector.snapshot();
    let discards: Vec<_> = snapshot.findings.iter().filter(|finding| finding.kind == FindingKind::Discards).collect();
    assert!(matches!(discards[..], [only] if only.text.contains("leaf009")), "{discards:#?}");
}

#[test]
fn an_empty_port_of_a_small_fabric_shows_an_error_by_the_second_sweep() {
    let mut rig = Plan::new(&racks()).start();
    errors_show_by_the_second_sweep(&mut rig.collector, &rig.control, 3, |round| {
        [5, 6].map(|port| format!("leaf{}/{port}", round + 1)).into()
    });
}

fn smps_in_ten_seconds(rig: &mut Rig) -> u64 {
    let before = rig.collector.sent().smps;
    rig.run(10);
    rig.collector.sent().smps - before
}

#[test]
fn the_patrol_slows_only_while_all_is_calm_and_link_traps_are_known_to_arrive() {
    let mut rig = Plan::new(&fat_tree(128).unwrap()).start();
    let trap = |number| Fault::Trap { port: "leaf002/1".into(), number: Some(number) };
    rig.inject(trap(66));
    assert!(smps_in_ten_seconds(&mut rig) > 800);
    rig.inject(trap(128));
    rig.run(1);
    assert!(smps_in_ten_seconds(&mut rig) < 230);

    rig.inject(pull("leaf003/1"));
    rig.run(1);
    assert!(smps_in_ten_seconds(&mut rig) > 800);
    for _ in 0..2 {
        rig.collector.run_for(Duration::from_mins(5)).unwrap();
        rig.audit();
    }
    assert!(smps_in_ten_seconds(&mut rig) < 230);

    rig.inject(Fault::StopSm {});
    rig.run(10);
    assert!(smps_in_ten_seconds(&mut rig) > 800);
    for port in ["leaf004/9", "leaf004/40", "spine002/3"] {
        rig.inject(pull(port));
        rig.within(10, Rig::differences);
    }
}
