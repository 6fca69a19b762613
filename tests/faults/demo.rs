//! The demo's story, as the findings tell it.

use std::{collections::BTreeSet, time::Duration};

use fabrictop::{
    fabric::Severity,
    health::FindingKind,
    sim,
    transport::Clock,
    workers::{Collector, Setup},
};
use jiff::Timestamp;

#[test]
fn the_dying_cable_comes_first_and_the_rest_follows_within_a_minute() {
    let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
    let simulator = sim::demo(clock.clone());
    let bad_port = simulator.control().port_id("leaf12/10").unwrap();
    let mut collector = Collector::new(Box::new(simulator), clock, Setup::default());
    for seconds in [8, 39] {
        collector.run_for(Duration::from_secs(seconds)).unwrap();
        let snapshot = collector.snapshot();
        let worst = &snapshot.findings[0];
        assert_eq!((worst.kind, worst.severity), (FindingKind::BadLink, Severity::Critical), "{worst:?}");
        assert_eq!(worst.ends[0], bad_port.into());
        assert_eq!(snapshot.sweep.unwrap().period, Duration::from_secs(2));
    }

    let snapshot = collector.snapshot();
    let kinds: BTreeSet<_> = snapshot.findings.iter().map(|finding| finding.kind.name()).collect();
    let story = ["bad-link", "congested", "degraded", "flapping", "key-violation", "saturated", "unanswered"];
    assert_eq!(kinds, story.into(), "{:#?}", snapshot.findings);
    assert!(snapshot.trap_counts.len() >= 5, "{:?}", snapshot.trap_counts);
}
