//! The `check` command.

mod local;
mod verdict;

use std::sync::Arc;

use self::verdict::Verdict;
use super::{
    Failure, Outcome, Settings, Status, all_subnets, options, print,
    session::{self, Purpose},
    warn,
};
use crate::{
    engine::Run,
    fabric::{Moment, Severity},
    health::{GROUPING_TIME, Snapshot, coverage::Coverage},
    report::check,
    wire::Counter,
    workers::{CollectError, Collector},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many times to read the counters; a rise needs two, or a --baseline
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    sweeps: u32,
    /// Check each subnet that this host is on, whatever -C and -P say; the worst status wins
    #[arg(long)]
    all_subnets: bool,
    #[command(flatten)]
    own_host: local::Args,
    /// The least severity that gives status 1
    #[arg(long, value_name = "SEVERITY", default_value = "warning", value_parser = options::severity())]
    fail_on: Severity,
    /// One line, fit for a scheduler's drain reason
    #[arg(long, conflicts_with = "json")]
    brief: bool,
    /// One JSON document
    #[arg(long)]
    json: bool,
}

impl Args {
    fn wants_report(&self) -> bool {
        !self.brief && !self.json
    }
}

pub fn run(args: Args, settings: &Settings) -> Outcome {
    let mut verdict = Verdict::default();
    let mut failures = Vec::new();
    let mut note =
        |failure: &Failure| failures.extend((failure.status == Status::Unreadable).then(|| failure.message.clone()));
    let outcome = if args.own_host.local {
        check_own_host(&args, settings, &mut verdict).inspect_err(note)
    } else if args.all_subnets {
        all_subnets::run(settings, |settings| check_subnet(&args, settings, &mut verdict).inspect_err(&mut note))
    } else {
        check_subnet(&args, settings, &mut verdict).inspect_err(note).map(|(_, status)| status)
    };
    // A script gets its line or its document also when nothing could be read.
    let status = outcome.as_ref().map_or_else(|failure| failure.status, |&status| status);
    // With status 0, another port has led to the subnet of each that failed.
    if status != Status::Done {
        verdict.gaps.extend(failures);
    }
    match status {
        Status::Refused => {}
        _ if args.json => print(|out| verdict.write_json(out, status))?,
        _ if args.brief => print(|out| verdict.write_brief(out))?,
        _ => {}
    }
    outcome
}

fn check_own_host(args: &Args, settings: &Settings, verdict: &mut Verdict) -> Outcome {
    let (host, snapshot, coverage) = local::check(&args.own_host, settings)?;
    if args.wants_report() {
        print(|out| check::write_own_host(out, &host, &snapshot, &coverage))?;
    }
    let culprits =
        snapshot.findings.iter().filter(|finding| finding.severity >= args.fail_on && finding.mute.is_none());
    Ok(verdict.add(&snapshot, &coverage, culprits.collect()))
}

fn check_subnet(args: &Args, settings: &Settings, verdict: &mut Verdict) -> Result<(Arc<Snapshot>, Status), Failure> {
    let mut settings = settings.clone();
    // Every port's errors in every sweep, since there may be only two.
    settings.engine.run = Run::Audit;
    let mut collector = session::open(&settings, Purpose::Check)?;
    collector.discover()?;
    collector.select_between_hosts();
    let first = collector.sweep()?;
    (1..args.sweeps).try_for_each(|_| collector.sweep().map(drop))?;
    await_judgement(&mut collector)?;
    super::cables::read_registers(&mut collector)?;
    let snapshot = collector.snapshot();
    collector.remember().iter().for_each(warn);
    drop(collector);

    let coverage = Coverage::of(&snapshot);
    if args.wants_report() {
        let watched = snapshot.sweep.unwrap_or(first).ended.moment.since(first.ended.moment);
        let parting = if verdict.is_empty() { "" } else { "\n" };
        print(|out| write!(out, "{parting}").and_then(|()| check::write(out, &snapshot, &coverage, watched)))?;
    }
    coverage.gaps.iter().for_each(warn);
    let status = verdict.add(&snapshot, &coverage, check::culprits(&snapshot, &coverage, args.fail_on));
    Ok((snapshot, status))
}

/// Reads on where what the last sweep saw cannot be judged yet.
pub(super) fn await_judgement(collector: &mut Collector) -> Result<(), CollectError> {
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
    collector.follow_congestion()
}
