//! Dead nodes, lost MADs and slow agents.

use std::time::Duration;

use fabrictop::{
    fabric::{Moment, ReadStatus, Value},
    sim::{Fault, Silence, fat_tree},
    wire::Counter,
};

use super::rig::{MARK, NONE, Plan, Rig, racks};

fn silence(node: &str) -> Fault {
    Fault::Silence { node: node.into(), to: Silence::Everything }
}

/// From a sweep's start until the last port that answers has been read.
fn time_to_read_the_living(rig: &mut Rig) -> Duration {
    let summary = rig.sweep();
    let snapshot = rig.collector.snapshot();
    let start = summary.ended.moment.since(Moment::START) - summary.duration;
    let links = snapshot.topology.ports().filter(|(_, port)| port.is_up());
    let living = links.map(|(index, _)| &snapshot.readings[index]).filter(|reading| reading.status == ReadStatus::Ok);
    let times: Vec<_> = living.map(|reading| reading.at.since(Moment::START).checked_sub(start)).collect();
    assert!(!times.contains(&None), "a living port was left out of the sweep");
    times.into_iter().flatten().max().unwrap()
}

#[test]
fn a_tenth_of_the_nodes_dead_does_not_slow_the_sweep_of_the_living() {
    for timeout_records in [true, false] {
        let mut rig = Plan::new(&fat_tree(200).unwrap()).with(Fault::TimeoutRecords { on: timeout_records }).start();
        let healthy = time_to_read_the_living(&mut rig);
        (1..=20).for_each(|host| rig.inject(silence(&format!("host{:04}", host * 10))));
        rig.inject(silence("spine002"));
        rig.sweep();
        for sweep in 2..10 {
            let taken = time_to_read_the_living(&mut rig);
            assert!(taken <= healthy.mul_f64(1.5), "sweep {sweep} took {taken:?} against {healthy:?}");
            assert_eq!(rig.unread().len(), 20 + 56);
            rig.run(1);
        }
        assert_eq!(rig.losses(), NONE);
    }
}

#[test]
fn a_silent_node_is_stale_then_probed_ever_less_and_found_again() {
    let mut rig = Plan::new(&racks()).start();
    let mark = rig.reading("leaf2/1").totals.get(MARK);
    rig.inject(silence("leaf2"));
    rig.run(10);
    let reading = rig.reading("leaf2/1");
    assert_eq!((reading.value(MARK), reading.rate(Counter::PortXmitData)), (Value::Stale(mark), None));
    assert_eq!(rig.unread().len(), 6);

    rig.run(50);
    rig.inject(Fault::Recover { node: "leaf2".into() });
    rig.within(70, Rig::anything_amiss);
    assert_eq!(rig.losses(), NONE);
}

#[test]
fn a_node_that_is_silent_from_the_start_is_found_when_it_speaks() {
    let mut rig = Plan::new(&racks()).with(silence("host07")).with(silence("spine1")).start();
    assert_eq!(rig.collector.snapshot().topology.node_count(), 15);
    rig.inject(Fault::Recover { node: "*".into() });
    rig.within(15, Rig::anything_amiss);
}

#[test]
fn discovery_converges_with_a_fifth_of_the_mads_lost() {
    for seed in 0..8 {
        let topology = if seed == 0 { fat_tree(70).unwrap() } else { racks() };
        let plan = Plan::new(&topology).with(Fault::Loss { share: 0.2 });
        plan.control.seed(seed);
        let mut rig = plan.with(Fault::TimeoutRecords { on: seed % 4 != 3 }).open();
        rig.discover();
        assert_eq!(rig.differences(), NONE, "seed {seed}");
        rig.run(60);
        assert_eq!(rig.differences(), NONE, "seed {seed}");
        assert_eq!([rig.losses(), rig.told("link-up"), rig.told("errors"), rig.told("cleared")].concat(), NONE);
    }
}

#[test]
fn a_slow_agent_is_read_and_the_others_keep_their_interval() {
    let slow = Fault::Slow { node: "leaf3".into(), seconds: 0.05 };
    let mut rig = Plan::new(&racks()).with(slow).with(Fault::Latency { seconds: 0.002, jitter: 0.004 }).start();
    rig.within(10, Rig::anything_amiss);
    let before = rig.collector.snapshot().sweep_count;
    rig.run(20);
    assert!(rig.collector.snapshot().sweep_count - before >= 9);
    assert_eq!(rig.anything_amiss(), NONE);
}
