//! Turns a topology from anywhere into one with nothing wrong: unique LIDs, and links at their best.

use crate::{
    fabric::{Node, Port, PortIndex, Topology},
    wire::{
        Lid, PortNumber, Speed, Width,
        link::{LinkSettings, Speeds, Widths},
    },
};

const UNICAST_END: usize = 0xc000;

pub fn make_healthy(topology: &mut Topology) {
    for index in (0..topology.port_slots() as u32).map(PortIndex) {
        let link = topology[index].peer.map(|far| best_settings(topology, index, far));
        let is_up = link.is_some() || topology[index].number == PortNumber::MANAGEMENT;
        let mut healthy =
            Port { link: link.unwrap_or_default(), former_peer: None, changed: None, ..topology[index].clone() };
        healthy.set_link_up(is_up);
        // What is not written stays shared with the caller's copy.
        if topology[index] != healthy {
            topology[index] = healthy;
        }
    }

    let mut taken = vec![false; UNICAST_END];
    for index in addressed(topology) {
        let span = lid_span(topology, index);
        match taken.get_mut(span).filter(|span| !span.contains(&true)) {
            Some(span) if topology[index].lid.is_unicast() => span.fill(true),
            _ => set_lid(topology, index, Lid(0)),
        }
    }
    assign_lids(topology);
}

/// Gives each port that is up and has no LID the lowest free one.
pub fn assign_lids(topology: &mut Topology) {
    let (holders, wanting): (Vec<_>, Vec<_>) =
        addressed(topology).into_iter().partition(|&port| topology[port].lid.is_unicast());
    if wanting.is_empty() {
        return;
    }
    let mut taken = vec![false; UNICAST_END];
    for port in holders {
        taken.get_mut(lid_span(topology, port)).unwrap_or_default().fill(true);
    }
    let mut free = (1..UNICAST_END).filter(|&lid| !taken[lid]);
    for port in wanting {
        if topology[port].is_up() {
            set_lid(topology, port, Lid(free.next().unwrap_or(0) as u16));
        }
    }
}

/// On a switch, every port carries the LID.
pub fn set_lid(topology: &mut Topology, port: PortIndex, lid: Lid) {
    let node = topology.node_of(port).clone();
    for slot in node.slots().filter(|&slot| slot == port || node.is_switch()) {
        topology[slot].lid = lid;
        topology[slot].lmc = 0;
    }
}

pub fn lid_span(topology: &Topology, port: PortIndex) -> std::ops::Range<usize> {
    let first = usize::from(topology[port].lid.0);
    first..first + (1 << topology[port].lmc.min(7))
}

fn addressed(topology: &Topology) -> Vec<PortIndex> {
    topology.addressed_ports().map(|(index, _)| index).collect()
}

/// The settings of the near end of a link. It keeps the rate that either end gives, if one does.
pub fn best_settings(topology: &Topology, near: PortIndex, far: PortIndex) -> LinkSettings {
    let [near_best, far_best] = [near, far].map(|port| fastest(topology.node_of(port)));
    let [first, second] = [near.min(far), near.max(far)].map(|port| topology[port].link);
    let common = near_best.min(far_best).or(near_best).or(far_best).unwrap_or(Speed::Edr);
    let speed = first.speed.or(second.speed).unwrap_or(common);
    let width = first.width.or(second.width).unwrap_or(Width::X4);
    // Where both devices could do better, the cable is the limit, and the ports say so.
    let top = match (near_best, far_best) {
        (Some(near_best), Some(far_best)) if far_best <= speed => near_best.max(speed),
        _ => speed,
    };
    let leads_to_sharp = [near, far].into_iter().any(|port| topology.node_of(port).is_aggregation_node());
    let speeds = Speeds::up_to(top);
    let has_two_lanes = top >= Speed::Hdr || width == Width::X2;
    let widths = Widths::up_to(width).iter().filter(|&each| each != Width::X2 || has_two_lanes).collect();
    LinkSettings {
        width: Some(width),
        speed: Some(speed),
        widths_supported: widths,
        widths_enabled: widths,
        speeds_supported: speeds,
        speeds_enabled: speeds,
        mtu_bytes: Some(4096),
        mtu_cap_bytes: Some(4096),
        data_vls: Some(if leads_to_sharp { 2 } else { 4 }),
    }
}

fn fastest(node: &Node) -> Option<Speed> {
    match node.device_id {
        0x673c | 0xbd36 => Some(Speed::Qdr),
        0x1003 | 0x1007 | 0x1011 | 0xc738 => Some(Speed::Fdr),
        0x1013 | 0x1017 | 0x1019 | 0xcb20 | 0xcf08 => Some(Speed::Edr),
        0x101b | 0xd2f0 => Some(Speed::Hdr),
        0x1021 | 0xd2f2 => Some(Speed::Ndr),
        0x1023 | 0xd2f4 => Some(Speed::Xdr),
        _ => None,
    }
}
