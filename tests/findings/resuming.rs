//! A diagnosis that is saved and carried on by a later run, and repairs.

use std::{sync::Arc, time::Duration};

use fabrictop::{
    fabric::Look,
    health::{Finding, Health, Repair, Saved, Snapshot},
};

use crate::rig::{Watching, brief, steps};

const BURST: &str = r#"{ fault = "add", port = "leaf2/13", counter = "SymbolErrorCounter", amount = 900 },"#;
const BAD_LINK: [&str; 1] = ["critical bad-link leaf2/13 spine1/3"];
const NONE: [&str; 0] = [];

/// One collector stands for all runs. What it reads while none is running is not passed on.
struct Runs {
    rig: Watching,
    health: Health,
    repairs: Vec<Repair>,
}

impl Runs {
    fn start() -> Self {
        let rig = Watching::small(Vec::new(), "--no-memory");
        let mut runs = Self { rig, health: Health::default(), repairs: Vec::new() };
        runs.watch("", 2);
        runs
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        self.rig.collector.snapshot()
    }

    fn findings(&self) -> Vec<Finding> {
        self.health.findings(&self.snapshot(), &Default::default())
    }

    fn watch(&mut self, faults: &str, sweeps: u32) -> Vec<String> {
        self.rig.control.play(steps(faults));
        for _ in 0..sweeps {
            self.rig.collector.sweep().unwrap();
            let (snapshot, mut events) = (self.snapshot(), self.rig.collector.take_events());
            let rises = &snapshot.history.sweeps().next_back().unwrap().rises;
            self.health.observe(&snapshot, rises, &mut events, &Default::default());
        }
        self.findings().iter().map(|finding| brief(finding, &self.snapshot().topology)).collect()
    }

    /// Ends this run, and begins the next after the faults and a pause.
    fn pause(&mut self, minutes: u64, faults: &str, meanwhile: impl FnOnce(&mut Self)) -> Vec<String> {
        let saved: Saved = serde_json::from_str(&serde_json::to_string(&self.health.save()).unwrap()).unwrap();
        let last = self.snapshot();
        let counters = Some(last.readings.clone());
        let earlier = Look { taken: last.taken.wall, topology: last.topology.clone(), counters, ..Look::default() };
        self.rig.control.play(steps(faults));
        self.rig.run(6);
        meanwhile(self);
        self.rig.clock.sleep(Duration::from_mins(minutes));
        self.rig.run(6);
        self.rig.collector.take_events();
        self.health = Health::default();
        self.health.resume(saved, Arc::new(earlier));
        self.health.set_repairs(self.repairs.clone());
        self.watch("", 2)
    }

    fn repair(&mut self) {
        let snapshot = self.snapshot();
        let port = snapshot.topology.port_index(self.rig.control.port_id("spine1/3").unwrap()).unwrap();
        self.repairs.push(Repair::new(&snapshot, port, "ops".into()));
        self.health.set_repairs(self.repairs.clone());
    }
}

#[test]
fn a_finding_keeps_its_id_and_first_time_and_closes_when_it_would_have() {
    let mut runs = Runs::start();
    assert_eq!(runs.watch(BURST, 2), BAD_LINK);
    let first = runs.findings().remove(0);
    assert_eq!(runs.pause(10, "", |_| {}), BAD_LINK);
    assert_eq!(runs.findings()[0], first);
    assert_eq!(runs.pause(60, "", |_| {}), NONE);
    let incidents = runs.health.incidents();
    assert_eq!((incidents.len(), &incidents[0].finding.id), (1, &first.id));
    assert_eq!(incidents[0].closed, Some(first.last_seen + Duration::from_mins(15)));
    runs.pause(1, "", |_| {});
    assert_eq!(runs.health.incidents(), incidents);
}

#[test]
fn what_rose_between_two_looks_is_dated_by_both_and_counts_from_the_later() {
    let mut runs = Runs::start();
    assert_eq!(runs.pause(120, BURST, |_| {}), BAD_LINK);
    let text = runs.findings()[0].text.to_string();
    assert!(
        text.contains("900 symbol errors between 2026-12-25 10:00:") && text.contains("and 2026-12-25 12:00:"),
        "{text}"
    );
    assert_eq!(runs.pause(10, "", |_| {}), BAD_LINK);
}

#[test]
fn drops_add_up_over_several_looks() {
    let mut runs = Runs::start();
    let drop = r#"{ fault = "pull", port = "leaf2/13", seconds = 1 }"#;
    assert_eq!(runs.pause(2, drop, |_| {}), NONE);
    let told = runs.health.incidents()[0].line();
    assert!(told.contains("went down once at some time between") && told.ends_with(" and came back"), "{told}");
    assert_eq!(runs.pause(2, drop, |_| {}), NONE);
    assert_eq!(runs.pause(2, drop, |_| {}), ["critical flapping leaf2/13 spine1/3"]);
}

#[test]
fn a_loss_between_two_looks_is_dated_by_both() {
    let mut runs = Runs::start();
    assert_eq!(runs.pause(60, r#"{ fault = "kill", node = "gpu03" }"#, |_| {}), ["warning node-lost gpu03 mlx5_0"]);
    assert!(runs.findings()[0].evidence[0].starts_with("Lost between 2026-12-25 10:00:"), "{:?}", runs.findings());
    assert_eq!(runs.pause(60, r#"{ fault = "revive", node = "gpu03" }"#, |_| {}), NONE);
    let excuses: Vec<_> = runs.health.incidents().iter().map(|incident| incident.excuse.clone()).collect();
    assert_eq!(excuses, [Some("gpu03 restarted".into())]);
}

#[test]
fn the_links_of_a_switch_that_returns_between_two_looks_are_part_of_its_loss() {
    let mut runs = Runs::start();
    assert_eq!(runs.pause(5, r#"{ fault = "kill", node = "leaf3" }"#, |_| {}), ["critical node-lost leaf3"]);
    assert_eq!(runs.pause(5, r#"{ fault = "revive", node = "leaf3" }"#, |_| {}), NONE);
    let lines: Vec<_> = runs.health.incidents().iter().map(|incident| incident.line()).collect();
    assert!(matches!(&lines[..], [only] if only.starts_with("leaf3: switch lost")), "{lines:#?}");
}

#[test]
fn a_repair_closes_a_finding_and_a_relapse_opens_it() {
    let mut runs = Runs::start();
    assert_eq!(runs.watch(BURST, 2), BAD_LINK);
    runs.repair();
    assert_eq!(runs.watch("", 1), NONE);
    assert_eq!(runs.health.incidents()[0].excuse.as_deref(), Some("repaired by ops"));
    assert_eq!(runs.watch(BURST, 2), BAD_LINK);
}

#[test]
fn a_repair_between_two_looks_splits_what_rose() {
    let mut runs = Runs::start();
    assert_eq!(runs.pause(5, BURST, Runs::repair), NONE);
    let repair_and_relapse = |runs: &mut Runs| {
        runs.repair();
        runs.rig.control.play(steps(&BURST.replace("900", "300")));
    };
    assert_eq!(runs.pause(5, BURST, repair_and_relapse), BAD_LINK);
    assert!(runs.findings()[0].text.contains(": 300 symbol errors"), "{:?}", runs.findings());
}

#[test]
fn findings_without_their_evidence_last_for_the_quiet_time() {
    let mut runs = Runs::start();
    runs.watch(BURST, 2);
    let (saved, last) = (Saved::from_findings(&runs.findings()), runs.snapshot());
    let counters = Some(last.readings.clone());
    runs.health = Health::default();
    runs.health.resume(
        saved,
        Arc::new(Look { taken: last.taken.wall, topology: last.topology.clone(), counters, ..Look::default() }),
    );
    assert_eq!(runs.watch("", 2), BAD_LINK);
    assert_eq!(runs.pause(20, "", |_| {}), NONE);
}
