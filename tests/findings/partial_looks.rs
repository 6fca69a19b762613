//! A look that leaves ports out claims nothing of them, and takes nothing from the look that reads them.

use super::faults::{OWN_LINK, after_a_look};
use crate::rig::Rig;

#[test]
fn a_look_at_a_part_does_not_use_up_the_first_look_at_the_rest() {
    for part in ["check --nodes cpu02", "path gpu03 gpu04"] {
        let rig = Rig::new();
        rig.symbol_errors("leaf2/3", 900);
        rig.run(part).gives(0);
        rig.run("check").gives(0).says("first look").says("unknown age stand on leaf2/3");
        rig.wait("15m");
        rig.run("check").gives(0).never_says("first look").never_says("unknown age");
    }
}

#[test]
fn what_a_first_look_names_is_named_by_every_look_for_a_quarter_of_an_hour() {
    for first in ["check --brief", "check --nodes leaf2", "ticket leaf2/3"] {
        let rig = Rig::new();
        rig.symbol_errors("leaf2/3", 900);
        rig.run(first).gives(0);
        rig.run("check --nodes leaf4").gives(0).never_says("unknown age");
        rig.symbol_errors("leaf2/3", 5);
        for _ in 0..2 {
            rig.wait("7m");
            rig.run("check").gives(0).says("unknown age stand on leaf2/3 (SymbolErrorCounter 900)");
        }
        rig.wait("1m");
        rig.run("check").gives(0).never_says("unknown age");
    }
}

#[test]
fn an_old_total_is_compared_only_with_links_that_were_read() {
    let rig = Rig::new();
    rig.symbol_errors(OWN_LINK, 5000);
    rig.symbol_errors("leaf4/3", 60_000);
    rig.run("check --local").says("5,000 symbol errors; ");
    rig.run("check --nodes login01,cpu01").says("5,000 symbol errors, where other host links that were read have none");
}

#[test]
fn of_very_many_rows_that_a_plan_leaves_out_only_the_first_are_listed() {
    let rig = Rig::new();
    rig.write("plan.csv", "a_node,a_port,b_node,b_port\n".to_owned() + &"a,1,b,1\na,1,c,1\n".repeat(1000));
    let ran = rig.run("check --plan @plan.csv").says(" more rows; `fabrictop snapshot`");
    assert!(ran.to_string().lines().count() < 200, "{ran}");
}

#[test]
fn the_worst_old_totals_are_the_worst_of_those_that_no_finding_names() {
    let rig = Rig::new();
    rig.count("leaf2/3", "PortRcvErrors", 35_000);
    for port in 1..=5 {
        rig.count(&format!("leaf3/{port}"), "PortRcvErrors", port);
    }
    rig.run("check").says("old-errors").says("stand on 5 other ports, most on leaf3/5");
}

#[test]
fn a_reboot_explains_the_drops_that_a_look_without_the_adapter_has_found() {
    let rig = after_a_look("check");
    rig.reboot("cpu01");
    rig.count("leaf2/9", "LinkDownedCounter", 2);
    rig.symbol_errors("leaf2/9", 400);
    rig.run("check --switches-only").never_says("flapping");
    rig.wait("1m");
    rig.run("check").gives(0).says("cpu01 restarted");
}
