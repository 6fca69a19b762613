//! The `links` command.

use std::{path::PathBuf, sync::Arc};

use super::{
    Failure, Outcome, Settings, Status, print, replay,
    session::{self, Purpose},
    warn,
};
use crate::{
    fabric::Phase,
    formats::plan,
    health::{Snapshot, plan::PlanMatch},
    report::links,
    units,
    workers::replay::When,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A recording or a snapshot document, in place of the fabric
    file: Option<PathBuf>,
    /// The moment of the recording: 02:40, "20m ago" or an RFC 3339 time [default: its end]
    #[arg(long, value_name = "TIME", requires = "file")]
    at: Option<When>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Print a cabling plan, which --plan reads
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub fn run(args: Args, settings: &Settings) -> Outcome {
    let snapshot = match &args.file {
        Some(file) => replay::moment(file, args.at, settings)?,
        None => discover(settings)?,
    };
    let listed = links::list(&snapshot);
    print(|out| {
        if args.json {
            links::write_json(out, &snapshot, &listed)
        } else if args.csv {
            links::write_plan(out, &snapshot, &listed)
        } else {
            links::write_text(out, &snapshot, &listed)
        }
    })?;
    let unseen: Vec<_> = snapshot.ports().filter(|(_, port)| port.is_unseen()).collect();
    let Some(&(first, _)) = unseen.first() else { return Ok(Status::Done) };
    let (ports, example) = (units::plural(unseen.len(), "port"), snapshot.topology.port_title(first));
    warn(format_args!("the list is not whole: what is on {ports} could not be discovered, as on {example}"));
    Ok(Status::Unreadable)
}

fn discover(settings: &Settings) -> Result<Snapshot, Failure> {
    let plan = plan::read(settings.plans())?;
    let mut collector = session::open(settings, Purpose::Counters)?;
    session::discover(&mut collector)?;
    let mut snapshot = Snapshot::clone(&collector.snapshot());
    if snapshot.phase == Phase::LocalPortDown {
        return Err(Failure::unreadable(format_args!("{} is down; check its cable", snapshot.origin.device)));
    }
    snapshot.set_plan(Arc::new(PlanMatch::new(Arc::new(plan), &snapshot.topology, &snapshot.hosts)));
    Ok(snapshot)
}
