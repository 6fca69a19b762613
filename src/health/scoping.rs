//! Which findings, ports and nodes of a snapshot belong to a scope.

use std::sync::Arc;

use super::{Finding, Snapshot};
use crate::fabric::{
    End, Node, NodeIndex, Port, PortIndex, Topology,
    hostlist::Hostlist,
    scope::{Between, Scope, ScopeCache},
};

impl Scope {
    /// A finding about the whole fabric concerns every scope.
    pub fn admits_finding(&self, finding: &Finding) -> bool {
        finding.ends.is_empty() && finding.affected.is_empty()
            || finding.ends.iter().any(|&end| self.contains_end(end))
            || finding.affected.iter().any(|&guid| self.contains_end(End { guid, port: None }))
            || finding.waiting.iter().any(|&port| self.contains_end(port.into()))
    }
}

impl Between {
    pub fn admits_finding(&self, finding: &Finding) -> bool {
        let waiting = finding.waiting.iter().map(|&port| End::from(port));
        finding.ends.iter().copied().chain(waiting).any(|end| self.contains_end(end))
    }
}

impl Snapshot {
    /// With `scope` set, and only the findings and incidents that concern it.
    pub fn scoped(&self, hostlist: &Hostlist) -> Self {
        self.within(self.scope_in(&self.topology, hostlist))
    }

    fn scope_in(&self, topology: &Topology, hostlist: &Hostlist) -> Arc<Scope> {
        let rule = self.hosts.rule().clone();
        match &self.scope {
            Some(scope) if scope.hostlist() == hostlist => ScopeCache::starting_with(scope.clone(), rule).get(topology),
            _ => ScopeCache::new(hostlist.clone(), rule).get(topology),
        }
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
        let earlier = baseline.map(|baseline| self.scope_in(&baseline.topology, scope.hostlist()));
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
            Event, EventKind, FindingId, Look, Observation, Severity, Subject, Text,
            hosts::{HostRule, Hosts, fixture::two_leaves, short_name},
        },
        health::FindingKind,
        wire::PortNumber,
    };

    fn snapshot(topology: Topology) -> Snapshot {
        let hosts = Arc::new(Hosts::new(&topology, &HostRule::default()));
        Observation { hosts, topology, ..Observation::default() }.into()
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
            replaces: Vec::new(),
            has_died: false,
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
            baseline: Some(Arc::new(Look { topology: earlier, ..Look::default() })),
            findings: Arc::new(vec![finding(FindingKind::Missing, vec![End { guid: gone, port: None }])]),
            ..snapshot(today)
        };
        let kept = ["gpu[0-1]", "gpu1"].map(|hostlist| whole.scoped(&hostlist.parse().unwrap()).findings.len());
        assert_eq!(kept, [1, 0]);
    }
}
