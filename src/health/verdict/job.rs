//! What was seen of a job's links in its time.

use super::{
    caveat::{Gap, Note},
    fabric,
    sighting::{PortsRead, Sighting},
};
use crate::health::{
    Trait,
    job::{Account, Reach},
};

pub fn look(account: &Account) -> Sighting<'_> {
    let mut seen = Sighting {
        incidents: &[],
        is_first_look: false,
        is_blind: false,
        is_cut_off: false,
        ..fabric::look(&account.snapshot)
    };
    seen.notes.retain(|note| matches!(note, Note::UnjudgedRises(_) | Note::WaitStuck(_)));
    if account.was_never_watched() {
        // The snapshot is of another time.
        (seen.read, seen.gaps, seen.notes) = (PortsRead::default(), Vec::new(), Vec::new());
    }
    seen.gaps.splice(..0, account.unwatched.iter().cloned().map(Gap::Unwatched));
    for entry in &account.entries {
        let finding = &entry.incident.finding;
        if entry.reach == Reach::Own && finding.kind.is(Trait::Hiding) && finding.first_seen <= account.time.end {
            seen.gaps.push(Gap::Hidden(finding.kind));
            break;
        }
    }
    seen
}
