//! How a recording gains data without a new format: a field of the snapshot becomes a row of [`PARTS`].
//!
//! A part is stored as JSON under its name: whole in each full frame, and as a difference in the frames in which it
//! changed. A reader passes over the names that it does not know, and a part that a file lacks keeps its default.

use std::{collections::BTreeMap, sync::Arc};

use rusqlite::{Connection, params};
use serde::Serialize;

use super::{
    RecordingError, Result,
    packing::{compress, decompress},
    physical::PhysicalChange,
    queries::Queries,
};
use crate::{fabric::physical::Physical, health::Snapshot};

/// The one part that is stored otherwise: see [`PhysicalChange`].
const PHYSICAL: &str = "physical";

pub const PARTS: &[Part] = &[
    Part {
        name: "incidents",
        of: |snapshot| snapshot.incidents.clone(),
        restore: |snapshot, json| serde_json::from_slice(json).map(|incidents| snapshot.incidents = incidents),
    },
    Part {
        name: "partitions",
        of: |snapshot| snapshot.partitions.clone(),
        restore: |snapshot, json| serde_json::from_slice(json).map(|partitions| snapshot.partitions = partitions),
    },
    Part {
        name: "work_areas",
        of: |snapshot| snapshot.work_areas.clone(),
        restore: |snapshot, json| serde_json::from_slice(json).map(|areas| snapshot.work_areas = areas),
    },
    Part {
        name: "placement",
        of: |snapshot| snapshot.topology.placement.clone(),
        restore: |snapshot, json| serde_json::from_slice(json).map(|placement| snapshot.topology.placement = placement),
    },
];

pub struct Part {
    name: &'static str,
    /// The field's own `Arc`: while that stays the same, the part is not looked at again.
    of: fn(&Snapshot) -> Arc<dyn Json>,
    restore: fn(&mut Snapshot, &[u8]) -> serde_json::Result<()>,
}

trait Json: Send + Sync {
    fn to_json(&self) -> serde_json::Result<Vec<u8>>;
}

impl<T: Serialize + Send + Sync> Json for T {
    fn to_json(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(self)
    }
}

/// What has been written of each part since the last full frame.
#[derive(Default)]
pub struct PartWriter {
    written: BTreeMap<&'static str, (Arc<dyn Json>, Vec<u8>)>,
    physical: Arc<Physical>,
}

/// The parts of one frame, ready to be inserted.
pub struct PartRows(Vec<(&'static str, Vec<u8>)>);

impl PartWriter {
    pub fn changes(&mut self, parts: &[Part], snapshot: &Snapshot) -> Result<PartRows> {
        let mut rows = Vec::new();
        for part in parts {
            let value = (part.of)(snapshot);
            let written = self.written.get(part.name);
            if written.is_some_and(|(earlier, _)| Arc::ptr_eq(earlier, &value)) {
                continue;
            }
            let json = Json::to_json(&*value).map_err(RecordingError::damaged)?;
            let earlier_json = written.map_or(&[][..], |(_, json)| json);
            if json != earlier_json {
                rows.push((part.name, compress(&json, earlier_json)?));
            }
            self.written.insert(part.name, (value, json));
        }
        if let Some(change) = PhysicalChange::between(&self.physical, &snapshot.physical) {
            rows.push((PHYSICAL, compress(&change.to_json().map_err(RecordingError::damaged)?, &[])?));
            self.physical = snapshot.physical.clone();
        }
        Ok(PartRows(rows))
    }
}

impl PartRows {
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(_, data)| data.len()).sum()
    }

    pub fn insert(&self, database: &Connection, frame: i64) -> Result<()> {
        for (name, data) in &self.0 {
            database.run("INSERT INTO parts VALUES (?, ?, ?)", params![frame, name, data])?;
        }
        Ok(())
    }
}

/// The JSON of each part, as of the last frame that was read.
#[derive(Default)]
pub struct PartReader {
    json: BTreeMap<String, Vec<u8>>,
    physical: Arc<Physical>,
}

impl PartReader {
    /// `from` is a full frame, or follows the last one that was read.
    pub fn read(&mut self, database: &Connection, from: i64, until: i64) -> Result<()> {
        let query = "SELECT name, data FROM parts WHERE frame BETWEEN ? AND ? ORDER BY frame";
        for (name, data) in database.rows::<(String, Vec<u8>)>(query, [from, until])? {
            if name == PHYSICAL {
                let change: PhysicalChange =
                    serde_json::from_slice(&decompress(&data, &[])?).map_err(RecordingError::damaged)?;
                change.apply(Arc::make_mut(&mut self.physical));
            } else {
                let json = self.json.entry(name).or_default();
                *json = decompress(&data, json)?;
            }
        }
        Ok(())
    }

    pub fn restore(&self, parts: &[Part], snapshot: &mut Snapshot) -> Result<()> {
        snapshot.physical = self.physical.clone();
        for part in parts {
            if let Some(json) = self.json.get(part.name) {
                (part.restore)(snapshot, json).map_err(RecordingError::damaged)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADAPTERS: &[Part] = &[Part {
        name: "adapters",
        of: |snapshot| snapshot.adapters.clone(),
        restore: |snapshot, json| serde_json::from_slice(json).map(|adapters| snapshot.adapters = adapters),
    }];

    #[test]
    fn a_part_is_stored_where_it_changes_and_comes_back_for_a_reader_that_knows_it() {
        let database = Connection::open_in_memory().unwrap();
        let host_at = |frame, parts| {
            let mut reader = PartReader::default();
            let mut snapshot = Snapshot::default();
            reader.read(&database, 0, frame).and_then(|()| reader.restore(parts, &mut snapshot)).unwrap();
            snapshot.adapters.host.to_string()
        };
        crate::store::recording::added::create(&database).unwrap();
        let mut writer = PartWriter::default();
        let hosts = ["login01", "login01", "login02"];
        for (frame, host) in (0..).zip(hosts) {
            let mut snapshot = Snapshot::default();
            Arc::make_mut(&mut snapshot.adapters).host = host.into();
            writer.changes(ADAPTERS, &snapshot).unwrap().insert(&database, frame).unwrap();
        }
        assert_eq!(database.amount("SELECT count(*) FROM parts", []).unwrap(), 2);
        assert_eq!([0, 1, 2].map(|frame| host_at(frame, ADAPTERS)), hosts);
        assert_eq!(host_at(2, &[]), "");
    }
}
