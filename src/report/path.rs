//! The routes between two hosts, as text and as JSON.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::{
    check::{write_finding, write_incident},
    columns,
};
use crate::{
    fabric::{PortIndex, Topology, location::node_name, waiting::Wait},
    health::{
        Finding, Snapshot,
        path::{Hop, Leg, Path, Rails, Trouble},
    },
    units,
};

const FORMAT: u64 = 1;
/// A smaller load is printed as 0%.
const IDLE_BELOW: f64 = 0.005;
const HEADINGS: [&str; 7] = ["From", "To", "Rate", "Load", "Wait", "Errors", "Findings"];

pub fn write(out: &mut dyn Write, snapshot: &Snapshot, rails: &Rails, path: &Path) -> io::Result<()> {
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
    for incident in &path.incidents {
        write_incident(out, incident)?;
    }
    if path.hops().any(|hop| hop.wait.is_some_and(|wait| wait.ticks_per_second > 0.0)) {
        writeln!(
            out,
            "Wait is an estimated share of the time, or in ticks where the model does not tell their length."
        )?;
    }
    for note in path.notes(snapshot, rails) {
        writeln!(out, "{note}")?;
    }
    for finding in &path.elsewhere {
        writeln!(out, "On another shortest path: {} {}: {}", severity(finding), finding.kind, finding.text)?;
    }
    let [from, to] = &rails.names;
    let simulated = if snapshot.origin.simulated { " of a SIMULATED fabric" } else { "" };
    let rails = units::plural(path.rails.len(), "rail");
    writeln!(out, "Traced {rails}{simulated} between {from} and {to}, through {}.", snapshot.origin.device)?;
    for gap in path.gaps(topology) {
        writeln!(out, "Not checked: {gap}")?;
    }
    writeln!(out, "{}", path.conclusion(topology))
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
        hop.errors_in_brief(),
        findings.join(" "),
    ]
}

/// All but the findings, the incidents and the status, which the command adds.
pub fn document(snapshot: &Snapshot, rails: &Rails, path: &Path) -> Value {
    let topology = &snapshot.topology;
    let worst = path.worst();
    let end = |port: PortIndex| {
        let id = topology.id(port);
        json!({"guid": id.guid, "port": id.port.0, "name": node_name(topology, topology[port].node)})
    };
    let link = |hop: &Hop| {
        json!({
            "from": end(hop.from),
            "to": end(hop.to),
            "rate": topology[hop.from].link.rate_name(),
            "load": hop.load,
            "wait_ticks": hop.wait.map(|wait| wait.ticks_per_second),
            "wait_share_estimate": hop.wait.and_then(|wait| wait.share),
            "read": hop.is_read,
            "errors": hop.errors.map(|it| json!({"counter": it.counter.name(), "total": it.total, "risen": it.risen})),
            "findings": ids(&hop.findings),
            "worst": worst.is_some_and(|worst| std::ptr::eq(worst, hop)),
        })
    };
    let route = |Leg { route, hops }: &Leg| {
        let stop = route.stop.map(
            |stop| json!({"at": end(stop.at), "reason": <&str>::from(stop.reason), "text": route.reason(topology)}),
        );
        json!({
            "from": end(route.from),
            "to": end(route.to),
            "lid": topology[route.to].lid.0,
            "complete": route.stop.is_none(),
            "stop": stop,
            "links": hops.iter().map(link).collect::<Vec<_>>(),
        })
    };
    json!({
        "format": FORMAT,
        "simulated": snapshot.origin.simulated,
        "routes": path.legs().iter().map(route).collect::<Vec<_>>(),
        "on_other_paths": ids(&path.elsewhere),
        "gaps": path.gaps(topology),
        "notes": path.notes(snapshot, rails),
    })
}

fn ids(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(|finding| finding.id.0.as_str()).collect()
}
