//! `incidents`: which times and which nodes an incident belongs to, and what went unwatched.

use std::time::Duration;

use super::{BURST, KILL_HOST, KILL_LEAF, checked};
use crate::rig::Rig;

const IN_THE_GAP: &str = "--from 2026-12-25T12:00:00Z --to 2026-12-25T12:30:00Z";

#[test]
fn what_came_between_two_looks_belongs_to_all_of_the_gap() {
    for by_service in [false, true] {
        let mut rig = Rig::new();
        for faults in ["", &[BURST, KILL_LEAF].join(", ")] {
            rig.inject(faults);
            if by_service {
                rig.record_for("15s")
            } else {
                _ = rig.run("check")
            }
            rig.wait("8h");
        }
        rig.run(&format!("incidents {IN_THE_GAP}")).says("bad-link").says("node-lost").says("since 2026-12-25 10:00:");
        rig.run("incidents --to 2026-12-25T09:59:00Z").says("No incident");
    }
}

#[test]
fn what_was_watched_keeps_its_own_time() {
    let mut rig = checked();
    rig.wait("8h");
    rig.play(&BURST.replace("{ ", "{ at = 25, "));
    rig.record_for("1m");
    rig.run("check").gives(1);
    rig.run(&format!("incidents {IN_THE_GAP}")).says("No incident").says("Not recorded: 2026-12-25 12:00:00");
}

#[test]
fn a_recorder_that_was_suspended_leaves_a_gap() {
    let rig = Rig::new();
    let mut recorder = rig.dashboard("--no-memory --record @night.rec");
    recorder.run_for(Duration::from_secs(5)).unwrap();
    rig.unwatched(BURST, "8h");
    recorder.run_for(Duration::from_secs(5)).unwrap();
    drop(recorder);
    rig.run(&format!("incidents @night.rec {IN_THE_GAP}")).says("bad-link").says("Not recorded: 2026-12-25 12:00:00");
}

#[test]
fn a_recorder_whose_own_link_was_down_leaves_a_gap_and_a_slow_one_does_not() {
    let rig = Rig::new();
    rig.play(r#"{ at = 20, fault = "pull", port = "leaf1/9", seconds = 180 }"#);
    rig.run_for("4m", "watch --interval 5s --record @cut.rec").gives(0);
    rig.run("incidents @cut.rec").says("Not recorded: 2026-12-25 10:00:");
    rig.run_for("16m", "watch --interval 5m --record @slow.rec").gives(0);
    rig.run("incidents @slow.rec").never_says("Not recorded");
}

#[test]
fn nodes_narrows_the_list() {
    let rig = checked();
    rig.unwatched(&[BURST, KILL_HOST].join(", "), "1m");
    rig.run("check").gives(1);
    rig.run("incidents --nodes gpu03").gives(0).says("bad-link").never_says("link-down");
    rig.run("incidents --nodes cpu[01,77]").gives(0).says("link-down").says("cpu77").never_says("bad-link");
    rig.run("incidents --nodes nosuch").gives(2);
}

#[test]
fn an_incident_begins_when_the_recorder_saw_it_although_a_check_found_it_later() {
    let rig = checked();
    let mut recorder = rig.dashboard("watch --no-memory --interval 20s --record @night.rec");
    recorder.run_for(Duration::from_secs(30)).unwrap();
    rig.inject(BURST);
    recorder.run_for(Duration::from_mins(5)).unwrap();
    rig.run("check").gives(1);
    rig.run("repaired leaf2/3").gives(0);
    recorder.run_for(Duration::from_secs(50)).unwrap();
    drop(recorder);
    rig.run("check").gives(0);

    let [recorded, merged] = ["@night.rec", "--resume @night.rec"].map(|file| rig.incidents_of_kind("bad-link", file));
    assert!(recorded[0]["first_seen"].as_str().unwrap().starts_with("2026-12-25T10:00:"), "{recorded:?}");
    assert_eq!((merged.len(), &merged[0]["first_seen"]), (1, &recorded[0]["first_seen"]));
}
