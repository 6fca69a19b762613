//! What the type of an adapter's board says about its link's width. A two-lane card has the device id of a four-lane one.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    fabric::{FindingId, PortIndex, Text, Topology, physical::Extent},
    health::{Finding, FindingKind, Snapshot, time::between},
    wire::{Guid, Width},
};

/// How many two-lane cards, and how many wider ones, a suspect is compared with.
const MOST_COMPARED: usize = 32;
/// Firmware that has given no PSID by then may never do so.
const LONGEST_COMPARISON: Duration = Duration::from_mins(1);

pub struct Boards<'a> {
    snapshot: &'a Snapshot,
    by_psid: FxHashMap<&'a Text, Links>,
}

/// The links of the adapters that are known to have one PSID.
#[derive(Default)]
struct Links {
    device_id: u16,
    two_lanes: Vec<PortIndex>,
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
            for (index, port) in topology.ports_of(node).filter(|(_, port)| port.is_up()) {
                match port.link.width {
                    Some(Width::X2) => links.two_lanes.push(index),
                    Some(width) if width > Width::X2 => links.wider += 1,
                    _ => {}
                }
            }
        }
        Self { snapshot, by_psid }
    }

    /// The two-lane ports of the cards of which several run on two lanes and none on more, while wider cards of their
    /// model have another PSID.
    pub fn two_lane_cards(&self) -> Vec<PortIndex> {
        let mut ports = Vec::new();
        for own in self.by_psid.values().filter(|own| own.two_lanes.len() > 1 && own.wider == 0) {
            if self.by_psid.values().any(|other| other.device_id == own.device_id && other.wider > 0) {
                ports.extend(&own.two_lanes);
            }
        }
        ports
    }

    /// The PSID of the adapter on a two-lane link, and how many of that PSID run wider, if any do.
    pub fn wider_cards(&self, port: PortIndex) -> Option<(Text, usize)> {
        let (psid, links) = self.of_two_lane_link(port)?;
        if links.wider > 0 { Some((psid.clone(), links.wider)) } else { None }
    }

    fn of_two_lane_link(&self, port: PortIndex) -> Option<(&Text, &Links)> {
        let topology = &self.snapshot.topology;
        let adapter = topology.node_of(topology.link_ends(port).find(|&end| is_narrow_card(topology, end))?);
        let psid = &self.snapshot.firmware(adapter.guid)?.psid;
        Some((psid, self.by_psid.get(psid)?))
    }
}

impl Snapshot {
    /// The adapters whose PSIDs have yet to be read, and would tell whether the `degraded` links lead to two-lane cards.
    pub fn boards_to_compare(&self) -> Vec<Guid> {
        let topology = &self.topology;
        let suspects: Vec<_> = self.findings.iter().flat_map(|finding| narrow_cards_of(topology, finding)).collect();
        if suspects.is_empty() {
            return Vec::new();
        }

        let host = |port: PortIndex| self.hosts.host_of(topology[port].node).map(|host| &host.name);
        let leaf = |port: PortIndex| topology[port].peer.map(|far| topology[far].node);
        let models: FxHashSet<_> = suspects.iter().map(|&port| topology.node_of(port).device_id).collect();
        let hosts: FxHashSet<_> = suspects.iter().filter_map(|&port| host(port)).collect();
        let leaves: FxHashSet<_> = suspects.iter().map(|&port| leaf(port)).collect();
        let mut alike = Vec::new();
        for (node, _) in topology.nodes().filter(|(_, node)| !node.is_switch() && models.contains(&node.device_id)) {
            alike.extend(topology.ports_of(node).filter(|(_, port)| port.is_up()).map(|(port, _)| port));
        }
        // A card that has lost lanes most likely shares its PSID with those beside it.
        alike.sort_by_cached_key(|&port| {
            (!host(port).is_some_and(|it| hosts.contains(it)), !leaves.contains(&leaf(port)))
        });

        let narrow: Vec<_> = alike.iter().filter(|&&port| is_narrow_card(topology, port)).take(MOST_COMPARED).collect();
        if narrow.len() < 2 {
            return Vec::new();
        }
        let wider = alike.iter().filter(|&&port| topology[port].link.width > Some(Width::X2)).take(MOST_COMPARED);
        let adapters = wider.chain(narrow).chain(&suspects).map(|&port| topology.node_of(port).guid);
        adapters.filter(|&guid| self.firmware(guid).is_none()).collect()
    }

    /// The new `degraded` findings that are about to end if their adapters turn out to be two-lane cards.
    pub fn findings_awaiting_boards(&self) -> FxHashSet<&FindingId> {
        let cards = |finding| narrow_cards_of(&self.topology, finding);
        let is_new = |finding: &&Finding| between(finding.first_seen, self.taken.wall) < LONGEST_COMPARISON;
        let mut doubted: Vec<_> = self.findings.iter().filter(is_new).filter(|it| cards(it).next().is_some()).collect();
        if doubted.is_empty() || self.physical.extent == Extent::Nothing {
            return FxHashSet::default();
        }
        let boards = Boards::new(self);
        doubted.retain(|finding| cards(finding).all(|port| boards.wider_cards(port).is_none()));
        if self.boards_to_compare().is_empty() {
            let two_lane_cards: FxHashSet<_> = boards.two_lane_cards().into_iter().collect();
            doubted.retain(|finding| cards(finding).any(|port| two_lane_cards.contains(&port)));
        }
        doubted.into_iter().map(|finding| &finding.id).collect()
    }
}

/// The adapters' ports on two lanes that a `degraded` finding is about.
fn narrow_cards_of(topology: &Topology, finding: &Finding) -> impl Iterator<Item = PortIndex> {
    let ends = finding.ends.iter().filter(|_| finding.kind == FindingKind::Degraded);
    ends.filter_map(|end| topology.port_index(end.port_id()?)).filter(|&port| is_narrow_card(topology, port))
}

fn is_narrow_card(topology: &Topology, port: PortIndex) -> bool {
    !topology.node_of(port).is_switch() && topology[port].link.width == Some(Width::X2)
}
