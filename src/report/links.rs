//! Every cable once: as a table, as JSON, or as a plan.

use std::io::{self, Write};

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::{columns, json, spreadsheet};
use crate::{
    fabric::{
        Link, Location, PortIndex, Text, Topology, hostlist::natural_order, location::node_name, plan::OWN_HEADINGS,
    },
    health::{
        Snapshot,
        plan::{Resolver, Target},
    },
    units,
    wire::{Guid, PhysicalState},
};

/// Adding a field keeps the number; changing what one means raises it.
const FORMAT: u64 = 1;

/// Each link in scope by one of its ports, in the order of their names. That port is the switch's, or the lower switch's.
/// Links that were seen to go down are among them, and the links inside a switch to its SHARP node are not.
pub fn list(snapshot: &Snapshot) -> Vec<PortIndex> {
    let topology = &snapshot.topology;
    let rank =
        |port| (!topology.node_of(port).is_switch(), snapshot.hosts.tier(topology[port].node), topology.id(port));
    let is_first_end = |&port: &PortIndex| match topology.far_end(port) {
        Some(far) => rank(port) < rank(far) && !topology.node_of(far).is_aggregation_node(),
        None => topology[port].is_up(),
    };
    let mut links: Vec<_> = snapshot.ports().map(|(port, _)| port).filter(is_first_end).collect();
    let names: Vec<_> = topology.nodes().map(|(node, _)| node_name(topology, node)).collect();
    let name = |port: PortIndex| &names[topology[port].node.get()];
    links.sort_by(|&a, &b| natural_order(name(a), name(b)).then(topology.id(a).cmp(&topology.id(b))));
    links
}

/// As [`list`], with a cable that has planes once, and without the links between the chips of a switch.
pub fn cables(snapshot: &Snapshot) -> Vec<PortIndex> {
    let topology = &snapshot.topology;
    let mut cables = list(snapshot);
    let mut listed = FxHashSet::default();
    cables.retain(|&port| !topology.is_inside_switch(port) && listed.insert(topology.cable_end(port)));
    cables.into_iter().map(|port| topology.leading_plane(port)).collect()
}

/// `active`, `init`, `down` or `disabled`: the worse of its ends.
fn state(topology: &Topology, port: PortIndex) -> &'static str {
    let ends = topology.link_ends(port).map(|end| &topology[end]);
    if ends.clone().any(|end| end.physical == PhysicalState::Disabled) {
        return PhysicalState::Disabled.name();
    }
    ends.map(|end| end.state).min().unwrap_or_default().name()
}

pub fn write_text(out: &mut dyn Write, snapshot: &Snapshot, links: &[PortIndex]) -> io::Result<()> {
    let topology = &snapshot.topology;
    let row = |&port: &PortIndex| {
        let Link { near, far, label } = Link::of(topology, port);
        let (far_name, far_panel) = far.map_or(("?".into(), None), |far| (far.to_string(), far.panel));
        let or_blank = |text: Option<Text>| text.map(|text| text.to_string()).unwrap_or_default();
        let (rate, state) = (topology.rate_name(port).unwrap_or_default(), state(topology, port).into());
        [near.to_string(), or_blank(near.panel), far_name, or_blank(far_panel), rate, state, or_blank(label)]
    };
    let rows: Vec<_> = links.iter().map(row).collect();
    columns::write(out, ["Port", "Panel", "Other end", "Panel", "Rate", "State", "Cable"], &rows)?;
    let simulated = if snapshot.origin.simulated { " of a SIMULATED fabric" } else { "" };
    writeln!(out, "{}{simulated}.", units::plural(links.len(), "link"))
}

#[derive(Serialize)]
struct Document {
    format: u64,
    simulated: bool,
    links: Vec<JsonLink>,
}

#[derive(Serialize)]
struct JsonLink {
    a: JsonEnd,
    b: Option<JsonEnd>,
    rate: Option<String>,
    state: &'static str,
    cable_label: Option<Text>,
}

#[derive(Serialize)]
struct JsonEnd {
    guid: Guid,
    node: Text,
    port: u8,
    label: Option<Text>,
    rack: Option<Text>,
    unit: Option<Text>,
}

impl From<Location> for JsonEnd {
    fn from(Location { id, node, panel, position, .. }: Location) -> Self {
        Self { guid: id.guid, node, port: id.port.0, label: panel, rack: position.rack, unit: position.unit }
    }
}

pub fn write_json(out: &mut dyn Write, snapshot: &Snapshot, links: &[PortIndex]) -> io::Result<()> {
    let topology = &snapshot.topology;
    let link = |&port: &PortIndex| {
        let Link { near, far, label } = Link::of(topology, port);
        let (rate, state) = (topology.rate_name(port), state(topology, port));
        JsonLink { a: near.into(), b: far.map(JsonEnd::from), rate, state, cable_label: label }
    };
    let links = links.iter().map(link).collect();
    json::write(out, &Document { format: FORMAT, simulated: snapshot.origin.simulated, links })
}

/// Only the links that are up and whose far end is known, so that the fabric passes its own plan.
pub fn write_plan(out: &mut dyn Write, snapshot: &Snapshot, links: &[PortIndex]) -> io::Result<()> {
    let topology = &snapshot.topology;
    let resolver = Resolver::new(topology, &snapshot.hosts);
    let mut table = spreadsheet::writer(out);
    table.write_record(OWN_HEADINGS).map_err(spreadsheet::io_error)?;
    for (near, far) in links.iter().filter_map(|&near| Some((near, topology[near].peer?))) {
        let [(a_node, a_port), (b_node, b_port)] =
            [near, far].map(|end| in_plan(snapshot, &resolver, topology.cable_end(end)));
        let [a, b] = [near, far].map(|end| topology.placement.position(topology.node_of(end).guid));
        // A plane that is down is a fault, and no part of a plan.
        let rate = match (topology.planes(near), topology[near].link.speed) {
            (Some(planes), Some(speed)) => format!("{}{speed}", planes.width()),
            _ => topology.rate_name(near).unwrap_or_default(),
        };
        let optional = [Link::of(topology, near).label, a.rack, a.unit, b.rack, b.unit].map(Option::unwrap_or_default);
        let cells = [&a_node, &a_port, &b_node, &b_port, &rate].map(String::as_str);
        let cells = cells.into_iter().chain(optional.iter().map(Text::as_str));
        table.write_record(cells.map(|cell| spreadsheet::text(cell).into_owned())).map_err(spreadsheet::io_error)?;
    }
    table.flush()
}

/// The plainest node and port that lead back to this port alone. Ports are numbers: a spreadsheet makes a date of `1/5/2`.
fn in_plan(snapshot: &Snapshot, resolver: &Resolver, port: PortIndex) -> (String, String) {
    let topology = &snapshot.topology;
    let (index, number) = (topology[port].node, topology[port].number.to_string());
    let node = &topology[index];
    let has_one_cable = node.port_count == 1 || topology.planes(port).is_some();
    let mut ways = Vec::new();
    if let (Some(host), Some(adapter)) = (snapshot.hosts.host_of(index), snapshot.hosts.adapter_name(index))
        && !adapter.starts_with("0x")
    {
        let adapter = if has_one_cable { adapter.to_string() } else { format!("{adapter}/{number}") };
        ways.push((host.name.to_string(), adapter));
    }
    if !node.is_nameless() {
        ways.push((node_name(topology, index).to_string(), number.clone()));
        ways.push((node.name.trim().to_owned(), number.clone()));
    }
    let leads_back = |(node, name): &(String, String)| {
        !node.contains('\u{a0}') && !node.starts_with('"') && resolver.resolve(node, name) == Ok(Target::Port(port))
    };
    ways.into_iter().find(leads_back).unwrap_or_else(|| (node.guid.to_string(), number))
}
