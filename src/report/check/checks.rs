//! The one line of `check --brief` and the document of `check --json`, of one subnet or host or of several subnets.

use std::{
    cmp::Reverse,
    io::{self, Write},
    sync::Arc,
};

use serde::Serialize;

use crate::{
    fabric::location::LINK_MARK,
    health::{
        Finding, Snapshot, Verdict,
        verdict::{Note, Standing},
    },
    report::{
        json::{self, JsonFinding, JsonIncident},
        verdict::{self, GapWords},
    },
};

const FORMAT: u64 = 1;
/// Schedulers show a reason on one line of a table.
const LONGEST_REASON: usize = 200;
/// How much of that line a gap may take from a fault.
const LONGEST_ASIDE: usize = 50;
/// How much of that line the ports on other subnets may take.
const LONGEST_PORTS: usize = 21;

#[derive(Default)]
pub struct Checks {
    /// Each verdict, with the snapshot that it was made from.
    pub checked: Vec<(Arc<Snapshot>, Verdict)>,
    /// For each port through which nothing could be read, the reason.
    pub failures: Vec<String>,
    /// Set with `--all-subnets`.
    pub is_of_every_subnet: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    format: u64,
    status: u8,
    standing: &'static str,
    device: String,
    findings: Vec<JsonFinding<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings_between: Vec<JsonFinding<'a>>,
    incidents: Vec<JsonIncident<'a>>,
    gaps: Vec<String>,
    notes: Vec<String>,
}

impl Checks {
    pub fn write_json(&self, out: &mut dyn Write, status: u8) -> io::Result<()> {
        let snapshots = || self.checked.iter().map(|(snapshot, _)| snapshot);
        let findings = worst_first(snapshots().flat_map(|snapshot| snapshot.findings.iter()));
        let mut notes = self.notes();
        if let Some(snapshot) = self.with_other_subnets() {
            notes.push(verdict::note(snapshot, &Note::OtherSubnets));
        }
        let document = Document {
            format: FORMAT,
            status,
            standing: self.worst_standing().name(),
            device: snapshots().map(|snapshot| snapshot.origin.device.as_str()).collect::<Vec<_>>().join(","),
            findings: findings.into_iter().map(json::finding).collect(),
            findings_between: snapshots().flat_map(|it| it.findings_between.iter()).map(json::finding).collect(),
            incidents: snapshots().flat_map(|it| it.incidents.iter()).map(json::incident).collect(),
            gaps: self.gaps().iter().map(ToString::to_string).collect(),
            notes,
        };
        json::write(out, &document)
    }

    pub fn write_brief(&self, out: &mut dyn Write) -> io::Result<()> {
        let faults = worst_first(self.checked.iter().flat_map(|(_, verdict)| &verdict.faults));
        let gaps = self.gaps();
        // The ending is kept whole, however long the start is.
        let (start, mut ending) = match (faults.split_first(), gaps.split_first()) {
            (Some((worst, others)), gap) => {
                let aside = gap.map(|(gap, _)| format!("; not checked: {}", one_line(&gap.what, LONGEST_ASIDE)));
                let is_open =
                    self.checked.iter().any(|(snapshot, _)| snapshot.findings.iter().any(|it| it.id == worst.id));
                let ended = if is_open { "" } else { " (ended)" };
                (format!("{}{ended}: {}", worst.kind, worst.text), and_more(others.len()) + &aside.unwrap_or_default())
            }
            (None, Some((first, others))) => (format!("not checked: {first}"), and_more(others.len())),
            (None, None) => {
                (format!("ok: {}", [self.conclusions(), self.brief_notes()].concat().join(" ")), String::new())
            }
        };
        if let Some(snapshot) = self.with_other_subnets() {
            ending += &format!(
                " (other subnets not checked: {})",
                one_line(&snapshot.origin.other_subnet_ports(), LONGEST_PORTS)
            );
        }
        writeln!(out, "{}{ending}", one_line(&start, LONGEST_REASON - ending.len()))
    }

    /// The snapshot that was checked, if its host has subnets that were not.
    fn with_other_subnets(&self) -> Option<&Snapshot> {
        let (snapshot, _) = self.checked.first()?;
        if self.is_of_every_subnet || snapshot.origin.other_subnets.is_empty() { None } else { Some(snapshot) }
    }

    fn worst_standing(&self) -> Standing {
        let worst = self.checked.iter().map(|(_, verdict)| verdict.standing).max().unwrap_or(Standing::NothingRead);
        if self.failures.is_empty() { worst } else { worst.max(Standing::PartlyRead) }
    }

    fn gaps(&self) -> Vec<GapWords> {
        let gaps = self.checked.iter().flat_map(|(snapshot, it)| verdict::gaps(snapshot, it));
        gaps.chain(self.failures.iter().map(|failure| GapWords { what: failure.clone(), remedy: None })).collect()
    }

    /// The summary of a comparison would crowd out the notes on what could not be seen.
    fn brief_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (snapshot, verdict) in &self.checked {
            for note in verdict.notes.iter().filter(|note| !matches!(note, Note::SinceBaseline(_))) {
                notes.push(verdict::note(snapshot, note));
            }
        }
        notes
    }

    fn notes(&self) -> Vec<String> {
        self.checked.iter().flat_map(|(snapshot, it)| verdict::notes(snapshot, it)).collect()
    }

    fn conclusions(&self) -> Vec<String> {
        let mut conclusions = Vec::new();
        for (snapshot, it) in &self.checked {
            let simulated = if snapshot.origin.simulated { "SIMULATED. " } else { "" };
            conclusions.push(format!("{simulated}{}", verdict::conclusion(snapshot, it)));
        }
        conclusions
    }
}

fn worst_first<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<&'a Finding> {
    let mut findings: Vec<_> = findings.collect();
    findings.sort_by_key(|finding| Reverse(finding.severity));
    findings
}

fn and_more(others: usize) -> String {
    if others > 0 { format!(" (and {others} more)") } else { String::new() }
}

/// The text as one line of at most `room` bytes.
fn one_line(text: &str, room: usize) -> String {
    let line = text.replace(LINK_MARK, "<->").replace(char::is_control, " ");
    if line.len() <= room { line } else { format!("{}...", &line[..line.floor_char_boundary(room - 3)]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_is_one_short_line_whatever_it_quotes() {
        let checks =
            Checks { failures: vec![format!("a ↔ b\n{}", "é".repeat(300)), "other".into()], ..Checks::default() };
        let mut line = Vec::new();
        checks.write_brief(&mut line).unwrap();
        let line = String::from_utf8(line).unwrap();
        assert!(line.starts_with("not checked: a <-> b é") && line.ends_with("é... (and 1 more)\n"), "{line}");
        assert!(line.len() <= LONGEST_REASON + 1);
    }
}
