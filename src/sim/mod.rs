//! A fabric that answers MAD bytes: for the demo, for scale, and for faults that ibsim cannot make.
//! It shares our reading of the protocol, so it proves nothing about the wire.

mod builder;
mod control;
mod counters;
mod delivery;
mod demo;
mod fat_tree;
mod fault;
mod forwarding;
mod healthy;
#[cfg(test)]
mod tests;
mod traffic;
mod world;

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

pub use builder::Builder;
pub use control::Control;
pub use demo::{demo, demo_jobs};
pub use fat_tree::fat_tree;
pub use fault::{Agent, Copies, Fault, FaultError, Garble, Registers, Silence, Step};
pub use world::Sent;

use self::{delivery::Record, world::World};
use crate::{
    fabric::Topology,
    transport::{Clock, Transport, TransportError},
    wire::{Incoming, LocalPort, Outgoing},
};

const DEVICE: &str = "sim0";

pub struct Simulator {
    control: Control,
    /// Fixed when first asked for, as a real port's description is when it is opened.
    local_port: OnceLock<LocalPort>,
    delivered: Option<Record>,
}

impl Simulator {
    /// A healthy fabric with traffic, seen from its first cabled adapter, where the master SM runs too.
    pub fn new(topology: &Topology, clock: Clock) -> Self {
        let world = Arc::new(Mutex::new(World::new(topology, &clock)));
        Self::of(Control { world, clock })
    }

    /// The fabric of an earlier simulator, as a program that is started later finds it.
    pub fn of(control: Control) -> Self {
        Self { control, local_port: OnceLock::new(), delivered: None }
    }

    /// A handle that keeps working after the simulator is given away.
    pub fn control(&self) -> Control {
        self.control.clone()
    }
}

impl Transport for Simulator {
    fn local_port(&self) -> &LocalPort {
        self.local_port.get_or_init(|| self.control.world().describe_local_port())
    }

    fn send(&mut self, datagram: &Outgoing) -> Result<(), TransportError> {
        let mut world = self.control.world();
        world.check_device()?;
        world.accept(datagram);
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> Result<Option<Incoming<'_>>, TransportError> {
        let mut deadline = None;
        loop {
            let mut world = self.control.world();
            world.check_device()?;
            let now = world.now;
            self.delivered = world.delivery.take(now);
            let deadline = *deadline.get_or_insert(now + wait);
            if self.delivered.is_some() || now >= deadline {
                return Ok(self.delivered.as_ref().map(Record::incoming));
            }
            let pause = world.next_change().min(deadline).since(now);
            drop(world);
            self.control.clock.sleep(pause);
        }
    }

    fn claim_reports(&mut self) -> Result<bool, TransportError> {
        let mut world = self.control.world();
        world.check_device()?;
        Ok(world.managers.claim_reports())
    }
}
