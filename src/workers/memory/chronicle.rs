//! The incidents that the earlier looks know of, with no fabric at hand.

use std::sync::Arc;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{knowledge::Knowledge, sources::Sources};
use crate::{
    fabric::{
        Look, Observation, SubnetId, Text, Watched,
        hostlist::Hostlist,
        hosts::{HostRule, Hosts},
    },
    formats::FileError,
    health::{Incident, Snapshot, Spells, Trait},
    store::{FileKind, LookFile},
};

#[derive(Default)]
pub struct Chronicle {
    /// The files that were found, the newest first.
    pub files: Vec<LookFile>,
    pub faults: Vec<FileError>,
    pub(super) subnets: Vec<Subnet>,
}

pub(super) struct Subnet {
    pub id: SubnetId,
    /// As it was last seen.
    pub look: Look,
    /// With its open findings.
    pub incidents: Vec<Incident>,
    /// By any recording or run.
    pub watched: Watched,
    /// Each with the times in which it watched.
    pub recordings: Vec<(LookFile, Watched)>,
}

impl Chronicle {
    pub fn read(sources: &Sources, now: Timestamp) -> Result<Self, FileError> {
        let (subnets, faults) = sources.find_by_subnet()?;
        let mut chronicle = Self { faults, ..Self::default() };
        for files in subnets {
            chronicle.add_subnet(files, now);
        }
        if sources.must_use_named && chronicle.files.is_empty() && !chronicle.faults.is_empty() {
            return Err(chronicle.faults.remove(0));
        }
        Ok(chronicle)
    }

    /// Each recording among the files, with the times in which it watched its fabric.
    pub fn recordings(&self) -> Vec<&(LookFile, Watched)> {
        self.subnets.iter().flat_map(|subnet| &subnet.recordings).collect()
    }

    /// By their start. Those that are still open have no end.
    pub fn incidents(&self) -> Vec<Incident> {
        sorted(self.subnets.iter().flat_map(|subnet| subnet.incidents.clone()).collect())
    }

    /// Those that concern these nodes, and the names that no subnet has. `None` if that is all of the names.
    pub fn incidents_of(&self, nodes: &Hostlist, rule: &HostRule) -> Option<(Vec<Incident>, Vec<Text>)> {
        let (mut concerning, mut unmatched) = (Vec::new(), None::<Vec<Text>>);
        for Subnet { look: Look { topology, .. }, incidents, .. } in &self.subnets {
            let hosts = Arc::new(Hosts::new(topology, rule));
            let observed = Observation { topology: topology.clone(), hosts, ..Observation::default() };
            let scoped =
                Snapshot { observed, incidents: Arc::new(incidents.clone()), ..Snapshot::default() }.scoped(nodes);
            let Some(scope) = scoped.scope.as_ref().filter(|scope| !scope.is_empty()) else { continue };
            unmatched.get_or_insert_with(|| scope.unmatched().to_vec()).retain(|name| scope.lacks(name));
            concerning.extend(scoped.incidents.iter().cloned());
        }
        Some((sorted(concerning), unmatched?))
    }

    fn add_subnet(&mut self, mut files: Vec<LookFile>, now: Timestamp) {
        let (mut ended, mut recordings) = (Vec::new(), Vec::new());
        let mut watched = Watched::default();
        files.retain(|file| match file.past() {
            Ok((incidents, times)) => {
                ended.extend(incidents.into_iter().filter(|incident| incident.closed.is_some()));
                if file.kind == FileKind::Recording {
                    recordings.push((file.clone(), times.clone()));
                }
                watched.merge(times);
                true
            }
            Err(fault) => {
                self.faults.push(fault);
                false
            }
        });
        let Some(Knowledge { mut look, saved }) = Knowledge::gather(&files, now, None, None, &mut self.faults) else {
            return;
        };
        watched.merge(look.runs.watched.clone());
        saved.logbook.recall_lost_adapters(&mut look.topology);
        let mut spells = Spells::default();
        for incident in saved.incidents().into_iter().chain(ended) {
            spells.add(Incident { began_after: watched.gap_before(incident.finding.first_seen), ..incident });
        }
        let incidents = without_replaced(spells.into_sorted());
        self.subnets.push(Subnet { id: files[0].subnet.clone(), look, incidents, watched, recordings });
        self.files.extend(files);
    }
}

/// A recording ends a finding's row where a worse one takes its place, but the two are one story. Each drop stays,
/// but for that of a host which went together with others.
fn without_replaced(mut incidents: Vec<Incident>) -> Vec<Incident> {
    let departures = incidents.iter().filter(|incident| incident.finding.is_departure());
    let absorbed: FxHashSet<_> = departures.flat_map(|incident| incident.finding.replaces.clone()).collect();
    let mut worse_spells = FxHashMap::<_, Vec<_>>::default();
    for Incident { finding, closed, .. } in &incidents {
        for id in &finding.replaces {
            worse_spells.entry(id.clone()).or_default().push(finding.first_seen..closed.unwrap_or(Timestamp::MAX));
        }
    }
    incidents.retain(|Incident { finding, closed, .. }| match (closed, worse_spells.get(&finding.id)) {
        (Some(closed), Some(spells)) if !finding.kind.is(Trait::Outage) || absorbed.contains(&finding.id) => {
            !spells.iter().any(|it| it.contains(closed))
        }
        _ => true,
    });
    incidents
}

fn sorted(mut incidents: Vec<Incident>) -> Vec<Incident> {
    incidents.sort_by_key(|incident| incident.finding.first_seen);
    incidents
}
