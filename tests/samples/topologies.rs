//! Real topologies, as their owners saved them: each is read, simulated and discovered exactly.

use std::collections::BTreeSet;

use crate::support::{Lab, run, shared_sample};
use fabrictop::{
    fabric::{PortId, ReadStatus, Topology},
    formats::topology,
    sim::{self, Simulator},
    transport::Clock,
    wire::Counter,
    workers::{Collector, Setup},
};
use jiff::Timestamp;

fn cables(topology: &Topology) -> BTreeSet<(PortId, PortId, Option<String>)> {
    let ends = topology.ports().filter_map(|(near, port)| Some((near, port.peer?)));
    ends.map(|(near, far)| (topology.id(near), topology.id(far), topology[near].link.rate_name())).collect()
}

fn is_discovered_exactly(given: &Topology) {
    let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
    let simulator = Simulator::new(given, clock.clone());
    let control = simulator.control();
    let mut collector = Collector::new(Box::new(simulator), clock, Setup::default());
    collector.discover().unwrap();
    assert_eq!([collector.sweep().unwrap().unanswered, collector.sweep().unwrap().unanswered], [0, 0]);

    let snapshot = collector.snapshot();
    assert_eq!(control.differences(&snapshot.topology), [""; 0]);
    assert!(cables(&snapshot.topology) == cables(given));
    assert_eq!((snapshot.topology.node_count(), &snapshot.conflicts[..]), (given.node_count(), &[][..]));
    for (index, _) in snapshot.topology.ports().filter(|(_, port)| port.is_up()) {
        let reading = &snapshot.readings[index];
        let busy = reading.status == ReadStatus::Ok && reading.rate(Counter::PortXmitData) > Some(0.0);
        assert!(busy, "{}: {reading:?}", snapshot.topology.port_title(index));
    }
}

fn sample(name: &str, switches: usize, adapters: usize, links: usize) {
    let given = topology::read(&shared_sample(&format!("topologies/{name}")).unwrap()).unwrap();
    let found = given.nodes().filter(|(_, node)| node.is_switch()).count();
    assert_eq!((found, given.node_count() - found, given.links().count()), (switches, adapters, links));
    is_discovered_exactly(&given);
}

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_with_loops_and_mixed_speeds() {
    sample("small.topo", 2, 13, 16);
}

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_at_ndr() {
    sample("ndr.topo", 40, 582, 1114);
}

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_saved_from_putty() {
    sample("director-putty.topo.gz", 400, 2328, 8723);
}

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_of_selene() {
    sample("selene-compute.topo.gz", 666, 4341, 12_852);
}

#[test]
fn a_fat_tree_of_three_levels() {
    is_discovered_exactly(&sim::fat_tree(2049).unwrap());
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn every_form_that_ibnetdiscover_prints_gives_one_topology() {
    let lab = Lab::small();
    let printed = |flags: &[&str]| topology::parse(&run(lab.command("ibnetdiscover").args(flags)).success()).unwrap();
    let plain = printed(&[]);
    assert_eq!(
        plain.links().count(),
        run(lab.command("ibnetdiscover").arg("-p")).success().matches(" ( '").count() / 2
    );
    for flag in ["--grouping", "--full", "--max_hops", "--show"] {
        assert_eq!(cables(&printed(&[flag])), cables(&plain), "{flag}");
    }
    is_discovered_exactly(&plain);
}
