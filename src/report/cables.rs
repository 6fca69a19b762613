//! What `cables` prints: a line for each end of each cable.

use std::io::{self, Write};

use super::{columns, spreadsheet};
use crate::{
    fabric::{
        Direction, Location, PortIndex,
        physical::{PhysicalPort, rate_text},
    },
    health::{FindingKind, Snapshot, Trait, Verdict},
    units,
    wire::vendor::{ModuleKind, Topic},
};

const TITLES: [&str; 9] =
    ["PORT", "PEER", "MODULE", "SERIAL", "°C", "RECEIVED dBm", "RAW BER", "SYMBOL BER", "FIRMWARE SAYS"];

/// The ports that have a cable or a module, each followed by its far end.
pub fn ends(snapshot: &Snapshot) -> Vec<PortIndex> {
    let topology = &snapshot.topology;
    let is_inside_switch = |port| topology.link_ends(port).any(|end| topology.node_of(end).is_aggregation_node());
    let has_module = |port| snapshot.module(port).is_some_and(|module| module.kind != ModuleKind::Unplugged);
    let order = |port| (!topology.node_of(port).is_switch(), &topology.node_of(port).name, topology.id(port));
    let mut ports: Vec<_> = snapshot.ports().map(|(port, _)| port).collect();
    ports.retain(|&port| match topology.far_end(port) {
        Some(far) => order(port) < order(far) && !is_inside_switch(port),
        None => topology[port].is_up() || has_module(port),
    });
    ports.sort_by_key(|&port| order(port));
    ports.into_iter().flat_map(|port| topology.link_ends(port)).collect()
}

pub fn write_text(out: &mut dyn Write, snapshot: &Snapshot, ends: &[PortIndex], verdict: &Verdict) -> io::Result<()> {
    columns::write(out, TITLES, &ends.iter().map(|&end| row(snapshot, end)).collect::<Vec<_>>())?;
    let simulated = if snapshot.origin.simulated { " of a SIMULATED fabric" } else { "" };
    writeln!(out, "\nRead {} of {}{simulated}.", verdict.read.ports, units::plural(ends.len(), "port"))?;
    // A weak link that has got worse is a finding of another kind.
    let is_of_hardware =
        |kind: FindingKind| kind.is(Trait::Hardware) || kind.is(Trait::Outage) || kind == FindingKind::Firmware;
    for finding in snapshot.findings.iter().filter(|finding| is_of_hardware(finding.kind)) {
        writeln!(out, "{} {}: {}\n  {}", finding.severity, finding.kind, finding.text, finding.advice)?;
    }
    Ok(())
}

fn row(snapshot: &Snapshot, end: PortIndex) -> [String; 9] {
    let topology = &snapshot.topology;
    let blank = PhysicalPort::default();
    let port = snapshot.physical_port(end).unwrap_or(&blank);
    let module = port.module.as_ref();
    let rates = port.bit_errors.as_ref().map(|errors| errors.rates).unwrap_or_default();
    let cells = [
        Some(topology.port_title(end)),
        topology.far_end(end).map(|far| topology.port_title(far)),
        Some(match module {
            Some(module) => format!("{} {}", module.kind, module.part),
            None => snapshot.physical.why_unknown(topology.id(end).guid, Topic::Module).into(),
        }),
        module.map(|module| module.serial.to_string()),
        module.and_then(|module| module.celsius).map(|celsius| format!("{celsius:.0}")),
        module.map(|module| module.lanes_text(Direction::Receive)),
        rates.raw.map(rate_text),
        rates.symbol.map(rate_text),
        port.diagnosis.as_ref().map(|said| if said.is_complaint { said.message.to_string() } else { "ok".into() }),
    ];
    cells.map(|cell| cell.filter(|cell| !cell.is_empty()).unwrap_or("-".into()))
}

pub fn write_csv(out: &mut dyn Write, snapshot: &Snapshot, ends: &[PortIndex]) -> io::Result<()> {
    let mut table = spreadsheet::writer(out);
    for (index, &end) in ends.iter().enumerate() {
        let cells = cells(snapshot, end);
        if index == 0 {
            table.write_record(cells.iter().map(|(title, _)| title)).map_err(spreadsheet::io_error)?;
        }
        table
            .write_record(cells.iter().map(|(_, cell)| cell.as_deref().unwrap_or_default()))
            .map_err(spreadsheet::io_error)?;
    }
    table.flush()
}

fn text_cell(text: &str) -> Option<String> {
    Some(spreadsheet::text(text).into_owned())
}

fn cells(snapshot: &Snapshot, end: PortIndex) -> Vec<(String, Option<String>)> {
    let topology = &snapshot.topology;
    let (node, far) = (topology.node_of(end), topology.far_end(end));
    let blank = PhysicalPort::default();
    let port = snapshot.physical_port(end).unwrap_or(&blank);
    let (module, firmware) = (port.module.as_ref(), snapshot.firmware(node.guid));
    let rates = port.bit_errors.as_ref().map(|errors| errors.rates).unwrap_or_default();
    let kind = module.map(|module| module.kind.to_string());
    let named = [
        ("node", text_cell(&node.title())),
        ("guid", Some(node.guid.to_string())),
        ("port", Some(topology[end].number.to_string())),
        ("label", Location::of(topology, end).panel.and_then(|label| text_cell(&label))),
        ("peer", far.and_then(|far| text_cell(&topology.node_of(far).title()))),
        ("peer_guid", far.map(|far| topology.node_of(far).guid.to_string())),
        ("peer_port", far.map(|far| topology[far].number.to_string())),
        ("state", Some(topology[end].state.to_string())),
        ("rate", topology[end].link.rate_name()),
        ("firmware", firmware.map(|firmware| firmware.version.to_string())),
        ("psid", firmware.and_then(|firmware| text_cell(&firmware.psid))),
        ("kind", kind.or_else(|| Some(snapshot.physical.why_unknown(node.guid, Topic::Module).into()))),
        ("vendor", module.and_then(|module| text_cell(&module.vendor))),
        ("part", module.and_then(|module| text_cell(&module.part))),
        ("serial", module.and_then(|module| text_cell(&module.serial))),
        ("metres", module.and_then(|module| Some(module.metres?.to_string()))),
        ("celsius", module.and_then(|module| Some(module.celsius?.to_string()))),
        ("raw_ber", rates.raw.map(rate_text)),
        ("effective_ber", rates.effective.map(rate_text)),
        ("symbol_ber", rates.symbol.map(rate_text)),
        ("diagnosis", port.diagnosis.as_ref().and_then(|said| text_cell(&said.message))),
        ("last_down", port.last_down.as_ref().and_then(|last| text_cell(&last.reason))),
    ];
    let mut cells: Vec<_> = named.into_iter().map(|(title, cell)| (title.to_owned(), cell)).collect();
    for (name, direction) in [("rx", Direction::Receive), ("tx", Direction::Transmit)] {
        for number in 1..=8 {
            let lane = module.and_then(|module| module.lanes.iter().find(|lane| lane.number == number));
            cells.push((format!("{name}{number}_dbm"), lane.and_then(|lane| Some(lane.dbm(direction)?.to_string()))));
        }
    }
    cells
}
