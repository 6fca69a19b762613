//! Which lost nodes and dead links are forgotten, and when.
//!
//! Hosts are switched off and taken out all the time, so they go after `--keep-lost`. A switch, what was behind it, and
//! a link between switches stay until they are back or replaced, unless a user has given them up.

use rustc_hash::FxHashSet;

use super::{End, Node, NodeIndex, Now, PortIndex, Topology, hosts::HostRule};

/// The losses that are to be forgotten.
#[derive(Default)]
pub struct Overdue {
    pub nodes: FxHashSet<NodeIndex>,
    /// Both ends of each dead link.
    links: Vec<PortIndex>,
}

impl Overdue {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.links.is_empty()
    }
}

impl Topology {
    /// `is_due` says whether a loss of that date is old enough. `given_up` holds the switches and the ports whose
    /// finding is muted for good.
    pub fn overdue(&self, is_due: impl Fn(Now) -> bool, given_up: &FxHashSet<End>, rule: &HostRule) -> Overdue {
        let is_awaited_switch = |index: NodeIndex| {
            let node = &self[index];
            let Some(lost) = node.lost.filter(|_| node.is_switch()) else { return false };
            let may_go = given_up.contains(&End { guid: node.guid, port: None }) || self.is_replaced(index);
            !(may_go && is_due(lost))
        };
        let awaited: FxHashSet<_> = self.nodes().map(|(index, _)| index).filter(|&it| is_awaited_switch(it)).collect();
        let leads_to_awaited = |port| self.far_end(port).is_some_and(|far| awaited.contains(&self[far].node));

        // A host that lost one adapter early is missed for the whole time from the loss of its last.
        let host_of = |node| rule.apply(node).map(|(host, _)| host);
        let recent = self.nodes().filter(|(_, node)| !node.is_switch() && node.lost.is_some_and(|lost| !is_due(lost)));
        let missed_hosts: FxHashSet<_> = recent.filter_map(|(_, node)| host_of(node)).collect();
        // One whose cable another has taken is not, or a host that is given new adapters would keep all its old ones.
        let is_cabled = |node: &Node| node.slots().any(|port| self.far_end(port).is_some());
        let is_awaited_adapter = |node| {
            is_cabled(node) && host_of(node).is_some_and(|host| missed_hosts.contains(host))
                || node.slots().any(leads_to_awaited)
        };

        let mut overdue = Overdue::default();
        for (index, node) in self.nodes().filter(|(index, _)| !awaited.contains(index)) {
            if node.lost.is_some_and(&is_due) && (node.is_switch() || !is_awaited_adapter(node)) {
                overdue.nodes.insert(index);
            }
        }
        for (near, port) in self.ports().filter(|(_, port)| port.peer.is_none() && port.changed.is_some_and(&is_due)) {
            let Some(far) = self.far_end(near).filter(|&far| !port.is_up() && !self[far].is_up()) else { continue };
            let nodes = [near, far].map(|end| self.node_of(end));
            let is_given_up = [near, far].iter().any(|&end| given_up.contains(&self.id(end).into()));
            let may_go = is_given_up || nodes.iter().any(|node| !node.is_switch());
            // The links of a lost node go when it does.
            if may_go && nodes.iter().all(|node| node.lost.is_none()) {
                overdue.links.extend([near, far]);
            }
        }
        overdue
    }

    /// Gives each old port index its new one.
    pub fn forget(&mut self, overdue: &Overdue) -> Vec<Option<PortIndex>> {
        for &end in &overdue.links {
            self[end].former_peer = None;
        }
        self.retain(|index, _| !overdue.nodes.contains(&index))
    }

    /// Whether most of the switch ports that led to a lost switch now lead to something else.
    pub fn is_replaced(&self, switch: NodeIndex) -> bool {
        let (mut recabled, mut all) = (0, 0);
        for far in self.ports_of(switch).filter_map(|(_, port)| port.former_peer) {
            if self.node_of(far).is_switch() && self.node_of(far).lost.is_none() {
                all += 1;
                recabled += usize::from(self[far].peer.is_some());
            }
        }
        // A switch that had no other as its neighbour is replaced once nothing leads to it.
        2 * recabled > all || self[switch].slots().all(|port| self.far_end(port).is_none())
    }

    /// Whether nothing is known to be at this place, or to have been there.
    pub fn has_forgotten(&self, end: End) -> bool {
        let Some(id) = end.port_id() else { return self.node_index(end.guid).is_none() };
        self.port_index(id).is_none_or(|port| !self[port].is_up() && self.far_end(port).is_none())
    }

    /// Gives each date of a loss a new one.
    pub fn redate_losses(&mut self, mut redate: impl FnMut(End, &mut Now)) {
        let lost: Vec<_> = self.nodes().filter(|(_, node)| node.lost.is_some()).map(|(index, _)| index).collect();
        for index in lost {
            let node = &mut self[index];
            if let Some(date) = &mut node.lost {
                redate(End { guid: node.guid, port: None }, date);
            }
        }
        let is_dead = |port: PortIndex| self[port].peer.is_none() && self[port].former_peer.is_some();
        let dead: Vec<_> = self.ports().map(|(index, _)| index).filter(|&port| is_dead(port)).collect();
        for port in dead {
            let end = self.id(port).into();
            if let Some(date) = &mut self[port].changed {
                redate(end, date);
            }
        }
    }

    /// For a switch that is back. The hosts that do not return with it have not been missed on their own yet.
    pub fn renew_losses_behind(&mut self, switch: NodeIndex, now: Now) {
        for port in self[switch].slots() {
            let Some(node) = self.far_end(port).map(|far| self[far].node) else { continue };
            if self[node].lost.is_some() && !self[node].is_switch() {
                self[node].lost = Some(now);
            }
        }
    }
}
