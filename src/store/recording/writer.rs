//! Appending frames. Each is one transaction, so a killed writer leaves whole frames only.

use std::{path::Path, sync::Arc, time::Duration};

use rusqlite::{Connection, params};

use super::{
    Rebuilder, Recording, RecordingError, Result, SMALLEST_LIMIT,
    database::{self, FileId, WriterLock},
    logbook::{self, LogbookReader},
    overview::Overview,
    packing::{compress, pack},
    parts::{PARTS, PartWriter},
    queries::Queries,
    reader::Totals,
    restart,
    retention::{Budget, Level, Retention},
    rows,
    state::{State, StoredRises},
    traffic::{Rates, Traffic},
};
use crate::{
    fabric::{Event, EventKind, Look, Moment, Phase, SubnetId},
    health::{
        Finding, Snapshot,
        logbook::{Logbook, YEAR},
    },
};

/// These bound the work of a seek, which starts from a full frame and from a minute's traffic.
const FULL_EVERY: Duration = Duration::from_secs(600);
const FRAMES_PER_FULL: u32 = 2000;
const UNPACKED_BYTES_PER_FULL: usize = 128 << 20;
const MINUTE: Duration = Duration::from_secs(60);
const SWEEPS_PER_MINUTE_LEVEL: u32 = 60;
/// What an event's row and index take beside its text, which its detail may repeat.
const EVENT_OVERHEAD: usize = 200;

pub struct Writer {
    /// Declared before the lock, so that it closes first.
    session: Option<Session>,
    lock: WriterLock,
    budget: Budget,
    run: Run,
}

/// What this run has stored so far. It outlasts a failure.
#[derive(Default)]
struct Run {
    /// The file is known to be of this fabric.
    admitted: bool,
    /// A frame has been written.
    begun: bool,
    /// The last state of the run before, until this one has read the counters to compare with it.
    previous: Option<Look>,
    sweep_count: u64,
    findings: Arc<Vec<Finding>>,
    logbook: Arc<Logbook>,
    /// What the file had logged before. A run that did not start from the file must not lose that.
    earlier_logbook: Arc<Logbook>,
    /// The topology's numbering, and the first frame that had it.
    epoch: Option<(u64, i64)>,
}

/// An open database and what its next frame is a difference from. A failure ends it.
struct Session {
    database: Connection,
    log: FileId,
    retention: Retention,
    last_frame: i64,
    last_time_ms: i64,
    totals: Totals,
    chain: Option<Chain>,
}

/// The frames since the last full one.
#[derive(Default)]
struct Chain {
    began: Moment,
    frames: u32,
    exact_bytes: u64,
    unpacked_bytes: usize,
    state: State,
    overview: Vec<u8>,
    parts: PartWriter,
    full_traffic: (i64, Traffic),
    last_traffic: (i64, Traffic),
    minute_began: Moment,
    minute_sweeps: u32,
    minute_bytes: u64,
}

struct EncodedTraffic {
    level: Level,
    base: Option<i64>,
    traffic: Vec<u8>,
    rates: Vec<u8>,
}

impl Writer {
    /// Takes the file, or refuses it. Nothing is written to it before the first frame.
    pub fn open(path: &Path, limit: u64) -> Result<Self> {
        if limit < SMALLEST_LIMIT {
            return Err(RecordingError::LimitTooSmall { needed: SMALLEST_LIMIT });
        }
        let lock = WriterLock::take(path)?;
        match Recording::open(&lock.path) {
            Ok(_) | Err(RecordingError::Empty) => {}
            Err(refusal) => return Err(refusal),
        }
        Ok(Self { session: None, lock, budget: Budget { limit }, run: Run::default() })
    }

    /// Stores one moment, and takes the events that it stored out of `events`. After an error it may be called again.
    pub fn append(&mut self, snapshot: &Snapshot, events: &mut Vec<Event>) -> Result<()> {
        self.append_judged(snapshot, events, None)
    }

    /// As [`Self::append`], with the JSON of the diagnosis that was made from this snapshot.
    pub fn append_judged(
        &mut self,
        snapshot: &Snapshot,
        events: &mut Vec<Event>,
        diagnosis: Option<&[u8]>,
    ) -> Result<()> {
        let mut diagnosis = diagnosis.map(|json| compress(json, &[])).transpose()?;
        // Under a small limit the frames matter more. The next run then starts from an older diagnosis.
        diagnosis.take_if(|packed| packed.len() as u64 > self.budget.largest_frame() / 2);
        if !self.lock.is_in_place() {
            self.leave_moved_file();
            *self = Self::open(&self.lock.path, self.budget.limit)?;
        }
        if !self.run.admitted {
            match self.admit(snapshot) {
                // With no link of our own there is no fabric to judge yet.
                Err(RecordingError::OtherFabric(_)) if snapshot.phase != Phase::Polling => return Ok(()),
                verdict => verdict?,
            }
        }
        let mut session = match self.session.take() {
            Some(session) => session,
            None => Session::open(&self.lock, self.budget)?,
        };
        if self.run.previous.is_some() {
            self.account_for_gap(snapshot, events);
        }
        // A storm is spread over several frames, so that none outgrows the room for one.
        loop {
            let batch = count_fitting(events, self.budget.largest_frame() as usize / 2);
            session.retention.bound_log(&session.database, &self.lock.path)?;
            session.append(&mut self.run, self.budget, snapshot, &events[..batch], diagnosis.take())?;
            events.drain(..batch);
            if events.is_empty() {
                self.session = Some(session);
                return Ok(());
            }
        }
    }

    /// The log stays behind under the old name, and SQLite does not empty it into a file that has moved unless told to.
    fn leave_moved_file(&mut self) {
        let Some(session) = self.session.take() else { return };
        // If another file has taken the old name, the log's index is now that file's, and would write wrong pages.
        let Some(vacant) = WriterLock::take(&self.lock.path).ok().filter(|name| name.created) else { return };
        if FileId::of_log(&vacant.path).is_ok_and(|log| log == session.log) {
            let _ = session.database.run("PRAGMA wal_checkpoint(TRUNCATE)", []);
        }
        drop(session);
    }

    fn admit(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.run.previous = match Recording::open(&self.lock.path) {
            Err(RecordingError::Empty) => None,
            recording => {
                let recording = recording?;
                if let Some(difference) = recording.subnet()?.difference_from(&SubnetId::of(snapshot)) {
                    return Err(RecordingError::OtherFabric(difference));
                }
                self.run.earlier_logbook = LogbookReader::default().read(&recording.database).unwrap_or_default();
                match Rebuilder::default().counters(&recording, recording.last) {
                    // The next frame is a full one and needs nothing from before it.
                    Err(RecordingError::Damaged(_)) => None,
                    last => Some(Look::of(&last?.observed)),
                }
            }
        };
        self.run.admitted = true;
        Ok(())
    }

    fn account_for_gap(&mut self, snapshot: &Snapshot, events: &mut Vec<Event>) {
        if let Some(previous) = self.run.previous.take_if(|_| snapshot.sweep_count > 0) {
            events.splice(..0, restart::gap_events(&previous, snapshot));
        }
    }
}

/// Leaves one plain file, which can be copied and read anywhere; or none, if nothing was recorded.
impl Drop for Writer {
    fn drop(&mut self) {
        if !self.lock.is_in_place() {
            self.leave_moved_file();
        } else if let Some(session) = self.session.take() {
            let _ = session.database.run("PRAGMA journal_mode = DELETE", []);
        }
    }
}

/// How many of the first events fit into `room` bytes. One always does, or it would never be stored.
fn count_fitting(events: &[Event], room: usize) -> usize {
    let mut used = 0;
    for (index, event) in events.iter().enumerate() {
        used += event_bytes(event);
        if used > room {
            return index.max(1);
        }
    }
    events.len()
}

fn event_bytes(event: &Event) -> usize {
    let fields = match &event.kind {
        EventKind::Trap(trap) => trap.fields.iter().map(|(label, value)| label.len() + value.len() + 8).sum(),
        _ => 0,
    };
    EVENT_OVERHEAD + 2 * event.text.len() + fields
}

impl Run {
    /// `None` if it has not changed, or is too large for a frame under a small limit.
    fn packed_logbook(&self, snapshot: &Snapshot, budget: Budget) -> Result<Option<Vec<u8>>> {
        if Arc::ptr_eq(&self.logbook, &snapshot.logbook) || self.logbook == snapshot.logbook {
            return Ok(None);
        }
        let mut logbook = Logbook::clone(&snapshot.logbook);
        logbook.merge(&self.earlier_logbook);
        logbook.expire(snapshot.taken.wall, YEAR, snapshot.all_findings());
        let packed = logbook::pack(&logbook)?;
        Ok(if packed.len() as u64 <= budget.largest_frame() { Some(packed) } else { None })
    }
}

impl Session {
    fn open(lock: &WriterLock, budget: Budget) -> Result<Self> {
        let database = database::open_to_write(lock)?;
        let last = database.row("SELECT id, time_ms FROM frames ORDER BY id DESC LIMIT 1", [])?;
        let (last_frame, last_time_ms) = last.unwrap_or((0, i64::MIN));
        let mut totals = Totals::at(&database, last_frame)?;
        totals.gaps += 1;
        let retention = Retention::new(&database, budget)?;
        Ok(Self {
            database,
            log: FileId::of_log(&lock.path)?,
            retention,
            last_frame,
            last_time_ms,
            totals,
            chain: None,
        })
    }

    fn append(
        &mut self,
        run: &mut Run,
        budget: Budget,
        snapshot: &Snapshot,
        events: &[Event],
        diagnosis: Option<Vec<u8>>,
    ) -> Result<()> {
        let (frame, now) = (self.last_frame + 1, snapshot.taken.moment);
        let unstored = snapshot.sweep_count.saturating_sub(run.sweep_count) as usize;
        let sweeps = snapshot.history.sweeps();
        let rises = StoredRises::of(sweeps.clone().skip(sweeps.len().saturating_sub(unstored)));
        let is_sweep = rises.is_some();
        let numbering = snapshot.topology.numbering();
        let epoch = run.epoch.filter(|epoch| epoch.0 == numbering);

        let continued = self.chain.take().filter(|chain| epoch.is_some() && !chain.is_complete(now, is_sweep, budget));
        let is_full = continued.is_none();
        let chain = self.chain.insert(continued.unwrap_or_else(|| Chain { began: now, ..Chain::default() }));
        let changes = chain.state.update(&snapshot.topology, &snapshot.readings);
        let overview = serde_json::to_vec(&Overview::of(snapshot)).map_err(RecordingError::damaged)?;
        let packed_changes = pack(&changes)?;
        let packed_overview = compress(&overview, &chain.overview)?;
        let parts = chain.parts.changes(PARTS, snapshot)?;
        let packed_rises = rises.as_ref().map(pack).transpose()?;
        let traffic = (is_sweep || is_full).then(|| chain.encode_traffic(frame, snapshot, budget)).transpose()?;

        let blob_bytes =
            packed_changes.len() + packed_overview.len() + parts.bytes() + packed_rises.as_ref().map_or(0, Vec::len);
        let traffic_bytes = traffic.as_ref().map_or(0, |encoded| encoded.traffic.len() + encoded.rates.len());
        budget.check_frame((blob_bytes + traffic_bytes) as u64)?;
        let row_bytes = events.iter().map(event_bytes).sum::<usize>() + EVENT_OVERHEAD;
        // At most: the rows of findings and nodes are written only where they are new or have changed.
        let table_bytes = overview.len() + if changes.touch_nodes() { 100 * snapshot.topology.node_count() } else { 0 };
        chain.frames += 1;
        chain.exact_bytes += (row_bytes + if is_full { 0 } else { blob_bytes }) as u64;
        chain.unpacked_bytes += overview.len() + 100 * changes.count();
        chain.overview = overview;

        let clock_ms = snapshot.taken.wall.as_millisecond();
        self.last_time_ms = self.last_time_ms.max(clock_ms);
        self.totals.count(rises.map_or(0, |rises| rises.errors()), events, run.sweep_count == 0);
        let epoch = epoch.unwrap_or((numbering, frame));
        let Totals { gaps, errors, by_severity: [infos, warnings, criticals] } = self.totals;

        let database = &self.database.unchecked_transaction()?;
        if !run.begun {
            run.findings = Arc::new(rows::carry_findings_over(database, frame, snapshot)?);
        }
        let logbook = run.packed_logbook(snapshot, budget)?;
        let blob_bytes = blob_bytes + logbook.as_ref().map_or(0, Vec::len);
        let bytes = blob_bytes + traffic_bytes + row_bytes + table_bytes + diagnosis.as_ref().map_or(0, Vec::len);
        self.retention.make_room(database, bytes as u64, is_full.then_some(frame))?;
        database.run(
            "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                frame,
                self.last_time_ms,
                epoch.1,
                is_full,
                is_sweep,
                gaps,
                errors,
                infos,
                warnings,
                criticals,
                packed_rises,
                packed_overview,
                packed_changes,
            ],
        )?;
        if let Some(EncodedTraffic { level, base, traffic, rates }) = traffic {
            database.run("INSERT INTO traffic VALUES (?, ?, ?, ?)", params![frame, level as u8, base, traffic])?;
            database.run("INSERT INTO rates VALUES (?, ?)", params![frame, rates])?;
            self.retention.count(level, traffic.len(), rates.len());
        }
        if clock_ms < self.last_time_ms {
            database.run("INSERT INTO clock_behind VALUES (?, ?)", [frame, clock_ms])?;
        }
        parts.insert(database, frame)?;
        if let Some(diagnosis) = diagnosis {
            restart::store_diagnosis(database, frame, &diagnosis)?;
        }
        if let Some(logbook) = logbook {
            logbook::store(database, frame, &logbook)?;
        }
        events.iter().try_for_each(|event| rows::insert_event(database, frame, event))?;
        rows::update_findings(database, frame, &run.findings, snapshot, is_full)?;
        if changes.touch_nodes() {
            rows::update_nodes(database, snapshot)?;
        }
        database.run("COMMIT", [])?;

        self.last_frame = frame;
        run.begun = true;
        run.sweep_count = snapshot.sweep_count;
        run.epoch = Some(epoch);
        run.findings = snapshot.findings.clone();
        run.logbook = snapshot.logbook.clone();
        if is_sweep {
            // So that the file alone holds every sweep, unless a reader is in the way. The frame is safe in the log.
            let _ = self.database.run("PRAGMA wal_checkpoint(PASSIVE)", []);
        }
        Ok(())
    }
}

impl Chain {
    /// Whether the next frame should be a full one. For time alone, that waits for a sweep.
    fn is_complete(&self, now: Moment, is_sweep: bool, budget: Budget) -> bool {
        is_sweep && now.since(self.began) >= FULL_EVERY
            || self.frames >= FRAMES_PER_FULL
            || self.unpacked_bytes >= UNPACKED_BYTES_PER_FULL
            || self.exact_bytes >= budget.step()
    }

    fn encode_traffic(&mut self, frame: i64, snapshot: &Snapshot, budget: Budget) -> Result<EncodedTraffic> {
        let (traffic, rates, now) = (Traffic::of(snapshot), Rates::of(snapshot), snapshot.taken.moment);
        let minute_is_over = now.since(self.minute_began) >= MINUTE
            || self.minute_sweeps >= SWEEPS_PER_MINUTE_LEVEL
            || self.minute_bytes >= budget.step();
        let (level, base, predictor) = match self.frames {
            0 => (Level::Full, None, None),
            _ if minute_is_over => (Level::Minute, Some(&self.full_traffic), None),
            _ => (Level::Sweep, Some(&self.last_traffic), Some(&rates)),
        };
        let encoded = EncodedTraffic {
            level,
            base: base.map(|base| base.0),
            traffic: traffic.encode(base.map_or(&Traffic::default(), |base| &base.1), predictor)?,
            rates: rates.encode()?,
        };
        if level != Level::Sweep {
            self.minute_began = now;
            self.minute_sweeps = 0;
            self.minute_bytes = 0;
        }
        self.minute_sweeps += 1;
        self.minute_bytes += (encoded.traffic.len() + encoded.rates.len()) as u64;
        if level == Level::Full {
            self.full_traffic = (frame, traffic.clone());
        }
        self.last_traffic = (frame, traffic);
        Ok(encoded)
    }
}
