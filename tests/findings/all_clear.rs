//! Faults under ibsim that must not end in an all-clear, and harmless events that must blame nothing.

use std::fs;

use fabrictop::wire::{mad::Class, pma, smp};

use crate::support::{Fate, Finished, Lab, Process, Wiring, run};

const SYMBOL_ERRORS: &str = "PortCounters.SymbolErrorCounter";

fn check(lab: &Lab, arguments: &[&str]) -> Finished {
    run(lab.fabrictop().args(["check", "--interval", "100ms"]).args(arguments))
}

fn watch(lab: &Lab) -> Process {
    let mut watch = Process::start(lab.fabrictop().args(["watch", "--interval", "200ms"]));
    watch.wait_for("Watching");
    watch
}

/// Everything that `watch` has printed by the end of a few more sweeps.
fn after_some_sweeps(lab: &mut Lab, watch: &mut Process) -> String {
    for (rise, total) in [(71, 71), (72, 143), (73, 216)] {
        lab.set_counter("leaf0", 1, "PortCounters.VL15Dropped", total);
        watch.wait_for(&format!("VL15Dropped : {rise} :"));
    }
    watch.stdout()
}

fn save_baseline(lab: &Lab, arguments: &[&str]) -> Finished {
    let snapshot = run(lab.fabrictop().args(["snapshot", "--sweeps", "1"]).args(arguments));
    fs::write(lab.folder().join("before.json"), &snapshot.stdout).unwrap();
    snapshot
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_drop_does_not_close_a_bad_link() {
    let mut lab = Lab::small();
    let mut watch = watch(&lab);
    lab.set_counter("leaf1", 2, SYMBOL_ERRORS, 20000);
    watch.wait_for("bad-link opened");
    lab.unplug("leaf1", 2);
    watch.wait_for("Link down");
    lab.replug("leaf1", 2);
    watch.wait_for("Link up");
    let events = after_some_sweeps(&mut lab, &mut watch);
    assert!(!events.contains("bad-link closed"), "{events}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn the_errors_of_a_hosts_restart_blame_no_cable() {
    let mut lab = Lab::small();
    lab.set_counter("node4", 1, "PortCountersExtended.PortXmitData", 50_000_000);
    let mut watch = watch(&lab);
    lab.unplug("leaf1", 2);
    lab.set_counter("leaf1", 2, SYMBOL_ERRORS, 900);
    lab.set_counter("leaf1", 2, "PortCounters.PortXmitDiscards", 5000);
    lab.set_counter("node4", 1, "PortCountersExtended.PortXmitData", 0);
    watch.wait_for("Link down");
    lab.replug("leaf1", 2);
    watch.wait_for("Link up");
    let events = after_some_sweeps(&mut lab, &mut watch);
    // A sweep can read the host just before it goes and the switch just after, so a finding may open until it is back.
    let open =
        |kind| events.matches(&format!("{kind} opened")).count() - events.matches(&format!("{kind} closed")).count();
    assert!(events.contains("its node restarted") && open("bad-link") == 0 && open("discards") == 0, "{events}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_baseline_vouches_only_for_what_it_saw() {
    let mut lab = Lab::small();
    let baseline = ["--baseline", "before.json"];
    assert_eq!(save_baseline(&lab, &[]).stderr, "");
    lab.set_counter("leaf1", 7, SYMBOL_ERRORS, 60000);
    lab.set_counter("leaf1", 7, "PortCounters.LinkErrorRecoveryCounter", 200);
    lab.set_counter("leaf1", 7, "PortCounters.LinkDownedCounter", 1);
    let dying = check(&lab, &baseline);
    assert!(dying.status.code() == Some(1) && dying.stdout.contains("60,000 symbol errors"), "{dying:?}");

    save_baseline(&lab, &["--simulate", "fabric.topo"]);
    let report = check(&lab, &baseline).success();
    assert!(report.starts_with("INFO old-errors") && report.contains("taken of a simulated fabric"), "{report}");

    assert!(save_baseline(&lab, &["--nodes", "node0"]).stderr.contains("this snapshot is partial"));
    let report = check(&lab, &baseline).success();
    assert!(report.contains("The baseline is partial") && !report.contains("added"), "{report}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn uplinks_that_are_all_at_one_lane_are_one_finding_and_fail_verify() {
    let mut wiring = Wiring::small();
    for port in [4, 5, 6] {
        wiring = wiring.cable(("leaf0", port), ("spine0", port - 1), "1xHDR");
        wiring = wiring.cable(("leaf1", port), ("spine0", port + 2), "1xHDR");
    }
    let lab = Lab::start(wiring);
    let found = check(&lab, &[]);
    assert!(found.status.code() == Some(1) && found.stdout.ends_with("Findings: 1 warning.\n"), "{found:?}");
    assert!(found.stdout.contains("spine0: 6 links at 1xHDR, not 4xHDR"), "{found:?}");
    assert!(run(lab.fabrictop().args(["verify", "leaf1", "5"])).stdout.starts_with("FAIL"));
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn our_own_silent_leaf_is_one_critical_finding() {
    let mut lab = Lab::small();
    let mut watch = watch(&lab);
    lab.console(&format!("Error \"{}\" 100", lab.wiring.id("leaf0")));
    let events = watch.wait_for("we cannot see past it");
    let findings: Vec<_> = events.lines().filter(|line| line.contains(" opened: ")).collect();
    assert!(matches!(findings[..], [only] if only.contains("critical") && only.contains("leaf0")), "{events}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_named_host_that_only_the_baseline_has_is_missing() {
    let mut lab = Lab::small();
    save_baseline(&lab, &[]);
    lab.unplug("node4", 1);
    let gone = check(&lab, &["--baseline", "before.json", "--nodes", "node4"]);
    assert!(gone.status.code() == Some(1) && gone.stdout.starts_with("WARNING missing: node4"), "{gone:?}");
    assert_eq!(check(&lab, &["--baseline", "before.json", "--nodes", "node44"]).status.code(), Some(2));
}

/// What `verify` says of a link on which FEC fails to correct ever more blocks.
fn verify_with_uncorrectable_blocks(rate: &str) -> String {
    let leaf = Wiring::default().switch("leaf0", 8).host("node0", ("leaf0", 1)).host("node1", ("leaf0", 2));
    let mut lab = Lab::start(leaf.switch("spine0", 8).cable(("leaf0", 7), ("spine0", 1), rate));
    // Each port claims PortInfoExtended and Reed-Solomon counters.
    lab.relay().on_answer(|answer| match (answer.view().class(), answer.view().attribute()) {
        (Class::PMA, pma::CLASS_PORT_INFO) => answer.mad[66] |= 0x40,
        (Class::DIRECTED | Class::LID_ROUTED, smp::PORT_INFO) => {
            answer.mad[86] |= 0x80;
            answer.mad[125] |= 0x02;
        }
        _ => {}
    });
    let mut uncorrectable = 0u32;
    lab.relay().on_query(move |query| {
        match (query.view().class(), query.view().attribute()) {
            // Mode 3 is low-latency Reed-Solomon.
            (Class::LID_ROUTED, smp::PORT_INFO_EXTENDED) => query.mad[67..70].copy_from_slice(&[1, 0, 3]),
            (Class::PMA, pma::EXTENDED_SPEEDS_COUNTERS) => {
                uncorrectable += 1000;
                query.mad[208..212].copy_from_slice(&uncorrectable.to_be_bytes());
            }
            _ => return Fate::Forward,
        }
        Fate::Answer
    });
    run(lab.fabrictop().args(["verify", "leaf0/7", "--for", "3s", "--interval", "200ms"])).stdout
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn uncorrectable_blocks_fail_a_link_on_edr_and_are_only_shown_on_hdr() {
    let [edr, hdr] = ["4xEDR", "4xHDR"].map(verify_with_uncorrectable_blocks);
    assert!(edr.starts_with("FAIL") && edr.contains("FECUncorrectableBlockCounter"), "{edr}");
    assert!(hdr.starts_with("INCONCLUSIVE") && hdr.to_lowercase().contains("uncorrectable"), "{hdr}");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_replaced_adapter_is_one_change_and_one_of_two_lanes_may_be_a_smaller_card() {
    let wiring = Wiring::small().adapter("narrow", 1).cable(("narrow", 1), ("leaf1", 4), "2xHDR");
    let mut lab = Lab::start(wiring);
    // ibsim enables only the width that a link has, which is how a split cable looks. This enables 4x too.
    lab.relay().on_answer(|answer| {
        if answer.view().class().is_smp() && answer.view().attribute() == smp::PORT_INFO {
            answer.mad[93] |= 0x02;
        }
    });
    let earlier = lab.wiring.text().replace(&format!("{:x}", lab.wiring.guid("node4")), "2c90300abcde0");
    fs::write(lab.folder().join("before.topo"), earlier).unwrap();
    let report = check(&lab, &["--baseline", "before.topo"]).stdout;
    assert!(report.contains("adapter replaced") && report.contains("100G or 200G card"), "{report}");
    assert!(!report.contains("missing") && !report.contains("Lanes have failed"), "{report}");
}
