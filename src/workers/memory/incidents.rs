//! The incidents that the earlier looks know of, with no fabric at hand.

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::{Sources, saved_of};
use crate::{
    fabric::{FindingId, Incident},
    formats::FileError,
    health::Saved,
    store::{
        look::{Kind, LookFile},
        recording::Recording,
    },
};

#[derive(Default)]
pub struct History {
    /// The files that were read, the best first.
    pub files: Vec<LookFile>,
    pub faults: Vec<FileError>,
    /// By their start.
    pub incidents: Vec<Incident>,
}

/// Every subnet's. A recording that was named is the only source.
pub fn history(sources: &Sources) -> Result<History, FileError> {
    let mut found = sources.find()?;
    if found.files.first().is_some_and(|file| Some(&file.path) == sources.named.as_ref()) {
        found.files.truncate(1);
    }
    let mut history = History { faults: found.faults, ..History::default() };
    let mut by_id = FxHashMap::<FindingId, Vec<Incident>>::default();
    for file in found.files {
        let incidents = match incidents_in(&file) {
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

fn incidents_in(file: &LookFile) -> Result<Vec<Incident>, FileError> {
    let mut incidents = saved_of(file.read::<Saved>()?.diagnosis).incidents();
    if file.kind != Kind::Memory {
        let recorded = Recording::open(&file.path).and_then(|recording| recording.incidents());
        incidents.extend(recorded.map_err(|fault| fault.in_file(&file.path))?);
    }
    Ok(incidents)
}

/// Whether two accounts are of one spell.
fn overlap(a: &Incident, b: &Incident) -> bool {
    let end = |incident: &Incident| incident.closed.unwrap_or(Timestamp::MAX);
    a.finding.first_seen == b.finding.first_seen || a.finding.first_seen < end(b) && b.finding.first_seen < end(a)
}
