//! The raw values of one read of a port.

use crate::{
    fabric::Moment,
    wire::{Counter, CounterSet},
};

/// The counters that an agent can keep in both widths.
pub const TWO_WIDTHS: CounterSet = CounterSet::ERRORS.union(CounterSet::PRESSURE);
/// An error a microsecond would take nine years to get here.
const IMPLAUSIBLE_ERRORS: u64 = 1 << 48;
const IMPLAUSIBLE_WAIT: u64 = 1 << 63;

#[derive(Clone)]
pub struct Sample {
    /// From PortCounters, the detail attributes and the FEC counters.
    narrow: [u64; Counter::COUNT],
    wide: [u64; Counter::COUNT],
    pub has_narrow: CounterSet,
    pub has_wide: CounterSet,
    pub saturated: CounterSet,
    /// In either width.
    pub nonzero: CounterSet,
    /// When PortCounters and PortCountersExtended were answered.
    pub narrow_at: Moment,
    pub wide_at: Moment,
}

impl Sample {
    pub const EMPTY: Self = Self {
        narrow: [0; Counter::COUNT],
        wide: [0; Counter::COUNT],
        has_narrow: CounterSet::EMPTY,
        has_wide: CounterSet::EMPTY,
        saturated: CounterSet::EMPTY,
        nonzero: CounterSet::EMPTY,
        narrow_at: Moment::START,
        wide_at: Moment::START,
    };

    pub fn put_narrow(&mut self, counter: Counter, value: u64) {
        self.narrow[counter as usize] = value;
        self.has_narrow.insert(counter);
        if value != 0 {
            self.nonzero.insert(counter);
        }
        if Some(value) == counter.narrow_max() {
            self.saturated.insert(counter);
        }
    }

    pub fn put_wide(&mut self, counter: Counter, value: u64) {
        self.wide[counter as usize] = value;
        self.has_wide.insert(counter);
        if value != 0 {
            self.nonzero.insert(counter);
        }
    }

    pub fn narrow(&self, counter: Counter) -> Option<u64> {
        self.has_narrow.contains(counter).then(|| self.narrow[counter as usize])
    }

    /// `None` also where it is implausible.
    pub fn wide(&self, counter: Counter) -> Option<u64> {
        let limit = if counter == Counter::PortXmitWait { IMPLAUSIBLE_WAIT } else { IMPLAUSIBLE_ERRORS };
        let value = self.wide[counter as usize];
        (self.has_wide.contains(counter) && (value < limit || !TWO_WIDTHS.contains(counter))).then_some(value)
    }

    pub fn has_classic_errors(&self) -> bool {
        self.has_narrow.intersects(CounterSet::ERRORS)
    }

    pub fn larger(&self, counter: Counter) -> Option<u64> {
        self.narrow(counter).max(self.wide(counter))
    }
}
