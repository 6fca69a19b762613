//! Discovering no more than it takes to read one node.
//!
//! What is not needed is set aside, never dropped. If the node does not turn up, or is an adapter whose other ports
//! could be anywhere, or the SM must be found, the whole fabric is discovered after all.

use super::Query;
use crate::{
    engine::{Destination, context::Context},
    fabric::{NodeIndex, PortIndex, Topology},
    wire::PortNumber,
};

#[derive(Default)]
pub struct Approach {
    /// How many nodes have been compared with the GUID that is sought.
    examined: u32,
    is_given_up: bool,
    set_aside: Vec<Query>,
}

impl Approach {
    /// Sets [`Context::arrived`] once the destination is in the topology.
    pub fn search(&mut self, cx: &mut Context) {
        let topology = &cx.topology;
        let found = match cx.settings.destination.as_ref().filter(|_| cx.arrived.is_none()) {
            None => return,
            Some(&Destination::Guid(guid)) => {
                let count = topology.node_count() as u32;
                (std::mem::replace(&mut self.examined, count)..count).map(NodeIndex).find(|&node| {
                    topology[node].guid == guid || topology[node].slots().any(|port| topology[port].guid == guid)
                })
            }
            Some(Destination::Route(exits)) => follow(cx, exits).1,
        };
        let has_one_lid = |&node: &NodeIndex| topology[node].is_switch() || topology[node].port_count == 1;
        cx.arrived = found.filter(has_one_lid).and_then(|node| topology[node].slots().next()).map(|it| topology.id(it));
    }

    pub fn needs(&self, cx: &Context, query: Query) -> bool {
        let Some(destination) = cx.settings.destination.as_ref().filter(|_| !self.is_given_up) else { return true };
        let Some(port) = cx.topology.port_index(query.port).filter(|&port| Some(port) != cx.local_port()) else {
            return true;
        };
        match (cx.arrived.and_then(|id| cx.topology.node_index(id.guid)), destination) {
            (Some(node), _) => describes_links_of(&cx.topology, node, port),
            (None, Destination::Route(exits)) => {
                cx.topology.addressed_port(port) == port || follow(cx, exits).0.contains(&port)
            }
            (None, Destination::Guid(_)) => true,
        }
    }

    pub fn set_aside(&mut self, query: Query) {
        self.set_aside.push(query);
    }

    /// For when nothing else is left to ask: what has turned out to be needed since it was set aside.
    pub fn take_up(&mut self, cx: &Context) -> Vec<Query> {
        let needed: Vec<_>;
        (needed, self.set_aside) = std::mem::take(&mut self.set_aside).into_iter().partition(|&it| self.needs(cx, it));
        if needed.is_empty() && cx.arrived.is_none() { self.give_up() } else { needed }
    }

    /// Gives back all that was set aside, and sets nothing aside from now on.
    pub fn give_up(&mut self) -> Vec<Query> {
        self.is_given_up = true;
        std::mem::take(&mut self.set_aside)
    }
}

/// The route's exit ports as far as they are known, and the node at its end if all are.
fn follow(cx: &Context, exits: &[PortNumber]) -> (Vec<PortIndex>, Option<NodeIndex>) {
    let (topology, mut taken) = (&cx.topology, Vec::new());
    let end = cx.local_port().and_then(|local| {
        exits.iter().try_fold(topology[local].node, |node, &exit| {
            let port = topology[node].port(exit).filter(|_| taken.is_empty() || topology[node].is_switch())?;
            taken.push(port);
            Some(topology[topology[port].peer?].node)
        })
    });
    (taken, end)
}

/// Whether `port` is on `node`, faces it, or holds the name and LID of a neighbour.
fn describes_links_of(topology: &Topology, node: NodeIndex, port: PortIndex) -> bool {
    let faces = |port: PortIndex| topology[port].peer.is_some_and(|far| topology[far].node == node);
    topology[port].node == node
        || faces(port)
        || topology[port].number == PortNumber::MANAGEMENT && topology.node_of(port).slots().any(faces)
}
