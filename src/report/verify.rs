//! A link's verdict as text.

use std::io::{self, Write};

use crate::fabric::{
    Origin, units,
    verification::{Verdict, Verification},
};

pub fn write(out: &mut dyn Write, verification: &Verification, origin: &Origin) -> io::Result<()> {
    verification.lines().iter().try_for_each(|line| writeln!(out, "{line}"))?;
    writeln!(out, "  {origin}")?;
    if origin.simulated { writeln!(out, "  This fabric is SIMULATED.") } else { Ok(()) }
}

/// One line while the watch goes on. It names no verdict, so that a script finds only the last.
pub fn progress(verification: &Verification) -> String {
    let state = match verification.reasons.first() {
        Some(reason) if verification.verdict != Verdict::Pass => reason.text.as_str(),
        _ => "Clean",
    };
    format!("{} of {}. So far: {state}", units::duration(verification.watched), units::duration(verification.planned))
}
