//! The counters that move on every port in every sweep, as columns. Their order and the predictions that they are
//! stored against are the file format.

use std::time::Duration;

use super::{
    RecordingError, Result,
    packing::{compress, decompress, moment, nanoseconds, pack, unpack},
};
use crate::{
    fabric::{Load, PortIndex, ReadStatus, Reading, Readings},
    health::Snapshot,
    wire::{Counter, CounterSet},
};

pub const COUNTERS: CounterSet = CounterSet::TRAFFIC.union(CounterSet::only(Counter::PortXmitWait));

/// Those with a rate come first.
pub const ORDER: [Counter; 9] = [
    Counter::PortXmitWait,
    Counter::PortXmitData,
    Counter::PortRcvData,
    Counter::PortXmitPkts,
    Counter::PortRcvPkts,
    Counter::PortMulticastXmitPkts,
    Counter::PortMulticastRcvPkts,
    Counter::PortUnicastXmitPkts,
    Counter::PortUnicastRcvPkts,
];
const RATED: usize = 5;
/// The rates that a [`Load`] holds.
const CHARTED: usize = 3;

/// The column of each answer's time. The totals follow it, then the increases since the run began.
const TIME: usize = 0;
const TOTALS: usize = 1;
const UNICAST: usize = TOTALS + 7;
const RISEN: usize = TOTALS + ORDER.len();
const COLUMNS: usize = RISEN + ORDER.len();

#[derive(Clone, Default)]
pub struct Traffic([Vec<u64>; COLUMNS]);

impl Traffic {
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut columns: [_; COLUMNS] = std::array::from_fn(|_| Vec::with_capacity(snapshot.topology.port_slots()));
        for reading in snapshot.topology.slots().map(|(port, _)| &snapshot.readings[port]) {
            columns[TIME].push(nanoseconds(reading.at));
            for (row, counter) in ORDER.into_iter().enumerate() {
                columns[TOTALS + row].push(reading.totals.get(counter));
                columns[RISEN + row].push(reading.risen.get(counter));
            }
        }
        Self(columns)
    }

    fn ports(&self) -> usize {
        self.0[TIME].len()
    }

    /// Its difference from `base`, less what can be predicted. It takes the same `base` and `rates` to decode.
    pub fn encode(&self, base: &Self, rates: Option<&Rates>) -> Result<Vec<u8>> {
        let mut steps: Vec<Vec<u64>> = Vec::new();
        let mut surprises: Vec<Vec<i64>> = Vec::new();
        for (column, earlier) in self.0.iter().zip(&base.0) {
            let earlier = earlier.iter().chain(std::iter::repeat(&0));
            let step: Vec<u64> = column.iter().zip(earlier).map(|(now, before)| now.wrapping_sub(*before)).collect();
            let expected = match steps.len() {
                TIME => std::iter::once(0).chain(step.iter().copied()).collect(),
                _ => predict(&steps, rates),
            };
            let mut surprise: Vec<_> = step.iter().zip(expected).map(|(a, b)| a.wrapping_sub(b) as i64).collect();
            surprise.truncate(surprise.iter().rposition(|&value| value != 0).map_or(0, |last| last + 1));
            surprises.push(surprise);
            steps.push(step);
        }
        pack(&(self.ports() as u32, surprises))
    }

    /// Turns a base into the traffic that was encoded against it.
    pub fn advance(&mut self, blob: &[u8], rates: Option<&Rates>, port_limit: usize) -> Result<()> {
        // A list is stored as its length and then its items. As an array it cannot claim millions of columns.
        let (ports, columns, surprises): (u32, usize, [Vec<i64>; COLUMNS]) = unpack(blob)?;
        let ports = ports as usize;
        if ports > port_limit || columns != COLUMNS {
            return Err(RecordingError::damaged("its traffic does not fit its ports"));
        }
        let mut steps: Vec<Vec<u64>> = Vec::new();
        for (column, surprise) in self.0.iter_mut().zip(surprises) {
            let mut step = if steps.is_empty() { vec![0; ports] } else { predict(&steps, rates) };
            step.iter_mut().zip(surprise).for_each(|(step, surprise)| *step = step.wrapping_add_signed(surprise));
            if steps.is_empty() {
                (1..ports).for_each(|port| step[port] = step[port].wrapping_add(step[port - 1]));
            }
            column.resize(ports, 0);
            column.iter_mut().zip(&step).for_each(|(value, step)| *value = value.wrapping_add(*step));
            steps.push(step);
        }
        Ok(())
    }

    /// Fills in readings that lack their traffic. A port first read after this traffic was stored has none.
    pub fn restore(&self, rates: &Rates, readings: &mut Readings, port_slots: usize) {
        for port in 0..port_slots {
            let reading = &mut readings[PortIndex(port as u32)];
            let Some(&at) = self.0[TIME].get(port).filter(|&&at| at > 0) else {
                reading.known = reading.known - COUNTERS;
                continue;
            };
            if reading.status == ReadStatus::Ok {
                reading.at = moment(at);
            }
            for (row, counter) in ORDER.into_iter().enumerate() {
                reading.totals.set(counter, self.0[TOTALS + row][port]);
                reading.risen.set(counter, self.0[RISEN + row][port]);
            }
            rates.restore(port, RATED, reading);
        }
    }
}

/// The steps of the next column, from those of the columns before it.
fn predict(steps: &[Vec<u64>], rates: Option<&Rates>) -> Vec<u64> {
    let (column, elapsed) = (steps.len(), &steps[TIME]);
    let mut expected = match (column, rates.and_then(|rates| rates.0.get(column - TOTALS))) {
        (_, Some(rates)) => {
            rates.iter().zip(elapsed).map(|(&rate, &span)| (f64::from(rate) * span as f64 * 1e-9) as u64).collect()
        }
        (UNICAST..RISEN, _) => {
            let (packets, multicast) = (&steps[column - 4], &steps[column - 2]);
            packets.iter().zip(multicast).map(|(packets, multicast)| packets.wrapping_sub(*multicast)).collect()
        }
        (RISEN.., _) => steps[column - ORDER.len()].clone(),
        _ => Vec::new(),
    };
    expected.resize(elapsed.len(), 0);
    expected
}

/// Counts a second, for each counter that has a rate; NaN where there is none.
#[derive(Default)]
pub struct Rates([Vec<f32>; RATED]);

impl Rates {
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut columns: [Vec<f32>; RATED] = Default::default();
        for reading in snapshot.topology.slots().map(|(port, _)| &snapshot.readings[port]) {
            for (column, counter) in columns.iter_mut().zip(ORDER) {
                column.push(reading.rate(counter).map_or(f32::NAN, |rate| rate as f32));
            }
        }
        Self(columns)
    }

    /// The average of each port that answered at both ends.
    pub fn between(earlier: &Traffic, later: &Traffic) -> Self {
        Self(std::array::from_fn(|row| {
            let rate = |port: usize| {
                let step = |column: usize| later.0[column][port].checked_sub(earlier.0[column][port]);
                let span = step(TIME).filter(|&span| span > 0 && earlier.0[TIME][port] > 0)?;
                Some((step(RISEN + row)? as f64 / Duration::from_nanos(span).as_secs_f64()) as f32)
            };
            (0..earlier.ports().min(later.ports())).map(|port| rate(port).unwrap_or(f32::NAN)).collect()
        }))
    }

    /// Like bytes of the floats lie together, where they compress.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut planes = Vec::new();
        for (column, byte) in self.0.iter().flat_map(|column| (0..4).map(move |byte| (column, byte))) {
            planes.extend(column.iter().map(|rate| rate.to_le_bytes()[byte]));
        }
        compress(&planes, &[])
    }

    pub fn decode(blob: &[u8]) -> Result<Self> {
        let planes = decompress(blob, &[])?;
        let ports = planes.len() / (4 * RATED);
        Ok(Self(std::array::from_fn(|row| {
            let [a, b, c, d] = [0, 1, 2, 3].map(|byte| &planes[(4 * row + byte) * ports..][..ports]);
            (0..ports).map(|port| f32::from_le_bytes([a[port], b[port], c[port], d[port]])).collect()
        })))
    }

    fn restore(&self, port: usize, columns: usize, reading: &mut Reading) {
        for (column, counter) in self.0[..columns].iter().zip(ORDER) {
            reading.set_rate(counter, column.get(port).filter(|rate| rate.is_finite()).map(|&rate| rate.into()));
        }
    }

    pub fn loads(&self) -> Vec<Load> {
        let mut reading = Reading::default();
        reading.status = ReadStatus::Ok;
        let load = |port| {
            self.restore(port, CHARTED, &mut reading);
            Load::of(&reading)
        };
        (0..self.0[0].len()).map(load).collect()
    }

    /// An average says nothing of a counter that the port lacks, or that has stopped at its top.
    pub fn forget_unmeasured(&mut self, readings: &Readings) {
        for (column, counter) in self.0.iter_mut().zip(ORDER) {
            for (port, rate) in (0..).map(PortIndex).zip(column) {
                if !(readings[port].known - readings[port].saturated).contains(counter) {
                    *rate = f32::NAN;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_columns_are_the_counters_that_a_reading_keeps_apart() {
        assert_eq!(ORDER.into_iter().collect::<CounterSet>(), COUNTERS);
        assert_eq!(ORDER[..RATED], Reading::RATED);
    }

    #[test]
    fn any_numbers_come_back_exactly_whatever_was_predicted() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..200 {
            let (before, after) = (random.usize(..6), random.usize(5..9));
            let mut number = || random.u64(..).checked_shr(random.u32(..80)).unwrap_or(0);
            let mut traffic = |ports| Traffic(std::array::from_fn(|_| (0..ports).map(|_| number()).collect()));
            let (mut base, now) = (traffic(before), traffic(after));
            let rates = Rates(std::array::from_fn(|_| (0..after).map(|_| f32::from_bits(random.u32(..))).collect()));
            let blob = now.encode(&base, Some(&rates)).unwrap();
            base.advance(&blob, Some(&Rates::decode(&rates.encode().unwrap()).unwrap()), after).unwrap();
            assert_eq!(base.0, now.0);
        }
    }
}
