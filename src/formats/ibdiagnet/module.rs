//! One module, from a record of `ibdiagnet2.cables` or from a row of the table that newer versions have in its place.

use super::Source;
use crate::{
    fabric::{
        Omitted, PortIndex, Topology, label,
        physical::{Dated, Module, Physical},
    },
    formats::{LONGEST_NAME, LineError},
    wire::vendor::{LaneReading, Limits, ModuleKind, ModuleLimits, ModulePage, PowerUnit, plausible_celsius},
};

/// A module's upper limit of power is a few dBm, or thousands of microwatts. In dBm, negative numbers begin at 32768.
const UPPER_LIMITS_IN_MICROWATTS: std::ops::Range<f32> = 100.0..65_400.0;

/// A field by its name in lower case, with nothing but letters and digits.
type Fields<'a> = dyn Fn(&str) -> Option<&'a str> + 'a;

pub fn add_module(
    topology: &Topology,
    physical: &mut Physical,
    port: PortIndex,
    source: &mut Source<'_>,
    line: usize,
    field: &Fields<'_>,
) -> Result<(), LineError> {
    let text = |name| field(name).unwrap_or_default().to_owned();
    if ["vendor", "pn", "sn", "fwversion"].into_iter().filter_map(field).any(|text| text.len() > LONGEST_NAME) {
        return Err(LineError::new(line, format!("a name is longer than the limit of {LONGEST_NAME} bytes")));
    }
    let is_copper =
        ["typedesc", "type"].into_iter().filter_map(field).any(|kind| kind.to_lowercase().contains("copper"));
    let mut page = ModulePage {
        kind: if is_copper { ModuleKind::Copper } else { ModuleKind::Optical },
        vendor: text("vendor"),
        part: text("pn"),
        serial: text("sn"),
        firmware: field("fwversion").map(str::to_owned),
        metres: field("length").or(field("lengthdesc")).and_then(|length| amount(length, "m")),
        ..ModulePage::default()
    };
    if page.part.is_empty() && page.serial.is_empty() {
        return Ok(());
    }
    if !is_copper {
        Monitors { field, source, line }.read_into(&mut page);
    }
    let mut value = Module::new(&page, &topology[port], None);
    // The file does not say which lanes of a shared module it gives.
    value.has_other_lanes |= !label::module_mates(topology, port).is_empty();
    physical.port_mut(topology.id(port)).module = Some(Dated { read: source.time, value });
    Ok(())
}

/// What an optical module measures, and its limits.
struct Monitors<'a, 'f, 's> {
    field: &'a Fields<'f>,
    source: &'a mut Source<'s>,
    line: usize,
}

impl Monitors<'_, '_, '_> {
    fn read_into(&mut self, page: &mut ModulePage) {
        let celsius = |text: &str| amount(text, "c").or_else(|| amount(text, ""));
        page.celsius = self.value("temperature", celsius).and_then(plausible_celsius);
        page.volts = self.value("supplyvoltagereporting", volts);
        let too_cold = self.value("alarmtemperaturelowthresh", celsius);
        let too_hot = self.value("alarmtemperaturehighthresh", celsius).and_then(plausible_celsius);

        let unit = self.unit_of_bare_powers();
        let power = |text: &str| dbm(text, unit);
        let [rx_dbm, tx_dbm] = ["rx", "tx"].map(|side| {
            let low = self.value(&format!("{side}powerlowthresh"), power).flatten();
            Limits::new(low, self.value(&format!("{side}powerhighthresh"), power).flatten())
        });
        page.limits = ModuleLimits { celsius: Limits::new(too_cold, too_hot), rx_dbm, tx_dbm };

        for (index, lane) in page.lanes.iter_mut().enumerate() {
            let number = index + 1;
            let [rx_dbm, tx_dbm] =
                ["rx", "tx"].map(|side| self.value(&format!("{side}{number}power"), power).flatten());
            let bias_ma = self.value(&format!("tx{number}bias"), |text| amount(text, "ma")).filter(|&bias| bias > 0.0);
            *lane = LaneReading { rx_dbm, tx_dbm, bias_ma };
            if bias_ma.is_some() {
                page.lanes_in_use = number;
            }
        }
        let mut powers = page.lanes.iter().flat_map(|lane| [lane.rx_dbm, lane.tx_dbm]).flatten();
        page.whole_dbm = unit != Some(PowerUnit::Microwatts) && powers.all(|dbm| dbm.fract() == 0.0);
    }

    /// A field that is there and cannot be understood is noted.
    fn value<T>(&mut self, name: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let value = parse((self.field)(name)?);
        if value.is_none() {
            self.source.pass_over(Omitted::Values, self.line, name);
        }
        value
    }

    /// Versions and devices differ in it, and only the upper limit tells.
    fn unit_of_bare_powers(&self) -> Option<PowerUnit> {
        let mut limits = ["rxpowerhighthresh", "txpowerhighthresh"].into_iter().filter_map(self.field);
        let upper = limits.find_map(|limit| amount(limit, ""))?;
        Some(if UPPER_LIMITS_IN_MICROWATTS.contains(&upper) { PowerUnit::Microwatts } else { PowerUnit::WholeDbm })
    }
}

/// The number in `7.242 mA` or `58C`. One without its unit could mean anything.
fn amount(text: &str, unit: &str) -> Option<f32> {
    text.trim().to_lowercase().strip_suffix(unit)?.trim().parse().ok().filter(|amount: &f32| amount.is_finite())
}

fn volts(text: &str) -> Option<f32> {
    let units = [("uv", 1e6), ("mv", 1e3), ("v", 1.0)];
    units.into_iter().find_map(|(unit, in_a_volt)| Some(amount(text, unit)? / in_a_volt))
}

/// From `1.585 mW, 2.000 dBm`, from either half of that, or from a whole number in `bare_unit`. `None` if it is not
/// understood, and `Some(None)` if it says that the module measured nothing.
fn dbm(text: &str, bare_unit: Option<PowerUnit>) -> Option<Option<f32>> {
    let in_unit = |unit| text.split(',').find_map(|half| amount(half, unit));
    // ibdiagnet prints whole dBm without their sign, as 16 bits, and the mW are then wrong.
    if let Some(printed) = in_unit("dbm") {
        let dbm = if printed >= 32768.0 { printed - 65536.0 } else { printed };
        if PowerUnit::WholeDbm.dbm(dbm as i16 as u16).is_some() {
            return Some(Some(dbm));
        }
    }
    match in_unit("mw").map(|milliwatts| milliwatts * 1000.0).or_else(|| in_unit("uw")) {
        Some(microwatts @ 0.0..) => Some(PowerUnit::Microwatts.dbm(microwatts.round() as u16)),
        Some(_) => Some(None),
        None => {
            let bare = amount(text, "").filter(|bare| bare.fract() == 0.0 && (-100.0..65_536.0).contains(bare))?;
            Some(bare_unit?.dbm(bare as i32 as u16))
        }
    }
}
