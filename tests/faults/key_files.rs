//! M_Keys that change while we run.

use std::{fs, time::Duration};

use fabrictop::{
    engine::Keys,
    sim::{self, Fault, Simulator},
    transport::Clock,
    workers::{Collector, Setup, inputs::key_files::KeyFiles},
};
use jiff::Timestamp;

use crate::support::wait_until;

#[test]
fn a_node_that_wants_a_new_key_answers_once_the_key_file_has_it() {
    let tree = sim::fat_tree(40).unwrap();
    let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
    let simulator = Simulator::new(&tree, clock.clone());
    let control = simulator.control();
    let folder = tempfile::tempdir().unwrap();
    let mut collector = Collector::new(Box::new(simulator), clock, Setup::default());
    collector.follow_keys(KeyFiles::new(folder.path().to_owned(), Keys::default()).follow());
    collector.sweep().unwrap();

    control.inject(Fault::MKey { node: "*".into(), key: 0xabc, level: 2 }).unwrap();
    control.inject(Fault::Rename { node: "host0040".into(), name: "renamed mlx5_0".into() }).unwrap();
    collector.run_for(Duration::from_secs(20)).unwrap();
    assert!(collector.snapshot().topology.find_node("renamed").is_err());

    let lines: String = tree.addressed_ports().map(|(_, port)| format!("{} 0xabc\n\n", port.guid)).collect();
    fs::write(folder.path().join("new"), lines).unwrap();
    fs::rename(folder.path().join("new"), folder.path().join("guid2mkey")).unwrap();
    wait_until("the new name is read", || {
        collector.run_for(Duration::from_secs(1)).unwrap();
        collector.snapshot().topology.find_node("renamed").is_ok()
    });
}
