//! Which key goes with which query.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rustc_hash::FxHashMap;

use crate::wire::{Guid, Key, PortNumber};

/// Each node gets one M_Key and never a second: a wrong one raises a trap.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keys {
    /// For a port that `by_port_guid` does not list.
    pub common: Key,
    pub by_port_guid: FxHashMap<Guid, Key>,
    /// The SM's record of what is behind each port, by port GUID.
    pub neighbors: FxHashMap<(Guid, PortNumber), (Guid, PortNumber)>,
    /// For the SA. 0 asks as an untrusted client, and any other wrong key gets no answer.
    pub sa_key: Key,
    /// For the vendor class, by port GUID.
    pub vs_keys: FxHashMap<Guid, Key>,
}

impl Keys {
    pub(super) fn of(&self, port_guid: Guid) -> Key {
        self.by_port_guid.get(&port_guid).copied().unwrap_or(self.common)
    }

    pub(super) fn vs_key_of(&self, port_guid: Guid) -> Key {
        self.vs_keys.get(&port_guid).copied().unwrap_or_default()
    }

    /// Tells one set of VS_Keys from the next. It is stored, so it is too short to give a key away.
    pub(super) fn vs_key_checksum(&self) -> u16 {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        self.vs_keys.iter().fold(0, |sum, entry| sum ^ hasher.hash_one(entry) as u16)
    }

    /// For a node whose GUID we are about to ask. Failing any record, most sites use one key throughout.
    pub(super) fn behind(&self, port_guid: Guid, port: PortNumber, peer: Option<Guid>, former: Option<Guid>) -> Key {
        let recorded = self.neighbors.get(&(port_guid, port)).map(|&(guid, _)| guid);
        self.of(peer.or(recorded).or(former).unwrap_or(port_guid))
    }
}
