//! What one run learns from the one before.

use std::time::Duration;

use fabrictop::{
    fabric::{Phase, Severity},
    health::verification::LinkResult,
    store::mutes::MuteFiles,
    workers::{Request, Setup, diagnosis::Diagnosis},
};

use super::rig::{BAD_LINK, BURST, NONE, Site, findings, run};
use crate::support::wait_until;

#[test]
fn what_rose_between_two_looks_is_a_finding_until_the_quiet_time_after_the_later_one() {
    let site = Site::new();
    let first = site.check();
    assert!(first.earlier.is_none() && findings(&first).is_empty());
    site.unwatched(BURST, "5m");
    let second = site.check();
    assert_eq!(findings(&second), [BAD_LINK]);
    assert!(second.findings[0].evidence[0].contains("between"), "{:?}", second.findings[0].evidence);
    assert!(
        second.earlier.as_ref().unwrap().describe(second.taken.wall).starts_with("Continues from the last run, 5m")
    );

    site.unwatched("", "14m");
    let third = site.check();
    assert_eq!(findings(&third), [BAD_LINK]);
    assert_eq!(
        (&third.findings[0].id, third.findings[0].first_seen),
        (&second.findings[0].id, second.findings[0].first_seen)
    );

    site.unwatched("", "8h");
    assert_eq!(findings(&site.check()), NONE);
    let [incident] = &site.incidents()[..] else { panic!("{:?}", site.incidents()) };
    assert_eq!(incident.closed.unwrap().duration_since(second.taken.wall).as_secs().div_euclid(30) / 2, 14);
    assert_eq!(incident.finding.severity, Severity::Critical);
}

#[test]
fn remembered_findings_are_published_before_discovery_ends() {
    let site = Site::new();
    site.check();
    site.unwatched(BURST, "1m");
    let id = site.check().findings[0].id.clone();
    site.unwatched(r#"{ fault = "latency", seconds = 0.02 }"#, "1m");
    let mut dashboard = site.start(site.sources(), Setup::default());
    let early = run(&mut dashboard, 1);
    assert!(early.phase == Phase::Discovering && early.shows_remembered() && early.findings[0].id == id);
    assert!(!run(&mut dashboard, 20).shows_remembered());
}

#[test]
fn a_loss_is_told_and_ages_out_and_a_return_ends_it() {
    let site = Site::new();
    site.check();
    let losses = r#"{ fault = "kill", node = "leaf3" }, { fault = "kill", node = "cpu01" }, { fault = "pull", port = "leaf2/13" }"#;
    site.unwatched(losses, "30d");
    let lost = findings(&site.check());
    assert_eq!(lost.len(), 3, "{lost:?}");
    assert!(
        lost[0] == "critical node-lost leaf3" && lost[1..].iter().all(|line| line.contains("link-down")),
        "{lost:?}"
    );
    site.unwatched("", "23h");
    assert_eq!(findings(&site.check()), lost);
    site.unwatched(r#"{ fault = "revive", node = "leaf3" }"#, "10m");
    assert_eq!(findings(&site.check()), lost[1..]);
    let outage = site.incidents().into_iter().find(|incident| incident.finding.text.contains("leaf3"));
    assert!(outage.unwrap().closed.is_some());
    site.unwatched("", "1h");
    assert_eq!(findings(&site.check()), NONE);
}

#[test]
fn a_remembered_loss_also_ages_out_in_a_long_run() {
    let site = Site::new();
    site.check();
    site.unwatched(r#"{ fault = "kill", node = "leaf3" }"#, "1m");
    site.check();
    site.unwatched("", "23h 59m 30s");
    let mut dashboard = site.start(site.sources(), Setup::default());
    assert_eq!(findings(&run(&mut dashboard, 5)), ["critical node-lost leaf3"]);
    assert_eq!(findings(&run(&mut dashboard, 40)), NONE);
}

#[test]
fn a_host_that_restarted_between_two_looks_blames_no_cable() {
    let site = Site::new();
    site.unwatched(r#"{ fault = "load", port = "leaf2/2", share = 0.5 }"#, "1d");
    site.check();
    site.unwatched(r#"{ fault = "reboot", node = "gpu02", seconds = 20 }"#, "10m");
    assert_eq!(findings(&site.check()), NONE);
}

#[test]
fn a_scoped_run_forgets_neither_the_findings_nor_the_counters_of_the_rest() {
    let site = Site::new();
    site.check();
    site.unwatched(BURST, "1m");
    let before = site.check();
    site.unwatched(&BURST.replace("leaf2/3", "leaf4/5"), "1m");
    let (scoped, _) = site.check_with(Setup { nodes: "cpu02".parse().ok(), ..Setup::default() });
    assert_eq!(findings(&scoped), NONE);
    let after = site.check();
    assert_eq!(findings(&after).len(), 2, "{:?}", findings(&after));
    let kept = after.findings.iter().find(|finding| finding.id == before.findings[0].id);
    assert_eq!(kept.unwrap().first_seen, before.findings[0].first_seen);
}

#[test]
fn what_is_behind_a_silent_switch_is_neither_lost_nor_forgotten() {
    let site = Site::new();
    site.check();
    site.unwatched(&format!(r#"{BURST}, {{ fault = "silence", node = "leaf2" }}"#), "1m");
    for _ in 0..2 {
        let blind = findings(&site.check());
        assert!(!blind.is_empty() && blind.iter().all(|finding| finding.contains("unanswered")), "{blind:?}");
    }
    site.unwatched(r#"{ fault = "recover", node = "leaf2" }, { fault = "kill", node = "cpu01" }"#, "1m");
    assert_eq!(findings(&site.check()), [BAD_LINK, "warning link-down leaf2/9 cpu01 mlx5_0/1"]);
}

#[test]
fn a_check_and_a_restarted_recorder_agree_with_the_recorder() {
    let site = Site::new();
    site.check();
    let mut service = site.start_recorder();
    run(&mut service, 5);
    for _ in 0..3 {
        site.unwatched(r#"{ fault = "pull", port = "leaf2/13", seconds = 4 }"#, "0s");
        run(&mut service, 20);
    }
    let live = service.snapshot();
    assert_eq!(findings(&live), ["critical flapping leaf2/13 spine1/3"]);
    let checked = site.check();
    assert!(checked.earlier.as_ref().unwrap().source.to_string().contains("fabric.rec"));
    drop(service);
    site.unwatched("", "1m");
    let mut service = site.start_recorder();
    for later in [checked, run(&mut service, 5)] {
        assert_eq!(findings(&later), findings(&live));
        assert_eq!(later.findings[0].first_seen, live.findings[0].first_seen);
    }
    drop(service);
    let spells = "SELECT coalesce(closed, 'open') FROM findings WHERE kind = 'flapping'";
    assert_eq!(crate::recording::rig::query(&site.recording(), spells), ["open"]);
    let flapping = site.incidents().into_iter().filter(|incident| incident.finding.id == live.findings[0].id);
    assert_eq!(flapping.map(|incident| incident.closed).collect::<Vec<_>>(), [None]);
}

#[test]
fn a_repair_ends_a_finding_for_every_later_run_and_a_relapse_opens_it() {
    let site = Site::new();
    let file = MuteFiles::only(site.recording().with_file_name("mutes.toml"));
    let setup = || {
        let mut diagnosis = Diagnosis::new(Default::default());
        diagnosis.follow_mutes(file.clone(), &site.clock, Default::default()).unwrap();
        Setup { diagnosis: Some(diagnosis), ..Setup::default() }
    };
    site.check();
    site.unwatched(BURST, "1m");
    assert_eq!(findings(&site.check()), [BAD_LINK]);

    let mut elsewhere = site.start(Default::default(), setup());
    site.unwatched(&BURST.replace("60000", "500"), "1s");
    run(&mut elsewhere, 3);
    elsewhere.request(Request::Repaired(site.control.port_id("gpu03 mlx5_1/1").unwrap()));
    wait_until("it is saved", || elsewhere.take_reply().is_some_and(|reply| reply.succeeded));
    drop(elsewhere);
    site.unwatched("", "1m");
    assert_eq!(findings(&site.check_with(setup()).0), NONE);
    site.unwatched(&BURST.replace("60000", "500"), "1m");
    assert_eq!(findings(&site.check_with(setup()).0), [BAD_LINK]);
}

#[test]
fn only_a_pass_of_the_default_time_is_a_repair() {
    let site = Site::new();
    site.unwatched(r#"{ fault = "load", port = "leaf2/3", share = 0.5 }"#, "1s");
    let mut setup = Setup::default();
    setup.engine.interval = Duration::from_secs(20);
    let mut dashboard = site.start(site.sources(), setup);
    run(&mut dashboard, 5);
    site.unwatched(BURST, "0s");
    run(&mut dashboard, 30);
    for (seconds, left) in [(60, &[BAD_LINK][..]), (600, &[])] {
        let watch = (site.control.port_id("leaf2/3").unwrap(), Duration::from_secs(seconds));
        dashboard.request(Request::Verify(Some(watch)));
        let snapshot = run(&mut dashboard, seconds + 50);
        assert_eq!(snapshot.verification.as_ref().unwrap().result, LinkResult::Pass);
        assert_eq!(findings(&snapshot), left);
    }
}
