//! `--on-finding` and the filters of `watch`, through the binary.

use std::{fs, path::Path};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{Lab, Process, Wiring, eventually, fabrictop, run, wait_until};

const HOSTILE: &str = "$(touch a);`touch b`'|touch c";
const SYMBOL_ERRORS: &str = "PortCounters.SymbolErrorCounter";

pub fn lines_of(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The lines that the command has been given, once there are so many.
#[track_caller]
pub fn pages(file: &Path, count: usize) -> Vec<Value> {
    let read = || lines_of(&fs::read_to_string(file).unwrap_or_default());
    eventually(|| Some(read()).filter(|pages| pages.len() >= count)).unwrap_or_else(|| panic!("{:#?}", read()))
}

fn stop(process: Process) -> String {
    process.signal(Signal::SIGTERM);
    process.wait().success()
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_hook_runs_once_for_each_change_even_across_a_restart_and_no_name_reaches_the_shell() {
    let mut lab = Lab::start(Wiring::small().host(HOSTILE, ("leaf1", 4)));
    let file = lab.folder().join("pages");
    let start = |lab: &Lab| {
        let arguments = ["watch", "--json", "--interval", "200ms", "--on-finding", "cat >>pages"];
        let mut watch = Process::start(lab.fabrictop().args(arguments));
        watch.wait_for("\"ready\"");
        watch
    };
    let watch = start(&lab);
    lab.set_counter(HOSTILE, 1, SYMBOL_ERRORS, 20);
    pages(&file, 1);
    lab.set_counter(HOSTILE, 1, SYMBOL_ERRORS, 500);
    let [opened, worsened] = <[Value; 2]>::try_from(pages(&file, 2)).unwrap();
    let news = |page: &Value| json!([page["kind"], page["finding"], page["open"], page["was"], page["severity"]]);
    assert_eq!(news(&opened), json!(["finding", "bad-link", true, null, "warning"]));
    assert_eq!(news(&worsened), json!(["changed", "bad-link", true, "warning", "critical"]));
    assert_eq!(opened["id"], worsened["id"]);
    let ends = worsened["ends"].as_array().unwrap().iter().map(|end| json!([end["node"], end["port"]]));
    assert_eq!(ends.collect::<Vec<_>>(), [json!([format!("{HOSTILE} mlx5_0"), 1]), json!(["leaf1", 4])]);
    assert!(worsened["evidence"][0].as_str().unwrap().starts_with("SymbolErrorCounter +500"), "{worsened}");
    assert!(worsened["advice"].as_str().unwrap().starts_with("Reseat"), "{worsened}");

    lab.unplug("node5", 1);
    assert_eq!(news(&pages(&file, 3)[2]), json!(["finding", "link-down", true, null, "warning"]));
    let printed = lines_of(&stop(watch));
    let changed = printed.iter().find(|event| event["kind"] == "changed").unwrap();
    assert_eq!(json!([changed["id"], changed["finding"], changed["open"]]), json!([opened["id"], "bad-link", true]));

    // Both are still open after the restart, and the one that then ends is told as closed.
    let mut watch = start(&lab);
    watch.wait_for("link-down opened");
    lab.replug("node5", 1);
    assert_eq!(news(&pages(&file, 4)[3]), json!(["finding", "link-down", false, "warning", "info"]));
    stop(watch);
    assert_eq!(pages(&file, 4).len(), 4);
    assert!(["a", "b", "c"].iter().all(|name| !lab.folder().join(name).exists()));
}

#[test]
fn a_host_of_the_scope_that_only_the_baseline_has_is_told_of() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("now"), Wiring::small().text()).unwrap();
    fs::write(folder.path().join("before"), Wiring::small().host("gone", ("leaf1", 4)).text()).unwrap();
    let arguments =
        "watch --simulate now --baseline before --nodes gone,node1 --interval 200ms --on-finding cat>>pages";
    let mut watch = Process::start(fabrictop().args(arguments.split(' ')).current_dir(folder.path()));
    watch.wait_for("missing opened: gone");
    assert_eq!(pages(&folder.path().join("pages"), 1)[0]["finding"], "missing");
}

#[test]
fn a_missing_command_is_reported_without_its_arguments() {
    let arguments = ["serve", "--demo", "--listen", "127.0.0.1:0", "--on-finding", "no-such-pager --token secret"];
    let serve = Process::start(fabrictop().args(arguments));
    wait_until("it is reported", || serve.stderr().contains("Not delivered: "));
    let stderr = serve.stderr();
    assert!(stderr.contains("--on-finding failed (exit status: 127: ") && !stderr.contains("secret"), "{stderr}");
}

#[test]
fn a_command_that_never_ends_holds_up_neither_events_nor_the_exit() {
    let folder = tempfile::tempdir().unwrap();
    let stuck = "touch began; while [ -e began ]; do sleep 0.1; done";
    let arguments = ["watch", "--demo", "--interval", "200ms", "--on-finding", stuck];
    let mut watch = Process::start(fabrictop().args(arguments).current_dir(folder.path()));
    wait_until("it has begun", || folder.path().join("began").exists());
    let so_far = watch.stdout().len();
    watch.wait_until("more events", |output| output[so_far..].contains("ERR 4C"));
    assert!(!stop(watch).contains("--on-finding"));
}

#[test]
fn a_command_that_ends_by_itself_refuses_a_hook() {
    let finished = run(fabrictop().args(["check", "--demo", "--on-finding", "cat"]));
    assert!(
        finished.status.code() == Some(2) && finished.stderr.contains("It applies to the dashboard, watch, serve"),
        "{finished:?}"
    );
}

#[test]
fn watch_prints_only_the_kinds_and_severities_that_were_asked_for() {
    let demo = ["watch", "--demo", "--json", "--interval", "200ms"];
    for (filter, field, allowed) in [
        ("--kinds=finding,ready", "kind", ["finding", "ready"]),
        ("--min-severity=warning", "severity", ["warning", "critical"]),
    ] {
        let mut watch = Process::start(fabrictop().args(demo).arg(filter));
        let events = lines_of(&watch.wait_for("\"bad-link\""));
        assert!(events.iter().all(|event| allowed.iter().any(|&it| event[field] == it)), "{events:#?}");
    }
    let misspelt = run(fabrictop().args(demo).arg("--kinds=findings"));
    assert!(misspelt.status.code() == Some(2) && misspelt.stderr.contains("link-down"), "{misspelt:?}");
}
