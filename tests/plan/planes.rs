//! XDR's planes are one cable, and the chips of a switch one switch.

use std::fs;

use fabrictop::{
    fabric::{NodeIndex, Topology},
    sim::Builder,
    wire::{PortNumber, Speed, Width, link::NodeKind},
};

use crate::{rig::Rig, support::shared_sample};

const PLAN: &str = "a_node,a_port,b_node,b_port,rate
leaf1,1,gpu01,mlx5_0,800G
leaf1,2,gpu02,mlx5_0,800G
leaf1,3,gpu03,mlx5_0,800G
leaf1,73,spine1,1,4xXDR
";

/// Wired as [`PLAN`], and seen from `gpu01`. `dark` is a port of `leaf1` and a plane that has no link.
fn fabric(dark: Option<(u8, u8)>) -> Topology {
    let mut fabric = Builder::default();
    let adapters = [1, 2, 3].map(|host| {
        let adapter = fabric.node(NodeKind::Ca, &format!("gpu{host:02} mlx5_0"), 4);
        fabric.topology[adapter].device_id = 0x1023;
        for plane in fabric.topology[adapter].slots() {
            fabric.topology[plane].guid = fabric.topology[adapter].guid;
        }
        adapter
    });
    let [leaf, spine] = ["leaf1", "spine1"].map(|name| switch(&mut fabric, name));
    for (plane, (leaf, spine)) in (1..).zip(leaf.into_iter().zip(spine)) {
        let hosts = (1..).zip(adapters).map(|(port, adapter)| (port, (adapter, plane)));
        for (port, far) in hosts.chain([(73, (spine, 1))]).filter(|&(port, _)| dark != Some((port, plane))) {
            link(&mut fabric, (leaf, port), far, Speed::Xdr);
        }
    }
    fabric.topology
}

fn switch(fabric: &mut Builder, name: &str) -> [NodeIndex; 4] {
    let chips = [1, 2, 3, 4].map(|chip| fabric.switch(&format!("MF0;{name}:Q3400_RA/U{chip}"), 148));
    for (place, &chip) in chips.iter().enumerate() {
        fabric.topology[chip].device_id = 0xd2f4;
        fabric.topology[chip].system_guid = fabric.topology[chips[0]].guid;
        link(fabric, (chip, 146), (chips[(place + 1) % 4], 147), Speed::Ndr);
    }
    chips
}

fn link(fabric: &mut Builder, near: (NodeIndex, u8), far: (NodeIndex, u8), speed: Speed) {
    assert!(fabric.cable(near, far));
    for (node, number) in [near, far] {
        let port = fabric.topology[node].port(PortNumber(number)).unwrap();
        fabric.topology[port].link.width = Some(Width::X1);
        fabric.topology[port].link.speed = Some(speed);
    }
}

fn rig(dark: Option<(u8, u8)>) -> Rig {
    let rig = Rig::on(&fabric(dark));
    rig.write("plan.csv", PLAN);
    rig
}

/// The kind and the text of every finding of a check, those of `info` too.
fn findings(rig: &Rig, flags: &str) -> Vec<String> {
    let document = rig.run(&format!("check --json {flags}")).json();
    let text = |finding: &serde_json::Value| format!("{}: {}", finding["kind"], finding["text"]).replace('"', "");
    document["findings"].as_array().unwrap().iter().map(text).collect()
}

#[test]
fn a_healthy_fabric_passes_a_plan_with_a_row_for_each_cable_and_writes_that_plan() {
    let rig = rig(None);
    rig.run("check --plan @plan.csv").gives(0).says("No findings.").says("4 planned, 4 right");
    rig.run("links").gives(0).says("4 links.");
    let written = rig.run("links --csv").gives(0).stdout;
    let rows: Vec<_> = written.lines().skip(1).map(|row| row.trim_end_matches(',')).collect();
    assert_eq!(rows, PLAN.replace("800G", "4xXDR").lines().skip(1).collect::<Vec<_>>());
    rig.run("check --local --expect-rate 4xXDR --expect-ports 1").gives(0).says("active at 4xXDR");
}

#[test]
fn a_dark_plane_is_named_once_and_leaves_the_wiring_right() {
    for (dark, expected) in [
        ((3, 3), "degraded: leaf1/3 ↔ gpu03 mlx5_0/1: plane 3 of 4 is down"),
        ((2, 1), "degraded: leaf1:U2/2 ↔ gpu02 mlx5_0/2: plane 1 of 4 is down"),
        ((73, 2), "degraded: leaf1/73 ↔ spine1/1: plane 2 of 4 is down"),
    ] {
        let rig = rig(Some(dark));
        assert_eq!(findings(&rig, "--plan @plan.csv"), [expected]);
        rig.run("check --plan @plan.csv").gives(1).says("4 planned, 4 right");
        rig.run("links").says("3xXDR").says("4 links.");
        let (port, plane) = dark;
        for link in [format!("leaf1:U4/{port}"), "--nodes gpu[01-03]".into()] {
            rig.run(&format!("verify {link} --for 3s")).gives(1).says(&format!("of which plane {plane} of 4 is down"));
        }
    }
}

#[test]
fn planes_that_wait_in_init_for_a_dark_one_are_not_blamed() {
    let rig = rig(Some((3, 3)));
    for plane in [1, 2, 4] {
        rig.inject(&format!("{{ at = 0, fault = 'hold-init', port = 'gpu03/{plane}' }}"));
    }
    assert_eq!(findings(&rig, ""), ["degraded: leaf1/3 ↔ gpu03 mlx5_0/1: plane 3 of 4 is down"]);
}

#[test]
fn a_pulled_cable_is_one_finding() {
    for (ends, expected) in [
        (["gpu02/1", "gpu02/2", "gpu02/3", "gpu02/4"].as_slice(), "all 4 planes are down"),
        (&["gpu02/4"], "plane 4 of 4 is down"),
    ] {
        let rig = rig(None);
        rig.run("check").gives(0);
        for end in ends {
            rig.inject(&format!("{{ at = 0, fault = 'pull', port = '{end}' }}"));
        }
        rig.wait("1m");
        let found = findings(&rig, "");
        assert!(matches!(&found[..], [only] if only.starts_with("link-down: ") && only.contains("gpu02")), "{found:?}");
        rig.run("check").gives(1).says(expected);
    }
}

#[test]
fn two_exchanged_cables_are_one_swap() {
    let rig = rig(None);
    rig.write("plan.csv", PLAN.replace("1,2,gpu02", "1,2,gpu03").replace("1,3,gpu03", "1,3,gpu02"));
    assert_eq!(findings(&rig, "--plan @plan.csv"), ["miswired: swap the cables in leaf1/2 and leaf1/3"]);
}

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_xdr_files_pass_their_plan_and_name_their_dark_plane() {
    let rig = Rig::new();
    for name in ["xdr-plan.csv", "xdr-planes.topo", "xdr-healthy.db_csv", "xdr-plane-down-init.db_csv"] {
        rig.write(name, fs::read(shared_sample(&format!("inputs/{name}")).unwrap()).unwrap());
    }
    rig.run("check @xdr-planes.topo --plan @xdr-plan.csv").says("3 planned, 3 right");
    assert_eq!(findings(&rig, "@xdr-healthy.db_csv --plan @xdr-plan.csv"), [""; 0]);
    let dark = findings(&rig, "@xdr-plane-down-init.db_csv");
    assert_eq!(dark, ["degraded: leaf1/3 ↔ gpu03 mlx5_0/1: plane 3 of 4 is down"]);
}
