//! How to take a link out of service, and what that would cut off. We only ever print the command.
//!
//! Someone may follow all of our advice, so each link is reckoned as if every other bad one were disabled too.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{breach::Breach, facts::Facts};
use crate::{
    fabric::{NodeIndex, PortIndex, islands::Islands},
    health::{FindingKind, wording::node_list},
    wire::PhysicalState,
};

/// The advice for the links of one assessment. The reckoning searches the fabric, so it is made on first use.
#[derive(Clone, Default)]
pub struct Disabling(Arc<OnceLock<Reckoning>>);

struct Reckoning {
    /// Both ends of each link that should be disabled.
    out: FxHashSet<PortIndex>,
    /// The ends of the bad links that must stay, each with the reason.
    needed: FxHashMap<PortIndex, String>,
    /// `None` while no link between switches is bad.
    split: Option<Split>,
}

/// The fabric without its bad links.
struct Split {
    islands: Islands,
    /// A switch of the part that goes on working.
    mainland: NodeIndex,
    /// The fabric without the links that have dropped lately either.
    steady: Islands,
}

impl Disabling {
    /// The advice to disable a link, or not to, where it has a switch port to disable.
    pub fn advice(&self, facts: &Facts, port: PortIndex) -> Option<String> {
        let topology = facts.topology();
        let far = topology.far_end(port)?;
        let (near, far) = if topology.node_of(port).is_switch() { (port, far) } else { (far, port) };
        if !topology.node_of(near).is_switch() {
            return None;
        }
        let is_disabled = |&end: &PortIndex| topology[end].physical == PhysicalState::Disabled;
        if let Some(end) = [near, far].into_iter().find(is_disabled) {
            return Some(format!("It is disabled. After the repair: `{}`.", command(facts, end, "enable")));
        }
        if let Some(danger) = danger(facts, far) {
            return Some(format!("Do not disable it: {danger}."));
        }
        let reckoning = self.0.get_or_init(|| Reckoning::new(facts));
        if let Some(why) = reckoning.needed.get(&near) {
            return Some(format!("Do not disable it: {why}."));
        }
        // The end on our side is the one that can be reached, to enable it again.
        let (near, far) = if reckoning.reaches(facts, near) { (near, far) } else { (far, near) };
        let effect = match &reckoning.split {
            Some(split) if topology.node_of(far).is_switch() => split.effect(facts, &reckoning.out, near, far),
            _ => reckoning.effect_on_adapter(facts, far),
        };
        let [disable, enable] = ["disable", "enable"].map(|verb| command(facts, near, verb));
        Some(format!("Disabling it meanwhile lets routing settle, {effect}: `{disable}`. To undo that: `{enable}`."))
    }
}

/// By GUID, since on another subnet the same LID is another switch.
fn command(facts: &Facts, end: PortIndex, verb: &str) -> String {
    let port = &facts.topology()[end];
    format!("ibportstate{} -G {} {} {verb}", facts.snapshot.origin.adapter_flags(), port.guid, port.number)
}

/// Why nobody could enable the link again, whatever becomes of other links. `far` is its adapter's end, if it has one.
fn danger(facts: &Facts, far: PortIndex) -> Option<String> {
    let topology = facts.topology();
    let is_adapter = !topology.node_of(far).is_switch();
    // The planes of one port share its GUID.
    let mut planes = topology.node_of(far).slots().filter(|&plane| topology[plane].guid == topology[far].guid);
    if is_adapter && planes.clone().any(|plane| facts.has_run_sm(plane)) {
        return Some(format!("a subnet manager runs on {}, and would be cut off", facts.port(far)));
    }
    if facts.is_of_own_host || is_adapter && planes.any(|plane| Some(plane) == own_port(facts)) {
        return Some("it is this host's own link, so it could not be enabled again from here".into());
    }
    // ibportstate finds a GUID through the master's SA.
    if facts.snapshot.managers.master.is_none() {
        return Some("no subnet manager answers, so it could not be enabled again".into());
    }
    None
}

fn own_port(facts: &Facts) -> Option<PortIndex> {
    facts.topology().port_index(facts.snapshot.origin.local_port?)
}

/// The switch of each subnet manager, with the manager's name. The master comes first.
fn managers(facts: &Facts) -> Vec<(NodeIndex, String)> {
    let topology = facts.topology();
    let mut found = Vec::new();
    for manager in facts.snapshot.managers.all() {
        let switch = match manager.port().and_then(|id| topology.port_index(id)) {
            Some(port) => topology.switch_of(port),
            None => manager.place.as_ref().and_then(|place| topology.node_index(place.guid)),
        };
        if let Some(switch) = switch {
            found.push((switch, manager.title()));
        }
    }
    // One whose way here is down at the moment is known from before.
    for (&id, _) in facts.evidence.ports.iter().filter(|(_, kept)| kept.has_run_sm) {
        if let Some(port) = topology.port_index(id)
            && let Some(switch) = topology.switch_of(port)
        {
            found.push((switch, facts.port(port)));
        }
    }
    found
}

impl Reckoning {
    fn new(facts: &Facts) -> Self {
        let topology = facts.topology();
        let mut reckoning = Self { out: FxHashSet::default(), needed: FxHashMap::default(), split: None };
        for kind in [FindingKind::Flapping, FindingKind::BadLink] {
            for breach in Breach::all(facts, kind).into_iter().filter(|it| kind.calls_for_disabling(it.severity)) {
                reckoning.out.extend(topology.link_ends(breach.port));
            }
        }
        let joins_switches = |&port: &PortIndex| topology.link_ends(port).all(|end| topology.node_of(end).is_switch());
        if reckoning.out.iter().any(joins_switches) {
            reckoning.split = reckoning.split(facts);
        }
        reckoning
    }

    fn split(&mut self, facts: &Facts) -> Option<Split> {
        let topology = facts.topology();
        let own_switch = own_port(facts).and_then(|port| topology.switch_of(port));
        let managers = managers(facts);
        let without = |out: &FxHashSet<PortIndex>| Islands::new(topology, &|port| !out.contains(&port));
        let mut islands = without(&self.out);
        let mainland = islands.mainland(topology, own_switch)?;
        let is_apart = |islands: &Islands, switch| !islands.are_joined(switch, mainland);
        // All bad links of such an island stay, not just one: advice that was given earlier may be followed too.
        loop {
            let is_stranded =
                |switch| is_apart(&islands, switch) && !links_out_of(facts, &self.out, &islands, switch).is_empty();
            let mut switches = own_switch.into_iter().chain(managers.iter().map(|(switch, _)| *switch));
            let Some(switch) = switches.find(|&switch| is_stranded(switch)) else { break };
            let is_parted = |(other, _): &&(NodeIndex, String)| match own_switch {
                Some(own) if own == switch => !islands.are_joined(*other, own),
                _ => *other == switch,
            };
            let goal = match managers.iter().find(is_parted) {
                Some((_, name)) => format!("the subnet manager on {name}"),
                None => "most of the fabric".into(),
            };
            let links = links_out_of(facts, &self.out, &islands, switch);
            let why = match links.len() {
                1 => format!("it is the only way from here to {goal}"),
                _ => format!("it and other bad links are the only ways from here to {goal}"),
            };
            for port in links {
                self.keep(facts, port, &why);
            }
            islands = without(&self.out);
        }
        let is_beyond_reach = |port: PortIndex| {
            let mut switches =
                topology.link_ends(port).map(|end| topology[end].node).filter(|&it| topology[it].is_switch());
            switches.all(|switch| is_apart(&islands, switch))
        };
        let beyond_reach: Vec<_> = self.out.iter().copied().filter(|&port| is_beyond_reach(port)).collect();
        for &port in &beyond_reach {
            self.keep(facts, port, "with other bad links disabled, it could not be reached to enable it again");
        }
        if !beyond_reach.is_empty() {
            islands = without(&self.out);
        }
        let mut unsteady = self.out.clone();
        for (&id, kept) in &facts.evidence.ports {
            if let Some(port) = topology.port_index(id)
                && kept.series.iter().any(|(signal, _)| signal.is_drop())
            {
                unsteady.insert(port);
            }
        }
        Some(Split { islands, mainland, steady: without(&unsteady) })
    }

    fn keep(&mut self, facts: &Facts, port: PortIndex, why: &str) {
        for end in facts.topology().link_ends(port) {
            self.out.remove(&end);
            self.needed.insert(end, why.to_owned());
        }
    }

    /// Whether the switch of a port can be reached with the bad links disabled.
    fn reaches(&self, facts: &Facts, port: PortIndex) -> bool {
        let switch = facts.topology().switch_of(port);
        self.split.as_ref().zip(switch).is_none_or(|(split, switch)| split.islands.are_joined(switch, split.mainland))
    }

    fn effect_on_adapter(&self, facts: &Facts, port: PortIndex) -> String {
        let topology = facts.topology();
        let Some(host) = facts.snapshot.hosts.host_of(topology[port].node) else {
            return cuts_off(&facts.node_of(port), false);
        };
        let ports = host.adapters.iter().flat_map(|adapter| topology.ports_of(adapter.node));
        let others: Vec<_> = ports.filter(|(index, other)| *index != port && other.peer.is_some()).collect();
        if others.iter().any(|&(other, _)| !self.out.contains(&other) && self.reaches(facts, other)) {
            format!("and {} keeps its other links", host.name)
        } else {
            cuts_off(&host.name, !others.is_empty())
        }
    }
}

/// The bad links from the island of a switch to other switches, each by its end on the island.
fn links_out_of(facts: &Facts, out: &FxHashSet<PortIndex>, islands: &Islands, switch: NodeIndex) -> Vec<PortIndex> {
    let topology = facts.topology();
    let leads_away = |port: PortIndex| {
        let Some(far) = topology.far_end(port).map(|far| topology[far].node) else { return false };
        islands.are_joined(topology[port].node, switch) && topology[far].is_switch() && !islands.are_joined(far, switch)
    };
    out.iter().copied().filter(|&port| leads_away(port)).collect()
}

impl Split {
    /// `near` is on the mainland.
    fn effect(&self, facts: &Facts, out: &FxHashSet<PortIndex>, near: PortIndex, far: PortIndex) -> String {
        let topology = facts.topology();
        let names = |nodes| node_list(topology, &facts.snapshot.hosts, nodes);
        let (ours, theirs) = (topology[near].node, topology[far].node);
        if !self.islands.are_joined(ours, theirs) {
            let mut links = links_out_of(facts, out, &self.islands, theirs).into_iter();
            return cuts_off(
                &names(self.islands.around(theirs)),
                links.any(|port| port != far && topology[port].is_up()),
            );
        }
        if self.steady.are_joined(ours, theirs) {
            return "and cuts off no host".into();
        }
        let smaller = std::cmp::min_by_key(self.steady.around(ours), self.steady.around(theirs), |nodes| nodes.len());
        format!("but leaves {} on links that have dropped too", names(smaller))
    }
}

fn cuts_off(whom: &str, takes_others: bool) -> String {
    let with = if takes_others { " with the other bad links disabled" } else { "" };
    format!("but{with} cuts off {whom}, so drain first")
}
