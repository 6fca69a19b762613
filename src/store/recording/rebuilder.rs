//! From frames back to a whole snapshot.

use std::{sync::Arc, time::Duration};

use rusqlite::Connection;

use super::{
    Frame, Recording, RecordingError, Result,
    logbook::LogbookReader,
    overview::Overview,
    packing::{decompress, unpack},
    parts::{PARTS, PartReader},
    queries::Queries,
    reader,
    retention::Level,
    rows,
    state::{State, StoredChanges, StoredRises},
    traffic::{Rates, Traffic},
};
use crate::{
    fabric::{
        Feed, History, Observation, Readings, SweepRecord, Topology,
        hosts::{HostRule, Hosts},
    },
    formats::topology::MAX_PORTS,
    health::{Snapshot, Timeline, Viewpoint},
};

/// How many events of each sort the feed is rebuilt from: enough to fill it, even if most fold.
const FEED_EVENTS: u32 = 4 * Feed::ROWS as u32;

/// Keeps what it built last, so that a step forward costs only the frames in between.
#[derive(Default)]
pub struct Rebuilder {
    rule: HostRule,
    exact: Option<Exact>,
    past: Option<Past>,
    /// Kept while it stays the same, so that the screen's caches stay good.
    topology: Topology,
    hosts: Arc<Hosts>,
    logbook: LogbookReader,
}

/// The part of a frame that is never thinned.
struct Exact {
    frame: Frame,
    state: State,
    overview: Vec<u8>,
    parts: PartReader,
}

/// What led up to a frame.
struct Past {
    frame: Frame,
    epoch: i64,
    history: History,
    feed: Arc<Feed>,
}

impl Rebuilder {
    pub fn new(rule: HostRule) -> Self {
        Self { rule, ..Self::default() }
    }

    pub fn snapshot(&mut self, recording: &Recording, frame: Frame) -> Result<Snapshot> {
        let database = &recording.database;
        let (mut snapshot, scope, events_dropped) = self.rebuild_exact(recording, frame)?;
        let slots = snapshot.topology.port_slots();
        let mut traffic = TrafficReader::new(database, frame)?;
        let epoch = traffic.epoch;

        let mut past = match self.past.take() {
            Some(past) if past.frame <= frame && past.epoch == epoch && recording.holds(past.frame)? => past,
            _ => Past { frame: Frame { id: 0, ..frame }, epoch, history: History::default(), feed: Arc::default() },
        };
        let sweeps = "SELECT id, rises FROM frames WHERE is_sweep AND id > ? AND id <= ? ORDER BY id DESC LIMIT ?";
        let range = [past.frame.id.max(epoch.saturating_sub(1)), frame.id, History::SWEEPS as i64];
        for (id, rises) in database.rows::<(i64, Vec<u8>)>(sweeps, range)?.into_iter().rev() {
            let loads = traffic.rates(id, &snapshot.readings)?.0.loads();
            past.history.push(SweepRecord { loads, ..unpack::<StoredRises>(&rises)?.restore(slots) });
        }
        for event in rows::events(database, past.frame.id, frame.id, FEED_EVENTS)? {
            Arc::make_mut(&mut past.feed).push(event);
        }
        if past.feed.dropped != events_dropped {
            Arc::make_mut(&mut past.feed).dropped = events_dropped;
        }
        past.frame = frame;
        snapshot.history = past.history.clone();
        snapshot.feed = past.feed.clone();
        self.past = Some(past);

        let traffic_step = traffic.restore(frame, &mut snapshot)?;
        snapshot.logbook = self.logbook.read(database)?;
        snapshot.viewpoint = Viewpoint::Past;
        snapshot.timeline = Some(Arc::new(Timeline { traffic_step, ..recording.timeline()? }));
        Ok(match scope.and_then(|hostlist| hostlist.parse().ok()) {
            Some(hostlist) => Snapshot { findings: snapshot.findings.clone(), ..snapshot.scoped(&hostlist) },
            None => snapshot,
        })
    }

    /// Without history and events, and so with less work.
    pub(super) fn counters(&mut self, recording: &Recording, frame: Frame) -> Result<Snapshot> {
        let (mut snapshot, ..) = self.rebuild_exact(recording, frame)?;
        TrafficReader::new(&recording.database, frame)?.restore(frame, &mut snapshot)?;
        Ok(snapshot)
    }

    fn rebuild_exact(&mut self, recording: &Recording, frame: Frame) -> Result<(Snapshot, Option<String>, u64)> {
        let database = &recording.database;
        let full = database.value("SELECT max(id) FROM frames WHERE is_full AND id <= ?", [frame.id])?;
        let full: i64 = full.ok_or_else(missing)?;
        let (mut exact, from) = match self.exact.take() {
            Some(exact) if (full..=frame.id).contains(&exact.frame.id) && recording.holds(exact.frame)? => {
                let from = exact.frame.id.saturating_add(1);
                (exact, from)
            }
            _ => (Exact { frame, state: State::default(), overview: Vec::new(), parts: PartReader::default() }, full),
        };
        let mut recabled = from == full;
        let frames = "SELECT overview, changes FROM frames WHERE id BETWEEN ? AND ? ORDER BY id";
        for (overview, changes) in database.rows::<(Vec<u8>, Vec<u8>)>(frames, [from, frame.id])? {
            let changes: StoredChanges = unpack(&changes)?;
            recabled |= changes.touch_topology();
            exact.state.apply(changes)?;
            exact.overview = decompress(&overview, &exact.overview)?;
        }
        exact.parts.read(database, from, frame.id)?;
        if recabled {
            let topology = exact.state.topology()?;
            if topology != self.topology {
                self.hosts = Arc::new(Hosts::new(&topology, &self.rule));
                self.topology = topology;
            }
        }
        let mut overview: Overview = serde_json::from_slice(&exact.overview).map_err(RecordingError::damaged)?;
        let (scope, events_dropped) = (overview.scope.take(), overview.events_dropped);
        let mut snapshot = overview.restore();
        snapshot.topology = self.topology.clone();
        snapshot.hosts = self.hosts.clone();
        snapshot.readings = exact.state.readings();
        exact.parts.restore(PARTS, &mut snapshot)?;
        self.exact = Some(Exact { frame, ..exact });
        Ok((snapshot, scope, events_dropped))
    }
}

fn missing() -> RecordingError {
    RecordingError::damaged("a frame is missing")
}

/// The traffic of the frames of one epoch.
struct TrafficReader<'a> {
    database: &'a Connection,
    epoch: i64,
    /// The last of each that was decoded; neighbouring frames mostly share them.
    full: Option<(i64, Traffic)>,
    average: Option<(Frame, Arc<Rates>)>,
}

impl<'a> TrafficReader<'a> {
    fn new(database: &'a Connection, frame: Frame) -> Result<Self> {
        let epoch = database.value("SELECT epoch FROM frames WHERE id = ?", [frame.id])?.unwrap_or_default();
        Ok(Self { database, epoch, full: None, average: None })
    }

    /// Fills in the snapshot of `frame`. Where traffic was thinned, it gives the span that rates are averaged over.
    fn restore(&mut self, frame: Frame, snapshot: &mut Observation) -> Result<Option<Duration>> {
        let with_traffic = "SELECT id FROM frames WHERE id <= ? AND (is_sweep OR is_full) ORDER BY id DESC LIMIT 1";
        let with_traffic = self.database.value(with_traffic, [frame.id])?.ok_or_else(missing)?;
        let (rates, step) = self.rates(with_traffic, &snapshot.readings)?;
        let kept = self.kept_until(with_traffic)?.ok_or_else(missing)?;
        self.totals(kept.id)?.restore(&rates, &mut snapshot.readings, snapshot.topology.port_slots());
        Ok(step)
    }

    fn kept(&self, nearest: &str, frame: i64) -> Result<Option<Frame>> {
        reader::frame(self.database, &format!("WHERE id = ({nearest}) AND epoch = ?"), [frame, self.epoch])
    }

    fn kept_until(&self, frame: i64) -> Result<Option<Frame>> {
        self.kept("SELECT max(frame) FROM traffic WHERE frame <= ?", frame)
    }

    fn exact_rates(&self, frame: i64) -> Result<Option<Rates>> {
        let blob: Option<Vec<u8>> = self.database.value("SELECT data FROM rates WHERE frame = ?", [frame])?;
        blob.map(|blob| Rates::decode(&blob)).transpose()
    }

    /// Where they were thinned: the average between the kept frames on either side, and the time between those.
    fn rates(&mut self, frame: i64, readings: &Readings) -> Result<(Arc<Rates>, Option<Duration>)> {
        if let Some(rates) = self.exact_rates(frame)? {
            return Ok((Arc::new(rates), None));
        }
        let earlier = self.kept_until(frame)?.ok_or_else(missing)?;
        let until = |later: Frame| Some(later.time.duration_since(earlier.time).unsigned_abs());
        let Some(later) = self.kept("SELECT min(frame) FROM traffic WHERE frame > ?", frame)? else {
            // The run ended before the next frame that would have been kept.
            let end = reader::frame(self.database, "WHERE id = ?", [frame])?;
            return Ok((Arc::default(), end.and_then(until)));
        };
        let rates = match self.average.take() {
            Some((start, rates)) if start == earlier => rates,
            _ => {
                let mut rates = Rates::between(&self.totals(earlier.id)?, &self.totals(later.id)?);
                rates.forget_unmeasured(readings);
                Arc::new(rates)
            }
        };
        self.average = Some((earlier, rates.clone()));
        Ok((rates, until(later)))
    }

    fn totals(&mut self, frame: i64) -> Result<Traffic> {
        let (mut chain, mut next, mut traffic) = (Vec::new(), Some(frame), Traffic::default());
        while let Some(frame) = next {
            if let Some((_, full)) = self.full.as_ref().filter(|full| full.0 == frame) {
                traffic = full.clone();
                break;
            }
            let row = self.database.row("SELECT level, base, data FROM traffic WHERE frame = ?", [frame])?;
            let (level, base, data): (u8, Option<i64>, Vec<u8>) = row.ok_or_else(missing)?;
            if base >= Some(frame) {
                return Err(missing());
            }
            chain.push((frame, level, data));
            next = base;
        }
        for (frame, level, data) in chain.into_iter().rev() {
            let predictor = (level == Level::Sweep as u8).then(|| self.exact_rates(frame)?.ok_or_else(missing));
            // It may have more ports than the frame shown, if it is from a later one.
            traffic.advance(&data, predictor.transpose()?.as_ref(), MAX_PORTS)?;
            if level == Level::Full as u8 {
                self.full = Some((frame, traffic.clone()));
            }
        }
        Ok(traffic)
    }
}
