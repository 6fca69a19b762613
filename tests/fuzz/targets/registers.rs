//! Any bytes as a firmware's answers: they are read, judged and written in every form.
#![no_main]

use std::{io, time::Duration};

use fabrictop::{
    engine::Registers,
    health::Verdict,
    report::{cables, metrics::Exposition},
    sim::{Builder, Simulator},
    store::document,
    transport::{Clock, Transport, TransportError},
    wire::{Incoming, LocalPort, Outgoing, mad::Class},
    workers::{Collector, Request, Setup},
};

/// The input is a row of edits: which vendor answer, which of its bytes, how many from there, and their value.
const EDIT_BYTES: usize = 4;
const CLASS_BYTE: usize = 1;

struct Tampered {
    fabric: Simulator,
    edits: Vec<[u8; EDIT_BYTES]>,
    answers: u8,
    bytes: Vec<u8>,
}

impl Transport for Tampered {
    fn local_port(&self) -> &LocalPort {
        self.fabric.local_port()
    }

    fn send(&mut self, datagram: &Outgoing) -> Result<(), TransportError> {
        self.fabric.send(datagram)
    }

    fn receive(&mut self, wait: Duration) -> Result<Option<Incoming<'_>>, TransportError> {
        match self.fabric.receive(wait)? {
            Some(Incoming::Mad { from, bytes }) if bytes[CLASS_BYTE] == Class::VENDOR.0 => {
                bytes.clone_into(&mut self.bytes);
                self.answers = self.answers.wrapping_add(1);
                for [_, offset, length, value] in self.edits.extract_if(.., |[answer, ..]| *answer == self.answers) {
                    self.bytes.iter_mut().skip(offset.into()).take(length.into()).for_each(|byte| *byte = value);
                }
                Ok(Some(Incoming::Mad { from, bytes: &self.bytes }))
            }
            other => Ok(other),
        }
    }

    fn claim_reports(&mut self) -> Result<bool, TransportError> {
        self.fabric.claim_reports()
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut fabric = Builder::default();
    let switch = fabric.switch("leaf", 2);
    for (port, name) in [(1, "local"), (2, "host")] {
        let adapter = fabric.adapter(name);
        fabric.cable((switch, port), (adapter, 1));
    }
    let clock = Clock::starting_at(jiff::Timestamp::UNIX_EPOCH);
    let fabric = Simulator::new(&fabric.topology, clock.clone());
    let port = fabric.control().port_id("leaf/2").unwrap();
    let tampered = Tampered { fabric, edits: input.as_chunks().0.to_vec(), answers: 0, bytes: Vec::new() };
    let mut setup = Setup::default();
    setup.engine.registers = Registers::Everything;
    let mut collector = Collector::new(Box::new(tampered), clock, setup);
    collector.discover().unwrap();
    // A link that is verified is read again and again, so that readings are compared too.
    collector.request(Request::Verify(Some((port, Duration::from_secs(6)))));
    collector.run_for(Duration::from_secs(9)).unwrap();

    let snapshot = collector.snapshot();
    let ends = cables::ends(&snapshot);
    cables::write_text(&mut io::sink(), &snapshot, &ends, &Verdict::of_present(&snapshot)).unwrap();
    cables::write_csv(&mut io::sink(), &snapshot, &ends).unwrap();
    let mut written = Vec::new();
    document::write(&mut written, &snapshot, &[]).unwrap();
    document::parse(str::from_utf8(&written).unwrap()).unwrap();
    Exposition::new(snapshot, jiff::Timestamp::UNIX_EPOCH).for_each(drop);
});
