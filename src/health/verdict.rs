//! Whether all is well with a part of the fabric. This is decided here and nowhere else.
//!
//! Each [`Part`] says what was found on it and what of it was not seen. [`Verdict::new`] weighs that by a [`Policy`].
//! The screen, the reports, the metrics and the exit status only render the result.

mod caveat;
mod fabric;
mod job;
mod listings;
mod own_links;
mod routes;
mod sighting;
mod unjudged;

use std::time::Duration;

pub use caveat::{Gap, Note, WorstPorts};
use jiff::Timestamp;
pub use sighting::PortsRead;
pub use unjudged::{UnjudgedRises, undated_totals};

use self::sighting::Sighting;
use super::{
    Finding, FindingKind, OwnHost, Snapshot,
    job::Account,
    path::{Path, Rails},
    verification::LinkResult,
};
use crate::fabric::{Moment, PortIndex, Severity, SweepSummary};

/// What a verdict is about.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// The whole fabric, or the snapshot's scope.
    Fabric,
    /// The links of the host that we run on.
    OwnLinks(&'a OwnHost),
    /// The routes between two hosts.
    Routes(&'a Rails, &'a Path),
    /// Some hosts in some time, as a job had them. The snapshot is the account's own.
    Job(&'a Account),
    /// The links that `verify` watched, by their results.
    Watched(&'a [LinkResult]),
    /// What is cabled to what, with no counter read.
    Wiring,
    /// The modules in these ports.
    Modules(&'a [PortIndex]),
    /// The totals of these ports, as `errors` reads them. A search for one node does not explore the rest.
    Totals { ports: &'a [PortIndex], over_threshold: usize, is_one_node: bool },
}

/// What counts against a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The least severity of an open finding that is a fault. With `None`, no finding is one.
    pub fail_on: Option<Severity>,
    /// A critical incident that was seen at or after this time is a fault, although it has ended.
    pub incidents_since: Option<Timestamp>,
    /// Whether a part that was only partly read will do.
    pub accepts_gaps: bool,
}

impl Policy {
    /// For whatever shows the present state: the screen, the metrics, a document.
    pub const PRESENT: Self = Self { fail_on: Some(Severity::Warning), incidents_since: None, accepts_gaps: false };
    /// For a command that lists what it read, and leaves the judging to others.
    pub const LISTING: Self = Self { fail_on: None, incidents_since: None, accepts_gaps: true };

    /// For a command that watches for a while, and answers for all of that time. What its first sweep finds to have
    /// ended since an earlier look is not of that time.
    pub fn of_run(fail_on: Severity, snapshot: &Snapshot, sweeps: &[SweepSummary]) -> Self {
        let began = match sweeps.first() {
            Some(first) if snapshot.earlier.is_some() => first.ended.moment + Duration::from_millis(10),
            _ => Moment::START,
        };
        let since = super::time::after(snapshot.taken.wall_at(Moment::START), began.since(Moment::START));
        Self { fail_on: Some(fail_on), incidents_since: Some(since), ..Self::PRESENT }
    }
}

/// What a verdict comes to, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Standing {
    /// All was read, nothing is open, and all that ended has an excuse.
    Clear,
    /// The counters were read only once with no earlier look, or a recent first look found errors of unknown age.
    FirstLook,
    /// Findings are open, but none is a fault by the policy; or a stuck counter hides congestion.
    Noted,
    /// Nothing is wrong now, after incidents that have no excuse.
    Quiet,
    /// A finding is open but muted, or a maintenance window is open.
    Muted,
    PartlyRead,
    NothingRead,
    /// Something is wrong on what was seen.
    Faulty,
}

impl Standing {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// How many findings are open. A muted one counts only as muted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FindingCounts {
    pub critical: usize,
    pub warning: usize,
    pub info: usize,
    pub muted: usize,
}

/// The indexes in its gaps and notes are those of the snapshot that it was made from.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub standing: Standing,
    pub policy: Policy,
    /// The findings, open or ended, that are faults by the policy. Worst first.
    pub faults: Vec<Finding>,
    pub open: FindingCounts,
    /// How many incidents the part has had, and how many of them have no excuse.
    pub incidents: usize,
    pub unexcused: usize,
    /// How many of them ended only since what was lost has been forgotten, and is not back.
    pub still_gone: usize,
    pub read: PortsRead,
    pub gaps: Vec<Gap>,
    pub notes: Vec<Note>,
}

impl Verdict {
    /// Its cost grows with the number of ports, so make it once for each snapshot.
    pub fn new(snapshot: &Snapshot, part: Part, policy: Policy) -> Self {
        let mut seen = match part {
            Part::Fabric => fabric::look(snapshot),
            Part::OwnLinks(host) => own_links::look(snapshot, host),
            Part::Routes(rails, path) => routes::look(snapshot, rails, path),
            Part::Job(account) => job::look(account),
            Part::Watched(results) => listings::watched(results),
            Part::Wiring => listings::wiring(snapshot),
            Part::Modules(ports) => listings::modules(snapshot, ports),
            Part::Totals { ports, over_threshold, is_one_node } => {
                Sighting { has_failed: over_threshold > 0, ..listings::totals(snapshot, ports, is_one_node) }
            }
        };
        if seen.read.ports == 0 && seen.gaps.is_empty() && !seen.has_failed {
            seen.gaps.push(Gap::NothingToRead);
        }
        let faults = faults(&seen, policy);
        let open = count(seen.findings);
        let unexcused = seen.incidents.iter().filter(|incident| incident.excuse.is_none()).count();
        let forgotten = seen.incidents.iter().filter(|incident| incident.is_still_gone);
        let still_gone = forgotten.filter(|incident| snapshot.is_still_gone(&incident.finding)).count();
        let hides_congestion = seen.notes.iter().any(|note| matches!(note, Note::WaitStuck(_)));
        let standing = if seen.has_failed || !faults.is_empty() {
            Standing::Faulty
        } else if seen.read.ports == 0 {
            Standing::NothingRead
        } else if !seen.gaps.is_empty() {
            Standing::PartlyRead
        } else if open.muted > 0 || seen.notes.iter().any(|note| matches!(note, Note::Maintenance(..))) {
            Standing::Muted
        } else if unexcused > 0 {
            Standing::Quiet
        } else if !seen.findings.is_empty() || !seen.findings_nearby.is_empty() || hides_congestion {
            Standing::Noted
        } else if seen.is_first_look {
            Standing::FirstLook
        } else {
            Standing::Clear
        };
        let Sighting { read, gaps, notes, incidents, .. } = seen;
        Self { standing, policy, faults, open, incidents: incidents.len(), unexcused, still_gone, read, gaps, notes }
    }

    /// For a run that asked for the module of every link in scope. A device need not answer that, so it is no gap.
    pub fn note_unread_modules(&mut self, snapshot: &Snapshot) {
        let unread = listings::unread_modules(snapshot);
        if !unread.is_empty() {
            self.notes.insert(0, Note::ModulesUnread(unread));
        }
    }

    /// Of the whole fabric, or the snapshot's scope, as it is at that moment.
    pub fn of_present(snapshot: &Snapshot) -> Self {
        Self::new(snapshot, Part::Fabric, Policy::PRESENT)
    }
}

fn faults(seen: &Sighting, policy: Policy) -> Vec<Finding> {
    let Some(fail_on) = policy.fail_on else { return Vec::new() };
    // Silence is a gap, not a fault. So is whatever follows from seeing nothing, but for a host that has gone.
    let was_seen = |finding: &Finding| match finding.kind {
        _ if seen.is_cut_off => false,
        FindingKind::Unanswered => false,
        FindingKind::Missing => true,
        _ => !seen.is_blind,
    };
    let mut faults = Vec::new();
    for finding in seen.findings {
        if was_seen(finding) && finding.severity >= fail_on && finding.mute.is_none() {
            faults.push(finding.clone());
        }
    }
    for incident in seen.incidents {
        let is_recent = policy.incidents_since.is_some_and(|since| incident.finding.last_seen >= since);
        if was_seen(&incident.finding) && (is_recent || incident.is_unreported) && incident.fails_a_check() {
            faults.push(incident.finding.clone());
        }
    }
    faults.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    faults
}

fn count(findings: &[Finding]) -> FindingCounts {
    let mut counts = FindingCounts::default();
    for finding in findings {
        match finding.severity {
            _ if finding.mute.is_some() => counts.muted += 1,
            Severity::Critical => counts.critical += 1,
            Severity::Warning => counts.warning += 1,
            Severity::Info => counts.info += 1,
        }
    }
    counts
}
