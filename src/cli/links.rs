//! The `links` command.

use std::{path::PathBuf, sync::Arc};

use super::{Console, Failure, Outcome, Purpose, Settings, Status, inspection, replay, usage::Usage};
use crate::{
    health::{
        Snapshot, Verdict,
        verdict::{Part, Policy},
    },
    report::{self, links},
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

impl Args {
    pub fn usage(&self) -> Usage {
        if self.file.is_some() { Usage::LinksFile } else { Usage::Links }
    }
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let snapshot = match &args.file {
        Some(file) => Arc::new(replay::moment(file, args.at, settings, console)?),
        None => discover(settings, console)?,
    };
    let listed = links::cables(&snapshot);
    console.print(|out| {
        if args.json {
            links::write_json(out, &snapshot, &listed)
        } else if args.csv {
            links::write_plan(out, &snapshot, &listed)
        } else {
            links::write_text(out, &snapshot, &listed)
        }
    })?;
    let verdict = Verdict::new(&snapshot, Part::Wiring, Policy::PRESENT);
    for gap in report::verdict::gaps(&snapshot, &verdict) {
        console.warn(format_args!("the list is not whole: {gap}"));
    }
    Ok(Status::of(&verdict))
}

fn discover(settings: &Settings, console: &Console) -> Result<Arc<Snapshot>, Failure> {
    let snapshot = inspection::inspect(&settings.plan(Purpose::Discover), console)?.snapshot;
    inspection::warn_of_unmatched_names(&snapshot, console);
    inspection::need_own_link(&snapshot)?;
    Ok(snapshot)
}
