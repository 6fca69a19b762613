//! The records of `ibdiagnet2.cables`: a heading for each port, and `Name: value` lines below it.

use rustc_hash::FxHashMap;

use super::{Source, known, module::add_module, plain};
use crate::{
    fabric::{Omitted, PortIndex, Topology, physical::Physical},
    formats::{LineError, file::numbered_lines},
    wire::{Guid, PortNumber},
};

/// Many times what any version writes.
const MOST_FIELDS: usize = 1000;

struct Record<'a> {
    line: usize,
    /// `None` for a port that the other file, which may be of another run, does not have.
    port: Option<PortIndex>,
    fields: FxHashMap<String, &'a str>,
}

pub fn parse(
    text: &str,
    source: &mut Source<'_>,
    topology: &Topology,
    physical: &mut Physical,
) -> Result<(), LineError> {
    let mut enter = |record: Record<'_>| {
        let Some(port) = record.port else {
            source.pass_over(Omitted::ModulesOfUnknownPorts, record.line, "");
            return Ok(());
        };
        add_module(topology, physical, port, source, record.line, &|name| known(record.fields.get(name)?))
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
            if let Some(ended) = open.replace(Record { line: number, port, fields: FxHashMap::default() }) {
                fewest_fields = fewest_fields.into_iter().chain([ended.fields.len()]).min();
                enter(ended)?;
            }
        } else if let (Some(record), Some((name, value))) = (&mut open, line.split_once(':')) {
            record.fields.insert(plain(name), value);
            if record.fields.len() > MOST_FIELDS {
                return Err(LineError::new(number, format!("more than the limit of {MOST_FIELDS} lines for a module")));
            }
        }
    }
    match (open, last_line) {
        (None, None) => Ok(()),
        (None, Some(_)) => Err(LineError::new(1, "no line that begins with Port= follows; expected ibdiagnet2.cables")),
        (Some(last), Some(line)) if Some(last.fields.len()) < fewest_fields && !ends_in_blank_line(text) => {
            Err(LineError::new(line, "the file is cut off in the middle of a module"))
        }
        (Some(record), _) => enter(record),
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
