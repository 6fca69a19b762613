//! The verdicts on links as text.

use std::io::{self, Write};

use super::columns;
use crate::{
    fabric::Origin,
    health::{
        Snapshot,
        verification::{LinkResult, ResultRow, Verification},
    },
    units,
};

pub fn write(out: &mut dyn Write, verification: &Verification, origin: &Origin) -> io::Result<()> {
    for line in verification.lines() {
        writeln!(out, "{line}")?;
    }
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
) -> io::Result<()> {
    let nodes = snapshot.scope.as_ref().map(|scope| scope.hostlist().to_string()).unwrap_or_default();
    let simulated = if snapshot.origin.simulated { " on a SIMULATED fabric" } else { "" };
    writeln!(out, "The links that serve {nodes}{simulated}\n{}", snapshot.origin)?;
    if let Some(longest) = longest {
        writeln!(out, "Watched for {}, from {}", time_so_far(longest), units::utc(longest.started))?;
    }
    let cells = |row: &ResultRow| {
        let reasons: Vec<_> = row.reasons.iter().map(|reason| reason.text.as_str()).collect();
        let (why, remedy) = match (row.reasons.first(), &row.error_rate) {
            (Some(first), _) => (reasons.join(". "), format!(". {}", first.remedy)),
            (None, Some(bound)) => (format!("BER {bound}"), String::new()),
            (None, None) => Default::default(),
        };
        [row.result.to_string(), row.link.clone(), row.rate.clone().unwrap_or_default(), why + &remedy]
    };
    writeln!(out)?;
    columns::write(out, ["Verdict", "Link", "Rate", "Why"], &rows.iter().map(cells).collect::<Vec<_>>())?;
    let mut counts = Vec::new();
    for result in [LinkResult::Pass, LinkResult::Fail, LinkResult::Inconclusive] {
        let count = rows.iter().filter(|row| row.result == result).count();
        if count > 0 {
            counts.push(format!("{count} {result}"));
        }
    }
    writeln!(out, "\nIn all: {}.", counts.join(", "))
}
