//! `sm-conflict` and `no-standby`.

use super::{NONE, findings, tap};
use crate::rig::Rig;

const STANDBY: &str = r#"{ fault = "start-sm", node = "cpu01", priority = 8 }"#;
const SECOND_MASTER: &str = r#"{ fault = "second-master", node = "cpu02", priority = 3 }"#;

#[test]
fn two_masters_are_one_finding_until_one_has_stopped() {
    let rig = Rig::new();
    rig.inject(SECOND_MASTER);
    let conflict = "sm-conflict: The whole fabric: 2 subnet managers are master: \
        login01 mlx5_0 (LID 1, priority 0), cpu02 mlx5_0 (LID 3, priority 3)";
    assert_eq!(findings(rig.run("check --json").gives(1)), [conflict]);
    assert_eq!(findings(rig.run("check --json --nodes gpu01").gives(1)), [conflict]);
    rig.run("check").gives(1).never_says("ended").never_says("earlier sm-conflict");
    rig.run("doctor").says("2 subnet managers are master").never_says("with 1 standby");

    rig.inject(r#"{ fault = "end-sm", node = "cpu02" }"#);
    assert_eq!(findings(rig.run("check --json")), NONE);
}

#[test]
fn a_second_master_that_starts_while_we_watch_is_told_once() {
    let rig = Rig::new();
    rig.play(&SECOND_MASTER.replace('{', "{ at = 10,"));
    let told = rig.run_for("2m", "watch").stdout;
    assert_eq!(told.matches("2 subnet managers are master").count(), 1, "{told}");
}

#[test]
fn a_handover_is_no_finding_whenever_the_look_begins() {
    for tenths in [0, 1, 15, 29, 35] {
        let rig = Rig::new();
        rig.inject(STANDBY);
        rig.run("check").gives(0);
        rig.inject(r#"{ fault = "handover", seconds = 3 }"#);
        rig.wait(&format!("{}ms", tenths * 100));
        rig.run("check").gives(0).never_says("sm-conflict").never_says("no-standby");
    }
    let rig = Rig::new();
    rig.inject(STANDBY);
    rig.play(r#"{ at = 13, every = 31, fault = "handover", seconds = 4 }"#);
    rig.run_for("4m", "watch")
        .says("The master SM changed")
        .never_says("are master")
        .never_says("with the SM")
        .never_says("standby");
}

#[test]
fn ports_that_follow_another_sm_or_prefix_are_named_unless_that_passes() {
    let rig = Rig::new();
    rig.inject(STANDBY);
    rig.inject(r#"{ fault = "follow", port = "gpu03", sm_lid = 2 }"#);
    assert_eq!(
        findings(rig.run("check --json").gives(1)),
        [
            "sm-conflict: gpu03: 4 ports with the SM cpu01 mlx5_0 (LID 2, priority 8), not login01 mlx5_0 (LID 1, priority 0)"
        ]
    );
    rig.run("check --nodes gpu04").gives(0);

    rig.inject(
        r#"{ fault = "follow", port = "gpu03" }, { fault = "follow", port = "spine1/0", prefix = 0x7e80000000000001 }"#,
    );
    rig.run("check").gives(1).says("spine1: 1 port with the subnet prefix 0x7e80000000000001, not 0xfe80000000000000");
    rig.play(r#"{ at = 3, fault = "follow", port = "spine1/0" }"#);
    rig.run("check --no-memory").gives(0).never_says("sm-conflict");
}

#[test]
fn a_standby_that_has_gone_since_the_last_look_is_missed_until_one_is_back() {
    let rig = Rig::new();
    assert_eq!(findings(rig.run("check --json").gives(0)), NONE, "a fabric that never had one is fine");
    rig.inject(STANDBY);
    rig.run("check").gives(0);
    rig.inject(r#"{ fault = "end-sm", node = "cpu01" }"#);
    for _ in 0..2 {
        rig.wait("1h");
        assert_eq!(
            findings(rig.run("check --json").gives(1)),
            ["no-standby: cpu01 mlx5_0: its subnet manager was the last standby, and has gone"]
        );
        rig.run("check --nodes gpu01").gives(0);
    }
    rig.inject(r#"{ fault = "start-sm", node = "cpu02" }"#);
    assert_eq!(findings(rig.run("check --json").gives(0)), NONE);
}

#[test]
fn a_standby_that_stays_away_is_forgotten_and_never_said_to_be_back() {
    let rig = Rig::new();
    rig.inject(STANDBY);
    rig.run("check").gives(0);
    rig.inject(r#"{ fault = "end-sm", node = "cpu01" }"#);
    rig.run("check").gives(1);
    rig.wait("3h");
    rig.run("check").gives(1);
    rig.run("check --keep-lost 2h").gives(0).says("was the last standby, and has gone (still gone");
}

#[test]
fn a_standby_that_takes_over_leaves_none_and_one_that_restarts_is_not_missed() {
    let rig = Rig::new();
    rig.inject(STANDBY);
    rig.play(r#"{ at = 10, fault = "end-sm", node = "cpu01" }, { at = 30, fault = "start-sm", node = "cpu01" }"#);
    rig.run_for("2m", "watch").never_says("last standby");
    rig.play(r#"{ at = 10, fault = "stop-sm" }"#);
    rig.run_for("2m", "watch")
        .says("login01 mlx5_0: its subnet manager has gone, and the last standby, cpu01 mlx5_0, took over");
}

#[test]
fn a_standby_that_does_not_answer_is_not_said_to_have_gone() {
    let rig = Rig::new();
    rig.inject(STANDBY);
    rig.run("check").gives(0);
    rig.inject(r#"{ fault = "silence", node = "cpu01" }"#);
    rig.run("check").never_says("no-standby");
}

#[test]
fn a_standby_that_hangs_is_missed_by_every_kind_of_run() {
    const HANG: &str = r#"{ fault = "silence", node = "cpu01", to = "sm-info" }"#;
    const MISSED: &str = "cpu01 mlx5_0: its subnet manager was the last standby, and has gone";
    let rig = Rig::new();
    rig.inject(STANDBY);
    rig.play(&HANG.replace('{', "{ at = 10,"));
    rig.run_for("90s", "watch --no-memory").says(MISSED);

    for line in ["check", "check --sweeps 1", "watch"] {
        let rig = Rig::new();
        rig.inject(STANDBY);
        rig.run("check").gives(0);
        rig.inject(HANG);
        rig.wait("10m");
        rig.run_for("10s", line).says(MISSED);
        rig.run("check").gives(1).says(MISSED);
        rig.inject(r#"{ fault = "recover", node = "cpu01" }"#);
        rig.run("check").gives(0);
    }
}

#[test]
fn a_standby_that_misses_one_query_is_not_missed() {
    let rig = Rig::new();
    rig.inject(STANDBY);
    rig.run("check").gives(0);
    rig.wait("10m");
    rig.inject(r#"{ fault = "silence", node = "cpu01", to = "sm-info" }"#);
    rig.play(r#"{ at = 1, fault = "recover", node = "cpu01" }"#);
    rig.run("check").gives(0).never_says("standby");
}

#[test]
fn a_plain_check_of_a_healthy_fabric_asks_for_no_key_no_register_and_no_second_look() {
    let rig = Rig::new();
    rig.inject(STANDBY);
    let sent = tap(&rig);
    rig.run("check").gives(0);
    let count = |wanted: u16| sent.lock().unwrap().iter().filter(|&&(attribute, _)| attribute == wanted).count();
    let [pkey_table, register, sm_info] = [0x16, 0x51, 0x20];
    assert_eq!([pkey_table, register, sm_info].map(count), [0, 0, 2]);
}
