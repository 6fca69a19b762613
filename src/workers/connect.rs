//! Opens the fabric: a port of this host, or a simulator.

use std::path::Path;

use super::{CollectError, Fabric, RunPlan, subnet_size};
use crate::{
    engine,
    fabric::Text,
    formats::topology,
    sim::{self, Simulator},
    transport::{self, Bridge, Clock, Entrance, HostPorts, PortChoice, Transport, TransportError},
    wire::Guid,
};

pub struct Connection {
    pub transport: Box<dyn Transport>,
    /// This host's other ports that lead to some subnet, by name and port GUID.
    pub other_ports: Vec<(Text, Guid)>,
}

pub fn connect(plan: &RunPlan, engine: &engine::Settings) -> Result<Connection, CollectError> {
    let mut other_ports = Vec::new();
    let transport: Box<dyn Transport> = match &plan.fabric {
        Fabric::Demo => Box::new(sim::demo(plan.clock.clone())),
        Fabric::Simulated(source) => Box::new(simulate(source, &plan.clock)?),
        Fabric::Given(ports) => {
            let (first, others) = ports.split_first().ok_or(TransportError::NoAdapter)?;
            for open in others {
                let port = open().local_port().clone();
                other_ports.push((format!("{}/{}", port.adapter, port.number).into(), port.gid.guid));
            }
            first()
        }
        Fabric::Umad => {
            let host = HostPorts::read(&plan.machine.root);
            let transport = open_port(&host, plan, engine)?;
            for port in subnet_ports(&host) {
                if port.guid() != transport.local_port().gid.guid {
                    other_ports.push((port.name().into(), port.guid()));
                }
            }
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
    Ok(Connection { transport: plan.diagnostics.tap(transport, &plan.clock), other_ports })
}

/// The ports through which a subnet can be discovered, bridges to the GPU board aside.
pub fn subnet_ports(host: &HostPorts) -> Vec<Entrance<'_>> {
    let mut ports = PortChoice::default().entrances(host).unwrap_or_default();
    ports.retain(Entrance::sends_smps);
    ports
}

fn open_port(
    host: &HostPorts,
    plan: &RunPlan,
    engine: &engine::Settings,
) -> Result<Box<dyn Transport>, TransportError> {
    let mut entrances = plan.port.entrances(host)?;
    let usable = entrances.iter().take_while(|port| port.sends_smps());
    let guids: Vec<_> = usable.map(Entrance::guid).collect();
    if plan.port.adapter.is_none() && guids.len() > 1 && entrances[0].bridge() == Bridge::Unknown {
        let open = |position: usize| Some(plan.diagnostics.capture(entrances[position].open().ok()?));
        let chosen = subnet_size::choose_by_size(&guids, engine, &plan.clock, open);
        entrances[..=chosen].rotate_right(1);
    }
    transport::open_first(&entrances)
}

fn simulate(source: &Path, clock: &Clock) -> Result<Simulator, CollectError> {
    let topology = match source.to_str().and_then(|source| source.strip_prefix("fat-tree:")) {
        Some(hosts) => {
            let Ok(hosts) = hosts.parse() else {
                return Err(CollectError::Refused("give fat-tree: a number of hosts, as in fat-tree:1024".into()));
            };
            sim::fat_tree(hosts).map_err(|fault| CollectError::Refused(fault.to_string()))?
        }
        None => topology::read(source)?,
    };
    Ok(Simulator::new(&topology, clock.clone()))
}
