//! What a later run takes from a recording: whose it is, its last look, and what happened in the gap since.

use jiff::Timestamp;
use rusqlite::{Connection, params};

use super::{
    Frame, Rebuilder, Recording, RecordingError, Result, logbook::LogbookReader, overview::Overview,
    packing::decompress, queries::Queries, reader,
};
use crate::{
    fabric::{ClearCause, Event, EventKind, Look, Severity, Subject, SubnetId},
    health::{Saved, Snapshot},
    units,
    wire::{CounterSet, link::NodeKind},
};

impl Recording {
    pub fn subnet(&self) -> Result<SubnetId> {
        let mut subnet = SubnetId::default();
        for (guid, kind, simulated) in
            self.database.rows::<(String, String, bool)>("SELECT guid, kind, simulated FROM nodes", [])?
        {
            subnet.simulated = simulated;
            // One damaged row must not keep every later run from recording.
            if let Ok(guid) = guid.parse() {
                subnet.add(guid, kind == NodeKind::Switch.name());
            }
        }
        Ok(subnet)
    }

    /// How its last run was set up.
    pub fn last_overview(&self) -> Result<Overview> {
        self.overview_until(self.last.id)
    }

    /// That of the last full frame up to `frame`.
    pub(super) fn overview_until(&self, frame: i64) -> Result<Overview> {
        let latest = "SELECT overview FROM frames WHERE is_full AND id <= ? ORDER BY id DESC LIMIT 1";
        let packed: Vec<u8> = self.database.value(latest, [frame])?.unwrap_or_default();
        serde_json::from_slice(&decompress(&packed, &[])?).map_err(RecordingError::damaged)
    }

    /// The end of its first sweep, if that came after `time`.
    pub fn first_reading_after(&self, time: Timestamp) -> Result<Option<Snapshot>> {
        match reader::frame(&self.database, "WHERE is_sweep ORDER BY id", [])? {
            Some(first) if first.time > time => Rebuilder::default().counters(self, first).map(Some),
            _ => Ok(None),
        }
    }

    /// The latest diagnosis, with the counters that it was made from.
    pub fn last_look(&self) -> Result<(Look, Saved)> {
        let stored = self.last_diagnosis()?;
        let frame = stored.as_ref().map_or(self.last, |(frame, _)| *frame);
        let snapshot = Rebuilder::default().counters(self, frame)?;
        let mut diagnosis = match stored {
            Some((_, diagnosis)) => diagnosis,
            // The first release kept no evidence.
            None => Saved::from_findings(&snapshot.findings),
        };
        diagnosis.logbook = LogbookReader::default().read(&self.database)?;
        Ok((Look::of(&snapshot), diagnosis))
    }

    fn last_diagnosis(&self) -> Result<Option<(Frame, Saved)>> {
        // One from an earlier run is outdated: the first release may have appended since.
        let query = "SELECT frame, data FROM diagnosis JOIN frames ON frame = id
                     WHERE frame = ?1 OR gaps = (SELECT gaps FROM frames WHERE id = ?1)";
        let Some((id, packed)) = self.database.row::<(i64, Vec<u8>)>(query, [self.last.id])? else { return Ok(None) };
        let diagnosis = serde_json::from_slice(&decompress(&packed, &[])?).map_err(RecordingError::damaged)?;
        Ok(reader::frame(&self.database, "WHERE id = ?", [id])?.map(|frame| (frame, diagnosis)))
    }
}

/// Only the latest is kept.
pub fn store_diagnosis(database: &Connection, frame: i64, packed: &[u8]) -> Result<()> {
    database.run("DELETE FROM diagnosis", [])?;
    database.run("INSERT INTO diagnosis VALUES (?, ?)", params![frame, packed])
}

/// Tells of the gap between one run's last reading and the next one's first, and of the error counters that moved.
pub fn gap_events(last: &Look, first: &Snapshot) -> Vec<Event> {
    let from = last.taken;
    let time = first.taken.wall;
    let span = units::duration(time.duration_since(from).try_into().unwrap_or_default());
    let text = format!("Gap in the recording: fabrictop was not running for {span}, since {from:.0}");
    let mut events = vec![Event::new(time, Severity::Info, EventKind::Monitor, None, text)];
    for (port, _) in first.topology.ports() {
        let after = &first.readings[port];
        let id = first.topology.id(port);
        let Some(before) = last.reading(id) else { continue };
        if !before.totals.has_rare() && !after.totals.has_rare() {
            continue;
        }
        let subject = Subject::port(&first.topology, port);
        let rises = last.rises(id, after).unwrap_or_default();
        let mut fallen = CounterSet::EMPTY;
        for counter in (CounterSet::ERRORS & before.known & after.known).iter() {
            fallen.set(counter, after.totals.get(counter) < before.totals.get(counter));
            // What this run saw rise has events of its own. With a baseline, `risen` counts from that instead.
            let seen = if first.baseline.is_some() { 0 } else { after.risen.get(counter) };
            let missed = rises.get(counter).saturating_sub(seen);
            if missed > 0 {
                events.push(Event::errors(time, subject.clone(), counter, missed));
            }
        }
        if !fallen.is_empty() {
            let text = format!("Counters of {} fell during the gap in the recording", first.topology.port_title(port));
            let kind = EventKind::Cleared { counters: fallen, cause: ClearCause::SomeoneElse };
            events.push(Event::new(time, Severity::Info, kind, Some(subject), text));
        }
    }
    events
}
