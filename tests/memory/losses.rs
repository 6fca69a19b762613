//! How long what has gone is remembered, and how its end is told.

use super::{KILL_HOST, KILL_LEAF, REVIVE_LEAF, checked};

const PULL_UPLINK: &str = r#"{ fault = "pull", port = "leaf2/13" }"#;

#[test]
fn a_lost_switch_and_a_dead_uplink_stay_until_they_are_back() {
    let rig = checked();
    rig.unwatched(&[KILL_LEAF, PULL_UPLINK].join(", "), "30d");
    let lost = rig.run("check --json").gives(1).faults();
    assert!(lost.len() == 2 && lost[0].contains("leaf3: switch lost, with 9 adapters"), "{lost:?}");
    rig.wait("40d");
    assert_eq!(rig.run("check --json").gives(1).faults(), lost);
    rig.run_for("1m", "watch --keep-lost 10s").gives(0).never_says("closed").never_says("still gone");
    assert_eq!(rig.run("check --json").faults(), lost);

    rig.unwatched(&format!(r#"{REVIVE_LEAF}, {{ fault = "plug", port = "leaf2/13" }}"#), "10m");
    rig.run("check").gives(0).never_says("still gone");
    assert!(rig.incidents_of_kind("node-lost", "")[0]["closed"].is_string());
}

#[test]
fn a_lost_host_is_forgotten_and_said_to_be_still_gone() {
    let rig = checked();
    rig.unwatched(&format!(r#"{KILL_HOST}, {{ fault = "kill", node = "gpu05" }}"#), "30d");
    assert_eq!(rig.run("check --json").gives(1).faults().len(), 2);
    rig.wait("23h");
    rig.run("check").gives(1);
    rig.wait("1h");
    rig.run("check").gives(0).says("was reset (still gone").says("4 adapters (still gone");
    assert_eq!(rig.incidents_of_kind("link-down", "")[0]["still_gone"], true);
}

#[test]
fn a_long_run_says_so_to_the_pager_too() {
    let rig = checked();
    rig.unwatched(KILL_HOST, "1m");
    rig.run("check").gives(1);
    rig.wait("23h 59m 30s");
    let line = format!("watch --on-finding 'cat >> {}'", rig.file("pages").display());
    rig.run_for("1m", &line).gives(0).says("link-down is still gone").never_says("link-down closed");
    assert!(std::fs::read_to_string(rig.file("pages")).unwrap().contains("still gone"));
}

#[test]
fn what_is_muted_for_good_is_forgotten_as_a_host_is() {
    let rig = checked();
    rig.unwatched(&[KILL_LEAF, PULL_UPLINK].join(", "), "1m");
    for finding in rig.run("check --json").json()["findings"].as_array().unwrap() {
        rig.run(&format!("mute {} --for good", finding["id"].as_str().unwrap())).gives(0);
    }
    rig.wait("23h");
    rig.run("check").gives(0).says("muted node-lost").says("muted link-down");
    rig.wait("2h");
    rig.run("check").says("still gone").never_says("muted node-lost").never_says("muted link-down");
}

#[test]
fn a_check_elsewhere_does_not_use_up_the_time_of_a_lost_host() {
    let rig = checked();
    rig.unwatched(KILL_HOST, "1m");
    for _ in 0..3 {
        rig.run("check --nodes cpu02").gives(0);
        rig.wait("25h");
    }
    rig.run("check").gives(1).says("cpu01");
    rig.wait("25h");
    rig.run("check").gives(0).says("still gone");
}

#[test]
fn a_host_that_does_not_return_with_its_switch_is_missed_from_then_on() {
    for watches in [false, true] {
        let rig = checked();
        rig.unwatched(&format!(r#"{KILL_LEAF}, {{ fault = "kill", node = "cpu02" }}"#), "1m");
        rig.run("check").gives(1);
        rig.wait("3d");
        rig.play(&REVIVE_LEAF.replace("{ ", "{ at = 10, "));
        if watches {
            rig.run_for("1m", "watch").gives(0);
        }
        rig.wait("1m");
        for _ in 0..2 {
            rig.run("check").gives(1).says("WARNING link-down: leaf3/9");
        }
    }
}

#[test]
fn an_uplink_that_was_moved_at_both_ends_has_taken_its_own_place() {
    let mut fabric = fabrictop::sim::Builder::default();
    let (host, leaf, spine) = (fabric.adapter("login01 mlx5_0"), fabric.switch("leaf", 8), fabric.switch("spine", 8));
    fabric.cable((leaf, 1), (host, 1));
    fabric.uplinks(&[leaf], 5, 2, &[spine]);
    let rig = crate::rig::Rig::on(&fabric.topology);
    rig.run("check").gives(0);
    rig.unwatched(r#"{ fault = "move", port = "leaf/6", to = "leaf/8" }"#, "1s");
    rig.unwatched(r#"{ fault = "move", port = "spine/2", to = "spine/8" }"#, "1m");
    rig.run("check").gives(0).never_says("WARNING");
}

#[test]
fn a_restart_of_watch_resolves_nothing() {
    let rig = crate::rig::Rig::new();
    rig.play(&KILL_LEAF.replace("{ ", "{ at = 5, "));
    rig.run_for("15s", "watch").gives(0).says("node-lost opened");
    rig.wait("2d");
    rig.run_for("5s", "watch").gives(0).says("node-lost opened").never_says("closed");
}

#[test]
fn a_link_that_was_dead_before_its_switch_neither_dates_that_loss_nor_ends_with_it() {
    let rig = checked();
    rig.unwatched(r#"{ fault = "pull", port = "leaf3/13" }"#, "10m");
    rig.run("check").gives(1);
    rig.wait("10d");
    rig.run("check").gives(1);
    rig.unwatched(KILL_LEAF, "10m");
    rig.run("check").says("Lost between 2027-01-04").says("WARNING link-down");
    assert_eq!(rig.incidents_of_kind("node-lost", "--from '5d ago' --to '4d ago'").len(), 0);
    assert_eq!(rig.incidents_of_kind("link-down", "--from '5d ago' --to '4d ago'").len(), 1);
}

#[test]
fn the_pager_hears_of_no_recovery_of_a_link_that_does_not_return_with_its_switch() {
    let rig = checked();
    rig.play(
        "{ at = 10, fault = 'pull', port = 'leaf3/13' }, { at = 16, fault = 'kill', node = 'leaf3' },
         { at = 30, fault = 'revive', node = 'leaf3' }, { at = 30, fault = 'pull', port = 'leaf3/13' }",
    );
    rig.run_for("1m", &format!("watch --on-finding 'cat >> {}'", rig.file("pages").display()));
    let pages = std::fs::read_to_string(rig.file("pages")).unwrap();
    assert!(pages.contains("node-lost closed") && !pages.contains("link-down closed"), "{pages}");
}

#[test]
fn a_host_with_a_dead_adapter_is_missed_for_a_day_from_its_own_loss() {
    let rig = checked();
    rig.unwatched(r#"{ fault = "pull", port = "leaf1/5" }"#, "1m");
    rig.run("check").gives(1);
    rig.wait("23h");
    rig.unwatched(r#"{ fault = "kill", node = "gpu05" }"#, "1m");
    for _ in 0..2 {
        rig.run("check").gives(1).says("WARNING node-lost: gpu05: host lost, with 4 adapters").never_says("uneven");
        rig.wait("20h");
    }
    rig.run("check --brief").gives(0).says("still gone");
    rig.unwatched(r#"{ fault = "revive", node = "gpu05" }, { fault = "plug", port = "leaf1/5" }"#, "1m");
    rig.run("check").gives(0).says("has come back since");
    rig.run("check --brief").never_says("still gone");
}

#[test]
fn a_look_at_other_links_does_not_cut_short_a_longer_keep_lost() {
    let rig = checked();
    rig.unwatched(KILL_HOST, "1m");
    rig.run("check --keep-lost 7d").gives(1);
    rig.wait("2d");
    for narrow in ["path gpu01 gpu02", "check --nodes cpu02"] {
        rig.run(narrow).gives(0);
        rig.run("check --keep-lost 7d").gives(1).says("WARNING link-down");
    }
    rig.run("check").gives(0).says("still gone");
}

#[test]
fn switches_that_die_one_after_the_other_are_each_told_by_name() {
    for [first, second] in [["spine1", "leaf3"], ["leaf3", "spine1"]] {
        let rig = checked();
        rig.play(&format!(
            "{{ at = 5, fault = 'kill', node = '{first}' }}, {{ at = 20, fault = 'kill', node = '{second}' }}"
        ));
        rig.run_for("1m", &format!("watch --on-finding 'cat >> {}'", rig.file("pages").display()));
        let pages = std::fs::read_to_string(rig.file("pages")).unwrap();
        assert!([first, second].iter().all(|name| pages.contains(&format!("node-lost opened: {name}"))), "{pages}");
        assert!(!pages.contains("closed"), "{pages}");
    }
}

#[test]
fn a_muted_dead_spine_hides_no_leaf_that_dies_later() {
    let rig = checked();
    rig.unwatched(r#"{ fault = "kill", node = "spine1" }"#, "1m");
    rig.run(&format!("mute {} --for good", rig.worst_finding()["id"].as_str().unwrap())).gives(0);
    rig.wait("1h");
    rig.run("check").gives(0);
    rig.unwatched(KILL_LEAF, "1m");
    for _ in 0..2 {
        rig.run("check").gives(1).says("CRITICAL node-lost: leaf3: switch lost, with 9 adapters");
        rig.wait("2d");
    }
}

#[test]
fn hosts_that_lose_their_power_with_their_switch_are_no_finding_beside_it() {
    let rig = crate::rig::Rig::on(&fabrictop::sim::fat_tree(40).unwrap());
    let hosts = (33..=40).map(|host| format!("{{ at = 10, fault = 'kill', node = 'host{host:04}' }}, "));
    rig.play(&(hosts.collect::<String>() + "{ at = 11, fault = 'kill', node = 'leaf002' }"));
    rig.run_for("1m", "watch --interval 500ms").says("node-lost opened: leaf002").never_says("lost together");
    rig.run("incidents").never_says("lost together");
}

#[test]
fn a_site_s_own_rule_says_which_adapters_are_missed_together() {
    let rig = crate::rig::Rig::new();
    rig.configure(r"host_pattern = '^(?<adapter>\S+) (?<host>\S+)'");
    for rail in 0..4 {
        rig.inject(&format!("{{ fault = 'rename', node = 'gpu05 mlx5_{rail}', name = 'ib{rail} gpu05' }}"));
    }
    rig.run("check");
    rig.unwatched(r#"{ fault = "pull", port = "leaf1/5" }"#, "1m");
    rig.run("check").gives(1);
    rig.wait("23h");
    for leaf in 2..=4 {
        rig.inject(&format!("{{ fault = 'pull', port = 'leaf{leaf}/5' }}"));
    }
    for _ in 0..2 {
        rig.run("check").gives(1).says("WARNING node-lost: gpu05: host lost, with 4 adapters");
        rig.wait("20h");
    }
}

#[test]
fn the_device_that_ends_a_loss_by_taking_its_place_is_named() {
    for (node, kill, away) in [("leaf3", KILL_LEAF, "1h"), ("leaf3", KILL_LEAF, "3d"), ("cpu01", KILL_HOST, "1h")] {
        let rig = checked();
        rig.unwatched(kill, "1m");
        let watch = format!("watch --on-finding 'cat >> {}'", rig.file("pages").display());
        rig.run_for("5s", &watch).says("opened");
        rig.wait(away);
        rig.inject(&format!("{{ fault = 'impersonate', node = '{node}', of = '0x0002c903007f0000' }}"));
        rig.unwatched(&kill.replace("kill", "revive"), "1m");
        let named = "(0x0002c903007f0000) has taken its place";
        rig.run_for("5s", &watch).says(named);
        assert!(std::fs::read_to_string(rig.file("pages")).unwrap().contains(named));
        rig.run("incidents").says(named);
    }
}

#[test]
fn a_host_that_keeps_getting_new_adapters_does_not_keep_its_old_ones() {
    let mut watch = crate::rig::Rig::new().watching("--keep-lost 12s");
    let nodes = watch.run(2).topology.node_count();
    for number in 1..=8 {
        watch.inject(&format!("{{ fault = 'impersonate', node = 'cpu01', of = '0x0002c903007f{number:03}0' }}"));
        watch.inject("{ fault = 'reboot', node = 'cpu01', seconds = 1 }");
        let lost = watch.run(8).topology.node_count() - nodes;
        assert!((1..=2).contains(&lost), "{lost} are kept after {number}");
    }
}
