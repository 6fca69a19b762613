//! The `check` command.

use std::sync::Arc;

use super::{
    Console, Failure, Outcome, Purpose, Settings, Status, all_subnets, inspection::inspect, options, replay::FileArgs,
    usage::Usage,
};
use crate::{
    engine::Registers,
    fabric::{Severity, plan::PlannedRate},
    health::{
        Snapshot, Verdict,
        verdict::{Note, Part, Policy},
    },
    report::{
        self,
        check::{self, Checks},
    },
    transport::PortChoice,
    workers::Inspection,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    stored: FileArgs,
    /// How many times to read the counters; a rise needs two, or an earlier look [default: 2, but on a large
    /// fabric the second time only where it can show something]
    #[arg(long, value_name = "N", conflicts_with = "file", value_parser = clap::value_parser!(u32).range(1..))]
    sweeps: Option<u32>,
    /// Check each subnet that this host is on, whatever -C and -P say; the worst status wins
    #[arg(long, conflicts_with = "file")]
    all_subnets: bool,
    #[command(flatten)]
    own_host: OwnHostArgs,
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

#[derive(Debug, clap::Args)]
#[group(skip)]
struct OwnHostArgs {
    /// Judge this host's own links alone, since its last run, with no discovery: for a job's prolog
    #[arg(long, conflicts_with_all = ["sweeps", "all_subnets", "file"])]
    local: bool,
    /// With --local: at least so many InfiniBand ports must be active
    #[arg(long, value_name = "N", requires = "local", value_parser = clap::value_parser!(u16).range(1..))]
    expect_ports: Option<u16>,
    /// With --local: they must run at this rate or better, such as 4xNDR
    #[arg(long, value_name = "RATE", requires = "local", value_parser = rate)]
    expect_rate: Option<PlannedRate>,
}

fn rate(text: &str) -> Result<PlannedRate, &'static str> {
    PlannedRate::parse(text).ok_or("give a rate such as 4xNDR, HDR100 or 400G")
}

impl Args {
    pub fn usage(&self) -> Usage {
        if self.own_host.local {
            Usage::CheckLocal
        } else if self.stored.file.is_some() {
            Usage::CheckFile
        } else {
            Usage::Check
        }
    }

    fn wants_report(&self) -> bool {
        !self.brief && !self.json
    }
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let mut checks = Checks { is_of_every_subnet: args.all_subnets, ..Checks::default() };
    let mut failures = Vec::new();
    let mut check = |through: Option<PortChoice>| {
        let checked = if args.own_host.local {
            check_own_host(&args, settings, console)
        } else {
            match args.stored.moment(settings, console) {
                Ok(Some(snapshot)) => check_moment(&args, snapshot, console),
                Ok(None) => check_subnet(&args, settings, through, console, checks.checked.is_empty()),
                Err(failure) => Err(failure),
            }
        };
        match checked {
            Ok((snapshot, verdict)) => {
                let status = Status::of(&verdict);
                checks.checked.push((snapshot.clone(), verdict));
                Ok((snapshot, status))
            }
            Err(failure) => {
                if failure.status == Status::Unreadable {
                    failures.push(failure.message.clone());
                }
                Err(failure)
            }
        }
    };
    let outcome = if args.all_subnets {
        all_subnets::run(settings, console, |port| check(Some(port)))
    } else {
        check(None).map(|(_, status)| status)
    };
    // A script gets its line or its document also when nothing could be read.
    let status = outcome.as_ref().map_or_else(|failure| failure.status, |&status| status);
    // With status 0, another port has led to the subnet of each that failed.
    if status != Status::Done {
        checks.failures = failures;
    }
    match status {
        Status::Refused => {}
        _ if args.json => console.print(|out| checks.write_json(out, status as u8))?,
        _ if args.brief => console.print(|out| checks.write_brief(out))?,
        _ => {}
    }
    outcome
}

fn check_own_host(args: &Args, settings: &Settings, console: &Console) -> Result<(Arc<Snapshot>, Verdict), Failure> {
    let OwnHostArgs { expect_ports, expect_rate, .. } = args.own_host;
    let job = Purpose::CheckOwnHost { expected_ports: expect_ports.map(usize::from), expected_rate: expect_rate };
    let Inspection { snapshot, own_host, .. } = inspect(&settings.plan(job), console)?;
    let host = own_host.unwrap_or_default();
    let policy = Policy { fail_on: Some(args.fail_on), ..Policy::PRESENT };
    let verdict = Verdict::new(&snapshot, Part::OwnLinks(&host), policy);
    if args.wants_report() {
        console.print(|out| check::write_own_host(out, &host, &snapshot, &verdict))?;
    }
    Ok((snapshot, verdict))
}

fn check_moment(args: &Args, snapshot: Snapshot, console: &Console) -> Result<(Arc<Snapshot>, Verdict), Failure> {
    let verdict = Verdict::new(&snapshot, Part::Fabric, Policy { fail_on: Some(args.fail_on), ..Policy::PRESENT });
    if args.wants_report() {
        console.print(|out| check::write(out, &snapshot, &verdict, None))?;
    }
    console.warn_each(report::verdict::gaps(&snapshot, &verdict));
    Ok((Arc::new(snapshot), verdict))
}

fn check_subnet(
    args: &Args,
    settings: &Settings,
    through: Option<PortChoice>,
    console: &Console,
    is_first: bool,
) -> Result<(Arc<Snapshot>, Verdict), Failure> {
    let plan = settings.plan(Purpose::Check { sweeps: args.sweeps, through });
    let Inspection { snapshot, sweeps, read_again, .. } = inspect(&plan, console)?;
    let mut verdict = Verdict::new(&snapshot, Part::Fabric, Policy::of_run(args.fail_on, &snapshot, &sweeps));
    if let Some(ports) = read_again {
        verdict.notes.push(Note::ReadAgain(ports));
    }
    if plan.engine.registers == Registers::Everything {
        verdict.note_unread_modules(&snapshot);
    }
    if args.wants_report() {
        let [first, last] =
            [sweeps.first().copied(), snapshot.sweep].map(|sweep| sweep.unwrap_or_default().ended.moment);
        console.print(|out| {
            if !is_first {
                writeln!(out)?;
            }
            check::write(out, &snapshot, &verdict, Some(last.since(first)))
        })?;
    }
    console.warn_each(report::verdict::gaps(&snapshot, &verdict));
    Ok((snapshot, verdict))
}
