//! The verdicts on links, as text and as JSON.

use std::{
    io::{self, Write},
    time::Duration,
};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{
    columns,
    json::{self, JsonFinding, JsonPlace},
    verdict::notes,
};

use crate::{
    fabric::Severity,
    health::{
        Finding, Snapshot, Verdict,
        verification::{LinkResult, ResultRow, Verification},
    },
    units,
};

const MANY_ROWS: usize = 3;
const FORMAT: u64 = 1;

#[derive(Serialize)]
struct Document<'a> {
    format: u64,
    status: u8,
    watched_seconds: f64,
    links: Vec<JsonLink<'a>>,
    /// Those that are open beside the watch.
    findings: Vec<JsonFinding<'a>>,
    simulated: bool,
}

#[derive(Serialize)]
struct JsonLink<'a> {
    ends: Vec<JsonPlace>,
    link: &'a str,
    verdict: String,
    rate: Option<&'a str>,
    reasons: Vec<JsonReason<'a>>,
    ber_sent_below: Option<f64>,
    ber_received_below: Option<f64>,
}

#[derive(Serialize)]
struct JsonReason<'a> {
    text: &'a str,
    remedy: &'a str,
}

pub fn write_json(
    out: &mut dyn Write,
    snapshot: &Snapshot,
    rows: &[ResultRow],
    watched: Duration,
    status: u8,
) -> io::Result<()> {
    let mut links = Vec::new();
    for row in rows {
        links.push(JsonLink {
            ends: row.ends.iter().map(|&end| end.into()).collect(),
            link: &row.link,
            verdict: row.result.to_string(),
            rate: row.rate.as_deref(),
            reasons: row.reasons.iter().map(|it| JsonReason { text: &it.text, remedy: &it.remedy }).collect(),
            ber_sent_below: row.error_rate.and_then(|bound| bound.sent),
            ber_received_below: row.error_rate.and_then(|bound| bound.received),
        });
    }
    let findings =
        match (&snapshot.scope, rows.first().and_then(|row| snapshot.topology.port_index(*row.ends.first()?))) {
            (None, Some(port)) => snapshot.findings_on_link(port).map(json::finding).collect(),
            _ => snapshot.findings.iter().map(json::finding).collect(),
        };
    let (watched_seconds, simulated) = (watched.as_secs_f64(), snapshot.origin.simulated);
    json::write(out, &Document { format: FORMAT, status, watched_seconds, links, findings, simulated })
}

pub fn write(out: &mut dyn Write, verification: &Verification, snapshot: &Snapshot) -> io::Result<()> {
    for line in verification.lines() {
        writeln!(out, "{line}")?;
    }
    if let Some(port) = snapshot.topology.port_index(verification.port) {
        for finding in snapshot.findings_on_link(port) {
            writeln!(out, "  {:<9} {}", "Open", in_one_line(finding))?;
        }
    }
    let origin = &snapshot.origin;
    writeln!(out, "  {origin}")?;
    if origin.simulated { writeln!(out, "  This fabric is SIMULATED.") } else { Ok(()) }
}

/// One line while the watch goes on. It names no verdict, so that a script finds only the last.
pub fn progress(verification: &Verification) -> String {
    let state = match verification.reasons.first() {
        Some(reason) if verification.result != LinkResult::Pass => reason.text.as_str(),
        _ => "Clean",
    };
    format!("{}. So far: {state}", time_so_far(verification))
}

pub fn time_so_far(verification: &Verification) -> String {
    format!("{} of {}", units::duration(verification.watched), units::duration(verification.planned))
}

/// For an acceptance report. `longest` is the link that was watched longest.
pub fn write_table(
    out: &mut dyn Write,
    snapshot: &Snapshot,
    longest: Option<&Verification>,
    rows: &[ResultRow],
    verdict: &Verdict,
) -> io::Result<()> {
    let nodes = snapshot.scope.as_ref().map(|scope| scope.hostlist().to_string()).unwrap_or_default();
    let simulated = if snapshot.origin.simulated { " on a SIMULATED fabric" } else { "" };
    writeln!(out, "The links that serve {nodes}{simulated}\n{}", snapshot.origin)?;
    if let Some(longest) = longest {
        writeln!(out, "Watched for {}, from {}", time_so_far(longest), units::utc(longest.started))?;
    }
    writeln!(out)?;
    write_rows(out, rows)?;
    let mut counts = Vec::new();
    for result in [LinkResult::Pass, LinkResult::Fail, LinkResult::Inconclusive] {
        let count = rows.iter().filter(|row| row.result == result).count();
        if count > 0 {
            counts.push(format!("{count} {result}"));
        }
    }
    writeln!(out)?;
    for finding in snapshot.findings.iter().filter(|finding| finding.severity >= Severity::Warning) {
        writeln!(out, "Open: {}", in_one_line(finding))?;
    }
    for note in notes(snapshot, verdict) {
        writeln!(out, "{note}")?;
    }
    writeln!(out, "In all: {}.", counts.join(", "))
}

/// A sentence that many rows share stands once above them, and they give its number.
fn write_rows(out: &mut dyn Write, rows: &[ResultRow]) -> io::Result<()> {
    let sentences: Vec<_> = rows.iter().map(why).collect();
    let mut uses = FxHashMap::<&str, usize>::default();
    for sentence in sentences.iter().flatten() {
        *uses.entry(sentence).or_default() += 1;
    }
    let mut numbers = FxHashMap::<&str, usize>::default();
    for sentence in sentences.iter().flatten().filter(|sentence| uses[sentence.as_str()] >= MANY_ROWS) {
        if !numbers.contains_key(sentence.as_str()) {
            numbers.insert(sentence, numbers.len() + 1);
            writeln!(out, "[{}] {sentence}", numbers.len())?;
        }
    }
    if !numbers.is_empty() {
        writeln!(out)?;
    }
    let mut table = Vec::new();
    for (row, sentences) in rows.iter().zip(&sentences) {
        let shorten =
            |sentence: &String| numbers.get(sentence.as_str()).map_or(sentence.clone(), |it| format!("[{it}]"));
        let why = sentences.iter().map(shorten).collect::<Vec<_>>().join(" ");
        table.push([row.result.to_string(), row.link.clone(), row.rate.clone().unwrap_or_default(), why]);
    }
    columns::write(out, ["Verdict", "Link", "Rate", "Why"], &table)
}

fn why(row: &ResultRow) -> Vec<String> {
    match (row.reasons.first(), &row.error_rate) {
        (Some(first), _) => {
            let reasons = row.reasons.iter().map(|reason| format!("{}.", reason.text));
            reasons.chain([first.remedy.to_string()]).collect()
        }
        (None, Some(bound)) => vec![format!("BER {bound}.")],
        (None, None) => vec!["No limit was passed; too little was carried without an error to bound the BER.".into()],
    }
}

/// A watch is judged by itself alone, so what is open beside it is only named.
fn in_one_line(finding: &Finding) -> String {
    let grade = if finding.mute.is_some() { "muted" } else { finding.severity.name() };
    format!("{grade} {}: {}", finding.kind, finding.text)
}
