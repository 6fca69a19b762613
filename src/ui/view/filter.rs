//! A pane's filter, worked out once for each node.

use rustc_hash::FxHashSet;

use super::catalog::Catalog;
use crate::{
    fabric::{
        End, Event, Location, Node, NodeIndex, PortId, PortIndex, Subject, Topology, hostlist::Hostlist, location,
        scope::ScopeCache,
    },
    health::{Finding, Snapshot},
    wire::{Lid, PortNumber},
};

#[derive(Default)]
pub struct Filter {
    typed: String,
    /// In lower case.
    needle: String,
    revision: u64,
    nodes: Vec<bool>,
    /// The PORT of `NAME/PORT`.
    number: Option<PortNumber>,
    /// The ends of the cables whose whole label was typed, or else of those whose label holds it.
    cables: FxHashSet<PortIndex>,
    /// The port that was typed, if it is just one.
    pub picked: Option<PortId>,
}

impl Filter {
    pub(super) fn new(typed: &str, snapshot: &Snapshot, catalog: &Catalog) -> Self {
        let topology = &snapshot.topology;
        let needle = typed.trim().to_lowercase();
        let mut filter = Self { typed: typed.to_owned(), needle, revision: topology.revision(), ..Self::default() };
        if filter.is_empty() {
            return filter;
        }
        if let Some(port) = typed_port(typed, topology) {
            filter.nodes = topology.nodes().map(|(node, _)| node == topology[port].node).collect();
            filter.number = Some(topology[port].number);
            filter.picked = Some(topology.id(port));
        } else if let Some((nodes, number)) = same_port_of_several(&filter.needle, topology, catalog) {
            let mut named = topology.nodes().filter(|(index, node)| nodes[index.get()] && node.port(number).is_some());
            if let (Some((_, only)), None) = (named.next(), named.next()) {
                filter.picked = Some(PortId { guid: only.guid, port: number });
            }
            drop(named);
            filter.nodes = nodes;
            filter.number = Some(number);
        } else if let Some(nodes) = listed_nodes(typed, snapshot) {
            filter.nodes = nodes;
        } else {
            filter.nodes = matching_nodes(&filter.needle, topology, catalog);
            filter.add_racks_and_cables(topology);
        }
        filter
    }

    /// What the cabling plan adds: `b09`, `rack b09`, `u38`, or a cable's label.
    fn add_racks_and_cables(&mut self, topology: &Topology) {
        let rack = self.needle.trim_start_matches("rack ");
        for (index, node) in topology.nodes() {
            let position = topology.placement.position(node.guid);
            let is_in_rack = position.rack.is_some_and(|name| name.to_lowercase().contains(rack));
            let is_at_unit = position.unit.is_some_and(|unit| self.needle.strip_prefix('u') == Some(unit.as_str()));
            self.nodes[index.get()] |= is_in_rack || is_at_unit;
        }
        let labels = topology.placement.cable_labels().map(|(port, label)| (port, label.to_lowercase()));
        let mut found: Vec<_> = labels.filter(|(_, label)| label.contains(&self.needle)).collect();
        if found.iter().any(|(_, label)| *label == self.needle) {
            found.retain(|(_, label)| *label == self.needle);
        }
        self.cables = found.into_iter().filter_map(|(port, _)| topology.port_index(port)).collect();
    }

    pub(super) fn fits(&self, typed: &str, topology: &Topology) -> bool {
        self.typed == typed && self.revision == topology.revision()
    }

    pub fn is_empty(&self) -> bool {
        self.needle.is_empty()
    }

    /// Whether it is `NAME/PORT` or one cable's label, and so lists ports that would otherwise be left out.
    pub fn names_ports(&self) -> bool {
        self.number.is_some() || (1..=2).contains(&self.cables.len()) && !self.nodes.contains(&true)
    }

    pub fn admits_node(&self, node: NodeIndex) -> bool {
        self.is_empty() || self.nodes[node.get()]
    }

    /// A name finds both ends of its links; `NAME/PORT` finds that end alone.
    pub fn admits_port(&self, topology: &Topology, index: PortIndex) -> bool {
        if self.is_empty() || self.cables.contains(&index) {
            return true;
        }
        let port = &topology[index];
        match self.number {
            Some(number) => port.number == number && self.admits_node(port.node),
            None => {
                self.admits_node(port.node)
                    || port.last_peer().is_some_and(|peer| self.admits_node(topology[peer].node))
            }
        }
    }

    fn admits_end(&self, topology: &Topology, end: End) -> bool {
        if end.port_id().and_then(|id| topology.port_index(id)).is_some_and(|port| self.cables.contains(&port)) {
            return true;
        }
        self.number.is_none_or(|number| end.port == Some(number))
            && topology.node_index(end.guid).is_some_and(|node| self.admits_node(node))
    }

    fn admits_words(&self, words: &[&str]) -> bool {
        self.is_empty() || !self.names_ports() && words.iter().any(|text| text.to_lowercase().contains(&self.needle))
    }

    pub fn admits_finding(&self, topology: &Topology, finding: &Finding) -> bool {
        self.admits_words(&[finding.kind.name(), &finding.text])
            || finding.ends.iter().any(|&end| self.admits_end(topology, end))
    }

    pub fn admits_event(&self, topology: &Topology, event: &Event) -> bool {
        let subject = event.subject.as_ref().map(|&Subject { guid, port, .. }| End { guid, port });
        self.admits_words(&[event.kind.name(), &event.text])
            || subject.into_iter().chain(event.peer().map(End::from)).any(|end| self.admits_end(topology, end))
    }
}

/// A port as commands take it. A host's name or a LID alone is no port here: it finds both ends of its links.
fn typed_port(typed: &str, topology: &Topology) -> Option<PortIndex> {
    if !typed.contains(['/', ' ', ':']) {
        return None;
    }
    let port = location::find_port(topology, typed).ok()?;
    let is_host_and_adapter = typed.contains(' ') && Location::of(topology, port).node.eq_ignore_ascii_case(typed);
    let is_node_alone = topology.find_node(typed).is_ok();
    if is_host_and_adapter || typed.contains(':') || !is_node_alone { Some(port) } else { None }
}

/// `NAME/PORT` with a part of a name: `leaf/33` is that port of every leaf.
fn same_port_of_several(needle: &str, topology: &Topology, catalog: &Catalog) -> Option<(Vec<bool>, PortNumber)> {
    let (name, number) = needle.rsplit_once('/')?;
    let number = PortNumber(number.trim().parse().ok()?);
    let nodes = matching_nodes(name.trim(), topology, catalog);
    let has_port = topology.nodes().any(|(index, node)| nodes[index.get()] && node.port(number).is_some());
    has_port.then_some((nodes, number))
}

/// The nodes that a hostlist names, as `--nodes` would read it.
fn listed_nodes(typed: &str, snapshot: &Snapshot) -> Option<Vec<bool>> {
    if !typed.contains(['[', ',']) {
        return None;
    }
    let hostlist: Hostlist = typed.parse().ok()?;
    let scope = ScopeCache::new(hostlist, snapshot.hosts.rule().clone()).get(&snapshot.topology);
    Some(snapshot.topology.nodes().map(|(node, _)| scope.names_node(node)).collect())
}

/// By any part of a name, by a whole LID, or by enough of a node or port GUID not to be chance.
fn matching_nodes(needle: &str, topology: &Topology, catalog: &Catalog) -> Vec<bool> {
    let hex = needle.strip_prefix("0x");
    let part = GuidPart::parse(hex.unwrap_or(needle));
    let lid = match hex {
        Some(hex) => u16::from_str_radix(hex, 16).ok().map(Lid),
        None => needle.trim_start_matches("lid").trim().parse().ok().map(Lid),
    };
    let holds_part = |guid: u64| part.is_some_and(|part| part.is_in(guid));
    let has_address = |node: &Node| {
        // A switch's ports all carry the addresses of its port 0.
        let mut ports = node.slots().take(if node.is_switch() { 1 } else { usize::MAX }).map(|port| &topology[port]);
        holds_part(node.guid.0)
            || ports.any(|port| Some(port.lid) == lid && port.lid.is_unicast() || holds_part(port.guid.0))
    };
    let may_be_address = part.is_some() || lid.is_some();
    let matches = |((_, node), searchable): ((NodeIndex, &Node), &String)| {
        searchable.contains(needle) || may_be_address && has_address(node)
    };
    topology.nodes().zip(catalog.searchable()).map(matches).collect()
}

/// From 6 to 16 hexadecimal digits.
#[derive(Clone, Copy)]
struct GuidPart {
    value: u64,
    bits: u32,
}

impl GuidPart {
    fn parse(digits: &str) -> Option<Self> {
        let value = u64::from_str_radix(digits, 16).ok()?;
        (6..=16).contains(&digits.len()).then_some(Self { value, bits: digits.len() as u32 * 4 })
    }

    fn is_in(self, guid: u64) -> bool {
        let unused = 64 - self.bits;
        (0..=unused).step_by(4).any(|shift| guid << shift >> unused == self.value)
    }
}
