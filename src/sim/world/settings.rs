//! What an SM has set on each port, where that differs from the usual.

use rustc_hash::FxHashMap;

use super::{PKEYS, World};
use crate::{
    fabric::{Allegiance, PortIndex},
    wire::{Gid, Lid},
};

/// As on a ConnectX-7.
pub const PKEY_CAPACITY: u16 = 128;

#[derive(Default)]
pub struct PortSettings {
    pub pkeys: FxHashMap<PortIndex, Vec<u16>>,
    pub sm_lids: FxHashMap<PortIndex, Option<Lid>>,
    pub prefixes: FxHashMap<PortIndex, Option<u64>>,
}

impl World {
    /// A switch's port has the keys of the adapter on it, unless it was given its own.
    pub fn pkeys(&self, port: PortIndex) -> &[u16] {
        let mut given =
            self.topology.link_ends(port).filter(|&end| end == port || !self.topology.node_of(end).is_switch());
        given.find_map(|end| self.settings.pkeys.get(&end)).map_or(&PKEYS, Vec::as_slice)
    }

    pub fn allegiance(&self, port: PortIndex) -> Allegiance {
        Allegiance {
            sm_lid: self.settings.sm_lids.get(&port).copied().flatten().unwrap_or(self.managers.announced_lid),
            prefix: self.settings.prefixes.get(&port).copied().flatten().unwrap_or(Gid::DEFAULT_PREFIX),
        }
    }
}
