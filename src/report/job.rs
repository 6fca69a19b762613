//! Whether the fabric failed a job, in a few lines that are fit to send to its owner.

mod document;

use std::{
    io::{self, Write},
    time::Duration,
};

pub use document::{write_hosts_json, write_json};
use jiff::Timestamp;

use super::verdict::{gaps, notes};
use crate::{
    fabric::{
        End, Link, Severity,
        hostlist::Hostlist,
        jobs::{self, JobRun, Listing},
    },
    health::{
        FindingKind, Snapshot, Trait, Verdict, Viewpoint,
        job::{Account, Entry, JobTime, Laggard, Onset, Reach},
        verdict::{Gap, Standing},
    },
    units,
};

/// Of each list.
const MOST_LINES: usize = 5;

/// One run of a job, or some hosts in some time.
pub struct Judged {
    pub run: Option<JobRun>,
    pub hosts: Hostlist,
    pub time: JobTime,
    /// One for each subnet that has any of the hosts, the worst first. There is at least one.
    pub subnets: Vec<(Account, Verdict)>,
}

impl Judged {
    pub fn verdict(&self) -> &Verdict {
        &self.subnets[0].1
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.subnets.iter().flat_map(|(account, _)| &account.entries)
    }

    fn is_simulated(&self) -> bool {
        self.subnets.iter().any(|(account, _)| account.snapshot.origin.simulated)
    }

    fn gaps(&self) -> Vec<String> {
        self.subnets.iter().flat_map(|(account, it)| gaps(&account.snapshot, it)).map(|gap| gap.to_string()).collect()
    }

    fn notes(&self) -> Vec<String> {
        self.subnets.iter().flat_map(|(account, verdict)| notes(&account.snapshot, verdict)).collect()
    }
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum List {
    Own,
    Shared,
    Slowing,
}

impl List {
    fn of(entry: &Entry) -> Self {
        match entry.reach {
            _ if entry.only_slows() => Self::Slowing,
            Reach::Own => Self::Own,
            Reach::Uplink | Reach::Between => Self::Shared,
        }
    }
}

/// `sources` says what was read.
pub fn write(out: &mut dyn Write, runs: &[Judged], sources: &[String]) -> io::Result<()> {
    for judged in runs {
        writeln!(out, "{}\n{}", heading(judged, runs), conclusion(judged))?;
        write_details(out, judged)?;
        writeln!(out)?;
    }
    let simulated = if runs.iter().any(Judged::is_simulated) { ", of a SIMULATED fabric" } else { "" };
    match sources {
        [] => writeln!(out, "There is no recording to read. `fabrictop serve --record` keeps one for the next job."),
        _ => writeln!(out, "From {}{simulated}.", sources.join(" and ")),
    }
}

/// The jobs on the hosts that these places serve, or why they are not known. `None` where there is no scheduler.
pub fn on_hosts_at(snapshot: &Snapshot, places: Vec<End>) -> Option<String> {
    match &snapshot.jobs.listing {
        Listing::NoScheduler => None,
        Listing::Awaited => Some("not known yet".into()),
        Listing::Failed(cause) => Some(format!("not known, since {cause}")),
        Listing::Known(_) => {
            let named = jobs::in_words(&snapshot.jobs_at(places.into_iter())?);
            let is_past = snapshot.viewpoint == Viewpoint::Past;
            Some(if is_past { format!("{named}; those that have ended since may be missing") } else { named })
        }
    }
}

fn heading(judged: &Judged, all: &[Judged]) -> String {
    let JobTime { start, end, is_running } = judged.time;
    let length = seconds(end.duration_since(start).unsigned_abs());
    let time = if is_running { format!("since {}", units::utc(start)) } else { units::period(start, end) };
    let Some(run) = &judged.run else { return format!("{}, {time} ({length})", judged.hosts) };
    let starts = all.iter().filter_map(|it| it.run.as_ref()).filter(|it| it.id == run.id).map(|it| it.start);
    let which = match starts.clone().count() {
        1 => String::new(),
        count => format!(", run {} of {count},", starts.filter(|&start| start <= run.start).count()),
    };
    let state = match &run.state {
        Some(state) if !is_running => format!(", {state}"),
        _ => String::new(),
    };
    format!("Job {run}{which} on {}, {time} ({length}){state}", judged.hosts)
}

fn conclusion(judged: &Judged) -> String {
    let (account, verdict) = &judged.subnets[0];
    let ports: usize = judged.subnets.iter().map(|(_, verdict)| verdict.read.ports).sum();
    let watched = format!("the {} that serve these hosts were watched all of that time", units::plural(ports, "port"));
    let has_more = judged.subnets.iter().any(|(it, _)| !it.entries.is_empty() || !it.laggards.is_empty());
    match (verdict.standing, account.entries.first()) {
        (Standing::Faulty, Some(likeliest)) => blame(likeliest, judged),
        (Standing::NothingRead, _) if account.was_never_watched() => {
            "Not known: nothing watched the fabric in that time.".into()
        }
        (Standing::NothingRead, _) => "Not known: no link of these hosts was read.".into(),
        (Standing::PartlyRead, _) if verdict.gaps.iter().any(|gap| matches!(gap, Gap::Unwatched(_))) => {
            "Not known: no fault was seen, but a part of that time was not watched.".into()
        }
        (Standing::PartlyRead, _) => "Not known: no fault was seen, but not every link could be read.".into(),
        _ if has_more || !judged.notes().is_empty() => {
            format!("No fault touched it: {watched}. What else was seen follows.")
        }
        _ if account.is_recorded => format!("Not the fabric: {watched}, and were clean."),
        _ => format!("Not the fabric: {watched}, and had no finding."),
    }
}

fn blame(entry: &Entry, judged: &Judged) -> String {
    let finding = &entry.incident.finding;
    let has_completed = judged.run.as_ref().is_some_and(|run| run.state.as_deref() == Some("COMPLETED"));
    let struck = if judged.time.is_running || has_completed { None } else { entry.struck };
    let (kind, when) = (finding.kind, struck.map_or_else(|| when(entry, judged.time), |it| relative(it, judged.time)));
    match (List::of(entry), &finding.hosts) {
        (List::Slowing, _) => format!("The fabric may have slowed it: {kind}, {when}."),
        (List::Shared, _) => format!("Possibly the fabric: {kind} on a shared link or switch, {when}."),
        (List::Own, Some(hosts)) if kind == FindingKind::NodeLost => {
            format!("A host, or its links: {hosts} went off the fabric, {when}.")
        }
        (List::Own, _) if struck.is_some() => format!("Likely the fabric: {kind}, {when}."),
        (List::Own, _) if finding.first_seen > judged.time.end => format!("Possibly the fabric: {kind}, {when}."),
        (List::Own, _) => format!("A fault of the fabric touched it: {kind}, {when}."),
    }
}

fn write_details(out: &mut dyn Write, judged: &Judged) -> io::Result<()> {
    for (list, title) in [
        (List::Own, "On its hosts' own links and switches"),
        (List::Shared, "On shared links that its traffic may have crossed"),
        (List::Slowing, "What slows a job without an error"),
    ] {
        let entries: Vec<_> = judged.entries().filter(|entry| List::of(entry) == list).collect();
        let mut lines: Vec<_> = entries.iter().take(MOST_LINES).map(|entry| line(entry, judged.time)).collect();
        if entries.len() > MOST_LINES {
            lines.push(format!("and {} more, which --json lists", entries.len() - MOST_LINES));
        }
        if list == List::Slowing {
            lines.extend(judged.subnets.iter().filter_map(|(account, _)| least_traffic(account)));
        }
        if !lines.is_empty() {
            writeln!(out, "\n{title}:\n  {}", lines.join("\n  "))?;
        }
    }
    let mut remarks = judged.notes();
    let gaps = judged.gaps();
    remarks.extend(gaps.iter().take(MOST_LINES).map(|gap| format!("Not covered: {gap}.")));
    if gaps.len() > MOST_LINES {
        remarks.push(format!("Not covered: {} more, which --json lists.", gaps.len() - MOST_LINES));
    }
    if let (Standing::Faulty, Some(likeliest)) = (judged.verdict().standing, judged.entries().next()) {
        remarks.push(format!("To do: {}", likeliest.incident.finding.advice));
    }
    if remarks.is_empty() { Ok(()) } else { writeln!(out, "\n{}", remarks.join("\n")) }
}

fn line(entry: &Entry, time: JobTime) -> String {
    let finding = &entry.incident.finding;
    let severity = if entry.touched && finding.severity > Severity::Info {
        format!("{} ", finding.severity.name().to_uppercase())
    } else {
        String::new()
    };
    let outcome = match entry.incident.closed {
        None => " (still open)".into(),
        Some(closed) if finding.kind.is(Trait::Outage) && entry.onset != Onset::Undated => {
            format!(" (for {})", units::duration(closed.duration_since(finding.first_seen).unsigned_abs()))
        }
        Some(_) => String::new(),
    };
    format!("{severity}{}, {}: {}{outcome}", finding.kind, when(entry, time), entry.incident.line())
}

fn when(entry: &Entry, time: JobTime) -> String {
    let onset = match entry.onset {
        Onset::BeforeStart => "from before the start".into(),
        Onset::At(began) => relative(began, time),
        Onset::Undated => "from a time that nobody watched".into(),
        Onset::OnAverage => "on average over that time".into(),
    };
    match entry.latest.map(|latest| relative(latest, time)) {
        Some(latest) if latest != onset => format!("{onset}, last {latest}"),
        _ => onset,
    }
}

/// `12s before the end`.
fn relative(moment: Timestamp, time: JobTime) -> String {
    let distance = seconds(time.end.duration_since(moment).unsigned_abs());
    match (time.is_running, moment > time.end) {
        (true, _) => format!("{distance} ago"),
        (false, true) => format!("{distance} after the end"),
        (false, false) => format!("{distance} before the end"),
    }
}

/// Schedulers give no fraction of a second.
fn seconds(span: Duration) -> String {
    match span.as_secs() {
        0 => "0s".into(),
        whole => units::duration(Duration::from_secs(whole)),
    }
}

fn least_traffic(account: &Account) -> Option<String> {
    let (&Laggard { port, bytes, usual_bytes }, others) = account.laggards.split_first()?;
    let link = Link::of(&account.snapshot.topology, port).in_full();
    let (bytes, usual) = (units::bytes(bytes), units::bytes(usual_bytes));
    let others = match others.len() {
        0 => String::new(),
        count => format!("; --json lists {} that carried little", units::plural(count, "other")),
    };
    Some(format!("little traffic: {link} carried {bytes}, and those like it {usual} each{others}"))
}
