//! The repairs in force, by port.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Finding, Repair, RepairedEnd, Snapshot, time::between};
use crate::fabric::{Event, EventKind, PortId};

/// What a port counted just before its repair can be read up to a sweep after it.
const READ_LATE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Repairs {
    /// The repairs, oldest first.
    all: Vec<Repair>,
    latest: FxHashMap<PortId, usize>,
}

impl Repairs {
    pub fn new(mut all: Vec<Repair>) -> Self {
        all.sort_by_key(|repair| repair.time);
        let ends =
            all.iter().enumerate().flat_map(|(index, repair)| repair.ends.iter().map(move |end| (end.port, index)));
        let latest = ends.collect();
        Self { all, latest }
    }

    pub fn all(&self) -> &[Repair] {
        &self.all
    }

    /// The latest repair of the link on a port.
    pub fn of(&self, port: PortId) -> Option<&Repair> {
        Some(&self.all[*self.latest.get(&port)?])
    }

    /// The repair of its link that came after the last of a finding's evidence.
    pub fn ending(&self, finding: &Finding) -> Option<&Repair> {
        let mut repairs = finding.ends.iter().filter_map(|end| self.of(end.port_id()?));
        repairs.find(|repair| repair.time >= finding.first_seen && between(repair.time, finding.last_seen) < READ_LATE)
    }
}

/// The repair that an event tells of, dated by the link's return. Without that, errors cannot be split around it.
pub fn by_new_module(snapshot: &Snapshot, event: &Event) -> Option<Repair> {
    let (EventKind::ModuleReplaced, Some(subject)) = (&event.kind, &event.subject) else { return None };
    let topology = &snapshot.topology;
    let port = topology.port_index(subject.port_id()?)?;
    let former = snapshot.physical_port(port)?.replaced_module()?;
    let time = topology[port].changed.map(|changed| changed.wall).filter(|&changed| changed >= former.last_seen)?;
    let ends = topology.link_ends(port).map(|end| RepairedEnd { port: topology.id(end), totals: None }).collect();
    Some(Repair { ends, user: "a new module".into(), time })
}
