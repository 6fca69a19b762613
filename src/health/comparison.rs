//! Judges a stored moment by a baseline or a plan, with no fabric.

use std::{cmp::Reverse, sync::Arc};

use rustc_hash::FxHashSet;

use super::{FindingKind, Health, Mutes, Snapshot, Thresholds};

/// Adds what follows from `snapshot.baseline` and `snapshot.plan` to the findings that it was stored with. Those that
/// came from the baseline or plan of its own day are dropped.
pub fn compare_stored(snapshot: &mut Snapshot, thresholds: Thresholds) {
    let mut health = Health::new(thresholds);
    let mutes = Mutes::new();
    health.observe(snapshot, &[], &mut Vec::new(), &mutes);

    let mut findings = snapshot.findings.to_vec();
    findings
        .retain(|it| !it.kind.compares_cabling() && !matches!(it.kind, FindingKind::Added | FindingKind::Unplanned));
    let stored: FxHashSet<_> = findings.iter().map(|finding| finding.id.clone()).collect();
    findings.extend(health.findings(snapshot, &mutes).into_iter().filter(|finding| !stored.contains(&finding.id)));
    findings.sort_by_key(|finding| (Reverse(finding.severity), finding.kind));
    snapshot.findings = Arc::new(findings);
}
