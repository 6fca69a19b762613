//! From two names to the pairs of ports between which routes are traced.

use crate::{
    fabric::{
        LookupError, NameIndex, NodeIndex, Observation, PortId, PortIndex, Text,
        location::{self, node_name},
    },
    health::Snapshot,
    wire::{Lid, PortNumber},
};

/// Of a line that names both ends. Each way to cut it costs a search of the fabric's names.
const MOST_WORDS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rails {
    /// What to call the two ends.
    pub names: [Text; 2],
    pub pairs: Vec<[PortId; 2]>,
    /// Ports of one host that have no namesake on the other.
    pub unpaired: Vec<PortId>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RailsError {
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error("both ends are {0}; give two hosts, or two adapters")]
    SameEnd(Text),
}

/// A host, an adapter, one of its ports, or a switch.
struct Side {
    name: Text,
    ports: Vec<PortIndex>,
    is_host: bool,
}

impl Rails {
    /// Adapters of one name are one rail. Where no names match, they are paired in order.
    pub fn find(snapshot: &Snapshot, from: &str, to: &str) -> Result<Self, RailsError> {
        let topology = &snapshot.topology;
        let near = Side::find(snapshot, from)?;
        let far = Side::find(snapshot, to)?;
        if near.ports == far.ports {
            return Err(RailsError::SameEnd(near.name));
        }
        let rail = |port: PortIndex| Some((snapshot.hosts.adapter_name(topology[port].node)?, topology[port].number));
        let with_namesake = |&port: &PortIndex| {
            let is_namesake = |&&other: &&PortIndex| other != port && rail(port).is_some() && rail(other) == rail(port);
            Some([port, *far.ports.iter().find(is_namesake)?])
        };
        let mut pairs: Vec<_> = near.ports.iter().filter_map(with_namesake).collect();
        let mut unpaired = Vec::new();
        if pairs.is_empty() {
            let in_order = near.ports.iter().cycle().zip(far.ports.iter().cycle());
            let in_order = in_order.take(near.ports.len().max(far.ports.len()));
            pairs.extend(in_order.filter(|(one, other)| one != other).map(|(&one, &other)| [one, other]));
        } else if near.is_host && far.is_host {
            let all = near.ports.iter().chain(&far.ports);
            unpaired.extend(all.filter(|port| !pairs.as_flattened().contains(port)).map(|&port| topology.id(port)));
        }
        let pairs = pairs.into_iter().map(|pair| pair.map(|port| topology.id(port))).collect();
        Ok(Self { names: [near.name, far.name], pairs, unpaired })
    }

    /// From one line that names both ends, each of which may have a space in it. `None` if it names just one.
    pub fn find_in(snapshot: &Snapshot, line: &str) -> Option<Result<Self, RailsError>> {
        let words: Vec<_> = line.split([' ', ',']).filter(|word| !word.is_empty()).take(MOST_WORDS).collect();
        let halves = (1..words.len()).map(|cut| (words[..cut].join(" "), words[cut..].join(" ")));
        let found = halves.map(|(from, to)| (Side::find(snapshot, &from).is_ok(), Self::find(snapshot, &from, &to)));
        // Of the ways to cut it, the one that works, or else the longest first name that does.
        let (_, best) = found.max_by_key(|(knows_first, rails)| (rails.is_ok(), *knows_first))?;
        let is_one_end = best.is_err() && Side::find(snapshot, line).is_ok();
        (!is_one_end).then_some(best)
    }
}

impl Side {
    fn find(snapshot: &Snapshot, given: &str) -> Result<Self, LookupError> {
        let Observation { topology, hosts, .. } = &snapshot.observed;
        let given = given.trim();
        let mut nodes = topology.find_nodes(given);
        if nodes.is_empty() {
            nodes = NameIndex::new(topology, hosts.rule()).nodes(given).to_vec();
        }
        topology.drop_replaced(&mut nodes);
        let host_name = |node: NodeIndex| hosts.host_of(node).map(|host| &host.name);
        let Some(&first) = nodes.first() else {
            let port = location::find_port(topology, given).or(Err(LookupError::NoNode(given.into())))?;
            return Ok(Self::of_node(snapshot, topology[port].node, Some(port)));
        };
        match hosts.host_of(first) {
            Some(host) if nodes.len() > 1 && nodes.iter().all(|&node| host_name(node) == Some(&host.name)) => {
                let adapters = host.adapters.iter().filter(|adapter| nodes.contains(&adapter.node));
                let ports = adapters.flat_map(|adapter| topology.ports_of(adapter.node)).map(|(port, _)| port);
                Ok(Self { name: host.name.clone(), ports: ports.collect(), is_host: true })
            }
            _ if nodes.len() > 1 => Err(topology.find_node(given).err().unwrap_or(LookupError::NoNode(given.into()))),
            host => {
                let by_lid = given.parse().ok().and_then(|lid| topology.port_with_lid(Lid(lid)));
                let addressed = by_lid.or_else(|| topology.port_with_gid(given));
                let side = Self::of_node(snapshot, first, addressed.filter(|&port| topology[port].node == first));
                Ok(Self { is_host: host.is_some_and(|host| host.name.eq_ignore_ascii_case(given)), ..side })
            }
        }
    }

    fn of_node(snapshot: &Snapshot, node: NodeIndex, only: Option<PortIndex>) -> Self {
        let topology = &snapshot.topology;
        let ports = match topology[node].port(PortNumber::MANAGEMENT).or(only) {
            Some(port) => vec![port],
            None => topology.ports_of(node).map(|(port, _)| port).collect(),
        };
        Self { name: node_name(topology, node), ports, is_host: false }
    }
}
