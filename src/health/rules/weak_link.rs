//! Light, temperature or a bit error rate says that a link will fail.

use super::{candidate::Candidate, facts::Facts, saturated, weakness};
use crate::{
    fabric::{PortId, PortIndex},
    health::{FindingKind, wording::Wording},
};

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let (topology, devices) = (facts.topology(), &facts.snapshot.physical.devices);
    let read = devices.iter().flat_map(|(&guid, device)| device.ports.keys().map(move |&port| PortId { guid, port }));
    let weak = read.filter_map(|id| topology.port_index(id)).filter(|&port| !weakness::of_end(facts, port).is_empty());
    let candidate = |port: PortIndex| {
        // Once for each link, from the end with the trouble.
        let first = weakness::of_link(facts, port).into_iter().next().filter(|first| first.port == port)?;
        let weight = first.excess;
        // The evidence and the advice are added as for any finding on a link.
        let describe = move |facts: &Facts| {
            Wording::at(facts.link(port), &first.text, "").because(saturated::as_evidence(facts, port))
        };
        Some(Candidate { weight, ..Candidate::link(FindingKind::WeakLink, topology, port, describe) })
    };
    weak.filter_map(candidate).collect()
}
