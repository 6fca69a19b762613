//! The physical layer, as far as the firmware has been asked. It is sparse, kept by identity, and dated by wall time.
//!
//! Recordings store these types as JSON: a field may be added with a default, and none may be renamed.

mod first_light;
mod module;
mod pcie;
mod reception;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    sync::Arc,
    time::Duration,
};

pub use first_light::{FirstLight, FirstLights};
use jiff::Timestamp;
pub use module::{Lane, Module};
pub use pcie::Pcie;
pub use reception::Reception;
use serde::{Deserialize, Serialize};

use super::{Direction, PortId, Text};
use crate::wire::{
    Guid, PortNumber,
    vendor::{self, BitErrors, DownReason, ErrorCounts, ErrorRates, Fans, Side, Temperature, Topic, Version},
};

/// Recent bit errors are those of about this long.
pub const RECENT: Duration = Duration::from_hours(1);
/// So few errors give no rate.
pub const STRAY_ERRORS: u64 = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Physical {
    pub devices: BTreeMap<Guid, Arc<Device>>,
    pub extent: Extent,
    pub reception: Reception,
    /// Differs after each change within one run.
    pub revision: u64,
}

/// How much of the fabric is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Extent {
    /// Vendor MADs are switched off.
    Nothing,
    #[default]
    Suspects,
    /// The first pass over every port is under way.
    Reading {
        done: usize,
        ports: usize,
    },
    Everything,
    /// Every port is wanted, but we have stopped asking a fabric that ignores us.
    Ignored,
}

/// A value and when it was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dated<T> {
    pub read: Timestamp,
    pub value: T,
}

impl<T> Deref for Dated<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Device {
    pub firmware: Option<Dated<Firmware>>,
    pub temperature: Option<Dated<Temperature>>,
    pub fans: Option<Dated<Fans>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pcie: Option<Dated<Pcie>>,
    /// What it refused or left unanswered. Without its firmware, nothing else is asked for.
    pub unsupported: BTreeSet<Topic>,
    pub ports: BTreeMap<PortNumber, Arc<PhysicalPort>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Firmware {
    pub version: Version,
    /// The board's type. Only boards of one PSID run the same firmware.
    pub psid: Text,
    pub uptime: Option<Duration>,
}

impl Dated<Firmware> {
    pub fn started(&self) -> Option<Timestamp> {
        self.read.checked_sub(self.uptime?).ok()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PhysicalPort {
    pub module: Option<Dated<Module>>,
    /// The module that was in it before, or that has been pulled.
    pub former_module: Option<FormerModule>,
    pub bit_errors: Option<Dated<BitErrors>>,
    /// What was counted between our readings, since the link last came up.
    pub recent_errors: Option<ErrorCounts>,
    pub diagnosis: Option<Dated<Diagnosis>>,
    pub last_down: Option<Dated<LastDown>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FormerModule {
    pub serial: Text,
    pub last_seen: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub message: Text,
    pub is_complaint: bool,
}

impl From<vendor::Troubleshooting> for Diagnosis {
    fn from(said: vendor::Troubleshooting) -> Self {
        let is_complaint = said.is_complaint();
        Self { message: said.message.into(), is_complaint }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastDown {
    pub by: Side,
    pub reason: Text,
    pub is_benign: bool,
}

impl LastDown {
    /// `None` if the link has never gone down.
    pub fn new(kept: vendor::LastDown) -> Option<Self> {
        let reason = kept.reason();
        let last_down = Self { by: kept.by, reason: reason.text().into(), is_benign: reason.is_benign() };
        (reason != DownReason::NONE).then_some(last_down)
    }
}

impl Physical {
    pub fn device(&self, guid: Guid) -> Option<&Device> {
        self.devices.get(&guid).map(Arc::as_ref)
    }

    pub fn port(&self, port: PortId) -> Option<&PhysicalPort> {
        self.device(port.guid)?.ports.get(&port.port).map(Arc::as_ref)
    }

    pub fn device_mut(&mut self, guid: Guid) -> &mut Device {
        Arc::make_mut(self.devices.entry(guid).or_default())
    }

    pub fn port_mut(&mut self, port: PortId) -> &mut PhysicalPort {
        Arc::make_mut(self.device_mut(port.guid).ports.entry(port.port).or_default())
    }

    /// What to show in place of a value that is absent.
    pub fn why_unknown(&self, guid: Guid, topic: Topic) -> &'static str {
        let lacks = |device: &Device| [Topic::Firmware, topic].iter().any(|topic| device.unsupported.contains(topic));
        if self.device(guid).is_some_and(lacks) { "unsupported" } else { "not read" }
    }
}

impl PhysicalPort {
    /// Takes a new reading of its module. If that is another module than before, gives the former one's serial number.
    /// `link_changed` is when the link last went down or came up.
    pub fn set_module(&mut self, mut module: Dated<Module>, link_changed: Option<Timestamp>) -> Option<Text> {
        let mut is_first_since_former = false;
        match self.module.take() {
            Some(earlier) if earlier.serial.is_empty() => is_first_since_former = true,
            Some(earlier) if earlier.serial != module.serial => {
                self.former_module = Some(FormerModule { serial: earlier.serial.clone(), last_seen: earlier.read });
                is_first_since_former = true;
            }
            // While a link is down, its fibre or its far module may be changed.
            Some(earlier) if Some(earlier.read) >= link_changed => module.value.keep_first_light(&earlier),
            _ => {}
        }
        // The same module has been put back.
        self.former_module.take_if(|former| former.serial == module.serial);
        self.module = Some(module);
        if is_first_since_former { self.replaced_module().map(|former| former.serial.clone()) } else { None }
    }

    /// The module before this one, unless the port is now empty.
    pub fn replaced_module(&self) -> Option<&FormerModule> {
        let has_module = self.module.as_ref().is_some_and(|module| !module.serial.is_empty());
        if has_module { self.former_module.as_ref() } else { None }
    }

    /// `link_changed` is when the link last went down or came up.
    pub fn set_bit_errors(&mut self, errors: Dated<BitErrors>, link_changed: Option<Timestamp>) {
        let earlier = self.bit_errors.take().filter(|earlier| Some(earlier.read) >= link_changed);
        let before = self.recent_errors.unwrap_or_default();
        let before = if before.span > RECENT { before.halved() } else { before };
        self.recent_errors = match earlier {
            // The firmware has not brought its counts up to date since we last asked.
            Some(earlier) if earlier.counts.bits == errors.counts.bits => self.recent_errors,
            Some(earlier) => errors.counts.since(earlier.counts).map(|new| before.plus(new)),
            None => None,
        };
        self.bit_errors = Some(errors);
    }

    /// Each from the recent errors where there are enough, since weeks of averaging hide a link that has just gone bad.
    pub fn present_rates(&self) -> Option<ErrorRates> {
        let averages = self.bit_errors.as_ref()?.rates;
        let recent = self.recent_errors.unwrap_or_default();
        let rate = |errors: u64| (errors > STRAY_ERRORS).then(|| errors as f64 / recent.bits as f64);
        Some(ErrorRates {
            raw: rate(recent.raw).or(averages.raw),
            effective: rate(recent.effective).or(averages.effective),
            symbol: rate(recent.symbol).or(averages.symbol),
        })
    }

    /// The weakest lane that it receives, in dBm.
    pub fn weakest_lane(&self) -> Option<f32> {
        self.module.as_ref()?.judged_lanes(Direction::Receive).map(|(_, dbm)| dbm).reduce(f32::min)
    }
}

/// To a tenth, and never `-0.0`.
pub fn dbm_text(dbm: f64) -> String {
    format!("{dbm:.1}").replace("-0.0", "0.0")
}

/// `3e-6`, or `0` for no errors.
pub fn rate_text(rate: f64) -> String {
    if rate == 0.0 { "0".into() } else { format!("{rate:.1e}").replace(".0e", "e") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_serial_number_is_a_replacement() {
        let mut port = PhysicalPort::default();
        let replaced = ["A", "A", "", "A", "", "", "B", "B", "C"].map(|serial| {
            let module = Module { serial: serial.into(), ..Module::default() };
            port.set_module(Dated { read: Timestamp::UNIX_EPOCH, value: module }, None).unwrap_or_default().to_string()
        });
        assert_eq!(replaced, ["", "", "", "", "", "", "A", "", "B"]);
    }
}
