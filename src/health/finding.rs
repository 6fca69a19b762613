//! A diagnosis: one fault, its evidence, and what to do.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    fabric::{End, FindingId, PortId, Severity, Text},
    wire::Guid,
};

impl FindingId {
    /// In lower case, without the `Id:` that `check` puts before it, or quotes and spaces around it.
    pub fn as_pasted(text: &str) -> Self {
        let is_wrapping = |letter: char| letter.is_whitespace() || "\"'`".contains(letter);
        let text = text.trim_matches(is_wrapping).to_ascii_lowercase();
        Self(text.strip_prefix("id:").unwrap_or(&text).trim_matches(is_wrapping).into())
    }

    /// The id that version 0.1 gave this finding, if that was another. Mutes stored under it still hold.
    pub fn former(&self) -> Option<Self> {
        self.0.starts_with("no-sm:0x").then(|| Self("no-sm:fabric".into()))
    }
}

macro_rules! kinds {
    ($($kind:ident $severity:ident [$($symptom:ident),*];)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumCount, strum::EnumString, strum::IntoStaticStr)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum FindingKind {
            $($kind,)+
        }

        impl FindingKind {
            pub const ALL: [Self; <Self as strum::EnumCount>::COUNT] = [$(Self::$kind,)+];

            /// What its findings have, unless their rule says otherwise.
            pub const fn severity(self) -> Severity {
                match self {
                    $(Self::$kind => Severity::$severity,)+
                }
            }

            /// The kinds that follow from this one, and so get no finding of their own in the same place.
            pub const fn symptoms(self) -> &'static [Self] {
                match self {
                    $(Self::$kind => &[$(Self::$symptom),*],)+
                }
            }
        }
    };
}

// The one table of kinds: name, usual severity, and symptoms. Findings of one severity are listed in this order.
// Files store a kind by its name, so a new row can go anywhere.
kinds! {
    NoSm         Critical [NotActive];
    Duplicate    Critical [NotActive, Unanswered, Missing];
    NodeLost     Warning  [LinkDown, Discards, Saturated, Congested, Unanswered, Missing, Uneven];
    BadLink      Critical [LinkDown, Degraded, NotActive, Discards, Saturated, Congested, Missing, OldErrors, WeakLink];
    Flapping     Critical [BadLink, LinkDown, NodeLost, Degraded, NotActive, Discards, Saturated, Congested, Unanswered, Missing, OldErrors, WeakLink];
    LinkDown     Warning  [Discards, Saturated, Congested, Unanswered, Missing];
    SwitchHealth Warning  [];
    WeakLink     Warning  [OldErrors];
    Degraded     Warning  [Congested];
    NotActive    Warning  [Discards, Unanswered];
    Discards     Warning  [Congested];
    KeyViolation Warning  [];
    Miswired     Warning  [Moved, Uneven, Added];
    Missing      Warning  [Uneven];
    Moved        Warning  [Uneven];
    Unanswered   Warning  [NoSm];
    Saturated    Warning  [];
    OldErrors    Info     [];
    Congested    Info     [];
    Firmware     Info     [];
    Uneven       Info     [];
    Unplanned    Info     [Added];
    Added        Info     [];
}

impl FindingKind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the firmware at its ends may know more, and so is asked.
    pub fn suspects_hardware(self) -> bool {
        use FindingKind::*;
        matches!(
            self,
            BadLink
                | Flapping
                | LinkDown
                | SwitchHealth
                | WeakLink
                | Degraded
                | Discards
                | Missing
                | Saturated
                | OldErrors
        )
    }

    /// Whether its ends may be ports that only another picture of the fabric has, such as the baseline.
    pub fn compares_cabling(self) -> bool {
        matches!(self, Self::Miswired | Self::Missing | Self::Moved)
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
    /// A hostlist, if it is about whole hosts. Name those then, and send nobody to the cable of one adapter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hosts: Option<Text>,
    /// Further nodes that it covers, such as those behind a lost switch.
    pub affected: Vec<Guid>,
    /// Of congestion, the port at the end of the chain, and then those that wait because of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<PortId>,
    /// What is wrong in a few words, without the ends: for a row that shows those beside it.
    pub summary: Text,
    /// A whole sentence, with both ends by name and port.
    pub text: Text,
    pub evidence: Vec<Text>,
    pub advice: Text,
    pub mute: Option<Mute>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mute {
    pub reason: Text,
    pub user: Text,
    pub since: Timestamp,
    /// `None` is for good.
    pub until: Option<Timestamp>,
}
