//! Which questions a run can do without.
//!
//! On the way to one node, what is not needed is set aside, never dropped. If the node does not turn up, or is an
//! adapter whose other ports could be anywhere, or the SM must be found, the whole fabric is discovered after all.

use super::{
    guide::{Guide, Next},
    question::{Priority, Question, Step},
};
use crate::{
    engine::{
        settings::{Destination, Reach},
        subnet::{Completeness, Subnet},
    },
    fabric::{NodeIndex, PortId, PortIndex, Topology},
    wire::{Guid, Lid, PortNumber, PortState, mad::Route},
};

pub struct Filter {
    state: State,
    set_aside: Vec<Question>,
    /// The node that was sought, once it is found.
    found: Option<Guid>,
}

enum State {
    Whole,
    Outline,
    OwnLink,
    /// The SA gives the GUID's LID, and each switch's forwarding table the next exit.
    Tracing {
        guid: Guid,
        lid: Option<Lid>,
        exits: Vec<PortNumber>,
    },
    /// Everywhere, since tracing failed. With how many nodes have been compared with the GUID.
    Searching(Guid, usize),
    Following(Vec<PortNumber>),
    Arrived(Guid),
    Guided(Box<Guide>),
    /// The guide was right. Any change is followed up, but the patrol keeps to the part that was confirmed.
    Confirmed(Box<Guide>),
}

impl Filter {
    pub fn new(reach: Reach) -> Self {
        let state = match reach {
            Reach::Whole => State::Whole,
            Reach::Outline => State::Outline,
            Reach::OwnLink => State::OwnLink,
            Reach::WayTo(Destination::Guid(guid)) => State::Tracing { guid, lid: None, exits: Vec::new() },
            Reach::WayTo(Destination::Route(exits)) => State::Following(exits),
        };
        Self { state, set_aside: Vec::new(), found: None }
    }

    /// The most that the questions which pass can give.
    pub fn completeness(&self) -> Completeness {
        match self.state {
            State::Whole | State::Outline | State::Confirmed(_) => Completeness::Complete,
            State::OwnLink => Completeness::OwnLink,
            State::Tracing { .. }
            | State::Searching(..)
            | State::Following(_)
            | State::Arrived(_)
            | State::Guided(_) => Completeness::Partial,
        }
    }

    /// Whether it leaves out nodes that may be needed later.
    pub fn is_partial(&self) -> bool {
        self.completeness() == Completeness::Partial
    }

    pub fn found(&self) -> Option<Guid> {
        self.found
    }

    /// Notices when the destination has entered the topology.
    pub fn update(&mut self, subnet: &Subnet) {
        let topology = &subnet.topology;
        let node = match &mut self.state {
            State::Searching(guid, examined) => {
                let mut new_nodes = (*examined as u32..topology.node_count() as u32).map(NodeIndex);
                *examined = topology.node_count();
                new_nodes.find(|&node| has_guid(topology, node, *guid))
            }
            State::Tracing { guid, exits, .. } => {
                follow(subnet, exits).end.filter(|&node| has_guid(topology, node, *guid))
            }
            State::Following(exits) => follow(subnet, exits).end,
            State::Whole
            | State::Outline
            | State::OwnLink
            | State::Arrived(_)
            | State::Guided(_)
            | State::Confirmed(_) => None,
        };
        // An adapter's other ports could be cabled anywhere.
        if let Some(node) = node.map(|node| &topology[node]).filter(|node| node.is_switch() || node.port_count == 1) {
            self.state = State::Arrived(node.guid);
            self.found = Some(node.guid);
        }
    }

    pub fn needs(&self, subnet: &Subnet, question: Question) -> bool {
        let topology = &subnet.topology;
        let Some(port) = topology.port_index(question.port) else { return true };
        match &self.state {
            State::Whole | State::Searching(..) => true,
            State::Outline => is_in_outline(topology, port, question.step),
            State::Guided(guide) => guide.ports().contains(&question.port),
            State::Confirmed(guide) => question.priority != Priority::Patrol || guide.ports().contains(&question.port),
            State::OwnLink => subnet.local_port().is_none_or(|own| is_of_link(topology, own, port, question.step)),
            _ if Some(port) == subnet.local_port() => true,
            State::Tracing { exits, .. } | State::Following(exits) => {
                let is_name = matches!(question.step, Step::Description | Step::SwitchInfo);
                topology.addressed_port(port) == port && !is_name || follow(subnet, exits).exits.contains(&port)
            }
            State::Arrived(guid) => {
                topology.node_index(*guid).is_none_or(|node| describes_links_of(topology, node, port))
            }
        }
    }

    /// Keeps a question of the first discovery that is not needed now, if it may be later.
    pub fn set_aside(&mut self, question: Question) {
        if self.is_partial() {
            self.set_aside.push(question);
        }
    }

    /// For when nothing else is left to ask: what has turned out to be needed since it was set aside.
    pub fn take_needed(&mut self, subnet: &Subnet) -> Vec<Question> {
        let (needed, rest): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.set_aside).into_iter().partition(|&question| self.needs(subnet, question));
        self.set_aside = rest;
        if !needed.is_empty() || self.found.is_some() {
            return needed;
        }
        if let State::Guided(guide) = &mut self.state {
            return match guide.next(subnet) {
                Next::Ask(questions) => questions,
                Next::TakeOver => {
                    self.confirm();
                    Vec::new()
                }
                Next::DiscoverAll => {
                    tracing::info!("the fabric is not as remembered, so all of it is discovered");
                    self.widen()
                }
            };
        }
        let State::Tracing { guid, lid, exits } = &mut self.state else { return self.widen() };
        let end = follow(subnet, exits).end.map(|node| &subnet.topology[node]);
        match (subnet.local_id, *lid, end) {
            (Some(local), None, _) if subnet.can_ask_sa() => return vec![Question::urgent(Step::PathTo(*guid), local)],
            (_, Some(lid), Some(switch)) if switch.is_switch() && exits.len() < Route::MAX_HOPS => {
                let port_zero = PortId { guid: switch.guid, port: PortNumber::MANAGEMENT };
                return vec![Question::urgent(Step::Forwarding(lid), port_zero)];
            }
            (Some(local), Some(_), _) if exits.is_empty() => exits.push(local.port),
            _ => self.state = State::Searching(*guid, 0),
        }
        self.update(subnet);
        self.take_needed(subnet)
    }

    pub fn follow(&mut self, guide: Guide) {
        self.state = State::Guided(Box::new(guide));
    }

    /// The guide, once it has proved right.
    pub fn confirmed(&self) -> Option<&Guide> {
        if let State::Confirmed(guide) = &self.state { Some(guide) } else { None }
    }

    fn confirm(&mut self) {
        if let State::Guided(guide) = std::mem::replace(&mut self.state, State::Whole) {
            self.state = State::Confirmed(guide);
            self.set_aside.clear();
        }
    }

    pub fn on_managers(&mut self, lids: Option<Vec<Lid>>) {
        if let State::Guided(guide) = &mut self.state {
            guide.on_managers(lids);
        }
    }

    pub fn on_lid_holder(&mut self, is_right: bool) {
        if let State::Guided(guide) = &mut self.state
            && !is_right
        {
            guide.refute();
        }
    }

    pub fn on_lid(&mut self, found: Option<Lid>) {
        match (&mut self.state, found) {
            (State::Tracing { lid, .. }, Some(found)) => *lid = Some(found),
            _ => self.stop_tracing(),
        }
    }

    pub fn on_exit(&mut self, exit: Option<PortNumber>) {
        match (&mut self.state, exit) {
            (State::Tracing { exits, .. }, Some(exit)) if exit != PortNumber::MANAGEMENT => exits.push(exit),
            _ => self.stop_tracing(),
        }
    }

    fn stop_tracing(&mut self) {
        if let State::Tracing { guid, .. } = self.state {
            self.state = State::Searching(guid, 0);
        }
    }

    /// Gives back all that was set aside, and sets nothing aside from now on.
    pub fn widen(&mut self) -> Vec<Question> {
        if self.is_partial() {
            self.state = State::Whole;
        }
        std::mem::take(&mut self.set_aside)
    }
}

fn is_in_outline(topology: &Topology, port: PortIndex, step: Step) -> bool {
    let is_switch = topology.node_of(port).is_switch();
    let was_found_from_far_end = topology[port].peer.is_some() && topology[port].state == PortState::Unknown;
    match step {
        Step::Description => is_switch,
        Step::Fdr10 => false,
        // An adapter's port must be asked all the same, for its LID.
        Step::PortInfo => !(is_switch && was_found_from_far_end),
        _ => true,
    }
}

/// Whether `port` is an end of `own`'s link, or holds the far end's name and LID.
fn is_of_link(topology: &Topology, own: PortIndex, port: PortIndex, step: Step) -> bool {
    let is_far_end = topology[own].peer.is_some_and(|far| port == far || port == topology.addressed_port(far));
    step != Step::SwitchInfo && (port == own || is_far_end)
}

fn has_guid(topology: &Topology, node: NodeIndex, guid: Guid) -> bool {
    topology[node].guid == guid || topology[node].slots().any(|port| topology[port].guid == guid)
}

/// A route, as far as its links are known.
struct KnownPart {
    exits: Vec<PortIndex>,
    /// The node at its end, if all are.
    end: Option<NodeIndex>,
}

fn follow(subnet: &Subnet, exits: &[PortNumber]) -> KnownPart {
    let topology = &subnet.topology;
    let mut known = KnownPart { exits: Vec::new(), end: subnet.local_port().map(|local| topology[local].node) };
    for &number in exits {
        let Some(node) = known.end.take() else { break };
        let forwards = known.exits.is_empty() || topology[node].is_switch();
        if forwards && let Some(exit) = topology[node].port(number) {
            known.exits.push(exit);
            known.end = topology[exit].peer.map(|far| topology[far].node);
        }
    }
    known
}

/// Whether `port` is on `node`, faces it, or holds the name and LID of a neighbour.
fn describes_links_of(topology: &Topology, node: NodeIndex, port: PortIndex) -> bool {
    let faces = |port: PortIndex| topology[port].peer.is_some_and(|far| topology[far].node == node);
    topology[port].node == node
        || faces(port)
        || topology[port].number == PortNumber::MANAGEMENT && topology.node_of(port).slots().any(faces)
}
