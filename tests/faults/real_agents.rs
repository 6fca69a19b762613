//! Agents that are late or slow, keys that change, partitions, and planes.

use std::time::Duration;

use fabrictop::{
    fabric::{ReadStatus, Topology},
    sim::{Builder, Fault, Silence},
    wire::{Counter, link::NodeKind},
};

use super::rig::{NONE, Plan, Rig, add, racks};

const SYMBOL: Counter = Counter::SymbolErrorCounter;

fn slow(node: &str, seconds: f64) -> Fault {
    Fault::Slow { node: node.into(), seconds }
}

#[test]
fn answers_that_come_after_the_timeout_are_taken() {
    let mut rig = Plan::new(&racks()).start();
    rig.inject(Fault::Latency { seconds: 0.8, jitter: 0.0 });
    rig.inject(add("leaf2/1", SYMBOL, 7));
    rig.within(30, |rig| if rig.reading("leaf2/1").risen.get(SYMBOL) == 7 { vec![] } else { vec!["no rise".into()] });
    assert_eq!([rig.unread(), rig.losses(), rig.told("sm")].concat(), NONE);
}

#[test]
fn counters_that_stall_for_seconds_are_read() {
    let mut rig = Plan::new(&racks()).start();
    let before = rig.reading("host07").at;
    rig.inject(Fault::Latency { seconds: 2.5, jitter: 0.0 });
    rig.run(10);
    let reading = rig.reading("host07");
    assert!(reading.status == ReadStatus::Ok && reading.at > before + Duration::from_secs(4), "{reading:?}");
}

/// `quick`, with our host, and `slow1` to `slow3` of 40 ports each.
fn wide_switches() -> Topology {
    let mut fabric = Builder::default();
    let (quick, host) = (fabric.switch("quick", 8), fabric.adapter("host01 mlx5_0"));
    fabric.cable((quick, 1), (host, 1));
    for number in 1..=3 {
        let slow = fabric.switch(&format!("slow{number}"), 40);
        fabric.cable((quick, 1 + number), (slow, 1));
    }
    fabric.topology
}

#[test]
fn slow_switches_are_read_in_full_and_delay_no_news_of_a_quick_one() {
    let mut plan = Plan::new(&wide_switches());
    for switch in ["slow1", "slow2", "slow3"] {
        plan = plan.with(slow(switch, 0.1));
    }
    let mut rig = plan.open();
    rig.discover();
    assert_eq!(rig.sweep().unanswered, 0);
    rig.run(20);
    rig.inject(add("slow2/40", SYMBOL, 3));
    for round in 1..=12 {
        rig.inject(add("quick/2", SYMBOL, 1));
        rig.run(4);
        assert_eq!(rig.reading("quick/2").risen.get(SYMBOL), round);
        assert_eq!(rig.unread(), NONE);
    }
    assert_eq!(rig.reading("slow2/40").risen.get(SYMBOL), 3);
}

#[test]
fn a_node_that_hung_for_minutes_is_read_soon_after_it_recovers() {
    let mut rig = Plan::new(&racks()).start();
    rig.inject(Fault::Silence { node: "host07".into(), to: Silence::Everything });
    rig.collector.run_for(Duration::from_secs(240)).unwrap();
    rig.inject(Fault::Recover { node: "host07".into() });
    rig.within(35, Rig::anything_amiss);
}

#[test]
fn a_silent_sa_is_said_to_give_no_paths_once() {
    let mut rig = Plan::new(&racks()).with(Fault::Silence { node: "host01".into(), to: Silence::Sa }).open();
    rig.run(90);
    let told = rig.told("monitor");
    assert!(matches!(&told[..], [only] if only.starts_with("The SA gives no paths")), "{told:?}");
    assert_eq!(rig.unread(), NONE);
}

#[test]
fn a_silent_sharp_node_is_skipped_while_its_switch_answers() {
    let mut topology = racks();
    let sharp = topology.find_node("host08").unwrap();
    topology[sharp].device_id = 0xcf09;
    let mut rig = Plan::new(&topology).with(Fault::Silence { node: "host08".into(), to: Silence::Counters }).start();
    rig.run(5);
    assert_eq!((rig.reading("host08").status, rig.sweep().unanswered), (ReadStatus::Skipped, 0));
    rig.inject(Fault::Silence { node: "leaf2".into(), to: Silence::Counters });
    rig.run(12);
    assert_eq!(rig.reading("host08").status, ReadStatus::Unanswered);
}

/// Two adapters of four planes, each plane on a chip of its own. With `joined`, cables run between the chips.
fn planes(joined: bool) -> Rig {
    let mut fabric = Builder::default();
    let chips = [1, 2, 3, 4].map(|plane| fabric.switch(&format!("chip{plane}"), 4));
    for (port, name) in [(1, "host01"), (2, "host02")] {
        let adapter = fabric.node(NodeKind::Ca, name, 4);
        for (plane, chip) in (1..).zip(chips) {
            fabric.cable((chip, port), (adapter, plane));
        }
        for plane in fabric.topology[adapter].slots() {
            fabric.topology[plane].guid = fabric.topology[adapter].guid;
        }
    }
    for pair in chips.windows(2).take(if joined { 3 } else { 0 }) {
        fabric.cable((pair[0], 3), (pair[1], 4));
    }
    let mut rig = Plan::new(&fabric.topology).open();
    for (host, lid) in [("host01", 101), ("host02", 102)] {
        (1..=4).for_each(|plane| rig.inject(Fault::Lid { port: format!("{host}/{plane}"), lid }));
    }
    rig.run(6);
    rig
}

#[test]
fn planes_are_no_duplicate_and_each_is_read() {
    let mut rig = planes(true);
    rig.inject(add("host02/3", SYMBOL, 5));
    rig.run(4);
    let rises = [1, 2, 3, 4].map(|plane| rig.reading(&format!("host02/{plane}")).risen.get(SYMBOL));
    assert_eq!(rises, [0, 0, 5, 0]);
    assert_eq!(rig.collector.snapshot().conflicts, []);
    assert_eq!([rig.unread(), rig.told("monitor")].concat(), NONE);
}

#[test]
fn planes_of_our_own_port_that_discovery_cannot_reach_are_told_of() {
    let told = planes(false).told("monitor");
    assert!(matches!(&told[..], [only] if only.contains("3 more planes")), "{told:?}");
}
