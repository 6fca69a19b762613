//! The `check` command.

use super::{
    Outcome, Settings, Status, print,
    session::{self, Purpose},
    warn,
};
use crate::{
    engine::Run,
    health::GROUPING_TIME,
    report::check::{self, Coverage},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many times to read the counters; a rise needs two, or a --baseline
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    sweeps: u32,
}

pub fn run(args: Args, settings: &Settings) -> Outcome {
    let mut settings = settings.clone();
    // Every port's errors in every sweep, since there may be only two.
    settings.engine.run = Run::Audit;
    let mut collector = session::open(&settings, Purpose::Report)?;
    session::discover(&mut collector)?;
    let first = collector.sweep()?;
    (1..args.sweeps).try_for_each(|_| collector.sweep().map(drop))?;
    if collector.snapshot().ports().any(|(_, port)| port.changed.is_some()) {
        // A link that has only just gone down is not yet a finding.
        collector.run_for(2 * GROUPING_TIME)?;
    }
    let snapshot = collector.snapshot();
    drop(collector);

    let coverage = Coverage::of(&snapshot);
    print(|out| {
        check::write(out, &snapshot, &coverage, snapshot.sweep.unwrap_or(first).ended.moment.since(first.ended.moment))
    })?;
    let gaps = coverage.gaps(&snapshot);
    gaps.iter().for_each(warn);
    let all_named_are_there = snapshot.scope.as_ref().is_none_or(|scope| scope.unmatched().is_empty());
    Ok(match snapshot.findings.iter().any(|finding| coverage.counts(finding)) {
        true => Status::Found,
        false if gaps.is_empty() && all_named_are_there => Status::Done,
        false => Status::Unreadable,
    })
}
