//! From the tables of a `db_csv` file to an observation.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    Source, date,
    module::add_module,
    plain,
    sections::{Row, Sections},
};
use crate::{
    fabric::{
        Allegiance, Dispute, Manager, Managers, Node, NodeIndex, Now, Observation, Omitted, Origin, Phase, PortIndex,
        ReadStatus, Reading, Subject, SweepRecord, SweepSummary, Topology,
        physical::{Dated, Extent, Firmware, Physical},
    },
    formats::{LineError, topology::MAX_PORTS},
    wire::{
        Counter, Guid, Lid, PhysicalState, PortNumber, PortState, Speed, Width,
        link::{LinkSettings, NodeKind, SmState, Speeds, Widths, data_vls, mtu_bytes},
        vendor::{Temperature, Version, plausible_age, plausible_celsius},
    },
};

type Outcome<T = ()> = Result<T, LineError>;

/// ibdiagnet joins PortInfo's fields of speed, and NVIDIA's own, into one number.
const SPEED_BITS: [(u32, Speed); 9] = [
    (0x1, Speed::Sdr),
    (0x2, Speed::Ddr),
    (0x4, Speed::Qdr),
    (0x100, Speed::Fdr),
    (0x200, Speed::Edr),
    (0x400, Speed::Hdr),
    (0x800, Speed::Ndr),
    (0x1_0000, Speed::Fdr10),
    (0x100_0000, Speed::Xdr),
];

pub fn observation(sections: &Sections<'_>, source: &mut Source<'_>) -> Outcome<Observation> {
    sections.each_row("RUN_INFO", |row| {
        match row.text("date").map(date) {
            Some(Some(time)) => source.time = time,
            Some(None) => source.pass_over(Omitted::Values, row.line, "date"),
            None => {}
        }
        Ok(())
    })?;
    let time = source.time;
    let taken = Now { wall: time, ..Now::default() };
    let mut observed = Observation {
        taken,
        origin: Origin { device: "ibdiagnet".into(), read_only: true, ..Origin::default() },
        phase: Phase::Polling,
        sweep_count: 1,
        sweep: Some(SweepSummary { ended: taken, ..SweepSummary::default() }),
        ..Observation::default()
    };
    let Observation { topology, readings, managers, .. } = &mut observed;
    sections.each_row("NODES", |row| add_node(topology, row))?;
    sections.each_row("PORTS", |row| describe_port(topology, row))?;
    sections.each_row("LINKS", |row| join(topology, row))?;
    sections.each_row("SWITCHES", |row| {
        let node = node_of(topology, row, "nodeguid")?;
        topology[node].enhanced_port_zero = row.number("enp0")? == Some(1u8);
        Ok(())
    })?;
    address_switches(topology);
    sections.each_row("SM_INFO", |row| add_manager(topology, managers, row))?;
    managers.dispute = dispute(sections, topology, managers)?;
    let columns = counter_columns();
    sections.each_row("PM_INFO", |row| {
        readings[port_of(topology, row)?] = reading(row, &columns)?;
        Ok(())
    })?;

    let mut physical = Physical { extent: Extent::Everything, ..Physical::default() };
    sections.each_row("NODES_INFO", |row| add_firmware(topology, &mut physical, time, row))?;
    sections.each_row("TEMP_SENSING", |row| {
        let guid = topology[node_of(topology, row, "nodeguid")?].guid;
        let written = row.text("currenttemperature").map(str::parse);
        if matches!(written, Some(Err(_))) {
            source.pass_over(Omitted::Values, row.line, "currenttemperature");
        }
        let celsius = written.and_then(Result::ok).and_then(plausible_celsius);
        physical.device_mut(guid).temperature =
            celsius.map(|celsius| Dated { read: time, value: Temperature { celsius, limit: None } });
        Ok(())
    })?;
    sections.each_row("CABLE_INFO", |row| {
        add_module(topology, &mut physical, port_of(topology, row)?, source, row.line, &|name| row.text(name))
    })?;
    observed.physical = Arc::new(physical);
    let slots = observed.topology.port_slots();
    observed.history.push(SweepRecord::new(taken, Duration::ZERO, &observed.readings, slots, Vec::new()));
    Ok(observed)
}

fn node_of(topology: &Topology, row: &Row<'_>, column: &str) -> Outcome<NodeIndex> {
    let node = topology.node_index(Guid(row.required(&[column])?));
    node.ok_or_else(|| row.fault(format!("its {column} is not among the NODES")))
}

fn port_at(topology: &Topology, row: &Row<'_>, node_column: &str, port_columns: &[&str]) -> Outcome<PortIndex> {
    let node = &topology[node_of(topology, row, node_column)?];
    let number = PortNumber(row.required(port_columns)?);
    node.port(number).ok_or_else(|| row.fault(format!("{} has no port {number}", node.title())))
}

fn port_of(topology: &Topology, row: &Row<'_>) -> Outcome<PortIndex> {
    port_at(topology, row, "nodeguid", &["portnum", "portnumber"])
}

fn add_node(topology: &mut Topology, row: &Row<'_>) -> Outcome {
    let guid = Guid(row.required(&["nodeguid"])?);
    let kind = row.required::<usize>(&["nodetype"])?.checked_sub(1).and_then(|index| NodeKind::ALL.get(index));
    let kind = *kind.ok_or_else(|| row.fault("its NodeType is not 1, 2 or 3".into()))?;
    let mut node = Node::blank(kind, guid, row.required::<u8>(&["numports"])?.min(PortNumber::ALL.0 - 1));
    node.system_guid = row.number("systemimageguid")?.map_or(guid, Guid);
    node.device_id = row.number("deviceid")?.unwrap_or_default();
    node.vendor_id = row.number("vendorid")?.unwrap_or_default();
    if topology.node_index(guid).is_some() {
        return Err(row.fault(format!("node {guid} is listed twice")));
    }
    if topology.port_slots() > MAX_PORTS {
        return Err(row.fault(format!("more than the limit of {MAX_PORTS} ports")));
    }
    node.description = row.name("nodedesc")?.into();
    node.name = node.description.clone();
    let node = topology.add_node(node);
    // Nothing is known of a port that the file leaves out.
    for slot in topology[node].slots() {
        topology[slot].listed = false;
        topology[slot].guid = guid;
    }
    Ok(())
}

fn describe_port(topology: &mut Topology, row: &Row<'_>) -> Outcome {
    let index = port_of(topology, row)?;
    let is_switch = topology.node_of(index).is_switch();
    let port = &mut topology[index];
    port.guid = row.number("portguid")?.map_or(port.guid, Guid);
    port.lid = Lid(row.number("lid")?.unwrap_or_default());
    port.lmc = row.number("lmc")?.unwrap_or_default();
    if port.number == PortNumber::MANAGEMENT {
        return Ok(());
    }
    port.state = PortState::from_code(row.number("portstate")?.unwrap_or_default());
    port.physical = PhysicalState::from_code(row.number("portphystate")?.unwrap_or_default());
    port.listed = is_switch || port.is_up();
    let widths = |column| -> Outcome<Widths> {
        let bits = row.number::<u8>(column)?.unwrap_or_default();
        Ok(Width::ALL.iter().copied().filter(|width| bits & width.wire_bit() != 0).collect())
    };
    let speeds = |column| -> Outcome<Speeds> {
        let bits = row.number::<u32>(column)?.unwrap_or_default();
        Ok(SPEED_BITS.into_iter().filter(|(bit, _)| bits & bit != 0).map(|(_, speed)| speed).collect())
    };
    if port.is_up() {
        port.link = LinkSettings {
            width: widths("linkwidthactv")?.best(),
            speed: speeds("linkspeedactv")?.best(),
            widths_supported: widths("linkwidthsup")?,
            widths_enabled: widths("linkwidthen")?,
            speeds_supported: speeds("linkspeedsup")?,
            speeds_enabled: speeds("linkspeeden")?,
            mtu_bytes: row.number("nmtu")?.and_then(mtu_bytes),
            mtu_cap_bytes: row.number("mtucap")?.and_then(mtu_bytes),
            data_vls: row.number("opvls")?.and_then(data_vls),
        };
    }
    Ok(())
}

fn join(topology: &mut Topology, row: &Row<'_>) -> Outcome {
    let near = port_at(topology, row, "nodeguid1", &["portnum1"])?;
    let far = port_at(topology, row, "nodeguid2", &["portnum2"])?;
    for (this, other) in [(near, far), (far, near)] {
        let port = &topology[this];
        if this == other || port.number == PortNumber::MANAGEMENT || port.peer.is_some_and(|peer| peer != other) {
            return Err(row.fault(format!("{} cannot have this cable", topology.port_title(this))));
        }
    }
    topology.connect(near, far);
    Ok(())
}

/// A switch's ports all carry the GUID and the LID of its port 0.
fn address_switches(topology: &mut Topology) {
    let zeros: Vec<_> = topology.nodes().filter_map(|(_, node)| node.port(PortNumber::MANAGEMENT)).collect();
    for zero in zeros {
        topology[zero].set_link_up(true);
        let holder = topology[zero].clone();
        for slot in topology.node_of(zero).slots() {
            let port = &mut topology[slot];
            port.guid = holder.guid;
            port.lid = holder.lid;
            port.lmc = holder.lmc;
        }
    }
}

fn add_manager(topology: &Topology, managers: &mut Managers, row: &Row<'_>) -> Outcome {
    let port = port_of(topology, row)?;
    let Some(&state) = SmState::ALL.get(row.required::<usize>(&["smstate"])?) else { return Ok(()) };
    let place = Some(Subject::holder(topology, port));
    let manager = Manager { place, lid: topology[port].lid, state, priority: row.number("priority")? };
    managers.checked = true;
    match managers.master {
        None if state == SmState::Master => managers.master = Some(manager),
        _ => managers.standbys.push(manager),
    }
    Ok(())
}

/// A file has no second look, so what it shows counts.
fn dispute(sections: &Sections<'_>, topology: &Topology, managers: &Managers) -> Outcome<Option<Dispute>> {
    let Some(master) = &managers.master else { return Ok(None) };
    let mut ports = Vec::new();
    sections.each_row("PORTS", |row| {
        let port = port_of(topology, row)?;
        let is_in_service = topology.addressed_port(port) == port && topology[port].state == PortState::Active;
        if let (Some(sm_lid), Some(prefix)) = (row.number("msmlid")?.map(Lid), row.number("gidprfx")?)
            && is_in_service
            && sm_lid.is_unicast()
        {
            ports.push((topology.id(port), Allegiance { sm_lid, prefix }));
        }
        Ok(())
    })?;
    let own = ports.iter().find(|(port, _)| Some(*port) == master.port()).or(ports.first());
    let usual = Allegiance { sm_lid: master.lid, ..own.map(|&(_, allegiance)| allegiance).unwrap_or_default() };
    ports.retain(|&(_, allegiance)| allegiance != usual);
    let mut masters: Vec<_> = managers.all().filter(|manager| manager.state == SmState::Master).cloned().collect();
    if masters.len() == 1 {
        if ports.is_empty() {
            return Ok(None);
        }
        masters.clear();
    }
    Ok(Some(Dispute { is_confirmed: true, masters, usual, strays: ports }))
}

/// For each counter: its column, and the two names that the column of its 64-bit copy may have.
fn counter_columns() -> Vec<(Counter, [String; 3])> {
    let columns = |counter: Counter| {
        let name = plain(counter.name()).replace("malformedpkt", "malformedpacket");
        (counter, [name.clone(), format!("{name}ext"), format!("{name}extended")])
    };
    Counter::ALL.iter().copied().map(columns).collect()
}

fn reading(row: &Row<'_>, columns: &[(Counter, [String; 3])]) -> Outcome<Reading> {
    let mut reading = Reading::default();
    for (counter, [narrow, ext, extended]) in columns {
        let narrow = row.number::<u64>(narrow)?;
        // A 64-bit counter that could not be read is written with nearly all its bits set.
        let wide = row.number::<u64>(ext)?.or(row.number(extended)?);
        let [narrow, wide] = [narrow, wide].map(|count| count.filter(|&count| count < u64::MAX / 2));
        let Some(total) = narrow.max(wide) else { continue };
        reading.known.insert(*counter);
        reading.totals.set(*counter, total);
        if wide < narrow && narrow == counter.narrow_max() {
            reading.saturated.insert(*counter);
        }
    }
    reading.status = if reading.known.is_empty() { ReadStatus::Unanswered } else { ReadStatus::Ok };
    Ok(reading)
}

fn add_firmware(topology: &Topology, physical: &mut Physical, read: Timestamp, row: &Row<'_>) -> Outcome {
    let guid = topology[node_of(topology, row, "nodeguid")?].guid;
    let version = |prefix: &str| -> Outcome<Version> {
        let part = |name: &str| row.number(&format!("{prefix}{name}")).map(Option::unwrap_or_default);
        Ok(Version([part("major")?, part("minor")?, part("subminor")?]))
    };
    let versions = [version("fwinfoextended")?, version("fwinfo")?];
    if let Some(version) = versions.into_iter().find(|&version| version != Version::default()) {
        let uptime = row.number("hwinfouptime")?.map(Duration::from_secs).and_then(plausible_age);
        let value = Firmware { version, psid: row.name("fwinfopsid")?.into(), uptime };
        physical.device_mut(guid).firmware = Some(Dated { read, value });
    }
    Ok(())
}
