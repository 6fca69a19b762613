//! Each subnet as the earlier looks last saw it, with no fabric at hand.

use std::sync::Arc;

use jiff::Timestamp;

use super::{knowledge::Knowledge, sources::Sources};
use crate::{
    fabric::{
        Now, Observation,
        hosts::{HostRule, Hosts},
    },
    formats::FileError,
    health::{Snapshot, maintenance::WorkAreas},
    store::{LookFile, mutes::Marks},
};

#[derive(Default)]
pub struct LastLooks {
    /// The files that were found, the newest first.
    pub files: Vec<LookFile>,
    pub faults: Vec<FileError>,
    /// Each has its cabling, its open findings and its logbook. The hosts that were forgotten are in it as lost ones.
    pub snapshots: Vec<Snapshot>,
}

impl LastLooks {
    /// `marks` has the repairs that were made since, and the maintenance windows.
    pub fn read(sources: &Sources, rule: &HostRule, marks: &Marks, now: Timestamp) -> Result<Self, FileError> {
        let (subnets, faults) = sources.find_by_subnet()?;
        let mut looks = Self { faults, ..Self::default() };
        for files in subnets {
            let Some(Knowledge { look, saved }) = Knowledge::gather(&files, now, None, None, &mut looks.faults) else {
                continue;
            };
            let mut topology = look.topology;
            saved.logbook.recall_lost_adapters(&mut topology);
            let hosts = Arc::new(Hosts::new(&topology, rule));
            let taken = Now { wall: look.taken, ..Now::default() };
            let observed = Observation { topology, hosts, taken, ..Observation::default() };
            let (findings, incidents) = (saved.findings(), saved.incidents());
            let mut logbook = Arc::unwrap_or_clone(saved.logbook);
            // A file of an earlier release has incidents, and no logbook.
            for incident in &incidents {
                logbook.add_incident(incident, &observed);
            }
            for record in &marks.repairs {
                logbook.add_repair(&record.repair.ports(), (&record.repair).into());
            }
            let open = marks.windows.iter().filter(|window| window.is_open(look.taken));
            let work_areas = Arc::new(WorkAreas::new(open, &observed));
            let (findings, logbook) = (Arc::new(findings), Arc::new(logbook));
            looks.snapshots.push(Snapshot { findings, logbook, work_areas, ..observed.into() });
            looks.files.extend(files);
        }
        if sources.must_use_named && looks.files.is_empty() && !looks.faults.is_empty() {
            return Err(looks.faults.remove(0));
        }
        Ok(looks)
    }
}
