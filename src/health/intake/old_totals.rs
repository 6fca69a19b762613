//! Ranks the totals of ports that no earlier look has read.

use rustc_hash::FxHashSet;

use crate::{
    fabric::PortIndex,
    health::{
        Snapshot,
        evidence::{
            Evidence,
            old_totals::{FLOORS, OldTotal, OthersRead, is_uplink},
        },
    },
    wire::{Counter, counter::OCTETS_PER_WORD},
};

/// Reboots alone have left 102 drops on a host's link at a real site.
const DROPS_OF_REBOOTS: u64 = 120;
/// A total stands out at this many times the upper quartile of its like.
const FACTOR: u64 = 10;
/// Errors a bit that a good link may have. NVIDIA's UFM takes a link out of service above this.
const GOOD_ERROR_RATE: f64 = 1e-15;

/// Keeps those totals of `ports` that stand out.
pub fn enter(evidence: &mut Evidence, snapshot: &Snapshot, ports: &[PortIndex]) {
    let topology = &snapshot.topology;
    for (counter, floor) in FLOORS {
        let old = |port: PortIndex| {
            let reading = &snapshot.readings[port];
            reading.totals.get(counter).saturating_sub(reading.risen.get(counter))
        };
        for uplinks in [true, false] {
            let floor = if counter == Counter::LinkDownedCounter && !uplinks { DROPS_OF_REBOOTS } else { floor };
            let is_like = |&port: &PortIndex| is_uplink(topology, port) == uplinks;
            // A counter that is stuck has a finding of its own.
            let is_high = |&port: &PortIndex| {
                old(port) > floor.max(allowed_for_traffic(snapshot, port, counter))
                    && !snapshot.readings[port].blind().contains(counter)
            };
            let high: Vec<_> = ports.iter().copied().filter(is_high).filter(is_like).collect();
            if high.is_empty() {
                continue;
            }
            let cabled = topology.ports().filter(|(_, port)| port.peer.is_some()).map(|(index, _)| index);
            let like = cabled.clone().filter(is_like).filter(|&port| snapshot.readings[port].known.contains(counter));
            let mut totals: Vec<_> = like.clone().map(old).collect();
            totals.sort_unstable();
            // Rounded down, so that on the smallest fabrics the two ends of one bad link do not set the standard.
            let quartile = totals.get(totals.len().saturating_sub(3) * 3 / 4).copied().unwrap_or(0);
            let bar = floor.max(quartile.saturating_mul(FACTOR));
            let others_at_most = totals.iter().copied().rfind(|&total| total <= bar).unwrap_or(0);
            let link = |port: PortIndex| topology.link_ends(port).min();
            let above: FxHashSet<_> = like.clone().filter(|&port| old(port) > bar).map(link).collect();
            let is_all_read = cabled.filter(is_like).count() == totals.len();
            for port in high.into_iter().filter(|&port| old(port) > bar) {
                let kept = &mut evidence.of_port(topology, port).old_totals;
                kept.retain(|other| other.counter != counter);
                let others_above = above.len() - usize::from(above.contains(&link(port)));
                let others_read = if like.clone().all(|other| link(other) == link(port)) {
                    OthersRead::None
                } else if is_all_read {
                    OthersRead::All
                } else {
                    OthersRead::Part
                };
                kept.push(OldTotal { counter, total: old(port), others_at_most, others_above, others_read });
            }
        }
    }
}

fn allowed_for_traffic(snapshot: &Snapshot, port: PortIndex, counter: Counter) -> u64 {
    if !matches!(counter, Counter::SymbolErrorCounter | Counter::PortRcvErrors) {
        return 0;
    }
    let words = snapshot.readings[port].totals.get(Counter::PortRcvData);
    (words as f64 * OCTETS_PER_WORD as f64 * 8.0 * GOOD_ERROR_RATE) as u64
}

/// Forgets totals that have been reset since.
pub fn forget_cleared(evidence: &mut Evidence, snapshot: &Snapshot) {
    for (&id, kept) in evidence.ports.iter_mut().filter(|(_, kept)| !kept.old_totals.is_empty()) {
        if let Some(port) = snapshot.topology.port_index(id) {
            let reading = &snapshot.readings[port];
            kept.old_totals.retain(|old| reading.current(old.counter).is_none_or(|total| total >= old.total));
        }
    }
}
