//! What one run of a user learns from the one before.

use std::time::Duration;

use fabrictop::{
    fabric::{Phase, Severity},
    health::verification::LinkResult,
    workers::Request,
};

use super::{BURST, KILL_HOST, KILL_LEAF, REVIVE_LEAF, TRAFFIC, checked};
use crate::rig::Rig;

#[test]
fn what_rose_between_two_looks_is_a_finding_until_the_link_is_seen_to_heal() {
    let rig = Rig::new();
    rig.inject(TRAFFIC);
    rig.run("check").gives(0).never_says("Continues");
    rig.unwatched(BURST, "5m");
    rig.run("check").gives(1).says("60,000 symbol errors between").says("Continues from the last run, 5m");
    let found = rig.worst_finding();
    rig.wait("14m");
    let later = rig.worst_finding();
    assert_eq!([&later["id"], &later["first_seen"]], [&found["id"], &found["first_seen"]]);
    rig.wait("8h");
    rig.run("check").gives(0);
    let [incident] = &rig.incidents_of_kind("bad-link", "")[..] else { panic!() };
    assert!(incident["severity"] == "critical" && incident["closed"].is_string(), "{incident}");
}

#[test]
fn remembered_findings_are_published_before_discovery_ends() {
    let rig = checked();
    rig.unwatched(BURST, "1m");
    let id = rig.worst_finding()["id"].clone();
    rig.unwatched(r#"{ fault = "latency", seconds = 0.02 }"#, "1m");
    let mut dashboard = rig.dashboard("");
    dashboard.run_for(Duration::from_secs(1)).unwrap();
    let early = dashboard.snapshot();
    assert!(early.phase == Phase::Discovering && early.shows_remembered() && id == *early.findings[0].id.0);
    dashboard.run_for(Duration::from_secs(20)).unwrap();
    assert!(!dashboard.snapshot().shows_remembered());
}

#[test]
fn a_host_that_restarted_between_two_looks_blames_no_cable() {
    let rig = Rig::new();
    rig.unwatched(r#"{ fault = "load", port = "leaf2/2", share = 0.5 }"#, "1d");
    rig.run("check").gives(0);
    rig.unwatched(r#"{ fault = "reboot", node = "gpu02", seconds = 20 }"#, "10m");
    rig.run("check").gives(0);
}

#[test]
fn a_scoped_run_forgets_neither_the_findings_nor_the_counters_of_the_rest() {
    let rig = checked();
    rig.unwatched(BURST, "1m");
    let before = rig.worst_finding();
    rig.unwatched(&BURST.replace("leaf2/3", "leaf4/5"), "1m");
    rig.run("check --nodes cpu02").gives(0);
    let after = rig.run("check --json").gives(1);
    assert_eq!(after.faults().len(), 2, "{after}");
    let findings = after.json()["findings"].as_array().unwrap().clone();
    assert!(findings.iter().any(|it| it["id"] == before["id"] && it["first_seen"] == before["first_seen"]));
}

#[test]
fn what_is_behind_a_silent_switch_is_neither_lost_nor_forgotten() {
    let rig = checked();
    rig.unwatched(&format!(r#"{BURST}, {{ fault = "silence", node = "leaf2" }}"#), "1m");
    for _ in 0..2 {
        rig.run("check").gives(3).says("unanswered").never_says("node-lost");
    }
    rig.unwatched(&format!(r#"{{ fault = "recover", node = "leaf2" }}, {KILL_HOST}"#), "1m");
    let faults = rig.run("check --json").gives(1).faults();
    assert!(faults.len() == 2 && faults[0].contains("symbol errors") && faults[1].contains("cpu01"), "{faults:?}");
}

#[test]
fn a_repair_ends_a_finding_for_every_later_run_and_a_relapse_opens_it() {
    let rig = checked();
    rig.unwatched(BURST, "1m");
    rig.run("check").gives(1);
    rig.unwatched(&BURST.replace("60000", "500"), "1s");
    rig.run("repaired leaf2/3").gives(0);
    rig.wait("1m");
    rig.run("check").gives(0);
    rig.unwatched(&BURST.replace("60000", "500"), "1m");
    rig.run("check").gives(1).says("bad-link");
}

#[test]
fn only_a_pass_of_the_default_time_is_a_repair() {
    let rig = Rig::new();
    rig.unwatched(TRAFFIC, "1s");
    let mut dashboard = rig.dashboard("--interval 20s");
    dashboard.run_for(Duration::from_secs(5)).unwrap();
    rig.inject(BURST);
    dashboard.run_for(Duration::from_secs(30)).unwrap();
    for (seconds, left) in [(60, 1), (600, 0)] {
        let watch = (rig.control.port_id("leaf2/3").unwrap(), Duration::from_secs(seconds));
        dashboard.request(Request::Verify(Some(watch)));
        dashboard.run_for(Duration::from_secs(seconds + 50)).unwrap();
        let snapshot = dashboard.snapshot();
        assert_eq!(snapshot.verification.as_ref().unwrap().result, LinkResult::Pass);
        assert_eq!(snapshot.findings.iter().filter(|finding| finding.severity > Severity::Info).count(), left);
    }
}

#[test]
fn a_lane_that_fades_a_little_between_each_two_runs_is_found_unless_its_link_dropped() {
    let dim = r#"{ fault = "dim", port = "leaf2/3", lane = 2, db = 1.2 }"#;
    for (meanwhile, status) in [("", 1), (r#"{ fault = "pull", port = "leaf2/3", seconds = 5 }"#, 0)] {
        let rig = Rig::new();
        for _ in 0..3 {
            rig.run("check --optics").gives(0);
            rig.unwatched(dim, "1d");
            rig.run("check").gives(0);
        }
        rig.unwatched(meanwhile, "1m");
        let last = rig.run("check --optics").gives(status);
        assert_eq!(last.contains("dB below its first reading"), status == 1, "{last}");
    }
}

#[test]
fn a_check_with_a_plan_knows_what_any_check_knows() {
    let rig = checked();
    rig.write("plan.csv", rig.run("links --csv").stdout);
    rig.unwatched(BURST, "1m");
    rig.run("check --plan @plan.csv").gives(1).says("CRITICAL bad-link");
    rig.run("check").gives(1).says("CRITICAL bad-link");
}

#[test]
fn replugging_a_rack_to_match_its_plan_leaves_no_finding() {
    let rig = Rig::new();
    rig.write("plan.csv", rig.run("links --csv").stdout);
    let moves = |list: &[(&str, &str)]| {
        for (port, to) in list {
            rig.unwatched(&format!(r#"{{ fault = "move", port = "{port}", to = "{to}" }}"#), "10s");
        }
    };
    let swap = [("leaf2/1", "leaf2/30"), ("leaf2/2", "leaf2/1"), ("leaf2/30", "leaf2/2")];
    moves(&swap);
    moves(&[("leaf2/13", "leaf2/40"), ("leaf3/4", "leaf3/11")]);
    rig.unwatched(r#"{ fault = "add-node", name = "stray mlx5_0", to = "leaf2/50" }"#, "10s");
    rig.run("check --plan @plan.csv").gives(1).says("miswired").says("stray");
    rig.run("check").gives(0).never_says("miswired");

    moves(&swap);
    rig.run("check --plan @plan.csv").gives(1);
    moves(&[("leaf2/40", "leaf2/13"), ("leaf3/11", "leaf3/4")]);
    rig.unwatched(r#"{ fault = "pull", port = "leaf2/50" }"#, "10s");
    for line in ["check --plan @plan.csv --json", "check --json"] {
        let ran = rig.run(line).gives(0);
        assert_eq!(ran.json()["findings"].as_array().unwrap().len(), 0, "{ran}");
    }
}

#[test]
fn a_plan_of_hosts_alone_hides_no_dead_uplink() {
    let rig = checked();
    rig.write("plan.csv", "a_node,a_port,b_node,b_port\nleaf2,3,gpu03 mlx5_1,1\n");
    rig.unwatched(r#"{ fault = "pull", port = "leaf2/13" }"#, "1m");
    rig.run("check --plan @plan.csv").gives(1).says("link-down");
}

#[test]
fn only_a_check_of_the_whole_fabric_fails_once_for_a_critical_incident() {
    for pause in ["1h", "3d"] {
        let mut rig = checked();
        rig.play(&[KILL_LEAF.replace("{ ", "{ at = 15, "), REVIVE_LEAF.replace("{ ", "{ at = 40, ")].join(", "));
        rig.record_for("1m");
        rig.wait(pause);
        rig.run("check --nodes cpu02").gives(0);
        rig.run("path gpu01 gpu02").gives(0);
        rig.run_for("5s", "watch").gives(0);
        rig.run("check --no-memory").gives(0);
        rig.run("check").gives(1).says("ended node-lost (critical): leaf3");
        rig.run("check").gives(0);
        rig.user = "newcomer".into();
        rig.run("check").gives(0);
    }
}

#[test]
fn a_switch_that_restarted_between_two_runs_fails_only_the_next_whole_check() {
    let rig = Rig::new();
    rig.unwatched(TRAFFIC, "1d");
    rig.run("check").gives(0);
    rig.unwatched(r#"{ fault = "reboot", node = "leaf2", seconds = 20 }"#, "1h");
    rig.run("path gpu03 gpu04").gives(0);
    rig.run("check --nodes gpu03").gives(0);
    rig.run("check").gives(1).says("leaf2");
    rig.run("check").gives(0);
}

#[test]
fn an_incident_that_was_told_while_it_was_open_or_is_muted_fails_no_check() {
    let mut rig = checked();
    rig.unwatched(KILL_LEAF, "1m");
    let id = rig.worst_finding()["id"].as_str().unwrap().to_owned();
    rig.unwatched(REVIVE_LEAF, "1h");
    rig.run("check").gives(0);

    rig.wait("1d");
    rig.play(&[KILL_LEAF.replace("{ ", "{ at = 15, "), REVIVE_LEAF.replace("{ ", "{ at = 40, ")].join(", "));
    rig.record_for("1m");
    rig.wait("1h");
    rig.run(&format!("mute {id}")).gives(0);
    rig.run("check").gives(0);
}
