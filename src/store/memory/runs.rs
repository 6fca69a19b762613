//! The third part of a memory file, which 0.2.0 neither writes nor reads. These types are the file format.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    fabric::{Boot, FindingId, Look, PortId, RunLog, UndatedTotals, Watched, physical::FirstLight},
    store::recording::{
        RecordingError,
        packing::{decompress, pack},
    },
    wire::{Counter, CounterSet, Guid, PortNumber},
};

/// Times are Unix milliseconds, but for those that must come back exactly.
#[derive(Serialize, Deserialize)]
struct StoredRuns {
    watched: Vec<(i64, i64)>,
    boot: Option<(String, Timestamp)>,
    clock_set_back_ms: Option<i64>,
    taken_in: Vec<Timestamp>,
    reported: Option<Vec<(String, Timestamp)>>,
    first_lights: Vec<StoredLight>,
}

/// A GUID, a port, the name of a counter, and its rise. A list of these may follow the [`StoredRuns`].
type StoredRise = (u64, u8, String, u64);
/// A total as a [`StoredRise`], and when it was first read. A list of these may follow the rises.
type StoredTotal = (StoredRise, Timestamp);

#[derive(Serialize, Deserialize)]
struct StoredLight {
    guid: u64,
    port: u8,
    serial: String,
    drops: u64,
    lanes: Vec<(u8, [Option<f32>; 2])>,
}

pub fn encode(look: &Look) -> Result<Vec<u8>, RecordingError> {
    let mut rises: Vec<StoredRise> = Vec::new();
    for (id, counts) in &look.runs.unnamed {
        for counter in CounterSet::ERRORS.iter().filter(|&counter| counts.get(counter) > 0) {
            rises.push((id.guid.0, id.port.0, counter.to_string(), counts.get(counter)));
        }
    }
    let mut totals: Vec<StoredTotal> = Vec::new();
    for (id, undated) in &look.runs.undated {
        for (counter, total) in &undated.counts {
            totals.push(((id.guid.0, id.port.0, counter.to_string(), *total), undated.first_read));
        }
    }
    pack(&(StoredRuns::of(look), rises, totals))
}

pub fn restore(blob: &[u8], look: &mut Look) -> Result<(), RecordingError> {
    let bytes = decompress(blob, &[])?;
    let (runs, rest) = postcard::take_from_bytes::<StoredRuns>(&bytes).map_err(RecordingError::damaged)?;
    runs.restore(look);
    let (rises, rest) = take_list::<StoredRise>(rest)?;
    for rise in rises {
        let (id, counter, count) = restore_count(rise)?;
        look.runs.unnamed.entry(id).or_default().set(counter, count);
    }
    for (total, first_read) in take_list::<StoredTotal>(rest)?.0 {
        let (id, counter, count) = restore_count(total)?;
        look.runs
            .undated
            .entry(id)
            .or_insert(UndatedTotals { first_read, counts: Vec::new() })
            .counts
            .push((counter, count));
    }
    Ok(())
}

/// A list that the blob lacks is empty, so that one can be added.
fn take_list<T: DeserializeOwned>(bytes: &[u8]) -> Result<(Vec<T>, &[u8]), RecordingError> {
    if bytes.is_empty() {
        return Ok((Vec::new(), bytes));
    }
    postcard::take_from_bytes(bytes).map_err(RecordingError::damaged)
}

fn restore_count((guid, port, counter, count): StoredRise) -> Result<(PortId, Counter, u64), RecordingError> {
    Ok((PortId { guid: Guid(guid), port: PortNumber(port) }, counter.parse().map_err(RecordingError::damaged)?, count))
}

impl StoredRuns {
    fn of(look: &Look) -> Self {
        let RunLog { watched, boot, clock_set_back, taken_in, reported, unnamed: _, undated: _ } = &look.runs;
        let light = |(id, light): (&PortId, &FirstLight)| StoredLight {
            guid: id.guid.0,
            port: id.port.0,
            serial: light.serial.to_string(),
            drops: light.drops,
            lanes: light.lanes.clone(),
        };
        Self {
            watched: watched.0.iter().map(|span| (span.start.as_millisecond(), span.end.as_millisecond())).collect(),
            clock_set_back_ms: clock_set_back.and_then(|step| step.as_millis().try_into().ok()),
            boot: boot.as_ref().map(|boot| (boot.id.to_string(), boot.time)),
            taken_in: taken_in.clone(),
            reported: reported.as_ref().map(|all| all.iter().map(|(id, start)| (id.0.to_string(), *start)).collect()),
            first_lights: look.first_lights.iter().map(light).collect(),
        }
    }

    fn restore(self, look: &mut Look) {
        let time = |milliseconds| Timestamp::from_millisecond(milliseconds).unwrap_or_default();
        look.runs = RunLog {
            watched: Watched(self.watched.into_iter().map(|(start, end)| time(start)..time(end)).collect()),
            clock_set_back: self.clock_set_back_ms.map(|step| SignedDuration::from_millis(step.max(0))),
            boot: self.boot.map(|(id, time)| Boot { id: id.into(), time }),
            taken_in: self.taken_in,
            reported: self.reported.map(|all| all.into_iter().map(|(id, at)| (FindingId(id.into()), at)).collect()),
            unnamed: BTreeMap::new(),
            undated: BTreeMap::new(),
        };
        for StoredLight { guid, port, serial, drops, lanes } in self.first_lights {
            let id = PortId { guid: Guid(guid), port: PortNumber(port) };
            look.first_lights.insert(id, FirstLight { serial: serial.into(), drops, lanes });
        }
    }
}
