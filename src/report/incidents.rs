//! Incidents as text for a handover.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

use super::json::{self, JsonIncident};
use crate::{health::Incident, units};

const FORMAT: u64 = 1;

/// What was looked through.
pub struct Extent {
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub sources: Vec<String>,
    pub last_look: Timestamp,
    /// When nothing was watching.
    pub gaps: Vec<String>,
    pub simulated: bool,
}

impl Extent {
    /// ` since TIME`, or nothing if no time was asked about.
    pub fn span(&self) -> String {
        match (self.from.map(units::utc), self.to.map(units::utc)) {
            (Some(from), Some(to)) => format!(" from {from} to {to}"),
            (Some(from), None) => format!(" since {from}"),
            (None, Some(to)) => format!(" until {to}"),
            (None, None) => String::new(),
        }
    }
}

pub fn write_sources(out: &mut dyn Write, extent: &Extent) -> io::Result<()> {
    let simulated = if extent.simulated { ", of a SIMULATED fabric" } else { "" };
    writeln!(
        out,
        "From {}{simulated}; the last look was at {}.",
        extent.sources.join(" and "),
        units::utc(extent.last_look)
    )?;
    for gap in &extent.gaps {
        writeln!(out, "Not recorded: {gap}.")?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Document<'a> {
    format: u64,
    incidents: Vec<JsonIncident<'a>>,
    gaps: &'a [String],
}

pub fn write_json(out: &mut dyn Write, incidents: &[Incident], gaps: &[String]) -> io::Result<()> {
    json::write(out, &Document { format: FORMAT, incidents: incidents.iter().map(json::incident).collect(), gaps })
}

pub fn write(out: &mut dyn Write, incidents: &[Incident], extent: &Extent) -> io::Result<()> {
    for incident in incidents {
        let finding = &incident.finding;
        let outcome = match incident.closed {
            Some(closed) => units::duration(closed.duration_since(finding.first_seen).try_into().unwrap_or_default()),
            None => "still open".into(),
        };
        let severity = finding.severity.name().to_uppercase();
        writeln!(out, "{severity} {}, {} ({outcome})\n    {}", finding.kind, incident.period(), incident.line())?;
        if let Some(start) = incident.began_after {
            writeln!(out, "    Nobody had looked since {}, so it may have begun then.", units::utc(start))?;
        }
        if incident.closed.is_none() {
            writeln!(out, "    To do: {}", finding.advice)?;
        }
        writeln!(out, "    Id: {}\n", finding.id.0)?;
    }
    write_sources(out, extent)?;
    let span = extent.span();
    let open = incidents.iter().filter(|incident| incident.closed.is_none()).count();
    match incidents.len() {
        0 if extent.gaps.is_empty() => writeln!(out, "No incident was seen{span}."),
        0 => writeln!(out, "No incident was seen{span}, but not all of that time was recorded."),
        count => writeln!(out, "{}{span}; {open} still open.", units::plural(count, "incident")),
    }
}
