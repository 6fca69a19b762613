//! The text of a mutes file. Format 2 added repairs, format 3 the severity `up_to` which a mute holds, and format 4
//! maintenance windows.

use std::{collections::BTreeMap, io, path::Path};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::{Marks, RepairRecord};
use crate::{
    fabric::{FindingId, PortId, Severity, Text, hostlist::Hostlist, plan::PlannedRate},
    formats::{FileError, LineError},
    health::{
        Mute, Repair, RepairedEnd,
        maintenance::{Maintenance, PriorLink},
    },
    store::kept::read_text,
    wire::{Counter, Guid, PortNumber},
};

const FORMAT: i64 = 4;
pub const SIZE_LIMIT: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mute: Vec<StoredMute>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    repair: Vec<StoredRepair>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    window: Vec<StoredWindow>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredWindow {
    #[serde(serialize_with = "as_written")]
    nodes: Hostlist,
    reason: Text,
    user: Text,
    #[serde(deserialize_with = "time")]
    since: Timestamp,
    #[serde(deserialize_with = "time")]
    until: Timestamp,
    #[serde(default)]
    links: Vec<StoredLink>,
}

fn as_written<S: Serializer>(nodes: &Hostlist, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(nodes)
}

/// We write a time in quotes. By hand it may be typed without, as TOML has it.
fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        toml::Value::Datetime(time) => time.to_string(),
        _ => String::new(),
    };
    text.parse().map_err(|_| Error::custom("give a day, a time and its zone, such as \"2027-02-03T11:40Z\""))
}

fn some_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    time(deserializer).map(Some)
}

/// One line, since a window can have thousands: `GUID/PORT GUID/PORT RATE NAME`, with `?` for a rate that is not known.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct StoredLink(PriorLink);

impl From<StoredLink> for String {
    fn from(StoredLink(PriorLink { near, far, rate, name }): StoredLink) -> Self {
        let rate = rate.map_or("?".into(), |(width, speed)| format!("{width}{speed}"));
        format!("{}/{} {}/{} {rate} {name}", near.guid, near.port, far.guid, far.port)
    }
}

impl TryFrom<String> for StoredLink {
    type Error = &'static str;

    fn try_from(line: String) -> Result<Self, Self::Error> {
        let port = |word: &str| {
            let (guid, number) = word.split_once('/')?;
            Some(PortId { guid: guid.parse().ok()?, port: PortNumber(number.parse().ok()?) })
        };
        let mut words = line.splitn(4, ' ');
        let mut link = || {
            let (near, far) = (port(words.next()?)?, port(words.next()?)?);
            let rate = match words.next()? {
                "?" => None,
                rate => PlannedRate::parse(rate).map(|it| Some((it.width?, it.speed)))?,
            };
            Some(Self(PriorLink { near, far, rate, name: words.next()?.into() }))
        };
        link().ok_or("a link is written as GUID/PORT GUID/PORT RATE NAME")
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredMute {
    id: Text,
    reason: Text,
    user: Text,
    #[serde(deserialize_with = "time")]
    since: Timestamp,
    #[serde(default, deserialize_with = "some_time")]
    until: Option<Timestamp>,
    up_to: Option<Severity>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRepair {
    link: Text,
    user: Text,
    #[serde(deserialize_with = "time")]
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
    let window = |StoredWindow { nodes, reason, user, since, until, links }| Maintenance {
        nodes,
        mute: Mute { reason, user, since, until: Some(until), up_to: None },
        links: links.into_iter().map(|link| link.0).collect(),
    };
    Ok(Marks {
        windows: stored.window.into_iter().map(window).collect(),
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
    let window = |window: Maintenance| StoredWindow {
        until: window.end(),
        nodes: window.nodes,
        reason: window.mute.reason,
        user: window.mute.user,
        since: window.mute.since,
        links: window.links.into_iter().map(StoredLink).collect(),
    };
    let stored = Stored {
        window: marks.windows.into_iter().map(window).collect(),
        format: FORMAT,
        mute: marks.mutes.into_iter().map(mute).collect(),
        repair: marks.repairs.into_iter().map(repair).collect(),
    };
    toml::to_string_pretty(&stored).map_err(io::Error::other)
}
