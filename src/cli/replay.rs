//! The `replay` command.

use std::path::PathBuf;

use super::{Failure, Outcome, Settings, Status, dashboard, print, warn};
use crate::{
    fabric::Snapshot,
    store::document,
    workers::replay::{self, When},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A file made with --record, or a snapshot document
    file: PathBuf,
    /// Start at 02:40, "20m ago" or an RFC 3339 time, in place of the end
    #[arg(long, value_name = "TIME")]
    at: Option<When>,
    /// Print the snapshot document of that moment, which serves as a --baseline
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings) -> Outcome {
    if settings.record.is_some() || settings.baseline.is_some() {
        return Err(Failure::refused(
            "replay shows what was found at the time, so it takes neither --record nor --baseline",
        ));
    }
    let options = replay::Options { at: args.at, ..settings.replay_options() };
    if !args.json {
        let source = replay::open(&args.file, options)?;
        narrow(Snapshot::clone(&source.snapshots.borrow()), settings)?;
        return dashboard::show(source, settings);
    }
    let (snapshot, remark) = replay::moment(&args.file, &options)?;
    let snapshot = narrow(snapshot, settings)?;
    if let Some(remark) = remark {
        warn(&remark.text);
    }
    print(|out| document::write(out, &snapshot, snapshot.sweep.as_slice()))?;
    Ok(Status::Done)
}

fn narrow(snapshot: Snapshot, settings: &Settings) -> Result<Snapshot, Failure> {
    let Some(nodes) = &settings.nodes else { return Ok(snapshot) };
    let snapshot = snapshot.scoped(nodes);
    match snapshot.scope.as_ref().and_then(|scope| Some((scope.unmatched_note()?, scope.is_empty()))) {
        Some((note, true)) => return Err(Failure::refused(note)),
        Some((note, false)) => warn(note),
        None => {}
    }
    Ok(snapshot)
}
