//! The picture follows the fabric, with notices and without them.

use fabrictop::{
    fabric::Conflict,
    sim::{Fault, Silence},
    wire::{Counter, Lid, PhysicalState, Speed, Width},
};

use super::rig::{MARK, NONE, Plan, Rig, add, plug, pull, racks, swap_lids};

/// Runs a story twice, giving it the seconds within which a change must show: two sweeps with notices, 10 s without.
fn with_and_without_notices(story: impl Fn(&mut Rig, u32)) {
    for (on, seconds) in [(true, 4), (false, 10)] {
        eprintln!("notices: {on}");
        story(&mut Plan::new(&racks()).with(Fault::Traps { on }).start(), seconds);
    }
}

#[test]
fn a_pulled_cable_is_one_link_down_and_one_link_up_naming_both_ends() {
    for (port, ends) in [("leaf2/3", ["leaf2/3", "host07 mlx5_0"]), ("leaf3/8", ["leaf3/8", "spine2/3"])] {
        with_and_without_notices(|rig, seconds| {
            rig.inject(pull(port));
            rig.within(seconds, Rig::differences);
            let (snapshot, index) = (rig.collector.snapshot(), rig.index(port));
            assert_eq!(snapshot.topology.port_title(snapshot.topology[index].former_peer.unwrap()), ends[1]);
            assert!(snapshot.readings[index].known.contains(MARK));

            rig.inject(plug(port));
            rig.within(seconds, Rig::differences);
            rig.run(10);
            assert_eq!(rig.anything_amiss(), NONE);
            for told in [rig.told("link-down"), rig.told("link-up")] {
                assert!(told.len() == 1 && ends.iter().all(|end| told[0].contains(end)), "{told:?}");
            }
            assert_eq!(rig.reading(port).risen.get(Counter::LinkDownedCounter), 1);
        });
    }
}

#[test]
fn a_moved_cable_a_new_node_a_new_name_and_a_new_rate_all_show() {
    with_and_without_notices(|rig, seconds| {
        let changes = [
            Fault::Move { port: "leaf2/1".into(), to: "leaf3/5".into() },
            Fault::Move { port: "spine1/2".into(), to: "spine2/4".into() },
            Fault::AddNode { name: "host13 mlx5_0".into(), to: "leaf2/1".into() },
            Fault::Rename { node: "host03".into(), name: "gpu \"three\"".into() },
            Fault::Rename { node: "spine1".into(), name: "top".into() },
            Fault::Train { port: "leaf1/2".into(), width: Some(Width::X1), speed: None },
            Fault::Train { port: "leaf3/7".into(), width: None, speed: Some(Speed::Edr) },
        ];
        for change in changes {
            eprintln!("{change:?}");
            rig.inject(change);
            rig.within(seconds, Rig::differences);
        }
        rig.within(5, Rig::anything_amiss);
        assert_eq!((rig.told("link-down").len(), rig.told("link-up").len(), rig.told("changed").len()), (2, 3, 4));
        assert_eq!(rig.collector.snapshot().conflicts, []);
    });
}

#[test]
fn our_own_cable_can_take_the_place_of_another() {
    with_and_without_notices(|rig, _| {
        rig.inject(Fault::Move { port: "leaf3/2".into(), to: "leaf1/5".into() });
        rig.inject(Fault::Move { port: "leaf1/1".into(), to: "leaf3/2".into() });
        rig.within(15, Rig::anything_amiss);
    });
}

#[test]
fn a_lost_switch_takes_only_the_nodes_that_no_other_path_reaches() {
    for (switch, lost) in [("spine1", 1), ("leaf2", 5)] {
        with_and_without_notices(|rig, seconds| {
            rig.inject(Fault::Kill { node: switch.into() });
            rig.within(seconds, Rig::differences);
            rig.within(5, Rig::anything_amiss);
            assert_eq!(rig.told("node-lost").len(), lost);

            rig.inject(Fault::Revive { node: switch.into() });
            rig.within(seconds, Rig::differences);
            rig.within(5, Rig::anything_amiss);
            assert_eq!((rig.told("node-lost").len(), rig.told("node-found").len()), (lost, lost));
        });
    }
}

#[test]
fn a_port_that_is_switched_off_or_left_in_init_shows_as_that() {
    with_and_without_notices(|rig, seconds| {
        rig.inject(Fault::Disable { port: "leaf2/2".into() });
        rig.within(seconds, Rig::differences);
        let index = rig.index("leaf2/2");
        assert_eq!(rig.collector.snapshot().topology[index].physical, PhysicalState::Disabled);
        rig.inject(Fault::HoldInit { port: "leaf2/2".into() });
        rig.inject(plug("leaf2/2"));
        rig.within(seconds, Rig::differences);
        rig.inject(Fault::Activate { port: "leaf2/2".into() });
        rig.within(seconds, Rig::differences);
        rig.within(5, Rig::anything_amiss);
    });
}

#[test]
fn counters_stay_with_their_nodes_when_lids_change_hands() {
    for pair in [["host02/1", "host11/1"], ["leaf2/1", "leaf3/1"], ["host04/1", "spine2/1"], ["host01/1", "host08/1"]] {
        with_and_without_notices(|rig, _| {
            swap_lids(&rig.control, pair).into_iter().for_each(|fault| rig.inject(fault));
            rig.within(10, Rig::anything_amiss);
            rig.run(6);
            assert_eq!([rig.anything_amiss(), rig.told("errors"), rig.told("cleared"), rig.losses()].concat(), NONE);
            assert_eq!(rig.collector.snapshot().conflicts, []);
        });
    }
}

#[test]
fn a_new_sm_may_hand_out_every_lid_afresh() {
    let mut rig = Plan::new(&racks()).start();
    rig.inject(Fault::NoSm {});
    rig.inject(Fault::Lid { port: "host12".into(), lid: 1 });
    rig.inject(super::rig::start_sm("host05"));
    rig.within(15, Rig::anything_amiss);
    assert_eq!([rig.told("errors"), rig.told("cleared"), rig.losses()].concat(), NONE);
}

#[test]
fn a_lid_with_two_holders_is_a_conflict_and_credits_neither_with_the_other() {
    for from_the_start in [true, false] {
        let plan = Plan::new(&racks());
        let [duplicate, _] = swap_lids(&plan.control, ["host10/1", "host03/1"]);
        let Fault::Lid { lid, .. } = duplicate else { unreachable!() };
        let mut rig = if from_the_start { plan.with(duplicate.clone()).start() } else { plan.start() };
        rig.inject(duplicate);
        rig.run(20);
        let holders = [rig.id("host03"), rig.id("host10")];
        assert_eq!(rig.collector.snapshot().conflicts, [Conflict::Lid { lid: Lid(lid), holders }]);
        assert!(rig.unread().contains(&"host10 mlx5_0".to_owned()));
    }
}

#[test]
fn a_reset_does_not_follow_a_lid_to_its_new_holder() {
    for silent in [false, true] {
        let mut rig = Plan::new(&racks()).with(Fault::Traps { on: false }).start();
        let (meant, other) = (rig.id("host02"), rig.id("host11"));
        swap_lids(&rig.control, ["host02/1", "host11/1"]).into_iter().for_each(|fault| rig.inject(fault));
        if silent {
            rig.inject(Fault::Silence { node: "host11".into(), to: Silence::Smps });
        }
        rig.reset(meant, false);
        assert_ne!(rig.truth(other, MARK), 0);
    }
}

#[test]
fn errors_count_from_zero_after_a_clear_or_a_reboot() {
    let symbol = Counter::SymbolErrorCounter;
    for fault in
        [Fault::Clear { port: "host06".into(), traffic: false }, Fault::Reboot { node: "host06".into(), seconds: 0.5 }]
    {
        let mut rig = Plan::new(&racks()).with(add("host06", symbol, 500)).start();
        rig.inject(fault);
        rig.run(1);
        rig.inject(add("host06", symbol, 7));
        rig.run(10);
        assert_eq!((rig.told("cleared").len(), rig.reading("host06").risen.get(symbol)), (1, 7));
    }
}
