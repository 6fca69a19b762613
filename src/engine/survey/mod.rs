//! Discovery by directed route, and every later look at the topology.
//!
//! Only a port's own word takes a link down, and only the links that are left make a node lost.
//! Silence proves neither, so lost MADs cannot invent a fault.

mod agenda;
mod answers;
mod approach;
mod conflicts;
mod links;
mod routes;

use std::time::Duration;

use agenda::{Agenda, Lane};
use approach::Approach;
use conflicts::Conflicts;
use routes::Routes;
use rustc_hash::FxHashSet;

use super::{
    context::Context,
    exchange::{Purpose, TRIES},
};
use crate::{
    fabric::{Conflict, Moment, Port, PortId, PortIndex},
    wire::{Address, Guid, Lid, Mad, PortNumber, PortState, mad::Route, smp},
};

/// Reading our own port sends nothing down a cable, and tells of a new SM or a dead link.
const LOCAL_PORT_PERIOD: Duration = Duration::from_secs(2);
/// The longest that a busy survey may put off naming the nodes that a change has cut off.
const SETTLE_WITHIN: Duration = Duration::from_secs(2);
/// When our own link returns, its switch may have rebooted and be training its other links still.
const AFTER_OUR_RETURN: Duration = Duration::from_secs(45);
/// How often the first discovery asks again what a lossy fabric left unanswered.
const MOST_ROUNDS: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Step {
    /// NodeInfo of the node that we run on.
    Local,
    /// NodeInfo of a switch, since no other answer says who gave it.
    Identity,
    /// PortInfo of a switch's port 0, and then of all its ports.
    WholeSwitch,
    SwitchInfo,
    Description,
    PortInfo,
    Fdr10,
    /// NodeInfo of whatever is behind the port.
    Probe,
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
pub struct Query {
    step: Step,
    port: PortId,
    depth: Depth,
    lane: Lane,
}

/// How far the first discovery is.
#[derive(Clone, Copy)]
enum Progress {
    Round { number: u8, recovered: u64, revision: u64 },
    Done,
}

pub struct Survey {
    progress: Progress,
    agenda: Agenda,
    approach: Approach,
    routes: Routes,
    conflicts: Conflicts,
    /// Nodes whose description, and for a switch whose SwitchInfo, is still to be read.
    undescribed: FxHashSet<Guid>,
    /// Adapters whose description waits until they have something to show.
    unasked: FxHashSet<Guid>,
    /// Lost nodes that came back in another shape, and must be forgotten before they can be found.
    outdated: FxHashSet<Guid>,
    /// Since when a link has been down without our working out whom that cut off.
    unsettled_since: Option<Moment>,
    /// Whether our own port was down or unrouted, so that everything needs a new look.
    missed_changes: bool,
    switches_excused_until: Option<Moment>,
    /// Ports whose link went out of sight with a lost node, rather than down.
    out_of_sight: FxHashSet<PortId>,
    next_local_read: Moment,
    /// When a new link may next displace one that we have no way to check.
    next_takeover: Moment,
}

impl Survey {
    pub fn new() -> Self {
        let mut agenda = Agenda::default();
        let port = PortId { guid: Guid(0), port: PortNumber(0) };
        agenda.push(Query { step: Step::Local, port, depth: Depth::States, lane: Lane::Urgent });
        Self {
            progress: Progress::Round { number: 0, recovered: 0, revision: 0 },
            agenda,
            approach: Approach::default(),
            routes: Routes::default(),
            conflicts: Conflicts::default(),
            undescribed: FxHashSet::default(),
            unasked: FxHashSet::default(),
            outdated: FxHashSet::default(),
            unsettled_since: None,
            missed_changes: false,
            switches_excused_until: None,
            out_of_sight: FxHashSet::default(),
            next_local_read: Moment::START + LOCAL_PORT_PERIOD,
            next_takeover: Moment::START,
        }
    }

    pub fn has_discovered(&self) -> bool {
        matches!(self.progress, Progress::Done)
    }

    pub fn is_catching_up(&self) -> bool {
        self.missed_changes || !self.agenda.is_calm()
    }

    /// Whether a node that is to be shown may still lack its name.
    pub fn owes_names(&self, cx: &Context) -> bool {
        cx.settings.only_showing.is_some() && self.agenda.is_working(Lane::Urgent)
    }

    pub fn conflicts(&self) -> Vec<Conflict> {
        self.conflicts.confirmed()
    }

    pub fn deadline(&self, cx: &Context) -> Moment {
        if cx.exchange.sent.smps == 0 {
            Moment::START
        } else if cx.exchange.has_smp_room() {
            self.agenda.deadline()
        } else {
            Moment::NEVER
        }
    }

    /// The way to the agent that holds `port`.
    pub fn route(&mut self, cx: &Context, port: PortIndex) -> Option<Route> {
        self.routes.to(cx, port)
    }

    /// Looks at one link, or for port 0 at a whole switch, ahead of all else.
    pub fn look_now(&mut self, cx: &Context, port: PortIndex, depth: Depth) {
        if let Some(query) = first_query(cx, port, depth, Lane::Urgent) {
            self.agenda.push_spaced(cx.moment(), query);
        }
    }

    pub fn look_soon(&mut self, cx: &Context, port: PortIndex) {
        self.look(cx, port, Depth::Full, Lane::Soon);
    }

    /// Discovers what the way to [`super::Settings::destination`] has left out.
    pub fn widen(&mut self) {
        self.approach.give_up().into_iter().for_each(|query| self.agenda.push(query));
    }

    pub fn rediscover(&mut self, cx: &Context) {
        for (port, _) in cx.topology.addressed_ports().filter(|&(port, _)| is_vantage(cx, port)) {
            self.look_soon(cx, port);
        }
    }

    pub fn tick(&mut self, cx: &mut Context) {
        if !self.has_discovered() {
            return;
        }
        let now = cx.moment();
        self.agenda.release(now);
        if let Some(port) = cx.local_id.filter(|_| now >= self.next_local_read) {
            self.next_local_read = now + LOCAL_PORT_PERIOD;
            self.agenda.push(Query { step: Step::PortInfo, port, depth: Depth::States, lane: Lane::Urgent });
        }
        if self.missed_changes && self.agenda.is_calm() {
            self.missed_changes = false;
            self.unsettled_since.get_or_insert(now);
            self.rediscover(cx);
        }
        if self.switches_excused_until.take_if(|until| now >= *until).is_some() {
            self.unsettled_since.get_or_insert(now);
        }
        if self.unsettled_since.is_some_and(|since| self.agenda.is_calm() || now.since(since) >= SETTLE_WITHIN) {
            self.unsettled_since = None;
            self.mark_lost(cx);
        }
        for port in self.conflicts.check_lids(cx, false) {
            self.look(cx, port, Depth::Full, Lane::Urgent);
        }
    }

    /// Sends what the SMP window and the patrol's pace allow.
    pub fn pump(&mut self, cx: &mut Context) {
        while let Some(port) = cx.suspects.pop() {
            self.look_soon(cx, port);
        }
        while let Some(port) = cx.shown.pop().map(|port| cx.topology.id(port)) {
            if self.unasked.remove(&port.guid) {
                self.agenda.push(Query { step: Step::Description, port, depth: Depth::States, lane: Lane::Urgent });
            }
        }
        self.approach.search(cx);
        loop {
            while cx.exchange.has_smp_room()
                && let Some(query) = self.agenda.next(cx, self.has_discovered())
            {
                if !self.approach.needs(cx, query) {
                    if !self.has_discovered() {
                        self.approach.set_aside(query);
                    }
                } else if let Some(mad) = self.build(cx, query) {
                    let tries = match query.step {
                        // It has no later chance, and the adapters with something to show are those on bad links.
                        Step::Description if cx.settings.only_showing.is_some() => 2 * TRIES,
                        _ if query.lane == Lane::Patrol => 2,
                        _ => TRIES,
                    };
                    self.agenda.on_sent(cx, query);
                    cx.ask(Purpose::Survey(query), Address::subnet(Lid::PERMISSIVE), mad, tries);
                }
            }
            if self.has_discovered() || !self.agenda.is_calm() {
                return;
            }
            self.approach.take_up(cx).into_iter().for_each(|query| self.agenda.push(query));
            if self.agenda.is_calm() {
                self.end_round(cx);
            }
        }
    }

    /// Whether `guid` is to be dropped from the topology.
    pub fn has_expired(&self, cx: &Context, guid: Guid, lost: Moment) -> bool {
        cx.moment().since(lost) >= cx.settings.keep_lost || self.outdated.contains(&guid)
    }

    /// Follows [`crate::fabric::Topology::retain`].
    pub fn renumber(&mut self, cx: &mut Context) {
        let known = |guid: &Guid| cx.topology.node_index(*guid).is_some();
        self.undescribed.retain(known);
        self.unasked.retain(known);
        self.outdated.retain(known);
        self.out_of_sight.retain(|port| known(&port.guid));
        self.routes.forget_unless(known);
        cx.addressed.retain(|port, _| known(&port.guid));
        cx.sm_ports.retain(|port| known(&port.guid));
    }

    /// Asks again only where there is a sign that it will help: dead nodes are slow to wait for.
    fn end_round(&mut self, cx: &mut Context) {
        let Progress::Round { number, recovered, revision } = self.progress else { return };
        let helped = cx.exchange.recovered > recovered || number > 0 && cx.topology.revision() != revision;
        if helped && number < MOST_ROUNDS && self.agenda.release_all() {
            let (recovered, revision) = (cx.exchange.recovered, cx.topology.revision());
            self.progress = Progress::Round { number: number + 1, recovered, revision };
        } else {
            self.progress = Progress::Done;
            self.conflicts.check_lids(cx, true);
        }
    }

    fn look(&mut self, cx: &Context, port: PortIndex, depth: Depth, lane: Lane) {
        if let Some(query) = first_query(cx, port, depth, lane) {
            self.agenda.push_once(query);
        }
    }

    /// Looks again after a pause that grows each time.
    fn look_later(&mut self, cx: &Context, port: PortIndex) {
        if let Some(query) = first_query(cx, port, Depth::Full, Lane::Soon) {
            self.agenda.retry(cx.moment(), query);
        }
    }

    /// `None` if the query has lost its point or its route while it waited.
    fn build(&mut self, cx: &Context, query: Query) -> Option<Mad> {
        let keys = &cx.settings.keys;
        if query.step == Step::Local {
            return Some(Mad::directed_get(&Route::LOCAL, smp::NODE_INFO, 0, keys.of(cx.local.gid.guid)));
        }
        let index = cx.topology.port_index(query.port)?;
        let port = &cx.topology[index];
        let port_guid = cx.topology[cx.topology.addressed_port(index)].guid;
        let number = u32::from(port.number.0);
        let (attribute, modifier) = match query.step {
            Step::Probe if !port.is_up() || query.depth == Depth::States && port.peer.is_some() => return None,
            Step::Probe => {
                let [peer, former] = [port.peer, port.former_peer].map(|far| far.map(|far| cx.topology[far].guid));
                let route = self.routes.to(cx, index)?.then(port.number)?;
                return Some(Mad::directed_get(
                    &route,
                    smp::NODE_INFO,
                    0,
                    keys.behind(port_guid, port.number, peer, former),
                ));
            }
            // A switch that has not answered is asked again as a whole, not once for each port.
            Step::Identity if number != 0 && self.routes.is_silent(query.port.guid) => return None,
            Step::Local | Step::Identity => (smp::NODE_INFO, 0),
            Step::SwitchInfo => (smp::SWITCH_INFO, 0),
            Step::Description => (smp::NODE_DESCRIPTION, 0),
            Step::PortInfo if cx.settings.only_showing.is_some() && is_told_by_far_end(cx, index) => return None,
            Step::Fdr10 if cx.settings.only_showing.is_some() => return None,
            Step::WholeSwitch | Step::PortInfo => (smp::PORT_INFO, number),
            Step::Fdr10 => (smp::MELLANOX_PORT_INFO, number),
        };
        Some(Mad::directed_get(&self.routes.to(cx, index)?, attribute, modifier, keys.of(port_guid)))
    }
}

/// Whether we can look out through `port`: only switches forward, apart from our own port.
fn is_vantage(cx: &Context, port: PortIndex) -> bool {
    let node = cx.topology.node_of(port);
    node.lost.is_none() && (node.is_switch() || Some(port) == cx.local_port())
}

/// An adapter's port must be asked all the same, for its LID.
fn is_told_by_far_end(cx: &Context, port: PortIndex) -> bool {
    let Port { peer, state, .. } = cx.topology[port];
    cx.topology.node_of(port).is_switch() && peer.is_some() && state == PortState::Unknown
}

/// An adapter is looked at from the port that it hangs on.
fn first_query(cx: &Context, port: PortIndex, depth: Depth, lane: Lane) -> Option<Query> {
    let port = [Some(port), cx.topology[port].last_peer()].into_iter().flatten().find(|&port| is_vantage(cx, port))?;
    let step = if cx.topology.node_of(port).is_switch() { Step::Identity } else { Step::PortInfo };
    Some(Query { step, port: cx.topology.id(port), depth, lane })
}
