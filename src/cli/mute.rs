//! The `mute` command.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::{Console, Failure, Outcome, Settings, Status, options};
use crate::{
    fabric::FindingId,
    health::{FindingKind, Mute},
    store::{
        self,
        mutes::{Change, MuteFiles},
    },
    workers::memory,
};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("action").required(true))]
pub struct Args {
    /// A finding's id, as `check` prints it
    #[arg(group = "action", value_name = "ID")]
    id: Vec<String>,
    /// How long: 4h, 7d, or `good` [default: 24h]
    #[arg(long = "for", value_name = "DURATION", value_parser = lasting, conflicts_with_all = ["list", "remove"])]
    lasting: Option<Lasting>,
    /// For whoever finds it muted: a ticket's number, say
    #[arg(long, value_name = "TEXT", default_value = "no reason given", conflicts_with_all = ["list", "remove"])]
    reason: String,
    /// List the mutes in force, and the repairs
    #[arg(long, group = "action")]
    list: bool,
    /// Lift this mute
    #[arg(long, group = "action", value_name = "ID", num_args = 1..)]
    remove: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
enum Lasting {
    For(Duration),
    ForGood,
}

fn lasting(text: &str) -> Result<Lasting, String> {
    match text.trim().to_lowercase().as_str() {
        "good" | "ever" | "forever" => Ok(Lasting::ForGood),
        _ => match options::duration(text)? {
            Duration::ZERO => Err("give a time longer than 0; --remove lifts a mute".into()),
            span => Ok(Lasting::For(span)),
        },
    }
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let files = settings.mute_files().ok_or_else(|| Failure::refused(store::NO_STATE_FOLDER))?;
    let now = settings.environment.clock.now().wall;
    if args.list {
        return list(&files, settings, now, console);
    }
    let change = if args.remove.is_empty() {
        let id = parse_id(&args.id)?;
        let lasting = match args.lasting.unwrap_or(Lasting::For(Duration::from_hours(24))) {
            Lasting::For(span) => Some(span),
            Lasting::ForGood => None,
        };
        match open_findings(settings) {
            Some(open) if open.contains(&id) => {}
            Some(_) => {
                console.warn(format_args!("{} matches no finding of the last look; it is muted all the same", id.0))
            }
            None => console.warn(format_args!("{} matches no known finding, since no earlier look is kept", id.0)),
        }
        Change::mute(id, args.reason.into(), lasting, now)
    } else {
        let id = FindingId::as_pasted(&args.remove.join(" "));
        if !files.read()?.has_mute_for(&id) {
            return Err(Failure::refused(format_args!("{} matches no mute; see `fabrictop mute --list`", id.0)));
        }
        Change::Unmute(id)
    };
    files.change(&change, now)?;
    console.print(|out| writeln!(out, "{}, in {}.", change.outcome(), files.main.display()))?;
    Ok(Status::Done)
}

fn parse_id(words: &[String]) -> Result<FindingId, Failure> {
    let id = FindingId::as_pasted(&words.join(" "));
    match id.0.split_once(':') {
        Some((kind, place)) if !place.is_empty() && FindingKind::ALL.iter().any(|known| known.name() == kind) => Ok(id),
        _ => Err(Failure::refused(format_args!(
            "{:?} matches no finding, and is not the id of one; give what `fabrictop check` prints after \"Id:\"",
            id.0.as_str()
        ))),
    }
}

/// As of the last look at each subnet, in the form in which mutes have them. `None` if there was no look.
fn open_findings(settings: &Settings) -> Option<BTreeSet<FindingId>> {
    let history = memory::history(&settings.earlier_looks()).ok().filter(|history| !history.files.is_empty())?;
    let open = history.incidents.into_iter().filter(|incident| incident.closed.is_none());
    Some(open.map(|incident| FindingId::as_pasted(&incident.finding.id.0)).collect())
}

fn list(files: &MuteFiles, settings: &Settings, now: Timestamp, console: &Console) -> Outcome {
    let marks = files.read()?;
    let open = open_findings(settings);
    let in_force: Vec<_> = marks.mutes.iter().filter(|(_, mute)| mute.until.is_none_or(|until| now < until)).collect();
    let time = |time: Timestamp| time.strftime("%F %R UTC").to_string();
    console.print(|out| {
        for (id, Mute { reason, user, until, .. }) in &in_force {
            let until = until.map_or("for good".into(), |until| format!("until {}", time(until)));
            writeln!(out, "{}\n    Muted by {user} {until}: {reason}", id.0)?;
            if open.as_ref().is_some_and(|open| !open.contains(id)) {
                writeln!(out, "    It matches no finding of the last look.")?;
            }
        }
        if in_force.is_empty() {
            writeln!(out, "Nothing is muted.")?;
        }
        for record in &marks.repairs {
            let repair = &record.repair;
            writeln!(out, "{}\n    Repaired by {} at {}", record.link, repair.user, time(repair.time))?;
        }
        Ok(())
    })?;
    Ok(Status::Done)
}
