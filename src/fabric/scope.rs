//! The part of the fabric that serves some hosts.

mod between;
mod silent;

use std::sync::{Arc, OnceLock};

pub use between::Between;
use rustc_hash::FxHashSet;

use super::{
    End, Event, EventKind, Finding, NameIndex, Node, NodeIndex, Port, PortId, PortIndex, Snapshot, Subject, Text,
    Topology,
    hostlist::{self, Hostlist},
    hosts::{HostRule, Hosts},
};
use crate::wire::Guid;

/// Both ends of the links of the hosts and switches named, and of the uplinks of those hosts' leaves.
/// A link that has gone down stays in it, and so does one to a silent device that may serve those hosts.
#[derive(Clone, Debug)]
pub struct Scope {
    hostlist: Hostlist,
    unmatched: Vec<Text>,
    unmatched_in_lower_case: FxHashSet<String>,
    /// That which it was made for.
    topology: Topology,
    ports: Vec<bool>,
    nodes: Vec<Membership>,
    /// The same by identity, for events and findings.
    port_ids: FxHashSet<PortId>,
    guids: FxHashSet<Guid>,
    /// The leaves of the hosts named, if there are several hosts.
    joined_leaves: Vec<NodeIndex>,
    /// Found on first use: it is a search of the fabric, which the polling thread and a filter do not need.
    between: OnceLock<Between>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Membership {
    Outside,
    /// At the far end of a link in scope.
    Serving,
    Named,
}

/// The scope of one hostlist, built anew only when the topology has changed.
#[derive(Clone, Debug)]
pub struct ScopeCache {
    hostlist: Hostlist,
    rule: HostRule,
    latest: Option<Arc<Scope>>,
}

impl ScopeCache {
    pub fn new(hostlist: Hostlist, rule: HostRule) -> Self {
        Self { hostlist, rule, latest: None }
    }

    pub fn hostlist(&self) -> &Hostlist {
        &self.hostlist
    }

    pub fn get(&mut self, topology: &Topology) -> Arc<Scope> {
        self.latest.take_if(|scope| !scope.fits(topology));
        let build = || Arc::new(Scope::new(&self.hostlist, topology, &Hosts::new(topology, &self.rule)));
        self.latest.get_or_insert_with(build).clone()
    }
}

impl Scope {
    fn new(hostlist: &Hostlist, topology: &Topology, hosts: &Hosts) -> Self {
        let (named, unmatched) = resolve(hostlist, topology, hosts.rule());
        let mut scope = Self {
            hostlist: hostlist.clone(),
            unmatched_in_lower_case: unmatched.iter().map(|name| name.to_lowercase()).collect(),
            unmatched,
            topology: topology.clone(),
            ports: vec![false; topology.port_slots()],
            nodes: vec![Membership::Outside; topology.node_count()],
            port_ids: FxHashSet::default(),
            guids: FxHashSet::default(),
            joined_leaves: Vec::new(),
            between: OnceLock::new(),
        };
        let far_switch =
            |port: &Port| port.last_peer().map(|far| topology[far].node).filter(|&node| topology[node].is_switch());
        let mut leaves = FxHashSet::default();
        for &node in &named {
            scope.nodes[node.get()] = Membership::Named;
            scope.guids.insert(topology[node].guid);
            for (index, port) in topology.ports_of(node) {
                scope.add_link(topology, index);
                if !topology[node].is_switch() {
                    leaves.extend(far_switch(port));
                }
            }
        }
        // Not by tier: a spine with one service host on it is in tier 1, and still carries the leaf's traffic.
        for (uplink, port) in leaves.iter().flat_map(|&leaf| topology.ports_of(leaf)) {
            if far_switch(port).is_some() {
                scope.add_link(topology, uplink);
            }
        }
        for port in silent::doubtful_ports(topology, hosts, &named, &leaves) {
            scope.add_link(topology, port);
        }
        if are_on_several_hosts(topology, hosts, &named) {
            scope.joined_leaves = leaves.into_iter().collect();
        }
        scope
    }

    fn add_link(&mut self, topology: &Topology, near: PortIndex) {
        for end in [Some(near), topology[near].last_peer()].into_iter().flatten() {
            let id = topology.id(end);
            let membership = &mut self.nodes[topology[end].node.get()];
            *membership = Membership::Serving.max(*membership);
            self.ports[end.get()] = true;
            self.port_ids.insert(id);
            self.guids.insert(id.guid);
        }
    }

    pub fn hostlist(&self) -> &Hostlist {
        &self.hostlist
    }

    pub fn between(&self) -> &Between {
        self.between.get_or_init(|| Between::new(&self.topology, &self.joined_leaves, |port| self.contains(port)))
    }

    /// False once the topology has changed, when a new scope is needed.
    pub fn fits(&self, topology: &Topology) -> bool {
        self.topology.revision() == topology.revision()
    }

    pub fn contains(&self, port: PortIndex) -> bool {
        self.ports.get(port.get()) == Some(&true)
    }

    /// Whether the node was named, or has a port in scope.
    pub fn contains_node(&self, node: NodeIndex) -> bool {
        self.nodes.get(node.get()) > Some(&Membership::Outside)
    }

    /// Whether it is a switch in the hostlist, or an adapter of a host in it.
    pub fn names_node(&self, node: NodeIndex) -> bool {
        self.nodes.get(node.get()) == Some(&Membership::Named)
    }

    /// In the order of their indexes.
    pub fn ports(&self) -> impl Iterator<Item = PortIndex> + Clone {
        (0..self.ports.len() as u32).map(PortIndex).filter(|&port| self.contains(port))
    }

    /// The names that fit nothing on the fabric.
    pub fn unmatched(&self) -> &[Text] {
        &self.unmatched
    }

    /// Whether this name was asked for, and fits nothing on the fabric.
    pub fn lacks(&self, name: &str) -> bool {
        self.unmatched_in_lower_case.contains(&name.to_lowercase())
    }

    /// Whether no name fits at all.
    pub fn is_empty(&self) -> bool {
        self.unmatched.len() == self.hostlist.names().len()
    }

    /// `not on the fabric: gpu[0107,0131]`, if any name is unmatched.
    pub fn unmatched_note(&self) -> Option<String> {
        let names = self.unmatched.iter().map(Text::as_str);
        (!self.unmatched.is_empty()).then(|| format!("not on the fabric: {}", hostlist::fold(names)))
    }

    /// An event about no node in particular concerns every scope.
    pub fn admits_event(&self, event: &Event) -> bool {
        let inside = |subject: &Subject| self.contains_end(End { guid: subject.guid, port: subject.port });
        event.subject.as_ref().is_none_or(inside)
            || event.peer().is_some_and(|peer| self.port_ids.contains(&peer))
            || matches!(&event.kind, EventKind::Trap(trap) if trap.sender.as_ref().is_some_and(inside))
            || matches!(event.kind, EventKind::Sm)
    }

    /// A finding about the whole fabric concerns every scope.
    pub fn admits_finding(&self, finding: &Finding) -> bool {
        finding.ends.is_empty() && finding.affected.is_empty()
            || finding.ends.iter().any(|&end| self.contains_end(end))
            || finding.affected.iter().any(|guid| self.guids.contains(guid))
            || finding.waiting.iter().any(|port| self.port_ids.contains(port))
    }

    pub fn contains_end(&self, end: End) -> bool {
        end.port_id().map_or_else(|| self.guids.contains(&end.guid), |id| self.port_ids.contains(&id))
    }
}

fn are_on_several_hosts(topology: &Topology, hosts: &Hosts, nodes: &[NodeIndex]) -> bool {
    let adapters = nodes.iter().filter(|&&node| !topology[node].is_switch());
    let mut first_adapters = adapters.map(|&node| hosts.host_of(node).map_or(node, |host| host.adapters[0].node));
    first_adapters.next().is_some_and(|first| first_adapters.any(|other| other != first))
}

/// The nodes that the hostlist names, in any letter case, and the names that fit none.
fn resolve(hostlist: &Hostlist, topology: &Topology, rule: &HostRule) -> (Vec<NodeIndex>, Vec<Text>) {
    let index = NameIndex::new(topology, rule);
    let mut named = Vec::new();
    let mut unmatched = Vec::new();
    for name in hostlist.names() {
        let mut nodes = index.nodes(name).to_vec();
        nodes.retain(|&node| !topology[node].is_aggregation_node());
        if nodes.is_empty() && name.starts_with("0x") {
            nodes.extend(name.parse().ok().and_then(|guid| topology.node_index(guid)));
        }
        if nodes.is_empty() {
            unmatched.push(name.clone());
        }
        named.extend(nodes);
    }
    (named, unmatched)
}

impl Snapshot {
    /// With `scope` set, and only the findings and incidents that concern it.
    pub fn scoped(&self, hostlist: &Hostlist) -> Self {
        self.within(self.scope_in(&self.topology, hostlist))
    }

    fn scope_in(&self, topology: &Topology, hostlist: &Hostlist) -> Arc<Scope> {
        let latest = self.scope.clone().filter(|scope| scope.hostlist == *hostlist);
        ScopeCache { hostlist: hostlist.clone(), rule: self.hosts.rule().clone(), latest }.get(topology)
    }

    /// As [`Snapshot::scoped`], for a caller that keeps a [`ScopeCache`].
    pub fn within(&self, scope: Arc<Scope>) -> Self {
        let (admits, between) = (self.concerns(&scope), scope.between());
        let findings = Arc::new(self.findings.iter().filter(|finding| admits(finding)).cloned().collect());
        let is_between = |finding: &&Finding| between.admits_finding(finding) && !admits(finding);
        let findings_between = Arc::new(self.all_findings().filter(is_between).cloned().collect());
        let incidents = Arc::new(self.incidents.iter().filter(|incident| admits(&incident.finding)).cloned().collect());
        Self { findings, findings_between, incidents, scope: Some(scope.clone()), ..self.clone() }
    }

    /// The test of whether a finding is a scope's own.
    pub fn concerns(&self, scope: &Scope) -> impl Fn(&Finding) -> bool {
        // A missing or moved link is judged by the baseline's cabling, since today's no longer has it.
        let compares = |finding: &Finding| finding.kind.compares_cabling();
        let baseline = self.baseline.as_ref().filter(|_| self.findings.iter().any(compares));
        let earlier = baseline.map(|baseline| self.scope_in(&baseline.topology, &scope.hostlist));
        let is_planned_for_scope = move |end: &End| {
            let cable = || self.plan.as_ref()?.cable_at(self.topology.port_index(end.port_id()?)?);
            cable().is_some_and(|cable| cable.is_in_scope(scope))
        };
        move |finding| {
            scope.admits_finding(finding)
                || compares(finding) && earlier.as_ref().is_some_and(|earlier| earlier.admits_finding(finding))
                || compares(finding) && finding.ends.iter().any(is_planned_for_scope)
        }
    }

    pub fn in_scope(&self, port: PortIndex) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.contains(port))
    }

    /// Whether it is in scope, or between the scope's hosts.
    pub fn is_judged(&self, port: PortIndex) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.contains(port) || scope.between().contains(port))
    }

    /// The scope's own, and then those between its hosts.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.findings.iter().chain(self.findings_between.iter())
    }

    /// The listed ports in scope.
    pub fn ports(&self) -> impl Iterator<Item = (PortIndex, &Port)> + Clone {
        self.topology.ports().filter(|&(index, _)| self.in_scope(index))
    }

    /// The nodes in scope, lost ones too.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeIndex, &Node)> + Clone {
        self.topology.nodes().filter(|&(index, _)| self.scope.as_ref().is_none_or(|scope| scope.contains_node(index)))
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{
        fabric::{
            Baseline, FindingId, FindingKind, Severity,
            hosts::{fixture::two_leaves, short_name},
        },
        wire::PortNumber,
    };

    fn snapshot(topology: Topology) -> Snapshot {
        Snapshot { hosts: Arc::new(Hosts::new(&topology, &HostRule::default())), topology, ..Snapshot::default() }
    }

    fn ports(topology: &Topology, hostlist: &str) -> String {
        let scoped = snapshot(topology.clone()).scoped(&hostlist.parse().unwrap());
        let title = |(_, port): (_, &Port)| format!("{}/{}", short_name(&topology[port.node].name), port.number);
        scoped.ports().map(title).collect::<Vec<_>>().join(", ")
    }

    fn finding(kind: FindingKind, ends: Vec<End>) -> Finding {
        let (time, text) = (Timestamp::UNIX_EPOCH, Text::default());
        Finding {
            id: FindingId(text.clone()),
            kind,
            severity: Severity::Warning,
            first_seen: time,
            last_seen: time,
            ends,
            hosts: None,
            affected: Vec::new(),
            waiting: Vec::new(),
            summary: text.clone(),
            text: text.clone(),
            evidence: Vec::new(),
            advice: text,
            mute: None,
        }
    }

    #[test]
    fn a_host_brings_its_link_and_its_leafs_uplinks_even_when_they_are_down() {
        let mut topology = two_leaves();
        let expected = "spine/1, leaf0/2, leaf0/3, gpu1 mlx5_0/1";
        assert_eq!(ports(&topology, "GPU1"), expected);
        for (near, _) in topology.links().collect::<Vec<_>>() {
            topology.disconnect(near);
        }
        assert_eq!(ports(&topology, "gpu1"), expected);
    }

    #[test]
    fn a_switch_brings_its_own_links_by_any_of_its_names() {
        for name in ["leaf1", "MF0;leaf1:MQM8700/U1", "0x5"] {
            let expected = "spine/2, leaf1/1, leaf1/2, leaf1/3, leaf1/4, gpu2 mlx5_0/1, gpu3 mlx5_0/1";
            assert_eq!(ports(&two_leaves(), name), expected);
        }
    }

    #[test]
    fn names_that_fit_nothing_are_kept() {
        let scope = |hostlist: &str| snapshot(two_leaves()).scoped(&hostlist.parse().unwrap()).scope.unwrap();
        assert_eq!(scope("gpu[3-5]").unmatched_note().unwrap(), "not on the fabric: gpu[4-5]");
        assert_eq!([scope("gpu[3-5]").is_empty(), scope("gpu[4-5]").is_empty()], [false, true]);
    }

    #[test]
    fn findings_and_events_are_kept_by_their_ends() {
        let mut whole = snapshot(two_leaves());
        let port = |name, number| whole.topology.find_port(name, PortNumber(number)).unwrap();
        let (uplink, neighbours) = (port("spine", 1), port("leaf0", 1));
        let leaf = End { guid: whole.topology.node_of(neighbours).guid, port: None };
        whole.findings = Arc::new(vec![
            finding(FindingKind::NoSm, vec![]),
            finding(FindingKind::BadLink, vec![whole.topology.id(uplink).into()]),
            finding(FindingKind::Flapping, vec![whole.topology.id(neighbours).into()]),
            finding(FindingKind::Uneven, vec![leaf]),
        ]);
        let scoped = whole.scoped(&"gpu1".parse().unwrap());
        let kinds: Vec<_> = scoped.findings.iter().map(|finding| finding.kind).collect();
        assert_eq!(kinds, [FindingKind::NoSm, FindingKind::BadLink, FindingKind::Uneven]);

        let admitted = [None, Some(uplink), Some(neighbours)].map(|port| {
            let subject = port.map(|port| Subject::port(&whole.topology, port));
            let event = Event::new(Timestamp::UNIX_EPOCH, Severity::Info, EventKind::Changed, subject, "");
            scoped.scope.as_ref().unwrap().admits_event(&event)
        });
        assert_eq!(admitted, [true, true, false]);
    }

    #[test]
    fn a_host_that_only_the_baseline_has_keeps_its_finding() {
        let (earlier, mut today) = (two_leaves(), two_leaves());
        let gone = earlier[earlier.find_node("gpu0").unwrap()].guid;
        today.retain(|_, node| node.guid != gone);
        let whole = Snapshot {
            baseline: Some(Arc::new(Baseline { topology: earlier, ..Baseline::default() })),
            findings: Arc::new(vec![finding(FindingKind::Missing, vec![End { guid: gone, port: None }])]),
            ..snapshot(today)
        };
        let kept = ["gpu[0-1]", "gpu1"].map(|hostlist| whole.scoped(&hostlist.parse().unwrap()).findings.len());
        assert_eq!(kept, [1, 0]);
    }
}
