//! The `replay` command, and the moment of a file for the other commands that take one.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::tz::TimeZone;

use super::{Console, Failure, Outcome, Settings, Status, dashboard, usage::Usage};
use crate::{
    health::Snapshot,
    store::document,
    workers::{
        Warnings,
        replay::{self, Options, When},
    },
};

/// A recorded moment stands for the time after it for this long, or for two sweeps.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A file made with --record, a snapshot document, ibdiagnet2.db_csv or its folder, or ibnetdiscover's output
    file: PathBuf,
    /// Start at 02:40, "20m ago" or an RFC 3339 time, in place of the end
    #[arg(long, value_name = "TIME")]
    at: Option<When>,
    /// Print the snapshot document of that moment, which serves as a --baseline
    #[arg(long)]
    json: bool,
}

/// For a command that reports on a file if it is given one, and else on the fabric.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct FileArgs {
    /// A recording, a snapshot document, ibdiagnet's files or ibnetdiscover's output, in place of the fabric
    pub file: Option<PathBuf>,
    /// The moment of the recording: 02:40, "20m ago" or an RFC 3339 time [default: its end]
    #[arg(long, value_name = "TIME", requires = "file")]
    at: Option<When>,
}

impl FileArgs {
    /// `None` if no file was given. Today's mutes apply, as they would to the fabric.
    pub fn moment(&self, settings: &Settings, console: &Console) -> Result<Option<Snapshot>, Failure> {
        let Some(file) = &self.file else { return Ok(None) };
        let options = Options { at: self.at, applies_mutes: true, ..settings.replay_options() };
        narrowed_moment(file, &options, settings, console).map(Some)
    }
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let options = Options { at: args.at, ..settings.replay_options() };
    if args.json {
        let snapshot = narrowed_moment(&args.file, &options, settings, console)?;
        console.warn_each(snapshot.omissions.iter());
        console.print(|out| document::write(out, &snapshot, snapshot.sweep.as_slice()))?;
        return Ok(Status::Done);
    }
    // The screen says what is wrong with the scheduler.
    let jobs = Some(settings.job_watch(Warnings::default()));
    let source = replay::open(&args.file, Options { jobs, ..options })?;
    narrow(Snapshot::clone(&source.snapshots.borrow()), settings, console)?;
    dashboard::show(source, settings, console)
}

pub fn moment(file: &Path, at: Option<When>, settings: &Settings, console: &Console) -> Result<Snapshot, Failure> {
    Ok(FileArgs { file: Some(file.into()), at }.moment(settings, console)?.unwrap_or_default())
}

fn narrowed_moment(
    file: &Path,
    options: &Options,
    settings: &Settings,
    console: &Console,
) -> Result<Snapshot, Failure> {
    let (snapshot, remark) = replay::moment(file, options)?;
    if let Some(remark) = remark {
        // A verdict on some other moment would pass for one on the time that was asked for.
        let gives_verdict = matches!(settings.usage, Usage::CheckFile | Usage::CablesFile);
        let now = settings.environment.clock.now().wall.to_zoned_datetime(TimeZone::system());
        let shown = snapshot.taken.wall;
        let asked = options.at.map_or(shown, |at| at.resolve(shown, shown, &now));
        let period = snapshot.sweep.map(|sweep| sweep.period).unwrap_or_default();
        if gives_verdict && asked.duration_since(shown).unsigned_abs() > LONGEST_PAUSE.max(period.saturating_mul(2)) {
            return Err(Failure::unreadable(format_args!("{}, so that time was not seen", remark.text)));
        }
        console.warn(&remark.text);
    }
    narrow(snapshot, settings, console)
}

fn narrow(snapshot: Snapshot, settings: &Settings, console: &Console) -> Result<Snapshot, Failure> {
    let Some(nodes) = &settings.nodes else { return Ok(snapshot) };
    let mut snapshot = snapshot.scoped(nodes);
    snapshot.add_congestion(&snapshot.untold_congestion(&settings.thresholds, &[]));
    match snapshot.scope.as_ref().and_then(|scope| Some((scope.unmatched_note()?, scope.is_empty()))) {
        Some((note, true)) => return Err(Failure::refused(note)),
        Some((note, false)) => console.warn(note),
        None => {}
    }
    Ok(snapshot)
}
