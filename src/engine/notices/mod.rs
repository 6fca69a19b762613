//! From notices to events: one event for each, however it came, and few in a storm.

mod describe;
mod echoes;

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

pub use echoes::Channel;
use jiff::Timestamp;
use rustc_hash::FxHashMap;

use crate::{
    fabric::{
        Event, EventKind, Moment, Now, PortId, PortIndex, ReadStatus, Readings, Severity, Subject, Topology, Via,
    },
    wire::{
        Counter,
        notice::{Details, Notice},
        trap::TrapNumber,
    },
};

/// The first of its kind is told at once; its repeats are counted and told this often.
const REPEAT_PERIOD: Duration = Duration::from_secs(1);
/// Different notices in one such period, beyond which they are only counted: more than a row of racks raises.
const MOST_DISTINCT: usize = 2048;
/// A forged stream of trap numbers must not grow the table of counts without end.
const MOST_TRAP_NUMBERS: usize = 256;

pub enum Output {
    Event(Event),
    /// A link of the switch with this port 0 has changed; the trap does not say which.
    LinkChanged(PortIndex),
    PortChanged(PortIndex),
    /// The SM no longer finds this port, though we think that it is up.
    PortLeft(PortIndex),
}

#[derive(Default)]
pub struct Notices {
    counts: BTreeMap<Option<TrapNumber>, u64>,
    dropped: u64,
    dropped_and_told: u64,
    next_storm_warning: Moment,
    repeats: FxHashMap<Notice, Repeats>,
    /// Only where notices also come from the SM's log.
    echoes: Option<echoes::Echoes>,
    /// How much of our own increases the performance manager's log has matched so far.
    matched: FxHashMap<(PortId, Counter), u64>,
    /// Its increases that wait for our own next reading of their port.
    held: Vec<LoggedErrors>,
    outputs: VecDeque<Output>,
}

struct Repeats {
    until: Moment,
    count: u64,
    via: Via,
}

/// An increase that the SM's performance manager wrote to its log.
pub struct LoggedErrors {
    pub received: Moment,
    pub subject: Subject,
    pub counter: Counter,
    pub delta: u64,
}

impl Notices {
    pub fn next_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// By trap number; `None` counts the vendor notices.
    pub fn counts(&self) -> &BTreeMap<Option<TrapNumber>, u64> {
        &self.counts
    }

    /// How many a storm left no room for.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// From now on a notice can come twice.
    pub fn expect_logged(&mut self) {
        self.echoes.get_or_insert_default();
    }

    /// `logged` is the time that the SM's log gives.
    pub fn receive(
        &mut self,
        now: Now,
        topology: &Topology,
        notice: Notice,
        channel: Channel,
        logged: Option<Timestamp>,
    ) {
        if self.echoes.as_mut().is_some_and(|echoes| !echoes.is_new(now, &notice, channel, logged)) {
            return;
        }
        if self.counts.len() < MOST_TRAP_NUMBERS || self.counts.contains_key(&notice.trap()) {
            *self.counts.entry(notice.trap()).or_default() += 1;
        }
        self.outputs.extend(change_behind(topology, &notice));
        let via = if channel == Channel::Report { Via::Sa } else { Via::SmLog };
        if let Some(repeats) = self.repeats.get_mut(&notice) {
            repeats.count += 1;
        } else if self.repeats.len() < MOST_DISTINCT {
            self.repeats.insert(notice, Repeats { until: now.moment + REPEAT_PERIOD, count: 0, via });
            self.outputs.push_back(Output::Event(describe::event(topology, &notice, via, now.wall)));
        } else {
            self.dropped += 1;
        }
    }

    pub fn receive_errors(&mut self, now: Now, topology: &Topology, readings: &Readings, errors: LoggedErrors) {
        if self.held.len() < MOST_DISTINCT {
            self.held.push(errors);
        } else {
            self.match_errors(now, topology, readings, errors);
        }
    }

    pub fn forget_unknown_ports(&mut self, topology: &Topology) {
        self.matched.retain(|(port, _), _| topology.port_index(*port).is_some());
    }

    pub fn tick(&mut self, now: Now, topology: &Topology, readings: &Readings) {
        let is_due = |errors: &mut LoggedErrors| {
            let reading = port_of(topology, &errors.subject).map(|port| &readings[port]);
            reading.is_none_or(|reading| reading.status != ReadStatus::Ok || reading.at > errors.received)
        };
        for errors in self.held.extract_if(.., is_due).collect::<Vec<_>>() {
            self.match_errors(now, topology, readings, errors);
        }
        self.repeats.retain(|_, repeats| now.moment < repeats.until || repeats.count > 0);
        for (notice, repeats) in self.repeats.iter_mut().filter(|(_, repeats)| now.moment >= repeats.until) {
            let event = describe::event(topology, notice, repeats.via, now.wall);
            self.outputs.push_back(Output::Event(Event { count: repeats.count, ..event }));
            repeats.count = 0;
            repeats.until = now.moment + REPEAT_PERIOD;
        }
        if self.dropped > self.dropped_and_told && now.moment >= self.next_storm_warning {
            let text = "A storm of notices: some were counted but not kept";
            let event = Event::new(now.wall, Severity::Warning, EventKind::Monitor, None, text);
            self.outputs.push_back(Output::Event(Event { count: self.dropped - self.dropped_and_told, ..event }));
            self.dropped_and_told = self.dropped;
            self.next_storm_warning = now.moment + REPEAT_PERIOD;
        }
    }

    /// An increase from the performance manager's log is an event only as far as we have not seen it ourselves.
    fn match_errors(&mut self, now: Now, topology: &Topology, readings: &Readings, errors: LoggedErrors) {
        let LoggedErrors { subject, counter, delta, .. } = errors;
        let port = port_of(topology, &subject);
        let mut unseen = delta;
        if let Some(port) = port.filter(|&port| readings[port].risen.get(counter) > 0) {
            let matched = self.matched.entry((topology.id(port), counter)).or_default();
            let seen = delta.min(readings[port].risen.get(counter).saturating_sub(*matched));
            *matched += seen;
            unseen -= seen;
        }
        if unseen > 0 {
            let subject = port.map_or(subject, |port| Subject::port(topology, port));
            self.outputs.push_back(Output::Event(Event::errors(now.wall, subject, counter, unseen)));
        }
    }
}

fn port_of(topology: &Topology, subject: &Subject) -> Option<PortIndex> {
    topology.port_index(subject.port_id()?)
}

fn change_behind(topology: &Topology, notice: &Notice) -> Option<Output> {
    let port = describe::subject_port(topology, notice)?;
    match (notice.trap()?.0, notice.details) {
        (128, _) => Some(Output::LinkChanged(topology.addressed_port(port))),
        (65, _) if topology[port].is_up() => Some(Output::PortLeft(port)),
        (144 | 145, _) | (64, Details::PortGid(_)) => Some(Output::PortChanged(port)),
        _ => None,
    }
}
