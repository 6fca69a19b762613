//! Whether a subnet takes our vendor requests at all.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::wire::Guid;

/// What earlier runs and this one have learnt. A fabric that wants a VS_Key may count each request without it as a
/// violation, so this outlives a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reception {
    /// Whether any node has given a register since we last stopped asking.
    pub has_answered: bool,
    /// The nodes that have ignored us since the last answer.
    pub ignored_by: BTreeSet<Guid>,
    /// When we stopped asking.
    pub stopped: Option<Timestamp>,
    /// Of the VS_Keys that were sent.
    pub key_checksum: u16,
}
