//! Opens the fabric: a port of this host, or a simulator.

use std::path::Path;

use super::{Failure, Settings, settings::Fabric};
use crate::{
    engine,
    fabric::Text,
    formats::topology,
    sim::{self, Simulator},
    transport::{self, Bridge, Candidate, Clock, Host, PortChoice, Transport, TransportError},
    wire::Guid,
    workers::inputs::subnets,
};

pub struct Connection {
    pub transport: Box<dyn Transport>,
    /// This host's other ports that lead to some subnet, by name and port GUID.
    pub other_ports: Vec<(Text, Guid)>,
}

pub fn connect(settings: &Settings, engine: &engine::Settings, clock: &Clock) -> Result<Connection, Failure> {
    let mut other_ports = Vec::new();
    let transport: Box<dyn Transport> = match &settings.fabric {
        Fabric::Demo => Box::new(sim::demo(clock.clone())),
        Fabric::Simulated(source) => Box::new(simulate(source, clock)?),
        Fabric::Real => {
            let host = Host::read(Path::new("/"));
            let transport = open_port(&host, settings, engine, clock).map_err(with_advice)?;
            let others = subnet_ports(&host).into_iter().filter(|port| port.guid() != transport.local_port().gid.guid);
            other_ports.extend(others.map(|port| (port.name().into(), port.guid())));
            transport
        }
    };
    let port = transport.local_port();
    tracing::info!(
        "looking through {}/{}: {}, LID {}, SM LID {}",
        port.adapter,
        port.number,
        port.state,
        port.lid,
        port.sm_lid
    );
    Ok(Connection { transport: settings.diagnostics.tap(transport, clock), other_ports })
}

/// The ports through which a subnet can be discovered, bridges to the GPU board aside.
pub fn subnet_ports(host: &Host) -> Vec<Candidate<'_>> {
    let mut ports = PortChoice::default().candidates(host).unwrap_or_default();
    ports.retain(Candidate::sends_smps);
    ports
}

fn open_port(
    host: &Host,
    settings: &Settings,
    engine: &engine::Settings,
    clock: &Clock,
) -> Result<Box<dyn Transport>, TransportError> {
    let mut candidates = PortChoice { adapter: settings.adapter.clone(), port: settings.port }.candidates(host)?;
    let usable = candidates.iter().take_while(|port| port.sends_smps());
    let guids: Vec<_> = usable.map(Candidate::guid).collect();
    if settings.adapter.is_none() && guids.len() > 1 && candidates[0].bridge() == Bridge::Unknown {
        let open = |position: usize| Some(settings.diagnostics.capture(candidates[position].open().ok()?));
        let chosen = subnets::choose_by_size(&guids, engine, clock, open);
        candidates[..=chosen].rotate_right(1);
    }
    transport::open_first(&candidates)
}

fn with_advice(error: TransportError) -> Failure {
    match error {
        TransportError::OnlyEthernet { .. } => Failure::unreadable(format_args!(
            "{error}\nFor this host's own transport counters, open the Transport pane alone: fabrictop --host-only"
        )),
        other => other.into(),
    }
}

fn simulate(source: &Path, clock: &Clock) -> Result<Simulator, Failure> {
    let topology = match source.to_str().and_then(|source| source.strip_prefix("fat-tree:")) {
        Some(hosts) => {
            let hosts =
                hosts.parse().map_err(|_| Failure::refused("give fat-tree: a number of hosts, as in fat-tree:1024"))?;
            sim::fat_tree(hosts).map_err(Failure::refused)?
        }
        None => topology::read(source)?,
    };
    Ok(Simulator::new(&topology, clock.clone()))
}
