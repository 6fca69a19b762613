//! `check --local`, and what every `check` can print for a script, through the binary.

use std::sync::{Arc, Mutex};

use fabrictop::wire::mad::Class;
use serde_json::{Value, json};

use crate::support::{Fate, Lab, Wiring, fabrictop, run};

const SYMBOL_ERRORS: &str = "PortCounters.SymbolErrorCounter";
const DROPS: &str = "PortCounters.LinkDownedCounter";
const HOP_COUNT: usize = 7;

/// We are `node1`, on `leaf0/2`.
#[track_caller]
fn check(lab: &Lab, flags: &[&str], status: i32) -> String {
    let finished = run(lab.fabrictop().args(["check", "--local"]).args(flags));
    assert!(finished.status.code() == Some(status) && finished.stderr.is_empty(), "{finished:?}");
    finished.stdout
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} in {text}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn only_a_wrong_count_a_wrong_rate_or_errors_on_our_own_cable_give_status_1() {
    let mut lab = Lab::small();
    let healthy = check(&lab, &["--expect-ports", "1", "--expect-rate", "4xHDR"], 0);
    assert_holds(&healthy, &["↔ leaf0/2: active at 4xHDR", "1 at both ends", "no earlier run", "No findings."]);
    assert_holds(
        &check(&lab, &["--brief", "--expect-ports", "2"], 1),
        &["missing: ", "1 active InfiniBand port, not 2"],
    );
    assert_holds(&check(&lab, &["--brief", "--expect-rate", "4xNDR"], 1), &["degraded: ", "runs at 4xHDR, not 4xNDR"]);

    // A bad uplink, a bad neighbour, congestion, and no SM.
    lab.set_counter("leaf0", 7, SYMBOL_ERRORS, 5000);
    lab.set_counter("leaf0", 7, DROPS, 9);
    lab.set_counter("leaf0", 3, SYMBOL_ERRORS, 5000);
    lab.set_counter("leaf0", 2, "PortCounters.PortXmitDiscards", 5000);
    lab.stop_sm();
    assert!(check(&lab, &["--brief"], 0).starts_with("ok: "));

    lab.set_counter("leaf0", 2, SYMBOL_ERRORS, 500);
    let document: Value = serde_json::from_str(&check(&lab, &["--json"], 1)).unwrap();
    let [finding] = &document["findings"].as_array().unwrap()[..] else { panic!("{document}") };
    assert_eq!(json!([document["format"], document["status"], finding["kind"]]), json!([1, 1, "bad-link"]));
    let ends = [("leaf0", 2), ("node1", 1)];
    let ends = ends.map(|(node, port)| json!({"guid": format!("{:#018x}", lab.wiring.guid(node)), "port": port}));
    assert_eq!(finding["ends"], json!(ends));
    check(&lab, &["--no-memory"], 0);
    run(lab.fabrictop().args(["mute", finding["id"].as_str().unwrap()])).success();
    check(&lab, &[], 0);

    lab.set_counter("node1", 1, DROPS, 4);
    assert_holds(&check(&lab, &["--brief"], 1), &["flapping: ", "<-> leaf0/2: went down 4 times"]);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn it_asks_little_and_only_of_its_own_link_and_a_silent_far_end_is_no_fault() {
    let mut lab = Lab::start(Wiring::small().made_by_nvidia());
    // These make it read details too.
    for (node, port) in [("leaf0", 2), ("node1", 1)] {
        for counter in [SYMBOL_ERRORS, "PortCounters.PortRcvErrors", "PortCounters.PortXmitDiscards"] {
            lab.set_counter(node, port, counter, 3);
        }
    }
    let sent = Arc::new(Mutex::new(Vec::new()));
    let log = sent.clone();
    lab.relay().on_query(move |query| {
        log.lock().unwrap().push((query.view().class(), query.destination(), query.mad[HOP_COUNT]));
        Fate::Forward
    });
    check(&lab, &[], 0);
    let sent = sent.lock().unwrap().clone();
    let own_lids = ["leaf0", "node1"].map(|node| lab.wiring.lid(node));
    let is_of_own_link = |&(class, lid, hops): &(Class, u16, u8)| match class {
        Class::DIRECTED => hops <= 1,
        Class::PMA | Class::LID_ROUTED => own_lids.contains(&lid),
        _ => false,
    };
    assert!((10..=30).contains(&sent.len()) && sent.iter().all(is_of_own_link), "{sent:?}");

    // As a switch with an M_Key does.
    lab.relay().on_query(|query| match query.view().class() {
        Class::DIRECTED if query.mad[HOP_COUNT] > 0 => Fate::TimeOut,
        _ => Fate::Forward,
    });
    assert_holds(&check(&lab, &["-t", "50"], 0), &["0 at both ends", "Only our end of ibsim0/1", "M_Key"]);
    lab.set_counter("node1", 1, SYMBOL_ERRORS, 503);
    assert_holds(&check(&lab, &["--brief"], 1), &["bad-link: ", "500 symbol errors"]);

    // As our own adapter does with one. ibsim's sysfs has no counters, and the last run's finding is left aside.
    lab.relay().on_query(|_| Fate::TimeOut);
    assert_holds(
        &check(&lab, &["--no-memory"], 3),
        &["M_Key", "no counters at either end", "The counters of ibsim0/1 could not be read."],
    );
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_link_that_is_slower_than_its_ends_allow_needs_no_expected_rate() {
    let hosts = Wiring::default().switch("leaf0", 8).host("node0", ("leaf0", 1));
    let lab = Lab::start(hosts.adapter("node1", 2).cable(("node1", 1), ("leaf0", 2), "1xHDR"));
    assert_holds(&check(&lab, &["--brief"], 1), &["degraded: ", "runs at 1xHDR, not 4xHDR"]);
    check(&lab, &["--fail-on", "critical"], 0);
    check(&lab, &["--expect-rate", "1xHDR"], 0);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_host_with_no_active_port_is_not_passed() {
    let lab = Lab::without_sm(Wiring::small());
    assert_holds(&check(&lab, &["--brief"], 3), &["not checked: no port of this host is active"]);
}

#[test]
fn any_check_gives_one_line_or_one_document_and_fails_on_what_it_is_told() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("now"), Wiring::small().text()).unwrap();
    std::fs::write(folder.path().join("before"), Wiring::small().host("gone", ("leaf1", 4)).text()).unwrap();
    let check = |flags: &str| {
        let pace = if flags.contains("--local") { "" } else { "--interval 0" };
        let arguments = ["check --simulate now", pace, flags].into_iter().flat_map(str::split_whitespace);
        let finished = run(fabrictop().args(arguments).current_dir(folder.path()));
        (finished.status.code().unwrap(), finished.stdout)
    };
    let (status, reason) = check("--brief --baseline before");
    assert!(status == 1 && reason.starts_with("missing: ") && reason.lines().count() == 1, "{reason}");
    let tolerated = check("--brief --baseline before --fail-on critical");
    let notes = "This is a first look, so what rose before it cannot be dated.";
    assert_eq!(tolerated, (0, format!("ok: SIMULATED. Findings: 1 warning. {notes}\n")));
    let (status, gap) = check("--brief --switches-only --all-subnets");
    assert!(status == 3 && gap.starts_with("not checked: 6 ports went unpolled"), "{gap}");
    let (status, text) = check("--json --baseline before");
    let document: Value = serde_json::from_str(&text).unwrap();
    let fields =
        json!([document["status"], document["device"], document["findings"][0]["kind"], document["incidents"]]);
    assert_eq!((status, fields), (1, json!([1, "sim0/1", "missing", []])));
    let first_run = "There is no earlier run to compare with, so no rise of errors could be seen.";
    assert_eq!(check("--local --brief"), (0, format!("ok: SIMULATED. No findings. {first_run}\n")));
    for misuse in ["--expect-ports=8", "--local --expect-rate=fast", "--local --nodes=node1", "--json --brief"] {
        assert_eq!(check(misuse), (2, String::new()), "{misuse}");
    }
}
