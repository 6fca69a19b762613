//! The binary's own commands and refusals, on simulated fabrics.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use nix::sys::signal::Signal;

use crate::support::{Finished, Process, Pty, fabrictop, fabrictop_in, run, wait_until};

const SMALL: [&str; 4] = ["--simulate", "fat-tree:8", "--interval", "100ms"];

fn on_small(arguments: &[&str]) -> Finished {
    run(fabrictop().args(SMALL).args(arguments))
}

#[track_caller]
fn assert_fails(finished: &Finished, status: i32, words: &str) {
    assert!(finished.status.code() == Some(status) && finished.stderr.contains(words), "{finished:?}");
}

#[test]
fn snapshot_has_rates_after_two_sweeps_and_takes_names_from_the_map() {
    let home = tempfile::tempdir().expect("a temporary folder");
    let first: serde_json::Value =
        serde_json::from_str(&on_small(&["snapshot", "--sweeps", "1"]).success()).expect("JSON");
    assert!(first["nodes"][0]["ports"][0]["rates"].is_null());
    let map = home.path().join("names");
    std::fs::write(&map, format!("{} \"login\"\r\n", first["nodes"][0]["guid"].as_str().expect("a GUID")))
        .expect("it is written");
    let output = run(fabrictop().arg("snapshot").args(SMALL).arg("--node-name-map").arg(map)).success();
    let second: serde_json::Value = serde_json::from_str(&output).expect("JSON");
    assert_eq!((&second["nodes"][0]["name"], &second["simulated"]), (&"login".into(), &true.into()));
    assert!(second["nodes"][0]["ports"][0]["rates"]["xmit_bytes"].is_number());
}

#[test]
fn reset_is_refused_unless_it_is_clear_and_agreed() {
    let reset = |arguments: &[&str]| run(fabrictop().args(&SMALL[..2]).arg("reset").args(arguments));
    assert_fails(&reset(&["leaf001", "2"]), 2, "--yes");
    assert_fails(&reset(&["leaf001", "2", "--yes", "--read-only"]), 2, "--read-only");
    assert_fails(&reset(&["nowhere", "2", "--yes"]), 2, "no node");
    assert_fails(&reset(&["leaf001", "255", "--yes"]), 2, "no port 255");
    assert_fails(&run(fabrictop().args(["--demo", "reset", "gpu0001", "1", "--yes"])), 2, "gpu0001 mlx5_7 (on leaf");
}

#[test]
fn reset_asks_on_a_terminal_and_logs_only_what_it_does() {
    for (answer, status) in [("\r", 2), ("y\r", 0)] {
        let home = tempfile::tempdir().expect("a temporary folder");
        let mut terminal =
            Pty::start(fabrictop_in(home.path()).args(&SMALL[..2]).args(["reset", "leaf001", "2"]), 200, 24);
        terminal.wait_for("[y/N]");
        terminal.keys(answer);
        assert_eq!(terminal.wait().exit_code(), status);
        assert_eq!(home.path().join(".local/state/fabrictop/resets.jsonl").exists(), status == 0);
    }
}

#[test]
fn watch_ends_cleanly_on_a_signal_and_on_a_closed_pipe() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let mut watch = Process::start(fabrictop().args(SMALL).args(["watch", "--json"]));
        watch.wait_for("\"ready\"");
        watch.signal(signal);
        watch.wait().success();
    }
    let mut watch = fabrictop().args(SMALL).arg("watch").stdout(Stdio::piped()).spawn().expect("it starts");
    let first = BufReader::new(watch.stdout.take().expect("it is piped")).lines().next();
    assert!(first.is_some_and(|line| line.is_ok_and(|line| line.contains("ready"))));
    wait_until("watch ends", || watch.try_wait().is_ok_and(|status| status.is_some()));
    assert!(watch.wait().expect("it has ended").success());
}

#[test]
fn a_followed_log_gives_each_notice_once_and_no_key() {
    let log = tempfile::NamedTempFile::new().expect("a temporary file");
    let mut watch = Process::start(fabrictop().args(SMALL).args(["watch", "--sm-log"]).arg(log.path()));
    watch.wait_for("ready");
    let lines = [
        "log_trap_info: Received Generic Notice type:1 num:128 (Link state change) Producer:2 (Switch) from LID:1 TID:0x2a",
        "log_notice: Reporting Urgent Notice \"Link state change\" from switch LID 1, GUID 0x0002c90300100800",
        "log_notice: Reporting Security Notice \"Bad M_Key\" from LID 1, GUID 0x1, Method 0x1, Attribute 0x15, AttrMod 0x1, M_Key 0xfeedface",
        "umad_receiver: ERR 5431: ibwarn: something else",
        "perfmgr_log_errors: ERR 5431: SymbolErrorCounter : 7 : node \"old\" (NodeGUID: 0x77) : port 3",
        "log_trap_info: Received Generic Notice type:1 num:129 (Local Link integrity threshold reached) Producer:2 (Switch) from LID:1 Port 7 TID:0x2b",
    ];
    let text = lines.map(|line| format!("Mar 04 09:15:02 120344 [5A1B2700] 0x01 -> {line}\n")).concat();
    std::fs::write(log.path(), text).expect("it is written");
    watch.wait_for("integrity threshold reached: leaf001/7");
    let told = watch.wait_for("ERR 4C31");
    let counts = ["Link state change: leaf001", "Bad M_Key", "ERR 4C31: SymbolErrorCounter : 7", "feedface", "5431"]
        .map(|words| told.matches(words).count());
    assert_eq!(counts, [1, 1, 1, 0, 0], "{told}");
}

#[test]
fn what_cannot_work_names_its_cause() {
    assert_fails(&on_small(&[]), 3, "fabrictop check");
    assert_fails(&on_small(&["watch", "--sm-log", "/nonexistent/opensm.log"]), 2, "/nonexistent/opensm.log");
    assert_fails(&on_small(&["snapshot", "--nodes", "gpu[1-2]"]), 2, "gpu[1-2]");
    assert_fails(&on_small(&["snapshot", "--record", "x.db"]), 2, "--record");
    let mistyped = on_small(&["snapshot", "-y", "0xfeedfacez"]);
    assert_fails(&mistyped, 2, "-y");
    assert!(!mistyped.stderr.contains("feedface"));
}

#[test]
fn decode_trap_takes_decimal_and_hex() {
    let decode = |number| run(fabrictop().args(["decode", "trap", number]));
    assert!(decode("0x80").success().starts_with("Trap 128: Link state change\nMeaning:"));
    assert!(decode("7").success().starts_with("Trap 7: Unknown"));
    assert_fails(&decode("65536"), 2, "0 to 65535");
}

#[test]
fn a_host_is_found_by_its_full_name_wherever_its_short_name_is() {
    let rig = crate::rig::Rig::new();
    let links = |nodes: &str| rig.run(&format!("links --nodes {nodes}")).gives(0).stdout.lines().count();
    assert_eq!(links("GPU[01-02].cluster.example.com"), links("gpu[01-02]"));
    rig.run("check --nodes gpu01.example.com,gpu99.example.com").gives(3).says("not on the fabric: gpu99.example.com;");
    rig.run("path gpu01.example.com gpu02.example.com").gives(0);
    rig.run("reset 'gpu01.example.com mlx5_2' 1 --yes").gives(0);
}
