//! From a document back to the physical layer.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    layout,
    physical::{Ber, Fans, LastDown, Module, Pcie},
    time::Time,
};
use crate::{
    fabric::{
        Text,
        physical::{self, Dated, Device, FormerModule, Lane, PhysicalPort},
    },
    wire::{
        PortNumber,
        vendor::{self, BitErrors, ErrorCounts, ErrorRates, Limits, ModuleLimits, Temperature},
    },
};

pub fn read_node(node: &layout::Node, taken: Timestamp) -> Device {
    let read = node.firmware.as_ref().and_then(|firmware| firmware.read);
    let firmware = node.firmware.as_ref().and_then(|stored| {
        let uptime = stored.uptime_seconds.map(Duration::from_secs);
        Some(physical::Firmware { version: stored.version.parse().ok()?, psid: stored.psid.clone(), uptime })
    });
    let ports = node.ports.iter().map(|port| (PortNumber(port.number), read_port(port, taken)));
    Device {
        firmware: firmware.map(|firmware| dated(read, taken, firmware)),
        temperature: node.celsius.map(|celsius| dated(read, taken, Temperature { celsius, limit: node.celsius_limit })),
        fans: node.fans.as_ref().map(|stored| dated(read, taken, fans(stored))),
        pcie: node.pcie.as_ref().map(|stored| dated(stored.read, taken, pcie(stored))),
        unsupported: node.unsupported.iter().filter_map(|topic| topic.parse().ok()).collect(),
        ports: ports
            .filter(|(_, port)| *port != PhysicalPort::default())
            .map(|(number, port)| (number, port.into()))
            .collect(),
    }
}

fn read_port(port: &layout::Port, taken: Timestamp) -> PhysicalPort {
    let read = port.module.as_ref().and_then(|module| module.read);
    let replaced = port.module.as_ref().and_then(|module| module.replaces.as_ref());
    let bit_errors = |ber: &Ber| BitErrors {
        rates: ErrorRates { raw: ber.raw, effective: ber.effective, symbol: ber.symbol },
        counts: ErrorCounts {
            span: ber.seconds_since_clear.0,
            bits: ber.bits,
            raw: ber.raw_errors,
            effective: ber.effective_errors,
            symbol: ber.symbol_errors,
        },
    };
    let diagnosis =
        |message: &Text| physical::Diagnosis { message: message.clone(), is_complaint: port.diagnosis_is_complaint };
    let last_down =
        |last: &LastDown| physical::LastDown { by: last.by, reason: last.reason.clone(), is_benign: last.benign };
    PhysicalPort {
        module: port.module.as_ref().map(|module| dated(read, taken, read_module(module))),
        former_module: replaced
            .map(|former| FormerModule { serial: former.serial.clone(), last_seen: former.last_seen.0 }),
        bit_errors: port.ber.as_ref().map(|ber| dated(ber.read, taken, bit_errors(ber))),
        recent_errors: None,
        diagnosis: port.diagnosis.as_ref().map(|message| dated(read, taken, diagnosis(message))),
        last_down: port.last_down.as_ref().map(|last| dated(read, taken, last_down(last))),
    }
}

fn read_module(stored: &Module) -> physical::Module {
    let lane = |index: u8| {
        let value = |list: &[Option<f32>]| list.get(usize::from(index)).copied().flatten();
        let number = stored.lanes.get(usize::from(index)).copied().unwrap_or(index + 1);
        Lane::new(number, value(&stored.tx_dbm), value(&stored.rx_dbm), value(&stored.bias_ma))
    };
    let limits = |pair: Option<[f32; 2]>| pair.and_then(|[low, high]| Limits::new(Some(low), Some(high)));
    physical::Module {
        kind: stored.kind,
        vendor: stored.vendor.clone(),
        part: stored.part.clone(),
        serial: stored.serial.clone(),
        firmware: stored.firmware.clone(),
        metres: stored.metres,
        celsius: stored.celsius,
        volts: stored.volts,
        lanes: (0..8).take(stored.rx_dbm.len().max(stored.tx_dbm.len())).map(lane).collect(),
        has_other_lanes: stored.has_other_lanes,
        limits: ModuleLimits {
            celsius: limits(stored.celsius_limits),
            rx_dbm: limits(stored.rx_dbm_limits),
            tx_dbm: limits(stored.tx_dbm_limits),
        },
        whole_dbm: stored.whole_dbm,
        link_was_down: false,
    }
}

fn pcie(stored: &Pcie) -> physical::Pcie {
    let link = vendor::PcieLink {
        active: vendor::PcieRate { generation: stored.generation, lanes: stored.lanes },
        card: vendor::PcieRate { generation: stored.card_generation, lanes: stored.card_lanes },
        slot_generation: stored.slot_generation,
        slot_lanes: None,
        lacks_power: stored.lacks_power,
    };
    physical::Pcie { link, bridges: Vec::new() }
}

fn dated<T>(read: Option<Time>, taken: Timestamp, value: T) -> Dated<T> {
    Dated { read: read.map_or(taken, |time| time.0), value }
}

fn fans(stored: &Fans) -> vendor::Fans {
    let first = stored.numbered_from.unwrap_or(1);
    let mask = |numbers: &[u8]| {
        let from_zero: Vec<_> = numbers.iter().filter_map(|number| number.checked_sub(first)).collect();
        vendor::Fans::mask(&from_zero)
    };
    vendor::Fans { too_slow: mask(&stored.too_slow), too_fast: mask(&stored.too_fast) }
}
