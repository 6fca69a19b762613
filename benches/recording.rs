//! A day of a fabric in virtual time: how large is its recording, how slow is the slowest seek, and how soon
//! does `job` answer from it?
//!
//!     cargo bench --bench recording -- TOPOLOGY [INTERVAL [LENGTH]]
//!
//! Snapshots go straight to the writer, with no MADs. Each direction of each link draws a new load in every sweep,
//! which compresses worse than real traffic does.

use std::{
    env, fs,
    path::Path,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use fabrictop::{
    fabric::{
        Direction, Event, Now, Observation, Phase, PortIndex, ReadStatus, Rise, Subject, SweepRecord, SweepSummary,
        Topology, hostlist,
        hosts::{HostRule, Hosts},
    },
    formats::topology,
    health::{Snapshot, Thresholds},
    sim,
    store::recording::{DEFAULT_LIMIT, Rebuilder, Recording, Writer},
    transport::Clock,
    units,
    units::parse_duration,
    wire::{Counter, CounterSet, counter::OCTETS_PER_WORD},
    workers::diagnosis::Diagnosis,
};
use fastrand::Rng;

/// Each counts errors in every sweep.
const BAD_PORTS: usize = 10;
const SEEKS: u32 = 200;
const JOBS: usize = 1000;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let source = arguments.first().context("give an ibnetdiscover file, or fat-tree:HOSTS")?;
    let topology = match source.strip_prefix("fat-tree:") {
        Some(hosts) => sim::fat_tree(hosts.parse()?)?,
        None => topology::read(Path::new(source))?,
    };
    let duration =
        |place: usize, default| parse_duration(arguments.get(place).map_or(default, |a| a)).map_err(anyhow::Error::msg);
    let (interval, length) = (duration(1, "5s")?, duration(2, "24h")?);
    println!("{} nodes, {} links, a sweep every {interval:?}", topology.node_count(), topology.links().count());

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("day.rec");
    let last = record(&path, Fabric::new(topology, interval)?, length.div_duration_f64(interval) as u32)?;
    seek(&path, &last)?;
    ask_about_jobs(&path, &last.topology)
}

fn record(path: &Path, mut fabric: Fabric, sweeps: u32) -> Result<Snapshot> {
    let mut writer = Writer::open(path, DEFAULT_LIMIT)?;
    let (mut largest, mut writing) = (0, Duration::ZERO);
    for sweep in 1..=sweeps {
        let mut events = fabric.sweep();
        let began = Instant::now();
        writer.append(&fabric.snapshot, &mut events)?;
        writing += began.elapsed();
        let files = fs::read_dir(path.parent().context("no folder")?)?;
        largest = largest.max(files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum());
        if sweep % 1000 == 0 {
            eprintln!("{sweep} of {sweeps} sweeps, {} MiB", largest >> 20);
        }
    }
    println!("{sweeps} sweeps, {:.1?} to write each", writing / sweeps);
    println!("largest size, with the files beside it: {} MiB of {}", largest >> 20, DEFAULT_LIMIT >> 20);
    Ok(fabric.snapshot)
}

/// Each seek starts from nothing, as `replay --at` does.
fn seek(path: &Path, live: &Snapshot) -> Result<()> {
    let (start, end) = Recording::open(path).map(|recording| (recording.first.time, recording.last.time))?;
    let span = end.duration_since(start).unsigned_abs();
    println!("it holds {}", units::duration(span));
    let (mut times, mut step) = (Vec::new(), None);
    // Closer together towards the end, where the traffic of every sweep is kept.
    for age in (0..=SEEKS).rev().map(|seek| span.mul_f64((f64::from(seek) / f64::from(SEEKS)).powi(2))) {
        let began = Instant::now();
        let recording = Recording::open(path)?;
        let frame = recording.at(end.checked_sub(age)?)?.unwrap_or(recording.first);
        let snapshot = Rebuilder::default().snapshot(&recording, frame)?;
        times.push(began.elapsed());
        let minutes =
            snapshot.timeline.as_ref().and_then(|timeline| timeline.traffic_step).map(|step| step.as_secs() / 60);
        if step.replace(minutes) != Some(minutes) {
            let kept = minutes.map_or("every sweep".into(), |minutes| format!("every {minutes} min"));
            println!("from {} before the end: traffic of {kept}", units::duration(age));
        }
        let same = |(port, _)| snapshot.readings[port] == live.readings[port];
        ensure!(!age.is_zero() || live.topology.ports().all(same), "the last sweep did not come back as it was");
    }
    times.sort();
    println!("{} seeks: median {:.0?}, slowest {:.0?}", times.len(), times[times.len() / 2], times[times.len() - 1]);
    Ok(())
}

/// The binary from start to exit, for the first of many small jobs, and for one that had every host nearly all day.
fn ask_about_jobs(path: &Path, topology: &Topology) -> Result<()> {
    let (start, end) = Recording::open(path).map(|recording| (recording.first.time, recording.last.time))?;
    let (start, end) = (start.as_second() + 1, end.as_second() - 1);
    let hosts = Hosts::new(topology, &HostRule::default());
    let names: Vec<_> = hosts.all().iter().map(|host| host.name.as_str()).collect();
    let mut lines = format!("large|ops|{start}|{end}|{}\n", hostlist::fold(&names));
    for job in 0..JOBS {
        let own = names.iter().cycle().skip(job * names.len() / JOBS).take(names.len().div_ceil(JOBS));
        lines +=
            &format!("{job}|ops|{}|{}|{}\n", start + (end - start) / 3, end - (end - start) / 3, hostlist::fold(own));
    }
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("jobs"), lines)?;
    fs::write(folder.path().join("config.toml"), "jobs_command = 'cat jobs'")?;

    for (id, size) in [("0", "a small job"), ("large", "a job on every host")] {
        let mut times = Vec::new();
        for _ in 0..5 {
            let mut command = Command::new(env!("CARGO_BIN_EXE_fabrictop"));
            command.args(["--config", "config.toml", "job", id]).arg(path).current_dir(folder.path());
            let began = Instant::now();
            let output = command.output()?;
            times.push(began.elapsed());
            ensure!(matches!(output.status.code(), Some(0 | 1)), "no verdict: {output:?}");
        }
        times.sort();
        println!("`job` for {size}: median {:.2?}, slowest {:.2?}; the target is 2s", times[2], times[4]);
    }
    Ok(())
}

struct Fabric {
    snapshot: Snapshot,
    links: Vec<(PortIndex, PortIndex)>,
    clock: Clock,
    diagnosis: Diagnosis,
    random: Rng,
}

impl Fabric {
    fn new(topology: Topology, interval: Duration) -> Result<Self> {
        let (links, mut random): (Vec<_>, _) = (topology.links().collect(), Rng::with_seed(8));
        let mut snapshot = Snapshot::from(Observation { topology, phase: Phase::Polling, ..Observation::default() });
        snapshot.origin.interval = interval;
        for port in links.iter().flat_map(|&(near, far)| [near, far]) {
            let reading = &mut snapshot.readings[port];
            reading.status = ReadStatus::Ok;
            reading.known = CounterSet::ERRORS | CounterSet::PRESSURE | CounterSet::TRAFFIC;
            // As after months of uptime.
            CounterSet::TRAFFIC.iter().for_each(|counter| reading.totals.set(counter, random.u64(..1 << 50)));
        }
        let diagnosis = Diagnosis::new(Thresholds::default());
        Ok(Self { snapshot, links, clock: Clock::starting_at("2026-01-01T00:00:00Z".parse()?), diagnosis, random })
    }

    fn sweep(&mut self) -> Vec<Event> {
        let (began, interval) = (self.clock.moment(), self.snapshot.origin.interval);
        self.clock.sleep(interval);
        let now = self.clock.now();
        for link in 0..self.links.len() {
            let (near, far) = self.links[link];
            let capacity = self.snapshot.topology[near].link.capacity().map_or(0.0, |capacity| capacity.0);
            let loads = [(); 2].map(|()| capacity / OCTETS_PER_WORD as f64 * self.random.f64());
            for (port, loads) in [(near, loads), (far, [loads[1], loads[0]])] {
                let place = port.get() as f64 / self.snapshot.topology.port_slots() as f64;
                let at = began + interval.mul_f64(place / 2.0) + Duration::from_nanos(self.random.u64(1..1_000_000));
                self.read(port, Now { moment: at, ..now }, loads);
            }
        }
        let bad_ports = self.links.iter().step_by(self.links.len().div_ceil(BAD_PORTS)).map(|link| link.0);
        let rises: Vec<_> = bad_ports
            .map(|port| Rise { port, counter: Counter::PortRcvErrors, delta: self.random.u64(1..4), span: interval })
            .collect();
        let snapshot = &mut self.snapshot.observed;
        let mut events = Vec::new();
        for &Rise { port, counter, delta, .. } in &rises {
            snapshot.readings[port].totals.add(counter, delta);
            snapshot.readings[port].risen.add(counter, delta);
            events.push(Event::errors(now.wall, Subject::port(&snapshot.topology, port), counter, delta));
        }
        let slots = snapshot.topology.port_slots();
        snapshot.history.push(SweepRecord::new(now, interval, &snapshot.readings, slots, rises.clone()));
        snapshot.sweep = Some(SweepSummary { ended: now, period: interval, ..SweepSummary::default() });
        (snapshot.taken, snapshot.sweep_count) = (now, snapshot.sweep_count + 1);
        self.diagnosis.update(&mut self.snapshot, &rises, &mut events);
        let snapshot = &mut self.snapshot;
        events.iter().for_each(|event| Arc::make_mut(&mut snapshot.feed).push(event.clone()));
        events
    }

    /// `loads` are words a second, sent and received.
    fn read(&mut self, port: PortIndex, now: Now, loads: [f64; 2]) {
        let (reading, random) = (&mut self.snapshot.readings[port], &mut self.random);
        let seconds = now.moment.since(std::mem::replace(&mut reading.at, now.moment)).as_secs_f64();
        let mut count = |counter, more: u64| {
            reading.totals.add(counter, more);
            reading.risen.add(counter, more);
            reading.set_rate(counter, Some(more as f64 / seconds));
        };
        let casts = [
            (Counter::PortUnicastXmitPkts, Counter::PortMulticastXmitPkts),
            (Counter::PortUnicastRcvPkts, Counter::PortMulticastRcvPkts),
        ];
        for ((direction, load), (unicast, multicast)) in Direction::BOTH.into_iter().zip(loads).zip(casts) {
            let words = (load * seconds) as u64;
            let (packets, to_groups) = (words / random.u64(256..1024), random.u64(..16));
            count(direction.data(), words);
            count(direction.packets(), packets + to_groups);
            count(unicast, packets);
            count(multicast, to_groups);
        }
        count(Counter::PortXmitWait, random.u64(..100_000));
    }
}
