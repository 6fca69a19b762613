//! The P_Key tables, as far as they have been asked for. Recordings store these types as JSON.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{PortId, physical::Dated};
use crate::wire::{Guid, PortNumber, pkey::Pkey};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Partitions {
    tables: BTreeMap<Guid, BTreeMap<PortNumber, Dated<PkeyTable>>>,
    /// The active ports of the hosts that were named. Only these are meant to be alike: a fabric's tenants differ.
    pub compared: Vec<PortId>,
}

impl Partitions {
    pub fn table(&self, port: PortId) -> Option<&Dated<PkeyTable>> {
        self.tables.get(&port.guid)?.get(&port.port)
    }

    pub fn insert(&mut self, port: PortId, table: Dated<PkeyTable>) {
        self.tables.entry(port.guid).or_default().insert(port.port, table);
    }

    pub fn remove(&mut self, port: PortId) {
        let Some(tables) = self.tables.get_mut(&port.guid) else { return };
        tables.remove(&port.port);
        if tables.is_empty() {
            self.tables.remove(&port.guid);
        }
    }
}

/// One key for each partition of a port, in the order of the partitions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PkeyTable(Vec<Pkey>);

impl PkeyTable {
    /// A port that holds both keys of a partition is a full member.
    pub fn new(mut keys: Vec<Pkey>) -> Self {
        keys.sort_by_key(|key| (key.partition(), !key.is_full()));
        keys.dedup_by_key(|key| key.partition());
        Self(keys)
    }

    pub fn keys(&self) -> &[Pkey] {
        &self.0
    }

    /// Its own key for the partition of `other`.
    pub fn key_for(&self, other: Pkey) -> Option<Pkey> {
        self.0.iter().copied().find(|key| key.partition() == other.partition())
    }
}

/// `0x0012, 0x7fff (limited)`.
impl fmt::Display for PkeyTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("none");
        }
        let words = |key: &Pkey| format!("{}{}", key.partition(), if key.is_full() { "" } else { " (limited)" });
        f.write_str(&self.0.iter().map(words).collect::<Vec<_>>().join(", "))
    }
}
