//! How soon a year of incidents is listed by link, from the service's recording and a user's memory together.

use std::{
    fs,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use fabrictop::{
    fabric::{Look, SubnetId},
    health::{
        FindingKind, Saved, Snapshot,
        logbook::{Episode, Logbook, LoggedRepair},
    },
    sim::{self, Simulator},
    store::{
        memory,
        recording::{DEFAULT_LIMIT, Writer},
    },
    transport::Clock,
    workers::{Collector, Setup},
};
use fastrand::Rng;

use crate::{
    figures::{Figures, Target},
    simulated::back_to_back,
    support::fabrictop_in,
};

const HOSTS: usize = 8000;
const INCIDENTS: u32 = 10_000;
const YEAR: Duration = Duration::from_hours(365 * 24);

pub fn report(rounds: u32) -> Result<()> {
    let clock = Clock::system();
    let simulator = Simulator::new(&sim::fat_tree(HOSTS)?, clock.clone());
    let mut collector = Collector::new(Box::new(simulator), clock, Setup { simulated: false, ..back_to_back() });
    collector.sweep()?;
    let mut snapshot = Snapshot::clone(&collector.snapshot());
    snapshot.logbook = Arc::new(year_of_incidents(&snapshot)?);
    let links = snapshot.logbook.records().count();
    println!("{INCIDENTS} incidents on {links} links, of {} ports", 2 * snapshot.topology.links().count());

    let home = tempfile::tempdir()?;
    let service = home.path().join("service");
    fs::create_dir(&service)?;
    Writer::open(&service.join("fabric.rec"), DEFAULT_LIMIT)?.append(&snapshot, &mut Vec::new())?;
    let (subnet, mut saved) = (SubnetId::of(&snapshot), Saved::default());
    saved.logbook = snapshot.logbook.clone();
    let file = memory::path_for(&home.path().join(".local/state/fabrictop/memory"), &subnet);
    memory::write(&file, subnet, &Look::of(&snapshot), &saved)?;

    let mut all = Figures::default();
    for _ in 0..rounds {
        let mut command = fabrictop_in(home.path());
        command.env("FABRICTOP_SERVICE_DIR", &service).args(["incidents", "--by-link"]);
        let began = Instant::now();
        let output = command.output()?;
        all.add("s: incidents --by-link", began.elapsed().as_secs_f64());
        let text = String::from_utf8_lossy(&output.stdout);
        let is_whole =
            text.contains("10,000 episodes on") && text.contains("the memory") && text.contains("the recording");
        ensure!(is_whole, "not all were listed: {:?} {}", text.lines().last(), String::from_utf8_lossy(&output.stderr));
    }
    all.print("s: incidents --by-link", Target::AtMost(1.0));
    Ok(())
}

/// Each is on a link that is drawn at random, and every tenth is followed by a repair.
fn year_of_incidents(snapshot: &Snapshot) -> Result<Logbook> {
    let (topology, mut random, mut logbook) = (&snapshot.topology, Rng::with_seed(8), Logbook::default());
    let links: Vec<_> = topology.links().map(|(near, far)| [topology.id(near), topology.id(far)]).collect();
    for incident in 0..INCIDENTS {
        let from = snapshot.taken.wall - YEAR + YEAR / INCIDENTS * incident;
        let to = from + Duration::from_mins(20);
        let record = logbook.open_record(&links[random.usize(..links.len())], snapshot).context("no link")?;
        record.add_episode(Episode { kind: FindingKind::BadLink, from, to, is_open: false });
        if incident % 10 == 0 {
            record.add_repair(LoggedRepair { time: to, user: "ops".into() });
        }
    }
    Ok(logbook)
}
