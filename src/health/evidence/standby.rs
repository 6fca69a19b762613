//! The last standby subnet manager that was seen, so that its going shows in a later look too.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    fabric::{Manager, Observation, Phase, PortId, Text},
    wire::link::SmState,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastStandby {
    pub standby: SeenManager,
    /// The master at that time.
    pub master: Option<SeenManager>,
    pub seen: Timestamp,
    /// Since when there has been no SM beside the master.
    pub missed: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeenManager {
    pub port: Option<PortId>,
    pub name: Text,
}

impl SeenManager {
    fn of(manager: &Manager) -> Self {
        Self { port: manager.port(), name: manager.title().into() }
    }
}

impl LastStandby {
    /// Brings `last` up to date.
    pub fn follow(last: &mut Option<Self>, observed: &Observation, now: Timestamp) {
        let managers = &observed.managers;
        if observed.phase != Phase::Polling || !managers.checked {
            return;
        }
        if let Some(standby) = managers.standbys.iter().find(|manager| manager.state == SmState::Standby) {
            // A master goes a moment before its standby takes over.
            let master = managers.master.as_ref().map(SeenManager::of).or_else(|| last.take()?.master);
            *last = Some(Self { standby: SeenManager::of(standby), master, seen: now, missed: None });
        } else if let Some(last) = last
            && last.missed.is_none()
            && managers.standbys.is_empty()
            && !last.may_be_hidden(observed)
        {
            last.missed = Some(now);
        }
    }

    /// Whether one of its two SMs has yet to answer or to be asked, or may lie behind something that is silent.
    fn may_be_hidden(&self, observed: &Observation) -> bool {
        let topology = &observed.topology;
        let mut ports = std::iter::once(&self.standby).chain(&self.master).filter_map(|manager| manager.port);
        ports.any(|port| match topology.node_index(port.guid) {
            Some(_) => observed.managers.unheard.contains(&port) || !observed.has_seen(port.into()),
            None => topology.ports().any(|(_, port)| port.is_unseen()),
        })
    }
}
