//! The incidents that the earlier looks know of, with no fabric at hand.

use std::{ops::Range, path::PathBuf};

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

use super::sources::Sources;
use crate::{fabric::FindingId, formats::FileError, health::Incident, store::LookFile, units};

/// A restart of the service takes less, and counters bridge it.
const SHORTEST_GAP: SignedDuration = SignedDuration::from_mins(1);

#[derive(Default)]
pub struct Chronicle {
    /// The files that were read, the best first.
    pub files: Vec<LookFile>,
    pub faults: Vec<FileError>,
    /// By their start.
    pub incidents: Vec<Incident>,
    /// When each recording among the files was being written.
    runs: Vec<(PathBuf, Vec<Range<Timestamp>>)>,
}

impl Chronicle {
    /// Sentences on the times in which an incident may have gone unseen. With no `from`, each recording counts from
    /// its start.
    pub fn gaps(&self, from: Option<Timestamp>, to: Timestamp) -> Vec<String> {
        if self.runs.is_empty() {
            return vec!["the time between this user's runs, of which only the counters tell".into()];
        }
        let mut gaps = Vec::new();
        for (path, runs) in &self.runs {
            let name = if self.runs.len() > 1 { format!(", in {}", path.display()) } else { String::new() };
            let sentence = |gap: Range<_>| format!("{} to {}{name}", units::utc(gap.start), units::utc(gap.end));
            gaps.extend(gaps_between(runs, from, to).map(sentence));
        }
        gaps
    }
}

fn gaps_between(
    runs: &[Range<Timestamp>],
    from: Option<Timestamp>,
    to: Timestamp,
) -> impl Iterator<Item = Range<Timestamp>> {
    let from = from.or(runs.first().map(|run| run.start)).unwrap_or(to);
    let starts = [from].into_iter().chain(runs.iter().map(|run| run.end));
    let ends = runs.iter().map(|run| run.start).chain([to]);
    let gaps = starts.zip(ends).map(move |(start, end)| start.max(from)..end.min(to));
    gaps.filter(|gap| gap.end.duration_since(gap.start) > SHORTEST_GAP)
}

/// Every subnet's. A recording that was named is the only source.
pub fn history(sources: &Sources) -> Result<Chronicle, FileError> {
    let mut found = sources.find()?;
    if found.files.first().is_some_and(|file| Some(&file.path) == sources.named.as_ref()) {
        found.files.truncate(1);
    }
    let mut history = Chronicle { faults: found.faults, ..Chronicle::default() };
    let mut by_id = FxHashMap::<FindingId, Vec<Incident>>::default();
    for file in found.files {
        let incidents = match incidents_in(&file, &mut history) {
            Ok(incidents) => incidents,
            Err(fault) if sources.must_use_named => return Err(fault),
            Err(fault) => {
                history.faults.push(fault);
                continue;
            }
        };
        // Only the newest look at a subnet knows what is still open.
        let is_outdated = history.files.iter().any(|newer| newer.subnet.matches(&file.subnet));
        for incident in incidents.into_iter().filter(|incident| incident.closed.is_some() || !is_outdated) {
            let spells = by_id.entry(incident.finding.id.clone()).or_default();
            if !spells.iter().any(|known| overlap(known, &incident)) {
                spells.push(incident);
            }
        }
        history.files.push(file);
    }
    history.incidents = by_id.into_values().flatten().collect();
    history.incidents.sort_by_cached_key(|incident| (incident.finding.first_seen, incident.finding.id.clone()));
    Ok(history)
}

/// Notes in `history` when a recording was being written.
fn incidents_in(file: &LookFile, history: &mut Chronicle) -> Result<Vec<Incident>, FileError> {
    let incidents = file.incidents()?;
    if let Some(runs) = file.watched()? {
        history.runs.push((file.path.clone(), runs));
    }
    Ok(incidents)
}

/// Whether two accounts are of one spell.
fn overlap(a: &Incident, b: &Incident) -> bool {
    let end = |incident: &Incident| incident.closed.unwrap_or(Timestamp::MAX);
    a.finding.first_seen == b.finding.first_seen || a.finding.first_seen < end(b) && b.finding.first_seen < end(a)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_any_minute_of_the_span_that_no_run_covers() {
        let minute = |minute: i64| Timestamp::from_second(60 * minute).unwrap();
        let runs = [minute(10)..minute(20), minute(21)..minute(30), minute(40)..minute(50)];
        let gaps = |from: Option<i64>, to| -> Vec<_> {
            let gaps = gaps_between(&runs, from.map(minute), minute(to));
            gaps.map(|gap| (gap.start.as_second() / 60, gap.end.as_second() / 60)).collect()
        };
        assert_eq!(gaps(None, 50), [(30, 40)]);
        assert_eq!(gaps(Some(0), 60), [(0, 10), (30, 40), (50, 60)]);
        assert_eq!(gaps(Some(32), 35), [(32, 35)]);
        assert_eq!(gaps(Some(12), 28), []);
    }
}
