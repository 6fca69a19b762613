//! `check` and `verify` as a user runs them, on simulated fabrics.

use std::fs;

use nix::sys::signal::Signal;

use crate::support::{Process, fabrictop, run, wait_until};

const TREE: [&str; 4] = ["--simulate", "fat-tree:64", "--interval", "100ms"];

#[test]
fn check_says_what_it_looked_at() {
    let report = run(fabrictop().args(TREE).args(["check", "--sweeps", "3"])).success();
    for phrase in ["Checked 256 ports on 3 switches and 64 adapters", "in 3 sweeps", "No findings.\n"] {
        assert!(report.contains(phrase), "{phrase}: {report}");
    }
    let once = run(fabrictop().args(TREE).args(["check", "--sweeps", "1"])).success();
    assert!(once.contains("no rise could be seen"), "{once}");
}

#[test]
fn check_reports_names_that_match_nothing() {
    let partial = run(fabrictop().args(TREE).args(["check", "--nodes", "host[0063-0066]"]));
    assert_eq!(partial.status.code(), Some(3));
    let report = partial.stdout;
    assert!(report.contains("Checked 68 ports") && report.contains("not on the fabric: host[0065-0066]"), "{report}");
    let none = run(fabrictop().args(TREE).args(["check", "--nodes", "gpu[1-2]"]));
    assert!(none.status.code() == Some(2) && none.stderr.contains("gpu[1-2]"), "{none:?}");
}

#[test]
fn check_honours_a_mute_and_refuses_a_misspelt_threshold() {
    let folder = tempfile::tempdir().unwrap();
    let [baseline, config, mutes] = ["baseline.json", "config.toml", "mutes.toml"].map(|name| folder.path().join(name));
    fs::write(&baseline, run(fabrictop().args(TREE).arg("snapshot")).success().replace("\"NDR\"", "\"XDR\"")).unwrap();
    fs::write(&config, format!("mutes = {mutes:?}\n")).unwrap();
    let check =
        || run(fabrictop().args(TREE).arg("check").arg("--baseline").arg(&baseline).arg("--config").arg(&config));
    let found = check();
    assert!(found.status.code() == Some(1) && found.stdout.contains("WARNING degraded"), "{found:?}");

    let ids = found.stdout.lines().filter_map(|line| line.trim().strip_prefix("Id: "));
    let entry =
        |id| format!("[[mute]]\nid = '{id}'\nreason = 'planned'\nuser = 'ops'\nsince = '2026-01-01T00:00:00Z'\n");
    fs::write(&mutes, format!("format = 1\n{}", ids.map(entry).collect::<String>())).unwrap();
    let report = check().success();
    assert!(report.contains("By ops for good: planned") && report.ends_with("Findings: 3 muted.\n"), "{report}");

    fs::write(&config, "[thresholds]\nSymbolError = { warning = '1/1h' }\n").unwrap();
    let refused = check();
    assert!(refused.status.code() == Some(2) && refused.stderr.contains("mean SymbolErrorCounter?"), "{refused:?}");
}

#[test]
fn an_interrupted_verify_gives_the_verdict_so_far() {
    let watch = Process::start(fabrictop().args(TREE).args(["verify", "leaf001", "33", "--for", "30m"]));
    wait_until("it shows progress", || watch.stderr().contains("So far: Clean"));
    watch.signal(Signal::SIGINT);
    let report = watch.wait().success();
    assert!(report.starts_with("PASS: leaf001/33") && report.contains(" of 30m"), "{report}");
}
