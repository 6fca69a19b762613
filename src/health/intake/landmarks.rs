//! What is no fault in itself, but must outlast a run so that a later fault is judged rightly.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    fabric::{
        PortId, Topology,
        physical::{RECENT, STRAY_ERRORS},
    },
    health::{OwnHost, Snapshot, Thresholds, boards::Boards, evidence::Evidence},
    wire::{PortState, Speed, Width},
};

const SHORT_RUN: Duration = Duration::from_secs(30);

/// Marks the ports on which an SM runs. A mark stays for as long as the port's link is down or has counted anything.
pub fn note_managers(evidence: &mut Evidence, snapshot: &Snapshot) {
    let topology = &snapshot.topology;
    for (&id, kept) in evidence.ports.iter_mut().filter(|(_, kept)| kept.has_run_sm) {
        let is_up = topology.port_index(id).is_some_and(|port| topology[port].is_up());
        kept.has_run_sm = !is_up || kept.outage.is_some() || !kept.series.is_empty();
    }
    for manager in snapshot.managers.all() {
        let place = manager.place.as_ref().and_then(|place| topology.port_index(place.port_id()?));
        if let Some(port) = place {
            evidence.of_port(topology, port).has_run_sm = true;
        }
    }
}

/// Marks the links between switches that are up although the plan does not have them.
pub fn note_unplanned(evidence: &mut Evidence, snapshot: &Snapshot) {
    let (topology, Some(plan)) = (&snapshot.topology, &snapshot.plan) else { return };
    for (near, port) in topology.ports() {
        if port.peer.is_none() || topology.link_ends(near).any(|end| !topology.node_of(end).is_switch()) {
            continue;
        }
        if plan.disowns(topology, near) {
            evidence.of_port(topology, near).was_unplanned = true;
        } else if let Some(kept) = evidence.ports.get_mut(&topology.id(near)) {
            kept.was_unplanned = false;
        }
    }
}

/// Marks the cards that have two lanes by design, so that later runs need not ask their firmware again.
pub fn note_two_lane_cards(evidence: &mut Evidence, snapshot: &Snapshot, now: Timestamp) {
    let (topology, boards) = (&snapshot.topology, Boards::new(snapshot));
    for (&id, kept) in evidence.ports.iter_mut().filter(|(_, kept)| kept.two_lane_card_since.is_some()) {
        let Some(port) = topology.port_index(id).filter(|&port| topology[port].is_up()) else { continue };
        if topology[port].link.width > Some(Width::X2) || boards.wider_cards(port).is_some() {
            kept.two_lane_card_since = None;
        }
    }
    for port in boards.two_lane_cards() {
        evidence.of_port(topology, port).two_lane_card_since.get_or_insert(now);
    }
}

/// Keeps the best rate of each link of this host, so that one which has fallen fails every run until it is back.
pub fn note_best_rates(evidence: &mut Evidence, topology: &Topology, earlier: Option<&Topology>, host: &OwnHost) {
    let gbps = |&(width, speed): &(Width, Speed)| (f64::from(width.lanes()) * speed.data_gbps()) as u32;
    for port in host.ports(topology).into_iter().filter(|&port| topology[port].state == PortState::Active) {
        let id = topology.id(port);
        let far = |topology: &Topology| Some(topology.id(topology[topology.port_index(id)?].peer?));
        let rate = |topology: &Topology| {
            let port = topology.port_index(id).filter(|&port| topology[port].state == PortState::Active)?;
            topology.cable_width(port).zip(topology[port].link.speed)
        };
        // A memory of 0.2.0 has only the rate of its last run.
        let is_same_link = |earlier: &&Topology| far(earlier).zip(far(topology)).is_none_or(|(then, now)| then == now);
        let before = earlier.filter(is_same_link).and_then(rate);
        let best = &mut evidence.of_port(topology, port).best_rate;
        *best = [*best, before, rate(topology)].into_iter().flatten().max_by_key(gbps);
    }
}

/// Keeps the firmware's counts, since a slow rise of them shows only from one short run to the next.
pub fn note_bit_counts(evidence: &mut Evidence, snapshot: &Snapshot, thresholds: &Thresholds) {
    let topology = &snapshot.topology;
    for (&guid, device) in &snapshot.physical.devices {
        for (&number, read) in &device.ports {
            let id = PortId { guid, port: number };
            let (Some(errors), Some(port)) = (&read.bit_errors, topology.port_index(id)) else { continue };
            let effective_limit = thresholds.physical.effective_ber_at(topology[port].link.speed);
            if errors.counts.symbol <= STRAY_ERRORS && errors.rates.effective <= Some(effective_limit) {
                if let Some(kept) = evidence.ports.get_mut(&id) {
                    kept.bit_counts = None;
                }
                continue;
            }
            let now = errors.counts;
            let kept = evidence.of_port(topology, port).bit_counts.get_or_insert_with(|| Box::new([now; 2]));
            let [first, latest] = **kept;
            **kept = match now.since(latest) {
                _ if now.bits == latest.bits => [first, latest],
                // The counts were cleared.
                None => [now; 2],
                // A second reading in one short run must not make the gap before that run be forgotten.
                Some(gap) if gap.span > SHORT_RUN && latest.span.saturating_sub(first.span) > RECENT => [latest, now],
                Some(_) => [first, now],
            };
        }
    }
}
