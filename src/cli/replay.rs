//! The `replay` command.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Console, Failure, Outcome, Settings, Status, dashboard};
use crate::{
    fabric::Baseline,
    formats::plan,
    health::{self, Snapshot, plan::PlanMatch},
    store::{baseline, document, recording},
    workers::{
        inputs::plan_matcher::left_out_warnings,
        replay::{self, When},
    },
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A file made with --record, a snapshot document, or ibdiagnet2.db_csv or its folder
    file: PathBuf,
    /// Start at 02:40, "20m ago" or an RFC 3339 time, in place of the end
    #[arg(long, value_name = "TIME")]
    at: Option<When>,
    /// Print the snapshot document of that moment, which serves as a --baseline
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let options = replay::Options { at: args.at, ..settings.replay_options() };
    if !args.json && !compares(settings) {
        let source = replay::open(&args.file, options)?;
        narrow(Snapshot::clone(&source.snapshots.borrow()), settings, console)?;
        return dashboard::show(source, settings, console);
    }
    let snapshot = moment(&args.file, args.at, settings, console)?;
    if !args.json {
        return dashboard::show(replay::of_moment(snapshot, options), settings, console);
    }
    console.print(|out| document::write(out, &snapshot, snapshot.sweep.as_slice()))?;
    Ok(Status::Done)
}

/// One moment of a file, within `--nodes`, and compared with `--baseline` and `--plan`.
pub fn moment(file: &Path, at: Option<When>, settings: &Settings, console: &Console) -> Result<Snapshot, Failure> {
    let (mut snapshot, remark) = replay::moment(file, &replay::Options { at, ..settings.replay_options() })?;
    if let Some(remark) = remark {
        console.warn(&remark.text);
    }
    if compares(settings) {
        let simulated = snapshot.origin.simulated;
        snapshot.baseline = settings
            .baseline
            .as_deref()
            .map(|path| read_baseline(path, simulated, settings))
            .transpose()?
            .map(Arc::new);
        if !settings.named_plans.is_empty() {
            let plan =
                PlanMatch::new(Arc::new(plan::read(&settings.named_plans)?), &snapshot.topology, &snapshot.hosts);
            console.warn_each(left_out_warnings(&plan));
            snapshot.set_plan(Arc::new(plan));
        }
        health::compare_stored(&mut snapshot, settings.thresholds.clone());
        // A document of a part of the fabric says nothing about the rest.
        if let Some(scope) = snapshot.scope.clone() {
            snapshot = snapshot.within(scope);
        }
    }
    narrow(snapshot, settings, console)
}

fn compares(settings: &Settings) -> bool {
    settings.baseline.is_some() || !settings.named_plans.is_empty()
}

/// Of a recording, its end.
fn read_baseline(path: &Path, simulated: bool, settings: &Settings) -> Result<Baseline, Failure> {
    if !recording::is_database(path) {
        return Ok(baseline::read(path, simulated)?);
    }
    let (earlier, _) = replay::moment(path, &settings.replay_options())?;
    Ok(baseline::of(earlier.observed, simulated))
}

fn narrow(snapshot: Snapshot, settings: &Settings, console: &Console) -> Result<Snapshot, Failure> {
    let Some(nodes) = &settings.nodes else { return Ok(snapshot) };
    let snapshot = snapshot.scoped(nodes);
    match snapshot.scope.as_ref().and_then(|scope| Some((scope.unmatched_note()?, scope.is_empty()))) {
        Some((note, true)) => return Err(Failure::refused(note)),
        Some((note, false)) => console.warn(note),
        None => {}
    }
    Ok(snapshot)
}
