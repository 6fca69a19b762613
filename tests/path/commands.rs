//! What `path` tells, and its status, beside those of `check`.

use crate::rig::Rig;

const PATH: &str = "path login01 cpu01";

#[test]
fn a_drop_on_the_way_is_told_whoever_saw_it_first() {
    let rig = Rig::new();
    rig.run("check").gives(0);
    rig.inject(r#"{ fault = "pull", port = "leaf2/9", seconds = 3 }"#);
    rig.wait("1m");
    for _ in 0..2 {
        rig.run(PATH).gives(0).says("Nothing is open now on these routes, after 1 incident.");
        rig.run("path login01 cpu02").gives(0).says("No findings on these routes.");
        rig.run("check").gives(0).says("1 incident");
    }
    rig.inject(r#"{ fault = "silence", node = "cpu01", to = "counters" }"#);
    rig.run(PATH).gives(3).says("Not checked: ").never_says("on these routes");
}

#[test]
fn a_silence_that_ended_is_no_fault() {
    for command in [PATH, "check"] {
        let rig = Rig::new();
        rig.play(r#"{ at = 3, fault = "silence", node = "leaf2", to = "counters" }, { at = 25, fault = "recover", node = "leaf2" }"#);
        rig.run(&format!("{command} --sweeps 60")).gives(0).says("ended unanswered");
    }
}

#[test]
fn routine_errors_are_shown_and_blame_nothing() {
    for counter in ["PortRcvSwitchRelayErrors", "VL15Dropped"] {
        let rig = Rig::new();
        rig.inject(&format!("{{ fault = 'rate', port = 'leaf2/9', counter = '{counter}', per_second = 2 }}"));
        rig.run(&format!("{PATH} --json")).gives(0).says(counter);
        rig.run(PATH).gives(0).never_says("<- worst");
    }
}

#[test]
fn a_stuck_wait_counter_allows_no_plain_all_clear() {
    let rig = Rig::new();
    rig.inject(
        r#"{ fault = "agent", node = "leaf2", agent = "mlx5" },
           { fault = "set", port = "leaf2/9", counter = "PortXmitWait", value = 4294967295 }"#,
    );
    for command in [PATH, "check"] {
        rig.run(command).gives(0).says(", but congestion cannot be seen on 1 port.");
        assert_eq!(rig.run(&format!("{command} --json")).json()["standing"], "noted");
    }
}

#[test]
fn a_restart_between_two_looks_is_told_and_left_for_check_to_fail() {
    let rig = Rig::new();
    rig.run("check").gives(0);
    rig.inject(r#"{ fault = "reboot", node = "leaf2", seconds = 60 }"#);
    rig.wait("10m");
    rig.run(PATH).gives(0).says("leaf2").says("incident");
    rig.run("cables").gives(0);
    rig.run("check").gives(1);
}
