//! Follows an hfi1 trace into the Transport pane, and its NAKs into the feed.

use std::{
    collections::BTreeMap,
    mem,
    path::Path,
    sync::{Arc, mpsc},
    time::Duration,
};

use super::follow::Follower;
use crate::{
    background::Worker,
    fabric::{
        Event, EventKind, Moment, Now, Severity,
        adapters::{AckTally, Trace},
    },
    formats::{
        FileError,
        hfi1_trace::{self, Line},
    },
    health::Snapshot,
    transport::Clock,
    wire::{
        aeth::{Response, Syndrome},
        rdma_packet::{Endpoint, Packet},
    },
    workers::{Input, Warnings},
};

const REPORT_EVERY: Duration = Duration::from_millis(500);
const IDLE_PAUSE: Duration = Duration::from_millis(50);
const FLOWS_COUNTED: usize = 20_000;
const FLOWS_SHOWN: usize = 100;
/// In one report. NAKs between further hosts are folded by their syndrome alone.
const PAIRS_NAMED: usize = 8;

/// NAKs since the last report, by syndrome and by source and destination.
type Naks = BTreeMap<(Syndrome, Option<[Endpoint; 2]>), u64>;

/// A trace can run at millions of lines a second, so it is read on a thread of its own,
/// which ends soon after this is dropped.
pub struct TraceFollower {
    reports: mpsc::Receiver<(Trace, Naks)>,
    reader: Worker<TraceReader>,
    warnings: Warnings,
}

struct TraceReader {
    follower: Follower,
    tally: AckTally,
    naks: Naks,
    reports: mpsc::SyncSender<(Trace, Naks)>,
    next_report: Moment,
    clock: Clock,
}

impl TraceFollower {
    pub fn open(path: &Path, clock: &Clock, warnings: Warnings) -> Result<Self, FileError> {
        let (sender, reports) = mpsc::sync_channel(1);
        let reader = TraceReader {
            follower: Follower::from_end(path).map_err(|cause| FileError::unreadable(path, cause))?,
            tally: AckTally::new(FLOWS_COUNTED),
            naks: Naks::new(),
            reports: sender,
            next_report: Moment::START,
            clock: clock.clone(),
        };
        Ok(Self { reports, reader: Worker::with_chore(reader, clock, TraceReader::read), warnings })
    }
}

impl Input for TraceFollower {
    fn add_to(&mut self, snapshot: &mut Snapshot, events: &mut Vec<Event>) -> bool {
        let now = snapshot.taken;
        self.reader.keep_up();
        let Ok((trace, naks)) = self.reports.try_recv() else { return false };
        if snapshot.adapters.trace.as_ref() == Some(&trace) {
            return false;
        }
        let was_readable = snapshot.adapters.trace.as_ref().is_none_or(|earlier| earlier.fault.is_none());
        if was_readable && let Some(fault) = &trace.fault {
            self.warnings.warn(format!("cannot read the trace {}: {fault}", trace.path));
        }
        events.extend(naks.into_iter().map(|((syndrome, ends), count)| Event { count, ..nak(now, syndrome, ends) }));
        Arc::make_mut(&mut snapshot.adapters).trace = Some(trace);
        true
    }
}

/// The text leaves out the QP and the sequence numbers, so that the feed folds repeats.
fn nak(now: Now, syndrome: Syndrome, ends: Option<[Endpoint; 2]>) -> Event {
    let response = syndrome.decode();
    let between = ends.map_or("between other hosts".into(), |[from, to]| format!("from {from} to {to}"));
    let text = format!("{} {:#04x} ({}) {between}", response.class(), syndrome.0, response.detail());
    let severity = if matches!(response, Response::Nak(_)) { Severity::Warning } else { Severity::Info };
    Event::new(now.wall, severity, EventKind::Nak { syndrome: syndrome.0 }, None, text)
}

impl TraceReader {
    fn read(&mut self) -> Duration {
        let outcome = self.follower.lines(|line| count(hfi1_trace::parse_split(line), &mut self.tally, &mut self.naks));
        if self.clock.moment() >= self.next_report {
            let trace = Trace {
                path: self.follower.path().display().to_string().into(),
                totals: self.tally.totals,
                flows: self.tally.worst_first().into_iter().take(FLOWS_SHOWN).collect(),
                skipped: self.tally.skipped,
                lost: self.tally.lost,
                fault: outcome.as_ref().err().map(|error| error.to_string().into()),
            };
            let sent = self.reports.try_send((trace, mem::take(&mut self.naks)));
            if let Err(mpsc::TrySendError::Full((_, unsent))) = sent {
                self.naks = unsent;
            }
            self.next_report = self.clock.moment() + REPORT_EVERY;
        }
        if outcome.is_ok() && self.follower.is_behind() { Duration::ZERO } else { IDLE_PAUSE }
    }
}

fn count(line: Line, tally: &mut AckTally, naks: &mut Naks) {
    let packet = match line {
        Line::Packet(packet) => packet,
        Line::Lost(events) => return tally.add_lost(events),
        Line::Blank => return,
    };
    tally.add(packet);
    if let Packet::Acknowledgement(found) = packet
        && matches!(found.aeth.syndrome.decode(), Response::Nak(_) | Response::RnrNak { .. })
    {
        let named = (found.aeth.syndrome, Some([found.flow.source, found.flow.destination]));
        let key = if naks.len() < PAIRS_NAMED || naks.contains_key(&named) { named } else { (named.0, None) };
        *naks.entry(key).or_default() += 1;
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::fabric::Feed;

    fn line(source: usize, syndrome: u8) -> String {
        format!("dlid:0x0002 slid:{source:#06x} op:0x11 qpn:0x000012 aeth syn:{syndrome:#04x} msn:0x00000005\n")
    }

    #[test]
    fn new_naks_reach_the_pane_and_fold_in_the_feed() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(line(1, 0x62).as_bytes()).unwrap();
        let mut sidecar =
            TraceFollower::open(file.path(), &Clock::starting_at(Default::default()), Warnings::default()).unwrap();
        file.write_all((line(1, 0x60).repeat(1000) + "noise\n" + &line(1, 0x1f)).as_bytes()).unwrap();

        let (mut snapshot, mut events) = (Snapshot::default(), Vec::new());
        assert!(sidecar.add_to(&mut snapshot, &mut events));
        let trace = snapshot.adapters.trace.as_ref().unwrap();
        assert_eq!((trace.totals.nak(), trace.skipped, trace.flows.len()), (1000, 1, 1));
        let mut feed = Feed::default();
        events.into_iter().for_each(|event| feed.push(event));
        let rows: Vec<_> = feed.entries().map(|row| (row.event.text.as_str(), row.event.count)).collect();
        assert_eq!(rows, [("NAK 0x60 (PSN sequence error) from LID 1 to LID 2", 1000)]);
    }

    #[test]
    fn a_storm_from_many_hosts_is_bounded_and_loses_no_count() {
        let (mut tally, mut naks) = (AckTally::new(FLOWS_COUNTED), Naks::new());
        (0..500).for_each(|source| count(hfi1_trace::parse(&line(source, 0x60)), &mut tally, &mut naks));
        assert_eq!((naks.len(), naks.values().sum::<u64>()), (PAIRS_NAMED + 1, 500));
    }
}
