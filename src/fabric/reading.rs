//! What is known of each port's counters.

use std::{ops, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Chunked, Moment, PortIndex};
use crate::wire::{Counter, CounterSet, counter::OCTETS_PER_WORD, link::BytesPerSecond, pma::PmaCapabilities};

/// PortXmitWait and the traffic counters, which move on every port in use.
const BUSY: ops::Range<usize> = Counter::PortXmitWait as usize..Counter::PortMulticastRcvPkts as usize + 1;
const BUSY_COUNT: usize = BUSY.end - BUSY.start;
const RARE_COUNT: usize = Counter::COUNT - BUSY_COUNT;

/// A number for each counter. Those that are 0 on most ports take no room until one is not.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    busy: [u64; BUSY_COUNT],
    rare: Option<Arc<[u64; RARE_COUNT]>>,
}

impl Counts {
    fn rare_slot(counter: Counter) -> Option<usize> {
        let row = counter as usize;
        (!BUSY.contains(&row)).then(|| if row < BUSY.start { row } else { row - BUSY_COUNT })
    }

    pub fn get(&self, counter: Counter) -> u64 {
        match Self::rare_slot(counter) {
            Some(slot) => self.rare.as_ref().map_or(0, |rare| rare[slot]),
            None => self.busy[counter as usize - BUSY.start],
        }
    }

    pub fn set(&mut self, counter: Counter, value: u64) {
        match Self::rare_slot(counter) {
            None => self.busy[counter as usize - BUSY.start] = value,
            Some(_) if self.get(counter) == value => {}
            Some(slot) => {
                Arc::make_mut(self.rare.get_or_insert_with(|| Arc::new([0; RARE_COUNT])))[slot] = value;
                self.rare.take_if(|rare| rare.iter().all(|&value| value == 0));
            }
        }
    }

    pub fn add(&mut self, counter: Counter, more: u64) {
        self.set(counter, self.get(counter).saturating_add(more));
    }

    /// False if everything but PortXmitWait and traffic is 0: a quick way to skip clean ports.
    pub fn has_rare(&self) -> bool {
        self.rare.is_some()
    }
}

/// How the latest attempt to read a port went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReadStatus {
    Ok,
    Unanswered,
    /// It has no LID, or no route leads to it.
    Unrouted,
    /// Not asked: not yet, outside the scope, or gone from the fabric.
    #[default]
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Known(u64),
    /// At least this; its rate is unknown.
    Saturated(u64),
    /// What it was when the port last answered.
    Stale(u64),
    Unsupported,
    Unanswered,
    /// The port answers, but this counter was not asked for: details and FEC are read on demand.
    Unread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Transmit,
    Receive,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Transmit, Self::Receive];

    pub const fn data(self) -> Counter {
        [Counter::PortXmitData, Counter::PortRcvData][self as usize]
    }

    pub const fn packets(self) -> Counter {
        [Counter::PortXmitPkts, Counter::PortRcvPkts][self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub status: ReadStatus,
    /// When the port last answered; meaningless while `known` is empty.
    pub at: Moment,
    pub agent: PmaCapabilities,
    /// The counters that have a value in `totals`.
    pub known: CounterSet,
    pub saturated: CounterSet,
    pub unsupported: CounterSet,
    /// Counters whose 64-bit copy is absurd and was left out.
    pub implausible: CounterSet,
    /// Raw values; of a counter kept in two widths, the larger.
    pub totals: Counts,
    /// Increases since the run began, or since the baseline. They never fall, not even at a reset.
    pub risen: Counts,
    /// The 32-bit PortXmitData, which tells a restart from a reset of the wide counters. It is not stored.
    pub narrow_sent: Option<u32>,
    rates: [Option<f32>; Self::RATED.len()],
}

impl Reading {
    /// The counters that have a rate. An error counter's comes from [`super::History`].
    pub const RATED: [Counter; 5] = [
        Counter::PortXmitWait,
        Counter::PortXmitData,
        Counter::PortRcvData,
        Counter::PortXmitPkts,
        Counter::PortRcvPkts,
    ];

    pub fn value(&self, counter: Counter) -> Value {
        let total = self.totals.get(counter);
        match (self.known.contains(counter), self.status == ReadStatus::Ok) {
            (true, true) if self.saturated.contains(counter) => Value::Saturated(total),
            (true, true) => Value::Known(total),
            (true, false) => Value::Stale(total),
            (false, _) if self.unsupported.contains(counter) => Value::Unsupported,
            (false, true) => Value::Unread,
            (false, false) => Value::Unanswered,
        }
    }

    /// The total, if the latest attempt read it.
    pub fn current(&self, counter: Counter) -> Option<u64> {
        (self.status == ReadStatus::Ok && self.known.contains(counter)).then(|| self.totals.get(counter))
    }

    /// What was counted since `earlier`. A counter that fell was cleared meanwhile, and has counted all that it shows.
    pub fn rises_since(&self, earlier: &Self) -> Counts {
        let mut rises = Counts::default();
        for counter in ((earlier.known & self.known) - earlier.implausible - self.implausible).iter() {
            let total = self.totals.get(counter);
            rises.set(counter, total.checked_sub(earlier.totals.get(counter)).unwrap_or(total));
        }
        // A detail is not read while its parent is 0, so it has then risen by no more than that has.
        for detail in ((self.known - earlier.known) & CounterSet::DETAILS).iter() {
            let parents = detail.parents().iter().filter(|&parent| earlier.totals.get(parent) == 0);
            let most = parents.map(|parent| rises.get(parent)).fold(0, u64::saturating_add);
            rises.set(detail, self.totals.get(detail).min(most));
        }
        rises
    }

    /// The error counters that can show no further rise: saturated, with no wider copy that has kept up.
    pub fn blind(&self) -> CounterSet {
        self.saturated & CounterSet::ERRORS
    }

    /// Raw counts a second between the last two answers; `None` unless the port answers and has one.
    pub fn rate(&self, counter: Counter) -> Option<f64> {
        let rate = self.rates.get((counter as usize).wrapping_sub(BUSY.start)).copied()??;
        (self.status == ReadStatus::Ok).then_some(rate.into())
    }

    pub fn set_rate(&mut self, counter: Counter, per_second: Option<f64>) {
        if let Some(slot) = self.rates.get_mut((counter as usize).wrapping_sub(BUSY.start)) {
            *slot = per_second.map(|rate| rate as f32);
        }
    }

    pub fn data_rate(&self, direction: Direction) -> Option<BytesPerSecond> {
        Some(BytesPerSecond(self.rate(direction.data())? * OCTETS_PER_WORD as f64))
    }
}

/// Every port's reading, by index. A port past the end reads as never asked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Readings {
    all: Chunked<Reading>,
    blank: Reading,
}

impl Readings {
    /// Follows [`super::Topology::retain`].
    pub fn renumber(&mut self, moved: &[Option<PortIndex>]) {
        self.all =
            self.all.iter().zip(moved).filter(|(_, new)| new.is_some()).map(|(reading, _)| reading.clone()).collect();
    }
}

impl ops::Index<PortIndex> for Readings {
    type Output = Reading;

    fn index(&self, port: PortIndex) -> &Reading {
        self.all.get(port.get()).unwrap_or(&self.blank)
    }
}

impl ops::IndexMut<PortIndex> for Readings {
    fn index_mut(&mut self, port: PortIndex) -> &mut Reading {
        for _ in self.all.len()..=port.get() {
            self.all.push(Reading::default());
        }
        &mut self.all[port.get()]
    }
}
