//! What a quiet fabric is asked at the default settings. Virtual time makes every round the same, so there is one.

use std::time::Duration;

use anyhow::{Context, Result};
use fabrictop::{
    fabric::Topology,
    formats::topology,
    sim::{self, Fault, Simulator},
    transport::Clock,
    workers::{Collector, Setup},
};
use jiff::Timestamp;

use crate::{simulated::HOSTS, tree::Tree};

const MINUTES: u64 = 5;

pub fn report() -> Result<()> {
    println!("{MINUTES} quiet minutes on the simulator, in virtual time");
    println!(
        "    ports  MADs to discover  SMPs a minute  after trap 128  MADs a second  MADs a port a sweep  s between sweeps"
    );
    measure(&sim::fat_tree(128)?)?;
    measure(&sim::fat_tree(1024)?)?;
    measure(&topology::parse(&Tree::LARGE.wiring().text()).map_err(|error| error.in_file("the wiring".as_ref()))?)?;
    measure(&sim::fat_tree(HOSTS)?)
}

fn measure(topology: &Topology) -> Result<()> {
    let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
    let simulator = Simulator::new(topology, clock.clone());
    let control = simulator.control();
    let mut collector = Collector::new(Box::new(simulator), clock.clone(), Setup::default());
    for _ in 0..3 {
        collector.sweep()?;
    }
    let quiet = Load::of(&mut collector, &clock)?;
    let switch = topology.nodes().find(|(_, node)| node.is_switch()).context("there is no switch")?.1;
    control.inject(Fault::Trap { port: format!("{}/1", switch.guid), number: Some(128) })?;
    let (notified, ports) = (Load::of(&mut collector, &clock)?, topology.ports().count());
    println!(
        "{ports:>9} {:>17} {:>14.0} {:>15.0} {:>14.0} {:>20.2} {:>17.1}",
        collector.snapshot().discovery.mads,
        quiet.smps_a_minute,
        notified.smps_a_minute,
        quiet.mads_a_second,
        quiet.queries_a_sweep / ports as f64,
        quiet.period_seconds,
    );
    Ok(())
}

struct Load {
    smps_a_minute: f64,
    mads_a_second: f64,
    queries_a_sweep: f64,
    period_seconds: f64,
}

impl Load {
    fn of(collector: &mut Collector, clock: &Clock) -> Result<Self> {
        let (began, before, mut sweeps) = (clock.moment(), collector.sent(), 0.0);
        while clock.moment().since(began) < Duration::from_mins(MINUTES) {
            collector.sweep()?;
            sweeps += 1.0;
        }
        let (seconds, after) = (clock.moment().since(began).as_secs_f64(), collector.sent());
        Ok(Self {
            smps_a_minute: (after.smps - before.smps) as f64 / seconds * 60.0,
            mads_a_second: (after.all - before.all) as f64 / seconds,
            queries_a_sweep: (after.polling - before.polling) as f64 / sweeps,
            period_seconds: seconds / sweeps,
        })
    }
}
