//! The `check` command.

use std::sync::Arc;

use super::{
    Failure, Outcome, Settings, Status, all_subnets, print,
    session::{self, Purpose},
    warn,
};
use crate::{
    engine::Run,
    fabric::{Moment, Snapshot, coverage::Coverage},
    health::GROUPING_TIME,
    report::check,
    wire::Counter,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many times to read the counters; a rise needs two, or a --baseline
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    sweeps: u32,
    /// Check each subnet that this host is on, whatever -C and -P say; the worst status wins
    #[arg(long)]
    all_subnets: bool,
}

pub fn run(args: Args, settings: &Settings) -> Outcome {
    if args.all_subnets {
        all_subnets::run(settings, |settings| check_subnet(&args, settings))
    } else {
        check_subnet(&args, settings).map(|(_, status)| status)
    }
}

fn check_subnet(args: &Args, settings: &Settings) -> Result<(Arc<Snapshot>, Status), Failure> {
    let mut settings = settings.clone();
    // Every port's errors in every sweep, since there may be only two.
    settings.engine.run = Run::Audit;
    let mut collector = session::open(&settings, Purpose::Check)?;
    collector.discover()?;
    let first = collector.sweep()?;
    (1..args.sweeps).try_for_each(|_| collector.sweep().map(drop))?;
    let snapshot = collector.snapshot();
    let last_rises = snapshot.history.sweeps().next_back().map_or(&[][..], |sweep| &sweep.rises);
    if last_rises.iter().any(|rise| rise.counter == Counter::LinkDownedCounter) {
        // Whether that was a host's restart shows in the next reading.
        collector.sweep()?;
    }
    if collector.snapshot().ports().any(|(_, port)| port.changed.is_some_and(|at| at.moment > Moment::START)) {
        // A link that has only just gone down is not yet a finding.
        collector.run_for(2 * GROUPING_TIME)?;
    }
    super::cables::read_registers(&mut collector)?;
    let snapshot = collector.snapshot();
    collector.remember().iter().for_each(warn);
    drop(collector);

    let coverage = Coverage::of(&snapshot);
    print(|out| {
        check::write(out, &snapshot, &coverage, snapshot.sweep.unwrap_or(first).ended.moment.since(first.ended.moment))
    })?;
    coverage.gaps.iter().for_each(warn);
    let status = if check::has_found(&snapshot, &coverage) {
        Status::Found
    } else if coverage.gaps.is_empty() {
        Status::Done
    } else {
        Status::Unreadable
    };
    Ok((snapshot, status))
}
