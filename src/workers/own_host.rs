//! `check --local`: the engine reads each of this host's links through its own port, and they are judged as one
//! small fabric.

mod picture;

use std::{sync::Arc, thread};

use self::picture::Picture;
use super::{CollectError, Collector, Setup, diagnosis::Diagnosis, memory::Memory};
use crate::{
    engine::{self, Coverage, Registers, Run},
    fabric::{Event, PortId, Text},
    health::{OwnHost, Snapshot},
    transport::{Clock, HostPort, Transport, TransportError},
    wire::{CounterSet, PhysicalState, PortState},
};

pub struct OwnPort {
    adapter: String,
    id: PortId,
    state: PortState,
    physical: PhysicalState,
    /// `None` for the port of a simulator.
    sysfs: Option<HostPort>,
    /// `None` for a port that is not active, and so is not asked.
    transport: Option<Result<Box<dyn Transport>, TransportError>>,
}

impl OwnPort {
    pub fn real(port: &HostPort, open: impl FnOnce() -> Result<Box<dyn Transport>, TransportError>) -> Self {
        Self {
            adapter: port.adapter.clone(),
            id: PortId { guid: port.node_guid(), port: port.number },
            state: port.state,
            physical: port.physical,
            sysfs: Some(port.clone()),
            transport: (port.state == PortState::Active).then(open),
        }
    }

    pub fn simulated(transport: Box<dyn Transport>) -> Self {
        let local = transport.local_port().clone();
        Self {
            adapter: local.adapter,
            id: PortId { guid: local.gid.guid, port: local.number },
            state: local.state,
            physical: local.physical,
            sysfs: None,
            transport: (local.state == PortState::Active).then_some(Ok(transport)),
        }
    }

    fn name(&self) -> String {
        format!("{}/{}", self.adapter, self.id.port)
    }
}

pub struct Look {
    pub snapshot: Snapshot,
    /// Sentences on what could not be asked.
    pub notes: Vec<String>,
    /// About the memory and the mutes.
    pub warnings: Vec<Text>,
}

/// Reads every port at once, so that one whose far end is silent keeps no other waiting.
pub fn look(
    host: OwnHost,
    mut ports: Vec<OwnPort>,
    settings: &engine::Settings,
    mut diagnosis: Diagnosis,
    mut memory: Option<Memory>,
    clock: &Clock,
) -> Result<Look, CollectError> {
    let links: Vec<_> = thread::scope(|scope| {
        let start = |port: &mut OwnPort| {
            let transport = port.transport.take()?;
            Some(scope.spawn(move || read_link(transport?, settings, clock)))
        };
        let threads: Vec<_> = ports.iter_mut().map(start).collect();
        let join =
            |thread: thread::ScopedJoinHandle<_>| thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it));
        threads.into_iter().map(|thread| thread.map(join)).collect()
    });
    let mut picture = Picture::new(&host, &ports, clock.now());
    for (port, link) in ports.iter().zip(links) {
        link.into_iter().for_each(|link| picture.add_link(port, link));
    }
    let (mut snapshot, notes) = picture.finish();

    let mut events = Vec::new();
    if let Some(memory) = &mut memory {
        memory.recall(&mut snapshot, &mut diagnosis, &mut events)?;
    }
    diagnosis.confine_to(host);
    diagnosis.update(&mut snapshot, &[], &mut events);
    let mut warnings: Vec<_> = events.into_iter().filter(Event::is_monitor_warning).map(|event| event.text).collect();
    // A look is filed under the host's adapters, so none can be saved without one.
    if let Some(memory) = memory.as_mut().filter(|_| !ports.is_empty()) {
        memory.note(&snapshot, &diagnosis);
        warnings.extend(memory.finish().map(Text::from));
    }
    Ok(Look { snapshot, notes, warnings })
}

fn read_link(
    transport: Box<dyn Transport>,
    settings: &engine::Settings,
    clock: &Clock,
) -> Result<Arc<Snapshot>, CollectError> {
    let engine = engine::Settings {
        run: Run::SelectedPass(Coverage::OwnLink, CounterSet::ALL),
        // A limited member cannot answer itself, and sysfs has its counters.
        switches_only: transport.local_port().is_limited_member(),
        path_records: false,
        registers: Registers::Never,
        ..settings.clone()
    };
    let setup = Setup { engine, notices: false, diagnosis: None, ..Setup::default() };
    let mut collector = Collector::new(transport, clock.clone(), setup);
    collector.select(|topology| topology.ports().filter(|(_, port)| port.is_up()).map(|(port, _)| port).collect());
    collector.sweep()?;
    Ok(collector.snapshot())
}
