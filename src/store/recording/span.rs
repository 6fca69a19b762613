//! What a recording holds of one span of time, such as a job's.

use jiff::Timestamp;

use super::{Frame, Rebuilder, Recording, Result, reader, rows};
use crate::health::job::{Bounds, JobTime};

/// Of each sort of event, the latest so many before the end are read.
const MOST_EVENTS: u32 = 20_000;

impl Recording {
    /// The readings around a time and within it. Outside the recording they are those of its nearer end.
    pub fn bounds(&self, time: JobTime) -> Result<Bounds> {
        let before = self.at(time.start)?.unwrap_or(self.first);
        let end = self.at(time.end)?.unwrap_or(self.first).max(before);
        let after = self.sweeps_from(end, 1)?.unwrap_or(self.last);
        let kept = |which: &str| {
            let choice = format!("WHERE id = (SELECT {which}(frame) FROM traffic WHERE frame > ? AND frame <= ?)");
            reader::frame(&self.database, &choice, [before.id, end.id])
        };

        // In the order of their times, so that each carries on from the one before.
        let mut rebuilder = Rebuilder::default();
        let mut rebuild = |frame: Frame| rebuilder.counters(self, frame).map(|snapshot| snapshot.observed);
        let first = rebuild(before)?;
        let traffic = match (kept("min")?, kept("max")?) {
            (Some(earlier), Some(later)) if earlier < later => Some([rebuild(earlier)?, rebuild(later)?]),
            _ => None,
        };
        let frame_at = |time: Timestamp| self.at(time).map(|frame| frame.map_or(0, |frame| frame.id));
        let events = rows::events(&self.database, frame_at(time.last_minutes().start)?, after.id, MOST_EVENTS)?;
        Ok(Bounds { before: first, after: rebuild(after)?, traffic, events })
    }
}
