//! The `incidents` command.

mod by_link;

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp, ZonedDateTime, tz::TimeZone};

use super::{Console, Failure, Outcome, Settings, Status, job, usage::Usage};
use crate::{
    fabric::{
        Text,
        hostlist::{self, Hostlist},
    },
    health::{Incident, job::JobTime},
    report::incidents::{self, Extent},
    store::LookFile,
    units,
    workers::{
        memory::{Chronicle, Sources},
        replay::When,
    },
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A recording or a snapshot document [default: --resume, or else the service's recording and the memory]
    file: Option<PathBuf>,
    /// Only what was open at or after 22:00, "yesterday 02:10", "8h ago" or an RFC 3339 time
    #[arg(long, value_name = "TIME")]
    from: Option<When>,
    /// Only what was open at or before this time. With --from and --nodes, it gives the account that `job` does
    #[arg(long, value_name = "TIME")]
    to: Option<When>,
    /// One JSON document
    #[arg(long)]
    json: bool,
    /// A row for each link instead, with its episodes and repairs of the last year; the worst first
    #[arg(long)]
    by_link: bool,
    /// With --by-link: for a spreadsheet, with the part and serial numbers
    #[arg(long, requires = "by_link", conflicts_with = "json")]
    csv: bool,
}

impl Args {
    pub fn usage(&self) -> Usage {
        if self.by_link { Usage::IncidentsByLink } else { Usage::Incidents }
    }
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let sources = match args.file.clone() {
        Some(file) => Sources::only(file),
        None => settings.earlier_looks(),
    };
    if args.by_link {
        return by_link::run(&args, &sources, settings, console);
    }
    let now = settings.environment.clock.now().wall;
    let chronicle = Chronicle::read(&sources, now)?;
    let Some(last_look) = chronicle.files.iter().map(|file| file.taken).max() else {
        return Err(chronicle.faults.into_iter().next().map_or_else(nothing_known, Failure::from));
    };
    console.warn_each(chronicle.faults.first());
    let now = now.to_zoned_datetime(TimeZone::system());
    let (from, to) = span(args.from, args.to, last_look, &now)?;
    if let (Some(hosts), Some(from), Some(to)) = (&settings.nodes, from, to) {
        let time = JobTime::new(from, if to < now.timestamp() { Some(to) } else { None }, now.timestamp());
        return job::of_hosts(&chronicle, hosts, time, args.json, settings);
    }
    let end = if from.or(to).is_some() { to.unwrap_or(Timestamp::MAX).min(now.timestamp()) } else { last_look };
    let gaps = gaps(&chronicle, from, end);
    let mut listed = concerning(&chronicle, settings, console)?;
    listed.retain(|incident| {
        from.is_none_or(|from| incident.lasted_until(from)) && to.is_none_or(|to| incident.earliest_start() <= to)
    });
    if args.json {
        console.print(|out| incidents::write_json(out, &listed, &gaps))?;
        return Ok(Status::Done);
    }
    let simulated = chronicle.files.iter().any(|file| file.subnet.simulated);
    console.print(|out| {
        incidents::write(
            out,
            &listed,
            &Extent { from, to, sources: LookFile::describe_all(&chronicle.files), last_look, gaps, simulated },
        )
    })?;
    Ok(Status::Done)
}

fn concerning(chronicle: &Chronicle, settings: &Settings, console: &Console) -> Result<Vec<Incident>, Failure> {
    let Some(nodes) = &settings.nodes else { return Ok(chronicle.incidents()) };
    let (incidents, unmatched) =
        chronicle.incidents_of(nodes, &settings.host_rule).ok_or_else(|| unknown_nodes(nodes))?;
    warn_of_unmatched(&unmatched, console);
    Ok(incidents)
}

fn unknown_nodes(nodes: &Hostlist) -> Failure {
    Failure::refused(format_args!("--nodes: no host or switch of the last look is named {nodes}"))
}

fn warn_of_unmatched(names: &[Text], console: &Console) {
    if !names.is_empty() {
        console.warn(format_args!("not in the last look: {}", hostlist::fold(names.iter().map(Text::as_str))));
    }
}

/// The times in which an incident may have gone unseen. With no `from`, each recording counts from its start.
fn gaps(chronicle: &Chronicle, from: Option<Timestamp>, to: Timestamp) -> Vec<String> {
    let recordings = chronicle.recordings();
    if recordings.is_empty() {
        return vec!["the time between this user's runs, of which only the counters tell".into()];
    }
    let mut sentences = Vec::new();
    for (file, watched) in &recordings {
        let name = if recordings.len() > 1 { format!(", in {}", file.path.display()) } else { String::new() };
        for gap in watched.gaps(from, to) {
            sentences.push(format!("{} to {}{name}", units::utc(gap.start), units::utc(gap.end)));
        }
    }
    sentences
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
