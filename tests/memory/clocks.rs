//! A wrong clock keeps the order of the looks, closes nothing, and is said.

use jiff::SignedDuration;

use super::{BURST, KILL_HOST, checked};

const DAYS: SignedDuration = SignedDuration::from_hours(72);
const WRONG: &str = "a clock was or is wrong";

#[test]
fn a_run_with_its_clock_behind_says_so_and_uses_up_no_time() {
    let rig = checked();
    rig.unwatched(&[KILL_HOST, BURST].join(", "), "1m");
    rig.run("check").gives(1);
    rig.clock.step_wall(-DAYS);
    rig.run("check --brief").gives(1).says(WRONG);
    rig.run("check").gives(1).never_says(WRONG);
    rig.clock.step_wall(DAYS);
    assert_eq!(rig.run("check --json").gives(1).never_says(WRONG).faults().len(), 2);
}

#[test]
fn a_look_from_the_future_holds_no_loss_for_longer() {
    let rig = checked();
    rig.unwatched(KILL_HOST, "1m");
    rig.clock.step_wall(DAYS);
    rig.run("check").gives(1);
    rig.clock.step_wall(-DAYS);
    rig.run("check").gives(1).says(WRONG);
    rig.wait("25h");
    rig.run("check").gives(0).says("still gone");
}

#[test]
fn a_clock_that_is_corrected_during_a_run_forgets_nothing() {
    let rig = checked();
    rig.unwatched(KILL_HOST, "1m");
    rig.run("check").gives(1);
    rig.clock.step_wall(-DAYS);
    let mut dashboard = rig.dashboard("");
    dashboard.run_for(std::time::Duration::from_secs(5)).unwrap();
    rig.clock.step_wall(DAYS);
    dashboard.run_for(std::time::Duration::from_secs(10)).unwrap();
    drop(dashboard);
    rig.run("check").gives(1).says("cpu01");
}

#[test]
fn a_wrong_date_on_the_memory_neither_hides_the_recording_nor_invents_a_rise() {
    for step in [DAYS, -DAYS] {
        let mut rig = crate::rig::Rig::new();
        rig.inject(&BURST.replace("leaf2/3", "leaf4/5").replace("60000", "500"));
        rig.record_for("15s");
        rig.unwatched(&BURST.replace("leaf2/3", "leaf4/5").replace("60000", "2"), "1h");
        rig.clock.step_wall(step);
        rig.run("check").gives(0);
        rig.clock.step_wall(-step);
        rig.unwatched(KILL_HOST, "1h");
        rig.record_for("15s");
        let faults = rig.run("check --json").gives(1).faults();
        assert!(faults.len() == 1 && faults[0].contains("cpu01"), "{faults:?}");
    }
}

#[test]
fn a_clock_that_was_set_forward_closes_nothing_and_is_said() {
    for check in ["check", "check --local"] {
        let mut rig = crate::rig::Rig::new();
        rig.machine.boot_id = Some("one".into());
        rig.machine.booted = Some(rig.clock.now().wall - SignedDuration::from_hours(1));
        rig.run(check).gives(0);
        rig.unwatched(r#"{ fault = "add", port = "leaf1/9", counter = "LinkDownedCounter", amount = 8 }"#, "1m");
        rig.run(check).gives(1).says("flapping");
        for step in [DAYS, -DAYS] {
            rig.clock.step_wall(step);
            rig.machine.booted = rig.machine.booted.map(|booted| booted + step);
            rig.run(check).gives(1).says("flapping").says(WRONG).never_says("restarted)");
        }
    }
}
