//! Finding one's way among a recording's frames.

use std::{cmp::Reverse, path::Path};

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, Params};

use super::{RecordingError, Result, database, queries::Queries};
use crate::{
    fabric::{Event, EventKind, Severity, Text},
    health::{Timeline, TimelineMark},
};

/// More than the columns of a wide screen.
const TIMELINE_MARKS: i64 = 240;
/// A frame that is this little before a time was recorded at that time.
const NEAR: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame {
    pub(super) id: i64,
    /// What the clock said, to the millisecond. It falls where the clock was set back.
    pub time: Timestamp,
}

/// A recording as it stood when it was opened. Drop it soon: until then a writer cannot reuse its log.
pub struct Recording {
    pub(super) database: Connection,
    pub first: Frame,
    pub last: Frame,
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self> {
        let database = database::open_to_read(path)?;
        let end = |order| frame(&database, order, [])?.ok_or(RecordingError::Empty);
        Ok(Self { first: end("ORDER BY id")?, last: end("ORDER BY id DESC")?, database })
    }

    /// False once it has been dropped, or the file replaced.
    pub fn holds(&self, wanted: Frame) -> Result<bool> {
        Ok(frame(&self.database, "WHERE id = ?", [wanted.id])? == Some(wanted))
    }

    /// What was last known at `time`; `None` before the recording starts. Of a time that was recorded twice, because
    /// the clock was set back, it gives the second.
    pub fn at(&self, time: Timestamp) -> Result<Option<Frame>> {
        let candidates = self.latest_until(time)?.into_iter().flatten();
        Ok(candidates.min_by_key(|frame| (time.duration_since(frame.time).max(NEAR), Reverse(frame.id))))
    }

    /// Whether, because the clock was set back, `time` may also mean another frame than [`Self::at`] gives.
    pub fn is_ambiguous(&self, time: Timestamp) -> Result<bool> {
        let [Some(ahead), behind] = self.latest_until(time)? else { return Ok(false) };
        let jumps_past = self.next(ahead)?.is_some_and(|next| next.time.duration_since(time) > NEAR);
        if let Some(behind) = behind.filter(|&behind| behind > ahead) {
            let is_near = time.duration_since(ahead.time) <= NEAR;
            return Ok(self.at(time)? != Some(behind) || is_near && !jumps_past);
        }
        // Before `clock_behind` was added, every sweep until the clock had caught up was stored under one time.
        let under_one_time = "SELECT count(*) FROM frames WHERE is_sweep AND time_ms > ?
                              AND id NOT IN (SELECT frame FROM clock_behind) GROUP BY time_ms HAVING count(*) > 1";
        Ok(jumps_past && self.database.amount(under_one_time, [time.as_millisecond()])? > 0)
    }

    /// The frame nearest before `time` among those that are later than all before them, and among the rest.
    fn latest_until(&self, time: Timestamp) -> Result<[Option<Frame>; 2]> {
        let ahead = "WHERE time_ms <= ?1 AND id NOT IN (SELECT frame FROM clock_behind) ORDER BY time_ms DESC, id DESC";
        let behind =
            "WHERE id = (SELECT frame FROM clock_behind WHERE clock_ms <= ?1 ORDER BY clock_ms DESC, frame DESC)";
        let latest = |choice| frame(&self.database, choice, [time.as_millisecond()]);
        Ok([latest(ahead)?, latest(behind)?])
    }

    pub fn next(&self, from: Frame) -> Result<Option<Frame>> {
        frame(&self.database, "WHERE id > ? ORDER BY id", [from.id])
    }

    /// The frame that many sweeps later or earlier; `None` beyond either end.
    pub fn sweeps_from(&self, from: Frame, sweeps: i64) -> Result<Option<Frame>> {
        let (order, skipped) = match sweeps {
            0 => return Ok(Some(from)),
            1.. => ("id > ? ORDER BY id", sweeps - 1),
            _ => ("id < ? ORDER BY id DESC", -(sweeps + 1)),
        };
        let choice = format!("WHERE id = (SELECT id FROM frames WHERE is_sweep AND {order} LIMIT 1 OFFSET ?)");
        frame(&self.database, &choice, [from.id, skipped])
    }

    /// The nearest later or earlier frame in which a finding opened, and the worst such finding.
    pub fn finding_from(&self, from: Frame, later: bool) -> Result<Option<(Frame, Text)>> {
        let order = if later { "> ? ORDER BY opened_frame" } else { "< ? ORDER BY opened_frame DESC" };
        let query = format!("SELECT opened_frame, text FROM findings WHERE opened_frame {order}, rowid LIMIT 1");
        let Some((id, text)) = self.database.row::<(i64, String)>(&query, [from.id])? else { return Ok(None) };
        Ok(frame(&self.database, "WHERE id = ?", [id])?.map(|frame| (frame, text.into())))
    }

    /// Where recording resumed, if it stopped after this frame.
    pub fn gap_after(&self, before: Frame) -> Result<Option<Frame>> {
        let Some(after) = self.next(before)? else { return Ok(None) };
        Ok((Totals::at(&self.database, before.id)?.gaps != Totals::at(&self.database, after.id)?.gaps).then_some(after))
    }

    pub fn timeline(&self) -> Result<Timeline> {
        let start = self.first.time.as_millisecond();
        let end = self.last.time.as_millisecond().max(start);
        let mut marks = Vec::new();
        // The first frame's own share is known only while it is the first ever written.
        let mut before = Totals::at(&self.database, if self.first.id == 1 { 0 } else { self.first.id })?;
        let (mut upcoming, mut in_gap) = (Some(self.first), false);
        for slice in 1..=TIMELINE_MARKS {
            let edge = Timestamp::from_millisecond(start + (end - start) * slice / TIMELINE_MARKS);
            let edge = edge.map_err(RecordingError::damaged)?;
            if upcoming.is_none_or(|upcoming| upcoming.time > edge) {
                marks.push(TimelineMark { recorded: !in_gap, ..TimelineMark::default() });
                continue;
            }
            // Never backwards, even where the clock went so.
            let frame = self.at(edge)?.max(upcoming).unwrap_or(self.first);
            let totals = Totals::at(&self.database, frame.id)?;
            let rose =
                |&severity: &Severity| totals.by_severity[severity as usize] != before.by_severity[severity as usize];
            marks.push(TimelineMark {
                recorded: true,
                errors: totals.errors.wrapping_sub(before.errors) as u64,
                worst_event: [Severity::Critical, Severity::Warning, Severity::Info].into_iter().find(rose),
            });
            before = totals;
            upcoming = self.next(frame)?;
            in_gap = self.gap_after(frame)?.is_some();
        }
        Ok(Timeline { start: self.first.time, end: self.last.time.max(self.first.time), marks, traffic_step: None })
    }
}

pub(super) fn frame(database: &Connection, choice: &str, params: impl Params) -> Result<Option<Frame>> {
    let time = "coalesce((SELECT clock_ms FROM clock_behind WHERE frame = id), time_ms)";
    let found = database.row(&format!("SELECT id, {time} FROM frames {choice} LIMIT 1"), params)?;
    let restore =
        |(id, time)| Ok(Frame { id, time: Timestamp::from_millisecond(time).map_err(RecordingError::damaged)? });
    found.map(restore).transpose()
}

/// Running totals up to a frame. Only their differences mean anything, so they may wrap.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub gaps: i64,
    pub errors: i64,
    /// Events other than the increases of error counters, mildest first.
    pub by_severity: [i64; 3],
}

impl Totals {
    pub fn at(database: &Connection, frame: i64) -> Result<Self> {
        let row = database.row("SELECT gaps, errors, infos, warnings, criticals FROM frames WHERE id = ?", [frame])?;
        let (gaps, errors, infos, warnings, criticals) = row.unwrap_or_default();
        Ok(Self { gaps, errors, by_severity: [infos, warnings, criticals] })
    }

    /// Errors are counted from the sweep's rises, which a setting cannot hide. Those of a gap are only in events.
    pub fn count(&mut self, risen_errors: u64, events: &[Event], after_gap: bool) {
        let mut in_events = 0u64;
        for event in events {
            match event.kind {
                EventKind::Errors { delta, .. } => in_events = in_events.saturating_add(delta),
                _ => {
                    self.by_severity[event.severity as usize] =
                        self.by_severity[event.severity as usize].wrapping_add(1)
                }
            }
        }
        self.errors =
            self.errors.wrapping_add_unsigned(if after_gap { risen_errors.max(in_events) } else { risen_errors });
    }
}
