//! A user's word that a finding is known.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fabric::{FindingId, Severity, Text};

/// The mutes, by [`FindingId::as_pasted`].
pub type Mutes = BTreeMap<FindingId, Mute>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mute {
    pub reason: Text,
    pub user: Text,
    pub since: Timestamp,
    /// A mute with no end holds for good.
    pub until: Option<Timestamp>,
    /// The worst severity that is muted: that of the finding at the time. With none, the mute covers every severity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub up_to: Option<Severity>,
}

impl Mute {
    pub fn is_in_force(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

/// The mute that covers a finding of this id and severity.
pub fn mute_of<'a>(id: &FindingId, severity: Severity, mutes: &'a Mutes, now: Timestamp) -> Option<&'a Mute> {
    let mute = mutes.get(id).or_else(|| mutes.get(&FindingId(id.0.to_ascii_lowercase().into())))?;
    let is_covered = mute.up_to.is_none_or(|up_to| severity <= up_to);
    if is_covered && mute.is_in_force(now) { Some(mute) } else { None }
}
