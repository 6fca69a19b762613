//! The names and the status in NCCL's message.

use std::net::Ipv6Addr;

use fabrictop::wire::PortNumber;

use crate::rig::{Rig, cluster};

#[test]
fn a_gid_and_a_host_with_its_adapter_name_a_port_in_every_command() {
    let topology = cluster();
    let guid = topology[topology.find_port("gpu03 mlx5_1", PortNumber(1)).unwrap()].guid;
    let gid = Ipv6Addr::from_bits(0xfe80 << 112 | u128::from(guid.0));
    let in_full = gid.segments().map(|segment| format!("{segment:04X}")).join(":");
    let rig = Rig::new();
    for name in [&gid.to_string(), &in_full, "gpu03:mlx5_1", "GPU03.example.com:mlx5_1"] {
        rig.run(&format!("reset {name} --yes")).gives(0).says("gpu03 mlx5_1");
        rig.run(&format!("path {name} gpu04:mlx5_1")).gives(0).says("gpu03 mlx5_1 to gpu04 mlx5_1");
        rig.run(&format!("links --nodes {name}")).gives(0).says("gpu03 mlx5_1").never_says("gpu03 mlx5_0");
    }
    rig.run("reset gpu03:mlx5_1:1 --yes").gives(0).says("gpu03 mlx5_1");
    rig.run(&format!("errors -G {gid}")).gives(0).says("1 nodes checked");
    for unknown in ["gpu03:mlx5_9", "fe80::1", "::", "::ffff:10.0.0.1"] {
        rig.run(&format!("reset {unknown} --yes")).gives(2);
    }
}

#[test]
fn a_status_says_whether_it_points_at_the_fabric_and_what_to_run() {
    let rig = Rig::new();
    rig.run("decode status 12").gives(0).says("IBV_WC_RETRY_EXC_ERR").says("Perhaps").says("fabrictop job ID");
    rig.run("decode status 13").gives(0).says("IBV_WC_RNR_RETRY_EXC_ERR").says("Fabric:  No.");
    rig.run("decode status 5").gives(0).says("IBV_WC_WR_FLUSH_ERR").says("first other status");
    rig.run("decode status 129").gives(2).says("vendor");
}
