//! Findings and verdicts on ibsim with the real OpenSM.

use std::{fs, thread, time::Duration};

use serde_json::Value;

use crate::support::{Finished, Lab, Process, Wiring, run};

const SYMBOL_ERRORS: &str = "PortCounters.SymbolErrorCounter";

/// Runs the binary while `step` is called with a count that rises, until the binary ends.
fn during(lab: &mut Lab, arguments: &str, mut step: impl FnMut(&mut Lab, u64)) -> Finished {
    let mut process = Process::start(lab.fabrictop().args(["--interval", "300ms"]).args(arguments.split(' ')));
    for count in 1..2000 {
        if !process.is_running() {
            break;
        }
        step(lab, count);
        thread::sleep(Duration::from_millis(50));
    }
    process.wait()
}

/// The kind of each finding in a snapshot document, and its first end.
fn findings(lab: &Lab, document: &str, names: &[&str]) -> Vec<String> {
    let document: Value = serde_json::from_str(document).unwrap();
    let brief = |finding: &Value| {
        let end = &finding["ends"][0];
        let name = names.iter().find(|name| end["guid"] == format!("{:#018x}", lab.wiring.guid(name)));
        format!("{} {}/{}", finding["kind"].as_str().unwrap(), name.unwrap_or(&"another"), end["port"])
    };
    document["findings"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn only_the_link_whose_own_errors_rise_is_blamed() {
    let mut lab = Lab::small();
    lab.set_counter("leaf0", 3, SYMBOL_ERRORS, 60000);
    let mut rise = |lab: &mut Lab, count| {
        lab.set_counter("leaf1", 2, SYMBOL_ERRORS, 30 * count);
        lab.set_counter("spine0", 2, "PortCounters.PortRcvRemotePhysicalErrors", 32 * count);
    };
    let document = during(&mut lab, "snapshot --sweeps 4", &mut rise).success();
    assert_eq!(findings(&lab, &document, &["leaf0", "leaf1"]), ["bad-link leaf1/2", "old-errors leaf0/3"]);

    for (nodes, status) in [("node[3-4]", 1), ("node[0-3],node5", 0)] {
        rise(&mut lab, 0);
        let check = during(&mut lab, &format!("check --no-memory --sweeps 4 --nodes {nodes}"), &mut rise);
        assert_eq!((check.status.code(), check.stdout.contains("bad-link")), (Some(status), status == 1), "{check:?}");
    }
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_narrow_link_and_a_slow_one_are_both_degraded() {
    let wiring = Wiring::small().adapter("narrow", 1).cable(("narrow", 1), ("leaf0", 4), "1xHDR");
    let lab = Lab::start(wiring.adapter("slow", 1).cable(("slow", 1), ("leaf1", 4), "4xFDR"));
    let document = run(lab.fabrictop().args(["snapshot", "--sweeps", "1"])).success();
    assert_eq!(findings(&lab, &document, &["leaf0", "leaf1"]), ["degraded leaf0/4", "degraded leaf1/4"]);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_cable_moved_after_a_baseline_of_either_kind_is_moved() {
    let mut lab = Lab::small();
    fs::write(lab.folder().join("before.json"), run(lab.fabrictop().args(["snapshot", "--sweeps", "1"])).success())
        .unwrap();
    fs::write(lab.folder().join("before.topo"), run(&mut lab.command("ibnetdiscover")).success()).unwrap();
    let compare = |lab: &Lab, file| {
        findings(
            lab,
            &run(lab.fabrictop().args(["snapshot", "--sweeps", "1", "--baseline", file])).success(),
            &["node5"],
        )
    };
    assert!(compare(&lab, "before.json").is_empty() && compare(&lab, "before.topo").is_empty());
    lab.stop_sm();
    lab.unplug("node5", 1);
    lab.console(&format!("Link \"{}\"[1] \"{}\"[5]", lab.wiring.id("node5"), lab.wiring.id("leaf0")));
    lab.start_sm();
    assert_eq!([compare(&lab, "before.json"), compare(&lab, "before.topo")], [["moved node5/1"]; 2]);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn check_is_3_for_what_it_cannot_read_unless_it_finds_something() {
    let mut lab = Lab::small();
    let check = |lab: &Lab| run(lab.fabrictop().args(["check", "--no-memory", "--interval", "100ms"]));
    assert!(check(&lab).success().ends_with("No findings.\n"));
    lab.console(&format!("Error \"{}\"[1] 100 18", lab.wiring.id("node4")));
    let partial = check(&lab);
    assert!(partial.status.code() == Some(3) && partial.stderr.contains("node4"), "{partial:?}");
    lab.set_counter("leaf0", 3, SYMBOL_ERRORS, 65535);
    let found = check(&lab);
    assert!(found.status.code() == Some(1) && found.stdout.contains("WARNING saturated"), "{found:?}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_silent_switch_is_not_counted_as_checked() {
    let mut lab = Lab::small();
    lab.console(&format!("Error \"{}\"[0] 100 18", lab.wiring.id("leaf1")));
    let check = run(lab.fabrictop().args(["check", "--interval", "100ms"]));
    let ports = check.stdout.split("no answer for ").nth(1).unwrap().lines().next().unwrap();
    assert!(check.stdout.contains(&format!("Not checked: {ports} gave no counters")), "{check:?}");
    assert!(check.stdout.contains(" on 2 switches and "), "{check:?}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_named_host_that_may_be_behind_a_silent_link_is_not_passed() {
    let mut lab = Lab::small();
    lab.console(&format!("Error \"{}\"[1] 100", lab.wiring.id("node4")));
    let check = |nodes| run(lab.fabrictop().args(["check", "--interval", "100ms", "--nodes", nodes]));
    check("node3").success();
    let partial = check("node[3-4]");
    assert!(partial.status.code() == Some(3) && partial.stderr.contains("leaf1/2"), "{partial:?}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_fabric_that_never_had_a_subnet_manager_is_one_finding() {
    let check = run(Lab::without_sm(Wiring::small()).fabrictop().args(["check", "--interval", "100ms"]));
    assert!(
        check.stdout.starts_with("CRITICAL no-sm") && check.stdout.ends_with("Findings: 1 critical.\n"),
        "{check:?}"
    );
    assert_eq!(check.status.code(), Some(3), "{check:?}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn verify_gives_each_of_its_verdicts() {
    let mut lab = Lab::small();
    let idle = during(&mut lab, "verify leaf1 2 --for 1s", |_, _| {});
    let busy = during(&mut lab, "verify leaf1 2 --for 2s", |lab, count| {
        lab.set_counter("leaf1", 2, "PortCountersExtended.PortXmitData", count * 50_000_000);
    });
    let bad = during(&mut lab, "verify leaf1 2 --for 30m", |lab, count| {
        lab.set_counter("node4", 1, SYMBOL_ERRORS, 5 * count)
    });
    for (watch, verdict, status) in [(idle, "INCONCLUSIVE:", 3), (busy, "PASS:", 0), (bad, "FAIL:", 1)] {
        assert!(watch.stdout.starts_with(verdict) && watch.status.code() == Some(status), "{watch:?}");
    }
}
