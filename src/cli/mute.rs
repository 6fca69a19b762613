//! The `mute` command.

mod window;

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use super::{Console, Failure, Outcome, Settings, Status};
use crate::{
    fabric::{FindingId, PortId, Severity},
    health::{FaultSite, FindingKind, Mute},
    store::{
        self,
        mutes::{Change, Marks, MuteFiles},
    },
    units,
    wire::PortNumber,
    workers::memory::LastLooks,
};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("action"))]
pub struct Args {
    /// The ids of findings, as `check` prints them; or give --nodes, to open a maintenance window
    #[arg(group = "action", value_name = "ID")]
    id: Vec<String>,
    /// How long: 4h, 7d, or `good` [default: 24h]
    #[arg(long = "for", value_name = "DURATION", value_parser = lasting, conflicts_with_all = ["list", "remove", "accept"])]
    lasting: Option<Lasting>,
    /// For whoever finds it muted: a ticket's number, say
    #[arg(long, value_name = "TEXT", default_value = "no reason given", conflicts_with_all = ["list", "remove", "accept"])]
    reason: String,
    /// List the mutes in force, the maintenance windows and the repairs
    #[arg(long, group = "action")]
    list: bool,
    /// Lift these mutes; with --nodes, end their window now
    #[arg(long, group = "action", value_name = "ID", num_args = 0..)]
    remove: Option<Vec<String>>,
    /// With --nodes: take the links that have changed in their window as they are now
    #[arg(long, group = "action")]
    accept: bool,
}

#[derive(Clone, Copy, Debug)]
enum Lasting {
    For(Duration),
    ForGood,
}

fn lasting(text: &str) -> Result<Lasting, String> {
    match text.trim().to_lowercase().as_str() {
        "good" | "ever" | "forever" => Ok(Lasting::ForGood),
        _ => match units::parse_duration(text)? {
            Duration::ZERO => Err("give a time longer than 0; --remove lifts a mute".into()),
            span => Ok(Lasting::For(span)),
        },
    }
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let files = settings.mute_files().ok_or_else(|| Failure::refused(store::NO_STATE_FOLDER))?;
    let now = settings.environment.clock.now().wall;
    if settings.nodes.is_some()
        && (args.list || !args.id.is_empty() || args.remove.as_ref().is_some_and(|ids| !ids.is_empty()))
    {
        return Err(Failure::refused("--nodes is for a maintenance window, and goes with neither an id nor --list"));
    }
    if args.list {
        return list(&files, settings, now, console);
    }
    let mut changes = Vec::new();
    if let Some(nodes) = &settings.nodes {
        changes.push(match args.lasting {
            _ if args.remove.is_some() => window::need_window(Change::EndWindow(nodes.clone()), &files.read()?, now)?,
            _ if args.accept => window::need_window(Change::Accept(nodes.clone()), &files.read()?, now)?,
            Some(Lasting::For(span)) => window::open(nodes, args.reason.as_str().into(), span, settings, console)?,
            _ => return Err(Failure::refused("a maintenance window needs an end: give --for, as in --for 2h")),
        });
    } else if args.accept {
        return Err(Failure::refused("--accept needs the --nodes of a maintenance window"));
    } else if args.remove.is_none() {
        let lasting = match args.lasting.unwrap_or(Lasting::For(Duration::from_hours(24))) {
            Lasting::For(span) => Some(span),
            Lasting::ForGood => None,
        };
        let ids = split_ids(&args.id)?;
        let open = open_findings(settings);
        for id in ids.iter().filter(|id| open.as_ref().is_none_or(|open| !open.contains_key(id))) {
            check_id(id)?;
        }
        for id in ids {
            let severity = open.as_ref().and_then(|open| open.get(&id).copied());
            if open.is_none() {
                console.warn(format_args!("{} matches no known finding, since no earlier look is kept", id.0));
            } else if severity.is_none() {
                console.warn(format_args!("{} matches no finding of the last look; it is muted all the same", id.0));
            }
            changes.push(Change::mute(id, severity, args.reason.as_str().into(), lasting, now));
        }
    } else {
        let marks = files.read()?;
        for id in split_ids(&args.remove.unwrap_or_default())? {
            if !marks.has_mute_for(&id) {
                return Err(Failure::refused(format_args!("{} matches no mute; see `fabrictop mute --list`", id.0)));
            }
            changes.push(Change::Unmute(id));
        }
    }
    for change in &changes {
        files.change(change, settings.environment.clock.now().wall)?;
        console.print(|out| match change {
            Change::Mute(id, _) | Change::Unmute(id) if changes.len() > 1 => {
                writeln!(out, "{}: {}, in {}.", id.0, change.outcome(), files.main.display())
            }
            _ => writeln!(out, "{}, in {}.", change.outcome(), files.main.display()),
        })?;
    }
    Ok(Status::Done)
}

/// The ids among the words of a command line. An id may hold spaces, as a host's name may, so the next one begins only
/// at a word with a colon.
fn split_ids(words: &[String]) -> Result<Vec<FindingId>, Failure> {
    let mut ids: Vec<String> = Vec::new();
    let mut begins_next = true;
    for word in words.iter().flat_map(|word| word.split_whitespace()) {
        let pasted = FindingId::as_pasted(word);
        // What `check` prints before an id leaves nothing.
        if pasted.0.is_empty() {
            begins_next = true;
            continue;
        }
        match ids.last_mut() {
            Some(id) if !begins_next && !pasted.0.contains(':') => *id = format!("{id} {word}"),
            _ => ids.push(word.to_owned()),
        }
        begins_next = false;
    }
    if ids.is_empty() {
        return Err(Failure::refused("give the id of a finding: what `fabrictop check` prints after \"Id:\""));
    }
    Ok(ids.iter().map(|id| with_ends_in_order(FindingId::as_pasted(id))).collect())
}

/// A link's id has the lesser end first, but someone who writes one may begin with either.
fn with_ends_in_order(id: FindingId) -> FindingId {
    let port = |end: &str| {
        let (guid, number) = end.split_once('/')?;
        Some(PortId { guid: guid.parse().ok()?, port: PortNumber(number.parse().ok()?) })
    };
    if let Some((kind, place)) = id.0.split_once(':')
        && let Ok(kind) = kind.parse()
        && let Some((a, b)) = place.split_once('-')
        && let Some((a, b)) = port(a).zip(port(b))
    {
        return FaultSite::Link(a.min(b), Some(a.max(b))).id(kind);
    }
    id
}

fn check_id(id: &FindingId) -> Result<(), Failure> {
    let (kind, place) = id.0.split_once(':').unwrap_or_default();
    let fault = if id.0.contains(['*', '?', '[']) {
        "has a wildcard, and a mute is for one finding"
    } else if kind.parse::<FindingKind>().is_err()
        || place.is_empty()
        || place.starts_with("0x") && place.contains([' ', ','])
    {
        "matches no finding, and is not the id of one"
    } else {
        return Ok(());
    };
    Err(Failure::refused(format_args!("{:?} {fault}; give what `fabrictop check` prints after \"Id:\"", id.0.as_str())))
}

/// The severity of each finding at the last look at its subnet, by its id in the form in which mutes have it. `None` if
/// there was no look.
fn open_findings(settings: &Settings) -> Option<BTreeMap<FindingId, Severity>> {
    let now = settings.environment.clock.now().wall;
    let mut open = None::<BTreeMap<_, _>>;
    // A finding may be known only to `check --local`, which has a memory of its own.
    for sources in [settings.earlier_looks_of_own_host(), settings.earlier_looks()] {
        let Ok(looks) = LastLooks::read(&sources, &settings.host_rule, &Marks::default(), now) else { continue };
        for snapshot in &looks.snapshots {
            let open = open.get_or_insert_default();
            for finding in snapshot.findings.iter() {
                let worst = open.entry(FindingId::as_pasted(&finding.id.0)).or_insert(finding.severity);
                *worst = finding.severity.max(*worst);
            }
        }
    }
    open
}

fn list(files: &MuteFiles, settings: &Settings, now: Timestamp, console: &Console) -> Outcome {
    let marks = files.read()?;
    let open = open_findings(settings);
    let in_force: Vec<_> = marks.mutes.iter().filter(|(_, mute)| mute.is_in_force(now)).collect();
    let windows = &marks.windows;
    let time = |time: Timestamp| time.strftime("%F %R UTC").to_string();
    console.print(|out| {
        for (id, Mute { reason, user, until, up_to, .. }) in &in_force {
            let until = until.map_or("for good".into(), |until| format!("until {}", time(until)));
            writeln!(out, "{}\n    Muted by {user} {until}: {reason}", id.0)?;
            if let Some(up_to @ (Severity::Info | Severity::Warning)) = up_to {
                writeln!(out, "    It is heard again if it gets worse than {up_to}.")?;
            }
            if open.as_ref().is_some_and(|open| !open.contains_key(id)) {
                writeln!(out, "    It matches no finding of the last look.")?;
            }
        }
        for window in windows {
            let Mute { reason, user, .. } = &window.mute;
            let state = if window.end() > now { "until" } else { "ended at" };
            writeln!(
                out,
                "{}\n    Maintenance window by {user}, {state} {}: {reason}",
                window.nodes,
                time(window.end())
            )?;
        }
        if in_force.is_empty() && windows.iter().all(|window| window.end() <= now) {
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
