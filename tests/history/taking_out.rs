//! The lines that take a bad link out, and the commands that go with them.

use super::known_cluster;
use crate::rig::Rig;

/// The advice of each finding, by the start of its text.
fn advice_on(rig: &Rig, port: &str) -> String {
    let document = rig.run("check --json").gives(1).json();
    let mut findings = document["findings"].as_array().unwrap().iter();
    let finding = findings.find(|finding| finding["text"].as_str().unwrap().starts_with(port)).unwrap();
    finding["advice"].as_str().unwrap().to_owned()
}

#[test]
fn a_critical_bad_link_has_the_line_and_its_undoing_and_a_warning_has_neither() {
    let rig = known_cluster("refused");
    rig.symbol_errors("leaf3/13", 900);
    rig.symbol_errors("leaf3/14", 20);
    let line = format!("ibportstate -C sim0 -P 1 -G {} 13", rig.control.port_id("leaf3/13").unwrap().guid);
    let advice = advice_on(&rig, "leaf3/13");
    assert!(
        advice.ends_with(&format!("cuts off no host: `{line} disable`. To undo that: `{line} enable`.")),
        "{advice}"
    );
    assert!(!advice_on(&rig, "leaf3/14").contains("ibportstate"));
    rig.inject("{ fault = 'disable', port = 'leaf3/13' }");
    assert!(advice_on(&rig, "leaf3/13").ends_with(&format!("After the repair: `{line} enable`.")));
}

#[test]
fn lines_that_together_cut_off_a_leaf_say_so_and_address_the_spines() {
    let rig = known_cluster("refused");
    rig.inject("{ fault = 'pull', port = 'leaf3/15' }, { fault = 'pull', port = 'leaf3/16' }");
    for port in ["leaf3/13", "leaf3/14", "leaf3/9"] {
        rig.symbol_errors(port, 900);
    }
    for (port, spine) in [("leaf3/13", "spine1/5"), ("leaf3/14", "spine2/5")] {
        let (advice, guid) = (advice_on(&rig, port), rig.control.port_id(spine).unwrap().guid);
        assert!(advice.contains("with the other bad links disabled cuts off cpu02,gpu[01-08] and leaf3"), "{advice}");
        assert!(advice.contains(&format!("-G {guid} 5 disable")), "{advice}");
    }
    assert!(
        advice_on(&rig, "leaf3/9")
            .contains("Do not disable it: with other bad links disabled, it could not be reached")
    );
    rig.run("ticket leaf3/13").says("If pulled: leaf3 loses 1 of 2 uplinks; the rest are bad too");
}

#[test]
fn no_lines_together_cut_off_this_host_or_a_subnet_manager() {
    for (leaf, why) in [("leaf1", "to most of the fabric"), ("leaf3", "to the subnet manager on cpu02")] {
        let rig = known_cluster("refused");
        rig.inject("{ fault = 'start-sm', node = 'cpu02' }");
        if leaf == "leaf1" {
            rig.inject("{ fault = 'end-sm', node = 'cpu02' }");
        }
        for port in 13..=16 {
            rig.symbol_errors(&format!("{leaf}/{port}"), 900);
        }
        rig.run("check")
            .gives(1)
            .says(&format!("it and other bad links are the only ways from here {why}"))
            .never_says("ibportstate");
    }
}

#[test]
fn a_host_whose_links_are_all_bad_is_not_said_to_keep_any() {
    let rig = known_cluster("refused");
    for leaf in 1..=4 {
        rig.symbol_errors(&format!("leaf{leaf}/3"), 900);
    }
    rig.run("check").gives(1).says("with the other bad links disabled cuts off gpu03").never_says("keeps its other");
}

#[test]
fn the_ticket_command_has_both_ends_the_modules_and_the_finding() {
    let rig = known_cluster("modern");
    rig.run("ticket leaf2 1/2/1")
        .gives(0)
        .says("End B: gpu03 mlx5_1")
        .says("Module: SIMULATED")
        .says("no finding is open here");
    rig.symbol_errors("leaf2/3", 900);
    rig.run("ticket gpu03 mlx5_1")
        .gives(0)
        .says("(bad-link, critical)")
        .says("mlxlink -d mlx5_1")
        .never_says("History");
    for wrong in ["leaf9/3", "leaf2/0", ""] {
        rig.run(&format!("ticket {wrong}")).gives(2);
    }
}

#[test]
fn verify_gives_its_verdicts_as_json() {
    let rig = known_cluster("refused");
    let passed = rig.run("verify leaf2/3 --for 5s --json").gives(0).json();
    assert_eq!((&passed["format"], &passed["links"][0]["verdict"]), (&1.into(), &"PASS".into()));
    assert_eq!(passed["links"][0]["ends"][0]["port"], 3);
    rig.inject("{ fault = 'train', port = 'leaf2/9', width = '1x' }");
    let rack = rig.run("verify --nodes cpu01 --for 5s --json").gives(1).json();
    let failed: Vec<_> = rack["links"].as_array().unwrap().iter().filter(|link| link["verdict"] != "PASS").collect();
    assert!(rack["status"] == 1 && failed.len() == 1 && failed[0]["reasons"][0]["remedy"].is_string(), "{rack:#}");
}
