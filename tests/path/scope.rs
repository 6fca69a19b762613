//! A scope on three tiers, and what a ticket says of a link between switches.

use std::fs;

use fabrictop::{fabric::Topology, health::Snapshot, report::ticket::Ticket, sim::Builder};
use jiff::tz::TimeZone;

use crate::{
    rig::{Rig, brief, steps},
    support::{Wiring, fabrictop, run},
};

/// Three pods, each of two leaves under two spines. `hostPL` is on `leafPL`, and port 3 of `spinePS` leads to `coreS`.
fn pods() -> Topology {
    let mut fabric = Builder::default();
    let cores = [1, 2].map(|core| fabric.switch(&format!("core{core}"), 4));
    for pod in 1..=3 {
        let leaves = [1, 2].map(|leaf| fabric.switch(&format!("leaf{pod}{leaf}"), 4));
        let spines = [1, 2].map(|spine| fabric.switch(&format!("spine{pod}{spine}"), 4));
        fabric.uplinks(&leaves, 2, 2, &spines);
        for side in 0..2 {
            let host = fabric.adapter(&format!("host{pod}{} mlx5_0", side + 1));
            fabric.cable((leaves[side], 1), (host, 1));
            fabric.cable((spines[side], 3), (cores[side], pod));
        }
    }
    fabric.topology
}

fn watch(faults: &str) -> std::sync::Arc<Snapshot> {
    let mut rig = Rig::on(&pods()).watching("");
    rig.control.play(steps(faults));
    rig.run(8)
}

#[test]
fn a_link_above_the_spines_concerns_only_hosts_whose_traffic_can_cross_it() {
    let snapshot = watch(r#"{ fault = "rate", port = "core1/2", counter = "SymbolErrorCounter", per_second = 500 }"#);
    for (nodes, is_between) in
        [("host11,host22", true), ("host11,host31", false), ("host2[1-2]", false), ("host21", false)]
    {
        let scoped = snapshot.scoped(&nodes.parse().unwrap());
        let between: Vec<_> = scoped.findings_between.iter().map(|finding| brief(finding, &scoped.topology)).collect();
        assert_eq!(between, Vec::from_iter(is_between.then_some("critical bad-link core1/2 spine21/3")), "{nodes}");
        assert_eq!(*scoped.findings, []);
    }
}

/// Two pods of one leaf and one spine, whose links to the core are as given.
pub fn two_pods(rates: [&str; 2]) -> Wiring {
    let mut wiring = Wiring::default().switch("core", 4);
    for (pod, rate) in (1..).zip(rates) {
        let [leaf, spine] = ["leaf", "spine"].map(|tier| format!("{tier}{pod}"));
        wiring = wiring.switch(&leaf, 4).switch(&spine, 4).cable((&leaf, 4), (&spine, 1), "4xHDR");
        wiring = wiring.cable((&spine, 4), ("core", pod), rate);
        wiring = (1..=3).fold(wiring, |wiring, port| wiring.host(&format!("node{pod}{port}"), (&leaf, port)));
    }
    wiring
}

#[test]
fn check_lists_what_lies_between_and_keeps_its_status() {
    let folder = tempfile::tempdir().unwrap();
    let [now, before] = ["now.topo", "before.topo"].map(|name| folder.path().join(name));
    fs::write(&now, two_pods(["4xHDR", "4xQDR"]).text()).unwrap();
    fs::write(&before, two_pods(["4xHDR"; 2]).text()).unwrap();
    let mut check = fabrictop();
    check.args(["check", "--interval", "100ms", "--nodes", "node11,node21", "--simulate"]).arg(now);
    let report = run(check.arg("--baseline").arg(before)).success();
    assert!(report.starts_with("Between these hosts: WARNING degraded: "), "{report}");
    assert!(report.contains("not in the status: 1 finding; read 4 of 4 more ports."), "{report}");
}

#[test]
fn a_ticket_says_what_is_lost_if_the_link_is_pulled() {
    let snapshot = watch(r#"{ fault = "pull", port = "leaf32/2" }"#);
    let loss = |port: &str| {
        let port = fabrictop::fabric::location::find_port(&snapshot.topology, port).unwrap();
        let end = Some(snapshot.topology.id(port).into());
        let ticket = Ticket {
            snapshot: &snapshot,
            end,
            findings: Vec::new(),
            incident: None,
            event: None,
            zone: &TimeZone::UTC,
        };
        ticket.lines().into_iter().find(|line| line.label == "If pulled: ").map(|line| line.words)
    };
    assert_eq!(loss("spine11/2").unwrap(), "leaf12 loses 1 of 2 uplinks");
    assert_eq!(loss("core2/1").unwrap(), "spine12 loses the last of its uplinks");
    assert_eq!(loss("leaf32/2").unwrap(), "nothing more is lost; it is down, and leaf32 has 1 of 2 uplinks left");
    assert_eq!(loss("leaf11/1"), None);
}
