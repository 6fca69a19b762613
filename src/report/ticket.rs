//! Plain text for the person who is sent to the cable.

use std::fmt;

use jiff::{Timestamp, tz::TimeZone};
use thousands::Separable;

use super::link_history;
use crate::{
    fabric::{End, Event, Link, Location, PortIndex, ReadStatus, Severity, label},
    health::{Finding, Incident, Snapshot},
    units,
    wire::CounterSet,
};

pub struct Ticket<'a> {
    pub snapshot: &'a Snapshot,
    /// The port or node that it is about.
    pub end: Option<End>,
    pub findings: Vec<&'a Finding>,
    /// The one that the user chose.
    pub incident: Option<&'a Incident>,
    pub event: Option<&'a Event>,
    pub zone: &'a TimeZone,
}

/// A line of a ticket. The label is `Problem: `, an indent, or empty.
#[derive(Clone)]
pub struct TicketLine {
    pub label: String,
    pub words: String,
}

impl TicketLine {
    fn labelled(label: impl fmt::Display, words: impl ToString) -> Self {
        Self { label: format!("{label}: "), words: words.to_string() }
    }

    fn indented(words: impl ToString) -> Self {
        Self { label: "  ".into(), words: words.to_string() }
    }

    fn plain(words: impl ToString) -> Self {
        Self { label: String::new(), words: words.to_string() }
    }
}

impl fmt::Display for TicketLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.label, self.words)
    }
}

impl Ticket<'_> {
    pub fn lines(&self) -> Vec<TicketLine> {
        let snapshot = self.snapshot;
        let topology = &snapshot.topology;
        let port_id = self.end.and_then(End::port_id);
        let port = port_id.and_then(|id| topology.port_index(id));
        let subject = self.findings.first().copied().or(self.incident.map(|incident| &incident.finding));
        let hosts = subject.and_then(|finding| finding.hosts.as_ref());
        // Nobody is to be sent to a cable for what befell whole hosts.
        let ends: Vec<PortIndex> = match port {
            Some(port) if hosts.is_none() => topology.link_ends(port).collect(),
            _ => Vec::new(),
        };

        let simulated = if snapshot.origin.simulated { " (SIMULATED)" } else { "" };
        let mut lines =
            vec![TicketLine::plain(format!("InfiniBand fabric at {}{simulated}", self.time(snapshot.taken.wall)))];
        for (&end, title) in ends.iter().zip(["End A", "End B"]) {
            lines.push(TicketLine::labelled(title, describe_end(snapshot, end)));
            lines.extend(parts(snapshot, end).map(TicketLine::indented));
        }
        if let Some(planes) = ends.first().and_then(|&end| topology.planes(end)) {
            lines.push(TicketLine::labelled("Planes", format!("{planes}; they share this one cable")));
        }
        if let Some(loss) = ends.first().and_then(|&end| super::uplinks::loss(snapshot, end)) {
            lines.push(TicketLine::labelled("If pulled", loss));
        }
        if let Some(hosts) = hosts {
            lines.push(TicketLine::labelled("Hosts", hosts));
        } else if ends.is_empty()
            && let Some(node) = self.end.and_then(|end| topology.node_index(end.guid))
        {
            lines.push(TicketLine::labelled(
                "Node",
                format!("{}, GUID {}", topology.whereabouts(node), topology[node].guid),
            ));
        }
        if let Some(jobs) = self.jobs(&ends) {
            lines.push(TicketLine::labelled("Jobs", jobs));
        }
        for finding in &self.findings {
            lines.extend(self.problem(finding, ""));
        }
        if self.findings.is_empty() && self.incident.is_none() {
            lines.push(TicketLine::labelled("Problem", "no finding is open here."));
            lines.extend(ends.iter().flat_map(|&end| error_totals(snapshot, end)).map(TicketLine::indented));
        }
        let history = ends.first().and_then(|&end| snapshot.link_history(end));
        let repaired = history.as_ref().and_then(|record| record.repairs.last()).map(|repair| repair.time);
        if let Some(incident) = self.incident.or_else(|| self.worst_incident(repaired)) {
            let outcome = incident.excuse.as_ref().map_or(", ended".into(), |excuse| format!(", ended: {excuse}"));
            lines.extend(self.problem(&incident.finding, &outcome));
        }
        if let Some(record) = history.filter(link_history::has_a_past) {
            lines.push(TicketLine::labelled("History", link_history::summary(&record)));
            lines.extend(link_history::entries(&record).iter().map(TicketLine::indented));
        }
        if let Some(event) = self.event {
            lines.push(TicketLine::labelled("Event", format!("{}, {}", self.time(event.time), event.text)));
        }
        if let Some(verification) = &snapshot.verification
            && port_id.is_some_and(|id| verification.port == id || verification.peer == Some(id))
        {
            lines.push(TicketLine::labelled(verification.heading(), &verification.link));
            lines.extend(verification.rows().iter().map(TicketLine::indented));
        }
        for caution in ends.iter().flat_map(|&end| module_cautions(snapshot, end, &ends)) {
            lines.push(TicketLine::labelled("Caution", caution));
        }
        if !ends.is_empty() {
            lines.push(TicketLine::plain("Optics:"));
            lines.extend(ends.iter().map(|&end| TicketLine::indented(mlxlink(snapshot, end))));
        }
        for line in &mut lines {
            line.words = units::rewrite_times(&line.words, |time| self.time(time));
        }
        lines
    }

    fn problem(&self, finding: &Finding, outcome: &str) -> Vec<TicketLine> {
        let [first, last] = [finding.first_seen, finding.last_seen].map(|time| self.time(time));
        let words = format!("{} ({}, {}{outcome})", finding.text, finding.kind, finding.severity);
        let label = if outcome.is_empty() { "Problem" } else { "Earlier" };
        let mut lines =
            vec![TicketLine::labelled(label, words), TicketLine::indented(format!("Seen from {first} to {last}"))];
        lines.extend(finding.evidence.iter().map(TicketLine::indented));
        lines.push(TicketLine::labelled("Action", &finding.advice));
        lines
    }

    /// With nothing open, the fault that someone is sent for is the worst since the last repair that had no harmless cause.
    fn worst_incident(&self, repaired: Option<Timestamp>) -> Option<&Incident> {
        let end = self.end.filter(|_| self.findings.is_empty())?;
        let is_here = |incident: &&Incident| {
            incident.excuse.is_none()
                && Some(incident.finding.first_seen) > repaired
                && self.snapshot.is_about(&incident.finding, end)
        };
        self.snapshot
            .incidents
            .iter()
            .filter(is_here)
            .max_by_key(|incident| (incident.finding.severity, incident.closed))
    }

    /// Those that the findings touch, and those that pulling the modules of `ends` would.
    fn jobs(&self, ends: &[PortIndex]) -> Option<String> {
        let topology = &self.snapshot.topology;
        let mates =
            ends.iter().flat_map(|&end| label::module_mates(topology, end)).filter(|&mate| topology[mate].is_up());
        let mut places: Vec<_> = mates.map(|mate| End::from(topology.id(mate))).collect();
        places.extend(self.end);
        places.extend(self.findings.iter().flat_map(|finding| finding.places()));
        if places.is_empty() {
            return None;
        }
        super::job::on_hosts_at(self.snapshot, places)
    }

    fn time(&self, time: Timestamp) -> String {
        units::date_and_time(time, self.zone)
    }
}

fn describe_end(snapshot: &Snapshot, end: PortIndex) -> String {
    let port = &snapshot.topology[end];
    let location = Location::of(&snapshot.topology, end);
    let state = match snapshot.topology.rate_name(end) {
        Some(rate) if port.is_up() => rate,
        _ => port.state.to_string(),
    };
    format!("{}, GUID {}, {state}", location.in_full(), location.id.guid)
}

/// What a return needs.
fn parts(snapshot: &Snapshot, end: PortIndex) -> impl Iterator<Item = String> {
    let module = snapshot.module(end).map(|module| format!("Module: {}", module.title()));
    let firmware = snapshot.firmware(snapshot.topology.id(end).guid);
    module.into_iter().chain(firmware.map(|it| format!("Firmware: {}, PSID {}", it.version, it.psid)))
}

fn error_totals(snapshot: &Snapshot, end: PortIndex) -> Vec<String> {
    let reading = &snapshot.readings[end];
    let location = Location::of(&snapshot.topology, end);
    let has_baseline = snapshot.baseline.as_ref().is_some_and(|baseline| baseline.counters.is_some());
    let since = if has_baseline { "since the baseline" } else { "in this run" };
    let mut lines = Vec::new();
    for counter in CounterSet::ERRORS.iter().filter(|&counter| reading.totals.get(counter) > 0) {
        let at_least = if reading.saturated.contains(counter) { "at least " } else { "" };
        let [total, risen] = [&reading.totals, &reading.risen].map(|counts| counts.get(counter).separate_with_commas());
        lines.push(format!("{location}: {counter} {at_least}{total}, up {risen} {since}"));
    }
    if reading.status != ReadStatus::Ok {
        lines.push(format!("{location} was not read in the last sweep"));
    }
    lines
}

/// One for each other link that shares this end's module.
fn module_cautions(snapshot: &Snapshot, end: PortIndex, link: &[PortIndex]) -> Vec<String> {
    let topology = &snapshot.topology;
    let caution = |mate: PortIndex| {
        let healthy = if is_healthy(snapshot, mate) { "healthy " } else { "" };
        let module = Location::of(topology, end).in_full();
        let other_link = Link::of(topology, mate).in_full();
        format!("pulling the module of {module} also drops the {healthy}link {other_link}")
    };
    let mates = label::module_mates(topology, end).into_iter();
    mates.filter(|mate| topology[*mate].is_up() && !link.contains(mate)).map(caution).collect()
}

fn is_healthy(snapshot: &Snapshot, port: PortIndex) -> bool {
    let end = End::from(snapshot.topology.id(port));
    let blames = |finding: &Finding| finding.severity > Severity::Info && finding.ends.contains(&end);
    snapshot.readings[port].status == ReadStatus::Ok && !snapshot.findings.iter().any(blames)
}

/// People paste these into a shell, so no word of the command comes unchecked from a node's description.
fn mlxlink(snapshot: &Snapshot, end: PortIndex) -> String {
    let port = &snapshot.topology[end];
    let node = &snapshot.topology[port.node];
    let is_device =
        |name: &&str| name.starts_with("mlx") && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    let device = snapshot.hosts.adapter_name(port.node).map(|name| name.as_str()).filter(is_device);
    let number = label::mlxlink_port(node, port.number).unwrap_or_else(|| "PANEL_PORT".to_owned());
    match (snapshot.hosts.host_of(port.node), device) {
        (Some(host), Some(device)) => format!("mlxlink -d {device} -p {number} -m -c   # on {}", host.name),
        _ if port.lid.is_unicast() => {
            // Left to itself, mlxlink takes the host's first adapter, which may be on another fabric.
            let through = match snapshot.origin.adapter_and_port() {
                Some((adapter, port)) => format!(",{adapter},{port}"),
                None => String::new(),
            };
            format!(
                "mlxlink -d lid-{}{through} -p {number} -m -c   # {}, on the host that fabrictop ran on",
                port.lid, node.guid
            )
        }
        _ => format!("mlxlink -d DEVICE -p {number} -m -c   # on {} itself: it has no LID", node.guid),
    }
}
