//! The physical layer in a document. Each part has the time at which it was read, which may be well before `taken`.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::layout::{self, Seconds, Time};
use crate::{
    fabric::{
        Direction, Text,
        physical::{self, Dated, Device, FormerModule, Lane, PhysicalPort},
    },
    wire::{
        PortNumber,
        vendor::{self, BitErrors, ErrorCounts, ErrorRates, Limits, ModuleKind, ModuleLimits, Side, Temperature},
    },
};

#[derive(Serialize, Deserialize)]
pub struct Firmware {
    version: String,
    #[serde(default)]
    psid: Text,
    uptime_seconds: Option<u64>,
    read: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct Fans {
    too_slow: Vec<u8>,
    too_fast: Vec<u8>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Module {
    kind: ModuleKind,
    vendor: Text,
    part: Text,
    serial: Text,
    firmware: Option<Text>,
    metres: Option<f32>,
    celsius: Option<f32>,
    volts: Option<f32>,
    /// The module's own numbers, from 1, of the lanes in the next three lists.
    lanes: Vec<u8>,
    rx_dbm: Vec<Option<f32>>,
    tx_dbm: Vec<Option<f32>>,
    bias_ma: Vec<Option<f32>>,
    /// Each is the low and the high alarm.
    celsius_limits: Option<[f32; 2]>,
    rx_dbm_limits: Option<[f32; 2]>,
    tx_dbm_limits: Option<[f32; 2]>,
    whole_dbm: bool,
    has_other_lanes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    replaces: Option<Replaced>,
    read: Option<Time>,
}

#[derive(Serialize, Deserialize)]
struct Replaced {
    serial: Text,
    last_seen: Time,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ber {
    raw: Option<f64>,
    effective: Option<f64>,
    symbol: Option<f64>,
    seconds_since_clear: Seconds,
    bits: u64,
    raw_errors: u64,
    effective_errors: u64,
    symbol_errors: u64,
    read: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct LastDown {
    by: Side,
    reason: Text,
    #[serde(default)]
    benign: bool,
}

fn dated<T>(read: Option<Time>, taken: Timestamp, value: T) -> Dated<T> {
    Dated { read: read.map_or(taken, |time| time.0), value }
}

impl From<&Dated<physical::Firmware>> for Firmware {
    fn from(firmware: &Dated<physical::Firmware>) -> Self {
        Self {
            version: firmware.version.to_string(),
            psid: firmware.psid.clone(),
            uptime_seconds: firmware.uptime.map(|uptime| uptime.as_secs()),
            read: Some(Time(firmware.read)),
        }
    }
}

impl From<vendor::Fans> for Fans {
    fn from(fans: vendor::Fans) -> Self {
        let numbers = |mask| vendor::Fans::numbers(mask).collect();
        Self { too_slow: numbers(fans.too_slow), too_fast: numbers(fans.too_fast) }
    }
}

impl From<&Dated<BitErrors>> for Ber {
    fn from(errors: &Dated<BitErrors>) -> Self {
        Self {
            raw: errors.rates.raw,
            effective: errors.rates.effective,
            symbol: errors.rates.symbol,
            seconds_since_clear: Seconds(errors.counts.span),
            bits: errors.counts.bits,
            raw_errors: errors.counts.raw,
            effective_errors: errors.counts.effective,
            symbol_errors: errors.counts.symbol,
            read: Some(Time(errors.read)),
        }
    }
}

impl From<&physical::LastDown> for LastDown {
    fn from(last: &physical::LastDown) -> Self {
        Self { by: last.by, reason: last.reason.clone(), benign: last.is_benign }
    }
}

pub fn read_node(node: &layout::Node, taken: Timestamp) -> Device {
    let read = node.firmware.as_ref().and_then(|firmware| firmware.read);
    let firmware = node.firmware.as_ref().and_then(|stored| {
        let uptime = stored.uptime_seconds.map(Duration::from_secs);
        Some(physical::Firmware { version: stored.version.parse().ok()?, psid: stored.psid.clone(), uptime })
    });
    let fans = |fans: &Fans| vendor::Fans {
        too_slow: vendor::Fans::mask(&fans.too_slow),
        too_fast: vendor::Fans::mask(&fans.too_fast),
    };
    let ports = node.ports.iter().map(|port| (PortNumber(port.number), read_port(port, taken)));
    Device {
        firmware: firmware.map(|firmware| dated(read, taken, firmware)),
        temperature: node.celsius.map(|celsius| dated(read, taken, Temperature { celsius, limit: node.celsius_limit })),
        fans: node.fans.as_ref().map(|stored| dated(read, taken, fans(stored))),
        unsupported: node.unsupported.iter().filter_map(|topic| topic.parse().ok()).collect(),
        ports: ports
            .filter(|(_, port)| *port != PhysicalPort::default())
            .map(|(number, port)| (number, port.into()))
            .collect(),
    }
}

pub fn write_module(port: &PhysicalPort) -> Option<Module> {
    let (module, former) = (port.module.as_ref()?, port.replaced_module());
    let by_lane = |value: fn(&Lane) -> Option<f32>| module.lanes.iter().map(value).collect();
    let pair = |limits: Option<Limits>| limits.map(|limits| [limits.low, limits.high]);
    Some(Module {
        kind: module.kind,
        vendor: module.vendor.clone(),
        part: module.part.clone(),
        serial: module.serial.clone(),
        firmware: module.firmware.clone(),
        metres: module.metres,
        celsius: module.celsius,
        volts: module.volts,
        lanes: module.lanes.iter().map(|lane| lane.number).collect(),
        rx_dbm: by_lane(|lane| lane.dbm(Direction::Receive)),
        tx_dbm: by_lane(|lane| lane.dbm(Direction::Transmit)),
        bias_ma: by_lane(|lane| lane.bias_ma),
        celsius_limits: pair(module.limits.celsius),
        rx_dbm_limits: pair(module.limits.rx_dbm),
        tx_dbm_limits: pair(module.limits.tx_dbm),
        whole_dbm: module.whole_dbm,
        has_other_lanes: module.has_other_lanes,
        replaces: former.map(|former| Replaced { serial: former.serial.clone(), last_seen: Time(former.last_seen) }),
        read: Some(Time(module.read)),
    })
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
