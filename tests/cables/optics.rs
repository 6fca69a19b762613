//! What hardware really reports: unused lanes, older chips, old bursts and coarse steps.

use fabrictop::{fabric::Topology, sim::Builder};

use crate::rig::Rig;

/// `gpu01` on port 2 of a leaf that is of this model.
fn pair(switch_model: u16) -> Topology {
    let mut fabric = Builder::default();
    let adapters = ["login01", "gpu01"].map(|host| fabric.adapter(&format!("{host} mlx5_0")));
    let leaf = fabric.switch("leaf1", 36);
    fabric.topology[leaf].device_id = switch_model;
    for (port, adapter) in (1..).zip(adapters) {
        fabric.cable((leaf, port), (adapter, 1));
    }
    fabric.topology
}

#[test]
fn the_lanes_that_a_narrow_link_leaves_dark_are_no_weakness_but_its_own_are() {
    // Port 4 has the upper lanes of a twin module, and port 3 of `leaf1` has a module to itself.
    for (port, how) in [("leaf2/4", "modern"), ("leaf2/4", "old"), ("leaf1/3", "modern")] {
        let rig = Rig::new();
        rig.inject(&format!(
            r#"{{ fault = "train", port = "{port}", width = "2x" }}, {{ fault = "registers", node = "*", how = "{how}" }}"#
        ));
        rig.run("cables").gives(0).never_says("weak-link");
        rig.inject(&format!(r#"{{ fault = "dim", port = "{port}", lane = 2, db = 60 }}"#));
        rig.run("cables").gives(0).says("weak-link").says("receives -40");
    }
}

#[test]
fn a_chip_up_to_edr_has_effective_errors_and_no_symbol_ber() {
    const SWITCH_IB_2: u16 = 0xcf08;
    let rig = Rig::on(&pair(SWITCH_IB_2));
    rig.inject(r#"{ fault = "train", port = "leaf1", speed = "EDR" }"#);
    // Above the limit for symbol errors, and below that for effective ones.
    rig.inject(r#"{ fault = "bit-errors", port = "leaf1/2", raw = 1e-8, effective = 5e-14 }"#);
    rig.wait("100d");
    rig.run("check --optics").never_says("BER");
    let ber = rig.run("cables --json").json()["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|node| node["name"] == "leaf1")
        .unwrap()["ports"][1]["ber"]
        .clone();
    assert!(
        ber["symbol"].is_null() && ber["symbol_errors"] == 0 && ber["effective_errors"].as_u64() > Some(0),
        "{ber}"
    );

    rig.inject(r#"{ fault = "bit-errors", port = "leaf1/2", raw = 1e-8, effective = 5e-12 }"#);
    rig.run("verify leaf1/2 --for 60")
        .gives(1)
        .says("At leaf1/2, effective BER")
        .says("limit of 1e-13")
        .never_says("symbol BER");
}

#[test]
fn from_hdr_on_the_effective_ber_is_judged_by_its_own_limit_or_by_the_one_given() {
    for (effective, config, status) in
        [(1e-10, "", 1), (5e-12, "", 0), (5e-12, "effective_ber = 1e-12", 1), (1e-10, "effective_ber = 1e-9", 0)]
    {
        let rig = Rig::new();
        rig.configure(&format!("[thresholds]\n{config}"));
        rig.inject(&format!(r#"{{ fault = "bit-errors", port = "leaf2/3", raw = 1e-7, effective = {effective:e} }}"#));
        let ran = rig.run("verify leaf2/3 --for 20").gives(status);
        assert_eq!(ran.contains("effective BER"), status == 1, "{ran}");
    }
}

#[test]
fn an_average_since_long_ago_is_old_evidence_until_it_is_seen_to_rise() {
    let symbol_ber =
        |rate: &str| format!(r#"{{ fault = "bit-errors", port = "leaf2/3", raw = 1e-7, symbol = {rate} }}"#);
    let after_a_burst = |rate| {
        let rig = Rig::new();
        rig.inject(&symbol_ber("1e-8"));
        rig.wait("10s");
        rig.inject(&symbol_ber(rate));
        rig.wait("2d");
        rig
    };
    let healed = after_a_burst("0.0");
    healed.run("check --optics").gives(0).says("old-errors").says("on average since its last clear 18d");
    healed.wait("2m");
    healed.run("check --optics").gives(0).never_says("weak-link");

    after_a_burst("1e-10").run("check --optics").gives(1).says("weak-link").says("in the last 2");

    // No one run is long enough to see an error at this rate.
    let slow = after_a_burst("5e-14");
    slow.run("check --optics").gives(0).says("old-errors");
    for _ in 0..3 {
        slow.wait("50m");
        slow.run("check --optics").gives(1).says("weak-link").says("e-14 in the last");
    }
}

#[test]
fn light_in_steps_of_2_db_has_not_faded_when_it_moves_by_two_steps() {
    for (db, has_faded) in [(2.9, false), (6.5, true)] {
        let rig = Rig::new();
        rig.inject(r#"{ fault = "registers", node = "*", how = "old" }"#);
        for lane in 1..=4 {
            rig.play(&format!(r#"{{ at = 60, fault = "dim", port = "leaf2", lane = {lane}, db = {db} }}"#));
        }
        let ran = rig.run_for("6m", "watch --optics --interval 30s");
        assert_eq!(ran.contains("below its first reading"), has_faded, "{ran}");
    }
}

#[test]
fn a_tachometer_has_the_number_of_its_bit_also_in_a_document_that_counted_fans_from_1() {
    let rig = Rig::new();
    rig.inject(r#"{ fault = "cooling", node = "leaf1", slow_fans = [0] }"#);
    rig.run("check --optics").gives(1).says("fan tachometer 0 reads too slow");
    let now = r#""fans":{"too_slow":[0],"too_fast":[],"numbered_from":0}"#;
    let before = r#""fans":{"too_slow":[1],"too_fast":[]}"#;
    let document = rig.run("cables --json").says(now).stdout;
    rig.write("old.json", document.replace(now, before));
    rig.run("replay @old.json --json").says(now);
}
