//! What the command of `--on-finding` is told, on a simulated fabric in virtual time.

use std::{fs, path::PathBuf, time::Duration};

use fabrictop::{
    fabric::Event,
    report::hook,
    sim::{self, Control, Fault, Simulator},
    store::paged,
    transport::Clock,
    wire::Counter,
    workers::{
        Collector, Request, Setup,
        outputs::pager::{Hook, Pager},
    },
};
use serde_json::Value;
use tempfile::TempDir;

use super::hook::pages;
use crate::{findings::rig::clock, formats::sample, support::wait_until};

struct Site {
    control: Control,
    clock: Clock,
    folder: TempDir,
}

impl Site {
    fn new(hosts: usize) -> Self {
        let clock = clock();
        let control = Simulator::new(&sim::fat_tree(hosts).unwrap(), clock.clone()).control();
        Self { control, clock, folder: tempfile::tempdir().unwrap() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The command fails while there is a file named `broken`.
    fn start(&self) -> Collector {
        let simulator = Simulator::of(self.control.clone());
        let mut collector = Collector::new(Box::new(simulator), self.clock.clone(), Setup::default());
        let hook = Hook {
            command: format!("cd '{}' && [ ! -e broken ] && cat >>pages", self.folder.path().display()),
            render: hook::line,
            file: Some(self.path("paged.json")),
            scope: None,
            quiet: Duration::from_secs(60),
        };
        collector.attach(Box::new(Pager::start(hook, collector.snapshot().origin.clone())));
        collector.sweep().unwrap();
        collector
    }

    fn add_errors(&self, host: usize, amount: u64) {
        let (port, counter) = (format!("host{host:04}/1"), Counter::SymbolErrorCounter);
        self.control.inject(Fault::Add { port, counter, amount, copies: Default::default() }).unwrap();
    }

    /// The start of each text, up to the first end's name.
    fn told(&self, count: usize) -> Vec<String> {
        let start = |page: &Value| page["text"].as_str().unwrap().split(" mlx5").next().unwrap().to_owned();
        pages(&self.path("pages"), count).iter().map(start).collect()
    }
}

fn run(collector: &mut Collector, seconds: u64) {
    collector.run_for(Duration::from_secs(seconds)).unwrap();
}

#[test]
fn a_storm_of_200_findings_is_a_few_runs_that_name_every_one() {
    let site = Site::new(200);
    let mut collector = site.start();
    (1..=200).for_each(|host| site.add_errors(host, 500));
    collector.sweep().unwrap();
    let mut told = Vec::new();
    wait_until("the summary", || {
        told = pages(&site.path("pages"), 1);
        told.last().unwrap()["kind"] == "summary"
    });
    let summary = told.pop().unwrap();
    assert_eq!(summary["severity"], "critical");
    assert!(told.len() < 40 && told[0]["ends"][1]["label"].is_string(), "{told:#?}");
    assert!(summary["text"].as_str().unwrap().contains(&format!("{} bad-link opened", 200 - told.len())), "{summary}");
    let mut ids: Vec<_> = told.iter().chain(summary["findings"].as_array().unwrap()).map(|it| &it["id"]).collect();
    ids.sort_by_key(|id| id.as_str());
    ids.dedup();
    assert_eq!(ids.len(), 200);
}

#[test]
fn a_muted_finding_is_not_told_until_its_mute_ends() {
    let site = Site::new(4);
    let mut collector = site.start();
    site.add_errors(2, 20);
    run(&mut collector, 5);
    site.told(1);
    let id = collector.snapshot().findings[0].id.clone();
    collector.request(Request::Mute { id: id.clone(), lasting: None, reason: "known".into() });
    site.add_errors(2, 500);
    run(&mut collector, 5);
    site.add_errors(3, 20);
    run(&mut collector, 5);
    assert_eq!(site.told(2), ["bad-link opened: host0002", "bad-link opened: host0003"]);
    collector.request(Request::Unmute(id));
    run(&mut collector, 5);
    assert_eq!(site.told(3)[2], "bad-link is now critical: host0002");
}

#[test]
fn what_a_failing_command_missed_is_told_at_the_next_start() {
    let site = Site::new(4);
    fs::write(site.path("broken"), "").unwrap();
    site.control.inject(Fault::Train { port: "host0002/1".into(), width: "1x".parse().ok(), speed: None }).unwrap();
    let mut collector = site.start();
    wait_until("the failure is an event", || {
        run(&mut collector, 1);
        collector.take_events().iter().any(|event| event.text.contains("Not delivered: degraded opened"))
    });
    drop(collector);
    fs::remove_file(site.path("broken")).unwrap();
    let _collector = site.start();
    assert!(site.told(1)[0].starts_with("degraded opened"));
}

/// The sample holds a critical bad-link at host0002 and a warning at host0003.
#[test]
fn a_file_of_format_1_keeps_a_restart_from_paging_again_and_its_ended_finding_is_closed() {
    let site = Site::new(4);
    fs::copy(sample("paged-1.json"), site.path("paged.json")).unwrap();
    let mut collector = site.start();
    run(&mut collector, 30);
    site.add_errors(2, 500);
    run(&mut collector, 40);
    drop(collector);
    assert_eq!(site.told(1), ["bad-link closed: host0003"]);
    wait_until("it is forgotten", || paged::read(&site.path("paged.json")).unwrap().len() == 1);
}

#[test]
fn a_damaged_or_newer_file_costs_one_warning() {
    for (text, cause) in [("{\"format\": 1, \"find", "it is damaged"), ("{\"format\": 2}", "it is in format 2")] {
        let site = Site::new(2);
        fs::write(site.path("paged.json"), text).unwrap();
        let warnings: Vec<_> = site.start().take_events().into_iter().filter(Event::is_monitor_warning).collect();
        assert!(warnings.len() == 1 && warnings[0].text.contains(cause), "{warnings:?}");
    }
}
