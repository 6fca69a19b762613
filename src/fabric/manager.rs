//! The subnet managers, and our subscription to the master's notices.

use super::{PortId, Subject};
use crate::wire::{Lid, link::SmState};

#[derive(Clone, Debug, PartialEq)]
pub struct Manager {
    /// `None` if its SA answers from a port that discovery could not see.
    pub place: Option<Subject>,
    pub lid: Lid,
    pub state: SmState,
    pub priority: Option<u8>,
}

impl Manager {
    pub fn title(&self) -> String {
        self.place.as_ref().map_or_else(|| format!("LID {}", self.lid), |place| place.name.to_string())
    }

    /// `sm01 mlx5_0 (master, priority 14)`.
    pub fn in_full(&self) -> String {
        let priority = self.priority.map(|priority| format!(", priority {priority}")).unwrap_or_default();
        format!("{} ({}{priority})", self.title(), self.state)
    }

    /// For a switch, its port 0.
    pub fn port(&self) -> Option<PortId> {
        self.place.as_ref().map(|place| PortId { guid: place.guid, port: place.port.unwrap_or_default() })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Subscription {
    /// This command takes no notices.
    #[default]
    Off,
    /// Not yet granted, or lost; it is tried again.
    Waiting,
    Active,
    /// Another program on this port receives the Reports.
    Taken,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Managers {
    /// False until we have asked: no master is then not "no SM".
    pub checked: bool,
    pub master: Option<Manager>,
    /// Every other SM, whatever its state.
    pub standbys: Vec<Manager>,
    pub subscription: Subscription,
    /// The ports that say that an SM runs on them, and of which that has yet to be confirmed or ruled out.
    pub unheard: Vec<PortId>,
    pub dispute: Option<Dispute>,
}

impl Managers {
    /// The master first.
    pub fn all(&self) -> impl Iterator<Item = &Manager> + Clone {
        self.master.iter().chain(&self.standbys)
    }
}

/// The SM that a port follows, and the subnet prefix that it was given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Allegiance {
    pub sm_lid: Lid,
    pub prefix: u64,
}

/// The signs that more than one SM is at work.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dispute {
    /// False while it may still be a handover.
    pub is_confirmed: bool,
    /// Two or more, or none if there is only the one.
    pub masters: Vec<Manager>,
    /// What the master's ports have.
    pub usual: Allegiance,
    /// The ports that have something else. For a switch, the port is its port 0.
    pub strays: Vec<(PortId, Allegiance)>,
}
