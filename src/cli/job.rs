//! The `job` command, and the same account of some hosts for `incidents`.

use std::{cmp::Reverse, path::PathBuf};

use clap::builder::NonEmptyStringValueParser;

use super::{Console, Failure, Outcome, Purpose, Settings, Status, inspection::inspect};
use crate::{
    fabric::{
        Phase,
        hostlist::Hostlist,
        jobs::{self, JobRun},
    },
    health::{
        Verdict,
        job::JobTime,
        verdict::{Part, Policy},
    },
    report::job::{self, Judged},
    store::LookFile,
    workers::{
        Inspection,
        memory::{Chronicle, LiveLook, Sources},
    },
};

/// Each costs a few seeks in the recording, and a paragraph.
const MOST_RUNS: usize = 64;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// As the scheduler has it: 4711, an array's 12, or its task 12_3
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: String,

    /// A recording, in place of the service's, the memory and the fabric
    file: Option<PathBuf>,

    /// One JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let runs = match settings.runs_of_job(&args.id) {
        Err(failure) if args.json && failure.status == Status::Unreadable => {
            console.print(|out| job::write_json(out, &[], failure.status as u8))?;
            return Err(failure);
        }
        runs => runs?,
    };
    if runs.len() > MOST_RUNS {
        let (id, count) = (&args.id, runs.len());
        let example = &runs[0].id;
        let text =
            format!("job {id} has {count} runs, and at most {MOST_RUNS} are told; give one task, as in {example}");
        return Err(Failure::refused(text));
    }

    let mut inspection = None;
    if args.file.is_none() && runs.iter().any(|run| run.end.is_none()) {
        match look_at_fabric(&runs, settings, console) {
            Ok(looked) => inspection = Some(looked),
            Err(failure) => console.warn(format_args!("only what is stored is read: {}", failure.message)),
        }
    }
    let live = inspection.as_ref().and_then(|it| Some((&*it.snapshot, *it.sweeps.first()?)));

    let now = live.map_or(settings.environment.clock.now().wall, |(snapshot, _)| snapshot.taken.wall);
    let sources = args.file.map_or_else(|| settings.earlier_looks(), Sources::only);
    let chronicle = Chronicle::read(&sources, now)?;
    console.warn_each(chronicle.faults.first());
    let mut judged = Vec::new();
    for run in runs {
        let time = JobTime::new(run.start, run.end, now);
        let live = if time.is_running { live } else { None };
        let hosts = judge(&chronicle, &run.hosts, time, live, settings)?;
        judged.push(Judged { run: Some(run), ..hosts });
    }

    let status = Status::worst(&judged.iter().map(|it| Status::of(it.verdict())).collect::<Vec<_>>());
    if args.json {
        console.print(|out| job::write_json(out, &judged, status as u8))?;
    } else {
        let mut sources = LookFile::describe_all(&chronicle.files);
        if live.is_some() {
            sources.push("a look at the fabric now".into());
        }
        console.print(|out| job::write(out, &judged, &sources))?;
    }
    Ok(status)
}

/// The account of these hosts in this time, with no scheduler. As a listing it exits with 0, whatever it holds.
pub fn of_hosts(chronicle: &Chronicle, hosts: &Hostlist, time: JobTime, is_json: bool, settings: &Settings) -> Outcome {
    let console = &settings.environment.console;
    let judged = judge(chronicle, hosts, time, None, settings)?;
    if judged.subnets.iter().all(|(account, _)| account.snapshot.scope.as_ref().is_some_and(|it| it.is_empty())) {
        return Err(Failure::refused(format_args!("--nodes: no host or switch of that time is named {hosts}")));
    }
    if is_json {
        console.print(|out| job::write_hosts_json(out, &judged))?;
    } else {
        console.print(|out| job::write(out, &[judged], &LookFile::describe_all(&chronicle.files)))?;
    }
    Ok(Status::Done)
}

fn look_at_fabric(runs: &[JobRun], settings: &Settings, console: &Console) -> Result<Inspection, Failure> {
    let hosts = jobs::hosts_of(runs).ok_or_else(|| Failure::refused("the job has too many hosts"))?;
    let inspection = inspect(&settings.plan(Purpose::Job(hosts)), console)?;
    if inspection.snapshot.phase != Phase::Polling {
        return Err(Failure::unreadable(format_args!("{} is down", inspection.snapshot.origin.device)));
    }
    Ok(inspection)
}

fn judge(
    chronicle: &Chronicle,
    hosts: &Hostlist,
    time: JobTime,
    live: Option<LiveLook>,
    settings: &Settings,
) -> Result<Judged, Failure> {
    let mut subnets = Vec::new();
    for account in chronicle.accounts(hosts, time, &settings.host_rule, &settings.thresholds, live)? {
        let verdict = Verdict::new(&account.snapshot, Part::Job(&account), Policy::PRESENT);
        subnets.push((account, verdict));
    }
    subnets.sort_by_key(|(_, verdict)| Reverse(verdict.standing));
    Ok(Judged { run: None, hosts: hosts.clone(), time, subnets })
}
