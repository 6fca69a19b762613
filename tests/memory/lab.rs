//! The commands, on ibsim with the real OpenSM.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::{Finished, Lab, Process, Pty, run, wait_until};

const SYMBOL_ERRORS: &str = "PortCounters.SymbolErrorCounter";

/// The binary, with a state folder that lasts from run to run, on a host whose service has `service` as its folder.
fn as_user(lab: &Lab, user: &str, arguments: &str) -> Command {
    let mut command = lab.fabrictop();
    command.env("XDG_STATE_HOME", lab.folder().join(user)).env("FABRICTOP_SERVICE_DIR", service_folder(lab));
    if ["check", "serve", "snapshot", "--"].iter().any(|sweeping| arguments.starts_with(sweeping)) {
        command.args(["--interval", "200ms"]);
    }
    command.args(arguments.split(' '));
    command
}

fn service_folder(lab: &Lab) -> PathBuf {
    lab.folder().join("service/fabrictop")
}

#[track_caller]
fn expect(lab: &Lab, arguments: &str, status: i32, words: &str) -> Finished {
    let finished = run(&mut as_user(lab, "ops", arguments));
    let says = finished.stdout.contains(words) || finished.stderr.contains(words);
    assert!(finished.status.code() == Some(status) && says, "{arguments}: {finished:?}");
    finished
}

fn id_of(report: &str, kind: &str) -> String {
    let line = report.lines().find(|line| line.contains(&format!("Id: {kind}:")));
    line.unwrap_or_else(|| panic!("{report}")).trim().to_owned()
}

fn recorded_findings(lab: &Lab, recording: &Path) -> Vec<Value> {
    let document = run(lab.fabrictop().args(["replay", "--json"]).arg(recording)).stdout;
    serde_json::from_str::<Value>(&document)
        .ok()
        .and_then(|all| all["findings"].as_array().cloned())
        .unwrap_or_default()
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn errors_between_two_checks_are_found_and_a_repair_lasts_until_a_relapse() {
    let mut lab = Lab::small();
    expect(&lab, "incidents", 2, "no recording or memory");
    expect(&lab, "check", 0, "No findings");
    lab.set_counter("leaf1", 2, SYMBOL_ERRORS, 30000);
    expect(&lab, "check --no-memory", 0, "");
    expect(&lab, "snapshot --sweeps 1", 0, "");
    let found = expect(&lab, "check", 1, "Continues from the last run");
    let id = id_of(&found.stdout, "bad-link");
    let mut dashboard = Pty::start(&as_user(&lab, "ops", "--read-only"), 120, 30);
    dashboard.wait_for("bad-link");
    dashboard.keys("q");
    assert!(dashboard.wait().success());

    expect(&lab, &format!("mute {} --for 2h", id.to_uppercase()), 0, "Muted for 2h");
    expect(&lab, "mute flapping:0x1/1", 0, "matches no finding");
    expect(&lab, "mute leaf1", 2, "matches no finding");
    assert!(expect(&lab, "check", 0, "muted bad-link").stdout.contains("flapping:0x1/1"));
    expect(&lab, &format!("mute --remove {id}"), 0, "No longer muted");
    expect(&lab, &format!("mute --remove {id}"), 2, "matches no mute");

    lab.set_counter("leaf1", 2, SYMBOL_ERRORS, 40000);
    expect(&lab, "repaired leaf1/2", 0, "is marked as repaired");
    expect(&lab, "mute --list", 0, "Repaired by");
    expect(&lab, "check", 0, "");
    lab.set_counter("leaf1", 2, SYMBOL_ERRORS, 45000);
    assert_eq!(id_of(&expect(&lab, "check", 1, "5,000").stdout, "bad-link"), id);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn an_outage_that_has_ended_is_an_incident() {
    let mut lab = Lab::small();
    expect(&lab, "check", 0, "");
    lab.unplug("node4", 1);
    expect(&lab, "check", 1, "link-down");
    lab.replug("node4", 1);
    wait_until("the link is active", || run(&mut as_user(&lab, "ops", "check")).status.success());
    expect(&lab, "incidents --from yesterday", 0, "WARNING link-down");
    let before = expect(&lab, "incidents --to yesterday", 0, "No incident").stdout;
    assert!(before.ends_with("but not all of that time was recorded.\n"), "{before}");
    expect(&lab, "check", 0, "earlier link-down, ");
    let document: Value = serde_json::from_str(&expect(&lab, "incidents --json", 0, "").stdout).unwrap();
    let outage = document["incidents"].as_array().unwrap().iter().find(|incident| incident["kind"] == "link-down");
    assert!(document["format"] == 1 && outage.unwrap()["closed"].is_string(), "{document}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn the_service_and_its_users_agree_about_a_flapping_link() {
    let mut lab = Lab::small();
    let recording = service_folder(&lab).join("fabric.rec");
    fs::create_dir_all(service_folder(&lab)).unwrap();
    let serve = format!("serve --listen 127.0.0.1:0 --record {}", recording.display());
    let service = Process::start(&mut as_user(&lab, "service", &serve));
    wait_until("a first frame", || run(lab.fabrictop().args(["replay", "--json"]).arg(&recording)).status.success());
    let shared = service_folder(&lab).join("shared");
    assert_eq!(shared.metadata().unwrap().permissions().mode() & 0o777, 0o770);
    lab.set_counter("leaf0", 1, "PortCounters.LinkDownedCounter", 20);
    wait_until("a finding", || !recorded_findings(&lab, &recording).is_empty());
    let finding = recorded_findings(&lab, &recording).remove(0);
    assert_eq!(finding["kind"], "flapping");
    let id = finding["id"].as_str().unwrap();
    expect(&lab, &format!("check --resume {}", recording.display()), 1, id);
    let newcomer = run(&mut as_user(&lab, "newcomer", "check"));
    assert!(newcomer.stdout.contains(id) && newcomer.stdout.contains("fabric.rec"), "{newcomer:?}");
    expect(&lab, "check --resume /dev/null", 2, "/dev/null");

    service.signal(Signal::SIGKILL);
    service.wait();
    let _service = Process::start(&mut as_user(&lab, "service", &serve));
    let mut follower = Pty::start(&as_user(&lab, "ops", &format!("replay {}", recording.display())), 120, 30);
    follower.wait_for("FOLLOWING");
    follower.keys("mon order\r");
    wait_until("the service to mute it", || recorded_findings(&lab, &recording)[0]["mute"]["reason"] == "on order");
    assert_eq!(recorded_findings(&lab, &recording)[0]["first_seen"], finding["first_seen"]);
    expect(&lab, "repaired leaf0/1", 0, "shared/mutes.toml");
    wait_until("the service to close it", || recorded_findings(&lab, &recording).iter().all(|open| open["id"] != id));
    expect(&lab, &format!("incidents {}", recording.display()), 0, "CRITICAL flapping");
    expect(&lab, &format!("incidents {} --from yesterday", recording.display()), 0, "Not recorded: ");
}
