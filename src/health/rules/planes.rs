//! XDR's planes are one cable: a plane that is down degrades it, and a fault of all its planes is one finding.

use std::{collections::hash_map::Entry, sync::Arc};

use rustc_hash::FxHashMap;

use super::{candidate::Candidate, facts::Facts};
use crate::{
    fabric::{PlaneState, Planes, PortIndex, Topology},
    health::{FindingKind, finding::site::FaultSite, wording::Wording},
};

const ADVICE: &str =
    "The planes share one cable: reseat and clean both ends, then replace it. That takes all of them down.";

/// One for each cable that has planes up and planes down. A plane that was seen to go down is `link-down` instead.
pub fn partly_down(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let mut candidates = Vec::new();
    for (port, _) in topology.ports().filter(|(_, port)| port.is_up()) {
        let Some(planes) = topology.planes(port).filter(Planes::is_partly_down) else { continue };
        if cable_of(topology, port, &planes) != topology.cable_end(port) || topology.leading_plane(port) != port {
            continue;
        }
        let down: Vec<_> =
            planes.in_state(PlaneState::Down).flat_map(|plane| [plane.near, plane.far]).flatten().collect();
        let is_explained =
            |&end: &PortIndex| topology[end].former_peer.is_some() || topology.node_of(end).lost.is_some();
        if down.iter().all(is_explained) {
            continue;
        }
        let far = topology.cable_peer(port).map(|far| topology.id(far));
        let site = FaultSite::between(topology.id(topology.cable_end(port)), far);
        let ends = planes.ports().map(|end| topology.id(end).into()).collect();
        let mut covers: Vec<_> = planes.ports().map(|end| FaultSite::link(topology, end)).collect();
        covers.extend(down.iter().map(|&end| FaultSite::Node(topology.node_of(end).guid)));
        let describe = move |facts: &Facts| {
            let topology = facts.topology();
            let mut wording = Wording::at(facts.link(port), planes.to_string(), ADVICE);
            for &end in &down {
                wording.evidence.push(format!("{} is down", facts.port(end)));
            }
            wording.evidence.push(format!("The planes that are up are {}", topology[port].state));
            wording
        };
        // A cable's planes come up one by one.
        let delay = facts.thresholds.settle;
        candidates.push(Candidate { covers, delay, ..Candidate::new(FindingKind::Degraded, site, ends, describe) });
    }
    candidates
}

/// Keeps one candidate of a kind for each cable. The subnet manager may leave a cable in Init for its missing plane.
pub fn one_for_each_cable(topology: &Topology, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let planes_of = |candidate: &Candidate| {
        let FaultSite::Link(id, _) = candidate.site else { return None };
        let port = topology.port_index(id)?;
        topology.planes(port).map(|planes| (cable_of(topology, port, &planes), planes))
    };
    let mut of_planes: Vec<_> = candidates.extract_if(.., |candidate| planes_of(candidate).is_some()).collect();
    of_planes.sort_by(|a, b| a.site.cmp(&b.site));
    let mut places = FxHashMap::<_, usize>::default();
    for mut candidate in of_planes {
        let Some((cable, planes)) = planes_of(&candidate) else { continue };
        // A cable that lacks a plane has that finding, which comes first.
        if matches!(candidate.kind, FindingKind::NotActive | FindingKind::Degraded) && planes.is_partly_down() {
            continue;
        }
        match places.entry((candidate.kind, cable)) {
            Entry::Occupied(place) => {
                let first: &mut Candidate = &mut candidates[*place.get()];
                candidate.ends.retain(|end| !first.ends.contains(end));
                first.ends.extend(candidate.ends);
                first.covers.extend(candidate.covers);
                first.covers.push(candidate.site);
            }
            Entry::Vacant(place) => {
                place.insert(candidates.len());
                let describe = candidate.describe.clone();
                let about_planes = format!("It is one cable, of which {planes}");
                candidate.describe = Arc::new(move |facts| describe(facts).because([about_planes.clone()]));
                candidates.push(candidate);
            }
        }
    }
    candidates
}

/// One port that stands for the cable, from whichever end or plane it is seen: on the switch, if it has one.
fn cable_of(topology: &Topology, port: PortIndex, planes: &Planes) -> PortIndex {
    let ends = planes.ports().filter(|&end| topology[end].listed).map(|end| topology.cable_end(end));
    ends.min_by_key(|&end| (!topology.node_of(end).is_switch(), topology.id(end))).unwrap_or(port)
}
