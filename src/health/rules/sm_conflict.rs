//! Two subnet managers that are both master, or ports that follow another SM or prefix than the master's.

use std::collections::BTreeMap;

use super::{candidate::Candidate, facts::Facts};
use crate::{
    fabric::{Allegiance, Dispute, Manager, NodeIndex},
    health::{
        FindingKind,
        finding::site::FaultSite,
        wording::{Wording, and_more, node_list, some_of},
    },
    units,
};

/// The groups of stray ports that get a line each.
const MOST_LINES: usize = 6;
const TWO_MASTERS: &str = "Stop the SM that should not run. If both should, give them one sm_key and one version, and \
    read their logs for why neither stands back.";
const STRAYS: &str = "Look for a second SM with sminfo, and stop it. If there is none, restart the master so that it \
    configures these ports again, and check that it has their M_Key.";

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let Some(dispute) = facts.snapshot.managers.dispute.clone() else { return Vec::new() };
    let site = FaultSite::subnet(facts.topology());
    // A run that has only just begun must not close the finding while it waits for its own second look.
    if !dispute.is_confirmed && !facts.is_open(FindingKind::SmConflict, &site) {
        return Vec::new();
    }
    vec![Candidate::new(FindingKind::SmConflict, site, Vec::new(), move |facts| describe(facts, &dispute))]
}

fn describe(facts: &Facts, dispute: &Dispute) -> Wording {
    let topology = facts.topology();
    let mut groups = BTreeMap::<Allegiance, Vec<NodeIndex>>::new();
    for &(port, allegiance) in &dispute.strays {
        if let Some(node) = topology.node_index(port.guid) {
            groups.entry(allegiance).or_default().push(node);
        }
    }
    let nodes = |nodes: &[NodeIndex]| node_list(topology, &facts.snapshot.hosts, nodes);
    let mut lines = Vec::new();
    for (&allegiance, strays) in groups.iter().take(MOST_LINES) {
        lines.push(format!("With {}: {}", difference(facts, allegiance, dispute.usual), nodes(strays)));
    }
    lines.extend(and_more(groups.len().saturating_sub(MOST_LINES)));

    if !dispute.masters.is_empty() {
        let masters = some_of(dispute.masters.iter().map(with_priority));
        let summary = format!("{} subnet managers are master: {masters}", dispute.masters.len());
        return Wording::at("The whole fabric", summary, TWO_MASTERS).because(lines);
    }
    let strays: Vec<_> = groups.values().flatten().copied().collect();
    let what = match groups.keys().collect::<Vec<_>>()[..] {
        [&only] => difference(facts, only, dispute.usual),
        _ => "another SM or subnet prefix than the master's".into(),
    };
    let summary = format!("{} with {what}", units::plural(dispute.strays.len(), "port"));
    let wording =
        Wording::at(nodes(&strays), summary, STRAYS).because(if groups.len() > 1 { lines } else { Vec::new() });
    Wording { affected: strays.iter().map(|&node| topology[node].guid).collect(), ..wording }
}

fn with_priority(manager: &Manager) -> String {
    let priority = manager.priority.map_or("priority unknown".into(), |priority| format!("priority {priority}"));
    format!("{} (LID {}, {priority})", manager.title(), manager.lid)
}

/// `the subnet prefix 0xfe80000000000001, not 0xfe80000000000000`.
fn difference(facts: &Facts, own: Allegiance, usual: Allegiance) -> String {
    let manager = |Allegiance { sm_lid, .. }| {
        let known = facts.snapshot.managers.all().find(|manager| manager.lid == sm_lid);
        known.map_or_else(|| format!("at LID {sm_lid}"), with_priority)
    };
    let mut parts = Vec::new();
    if own.sm_lid != usual.sm_lid {
        parts.push(format!("the SM {}, not {}", manager(own), manager(usual)));
    }
    if own.prefix != usual.prefix {
        parts.push(format!("the subnet prefix {:#018x}, not {:#018x}", own.prefix, usual.prefix));
    }
    parts.join(", and ")
}
