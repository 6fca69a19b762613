//! What `check --local` costs a job's prolog, where answers take time.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use fabrictop::{
    cli::{self, Console, Environment, Status},
    sim::{Builder, Fault, Simulator},
    transport::Clock,
    workers::{Fabric, OpenPort},
};

use crate::{
    figures::{Figures, Target},
    support::Lab,
    tree::{MadCount, Tree},
};

const LATENCY: Duration = Duration::from_millis(1);
const TREE: Tree = Tree { leaves: 32, spines: 16, hosts_per_leaf: 16 };
const PORTS: usize = 8;

pub fn report(rounds: u32) -> Result<()> {
    println!("{LATENCY:?} added to each answer, on a fabric of {} ports", TREE.ports());
    let mut lab = TREE.start();
    let sent = MadCount::start(&mut lab);
    lab.relay().set_latency(LATENCY);
    let mut all = Figures::default();
    for _ in 0..rounds {
        let local = check(&lab, &["--local"], "1 at both ends")?;
        all.add("ms on a host with one port", local);
        all.add("MADs of --local", sent.take());
        all.add("ms: that, plus eight simulated ports", local + simulated_ports()?);
    }
    all.print("MADs of --local", Target::AtMost(30.0));
    all.print("ms on a host with one port", Target::None);
    all.print("ms: that, plus eight simulated ports", Target::AtMost(100.0));
    Ok(())
}

/// Milliseconds from start to exit.
fn check(lab: &Lab, flags: &[&str], proof: &str) -> Result<f64> {
    let began = Instant::now();
    let output = lab.fabrictop().arg("check").args(flags).output()?;
    let milliseconds = began.elapsed().as_secs_f64() * 1000.0;
    ensure!(String::from_utf8_lossy(&output.stdout).contains(proof), "check did not print {proof:?}: {output:?}");
    Ok(milliseconds)
}

/// Milliseconds to read and judge them. ibsim gives a program only one port, so each of these has a simulator.
fn simulated_ports() -> Result<f64> {
    let clock = Clock::system();
    let mut ports = Vec::<OpenPort>::new();
    for rail in 0..PORTS {
        let mut fabric = Builder::default();
        let mut ends = |number| (fabric.switch(&format!("leaf{number}"), 64), fabric.adapter("gpu01"));
        let (leaf, adapter) = (0..PORTS).map(&mut ends).collect::<Vec<_>>()[rail];
        fabric.cable((leaf, 1), (adapter, 1));
        let control = Simulator::new(&fabric.topology, clock.clone()).control();
        control.inject(Fault::Latency { seconds: LATENCY.as_secs_f64(), jitter: 0.0 })?;
        ports.push(Arc::new(move || Box::new(Simulator::of(control.clone()))));
    }
    let output = Arc::new(Mutex::new(Vec::new()));
    let console = Console::new(output.clone(), output.clone());
    let environment = Environment {
        console,
        fabric: Fabric::Given(ports),
        config_folder: None,
        state_folder: None,
        ..Environment::of_process()
    };
    let began = Instant::now();
    let status = cli::run(&["fabrictop", "check", "--local"].map(Into::into), environment);
    let milliseconds = began.elapsed().as_secs_f64() * 1000.0;
    let output = output.lock().map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default();
    ensure!(status == Status::Done && output.contains("8 at both ends"), "{output}");
    Ok(milliseconds)
}
