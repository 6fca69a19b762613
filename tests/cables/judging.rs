//! What is made of the readings.

use std::time::Duration;

use fabrictop::{
    engine::Registers,
    fabric::Direction,
    health::{Finding, Snapshot},
    workers::Request,
};

use super::{briefs, start};
use crate::rig::steps;

const WEAK_AT_LEAF: &str = "warning weak-link leaf2/3 gpu03 mlx5_1/1";
const WEAK_AT_HOST: &str = "warning weak-link gpu03 mlx5_1/1 leaf2/3";

fn words(finding: &Finding) -> String {
    let evidence: Vec<_> = finding.evidence.iter().map(|line| line.as_str()).collect();
    format!("{}\n{}\n{}", finding.text, evidence.join("\n"), finding.advice)
}

#[track_caller]
fn assert_finds(snapshot: &Snapshot, expected: &[&str], phrases: &[&str]) {
    let said: String = snapshot.findings.iter().map(words).collect();
    assert_eq!(briefs(snapshot), expected, "{said}");
    for phrase in phrases {
        assert!(said.contains(phrase), "{phrase}: {said}");
    }
}

#[test]
fn each_weakness_is_one_finding_that_names_its_end_and_its_part() {
    let cases: [(&str, &[&str], &[&str]); 10] = [
        (
            r#"{ fault = "dim", port = "leaf2/3", lane = 2, db = 12 }"#,
            &[WEAK_AT_LEAF],
            &["lane 2 receives", "limit of -8.0", "Suspect the fibre,"],
        ),
        (
            r#"{ fault = "dim", port = "gpu03 mlx5_1/1", lane = 1, db = 12, transmit = true }"#,
            &[WEAK_AT_HOST],
            &["lane 1 sends", "At leaf2/3, lane 1 receives", "Suspect the module in gpu03 mlx5_1 (serial SIM"],
        ),
        (r#"{ fault = "dim", port = "leaf2/3", lane = 4, db = 7.3 }"#, &[WEAK_AT_LEAF], &["dB below its siblings"]),
        (
            r#"{ fault = "module", port = "gpu03 mlx5_1/1", celsius = 84 }"#,
            &[WEAK_AT_HOST],
            &["84 °C, above its limit of 80", "airflow"],
        ),
        (
            &[1, 2, 3, 4]
                .map(|lane| format!(r#"{{ fault = "dim", port = "leaf1/3", lane = {lane}, db = 60 }}"#))
                .join(","),
            &[],
            &[],
        ),
        (r#"{ fault = "module", port = "*", copper = true }"#, &[], &[]),
        (
            r#"{ fault = "cooling", node = "spine1", celsius = 111, slow_fans = [3] }"#,
            &["warning switch-health spine1"],
            &["111 °C", "tachometer 3 reads too slow"],
        ),
        (
            r#"{ fault = "firmware", node = "gpu05", version = [28, 39, 2048] }"#,
            &["info firmware"],
            &["28.40.1000 on 31, 28.39.2048 on 4", "28.39.2048: gpu05"],
        ),
        (r#"{ fault = "firmware", node = "gpu05", version = [28, 39, 2048], psid = "OTHER" }"#, &[], &[]),
        (
            r#"{ fault = "dim", port = "leaf2/3", lane = 2, db = 12 }, { fault = "rate", port = "leaf2/3", counter = "SymbolErrorCounter", per_second = 40 }"#,
            &["critical bad-link leaf2/3 gpu03 mlx5_1/1"],
            &["At leaf2/3, lane 2 receives", "Suspect the fibre,"],
        ),
    ];
    for (before, expected, phrases) in cases {
        assert_finds(&start(Registers::Everything, before).0.run(7), expected, phrases);
    }
}

#[test]
fn a_fading_lane_and_a_rising_error_rate_show_between_two_readings() {
    for (during, phrases) in [
        (r#"{ fault = "dim", port = "leaf2/3", lane = 1, db = 3.5 }"#, ["3.5 dB below its first reading", "the fibre"]),
        (r#"{ fault = "bit-errors", port = "leaf2/3", raw = 2e-4 }"#, ["raw BER 1.", "the light that arrives is good"]),
        (
            r#"{ fault = "bit-errors", port = "leaf2/3", raw = 1e-7, symbol = 1e-11 }"#,
            ["symbol BER", "Bad signal integrity"],
        ),
    ] {
        let (mut rig, _) = start(Registers::Suspects, "");
        rig.collector.request(Request::Focus(rig.control.port_id("leaf2/3").ok()));
        assert_finds(&rig.run(5), &[], &[]);
        rig.control.play(steps(during));
        assert_finds(&rig.run(15), &[WEAK_AT_LEAF], &phrases);
    }
}

#[test]
fn a_link_that_is_down_has_the_reason_that_the_firmware_kept() {
    let (mut rig, _) = start(Registers::Suspects, "");
    rig.run(3);
    rig.control.play(steps(r#"{ fault = "kill", node = "cpu01" }"#));
    assert_finds(
        &rig.run(40),
        &["warning link-down leaf2/9 cpu01 mlx5_0/1"],
        &["reason: the peer was reset", "No signal", "leaf2/9 holds a module"],
    );
}

#[test]
fn a_benign_reason_excuses_the_errors_of_a_drop_unless_the_other_end_saw_a_fault() {
    let (unplugged, high_ber, peer_forced_down) = (23, 2, 36);
    let bad_link = ["critical bad-link leaf2/3 gpu03 mlx5_1/1"];
    for (at_leaf, at_host, expected) in
        [(unplugged, 0, &[][..]), (high_ber, 0, &bad_link), (peer_forced_down, high_ber, &bad_link)]
    {
        let (mut rig, _) = start(Registers::Suspects, "");
        rig.run(20);
        rig.control.play(steps(&format!(
            r#"{{ fault = "pull", port = "leaf2/3", seconds = 12 }},
            {{ fault = "add", port = "leaf2/3", counter = "LocalLinkIntegrityErrors", amount = 2 }},
            {{ at = 0.1, fault = "last-down", port = "leaf2/3", reason = {at_leaf} }},
            {{ at = 0.1, fault = "last-down", port = "gpu03 mlx5_1/1", reason = {at_host} }}"#
        )));
        rig.collector.request(Request::Focus(rig.control.port_id("leaf2/3").ok()));
        assert_finds(&rig.run(40), expected, &[]);
    }
}

#[test]
fn light_that_is_less_once_a_link_is_back_has_not_faded() {
    let (mut rig, _) = start(Registers::Everything, "");
    rig.run(10);
    let longer_fibre =
        [1, 2, 3, 4].map(|lane| format!(r#"{{ at = 3, fault = "dim", port = "leaf2/3", lane = {lane}, db = 4 }}"#));
    rig.control
        .play(steps(&format!(r#"{{ fault = "pull", port = "leaf2/3", seconds = 8 }}, {}"#, longer_fibre.join(","))));
    let snapshot = rig.run(30);
    assert!(super::module(&rig, &snapshot, "leaf2/3").unwrap().lanes[0].dbm(Direction::Receive) < Some(-2.0));
    assert_finds(&snapshot, &[], &[]);
}

#[test]
fn the_firmware_dates_a_restart_and_old_errors() {
    let old = r#"{ fault = "set", port = "leaf2/13", counter = "LinkDownedCounter", value = 200 }"#;
    let (mut rig, _) = start(Registers::Suspects, old);
    assert_finds(&rig.run(10), &["info old-errors leaf2/13 spine1/3"], &["counters were cleared 16d"]);

    let (mut rig, _) = start(Registers::Suspects, "");
    rig.run(5);
    rig.control.play(steps(
        r#"{ fault = "reboot", node = "cpu01", seconds = 50 },
        { at = 90, fault = "rate", port = "leaf2/9", counter = "SymbolErrorCounter", per_second = 40 }"#,
    ));
    assert_finds(&rig.run(130), &["critical bad-link leaf2/9 cpu01 mlx5_0/1"], &["started at about 2026-12-25 10:01"]);
}

#[test]
fn a_new_module_is_an_event_and_a_repair_and_errors_after_it_point_elsewhere() {
    let errors = |rate| {
        format!(r#"{{ fault = "rate", port = "leaf1/3", counter = "SymbolErrorCounter", per_second = {rate} }},"#)
    };
    let swap = r#"{ fault = "pull", port = "leaf1/3", seconds = 20 }, { at = 5, fault = "module", port = "leaf1/3", serial = "NEW1" }"#;
    let bad_link = ["critical bad-link leaf1/3 gpu03 mlx5_0/1"];
    let (mut rig, _) = start(Registers::Suspects, &errors(40));
    assert_finds(&rig.run(10), &bad_link, &[]);
    rig.control.play(steps(&(errors(0) + swap)));
    assert_finds(&rig.run(50), &[], &[]);
    let events = rig.collector.take_events();
    let replaced: Vec<_> = events.iter().filter(|event| event.kind.name() == "module-replaced").collect();
    assert!(replaced.len() == 1 && replaced[0].text.ends_with("by NEW1"), "{replaced:?}");
    rig.control.play(steps(&errors(40)));
    assert_finds(&rig.run(10), &bad_link, &["goes on with a new module in leaf1/3: suspect the fibre or the port"]);
}

#[test]
fn the_psid_tells_a_two_lane_card_from_lost_lanes() {
    let narrow =
        r#"{ fault = "train", port = "cpu01", width = "2x" }, { fault = "train", port = "cpu02", width = "2x" },"#;
    let cards =
        r#"{ fault = "firmware", node = "cpu01", psid = "TWO" }, { fault = "firmware", node = "cpu02", psid = "TWO" }"#;
    let degraded = ["warning degraded leaf2/9 cpu01 mlx5_0/1", "warning degraded leaf3/9 cpu02 mlx5_0/1"];
    assert_finds(
        &start(Registers::Everything, narrow).0.run(7),
        &degraded,
        &["33 adapters of its PSID", "Lanes have failed"],
    );
    assert_finds(&start(Registers::Everything, &format!("{narrow}{cards}")).0.run(7), &[], &[]);
}

#[test]
fn a_plain_check_tells_two_lane_cards_too_and_remembers_them() {
    let rig = |psid: &str| {
        let rig = crate::rig::Rig::new();
        for host in ["cpu01", "cpu02"] {
            rig.inject(&format!("{{ fault = 'train', port = '{host}', width = '2x' }}"));
            rig.inject(&format!("{{ fault = 'firmware', node = '{host}', {psid} }}"));
        }
        rig.wait("10s");
        rig
    };
    for line in ["check", "check --nodes cpu01"] {
        let lost_lanes = rig("");
        for _ in 0..2 {
            lost_lanes.run(line).gives(1).says("WARNING degraded").says("Lanes have failed");
        }

        let cards = rig("psid = 'TWO'");
        cards.run(line).gives(0).says("(a two-lane card)");
        cards.wait("25h");
        for line in ["check --nodes cpu01", "check --no-vendor"] {
            cards.run(line).gives(0).never_says("degraded");
        }
    }
}

#[test]
fn an_idle_link_is_verified_by_its_light_and_its_bit_errors() {
    for (fault, verdict, phrase) in [
        ("", "PASS", "0 effective and 0 symbol errors in"),
        (r#"{ fault = "dim", port = "leaf2/3", lane = 2, db = 12 }"#, "FAIL", "Suspect the fibre"),
        (r#"{ fault = "bit-errors", port = "gpu03 mlx5_1/1", raw = 3e-5 }"#, "FAIL", "At gpu03 mlx5_1, raw BER 3e-5"),
        (r#"{ fault = "registers", node = "gpu03", how = "refused" }"#, "INCONCLUSIVE", "idle"),
    ] {
        let (mut rig, _) =
            start(Registers::Suspects, &format!(r#"{{ fault = "load", port = "leaf2/3", share = 0 }}, {fault}"#));
        rig.run(3);
        rig.collector
            .request(Request::Verify(Some((rig.control.port_id("leaf2/3").unwrap(), Duration::from_secs(10)))));
        let text = rig.run(15).verification.as_ref().unwrap().lines().join("\n");
        assert!(text.starts_with(&format!("{verdict}:")) && text.contains(phrase), "{text}");
    }
}

#[test]
fn a_weak_link_of_an_earlier_look_stays_open_until_it_is_read_again() {
    let rig = crate::rig::Rig::new();
    rig.inject(r#"{ fault = "dim", port = "leaf2/3", lane = 2, db = 12 }"#);
    rig.wait("10s");
    for line in ["check --optics", "check"] {
        rig.run(line).gives(1).says("WARNING weak-link: leaf2/3");
    }
    rig.inject(r#"{ fault = "dim", port = "leaf2/3", lane = 2, db = -12 }"#);
    rig.wait("10m");
    rig.run("check --no-vendor").gives(1).says("WARNING weak-link: leaf2/3");
    rig.run("check").gives(0);
}
