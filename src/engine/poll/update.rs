//! From a port's raw answers to totals, increases and rates.

use std::time::Duration;

use super::sample::{Sample, TWO_WIDTHS};
use crate::{
    fabric::{Counts, Direction, Moment, ReadStatus, Reading},
    wire::{Counter, CounterSet, counter::OCTETS_PER_WORD, link::BytesPerSecond},
};

/// Clocks and line codes are not exact.
const CAPACITY_MARGIN: f64 = 1.05;

/// The two copies of one counter, as last read.
#[derive(Clone, Copy, PartialEq)]
struct Copies {
    counter: Counter,
    narrow: u32,
    wide: u64,
    /// How much more the wide copy has risen than the narrow. They are read at different instants,
    /// so one can show now what the other showed last time, and that must not count again.
    lead: i64,
}

impl Copies {
    const fn zero(counter: Counter) -> Self {
        Self { counter, narrow: 0, wide: 0, lead: 0 }
    }

    /// The larger of the two increases; `None` is a copy that was not read.
    fn rise(&mut self, narrow: Option<u64>, wide: Option<u64>) -> u64 {
        if (narrow, wide) == (Some(0), Some(0)) {
            self.lead = 0;
        }
        let signed = |rise: Option<u64>| i64::try_from(rise.unwrap_or(0)).unwrap_or(i64::MAX);
        let wide_ahead = self.lead.max(0);
        let narrow_ahead = self.lead.saturating_neg().max(0);
        let wide = wide_ahead.saturating_add(signed(wide));
        let narrow = narrow_ahead.saturating_add(signed(narrow));
        self.lead = wide - narrow;
        (wide.max(narrow) - wide_ahead.max(narrow_ahead)).unsigned_abs()
    }
}

/// The raw values that a port last gave, as far as its [`Reading`] does not hold them.
#[derive(Clone, Default)]
pub struct LastRaw {
    /// Only those that are not 0.
    copies: Vec<Copies>,
    /// The 32-bit PortRcvPkts. On a port with no errors, only its fall shows that PortCounters was cleared.
    narrow_packets: u32,
    wait_at: Moment,
}

impl LastRaw {
    fn copies_of(&self, counter: Counter) -> Copies {
        self.copies.iter().copied().find(|pair| pair.counter == counter).unwrap_or(Copies::zero(counter))
    }

    /// Whether the 64-bit counters show an error or a clear, which the classic ones should then share.
    pub fn wide_has_news(&self, reading: &Reading, sample: &Sample) -> bool {
        let differs = |counter| sample.wide(counter).is_some_and(|value| value != self.copies_of(counter).wide);
        (sample.has_wide & CounterSet::ERRORS).iter().any(differs)
            || sample.wide(Counter::PortRcvPkts).is_some_and(|value| value < reading.totals.get(Counter::PortRcvPkts))
    }
}

/// What the rest of the engine knows of the port.
pub struct Conditions {
    pub capacity: Option<BytesPerSecond>,
    /// How much older than its answer a value can be.
    pub latency: Duration,
    /// Over less time than this, a rate is mostly noise and the old one stands.
    pub shortest_span: Duration,
    /// Whether its link went down since the last reading.
    pub bounced: bool,
}

/// A sample worked into a port's state, to be kept once we are sure whose sample it is.
pub struct Update {
    pub raw: LastRaw,
    pub reading: Reading,
    /// Of everything but traffic.
    pub increases: Counts,
    pub rose: CounterSet,
    pub fell: CounterSet,
    pub rebooted: bool,
    /// More data than the link can carry.
    pub too_fast: bool,
}

impl Update {
    pub fn new(raw: &LastRaw, before: &Reading, sample: &Sample, conditions: &Conditions) -> Self {
        let mut update = Self {
            raw: raw.clone(),
            reading: before.clone(),
            increases: Counts::default(),
            rose: CounterSet::EMPTY,
            fell: CounterSet::EMPTY,
            rebooted: false,
            too_fast: false,
        };
        update.reading.status = ReadStatus::Ok;
        update.take_traffic(before, sample, conditions);
        update.take_two_widths(before, sample, conditions);
        update.take_details(before, sample);
        update.rebooted = conditions.bounced && update.fell.intersects(CounterSet::TRAFFIC);
        update
    }

    /// The increase from `old`, counted from 0 if this counter was cleared. That another fell proves
    /// nothing: a driver that restarts can zero the traffic counters and keep the errors.
    fn increase(&mut self, counter: Counter, old: u64, new: u64) -> u64 {
        if new < old {
            self.fell.insert(counter);
            return new;
        }
        new - old
    }

    fn record(&mut self, counter: Counter, total: u64, saturated: bool, increase: u64) {
        self.reading.known.insert(counter);
        self.reading.saturated.set(counter, saturated);
        self.reading.totals.set(counter, total);
        if increase > 0 {
            self.reading.risen.add(counter, increase);
            if !CounterSet::TRAFFIC.contains(counter) {
                self.rose.insert(counter);
                self.increases.set(counter, increase);
            }
        }
    }

    fn set_rate(&mut self, counter: Counter, increase: Option<u64>, span: Duration, conditions: &Conditions) {
        let is_unknown = self.fell.contains(counter) || self.reading.saturated.contains(counter);
        match increase {
            None => self.reading.set_rate(counter, None),
            Some(_) if is_unknown => self.reading.set_rate(counter, None),
            Some(_) if span.is_zero() || span < conditions.shortest_span => {}
            Some(increase) => self.reading.set_rate(counter, Some(increase as f64 / span.as_secs_f64())),
        }
    }

    fn take_traffic(&mut self, before: &Reading, sample: &Sample, conditions: &Conditions) {
        let wide = sample.has_wide.intersects(CounterSet::TRAFFIC);
        let (counters, at) =
            if wide { (sample.has_wide, sample.wide_at) } else { (sample.has_narrow, sample.narrow_at) };
        let span = at.since(before.at);
        self.reading.at = at;
        self.reading.narrow_sent = sample.narrow(Counter::PortXmitData).map(|words| words as u32);
        for counter in (counters & CounterSet::TRAFFIC).iter() {
            let total = if wide { sample.wide(counter) } else { sample.narrow(counter) }.unwrap_or(0);
            let saturated = if wide { total == u64::MAX } else { sample.saturated.contains(counter) };
            let increase =
                before.known.contains(counter).then(|| self.increase(counter, before.totals.get(counter), total));
            self.record(counter, total, saturated, increase.unwrap_or(0));
            self.set_rate(counter, increase, span, conditions);
        }
        let Some(capacity) = conditions.capacity else { return };
        let words_per_second = capacity.0 / OCTETS_PER_WORD as f64;
        let most_words = words_per_second * CAPACITY_MARGIN * (span + conditions.latency).as_secs_f64();
        for direction in Direction::BOTH {
            let counter = direction.data();
            if (self.reading.risen.get(counter) - before.risen.get(counter)) as f64 > most_words {
                self.too_fast = true;
                self.reading.set_rate(counter, None);
                self.reading.set_rate(direction.packets(), None);
            } else if self.reading.rate(counter).is_some_and(|rate| rate > words_per_second) {
                self.reading.set_rate(counter, Some(words_per_second));
            }
        }
    }

    fn take_two_widths(&mut self, before: &Reading, sample: &Sample, conditions: &Conditions) {
        if let Some(packets) = sample.narrow(Counter::PortRcvPkts).map(|packets| packets as u32) {
            // From just under the top, a fall is an agent that wraps against the specification.
            let could_wrap = (u32::MAX / 2..u32::MAX).contains(&self.raw.narrow_packets);
            if packets < self.raw.narrow_packets && !could_wrap {
                self.fell.insert(Counter::PortRcvPkts);
            }
            self.raw.narrow_packets = packets;
        }
        let read = (sample.has_narrow | sample.has_wide) & TWO_WIDTHS;
        // Most counters were 0 and still are.
        let touched = self.raw.copies.iter().map(|pair| pair.counter).collect::<CounterSet>()
            | (read & sample.nonzero)
            | before.implausible
            | CounterSet::only(Counter::PortXmitWait);
        self.reading.known |= read;
        for counter in (read & touched).iter() {
            let mut pair = self.raw.copies_of(counter);
            let narrow = sample.narrow(counter);
            let wide = sample.wide(counter);
            if sample.has_wide.contains(counter) {
                self.reading.implausible.set(counter, wide.is_none());
            }
            let increase = before.known.contains(counter).then(|| {
                let narrow_rise = narrow.map(|new| self.increase(counter, pair.narrow.into(), new));
                let comparable = if before.implausible.contains(counter) { None } else { wide };
                let wide_rise = comparable.map(|new| self.increase(counter, pair.wide, new));
                if self.fell.contains(counter) || !sample.has_wide.contains(counter) {
                    pair.lead = 0;
                }
                pair.rise(narrow_rise, wide_rise)
            });
            pair.narrow = narrow.map_or(pair.narrow, |value| value as u32);
            pair.wide = wide.unwrap_or(if self.reading.implausible.contains(counter) { 0 } else { pair.wide });
            let total = pair.wide.max(pair.narrow.into());
            let saturated = Some(pair.narrow.into()) == counter.narrow_max() && pair.wide < pair.narrow.into();
            self.record(counter, total, saturated, increase.unwrap_or(0));
            if counter == Counter::PortXmitWait {
                let at = if wide.is_some() { sample.wide_at } else { sample.narrow_at };
                self.set_rate(counter, increase, at.since(self.raw.wait_at), conditions);
                self.raw.wait_at = at;
            }
            self.raw.copies.retain(|other| other.counter != counter);
            if (pair.narrow, pair.wide) != (0, 0) {
                self.raw.copies.reserve_exact(1);
                self.raw.copies.push(pair);
            }
        }
    }

    fn take_details(&mut self, before: &Reading, sample: &Sample) {
        for counter in (sample.has_narrow & (CounterSet::DETAILS | CounterSet::FEC)).iter() {
            let total = sample.narrow(counter).unwrap_or(0);
            let increase = if before.known.contains(counter) {
                self.increase(counter, before.totals.get(counter), total)
            } else {
                // Not read while its parent was 0, so it has risen by no more than that has.
                let parents = counter.parents().iter().filter(|&parent| before.totals.get(parent) == 0);
                total.min(parents.map(|parent| self.increases.get(parent)).fold(0, u64::saturating_add))
            };
            self.record(counter, total, sample.saturated.contains(counter), increase);
        }
    }

    /// Forgets counters that are no longer being read, rather than let them pass for current.
    pub fn forget(&mut self, counters: CounterSet) {
        for counter in (self.reading.known & counters).iter() {
            self.reading.totals.set(counter, 0);
        }
        self.reading.known = self.reading.known - counters;
        self.reading.saturated = self.reading.saturated - counters;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fabric::Value;

    const SYMBOL: Counter = Counter::SymbolErrorCounter;
    const DATA: Counter = Counter::PortXmitData;

    #[derive(Default)]
    struct Port {
        raw: LastRaw,
        reading: Reading,
        seconds: u64,
    }

    impl Port {
        /// Reads `counter` two seconds after the last time, on a link of 1,000 bytes a second.
        fn read(&mut self, counter: Counter, narrow: Option<u64>, wide: Option<u64>) -> Update {
            self.seconds += 2;
            let at = Moment::START + Duration::from_secs(self.seconds);
            let mut sample = Sample::EMPTY;
            sample.narrow_at = at;
            sample.wide_at = at;
            narrow.into_iter().for_each(|value| sample.put_narrow(counter, value));
            wide.into_iter().for_each(|value| sample.put_wide(counter, value));
            let capacity = Some(BytesPerSecond(1000.0));
            let conditions =
                Conditions { capacity, latency: Duration::ZERO, shortest_span: Duration::ZERO, bounced: false };
            let update = Update::new(&self.raw, &self.reading, &sample, &conditions);
            self.raw = update.raw.clone();
            self.reading = update.reading.clone();
            update
        }
    }

    fn increases(readings: &[(Option<u64>, Option<u64>)]) -> Vec<u64> {
        let mut port = Port::default();
        readings.iter().map(|&(narrow, wide)| port.read(SYMBOL, narrow, wide).increases.get(SYMBOL)).collect()
    }

    #[test]
    fn an_increase_is_the_larger_of_the_two_widths_and_never_the_sum() {
        let both = [(26, 0), (30, 4), (39, 4), (39, 4), (39, 9)].map(|(narrow, wide)| (Some(narrow), Some(wide)));
        assert_eq!(increases(&both), [0, 4, 9, 0, 5]);
    }

    #[test]
    fn an_error_that_one_width_shows_a_sweep_later_counts_once() {
        assert_eq!(
            increases(&[(Some(0), Some(0)), (Some(3), Some(0)), (None, Some(3)), (Some(3), Some(3))]),
            [0, 3, 0, 0]
        );
    }

    #[test]
    fn errors_after_a_clear_count_from_zero() {
        assert_eq!(increases(&[(Some(9), None), (Some(2), None), (Some(5), None)]), [0, 2, 3]);
    }

    #[test]
    fn the_wide_copy_carries_on_past_a_saturated_narrow_one() {
        let mut port = Port::default();
        port.read(SYMBOL, Some(65535), None);
        assert_eq!(port.reading.value(SYMBOL), Value::Saturated(65535));
        let mut port = Port::default();
        port.read(SYMBOL, Some(65535), Some(70_000));
        assert_eq!(port.read(SYMBOL, Some(65535), Some(70_010)).increases.get(SYMBOL), 10);
        assert_eq!(port.reading.value(SYMBOL), Value::Known(70_010));
    }

    #[test]
    fn an_absurd_wide_value_is_flagged_and_left_out() {
        let mut port = Port::default();
        port.read(SYMBOL, Some(3), Some(3));
        let update = port.read(SYMBOL, Some(3), Some(u64::MAX - 39));
        assert_eq!((update.rose, update.fell), (CounterSet::EMPTY, CounterSet::EMPTY));
        assert_eq!((port.reading.value(SYMBOL), port.reading.implausible), (Value::Known(3), CounterSet::only(SYMBOL)));
        assert_eq!(port.read(SYMBOL, Some(3), Some(3)).rose, CounterSet::EMPTY);
    }

    #[test]
    fn a_rate_exists_only_between_two_believable_readings() {
        let mut port = Port::default();
        let rates = [100, 300, 50, 250, 1_000_000, 1_000_100]
            .map(|words| port.read(DATA, None, Some(words)).reading.data_rate(Direction::Transmit).map(|rate| rate.0));
        assert_eq!(rates, [None, Some(400.0), None, Some(400.0), None, Some(200.0)]);
    }

    #[test]
    fn a_full_32_bit_data_counter_has_no_rate() {
        let mut port = Port::default();
        port.read(DATA, Some(u32::MAX.into()), None);
        port.read(DATA, Some(u32::MAX.into()), None);
        assert_eq!((port.reading.value(DATA), port.reading.rate(DATA)), (Value::Saturated(u32::MAX.into()), None));
    }
}
