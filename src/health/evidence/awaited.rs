//! The links that have not come back as they were, since a maintenance window ended.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    fabric::{PortId, Text, Topology},
    health::{
        maintenance::{Difference, Maintenance, PriorLink},
        repairs::Repairs,
        time::between,
    },
};

/// A link is compared only until it has been seen as it was, so a cable that is moved next week is not blamed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Awaited {
    pub hostlist: Text,
    pub since: Timestamp,
    pub until: Timestamp,
    pub links: BTreeSet<PriorLink>,
    /// The near ends of those that have been told as down. They are let go when that loss is forgotten.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    told_as_down: BTreeSet<PortId>,
}

impl Awaited {
    fn is_of(&self, hostlist: &str, since: Timestamp) -> bool {
        self.since == since && *self.hostlist == *hostlist
    }

    /// Takes up the windows that have ended, and lets go of the links that are back, repaired or accepted.
    pub fn follow(
        all: &mut Vec<Self>,
        windows: &[Maintenance],
        topology: &Topology,
        repairs: &Repairs,
        now: Timestamp,
    ) {
        let is_recent = |end| between(end, now) < Maintenance::KEPT_FOR;
        for window in windows {
            let (hostlist, since, until) = (window.nodes.to_string(), window.mute.since, window.end());
            if now < until || window.links.is_empty() {
                all.retain(|awaited| !awaited.is_of(&hostlist, since));
            } else if is_recent(until) && !all.iter().any(|awaited| awaited.is_of(&hostlist, since)) {
                all.push(Self {
                    hostlist: hostlist.into(),
                    since,
                    until,
                    links: window.links.iter().cloned().collect(),
                    told_as_down: BTreeSet::new(),
                });
            }
        }
        all.retain_mut(|Self { links, until, told_as_down, .. }| {
            links.retain(|link| {
                let is_repaired = |port| repairs.of(port).is_some_and(|repair| repair.time >= *until);
                match link.difference(topology) {
                    _ if is_repaired(link.near) || is_repaired(link.far) => false,
                    Some(Difference::Down) => {
                        told_as_down.insert(link.near);
                        true
                    }
                    Some(Difference::Missing(_)) => !told_as_down.contains(&link.near),
                    difference => difference.is_some(),
                }
            });
            if links.is_empty() {
                told_as_down.clear();
            }
            !links.is_empty() || is_recent(*until)
        });
    }

    /// A link that either observer has seen back is awaited no more.
    pub fn merge(all: &mut Vec<Self>, others: Vec<Self>) {
        for other in others {
            match all.iter_mut().find(|awaited| awaited.is_of(&other.hostlist, other.since)) {
                Some(awaited) => {
                    awaited.links.retain(|link| other.links.contains(link));
                    awaited.told_as_down.extend(other.told_as_down);
                }
                None => all.push(other),
            }
        }
    }
}
