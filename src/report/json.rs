//! What the JSON documents of several commands share. A change to the model cannot change these types.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::{
    fabric::{PortId, Severity},
    health::{Finding, FindingKind, Incident},
    wire::Guid,
};

/// Writes a document as one line.
pub fn write(out: &mut dyn Write, document: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, document)?;
    writeln!(out)
}

/// RFC 3339 in UTC, to the millisecond.
pub struct JsonTime(pub Timestamp);

impl Serialize for JsonTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.3}", self.0))
    }
}

#[derive(Serialize)]
pub struct JsonFinding<'a> {
    id: &'a str,
    kind: FindingKind,
    severity: Severity,
    first_seen: JsonTime,
    last_seen: JsonTime,
    ends: Vec<JsonPlace>,
    text: &'a str,
    advice: &'a str,
    summary: &'a str,
    evidence: Vec<&'a str>,
    affected: &'a [Guid],
    #[serde(skip_serializing_if = "Option::is_none")]
    hosts: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiting: Vec<JsonPlace>,
    mute: Option<JsonMute<'a>>,
}

#[derive(Serialize)]
pub struct JsonPlace {
    guid: Guid,
    port: Option<u8>,
}

impl From<PortId> for JsonPlace {
    fn from(id: PortId) -> Self {
        Self { guid: id.guid, port: Some(id.port.0) }
    }
}

#[derive(Serialize)]
struct JsonMute<'a> {
    reason: &'a str,
    user: &'a str,
    since: JsonTime,
    until: Option<JsonTime>,
}

#[derive(Serialize)]
pub struct JsonIncident<'a> {
    #[serde(flatten)]
    finding: JsonFinding<'a>,
    closed: Option<JsonTime>,
    excuse: Option<&'a str>,
    still_gone: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    began_after: Option<JsonTime>,
}

pub fn finding(finding: &Finding) -> JsonFinding<'_> {
    JsonFinding {
        id: &finding.id.0,
        kind: finding.kind,
        severity: finding.severity,
        first_seen: JsonTime(finding.first_seen),
        last_seen: JsonTime(finding.last_seen),
        ends: finding.ends.iter().map(|end| JsonPlace { guid: end.guid, port: end.port.map(|port| port.0) }).collect(),
        text: &finding.text,
        advice: &finding.advice,
        summary: &finding.summary,
        evidence: finding.evidence.iter().map(|line| line.as_str()).collect(),
        affected: &finding.affected,
        hosts: finding.hosts.as_deref(),
        waiting: finding.waiting.iter().map(|&id| id.into()).collect(),
        mute: finding.mute.as_ref().map(|mute| JsonMute {
            reason: &mute.reason,
            user: &mute.user,
            since: JsonTime(mute.since),
            until: mute.until.map(JsonTime),
        }),
    }
}

pub fn incident(incident: &Incident) -> JsonIncident<'_> {
    JsonIncident {
        finding: finding(&incident.finding),
        closed: incident.closed.map(JsonTime),
        excuse: incident.excuse.as_deref(),
        still_gone: incident.is_still_gone,
        began_after: incident.began_after.map(JsonTime),
    }
}
