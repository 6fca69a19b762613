//! Hosts, tiers, scopes and labels on the fabrics of real sites.

use std::collections::BTreeMap;

use crate::support::{fabrictop, run, shared_sample};
use fabrictop::{
    fabric::{
        Topology,
        hosts::{HostRule, Hosts},
        label,
    },
    formats::topology,
    wire::PortNumber,
};
use serde_json::Value;

fn sample(name: &str) -> (Topology, Hosts) {
    let topology = topology::read(&shared_sample(&format!("topologies/{name}")).unwrap()).unwrap();
    let hosts = Hosts::new(&topology, &HostRule::default());
    (topology, hosts)
}

fn histogram<T: Ord>(values: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().collect()
}

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_adapters_make_hosts_unless_they_have_default_names() {
    // Hosts by their number of adapters, and adapters with no host, as counted from the files' `Ca` lines.
    for (name, sizes, hostless) in [
        ("selene-compute.topo.gz", &[(1, 11), (8, 458)][..], 0),
        ("director-putty.topo.gz", &[(2, 2), (7, 3), (8, 275)], 103),
        ("ndr.topo", &[(2, 2), (3, 10), (4, 109)], 69 + 3),
        ("small.topo", &[(2, 4), (4, 1)], 0),
    ] {
        let (_, hosts) = sample(name);
        assert_eq!(histogram(hosts.all().iter().map(|host| host.adapters.len())), sizes, "{name}");
        assert_eq!(hosts.hostless().len(), hostless, "{name}");
    }
}

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_tiers_agree_with_the_switches_names() {
    let (topology, hosts) = sample("selene-compute.topo.gz");
    for (role, tier, switches) in [(";LG", 1, 200), (";CSPINE", 2, 320), (";CCORE", 3, 140)] {
        let of_role = topology.nodes().filter(|(_, node)| node.name.contains(role));
        assert_eq!(histogram(of_role.map(|(node, _)| hosts.tier(node))), [(Some(tier), switches)], "{role}");
    }
}

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_quantum_2_ports_have_labels_and_twins() {
    let (topology, _) = sample("ndr.topo");
    let port = |number| topology.find_port("A09-P1-IBLEAF-04-04", PortNumber(number)).unwrap();
    assert_eq!(label::of_port(&topology, port(3)).as_deref(), Some("1/2/1"));
    assert_eq!(label::module_mates(&topology, port(3)), [port(4)]);
    assert_eq!(label::of_port(&topology, port(65)), None);
}

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_scoped_to_four_hosts_gives_their_eight_adapters_each() {
    let selene = shared_sample("topologies/selene-compute.topo.gz").unwrap();
    let finished =
        run(fabrictop().args(["snapshot", "--nodes", "luna-[0466-0469],luna-9999", "--simulate"]).arg(selene));
    assert!(finished.stderr.contains("not on the fabric: luna-9999"), "{}", finished.stderr);
    let document: Value = serde_json::from_str(&finished.success()).unwrap();
    let adapters = document["nodes"].as_array().unwrap().iter().filter(|node| node["kind"] == "ca");
    let hosts = histogram(adapters.map(|node| node["host"].as_str().unwrap()));
    assert_eq!(hosts, ["luna-0466", "luna-0467", "luna-0468", "luna-0469"].map(|host| (host, 8)));
}
