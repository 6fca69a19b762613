//! The subnet managers, and our subscription to the master's notices.

use super::Subject;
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
    pub standbys: Vec<Manager>,
    pub subscription: Subscription,
}
