//! Whatever the plan readers accept can be compared with a fabric, and no row is counted twice.
#![no_main]

use std::{io::Cursor, sync::Arc};

use fabrictop::{
    fabric::{
        hosts::{HostRule, Hosts},
        plan::Plan,
    },
    formats::plan::{parse_csv, parse_xlsx},
    health::plan::PlanMatch,
    sim,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut plan = Plan::default();
    let _ = parse_csv("plan.csv", &String::from_utf8_lossy(input), &mut plan);
    let _ = parse_xlsx("plan.xlsx", Cursor::new(input), &mut plan);
    let rows = plan.cables.len() + plan.left_out.len();
    let topology = sim::fat_tree(4).unwrap();
    let tally = PlanMatch::new(Arc::new(plan), &topology, &Hosts::new(&topology, &HostRule::default())).tally(None);
    assert!(tally.planned + tally.left_out <= rows);
});
