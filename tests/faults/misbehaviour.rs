//! Nodes, answers and hosts that do what they should not.

use std::time::Duration;

use fabrictop::{
    fabric::{Conflict, Phase, ReadStatus, Value},
    sim::{Builder, Fault, Garble},
    transport::TransportError,
    wire::Counter,
    workers::CollectError,
};
use jiff::SignedDuration;

use super::rig::{MARK, NONE, Plan, Rig, add, plug, pull, racks, start_sm};

fn survives(how: Garble) {
    for seed in 0..4 {
        let plan = Plan::new(&racks()).with(Fault::Garble { how, share: 0.15 });
        plan.control.seed(seed);
        let mut rig = plan.start();
        rig.run(40);
        rig.inject(Fault::Garble { how, share: 0.0 });
        rig.within(20, Rig::anything_amiss);
        let invented = [rig.losses(), rig.told("changed"), rig.told("errors"), rig.told("cleared")].concat();
        assert_eq!(invented, NONE, "seed {seed}");
        assert_eq!(rig.collector.snapshot().topology.node_count(), 17);
    }
}

#[test]
fn late_answers_mislead_nothing() {
    survives(Garble::Late);
}

#[test]
fn duplicate_answers_mislead_nothing() {
    survives(Garble::Duplicate);
}

#[test]
fn short_answers_mislead_nothing() {
    survives(Garble::Short);
}

#[test]
fn mismatched_answers_mislead_nothing() {
    survives(Garble::Mismatched);
}

#[test]
fn random_answers_mislead_nothing() {
    survives(Garble::Random);
}

/// No receiver can tell these from the truth, so only the recovery is checked.
#[test]
fn the_picture_recovers_from_well_formed_nonsense() {
    for seed in 0..4 {
        let plan = Plan::new(&racks()).with(Fault::Garble { how: Garble::RandomPayload, share: 0.1 });
        plan.control.seed(seed);
        let mut rig = plan.open();
        rig.collector.discover().unwrap();
        rig.collector.run_for(Duration::from_secs(40)).unwrap();
        rig.inject(Fault::Garble { how: Garble::RandomPayload, share: 0.0 });
        rig.collector.run_for(Duration::from_secs(90)).unwrap();
        assert_eq!(rig.anything_amiss(), NONE, "seed {seed}");
    }
}

#[test]
fn endless_redirects_or_busy_answers_leave_only_that_node_unanswered() {
    let faults =
        [Fault::Redirect { node: "host05".into(), endless: true }, Fault::Busy { node: "host05".into(), share: 1.0 }];
    for fault in faults {
        let mut rig = Plan::new(&racks()).with(fault).start();
        let before = rig.watchdog.lock().unwrap().queries;
        rig.run(20);
        assert_eq!(rig.unread(), ["host05 mlx5_0"]);
        assert_eq!(rig.reading("host05").value(MARK), Value::Unanswered);
        let queries = rig.watchdog.lock().unwrap().queries - before;
        assert!(queries < 1200, "{queries} queries in ten sweeps of 36 ports");
        rig.inject(Fault::Recover { node: "host05".into() });
        rig.within(70, Rig::anything_amiss);
    }
}

#[test]
fn a_node_that_claims_255_ports_gains_no_links_and_no_counters() {
    for node in ["leaf2", "host06"] {
        let mut rig = Plan::new(&racks()).with(Fault::ClaimPorts { node: node.into(), ports: 255 }).start();
        rig.run(20);
        let snapshot = rig.collector.snapshot();
        assert_eq!((snapshot.topology.node_count(), snapshot.topology.links().count()), (17, 18));
        let mut imagined = snapshot.topology.slots().filter(|(_, port)| port.number.0 > 8);
        assert!(imagined.all(|(index, port)| !port.is_up() && snapshot.readings[index].known.is_empty()));
        assert_eq!([rig.unread(), rig.losses()].concat(), NONE);
    }
}

#[test]
fn a_node_with_the_guid_of_another_is_a_conflict_and_takes_nothing_from_it() {
    // Whichever discovery finds first keeps the GUID.
    for (node, of) in [("host09", "host02"), ("leaf2", "leaf3")] {
        let mut rig = Plan::new(&racks()).with(Fault::Impersonate { node: node.into(), of: of.into() }).start();
        rig.run(20);
        let (snapshot, guid) = (rig.collector.snapshot(), rig.id(&format!("{of}/1")).guid);
        assert!(!snapshot.conflicts.is_empty(), "{node}");
        assert!(
            snapshot
                .conflicts
                .iter()
                .all(|conflict| matches!(conflict, Conflict::Guid { guid: it, .. } if *it == guid))
        );
        assert_eq!([rig.unread(), rig.losses()].concat(), NONE);

        rig.inject(Fault::Recover { node: node.into() });
        rig.within(15, Rig::anything_amiss);
        assert_eq!(rig.collector.snapshot().conflicts, []);
    }
}

#[test]
fn a_new_guid_on_our_own_adapter_starts_no_storm() {
    let mut rig = Plan::new(&racks()).start();
    rig.inject(Fault::Impersonate { node: "host01".into(), of: "0xabcd000000000010".into() });
    let before = rig.collector.sent().smps;
    rig.run(20);
    assert!(rig.collector.sent().smps - before < 1000);
    assert_eq!(rig.losses(), NONE);
}

#[test]
fn a_chain_is_followed_for_63_hops_and_no_further() {
    let mut chain = Builder::default();
    let mut last = (chain.adapter("host"), 1);
    for number in 1..=70 {
        let switch = chain.switch(&format!("switch{number}"), 2);
        chain.cable(last, (switch, 1));
        last = (switch, 2);
    }
    let mut rig = Plan::new(&chain.topology).start();
    rig.run(20);
    assert_eq!(rig.collector.snapshot().topology.node_count(), 64);
    assert_eq!([rig.unread(), rig.losses()].concat(), NONE);
}

#[test]
fn a_rack_that_reboots_at_any_point_of_discovery_is_found_whole() {
    let slow_racks = || Plan::new(&racks()).with(Fault::Latency { seconds: 0.001, jitter: 0.001 });
    let mut undisturbed = slow_racks().open();
    undisturbed.discover();
    let length = undisturbed.collector.snapshot().discovery.duration;
    assert!(length < Duration::from_millis(60), "discovery must start at once, but took {length:?}");
    for millisecond in (0..60).step_by(2) {
        let plan = slow_racks();
        for (node, seconds) in [("leaf2", 8.0), ("host05", 3.0), ("host06", 9.0), ("host07", 0.01), ("host08", 12.0)] {
            plan.control.schedule(Duration::from_millis(millisecond), Fault::Reboot { node: node.into(), seconds });
        }
        let mut rig = plan.open();
        rig.discover();
        rig.run(13);
        rig.within(10, Rig::anything_amiss);
        // An uplink can go down before we have learnt where it leads.
        let racks_own = ["leaf2", "host05", "host06", "host07", "host08", "spine1/2 ", "spine2/2 "];
        // And a node before we have learnt its name.
        let guids = racks_own[..5].iter().map(|node| rig.id(&format!("{node}/1")).guid.to_string());
        let racks_own: Vec<_> = racks_own.map(String::from).into_iter().chain(guids).collect();
        let others: Vec<_> =
            rig.losses().into_iter().filter(|text| !racks_own.iter().any(|name| text.contains(name))).collect();
        assert_eq!(others, NONE, "at {millisecond} ms");
    }
}

#[test]
fn with_our_own_port_down_all_is_stale_and_nothing_is_lost() {
    let mut rig = Plan::new(&racks()).with(start_sm("host12")).with(Fault::StopSm {}).start();
    rig.inject(pull("host01"));
    rig.run(15);
    let snapshot = rig.collector.snapshot();
    assert_eq!(snapshot.phase, Phase::LocalPortDown);
    assert!(snapshot.topology.ports().all(|(index, _)| snapshot.readings[index].status != ReadStatus::Ok));
    assert_eq!((rig.told("link-down").len(), rig.told("node-lost").len()), (1, 0));

    rig.inject(add("leaf3/2", Counter::SymbolErrorCounter, 9));
    rig.inject(pull("host06"));
    rig.inject(plug("host01"));
    rig.within(10, Rig::anything_amiss);
    assert_eq!(rig.collector.snapshot().phase, Phase::Polling);
    assert_eq!(rig.reading("leaf3/2").risen.get(Counter::SymbolErrorCounter), 9);
    assert_eq!((rig.told("link-down").len(), rig.told("node-lost").len(), rig.told("link-up").len()), (2, 1, 1));
}

#[test]
fn a_start_with_our_own_port_down_finds_the_fabric_later() {
    let mut rig = Plan::new(&racks()).with(pull("host01")).start();
    rig.inject(plug("host01"));
    rig.within(10, Rig::anything_amiss);
}

#[test]
fn a_jump_of_the_wall_clock_changes_neither_rates_nor_pace() {
    let mut rig = Plan::new(&racks()).with(Fault::Load { port: "host02".into(), share: 0.97 }).start();
    for hours in [-30, 24 * 400, -1] {
        let before = rig.collector.snapshot().sweep_count;
        rig.clock.step_wall(SignedDuration::from_hours(hours));
        for _ in 0..10 {
            rig.run(1);
            let rate = rig.reading("host02").rate(Counter::PortXmitData).unwrap();
            assert!((rate / (0.97 * 12.5e9) - 1.0).abs() < 0.01, "{rate}");
        }
        assert_eq!(rig.collector.snapshot().sweep_count - before, 5);
    }
    assert_eq!(rig.lines(|_| true), NONE);
}

#[test]
fn a_removed_device_ends_the_run_with_its_cause() {
    let mut rig = Plan::new(&racks()).start();
    rig.control.schedule(Duration::from_secs(1), Fault::RemoveDevice {});
    assert!(matches!(
        rig.collector.run_for(Duration::from_secs(5)),
        Err(CollectError::Transport(TransportError::Removed { .. }))
    ));
}
