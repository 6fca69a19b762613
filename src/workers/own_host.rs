//! The source of `check --local`: an engine reads each of this host's links through its own port, and together they
//! make one small observation. That is judged and remembered as a fabric's is.

mod picture;

use std::sync::Arc;

use self::picture::{Picture, Way};
use super::{
    CollectError, Collector, Fabric, Replies, RunPlan, Setup,
    connect::connect,
    inputs::site_files,
    publisher::{Publisher, Update},
    start::setup,
};
use crate::{
    background,
    engine::{self, Reach, Run},
    fabric::{PortId, plan::PlannedRate},
    health::{OwnHost, Snapshot},
    transport::{Clock, HostPorts, Transport, TransportError},
    wire::{CounterSet, PortState},
};

/// `None` for a port that is not active, and so is not asked.
type Opened = Option<Result<Box<dyn Transport>, TransportError>>;

pub fn inspect(
    plan: &RunPlan,
    expected_ports: Option<usize>,
    expected_rate: Option<PlannedRate>,
) -> Result<(Arc<Snapshot>, OwnHost), CollectError> {
    let (engine, _) = site_files::engine_settings(plan)?;
    let setup = setup(plan, engine.clone())?;
    let (name, booted) = (plan.machine.name.clone(), plan.machine.booted);
    let mut host = OwnHost { name, booted, expected_ports, expected_rate, ..OwnHost::default() };
    let (mut ways, opened): (Vec<_>, Vec<_>) = open_ports(plan, &engine, &mut host)?.into_iter().unzip();

    // Every port is read at once, so that one whose far end is silent keeps no other waiting.
    let start_reading = |opened: Opened| {
        let (transport, engine, clock) = (opened?, engine.clone(), plan.clock.clone());
        Some(background::spawn("own link", move || read_link(transport?, engine, clock)))
    };
    let readings: Vec<_> = opened.into_iter().map(start_reading).collect();
    let links: Vec<_> = readings.into_iter().map(|reading| Some(reading?.wait())).collect();

    for (way, link) in ways.iter_mut().zip(&links) {
        if let Some(Ok(seen)) = link {
            way.learn_planes(seen);
        }
    }
    let mut picture = Picture::new(&host, &ways, plan.clock.now());
    for (way, link) in ways.iter().zip(links) {
        host.own_ports.push(picture.add_link(way, link));
    }
    picture.add_pcie(&ways, &plan.machine);
    let snapshot = Snapshot::from(picture.observed);
    let mut publisher = Publisher::new(snapshot.clone(), setup, Replies::channel().0);
    // A look is filed under the host's adapters, so none can be saved without one.
    if ways.is_empty() {
        publisher.remember_nothing();
    }
    publisher.confine_to(host.clone());
    publisher.publish(Update { snapshot, is_news: true, ..Update::default() })?;
    publisher.remember();
    let snapshot = publisher.subscribe().borrow().clone();
    Ok((snapshot, host))
}

/// Notes in `host` what is in doubt about its ports.
fn open_ports(
    plan: &RunPlan,
    engine: &engine::Settings,
    host: &mut OwnHost,
) -> Result<Vec<(Way, Opened)>, CollectError> {
    let transports = match &plan.fabric {
        Fabric::Umad => return open_umad_ports(plan, host),
        Fabric::Given(ports) => ports.iter().map(|open| open()).collect(),
        Fabric::Demo | Fabric::Simulated(_) => vec![connect(plan, engine)?.transport],
    };
    let mut ways = Vec::new();
    for transport in transports {
        let way = Way::without_sysfs(transport.local_port(), !plan.fabric.is_real());
        let opened = if way.state == PortState::Active { Some(Ok(transport)) } else { None };
        ways.push((way, opened));
    }
    Ok(ways)
}

fn open_umad_ports(plan: &RunPlan, host: &mut OwnHost) -> Result<Vec<(Way, Opened)>, CollectError> {
    let sysfs = HostPorts::read(&plan.machine.root);
    let ports = match plan.port.own_ports(&sysfs) {
        Ok(ports) => ports,
        // A host with no port at all has fewer than expected. That is a finding, and no failure to look.
        Err(cause) if host.expected_ports.is_some() => {
            host.why_no_port = Some(cause.to_string().into());
            return Ok(Vec::new());
        }
        Err(cause) => return Err(cause.into()),
    };
    let mut ways = Vec::new();
    for port in ports {
        if plan.port.adapter.is_none() && sysfs.resembles_bridge(port) {
            host.likely_bridges.push((PortId { guid: port.node_guid(), port: port.number }, port.name().into()));
            continue;
        }
        let open = || sysfs.open(port).map(|transport| plan.diagnostics.tap(transport, &plan.clock));
        let opened = if port.state == PortState::Active { Some(open()) } else { None };
        ways.push((Way::of(port, &sysfs), opened));
    }
    Ok(ways)
}

fn read_link(
    transport: Box<dyn Transport>,
    settings: engine::Settings,
    clock: Clock,
) -> Result<Arc<Snapshot>, CollectError> {
    let engine = engine::Settings {
        run: Run::Pass(Reach::OwnLink, CounterSet::ALL),
        // A limited member cannot answer itself, and sysfs has its counters.
        switches_only: transport.local_port().is_limited_member(),
        path_records: false,
        registers: engine::Registers::Never,
        ..settings
    };
    let setup = Setup { engine, notices: false, diagnosis: None, ..Setup::default() };
    let mut collector = Collector::new(transport, clock, setup);
    collector.select(|topology| topology.ports().filter(|(_, port)| port.is_up()).map(|(port, _)| port).collect());
    collector.sweep()?;
    Ok(collector.snapshot())
}
