//! One query that the survey means to send.

use crate::{
    engine::{
        query::{Query, Recipient, Responder},
        subnet::Subnet,
    },
    fabric::{PortId, PortIndex},
    wire::{
        Gid, Guid, Lid, Mad, PortNumber,
        mad::Route,
        sa::{PathRecord, SmInfoRecord},
        smp,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Question {
    pub(super) step: Step,
    pub(super) port: PortId,
    /// These two pass on to the questions that its answer leads to.
    pub(super) depth: Depth,
    pub(super) priority: Priority,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    /// NodeInfo of the node that we run on.
    Local,
    /// NodeInfo of a switch, since no other answer says who gave it.
    Identity,
    /// PortInfo of a switch's port 0, and then of all its ports.
    WholeSwitch,
    SwitchInfo,
    Description,
    /// The description of an adapter that discovery passed over.
    LateDescription,
    PortInfo,
    Fdr10,
    /// NodeInfo of whatever is behind the port.
    Neighbour,
    /// PortInfo of another port of our own node, which may be a plane of our port.
    OwnPlane,
    /// The SA's path to a port GUID, for its LID.
    PathTo(Guid),
    /// The block of a switch's forwarding table that holds this LID.
    Forwarding(Lid),
    /// The SA's list of the subnet managers.
    Managers,
    /// The SA's path to a LID that no remembered port has.
    FreeLid(Lid),
    /// NodeInfo of whoever answers on the port's LID.
    LidHolder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Depth {
    /// Port states, and what is behind a port only where we do not know.
    States,
    /// What is behind every port too.
    Cabling,
    /// The far ends' own state and the descriptions too.
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Priority {
    /// The first discovery, and what a notice or a seen change calls for.
    Urgent,
    /// Suspicions and second tries, which often end in timeouts.
    Soon,
    Patrol,
}

impl Question {
    pub(super) fn urgent(step: Step, port: PortId) -> Self {
        Self { step, port, depth: Depth::States, priority: Priority::Urgent }
    }

    /// The start of a look at one link, or for port 0 at a whole switch. An adapter is looked at from its switch port.
    pub(super) fn opening(subnet: &Subnet, port: PortIndex, depth: Depth, priority: Priority) -> Option<Self> {
        let topology = &subnet.topology;
        let port = [Some(port), topology[port].last_peer()].into_iter().flatten().find(|&it| subnet.can_exit_by(it))?;
        let step = if topology.node_of(port).is_switch() { Step::Identity } else { Step::PortInfo };
        Some(Self { step, port: topology.id(port), depth, priority })
    }

    /// `None` if it has lost its point or its route while it waited.
    pub(super) fn query(self, subnet: &Subnet) -> Option<Query> {
        let port = subnet.topology.port_index(self.port);
        let number = u32::from(self.port.port.0);
        let query = match self.step {
            Step::Local => {
                let mad = Mad::directed_get(&Route::LOCAL, smp::NODE_INFO, 0, subnet.keys.of(subnet.local.gid.guid));
                Query::new(Recipient::EndOfRoute, None, mad)
            }
            // A switch that has not answered is asked again as a whole, not once for each port.
            Step::Identity if self.port.port != PortNumber::MANAGEMENT && subnet.routes.is_silent(self.port.guid) => {
                return None;
            }
            Step::Identity => subnet.directed_get(port?, smp::NODE_INFO, 0)?,
            Step::SwitchInfo => subnet.directed_get(port?, smp::SWITCH_INFO, 0)?,
            Step::Description => subnet.directed_get(port?, smp::NODE_DESCRIPTION, 0)?,
            // It has no later chance, and the adapters whose names are wanted are those on bad links.
            Step::LateDescription => Query { tries: 6, ..subnet.directed_get(port?, smp::NODE_DESCRIPTION, 0)? },
            Step::WholeSwitch | Step::PortInfo => subnet.directed_get(port?, smp::PORT_INFO, number)?,
            Step::Fdr10 => subnet.directed_get(port?, smp::MELLANOX_PORT_INFO, number)?,
            Step::OwnPlane => subnet.directed_get(subnet.local_port()?, smp::PORT_INFO, number)?,
            Step::PathTo(guid) => {
                let destination = Gid { guid, ..subnet.local.gid };
                Query { tries: 1, ..Query::to_sa(PathRecord::query_to(subnet.local.gid, destination)) }
            }
            Step::Forwarding(lid) => subnet.directed_get(port?, smp::FORWARDING_TABLE, smp::forwarding_block(lid))?,
            Step::Managers => Query { tries: 1, ..Query::to_sa(SmInfoRecord::query()) },
            Step::FreeLid(lid) => Query { tries: 1, ..Query::to_sa(PathRecord::query(subnet.local.gid, Some(lid))) },
            Step::LidHolder => subnet.identity_query(port?),
            Step::Neighbour => self.neighbour_query(subnet, port?)?,
        };
        Some(if self.priority == Priority::Patrol { Query { tries: 2, ..query } } else { query })
    }

    fn neighbour_query(self, subnet: &Subnet, index: PortIndex) -> Option<Query> {
        let topology = &subnet.topology;
        let port = &topology[index];
        if !port.is_up() || self.depth == Depth::States && port.peer.is_some() {
            return None;
        }
        let route = subnet.route_to(index)?.then(port.number)?;
        let port_guid = |port: PortIndex| topology[port].guid;
        let near = port_guid(topology.addressed_port(index));
        let key = subnet.keys.behind(near, port.number, port.peer.map(port_guid), port.former_peer.map(port_guid));
        let responder = port.peer.map_or(Some(Responder::Behind(self.port)), |far| subnet.responder(far));
        Some(Query::new(Recipient::EndOfRoute, responder, Mad::directed_get(&route, smp::NODE_INFO, 0, key)))
    }
}
