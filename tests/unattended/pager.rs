//! What the command of `--on-finding` is told, on a simulated fabric in virtual time.

use std::{fs, path::PathBuf, time::Duration};

use fabrictop::{
    sim,
    store::paged,
    workers::{Collector, Request},
};
use serde_json::Value;

use crate::{formats::sample, rig::Rig, support::wait_until};

fn fat_tree(hosts: usize) -> Rig {
    Rig::on(&sim::fat_tree(hosts).unwrap())
}

/// The command fails while there is a file named `broken`, and notes each try.
fn pager(rig: &Rig) -> String {
    format!("--on-finding 'cd \"{}\" && echo >>tries && [ ! -e broken ] && cat >>pages'", rig.file("").display())
}

fn start(rig: &Rig, flags: &str) -> Collector {
    let mut dashboard = rig.dashboard(&format!("{} {flags}", pager(rig)));
    dashboard.sweep().unwrap();
    dashboard
}

fn run(dashboard: &mut Collector, seconds: u64) {
    dashboard.run_for(Duration::from_secs(seconds)).unwrap();
}

fn add_errors(rig: &Rig, host: usize, amount: u64) {
    let port = format!("host{host:04}/1");
    rig.inject(&format!("{{ fault = 'add', port = '{port}', counter = 'SymbolErrorCounter', amount = {amount} }}"));
}

fn pages(rig: &Rig) -> Vec<Value> {
    let lines = fs::read_to_string(rig.file("pages")).unwrap_or_default();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The start of each text, up to the first end's name.
fn told(rig: &Rig) -> Vec<String> {
    let start = |page: &Value| page["text"].as_str().unwrap().split(" mlx5").next().unwrap().to_owned();
    pages(rig).iter().map(start).collect()
}

/// The file of what has been told, which a first page makes. Nothing else is left of that run.
fn paged_file(rig: &Rig) -> PathBuf {
    let mut dashboard = start(rig, "");
    add_errors(rig, 2, 500);
    run(&mut dashboard, 5);
    drop(dashboard);
    fs::remove_file(rig.file("pages")).unwrap();
    fs::remove_dir_all(rig.state_folder().join("memory")).unwrap();
    rig.state_folder().join("paged").read_dir().unwrap().next().unwrap().unwrap().path()
}

#[test]
fn a_storm_of_200_findings_is_a_few_runs_that_name_every_one() {
    let rig = fat_tree(200);
    let mut dashboard = start(&rig, "");
    (1..=200).for_each(|host| add_errors(&rig, host, 500));
    dashboard.sweep().unwrap();
    let mut told = pages(&rig);
    let summary = told.pop().unwrap();
    assert_eq!([&summary["kind"], &summary["severity"]], ["summary", "critical"]);
    assert!(told.len() < 40 && told[0]["ends"][1]["label"].is_string(), "{told:#?}");
    assert!(summary["text"].as_str().unwrap().contains(&format!("{} bad-link opened", 200 - told.len())), "{summary}");
    let named = summary["findings"][0]["text"].as_str().unwrap();
    assert!(summary["text"].as_str().unwrap().starts_with(&format!("Critical: bad-link: {named}. ")), "{summary}");
    let mut ids: Vec<_> = told.iter().chain(summary["findings"].as_array().unwrap()).map(|it| &it["id"]).collect();
    ids.sort_by_key(|id| id.as_str());
    ids.dedup();
    assert_eq!(ids.len(), 200);
}

#[test]
fn the_one_critical_fault_in_a_storm_of_warnings_has_a_page_of_its_own() {
    let rig = fat_tree(100);
    let mut dashboard = start(&rig, "");
    (2..=50).for_each(|host| add_errors(&rig, host, 20));
    run(&mut dashboard, 3);
    (51..=99).for_each(|host| add_errors(&rig, host, 20));
    add_errors(&rig, 100, 5000);
    run(&mut dashboard, 30);
    let told = told(&rig);
    assert!(told.len() < 25 && told.contains(&"bad-link opened: host0100".into()), "{told:#?}");
}

#[test]
fn a_switch_that_was_gone_for_a_second_is_told_once() {
    let rig = Rig::new();
    rig.play("{ at = 20, fault = 'reboot', node = 'leaf3', seconds = 0.6 }");
    rig.run_for("2m", &format!("watch {}", pager(&rig))).gives(0);
    rig.run_for("20s", &format!("watch {}", pager(&rig))).gives(0);
    let pages = pages(&rig);
    let states: Vec<_> = pages.iter().map(|page| (page["severity"].as_str().unwrap(), page["open"] == true)).collect();
    assert_eq!(states, [("critical", true), ("info", false)], "{pages:#?}");
    assert!(pages[0]["text"].as_str().unwrap().contains("leaf3"), "{pages:#?}");
}

#[test]
fn a_muted_finding_is_not_told_until_its_mute_ends() {
    let rig = fat_tree(4);
    rig.inject("{ fault = 'train', port = 'host0002/1', width = '1x' }");
    let id = rig.run("check --json").gives(1).json()["findings"][0]["id"].as_str().unwrap().to_owned();
    rig.run(&format!("mute {id}")).gives(0);
    let mut dashboard = start(&rig, "");
    add_errors(&rig, 3, 20);
    run(&mut dashboard, 5);
    assert_eq!(told(&rig), ["bad-link opened: host0003"]);
    dashboard.request(Request::Unmute(fabrictop::fabric::FindingId(id.into())));
    wait_until("the mute has ended", || {
        run(&mut dashboard, 1);
        told(&rig).len() == 2
    });
    assert!(told(&rig)[1].starts_with("degraded opened"));
}

#[test]
fn a_failed_command_is_tried_again_less_and_less_often_until_it_succeeds() {
    let rig = fat_tree(4);
    rig.write("broken", "");
    let mut dashboard = start(&rig, "--interval 10");
    add_errors(&rig, 2, 500);
    let tries = || fs::read(rig.file("tries")).unwrap().len();
    run(&mut dashboard, 60);
    assert!(tries() >= 2);
    // The finding closes meanwhile, and is told all the same, since it was critical.
    run(&mut dashboard, 3600);
    assert!((6..15).contains(&tries()), "{}", tries());
    let events = dashboard.take_events();
    assert_eq!(events.iter().filter(|event| event.text.contains("Not delivered: bad-link opened")).count(), 1);
    fs::remove_file(rig.file("broken")).unwrap();
    run(&mut dashboard, 1000);
    assert_eq!(told(&rig)[0], "bad-link opened: host0002");
    assert_eq!(pages(&rig).last().unwrap()["open"], false);
}

#[test]
fn what_a_failing_command_missed_is_told_at_the_next_start() {
    let rig = fat_tree(4);
    rig.write("broken", "");
    rig.inject("{ fault = 'train', port = 'host0002/1', width = '1x' }");
    rig.run_for("20s", &format!("watch {}", pager(&rig))).gives(0).says("Not delivered: degraded opened");
    fs::remove_file(rig.file("broken")).unwrap();
    rig.run_for("20s", &format!("watch {}", pager(&rig))).gives(0);
    assert!(told(&rig)[0].starts_with("degraded opened"));
}

#[test]
fn a_critical_fault_that_could_not_be_delivered_is_told_after_a_restart_although_it_is_over() {
    let rig = Rig::new();
    rig.write("broken", "");
    rig.play("{ at = 10, fault = 'reboot', node = 'leaf3', seconds = 4 }");
    rig.run_for("40s", &format!("watch {}", pager(&rig))).gives(0).says("Not delivered");
    fs::remove_file(rig.file("broken")).unwrap();
    for _ in 0..2 {
        rig.run_for("10s", &format!("watch {}", pager(&rig))).gives(0);
    }
    let pages = pages(&rig);
    let states: Vec<_> = pages.iter().map(|page| (page["severity"].as_str().unwrap(), page["open"] == true)).collect();
    assert_eq!(states, [("critical", true), ("info", false)], "{pages:#?}");
}

/// The sample holds a critical bad-link at host0002 and a warning at host0003.
#[test]
fn a_file_of_format_1_keeps_a_restart_from_paging_again_and_its_ended_finding_is_closed() {
    let rig = fat_tree(4);
    let file = paged_file(&rig);
    fs::copy(sample("paged-1.json"), &file).unwrap();
    rig.configure("[thresholds]\nquiet = '1m'");
    let mut dashboard = start(&rig, "");
    run(&mut dashboard, 30);
    add_errors(&rig, 2, 500);
    run(&mut dashboard, 40);
    assert_eq!(told(&rig), ["bad-link closed: host0003"]);
    assert_eq!(paged::read(&file).unwrap().told.len(), 1);
}

#[test]
fn a_damaged_or_newer_file_costs_one_warning() {
    for (text, cause) in [("{\"format\": 1, \"find", "it is damaged"), ("{\"format\": 99}", "it is in format 99")] {
        let rig = fat_tree(2);
        fs::write(paged_file(&rig), text).unwrap();
        let ran = rig.run_for("5s", &format!("watch {}", pager(&rig))).gives(0);
        assert!(ran.stderr.lines().count() == 1 && ran.stderr.contains(cause), "{ran}");
    }
}

#[test]
fn a_warning_whose_link_dies_is_told_again_once_also_after_a_restart() {
    const DEATH: &str = "{ fault = 'pull', port = 'leaf2/3' }";
    for (fault, while_running, again) in [
        (DEATH, true, Some("bad-link got worse")),
        (DEATH, false, Some("bad-link got worse")),
        ("{ fault = 'kill', node = 'gpu03' }", true, Some("node-lost opened")),
        ("{ fault = 'disable', port = 'leaf2/3' }", true, None),
    ] {
        let rig = Rig::new();
        let watch = || rig.run_for("20s", &format!("watch {}", pager(&rig))).gives(0);
        rig.play("{ at = 5, fault = 'add', port = 'leaf2/3', counter = 'SymbolErrorCounter', amount = 20 }");
        rig.play(&fault.replace("{ ", if while_running { "{ at = 12, " } else { "{ at = 30, " }));
        for _ in 0..3 {
            watch();
            rig.wait("1m");
        }
        let pages = pages(&rig);
        let starts: Vec<_> = pages.iter().map(|page| page["text"].as_str().unwrap().split(':').next()).collect();
        assert_eq!((starts[0], starts.get(1).copied().flatten()), (Some("bad-link opened"), again), "{pages:#?}");
        assert!(pages.len() <= 2 && pages.iter().all(|page| page["severity"] == "warning"), "{pages:#?}");
    }
}

#[test]
fn two_lane_cards_page_nobody_and_lost_lanes_do() {
    for (firmware, flags, time, told) in [
        ("'firmware', psid = 'TWO'", "", "3m", 0),
        ("'firmware'", "", "15s", 2),
        ("'firmware', psid = 'TWO'", "--no-vendor", "15s", 2),
        ("'registers', how = 'refused'", "", "80s", 2),
    ] {
        let rig = Rig::new();
        for host in ["cpu01", "cpu02"] {
            rig.inject(&format!("{{ fault = 'train', port = '{host}', width = '2x' }}"));
            rig.inject(&format!("{{ node = '{host}', fault = {firmware} }}"));
        }
        rig.wait("10s");
        rig.run_for(time, &format!("watch {flags} {}", pager(&rig))).gives(0);
        let pages = pages(&rig);
        assert_eq!(pages.len(), told, "{firmware} {flags}: {pages:#?}");
        assert!(pages.iter().all(|page| page["text"].as_str().unwrap().starts_with("degraded opened")), "{pages:#?}");
    }
}

#[test]
fn errors_that_are_read_between_the_loss_of_signal_and_the_drop_page_only_if_no_restart_follows() {
    for (drop, is_bad) in [("'reboot', node = 'gpu03', seconds = 5", false), ("'recover', node = 'gpu03'", true)] {
        let rig = Rig::new();
        let mut dashboard = start(&rig, "--interval 500ms");
        run(&mut dashboard, 5);
        rig.inject("{ fault = 'silence', node = 'gpu03' }");
        rig.symbol_errors("leaf2/3", 5000);
        rig.play(&format!("{{ at = 0.8, fault = {drop} }}, {{ at = 2, fault = 'recover', node = 'gpu03' }}"));
        run(&mut dashboard, 20);
        let told = told(&rig);
        assert_eq!(told.iter().any(|text| text.starts_with("bad-link opened")), is_bad, "{told:#?}");
    }
}

#[test]
fn the_repair_of_a_muted_link_on_a_disabled_port_sends_only_the_closing() {
    let rig = Rig::new();
    let watch = |time| rig.run_for(time, &format!("watch {}", pager(&rig))).gives(0);
    rig.play("{ at = 3, fault = 'add', port = 'leaf2/13', counter = 'SymbolErrorCounter', amount = 500 }");
    watch("6s");
    rig.run(&format!("mute {}", pages(&rig)[0]["id"].as_str().unwrap())).gives(0);
    rig.play("{ at = 3, fault = 'disable', port = 'leaf2/13' }");
    rig.play(
        "{ at = 10, fault = 'plug', port = 'leaf2/13' }, { at = 10, fault = 'pull', port = 'leaf2/13', seconds = 8 }",
    );
    let mut dashboard = start(&rig, "");
    run(&mut dashboard, 25);
    dashboard.request(Request::Repaired(rig.control.port_id("leaf2/13").unwrap()));
    wait_until("the closing is told", || {
        run(&mut dashboard, 1);
        pages(&rig).len() > 1
    });
    let [opening, closing] = &pages(&rig)[..] else { panic!("{:#?}", told(&rig)) };
    assert_eq!((&closing["id"], &closing["open"]), (&opening["id"], &false.into()));
}
