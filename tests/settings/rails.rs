//! `rail`, and cables that have moved since the last look.

use super::{NONE, findings};
use crate::rig::Rig;

#[test]
fn two_exchanged_cables_are_one_finding_that_says_which_plugs_to_swap() {
    let rig = Rig::new();
    assert_eq!(findings(rig.run("check --json")), NONE);
    rig.inject(r#"{ fault = "swap", port = "leaf1/3", with = "leaf3/3" }"#);
    rig.run("check")
        .gives(0)
        .says("Swap the plugs in gpu03 mlx5_0 and gpu03 mlx5_2. If the cables are right, the adapters' names are wrong")
        .says("mlx5_0 is on leaf3/3, among 7 named mlx5_2; its like are on leaf1; at the last look it was on leaf1/3")
        .says("2 cables moved since the last look: ")
        .says("gpu03 mlx5_0 from leaf1/3 to leaf3/3");
    let again = rig.run("check --json").never_says("since the last look");
    assert_eq!(findings(again), ["rail: gpu03: mlx5_0 and mlx5_2 are exchanged, each on the other's rail"]);
}

#[test]
fn an_exchange_between_two_hosts_is_one_finding_too_and_a_single_stray_is_sent_home() {
    let rig = Rig::new();
    rig.inject(r#"{ fault = "swap", port = "leaf1/3", with = "leaf3/5" }, { fault = "move", port = "leaf4/7", to = "leaf1/11" }"#);
    assert_eq!(
        findings(rig.run("check --json").says("Move the plug in leaf1/11 to leaf4.")),
        [
            "rail: gpu[03,05]: gpu03 mlx5_0 and gpu05 mlx5_2 are exchanged, each on the other's rail",
            "rail: gpu07: mlx5_3 is on the rail of mlx5_0",
        ]
    );
}

#[test]
fn a_cable_that_moves_within_its_rail_is_told_and_is_no_finding() {
    let rig = Rig::new();
    rig.run("check");
    rig.inject(r#"{ fault = "move", port = "leaf4/7", to = "leaf4/11" }"#);
    rig.run("check")
        .gives(0)
        .says("1 cable moved since the last look: gpu07 mlx5_3 from leaf4/7 to leaf4/11.")
        .never_says("rail");
}

#[test]
fn a_plan_or_a_baseline_speaks_in_its_place() {
    let rig = Rig::new();
    rig.write("plan.csv", rig.run("links --csv").gives(0).stdout);
    rig.write("before.json", rig.run("snapshot").stdout);
    rig.inject(r#"{ fault = "swap", port = "leaf1/3", with = "leaf3/3" }"#);
    rig.run("check --plan @plan.csv").gives(1).says("miswired").never_says("INFO rail");
    rig.run("check --baseline @before.json").gives(1).says("WARNING moved").never_says("INFO rail");
}
