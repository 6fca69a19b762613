//! Confirms a part of a remembered topology, so that the rest need not be discovered.
//!
//! Discovery goes on as ever, but asks only about that part, the way there, and the subnet managers. If all of it is as
//! remembered, the remembered topology is taken over. If anything differs, nothing of it is.

use rustc_hash::FxHashSet;

use super::question::{Question, Step};
use crate::{
    engine::{directed_routes::DirectedRoutes, subnet::Subnet},
    fabric::{NodeIndex, PortId, PortIndex, Topology},
    wire::Lid,
};

const MOST_LMC: u8 = 7;

pub struct Guide {
    remembered: Topology,
    local: PortIndex,
    routes: DirectedRoutes,
    /// The switches to which `ports` hold a way.
    reached: FxHashSet<NodeIndex>,
    /// All that discovery asks about.
    ports: FxHashSet<PortId>,
    /// The ports whose LIDs the counters will be read at, switches first.
    holders: Vec<PortIndex>,
    has_asked_for_managers: bool,
    is_refuted: bool,
}

/// What is to be done once every question has had its answer.
pub enum Next {
    Ask(Vec<Question>),
    TakeOver,
    DiscoverAll,
}

impl Guide {
    /// `wanted` are ports of `remembered`. `None` if that does not have our own port, or a way to each.
    pub fn new(remembered: &Topology, local: PortId, wanted: &[PortIndex]) -> Option<Self> {
        let local = remembered.port_index(local)?;
        let mut guide = Self {
            remembered: remembered.clone(),
            local,
            routes: DirectedRoutes::default(),
            reached: FxHashSet::default(),
            ports: FxHashSet::default(),
            holders: Vec::new(),
            has_asked_for_managers: false,
            is_refuted: false,
        };
        guide.reached.insert(remembered[local].node);
        guide.add(local)?;
        for &port in wanted {
            guide.add(port)?;
            if remembered[port].is_up()
                || remembered.node_of(port).is_switch() && remembered.node_of(port).lost.is_none()
            {
                guide.holders.push(remembered.addressed_port(port));
            }
        }
        guide.holders.sort_unstable_by_key(|&holder| (!remembered.node_of(holder).is_switch(), holder));
        guide.holders.dedup();
        Some(guide)
    }

    pub fn ports(&self) -> &FxHashSet<PortId> {
        &self.ports
    }

    pub fn lids(&self) -> Vec<Lid> {
        self.holders.iter().map(|&holder| self.remembered[holder].lid).collect()
    }

    /// As a discovery would find it: what was lost is left to [`super::Survey::recall`].
    pub fn topology(&self) -> Topology {
        self.remembered.without_past()
    }

    pub fn next(&mut self, subnet: &Subnet) -> Next {
        if self.is_refuted
            || !subnet.can_ask_sa()
            || !self.ports.iter().all(|&id| subnet.topology.agrees_with(&self.remembered, id))
        {
            return Next::DiscoverAll;
        }
        if std::mem::replace(&mut self.has_asked_for_managers, true) {
            return Next::TakeOver;
        }
        let mut questions = vec![Question::urgent(Step::Managers, self.remembered.id(self.local))];
        for lid in self.next_lids() {
            questions.push(Question::urgent(Step::FreeLid(lid), self.remembered.id(self.local)));
        }
        for &holder in &self.holders {
            questions.push(Question::urgent(Step::LidHolder, self.remembered.id(holder)));
        }
        Next::Ask(questions)
    }

    /// With the LIDs of the subnet managers, if the SA has given them.
    pub fn on_managers(&mut self, lids: Option<Vec<Lid>>) {
        let Some(lids) = lids else { return self.refute() };
        for lid in lids {
            let port = self.remembered.port_with_lid(lid).filter(|&port| self.remembered[port].is_up());
            if port.and_then(|port| self.add(port)).is_none() {
                self.refute();
            }
        }
    }

    pub fn refute(&mut self) {
        self.is_refuted = true;
    }

    /// A new port could be anywhere, and belong to any host. The SM gives it the lowest LID that is free, or if it keeps
    /// those for ports that have left, the next after the highest.
    fn next_lids(&self) -> Vec<Lid> {
        let ports = || self.remembered.addressed_ports().map(|(_, port)| port).filter(|port| port.lid.is_unicast());
        // With an LMC, LIDs are dealt in aligned blocks.
        let lmc = ports().map(|port| port.lmc).max().unwrap_or(0).min(MOST_LMC);
        let taken: FxHashSet<_> = ports().map(|port| port.lid.0 >> lmc).collect();
        let next = taken.iter().max().map_or(1, |highest| highest + 1);
        let lowest = (1..next).find(|block| !taken.contains(block));
        lowest.into_iter().chain([next]).map(|block| Lid(block << lmc)).filter(|lid| lid.is_unicast()).collect()
    }

    /// Adds both ends of a link, and the ways to them.
    fn add(&mut self, port: PortIndex) -> Option<()> {
        for end in self.remembered.link_ends(port) {
            let node = self.remembered.node_of(end);
            let (is_switch, is_lost) = (node.is_switch(), node.lost.is_some());
            if is_lost || !is_switch && !self.remembered[end].is_up() {
                continue;
            }
            self.insert(end);
            // Of two holders of a LID, only a whole discovery finds the other.
            let topology = &self.remembered;
            let is_rival = |holder: PortIndex| topology[holder].is_up() && topology[holder].node != topology[end].node;
            if topology.ports_with_lid(topology[end].lid).any(is_rival) {
                return None;
            }
            if is_switch {
                self.add_way_to(self.remembered[end].node)?;
            }
        }
        Some(())
    }

    fn add_way_to(&mut self, mut switch: NodeIndex) -> Option<()> {
        while self.reached.insert(switch) {
            let exit = self.routes.exit_toward(&self.remembered, self.local, switch)?;
            self.insert(exit);
            self.insert(self.remembered[exit].peer?);
            switch = self.remembered[exit].node;
        }
        Some(())
    }

    fn insert(&mut self, port: PortIndex) {
        self.ports.extend([port, self.remembered.addressed_port(port)].map(|port| self.remembered.id(port)));
    }
}
