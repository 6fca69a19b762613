//! Real clusters' cabling, simulated healthy.

use std::{collections::BTreeSet, sync::Arc};

use fabrictop::{
    fabric::hostlist::Hostlist,
    formats::topology,
    health::{Finding, FindingKind, Snapshot},
};

use crate::rig::Rig;
use crate::support::shared_sample;

/// With the file as its own baseline.
fn diagnose(name: &str) -> Arc<Snapshot> {
    let path = shared_sample(&format!("topologies/{name}")).unwrap();
    let mut rig = Rig::on(&topology::read(&path).unwrap()).watching(&format!("--baseline '{}'", path.display()));
    (0..2).for_each(|_| _ = rig.collector.sweep().unwrap());
    rig.collector.snapshot()
}

#[test]
#[ignore = "needs the shared samples"]
fn no_shared_sample_gives_a_warning_or_differs_from_itself() {
    for name in ["small.topo", "ndr.topo", "director-putty.topo.gz", "selene-compute.topo.gz"] {
        let snapshot = diagnose(name);
        assert!(snapshot.sweep_count == 2 && snapshot.baseline.is_some());
        let is_the_exchanged_pair =
            |finding: &Finding| name == "ndr.topo" && &*finding.id.0 == "rail:host/b08-p1-dgx-08-c01";
        let mut others = snapshot.findings.to_vec();
        others.retain(|finding| finding.kind != FindingKind::Uneven && !is_the_exchanged_pair(finding));
        assert!(others.is_empty(), "{name}: {others:#?}");
    }
}

#[test]
#[ignore = "needs the shared samples"]
fn the_shared_sample_of_selene_has_thirteen_uneven_leaves() {
    let snapshot = diagnose("selene-compute.topo.gz");
    let topology = &snapshot.topology;
    let neighbours = |node| topology.ports_of(node).filter_map(|(_, port)| Some(topology.node_of(port.peer?)));
    let short = topology.nodes().filter(|&(node, _)| {
        neighbours(node).any(|far| far.name.starts_with("luna-"))
            && neighbours(node).filter(|far| far.is_switch()).count() == 19
    });
    let short: BTreeSet<_> = short.map(|(_, leaf)| (leaf.guid, "19 of 20 uplinks")).collect();
    let found: BTreeSet<_> =
        snapshot.findings.iter().map(|finding| (finding.ends[0].guid, &*finding.summary)).collect();
    assert_eq!((found, snapshot.findings.len()), (short, 13));
}

#[test]
#[ignore = "needs the shared samples"]
fn the_shared_sample_of_ndr_names_the_hosts_that_lack_an_adapter_and_no_healthy_one() {
    let snapshot = diagnose("ndr.topo");
    let finding = snapshot.findings.iter().find(|finding| finding.summary.contains("without HCA-5")).unwrap();
    let hosts: Hostlist = finding.hosts.as_ref().unwrap().parse().unwrap();
    assert!(hosts.names().len() == 10 && finding.ends.is_empty() && !finding.text.contains("HCA-1"), "{finding:?}");
}
