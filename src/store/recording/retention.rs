//! Keeping a recording within its size limit: traffic is thinned first, and then the oldest frames are dropped.

use std::{fs, path::Path};

use rusqlite::Connection;

use super::{
    RecordingError, Result, added,
    database::{PAGE_BYTES, log_path},
    queries::Queries,
};

/// How long a frame's traffic is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// A difference from the sweep before.
    Sweep = 0,
    /// A difference from the last full frame.
    Minute = 1,
    /// Whole, and kept for as long as its frame is.
    Full = 2,
}

#[derive(Clone, Copy)]
pub struct Budget {
    pub limit: u64,
}

impl Budget {
    const LARGEST_LOG: u64 = 96 << 20;

    /// For the files beside the database. Half is for one frame, and half for those that a reader holds back.
    fn log(self) -> u64 {
        (self.limit / 4).min(Self::LARGEST_LOG)
    }

    fn pages(self) -> u64 {
        (self.limit - self.log()) / PAGE_BYTES
    }

    /// For the traffic of every sweep, and as much again for that of every minute.
    fn tier(self) -> u64 {
        self.limit / 6
    }

    /// The most that is dropped or thinned at a time.
    pub fn step(self) -> u64 {
        self.limit / 16
    }

    /// The bytes of a frame that still leave room for the pages of the tables that it touches.
    pub fn largest_frame(self) -> u64 {
        self.log() / 4
    }

    pub fn check_frame(self, bytes: u64) -> Result<()> {
        if bytes > self.largest_frame() && self.log() < Self::LARGEST_LOG {
            return Err(RecordingError::LimitTooSmall { needed: (bytes * 20).min(4 * Self::LARGEST_LOG) });
        }
        Ok(())
    }
}

pub struct Retention {
    budget: Budget,
    /// Of rates, and of traffic at [`Level::Sweep`].
    sweep_bytes: u64,
    minute_bytes: u64,
}

impl Retention {
    /// Shrinks a file that was recorded under a higher limit.
    pub fn new(database: &Connection, budget: Budget) -> Result<Self> {
        let (sweep_bytes, minute_bytes) = thinnable_bytes(database, i64::MAX)?;
        let mut retention = Self { budget, sweep_bytes, minute_bytes };
        if database.amount("PRAGMA page_count", [])? > budget.pages() {
            let shrinking = database.unchecked_transaction()?;
            retention.make_room(database, 0, None)?;
            database.run("PRAGMA incremental_vacuum", [])?;
            shrinking.commit()?;
            database.run("PRAGMA wal_checkpoint(TRUNCATE)", [])?;
        }
        let (pages, log) = (budget.pages(), budget.log() / 4);
        database.execute_batch(&format!("PRAGMA max_page_count = {pages}; PRAGMA journal_size_limit = {log}"))?;
        Ok(retention)
    }

    /// The log cannot start over while someone reads, so it could grow without end.
    pub fn bound_log(&self, database: &Connection, path: &Path) -> Result<()> {
        let long = fs::metadata(log_path(path)).is_ok_and(|log| log.len() > self.budget.log() / 4);
        if long && database.amount("PRAGMA wal_checkpoint(TRUNCATE)", [])? != 0 {
            return Err(RecordingError::HeldOpen);
        }
        Ok(())
    }

    pub fn count(&mut self, level: Level, traffic_bytes: usize, rate_bytes: usize) {
        self.sweep_bytes += rate_bytes as u64;
        match level {
            Level::Sweep => self.sweep_bytes += traffic_bytes as u64,
            Level::Minute => self.minute_bytes += traffic_bytes as u64,
            Level::Full => {}
        }
    }

    /// Frees room for a frame of about `bytes`. `full` is its number if it is a full one, which needs no other.
    pub fn make_room(&mut self, database: &Connection, bytes: u64, full: Option<i64>) -> Result<()> {
        while self.sweep_bytes > self.budget.tier() && self.thin_sweeps(database)? {}
        while self.minute_bytes > self.budget.tier() && self.thin_minute(database)? {}
        // Half as much again for indexes and half-filled pages, and a page or two for each table.
        let needed = bytes * 3 / 2 / PAGE_BYTES + 32;
        let used = "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count";
        while database.amount(used, [])? + needed > self.budget.pages() {
            let Some(oldest) = database.value::<i64>("SELECT min(id) FROM frames", [])? else { break };
            let next_full = database.value("SELECT min(id) FROM frames WHERE is_full AND id > ?", [oldest])?;
            let Some(kept) = next_full.or(full) else { break };
            self.drop_before(database, kept)?;
        }
        Ok(())
    }

    /// Drops the oldest run of sweeps whose traffic builds on one another.
    fn thin_sweeps(&mut self, database: &Connection) -> Result<bool> {
        let next_run = "SELECT frame FROM traffic WHERE frame > (SELECT min(frame) FROM rates) AND +level > 0
                        ORDER BY frame LIMIT 1";
        let Some(kept) = database.value::<i64>(next_run, [])? else { return Ok(false) };
        self.sweep_bytes = self.sweep_bytes.saturating_sub(sweep_bytes(database, kept)?);
        database.run("DELETE FROM rates WHERE frame < ?", [kept])?;
        database.run("DELETE FROM traffic WHERE level = 0 AND frame < ?", [kept])?;
        Ok(true)
    }

    fn thin_minute(&mut self, database: &Connection) -> Result<bool> {
        let oldest =
            "SELECT frame, length(data) FROM traffic WHERE level = 1 AND frame < (SELECT min(frame) FROM rates)
                      ORDER BY frame LIMIT 1";
        let Some((frame, bytes)) = database.row::<(i64, u32)>(oldest, [])? else { return Ok(false) };
        self.minute_bytes = self.minute_bytes.saturating_sub(bytes.into());
        database.run("DELETE FROM traffic WHERE frame = ?", [frame])?;
        Ok(true)
    }

    fn drop_before(&mut self, database: &Connection, kept: i64) -> Result<()> {
        let (sweep_bytes, minute_bytes) = thinnable_bytes(database, kept)?;
        self.sweep_bytes = self.sweep_bytes.saturating_sub(sweep_bytes);
        self.minute_bytes = self.minute_bytes.saturating_sub(minute_bytes);
        added::drop_before(database, kept)?;
        [
            "DELETE FROM frames WHERE id < ?",
            "DELETE FROM traffic WHERE frame < ?",
            "DELETE FROM rates WHERE frame < ?",
            "DELETE FROM events WHERE kind = 'errors' AND frame < ?",
            "DELETE FROM events WHERE kind != 'errors' AND frame < ?",
            "DELETE FROM findings WHERE closed_frame < ?",
        ]
        .into_iter()
        .try_for_each(|deletion| database.run(deletion, [kept]))
    }
}

fn sweep_bytes(database: &Connection, before: i64) -> Result<u64> {
    Ok(database.amount("SELECT sum(length(data)) FROM rates WHERE frame < ?", [before])?
        + level_bytes(database, Level::Sweep, before)?)
}

fn level_bytes(database: &Connection, level: Level, before: i64) -> Result<u64> {
    database.amount("SELECT sum(length(data)) FROM traffic WHERE level = ? AND frame < ?", [level as i64, before])
}

fn thinnable_bytes(database: &Connection, before: i64) -> Result<(u64, u64)> {
    Ok((sweep_bytes(database, before)?, level_bytes(database, Level::Minute, before)?))
}
