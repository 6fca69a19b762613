//! Whatever ibdiagnet's readers accept has cables with two ends, and can be judged and written as a document.
#![no_main]

use std::sync::Arc;

use fabrictop::{
    fabric::hosts::{HostRule, Hosts},
    formats::ibdiagnet,
    health::{Health, Snapshot, Thresholds},
    store::document,
};

/// Parts the input into `ibdiagnet2.db_csv` and `ibdiagnet2.cables`.
const DIVIDER: &str = "\n====\n";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let (database, cables) = text.split_once(DIVIDER).unwrap_or((&text, ""));
    let Ok(mut observed) = ibdiagnet::parse("db_csv".as_ref(), database) else { return };
    ibdiagnet::add_modules(&mut observed, "cables".as_ref(), cables).ok();
    let mut snapshot = Snapshot::from(observed);
    let topology = &snapshot.topology;
    assert!(topology.links().all(|(near, far)| topology[far].peer == Some(near)));

    snapshot.hosts = Arc::new(Hosts::new(topology, &HostRule::default()));
    let mut health = Health::new(Thresholds::default());
    health.observe(&snapshot, &[], &mut Vec::new(), &Default::default());
    snapshot.findings = Arc::new(health.findings(&snapshot, &Default::default()));
    document::write(&mut std::io::sink(), &snapshot, &[]).unwrap();
});
