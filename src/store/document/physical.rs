//! The physical layer in a document. Each part has the time at which it was read, which may be well before `taken`.

use serde::{Deserialize, Serialize};

use super::time::{Seconds, Time};
use crate::{
    fabric::{
        Direction, Text,
        physical::{self, Dated, Lane, PhysicalPort},
    },
    wire::vendor::{self, BitErrors, Limits, ModuleKind, Side},
};

#[derive(Serialize, Deserialize)]
pub struct Firmware {
    pub version: String,
    #[serde(default)]
    pub psid: Text,
    pub uptime_seconds: Option<u64>,
    pub read: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct Fans {
    pub too_slow: Vec<u8>,
    pub too_fast: Vec<u8>,
    /// The number of the first tachometer. Documents without it count from 1.
    pub numbered_from: Option<u8>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Module {
    pub kind: ModuleKind,
    pub vendor: Text,
    pub part: Text,
    pub serial: Text,
    pub firmware: Option<Text>,
    pub metres: Option<f32>,
    pub celsius: Option<f32>,
    pub volts: Option<f32>,
    /// The module's own numbers, from 1, of the lanes in the next three lists.
    pub lanes: Vec<u8>,
    pub rx_dbm: Vec<Option<f32>>,
    pub tx_dbm: Vec<Option<f32>>,
    pub bias_ma: Vec<Option<f32>>,
    /// Each is the low and the high alarm.
    pub celsius_limits: Option<[f32; 2]>,
    pub rx_dbm_limits: Option<[f32; 2]>,
    pub tx_dbm_limits: Option<[f32; 2]>,
    pub whole_dbm: bool,
    pub has_other_lanes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Replaced>,
    pub read: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct Pcie {
    pub generation: u8,
    pub lanes: u8,
    pub card_generation: u8,
    pub card_lanes: u8,
    pub slot_generation: Option<u8>,
    #[serde(default)]
    pub lacks_power: bool,
    pub read: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct Replaced {
    pub serial: Text,
    pub last_seen: Time,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ber {
    pub raw: Option<f64>,
    pub effective: Option<f64>,
    pub symbol: Option<f64>,
    pub seconds_since_clear: Seconds,
    pub bits: u64,
    pub raw_errors: u64,
    pub effective_errors: u64,
    pub symbol_errors: u64,
    pub read: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct LastDown {
    pub by: Side,
    pub reason: Text,
    #[serde(default)]
    pub benign: bool,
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

impl From<&Dated<physical::Pcie>> for Pcie {
    fn from(pcie: &Dated<physical::Pcie>) -> Self {
        let vendor::PcieLink { active, card, slot_generation, lacks_power, .. } = pcie.link;
        Self {
            generation: active.generation,
            lanes: active.lanes,
            card_generation: card.generation,
            card_lanes: card.lanes,
            slot_generation,
            lacks_power,
            read: Some(Time(pcie.read)),
        }
    }
}

impl From<vendor::Fans> for Fans {
    fn from(fans: vendor::Fans) -> Self {
        let numbers = |mask| vendor::Fans::numbers(mask).collect();
        Self { too_slow: numbers(fans.too_slow), too_fast: numbers(fans.too_fast), numbered_from: Some(0) }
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
