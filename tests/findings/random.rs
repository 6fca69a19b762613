//! Random schedules of benign and harmful stories. Nothing healthy is blamed, and no fault ends in an all-clear.

use std::time::Duration;

use fabrictop::{
    fabric::{End, Severity},
    health::{
        FindingKind, Verdict,
        verdict::{Part, Policy, Standing},
    },
    report::check,
};
use fastrand::Rng;

use crate::rig::{Watching, steps};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Story {
    Reboot,
    Disabled,
    SingleDrop,
    StrayErrors,
    ErrorsThenDrop,
    ErrorsThenReboot,
    DamageWithDrop,
    Flapping,
    LanesLost,
}

const BENIGN: [Story; 4] = [Story::Reboot, Story::Disabled, Story::SingleDrop, Story::StrayErrors];
const HARMFUL: [Story; 5] =
    [Story::ErrorsThenDrop, Story::ErrorsThenReboot, Story::DamageWithDrop, Story::Flapping, Story::LanesLost];

impl Story {
    fn finding(self) -> Option<FindingKind> {
        match self {
            Self::Reboot | Self::Disabled | Self::SingleDrop | Self::StrayErrors => None,
            Self::ErrorsThenDrop | Self::ErrorsThenReboot | Self::DamageWithDrop => Some(FindingKind::BadLink),
            Self::Flapping => Some(FindingKind::Flapping),
            Self::LanesLost => Some(FindingKind::Degraded),
        }
    }

    /// `sweep` is the time between two readings.
    fn steps(self, random: &mut Rng, port: &str, host: &str, sweep: f64) -> String {
        let start = 1.0 + 15.0 * random.f64();
        let down = 0.2 + 10.0 * random.f64();
        let later = start + 2.0 * sweep + 5.0 * random.f64();
        let step =
            |at: f64, fault: &str, rest: &str| format!("{{ at = {at:.3}, fault = '{fault}', port = '{port}'{rest} }},");
        let add =
            |at, counter: &str, amount: u32| step(at, "add", &format!(", counter = '{counter}', amount = {amount}"));
        let pull = |at, seconds: f64| step(at, "pull", &format!(", seconds = {seconds:.3}"));
        let reboot = |at: f64| {
            format!("{{ at = {at:.3}, fault = 'reboot', node = '{host}', seconds = {:.3} }},", down + 2.0 * sweep)
        };
        let many = random.u32(200..20_000);
        let of_a_drop =
            |at: f64| add(at + 0.001, "SymbolErrorCounter", many) + &add(at + 0.1, "PortXmitDiscards", many);
        match self {
            Self::Reboot => reboot(start) + &of_a_drop(start),
            Self::Disabled => step(start, "disable", "") + &of_a_drop(start) + &step(later, "plug", ""),
            Self::SingleDrop => pull(start, down) + &of_a_drop(start),
            Self::StrayErrors => add(start, "SymbolErrorCounter", 3) + &add(later, "PortRcvErrors", 2),
            Self::ErrorsThenDrop => add(start, "SymbolErrorCounter", many) + &pull(later, down) + &of_a_drop(later),
            Self::ErrorsThenReboot => add(start, "SymbolErrorCounter", many) + &reboot(later),
            Self::DamageWithDrop => pull(start, down) + &add(start, "PortRcvErrors", many),
            Self::Flapping => (0..3).map(|turn| pull(start + f64::from(turn) * (down + 1.0), down / 2.0)).collect(),
            Self::LanesLost => step(start, "train", ", width = '1x'"),
        }
    }
}

fn play(seed: u64) -> Result<(), String> {
    let random = &mut Rng::with_seed(seed);
    let sweep = random.choice([2.0, 2.0, 5.0, 10.0]).unwrap();
    let mut rig = Watching::small(
        steps(&format!("{{ fault = 'traps', on = {} }}", random.bool())),
        &format!("--interval {sweep}"),
    );
    rig.run(1);

    // Each story has a host of its own, or an uplink of a leaf of its own.
    let mut stories = Vec::new();
    let may_harm = random.u8(..3) > 0;
    for number in 1..=random.u8(1..=6) {
        let choices = if may_harm && random.bool() { &HARMFUL[..] } else { &BENIGN[..] };
        let story = *random.choice(choices).unwrap();
        let needs_host = matches!(story, Story::Reboot | Story::ErrorsThenReboot);
        let port = if number <= 4 && !needs_host && random.bool() {
            format!("leaf{number}/{}", random.u8(13..=16))
        } else {
            format!("leaf{}/{number}", random.u8(1..=4))
        };
        rig.control.play(steps(&story.steps(random, &port, &format!("gpu{number:02}"), sweep)));
        stories.push((story, End::from(rig.control.port_id(&port).unwrap()), port));
    }
    let snapshot = rig.run(100);

    let verdict =
        Verdict::new(&snapshot, Part::Fabric, Policy::of_run(fabrictop::fabric::Severity::Warning, &snapshot, &[]));
    let mut report = Vec::new();
    check::write(&mut report, &snapshot, &verdict, Some(Duration::ZERO)).unwrap();
    let fail = |why: String| Err(format!("seed {seed}: {why}\n{stories:?}\n{}", String::from_utf8_lossy(&report)));
    for finding in snapshot.findings.iter().filter(|finding| finding.severity > Severity::Info) {
        if !stories.iter().any(|(story, end, _)| story.finding() == Some(finding.kind) && finding.ends.contains(end)) {
            return fail(format!("nothing caused {}", finding.text));
        }
    }
    for (story, end, port) in &stories {
        let is_named = snapshot.findings.iter().any(|it| Some(it.kind) == story.finding() && it.ends.contains(end));
        let is_told = snapshot.incidents.iter().any(|incident| incident.finding.ends.contains(end));
        if story.finding().is_some() && !is_named || *story == Story::SingleDrop && !is_told {
            return fail(format!("{story:?} on {port} is not said"));
        }
    }
    let harmed = stories.iter().any(|(story, ..)| story.finding().is_some());
    if (verdict.standing == Standing::Faulty) != harmed {
        return fail("the verdict is wrong".into());
    }
    Ok(())
}

/// `FABRICTOP_SEEDS=200..900` plays other seeds.
#[test]
fn no_schedule_blames_what_is_healthy_or_clears_what_is_not() {
    let seeds = std::env::var("FABRICTOP_SEEDS").unwrap_or_else(|_| "0..16".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let failures: Vec<_> = (first.parse().unwrap()..end.parse().unwrap()).filter_map(|seed| play(seed).err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
