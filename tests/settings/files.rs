//! The settings in ibdiagnet's files, in our own, and in real clusters.

use super::{NONE, findings};
use crate::{rig::Rig, support::shared_sample};

const DUMP: &str = r#"START_NODES
NodeDesc,NumPorts,NodeType,NodeGUID,DeviceID,VendorID
"leaf",2,2,0x10,54000,713
"gpu01 mlx5_0",1,1,0x20,4123,713
"gpu02 mlx5_0",1,1,0x30,4123,713
END_NODES
START_PORTS
NodeGuid,PortGuid,PortNum,GIDPrfx,MSMLID,LID,LinkWidthActv,LinkSpeedActv,PortPhyState,PortState,NMTU,OpVLs,MTUCap
0x10,0x10,0,0xfe80000000000000,1,1,0,0,5,4,5,1,5
0x10,0x10,1,0x0,0,0,2,0x400,5,4,5,3,5
0x10,0x10,2,0x0,0,0,2,0x400,5,4,5,3,5
0x20,0x21,1,0xfe80000000000000,1,2,2,0x400,5,4,5,3,5
0x30,0x31,1,0xfe80000000000000,1,3,2,0x400,5,4,5,3,5
END_PORTS
START_LINKS
NodeGuid1,PortNum1,NodeGuid2,PortNum2
0x10,1,0x20,1
0x10,2,0x30,1
END_LINKS
START_SM_INFO
NodeGUID,PortNumber,SmState,Priority
0x10,0,3,12
0x30,1,2,4
END_SM_INFO
"#;

#[test]
fn a_dump_of_ibdiagnet_shows_its_managers_and_its_links_settings() {
    let rig = Rig::new();
    let check = |old: &str, new: &str| {
        rig.write("ibdiagnet2.db_csv", DUMP.replace(old, new));
        findings(rig.run("check --json @ibdiagnet2.db_csv"))
    };
    assert_eq!(check("leaf", "leaf"), NONE);
    assert_eq!(
        check("0x30,1,2,4", "0x30,1,3,4"),
        [
            "sm-conflict: The whole fabric: 2 subnet managers are master: leaf (LID 1, priority 12), gpu02 mlx5_0 (LID 3, priority 4)"
        ]
    );
    assert_eq!(
        check("0x21,1,0xfe80000000000000,1,", "0x21,1,0xfe80000000000000,9,"),
        ["sm-conflict: gpu01: 1 port with the SM at LID 9, not leaf (LID 1, priority 12)"]
    );
    assert_eq!(
        check("1,2,2,0x400,5,4,5,3,5", "1,2,2,0x400,5,4,4,3,4"),
        ["mismatch: leaf/1 ↔ gpu01 mlx5_0: MTU 2048 at one end and 4096 at the other"]
    );
    rig.run("check @ibdiagnet2.db_csv").says("gpu01 mlx5_0 has MTU 2048, and can do no larger MTU");
}

#[test]
fn a_recording_and_a_snapshot_keep_the_lanes_the_keys_and_the_pcie_links() {
    let rig = Rig::new();
    rig.inject(
        r#"{ fault = "configure", port = "leaf1/1", vls = 8 }, { fault = "pkeys", port = "gpu01", keys = [0x8012, 0x7fff] },
           { fault = "pcie", node = "gpu01", slot_generation = 4 }"#,
    );
    rig.run_for("20s", "watch --optics --nodes gpu01 --record @night.rec");
    rig.write("moment.json", rig.run("replay @night.rec --json").gives(0).stdout);
    let document = rig.run("replay @moment.json --json").gives(0).json();
    let node = document["nodes"].as_array().unwrap().iter().find(|node| node["name"] == "gpu01 mlx5_0").unwrap();
    let port = &node["ports"][0];
    assert_eq!(
        [&port["vls"], &port["mtu_cap"], &node["pcie"]["generation"], &node["pcie"]["card_generation"]],
        [8, 4096, 4, 5]
    );
    assert_eq!(port["pkeys"]["keys"], serde_json::json!(["0x8012", "0x7fff"]));
}

/// Those of the kinds that this group of tests is about.
fn in_sample(name: &str) -> Vec<String> {
    let kinds = ["sm-conflict:", "no-standby:", "mismatch:", "partition:", "rail:", "pcie:"];
    let ran = Rig::new().run(&format!("check --json '{}'", shared_sample(name).unwrap().display()));
    findings(ran).into_iter().filter(|finding| kinds.iter().any(|kind| finding.starts_with(kind))).collect()
}

#[test]
#[ignore = "needs the shared samples"]
fn of_the_shared_samples_only_one_host_of_ndr_has_such_a_fault() {
    assert_eq!(
        in_sample("topologies/ndr.topo"),
        ["rail: b08-p1-dgx-08-c01: HCA-5 and HCA-6 are exchanged, each on the other's rail"]
    );
    for name in ["topologies/selene-compute.topo.gz", "topologies/director-putty.topo.gz", "ibdiagnet"] {
        assert_eq!(in_sample(name), NONE, "{name}");
    }
}
