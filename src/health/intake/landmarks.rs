//! What is no fault in itself, but must outlast a run so that a later fault is judged rightly.

use std::time::Duration;

use crate::{
    fabric::{
        PortId,
        physical::{RECENT, STRAY_ERRORS},
    },
    health::{Snapshot, Thresholds, evidence::Evidence},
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
