//! About 200,000 simulated ports, against a tenth of them. Every figure includes the simulator's own share.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::TcpStream,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;

use crate::{
    figures::{Figures, Target, compare},
    simulated::{HOSTS, HOSTS_OF_A_TENTH, troubled_tree},
    support::{Process, eventually, fabrictop},
    trial::{Trial, peak_mib, peak_mib_of_child},
};

const STEADY_SWEEPS: u32 = 8;
const SCRAPES: u32 = 2;

pub fn report(rounds: u32) -> Result<()> {
    println!("fat-tree:{HOSTS} / fat-tree:{HOSTS_OF_A_TENTH}");
    let [mut large, mut tenth] = [Figures::default(), Figures::default()];
    let trials: [fn(usize) -> Trial; 3] =
        [|hosts| Trial::Sweeps { hosts }, |hosts| Trial::Snapshot { hosts }, |hosts| Trial::Scrape { hosts }];
    for _ in 0..rounds {
        for trial_of in trials {
            large.extend(trial_of(HOSTS).run()?);
            // A machine's speed drifts, and a short run can fall wholly into a fast spell. So both get as long.
            let mut runs = Figures::default();
            (0..10).try_for_each(|_| trial_of(HOSTS_OF_A_TENTH).run().map(|run| runs.extend(run)))?;
            tenth.extend(runs.means());
        }
    }
    compare("ports", large.get("ports"), tenth.get("ports"), Target::None);
    for job in ["discovery", "steady sweep", "snapshot", "scrape"] {
        for name in [format!("{job}, s"), format!("{job}, peak MiB")] {
            compare(&name, large.get(&name), tenth.get(&name), Target::AtMost(12.0));
        }
    }
    large.print("steady sweep, s", Target::AtMost(1.0));
    large.print("sweep of everything, s", Target::AtMost(1.0));
    large.print("findings", Target::None);
    Ok(())
}

/// A sweep's time includes findings and publication.
pub fn sweeps(hosts: usize) -> Result<Figures> {
    let (mut figures, mut collector) = (Figures::default(), troubled_tree(hosts)?);
    let began = Instant::now();
    collector.discover()?;
    figures.add("discovery, s", began.elapsed().as_secs_f64());
    figures.add("discovery, peak MiB", peak_mib()?);
    collector.sweep()?;
    for (name, count) in [("sweep of everything, s", 1), ("steady sweep, s", STEADY_SWEEPS)] {
        let began = Instant::now();
        (0..count).try_for_each(|_| collector.sweep().map(drop))?;
        figures.add(name, (began.elapsed() / count).as_secs_f64());
    }
    figures.add("steady sweep, peak MiB", peak_mib()?);
    figures.add("ports", collector.snapshot().topology.ports().count() as f64);
    figures.add("findings", collector.snapshot().findings.len() as f64);
    Ok(figures)
}

pub fn on_tree(hosts: usize) -> Command {
    let mut command = fabrictop();
    command.args(["--simulate", &format!("fat-tree:{hosts}")]);
    command
}

/// From start to exit.
pub fn snapshot(hosts: usize) -> Result<Figures> {
    let (mut figures, began) = (Figures::default(), Instant::now());
    let status = on_tree(hosts).args(["snapshot", "--interval", "0"]).stdout(Stdio::null()).status()?;
    ensure!(status.success(), "snapshot: {status}");
    figures.add("snapshot, s", began.elapsed().as_secs_f64());
    figures.add("snapshot, peak MiB", peak_mib_of_child()?);
    Ok(figures)
}

/// Over loopback, between sweeps and without gzip.
pub fn scrape(hosts: usize) -> Result<Figures> {
    let server = Process::start(on_tree(hosts).args(["serve", "--listen", "127.0.0.1:0", "--interval", "1h"]));
    let address = eventually(|| Some(server.stderr().split_once("http://")?.1.split_once('/')?.0.to_owned()));
    let address = address.context("serve did not start")?;
    let get = || {
        let mut stream = TcpStream::connect(&address)?;
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
        io::Result::Ok(BufReader::with_capacity(1 << 16, stream))
    };
    let has_ports = || get().ok()?.lines().map_while(Result::ok).find(|line| line.starts_with("fabrictop_port_state"));
    eventually(has_ports).context("serve never gave the metrics of ports")?;
    let (mut figures, began) = (Figures::default(), Instant::now());
    (0..SCRAPES).try_for_each(|_| io::copy(&mut get()?, &mut io::sink()).map(drop))?;
    figures.add("scrape, s", (began.elapsed() / SCRAPES).as_secs_f64());
    server.signal(Signal::SIGTERM);
    server.wait().success();
    figures.add("scrape, peak MiB", peak_mib_of_child()?);
    Ok(figures)
}
