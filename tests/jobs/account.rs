//! What `job` says, on a simulated fabric in virtual time.

use fabrictop::workers::Fabric;
use serde_json::Value;

use super::{RECORD, even_rig, schedule};
use crate::rig::{Ran, Rig, WAITS};

/// Ten minutes of the service's recording, with these faults.
fn recorded(faults: &str) -> Rig {
    let rig = even_rig();
    rig.play(faults);
    rig.run_for("10m", RECORD).gives(0);
    rig
}

/// The list and the kind of each incident of the first run, likeliest first.
fn told(ran: &Ran) -> Vec<String> {
    let brief = |it: &Value| format!("{} {}", it["list"].as_str().unwrap(), it["kind"].as_str().unwrap());
    ran.json()["runs"][0]["incidents"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn a_drop_is_the_fault_of_its_job_alone_and_needs_no_fabric() {
    let mut rig = recorded("{ at = 288, fault = 'pull', port = 'leaf2/3', seconds = 5 }");
    rig.fabric = Fabric::Given(Vec::new());
    schedule(
        &rig,
        &[
            ("hurt", "gpu[03-04]", 60, Some(300)),
            ("neighbour", "gpu[05-06]", 60, Some(300)),
            ("next", "gpu[03-04]", 320, Some(500)),
            ("early", "gpu[03-04]", -30, Some(-5)),
            ("partly", "gpu[05-06]", -30, Some(100)),
            ("late", "gpu[05-06]", 500, Some(630)),
            ("stray", "gpu[05,77]", 60, Some(300)),
        ],
    );
    rig.wait("1h");
    let hurt = rig.run("job hurt").gives(1).says("Likely the fabric: link-down, 1").says("s before the end");
    hurt.says("leaf2/3 (panel 1/2/1) ↔ gpu03 mlx5_1").never_says("only what is stored");
    rig.run("job neighbour").gives(0).says("Not the fabric").never_says("leaf2/3");
    rig.run("job next").gives(0).says("Not the fabric");
    rig.run("job early").gives(3).says("nothing watched from 2026-12-25 09:59:30 to 09:59:55 UTC");
    rig.run("job partly").gives(3).says("a part of that time").says("from 2026-12-25 09:59:30 to 10:00:0");
    rig.run("job late").gives(3).says("to 10:10:30 UTC");
    rig.run("job stray").gives(3).says("not on the fabric: gpu77");
    rig.run("job 99").gives(2).says("no job 99");

    let span = "--from 2026-12-25T10:01:00Z --to 2026-12-25T10:05:00Z";
    let of_hosts = rig.run(&format!("incidents --nodes gpu[03-04] {span}")).gives(0).stdout;
    assert_eq!(of_hosts.split_once('\n').unwrap().1, rig.run("job hurt").stdout.split_once('\n').unwrap().1);
    let listed = rig.run(&format!("incidents --job hurt {span} --json")).gives(0).json();
    assert_eq!([&listed["incidents"][0]["kind"], &listed["standing"]], ["link-down", "faulty"]);
    assert!(listed["status"].is_null(), "{listed}");
    rig.run(&format!("incidents --nodes gpu[05-06] {span}")).gives(0).says("Not the fabric");
    rig.run(&format!("incidents --nodes nosuch {span}")).gives(2);
}

#[test]
fn what_struck_just_before_the_end_comes_first_and_each_fault_stands_in_its_own_list() {
    let rig = recorded(
        "{ fault = 'train', port = 'gpu04 mlx5_0/1', speed = 'EDR' },
         { at = 15, fault = 'add', port = 'leaf1/3', counter = 'SymbolErrorCounter', amount = 5000 },
         { at = 200, fault = 'pull', port = 'leaf1/13', seconds = 5 },
         { at = 288, fault = 'pull', port = 'leaf3/3', seconds = 5 }",
    );
    let jobs = [("1", "gpu[03-04]", 60, Some(300)), ("2", "gpu04", 60, Some(300)), ("3", "gpu05", 60, Some(300))];
    schedule(&rig, &[&jobs[..], &[("4", "gpu05,cpu01", 60, Some(300))]].concat());
    let all = told(&rig.run("job 1 --json").gives(1));
    assert_eq!(all, ["own link-down", "own bad-link", "slowing degraded", "shared link-down"]);
    rig.run("job 1").says("CRITICAL bad-link, from before the start");
    rig.run("job 2").gives(1).says("The fabric may have slowed it: degraded");
    // Only traffic between leaves has to cross an uplink.
    rig.run("job 3").gives(0).says("On shared links").says("leaf1/13").never_says("were clean");
    rig.run("job 4").gives(1).says("Possibly the fabric");
}

#[test]
fn worse_congestion_elsewhere_does_not_hide_a_jobs_own() {
    let rig = recorded(WAITS);
    schedule(&rig, &[("1", "gpu[01-02]", 60, Some(300)), ("2", "gpu03", 60, Some(300)), ("3", "gpu08", 60, Some(300))]);
    for job in [1, 3] {
        assert_eq!(told(&rig.run(&format!("job {job} --json")).gives(0)), ["slowing congested"]);
    }
    rig.run("job 1")
        .says("on average over that time: leaf3/2 ↔ gpu02 mlx5_2: held up by gpu02 mlx5_2, waits 100M ticks/s");
    rig.run("job 2").gives(0).says("Not the fabric");
    rig.run("check @service/fabric.rec").says("held up by gpu08").never_says("gpu02");
    rig.run("check @service/fabric.rec --nodes gpu02").says("held up by gpu02").never_says("gpu08");
}

#[test]
fn a_reboot_is_told_and_not_blamed_but_a_repair_or_a_mute_undoes_no_fault() {
    let rig = recorded(
        "{ at = 290, fault = 'reboot', node = 'gpu01', seconds = 40 },
         { at = 250, fault = 'add', port = 'leaf1/3', counter = 'SymbolErrorCounter', amount = 5000 }",
    );
    schedule(&rig, &[("1", "gpu[01-02]", 60, Some(300)), ("2", "gpu03", 60, Some(300))]);
    rig.run("job 1").gives(0).says("gpu01 restarted").never_says("were clean");
    let id = rig.run("job 2 --json").json()["runs"][0]["incidents"][0]["id"].as_str().unwrap().to_owned();
    rig.run(&format!("mute {id} --for 1h --reason known")).gives(0);
    rig.run_for("30s", RECORD);
    rig.run("job 2").gives(1);
    rig.run("repaired leaf1/3").gives(0);
    rig.run_for("30s", RECORD);
    rig.run("job 2").gives(1).says("repaired by");
}

#[test]
fn small_errors_and_an_adapter_that_carried_little_are_named_and_a_silent_one_is_no_all_clear() {
    let rig = recorded(
        "{ fault = 'load', port = 'gpu03 mlx5_1/1', share = 0.02 },
         { at = 20, fault = 'add', port = 'leaf1/5', counter = 'SymbolErrorCounter', amount = 2 },
         { at = 100, fault = 'add', port = 'leaf1/6', counter = 'SymbolErrorCounter', amount = 3 },
         { at = 150, fault = 'clear', port = 'leaf1/6' },
         { at = 100, fault = 'silence', node = 'gpu08 mlx5_2' },
         { at = 200, fault = 'recover', node = 'gpu08 mlx5_2' }",
    );
    schedule(
        &rig,
        &[("1", "gpu[01-04]", 60, Some(300)), ("2", "gpu[05-06]", 60, Some(300)), ("3", "gpu08", 60, Some(300))],
    );
    rig.run("job 1").gives(0).says("little traffic: gpu03 mlx5_1 ↔ leaf2/3").never_says("--json lists");
    rig.run("job 2").gives(0).says("leaf1/6 (SymbolErrorCounter +3)").never_says("leaf1/5");
    rig.run("job 3").gives(3).says("was unanswered");
}

#[test]
fn each_run_of_a_requeued_job_is_told_and_what_came_in_a_gap_belongs_to_all_of_it() {
    let rig = recorded("");
    rig.play("{ at = 300, fault = 'pull', port = 'leaf2/3', seconds = 5 }");
    rig.wait("20m");
    rig.run_for("3m", RECORD);
    let runs = [("7", "gpu03", 60, Some(300)), ("7", "gpu03", 700, Some(1500)), ("7", "gpu04", 1850, Some(1900))];
    schedule(&rig, &[&runs[..], &[("8", "gpu04", 700, Some(1500)), ("9", "gpu03", 400, Some(560))]].concat());
    let document = rig.run("job 7 --json").gives(1).json();
    let standings: Vec<_> = document["runs"].as_array().unwrap().iter().map(|run| run["standing"].clone()).collect();
    assert_eq!(standings, ["clear", "faulty", "clear"]);
    rig.run("job 7").says("run 2 of 3").says("from a time that nobody watched").never_says("Likely");
    rig.run("job 8").gives(3);
    // It ended while the link was still seen to be sound.
    rig.run("job 9").gives(0);
}

#[test]
fn a_job_that_runs_is_looked_at_now_if_that_is_possible() {
    let mut rig = recorded("");
    schedule(&rig, &[("1", "gpu[01-04]", 60, None), ("2", "gpu[05-06]", 60, None), ("3", "gpu07", -600, None)]);
    rig.inject("{ fault = 'pkeys', port = 'gpu02 mlx5_0/1', keys = [0x7fff] }, { fault = 'pull', port = 'leaf3/4' }");
    let ran = rig.run("job 1 --json").gives(1);
    assert_eq!(told(&ran), ["own link-down", "slowing partition"], "{ran}");
    rig.run("job 2").gives(0).says("a look at the fabric now");
    rig.run("job 3").gives(3);
    rig.run("check --job 1").gives(1).says("that serve gpu[01-04]");

    rig.fabric = Fabric::Given(Vec::new());
    rig.run("job 2").gives(0).says("only what is stored is read");
    rig.wait("5m");
    rig.run("job 2").gives(3).says("nothing watched from");
}

#[test]
fn with_nothing_stored_no_job_is_cleared() {
    let rig = even_rig();
    schedule(&rig, &[("1", "gpu01", -600, Some(-60)), ("2", "gpu01", -600, None)]);
    rig.run("job 1").gives(3).says("There is no recording");
    rig.run("job 2").gives(3).says("Not known");
}

#[test]
fn a_recording_of_other_hosts_clears_no_job() {
    let rig = even_rig();
    rig.run_for("3m", "watch --interval 10s --nodes cpu01 --record @part.rec");
    schedule(&rig, &[("1", "gpu01", 30, Some(100)), ("2", "cpu01", 30, Some(100))]);
    rig.run("job 1 @part.rec").gives(3);
    rig.run("job 2 @part.rec").gives(0);
}

#[test]
fn lost_hosts_and_a_lost_leaf_are_told_to_their_jobs_and_what_came_long_after_the_end_is_not() {
    let rig = recorded(
        "{ at = 430, fault = 'kill', node = 'gpu01' }, { at = 430, fault = 'kill', node = 'gpu02' },
         { at = 430, fault = 'kill', node = 'gpu03' }, { at = 430, fault = 'kill', node = 'gpu04' },
         { at = 520, fault = 'reboot', node = 'leaf3', seconds = 20 }",
    );
    let jobs = [("1", "gpu02", 30, Some(440)), ("2", "gpu02", 30, Some(100)), ("3", "cpu01", 30, Some(440))];
    schedule(&rig, &[&jobs[..], &[("4", "cpu02", 30, Some(530)), ("5", "cpu02", 30, Some(460))]].concat());
    rig.run("job 1").gives(1).says("went off the fabric");
    rig.run("job 2").gives(0).says("were clean");
    rig.run("job 3").gives(0).never_says("gpu0");
    rig.run("job 4").gives(1).says("Likely the fabric: node-lost").says("leaf3");
    rig.run("job 5").gives(1).says("Possibly the fabric").says("after the end");
}
