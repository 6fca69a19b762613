//! Two devices with one GUID or one LID.

use std::collections::{BTreeMap, BTreeSet};

use super::{candidate::Candidate, facts::Facts};
use crate::{
    fabric::{Conflict, End, PortId},
    health::{
        FindingKind,
        finding::site::FaultSite,
        wording::{Wording, some_of},
    },
    wire::PortNumber,
};

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let mut claims = BTreeMap::<FaultSite, BTreeSet<PortId>>::new();
    for conflict in &facts.snapshot.conflicts {
        match *conflict {
            Conflict::Guid { guid, behind } => claims.entry(FaultSite::Node(guid)).or_default().extend([behind]),
            Conflict::Lid { lid, holders } => claims.entry(FaultSite::Lid(lid)).or_default().extend(holders),
        }
    }
    claims.into_iter().map(|(site, ports)| candidate(facts, site, ports)).collect()
}

fn candidate(facts: &Facts, site: FaultSite, ids: BTreeSet<PortId>) -> Candidate {
    let topology = facts.topology();
    let ports: Vec<_> = ids.iter().filter_map(|&id| topology.port_index(id)).collect();
    let end = |id: &PortId| End { guid: id.guid, port: Some(id.port).filter(|&port| port != PortNumber::MANAGEMENT) };
    let mut ends: Vec<_> = ids.iter().map(end).collect();
    let mut covers: Vec<_> = ports.iter().map(|&port| FaultSite::link(topology, port)).collect();
    match site {
        FaultSite::Node(guid) => ends.insert(0, End { guid, port: None }),
        _ => covers.extend(ids.iter().map(|id| FaultSite::Node(id.guid))),
    }
    let (claimed, first) = (site.clone(), ends[0]);
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        match claimed {
            FaultSite::Lid(lid) => {
                let holders = some_of(ports.iter().map(|&port| topology.whereabouts(topology[port].node)));
                let advice = "Packets for one reach the other. Have the subnet manager assign LIDs again, \
                              and make sure that only one master runs.";
                Wording::at(holders, format!("LID {lid} is held more than once"), advice)
            }
            _ => {
                let known = topology.node_index(first.guid);
                let known = known.map_or_else(|| claimed.to_string(), |node| topology.whereabouts(node));
                let twins = some_of(ports.iter().map(|&port| facts.port(port)));
                let advice =
                    "The subnet manager can use only one of them. Unplug the newcomer, and burn a GUID of its own.";
                Wording::at(
                    format_args!("{known} and the device behind {twins}"),
                    format!("GUID {claimed} is used twice"),
                    advice,
                )
            }
        }
    };
    Candidate { covers, ..Candidate::new(FindingKind::Duplicate, site, ends, describe) }
}
