//! What a check comes to: its status, and the one line or the one document that says why.

use std::io::{self, Write};

use crate::{
    cli::Status,
    fabric::location::LINK_MARK,
    health::{Finding, Incident, Snapshot, coverage::Coverage},
    store::document,
};

/// Schedulers show a reason on one line of a table.
const LONGEST_REASON: usize = 200;

/// Of one subnet or host, or of several subnets.
#[derive(Default)]
pub struct Verdict {
    devices: Vec<String>,
    findings: Vec<Finding>,
    findings_between: Vec<Finding>,
    incidents: Vec<Incident>,
    /// Those that give status 1.
    culprits: Vec<Finding>,
    pub gaps: Vec<String>,
    notes: Vec<String>,
    conclusions: Vec<String>,
}

impl Verdict {
    pub fn is_empty(&self) -> bool {
        self.devices.is_empty()
    }

    /// Gives the status of this part alone.
    pub fn add(&mut self, snapshot: &Snapshot, coverage: &Coverage, culprits: Vec<&Finding>) -> Status {
        let status = match (culprits.is_empty(), coverage.gaps.is_empty()) {
            (false, _) => Status::Found,
            (true, false) => Status::Unreadable,
            (true, true) => Status::Done,
        };
        self.devices.push(snapshot.origin.device.to_string());
        self.findings.extend(snapshot.findings.iter().cloned());
        self.findings_between.extend(snapshot.findings_between.iter().cloned());
        self.incidents.extend(snapshot.incidents.iter().cloned());
        self.culprits.extend(culprits.into_iter().cloned());
        for findings in [&mut self.findings, &mut self.culprits] {
            findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        }
        self.gaps.extend(coverage.gaps.iter().map(ToString::to_string));
        self.notes.extend(coverage.notes.iter().cloned());
        let simulated = if snapshot.origin.simulated { "SIMULATED. " } else { "" };
        self.conclusions.push(format!("{simulated}{}", coverage.conclusion(snapshot)));
        status
    }

    pub fn write_json(&self, out: &mut dyn Write, status: Status) -> io::Result<()> {
        let Self { findings, findings_between, incidents, gaps, notes, .. } = self;
        let device = &self.devices.join(",");
        let check =
            document::Check { status: status as u8, device, findings, findings_between, incidents, gaps, notes };
        document::write_check(out, &check)
    }

    pub fn write_brief(&self, out: &mut dyn Write) -> io::Result<()> {
        let (line, others) = match (self.culprits.split_first(), self.gaps.split_first()) {
            (Some((worst, others)), _) => (format!("{}: {}", worst.kind, worst.text), others.len()),
            (None, Some((first, others))) => (format!("not checked: {first}"), others.len()),
            (None, None) => (format!("ok: {}", [&self.conclusions[..], &self.notes].concat().join(" ")), 0),
        };
        let more = if others > 0 { format!(" (and {others} more)") } else { String::new() };
        let line = line.replace(LINK_MARK, "<->").replace(char::is_control, " ");
        let room = LONGEST_REASON - more.len();
        if line.len() <= room {
            return writeln!(out, "{line}{more}");
        }
        writeln!(out, "{}...{more}", &line[..line.floor_char_boundary(room - 3)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_is_one_short_line_whatever_it_quotes() {
        let verdict =
            Verdict { gaps: vec![format!("a ↔ b\n{}", "é".repeat(300)), "other".into()], ..Verdict::default() };
        let mut line = Vec::new();
        verdict.write_brief(&mut line).unwrap();
        let line = String::from_utf8(line).unwrap();
        assert!(line.starts_with("not checked: a <-> b é") && line.ends_with("é... (and 1 more)\n"), "{line}");
        assert!(line.len() <= LONGEST_REASON + 1);
    }
}
