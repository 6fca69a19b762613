//! A user's word that a finding is known.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fabric::{FindingId, Text};

/// The mutes, by [`FindingId::as_pasted`].
pub type Mutes = BTreeMap<FindingId, Mute>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mute {
    pub reason: Text,
    pub user: Text,
    pub since: Timestamp,
    /// A mute with no end holds for good.
    pub until: Option<Timestamp>,
}

impl Mute {
    pub fn is_in_force(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

/// The mute in force for the finding with this id.
pub fn mute_of<'a>(id: &FindingId, mutes: &'a Mutes, now: Timestamp) -> Option<&'a Mute> {
    let in_force = |id: &FindingId| mutes.get(id).filter(|mute| mute.is_in_force(now));
    in_force(id).or_else(|| in_force(&FindingId(id.0.to_ascii_lowercase().into()))).or_else(|| in_force(&id.former()?))
}
