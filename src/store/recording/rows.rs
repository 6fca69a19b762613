//! Events, findings and nodes, as plain rows that `sqlite3` can query.

use jiff::Timestamp;
use rusqlite::{Connection, params};
use rustc_hash::FxHashMap;

use super::{Frame, Recording, RecordingError, Result, queries::Queries, reader};
use crate::{
    fabric::{Event, Subject},
    health::{Change, Finding, Snapshot, changes},
    wire::PortNumber,
};

/// Of fixed width, so that times sort as text.
fn time(time: Timestamp) -> String {
    format!("{time:.9}")
}

impl Recording {
    /// The frame in which the finding opened that was first seen at this time. That may be some sweeps later.
    pub fn opening(&self, first_seen: Timestamp) -> Result<Option<Frame>> {
        let choice = "WHERE id = (SELECT max(opened) FROM
                      (SELECT min(opened_frame) AS opened FROM findings WHERE first_seen = ? GROUP BY id))";
        reader::frame(&self.database, choice, [time(first_seen)])
    }
}

pub fn insert_event(database: &Connection, frame: i64, event: &Event) -> Result<()> {
    let subject = event.subject.as_ref();
    database.run(
        "INSERT INTO events (frame, time, kind, severity, guid, node, port, count, text, detail)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            frame,
            time(event.time),
            event.kind.name(),
            event.severity.name(),
            subject.map(|subject| subject.guid.to_string()),
            subject.map(|subject| subject.name.as_str()),
            subject.and_then(|subject| Some(subject.port?.0)),
            i64::try_from(event.count).unwrap_or(i64::MAX),
            event.text.as_str(),
            serde_json::to_string(&event.kind).map_err(RecordingError::damaged)?,
        ],
    )
}

/// The events of the frames after `after` and up to `until`, oldest first: at most the latest `most` increases of
/// error counters and the latest `most` others, so that a noisy port cannot hide the traps.
pub fn events(database: &Connection, after: i64, until: i64, most: u32) -> Result<Vec<Event>> {
    type Stored = (i64, String, String, Option<String>, Option<String>, Option<u8>, i64, String, String);

    let mut stored: Vec<Stored> = Vec::new();
    for kinds in ["kind = 'errors'", "kind != 'errors'"] {
        let query = format!(
            "SELECT id, time, severity, guid, node, port, count, text, detail FROM events
             WHERE {kinds} AND frame > ? AND frame <= ? ORDER BY frame DESC, id DESC LIMIT ?"
        );
        stored.extend(database.rows(&query, params![after, until, most])?);
    }
    stored.sort_by_key(|row| row.0);
    let restore = |(_, time, severity, guid, name, port, count, text, detail): Stored| {
        let guid = guid.map(|guid| guid.parse()).transpose().map_err(RecordingError::damaged)?;
        Ok(Event {
            time: time.parse().map_err(RecordingError::damaged)?,
            severity: serde_json::from_value(severity.into()).map_err(RecordingError::damaged)?,
            kind: serde_json::from_slice(detail.as_bytes()).map_err(RecordingError::damaged)?,
            subject: guid.map(|guid| Subject {
                guid,
                name: name.unwrap_or_default().into(),
                port: port.map(PortNumber),
            }),
            text: text.into(),
            count: count.unsigned_abs(),
        })
    };
    stored.into_iter().map(restore).collect()
}

/// A row stands for one spell of a finding. Its wording moves with each sweep, and is brought up to date only when
/// its severity changes, when it closes, and if `refresh` is set.
pub fn update_findings(
    database: &Connection,
    frame: i64,
    before: &[Finding],
    snapshot: &Snapshot,
    refresh: bool,
) -> Result<()> {
    for (change, finding) in changes(before, snapshot.findings.iter()) {
        match change {
            Change::Opened => open_finding(database, frame, finding)?,
            Change::Regraded(_) => revise_finding(database, finding, None)?,
            Change::Closed | Change::Replaced => revise_finding(database, finding, Some((frame, snapshot.taken.wall)))?,
        }
    }
    if refresh {
        for finding in snapshot.findings.iter() {
            revise_finding(database, finding, None)?;
        }
    }
    Ok(())
}

/// At a run's first frame: gives the findings that go on in the rows that the run before left open, and closes the
/// other rows at that run's end.
pub fn carry_findings_over(database: &Connection, frame: i64, snapshot: &Snapshot) -> Result<Vec<Finding>> {
    let Some(last) = reader::frame(database, "ORDER BY id DESC", [])? else { return Ok(Vec::new()) };
    let open: FxHashMap<_, _> = snapshot.findings.iter().map(|finding| (finding.id.0.as_str(), finding)).collect();
    let mut carried = Vec::new();
    let left_open = "SELECT rowid, id FROM findings WHERE closed_frame IS NULL";
    for (row, id) in database.rows::<(i64, String)>(left_open, [])? {
        match open.get(id.as_str()) {
            Some(&finding) if finding.first_seen.as_millisecond() <= last.time.as_millisecond() => {
                carried.push(finding.clone())
            }
            _ => database.run(
                "UPDATE findings SET closed_frame = ?, closed = ? WHERE rowid = ?",
                params![frame, time(last.time), row],
            )?,
        }
    }
    Ok(carried)
}

fn open_finding(database: &Connection, frame: i64, finding: &Finding) -> Result<()> {
    let guid = |end: usize| finding.ends.get(end).map(|end| end.guid.to_string());
    let port = |end: usize| finding.ends.get(end).and_then(|end| Some(end.port?.0));
    database.run(
        "INSERT INTO findings
         (id, kind, severity, first_seen, last_seen, guid, port, peer_guid, peer_port, text, advice, opened_frame)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            finding.id.0.as_str(),
            finding.kind.name(),
            finding.severity.name(),
            time(finding.first_seen),
            time(finding.last_seen),
            guid(0),
            port(0),
            guid(1),
            port(1),
            finding.text.as_str(),
            finding.advice.as_str(),
            frame,
        ],
    )
}

fn revise_finding(database: &Connection, finding: &Finding, closed: Option<(i64, Timestamp)>) -> Result<()> {
    database.run(
        "UPDATE findings SET severity = ?, last_seen = ?, text = ?, advice = ?, closed_frame = ?, closed = ?
         WHERE closed_frame IS NULL AND id = ?",
        params![
            finding.severity.name(),
            time(finding.last_seen),
            finding.text.as_str(),
            finding.advice.as_str(),
            closed.map(|closed| closed.0),
            closed.map(|closed| time(closed.1)),
            finding.id.0.as_str(),
        ],
    )
}

pub fn update_nodes(database: &Connection, snapshot: &Snapshot) -> Result<()> {
    snapshot.topology.nodes().try_for_each(|(_, node)| {
        database.run(
            "INSERT INTO nodes VALUES (?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET name = excluded.name WHERE name != excluded.name",
            params![node.guid.to_string(), node.kind.name(), node.name.as_str(), snapshot.origin.simulated],
        )
    })
}
