//! The routes between two hosts, as text and as JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::{
    check::{write_finding, write_incidents},
    columns,
    json::{self, JsonFinding, JsonIncident},
    verdict::{but_congestion, gaps, notes},
};
use crate::{
    fabric::{Link, PortIndex, Text, Topology, location::node_name, waiting::Wait},
    health::{
        Finding, Snapshot, Verdict,
        path::{Errors, Hop, Leg, Path, Rails, Trouble},
    },
    units,
    wire::Guid,
};

const FORMAT: u64 = 1;
/// A smaller load is printed as 0%.
const IDLE_BELOW: f64 = 0.005;
const HEADINGS: [&str; 7] = ["From", "To", "Rate", "Load", "Wait", "Errors", "Findings"];

pub fn write(
    out: &mut dyn Write,
    snapshot: &Snapshot,
    rails: &Rails,
    path: &Path,
    verdict: &Verdict,
) -> io::Result<()> {
    let topology = &snapshot.topology;
    let worst = path.worst();
    let row = |hop: &Hop| cells(topology, hop, worst.is_some_and(|worst| std::ptr::eq(worst, hop)));
    // One table, so that the columns of all routes line up.
    let mut table = Vec::new();
    columns::write(&mut table, HEADINGS, &path.hops().map(row).collect::<Vec<_>>())?;
    let table = String::from_utf8_lossy(&table);
    let mut lines = table.lines();
    for (number, leg) in path.legs().iter().enumerate() {
        writeln!(out, "{}", title(topology, leg))?;
        let count = if number == 0 { leg.hops.len() + 1 } else { leg.hops.len() };
        for line in lines.by_ref().take(count) {
            writeln!(out, "  {line}")?;
        }
        if let Some(reason) = leg.route.reason(topology) {
            writeln!(out, "  Ends here: {reason}.")?;
        }
        writeln!(out)?;
    }
    for finding in &path.findings {
        write_finding(out, finding)?;
    }
    write_incidents(out, snapshot, &path.incidents, snapshot.earlier.is_some())?;
    if path.hops().any(|hop| hop.wait.is_some_and(|wait| wait.ticks_per_second > 0.0)) {
        writeln!(
            out,
            "Wait is an estimated share of the time, or in ticks where the model does not tell their length."
        )?;
    }
    for note in notes(snapshot, verdict) {
        writeln!(out, "{note}")?;
    }
    for finding in &path.elsewhere {
        writeln!(out, "On another shortest path: {} {}: {}", severity(finding), finding.kind, finding.text)?;
    }
    let [from, to] = &rails.names;
    let simulated = if snapshot.origin.simulated { " of a SIMULATED fabric" } else { "" };
    let rails = units::plural(path.rails.len(), "rail");
    writeln!(out, "Traced {rails}{simulated} between {from} and {to}, through {}.", snapshot.origin.device)?;
    for gap in gaps(snapshot, verdict) {
        writeln!(out, "Not checked: {gap}")?;
    }
    writeln!(out, "{}", conclusion(topology, path, verdict))
}

/// The verdict as one sentence.
pub fn conclusion(topology: &Topology, path: &Path, verdict: &Verdict) -> String {
    let broken = path.legs().iter().find(|leg| leg.trouble() == Trouble::Broken);
    if let Some(reason) = broken.and_then(|leg| leg.route.reason(topology)) {
        return format!("A route does not arrive: {reason}.");
    }
    if let Some(hop) = path.worst()
        && let Some(finding) = hop.findings.first()
    {
        let muted = if finding.mute.is_some() { " (muted)" } else { "" };
        return format!("Worst: {}, {}{muted}: {}.", Link::of(topology, hop.from), finding.kind, finding.summary);
    }
    let routes = if verdict.gaps.is_empty() { "these routes" } else { "the part of these routes that was read" };
    let but = but_congestion(verdict);
    if !path.findings.is_empty() {
        format!("{} on {routes}.", units::plural(path.findings.len(), "finding"))
    } else if verdict.incidents > 0 {
        format!("Nothing is open now on {routes}, after {}{but}.", units::plural(verdict.incidents, "incident"))
    } else {
        format!("No findings on {routes}{but}.")
    }
}

/// `0`, `?`, or a counter with its total and its rise: `Symbol 1914 +74`.
pub fn errors_in_brief(hop: &Hop) -> String {
    match hop.errors {
        None if hop.is_read => "0".into(),
        None => "?".into(),
        Some(Errors { counter, is_saturated: true, .. }) => format!("{} stuck", counter.title()),
        Some(Errors { counter, total, risen: 0, .. }) => {
            format!("{} {}", counter.title(), units::count(total as f64))
        }
        Some(Errors { counter, total, risen, .. }) => {
            format!("{} {} +{}", counter.title(), units::count(total as f64), units::count(risen as f64))
        }
    }
}

/// `gpu01 mlx5_0 to gpu02 mlx5_0 (LID 17)`.
pub fn title(topology: &Topology, leg: &Leg) -> String {
    let name = |port: PortIndex| {
        let node = topology[port].node;
        if topology[node].is_switch() { node_name(topology, node).to_string() } else { topology.port_title(port) }
    };
    format!("{} to {} (LID {})", name(leg.route.from), name(leg.route.to), topology[leg.route.to].lid)
}

fn severity(finding: &Finding) -> String {
    if finding.mute.is_some() { "muted".into() } else { finding.severity.name().to_uppercase() }
}

fn cells(topology: &Topology, hop: &Hop, is_worst: bool) -> [String; 7] {
    let unknown = || "?".to_owned();
    let mut findings: Vec<_> = hop.findings.iter().map(|finding| finding.kind.name()).collect();
    if is_worst && hop.trouble() != Trouble::None {
        findings.push("<- worst");
    } else if is_worst && hop.load >= Some(IDLE_BELOW) {
        findings.push("<- busiest");
    }
    [
        topology.port_title(hop.from),
        topology.port_title(hop.to),
        topology[hop.from].link.rate_name().unwrap_or_else(unknown),
        hop.load.map_or_else(unknown, |share| format!("{:.0}%", 100.0 * share)),
        hop.wait.map_or_else(unknown, Wait::brief),
        errors_in_brief(hop),
        findings.join(" "),
    ]
}

#[derive(Serialize)]
struct Document<'a> {
    format: u64,
    status: u8,
    standing: &'static str,
    simulated: bool,
    routes: Vec<JsonRoute<'a>>,
    findings: Vec<JsonFinding<'a>>,
    on_other_paths: Vec<&'a str>,
    incidents: Vec<JsonIncident<'a>>,
    gaps: Vec<String>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct JsonRoute<'a> {
    from: JsonPort,
    to: JsonPort,
    lid: u16,
    complete: bool,
    stop: Option<JsonStop>,
    links: Vec<JsonHop<'a>>,
}

#[derive(Serialize)]
struct JsonStop {
    at: JsonPort,
    reason: &'static str,
    text: Option<String>,
}

#[derive(Serialize)]
struct JsonPort {
    guid: Guid,
    port: u8,
    name: Text,
}

#[derive(Serialize)]
struct JsonHop<'a> {
    from: JsonPort,
    to: JsonPort,
    rate: Option<String>,
    load: Option<f64>,
    wait_ticks: Option<f64>,
    wait_share_estimate: Option<f64>,
    read: bool,
    errors: Option<JsonErrors>,
    findings: Vec<&'a str>,
    worst: bool,
}

#[derive(Serialize)]
struct JsonErrors {
    counter: &'static str,
    total: u64,
    risen: u64,
}

pub fn write_json(
    out: &mut dyn Write,
    snapshot: &Snapshot,
    path: &Path,
    verdict: &Verdict,
    status: u8,
) -> io::Result<()> {
    let worst = path.worst();
    let document = Document {
        format: FORMAT,
        status,
        standing: verdict.standing.name(),
        simulated: snapshot.origin.simulated,
        routes: path.legs().iter().map(|leg| json_route(&snapshot.topology, leg, worst)).collect(),
        findings: path.findings.iter().chain(&path.elsewhere).map(json::finding).collect(),
        on_other_paths: ids(&path.elsewhere),
        incidents: path.incidents.iter().map(json::incident).collect(),
        gaps: gaps(snapshot, verdict).iter().map(ToString::to_string).collect(),
        notes: notes(snapshot, verdict),
    };
    json::write(out, &document)
}

fn json_route<'a>(topology: &Topology, Leg { route, hops }: &'a Leg, worst: Option<&Hop>) -> JsonRoute<'a> {
    let end = |port: PortIndex| {
        let id = topology.id(port);
        JsonPort { guid: id.guid, port: id.port.0, name: node_name(topology, topology[port].node) }
    };
    let link = |hop: &'a Hop| JsonHop {
        from: end(hop.from),
        to: end(hop.to),
        rate: topology[hop.from].link.rate_name(),
        load: hop.load,
        wait_ticks: hop.wait.map(|wait| wait.ticks_per_second),
        wait_share_estimate: hop.wait.and_then(|wait| wait.share),
        read: hop.is_read,
        errors: hop.errors.map(|it| JsonErrors { counter: it.counter.name(), total: it.total, risen: it.risen }),
        findings: ids(&hop.findings),
        worst: worst.is_some_and(|worst| std::ptr::eq(worst, hop)),
    };
    JsonRoute {
        from: end(route.from),
        to: end(route.to),
        lid: topology[route.to].lid.0,
        complete: route.stop.is_none(),
        stop: route.stop.map(|stop| JsonStop {
            at: end(stop.at),
            reason: stop.reason.into(),
            text: route.reason(topology),
        }),
        links: hops.iter().map(link).collect(),
    }
}

fn ids(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(|finding| finding.id.0.as_str()).collect()
}
