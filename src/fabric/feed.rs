//! The bounded record of events that the Events pane shows.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};

use super::{Event, EventKind};
use crate::wire::{Guid, PortNumber};

/// One row: an event and its repeats.
#[derive(Clone, Debug, PartialEq)]
pub struct FeedEntry {
    /// Stays with the row while repeats fold into it.
    pub id: u64,
    pub first: Timestamp,
    /// The latest repeat, with the count, and any increase, of them all.
    pub event: Event,
}

/// What `ROWS_PER_EMITTER` counts by: an event's node or port, or failing that its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Emitter {
    Subject(Guid, Option<PortNumber>),
    Kind(&'static str),
}

#[derive(Clone, Debug, Default)]
pub struct Feed {
    /// By the serial number of each row's latest event.
    rows: BTreeMap<u64, Arc<FeedEntry>>,
    by_emitter: BTreeSet<(Emitter, u64)>,
    pushed: u64,
    /// Events lost in a storm before they reached the feed.
    pub dropped: u64,
    /// Rows pushed out by newer ones.
    pub expired: u64,
}

impl Feed {
    pub const ROWS: usize = 5000;
    /// So that one noisy port cannot push everything else out.
    pub const ROWS_PER_EMITTER: usize = 100;
    /// A repeat after a longer silence is news, and gets a row of its own.
    const FOLD_WITHIN: SignedDuration = SignedDuration::from_mins(5);

    /// Oldest first, by the time of each row's latest event.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Arc<FeedEntry>> + ExactSizeIterator + Clone {
        self.rows.values()
    }

    /// How many events have entered, which changes whenever a row does.
    pub fn pushed(&self) -> u64 {
        self.pushed
    }

    pub fn push(&mut self, event: Event) {
        self.pushed += 1;
        let emitter = emitter(&event);
        let is_alike = |serial: &u64| are_alike(&self.rows[serial].event, &event);
        let recent = |serial: &u64| event.time.duration_since(self.rows[serial].event.time).abs() <= Self::FOLD_WITHIN;
        let repeated = self.serials_of(emitter).rev().find(is_alike).filter(recent);
        let entry = match repeated.and_then(|serial| self.remove(serial)) {
            Some(earlier) => FeedEntry { id: earlier.id, first: earlier.first, event: fold(&earlier.event, event) },
            None => FeedEntry { id: self.pushed, first: event.time, event },
        };
        self.rows.insert(self.pushed, Arc::new(entry));
        self.by_emitter.insert((emitter, self.pushed));
        let expired = match self.serials_of(emitter).rev().nth(Self::ROWS_PER_EMITTER) {
            None if self.rows.len() > Self::ROWS => self.rows.keys().next().copied(),
            oldest_of_emitter => oldest_of_emitter,
        };
        if let Some(oldest) = expired {
            self.remove(oldest);
            self.expired += 1;
        }
    }

    fn serials_of(&self, emitter: Emitter) -> impl DoubleEndedIterator<Item = u64> {
        self.by_emitter.range((emitter, 0)..=(emitter, u64::MAX)).map(|&(_, serial)| serial)
    }

    fn remove(&mut self, serial: u64) -> Option<Arc<FeedEntry>> {
        let entry = self.rows.remove(&serial)?;
        self.by_emitter.remove(&(emitter(&entry.event), serial));
        Some(entry)
    }
}

fn emitter(event: &Event) -> Emitter {
    event
        .subject
        .as_ref()
        .map_or(Emitter::Kind(event.kind.name()), |subject| Emitter::Subject(subject.guid, subject.port))
}

/// Of two events with one emitter.
fn are_alike(a: &Event, b: &Event) -> bool {
    match (&a.kind, &b.kind) {
        (EventKind::Errors { counter: a, .. }, EventKind::Errors { counter: b, .. }) => a == b,
        _ => a.text == b.text,
    }
}

fn fold(earlier: &Event, later: Event) -> Event {
    let count = earlier.count.saturating_add(later.count);
    match (&earlier.kind, &later.kind, &later.subject) {
        (EventKind::Errors { delta: before, .. }, &EventKind::Errors { counter, delta }, Some(subject)) => {
            Event { count, ..Event::errors(later.time, subject.clone(), counter, before.saturating_add(delta)) }
        }
        _ => Event { count, ..later },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fabric::{Severity, Subject},
        wire::Counter,
    };

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn port(number: u64) -> Subject {
        Subject { guid: Guid(number), name: "leaf".into(), port: Some(PortNumber(2)) }
    }

    fn change(emitter: u64, text: String) -> Event {
        Event::new(at(0), Severity::Info, EventKind::Changed, Some(port(emitter)), text)
    }

    #[test]
    fn repeats_fold_with_their_count_times_and_sum() {
        let mut feed = Feed::default();
        for second in [10, 20, 30, 1000] {
            feed.push(Event::errors(at(second), port(1), Counter::SymbolErrorCounter, 7));
        }
        let rows: Vec<_> = feed.entries().map(|row| (row.first, row.event.time, row.event.count)).collect();
        assert_eq!(rows, [(at(10), at(30), 3), (at(1000), at(1000), 1)]);
        let text = &feed.entries().next().unwrap().event.text;
        assert_eq!(text.as_str(), "ERR 4C31: SymbolErrorCounter : 21 : node \"leaf\" (NodeGUID: 0x1) : port 2");
    }

    #[test]
    fn a_noisy_port_pushes_out_only_its_own_rows() {
        let mut feed = Feed::default();
        feed.push(change(1, "quiet".into()));
        (0..2 * Feed::ROWS).for_each(|n| feed.push(change(2, format!("noise {n}"))));
        assert_eq!(feed.entries().next().unwrap().event.text.as_str(), "quiet");
        assert_eq!(feed.entries().len(), 1 + Feed::ROWS_PER_EMITTER);
    }

    #[test]
    fn the_feed_and_its_index_are_bounded() {
        let mut feed = Feed::default();
        (0..2 * Feed::ROWS as u64).for_each(|n| feed.push(change(n, "x".into())));
        assert_eq!([feed.rows.len(), feed.by_emitter.len()], [Feed::ROWS; 2]);
        assert_eq!(feed.expired, Feed::ROWS as u64);
    }
}
