//! From notices to events: one event for each, however it came, and few in a storm.

mod describe;
mod echoes;

use std::{collections::BTreeMap, time::Duration};

pub use echoes::Channel;
use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::{
    context::Context,
    survey::{Depth, Survey},
};
use crate::{
    fabric::{Event, EventKind, Moment, PortId, ReadStatus, Severity, Subject, Via},
    wire::{
        Counter,
        notice::{Details, Notice},
        trap::TrapNumber,
    },
};

/// The first of its kind is told at once; its repeats are counted and told this often.
const FOLD_PERIOD: Duration = Duration::from_secs(1);
/// Different notices in one such period, beyond which they are only counted: more than a row of racks raises.
const MOST_DISTINCT: usize = 2048;

struct Fold {
    until: Moment,
    repeats: u64,
    via: Via,
}

#[derive(Default)]
pub struct Notices {
    pub counts: BTreeMap<Option<TrapNumber>, u64>,
    pub dropped: u64,
    told_dropped: (u64, Moment),
    folds: FxHashMap<Notice, Fold>,
    echoes: echoes::Echoes,
    /// How much of our own increases the performance manager's log has matched so far.
    matched: FxHashMap<(PortId, Counter), u64>,
    /// Its increases that wait for our own next reading of their port.
    held: Vec<(Moment, Subject, Counter, u64)>,
}

impl Notices {
    /// `logged` is the time that the SM's log gives.
    pub fn receive(
        &mut self,
        cx: &mut Context,
        survey: &mut Survey,
        notice: Notice,
        channel: Channel,
        logged: Option<Timestamp>,
    ) {
        if cx.settings.sm_log && !self.echoes.is_new(cx.now, &notice, channel, logged) {
            return;
        }
        // A forged stream of trap numbers must not grow the table without end.
        if self.counts.len() < 256 || self.counts.contains_key(&notice.trap()) {
            *self.counts.entry(notice.trap()).or_default() += 1;
        }
        look_where_it_points(cx, survey, &notice);
        let via = if channel == Channel::Report { Via::Sa } else { Via::SmLog };
        if let Some(fold) = self.folds.get_mut(&notice) {
            fold.repeats += 1;
        } else if self.folds.len() < MOST_DISTINCT {
            self.folds.insert(notice, Fold { until: cx.moment() + FOLD_PERIOD, repeats: 0, via });
            cx.events.push(describe::event(&cx.topology, &notice, via, cx.now.wall));
        } else {
            self.dropped += 1;
        }
    }

    pub fn receive_errors(&mut self, cx: &mut Context, subject: Subject, counter: Counter, delta: u64) {
        if self.held.len() < MOST_DISTINCT {
            self.held.push((cx.moment(), subject, counter, delta));
        } else {
            self.match_errors(cx, subject, counter, delta);
        }
    }

    /// An increase from the performance manager's log is an event only as far as we have not seen it ourselves.
    fn match_errors(&mut self, cx: &mut Context, subject: Subject, counter: Counter, delta: u64) {
        let port = subject.port_id().and_then(|id| cx.topology.port_index(id));
        let mut unseen = delta;
        if let Some(port) = port.filter(|&port| cx.readings[port].risen.get(counter) > 0) {
            let matched = self.matched.entry((cx.topology.id(port), counter)).or_default();
            let seen = delta.min(cx.readings[port].risen.get(counter).saturating_sub(*matched));
            (*matched, unseen) = (*matched + seen, delta - seen);
        }
        if unseen > 0 && cx.settings.log_errors {
            let subject = port.map_or(subject, |port| Subject::port(&cx.topology, port));
            cx.events.push(Event::errors(cx.now.wall, subject, counter, unseen));
        }
    }

    pub fn forget_unknown_ports(&mut self, cx: &Context) {
        self.matched.retain(|(port, _), _| cx.topology.port_index(*port).is_some());
    }

    pub fn tick(&mut self, cx: &mut Context) {
        let now = cx.moment();
        let is_due = |(since, subject, ..): &mut (Moment, Subject, Counter, u64)| {
            let reading = subject.port_id().and_then(|id| cx.topology.port_index(id)).map(|port| &cx.readings[port]);
            reading.is_none_or(|reading| reading.status != ReadStatus::Ok || reading.at > *since)
        };
        for (_, subject, counter, delta) in self.held.extract_if(.., is_due).collect::<Vec<_>>() {
            self.match_errors(cx, subject, counter, delta);
        }
        self.folds.retain(|notice, fold| {
            if now < fold.until {
                return true;
            }
            let count = std::mem::take(&mut fold.repeats);
            if count > 0 {
                fold.until = now + FOLD_PERIOD;
                cx.events.push(Event { count, ..describe::event(&cx.topology, notice, fold.via, cx.now.wall) });
            }
            count > 0
        });
        let (told, at) = self.told_dropped;
        if self.dropped > told && now.since(at) >= FOLD_PERIOD {
            self.told_dropped = (self.dropped, now);
            let text = "A storm of notices: some were counted but not kept";
            cx.events.push(Event {
                count: self.dropped - told,
                ..Event::new(cx.now.wall, Severity::Warning, EventKind::Monitor, None, text)
            });
        }
    }
}

fn look_where_it_points(cx: &Context, survey: &mut Survey, notice: &Notice) {
    let Some(port) = describe::subject_port(&cx.topology, notice) else { return };
    match (notice.trap().map(|trap| trap.0), notice.details) {
        (Some(128), _) => survey.look_now(cx, cx.topology.addressed_port(port), Depth::Cabling),
        // The way to a port that has gone often ends in a timeout.
        (Some(65), _) if cx.topology[port].is_up() => survey.look_soon(cx, port),
        (Some(144 | 145), _) | (Some(64), Details::PortGid(_)) => survey.look_now(cx, port, Depth::Full),
        _ => {}
    }
}
