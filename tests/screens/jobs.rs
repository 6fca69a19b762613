//! Jobs on the screen.

use std::{path::Path, sync::Arc};

use fabrictop::{
    fabric::jobs::{Jobs, Listing},
    health::Snapshot,
    ui::Effect,
    workers::Request,
};

use super::stage::{COLOUR, DEMO, Stage};
use crate::support::{Pty, fabrictop_in};

fn demo_with(listing: Listing) -> Snapshot {
    let mut snapshot = Snapshot::clone(&DEMO);
    snapshot.jobs = Arc::new(Jobs { listing, ..Jobs::default() });
    snapshot
}

#[test]
fn the_hurt_job_is_first_and_enter_scopes_every_pane_to_it() {
    let mut stage = Stage::demo((80, 24));
    let hurt = stage.press("3 v v").shows("4 jobs").line(">4711 vision 32");
    assert!(hurt.contains("B/s") && hurt.ends_with("/s bad-link"), "{hurt}");
    assert!(stage.line("4718 climate 16").ends_with('·'));
    stage.press("s g Enter r").shows(">4723_2").press("/clim Enter").shows("1 job ").press("Esc");
    stage.press("/gpu0042 Enter").shows("1 job ").press("Enter").shows("scope job 4711: gpu[0033-0064]");
    stage.shows("bad-link").lacks("flapping").press("Enter").shows("Jobs 4711 (vision)").press("t");
    assert!(
        stage.effects.iter().any(|it| matches!(it, Effect::Copy(text) if text.contains("\nJobs: 4711 (vision)\n")))
    );
    stage.press("1 n Enter").lacks("scope").shows("flapping");
}

#[test]
fn jobs_are_wanted_only_while_they_are_shown_and_a_ticket_is_copied_again_with_them() {
    let mut stage = Stage::showing(demo_with(Listing::Awaited), COLOUR);
    stage.press("2 3 v");
    assert_eq!(stage.effects, []);
    stage.press("v").shows("Asking the scheduler").press("1");
    assert_eq!(stage.effects, [true, false].map(|is_wanted| Effect::Request(Request::WatchJobs(is_wanted))));

    stage.size = (120, 60);
    stage.press("t").shows("Jobs: not known yet").show(DEMO.clone());
    stage.shows("Jobs: 4711 (vision)");
    assert!(matches!(&stage.app.take_effects()[..], [Effect::Copy(text)] if text.contains("4711")));
}

#[test]
fn a_scheduler_that_is_missing_or_fails_is_explained() {
    let mut stage = Stage::showing(demo_with(Listing::NoScheduler), COLOUR);
    stage.press("Enter").lacks("Jobs").press("3 v v").shows("There is no scheduler");
    stage.press("n job Space 7 Enter").shows("No scope was set");
    Stage::showing(demo_with(Listing::Failed("squeue failed".into())), COLOUR).press("3 v v").shows("squeue failed");
}

#[test]
fn a_gid_and_a_host_with_its_adapter_pick_a_port() {
    let port = DEMO.topology.find_port("gpu0007 mlx5_2", fabrictop::wire::PortNumber(1)).unwrap();
    let gid = std::net::Ipv6Addr::from_bits(0xfe80 << 112 | u128::from(DEMO.topology[port].guid.0));
    for name in [&gid.to_string(), "gpu0007:mlx5_2"] {
        Stage::demo((80, 24)).press(&format!("3 /{name} Enter")).shows("1 link ").shows(">gpu0007 mlx5_2");
    }
}

fn dashboard(home: &Path, command: &str) -> Pty {
    std::fs::write(home.join("jobs.toml"), format!("jobs_command = '{command}'")).unwrap();
    let arguments = ["--simulate", "fat-tree:8", "--interval", "200ms", "--config"];
    let pty = Pty::start(fabrictop_in(home).args(arguments).arg(home.join("jobs.toml")), 80, 24);
    pty.wait_for("all read");
    pty
}

#[test]
fn the_real_dashboard_asks_once_and_scopes_to_a_job_that_has_ended() {
    let home = tempfile::tempdir().unwrap();
    let calls = home.path().join("calls");
    let lines = r#"echo "1|ops|5||host000[1-2]"; echo "2|ops|5|9|host0003""#;
    let mut pty = dashboard(home.path(), &format!("echo >>{}; {lines}", calls.display()));
    assert!(!calls.exists());
    pty.keys("n2\r");
    pty.wait_for("scope job 2: host0003");
    pty.keys("n--job 9\r");
    pty.wait_for("knows no job 9");
    pty.keys("n\r3vv");
    pty.wait_for("Job 1 (ops) runs on host000[1-2]");
    assert_eq!(std::fs::read_to_string(calls).unwrap(), "\n");
}
