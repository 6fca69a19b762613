//! The incidents that a recording holds.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::{
    Frame, Recording, RecordingError, Result,
    parts::{PARTS, PartReader},
    queries::Queries,
};
use crate::{
    fabric::{End, Watched},
    health::{Finding, Incident, Snapshot},
    wire::PortNumber,
};

impl Recording {
    /// When sweeps ended that could read the fabric. A recorder that is stopped or suspended ends none.
    pub fn watched(&self) -> Result<Watched> {
        let sweeps = "SELECT id, time_ms, gaps FROM frames WHERE is_sweep ORDER BY id";
        let cut_off = "SELECT opened_frame, closed_frame FROM findings WHERE id = 'link-down:local'";
        let cut_off = self.database.rows::<(i64, Option<i64>)>(cut_off, [])?;
        let (mut watched, mut run, mut period) = (Watched::default(), None, Duration::ZERO);
        for (frame, time, gaps) in self.database.rows::<(i64, i64, i64)>(sweeps, [])? {
            if cut_off.iter().any(|&(from, until)| from <= frame && until.is_none_or(|until| frame < until)) {
                continue;
            }
            let time = Timestamp::from_millisecond(time).map_err(RecordingError::damaged)?;
            if run.replace(gaps) == Some(gaps) {
                watched.add(time, period);
            } else {
                watched.0.push(time..time);
                period = self.overview_until(frame)?.restore().sweep_period();
            }
        }
        Ok(watched)
    }

    /// One may come more than once, in its fullest form first.
    pub fn incidents(&self) -> Result<Vec<Incident>> {
        let mut incidents = Vec::new();
        // A frame lists only the latest, so earlier frames are read for those before.
        let mut next = Some(self.last);
        while let Some(frame) = next {
            let listed = self.listed_at(frame)?;
            let oldest = listed.iter().filter_map(|incident| incident.closed).min();
            let day_before = frame.time.checked_sub(SignedDuration::from_hours(24)).unwrap_or(Timestamp::MIN);
            let before = oldest.unwrap_or(day_before).min(frame.time).checked_sub(SignedDuration::from_millis(1));
            next = self.at(before.unwrap_or(Timestamp::MIN))?.filter(|earlier| *earlier < frame);
            incidents.extend(listed.into_iter().filter(|incident| incident.closed.is_some()));
        }
        incidents.extend(self.finding_rows()?);
        Ok(incidents)
    }

    fn listed_at(&self, frame: Frame) -> Result<Vec<Incident>> {
        let full = self.database.value("SELECT max(id) FROM frames WHERE is_full AND id <= ?", [frame.id])?;
        let mut parts = PartReader::default();
        parts.read(&self.database, full.unwrap_or(frame.id), frame.id)?;
        let mut snapshot = Snapshot::default();
        parts.restore(PARTS, &mut snapshot)?;
        Ok(snapshot.incidents.to_vec())
    }

    /// Every spell of a finding has a row, even in a file of the first release. It lacks the evidence.
    fn finding_rows(&self) -> Result<Vec<Incident>> {
        let query = "SELECT json_object('id', id, 'kind', kind, 'severity', severity, 'first_seen', first_seen,
                         'last_seen', last_seen, 'text', text, 'summary', text, 'advice', advice,
                         'ends', json_array(), 'affected', json_array(), 'evidence', json_array()),
                     closed, guid, port, peer_guid, peer_port FROM findings";
        type Row = (String, Option<String>, Option<String>, Option<u8>, Option<String>, Option<u8>);
        let restore = |(json, closed, guid, port, peer_guid, peer_port): Row| {
            let mut finding: Finding = serde_json::from_slice(json.as_bytes()).map_err(RecordingError::damaged)?;
            for (guid, port) in [(guid, port), (peer_guid, peer_port)] {
                if let Some(guid) = guid {
                    let guid = guid.parse().map_err(RecordingError::damaged)?;
                    finding.ends.push(End { guid, port: port.map(PortNumber) });
                }
            }
            let closed = closed.map(|time| time.parse()).transpose().map_err(RecordingError::damaged)?;
            Ok(Incident::new(finding, closed))
        };
        self.database.rows(query, [])?.into_iter().map(restore).collect()
    }
}
