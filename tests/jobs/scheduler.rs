//! When the scheduler is asked, and what becomes of its failures and its text. Slurm's programs are stand-ins here.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::Value;

use super::{START, calls, schedule};
use crate::rig::Rig;

const ERRORS: &str = "{ at = 100, fault = 'add', port = 'leaf1/3', counter = 'SymbolErrorCounter', amount = 5000 }";

fn install(rig: &Rig, program: &str, script: &str) {
    let name = format!("usr/bin/{program}");
    rig.write(&name, format!("#!/bin/sh\necho {program} \"$@\" >>'{}'\n{script}\n", rig.file("calls").display()));
    fs::set_permissions(rig.file(&name), fs::Permissions::from_mode(0o755)).unwrap();
}

fn pager(rig: &Rig) -> String {
    format!("watch --interval 10s --on-finding 'cat >>\"{}\"'", rig.file("pages").display())
}

fn first_page(rig: &Rig) -> Value {
    serde_json::from_str(fs::read_to_string(rig.file("pages")).unwrap().lines().next().unwrap()).unwrap()
}

#[test]
fn the_scheduler_is_asked_only_when_jobs_are_wanted_and_once_a_minute() {
    let rig = Rig::new();
    schedule(&rig, &[("1", "GPU[02-03].example.com", 0, None), ("2", "gpu04", 0, None), ("3", "gpu03", -90, Some(-9))]);
    rig.run("check");
    rig.run("check --local");
    rig.run("check --local --job 1").gives(2).says("--job does not apply");
    rig.run("check --job 1 --nodes gpu01").gives(2);
    rig.run_for("70s", "watch --interval 10s");
    assert_eq!(calls(&rig), 0);

    rig.play(ERRORS);
    rig.run_for("170s", &pager(&rig));
    assert_eq!(calls(&rig), 3);
    let page = first_page(&rig);
    assert_eq!(page["jobs"], serde_json::json!([{ "id": "1", "user": "ops" }]));
    assert!(page["text"].as_str().unwrap().ends_with("Jobs there: 1 (ops)"), "{page}");
    rig.run("ticket leaf1/3").says("Jobs: 1 (ops)\n");
    // The module of leaf2/3 also serves gpu04, and an uplink serves all hosts of its leaf.
    rig.run("ticket leaf2/3").says("Jobs: 1 (ops), 2 (ops)\n");
    rig.run("ticket leaf3/13").says("Jobs: 1 (ops), 2 (ops)\n");
    rig.run("ticket leaf1/7").says("Jobs: none\n");
    rig.run("mute --job 2 --for 1h").gives(0).says("gpu04");
}

#[test]
fn a_scheduler_that_is_missing_or_fails_gets_one_message_and_holds_up_no_page() {
    let rig = Rig::new();
    rig.run("job 1").gives(2).says("no scheduler").says("incidents --nodes");
    rig.run("ticket leaf1/3").never_says("Jobs");

    rig.configure("jobs_command = 'echo no route to host >&2; exit 4'");
    rig.run("job 1").gives(3).says("jobs_command failed (exit status: 4: no route to host)");
    assert_eq!(rig.run("job 1 --json").gives(3).json()["status"], 3);
    rig.run("check --job 1").gives(3);
    rig.play(ERRORS);
    let watched = rig.run_for("200s", &pager(&rig));
    assert_eq!(watched.stderr.matches("no route to host").count(), 1, "{watched}");
    assert!(first_page(&rig)["text"].as_str().unwrap().contains("leaf1/3"));

    rig.configure("jobs_command = 'yes'");
    rig.run("job 1").gives(3).says("printed more than");
    rig.configure("jobs_command = 'echo Usage: qstat'");
    rig.run("job 1").gives(3).says("no line of the form ID|USER|START|END|HOSTLIST");
}

#[test]
fn the_schedulers_text_stays_text_and_a_line_that_is_left_out_is_named() {
    let rig = Rig::new();
    schedule(&rig, &[]);
    let mut lines = format!("1|\x1b[2Jo\u{202e}ps|{START}||gpu01\n\n2|ops|soon||gpu02\r\n3|ops|||\n1_2|").into_bytes();
    lines.extend([&[0xff][..], format!("|{START}||gpu02\n").as_bytes()].concat());
    rig.write("jobs", lines);
    rig.run("job 1").says("Job 1 (?[2Jo?ps)").says("Job 1_2 (\u{fffd})").never_says("\x1b");
    rig.run("job 2").gives(2).says("line 3 is not");
    rig.run("job 3").gives(2);

    let tasks: Vec<_> = (0..100).map(|task| format!("5_{task}")).collect();
    schedule(&rig, &tasks.iter().map(|id| (id.as_str(), "gpu01", -9, Some(-1))).collect::<Vec<_>>());
    rig.run("job 5").gives(2).says("give one task");
    rig.run("job 5_7").gives(3).says("Job 5_7 ");
}

#[test]
fn slurm_gets_only_an_id_and_its_controller_is_spared_where_the_accounts_know_all() {
    let rig = Rig::new();
    install(&rig, "sacct", &format!("echo '7|7|ops|CANCELLED by 0|{START}|{START}|gpu01'"));
    install(&rig, "squeue", "echo slurm_load_jobs error: Invalid job id specified >&2; exit 1");
    for id in ["0", "7,8", "7.0", "'7; id'", "'$(id)'", "-- --help"] {
        rig.run(&format!("job {id}")).gives(2);
    }
    assert_eq!(calls(&rig), 0);
    rig.run("job 7").says("Job 7 (ops) on gpu01").says(", CANCELLED\n");
    assert_eq!(calls(&rig), 1);
    rig.run("job 8").gives(2);

    install(&rig, "sacct", "echo Slurm accounting storage is disabled >&2; exit 1");
    rig.run("job 8").gives(3).says("accounting storage is disabled");
    install(&rig, "squeue", &format!("echo '8|8|ops|RUNNING|{START}|{}|gpu02'", START + 9000));
    rig.run("job 8").says("on gpu02, since").says("earlier runs may be missing");
}
