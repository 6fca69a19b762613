//! Each file in `tests/scenarios` injects a fault amid ordinary noise, and gives the exact findings in order.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use fabrictop::{
    fabric::EventKind,
    health::{
        Finding, FindingKind, Snapshot, Verdict,
        verdict::{Part, Policy},
    },
    report::check,
    sim::{self, Step},
    workers::Request,
};
use jiff::SignedDuration;
use serde::Deserialize;

use crate::rig::{Rig, brief, clock, cluster, steps};

const OLD_TOTALS_AND_BUSY_LINKS: &str = r#"
    { fault = "set", port = "leaf1/2", counter = "SymbolErrorCounter", value = 48000 },
    { fault = "set", port = "leaf1/2", counter = "PortRcvErrors", value = 900 },
    { fault = "set", port = "spine2/3", counter = "LinkDownedCounter", value = 31 },
    { fault = "set", port = "leaf4/6", counter = "PortXmitDiscards", value = 20046 },
    { fault = "set", port = "gpu06 mlx5_2/1", counter = "LocalLinkIntegrityErrors", value = 2 },
    { fault = "rate", port = "spine1/1", counter = "PortRcvSwitchRelayErrors", per_second = 3 },
    { fault = "rate", port = "*", counter = "PortXmitWait", per_second = 2e5 },
    { fault = "rate", port = "leaf1", counter = "PortXmitWait", per_second = 7e5 },
    { fault = "load", port = "leaf1", share = 0.95 },
"#;
const A_REBOOT: &str = r#"
    { at = 10, fault = "reboot", node = "gpu08", seconds = 20 },
    { at = 10.1, fault = "add", port = "leaf1/8", counter = "PortXmitDiscards", amount = 5000 },
    { at = 30.1, fault = "add", port = "leaf1/8", counter = "SymbolErrorCounter", amount = 700 },
"#;
/// By then the reboot is over.
const CALM: u64 = 45;
/// Roughly, on this cluster.
const QUERIES_A_SWEEP: u32 = 300;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenario {
    /// A snapshot of the fabric without the faults of `before`.
    baseline: Option<Earlier>,
    /// Whether to list the `old-errors` that the noise gives.
    #[serde(default)]
    old_errors: bool,
    /// Seconds between sweeps, where the limit on queries stretches them as it does on a large fabric.
    period: Option<u32>,
    /// The port open on screen.
    focus: Option<String>,
    /// Faults from before the run.
    #[serde(default)]
    before: Vec<Step>,
    #[serde(default)]
    steps: Vec<Step>,
    /// Kinds that may come and go between the looks. Any other finding must be seen at one, and open only once.
    #[serde(default)]
    passing: Vec<FindingKind>,
    look: Vec<Look>,
    #[serde(default)]
    thresholds: toml::Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Earlier {
    age: i64,
    /// Faults that it had, and that have gone since.
    #[serde(default)]
    steps: Vec<Step>,
    /// Its `--nodes`.
    nodes: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Look {
    at: u64,
    findings: Vec<String>,
    /// The latest first, and without the reboot in the noise.
    incidents: Option<Vec<String>>,
    /// Whether `check` would give status 1.
    found: Option<bool>,
    /// Phrases that `check` would print, and phrases that it would not.
    #[serde(default)]
    says: Vec<String>,
    #[serde(default)]
    never: Vec<String>,
}

impl Look {
    fn judge(&self, snapshot: &Snapshot) -> Result<(), String> {
        let names = cluster();
        let all_known = |finding: &Finding| finding.ends.iter().all(|end| names.node_index(end.guid).is_some());
        let name = |finding| brief(finding, if all_known(finding) { &names } else { &snapshot.topology });
        let findings: Vec<_> = snapshot.findings.iter().map(name).collect();
        let incidents = snapshot.incidents.iter().filter(|it| it.excuse.as_deref() != Some("gpu08 restarted"));
        let incidents: Vec<_> = incidents.map(|incident| name(&incident.finding)).collect();
        let verdict =
            Verdict::new(snapshot, Part::Fabric, Policy::of_run(fabrictop::fabric::Severity::Warning, snapshot, &[]));
        let found = fabrictop::cli::Status::of(&verdict) == fabrictop::cli::Status::Found;
        let mut report = Vec::new();
        check::write(&mut report, snapshot, &verdict, Some(Duration::from_secs(self.at))).unwrap();
        let report = String::from_utf8(report).unwrap();
        let holds = findings == self.findings
            && self.incidents.as_ref().is_none_or(|expected| incidents == *expected)
            && self.found.is_none_or(|expected| found == expected)
            && self.says.iter().all(|phrase| report.contains(phrase))
            && !self.never.iter().any(|phrase| report.contains(phrase));
        if holds { Ok(()) } else { Err(format!("at {} s: {findings:?}, {incidents:?}, {found}\n{report}", self.at)) }
    }
}

/// By way of a snapshot document, as a user's is.
fn baseline(earlier: Earlier) -> String {
    let rig = Rig::new().after([steps(OLD_TOTALS_AND_BUSY_LINKS), earlier.steps].concat());
    rig.clock.step_wall(SignedDuration::from_secs(-earlier.age));
    let scope = earlier.nodes.map(|nodes| format!("--nodes {nodes}")).unwrap_or_default();
    rig.run(&format!("snapshot --sweeps 1 {scope}")).gives(0).stdout
}

fn play(scenario: Scenario) -> Result<(), String> {
    let rig = Rig::new().after([steps(OLD_TOTALS_AND_BUSY_LINKS), scenario.before].concat());
    rig.configure(&toml::Table::from_iter([("thresholds".to_owned(), scenario.thresholds.into())]).to_string());
    let mut flags = String::from("--no-memory");
    if let Some(earlier) = scenario.baseline {
        rig.write("baseline.json", baseline(earlier));
        flags += " --baseline @baseline.json";
    }
    if let Some(period) = scenario.period {
        flags += &format!(" --max-rate {}", QUERIES_A_SWEEP / period);
    }
    let mut rig = rig.watching(&flags);
    rig.control.play([steps(A_REBOOT), scenario.steps].concat());
    let focus = scenario.focus.map(|port| rig.control.port_id(&port).unwrap());
    rig.collector.request(Request::Focus(focus));
    let start = rig.clock.now().wall;
    let mut elapsed = 0;
    let mut seen = BTreeSet::new();
    for look in scenario.look {
        let mut snapshot = Snapshot::clone(&rig.run(look.at - elapsed));
        elapsed = look.at;
        let period = snapshot.sweep.unwrap().period.as_secs() as u32;
        if scenario.period.is_some_and(|asked| period.abs_diff(asked) > asked / 5) {
            return Err(format!("{period} s between sweeps"));
        }
        Arc::make_mut(&mut snapshot.findings).retain(|it| scenario.old_errors || it.kind != FindingKind::OldErrors);
        look.judge(&snapshot)?;
        seen.extend(snapshot.findings.iter().map(|finding| finding.id.clone()));
    }
    for event in rig.collector.take_events() {
        let EventKind::Finding { id, finding, open: true } = &event.kind else { continue };
        let finding: &FindingKind = &finding.parse().unwrap();
        let second = event.time.duration_since(start).as_secs() as u64;
        let rebooting = second < CALM && *finding == FindingKind::NodeLost && event.text.contains("gpu08");
        if !rebooting && *finding != FindingKind::OldErrors && !scenario.passing.contains(finding) && !seen.remove(id) {
            return Err(format!("at {second} s: {}", event.text));
        }
    }
    Ok(())
}

/// `FABRICTOP_SCENARIOS=flapping,uneven` plays only those whose names begin so.
#[test]
fn each_scenario_gives_exactly_its_findings() {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scenarios")).unwrap();
    let paths: BTreeSet<_> = folder.map(|entry| entry.unwrap().path()).collect();
    assert!(paths.len() >= 20);
    let wanted = std::env::var("FABRICTOP_SCENARIOS").unwrap_or_default();
    let is_wanted =
        |path: &&PathBuf| wanted.split(',').any(|it| path.file_name().unwrap().to_str().unwrap().starts_with(it));
    assert!(paths.iter().any(|path| is_wanted(&path)), "no scenario's name begins with {wanted}");
    let failures = paths.iter().filter(is_wanted).filter_map(|path| {
        let scenario = toml::from_str(&fs::read_to_string(path).unwrap()).map_err(|error| error.to_string());
        Some(format!("{}: {}\n", path.file_name()?.display(), scenario.and_then(play).err()?))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn no_finding_of_the_demo_closes_in_its_first_seconds() {
    let clock = clock();
    let ran = Rig::of(sim::demo(clock.clone()).control(), clock).run_for("8s", "watch --kinds finding,changed");
    assert!(ran.stdout.lines().count() == 3 && ran.stdout.matches(" opened: ").count() == 3, "{ran}");
}

#[test]
fn the_demo_shows_its_dying_cable_first_and_only_its_story_after() {
    let clock = clock();
    let mut rig = Rig::of(sim::demo(clock.clone()).control(), clock).watching("");
    let mut list = |seconds| {
        let snapshot = rig.run(seconds);
        snapshot.findings.iter().map(|finding| brief(finding, &snapshot.topology)).collect::<Vec<_>>()
    };
    let [cable, slow, blind] = [
        "critical bad-link leaf12/10 gpu0042 mlx5_3/1",
        "warning degraded leaf30/21 gpu0117 mlx5_5/1",
        "warning saturated gpu0009 mlx5_1/1 leaf02/9",
    ];
    assert_eq!(list(6), [cable, slow, blind]);
    let later = [
        cable,
        "critical flapping leaf21/45 spine13/21",
        "warning node-lost gpu0188 mlx5_0",
        slow,
        "warning key-violation leaf17/5 gpu0069 mlx5_0/1",
        "warning unanswered gpu0077 mlx5_2",
        blind,
        "info congested leaf33/22 gpu0150 mlx5_0/1",
    ];
    assert_eq!(list(54), later);
}
