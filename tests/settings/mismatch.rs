//! `mismatch`.

use super::{NONE, findings};
use crate::rig::Rig;

fn check_after(faults: &str) -> Vec<String> {
    let rig = Rig::new();
    rig.inject(faults);
    findings(rig.run("check --json"))
}

#[test]
fn a_link_is_held_against_its_other_end_and_against_its_like() {
    assert_eq!(
        check_after(r#"{ fault = "configure", port = "leaf1/3", mtu = 2048, one_end = true }"#),
        ["mismatch: leaf1/3 ↔ gpu03 mlx5_0: MTU 2048 at one end and 4096 at the other"]
    );
    assert_eq!(
        check_after(r#"{ fault = "configure", port = "leaf1/13", mtu = 1024, vls = 1 }"#),
        [
            "mismatch: leaf1/13 ↔ spine1/1: MTU 1024, where like links have 4096; 1 virtual lane, where like links have 4"
        ]
    );
    assert_eq!(check_after(r#"{ fault = "configure", port = "leaf1/3", vls = 8 }"#), NONE);
}

#[test]
fn many_links_with_one_cause_are_one_finding_and_a_fabric_that_is_alike_throughout_has_none() {
    assert_eq!(
        check_after(
            r#"{ fault = "configure", port = "gpu02", mtu = 2048 }, { fault = "configure", port = "gpu05", mtu = 2048 }"#
        ),
        ["mismatch: 8 links: MTU 2048, where like links have 4096"]
    );
    assert_eq!(check_after(r#"{ fault = "configure", port = "*", mtu = 2048, vls = 1 }"#), NONE);
}

#[test]
fn a_link_that_the_sm_is_still_setting_up_is_not_judged() {
    assert!(
        check_after(
            r#"{ fault = "configure", port = "leaf1/3", mtu = 256 }, { fault = "hold-init", port = "leaf1/3" }"#
        )
        .iter()
        .all(|finding| finding.starts_with("not-active"))
    );
    let rig = Rig::new();
    rig.play(
        r#"{ at = 5, fault = "configure", port = "leaf1/3", mtu = 256 }, { at = 25, fault = "configure", port = "leaf1/3", mtu = 4096 },
           { at = 60, fault = "configure", port = "leaf1/4", mtu = 512 }"#,
    );
    rig.run_for("4m", "watch --no-notices").never_says("MTU 256").says("MTU 512");
}
