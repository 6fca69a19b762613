//! The output of `ibnetdiscover`, plain or grouped, and ibdiagnet's dialect of it.

mod line;
#[cfg(test)]
mod tests;

use std::path::Path;

use rustc_hash::FxHashMap;

use self::line::{Cable, End, Heading, Line, Property, is_ports_report};
use super::{FileError, LineError, check_size, file::numbered_lines, read_unpacked};
use crate::{
    fabric::{Node, NodeIndex, PortIndex, Topology},
    wire::{Guid, PortNumber},
};

/// Of the text, once unpacked. A fabric of 200,000 ports takes about 20 MiB.
const MAX_BYTES: u64 = 128 << 20;
const MAX_LINE_BYTES: usize = 4096;
/// Twice what a subnet's LIDs can address.
const MAX_NODES: usize = 100_000;
/// In any file that describes a fabric. A node claims 254 in a few bytes, so the size does not bound them.
pub const MAX_PORTS: usize = 2_000_000;
const PORTS_REPORT: &str =
    "this is the ports report of `ibnetdiscover -p`, which lacks the adapters' node GUIDs; leave out -p";
const PORT_WITHOUT_NODE: &str = "a port with no Switch, Ca or Rt line above it";

pub fn read(path: &Path) -> Result<Topology, FileError> {
    from_text(path, &read_unpacked(path, MAX_BYTES)?)
}

/// For a caller that had to read the file to learn what kind it is.
pub fn from_text(path: &Path, text: &str) -> Result<Topology, FileError> {
    check_size(path, text.len() as u64, MAX_BYTES)?;
    parse(text).map_err(|error| error.in_file(path))
}

/// The file holds no states, so cabled ports are active. The node that it was made from comes first.
pub fn parse(text: &str) -> Result<Topology, LineError> {
    let Contents { mut blocks, initiator } = Contents::read(text)?;
    blocks.sort_by_key(|block| Some(block.node.guid) != initiator);

    let mut topology = Topology::default();
    let mut by_id = FxHashMap::default();
    for block in &blocks {
        if topology.node_index(block.node.guid).is_some() || by_id.contains_key(&block.heading.id) {
            let fault = format!("node {} is described twice; does the file hold two dumps?", block.node.guid);
            return Err(LineError::new(block.line, fault));
        }
        by_id.insert(block.heading.id, block.add_to(&mut topology));
    }
    for block in &blocks {
        for (line, cable) in &block.cables {
            let fail = |fault: String| LineError::new(*line, fault);
            let far = by_id.get(&cable.far_id).ok_or_else(|| {
                fail(format!("the cable leads to {}, which is never described; is the file cut short?", cable.far_id))
            })?;
            join(&mut topology, by_id[&block.heading.id], *far, cable).map_err(fail)?;
        }
    }
    Ok(topology)
}

/// One node as the file describes it.
struct Block<'a> {
    line: usize,
    heading: Heading<'a>,
    node: Node,
    port_zero_guid: Option<Guid>,
    cables: Vec<(usize, Cable<'a>)>,
}

/// The `name=value` lines above a node's heading.
#[derive(Default)]
struct Preamble {
    vendor_id: u32,
    device_id: u16,
    system_guid: Option<Guid>,
    guid: Option<Guid>,
    port_zero_guid: Option<Guid>,
}

#[derive(Default)]
struct Contents<'a> {
    blocks: Vec<Block<'a>>,
    initiator: Option<Guid>,
}

impl<'a> Contents<'a> {
    fn read(text: &'a str) -> Result<Self, LineError> {
        let mut contents = Self::default();
        let mut preamble = None::<Preamble>;
        let mut ports = 0;
        let mut stray = None::<(usize, &str)>;
        for (number, text) in numbered_lines(text) {
            let fail = |fault: &str| LineError::new(number, fault);
            let begun = preamble.is_some() || !contents.blocks.is_empty();
            let line = Line::parse(text.trim());
            match line {
                Line::Remark => continue,
                Line::Initiator(guid) => {
                    contents.initiator = Some(guid);
                    continue;
                }
                // A banner above or a prompt below is harmless; between nodes it means damage.
                Line::Foreign => {
                    if begun && stray.is_none() {
                        stray = Some((number, text));
                    }
                    continue;
                }
                _ if text.len() > MAX_LINE_BYTES => {
                    return Err(fail(&format!("longer than the limit of {MAX_LINE_BYTES} bytes")));
                }
                _ => {}
            }
            if let Some((number, stray)) = stray {
                let cause = if stray.contains('\x1b') { "it holds colour codes" } else { "was a long line wrapped?" };
                return Err(LineError::new(number, format!("not a line of ibnetdiscover's output; {cause}")));
            }
            match line {
                Line::Property(property) => preamble.get_or_insert_default().note(property),
                Line::Heading(heading) => {
                    ports += usize::from(heading.port_count);
                    if contents.blocks.len() == MAX_NODES || ports > MAX_PORTS {
                        return Err(fail(&format!("more than the limit of {MAX_NODES} nodes or {MAX_PORTS} ports")));
                    }
                    let block = Block::new(number, heading, preamble.take().unwrap_or_default());
                    contents.blocks.push(block.ok_or_else(|| fail("this node has no GUID"))?);
                }
                Line::Cable(cable) => match contents.blocks.last_mut() {
                    Some(_) if preamble.is_some() => return Err(fail(PORT_WITHOUT_NODE)),
                    Some(block) if block.cables.len() < block.node.port_count.into() => {
                        block.cables.push((number, cable));
                    }
                    Some(_) => return Err(fail("more cables than this node has ports")),
                    None => return Err(fail(PORT_WITHOUT_NODE)),
                },
                Line::Damaged(fault) => return Err(fail(fault)),
                Line::Remark | Line::Initiator(_) | Line::Foreign => {}
            }
        }
        match (contents.blocks.is_empty(), preamble) {
            (true, _) if let Some((number, _)) = numbered_lines(text).find(|(_, line)| is_ports_report(line)) => {
                Err(LineError::new(number, PORTS_REPORT))
            }
            (true, _) => Err(LineError::new(1, "no Switch, Ca or Rt line follows; expected ibnetdiscover's output")),
            (_, Some(_)) => Err(LineError::new(numbered_lines(text).count(), "the file ends in the middle of a node")),
            (_, None) => Ok(contents),
        }
    }
}

impl Preamble {
    fn note(&mut self, property: Property) {
        match property {
            Property::Vendor(id) => self.vendor_id = id,
            Property::Device(id) => self.device_id = id,
            Property::SystemGuid(guid) => self.system_guid = Some(guid),
            Property::Guid { node, port_zero } => {
                self.guid = Some(node);
                self.port_zero_guid = port_zero;
            }
        }
    }
}

impl<'a> Block<'a> {
    fn new(line: usize, heading: Heading<'a>, preamble: Preamble) -> Option<Self> {
        let guid = preamble.guid.or(heading.id.guid())?;
        let mut node = Node::blank(heading.kind, guid, heading.port_count);
        node.system_guid = preamble.system_guid.unwrap_or_default();
        node.vendor_id = preamble.vendor_id;
        node.device_id = preamble.device_id;
        node.description = heading.description.into();
        node.name = node.description.clone();
        node.enhanced_port_zero = heading.enhanced_port_zero;
        Some(Self { line, heading, node, port_zero_guid: preamble.port_zero_guid, cables: Vec::new() })
    }

    fn add_to(&self, topology: &mut Topology) -> NodeIndex {
        let index = topology.add_node(self.node.clone());
        for slot in topology[index].slots() {
            let port = &mut topology[slot];
            port.set_link_up(port.number == PortNumber::MANAGEMENT);
            if self.node.is_switch() {
                port.guid = self.port_zero_guid.unwrap_or(self.node.guid);
                port.lid = self.heading.lid;
                port.lmc = self.heading.lmc;
            }
        }
        index
    }
}

/// Each cable stands in the file twice, once from each end, and the two must agree.
fn join(topology: &mut Topology, near: NodeIndex, far: NodeIndex, cable: &Cable<'_>) -> Result<(), String> {
    let locate = |node: NodeIndex, end: &End| match topology[node].port(end.number) {
        Some(port) if end.number != PortNumber::MANAGEMENT => Ok(port),
        _ => Err(format!("{} has no port {}", topology[node].title(), end.number)),
    };
    let (near, far) = (locate(near, &cable.near)?, locate(far, &cable.far)?);
    for (this, other) in [(near, far), (far, near)] {
        if let Some(third) = topology[this].peer.filter(|&peer| peer != other) {
            let [this, other, third] = [this, other, third].map(|port| topology.port_title(port));
            return Err(format!("{this} is cabled both to {third} and to {other}"));
        }
    }
    if near == far {
        return Err(format!("{} is cabled to itself", topology.port_title(near)));
    }
    topology.connect(near, far);
    describe(topology, near, &cable.near, cable);
    describe(topology, far, &cable.far, cable);
    Ok(())
}

fn describe(topology: &mut Topology, index: PortIndex, end: &End, cable: &Cable<'_>) {
    let (is_switch, node_guid) = (topology.node_of(index).is_switch(), topology.node_of(index).guid);
    let port = &mut topology[index];
    port.set_link_up(true);
    port.link.width = cable.width.or(port.link.width);
    port.link.speed = cable.speed.or(port.link.speed);
    if !is_switch {
        let known = Some(port.guid).filter(|guid| guid.0 != 0);
        port.guid = end.guid.or(known).unwrap_or(Guid(node_guid.0.wrapping_add(end.number.0.into())));
        port.lid = end.lid.unwrap_or(port.lid);
        port.lmc = end.lmc.unwrap_or(port.lmc);
    }
}
