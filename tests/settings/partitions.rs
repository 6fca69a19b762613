//! `partition`, and the P_Keys in a `key-violation`.

use std::time::Duration;

use fabrictop::workers::Request;

use super::{NONE, findings};
use crate::rig::Rig;

const JOB: &str = "check --json --nodes gpu[01-04]";

/// `gpu01` to `gpu04` are full members of the partition 0x12, whose key lies in the last block of their tables.
fn tenant() -> Rig {
    let rig = Rig::new();
    for host in 1..=4 {
        rig.inject(&format!(
            r#"{{ fault = "pkeys", port = "gpu0{host}", keys = [0xffff, {}0x8012] }}"#,
            "0, ".repeat(126)
        ));
    }
    rig
}

#[test]
fn an_adapter_that_lacks_the_key_of_its_like_is_found_within_the_nodes_alone() {
    let rig = tenant();
    assert_eq!(findings(rig.run(JOB).gives(0)), NONE);
    rig.inject(r#"{ fault = "pkeys", port = "gpu03 mlx5_2", keys = [0xffff] }"#);
    assert_eq!(findings(rig.run(JOB).gives(1)), ["partition: gpu03 mlx5_2: lacks P_Key 0x0012"]);
    for others in ["", "--nodes gpu[01-08]", "--nodes gpu[02-04]"] {
        rig.run(&format!("check {others}")).gives(0).never_says("partition");
    }
    rig.inject(r#"{ fault = "pkeys", port = "gpu03", keys = [0xffff, 0x12] }"#);
    assert_eq!(findings(rig.run(JOB).gives(1)), ["partition: gpu03: is only a limited member of partition 0x0012"]);
}

#[test]
fn a_host_that_boots_has_time_to_get_its_keys_and_one_that_loses_them_is_told() {
    let rig = tenant();
    rig.play(
        r#"{ at = 10, fault = "reboot", node = "gpu02", seconds = 15 }, { at = 11, fault = "pkeys", port = "gpu02", keys = [0xffff] },
           { at = 45, fault = "pkeys", port = "gpu02", keys = [0xffff, 0x8012] },
           { at = 100, fault = "pkeys", port = "gpu04 mlx5_1", keys = [0xffff] }"#,
    );
    let told = rig.run_for("3m", "watch --nodes gpu[01-04]").says("gpu04 mlx5_1: lacks P_Key 0x0012").stdout;
    assert_eq!(told.matches("lacks P_Key").count(), 1, "{told}");
}

#[test]
fn the_dashboard_compares_the_named_hosts_and_reads_the_port_on_screen() {
    let rig = tenant();
    rig.inject(r#"{ fault = "pkeys", port = "gpu03 mlx5_2", keys = [0xffff] }"#);
    let mut dashboard = rig.dashboard("--nodes gpu[01-04]");
    let [shown, other] = ["leaf1/7", "gpu06 mlx5_0"].map(|port| rig.control.port_id(port).unwrap());
    dashboard.request(Request::Focus(Some(shown)));
    dashboard.run_for(Duration::from_secs(3)).unwrap();
    let snapshot = dashboard.snapshot();
    assert_eq!(snapshot.findings.iter().map(|finding| &*finding.summary).collect::<Vec<_>>(), ["lacks P_Key 0x0012"]);
    let keys = |port| snapshot.partitions.table(port).map(|table| table.value.to_string());
    assert_eq!(
        [shown, rig.control.port_id("gpu07 mlx5_0").unwrap()].map(keys),
        [Some("0x7fff".into()), Some("0x7fff".into())]
    );
    assert_eq!(keys(other), None);
}

#[test]
fn a_key_violation_says_who_lacks_what() {
    let rig = tenant();
    rig.inject(
        r#"{ fault = "pkeys", port = "leaf1/2", keys = [0xffff] },
           { fault = "rate", port = "leaf1/2", counter = "PortRcvConstraintErrors", per_second = 5 }"#,
    );
    rig.run("check").gives(1).says("key-violation").says("leaf1/2 lacks P_Key 0x0012, which gpu02 mlx5_0 has");

    let rig = tenant();
    rig.play(r#"{ at = 1, fault = "trap", port = "gpu02 mlx5_1", number = 257 }"#);
    rig.run_for("10s", "watch --record @traps.rec");
    rig.run("check @traps.rec").gives(1).says("login01 mlx5_0 lacks P_Key 0x0012, which gpu02 mlx5_1 has");
}
