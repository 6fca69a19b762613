//! Builds a topology file for ibsim.

use std::fmt::Write;

/// Nodes and cables, by name. LIDs count from 1 in the order in which nodes are added, and OpenSM keeps them.
#[derive(Clone, Default)]
pub struct Wiring {
    nodes: Vec<Node>,
    vendor_id: u32,
}

#[derive(Clone)]
struct Node {
    name: String,
    is_switch: bool,
    port_count: u8,
    cables: Vec<Cable>,
}

#[derive(Clone)]
struct Cable {
    port: u8,
    peer: String,
    peer_port: u8,
    rate: String,
}

impl Wiring {
    /// `spine0`, with `leaf0` and `leaf1` by their port 7 on its ports 1 and 2. `node0` to `node2` are on ports 1 to 3
    /// of `leaf0`, and `node3` to `node5` on those of `leaf1`. Each switch has 8 ports.
    pub fn small() -> Self {
        let switches = Self::default().switch("spine0", 8).switch("leaf0", 8).switch("leaf1", 8);
        let cabled = switches.cable(("leaf0", 7), ("spine0", 1), "4xHDR").cable(("leaf1", 7), ("spine0", 2), "4xHDR");
        (0..6).fold(cabled, |wiring, n| wiring.host(&format!("node{n}"), (&format!("leaf{}", n / 3), n % 3 + 1)))
    }

    /// Only then does fabrictop send them vendor MADs, of which one to OpenSM's host would end OpenSM.
    pub fn made_by_nvidia(self) -> Self {
        Self { vendor_id: 0x2c9, ..self }
    }

    pub fn switch(self, name: &str, port_count: u8) -> Self {
        self.node(name, true, port_count)
    }

    /// An adapter described as `NAME mlx5_0`, not yet cabled. Only its port 1 has a known LID.
    pub fn adapter(self, name: &str, port_count: u8) -> Self {
        self.node(name, false, port_count)
    }

    /// A one-port adapter on a switch's port.
    pub fn host(self, name: &str, on: (&str, u8)) -> Self {
        self.adapter(name, 1).cable((name, 1), on, "4xHDR")
    }

    /// `rate` is written as ibnetdiscover does: `4xHDR`, `1xQDR`.
    pub fn cable(mut self, one: (&str, u8), other: (&str, u8), rate: &str) -> Self {
        for ((name, port), (peer, peer_port)) in [(one, other), (other, one)] {
            let index = self.index(name);
            self.nodes[index].cables.push(Cable { port, peer: peer.to_owned(), peer_port, rate: rate.to_owned() });
        }
        self
    }

    pub fn guid(&self, name: &str) -> u64 {
        0x0002_c903_0010_0000 + 0x10 * self.index(name) as u64
    }

    pub fn lid(&self, name: &str) -> u16 {
        self.index(name) as u16 + 1
    }

    /// What ibsim's console calls the node.
    pub fn id(&self, name: &str) -> String {
        format!("{}-{:016x}", if self.nodes[self.index(name)].is_switch { 'S' } else { 'H' }, self.guid(name))
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for Node { name, is_switch, port_count, cables } in &self.nodes {
            let (guid, id, lid) = (self.guid(name), self.id(name), self.lid(name));
            writeln!(text, "vendid={:#x}", self.vendor_id).unwrap();
            text += &if *is_switch {
                format!(
                    "switchguid={guid:#x}({guid:x})\n\
                     Switch\t{port_count} \"{id}\"\t\t# \"{name}\" enhanced port 0 lid {lid} lmc 0\n"
                )
            } else {
                format!("caguid={guid:#x}\nCa\t{port_count} \"{id}\"\t\t# \"{name} mlx5_0\"\n")
            };
            for Cable { port, peer, peer_port, rate } in cables {
                let (own_guid, own_lid) = if *is_switch {
                    Default::default()
                } else {
                    let lid = if *port == 1 { lid } else { 0 };
                    (format!("({:x})", guid + u64::from(*port)), format!("lid {lid} lmc 0 "))
                };
                let far = format!("\"{}\"[{peer_port}]", self.id(peer));
                writeln!(text, "[{port}]{own_guid}\t{far}\t\t# {own_lid}\"{peer}\" lid 0 {rate}").unwrap();
            }
            text.push('\n');
        }
        text
    }

    fn node(mut self, name: &str, is_switch: bool, port_count: u8) -> Self {
        self.nodes.push(Node { name: name.to_owned(), is_switch, port_count, cables: Vec::new() });
        self
    }

    fn index(&self, name: &str) -> usize {
        self.nodes.iter().position(|node| node.name == name).unwrap_or_else(|| panic!("no node is named {name}"))
    }
}
