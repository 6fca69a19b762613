//! The whole engine against two adapters that are written out byte by byte, sharing nothing with the simulator.
//!
//! The far one is XDR, wants an M_Key and SL 3, drops a query, is busy once, redirects, and has 64-bit errors.

use std::{collections::VecDeque, time::Duration};

use fabrictop::{
    engine::{Keys, Settings},
    fabric::{Moment, PortId, ReadStatus, Value},
    transport::{Clock, Transport, TransportError},
    wire::{
        Address, CounterSet, Gid, Guid, Incoming, Key, Lid, LocalPort, Outgoing, PhysicalState, PortNumber, PortState,
    },
    workers::{Collector, Setup},
};

use super::vectors::bytes;

const KEY: [u8; 8] = [0, 0, 0, 0, 0xca, 0xfe, 0xf0, 0x0d];
const REDIRECTED: Address = Address { lid: Lid(2), qp: 0x123, qkey: 0x11223344, sl: 6, pkey_index: 2 };

struct Pair {
    clock: Clock,
    local: LocalPort,
    /// Each with its time; a timeout has only the id of its request.
    records: VecDeque<(Moment, u32, Option<Vec<u8>>)>,
    current: Vec<u8>,
    far_queries: u32,
}

impl Pair {
    /// The status and the payload, or `None` for no answer.
    fn answer(&mut self, to: Address, mad: &[u8]) -> Option<(u16, Vec<u8>)> {
        let attribute = u16::from_be_bytes([mad[16], mad[17]]);
        match mad[1] {
            0x81 | 0x01 => {
                let node = if mad[1] == 0x81 { mad[7] + 1 } else { to.lid.0 as u8 };
                (mad[24..32] == KEY).then(|| (0, subnet_attribute(attribute, node)))
            }
            // One path record, to LID 2 on SL 3, with a stride of 8 words.
            0x03 if attribute == 0x35 => Some((0, bytes(64, &[(41, &[2]), (53, &[3])]))),
            0x04 if to.lid == Lid(1) => Some((0, bytes(192, &[]))),
            0x04 => self.far_agent(to, attribute),
            _ => Some((0x0c, Vec::new())),
        }
    }

    fn far_agent(&mut self, to: Address, attribute: u16) -> Option<(u16, Vec<u8>)> {
        self.far_queries += 1;
        if to != REDIRECTED {
            assert_eq!(to, Address { lid: Lid(2), qp: 1, qkey: 0x80010000, sl: 3, pkey_index: 1 });
            let elsewhere =
                bytes(72, &[(25, &[0x60]), (29, &[2, 0x80, 0x07]), (34, &[0x01, 0x23, 0x11, 0x22, 0x33, 0x44])]);
            return [None, Some((0x01, Vec::new()))]
                .get(self.far_queries as usize - 1)
                .cloned()
                .unwrap_or(Some((0x02, elsewhere)));
        }
        Some(match attribute {
            0x01 => (0, bytes(72, &[(0, &[1, 1, 0x92, 0]), (7, &[0x40])])),
            // SymbolErrorCounter is 26 in 16 bits alone.
            0x12 => (0, bytes(192, &[(1, &[1]), (5, &[26])])),
            // The other 64-bit error counters hold 2^32 plus their place in the order.
            0x1d => {
                let errors: Vec<u8> = (1..14u64).flat_map(|place| ((1 << 32) + place).to_be_bytes()).collect();
                (0, bytes(192, &[(1, &[1]), (80, &errors)]))
            }
            _ => (0x0c, Vec::new()),
        })
    }
}

fn subnet_attribute(attribute: u16, node: u8) -> Vec<u8> {
    match attribute {
        0x10 => bytes(64, &[(0, if node == 1 { b"near" } else { b"far\x1b" })]),
        0x11 => bytes(64, &[(0, &[1, 1, 1, 1]), (19, &[node]), (27, &[0x10 + node]), (36, &[1])]),
        0x15 => bytes(
            64,
            &[
                (0, &KEY),
                (17, &[node, 0, 1]),
                (22, &[0xc0, 0]),
                (31, &[2, 0x74, 0x52]),
                (35, &[0x47]),
                (56, &[0x28]),
                (60, &[0x18, 0, 0x8f]),
            ],
        ),
        _ => bytes(64, &[(7, &[0x11]), (20, &[0x03])]),
    }
}

impl Transport for Pair {
    fn local_port(&self) -> &LocalPort {
        &self.local
    }

    fn send(&mut self, datagram: &Outgoing) -> Result<(), TransportError> {
        let mut mad = datagram.mad.bytes().to_vec();
        let transaction = u32::from_be_bytes([mad[12], mad[13], mad[14], mad[15]]);
        let Some((status, payload)) = self.answer(datagram.to, &mad) else {
            self.records.push_back((self.clock.moment() + datagram.timeout, transaction, None));
            return Ok(());
        };
        let direction = if mad[1] == 0x81 { 0x8000 } else { 0 };
        mad[3] |= 0x80;
        mad[4..6].copy_from_slice(&(status | direction).to_be_bytes());
        // The kernel rewrites the high half of the transaction id.
        mad[8..12].fill(0x5a);
        if mad[1] == 0x03 {
            mad[45] = 8;
        }
        if mad[1] == 0x03 {
            mad.truncate(56);
            mad.extend(payload);
        } else {
            mad[64..64 + payload.len()].copy_from_slice(&payload);
        }
        self.records.push_front((self.clock.moment(), transaction, Some(mad)));
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> Result<Option<Incoming<'_>>, TransportError> {
        let now = self.clock.moment();
        Ok(match self.records.pop_front_if(|record| record.0 <= now) {
            Some((_, transaction, None)) => Some(Incoming::TimedOut { transaction }),
            Some((_, _, Some(mad))) => {
                self.current = mad;
                Some(Incoming::Mad { from: Address::default(), bytes: &self.current })
            }
            None => {
                self.clock.sleep(wait);
                None
            }
        })
    }

    fn claim_reports(&mut self) -> Result<bool, TransportError> {
        Ok(false)
    }
}

fn collector(key: u64) -> Collector {
    let clock = Clock::starting_at(jiff::Timestamp::UNIX_EPOCH);
    let local = LocalPort {
        adapter: "pair".into(),
        number: PortNumber(1),
        gid: Gid { prefix: Gid::DEFAULT_PREFIX, guid: Guid(0x11) },
        state: PortState::Active,
        physical: PhysicalState::LinkUp,
        lid: Lid(1),
        sm_lid: Lid(1),
        sm_sl: 0,
        pkeys: vec![0x7fff, 0xffff, 0x8007],
    };
    let pair = Pair { clock: clock.clone(), local, records: VecDeque::new(), current: Vec::new(), far_queries: 0 };
    let engine = Settings { keys: Keys { common: Key::new(key), ..Keys::default() }, ..Settings::default() };
    Collector::new(Box::new(pair), clock, Setup { engine, ..Setup::default() })
}

#[test]
fn a_difficult_agent_is_read_right() {
    let mut collector = collector(0xcafe_f00d);
    let sweep = collector.sweep().expect("the key is right");
    assert!(sweep.duration >= Settings::default().timeout, "the dropped query had to time out");
    let snapshot = collector.snapshot();
    let far = snapshot.topology.port_index(PortId { guid: Guid(2), port: PortNumber(1) }).expect("it was found");
    assert_eq!(snapshot.topology.port_title(far), "far?");
    assert_eq!(snapshot.topology[far].link.rate_name().as_deref(), Some("4xXDR"));

    let reading = &snapshot.readings[far];
    assert_eq!(reading.status, ReadStatus::Ok);
    // PortCountersExtended has PortXmitWait before QP1Dropped, and our table has it after.
    let expected = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 12].map(|place| Value::Known((1 << 32) + place));
    let values: Vec<_> =
        (CounterSet::ERRORS | CounterSet::PRESSURE).iter().map(|counter| reading.value(counter)).collect();
    assert_eq!(values, [&[Value::Known(26)][..], &expected].concat());
    assert!(CounterSet::DETAILS.iter().all(|detail| reading.value(detail) == Value::Unsupported));
    assert!(!format!("{snapshot:x?}").contains("cafef00d"));
}

#[test]
fn the_wrong_m_key_is_named_as_the_likely_cause_and_never_shown() {
    let message = collector(0xbad_c0de).discover().expect_err("nothing answers").to_string();
    assert!(message.contains("M_Key") && !message.contains("c0de"), "{message}");
}
