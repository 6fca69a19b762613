//! Modules, from `ibdiagnet2.cables` or from the table that newer versions have in its place.

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::{known, plain};
use crate::{
    fabric::{
        PortIndex, Topology, label,
        physical::{Dated, Module, Physical},
    },
    formats::{LineError, file::numbered_lines},
    wire::{
        Guid, PortNumber,
        vendor::{LaneReading, Limits, ModuleKind, ModuleLimits, ModulePage, PowerUnit, plausible_celsius},
    },
};

/// A field by its name in lower case, with nothing but letters and digits.
type Fields<'a> = dyn Fn(&str) -> Option<&'a str> + 'a;

struct Record<'a> {
    /// `None` for a port that the other file, which may be of another run, does not have.
    port: Option<PortIndex>,
    fields: FxHashMap<String, &'a str>,
}

pub fn parse(text: &str, read: Timestamp, topology: &Topology, physical: &mut Physical) -> Result<(), LineError> {
    let mut enter = |record: Record<'_>| {
        if let Some(port) = record.port {
            add_module(topology, physical, port, read, &|name| known(record.fields.get(name)?));
        }
    };
    let mut open: Option<Record<'_>> = None;
    let mut last_line = None;
    let mut fewest_fields: Option<usize> = None;
    for (number, line) in numbered_lines(text).map(|(number, line)| (number, line.trim())) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        last_line = Some(number);
        if line.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("port=")) {
            let (guid, port) = heading(line).ok_or(LineError::new(number, "expected Port=NUMBER and GUID=NUMBER"))?;
            let port = topology.port_with_guid(guid).and_then(|holder| topology.node_of(holder).port(port));
            if let Some(ended) = open.replace(Record { port, fields: FxHashMap::default() }) {
                fewest_fields = fewest_fields.into_iter().chain([ended.fields.len()]).min();
                enter(ended);
            }
        } else if let (Some(record), Some((name, value))) = (&mut open, line.split_once(':')) {
            record.fields.insert(plain(name), value);
        }
    }
    match (open, last_line) {
        (None, None) => Ok(()),
        (None, Some(_)) => Err(LineError::new(1, "no line that begins with Port= follows; expected ibdiagnet2.cables")),
        (Some(last), Some(line)) if Some(last.fields.len()) < fewest_fields && !ends_in_blank_line(text) => {
            Err(LineError::new(line, "the file is cut off in the middle of a module"))
        }
        (Some(record), _) => {
            enter(record);
            Ok(())
        }
    }
}

/// As each whole record does.
fn ends_in_blank_line(text: &str) -> bool {
    numbered_lines(text).last().is_some_and(|(_, line)| line.trim().is_empty())
}

/// `Port=1 Lid=0x0018 GUID=0x0002c90300100000 Port Name=...`
fn heading(line: &str) -> Option<(Guid, PortNumber)> {
    let value = |wanted: &str| {
        let mut pairs = line.split_whitespace().filter_map(|word| word.split_once('='));
        pairs.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    };
    Some((value("guid")?.parse().ok()?, PortNumber(value("port")?.parse().ok()?)))
}

pub fn add_module(topology: &Topology, physical: &mut Physical, port: PortIndex, read: Timestamp, field: &Fields<'_>) {
    let text = |name| field(name).unwrap_or_default().to_owned();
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
        return;
    }
    if !is_copper {
        read_monitors(&mut page, field);
    }
    let mut value = Module::new(&page, &topology[port], None);
    // The file does not say which lanes of a shared module it gives.
    value.has_other_lanes |= !label::module_mates(topology, port).is_empty();
    physical.port_mut(topology.id(port)).module = Some(Dated { read, value });
}

fn read_monitors(page: &mut ModulePage, field: &Fields<'_>) {
    let celsius = |name| amount(field(name)?, "c");
    page.celsius = celsius("temperature").and_then(plausible_celsius);
    page.volts =
        field("supplyvoltagereporting").and_then(|supply| amount(supply, "uv")).map(|microvolts| microvolts / 1e6);
    let limit = |name: String| PowerUnit::WholeDbm.dbm(field(&name)?.parse().ok()?);
    let limits =
        |side: &str| Limits::new(limit(format!("{side}powerlowthresh")), limit(format!("{side}powerhighthresh")));
    page.limits = ModuleLimits {
        celsius: Limits::new(
            celsius("alarmtemperaturelowthresh"),
            celsius("alarmtemperaturehighthresh").and_then(plausible_celsius),
        ),
        rx_dbm: limits("rx"),
        tx_dbm: limits("tx"),
    };
    for (index, lane) in page.lanes.iter_mut().enumerate() {
        let number = index + 1;
        let power = |side: &str| field(&format!("{side}{number}power")).and_then(dbm);
        let bias_ma = field(&format!("tx{number}bias")).and_then(|bias| amount(bias, "ma")).filter(|&bias| bias > 0.0);
        *lane = LaneReading { rx_dbm: power("rx"), tx_dbm: power("tx"), bias_ma };
        if bias_ma.is_some() {
            page.lanes_in_use = number;
        }
    }
    page.whole_dbm =
        page.lanes.iter().flat_map(|lane| [lane.rx_dbm, lane.tx_dbm]).flatten().all(|dbm| dbm.fract() == 0.0);
}

/// The number in `7.242 mA` or `58C`. One without its unit could mean anything.
fn amount(text: &str, unit: &str) -> Option<f32> {
    text.trim().to_lowercase().strip_suffix(unit)?.trim().parse().ok().filter(|amount: &f32| amount.is_finite())
}

/// From `1.585 mW, 2.000 dBm`. ibdiagnet prints whole dBm without their sign, as 16 bits, and the mW are then wrong.
fn dbm(text: &str) -> Option<f32> {
    let printed = amount(text.rsplit(',').next()?, "dbm")?;
    let dbm = if printed >= 32768.0 { printed - 65536.0 } else { printed };
    PowerUnit::WholeDbm.dbm(dbm as i16 as u16).and(Some(dbm))
}
