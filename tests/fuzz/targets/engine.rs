//! MAD bytes into the engine: the input rewrites the answers of a small simulated fabric.
#![no_main]

use std::{io, time::Duration};

use fabrictop::{
    fabric::PortId,
    sim::{Builder, Fault, Simulator, Step},
    store::document,
    transport::{Clock, Transport, TransportError},
    wire::{Address, Incoming, LocalPort, Outgoing, mad::Method},
    workers::{CollectError, Collector, Request, ResetOrder, Setup},
};

/// The input is a row of edits: which record, which of its bytes, what to do there, and a value.
const EDIT_BYTES: usize = 4;

struct Tampered {
    fabric: Simulator,
    edits: Vec<[u8; EDIT_BYTES]>,
    records: u8,
    bytes: Vec<u8>,
}

impl Transport for Tampered {
    fn local_port(&self) -> &LocalPort {
        self.fabric.local_port()
    }

    fn send(&mut self, datagram: &Outgoing) -> Result<(), TransportError> {
        let mad = datagram.mad.view();
        assert!(!mad.class().is_smp() || mad.method() == Method::GET, "{mad:?} must never be sent");
        self.fabric.send(datagram)
    }

    fn receive(&mut self, wait: Duration) -> Result<Option<Incoming<'_>>, TransportError> {
        let from: Address = match self.fabric.receive(wait)? {
            Some(Incoming::Mad { from, bytes }) => {
                bytes.clone_into(&mut self.bytes);
                from
            }
            Some(Incoming::TimedOut { transaction }) => return Ok(Some(Incoming::TimedOut { transaction })),
            None => return Ok(None),
        };
        self.records = self.records.wrapping_add(1);
        for [_, offset, action, value] in self.edits.extract_if(.., |[record, ..]| *record == self.records) {
            let run = self.bytes.iter_mut().skip(offset.into());
            match action {
                0 => self.bytes.truncate(offset.into()),
                _ => run.take(usize::from(action % 16).max(1)).for_each(|byte| *byte = value),
            }
        }
        Ok(Some(Incoming::Mad { from, bytes: &self.bytes }))
    }

    fn claim_reports(&mut self) -> Result<bool, TransportError> {
        self.fabric.claim_reports()
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut fabric = Builder::default();
    let [near, far] = ["near", "far"].map(|name| fabric.switch(name, 2));
    for (switch, name) in [(near, "local"), (far, "host")] {
        let adapter = fabric.adapter(name);
        fabric.cable((switch, 1), (adapter, 1));
    }
    fabric.cable((near, 2), (far, 2));

    let clock = Clock::starting_at(jiff::Timestamp::UNIX_EPOCH);
    let fabric = Simulator::new(&fabric.topology, clock.clone());
    let port = fabric.control().port_id("far/1").unwrap();
    let story = [
        (1.0, Fault::Trap { port: "far/1".into(), number: Some(259) }),
        (3.0, Fault::Reboot { node: "host".into(), seconds: 2.0 }),
    ];
    fabric.control().play(story.map(|(at, fault)| Step { at, every: None, fault }));

    let tampered = Tampered { fabric, edits: input.as_chunks().0.to_vec(), records: 0, bytes: Vec::new() };
    let mut collector = Collector::new(Box::new(tampered), clock, Setup::default());
    // Our own adapter's answers can be spoilt so that it seems not to answer, which is an error.
    assert!(matches!(watch_and_reset(&mut collector, port), Ok(()) | Err(CollectError::Blind(_))));
    document::write(&mut io::sink(), &collector.snapshot(), &[]).unwrap();
});

fn watch_and_reset(collector: &mut Collector, port: PortId) -> Result<(), CollectError> {
    collector.discover()?;
    collector.request(Request::Focus(Some(port)));
    collector.run_for(Duration::from_secs(7))?;
    collector.request(Request::Reset(ResetOrder { ports: vec![port], traffic: true }));
    collector.run_for(Duration::from_secs(2))
}
