//! The faults that are no cable: subnet managers, MTU and virtual lanes, partitions, rails and PCIe.

mod files;
mod lab;
mod managers;
mod mismatch;
mod partitions;
mod pcie;
mod rails;

use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::rig::{Ran, Rig};

const NONE: [&str; 0] = [];

/// Each finding of a JSON document, as `KIND: TEXT`.
fn findings_in(document: &Value) -> Vec<String> {
    let brief =
        |finding: &Value| format!("{}: {}", finding["kind"].as_str().unwrap(), finding["text"].as_str().unwrap());
    document["findings"].as_array().unwrap().iter().map(brief).collect()
}

fn findings(ran: Ran) -> Vec<String> {
    findings_in(&ran.json())
}

/// From now on, the attribute and the modifier of each MAD that is sent.
fn tap(rig: &Rig) -> Arc<Mutex<Vec<(u16, u32)>>> {
    let all = Arc::new(Mutex::new(Vec::new()));
    let kept = all.clone();
    rig.control.tap(move |sent| {
        let mad = sent.datagram.mad.view();
        kept.lock().unwrap().push((mad.attribute().0, mad.modifier()));
    });
    all
}
