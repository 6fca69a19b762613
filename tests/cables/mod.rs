//! Firmware, modules and bit error rates: how they are read, judged and shown.

mod bytes;
mod commands;
mod ibdiagnet;
mod judging;
mod keys;
mod lab;
mod optics;
mod reading;

use std::sync::{Arc, Mutex};

use fabrictop::{
    engine::Registers,
    fabric::{Moment, physical::Module},
    health::Snapshot,
    wire::{Guid, vendor::VendorGet},
};

use crate::{
    faults::harm::Watchdog,
    rig::{Watching, brief, steps},
};

type Asked = Arc<Mutex<Vec<(Moment, Guid, VendorGet)>>>;

/// The small cluster, with every MAD held to our promises, and the vendor ones kept.
fn start(registers: Registers, before: &str) -> (Watching, Asked) {
    let flags = match registers {
        Registers::Never => "--no-vendor",
        Registers::Suspects => "",
        Registers::Everything => "--optics",
    };
    let rig = Watching::small(steps(before), flags);
    let asked = Asked::default();
    let (kept, mut watchdog) = (asked.clone(), Watchdog::default());
    rig.control.tap(move |sent| {
        watchdog.last_return = sent.at;
        watchdog.check(sent);
        if let (Some(request), Some(port)) = (VendorGet::of(sent.datagram.mad.view()), sent.target) {
            kept.lock().unwrap().push((sent.at, port.guid, request));
        }
    });
    (rig, asked)
}

fn module<'a>(rig: &Watching, snapshot: &'a Snapshot, port: &str) -> Option<&'a Module> {
    Some(&snapshot.physical.port(rig.control.port_id(port).unwrap())?.module.as_ref()?.value)
}

fn briefs(snapshot: &Snapshot) -> Vec<String> {
    snapshot.findings.iter().map(|finding| brief(finding, &snapshot.topology)).collect()
}
