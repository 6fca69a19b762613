//! What a device did not say is neither a fault nor health.

use std::{sync::Arc, time::Duration};

use fabrictop::{
    fabric::Look,
    health::{FindingKind, Health, LinkWatch, Snapshot, Thresholds, verification::LinkResult},
    wire::{PortNumber, PortState},
};

use crate::rig::{Watching, steps};

#[test]
fn a_host_behind_a_port_of_unknown_state_is_not_missing() {
    let whole = Watching::small(Vec::new(), "").run(3);
    let is_missing = |state| {
        let mut snapshot = Snapshot::clone(&Watching::small(steps(r#"{ fault = "kill", node = "cpu01" }"#), "").run(3));
        snapshot.baseline = Some(Arc::new(Look { topology: whole.topology.clone(), ..Look::default() }));
        let port = snapshot.topology.find_port("leaf2", PortNumber(9)).unwrap();
        snapshot.topology[port].state = state;
        let (mut health, mutes) = (Health::default(), Default::default());
        health.observe(&snapshot, &[], &mut Vec::new(), &mutes);
        health.findings(&snapshot, &mutes).iter().any(|finding| finding.kind == FindingKind::Missing)
    };
    assert_eq!([PortState::Down, PortState::Unknown].map(is_missing), [true, false]);
}

#[test]
fn a_link_of_unknown_rate_does_not_pass() {
    let mut rig = Watching::small(steps(r#"{ fault = "load", port = "leaf2/3", share = 0.5 }"#), "");
    let start = rig.run(3);
    let port = start.topology.find_port("leaf2", PortNumber(3)).unwrap();
    let mut watch = LinkWatch::new(&start, port, Duration::from_secs(60));
    let mut verdict = |snapshot: &Snapshot| watch.observe(snapshot, &[], &Thresholds::default()).result;
    verdict(&rig.run(5));
    let mut snapshot = Snapshot::clone(&rig.run(5));
    assert_eq!(verdict(&snapshot), LinkResult::Pass);
    for end in [port, snapshot.topology[port].peer.unwrap()] {
        snapshot.topology[end].link.width = None;
    }
    assert_eq!(verdict(&snapshot), LinkResult::Inconclusive);
}
