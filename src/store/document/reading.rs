//! From a document back to a snapshot.

use std::sync::Arc;

use serde::Deserialize;

use super::{
    FORMAT,
    layout::{self, Nodes, PortName, Time},
    physical_reading,
};
use crate::{
    fabric::{
        Discovery, End, FindingId, Manager, Managers, Moment, Node, NodeIndex, Now, Observation, Origin, Phase, Port,
        PortId, ReadStatus, Reading, Rise, Subject, SweepRecord, SweepSummary, Topology,
        hosts::{HostRule, Hosts},
        location::RackPosition,
        partitions::PkeyTable,
        physical::Dated,
        physical::Extent,
    },
    health::{
        Finding, Incident, Mute, Snapshot, Verdict, Viewpoint,
        verdict::{Gap, Standing},
    },
    wire::{
        Counter, Guid, Lid, PhysicalState, PortNumber, PortState,
        counter::OCTETS_PER_WORD,
        link::{LinkSettings, SmState},
        pma::PmaCapabilities,
    },
};

#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error("not a snapshot document, as `fabrictop snapshot` prints: {0}")]
    NotADocument(serde_json::Error),
    #[error("a snapshot document of format {0}, and this fabrictop reads format {FORMAT}; upgrade fabrictop")]
    OtherFormat(u64),
    #[error("a damaged snapshot document: {0}")]
    Damaged(serde_json::Error),
    #[error("node {0} is listed twice")]
    RepeatedNode(Guid),
    #[error("node {} cannot have a port {}", .0.guid, .0.port)]
    NoSuchPort(PortId),
    #[error("the peer of node {} port {} is cabled to another port", .0.guid, .0.port)]
    Miscabled(PortId),
}

/// A text that is handed over is freed before the snapshot is built.
pub fn parse(text: impl AsRef<str>) -> Result<Snapshot, DocumentError> {
    let document = decode(text.as_ref())?;
    drop(text);
    restore(document)
}

fn restore(document: layout::Document<Nodes>) -> Result<Snapshot, DocumentError> {
    let monitor = document.monitor;
    let taken = Now { moment: Moment::START + monitor.run_seconds.0, wall: document.taken.0 };
    let observed = Observation {
        taken,
        origin: Origin {
            simulated: document.simulated,
            device: monitor.device,
            other_subnets: monitor.other_subnets,
            local_port: monitor.local_port.map(port_id),
            interval: monitor.interval_seconds.0,
            keep_lost: None,
            read_only: true,
        },
        phase: match monitor.phase {
            layout::Phase::Discovering => Phase::Discovering,
            layout::Phase::Polling => Phase::Polling,
            layout::Phase::LocalPortDown => Phase::LocalPortDown,
            layout::Phase::HostOnly => Phase::HostOnly,
        },
        discovery: Discovery { duration: document.discovery.seconds.0, mads: document.discovery.mads },
        sweep_count: monitor.sweep_count.max(document.sweeps.len() as u64),
        sweep: document.sweeps.last().map(|sweep| SweepSummary {
            ended: taken,
            duration: sweep.seconds.0,
            mads: sweep.mads,
            unanswered: sweep.unanswered,
            period: sweep.period_seconds.0,
        }),
        managers: document.managers.map(managers).unwrap_or_default(),
        ..Observation::default()
    };
    let was_first_look = document.verdict.as_ref().is_some_and(|it| it.standing == Standing::FirstLook.name());
    let gaps = document.verdict.map(|verdict| verdict.gaps).unwrap_or_default();
    let mut snapshot = Snapshot {
        observed,
        viewpoint: Viewpoint::Past,
        was_first_look,
        findings: Arc::new(document.findings.into_iter().map(finding).collect()),
        findings_between: Arc::new(document.findings_between.into_iter().map(finding).collect()),
        incidents: Arc::new(document.incidents.into_iter().map(incident).collect()),
        ..Snapshot::default()
    };
    if gaps.iter().any(|name| *name == Gap::OpticsIgnored.name()) {
        Arc::make_mut(&mut snapshot.physical).extent = Extent::Ignored;
    }
    for node in &document.nodes.0 {
        add_node(&mut snapshot, node)?;
        let device = physical_reading::read_node(node, taken.wall);
        if device != Default::default() {
            *Arc::make_mut(&mut snapshot.physical).device_mut(node.guid) = device;
        }
    }
    cable(&mut snapshot.topology, &document.nodes.0)?;
    add_history(&mut snapshot, document.recent);
    snapshot.hosts = Arc::new(Hosts::new(&snapshot.topology, &HostRule::default()));
    let mut snapshot = match monitor.scope.and_then(|hostlist| hostlist.parse().ok()) {
        Some(hostlist) => Snapshot {
            findings: snapshot.findings.clone(),
            incidents: snapshot.incidents.clone(),
            ..snapshot.scoped(&hostlist)
        },
        None => snapshot,
    };
    keep_gaps(&mut snapshot, gaps);
    Ok(snapshot)
}

/// Saving must not turn what was partly read into an all-clear.
fn keep_gaps(snapshot: &mut Snapshot, mut names: Vec<String>) {
    if names.is_empty() {
        return;
    }
    let shown = Verdict::of_present(snapshot).gaps;
    names.retain(|name| shown.iter().all(|gap| gap.name() != name));
    names.dedup();
    snapshot.gaps_when_saved = names.into_iter().map(Into::into).collect();
}

fn decode(text: &str) -> Result<layout::Document<Nodes>, DocumentError> {
    #[derive(Deserialize)]
    #[serde(expecting = "a JSON object")]
    struct Versioned {
        format: u64,
    }

    match serde_json::from_slice::<layout::Document<_>>(text.as_bytes()) {
        Ok(document) if document.format == FORMAT => Ok(document),
        Ok(document) => Err(DocumentError::OtherFormat(document.format)),
        Err(fault) if fault.is_eof() && text.contains("\"format\"") => Err(DocumentError::Damaged(fault)),
        Err(fault) => Err(match serde_json::from_slice(text.as_bytes()) {
            Ok(Versioned { format: FORMAT }) => DocumentError::Damaged(fault),
            Ok(Versioned { format }) => DocumentError::OtherFormat(format),
            Err(fault) => DocumentError::NotADocument(fault),
        }),
    }
}

fn port_id(name: PortName) -> PortId {
    PortId { guid: name.guid, port: PortNumber(name.port) }
}

/// A stored time on both clocks.
fn earlier(taken: Now, Time(wall): Time) -> Now {
    let age = taken.wall.duration_since(wall).try_into().unwrap_or_default();
    Now { moment: Moment::START + taken.moment.since(Moment::START).saturating_sub(age), wall }
}

fn add_node(snapshot: &mut Observation, stored: &layout::Node) -> Result<(), DocumentError> {
    let (topology, taken) = (&mut snapshot.topology, snapshot.taken);
    if topology.node_index(stored.guid).is_some() {
        return Err(DocumentError::RepeatedNode(stored.guid));
    }
    let mut node = Node::blank(stored.kind, stored.guid, stored.highest_port());
    node.system_guid = stored.system_guid;
    node.vendor_id = stored.vendor_id;
    node.device_id = stored.device_id;
    node.description = stored.description.clone();
    node.name = if stored.name.is_empty() { &stored.description } else { &stored.name }.clone();
    node.enhanced_port_zero = stored.enhanced_port_zero;
    node.lost = stored.lost.map(|since| earlier(taken, since));
    let node = topology.add_node(node);
    for slot in topology[node].slots() {
        topology[slot].listed = false;
    }
    let position = RackPosition { rack: stored.rack.clone(), unit: stored.unit.clone() };
    Arc::make_mut(&mut topology.placement).place(stored.guid, &position);
    for port in &stored.ports {
        let id = PortId { guid: stored.guid, port: PortNumber(port.number) };
        let index = topology[node].port(id.port).ok_or(DocumentError::NoSuchPort(id))?;
        fill_port(&mut topology[index], port, stored.guid, taken);
        if let Some(label) = &port.cable_label {
            Arc::make_mut(&mut topology.placement).label(id, label);
        }
        snapshot.readings[index] = reading(port, taken);
        if let Some(stored) = &port.pkeys {
            let value = PkeyTable::new(stored.keys.iter().filter_map(|key| key.parse().ok()).collect());
            Arc::make_mut(&mut snapshot.partitions).insert(id, Dated { read: stored.read.0, value });
        }
    }
    address_switch(topology, node);
    Ok(())
}

/// A switch's port 0 is not listed, but it holds the address that its other ports carry.
fn address_switch(topology: &mut Topology, node: NodeIndex) {
    let Some(zero) = topology[node].port(PortNumber::MANAGEMENT) else { return };
    let Some((guid, lid, lmc)) = topology.ports_of(node).next().map(|(_, port)| (port.guid, port.lid, port.lmc)) else {
        return;
    };
    let (state, physical) = match topology[node].lost {
        Some(_) => (PortState::Down, PhysicalState::Unknown),
        None => (PortState::Active, PhysicalState::LinkUp),
    };
    topology[zero] = Port { guid, lid, lmc, state, physical, listed: false, ..topology[zero] };
}

fn fill_port(port: &mut Port, stored: &layout::Port, node_guid: Guid, taken: Now) {
    port.listed = true;
    port.guid = stored.guid.unwrap_or(node_guid);
    port.lid = Lid(stored.lid.unwrap_or_default());
    port.lmc = stored.lmc;
    port.state = stored.state;
    port.physical = stored.physical;
    port.changed = stored.changed.map(|changed| earlier(taken, changed));
    port.link = LinkSettings {
        width: stored.width,
        speed: stored.speed,
        widths_supported: stored.supported.widths.iter().copied().collect(),
        widths_enabled: stored.enabled.widths.iter().copied().collect(),
        speeds_supported: stored.supported.speeds.iter().copied().collect(),
        speeds_enabled: stored.enabled.speeds.iter().copied().collect(),
        mtu_bytes: stored.mtu,
        mtu_cap_bytes: stored.mtu_cap,
        data_vls: stored.vls,
    };
}

fn reading(stored: &layout::Port, taken: Now) -> Reading {
    let (at, counters, saturated) = match &stored.last_known {
        Some(last) if stored.reading != ReadStatus::Ok => (earlier(taken, last.time), &last.counters, &last.saturated),
        _ => (taken, &stored.counters, &stored.saturated),
    };
    let mut reading = Reading::default();
    reading.status = stored.reading;
    reading.at = at.moment;
    reading.agent = PmaCapabilities { mask: stored.agent_capabilities, wide_errors: stored.wide_errors };
    reading.known = counters.present;
    reading.saturated = saturated.0;
    reading.unsupported = stored.unsupported.0;
    reading.implausible = stored.implausible.0;
    reading.totals = counters.counts.clone();
    reading.risen = stored.risen.counts.clone();
    if let Some(rates) = &stored.rates {
        let words = |bytes: Option<f32>| bytes.map(|bytes| bytes / OCTETS_PER_WORD as f32);
        for (counter, rate) in [
            (Counter::PortXmitData, words(rates.xmit_bytes)),
            (Counter::PortRcvData, words(rates.rcv_bytes)),
            (Counter::PortXmitPkts, rates.xmit_packets),
            (Counter::PortRcvPkts, rates.rcv_packets),
            (Counter::PortXmitWait, rates.xmit_wait),
        ] {
            reading.set_rate(counter, rate.filter(|rate| (0.0..=f32::MAX).contains(rate)).map(f64::from));
        }
    }
    reading
}

/// A peer that the document does not list stays unknown: it may cover only a part of the fabric.
fn cable(topology: &mut Topology, nodes: &[layout::Node]) -> Result<(), DocumentError> {
    for (node, port) in nodes.iter().flat_map(|node| node.ports.iter().map(move |port| (node, port))) {
        let id = PortId { guid: node.guid, port: PortNumber(port.number) };
        let near = topology.port_index(id).ok_or(DocumentError::NoSuchPort(id))?;
        let [peer, former_peer] = [port.peer, port.former_peer].map(|name| topology.port_index(port_id(name?)));
        match peer {
            Some(far) if [(near, far), (far, near)].iter().any(|&(a, b)| topology[a].peer.is_some_and(|c| c != b)) => {
                return Err(DocumentError::Miscabled(id));
            }
            Some(far) => topology.connect(near, far),
            None if topology[near].peer.is_none() => topology[near].former_peer = former_peer,
            None => {}
        }
    }
    Ok(())
}

fn add_history(snapshot: &mut Observation, recent: Option<layout::Recent>) {
    let span = recent.as_ref().map(|recent| recent.seconds.0).unwrap_or_default();
    let mut rises = Vec::new();
    for stored in recent.into_iter().flat_map(|recent| recent.ports) {
        if let Some(port) = snapshot.topology.port_index(PortId { guid: stored.guid, port: PortNumber(stored.port) }) {
            let risen = stored.risen;
            rises.extend(risen.present.iter().map(|counter| Rise {
                port,
                counter,
                delta: risen.counts.get(counter),
                span,
            }));
        }
    }
    let slots = snapshot.topology.port_slots();
    snapshot.history.push(SweepRecord::new(snapshot.taken, span, &snapshot.readings, slots, rises));
}

fn managers(stored: Vec<layout::Manager>) -> Managers {
    let mut managers = Managers { checked: true, ..Managers::default() };
    for stored in stored {
        let place = stored.guid.map(|guid| Subject { guid, name: stored.name, port: stored.port.map(PortNumber) });
        let manager = Manager { place, lid: Lid(stored.lid), state: stored.state, priority: stored.priority };
        match managers.master {
            None if manager.state == SmState::Master => managers.master = Some(manager),
            _ => managers.standbys.push(manager),
        }
    }
    managers
}

fn incident(stored: layout::Incident) -> Incident {
    let incident = Incident::new(finding(stored.finding), stored.closed.map(|time| time.0));
    Incident { excuse: stored.excuse, is_still_gone: stored.still_gone, ..incident }
}

fn finding(stored: layout::Finding) -> Finding {
    Finding {
        id: FindingId(stored.id),
        kind: stored.kind,
        severity: stored.severity,
        first_seen: stored.first_seen.0,
        last_seen: stored.last_seen.0,
        ends: stored.ends.iter().map(|end| End { guid: end.guid, port: end.port.map(PortNumber) }).collect(),
        hosts: stored.hosts,
        affected: stored.affected,
        waiting: stored
            .waiting
            .iter()
            .filter_map(|end| Some(PortId { guid: end.guid, port: PortNumber(end.port?) }))
            .collect(),
        summary: stored.summary.unwrap_or_else(|| stored.text.clone()),
        text: stored.text,
        evidence: stored.evidence,
        advice: stored.advice,
        replaces: Vec::new(),
        has_died: false,
        mute: stored.mute.map(|mute| Mute {
            up_to: None,
            reason: mute.reason,
            user: mute.user,
            since: mute.since.0,
            until: mute.until.map(|until| until.0),
        }),
    }
}
