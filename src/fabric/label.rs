//! What a switch port is called on the front panel, and which ports share a module.
//! A model that is not listed here gets no label: a wrong one sends someone to the wrong cable.

use super::{
    Node, PortIndex, Text, Topology,
    model::{MELLANOX, QUANTUM, QUANTUM_2},
};
use crate::wire::PortNumber;

/// One-chip switches whose cages carry their port numbers, by the model in their description.
const PLAIN_MODELS: [(&str, u8); 5] = [("QM87", 40), ("SB77", 36), ("SB78", 36), ("SX6036", 36), ("SX6018", 18)];

#[derive(Clone, Copy)]
struct Panel {
    cages: u8,
    /// 2 in a twin-port OSFP cage.
    ports_per_cage: u8,
    /// In the split-ready profile each port has two numbers, whether or not it is split.
    numbers_per_port: u8,
}

impl Panel {
    fn of(node: &Node) -> Option<Self> {
        if !node.is_switch() || node.vendor_id != MELLANOX {
            return None;
        }
        // `MF0;leaf7:MQM8700/U1` names its model; an unmanaged switch does not.
        let model = node.description.split_once(';').and_then(|(_, rest)| rest.rsplit_once(':'));
        let model = model.map(|(_, model)| model.trim_start_matches('M'));
        let plain = PLAIN_MODELS.iter().find(|(name, _)| model.is_some_and(|model| model.starts_with(name)));
        // The odd port at the end leads to the SHARP node.
        let (cages, ports_per_cage, numbers_per_port) = match (node.device_id, node.port_count & !1) {
            (QUANTUM_2, 64) => (32, 2, 1),
            (QUANTUM_2, 128) => (32, 2, 2),
            // A chip in a director is wired to its cages in another order, and is always managed.
            (QUANTUM, 80) if model.is_none() || plain.is_some() => (40, 1, 2),
            (_, ports) => (plain.filter(|&&(_, cages)| cages == ports)?.1, 1, 1),
        };
        Some(Self { cages, ports_per_cage, numbers_per_port })
    }

    fn numbers_per_cage(self) -> u8 {
        self.ports_per_cage * self.numbers_per_port
    }

    /// The cage and the place within it, both from 0.
    fn locate(self, port: PortNumber) -> Option<(u8, u8)> {
        let slot = port.0.checked_sub(1)?;
        let cage = slot / self.numbers_per_cage();
        (cage < self.cages).then_some((cage, slot % self.numbers_per_cage()))
    }

    /// By a label that lacks the chip's `1/`. A split port's first half needs no `/1`.
    fn port_at(self, from_cage: &str) -> Option<PortNumber> {
        let mut parts = from_cage.split('/');
        let index = |part: &str, count: u8| part.parse::<u8>().ok()?.checked_sub(1).filter(|&index| index < count);
        let cage = index(parts.next()?, self.cages)?;
        let port = if self.ports_per_cage > 1 { index(parts.next()?, self.ports_per_cage)? } else { 0 };
        let half =
            if self.numbers_per_port > 1 { index(parts.next().unwrap_or("1"), self.numbers_per_port)? } else { 0 };
        let number = cage * self.numbers_per_cage() + port * self.numbers_per_port + half + 1;
        parts.next().is_none().then_some(PortNumber(number))
    }

    fn label(self, port: PortNumber, known_split: bool) -> Option<Text> {
        let (cage, place) = self.locate(port)?;
        let mut label = format!("1/{}", cage + 1);
        if self.ports_per_cage > 1 {
            label += &format!("/{}", place / self.numbers_per_port + 1);
        }
        let half = place % self.numbers_per_port;
        if half > 0 || known_split {
            label += &format!("/{}", half + 1);
        }
        Some(label.into())
    }
}

/// `1/2/1` for port 3 of a Quantum-2: ASIC, cage, port. The first half of a split port ends in `/1` only once the other
/// half has been seen up, since nothing else shows the split.
pub fn of_port(topology: &Topology, port: PortIndex) -> Option<Text> {
    let node = topology.node_of(port);
    let number = topology[port].number;
    let panel = Panel::of(node)?;
    let other_half = node.port(PortNumber(number.0.saturating_add(1))).map(|index| &topology[index]);
    let split = panel.numbers_per_port > 1 && other_half.is_some_and(|half| half.is_up() || half.last_peer().is_some());
    panel.label(number, split)
}

pub fn is_known(node: &Node) -> bool {
    Panel::of(node).is_some()
}

/// The port that has this label. The chip's `1/` may be left out, where that does not spell another whole label.
pub fn port_with_label(node: &Node, label: &str) -> Option<PortNumber> {
    let panel = Panel::of(node)?;
    label.strip_prefix("1/").and_then(|from_cage| panel.port_at(from_cage)).or_else(|| panel.port_at(label))
}

/// Whether this is a split-ready switch and the label can only be one that begins with the chip: `1/7`, but not `1/2`.
pub fn is_whole_port_after_chip(node: &Node, label: &str) -> bool {
    Panel::of(node).zip(label.strip_prefix("1/")).is_some_and(|(panel, from_cage)| {
        panel.numbers_per_port > 1 && panel.port_at(from_cage).is_some() && panel.port_at(label).is_none()
    })
}

/// What `mlxlink -p` takes for this port. It counts by the chip's cages, also in a director, and it names the first
/// half of a split port as the whole port. `None` for later chips, whose numbering is not known.
pub fn mlxlink_port(node: &Node, port: PortNumber) -> Option<String> {
    let (ports_per_cage, numbers_per_port) = match (node.device_id, node.port_count & !1) {
        _ if !node.is_switch() => (1, 1),
        (QUANTUM, 80) => (1, 2),
        (QUANTUM_2, 64) => (2, 1),
        (QUANTUM_2, 128) => (2, 2),
        (QUANTUM_2.., _) if node.vendor_id == MELLANOX => return None,
        _ => (1, 1),
    };
    let cages = node.port_count / (ports_per_cage * numbers_per_port);
    let label = Panel { cages, ports_per_cage, numbers_per_port }.label(port, false)?;
    Some(label.strip_prefix("1/")?.to_owned())
}

/// The switch's other ports, up or down, that go dark when this port's module is pulled.
pub fn module_mates(topology: &Topology, port: PortIndex) -> Vec<PortIndex> {
    let node = topology.node_of(port);
    let number = topology[port].number;
    let Some(panel) = Panel::of(node) else { return Vec::new() };
    let Some((_, place)) = panel.locate(number) else { return Vec::new() };
    let in_cage = (0..panel.numbers_per_cage()).filter_map(|other| node.port(PortNumber(number.0 - place + other)));
    in_cage.filter(|&mate| mate != port).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fabric::hosts::fixture::add,
        wire::{PortState, link::NodeKind},
    };

    /// The label of one port and the numbers of its mates, with the port `up` trained.
    fn describe(description: &str, device_id: u16, ports: u8, port: u8, up: u8) -> (Option<String>, Vec<u8>) {
        let mut topology = Topology::default();
        let switch = add(&mut topology, description, NodeKind::Switch, ports);
        topology[switch].device_id = device_id;
        let [port, up] = [port, up].map(|number| topology[switch].port(PortNumber(number)).unwrap());
        topology[up].state = PortState::Active;
        let mates = module_mates(&topology, port).iter().map(|&mate| topology[mate].number.0).collect();
        (of_port(&topology, port).map(|label| label.to_string()), mates)
    }

    #[test]
    fn known_models_have_labels_and_mates() {
        let known = |label: &str, mates: &[u8]| (Some(label.to_owned()), mates.to_vec());
        assert_eq!(describe("leaf", QUANTUM_2, 65, 3, 4), known("1/2/1", &[4]));
        assert_eq!(describe("leaf", QUANTUM_2, 64, 64, 1), known("1/32/2", &[63]));
        assert_eq!(describe("leaf", QUANTUM_2, 129, 7, 7), known("1/2/2", &[5, 6, 8]));
        assert_eq!(describe("leaf", QUANTUM_2, 129, 7, 8), known("1/2/2/1", &[5, 6, 8]));
        assert_eq!(describe("leaf", QUANTUM, 81, 26, 26), known("1/13/2", &[25]));
        assert_eq!(describe("MF0;leaf:MQM8700/U1", QUANTUM, 41, 7, 8), known("1/7", &[]));
    }

    #[test]
    fn mlxlink_counts_by_cage_and_refuses_a_first_half() {
        for (description, device_id, ports, port, expected) in [
            ("leaf", QUANTUM, 41, 7, Some("7")),
            ("leaf", QUANTUM, 81, 25, Some("13")),
            ("MF0;core:MCS8500/L01/U1", QUANTUM, 81, 26, Some("13/2")),
            ("leaf", QUANTUM_2, 65, 3, Some("2/1")),
            ("leaf", QUANTUM_2, 129, 7, Some("2/2")),
            ("leaf", QUANTUM_2, 129, 8, Some("2/2/2")),
            ("leaf", QUANTUM_2, 65, 65, None),
            ("leaf", 0xd2f4, 145, 3, None),
        ] {
            let mut topology = Topology::default();
            let switch = add(&mut topology, description, NodeKind::Switch, ports);
            topology[switch].device_id = device_id;
            assert_eq!(mlxlink_port(&topology[switch], PortNumber(port)).as_deref(), expected, "{ports} {port}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for (description, device_id, ports, port) in [
            ("leaf", QUANTUM_2, 65, 65),
            ("leaf", QUANTUM_2, 65, 0),
            ("leaf", QUANTUM_2, 36, 3),
            ("leaf", 0xd2f4, 145, 3),
            ("MF0;core:MCS8500/L01/U1", QUANTUM, 41, 3),
            ("MF0;core:MCS8500/L01/U1", QUANTUM, 81, 3),
        ] {
            assert_eq!(describe(description, device_id, ports, port, 1), (None, vec![]), "{description} {ports}");
        }
    }
}
