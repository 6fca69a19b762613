//! Turns events into evidence: links that go down or return, restarts, and key violations.

use super::{Intake, lesser_end};
use crate::{
    fabric::{ClearCause, Event, EventKind, PortIndex, Subject, TrapEvent},
    health::{
        evidence::{
            Increase, Signal, Violations,
            outage::{Cause, Outage},
        },
        time::Span,
    },
};

impl Intake<'_> {
    /// True if one of the events is a new key violation, which needs no sweep to become a finding.
    pub fn enter_events(&mut self, events: &[Event]) -> bool {
        let topology = &self.snapshot.topology;
        let mut violated = false;
        for event in events {
            let port = event.subject.as_ref().and_then(|subject| topology.port_index(subject.port_id()?));
            match (&event.kind, port) {
                (EventKind::Trap(trap), _) => violated |= self.enter_violation(event, trap),
                (EventKind::LinkDown { .. }, Some(port)) => {
                    let drop = Increase { signal: Signal::SeenDown, span: Span::instant(self.now), count: event.count };
                    self.enter_drop(lesser_end(topology, port), drop);
                }
                (EventKind::LinkUp { .. }, Some(port)) => self.enter_return(port, None),
                (EventKind::Cleared { cause: ClearCause::Reboot, .. }, Some(port)) => {
                    self.enter_return(port, Some(Cause::restart_of(self.snapshot, port)));
                }
                _ => {}
            }
        }
        violated
    }

    /// The link has come up, and we may not have seen it go down: it is new, or was out of sight.
    fn enter_return(&mut self, port: PortIndex, cause: Option<Cause>) {
        let topology = &self.snapshot.topology;
        let came_up = topology[port].changed.map_or(self.now, |changed| self.dating.date(changed.moment));
        for end in topology.link_ends(port) {
            let outage = &mut self.evidence.of_port(topology, end).outage;
            outage.take_if(|outage| outage.judged && outage.back.is_some_and(|back| back < came_up));
            let outage = outage.get_or_insert_with(|| Box::new(Outage::new(Span::instant(came_up))));
            if cause.is_some() {
                outage.cause = cause;
                outage.has_news = true;
            }
        }
        let ends = topology.link_ends(port).filter_map(|end| self.evidence.outage(topology.id(end)));
        if ends.map(Outage::drops).max() == Some(0) {
            for end in topology.link_ends(port) {
                if let Some(outage) = &mut self.evidence.of_port(topology, end).outage
                    && outage.cause.is_none()
                {
                    outage.cause = Some(Cause::NewCable);
                    outage.has_news = true;
                }
            }
        }
    }

    fn enter_violation(&mut self, event: &Event, trap: &TrapEvent) -> bool {
        let Some(number) = trap.trap.filter(|number| number.is_key_violation()) else { return false };
        let topology = &self.snapshot.topology;
        let port_of = |subject: &Option<Subject>| {
            let subject = subject.as_ref()?;
            let node = &topology[topology.node_index(subject.guid)?];
            let first = || node.slots().find(|&slot| node.is_switch() || topology[slot].listed);
            Some(topology.id(subject.port.and_then(|number| node.port(number)).or_else(first)?))
        };
        let sender = port_of(&trap.sender);
        let key = sender.or_else(|| port_of(&event.subject));
        let earlier = self.evidence.violations.get(&key).map_or(0, |violations| violations.count);
        let violations = Violations {
            count: earlier.saturating_add(event.count),
            latest: self.now,
            trap: number,
            refused_by: event.subject.clone(),
            sender_known: sender.is_some(),
        };
        // Repeats wait for the next sweep, so that a storm of them costs no more than one.
        self.evidence.violations.insert(key, violations).is_none()
    }
}
