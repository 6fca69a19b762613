//! One observation of this host's links, from what each port's engine read, and from sysfs where it read nothing.

use std::sync::Arc;

use crate::{
    fabric::{
        Node, Now, Observation, Phase, PortId, PortIndex, ReadStatus, Reading, SweepSummary, Topology, physical::Dated,
    },
    health::{OwnHost, OwnPort, Snapshot},
    host::{Machine, adapters::SYSFS_FOLDER, pcie},
    transport::{HostPort, HostPorts, TransportError},
    wire::{Lid, LocalPort, PhysicalState, PortState, Speed, Width, link::NodeKind},
    workers::CollectError,
};

const FAR_END_SILENT: &str = "the far end does not answer, as with an M_Key that -y would give";

/// One of this host's ports, as it is known before anything is asked through it.
pub struct Way {
    adapter: String,
    id: PortId,
    pub state: PortState,
    physical: PhysicalState,
    sm_lid: Lid,
    sysfs: Option<HostPort>,
    is_simulated: bool,
    /// Of an XDR port, the state of each plane from the first on. Empty for any other port.
    planes: Vec<PortState>,
}

impl Way {
    pub fn of(port: &HostPort, host: &HostPorts) -> Self {
        // The device that takes SMPs has a port for each plane, with the GUID of the whole port.
        let is_plane = |other: &&HostPort| port.sm_disabled && !other.sm_disabled && other.gid.guid == port.gid.guid;
        let mut planes: Vec<_> = host.ports.iter().filter(is_plane).map(|plane| (plane.number, plane.state)).collect();
        planes.sort();
        let planes = match (planes.len(), port.rate()) {
            (2 | 4, _) => planes.into_iter().map(|(_, state)| state).collect(),
            (_, Some((Width::X1, Speed::Xdr))) => vec![PortState::Unknown; 4],
            _ => Vec::new(),
        };
        Self {
            adapter: port.adapter.clone(),
            id: PortId { guid: port.node_guid(), port: port.number },
            state: port.state,
            physical: port.physical,
            sm_lid: port.sm_lid(),
            sysfs: Some(port.clone()),
            is_simulated: false,
            planes,
        }
    }

    pub fn without_sysfs(port: &LocalPort, is_simulated: bool) -> Self {
        Self {
            adapter: port.adapter.clone(),
            id: PortId { guid: port.gid.guid, port: port.number },
            state: port.state,
            physical: port.physical,
            sm_lid: port.sm_lid,
            sysfs: None,
            is_simulated,
            planes: Vec::new(),
        }
    }

    /// For a port whose planes sysfs does not show, takes their number from what its engine saw.
    pub fn learn_planes(&mut self, seen: &Observation) {
        let port = seen.origin.local_port.and_then(|id| seen.topology.port_index(id));
        if let Some(planes) = port.and_then(|port| seen.topology.planes(port))
            && self.planes.is_empty()
        {
            self.planes = vec![PortState::Unknown; planes.all().len()];
        }
    }

    fn name(&self) -> String {
        format!("{}/{}", self.adapter, self.id.port)
    }
}

pub struct Picture {
    pub observed: Observation,
}

impl Picture {
    /// Our own ports are known by what sysfs says, so that they are the same whether or not they could be asked.
    pub fn new(host: &OwnHost, ports: &[Way], now: Now) -> Self {
        let mut observed = Observation { taken: now, phase: Phase::Polling, sweep_count: 1, ..Observation::default() };
        observed.sweep = Some(SweepSummary { ended: now, ..SweepSummary::default() });
        observed.origin.device = ports.iter().map(Way::name).collect::<Vec<_>>().join(",").into();
        observed.origin.simulated = ports.iter().any(|port| port.is_simulated);
        let topology = &mut observed.topology;
        for own in ports {
            if topology.node_index(own.id.guid).is_none() {
                let numbers = ports.iter().filter(|other| other.id.guid == own.id.guid).map(|other| other.id.port.0);
                let node = topology.add_node(Node::blank(
                    NodeKind::Ca,
                    own.id.guid,
                    numbers.fold(own.planes.len().max(1) as u8, u8::max),
                ));
                topology[node].name = host.adapter_name(&own.adapter);
                topology[node].description = host.adapter_name(&own.adapter);
            }
            if let Some(port) = topology.port_index(own.id) {
                topology[port].listed = true;
                topology[port].state = own.state;
                topology[port].physical = own.physical;
                add_planes(topology, port, own);
            }
        }
        Self { observed }
    }

    /// `link` is what the port's engine saw, or `None` if the port was not asked.
    pub fn add_link(&mut self, way: &Way, link: Option<Result<Arc<Snapshot>, CollectError>>) -> OwnPort {
        let mut own = OwnPort { id: way.id, name: way.name().into(), sm_lid: way.sm_lid, why_one_ended: None };
        let (Some(near), Some(link)) = (self.observed.topology.port_index(way.id), link) else { return own };
        own.why_one_ended = match link {
            Ok(seen) => self.copy_link(near, &seen).err().map(Into::into),
            Err(error) => Some(describe(error).into()),
        };
        let Observation { topology, readings, taken, .. } = &mut self.observed;
        if let Some(sysfs) = &way.sysfs {
            if topology[near].link.rate_name().is_none() {
                (topology[near].link.width, topology[near].link.speed) = sysfs.rate().unzip();
            }
            if readings[near].status != ReadStatus::Ok {
                readings[near] = reading_of(sysfs, *taken);
            }
        }
        own
    }

    /// An adapter with no active port is not in use, and its slot drains no host.
    pub fn add_pcie(&mut self, ways: &[Way], machine: &Machine) {
        for way in ways.iter().filter(|way| way.sysfs.is_some() && way.state == PortState::Active) {
            if let Some(value) = pcie::read(&machine.file(SYSFS_FOLDER).join(&way.adapter)) {
                let device = Arc::make_mut(&mut self.observed.physical).device_mut(way.id.guid);
                device.pcie = Some(Dated { read: self.observed.taken.wall, value });
            }
        }
    }

    /// Takes as much as was seen. An error says why that is not both ends.
    fn copy_link(&mut self, near: PortIndex, seen: &Observation) -> Result<(), &'static str> {
        let seen_near = seen.origin.local_port.and_then(|id| seen.topology.port_index(id));
        let seen_near = seen_near.filter(|&port| seen.topology[port].is_up()).ok_or("its state could not be read")?;
        let topology = &mut self.observed.topology;
        let (node, seen_node) = (topology[near].node, seen.topology.node_of(seen_near));
        (topology[node].vendor_id, topology[node].device_id) = (seen_node.vendor_id, seen_node.device_id);
        self.copy_end(near, seen, seen_near);

        let seen_far = seen.topology[seen_near].peer.ok_or(FAR_END_SILENT)?;
        let topology = &mut self.observed.topology;
        let far = far_end(topology, &seen.topology, seen_far).ok_or(FAR_END_SILENT)?;
        // A cable between two of our own ports is seen through each.
        if topology[near].peer.is_none() && topology[far].peer.is_none() {
            topology.connect(near, far);
        }
        if !topology[far].is_up() {
            topology[far].set_link_up(true);
        }
        self.copy_end(far, seen, seen_far);
        let is_read = self.observed.readings[far].status == ReadStatus::Ok;
        if is_read { Ok(()) } else { Err("the far end gives no counters") }
    }

    fn copy_end(&mut self, to: PortIndex, seen: &Observation, from: PortIndex) {
        let (port, seen_port) = (&mut self.observed.topology[to], &seen.topology[from]);
        (port.guid, port.lid, port.link) = (seen_port.guid, seen_port.lid, seen_port.link);
        if seen.readings[from].status == ReadStatus::Ok {
            self.observed.readings[to] = seen.readings[from].clone();
        }
    }
}

/// The other planes stay unlisted, so that the cable counts as one port of the host.
fn add_planes(topology: &mut Topology, port: PortIndex, own: &Way) {
    let Some(sysfs) = own.sysfs.as_ref().filter(|_| !own.planes.is_empty()) else { return };
    topology[port].link.width = Some(Width::X1);
    topology[port].link.speed = sysfs.rate().map(|(_, speed)| speed);
    for (plane, &state) in topology.node_of(port).slots().zip(&own.planes) {
        topology[plane].guid = sysfs.gid.guid;
        if plane != port {
            topology[plane].state = state;
        } else if state == PortState::Down && own.state != PortState::Down {
            // This port's state is that of the whole cable, so its own plane shows in its physical state.
            topology[plane].physical = PhysicalState::Polling;
        }
    }
}

/// Adds its node if that is new, with no port listed: the others are none of our business.
fn far_end(topology: &mut Topology, seen: &Topology, port: PortIndex) -> Option<PortIndex> {
    if topology.node_index(seen.node_of(port).guid).is_none() {
        let node = topology.add_node(seen.node_of(port).clone());
        topology[node].slots().for_each(|slot| topology[slot].listed = false);
    }
    topology.port_index(seen.id(port))
}

fn reading_of(sysfs: &HostPort, now: Now) -> Reading {
    let mut reading = Reading::default();
    for (counter, total) in sysfs.counters() {
        reading.status = ReadStatus::Ok;
        reading.at = now.moment;
        reading.known.insert(counter);
        reading.saturated.set(counter, counter.narrow_max() == Some(total));
        reading.totals.set(counter, total);
    }
    reading
}

/// The usual messages are for one who needs the whole fabric, and name a device each.
fn describe(error: CollectError) -> String {
    match error {
        CollectError::Transport(TransportError::Denied { .. }) => {
            "there is no permission to open its umad device".into()
        }
        CollectError::Transport(TransportError::NoDeviceNode { .. }) => "its umad device is not in /dev".into(),
        CollectError::Transport(TransportError::NoSubnetAccess { .. }) => {
            "it cannot send subnet management packets, as a virtual function cannot".into()
        }
        CollectError::Blind(_) => "it does not answer, as with an M_Key that -y would give".into(),
        other => other.to_string(),
    }
}
