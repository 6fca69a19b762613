//! What is kept of each link, and what follows from it.

use super::known_cluster;
use crate::rig::{Rig, SERVICE};

/// A burst of errors, a check that finds it, and one an hour later. Gives the status of the second.
fn burst(rig: &Rig, port: &str) -> u8 {
    rig.symbol_errors(port, 900);
    rig.run("check").gives(1);
    rig.wait("1h");
    rig.run("check").status
}

#[test]
fn a_week_has_its_repeat_offender_and_its_failed_repair_at_the_top() {
    let rig = known_cluster("modern");
    assert_eq!(burst(&rig, "leaf1/3"), 0);
    rig.symbol_errors("leaf3/13", 900);
    rig.run("check").gives(1);
    rig.run("repaired leaf3/13").gives(0);
    rig.reboot("gpu05");
    for _ in 0..2 {
        assert_eq!(burst(&rig, "leaf2/3"), 0);
        rig.wait("2d");
    }
    rig.symbol_errors("leaf2/3", 900);
    rig.symbol_errors("leaf3/13", 900);
    rig.run("check")
        .gives(1)
        .says("; the third time in 7 days")
        .says("the second time in 7 days, 4 days after the repair by ");

    let links = rig.by_link("");
    let row = |at: usize| (links[at]["link"].as_str().unwrap(), links[at]["episodes"].as_u64().unwrap());
    let offender = "leaf2/3 (panel 1/2/1) ↔ gpu03 mlx5_1";
    assert_eq!([row(0), row(1), row(2)], [(offender, 3), ("leaf3/13 ↔ spine1/5", 2), ("leaf1/3 ↔ gpu03 mlx5_0", 1)]);
    assert_eq!((links.len(), &links[1]["repairs"][0]["held"]), (3, &false.into()));
    assert!(links[2]["modules"][0]["serial"].as_str().unwrap().starts_with("SIM"), "{:#}", links[2]);
    rig.run("incidents --by-link").gives(0).says("did not hold").says("bad-link (open)").says("6 episodes on 3 links.");
    assert_eq!(rig.by_link("--nodes leaf1").len(), 1);
    assert_eq!(rig.by_link("--from '1h ago'").len(), 2);
    rig.run("incidents --by-link --nodes nobody").gives(2);
    rig.run("ticket leaf3/13").gives(0).says("History: 2 episodes").says("; it did not hold");
}

#[test]
fn a_repair_has_not_held_while_the_link_is_still_slow() {
    let rig = Rig::new();
    rig.inject("{ fault = 'train', port = 'leaf2/3', speed = 'EDR' }");
    rig.run("check").gives(1);
    rig.run("repaired leaf2/3").gives(0).says("the link is still degraded: runs at 4xEDR");
    rig.run("check").gives(1);
    rig.run("incidents --by-link").says("degraded (open)").says(": did not hold");
}

#[test]
fn a_ticket_has_the_evidence_of_a_fault_that_has_ended() {
    let rig = Rig::new();
    rig.run("check").gives(0);
    rig.symbol_errors("leaf2/3", 4000);
    rig.run("check").gives(1);
    rig.load("leaf2/3", 0.5);
    rig.run("verify leaf2/3 --for 20s").gives(0).says("a pass of less than 10m closes no finding");
    rig.wait("2h");
    let ticket = rig.run("ticket leaf2/3").gives(0).says("no finding is open here").says("(bad-link, critical, ended");
    ticket.says("SymbolErrorCounter +4,000").says("Action: ");
}

#[test]
fn a_third_episode_in_a_week_stays_open_until_it_is_repaired() {
    let rig = known_cluster("refused");
    let statuses = ["8d", "1d", "1d", "3d"].map(|pause| {
        let status = burst(&rig, "leaf2/3");
        rig.wait(pause);
        status
    });
    assert_eq!(statuses, [0, 0, 0, 1]);
    rig.reboot("gpu03");
    rig.run("check").gives(1).says("It is quiet now, but keeps coming back");
    rig.run("check --nodes gpu03").gives(1);
    rig.run("repaired leaf2/3").gives(0);
    rig.run("check").gives(0);
    let links = rig.by_link("");
    assert_eq!((&links[0]["episodes"], &links[0]["repairs"][0]["held"]), (&4.into(), &true.into()));
    rig.run("ticket gpu03 mlx5_1").says("no finding is open here").says("1 repair, which has held");
}

#[test]
fn a_watcher_counts_a_flapping_link_once_for_each_spell_and_a_reboot_not_at_all() {
    let mut rig = known_cluster("refused").watching("--interval 30");
    rig.run(90);
    for spell in 1..=3 {
        rig.inject(
            "{ fault = 'reboot', node = 'gpu05', seconds = 60 }, { fault = 'reboot', node = 'cpu01', seconds = 60 }",
        );
        for _ in 0..3 {
            rig.inject("{ fault = 'pull', port = 'leaf2/13', seconds = 45 }");
            rig.run(90);
        }
        let snapshot = rig.run(3900);
        let episodes: Vec<_> = snapshot.link_histories(&|_| true).iter().map(|it| it.episodes.len()).collect();
        assert_eq!(
            (episodes, snapshot.findings.len()),
            (vec![spell], usize::from(spell == 3)),
            "{:#?}",
            snapshot.logbook
        );
    }
}

#[test]
fn a_link_that_is_slow_to_return_after_a_restart_has_no_episode() {
    for (node, port) in [("gpu05", "leaf2/5"), ("leaf3", "leaf3/13")] {
        let mut rig = known_cluster("refused").watching("");
        rig.run(6);
        rig.play(&format!(
            "{{ fault = 'reboot', node = '{node}', seconds = 20 }}, {{ at = 5, fault = 'pull', port = '{port}', seconds = 25 }},
            {{ at = 35, fault = 'train', port = 'leaf1/5', width = '1x' }}, {{ at = 45, fault = 'train', port = 'leaf1/5', width = '4x' }}"
        ));
        let snapshot = rig.run(60);
        assert!(
            snapshot.incidents.len() >= 3 && snapshot.link_histories(&|_| true).is_empty(),
            "{:#?}",
            snapshot.incidents
        );
    }
}

#[test]
fn errors_after_a_new_module_point_at_what_has_not_been_changed() {
    let rig = known_cluster("modern");
    rig.symbol_errors("leaf1/3", 900);
    rig.run("check").gives(1).never_says("is new");
    rig.wait("1h");
    rig.inject("{ fault = 'module', port = 'leaf1/3', serial = '=NEW1' }");
    rig.run("repaired leaf1/3").gives(0);
    rig.wait("2d");
    rig.symbol_errors("leaf1/3", 60_000);
    let advice = "It goes on with a new module in leaf1/3: suspect the fibre or the port, then the other module.";
    rig.run("check").gives(1).says(advice).says("ibportstate");
    rig.run("incidents --by-link --csv").gives(0).says(",'=NEW1,gpu03 mlx5_0,");
}

#[test]
fn the_history_outlives_the_incidents_and_the_frames_and_ends_after_a_year() {
    let mut rig = known_cluster("refused");
    rig.user = SERVICE.into();
    let record = "watch --interval 10 --record @service/fabric.rec --record-limit 2MiB";
    rig.play("{ at = 30, fault = 'add', port = 'leaf2/3', counter = 'SymbolErrorCounter', amount = 900 }");
    rig.run_for("20m", record).gives(0);
    rig.wait("300d");
    // This run does not start from the recording, and its events push the first run's frames out.
    rig.inject("{ fault = 'rate', port = '*', counter = 'PortRcvRemotePhysicalErrors', per_second = 1 }");
    rig.run_for("10m", &format!("{record} --no-memory")).gives(0);
    rig.inject("{ fault = 'rate', port = '*', counter = 'PortRcvRemotePhysicalErrors', per_second = 0 }");
    rig.run("incidents @service/fabric.rec").never_says("bad-link");
    rig.user = "ann".into();
    assert_eq!(rig.by_link("@service/fabric.rec")[0]["episodes"], 1);
    rig.run("check").gives(0);
    std::fs::remove_file(rig.file("service/fabric.rec")).unwrap();
    assert_eq!(rig.by_link("").len(), 1);
    rig.wait("70d");
    rig.run("check").gives(0);
    rig.run("incidents --by-link").gives(0).says("No link has had an episode.");
}

#[test]
fn two_observers_of_one_episode_count_it_once() {
    let mut rig = known_cluster("refused");
    rig.user = SERVICE.into();
    rig.play("{ at = 30, fault = 'add', port = 'leaf2/3', counter = 'SymbolErrorCounter', amount = 900 }");
    rig.run_for("2m", "watch --interval 10 --record @own.rec").gives(0);
    rig.user = "ops".into();
    rig.run("check").gives(1);
    rig.wait("1h");
    rig.run("check").gives(0);
    rig.user = SERVICE.into();
    rig.run_for("1m", "watch --interval 10 --record @own.rec").gives(0);
    rig.user = "ops".into();
    assert_eq!(rig.by_link("--resume @own.rec")[0]["episodes"], 1);
}

#[test]
fn the_incidents_of_a_host_that_is_forgotten_are_found_by_its_name() {
    let rig = known_cluster("refused");
    assert_eq!(burst(&rig, "leaf2/9"), 0);
    rig.inject("{ fault = 'kill', node = 'cpu01' }, { fault = 'kill', node = 'gpu02' }");
    rig.run("check").gives(1);
    rig.wait("2d");
    rig.run("check").gives(0);
    rig.run("links").never_says("cpu01");
    rig.run("incidents --nodes cpu01").gives(0).says("bad-link").says("still gone").never_says("gpu02");
    rig.run("incidents --nodes gpu02,gpu03").gives(0).says("gpu02: host lost").never_says("not in the last look");
    assert_eq!(rig.by_link("--nodes cpu01")[0]["episodes"], 1);
}
