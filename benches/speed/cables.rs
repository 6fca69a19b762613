//! Reading every module, where each register takes the firmware 20 ms.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use fabrictop::{
    engine::{self, Registers},
    fabric::physical::Extent,
    sim::{self, Fault, Simulator},
    transport::Clock,
    workers::{Collector, Setup},
};

use crate::figures::{Figures, Target, compare};

/// A fat tree of this many has some 32,000 ports.
const HOSTS: usize = 5_376;
const REGISTER_SECONDS: f64 = 0.02;
const LATENCY_SECONDS: f64 = 0.001;
const SWEEPS: u64 = 4;

pub fn report(rounds: u32) -> Result<()> {
    println!("{} ports on the simulator, in real time", sim::fat_tree(HOSTS)?.ports().count());
    let mut figures = Figures::default();
    for _ in 0..rounds {
        time_cables(&mut figures)?;
        time_sweeps(&mut figures, Registers::Suspects, "alone")?;
        time_sweeps(&mut figures, Registers::Everything, "beside a pass")?;
    }
    figures.print("registers asked for", Target::None);
    compare(
        "`cables` against what the limits allow, s",
        figures.get("cables"),
        figures.get("allowed"),
        Target::AtMost(1.5),
    );
    figures.print("modules read beside the sweeps", Target::None);
    for what in ["a sweep", "between sweeps"] {
        let [beside, alone] = ["beside a pass", "alone"].map(|when| figures.get(&format!("{what} {when}")));
        compare(&format!("{what}, beside a pass against alone, s"), beside, alone, Target::AtMost(1.1));
    }
    Ok(())
}

fn collector(registers: Registers) -> Result<Collector> {
    let clock = Clock::system();
    let simulator = Simulator::new(&sim::fat_tree(HOSTS)?, clock.clone());
    simulator.control().inject(Fault::Latency { seconds: LATENCY_SECONDS, jitter: 0.0 })?;
    let seconds = REGISTER_SECONDS - LATENCY_SECONDS;
    simulator.control().inject(Fault::Registers { node: "*".into(), how: Default::default(), seconds })?;
    let engine = engine::Settings { registers, ..Default::default() };
    Ok(Collector::new(Box::new(simulator), clock, Setup { engine, notices: false, ..Setup::default() }))
}

/// From the end of its sweep: discovery and the sweep take as long as for any command, and have sections of their own.
fn time_cables(figures: &mut Figures) -> Result<()> {
    let mut collector = collector(Registers::Everything)?;
    collector.sweep()?;
    let (before, began) = (collector.sent(), Instant::now());
    collector.read_registers(|_| {})?;
    figures.add("cables", began.elapsed().as_secs_f64());
    ensure!(collector.snapshot().physical.extent == Extent::Everything, "the pass did not end");
    let after = collector.sent();
    let registers = ((after.all - after.smps) - (before.all - before.smps)) as f64;
    figures.add("registers asked for", registers);
    figures.add("allowed", registers * REGISTER_SECONDS / engine::Settings::default().outstanding_queries as f64);
    Ok(())
}

/// Polling goes on without a stop, as it does in the dashboard.
fn time_sweeps(figures: &mut Figures, registers: Registers, when: &str) -> Result<()> {
    let mut collector = collector(registers)?;
    let mut sweeps = Figures::default();
    // The first reads everything, and the pass begins after it.
    let mut counted = 1;
    collector.run(|collector| {
        let snapshot = collector.snapshot();
        if let Some(sweep) = snapshot.sweep.filter(|_| snapshot.sweep_count > counted) {
            counted = snapshot.sweep_count;
            sweeps.add(&format!("a sweep {when}"), sweep.duration.as_secs_f64());
            sweeps.add(&format!("between sweeps {when}"), sweep.period.as_secs_f64());
        }
        counted <= SWEEPS
    })?;
    figures.extend(sweeps.means());
    if registers == Registers::Everything {
        let Extent::Reading { done: done @ 1.., .. } = collector.snapshot().physical.extent else {
            bail!("no pass was under way beside the sweeps");
        };
        figures.add("modules read beside the sweeps", done as f64);
    }
    Ok(())
}
