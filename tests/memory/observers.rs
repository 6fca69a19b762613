//! What a user's memory and the service's recording know is merged, and neither replaces the other.

use std::time::Duration;

use super::{BURST, KILL_HOST, KILL_LEAF, REVIVE_LEAF, TRAFFIC, checked};
use crate::{recording::rig::query, rig::Rig};

const DIM: &str = r#"{ fault = "dim", port = "leaf2/3", lane = 2, db = 12 }"#;

#[test]
fn a_service_that_starts_later_closes_nothing_that_a_user_has_found() {
    for (fault, kind) in [(KILL_LEAF, "node-lost"), (KILL_HOST, "link-down"), (DIM, "weak-link"), (BURST, "bad-link")] {
        let mut rig = checked();
        rig.unwatched(fault, "1m");
        let found = rig.run("check --optics --json").gives(1).json()["findings"][0].clone();
        for _ in 0..2 {
            rig.record_for("25s");
            let [open] = &rig.incidents_of_kind(kind, "")[..] else { panic!("{}", rig.run("incidents")) };
            assert!(open["closed"].is_null(), "{open}");
            let still = rig.run("check --json").gives(1).json()["findings"][0].clone();
            assert_eq!([&still["kind"], &still["first_seen"]], [&kind.into(), &found["first_seen"]]);
        }
    }
}

#[test]
fn what_came_between_the_last_check_and_the_start_of_the_service_is_judged() {
    for (fault, words) in [(KILL_LEAF, "leaf3: switch lost"), (KILL_HOST, "cpu01"), (BURST, "60,000 symbol errors")] {
        let mut rig = checked();
        rig.unwatched(fault, "1h");
        rig.record_for("25s");
        for _ in 0..2 {
            rig.run("check").gives(1).says(words).says("between 2026-12-25 10:00:0");
        }
    }
}

#[test]
fn what_the_service_saw_end_stays_ended() {
    let mut rig = checked();
    rig.inject(TRAFFIC);
    rig.record_for("15s");
    rig.unwatched(&[KILL_LEAF, BURST].join(", "), "1m");
    rig.record_for("15s");
    assert_eq!(rig.run("check --json").gives(1).faults().len(), 2);
    rig.inject(REVIVE_LEAF);
    rig.record_for("17m");
    for pause in ["1m", "40d", "1m"] {
        rig.wait(pause);
        rig.run("check").gives(0);
        let spells = ["node-lost", "bad-link"].map(|kind| rig.incidents_of_kind(kind, "").len());
        assert_eq!(spells, [1, 1], "{}", rig.run("incidents"));
    }
}

#[test]
fn a_dashboard_does_not_overwrite_what_a_check_beside_it_has_found() {
    let rig = checked();
    let mut dashboard = rig.dashboard("--interval 20s");
    dashboard.run_for(Duration::from_secs(5)).unwrap();
    rig.unwatched(DIM, "1s");
    rig.run("check --optics").gives(1);
    dashboard.run_for(Duration::from_secs(130)).unwrap();
    drop(dashboard);
    rig.run("check").gives(1).says("weak-link");
}

#[test]
fn a_check_and_a_restarted_recorder_agree_with_the_recorder() {
    let mut rig = Rig::new();
    rig.play(r#"{ at = 5, every = 20, fault = "pull", port = "leaf2/13", seconds = 4 }"#);
    rig.record_for("75s");
    let recorded = |rig: &Rig| rig.run("replay @service/fabric.rec --json").json()["findings"][0].clone();
    let live = recorded(&rig);
    assert_eq!([&live["kind"], &live["severity"]], ["flapping", "critical"]);
    rig.run("check").gives(1).says("fabric.rec");
    let checked = rig.worst_finding();
    rig.record_for("15s");
    for later in [checked, recorded(&rig)] {
        assert_eq!([&later["id"], &later["first_seen"]], [&live["id"], &live["first_seen"]]);
    }
    let spells = "SELECT coalesce(closed, 'open') FROM findings WHERE kind = 'flapping'";
    assert_eq!(query(&rig.file("service/fabric.rec"), spells), ["open"]);
    assert!(matches!(&rig.incidents_of_kind("flapping", "")[..], [only] if only["closed"].is_null()));
}

#[test]
fn what_a_look_at_a_few_links_has_read_outlasts_a_reset() {
    let looks = ["path gpu03 gpu04", "verify leaf2/3 --for 3s", "verify --nodes gpu03 --for 3s", "reset leaf2/3 --yes"];
    for look in looks {
        let mut rig = checked();
        rig.unwatched(BURST, "1m");
        rig.run(look);
        let user = std::mem::replace(&mut rig.user, "another".into());
        rig.run("reset leaf2/3 --yes").gives(0);
        rig.user = user;
        rig.wait("1m");
        rig.run("check").gives(1).says("60,000 symbol errors");
    }
}

#[test]
fn a_look_at_a_few_links_uses_up_none_of_the_time_for_which_a_loss_is_kept() {
    let rig = checked();
    rig.unwatched(KILL_HOST, "1m");
    rig.run("path gpu01 gpu02").gives(0);
    rig.wait("25h");
    rig.run("check").gives(1).says("cpu01");
}

#[test]
fn a_rise_within_the_limits_is_named_by_the_next_check_whoever_read_it_first() {
    let readers =
        ["verify leaf2 3 --for 2s", "cables", "path gpu03 gpu04", "reset 'gpu03 mlx5_1' 1 --yes", "watch", "service"];
    for reader in readers {
        let mut rig = checked();
        rig.unwatched(r#"{ fault = "add", port = "leaf2/3", counter = "PortRcvErrors", amount = 90 }"#, "1d");
        match reader {
            "service" => rig.record_for("1m"),
            _ => _ = rig.run_for("1m", reader),
        }
        rig.run("check --nodes cpu02").gives(0);
        rig.run("check").gives(0).says("(PortRcvErrors +90)");
        rig.run("check").gives(0).never_says("PortRcvErrors");
    }
}

#[test]
fn watch_prints_the_restart_of_a_switch_that_came_before_it() {
    let rig = checked();
    rig.unwatched(r#"{ fault = "reboot", node = "leaf3", seconds = 20 }"#, "1h");
    rig.run_for("10s", "watch --min-severity critical").says("node-lost came and went: leaf3: was off the fabric");
}

#[test]
fn a_check_keeps_a_lost_host_as_long_as_the_service_unless_it_is_told_otherwise() {
    for (kept, later, status) in [("7d", "2d", 1), ("1h", "2h", 0)] {
        let mut rig = checked();
        let serve = |rig: &mut Rig| {
            let user = std::mem::replace(&mut rig.user, crate::rig::SERVICE.into());
            rig.run_for("15s", &format!("watch --interval 10s --keep-lost {kept} --record @service/fabric.rec"));
            rig.user = user;
        };
        serve(&mut rig);
        rig.unwatched(KILL_HOST, "1m");
        serve(&mut rig);
        rig.run("check").gives(1);
        rig.wait(later);
        serve(&mut rig);
        for _ in 0..2 {
            rig.run("check").gives(status).says("cpu01");
        }
        rig.run("check --keep-lost 90m").gives(0).says("still gone");
    }
}
