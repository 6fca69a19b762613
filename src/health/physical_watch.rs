//! The light and the bit errors of one end of a link, while it is verified.

use jiff::Timestamp;

use super::{
    Snapshot, Thresholds,
    rules::{
        bit_errors::ErrorRecord,
        weakness::{self, Weakness},
    },
};
use crate::{
    fabric::{
        Direction, PortId, PortIndex,
        physical::{Dated, rate_text},
    },
    wire::vendor::{BitErrors, ErrorCounts, ErrorRates},
};

pub struct PhysicalWatch {
    id: PortId,
    started: Timestamp,
    /// The first and the latest reading in the watch.
    readings: Option<[Dated<BitErrors>; 2]>,
}

impl PhysicalWatch {
    pub fn new(snapshot: &Snapshot, port: PortIndex) -> Self {
        Self { id: snapshot.topology.id(port), started: snapshot.taken.wall, readings: None }
    }

    pub fn observe(&mut self, snapshot: &Snapshot) {
        let latest = snapshot.physical.port(self.id).and_then(|port| port.bit_errors.as_ref());
        if let Some(latest) = latest.filter(|latest| latest.read >= self.started) {
            self.readings.get_or_insert_with(|| [latest.clone(), latest.clone()])[1] = latest.clone();
        }
    }

    /// What the device has counted during the watch. A link signals all the time, so this needs no traffic.
    pub fn counted(&self) -> Option<ErrorCounts> {
        let [first, latest] = self.readings.as_ref()?;
        latest.counts.since(first.counts)
    }

    pub fn weaknesses(&self, snapshot: &Snapshot, thresholds: &Thresholds) -> Vec<Weakness> {
        let Some(port) = snapshot.topology.port_index(self.id) else { return Vec::new() };
        let mut weaknesses = Vec::new();
        if snapshot.module(port).is_some_and(|module| module.read >= self.started) {
            weaknesses = weakness::of_module(snapshot, port, thresholds);
        }
        if let Some([first, latest]) = &self.readings
            && first.read < latest.read
        {
            // The averages include the time before a repair, so they serve only a device whose counts stand still.
            let recent = self.counted();
            let averages = if first.counts == latest.counts { latest.rates } else { ErrorRates::default() };
            let record = ErrorRecord { averages, totals: latest.counts, recent };
            weaknesses.extend(weakness::of_bit_errors(snapshot, port, record, thresholds));
        }
        weaknesses
    }

    /// Labels and values for the report.
    pub fn report(&self, snapshot: &Snapshot) -> Vec<(&'static str, String)> {
        let Some(port) = snapshot.topology.port_index(self.id) else { return Vec::new() };
        let name = snapshot.topology.port_title(port);
        let mut report = Vec::new();
        if let Some(module) = snapshot.module(port).filter(|module| !module.lanes.is_empty()) {
            report.push(("Light", format!("{} dBm received at {name}", module.lanes_text(Direction::Receive))));
        }
        if let Some(ErrorCounts { bits, raw, effective, symbol, .. }) = self.counted() {
            let (raw, bits) = (rate_text(raw as f64 / bits as f64), rate_text(bits as f64));
            let has_symbol_ber = self.readings.as_ref().is_some_and(|[first, _]| first.rates.symbol.is_some());
            let errors = if has_symbol_ber {
                format!("{effective} effective and {symbol} symbol")
            } else {
                format!("{effective} effective")
            };
            report.push(("Signal", format!("raw BER {raw}; {errors} errors in {bits} bits at {name}")));
        }
        report
    }
}
