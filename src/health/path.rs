//! The routes between two hosts, with what is known of each link on them.

mod rails;

use std::cmp::Ordering;

pub use rails::{Rails, RailsError};
use rustc_hash::FxHashSet;

use super::{Finding, FindingKind, Incident, Snapshot};
use crate::{
    fabric::{Direction, End, Observation, PortIndex, Severity, Topology, route::Route, shortest, waiting::Wait},
    wire::{Counter, CounterSet, PortNumber},
};

/// Holds for the snapshot that it was made from.
#[derive(Clone, Debug)]
pub struct Path {
    /// For each rail its route there and its route back. The rail with the worst trouble comes first.
    pub rails: Vec<[Leg; 2]>,
    /// Worst first: those on these routes, and those about the whole fabric.
    pub findings: Vec<Finding>,
    /// Those on the other shortest paths.
    pub elsewhere: Vec<Finding>,
    /// What has ended on these routes in the last day.
    pub incidents: Vec<Incident>,
}

#[derive(Clone, Debug)]
pub struct Leg {
    pub route: Route,
    pub hops: Vec<Hop>,
}

/// One direction of one link.
#[derive(Clone, Debug)]
pub struct Hop {
    pub from: PortIndex,
    pub to: PortIndex,
    /// What is sent, as a share of the link's capacity.
    pub load: Option<f64>,
    pub wait: Option<Wait>,
    /// Whether the error counters of both ends were read.
    pub is_read: bool,
    /// Of either end, the counter that rose most, or else the highest. A routine one stands here only if it is alone.
    pub errors: Option<Errors>,
    pub findings: Vec<Finding>,
    /// A chain of waits ends here. The hops before it wait as long, and are its victims.
    ends_chain: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Errors {
    pub counter: Counter,
    pub total: u64,
    pub risen: u64,
    pub is_saturated: bool,
}

impl Errors {
    fn are_routine(&self) -> bool {
        CounterSet::ROUTINE.contains(self.counter)
    }

    /// Whether they rise in a way that a healthy link's do not.
    fn are_rising(&self) -> bool {
        self.risen > 0 && !self.are_routine()
    }
}

/// From the least to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    None,
    RisingErrors,
    Noted,
    Unread,
    Warning,
    Critical,
    Broken,
}

impl Path {
    pub fn new(snapshot: &Snapshot, rails: &Rails) -> Self {
        let topology = &snapshot.topology;
        let routes = routes(snapshot, rails);
        let on_routes: FxHashSet<_> = routes.as_flattened().iter().flat_map(ports_on).collect();
        let mut legs: Vec<_> = routes.into_iter().map(|both| both.map(|route| Leg::new(snapshot, route))).collect();
        legs.sort_by_key(|both| std::cmp::Reverse(both.iter().map(Leg::trouble).max()));

        let ends = ends_of(topology, on_routes);
        let senders: FxHashSet<_> = legs.as_flattened().iter().flat_map(|leg| &leg.hops).map(|hop| hop.from).collect();
        let is_on_routes = |finding: &Finding| {
            let is_about_all = finding.ends.is_empty() && finding.affected.is_empty();
            is_about_all || touches(topology, finding, &ends, |port| senders.contains(&port))
        };
        let incidents = snapshot.incidents.iter().filter(|it| is_on_routes(&it.finding)).cloned().collect();
        let (findings, mut elsewhere): (Vec<_>, Vec<_>) = snapshot.findings.iter().cloned().partition(is_on_routes);
        if !elsewhere.is_empty() {
            let others: FxHashSet<_> = on_shortest_paths(topology, rails).into_iter().collect();
            let ends = ends_of(topology, others.iter().copied());
            elsewhere.retain(|finding| touches(topology, finding, &ends, |port| others.contains(&port)));
        }
        Self { rails: legs, findings, elsewhere, incidents }
    }

    /// The ports whose counters a path needs: those on its routes, and on the other shortest paths.
    pub fn ports_to_read(snapshot: &Snapshot, rails: &Rails) -> Vec<PortIndex> {
        let topology = &snapshot.topology;
        let mut ports = on_shortest_paths(topology, rails);
        ports.extend(routes(snapshot, rails).as_flattened().iter().flat_map(ports_on));
        ports.retain(|&port| topology[port].listed);
        ports
    }

    pub fn legs(&self) -> &[Leg] {
        self.rails.as_flattened()
    }

    pub fn hops(&self) -> impl DoubleEndedIterator<Item = &Hop> {
        self.legs().iter().flat_map(|leg| &leg.hops)
    }

    /// The hop with the worst trouble, or where none has any, the busiest.
    pub fn worst(&self) -> Option<&Hop> {
        self.hops().rev().max_by(|a, b| a.compare(b))
    }
}

impl Leg {
    fn new(snapshot: &Snapshot, route: Route) -> Self {
        let hops = route.links.iter().map(|&[from, to]| Hop::new(snapshot, from, to)).collect();
        Self { route, hops }
    }

    pub fn trouble(&self) -> Trouble {
        let of_route = match self.route.stop {
            Some(stop) if stop.reason.is_fault() => Trouble::Broken,
            Some(_) => Trouble::Unread,
            None => Trouble::None,
        };
        self.hops.iter().map(Hop::trouble).fold(of_route, Ord::max)
    }
}

impl Hop {
    fn new(snapshot: &Snapshot, from: PortIndex, to: PortIndex) -> Self {
        let Observation { topology, readings, .. } = &snapshot.observed;
        let ends = ends_of(topology, [from, to]);
        let is_here = |finding: &&Finding| touches(topology, finding, &ends, |port| port == from);
        let mut findings: Vec<_> = snapshot.findings.iter().filter(is_here).cloned().collect();
        findings.sort_by_key(|finding| finding.mute.is_some());
        let sent = readings[from].data_rate(Direction::Transmit);
        let errors_of = |end: PortIndex| {
            let reading = &readings[end];
            CounterSet::ERRORS.iter().filter_map(move |counter| {
                let is_saturated = reading.blind().contains(counter);
                Some(Errors {
                    counter,
                    total: reading.current(counter)?,
                    risen: reading.risen.get(counter),
                    is_saturated,
                })
            })
        };
        let errors = [from, to].into_iter().flat_map(errors_of).filter(|errors| errors.total > 0);
        Self {
            from,
            to,
            load: sent.zip(topology[from].link.capacity()).map(|(sent, capacity)| sent.0 / capacity.0),
            wait: Wait::latest(snapshot, from),
            is_read: [from, to].iter().all(|&end| readings[end].current(Counter::SymbolErrorCounter).is_some()),
            errors: errors.max_by_key(|errors| (!errors.are_routine(), errors.risen, errors.total)),
            ends_chain: findings.iter().any(|finding| finding.waiting.first() == Some(&topology.id(from))),
            findings,
        }
    }

    pub fn trouble(&self) -> Trouble {
        let of_finding = |finding: &Finding| match finding.severity {
            _ if finding.mute.is_some() => Trouble::Noted,
            Severity::Info => Trouble::Noted,
            Severity::Warning => Trouble::Warning,
            Severity::Critical => Trouble::Critical,
        };
        let of_counters = match self.errors {
            _ if !self.is_read => Trouble::Unread,
            Some(errors) if errors.are_rising() => Trouble::RisingErrors,
            _ => Trouble::None,
        };
        self.findings.iter().map(of_finding).fold(of_counters, Ord::max)
    }

    fn compare(&self, other: &Self) -> Ordering {
        let rank = |hop: &Self| {
            // The errors of a hop in trouble say more than its load, and old totals elsewhere say nothing.
            let errors = hop.errors.filter(|errors| errors.are_rising() || hop.has_finding(FindingKind::OldErrors));
            let waits = if hop.has_finding(FindingKind::Congested) { hop.wait.map(|wait| wait.weight) } else { None };
            (hop.trouble(), errors.map(|errors| (errors.risen, errors.total)), hop.ends_chain, waits, hop.load)
        };
        rank(self).partial_cmp(&rank(other)).unwrap_or(Ordering::Equal)
    }

    fn has_finding(&self, kind: FindingKind) -> bool {
        self.findings.iter().any(|finding| finding.kind == kind)
    }
}

fn pairs(topology: &Topology, rails: &Rails) -> Vec<[PortIndex; 2]> {
    rails.pairs.iter().filter_map(|&[a, b]| Some([topology.port_index(a)?, topology.port_index(b)?])).collect()
}

fn routes(snapshot: &Snapshot, rails: &Rails) -> Vec<[Route; 2]> {
    let trace = |from, to| Route::trace(&snapshot.topology, &snapshot.forwarding, from, to);
    pairs(&snapshot.topology, rails).into_iter().map(|[a, b]| [trace(a, b), trace(b, a)]).collect()
}

fn ports_on(route: &Route) -> Vec<PortIndex> {
    let mut ports = route.links.as_flattened().to_vec();
    ports.extend([route.from, route.to].into_iter().chain(route.stop.map(|stop| stop.at)));
    ports
}

fn on_shortest_paths(topology: &Topology, rails: &Rails) -> Vec<PortIndex> {
    let switch_of = |port: PortIndex| {
        let on_switch =
            if topology[port].number == PortNumber::MANAGEMENT { Some(port) } else { topology.far_end(port) };
        on_switch.map(|port| topology[port].node).filter(|&node| topology[node].is_switch())
    };
    let leaves = pairs(topology, rails).into_iter().filter_map(|[a, b]| switch_of(a).zip(switch_of(b)));
    leaves.flat_map(|(from, to)| shortest::ports_between(topology, &[from], &[to])).collect()
}

/// The ports, and their nodes as wholes.
fn ends_of(topology: &Topology, ports: impl IntoIterator<Item = PortIndex>) -> FxHashSet<End> {
    ports.into_iter().flat_map(|port| End::from(topology.id(port)).and_its_node()).collect()
}

/// Congestion is in one direction of a link, so it counts only where a port that waits `sends` on the path.
fn touches(topology: &Topology, finding: &Finding, ends: &FxHashSet<End>, sends: impl Fn(PortIndex) -> bool) -> bool {
    if !finding.waiting.is_empty() {
        return finding.waiting.iter().filter_map(|&id| topology.port_index(id)).any(sends);
    }
    let is_adapter = |guid| topology.node_index(guid).is_some_and(|node| !topology[node].is_switch());
    finding.ends.iter().any(|end| ends.contains(end))
        || finding.affected.iter().any(|&guid| ends.contains(&End { guid, port: None }) && is_adapter(guid))
}
