//! How the cabling differs from the baseline's: `missing`, `moved` and `added`.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    absence::{self, Absence},
    candidate::{Candidate, first_end, link_ends},
    facts::Facts,
};
use crate::{
    fabric::{Look, NodeIndex, PortIndex, Topology, hosts::Hosts},
    health::{
        FindingKind,
        finding::site::FaultSite,
        wording::{Wording, link_name, port_name},
    },
    wire::PortState,
};

const IF_PLANNED: &str = "Nothing, if it was planned. Take a new baseline.";
const IF_UNPLANNED: &str = "Reseat or replace the cable, or if it was taken out on purpose take a new baseline.";

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let Some(baseline) = &facts.snapshot.baseline else { return Vec::new() };
    let difference = Difference::new(facts, baseline);
    let mut candidates = difference.replaced();
    let mut moved = FxHashSet::default();
    candidates.extend(difference.new_links(&mut moved));
    candidates.extend(difference.new_nodes());
    candidates.extend(difference.losses(&moved));
    candidates.extend(difference.losses_of_unknown_peers());
    candidates.into_iter().map(|candidate| Candidate { delay: facts.grouping_time(), ..candidate }).collect()
}

/// Today's topology, `now`, matched with the baseline's, `then`.
struct Difference<'a> {
    facts: &'a Facts<'a>,
    baseline: &'a Arc<Look>,
    now: &'a Topology,
    then: &'a Topology,
    /// For each node of today, itself in the baseline or the node that it replaces; and the reverse.
    earlier: Vec<Option<NodeIndex>>,
    later: Vec<Option<NodeIndex>>,
}

impl<'a> Difference<'a> {
    fn new(facts: &'a Facts<'a>, baseline: &'a Arc<Look>) -> Self {
        let (now, then) = (facts.topology(), &baseline.topology);
        let earlier = now.nodes().map(|(_, node)| then.node_index(node.guid)).collect();
        let later = then.nodes().map(|(_, node)| now.node_index(node.guid)).collect();
        let mut difference = Self { facts, baseline, now, then, earlier, later };
        let replacements = now.nodes().filter_map(|(new, _)| Some((difference.node_replaced_by(new)?, new)));
        for (old, new) in replacements.collect::<FxHashMap<_, _>>() {
            difference.earlier[new.get()] = Some(old);
            difference.later[old.get()] = Some(new);
        }
        difference
    }

    /// The node that had this one's name and place, and has gone.
    fn node_replaced_by(&self, new: NodeIndex) -> Option<NodeIndex> {
        let node = &self.now[new];
        if self.earlier[new.get()].is_some() || node.lost.is_some() {
            return None;
        }
        let neighbours = self.now.ports_of(new).filter_map(|(_, port)| port.peer);
        let mut predecessors =
            neighbours.filter_map(|far| self.then[self.port_then(far)?].peer).map(|it| self.then[it].node);
        predecessors
            .find(|&old| self.then[old].kind == node.kind && self.then[old].name == node.name && !self.is_present(old))
    }

    fn port_then(&self, port: PortIndex) -> Option<PortIndex> {
        self.then[self.earlier[self.now[port].node.get()]?].port(self.now[port].number)
    }

    fn port_now(&self, port: PortIndex) -> Option<PortIndex> {
        self.now[self.later[self.then[port].node.get()]?].port(self.then[port].number)
    }

    /// Whether a node of the baseline is on the fabric today.
    fn is_present(&self, old: NodeIndex) -> bool {
        self.later[old.get()].is_some_and(|node| self.now[node].lost.is_none())
    }

    /// Whether a node of today was not on the fabric in the baseline.
    fn is_new(&self, node: NodeIndex) -> bool {
        self.now[node].lost.is_none() && self.earlier[node.get()].is_none_or(|old| self.then[old].lost.is_some())
    }

    /// Whether the baseline knew what was on a port of today. One taken with `--nodes`, or past a silent switch, did not.
    fn was_seen(&self, port: PortIndex) -> bool {
        self.port_then(port).is_some_and(|then| self.then[then].listed && !self.then[then].is_unseen())
    }

    fn replaced(&self) -> Vec<Candidate> {
        let candidate = |new: NodeIndex, old: NodeIndex| {
            let (was, is) = (self.then[old].guid, self.now[new].guid);
            let summary = if self.now[new].is_switch() { "switch replaced" } else { "adapter replaced" };
            if was == is {
                return None;
            }
            let describe = move |facts: &Facts| {
                Wording::at(facts.topology().whereabouts(new), summary, IF_PLANNED)
                    .because([format!("Its GUID was {was} in the baseline, and is {is}")])
            };
            Some(Candidate::node(FindingKind::Added, is, describe))
        };
        self.now.nodes().filter_map(|(new, _)| candidate(new, self.earlier[new.get()]?)).collect()
    }

    /// The links that the baseline lacks. The ends of cables that have moved are noted in `moved`.
    fn new_links(&self, moved: &mut FxHashSet<PortIndex>) -> Vec<Candidate> {
        let (now, then) = (self.now, self.then);
        let peer_then = |port| then[self.port_then(port)?].peer;
        // A switch port that now leads to a new device has not moved, but an adapter on a new switch has.
        let has_moved = |end: PortIndex, other: PortIndex| {
            let old_peer_remains = peer_then(end).is_some_and(|old| self.is_present(then[old].node));
            old_peer_remains && (!self.is_new(now[other].node) || !now.node_of(end).is_switch())
        };
        let mut candidates = Vec::new();
        for (a, b) in now.links().filter(|&(a, b)| peer_then(a).is_none() || peer_then(a) != self.port_then(b)) {
            let ends = [(a, b), (b, a)].into_iter().filter(|&(end, other)| has_moved(end, other));
            let stayed = ends.map(|(end, _)| end).min_by_key(|&end| now.node_of(end).is_switch());
            let joins_old_nodes = !self.is_new(now[a].node) && !self.is_new(now[b].node);
            if let Some((stayed, old)) = stayed.and_then(|end| Some((end, peer_then(end)?))) {
                moved.extend([a, b]);
                candidates.push(self.moved_link(stayed, old));
            } else if joins_old_nodes && (self.was_seen(a) || self.was_seen(b)) {
                let describe = move |facts: &Facts| Wording::at(facts.link(a), "new link", IF_PLANNED);
                candidates.push(Candidate::link(FindingKind::Added, now, a, describe));
            }
        }
        candidates
    }

    fn moved_link(&self, stayed: PortIndex, old_peer: PortIndex) -> Candidate {
        let old_name = port_name(self.then, old_peer);
        let describe = move |facts: &Facts| {
            let advice = "Put the cable back, or if the move was planned take a new baseline.";
            Wording::at(facts.link(stayed), format!("cable moved from {old_name}"), advice)
                .because([format!("In the baseline {} led to {old_name}", facts.port(stayed))])
        };
        let covers = vec![FaultSite::Node(self.then.node_of(old_peer).guid)];
        Candidate { covers, ..Candidate::link(FindingKind::Moved, self.now, stayed, describe) }
    }

    fn new_nodes(&self) -> Vec<Candidate> {
        let mut groups = absence::group(self.now, &self.facts.snapshot.hosts, |node| self.is_new(node));
        groups.retain(|new| {
            let far_ends = new.ports(self.now).into_iter().filter_map(|port| self.now[port].peer);
            let mut attachments = far_ends.filter(|&far| !self.is_new(self.now[far].node));
            attachments.all(|far| self.was_seen(far))
        });
        groups.into_iter().map(|new| added_nodes(self.facts, new)).collect()
    }

    /// What went while we watched is `link-down` or `node-lost`, and what lies beyond a silent device is not known.
    fn losses(&self, moved: &FxHashSet<PortIndex>) -> Vec<Candidate> {
        let (now, then) = (self.now, self.then);
        let is_still_cabled =
            |a, b| self.port_now(a).and_then(|a| now.far_end(a)).is_some_and(|far| Some(far) == self.port_now(b));
        let vanished: Vec<_> = then.links().filter(|&(a, b)| !is_still_cabled(a, b)).collect();
        if vanished.is_empty() {
            return Vec::new();
        }
        let is_hidden = |port| self.port_now(port).is_some_and(|port| now[port].is_unseen());
        let is_gone = |node: NodeIndex| then[node].lost.is_none() && self.later[node.get()].is_none();
        let hosts = Arc::new(Hosts::new(then, self.facts.snapshot.hosts.rule()));
        let mut candidates = Vec::new();
        for absence in absence::group(then, &hosts, is_gone) {
            if !absence.ports(then).into_iter().filter_map(|port| then[port].peer).any(is_hidden) {
                candidates.push(missing_nodes(self.baseline, &hosts, absence));
            }
        }
        let has_moved = |port| self.port_now(port).is_some_and(|port| moved.contains(&port));
        for (a, b) in vanished {
            if ![a, b].into_iter().any(|end| is_gone(then[end].node) || has_moved(end) || is_hidden(end)) {
                candidates.push(missing_link(self.baseline, &hosts, first_end(then, a, b)));
            }
        }
        candidates
    }

    /// Ports that were up in a partial baseline, which did not see their far end, and are down now.
    fn losses_of_unknown_peers(&self) -> Vec<Candidate> {
        let unexplored = self.then.ports().filter(|(_, port)| port.is_unseen());
        let today = unexplored.filter_map(|(port, _)| self.port_now(port));
        let down =
            today.filter(|&port| self.now[port].state == PortState::Down && self.now[port].former_peer.is_none());
        let candidate = |port| {
            let describe = move |facts: &Facts| {
                Wording::at(facts.port(port), "link missing", IF_UNPLANNED)
                    .because(["It was up in the baseline, which did not see its far end".to_owned()])
            };
            Candidate::link(FindingKind::Missing, self.now, port, describe)
        };
        down.map(candidate).collect()
    }
}

/// The leaves and hosts that losing these ports' links leaves uneven.
fn left_uneven(then: &Topology, hosts: &Hosts, ports: impl IntoIterator<Item = PortIndex>) -> Vec<FaultSite> {
    let site = |port: PortIndex| match hosts.host_of(then[port].node) {
        Some(host) => Some(FaultSite::Host(host.name.clone())),
        None if then.node_of(then[port].peer?).is_switch() => Some(FaultSite::Node(then.node_of(port).guid)),
        None => None,
    };
    ports.into_iter().filter_map(site).collect()
}

fn added_nodes(facts: &Facts, new: Absence) -> Candidate {
    let (site, ends) = (new.site.clone(), new.ends(facts.topology()));
    let describe = move |facts: &Facts| new.wording(facts.topology(), &facts.snapshot.hosts, "added", IF_PLANNED);
    Candidate::new(FindingKind::Added, site, ends, describe)
}

fn missing_nodes(baseline: &Arc<Look>, hosts: &Arc<Hosts>, absence: Absence) -> Candidate {
    let then = &baseline.topology;
    let (site, weight) = (absence.site.clone(), absence.nodes.len() as f64);
    let ports = absence.ports(then);
    let ends = match ports[..] {
        // One adapter may be no more than a pulled cable, which is found from its switch port.
        [port] if !absence.is_switch(then) => link_ends(then, port),
        _ => absence.ends(then),
    };
    let covers = left_uneven(then, hosts, ports.iter().flat_map(|&port| then.link_ends(port)));
    let (baseline, hosts) = (baseline.clone(), hosts.clone());
    let describe = move |_: &Facts| {
        let advice = "Check its power and its cables, or if it was taken out on purpose take a new baseline.";
        absence.wording(&baseline.topology, &hosts, "missing", advice).because([absence.cabling(&baseline.topology)])
    };
    Candidate { weight, covers, ..Candidate::new(FindingKind::Missing, site, ends, describe) }
}

fn missing_link(baseline: &Arc<Look>, hosts: &Hosts, port: PortIndex) -> Candidate {
    let then = &baseline.topology;
    let (name, rate) = (link_name(then, port), then[port].link.rate_name());
    let describe = move |_: &Facts| {
        Wording::at(&name, "link missing", IF_UNPLANNED)
            .because(rate.as_ref().map(|rate| format!("It ran at {rate} in the baseline")))
    };
    let covers = left_uneven(then, hosts, then.link_ends(port));
    Candidate { covers, ..Candidate::link(FindingKind::Missing, then, port, describe) }
}
