//! An adapter that lacks a P_Key, or full membership, which its like among the named hosts have.

use std::collections::BTreeMap;

use super::{
    candidate::{Candidate, link_ends},
    facts::Facts,
};
use crate::{
    fabric::{PortIndex, Text, partitions::PkeyTable},
    health::{
        FindingKind,
        finding::site::FaultSite,
        time::after,
        wording::{Wording, some_of},
    },
    wire::{PortNumber, pkey::Pkey},
};

const ADVICE: &str = "Add the port's GUID to that partition in the SM's partitions.conf, as a full member where the others \
    are, and have the SM read it again. An adapter that was replaced has a new GUID.";

#[derive(Clone, Copy)]
struct Lack {
    port: PortIndex,
    partition: Pkey,
    is_limited: bool,
    /// `having` of `all` like ports have what it lacks.
    having: usize,
    all: usize,
}

#[derive(Default)]
struct Members {
    all: usize,
    full: usize,
}

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let (snapshot, topology) = (facts.snapshot, facts.topology());
    let mut alike = BTreeMap::<(Option<&Text>, PortNumber), Vec<(PortIndex, &PkeyTable)>>::new();
    for &id in &snapshot.partitions.compared {
        let (Some(port), Some(table)) = (topology.port_index(id), snapshot.partitions.table(id)) else { continue };
        let Some(name) = snapshot.hosts.adapter_name(topology[port].node) else { continue };
        // A port that is booting may be given its keys some time after it has become active.
        if topology[port].changed.is_none_or(|changed| table.read >= after(changed.wall, facts.thresholds.settle)) {
            let is_nameless = name.as_str() == id.guid.to_string();
            alike.entry((if is_nameless { None } else { Some(name) }, id.port)).or_default().push((port, table));
        }
    }
    let mut by_host = BTreeMap::<FaultSite, Vec<Lack>>::new();
    for lack in alike.values().flat_map(|ports| lacks(ports)) {
        by_host.entry(FaultSite::device(snapshot, topology[lack.port].node)).or_default().push(lack);
    }
    let candidate = |(site, lacks): (FaultSite, Vec<Lack>)| {
        let ends = lacks.chunk_by(|a, b| a.port == b.port).flat_map(|of_port| link_ends(topology, of_port[0].port));
        Candidate::new(FindingKind::Partition, site, ends.collect(), move |facts| describe(facts, &lacks))
    };
    by_host.into_iter().map(candidate).collect()
}

fn lacks(ports: &[(PortIndex, &PkeyTable)]) -> Vec<Lack> {
    let mut partitions = BTreeMap::<Pkey, Members>::new();
    for key in ports.iter().flat_map(|(_, table)| table.keys()) {
        let members = partitions.entry(key.partition()).or_default();
        members.all += 1;
        members.full += usize::from(key.is_full());
    }
    let all = ports.len();
    let is_usual = |having: usize| 4 * having >= 3 * all;
    partitions.retain(|_, members| is_usual(members.all));
    let mut lacks = Vec::new();
    for &(port, table) in ports {
        for (&partition, members) in &partitions {
            match table.key_for(partition) {
                None => lacks.push(Lack { port, partition, is_limited: false, having: members.all, all }),
                Some(key) if !key.is_full() && is_usual(members.full) => {
                    lacks.push(Lack { port, partition, is_limited: true, having: members.full, all });
                }
                Some(_) => {}
            }
        }
    }
    lacks
}

fn describe(facts: &Facts, lacks: &[Lack]) -> Wording {
    let topology = facts.topology();
    let mut faults = Vec::new();
    let mut lines = Vec::new();
    for &Lack { port, partition, is_limited, having, all } in lacks {
        let (fault, others) = match is_limited {
            true => (format!("is only a limited member of partition {partition}"), "are full members"),
            false => (format!("lacks P_Key {partition}"), "have it"),
        };
        let (name, guid) = (facts.node_of(port), topology[port].guid);
        lines.push(format!("{name} (port GUID {guid}) {fault}; {having} of {all} like it {others}"));
        if !faults.contains(&fault) {
            faults.push(fault);
        }
    }
    let first = topology[lacks[0].port].node;
    let site = match facts.snapshot.hosts.host_of(first) {
        Some(host) if lacks.iter().any(|lack| topology[lack.port].node != first) => host.name.clone(),
        _ => facts.node(first),
    };
    Wording::at(site, some_of(faults), ADVICE).because(lines)
}

/// For packets that one port refused from another: what their tables hold, and who lacks what.
pub fn between(facts: &Facts, ports: [PortIndex; 2]) -> Vec<String> {
    let table = |port| facts.snapshot.partitions.table(facts.topology().id(port));
    let mut lines = Vec::new();
    for [port, other] in [ports, [ports[1], ports[0]]] {
        let Some(own) = table(port) else { continue };
        let name = facts.port(port);
        lines.push(format!("P_Keys of {name}: {}", own.value));
        let others = table(other).map(|table| table.keys()).unwrap_or_default();
        let lacking = others.iter().filter(|&&key| own.key_for(key).is_none());
        let lacking = some_of(lacking.map(|key| key.partition().to_string()));
        if !lacking.is_empty() {
            lines.push(format!("{name} lacks P_Key {lacking}, which {} has", facts.port(other)));
        }
        let is_limited_too = |key: &&Pkey| !key.is_full() && own.key_for(**key) == Some(**key);
        let limited = some_of(others.iter().filter(is_limited_too).map(Pkey::to_string));
        if port == ports[1]
            && !limited.is_empty()
            && !ports.iter().any(|&end| facts.topology().node_of(end).is_switch())
        {
            lines.push(format!("Both are limited members of {limited}, and so cannot talk to each other there"));
        }
    }
    lines
}
