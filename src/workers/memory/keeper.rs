//! Writes the memory. It runs in the background, since the disk may be slow.

use std::path::PathBuf;

use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::{knowledge::Knowledge, sources::Sources};
use crate::{
    fabric::{End, Look, PortId, ReadStatus, Topology},
    formats::FileError,
    health::{Saved, Snapshot, verdict::undated_totals},
    store::{LookFile, memory},
};

/// The date of a loss that no run has told of yet. A later run dates such a loss by itself.
const UNTOLD: Timestamp = Timestamp::MAX;

pub struct Keeper {
    sources: Sources,
    folder: PathBuf,
    /// The dates of the memory files that this run has read or written.
    pub known_dates: Vec<Timestamp>,
    /// What other runs have left since this one began.
    left_by_others: Option<Knowledge>,
}

impl Keeper {
    pub fn new(sources: Sources, folder: PathBuf) -> Self {
        Self { sources, folder, known_dates: Vec::new(), left_by_others: None }
    }

    /// Merges `look`, which was made of `snapshot`, into the file of its subnet.
    pub fn save(&mut self, snapshot: &Snapshot, mut look: Look, saved: Saved) -> Result<(), FileError> {
        leave_out_unplanned_losses(&mut look.topology, snapshot, &saved);
        if let Some(earlier) = &snapshot.earlier
            && (self.sources.of_few_links || snapshot.scope.is_some())
        {
            // A narrow run forgets nothing, since the runs that tell of a loss may keep it for longer.
            look.topology.add_known_losses(&earlier.topology);
        }
        if self.sources.of_few_links {
            leave_losses_untold(&mut look.topology, snapshot, |_| true);
        } else if let Some(scope) = &snapshot.scope {
            leave_losses_untold(&mut look.topology, snapshot, |end| !scope.contains_end(end));
        }
        let subnet = self.sources.subnet_id(&look.topology, &snapshot.origin);
        let _lock = memory::lock(&self.folder);
        let heads = memory::list(&self.folder).into_iter().filter_map(|(path, head)| Some((path, head.ok()?)));
        let newest = heads.filter(|(_, head)| head.subnet.matches(&subnet)).max_by_key(|(_, head)| head.taken);
        let file = newest.map(|(path, head)| LookFile::of_memory(path, head));
        if let Some(file) = file.as_ref().filter(|file| !self.known_dates.contains(&file.taken)) {
            // A damaged file is simply replaced.
            self.left_by_others = Knowledge::read(file).ok();
        }
        let mut known = Knowledge { look, saved };
        match &self.left_by_others {
            Some(others) => {
                known = known.merge(others.clone());
                known.keep_unnamed_rises(Some(&others.look), false);
            }
            None => known.keep_unnamed_rises(snapshot.earlier.as_deref(), true),
        }
        let was_read = |id: &PortId| {
            let port = snapshot.topology.port_index(*id);
            port.is_some_and(|port| snapshot.in_scope(port) && snapshot.readings[port].status == ReadStatus::Ok)
        };
        if self.sources.names_rises {
            known.look.runs.unnamed.retain(|id, _| !was_read(id));
        }
        if let Some(earlier) = &snapshot.earlier {
            known.look.fill_from(earlier);
        }
        known.look.runs.undated.retain(|id, _| !was_read(id));
        known.look.runs.undated.extend(undated_totals(snapshot));
        if let Some(reported) = &mut known.look.runs.reported {
            let kept: FxHashSet<_> = known.saved.incidents().into_iter().map(|incident| incident.finding.id).collect();
            reported.retain(|(id, _)| kept.contains(id));
        }
        let path = file.map_or_else(|| memory::path_for(&self.folder, &subnet), |file| file.path);
        let subnet = self.sources.subnet_id(&known.look.topology, &snapshot.origin);
        self.known_dates = vec![known.look.taken];
        memory::write(&path, subnet, &known.look, &known.saved)
    }
}

/// A cable that was pulled because the plan does not have it is no loss, also to a later run without the plan.
fn leave_out_unplanned_losses(topology: &mut Topology, snapshot: &Snapshot, saved: &Saved) {
    for port in saved.pulled_by_plan(snapshot) {
        topology[port].former_peer = None;
    }
}

/// A run tells of no loss outside its scope, and so must not start the time for which that loss is kept.
fn leave_losses_untold(topology: &mut Topology, snapshot: &Snapshot, is_outside: impl Fn(End) -> bool) {
    let was_told = |end: End| {
        let earlier = &snapshot.earlier.as_ref()?.topology;
        let node = &earlier[earlier.node_index(end.guid)?];
        let date = match end.port {
            None => node.lost?,
            Some(number) => Some(&earlier[node.port(number)?]).filter(|port| port.peer.is_none())?.changed?,
        };
        Some(date.wall <= snapshot.taken.wall)
    };
    topology.redate_losses(|end, date| {
        if is_outside(end) && was_told(end) != Some(true) {
            date.wall = UNTOLD;
        }
    });
}
