//! What the type of an adapter's board says about its link's width. A two-lane card has the device id of a four-lane one.

use rustc_hash::FxHashMap;

use crate::{
    fabric::{PortIndex, Text},
    health::Snapshot,
    wire::Width,
};

pub struct Boards<'a> {
    snapshot: &'a Snapshot,
    by_psid: FxHashMap<&'a Text, Links>,
}

/// The links of the adapters that are known to have one PSID.
#[derive(Default)]
struct Links {
    device_id: u16,
    two_lanes: usize,
    wider: usize,
}

impl<'a> Boards<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let topology = &snapshot.topology;
        let mut by_psid = FxHashMap::<_, Links>::default();
        let known = snapshot
            .physical
            .devices
            .iter()
            .filter_map(|(&guid, device)| Some((topology.node_index(guid)?, device.firmware.as_ref()?)));
        for (node, firmware) in
            known.filter(|&(node, firmware)| !topology[node].is_switch() && !firmware.psid.is_empty())
        {
            let links = by_psid.entry(&firmware.psid).or_default();
            links.device_id = topology[node].device_id;
            for (_, port) in topology.ports_of(node).filter(|(_, port)| port.is_up()) {
                match port.link.width {
                    Some(Width::X2) => links.two_lanes += 1,
                    Some(width) if width > Width::X2 => links.wider += 1,
                    _ => {}
                }
            }
        }
        Self { snapshot, by_psid }
    }

    /// Whether several cards of this PSID run on two lanes and none on more, while the wider cards have another PSID.
    pub fn is_two_lane_card(&self, port: PortIndex) -> bool {
        self.of_two_lane_link(port).is_some_and(|(_, own)| {
            let has_wider_sibling =
                self.by_psid.values().any(|other| other.device_id == own.device_id && other.wider > 0);
            own.two_lanes > 1 && own.wider == 0 && has_wider_sibling
        })
    }

    /// The PSID of the adapter on a two-lane link, and how many of that PSID run wider, if any do.
    pub fn wider_cards(&self, port: PortIndex) -> Option<(Text, usize)> {
        let (psid, links) = self.of_two_lane_link(port)?;
        if links.wider > 0 { Some((psid.clone(), links.wider)) } else { None }
    }

    fn of_two_lane_link(&self, port: PortIndex) -> Option<(&Text, &Links)> {
        let topology = &self.snapshot.topology;
        let is_narrow_card =
            |&end: &PortIndex| !topology.node_of(end).is_switch() && topology[end].link.width == Some(Width::X2);
        let adapter = topology.node_of(topology.link_ends(port).find(is_narrow_card)?);
        let psid = &self.snapshot.firmware(adapter.guid)?.psid;
        Some((psid, self.by_psid.get(psid)?))
    }
}
