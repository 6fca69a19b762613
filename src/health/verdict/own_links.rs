//! What was seen of the links of the host that we run on.

use super::{
    caveat::{Gap, Note},
    fabric::{is_read, note_readings},
    sighting::{PortsRead, Sighting},
};
use crate::{fabric::PortIndex, health::Snapshot, wire::PortState};

/// A far end that cannot be asked is no reason to drain a host, so a link is a gap only if neither end was read.
pub fn look<'a>(snapshot: &'a Snapshot, own_ports: &[PortIndex]) -> Sighting<'a> {
    let topology = &snapshot.topology;
    let read: Vec<_> = topology.ports().map(|(port, _)| port).filter(|&port| is_read(snapshot, port)).collect();
    let mut seen = Sighting {
        findings: &snapshot.findings,
        incidents: &snapshot.incidents,
        is_first_look: snapshot.earlier.is_none(),
        read: PortsRead::of(topology, &read),
        ..Sighting::default()
    };
    note_readings(&mut seen, snapshot, &read);

    let active: Vec<_> = own_ports.iter().copied().filter(|&port| topology[port].state == PortState::Active).collect();
    if active.is_empty() {
        seen.gaps.push(Gap::NoActivePort);
    } else if seen.is_first_look {
        seen.notes.push(Note::NoEarlierRun);
    }
    let unread = active.into_iter().filter(|&port| !topology.link_ends(port).any(|end| is_read(snapshot, end)));
    seen.add_gap(Gap::BothEndsUnread, unread.collect());
    seen
}
