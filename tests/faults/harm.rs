//! Checks every MAD that is sent against the promises made to the fabric, and that the collector never spins.

use std::time::Duration;

use fabrictop::{
    fabric::{Moment, PortId},
    sim::{Sent, Simulator},
    transport::{Transport, TransportError},
    wire::{
        Guid, Incoming, Lid, LocalPort, Outgoing,
        mad::{Class, Method},
        pma, sa,
    },
};

const HUNG_AFTER: Duration = Duration::from_mins(10);
const MOST_SMPS: usize = 8;
const MOST_QUERIES: usize = 128;
const MOST_QUERIES_PER_NODE: usize = 4;

#[derive(Default)]
pub struct Watchdog {
    /// The port whose reset is under way.
    pub may_reset: Option<PortId>,
    /// When the collector last came back to the test.
    pub last_return: Moment,
    /// Until the engine learns that a LID has changed hands, an adapter with two ports can get a switch's queries
    /// on one and its own on the other.
    pub lids_in_doubt_until: Moment,
    pub smps: u64,
    pub queries: u64,
    smps_out: Vec<Moment>,
    registers_out: Vec<(Moment, Lid)>,
    queries_out: Vec<(Moment, Option<Guid>, Lid)>,
}

impl Watchdog {
    pub fn check(&mut self, sent: &Sent<'_>) {
        let mad = sent.datagram.mad.view();
        assert!(sent.at.since(self.last_return) < HUNG_AFTER, "the collector hangs");
        let node = sent.target.map(|port| port.guid);
        match (mad.class(), mad.method()) {
            (Class::DIRECTED | Class::LID_ROUTED, Method::GET) => {
                self.smps += 1;
                self.smps_out.retain(|&settled| settled > sent.at);
                self.smps_out.push(sent.settled);
                assert!(self.smps_out.len() <= MOST_SMPS, "too many SMPs are outstanding with {mad:?}");
            }
            (Class::PMA, Method::GET) => self.count_query(sent, node),
            (Class::PMA, Method::SET) => {
                let port = node.map(|guid| PortId { guid, port: pma::selected_port(mad.payload()) });
                let ordered = self.may_reset.is_some() && (port.is_none() || port == self.may_reset);
                assert!(ordered, "nobody asked to reset {port:?}");
                self.count_query(sent, node);
            }
            (Class::VENDOR, Method::GET) => {
                self.check_register(sent);
                self.count_query(sent, node);
            }
            (Class::SA, Method::GET | Method::GET_TABLE) => {}
            (Class::SA, Method::SET) if mad.attribute() == sa::INFORM_INFO => {}
            (Class::SA, method) if method == Method::REPORT.response() => {}
            _ => panic!("{mad:?} must never be sent"),
        }
    }

    /// By the raw bytes, so that it does not share a mistake with the code that builds them.
    fn check_register(&mut self, sent: &Sent<'_>) {
        let (mad, bytes) = (sent.datagram.mad.view(), sent.datagram.mad.bytes());
        // PPCNT's second word clears its counters, MTMP's third resets it, and page 9 of PDDR may clear flags.
        let zero_from = match (mad.attribute().0, mad.modifier()) {
            (0x17, 0) | (0x51, 0x9050) => 32,
            (0x51, 0x5031) if [1, 3, 6].contains(&bytes[43]) => 44,
            (0x51, 0x5008 | 0x5002 | 0x500a | 0x900a | 0x9007) => 40,
            _ => panic!("{mad:?} must never be sent"),
        };
        assert!(bytes[zero_from..].iter().all(|&byte| byte == 0), "{mad:?} may clear something");
        let lid = sent.datagram.to.lid;
        self.registers_out.retain(|&(settled, _)| settled > sent.at);
        let is_second = self.registers_out.iter().any(|&(_, other)| other == lid);
        assert!(!is_second || sent.at < self.lids_in_doubt_until, "two registers are outstanding to LID {lid}");
        self.registers_out.push((sent.settled, lid));
    }

    fn count_query(&mut self, sent: &Sent<'_>, node: Option<Guid>) {
        self.queries += 1;
        self.queries_out.retain(|&(settled, ..)| settled > sent.at);
        self.queries_out.push((sent.settled, node, sent.datagram.to.lid));
        assert!(self.queries_out.len() <= MOST_QUERIES, "too many queries are outstanding");
        let to_node = self.queries_out.iter().filter(|&&(_, other, _)| node.is_some() && other == node).count();
        let to_lid = self.queries_out.iter().filter(|&&(.., lid)| lid == sent.datagram.to.lid).count();
        assert!(to_lid <= MOST_QUERIES_PER_NODE, "{to_lid} queries are outstanding to one LID at {:?}", sent.at);
        let most = MOST_QUERIES_PER_NODE * if sent.at < self.lids_in_doubt_until { 2 } else { 1 };
        assert!(to_node <= most, "{to_node} queries are outstanding to {node:?} at {:?}", sent.at);
    }
}

/// A simulator that fails the test when it is asked again and again with no wait and nothing to give.
pub struct SpinCheck {
    pub simulator: Simulator,
    pub idle_turns: u32,
}

impl Transport for SpinCheck {
    fn local_port(&self) -> &LocalPort {
        self.simulator.local_port()
    }

    fn send(&mut self, datagram: &Outgoing) -> Result<(), TransportError> {
        self.simulator.send(datagram)
    }

    fn receive(&mut self, wait: Duration) -> Result<Option<Incoming<'_>>, TransportError> {
        let record = self.simulator.receive(wait)?;
        self.idle_turns = if record.is_none() && wait.is_zero() { self.idle_turns + 1 } else { 0 };
        assert!(self.idle_turns < 100, "the collector spins");
        Ok(record)
    }

    fn claim_reports(&mut self) -> Result<bool, TransportError> {
        self.simulator.claim_reports()
    }
}
