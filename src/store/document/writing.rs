//! From a snapshot to its document, one node at a time.

use std::{
    io::{self, Write},
    time::Duration,
};

use serde::{Serialize, Serializer};

use super::{
    FORMAT,
    layout::{self, Abilities, Names, PortName, Seconds, Time, Values},
    physical,
};
use crate::{
    fabric::{
        Location, Manager, NodeIndex, Phase, PortId, PortIndex, ReadStatus, Reading, SweepSummary, plan::LeftOut,
    },
    health::{Finding, Incident, Snapshot, plan::Tally, verdict::Verdict},
    wire::{
        Counter,
        counter::OCTETS_PER_WORD,
        link::{Speeds, Widths},
    },
};

const RECENT: Duration = Duration::from_secs(60);

/// `out` should be buffered.
pub fn write(out: &mut dyn Write, snapshot: &Snapshot, sweeps: &[SweepSummary]) -> io::Result<()> {
    let managers = &snapshot.managers;
    let document = layout::Document {
        format: FORMAT,
        taken: Time(snapshot.taken.wall),
        simulated: snapshot.origin.simulated,
        discovery: layout::Discovery { seconds: Seconds(snapshot.discovery.duration), mads: snapshot.discovery.mads },
        sweeps: sweeps.iter().map(sweep).collect(),
        monitor: monitor(snapshot),
        managers: managers.checked.then(|| managers.all().map(manager).collect()),
        nodes: Nodes(snapshot),
        findings: snapshot.findings.iter().map(finding).collect(),
        findings_between: snapshot.findings_between.iter().map(finding).collect(),
        incidents: snapshot.incidents.iter().map(incident).collect(),
        verdict: Some(verdict(snapshot)),
        recent: recent(snapshot),
        plan: plan(snapshot),
    };
    serde_json::to_writer(&mut *out, &document)?;
    writeln!(out)
}

fn incident(incident: &Incident) -> layout::Incident {
    layout::Incident {
        finding: finding(&incident.finding),
        closed: incident.closed.map(Time),
        excuse: incident.excuse.clone(),
        still_gone: incident.is_still_gone,
    }
}

struct Nodes<'a>(&'a Snapshot);

impl Serialize for Nodes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.nodes().map(|(index, _)| node(self.0, index)))
    }
}

fn verdict(snapshot: &Snapshot) -> layout::StoredVerdict {
    let Verdict { standing, gaps, .. } = Verdict::of_present(snapshot);
    layout::StoredVerdict { standing: standing.name().into(), gaps: gaps.iter().map(|gap| gap.name().into()).collect() }
}

fn plan(snapshot: &Snapshot) -> Option<layout::Plan> {
    let plan = snapshot.plan.as_ref()?;
    let Tally { planned, right, miswired, missing, unchecked, .. } = plan.tally(snapshot.scope.as_deref());
    let row =
        |it: &LeftOut| layout::LeftOutRow { file: it.row.file.clone(), line: it.row.line, reason: it.reason.clone() };
    Some(layout::Plan {
        planned,
        right,
        miswired,
        missing,
        unchecked,
        left_out: plan.left_out.iter().map(row).collect(),
    })
}

fn sweep(sweep: &SweepSummary) -> layout::Sweep {
    layout::Sweep {
        seconds: Seconds(sweep.duration),
        mads: sweep.mads,
        unanswered: sweep.unanswered,
        period_seconds: Seconds(sweep.period),
    }
}

fn monitor(snapshot: &Snapshot) -> layout::Monitor {
    layout::Monitor {
        device: snapshot.origin.device.clone(),
        other_subnets: snapshot.origin.other_subnets.clone(),
        local_port: snapshot.origin.local_port.map(port_name),
        phase: match snapshot.phase {
            Phase::Discovering => layout::Phase::Discovering,
            Phase::Polling => layout::Phase::Polling,
            Phase::LocalPortDown => layout::Phase::LocalPortDown,
            Phase::HostOnly => layout::Phase::HostOnly,
        },
        interval_seconds: Seconds(snapshot.origin.interval),
        run_seconds: Seconds(snapshot.taken.moment.since(Default::default())),
        sweep_count: snapshot.sweep_count,
        scope: snapshot.scope.as_ref().map(|scope| scope.hostlist().to_string()),
        traffic_step_seconds: snapshot.timeline.as_ref().and_then(|timeline| timeline.traffic_step).map(Seconds),
    }
}

fn manager(manager: &Manager) -> layout::Manager {
    let place = manager.place.as_ref();
    layout::Manager {
        guid: place.map(|place| place.guid),
        port: place.and_then(|place| Some(place.port?.0)),
        name: place.map(|place| place.name.clone()).unwrap_or_default(),
        lid: manager.lid.0,
        state: manager.state,
        priority: manager.priority,
    }
}

fn node(snapshot: &Snapshot, index: NodeIndex) -> layout::Node {
    let node = &snapshot.topology[index];
    let ports = snapshot.topology.ports_of(index).filter(|&(port, _)| snapshot.in_scope(port));
    let position = snapshot.topology.placement.position(node.guid);
    let device = snapshot.physical.device(node.guid);
    let chip = device.and_then(|device| device.temperature.as_ref());
    layout::Node {
        guid: node.guid,
        kind: node.kind,
        name: node.name.clone(),
        description: node.description.clone(),
        system_guid: node.system_guid,
        vendor_id: node.vendor_id,
        device_id: node.device_id,
        model: node.model().map(Into::into),
        host: snapshot.hosts.host_of(index).map(|host| host.name.clone()),
        rack: position.rack,
        unit: position.unit,
        port_count: node.port_count,
        enhanced_port_zero: node.enhanced_port_zero,
        lost: node.lost.map(|since| Time(since.wall)),
        firmware: snapshot.firmware(node.guid).map(Into::into),
        celsius: chip.map(|chip| chip.celsius),
        celsius_limit: chip.and_then(|chip| chip.limit),
        fans: device.and_then(|device| Some(device.fans.as_ref()?.value.into())),
        pcie: snapshot.pcie(node.guid).map(Into::into),
        unsupported: device.iter().flat_map(|device| &device.unsupported).map(ToString::to_string).collect(),
        ports: ports.map(|(index, _)| port(snapshot, index)).collect(),
    }
}

fn port(snapshot: &Snapshot, index: PortIndex) -> layout::Port {
    let topology = &snapshot.topology;
    let (port, reading) = (&topology[index], &snapshot.readings[index]);
    let read = (Values { present: reading.known, counts: reading.totals.clone() }, Names(reading.saturated));
    let mut last_known = None;
    let (counters, saturated) = if reading.status == ReadStatus::Ok {
        read
    } else {
        if !reading.known.is_empty() {
            let (counters, saturated) = read;
            let time = Time(snapshot.taken.wall_at(reading.at));
            last_known = Some(Box::new(layout::LastKnown { time, counters, saturated }));
        }
        Default::default()
    };
    let abilities =
        |widths: Widths, speeds: Speeds| Abilities { widths: widths.iter().collect(), speeds: speeds.iter().collect() };
    let read = snapshot.physical_port(index);
    let diagnosis = read.and_then(|read| read.diagnosis.as_ref());
    layout::Port {
        number: port.number.0,
        lid: Some(port.lid.0),
        state: port.state,
        physical: port.physical,
        label: Location::of(topology, index).panel,
        cable_label: topology.placement.cable_label(topology.id(index)).cloned(),
        width: port.link.width,
        speed: port.link.speed,
        peer: port.peer.map(|peer| port_name(topology.id(peer))),
        reading: reading.status,
        counters,
        saturated,
        rates: rates(reading),
        guid: Some(port.guid),
        lmc: port.lmc,
        mtu: port.link.mtu_bytes,
        mtu_cap: port.link.mtu_cap_bytes,
        vls: port.link.data_vls,
        pkeys: snapshot.partitions.table(topology.id(index)).map(|table| layout::Pkeys {
            keys: table.keys().iter().map(ToString::to_string).collect(),
            read: Time(table.read),
        }),
        supported: abilities(port.link.widths_supported, port.link.speeds_supported),
        enabled: abilities(port.link.widths_enabled, port.link.speeds_enabled),
        former_peer: port.former_peer.map(|peer| port_name(topology.id(peer))),
        changed: port.changed.map(|changed| Time(changed.wall)),
        last_known,
        risen: Values::above_zero(&reading.risen),
        unsupported: Names(reading.unsupported),
        implausible: Names(reading.implausible),
        agent_capabilities: reading.agent.mask,
        wide_errors: reading.agent.wide_errors,
        module: read.and_then(physical::write_module).map(Box::new),
        ber: read.and_then(|read| Some(Box::new(read.bit_errors.as_ref()?.into()))),
        diagnosis: diagnosis.map(|said| said.message.clone()),
        last_down: read.and_then(|read| Some((&read.last_down.as_ref()?.value).into())),
        diagnosis_is_complaint: diagnosis.is_some_and(|said| said.is_complaint),
    }
}

fn port_name(id: PortId) -> PortName {
    PortName { guid: id.guid, port: id.port.0 }
}

fn rates(reading: &Reading) -> Option<layout::Rates> {
    let rate = |counter| reading.rate(counter).map(|rate| rate as f32);
    let bytes = |counter| rate(counter).map(|words| words * OCTETS_PER_WORD as f32);
    let rates = layout::Rates {
        xmit_bytes: bytes(Counter::PortXmitData),
        rcv_bytes: bytes(Counter::PortRcvData),
        xmit_packets: rate(Counter::PortXmitPkts),
        rcv_packets: rate(Counter::PortRcvPkts),
        xmit_wait: rate(Counter::PortXmitWait),
    };
    (rates != layout::Rates::default()).then_some(rates)
}

fn finding(finding: &Finding) -> layout::Finding {
    layout::Finding {
        closed: None,
        excuse: None,
        still_gone: false,
        id: finding.id.0.clone(),
        kind: finding.kind,
        severity: finding.severity,
        first_seen: Time(finding.first_seen),
        last_seen: Time(finding.last_seen),
        ends: finding
            .ends
            .iter()
            .map(|end| layout::End { guid: end.guid, port: end.port.map(|port| port.0) })
            .collect(),
        text: finding.text.clone(),
        advice: finding.advice.clone(),
        summary: Some(finding.summary.clone()),
        evidence: finding.evidence.clone(),
        hosts: finding.hosts.clone(),
        affected: finding.affected.clone(),
        waiting: finding.waiting.iter().map(|id| layout::End { guid: id.guid, port: Some(id.port.0) }).collect(),
        mute: finding.mute.as_ref().map(|mute| layout::Mute {
            reason: mute.reason.clone(),
            user: mute.user.clone(),
            since: Time(mute.since),
            until: mute.until.map(Time),
        }),
    }
}

fn recent(snapshot: &Snapshot) -> Option<layout::Recent> {
    let (rises, covered) = snapshot.history.recent_rises(RECENT);
    let mut rises: Vec<_> = rises.into_iter().filter(|&(port, _)| snapshot.in_scope(port)).collect();
    rises.sort_unstable_by_key(|&(port, _)| port);
    let ports = rises.iter().map(|(port, risen)| {
        let id = snapshot.topology.id(*port);
        layout::RecentRises { guid: id.guid, port: id.port.0, risen: Values::above_zero(risen) }
    });
    (!covered.is_zero()).then(|| layout::Recent { seconds: Seconds(covered), ports: ports.collect() })
}
