//! The `incidents` command.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp, ZonedDateTime, tz::TimeZone};

use super::{Console, Failure, Outcome, Settings, Status};
use crate::{
    report::incidents::{self, Extent},
    store::FileKind,
    workers::{memory, replay::When},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A recording or a snapshot document [default: --resume, or else the service's recording and the memory]
    file: Option<PathBuf>,
    /// Only what was open at or after 22:00, "yesterday 02:10", "8h ago" or an RFC 3339 time
    #[arg(long, value_name = "TIME")]
    from: Option<When>,
    /// Only what was open at or before this time
    #[arg(long, value_name = "TIME")]
    to: Option<When>,
    /// One JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let sources = match args.file {
        Some(file) => memory::Sources { named: Some(file), must_use_named: true, ..Default::default() },
        None => settings.earlier_looks(),
    };
    let history = memory::history(&sources)?;
    let Some(last_look) = history.files.iter().map(|file| file.taken).max() else {
        return Err(history.faults.into_iter().next().map_or_else(nothing_known, Failure::from));
    };
    console.warn_each(history.faults.first());
    let now = settings.environment.clock.now().wall.to_zoned_datetime(TimeZone::system());
    let (from, to) = span(args.from, args.to, last_look, &now)?;
    let end = if from.or(to).is_some() { to.unwrap_or(Timestamp::MAX).min(now.timestamp()) } else { last_look };
    let gaps = history.gaps(from, end);
    let mut listed = history.incidents;
    listed.retain(|incident| {
        from.is_none_or(|from| incident.lasted_until(from)) && to.is_none_or(|to| incident.finding.first_seen <= to)
    });
    if args.json {
        console.print(|out| incidents::write_json(out, &listed, &gaps))?;
        return Ok(Status::Done);
    }
    let mut read: Vec<_> = history
        .files
        .iter()
        .map(|file| match file.kind {
            FileKind::Memory => "the memory of this user's runs".to_owned(),
            FileKind::Recording if file.is_partial => {
                format!("the recording {}, of a part of the fabric", file.path.display())
            }
            FileKind::Recording => format!("the recording {}", file.path.display()),
            _ => format!("the file {}", file.path.display()),
        })
        .collect();
    read.sort();
    read.dedup();
    let simulated = history.files.iter().any(|file| file.subnet.simulated);
    console
        .print(|out| incidents::write(out, &listed, &Extent { from, to, sources: read, last_look, gaps, simulated }))?;
    Ok(Status::Done)
}

fn nothing_known() -> Failure {
    Failure::refused(
        "there is no recording or memory to read; name a recording, or run `fabrictop check` to begin a memory",
    )
}

/// A bare time of day is its latest occurrence; as `to`, the first after `from`. In an old recording, "latest" is
/// counted from its end.
fn span(
    from: Option<When>,
    to: Option<When>,
    last_look: Timestamp,
    now: &ZonedDateTime,
) -> Result<(Option<Timestamp>, Option<Timestamp>), Failure> {
    const DAY: SignedDuration = SignedDuration::from_hours(24);
    let latest = if now.timestamp().duration_since(last_look) > DAY { last_look } else { now.timestamp() };
    let until = |when: When, end| when.resolve(Timestamp::MIN, end, now);
    let (from, to) = match (from, to) {
        (Some(from), Some(to @ When::TimeOfDay(_))) => {
            let from = until(from, latest);
            (Some(from), Some(until(to, from.checked_add(DAY).unwrap_or(from))))
        }
        _ => {
            let to = to.map(|to| until(to, latest));
            (from.map(|from| until(from, to.map_or(latest, |to| to.min(latest)))), to)
        }
    };
    match from.zip(to) {
        Some((from, to)) if from > to => Err(Failure::refused(format_args!("--from {from:.0} is after --to {to:.0}"))),
        _ => Ok((from, to)),
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    fn span_at_nine(from: &str, to: &str, last_look: &str) -> String {
        let now = ZonedDateTime::new("2026-12-25T09:00:00Z".parse().unwrap(), TimeZone::UTC);
        let Ok((from, to)) = span(from.parse().ok(), to.parse().ok(), last_look.parse().unwrap(), &now) else {
            return "refused".into();
        };
        [from, to].map(|time| time.map_or("-".into(), |time| time.strftime("%d %R").to_string())).join(" to ")
    }

    #[test]
    fn bare_times_of_day_mean_last_night() {
        let tonight = "2026-12-25T01:00:00Z";
        assert_eq!(span_at_nine("22:00", "06:00", tonight), "24 22:00 to 25 06:00");
        assert_eq!(span_at_nine("02:00", "", tonight), "25 02:00 to -");
        assert_eq!(span_at_nine("08:00", "10:00", tonight), "25 08:00 to 25 10:00");
        assert_eq!(span_at_nine("yesterday 02:10", "03:00", tonight), "24 02:10 to 24 03:00");
        assert_eq!(span_at_nine("22:00", "06:00", "2026-12-10T07:00:00Z"), "09 22:00 to 10 06:00");
        assert_eq!(span_at_nine("1h ago", "2h ago", tonight), "refused");
    }
}
