//! A finding: one fault, its evidence, and what to do.

pub mod departure;
pub mod kind;
pub mod mute;
pub mod site;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::{kind::FindingKind, mute::Mute};
use crate::{
    fabric::{End, FindingId, Observation, PortId, Severity, Text},
    wire::Guid,
};

impl FindingId {
    /// An id as a user pastes it: in lower case, without the `Id:` that `check` puts before it, or quotes and spaces around it.
    pub fn as_pasted(text: &str) -> Self {
        let is_wrapping = |letter: char| letter.is_whitespace() || "\"'`".contains(letter);
        let text = text.trim_matches(is_wrapping).to_ascii_lowercase();
        Self(text.strip_prefix("id:").unwrap_or(&text).trim_matches(is_wrapping).into())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: FindingId,
    pub kind: FindingKind,
    pub severity: Severity,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    /// The link's two ports, the one that saw the trouble first; of many links, pair after pair. Empty if it is about
    /// the whole fabric, or about what some hosts lack.
    pub ends: Vec<End>,
    /// A hostlist, if the finding is about whole hosts. Name those then, and send nobody to the cable of one adapter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hosts: Option<Text>,
    /// Further nodes that the finding covers, such as those behind a lost switch.
    pub affected: Vec<Guid>,
    /// Of congestion, the port at the end of the chain, and then those that wait because of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<PortId>,
    /// The findings that were open until this worse one took their place. They have not ended while it is open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<FindingId>,
    /// It is a warning about a link that has since stayed down, for which it stands too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_died: bool,
    /// What is wrong in a few words, without the ends: for a row that shows those beside it.
    pub summary: Text,
    /// A whole sentence, with both ends by name and port.
    pub text: Text,
    pub evidence: Vec<Text>,
    pub advice: Text,
    pub mute: Option<Mute>,
}

impl Finding {
    /// Whether it is about several hosts that went together.
    pub fn is_departure(&self) -> bool {
        self.kind == FindingKind::NodeLost && self.ends.is_empty()
    }

    /// Whether what this finding is about has been forgotten, rather than found again or replaced.
    pub fn is_forgotten_in(&self, observed: &Observation) -> bool {
        if self.kind.is(kind::Trait::Standby) {
            return observed.managers.standbys.is_empty();
        }
        if self.is_departure() {
            return self.affected.iter().any(|&guid| observed.topology.node_index(guid).is_none());
        }
        // A port that never had a known far end has lost none, and a plan's ports need never have been there.
        let is_of_lone_port =
            matches!(self.ends[..], [End { port: Some(_), .. }]) && !self.kind.is(kind::Trait::Outage);
        if self.ends.is_empty() || is_of_lone_port || self.kind.is(kind::Trait::Compared) {
            return false;
        }
        self.ends.iter().all(|&end| observed.topology.has_forgotten(end))
    }
}
