//! One event as a line of text or of JSON.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    fabric::{ClearCause, Event, EventKind, FindingId, PortId, Severity, Via},
    wire::{Counter, Guid, Lid, PortNumber, trap},
};

#[derive(Serialize)]
pub(super) struct Line<'a> {
    time: String,
    kind: &'static str,
    severity: Severity,
    text: &'a str,
    #[serde(flatten)]
    subject: Option<SubjectFields<'a>>,
    #[serde(flatten)]
    kind_fields: Option<KindFields<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
}

#[derive(Serialize)]
struct SubjectFields<'a> {
    guid: Guid,
    node: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<PortNumber>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum KindFields<'a> {
    Trap {
        trap: Option<trap::TrapNumber>,
        name: &'static str,
        via: Via,
        #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
        notice_type: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        producer: Option<u32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        issuer_lid: Option<Lid>,
        details: std::collections::BTreeMap<&'a str, &'a str>,
    },
    Errors {
        counter: Counter,
        delta: u64,
        code: String,
    },
    Counters {
        counters: Vec<Counter>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cause: Option<ClearCause>,
    },
    Link {
        peer: Option<PortId>,
    },
    Finding {
        finding: &'a str,
        open: bool,
        id: &'a FindingId,
    },
    Nak {
        syndrome: u8,
    },
}

fn kind_fields(kind: &EventKind) -> Option<KindFields<'_>> {
    Some(match *kind {
        EventKind::Trap(ref notice) => KindFields::Trap {
            trap: notice.trap,
            name: notice.name(),
            via: notice.via,
            notice_type: notice.notice_type,
            producer: notice.producer,
            issuer_lid: notice.issuer_lid,
            details: notice.fields.iter().map(|(label, value)| (label.as_str(), value.as_str())).collect(),
        },
        EventKind::Errors { counter, delta } => {
            KindFields::Errors { counter, delta, code: format!("{:X}", counter.log_code()?) }
        }
        EventKind::Cleared { counters, cause } => {
            KindFields::Counters { counters: counters.iter().collect(), cause: Some(cause) }
        }
        EventKind::Reset { counters } => KindFields::Counters { counters: counters.iter().collect(), cause: None },
        EventKind::LinkDown { peer } | EventKind::LinkUp { peer } => KindFields::Link { peer },
        EventKind::Finding { ref id, ref finding, open } => KindFields::Finding { finding, open, id },
        EventKind::FindingChanged { ref id, ref finding } => KindFields::Finding { finding, open: true, id },
        EventKind::Nak { syndrome } => KindFields::Nak { syndrome },
        EventKind::Ready
        | EventKind::NodeLost
        | EventKind::NodeFound
        | EventKind::Changed
        | EventKind::Sm
        | EventKind::ModuleReplaced
        | EventKind::Monitor => {
            return None;
        }
    })
}

pub(super) fn stamp(time: Timestamp) -> String {
    format!("{time:.3}")
}

impl<'a> Line<'a> {
    pub(super) fn of(event: &'a Event) -> Self {
        Self {
            time: stamp(event.time),
            kind: event.kind.name(),
            severity: event.severity,
            text: &event.text,
            subject: event.subject.as_ref().map(|subject| SubjectFields {
                guid: subject.guid,
                node: &subject.name,
                port: subject.port,
            }),
            kind_fields: kind_fields(&event.kind),
            count: Some(event.count).filter(|&count| count > 1),
        }
    }
}

pub fn write_json(out: &mut impl Write, event: &Event) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &Line::of(event))?;
    writeln!(out)
}

pub fn write_text(out: &mut impl Write, event: &Event) -> io::Result<()> {
    let times = if event.count > 1 { format!(" ({} times)", event.count) } else { String::new() };
    writeln!(out, "{} {:8} {:10} {}{times}", stamp(event.time), event.severity, event.kind.name(), event.text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fabric::Subject;

    #[test]
    fn an_increase_reads_as_the_interface_promises() {
        let subject = Subject { guid: Guid(0x2c90300100000), name: "leaf000".into(), port: Some(PortNumber(2)) };
        let event = Event::errors(Timestamp::UNIX_EPOCH, subject, Counter::VL15Dropped, 7);
        let mut line = Vec::new();
        write_json(&mut line, &event).unwrap();
        let expected = serde_json::json!({
            "time": "1970-01-01T00:00:00.000Z", "kind": "errors", "severity": "info",
            "text": "ERR 4C3C: VL15Dropped : 7 : node \"leaf000\" (NodeGUID: 0x2c90300100000) : port 2",
            "guid": "0x0002c90300100000", "node": "leaf000", "port": 2,
            "counter": "VL15Dropped", "delta": 7, "code": "4C3C",
        });
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&line).unwrap(), expected);
    }
}
