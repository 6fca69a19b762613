//! The handle through which a test or the demo acts on a simulated fabric and sees the truth about it.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use super::{
    Copies, Fault, FaultError, Step,
    fault::span,
    world::{Sent, Task, World, cabling::reach},
};
use crate::{
    fabric::{PortId, PortIndex, Topology},
    transport::Clock,
    wire::{Counter, PortState},
};

#[derive(Clone)]
pub struct Control {
    pub(super) world: Arc<Mutex<World>>,
    pub(super) clock: Clock,
}

impl Control {
    /// The fabric, brought up to the clock's time.
    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.world.lock().unwrap_or_else(PoisonError::into_inner);
        world.advance(self.clock.moment());
        world
    }

    pub fn inject(&self, fault: Fault) -> Result<(), FaultError> {
        self.world().inject(&fault)
    }

    /// Its names are looked up when its time comes; see [`Self::refused`].
    pub fn schedule(&self, after: Duration, fault: Fault) {
        self.world().plan(after, Task::Fault { fault, every: None });
    }

    /// Schedules each step, counting from now.
    pub fn play(&self, steps: impl IntoIterator<Item = Step>) {
        let mut world = self.world();
        for Step { at, every, fault } in steps {
            world.plan(span(at), Task::Fault { fault, every: every.map(span) });
        }
    }

    /// Why scheduled faults did not happen. A test that schedules any asserts that this is empty.
    pub fn refused(&self) -> Vec<FaultError> {
        self.world().refused.clone()
    }

    /// Starts the chances of loss, busy answers and garbling afresh.
    pub fn seed(&self, seed: u64) {
        self.world().delivery.random.seed(seed);
    }

    /// Shows `tap` every MAD sent from now on. It must not use this handle.
    pub fn tap(&self, tap: impl FnMut(&Sent<'_>) + Send + 'static) {
        self.world().tap = Some(Box::new(tap));
    }

    /// Every node and cable as it now is, within reach or not.
    pub fn topology(&self) -> Topology {
        self.world().topology.clone()
    }

    /// The identity of a port that is named as in a [`Fault`].
    pub fn port_id(&self, port: &str) -> Result<PortId, FaultError> {
        let world = self.world();
        world.one_port(port).map(|port| world.topology.id(port))
    }

    /// What a counter has truly counted, past its width too.
    pub fn counter(&self, port: PortId, counter: Counter, copies: Copies) -> Option<u64> {
        let world = self.world();
        let port = world.topology.port_index(port)?;
        Some(world.counters.sample(&world.topology, port, world.now).get(counter, copies))
    }

    /// How many of the two wildcard subscriptions the SA holds for our port.
    pub fn subscriptions(&self) -> usize {
        self.world().managers.subscribed.iter().filter(|&&held| held).count()
    }

    /// How `seen` differs from the part of the fabric that can be reached: a line for each node or port.
    pub fn differences(&self, seen: &Topology) -> Vec<String> {
        let world = self.world();
        let reached = reach(&world.topology, world.local, PortState::Init);
        let truth = facts(&world.topology, |port| reached[world.topology.addressed_port(port).get()]);
        let seen = facts(seen, |port| seen.node_of(port).lost.is_none());
        let missing = truth.difference(&seen).map(|fact| format!("missing: {fact}"));
        missing.chain(seen.difference(&truth).map(|fact| format!("invented: {fact}"))).collect()
    }
}

/// All that discovery should learn about each port that is up.
fn facts(topology: &Topology, present: impl Fn(PortIndex) -> bool) -> std::collections::BTreeSet<String> {
    let up = topology.ports().filter(|&(index, port)| port.is_up() && present(index));
    up.map(|(index, port)| {
        let node = topology.node_of(index);
        let peer = port.peer.map(|far| topology.id(far)).map(|far| format!("{}/{}", far.guid, far.port));
        format!(
            "{} {:?} {}/{} (device {:#x}, {} ports, port GUID {}, LID {}) {} {} to {}",
            node.kind,
            node.description.as_str(),
            node.guid,
            port.number,
            node.device_id,
            node.port_count,
            port.guid,
            port.lid,
            port.state,
            port.link.rate_name().unwrap_or_default(),
            peer.as_deref().unwrap_or("nothing"),
        )
    })
    .collect()
}
