//! What was seen of the links of the host that we run on.

use std::collections::BTreeMap;

use super::{
    caveat::{Gap, Note},
    fabric::{note_maintenance, note_readings},
    sighting::{PortsRead, Sighting, is_read},
    unjudged,
};
use crate::{
    fabric::Text,
    health::{OwnHost, Snapshot},
    wire::PortState,
};

/// A far end that cannot be asked is no reason to drain a host, so a link is a gap only if neither end was read.
pub fn look<'a>(snapshot: &'a Snapshot, host: &OwnHost) -> Sighting<'a> {
    let topology = &snapshot.topology;
    let read: Vec<_> = topology.ports().map(|(port, _)| port).filter(|&port| is_read(snapshot, port)).collect();
    let mut seen = Sighting {
        findings: &snapshot.findings,
        incidents: &snapshot.incidents,
        is_first_look: snapshot.earlier.is_none(),
        read: PortsRead::of(topology, &read),
        ..Sighting::default()
    };
    note_maintenance(&mut seen, snapshot);
    note_readings(&mut seen, snapshot, &read);
    // A stuck counter drains no host, so its finding is only info, which the shortest answer does not name.
    let stuck = read.iter().copied().filter(|&port| !snapshot.readings[port].blind().is_empty());
    seen.add_note(Note::ErrorsStuck, stuck.collect());

    let mut active_ports = 0;
    let (mut unread, mut unknown, mut inactive) = (Vec::new(), Vec::new(), Vec::new());
    let mut one_ended = BTreeMap::<&Text, Vec<Text>>::new();
    let (mut without_counters, mut without_rate) = (Vec::new(), Vec::new());
    for own in &host.own_ports {
        let Some(port) = topology.port_index(own.id) else { continue };
        match topology[port].state {
            PortState::Active => {}
            PortState::Unknown => {
                unknown.push(own.name.clone());
                continue;
            }
            _ => {
                inactive.push(port);
                continue;
            }
        }
        active_ports += 1;
        if !topology.link_ends(port).any(|end| is_read(snapshot, end)) {
            unread.push(port);
        }
        if let Some(cause) = &own.why_one_ended {
            one_ended.entry(cause).or_default().push(own.name.clone());
        }
        if !is_read(snapshot, port) {
            without_counters.push(own.name.clone());
        }
        if topology[port].link.rate_name().is_none() {
            without_rate.push(own.name.clone());
        }
    }
    seen.add_gap(Gap::BothEndsUnread, unread);
    if !unknown.is_empty() {
        seen.gaps.push(Gap::OwnPortsUnread(unknown));
    } else if active_ports == 0 {
        seen.gaps.push(Gap::NoActivePort(inactive));
    } else if seen.is_first_look {
        seen.notes.push(Note::NoEarlierRun);
        unjudged::note_old_totals(&mut seen, snapshot, &read);
    }
    for (cause, ports) in one_ended {
        seen.notes.push(Note::OneEnded { ports, cause: cause.clone() });
    }
    seen.add_note(Note::OwnCountersUnread, without_counters);
    // Ports beyond the expected ones may run at any rate.
    let has_enough = host.expected_ports.is_some_and(|expected| active_ports - without_rate.len() >= expected);
    if host.expected_rate.is_some() && !has_enough {
        seen.add_gap(Gap::RateUnknown, without_rate);
    } else {
        seen.add_note(Note::OwnRateUnread, without_rate);
    }
    if let Some(cause) = &host.why_no_port {
        seen.notes.push(Note::NoOwnPort(cause.clone()));
    }
    seen.add_note(Note::LikelyBridges, host.likely_bridges.iter().map(|(_, name)| name.clone()).collect());
    seen
}
