//! A link as it was before maintenance, and how it differs afterwards.

use serde::{Deserialize, Serialize};

use crate::{
    fabric::{PortId, PortIndex, Text, Topology},
    wire::{Speed, Width},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PriorLink {
    /// The end whose node is in the window.
    pub near: PortId,
    pub far: PortId,
    pub rate: Option<(Width, Speed)>,
    /// Of the near node, for when that is no longer known.
    pub name: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    /// Something is on the link that does not answer, so nothing can be said yet.
    Unseen,
    /// The link is known to be down, and so has a finding of its own.
    Down,
    /// Nothing is known of a cable here any more. The port is the end that is left.
    Missing(PortIndex),
    /// This port is where it was, and leads elsewhere.
    Moved(PortIndex),
    Slower(PortIndex),
}

impl PriorLink {
    pub fn new(topology: &Topology, near: PortIndex, far: PortIndex) -> Self {
        let name = topology.node_of(near).title();
        Self { near: topology.id(near), far: topology.id(far), rate: rate(topology, near), name }
    }

    /// `None` if the link is back as it was. A device that has been replaced by its like is no difference.
    pub fn difference(&self, topology: &Topology) -> Option<Difference> {
        let [then_near, then_far] = [self.near, self.far].map(|id| topology.port_index(id));
        let [near, far] = [then_near, then_far].map(|end| end.filter(|&end| topology.node_of(end).lost.is_none()));
        if let Some(near) = near
            && let Some(peer) = topology[near].peer
        {
            let is_same = Some(peer) == far || far.is_none() && topology[peer].number == self.far.port;
            return if is_same { self.difference_in_rate(topology, near) } else { Some(Difference::Moved(near)) };
        }
        if let Some(far) = far
            && let Some(peer) = topology[far].peer
        {
            let node = topology.node_of(peer);
            let is_like = node.is_switch() || node.is_nameless() || node.title() == self.name;
            return match near {
                None if is_like && topology[peer].number == self.near.port => self.difference_in_rate(topology, peer),
                Some(near) if topology[near].node == topology[peer].node => Some(Difference::Moved(far)),
                _ => Some(Difference::Missing(far)),
            };
        }
        if [near, far].into_iter().flatten().any(|end| topology[end].is_unseen()) {
            return Some(Difference::Unseen);
        }
        if then_near.is_some_and(|end| topology.far_end(end).is_some()) {
            return Some(Difference::Down);
        }
        far.or(near).map(Difference::Missing)
    }

    fn difference_in_rate(&self, topology: &Topology, port: PortIndex) -> Option<Difference> {
        let gbps = |(width, speed): (Width, Speed)| f64::from(width.lanes()) * speed.data_gbps();
        if gbps(rate(topology, port)?) < gbps(self.rate?) { Some(Difference::Slower(port)) } else { None }
    }
}

fn rate(topology: &Topology, port: PortIndex) -> Option<(Width, Speed)> {
    topology.link_ends(port).find_map(|end| topology.cable_width(end).zip(topology[end].link.speed))
}
