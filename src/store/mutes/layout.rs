//! The text of a mutes file. Format 2 added repairs, and format 3 the severity `up_to` which a mute holds.

use std::{collections::BTreeMap, io, path::Path};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Marks, RepairRecord};
use crate::{
    fabric::{FindingId, PortId, Severity, Text},
    formats::{FileError, LineError},
    health::{Mute, Repair, RepairedEnd},
    store::kept::read_text,
    wire::{Counter, Guid, PortNumber},
};

const FORMAT: i64 = 3;
pub const SIZE_LIMIT: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mute: Vec<StoredMute>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    repair: Vec<StoredRepair>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredMute {
    id: Text,
    reason: Text,
    user: Text,
    since: Timestamp,
    until: Option<Timestamp>,
    up_to: Option<Severity>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRepair {
    link: Text,
    user: Text,
    time: Timestamp,
    end: Vec<StoredEnd>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredEnd {
    guid: Guid,
    port: PortNumber,
    /// TOML's integers are signed.
    totals: Option<BTreeMap<Counter, i64>>,
}

/// A file that is not there, or is empty, holds nothing.
pub fn read(path: &Path) -> Result<Marks, FileError> {
    let text = match read_text(path, SIZE_LIMIT) {
        Err(FileError::Unreadable { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => String::new(),
        text => text?,
    };
    let faulty = |error| LineError::in_toml(&text, &error).in_file(path);
    let table: toml::Table = text.parse().map_err(faulty)?;
    if table.is_empty() {
        return Ok(Marks::default());
    }
    if let Some(format) = table.get("format").and_then(toml::Value::as_integer)
        && !(1..=FORMAT).contains(&format)
    {
        let fault = format!("these mutes are in format {format}, and this fabrictop reads up to format {FORMAT}");
        return Err(FileError::content(path, fault));
    }
    let stored: Stored = toml::from_str(&text).map_err(faulty)?;
    let mute = |StoredMute { id, reason, user, since, until, up_to }| {
        (FindingId::as_pasted(&id), Mute { reason, user, since, until, up_to })
    };
    let end = |StoredEnd { guid, port, totals }| RepairedEnd {
        port: PortId { guid, port },
        totals: totals
            .map(|totals| totals.into_iter().map(|(counter, total)| (counter, total.unsigned_abs())).collect()),
    };
    let repair = |stored: StoredRepair| RepairRecord {
        link: stored.link,
        repair: Repair { ends: stored.end.into_iter().map(end).collect(), user: stored.user, time: stored.time },
    };
    Ok(Marks {
        mutes: stored.mute.into_iter().map(mute).collect(),
        repairs: stored.repair.into_iter().map(repair).collect(),
    })
}

pub fn to_text(marks: Marks) -> io::Result<String> {
    let mute = |(FindingId(id), Mute { reason, user, since, until, up_to })| StoredMute {
        id,
        reason,
        user,
        since,
        until,
        up_to,
    };
    let signed = |(counter, total)| (counter, i64::try_from(total).unwrap_or(i64::MAX));
    let end = |RepairedEnd { port, totals }| StoredEnd {
        guid: port.guid,
        port: port.port,
        totals: totals.map(|totals| totals.into_iter().map(signed).collect()),
    };
    let repair = |RepairRecord { link, repair }| StoredRepair {
        link,
        user: repair.user,
        time: repair.time,
        end: repair.ends.into_iter().map(end).collect(),
    };
    let stored = Stored {
        format: FORMAT,
        mute: marks.mutes.into_iter().map(mute).collect(),
        repair: marks.repairs.into_iter().map(repair).collect(),
    };
    toml::to_string(&stored).map_err(io::Error::other)
}
