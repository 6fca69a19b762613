//! The incidents that a recording holds.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use super::{
    Frame, Recording, RecordingError, Result,
    parts::{PARTS, PartReader},
    queries::Queries,
};
use crate::{
    fabric::End,
    health::{Finding, Incident, Snapshot},
    wire::PortNumber,
};

impl Recording {
    /// The first and last time of each run of the recorder, in order.
    pub fn runs(&self) -> Result<Vec<Range<Timestamp>>> {
        let time = |milliseconds| Timestamp::from_millisecond(milliseconds).map_err(RecordingError::damaged);
        let runs = self.database.rows("SELECT min(time_ms), max(time_ms) FROM frames GROUP BY gaps ORDER BY 1", [])?;
        runs.into_iter().map(|(first, last)| Ok(time(first)?..time(last)?)).collect()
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
            let mut finding: Finding = serde_json::from_str(&json).map_err(RecordingError::damaged)?;
            for (guid, port) in [(guid, port), (peer_guid, peer_port)] {
                if let Some(guid) = guid {
                    let guid = guid.parse().map_err(RecordingError::damaged)?;
                    finding.ends.push(End { guid, port: port.map(PortNumber) });
                }
            }
            let closed = closed.map(|time| time.parse()).transpose().map_err(RecordingError::damaged)?;
            Ok(Incident { finding, closed, excuse: None })
        };
        self.database.rows(query, [])?.into_iter().map(restore).collect()
    }
}
