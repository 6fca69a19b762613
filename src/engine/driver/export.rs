//! Gathers what the machines know into an observation.

use std::sync::Arc;

use super::Engine;
use crate::{
    engine::machines::Machines,
    fabric::{End, Event, EventKind, Managers, Observation, Phase, Rise},
};

impl Engine {
    /// Brings the engine's part of `observed` up to date, and hands over what happened since the last call.
    /// False if there was nothing new.
    pub fn export(&mut self, observed: &mut Observation, rises: &mut Vec<Rise>, events: &mut Vec<Event>) -> bool {
        if !self.settings.log_errors {
            self.machines.events.retain(|event| !matches!(event.kind, EventKind::Errors { .. }));
        }
        events.append(&mut self.machines.events);
        events.append(&mut self.machines.registers.take_events());
        rises.append(&mut self.machines.rises);
        let has_new_readings = self.machines.poller.take_news();
        let Machines { survey, poller, registers, .. } = &mut self.machines;
        registers.carry_first_lights(&survey.subnet().topology, poller.readings());
        let Machines { survey, poller, registers, notices, tracer, ticks, pkeys, .. } = &self.machines;
        let subnet = survey.subnet();
        let phase = self.phase();
        let managers = self.managers();
        let conflicts = survey.conflicts();
        let is_news = has_new_readings
            || !rises.is_empty()
            || poller.sweep_count() == 0
            || poller.sweep_count() != observed.sweep_count
            || subnet.topology.revision() != observed.topology.revision()
            || registers.physical().revision != observed.physical.revision
            || !Arc::ptr_eq(tracer.tables(), &observed.forwarding)
            || !Arc::ptr_eq(pkeys.partitions(), &observed.partitions)
            || *ticks.ticks() != observed.ticks
            || phase != observed.phase
            || managers != observed.managers
            || conflicts != observed.conflicts;
        observed.phase = phase;
        observed.managers = managers;
        observed.conflicts = conflicts;
        observed.discovery = self.discovery;
        observed.origin.local_port = subnet.local_id;
        observed.topology = subnet.topology.clone();
        if let (None, Some(ports)) = (&observed.confirmed, survey.confirmed_ports()) {
            observed.confirmed =
                Some(Arc::new(ports.iter().flat_map(|&port| End::from(port).and_its_node()).collect()));
        }
        observed.sweep_count = poller.sweep_count();
        observed.sweep = poller.latest_sweep();
        observed.readings = poller.readings().clone();
        observed.history = poller.history().clone();
        observed.physical = registers.physical().clone();
        observed.forwarding = tracer.tables().clone();
        observed.partitions = pkeys.partitions().clone();
        observed.ticks.clone_from(ticks.ticks());
        observed.trap_counts.clone_from(notices.counts());
        is_news
    }

    fn phase(&self) -> Phase {
        if !self.machines.survey.has_discovered() {
            Phase::Discovering
        } else if self.subnet().is_local_port_down() {
            Phase::LocalPortDown
        } else {
            Phase::Polling
        }
    }

    fn managers(&self) -> Managers {
        let Machines { managers, subscriber, .. } = &self.machines;
        Managers {
            checked: managers.has_checked(),
            master: managers.master().cloned(),
            standbys: managers.standbys(self.subnet()),
            subscription: subscriber.status(),
            unheard: managers.unheard(self.subnet()),
            dispute: managers.dispute(),
        }
    }
}
