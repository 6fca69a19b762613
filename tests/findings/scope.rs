//! What a look at some hosts covers, and what it leaves to others.

use fabrictop::{
    health::{FindingKind, Verdict},
    sim::{Simulator, fat_tree},
};

use crate::rig::{Rig, Watching, brief, clock, steps};

fn confined_to(nodes: &str) -> String {
    format!("watch --nodes {nodes}")
}

#[test]
fn a_silent_device_is_a_gap_for_the_hosts_that_it_may_serve() {
    for (silent, nodes, gap) in [
        ("gpu03 mlx5_2", "gpu03", Some("leaf3/3")),
        ("gpu03 mlx5_2", "gpu04", None),
        ("gpu03", "gpu04", None),
        // Nothing tells how many adapters a host with no like has.
        ("gpu03 mlx5_0", "login01", Some("leaf1/3")),
        ("gpu03 mlx5_2", "login01", None),
        ("spine2", "cpu01", Some("leaf2/14")),
        // Every host lacks its adapter on that leaf, so none stands out.
        ("leaf4", "gpu03", Some("spine1/")),
    ] {
        let fault = steps(&format!(r#"{{ fault = "silence", node = "{silent}" }}"#));
        let snapshot = Watching::small(fault, &confined_to(nodes)).run(5);
        let gaps = fabrictop::report::verdict::gaps(&snapshot, &Verdict::of_present(&snapshot))
            .into_iter()
            .map(|gap| gap.what)
            .collect::<Vec<_>>();
        assert!(gap.map_or(gaps.is_empty(), |port| gaps.concat().contains(port)), "{silent}, {nodes}: {gaps:?}");
    }
}

#[test]
fn a_fault_of_another_device_on_the_same_switch_is_left_out() {
    let restarts = r#"{ at = 5, every = 20, fault = "pull", port = "gpu03", seconds = 5 }"#;
    for (before, during, kind, inside, outside) in [
        ("", restarts, FindingKind::Flapping, "gpu03", "gpu04"),
        (r#"{ fault = "hold-init", port = "leaf3" }"#, "", FindingKind::NotActive, "cpu02", "cpu01"),
    ] {
        let mut rig = Watching::small(steps(before), "");
        rig.control.play(steps(during));
        let snapshot = rig.run(80);
        let has = |nodes: &str| snapshot.scoped(&nodes.parse().unwrap()).findings.iter().any(|it| it.kind == kind);
        assert_eq!([inside, outside].map(has), [true, false], "{kind}");
    }
}

#[test]
fn findings_elsewhere_do_not_crowd_out_those_in_scope() {
    let findings = |nodes| {
        let (tree, clock) = (fat_tree(1280).unwrap(), clock());
        let simulator = Simulator::new(&tree, clock.clone());
        for host in (1..1200).step_by(2) {
            let fault = format!(r#"{{ fault = "train", port = "host{host:04} mlx5_0/1", width = "1x" }}"#);
            simulator.control().inject(steps(&fault).remove(0).fault).unwrap();
        }
        clock.sleep(std::time::Duration::from_secs(10));
        let snapshot = Rig::of(simulator.control(), clock).watching(&confined_to(nodes)).run(1);
        snapshot.findings.iter().map(|finding| brief(finding, &tree)).collect::<Vec<_>>()
    };
    assert_eq!(findings("host1198"), [""; 0]);
    assert_eq!(findings("host1199"), ["warning degraded leaf038/15 host1199 mlx5_0/1"]);
}
