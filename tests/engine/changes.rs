//! The picture follows the fabric, with notices and without.

use std::time::Duration;

use fabrictop::{
    engine::Settings,
    fabric::{Conflict, Event, Phase, ReadStatus, Value},
    sim::{Fault, Simulator},
    transport::Clock,
    wire::{Counter::PortRcvErrors, PortState},
    workers::{CollectError, Collector, Setup},
};

use super::rig::{Rig, texts};

/// Runs `story` with notices, when a change must show within two sweeps, and without, when it has 10 s.
fn either_way(story: impl Fn(&mut Rig, &dyn Fn(&mut Rig, &str) -> Vec<Event>)) {
    for (traps, seconds) in [(true, 4), (false, 10)] {
        let mut rig = Rig::new(&format!(
            "fault='traps', on={traps}\nfault='set', port='host0040/1', counter='PortRcvErrors', value=9"
        ));
        story(&mut rig, &|rig, faults| {
            rig.inject(faults);
            let events = rig.seconds(seconds);
            rig.assert_sees_the_truth();
            events
        });
    }
}

#[test]
fn a_pulled_cable_is_one_event_for_both_ends_and_stays_in_the_tables() {
    either_way(|rig, happen| {
        let events = happen(rig, "fault='pull', port='leaf002/8'");
        assert_eq!(texts(&events, "link-down"), ["Link down: leaf002/8 ↔ host0040 mlx5_0"]);
        assert_eq!(texts(&events, "node-lost"), ["host0040 mlx5_0 (on leaf002/8) is gone from the fabric"]);
        let (port, reading) = rig.port("host0040/1");
        assert_eq!(
            (port.state, port.former_peer.is_some(), reading.value(PortRcvErrors)),
            (PortState::Down, true, Value::Stale(9))
        );

        let events = happen(rig, "fault='plug', port='leaf002/8'");
        assert_eq!(texts(&events, "link-up"), ["Link up at 4xNDR: leaf002/8 ↔ host0040 mlx5_0"]);
        assert_eq!((texts(&events, "node-found").len(), texts(&events, "cleared").len()), (1, 0));
        rig.sweeps(1);
        assert_eq!(rig.reading("host0040/1").value(PortRcvErrors), Value::Known(9));
    });
}

#[test]
fn a_link_between_switches_goes_and_comes_once() {
    either_way(|rig, happen| {
        let events = happen(rig, "fault='pull', port='leaf001/33'");
        assert_eq!([texts(&events, "link-down").len(), texts(&events, "node-lost").len()], [1, 0]);
        assert_eq!(texts(&happen(rig, "fault='plug', port='leaf001/33'"), "link-up").len(), 1);
    });
}

#[test]
fn a_lost_spine_hides_nobody_and_a_lost_leaf_takes_its_hosts() {
    either_way(|rig, happen| {
        assert_eq!(
            texts(&happen(rig, "fault='kill', node='spine001'"), "node-lost"),
            ["spine001 is gone from the fabric"]
        );
        assert_eq!(texts(&happen(rig, "fault='kill', node='leaf002'"), "node-lost").len(), 33);
        assert_eq!(texts(&happen(rig, "fault='revive', node='leaf002'"), "node-found").len(), 33);
    });
}

#[test]
fn a_hung_spine_is_unanswered_and_routed_around() {
    let mut rig = Rig::new("");
    rig.inject("fault='silence', node='spine001'\nfault='pull', port='leaf002/8'");
    let events = rig.seconds(15);
    assert_eq!(texts(&events, "node-lost"), ["host0040 mlx5_0 (on leaf002/8) is gone from the fabric"]);
    assert_eq!(rig.reading("spine001/1").status, ReadStatus::Unanswered);
}

#[test]
fn moved_cables_new_nodes_names_lids_and_widths_show() {
    either_way(|rig, happen| {
        happen(rig, "fault='move', port='leaf002/8', to='leaf003/30'");
        let events = happen(rig, "fault='add-node', name='fresh mlx5_0', to='leaf002/8'");
        assert_eq!(texts(&events, "node-found"), ["fresh mlx5_0 (on leaf002/8) is new on the fabric"]);
        let renamed = texts(&happen(rig, "fault='rename', node='host0007', name='other'"), "changed");
        assert!(
            matches!(&renamed[..], [text] if text.ends_with("from \"host0007 mlx5_0\" to \"other\"")),
            "{renamed:?}"
        );
        happen(rig, "fault='train', port='leaf001/9', width='1x'");
        rig.inject("fault='lid', port='host0011/1', lid=999");
        assert!(texts(&rig.seconds(10), "changed")[0].ends_with("to LID 999"));
    });
}

#[test]
fn a_lost_node_is_forgotten_after_its_time_and_the_rest_keep_their_counters() {
    let engine = Settings { keep_lost: Duration::from_secs(30), ..Settings::default() };
    let mut rig = Rig::with(
        Setup { engine, ..Setup::default() },
        "fault='set', port='host0040/1', counter='PortRcvErrors', value=9",
    );
    let count = |rig: &Rig| rig.collector.snapshot().topology.node_count();
    let all = count(&rig);
    rig.inject("fault='kill', node='host0003'");
    rig.seconds(25);
    assert_eq!(count(&rig), all);
    let events = rig.seconds(15);
    assert_eq!((count(&rig), events), (all - 1, vec![]));
    assert_eq!(rig.reading("host0040/1").value(PortRcvErrors), Value::Known(9));
    rig.assert_sees_the_truth();
}

#[test]
fn our_own_link_going_down_loses_nobody() {
    let mut rig = Rig::new("");
    rig.inject("fault='pull', port='leaf001/1', seconds=20.0");
    assert_eq!(texts(&rig.seconds(15), "node-lost"), [""; 0]);
    assert_eq!(rig.collector.snapshot().phase, Phase::LocalPortDown);
    assert_eq!(rig.reading("host0040/1").value(PortRcvErrors), Value::Stale(0));
    assert_eq!(texts(&rig.seconds(20), "node-lost"), [""; 0]);
    assert_eq!(rig.reading("host0040/1").value(PortRcvErrors), Value::Known(0));
}

#[test]
fn with_no_sm_the_topology_is_whole_and_the_counters_come_with_the_sm() {
    let mut rig = Rig::new("fault='no-sm'");
    rig.assert_sees_the_truth();
    assert_eq!(
        (rig.reading("leaf001/3").status, rig.collector.snapshot().managers.checked),
        (ReadStatus::Unrouted, true)
    );
    rig.inject("fault='start-sm', node='host0002'");
    assert_eq!(texts(&rig.seconds(10), "sm"), ["A master SM has come: host0002 mlx5_0 (LID 5)"]);
    assert_eq!(rig.reading("host0040/1").status, ReadStatus::Ok);
}

#[test]
fn duplicate_guids_and_lids_are_found_and_clear_up() {
    let mut rig =
        Rig::new("fault='impersonate', node='host0040', of='host0003'\nfault='lid', port='host0009/1', lid=11");
    let conflicts = rig.collector.snapshot().conflicts.clone();
    assert!(matches!(conflicts[..], [Conflict::Guid { .. }, Conflict::Lid { .. }]), "{conflicts:?}");
    let statuses = ["host0008/1", "host0009/1"].map(|port| rig.reading(port).status);
    assert_eq!(statuses.iter().filter(|&&status| status == ReadStatus::Ok).count(), 1, "{statuses:?}");
    rig.inject("fault='recover', node='host0040'\nfault='lid', port='host0009/1', lid=12");
    rig.seconds(12);
    assert_eq!(rig.collector.snapshot().conflicts, []);
    rig.assert_sees_the_truth();
}

#[test]
fn our_own_switch_rebooting_loses_nobody_while_its_uplinks_train() {
    let mut rig = Rig::new("");
    let uplinks: String =
        (33..=64).map(|port| format!("fault='pull', port='leaf001/{port}', seconds=30.0\n")).collect();
    rig.inject(&format!("fault='pull', port='leaf001/1', seconds=10.0\n{uplinks}"));
    assert_eq!(texts(&rig.seconds(70), "node-lost"), [""; 0]);
    rig.assert_sees_the_truth();
}

#[test]
fn on_a_large_fabric_without_notices_a_host_that_returns_is_found_by_its_packets() {
    let tree = fabrictop::sim::fat_tree(768).expect("it fits");
    let mut rig = Rig::on(&tree, Setup::default(), "fault='traps', on=false");
    rig.inject("fault='pull', port='leaf020/8', seconds=10.0");
    assert_eq!(texts(&rig.seconds(24), "node-found").len(), 1);
}

#[test]
fn a_name_that_may_be_behind_a_silent_port_is_unseen_rather_than_wrong() {
    let clock = Clock::starting_at(jiff::Timestamp::UNIX_EPOCH);
    let simulator = Simulator::new(&fabrictop::sim::fat_tree(8).expect("it fits"), clock.clone());
    simulator
        .control()
        .inject(Fault::Silence { node: "host0005".into(), to: Default::default() })
        .expect("it is there");
    let mut collector =
        Collector::new(Box::new(simulator), clock, Setup { nodes: "host0005".parse().ok(), ..Setup::default() });
    assert!(matches!(collector.discover(), Err(CollectError::Unseen(_))));
}
