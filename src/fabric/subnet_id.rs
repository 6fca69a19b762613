//! Telling whether something that was stored is of the subnet in front of us.

use rustc_hash::FxHashSet;

use super::Observation;
use crate::{units, wire::Guid};

/// Switches tell subnets apart, since hosts move between them. The other nodes serve where there is no switch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SubnetId {
    pub simulated: bool,
    pub switches: Vec<Guid>,
    pub others: Vec<Guid>,
}

impl SubnetId {
    pub fn of(observed: &Observation) -> Self {
        let mut id = Self { simulated: observed.origin.simulated, ..Self::default() };
        for (_, node) in observed.topology.nodes() {
            id.add(node.guid, node.is_switch());
        }
        id
    }

    pub fn add(&mut self, guid: Guid, is_switch: bool) {
        if is_switch { self.switches.push(guid) } else { self.others.push(guid) }
    }

    /// How this differs from `seen`, if it is another subnet. Most of the smaller set must be in the larger one, so
    /// that a fabric may grow, or be seen only in part. Simulated fabrics all number their nodes alike, so there most
    /// of the larger set must be in the smaller one.
    pub fn difference_from(&self, seen: &Self) -> Option<String> {
        if self.simulated != seen.simulated {
            return Some(if self.simulated { "a simulated one" } else { "a real one" }.into());
        }
        let by_switches = !self.simulated && !self.switches.is_empty() && !seen.switches.is_empty();
        let members = |id: &Self| -> FxHashSet<Guid> {
            let others = if by_switches { &[][..] } else { &id.others };
            id.switches.iter().chain(others).copied().collect()
        };
        let ours = members(self);
        let theirs = members(seen);
        let shared = ours.intersection(&theirs).count();
        let whole = if self.simulated { ours.len().max(theirs.len()) } else { ours.len().min(theirs.len()) };
        if 2 * shared > whole {
            return None;
        }
        let stored = units::plural(ours.len(), if by_switches { "switch" } else { "node" });
        Some(format!("it has {stored}, this one has {}, and {shared} are in both", theirs.len()))
    }

    pub fn matches(&self, seen: &Self) -> bool {
        self.difference_from(seen).is_none()
    }
}
