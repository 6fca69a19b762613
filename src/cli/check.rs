//! The `check` command.

mod local;
mod verdict;

use std::sync::Arc;

use self::verdict::Verdict;
use super::{
    Console, Failure, Job, Outcome, Settings, Status, all_subnets, inspection::inspect, options, usage::Usage,
};
use crate::{
    fabric::Severity,
    health::{Snapshot, coverage::Coverage},
    report::check,
    transport::PortChoice,
    workers::Inspection,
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
    pub fn usage(&self) -> Usage {
        if self.own_host.local { Usage::CheckLocal } else { Usage::Check }
    }

    fn wants_report(&self) -> bool {
        !self.brief && !self.json
    }
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let mut verdict = Verdict::default();
    let mut failures = Vec::new();
    let mut note =
        |failure: &Failure| failures.extend((failure.status == Status::Unreadable).then(|| failure.message.clone()));
    let outcome = if args.own_host.local {
        check_own_host(&args, settings, console, &mut verdict).inspect_err(note)
    } else if args.all_subnets {
        all_subnets::run(settings, console, |port| {
            check_subnet(&args, settings, Some(port), console, &mut verdict).inspect_err(&mut note)
        })
    } else {
        check_subnet(&args, settings, None, console, &mut verdict).inspect_err(note).map(|(_, status)| status)
    };
    // A script gets its line or its document also when nothing could be read.
    let status = outcome.as_ref().map_or_else(|failure| failure.status, |&status| status);
    // With status 0, another port has led to the subnet of each that failed.
    if status != Status::Done {
        verdict.gaps.extend(failures);
    }
    match status {
        Status::Refused => {}
        _ if args.json => console.print(|out| verdict.write_json(out, status))?,
        _ if args.brief => console.print(|out| verdict.write_brief(out))?,
        _ => {}
    }
    outcome
}

fn check_own_host(args: &Args, settings: &Settings, console: &Console, verdict: &mut Verdict) -> Outcome {
    let (host, snapshot, coverage) = local::check(&args.own_host, settings, console)?;
    if args.wants_report() {
        console.print(|out| check::write_own_host(out, &host, &snapshot, &coverage))?;
    }
    let culprits =
        snapshot.findings.iter().filter(|finding| finding.severity >= args.fail_on && finding.mute.is_none());
    Ok(verdict.add(&snapshot, &coverage, culprits.collect()))
}

fn check_subnet(
    args: &Args,
    settings: &Settings,
    through: Option<PortChoice>,
    console: &Console,
    verdict: &mut Verdict,
) -> Result<(Arc<Snapshot>, Status), Failure> {
    let plan = settings.plan(Job::Check { sweeps: args.sweeps, through });
    let Inspection { snapshot, sweeps, .. } = inspect(&plan, console)?;
    let coverage = Coverage::of(&snapshot);
    if args.wants_report() {
        let [first, last] =
            [sweeps.first().copied(), snapshot.sweep].map(|sweep| sweep.unwrap_or_default().ended.moment);
        let watched = last.since(first);
        let parting = if verdict.is_empty() { "" } else { "\n" };
        console
            .print(|out| write!(out, "{parting}").and_then(|()| check::write(out, &snapshot, &coverage, watched)))?;
    }
    console.warn_each(&coverage.gaps);
    let status = verdict.add(&snapshot, &coverage, check::culprits(&snapshot, &coverage, args.fail_on));
    Ok((snapshot, status))
}
