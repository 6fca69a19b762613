//! What the technician is told to move.

use fabrictop::{
    fabric::{Link, location::find_port},
    health::{
        Snapshot, Verdict,
        verdict::{Gap, Standing},
    },
    store::document,
    workers::Setup,
};

use super::rig::{HEADINGS, Rack, findings, look, tally, whole_plan};

const SWAP: [&str; 3] = ["leaf1/9 > leaf1/20", "leaf1/10 > leaf1/9", "leaf1/20 > leaf1/10"];
const NONE: [&str; 0] = [];

fn says(snapshot: &Snapshot, phrase: &str) -> bool {
    let first = &snapshot.findings[0];
    first.evidence.iter().chain([&first.advice]).any(|line| line.contains(phrase))
}

#[test]
fn rates_that_cannot_be_read_cost_one_line_and_no_status() {
    let rig = crate::rig::Rig::new();
    rig.write("plan.csv", "a_node,a_port,b_node,b_port,rate\nleaf1,1,gpu01,mlx5_0,fast\nleaf1,2,gpu02,mlx5_0,fast");
    let said = "plan.csv: line 2: passed over 2 rates unlike 4xNDR, NDR, 400G or 400000: fast";
    rig.run("check --plan @plan.csv").gives(0).says(said).says("2 planned, 2 right");
    rig.run_for("5s", "watch --plan @plan.csv").says(said);
}

#[test]
fn one_racks_plan_passes_and_does_not_list_the_rest_of_the_cluster() {
    let snapshot = look(&whole_plan(), &[]);
    assert_eq!(findings(&snapshot), NONE);
    assert_eq!(tally(&snapshot), "10 planned, 10 right, 0 miswired, 0 missing");
    assert_eq!(Verdict::of_present(&snapshot).standing, Standing::FirstLook);

    let snapshot = look(&whole_plan().replace("leaf1,33,spine,1\n", ""), &[]);
    assert_eq!(findings(&snapshot), ["unplanned: leaf1/33 (panel 1/17/1) ↔ spine/1 (panel 1/1/1): not in the plan"]);
}

#[test]
fn two_exchanged_cables_are_one_finding_that_closes_when_they_are_put_right() {
    let mut rack = Rack::new(&whole_plan(), &SWAP);
    let snapshot = rack.look();
    assert_eq!(findings(&snapshot), ["miswired: swap the cables in leaf1 1/5/1 and 1/5/2"]);
    assert!(says(&snapshot, "leaf1/9 (panel 1/5/1): planned gpu01 mlx5_0, found gpu02 mlx5_0"));
    assert_eq!(tally(&snapshot), "10 planned, 8 right, 2 miswired, 0 missing");
    assert_eq!(findings(&rack.after(&SWAP)), NONE);
}

#[test]
fn exchanged_rails_are_swapped_at_the_host() {
    let snapshot = look(&whole_plan(), &["leaf1/9 > leaf1/20", "leaf2/9 > leaf1/9", "leaf1/20 > leaf2/9"]);
    assert_eq!(findings(&snapshot), ["miswired: swap the cables in gpu01 mlx5_0 and gpu01 mlx5_1"]);
}

#[test]
fn a_plug_in_the_wrong_port_is_one_finding() {
    let snapshot = look(&whole_plan(), &["leaf1/9 > leaf1/20"]);
    assert_eq!(findings(&snapshot), ["miswired: leaf1/9 (panel 1/5/1): planned gpu01 mlx5_0, found nothing"]);
    assert!(says(&snapshot, "Move the cable in leaf1/20 (panel 1/10/2) to leaf1/9 (panel 1/5/1)."));

    let snapshot = look(&format!("{}leaf1,20,gpu05,mlx5_0", whole_plan()), &["leaf1/9 > leaf1/20"]);
    assert_eq!(tally(&snapshot), "11 planned, 9 right, 1 miswired, 1 missing");
}

#[test]
fn an_absent_cable_host_or_switch_is_one_finding() {
    for (fault, expected) in [
        ("fault = 'pull', port = 'leaf1/9'", "leaf1/9 (panel 1/5/1) ↔ gpu01 mlx5_0: cable missing"),
        ("fault = 'kill', node = 'gpu01'", "host gpu01 missing, with 2 cables"),
        ("fault = 'kill', node = 'leaf2'", "switch leaf2 missing, with 5 cables"),
    ] {
        assert_eq!(findings(&look(&whole_plan(), &[fault])), [format!("missing: {expected}")]);
    }
}

#[test]
fn a_missing_cable_says_whether_a_module_is_plugged_in() {
    let empty_cages = "leaf1,21,gpu09,mlx5_0\nleaf2,21,gpu09,mlx5_1\nleaf1,23,gpu09,mlx5_2\n";
    for (rows, faults, phrase) in [
        ("", &["fault = 'pull', port = 'leaf1/9'"][..], "leaf1/9 holds a module: SIMULATED OSFP-2xSR4, serial SIM"),
        ("leaf1,21,gpu09,mlx5_0\n", &[], "Plug in the module or the cable of leaf1/21."),
        (empty_cages, &[], "Nothing is plugged into leaf1/21, leaf"),
    ] {
        let snapshot = Rack::new(&(whole_plan() + rows), faults).after(&[]);
        assert!(says(&snapshot, phrase), "{:?}", snapshot.findings);
    }
}

#[test]
fn what_goes_while_we_watch_is_not_also_missing() {
    let mut rack = Rack::new(&whole_plan(), &[]);
    rack.look();
    let snapshot = rack.after(&["fault = 'pull', port = 'leaf1/9'", "fault = 'kill', node = 'gpu04'"]);
    let kinds: Vec<_> = snapshot.findings.iter().map(|finding| finding.kind.name()).collect();
    assert!(kinds.len() == 2 && kinds.contains(&"link-down") && kinds.contains(&"node-lost"), "{kinds:?}");
    assert_eq!(tally(&snapshot), "10 planned, 7 right, 0 miswired, 3 missing");
}

#[test]
fn what_is_silent_or_nameless_is_neither_right_nor_wrong() {
    for (fault, unchecked) in [
        ("fault = 'silence', node = 'leaf2'", 5),
        ("fault = 'rename', node = 'gpu01 mlx5_0', name = 'MT4129 ConnectX7   Mellanox Technologies'", 1),
    ] {
        let snapshot = look(&whole_plan(), &[fault]);
        let expected = format!("10 planned, {} right, 0 miswired, 0 missing, {unchecked} not checked", 10 - unchecked);
        assert_eq!(tally(&snapshot), expected);
        assert!(Verdict::of_present(&snapshot).gaps.iter().any(|gap| matches!(gap, Gap::PlanCablesUnchecked { .. })));
    }
}

#[test]
fn a_link_below_the_plans_rate_is_degraded() {
    let with_rate = |rate| findings(&look(&whole_plan().replace("spine,1\n", &format!("spine,1,{rate}\n")), &[]));
    let slow = with_rate("4xXDR");
    assert!(slow.len() == 1 && slow[0].starts_with("degraded: leaf1/33") && slow[0].ends_with("not 4xXDR"), "{slow:?}");
    assert_eq!(with_rate("200G"), NONE);
}

#[test]
fn bad_rows_are_named_and_the_rest_is_checked() {
    let rows = "leaf1,9,gpu09,mlx5_0\nleaf1,99,gpu08,mlx5_0\n,,gpu07,mlx5_0\nGPU02,mlx5_0,leaf1,1/5/2\n";
    let snapshot = look(&(whole_plan() + rows), &[]);
    let left_out: Vec<_> = snapshot.plan.as_ref().unwrap().left_out.iter().map(ToString::to_string).collect();
    let expected = [
        "plan.csv: line 2: leaf1/9 has another cable at line 12",
        "plan.csv: line 12: leaf1/9 has another cable at line 2",
        "plan.csv: line 13: leaf1 has no port 99",
        "plan.csv: line 14: an end has no node",
    ];
    assert_eq!(left_out, expected);
    assert_eq!(tally(&snapshot), "9 planned, 9 right, 0 miswired, 0 missing; 4 rows left out");
    assert_eq!(findings(&snapshot), NONE);
}

#[test]
fn a_scope_has_what_is_missing_from_its_own_hosts_only() {
    let faults = ["fault = 'pull', port = 'leaf1/9'", "fault = 'kill', node = 'gpu03'"];
    for (nodes, count) in [("gpu01", 1), ("gpu02", 0), ("gpu[02-03]", 1)] {
        let setup = Setup { nodes: Some(nodes.parse().unwrap()), ..Setup::default() };
        assert_eq!(Rack::with(&whole_plan(), &faults, setup).look().findings.len(), count, "{nodes}");
        assert_eq!(look(&whole_plan(), &faults).scoped(&nodes.parse().unwrap()).findings.len(), count, "{nodes}");
    }
}

#[test]
fn rack_unit_and_label_are_in_findings_and_survive_a_document() {
    let plan = format!("{HEADINGS}gpu01,mlx5_0,leaf1,9,,C-17,B09,12,B10,U38\n");
    let snapshot = look(&plan, &["fault = 'train', port = 'leaf1/9', width = '1x'"]);
    let link = "leaf1/9 (panel 1/5/1, rack B10, U38) ↔ gpu01 mlx5_0 (rack B09, U12), cable C-17";
    assert!(snapshot.findings[0].text.starts_with(link), "{}", snapshot.findings[0].text);

    let mut json = Vec::new();
    document::write(&mut json, &snapshot, &[]).unwrap();
    let topology = document::parse(str::from_utf8(&json).unwrap()).unwrap().observed.topology;
    assert_eq!(Link::of(&topology, find_port(&topology, link).unwrap()).in_full(), link);
}
