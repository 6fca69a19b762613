//! The commands other than `check` start from what it knows, and tell the same of a link.

use crate::rig::Rig;

const RACK: &str = "verify --nodes 'gpu[01-02]' --for 20s";
const BAD_CABLE: &str = r#"{ fault = "add", port = "leaf2/1", counter = "SymbolErrorCounter", amount = 60000 }"#;

/// A busy cluster that `check` has seen before and after the faults.
fn after(faults: &str) -> Rig {
    let rig = Rig::new();
    rig.inject(r#"{ fault = "load", port = "*", share = 0.5 }"#);
    rig.run("check").gives(0);
    rig.inject(faults);
    rig.wait("1m");
    rig.run("check");
    rig
}

#[test]
fn a_dim_lane_fails_among_many_links_as_it_does_alone() {
    let rig = after("");
    rig.run(RACK).gives(0).says("In all: 24 PASS.").never_says("could not be read");
    rig.play(r#"{ at = 10, fault = "dim", port = "leaf2/1", lane = 2, db = 13 }"#);
    rig.run(RACK).gives(1).says("At leaf2/1, lane 2 receives").says("In all: 23 PASS, 1 FAIL.");
    rig.run("verify leaf2/1 --for 20s").gives(1).says("At leaf2/1, lane 2 receives");
    rig.run(&format!("{RACK} --no-vendor")).gives(0).says("The modules of 48 ports could not be read");
}

#[test]
fn a_link_that_is_known_to_be_down_is_listed() {
    let rig = after(r#"{ fault = "pull", port = "leaf1/13" }"#);
    rig.run(RACK).gives(1).says("The link is down").says("Open: ").says("In all: 23 PASS, 1 FAIL.");
    let links = rig.run("links").gives(0);
    assert!(links.stdout.lines().any(|line| line.starts_with("leaf1/13") && line.contains("down")), "{links}");
    rig.run("links --no-memory").gives(0).never_says("leaf1/13");
}

#[test]
fn a_cable_that_was_moved_leaves_no_failure_behind() {
    let rig = after(r#"{ fault = "move", port = "leaf1/13", to = "leaf1/12" }"#);
    rig.run(RACK).gives(0).says("In all: 24 PASS.");
}

#[test]
fn a_planned_uplink_that_was_never_seen_is_counted() {
    let rig = Rig::new();
    rig.write("plan.csv", rig.run("links --csv").gives(0).stdout);
    rig.inject(r#"{ fault = "pull", port = "leaf1/13" }, { fault = "load", port = "leaf2/1", share = 0.5 }"#);
    rig.wait("1m");
    rig.run(&format!("{RACK} --plan @plan.csv")).gives(1).says("planned cable is missing").says("23 PASS, 1 FAIL.");
    rig.run("check --nodes 'gpu[01-02]' --plan @plan.csv").gives(1).says("24 planned, 23 right, 0 miswired, 1 missing");
}

#[test]
fn verify_names_what_is_open_and_only_a_full_pass_closes_it() {
    let rig = after(BAD_CABLE);
    rig.run("verify leaf2/1 --for 20s").gives(0).says("PASS").says("Open      critical bad-link: leaf2/1");
    rig.run("verify leaf2/2 --for 20s").gives(0).never_says("bad-link");
    rig.run("cables").gives(0).says("critical bad-link: leaf2/1");
    rig.run("check --brief").gives(1).says("bad-link");
    rig.run("verify leaf2/1").gives(0);
    rig.run("check").gives(0);
}

#[test]
fn a_port_of_a_lost_switch_can_be_named() {
    let rig = after(r#"{ fault = "kill", node = "leaf3" }"#);
    rig.run("verify leaf3/1").gives(1).says("FAIL").says("leaf3 is lost").says("Open      critical node-lost");
    rig.run("reset leaf3/1 --yes").gives(3).says("is lost");
    rig.run("repaired leaf3/1").gives(0).says("the link is down");
    rig.run("check --brief").gives(1).says("node-lost");
}

#[test]
fn a_replaced_adapter_leaves_its_name_to_the_new_one() {
    let rig =
        after(r#"{ fault = "kill", node = "cpu01" }, { fault = "add-node", name = "cpu01 mlx5_0", to = "leaf2/10" }"#);
    rig.run("verify cpu01 mlx5_0 --for 20s").gives(0).says("leaf2/10");
}

#[test]
fn a_weak_link_that_cables_found_is_known_to_check() {
    let rig = after(r#"{ fault = "dim", port = "leaf2/1", lane = 2, db = 13 }"#);
    rig.run("cables").gives(0).says("weak-link");
    rig.run("check --brief").gives(1).says("weak-link");
}

#[test]
fn a_weak_link_that_went_bad_is_one_incident_in_a_recording() {
    let rig = Rig::new();
    rig.inject(r#"{ fault = "dim", port = "leaf2/1", lane = 2, db = 13 }"#);
    rig.play(&BAD_CABLE.replace("{ ", "{ at = 20, "));
    rig.run_for("40s", "watch --optics --record @service/fabric.rec").gives(0).says("weak-link");
    let told = rig.run("incidents --json").json();
    let kinds: Vec<_> = told["incidents"].as_array().unwrap().iter().map(|incident| &incident["kind"]).collect();
    assert_eq!(kinds, ["bad-link"]);
}
