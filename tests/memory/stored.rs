//! Every command that takes a file takes every kind, and tells of it what the fabric would have told.

use std::fs;

use super::{BURST, only_file};
use crate::{formats::sample, rig::Rig};

const SLOW: &str = r#"{ fault = "train", port = "leaf2/3", width = "1x" }"#;

/// A recording, a snapshot and a memory of a fabric on which a link went bad at 10:00:20, and a snapshot from before.
fn troubled() -> (Rig, String) {
    let rig = Rig::new();
    rig.write("before.json", rig.run("snapshot").stdout);
    rig.run("check").gives(0);
    rig.play(&BURST.replace("{ ", "{ at = 15, "));
    rig.run_for("30s", "watch --no-memory --optics --record @night.rec").gives(0);
    rig.write("after.json", rig.run("replay @night.rec --json").gives(0).stdout);
    rig.run("check").gives(1);
    fs::copy(only_file(&rig.memory_folder()), rig.file("last.memory")).unwrap();
    let id = rig.run("replay @night.rec --json").json()["findings"][0]["id"].as_str().unwrap().to_owned();
    (rig, id)
}

#[test]
fn check_reports_on_a_file_in_every_form() {
    let (rig, id) = troubled();
    for file in ["@night.rec", "@after.json", "@last.memory"] {
        rig.run(&format!("check {file}")).gives(1).says("CRITICAL bad-link").says("as they were at 2026-12-25 10:00");
        assert!(rig.run(&format!("check {file} --brief")).gives(1).stdout.starts_with("bad-link: leaf2/3"));
        assert_eq!(rig.run(&format!("check {file} --json")).gives(1).json()["findings"][0]["id"], *id);
        rig.run(&format!("check {file} --nodes gpu03")).gives(1);
        rig.run(&format!("check {file} --nodes cpu02")).gives(0);
        rig.run(&format!("check {file} --nodes nosuch")).gives(2);
        rig.run(&format!("incidents {file}")).gives(0).says(&id);
        rig.run(&format!("links {file}")).gives(0).says("gpu03");
    }
    rig.run("check @night.rec --at 2026-12-25T10:00:12Z").gives(0).says("No findings");
    rig.run("check @after.json --at 10:00").gives(2).says("one moment only");
    for misuse in ["--sweeps 3", "--local", "--all-subnets", "--interval 1s"] {
        rig.run(&format!("check @after.json {misuse}")).gives(2);
    }
}

#[test]
fn every_kind_serves_as_a_baseline_and_to_resume_from() {
    let (rig, _) = troubled();
    rig.inject(&BURST.replace("leaf2/3", "leaf4/5"));
    for file in ["@night.rec", "@after.json", "@last.memory"] {
        rig.run(&format!("check --baseline {file}")).gives(1).says("leaf4/5").never_says("bad-link: leaf2/3");
        rig.run(&format!("check --resume {file}")).gives(1).says("leaf4/5").says("bad-link: leaf2/3");
    }
    rig.write("notes.txt", "call the vendor\n");
    for line in ["check --baseline", "check --resume", "check", "cables", "links", "incidents", "replay --json"] {
        rig.run(&format!("{line} @notes.txt")).gives(2).says("not a snapshot document, a recording,");
    }
}

#[test]
fn a_stored_moment_is_compared_with_a_baseline_or_a_plan_and_heeds_the_mutes() {
    let rig = Rig::new();
    rig.write("plan.csv", rig.run("links --csv").stdout);
    rig.write("before.json", rig.run("snapshot").stdout);
    rig.inject(BURST);
    rig.inject(r#"{ fault = "pull", port = "leaf3/13" }"#);
    rig.wait("10s");
    rig.write("after.json", rig.run("snapshot").stdout);
    rig.run("check @after.json --plan @plan.csv").gives(1).says("WARNING missing").never_says("bad-link");
    let compared = rig.run("check @after.json --baseline @before.json --json").gives(1);
    assert_eq!(compared.faults().len(), 2, "{compared}");
    for finding in compared.json()["findings"].as_array().unwrap() {
        rig.run(&format!("mute {} --mutes @team.toml", finding["id"].as_str().unwrap())).gives(0);
    }
    rig.run("check @after.json --baseline @before.json --mutes @team.toml").gives(0).says("muted bad-link");
    let replayed = rig.run("replay @after.json --json --baseline @before.json --mutes @team.toml").json();
    assert_eq!(replayed["findings"][0]["mute"]["reason"], "no reason given");
}

#[test]
fn a_mute_of_today_covers_a_stored_finding() {
    let rig = Rig::new();
    rig.inject(SLOW);
    rig.wait("10s");
    rig.write("slow.json", rig.run("snapshot").stdout);
    let id = rig.run("check @slow.json --json").gives(1).json()["findings"][0]["id"].as_str().unwrap().to_owned();
    rig.run(&format!("mute {id}")).gives(0);
    rig.run("check @slow.json").gives(0).says("muted degraded");
    assert!(rig.run("replay @slow.json --json").json()["findings"][0]["mute"].is_null());
}

#[test]
fn cables_reports_the_modules_that_a_file_holds() {
    let rig = Rig::new();
    for name in ["recording-1-v0.2.rec", "snapshot-1-v0.2.json"] {
        rig.write("file", fs::read(sample(name)).unwrap());
        rig.run("cables @file").gives(0).says("-13.6");
        rig.run("cables @file --csv --nodes node1").gives(0).says("node1").never_says("-13.6");
        assert!(rig.run("cables @file --json").json()["nodes"][0]["ports"][0]["module"].is_object());
    }
}

#[test]
fn cabling_alone_is_never_found_healthy() {
    let rig = Rig::new();
    let switch = "switchguid=0x10(10)\nSwitch\t8 \"S-0000000000000010\"\t\t# \"leaf\" enhanced port 0 lid 1 lmc 0\n\
                  [1]\t\"H-0000000000000020\"[1]\t\t# \"node mlx5_0\" lid 2 4xHDR\n";
    let host = "caguid=0x20\nCa\t1 \"H-0000000000000020\"\t\t# \"node mlx5_0\"\n\
                [1](21)\t\"S-0000000000000010\"[1]\t\t# lid 2 lmc 0 \"leaf\" lid 1 4xHDR\n";
    rig.write("fabric.topo", format!("{switch}\n{host}"));
    rig.run("links @fabric.topo").gives(0).says("node mlx5_0");
    rig.run("check @fabric.topo").gives(3);
    rig.run("incidents @fabric.topo").gives(2).says("holds no incidents");
}
