//! Boards of one type that run different firmware.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{candidate::Candidate, facts::Facts};
use crate::{
    fabric::{NodeIndex, Text},
    health::{
        FindingKind,
        finding::site::FaultSite,
        wording::{Wording, node_list},
    },
    units,
    wire::vendor::Version,
};

type Versions = BTreeMap<Version, Vec<NodeIndex>>;

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let mut boards = BTreeMap::<&Text, Versions>::new();
    for (index, node) in facts.snapshot.nodes().filter(|(_, node)| node.lost.is_none()) {
        if let Some(firmware) = facts.snapshot.firmware(node.guid).filter(|firmware| !firmware.psid.is_empty()) {
            boards.entry(&firmware.psid).or_default().entry(firmware.version).or_default().push(index);
        }
    }
    let mixed = boards.into_iter().filter(|(_, versions)| versions.len() > 1);
    mixed.map(|(psid, versions)| candidate(psid.clone(), versions)).collect()
}

fn candidate(psid: Text, versions: Versions) -> Candidate {
    let mut versions: Vec<_> = versions.into_iter().collect();
    versions.sort_by_key(|(version, nodes)| Reverse((nodes.len(), *version)));
    let site = FaultSite::Named(psid.clone());
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let counts = versions.iter().map(|(version, nodes)| format!("{version} on {}", nodes.len()));
        let summary = format!(
            "{} of firmware: {}",
            units::plural(versions.len(), "version"),
            counts.collect::<Vec<_>>().join(", ")
        );
        let model = topology[versions[0].1[0]].model().unwrap_or("Board");
        let unusual = versions[1..].iter().flat_map(|(_, nodes)| nodes);
        let line = |(version, nodes): &(Version, Vec<_>)| {
            format!("{version}: {}", node_list(topology, &facts.snapshot.hosts, nodes))
        };
        let advice = "Bring them to one version at the next maintenance.";
        Wording {
            affected: unusual.map(|&node| topology[node].guid).collect(),
            ..Wording::at(format_args!("{model} {psid}"), summary, advice)
        }
        .because(versions.iter().rev().map(line))
    };
    Candidate::new(FindingKind::Firmware, site, Vec::new(), describe)
}
