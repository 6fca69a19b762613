//! Light, temperature or a bit error rate says that a link will fail.

use super::{
    candidate::Candidate,
    facts::Facts,
    weakness::{self, ErrorRecord, Weakness},
};
use crate::{
    fabric::{PortId, PortIndex},
    health::{FindingKind, time::between, wording::Wording},
    wire::vendor::ErrorRates,
};

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let (topology, devices) = (facts.topology(), &facts.snapshot.physical.devices);
    let read = devices.iter().flat_map(|(&guid, device)| device.ports.keys().map(move |&port| PortId { guid, port }));
    let weak = read.filter_map(|id| topology.port_index(id)).filter(|&port| !of_end(facts, port).is_empty());
    let candidate = |port: PortIndex| {
        // Once for each link, from the end with the trouble.
        let first = weaknesses(facts, port).into_iter().next().filter(|first| first.port == port)?;
        let weight = first.excess;
        // The evidence and the advice are added as for any finding on a link.
        let describe = move |facts: &Facts| Wording::at(facts.link(port), &first.text, "");
        Some(Candidate { weight, ..Candidate::link(FindingKind::WeakLink, topology, port, describe) })
    };
    weak.filter_map(candidate).collect()
}

/// Of both ends of a link, the most telling first, whichever end is given.
pub fn weaknesses(facts: &Facts, port: PortIndex) -> Vec<Weakness> {
    let mut ends: Vec<_> = facts.topology().link_ends(port).collect();
    ends.sort_unstable();
    let mut weaknesses: Vec<_> = ends.into_iter().flat_map(|end| of_end(facts, end)).collect();
    weakness::sort(&mut weaknesses);
    weaknesses
}

fn of_end(facts: &Facts, port: PortIndex) -> Vec<Weakness> {
    let mut weaknesses = weakness::of_module(facts.snapshot, port, facts.thresholds);
    if let Some(record) = error_record(facts, port) {
        weaknesses.extend(weakness::of_bit_errors(facts.snapshot, port, record, facts.thresholds));
    }
    weaknesses
}

fn error_record(facts: &Facts, port: PortIndex) -> Option<ErrorRecord> {
    let read = facts.snapshot.physical_port(port)?;
    let errors = facts.snapshot.if_current(port, &read.bit_errors)?;
    let mut record = ErrorRecord { averages: errors.rates, totals: errors.counts, recent: read.recent_errors };
    // What was counted in part before a repair says nothing of the link as it is now.
    if let Some(repair) = facts.repairs.of(facts.topology().id(port)) {
        let since_repair = between(repair.time, errors.read);
        record.recent.take_if(|recent| recent.span > since_repair);
        if errors.counts.span > since_repair {
            record.averages = ErrorRates::default();
        }
    }
    facts.topology()[port].is_up().then_some(record)
}
