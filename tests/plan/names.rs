//! Which port a plan means.

use std::sync::Arc;

use fabrictop::{
    fabric::{
        Observation, Topology,
        hosts::{HostRule, Hosts},
    },
    health::Snapshot,
    report::links,
    sim::Builder,
    wire::link::NodeKind,
};

use super::rig::{HEADINGS, compare};

const QUANTUM: u16 = 0xd2f0;
const ODD_NAMES: [&str; 9] = [
    "=1+1",
    "0012",
    "#7",
    "a;b,\"c\"",
    "",
    "twin mlx5_0",
    "twin mlx5_0",
    "'q",
    "MT4129 ConnectX7   Mellanox Technologies",
];

fn fabric() -> Topology {
    let mut fabric = Builder::default();
    let ndr = fabric.switch("MF0;ndr:MQM9700/U1", 65);
    fabric.aggregation_node(ndr);
    fabric.switch("ndr spare", 65);
    fabric.switch("split-ndr", 129);
    for (number, (name, ports)) in (40..).zip([
        ("MF0;hdr:MQM8700/U1", 41),
        ("MF0;split-hdr:MQM8700/U1", 81),
        ("MF0;core:MCS8500/L16/U1", 41),
        ("MF0;core:MCS8500/L16/U2", 41),
        ("Quantum Mellanox Technologies", 41),
    ]) {
        let switch = fabric.switch(name, ports);
        fabric.topology[switch].device_id = QUANTUM;
        fabric.cable((ndr, number), (switch, 40));
    }
    for (number, name) in (1..).zip(["gpu01 mlx5_0", "gpu01 mlx5_1", "solo"].into_iter().chain(ODD_NAMES)) {
        let adapter = fabric.adapter(name);
        fabric.cable((ndr, number), (adapter, 1));
    }
    let store = fabric.node(NodeKind::Ca, "store HCA-1", 2);
    fabric.cable((ndr, 20), (store, 1));
    fabric.cable((ndr, 21), (store, 2));
    fabric.topology
}

/// The port that the first row's first end is, or why it is none.
fn meaning(end: &str, more_rows: &str) -> String {
    let topology = fabric();
    let plan = compare(&topology, &format!("{HEADINGS}{end},zz,1\n{more_rows}"));
    match plan.left_out.first() {
        Some(row) => row.reason.to_string(),
        None => plan.cables[0].ports().next().map_or("absent".into(), |port| topology.port_title(port)),
    }
}

#[test]
fn an_end_is_found_by_name_or_guid_and_by_number_label_or_adapter() {
    for (ends, port) in [
        (&["NDR,10", "ndr,Port 1/5/2", "ndr,5/2", "ndr,sw5p2", "ndr.example.com,10"][..], "ndr/10"),
        (&["MF0;ndr:MQM9700/U1,10", "0x2c90300100000,10", "0002:c903:0010:0000,10"], "ndr/10"),
        (&["hdr,7", "hdr,1/7", "hdr,IB1/7"], "hdr/7"),
        (&["split-hdr,1/2", "split-hdr,1/1/2"], "split-hdr/2"),
        (&["split-ndr,2/2/1", "split-ndr,1/2/2/1"], "split-ndr/7"),
        (&["split-ndr,1/1/2"], "split-ndr/2"),
        (&["core,Blade 16_Port 2/20", "core:L16/U2,20"], "core:L16/U2/20"),
        (&["gpu01,mlx5_1", "gpu01,GPU01 mlx5_1", "gpu01 mlx5_1,1", "gpu01 mlx5_1,"], "gpu01 mlx5_1"),
        (&["store,HCA-1/2", "store,2"], "store HCA-1/2"),
        (&["solo,mlx5_0"], "solo"),
        (&["gpu01,mlx5_9", "gpu02,mlx5_0", "core,Blade 17_Port 1/1"], "absent"),
    ] {
        ends.iter().for_each(|end| assert_eq!(meaning(end, ""), port, "{end}"));
    }
    assert_eq!(meaning("split-hdr,1/2", "split-hdr,1/7,zz,2"), "split-hdr/3");
}

#[test]
fn a_number_under_hca_port_is_a_hosts_adapter_or_a_switchs_port() {
    let topology = fabric();
    let plan = "Name,HCA/Port,Name,Port\ngpu01,1,ndr,1\ngpu01,2,ndr,2\nstore,1,ndr,20\nhdr,40,ndr,40";
    assert_eq!(compare(&topology, plan).tally(None).to_string(), "4 planned, 4 right, 0 miswired, 0 missing");
}

#[test]
fn nothing_is_guessed() {
    for (end, reason) in [
        ("gpu01,1", "\"gpu01\" fits several nodes"),
        ("core,20", "\"core\" fits several nodes"),
        ("twin,mlx5_0", "\"twin mlx5_0\" fits several nodes"),
        ("store,HCA-1", "it does not say which port of store HCA-1"),
        ("core:L16,1/5", "the front panel of core:L16 is not known"),
        ("ndr,1/33/1", "ndr has no port 1/33/1"),
        ("ndr,0", "ndr has no port 0"),
        ("ndr,3-Jan", "ndr has no port \"3-Jan\""),
    ] {
        assert!(meaning(end, "").starts_with(reason), "{end}: {}", meaning(end, ""));
    }
}

#[test]
fn a_fabric_passes_its_own_plan_whatever_its_names() {
    let topology = fabric();
    let hosts = Arc::new(Hosts::new(&topology, &HostRule::default()));
    let snapshot = Snapshot::from(Observation { topology, hosts, ..Observation::default() });
    let mut csv = Vec::new();
    links::write_plan(&mut csv, &snapshot, &links::list(&snapshot)).unwrap();
    let csv = String::from_utf8(csv).unwrap();
    assert!(csv.contains("\nndr,1,gpu01,mlx5_0,4xNDR,") && csv.contains(",'=1+1,"), "{csv}");

    let plan = compare(&snapshot.topology, &csv);
    assert_eq!(plan.tally(None).to_string(), "19 planned, 19 right, 0 miswired, 0 missing", "{csv}");
    assert_eq!(plan.unplanned, []);
}
