//! NVIDIA's vendor class: firmware, modules and bit error rates. docs/cables.md says what each part rests on.

mod device;
mod link;
mod module;
mod pcie;
mod request;

pub use device::{Fans, GeneralInfo, Temperature, Version, ib_port, module_lanes};
pub use link::{BitErrors, DownReason, ErrorCounts, ErrorRates, LastDown, Side, Troubleshooting};
pub use module::{DARK_DBM, LaneReading, Limits, ModuleKind, ModuleLimits, ModulePage, WHOLE_DBM_STEP};
pub use pcie::{PcieLink, PcieRate};
pub use request::{ChipPort, PortAddress, PowerUnit, Topic, VendorGet};

use std::time::Duration;

use super::mad::{Attribute, WireError, require};

pub const GENERAL_INFO: Attribute = Attribute(0x0017);
pub const REGISTER: Attribute = Attribute(0x0051);

/// In the payload, a register follows its block number. A page of PDDR or a group of PPCNT follows two more words.
const REGISTER_START: usize = 4;
const PAGE_START: usize = REGISTER_START + 8;

fn part<'a>(what: &'static str, payload: &'a [u8], start: usize, bytes: usize) -> Result<&'a [u8], WireError> {
    require(what, payload, start + bytes).map(|()| &payload[start..start + bytes])
}

/// Up to its first NUL and without its padding, but still untrusted.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim().to_owned()
}

fn emit_text(text: &str, bytes: &mut [u8]) {
    for (slot, byte) in bytes.iter_mut().zip(text.bytes()) {
        *slot = byte;
    }
}

/// A sensor that is absent reads 0, and one that is broken reads anything.
pub fn plausible_celsius(celsius: f32) -> Option<f32> {
    (celsius != 0.0 && (-40.0..=150.0).contains(&celsius)).then_some(celsius)
}

/// A device that keeps no such time gives 0, or has every bit set.
pub fn plausible_age(age: Duration) -> Option<Duration> {
    (!age.is_zero() && age < Duration::from_hours(24 * 366 * 20)).then_some(age)
}

fn hundredths(value: f32) -> f32 {
    (value * 100.0).round() / 100.0
}
