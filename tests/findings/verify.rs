//! One link watched for a verdict, as the dashboard asks for it.

use std::{sync::Arc, time::Duration};

use fabrictop::{
    health::verification::{LinkResult, Verification},
    workers::Request,
};

use crate::rig::{Watching, steps};

/// Begins a minute on `leaf2/3`, which is busy unless `before` says otherwise.
fn begin(before: &str, during: &str) -> Watching {
    let busy = r#"{ fault = "load", port = "leaf2/3", share = 0.5 },"#;
    let mut rig = Watching::small(steps(&format!("{busy}{before}")), "");
    rig.run(3);
    rig.collector.request(Request::Verify(Some((rig.control.port_id("leaf2/3").unwrap(), Duration::from_secs(60)))));
    rig.control.play(steps(during));
    rig
}

fn after(rig: &mut Watching, seconds: u64) -> (Arc<Verification>, String) {
    let verification = rig.run(seconds).verification.clone().unwrap();
    let text = verification.lines().join("\n");
    (verification, text)
}

#[test]
fn a_busy_clean_link_passes_whatever_its_old_totals() {
    let old = r#"{ fault = "set", port = "leaf2/3", counter = "SymbolErrorCounter", value = 9000 }"#;
    let repaired =
        r#"{ at = 9, fault = "add", port = "leaf2/3", counter = "FECCorrectableBlockCounter", amount = 77000000 }"#;
    let mut rig = begin(old, repaired);
    let (halfway, _) = after(&mut rig, 30);
    assert!(!halfway.finished && (halfway.progress() - 0.5).abs() < 0.05);
    let (done, text) = after(&mut rig, 35);
    assert!(done.finished && done.result == LinkResult::Pass, "{text}");
    // About 1.5 TB each way, and 3 / 1.2e13 bits.
    for phrase in
        ["PASS: leaf2/3 (panel 1/2/1) ↔ gpu03", "4xNDR", " TB (", "FECCorrectableBlockCounter +77,0", "e-13 sent"]
    {
        assert!(text.contains(phrase), "{phrase}: {text}");
    }
}

#[test]
fn a_failure_before_any_reading_says_nothing_of_counters() {
    let (_, text) = after(&mut begin(r#"{ fault = "pull", port = "leaf2/3" }"#, ""), 5);
    assert!(text.starts_with("FAIL") && !text.contains("not read"), "{text}");
}

#[test]
fn a_failure_comes_as_soon_as_it_is_certain() {
    for (before, during, reason) in [
        (
            "",
            r#"{ at = 5, fault = "add", port = "gpu03 mlx5_1/1", counter = "SymbolErrorCounter", amount = 2 }"#,
            "rose by 2",
        ),
        (
            "",
            r#"{ at = 5, fault = "add", port = "leaf2/3", counter = "LocalLinkIntegrityErrors", amount = 1 }"#,
            "rose by 1",
        ),
        (
            r#"{ fault = "train", port = "*", speed = "EDR" }"#,
            r#"{ at = 5, fault = "add", port = "leaf2/3", counter = "FECUncorrectableBlockCounter", amount = 9 }"#,
            "rose by 9",
        ),
        ("", r#"{ at = 5, fault = "pull", port = "leaf2/3", seconds = 1 }"#, "went down"),
        (r#"{ fault = "train", port = "leaf2/3", width = "1x" }"#, "", "runs at 1xNDR, not 4xNDR"),
        (r#"{ fault = "pull", port = "leaf2/3" }"#, "", "is down"),
    ] {
        let (verification, text) = after(&mut begin(before, during), 12);
        assert!(verification.finished && text.starts_with("FAIL") && text.contains(reason), "{reason}: {text}");
    }
}

#[test]
fn what_cannot_be_seen_never_passes() {
    let full = r#"{ fault = "agent", node = "gpu03", agent = "mlx5" },
        { fault = "set", port = "gpu03 mlx5_1/1", counter = "SymbolErrorCounter", value = 65535 }"#;
    let old = r#"{ fault = "set", port = "leaf2/3", counter = "SymbolErrorCounter", value = 9 }"#;
    for (before, during, reason) in [
        (
            r#"{ fault = "load", port = "leaf2/3", share = 0 }, { fault = "registers", node = "*", how = "refused" }"#,
            "",
            "idle",
        ),
        (full, "", "fabrictop reset 0x"),
        ("", r#"{ at = 9, fault = "silence", node = "gpu03", to = "counters" }"#, "could not be read"),
        (old, r#"{ at = 9, fault = "clear", port = "leaf2/3" }"#, "were cleared"),
        ("", r#"{ at = 9, fault = "add", port = "leaf2/3", counter = "SymbolErrorCounter", amount = 1 }"#, "a stray"),
    ] {
        let mut rig = begin(before, during);
        assert!(!after(&mut rig, 30).0.finished);
        rig.collector.request(Request::Verify(None));
        let (verification, text) = after(&mut rig, 1);
        assert!(verification.finished && text.starts_with("INCONCLUSIVE") && text.contains(reason), "{reason}: {text}");
    }
}

#[test]
fn the_verdict_does_not_wait_for_sweeps_that_are_far_apart() {
    let burst = r#"{ at = 9, fault = "add", port = "gpu03 mlx5_1/1", counter = "SymbolErrorCounter", amount = 9 }"#;
    for (during, seconds, verdict) in [("", 25, LinkResult::Pass), (burst, 13, LinkResult::Fail)] {
        let mut rig = Watching::small(steps(r#"{ fault = "load", port = "leaf2/3", share = 0.5 }"#), "--max-rate 5");
        let sweeps = rig.run(3).sweep_count;
        let port = rig.control.port_id("leaf2/3").unwrap();
        rig.collector.request(Request::Verify(Some((port, Duration::from_secs(20)))));
        rig.control.play(steps(during));
        let (verification, text) = after(&mut rig, seconds);
        assert!(verification.finished && verification.result == verdict, "{text}");
        assert_eq!(rig.collector.snapshot().sweep_count, sweeps);
    }
}

#[test]
fn a_pass_says_what_else_it_saw() {
    let during = r#"{ at = 9, fault = "add", port = "leaf2/3", counter = "PortXmitDiscards", amount = 30000 },
        { at = 9, fault = "add", port = "leaf2/3", counter = "FECUncorrectableBlockCounter", amount = 90 },
        { at = 9, fault = "pull", port = "leaf3", seconds = 5 }"#;
    let (_, text) = after(&mut begin("", during), 25);
    for phrase in [
        "PASS so far",
        "PortXmitDiscards +30,000 at leaf2/3 is not the cable",
        "FECUncorrectableBlockCounter +90 at leaf2/3 is not the cable",
        "Meanwhile leaf3: switch lost",
    ] {
        assert!(text.contains(phrase), "{phrase}: {text}");
    }
}

#[test]
fn a_link_that_was_out_of_sight_or_is_as_narrow_as_all_others_does_not_pass() {
    let uplinks = (13..=16).map(|port| format!(r#"{{ at = 5, fault = "pull", port = "leaf2/{port}", seconds = 5 }},"#));
    let (_, text) = after(&mut begin("", &uplinks.collect::<String>()), 20);
    assert!(text.starts_with("INCONCLUSIVE") && text.contains("out of sight"), "{text}");
    let (_, text) = after(&mut begin(r#"{ fault = "train", port = "*", width = "1x" }"#, ""), 2);
    assert!(text.starts_with("FAIL") && text.contains("runs at 1xNDR, not 4xNDR"), "{text}");
}
