//! What was seen of the routes between two hosts.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{
    caveat::{Gap, Note},
    fabric::note_stuck_waits,
    sighting::{PortsRead, Sighting, is_read},
};
use crate::health::{
    Snapshot,
    path::{Path, Rails},
};

pub fn look<'a>(snapshot: &Snapshot, rails: &Rails, path: &'a Path) -> Sighting<'a> {
    let topology = &snapshot.topology;
    let ends: BTreeSet<_> = path.hops().flat_map(|hop| [hop.from, hop.to]).collect();
    let read: Vec<_> = ends.into_iter().filter(|&port| is_read(snapshot, port)).collect();
    let mut seen = Sighting {
        findings: &path.findings,
        findings_nearby: &path.elsewhere,
        incidents: &path.incidents,
        is_blind: read.is_empty() && path.hops().next().is_some(),
        is_first_look: snapshot.sweep_count == 1,
        read: PortsRead::of(topology, &read),
        ..Sighting::default()
    };

    // Several routes may stop at one place, and each link is on the route there and on the route back.
    let mut stops = Vec::new();
    for leg in path.legs() {
        let Some(stop) = leg.route.stop else { continue };
        if stop.reason.is_fault() {
            seen.has_failed = true;
        } else if !stops.contains(&stop) {
            stops.push(stop);
            seen.gaps.push(Gap::RouteUnseen(leg.route.clone()));
        }
    }
    let mut unread = FxHashSet::default();
    for hop in path.hops() {
        let link = hop.from.min(hop.to);
        if !hop.is_read && unread.insert(link) {
            seen.gaps.push(Gap::LinkUnread(link));
        }
    }

    if seen.is_first_look {
        seen.notes.push(Note::NoLoad);
    }
    seen.add_note(Note::Unpaired, rails.unpaired.iter().filter_map(|&id| topology.port_index(id)).collect());
    if path.legs().iter().any(|leg| topology[leg.route.to].lmc > 0) {
        seen.notes.push(Note::SeveralLids);
    }
    note_stuck_waits(&mut seen, snapshot, &read);
    seen.notes.push(Note::StaticRoutes);
    if !snapshot.origin.other_subnets.is_empty() {
        seen.notes.push(Note::OtherSubnets);
    }
    seen
}
