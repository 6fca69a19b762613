//! Each cable of a plan, judged by one topology.

use std::{fmt, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    cable::{CableCheck, CableState},
    resolver::Target,
    rows::Rows,
};
use crate::{
    fabric::{
        NodeIndex, Omissions, Planes, PortIndex, Topology,
        hosts::Hosts,
        location::{LINK_MARK, Location, Placement},
        plan::{Cable, LeftOut, Plan},
        scope::Scope,
    },
    units,
};

#[derive(Debug)]
pub struct PlanMatch {
    plan: Arc<Plan>,
    revision: u64,
    pub cables: Vec<CableCheck>,
    /// The rows that were not checked, in the order of their lines.
    pub left_out: Vec<LeftOut>,
    /// The missing cables of absent devices. Devices that are cabled to each other are one group.
    pub absences: Vec<Vec<usize>>,
    /// The links that the plan lacks on the switches that it covers, by their port there.
    pub unplanned: Vec<PortIndex>,
    pub placement: Arc<Placement>,
    by_port: FxHashMap<PortIndex, usize>,
}

impl PlanMatch {
    pub fn new(plan: Arc<Plan>, topology: &Topology, hosts: &Hosts) -> Self {
        let Rows { cables, mut left_out, mentioned, placement } = Rows::resolve(&plan, topology, hosts);
        left_out.extend(plan.left_out.iter().cloned());
        left_out.sort();
        let mut by_port = FxHashMap::default();
        for (index, cable) in cables.iter().enumerate() {
            for port in cable.ports() {
                by_port.insert(port, index);
                let planes = topology.planes(port);
                by_port.extend(planes.iter().flat_map(Planes::all).filter_map(|plane| Some((plane.near?, index))));
            }
        }
        let mut matched = Self {
            by_port,
            plan,
            revision: topology.revision(),
            cables,
            left_out,
            absences: Vec::new(),
            unplanned: Vec::new(),
            placement: Arc::new(placement),
        };
        matched.judge(topology);
        matched.group_absences(topology);
        matched.find_unplanned(topology, &mentioned);
        matched
    }

    /// False once the topology has changed.
    pub fn fits(&self, topology: &Topology) -> bool {
        self.revision == topology.revision()
    }

    /// What was passed over in the plan's files, other than whole rows of cables.
    pub fn omissions(&self) -> &Omissions {
        &self.plan.omissions
    }

    pub fn cable_at(&self, port: PortIndex) -> Option<&CableCheck> {
        Some(&self.cables[*self.by_port.get(&port)?])
    }

    /// Whether the plan says that the cable which was on this port does not belong there. A plan of a switch's hosts
    /// alone says nothing of its uplinks.
    pub fn disowns(&self, topology: &Topology, port: PortIndex) -> bool {
        let Some(far) = topology.far_end(port) else { return false };
        let ends = [(port, far), (far, port)];
        let may_be_planned = |&(near, far): &(PortIndex, PortIndex)| {
            self.cable_at(near).is_some_and(|cable| cable.opposite(near).port().is_none_or(|planned| planned == far))
        };
        let plans_its_like = |&(near, far): &(PortIndex, PortIndex)| {
            let mut planned = topology.node_of(near).slots().filter_map(|it| Some(self.cable_at(it)?.opposite(it)));
            let leads_to_host = !topology.node_of(far).is_switch();
            topology.node_of(near).is_switch() && planned.any(|target| target.is_host(topology) == leads_to_host)
        };
        // The links of a lost switch were not pulled one by one.
        let is_of_lost_switch = |&(near, _): &(PortIndex, PortIndex)| {
            topology.node_of(near).is_switch() && topology.node_of(near).lost.is_some()
        };
        !ends.iter().any(may_be_planned) && !ends.iter().any(is_of_lost_switch) && ends.iter().any(plans_its_like)
    }

    pub fn row(&self, cable: &CableCheck) -> &Cable {
        &self.plan.cables[cable.row]
    }

    /// An end for someone who will walk there, whether or not the fabric has it.
    pub fn end_name(&self, topology: &Topology, cable: &CableCheck, end: usize) -> String {
        let written = &self.row(cable).ends[if cable.reversed { 1 - end } else { end }];
        match &cable.ends[end] {
            Target::Port(port) => Location::of(topology, *port).in_full(),
            Target::Absent(absent) if written.position.is_empty() => absent.name.to_string(),
            Target::Absent(absent) => format!("{} ({})", absent.name, written.position),
        }
    }

    pub fn cable_name(&self, topology: &Topology, cable: &CableCheck) -> String {
        format!("{} {LINK_MARK} {}", self.end_name(topology, cable, 0), self.end_name(topology, cable, 1))
    }

    pub fn in_scope(&self, scope: Option<&Scope>) -> impl Iterator<Item = &CableCheck> {
        self.cables.iter().filter(move |cable| scope.is_none_or(|scope| cable.is_in_scope(scope)))
    }

    pub fn tally(&self, scope: Option<&Scope>) -> Tally {
        let mut tally = Tally { left_out: self.left_out.len(), ..Tally::default() };
        for cable in self.in_scope(scope) {
            tally.planned += 1;
            match cable.state {
                CableState::Right => tally.right += 1,
                CableState::Miswired { .. } | CableState::Swapped { .. } => tally.miswired += 1,
                CableState::Missing => tally.missing += 1,
                CableState::Unchecked => tally.unchecked += 1,
            }
        }
        tally
    }

    /// Each wrong link is laid to one planned cable, so that one misplaced plug is not two faults.
    fn judge(&mut self, topology: &Topology) {
        let mut taken = FxHashSet::default();
        for index in 0..self.cables.len() {
            let cable = &self.cables[index];
            let found = cable.ends[0].port().and_then(|port| topology.cable_peer(port));
            let state = if found.is_some() && found == cable.ends[1].port() {
                CableState::Right
            } else if let Some(with) = self.swapped_with(topology, cable) {
                CableState::Swapped { with }
            } else if cable.ports().count() > 0 && cable.ports().all(|port| may_be_right(topology, cable, port)) {
                CableState::Unchecked
            } else {
                continue;
            };
            taken.extend(cable.ports());
            self.cables[index].state = state;
        }
        // A host's end goes first: a cable is more often in the wrong port of a switch.
        for end in [1, 0] {
            for cable in self.cables.iter_mut().filter(|cable| cable.state == CableState::Missing) {
                if let Some(from) = cable.ends[end].port()
                    && let Some(far) = topology.cable_peer(from)
                    && !taken.contains(&from)
                {
                    taken.extend([from, far]);
                    cable.state = CableState::Miswired { from };
                }
            }
        }
    }

    fn swapped_with(&self, topology: &Topology, cable: &CableCheck) -> Option<usize> {
        let cable_behind = |end: &Target| self.by_port.get(&topology.cable_peer(end.port()?)?).copied();
        let other = cable_behind(&cable.ends[0])?;
        (cable_behind(&cable.ends[1]) == Some(other)).then_some(other)
    }

    fn group_absences(&mut self, topology: &Topology) {
        let mut by_device = FxHashMap::<String, Vec<usize>>::default();
        for (index, cable) in self.cables.iter().enumerate() {
            cable.absent_devices().for_each(|device| by_device.entry(device).or_default().push(index));
        }
        let has_blind_spot = topology.ports().any(|(_, port)| port.is_unseen())
            || topology.nodes().any(|(_, node)| node.is_switch() && node.is_nameless());
        for first in 0..self.cables.len() {
            let mut group = Vec::new();
            let mut devices: Vec<_> = self.cables[first].absent_devices().collect();
            while let Some(device) = devices.pop() {
                for index in by_device.remove(&device).unwrap_or_default() {
                    group.push(index);
                    devices.extend(self.cables[index].absent_devices());
                }
            }
            group.sort_unstable();
            group.dedup();
            let members = || group.iter().map(|&index| &self.cables[index]);
            let is_detached = members().all(|cable| cable.ports().count() == 0);
            let may_be_there =
                members().any(|cable| cable.state == CableState::Unchecked) || is_detached && has_blind_spot;
            group.retain(|&index| self.cables[index].state == CableState::Missing);
            if may_be_there {
                // A port that is seen to be empty stays a missing cable of its own.
                group.retain(|&index| self.cables[index].ports().count() == 0);
                group.into_iter().for_each(|index| self.cables[index].state = CableState::Unchecked);
            } else if !group.is_empty() {
                self.absences.push(group);
            }
        }
    }

    /// A switch is covered if the plan gives it a host, or most of its links. A spine that one rack's uplinks reach is not.
    fn find_unplanned(&mut self, topology: &Topology, mentioned: &FxHashSet<PortIndex>) {
        let mut planned = FxHashMap::<NodeIndex, usize>::default();
        let mut covered = FxHashSet::default();
        for cable in &self.cables {
            for port in cable.ports().filter(|&port| topology.node_of(port).is_switch()) {
                if topology.cable_peer(port).is_some() {
                    *planned.entry(topology[port].node).or_default() += 1;
                }
                if cable.opposite(port).is_host(topology) {
                    covered.insert(topology[port].node);
                }
            }
        }
        let links = |switch| topology.ports_of(switch).filter(|&(port, _)| topology.cable_peer(port).is_some()).count();
        covered
            .extend(planned.into_iter().filter(|&(switch, count)| 2 * count > links(switch)).map(|(switch, _)| switch));
        for (a, b) in topology.cables() {
            let is_covered = |&end: &PortIndex| covered.contains(&topology[topology.cable_end(end)].node);
            if ![a, b].iter().any(|&end| mentioned.contains(&topology.cable_end(end))) {
                self.unplanned.extend([a, b].into_iter().find(is_covered));
            }
        }
    }
}

/// Whether what is on this port could be the planned end, for all that we can see.
fn may_be_right(topology: &Topology, cable: &CableCheck, port: PortIndex) -> bool {
    let is_wanted_elsewhere = cable.opposite(port).port().is_some_and(|far| topology.node_of(far).lost.is_none());
    match topology.cable_peer(port) {
        Some(far) => topology.node_of(far).is_nameless() && !is_wanted_elsewhere,
        None => topology[topology.leading_plane(port)].is_unseen(),
    }
}

/// Cables, but for `left_out`, which counts rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub planned: usize,
    pub right: usize,
    pub miswired: usize,
    pub missing: usize,
    pub unchecked: usize,
    pub left_out: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { planned, right, miswired, missing, unchecked, left_out } = *self;
        write!(f, "{planned} planned, {right} right, {miswired} miswired, {missing} missing")?;
        if unchecked > 0 {
            write!(f, ", {unchecked} not checked")?;
        }
        if left_out > 0 {
            write!(f, "; {} left out", units::plural(left_out, "row"))?;
        }
        Ok(())
    }
}
