//! The findings as text, with what happened meanwhile and what was and was not looked at.

mod checks;

use std::{
    io::{self, Write},
    time::Duration,
};

pub use checks::Checks;

use super::verdict::{conclusion, gaps, note};
use crate::{
    fabric::{Link, ReadStatus},
    health::{Finding, Incident, OwnHost, Snapshot, Verdict, verdict::Note},
    units,
};

/// Of those that ended during the run, the worst are told in full. The rest get a line each.
const MOST_INCIDENTS: usize = 20;
/// Of those that had ended before it, which get a line each.
const MOST_EARLIER_INCIDENTS: usize = 5;
/// Of the rows of a plan that could not be checked.
const MOST_ROWS_LEFT_OUT: usize = 100;

/// `watched` runs from the first reading to the last. A moment from a file has none.
pub fn write(out: &mut dyn Write, snapshot: &Snapshot, verdict: &Verdict, watched: Option<Duration>) -> io::Result<()> {
    write_windows(out, snapshot, verdict)?;
    write_findings(out, snapshot)?;
    write_incidents(out, snapshot, &snapshot.incidents, snapshot.earlier.is_some())?;
    writeln!(out, "{}", snapshot.origin)?;
    writeln!(out, "{}", extent(snapshot, verdict, watched))?;
    if let Some(baseline) = &snapshot.baseline {
        match &baseline.counters {
            Some(_) => writeln!(out, "Compared with the snapshot of {}.", units::utc(baseline.taken))?,
            None => writeln!(out, "Compared with the baseline's cabling alone.")?,
        }
    }
    if let Some(earlier) = &snapshot.earlier {
        writeln!(out, "{} ({}).", earlier.describe(snapshot.taken.wall), units::utc(earlier.taken))?;
    }
    if snapshot.scope.is_none() {
        for id in snapshot.unmatched_mutes.iter() {
            writeln!(out, "The mute of {} matches no finding.", id.0)?;
        }
    }
    // The line on the extent has said so if there was only one sweep.
    for it in verdict.notes.iter().filter(|it| !matches!(it, Note::ReadOnce | Note::Maintenance(..))) {
        writeln!(out, "{}", note(snapshot, it))?;
    }
    let left_out = snapshot.plan.as_ref().map_or(&[][..], |plan| &plan.left_out);
    for row in left_out.iter().take(MOST_ROWS_LEFT_OUT) {
        writeln!(out, "Left out: {row}")?;
    }
    if left_out.len() > MOST_ROWS_LEFT_OUT {
        let more = units::plural(left_out.len() - MOST_ROWS_LEFT_OUT, "more row");
        writeln!(out, "Left out: {more}; `fabrictop snapshot` with this plan lists them.")?;
    }
    write_ending(out, snapshot, verdict)?;
    let Some(plan) = &snapshot.plan else { return Ok(()) };
    writeln!(out, "Cables: {}.", plan.tally(snapshot.scope.as_deref()))
}

/// For `check --local`.
pub fn write_own_host(out: &mut dyn Write, host: &OwnHost, snapshot: &Snapshot, verdict: &Verdict) -> io::Result<()> {
    write_windows(out, snapshot, verdict)?;
    write_findings(out, snapshot)?;
    write_incidents(out, snapshot, &snapshot.incidents, false)?;
    let topology = &snapshot.topology;

    let ports = host.ports(topology);
    for &port in &ports {
        let state = topology[port].state;
        let rate = topology.rate_name(port).map(|rate| format!(" at {rate}")).unwrap_or_default();
        let pcie =
            snapshot.pcie(topology.id(port).guid).map(|pcie| format!(", PCIe {}", pcie.link)).unwrap_or_default();
        writeln!(out, "{}: {state}{rate}{pcie}", Link::of(topology, port))?;
    }
    let is_read = |port| snapshot.readings[port].status == ReadStatus::Ok;
    let both_ends = ports.iter().filter(|&&port| is_read(port) && topology[port].peer.is_some_and(is_read)).count();
    let simulated = if snapshot.origin.simulated { " on a SIMULATED fabric" } else { "" };
    let ports = units::plural(ports.len(), "port");
    writeln!(out, "Checked {ports} of this host{simulated}, {both_ends} at both ends, and nothing beyond.")?;
    if let Some(earlier) = &snapshot.earlier {
        writeln!(out, "{}.", earlier.describe(snapshot.taken.wall))?;
    }
    for it in verdict.notes.iter().filter(|it| !matches!(it, Note::Maintenance(..))) {
        writeln!(out, "{}", note(snapshot, it))?;
    }
    write_ending(out, snapshot, verdict)
}

/// An open window stands first, since it changes how all that follows is to be read.
fn write_windows(out: &mut dyn Write, snapshot: &Snapshot, verdict: &Verdict) -> io::Result<()> {
    for window in verdict.notes.iter().filter(|it| matches!(it, Note::Maintenance(..))) {
        writeln!(out, "{}\n", note(snapshot, window))?;
    }
    Ok(())
}

fn write_ending(out: &mut dyn Write, snapshot: &Snapshot, verdict: &Verdict) -> io::Result<()> {
    for gap in gaps(snapshot, verdict) {
        writeln!(out, "Not checked: {gap}")?;
    }
    writeln!(out, "{}", conclusion(snapshot, verdict))
}

/// The open ones, the muted ones, and those between the scope's hosts.
fn write_findings(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    let (muted, open): (Vec<_>, Vec<_>) = snapshot.findings.iter().partition(|finding| finding.mute.is_some());
    for finding in open.into_iter().chain(muted) {
        write_finding(out, finding)?;
    }
    for finding in snapshot.findings_between.iter() {
        write!(out, "Between these hosts: ")?;
        write_finding(out, finding)?;
    }
    Ok(())
}

pub(super) fn write_finding(out: &mut dyn Write, finding: &Finding) -> io::Result<()> {
    if let Some(mute) = &finding.mute {
        let until = mute.until.map_or("for good".into(), |until| until.strftime("until %F %R UTC").to_string());
        writeln!(out, "muted {}: {}", finding.kind, finding.text)?;
        return writeln!(out, "    By {} {until}: {}\n", mute.user, mute.reason);
    }
    writeln!(out, "{} {}: {}", finding.severity.name().to_uppercase(), finding.kind, finding.text)?;
    write_evidence(out, finding)?;
    writeln!(out, "    To do: {}\n    Id: {}\n", finding.advice, finding.id.0)
}

fn write_evidence(out: &mut dyn Write, finding: &Finding) -> io::Result<()> {
    for line in &finding.evidence {
        writeln!(out, "    {line}")?;
    }
    Ok(())
}

/// `are_remembered` says whether `fabrictop incidents` can list those from before this run. If not, none is left out.
pub(super) fn write_incidents(
    out: &mut dyn Write,
    snapshot: &Snapshot,
    incidents: &[Incident],
    are_remembered: bool,
) -> io::Result<()> {
    let mut ranked: Vec<_> = incidents.iter().collect();
    ranked.sort_by_key(|incident| (incident.excuse.is_some(), std::cmp::Reverse(incident.finding.severity)));
    let (mut of_run, mut earlier): (Vec<_>, Vec<_>) =
        ranked.into_iter().partition(|it| it.is_unreported || it.is_of_run(snapshot.taken));
    let in_brief = of_run.split_off(of_run.len().min(MOST_INCIDENTS));
    let mut left_out = 0;
    if are_remembered {
        left_out = earlier.len().saturating_sub(MOST_EARLIER_INCIDENTS);
        earlier.truncate(MOST_EARLIER_INCIDENTS);
    }
    for incident in of_run {
        write_incident(out, snapshot, incident)?;
    }
    for (when, listed) in [("ended", &in_brief), ("earlier", &earlier)] {
        for incident in listed {
            writeln!(out, "{when} {}, {}: {}", incident.finding.kind, incident.period(), line(snapshot, incident))?;
        }
    }
    if left_out > 0 {
        writeln!(out, "`fabrictop incidents` lists {left_out} more.")?;
    }
    if in_brief.is_empty() && earlier.is_empty() { Ok(()) } else { writeln!(out) }
}

fn line(snapshot: &Snapshot, incident: &Incident) -> String {
    if incident.is_still_gone && !snapshot.is_still_gone(&incident.finding) {
        return format!("{} (it was no longer watched, and has come back since)", incident.finding.text);
    }
    incident.line()
}

fn write_incident(out: &mut dyn Write, snapshot: &Snapshot, incident: &Incident) -> io::Result<()> {
    let finding = &incident.finding;
    writeln!(out, "ended {} ({}): {}", finding.kind, finding.severity, line(snapshot, incident))?;
    writeln!(out, "    {}", incident.period())?;
    write_evidence(out, finding)?;
    writeln!(out)
}

fn extent(snapshot: &Snapshot, verdict: &Verdict, watched: Option<Duration>) -> String {
    let scope = snapshot.scope.as_ref().map(|scope| format!(" that serve {}", scope.hostlist())).unwrap_or_default();
    let simulated = if snapshot.origin.simulated { " of a SIMULATED fabric" } else { "" };
    let taken = units::utc(snapshot.taken.wall);
    let time = match (watched, snapshot.sweep_count) {
        (None, _) if verdict.notes.contains(&Note::ReadOnce) => {
            format!("read once, at {taken}, so no rise could be seen")
        }
        (None, _) => format!("as they were at {taken}"),
        (Some(_), 1) if snapshot.earlier.is_some() => "read them once".into(),
        (Some(_), 1) => "read them once, so no rise could be seen".into(),
        (Some(watched), sweeps) => format!("watched for {} in {sweeps} sweeps", units::duration(watched)),
    };
    format!(
        "Checked {} on {} and {}{scope}{simulated}; {time}.",
        units::plural(verdict.read.ports, "port"),
        units::plural(verdict.read.switches, "switch"),
        units::plural(verdict.read.adapters, "adapter"),
    )
}
