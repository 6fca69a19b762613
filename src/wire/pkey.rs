//! Partition keys, and the tables that hold them.

use std::{fmt, num::ParseIntError, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{
    PortNumber,
    bytes::Field,
    mad::{WireError, require},
};

pub const KEYS_A_BLOCK: u16 = 32;
/// NodeInfo's PartitionCap: how many keys the table of an adapter's port holds.
const NODE_CAPACITY: Field = Field::at(28, 16);
/// SwitchInfo's PartitionEnforcementCap: the same for a switch's outer ports.
const SWITCH_CAPACITY: Field = Field::at(14, 16);

/// A partition's number, with the bit of full membership. It is no secret. Prints as `0x8012`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pkey(pub u16);

impl Pkey {
    const FULL: u16 = 0x8000;

    /// The key of a limited member, by which partitions.conf names the partition.
    pub const fn partition(self) -> Self {
        Self(self.0 & !Self::FULL)
    }

    /// Two limited members cannot talk to each other.
    pub const fn is_full(self) -> bool {
        self.0 & Self::FULL != 0
    }
}

impl fmt::Display for Pkey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#06x}", self.0)
    }
}

impl FromStr for Pkey {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u16::from_str_radix(text.trim_start_matches("0x"), 16).map(Self)
    }
}

/// From a switch's SwitchInfo, or from another node's NodeInfo.
pub fn parse_capacity(payload: &[u8], is_switch: bool) -> u16 {
    if is_switch { SWITCH_CAPACITY } else { NODE_CAPACITY }.u16(payload)
}

pub fn emit_capacity(capacity: u16, payload: &mut [u8], is_switch: bool) {
    if is_switch { SWITCH_CAPACITY } else { NODE_CAPACITY }.set(payload, capacity);
}

/// Only a switch takes a port number. An adapter answers for the port by which the SMP came in.
pub fn modifier(switch_port: Option<PortNumber>, block: u16) -> u32 {
    u32::from(switch_port.unwrap_or_default().0) << 16 | u32::from(block)
}

/// The keys among the first `entries` of a block. An entry with the partition 0 is empty.
pub fn parse_block(payload: &[u8], entries: u16) -> Result<Vec<Pkey>, WireError> {
    require("P_KeyTable", payload, 2 * usize::from(KEYS_A_BLOCK))?;
    let keys = (0..entries.min(KEYS_A_BLOCK)).map(|entry| Pkey(Field::at(2 * usize::from(entry), 16).u16(payload)));
    Ok(keys.filter(|key| key.partition() != Pkey(0)).collect())
}

pub fn emit_block(table: &[u16], block: u16, payload: &mut [u8]) {
    let keys = table.chunks(KEYS_A_BLOCK.into()).nth(block.into()).unwrap_or_default();
    for (entry, &key) in keys.iter().enumerate() {
        Field::at(2 * entry, 16).set(payload, key);
    }
}
