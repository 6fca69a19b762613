//! The `snapshot` command.

use super::{
    Failure, Outcome, Settings, Status, print,
    session::{self, Purpose},
    warn,
};
use crate::{fabric::Phase, health::coverage::Coverage, store::document};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many times to read the counters; rates need two
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    sweeps: u32,
}

pub fn run(args: Args, settings: &Settings) -> Outcome {
    let mut collector = session::open(settings, Purpose::Report)?;
    collector.discover()?;
    collector.select_between_hosts();
    let sweeps = (0..args.sweeps).map(|_| collector.sweep()).collect::<Result<Vec<_>, _>>()?;
    super::cables::read_registers(&mut collector)?;
    let snapshot = collector.snapshot();
    drop(collector);
    if snapshot.phase == Phase::LocalPortDown {
        return Err(Failure::unreadable(format_args!("{} went down; check its cable", snapshot.origin.device)));
    }
    if snapshot.managers.master.is_none() {
        warn("no subnet manager answers; ports that none has configured have no counters");
    }
    if let Some(scope) = &snapshot.scope {
        warn(format_args!("this snapshot is partial: it holds only what serves {}", scope.hostlist()));
    }
    for gap in Coverage::of(&snapshot).gaps {
        warn(format_args!("this snapshot is partial: {gap}"));
    }
    print(|out| document::write(out, &snapshot, &sweeps))?;
    Ok(Status::Done)
}
