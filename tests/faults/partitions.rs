//! Our own port's P_Key table, which the SM may rewrite at any time.

use std::time::Duration;

use fabrictop::{
    sim::Simulator,
    transport::{Clock, Transport, TransportError},
    wire::{Incoming, LocalPort, Outgoing},
    workers::{Collector, Setup},
};

use super::rig::racks;

/// A port that was opened before the SM moved its default key.
struct OpenedEarly {
    simulator: Simulator,
    as_opened: LocalPort,
    new_table: Option<Vec<u16>>,
}

impl Transport for OpenedEarly {
    fn local_port(&self) -> &LocalPort {
        &self.as_opened
    }

    fn send(&mut self, datagram: &Outgoing) -> Result<(), TransportError> {
        self.simulator.send(datagram)
    }

    fn receive(&mut self, wait: Duration) -> Result<Option<Incoming<'_>>, TransportError> {
        self.simulator.receive(wait)
    }

    fn claim_reports(&mut self) -> Result<bool, TransportError> {
        self.simulator.claim_reports()
    }

    fn changed_pkeys(&mut self) -> Option<Vec<u16>> {
        self.new_table.take()
    }
}

#[test]
fn polling_follows_the_default_key_to_its_new_index() {
    let clock = Clock::starting_at(jiff::Timestamp::UNIX_EPOCH);
    let simulator = Simulator::new(&racks(), clock.clone());
    let mut as_opened = simulator.local_port().clone();
    let new_table = Some(std::mem::replace(&mut as_opened.pkeys, vec![0xffff, 0]));
    let mut collector =
        Collector::new(Box::new(OpenedEarly { simulator, as_opened, new_table }), clock, Setup::default());
    assert!(collector.sweep().unwrap().unanswered > 0);
    collector.run_for(Duration::from_secs(15)).unwrap();
    assert_eq!(collector.sweep().unwrap().unanswered, 0);
}
