//! Finds the port that a plan means by a node and a port.

use rustc_hash::FxHashSet;

use super::port_name::PortName;
use crate::{
    fabric::{
        NameIndex, NodeIndex, PortIndex, Text, Topology,
        hosts::{Hosts, without_domain},
        label,
        location::node_name,
        plan::{Plan, PlannedEnd},
    },
    wire::{Guid, PortNumber},
};

/// More nodes than the largest director has chips: such a name is some default.
const MOST_OF_ONE_NAME: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Port(PortIndex),
    /// The fabric has nothing by that name.
    Absent(Box<Absent>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Absent {
    /// The switch, the director's blade or the host.
    pub device: Text,
    /// The whole end, in our notation.
    pub name: Text,
    pub is_host: bool,
    /// The host's adapters that are there. If there is none, the whole device is absent.
    pub siblings: Vec<NodeIndex>,
}

impl Target {
    pub fn port(&self) -> Option<PortIndex> {
        match self {
            Self::Port(port) => Some(*port),
            Self::Absent(_) => None,
        }
    }

    pub fn absent(&self) -> Option<&Absent> {
        match self {
            Self::Port(_) => None,
            Self::Absent(absent) => Some(absent),
        }
    }

    pub fn is_host(&self, topology: &Topology) -> bool {
        match self {
            Self::Port(port) => !topology.node_of(*port).is_switch(),
            Self::Absent(absent) => absent.is_host,
        }
    }

    fn not_found(node: &str, port: &PortName, siblings: &[NodeIndex]) -> Self {
        let (device, rest) = match port {
            PortName::Blank => (node.to_owned(), String::new()),
            PortName::Number(number) => (node.to_owned(), format!("/{number}")),
            PortName::Panel(label) => (node.to_owned(), format!(" {label}")),
            PortName::Chip { blade, chip, port } => (format!("{node}:L{blade:02}"), format!("/U{chip}/{port}")),
            PortName::Adapter { name, port: None | Some(1) } => (node.to_owned(), format!(" {name}")),
            PortName::Adapter { name, port: Some(port) } => (node.to_owned(), format!(" {name}/{port}")),
        };
        Self::Absent(Box::new(Absent {
            name: format!("{device}{rest}").into(),
            device: device.into(),
            is_host: matches!(port, PortName::Blank | PortName::Adapter { .. }),
            siblings: siblings.to_vec(),
        }))
    }
}

pub struct Resolver<'a> {
    topology: &'a Topology,
    hosts: &'a Hosts,
    names: NameIndex,
    /// The split-ready switches whose whole ports the plan writes with the chip first, as MLNX-OS does.
    chip_first: FxHashSet<NodeIndex>,
}

impl<'a> Resolver<'a> {
    pub fn new(topology: &'a Topology, hosts: &'a Hosts) -> Self {
        Self { topology, hosts, names: NameIndex::new(topology, hosts.rule()), chip_first: FxHashSet::default() }
    }

    /// On a split-ready switch `1/2` is the second half of cage 1, unless the plan also has `1/7` there.
    pub(super) fn learn_notation(&mut self, plan: &Plan) {
        for end in plan.cables.iter().flat_map(|cable| &cable.ends).filter(|end| end.port.contains("1/")) {
            if let PortName::Panel(label) = PortName::parse(&end.node, &end.port)
                && let [switch] = self.nodes(&end.node)[..]
                && label::is_whole_port_after_chip(&self.topology[switch], &label)
            {
                self.chip_first.insert(switch);
            }
        }
    }

    /// As [`Self::resolve`]. In the Cable Validation Tool's sheets, a host's 1 is `mlx5_0` and its 2 is `mlx5_1`.
    pub(super) fn resolve_end(&self, end: &PlannedEnd) -> Result<Target, String> {
        if end.counts_adapters
            && let PortName::Number(number @ 1..) = PortName::parse(&end.node, &end.port)
            && let adapters = self.nodes(&end.node)
            && adapters.first().is_some_and(|&node| !self.topology[node].is_switch())
        {
            // Hosts without rdma-ndd describe their adapters so.
            let counted = format!("HCA-{number}");
            let is_counted = adapters.iter().any(|&adapter| self.is_called(adapter, &counted));
            let adapter = if is_counted { counted } else { format!("mlx5_{}", number - 1) };
            return self.resolve(&end.node, &format!("{adapter}/1"));
        }
        self.resolve(&end.node, &end.port)
    }

    /// An error says why this can be no port of the fabric, or which ports it could be.
    pub fn resolve(&self, node: &str, port: &str) -> Result<Target, String> {
        let port_name = PortName::parse(node, port);
        let nodes = self.nodes(node);
        if nodes.len() > MOST_OF_ONE_NAME {
            return Err(ambiguous(node));
        }
        let Some(&first) = nodes.first() else { return self.resolve_unknown(node, &port_name) };
        if let PortName::Number(number) = port_name
            && let Some(port) = self.port_of_chips(&nodes, number)
        {
            return Ok(Target::Port(self.topology.cable_end(port)));
        }
        let (switches, adapters): (Vec<_>, Vec<_>) = nodes.iter().partition(|&&it| self.topology[it].is_switch());
        match port_name {
            PortName::Adapter { ref name, port } if !adapters.is_empty() => {
                let mut named = adapters.clone();
                named.retain(|&adapter| self.is_called(adapter, name));
                if named.is_empty() && nodes.len() == 1 && (guid_in(node).is_some() || !self.has_own_name(first)) {
                    named.push(first);
                }
                match self.only(&named, &format!("{node} {name}"))? {
                    Some(adapter) => self.numbered_port(adapter, port),
                    None => Ok(Target::not_found(node, &port_name, &adapters)),
                }
            }
            PortName::Chip { blade, chip, port } if !switches.is_empty() => {
                let slot = format!("/L{blade:02}/U{chip}");
                let mut chips = switches;
                chips.retain(|&it| self.topology[it].description.trim().ends_with(&slot));
                match self.only(&chips, node)? {
                    Some(chip) => self.numbered_port(chip, Some(port)),
                    None => Ok(Target::not_found(node, &port_name, &[])),
                }
            }
            PortName::Panel(label) if !switches.is_empty() => {
                self.labelled_port(self.only(&switches, node)?.unwrap_or(first), &label)
            }
            PortName::Number(number) => self.numbered_port(self.only(&nodes, node)?.unwrap_or(first), Some(number)),
            PortName::Blank => self.numbered_port(self.only(&nodes, node)?.unwrap_or(first), None),
            _ => Err(format!("{node} has no port \"{port}\"")),
        }
    }

    /// If these nodes are several chips of one switch: the port of that number, on a chip where it has a link.
    fn port_of_chips(&self, nodes: &[NodeIndex], number: u32) -> Option<PortIndex> {
        let chips = self.topology.chips(*nodes.first()?);
        if nodes.len() < 2 || number == 0 || !nodes.iter().all(|node| chips.contains(node)) {
            return None;
        }
        let number = PortNumber(number.try_into().ok()?);
        let ports = chips.iter().filter_map(|&chip| self.topology[chip].port(number));
        ports.min_by_key(|&port| self.topology[port].peer.is_none())
    }

    /// `gpu01 mlx5_0` with port 1 is an adapter of `gpu01`, which may be there without it.
    fn resolve_unknown(&self, node: &str, port: &PortName) -> Result<Target, String> {
        let is_adapter = |name: &str| name.starts_with(char::is_alphabetic) && !name.contains(' ');
        match (node.split_once(' ').map(|(host, adapter)| (host, adapter.trim())), port) {
            (Some((host, adapter)), PortName::Blank) if is_adapter(adapter) => self.resolve(host, adapter),
            (Some((host, adapter)), PortName::Number(number @ (1 | 2)))
                if is_adapter(adapter) && self.is_host(host, adapter) =>
            {
                self.resolve(host, &format!("{adapter}/{number}"))
            }
            _ => Ok(Target::not_found(node, port, &[])),
        }
    }

    /// Tells `gpu01 mlx5_0` from a switch that is called `rack1 leaf2`.
    fn is_host(&self, host: &str, adapter: &str) -> bool {
        let adapter = adapter.to_ascii_lowercase();
        ["mlx", "hca", "ib", "hfi"].iter().any(|start| adapter.starts_with(start))
            || self.nodes(host).iter().any(|&node| self.hosts.host_of(node).is_some())
    }

    fn nodes(&self, name: &str) -> Vec<NodeIndex> {
        let topology = self.topology;
        if let Some(guid) = guid_in(name)
            && let Some(node) =
                topology.node_index(guid).or_else(|| Some(topology[topology.port_with_guid(guid)?].node))
        {
            return vec![node];
        }
        let named = self.names.nodes(name);
        let name = &without_domain(name);
        let named = named.iter().copied().take(MOST_OF_ONE_NAME + 1);
        // A switch that is called `leaf1 spare` answers to `leaf1` too, and is not what a plan means by that.
        named.filter(|&node| !topology[node].is_switch() || !is_first_word_only(&topology[node].name, name)).collect()
    }

    fn is_called(&self, adapter: NodeIndex, name: &str) -> bool {
        let node = &self.topology[adapter];
        let own_name = self.hosts.adapter_name(adapter).map(Text::as_str);
        let whole = [node.name.trim(), node.description.trim()];
        let last_words = whole.into_iter().filter_map(|whole| whole.rsplit(' ').next());
        own_name.into_iter().chain(whole).chain(last_words).any(|known| known.eq_ignore_ascii_case(name))
    }

    /// False for an adapter that is described by its host's name alone, or not at all.
    fn has_own_name(&self, adapter: NodeIndex) -> bool {
        self.hosts.adapter_name(adapter).is_some_and(|name| !name.starts_with("0x"))
    }

    /// A node that is there wins over the lost one that it replaces.
    fn only(&self, nodes: &[NodeIndex], name: &str) -> Result<Option<NodeIndex>, String> {
        let mut present = nodes.iter().copied().filter(|&node| self.topology[node].lost.is_none());
        match (present.next(), present.next()) {
            (Some(_), Some(_)) => Err(ambiguous(name)),
            (only, _) => Ok(only.or(nodes.last().copied())),
        }
    }

    fn numbered_port(&self, index: NodeIndex, number: Option<u32>) -> Result<Target, String> {
        let node = &self.topology[index];
        let name = || node_name(self.topology, index);
        let Some(number) = number else {
            let mut ports: Vec<_> =
                self.topology.ports_of(index).map(|(port, _)| self.topology.cable_end(port)).collect();
            ports.dedup();
            return match ports[..] {
                [only] => Ok(Target::Port(only)),
                _ => Err(format!("it does not say which port of {}", name())),
            };
        };
        let port = u8::try_from(number).ok().map(PortNumber).filter(|&port| port != PortNumber::MANAGEMENT);
        port.and_then(|port| node.port(port))
            .map(|port| Target::Port(self.topology.cable_end(port)))
            .ok_or_else(|| format!("{} has no port {number}", name()))
    }

    fn labelled_port(&self, index: NodeIndex, label: &str) -> Result<Target, String> {
        let node = &self.topology[index];
        let name = || node_name(self.topology, index);
        if !label::is_known(node) {
            return Err(format!("the front panel of {} is not known, so give {label} as a port number", name()));
        }
        let as_written = label::port_with_label(node, label);
        let from_cage = label::port_with_label(node, &format!("1/{label}"));
        let number = if self.chip_first.contains(&index) { as_written } else { from_cage.or(as_written) };
        let port = number.and_then(|number| node.port(number));
        port.map(Target::Port).ok_or_else(|| format!("{} has no port {label}", name()))
    }
}

fn ambiguous(name: &str) -> String {
    format!("\"{name}\" fits several nodes, so add the adapter or the blade, or give a GUID")
}

fn is_first_word_only(whole: &str, given: &str) -> bool {
    whole.trim().split_once(' ').is_some_and(|(first, _)| first.eq_ignore_ascii_case(given))
}

/// `0x2c90300100000`, `0002c90300100000` or `0002:c903:0010:0000`. A short number is never taken for a LID: LIDs move.
fn guid_in(name: &str) -> Option<Guid> {
    if name.starts_with("0x") || name.starts_with("0X") {
        return name.parse().ok();
    }
    let is_hex = name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':');
    let digits = if is_hex { name.replace(':', "") } else { return None };
    if digits.len() == 16 { digits.parse().ok() } else { None }
}
