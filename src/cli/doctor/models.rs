//! The table for each model on the fabric.

use std::collections::BTreeMap;

use crate::{
    diagnostics::answers::{Answers, Attempts},
    fabric::{Node, PortId, PortIndex, ReadStatus, Topology},
    health::Snapshot,
    report::doctor::{AttributeRow, ModelTable},
    units,
    wire::link::NodeKind,
    workers::{CollectError, Collector, Request},
};

/// Each costs a sweep of its own, and a faulty fabric can claim any number.
const MOST_MODELS: usize = 16;
/// Enough to show how a model answers. `check` is for finding the one node that does not.
const MOST_NODES_OF_A_MODEL: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Model {
    kind: NodeKind,
    vendor_id: u32,
    device_id: u16,
}

impl Model {
    fn of(node: &Node) -> Self {
        Self { kind: node.kind, vendor_id: node.vendor_id, device_id: node.device_id }
    }
}

/// The ports of some nodes of each model, from all over the fabric.
pub fn sample(topology: &Topology) -> Vec<PortIndex> {
    let mut by_model = BTreeMap::<Model, Vec<&Node>>::new();
    for (_, node) in topology.nodes() {
        by_model.entry(Model::of(node)).or_default().push(node);
    }
    let mut ports = Vec::new();
    for nodes in by_model.values() {
        for node in nodes.iter().step_by(nodes.len().div_ceil(MOST_NODES_OF_A_MODEL)) {
            ports.extend(node.slots().filter(|&port| topology.has_counters(port)));
        }
    }
    ports
}

/// A sweep asks for details, FEC counters and modules only on demand, so this opens a port as the dashboard would.
/// From here on, only those ports are polled.
pub fn read_one_port_of_each(collector: &mut Collector) -> Result<(), CollectError> {
    let snapshot = collector.snapshot();
    let mut samples = BTreeMap::<Model, PortId>::new();
    let managers = snapshot.managers.master.iter().chain(&snapshot.managers.standbys);
    let with_sm: Vec<_> = managers.filter_map(|manager| Some(manager.place.as_ref()?.guid)).collect();
    let mut ports: Vec<_> = snapshot.ports().collect();
    // The firmware of an SM's node is left alone, so another of its model shows more.
    ports.sort_by_key(|(_, port)| with_sm.contains(&snapshot.topology[port.node].guid));
    for (index, port) in ports {
        if port.is_up() && snapshot.readings[index].status == ReadStatus::Ok {
            samples.entry(Model::of(&snapshot.topology[port.node])).or_insert(snapshot.topology.id(index));
        }
    }
    for port in samples.into_values().take(MOST_MODELS) {
        collector.select(move |topology| topology.port_index(port).into_iter().collect());
        collector.request(Request::Focus(Some(port)));
        collector.sweep()?;
        collector.read_registers(|_| {})?;
    }
    collector.request(Request::Focus(None));
    Ok(())
}

pub fn tables(snapshot: &Snapshot, answers: &Answers) -> Vec<ModelTable> {
    let topology = &snapshot.topology;
    let Some(local) = snapshot.origin.local_port.and_then(|port| topology.port_index(port)) else { return Vec::new() };
    let row = |(attribute, Attempts { asked, refused, times })| AttributeRow { attribute, asked, refused, times };
    let by_model = answers.attempts(topology, local, |node| Model::of(&topology[node]));
    let table = |(model, attributes): (Model, BTreeMap<String, Attempts>)| ModelTable {
        heading: heading(snapshot, model),
        rows: attributes.into_iter().map(row).collect(),
    };
    by_model.into_iter().map(table).collect()
}

/// `Quantum-2 (vendor 0x2c9, device 0xd2f2): 78 switches; PMA 0x5300`, where the last is the CapabilityMask.
fn heading(snapshot: &Snapshot, model: Model) -> String {
    let nodes = snapshot.topology.nodes().map(|(_, node)| node);
    let nodes: Vec<_> = nodes.filter(|node| Model::of(node) == model).collect();
    let name = nodes.first().and_then(|node| node.model()).unwrap_or("Unknown model");
    let noun = match model.kind {
        NodeKind::Ca => "adapter",
        NodeKind::Switch => "switch",
        NodeKind::Router => "router",
    };
    let count = units::plural(nodes.len(), noun);
    let mut heading = format!("{name} (vendor {:#x}, device {:#x}): {count}", model.vendor_id, model.device_id);

    let readings = nodes.iter().flat_map(|node| node.slots()).map(|port| &snapshot.readings[port]);
    let agents = readings.filter(|reading| !reading.known.is_empty()).map(|reading| reading.agent);
    let mut masks: Vec<_> = agents.map(|agent| (agent.mask, agent.wide_errors)).collect();
    masks.sort_unstable();
    masks.dedup();
    let describe =
        |&(mask, wide_errors)| format!("{mask:#06x}{}", if wide_errors { " with 64-bit errors" } else { "" });
    if !masks.is_empty() {
        heading += &format!("; PMA {}", masks.iter().map(describe).collect::<Vec<_>>().join(", "));
    }
    heading
}
