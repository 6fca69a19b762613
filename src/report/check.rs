//! The findings as text, with what happened meanwhile and what was and was not looked at.

use std::{
    io::{self, Write},
    time::Duration,
};

use crate::{
    fabric::{Link, Phase, ReadStatus, Severity},
    health::{Finding, FindingKind, Incident, OwnHost, Snapshot, coverage::Coverage},
    units,
};

/// Of those that ended during the run. The worst are listed, and `fabrictop incidents` has the rest.
const MOST_INCIDENTS: usize = 20;
/// Of those that had ended before it, which get a line each.
const MOST_EARLIER_INCIDENTS: usize = 5;

/// Whether the check found something, which by default gives status 1.
pub fn has_found(snapshot: &Snapshot, coverage: &Coverage) -> bool {
    !culprits(snapshot, coverage, Severity::Warning).is_empty()
}

/// The findings that give status 1, where `least` is the least severity that does.
pub fn culprits<'a>(snapshot: &'a Snapshot, coverage: &Coverage, least: Severity) -> Vec<&'a Finding> {
    if snapshot.phase == Phase::LocalPortDown {
        return Vec::new();
    }
    // Silence is a gap, not something found. So is whatever follows from seeing nothing, but for a host that has gone.
    let is_seen = |finding: &Finding| match finding.kind {
        FindingKind::Unanswered => false,
        FindingKind::Missing => true,
        _ => coverage.read > 0,
    };
    let counts = |finding: &Finding| is_seen(finding) && finding.severity >= least && finding.mute.is_none();
    let ended = snapshot.incidents.iter().filter(|it| it.is_of_run(snapshot.taken) && it.fails_a_check());
    let ended = ended.map(|it| &it.finding).filter(|finding| is_seen(finding));
    snapshot.findings.iter().filter(|finding| counts(finding)).chain(ended).collect()
}

/// `watched` runs from the first reading to the last.
pub fn write(out: &mut dyn Write, snapshot: &Snapshot, coverage: &Coverage, watched: Duration) -> io::Result<()> {
    write_findings(out, snapshot)?;
    writeln!(out, "{}", snapshot.origin)?;
    writeln!(out, "{}", extent(snapshot, coverage, watched))?;
    if let Some(baseline) = &snapshot.baseline {
        match &baseline.counters {
            Some((taken, _)) => writeln!(out, "Compared with the snapshot of {}.", units::utc(*taken))?,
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
    for note in &coverage.notes {
        writeln!(out, "{note}")?;
    }
    for row in snapshot.plan.iter().flat_map(|plan| &plan.left_out) {
        writeln!(out, "Left out: {row}")?;
    }
    for gap in &coverage.gaps {
        writeln!(out, "Not checked: {gap}")?;
    }
    writeln!(out, "{}", coverage.conclusion(snapshot))?;
    let Some(plan) = &snapshot.plan else { return Ok(()) };
    writeln!(out, "Cables: {}.", plan.tally(snapshot.scope.as_deref()))
}

/// For `check --local`.
pub fn write_own_host(out: &mut dyn Write, host: &OwnHost, snapshot: &Snapshot, coverage: &Coverage) -> io::Result<()> {
    write_findings(out, snapshot)?;
    let topology = &snapshot.topology;
    let ports = host.ports(topology);
    for &port in &ports {
        let state = topology[port].state;
        let rate = topology.rate_name(port).map(|rate| format!(" at {rate}")).unwrap_or_default();
        writeln!(out, "{}: {state}{rate}", Link::of(topology, port))?;
    }
    let is_read = |port| snapshot.readings[port].status == ReadStatus::Ok;
    let both_ends = ports.iter().filter(|&&port| is_read(port) && topology[port].peer.is_some_and(is_read)).count();
    let simulated = if snapshot.origin.simulated { " on a SIMULATED fabric" } else { "" };
    let ports = units::plural(ports.len(), "port");
    writeln!(out, "Checked {ports} of this host{simulated}, {both_ends} at both ends, and nothing beyond.")?;
    if let Some(earlier) = &snapshot.earlier {
        writeln!(out, "{}.", earlier.describe(snapshot.taken.wall))?;
    }
    coverage.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    coverage.gaps.iter().try_for_each(|gap| writeln!(out, "Not checked: {gap}"))?;
    writeln!(out, "{}", coverage.conclusion(snapshot))
}

/// The open ones, the muted ones, those between the scope's hosts, and those that have ended.
fn write_findings(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    let (muted, open): (Vec<_>, Vec<_>) = snapshot.findings.iter().partition(|finding| finding.mute.is_some());
    open.into_iter().chain(muted).try_for_each(|finding| write_finding(out, finding))?;
    for finding in snapshot.findings_between.iter() {
        write!(out, "Between these hosts: ")?;
        write_finding(out, finding)?;
    }
    write_incidents(out, snapshot)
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
    finding.evidence.iter().try_for_each(|line| writeln!(out, "    {line}"))
}

fn write_incidents(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    let mut ranked: Vec<_> = snapshot.incidents.iter().collect();
    ranked.sort_by_key(|incident| (incident.excuse.is_some(), std::cmp::Reverse(incident.finding.severity)));
    let (mut of_run, mut earlier): (Vec<_>, Vec<_>) = ranked.into_iter().partition(|it| it.is_of_run(snapshot.taken));
    of_run.truncate(MOST_INCIDENTS);
    earlier.truncate(MOST_EARLIER_INCIDENTS);
    of_run.iter().try_for_each(|incident| write_incident(out, incident))?;
    for incident in &earlier {
        writeln!(out, "earlier {}, {}: {}", incident.finding.kind, incident.period(), incident.line())?;
    }
    match snapshot.incidents.len() - of_run.len() - earlier.len() {
        0 if earlier.is_empty() => Ok(()),
        0 => writeln!(out),
        more => writeln!(out, "`fabrictop incidents` lists {more} more.\n"),
    }
}

pub(super) fn write_incident(out: &mut dyn Write, incident: &Incident) -> io::Result<()> {
    let finding = &incident.finding;
    writeln!(out, "ended {} ({}): {}", finding.kind, finding.severity, incident.line())?;
    writeln!(out, "    {}", incident.period())?;
    write_evidence(out, finding)?;
    writeln!(out)
}

fn extent(snapshot: &Snapshot, coverage: &Coverage, watched: Duration) -> String {
    let scope = snapshot.scope.as_ref().map(|scope| format!(" that serve {}", scope.hostlist())).unwrap_or_default();
    let simulated = if snapshot.origin.simulated { " of a SIMULATED fabric" } else { "" };
    let time = match snapshot.sweep_count {
        1 => "read them once, so no rise could be seen".into(),
        sweeps => format!("watched for {} in {sweeps} sweeps", units::duration(watched)),
    };
    format!(
        "Checked {} on {} and {}{scope}{simulated}; {time}.",
        units::plural(coverage.read, "port"),
        units::plural(coverage.switches, "switch"),
        units::plural(coverage.adapters, "adapter"),
    )
}
