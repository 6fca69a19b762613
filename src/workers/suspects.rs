//! Whom the engine asks for more than counters, by the findings and by what is on screen.

use crate::{
    fabric::{End, PortId, hosts::is_host_adapter},
    health::{Snapshot, Trait},
    wire::Guid,
};

/// With trouble everywhere, only the worst of it is looked into.
const MOST_SUSPECTS: usize = 256;

/// Each list has the most urgent first.
pub struct Suspects {
    pub firmware: Vec<End>,
    pub pcie: Vec<Guid>,
    pub pkeys: Vec<PortId>,
}

impl Suspects {
    /// A node's port 0 stands for its page.
    pub fn of(snapshot: &Snapshot, on_screen: Option<PortId>) -> Self {
        let topology = &snapshot.topology;
        let with = |what| snapshot.findings.iter().filter(move |finding| finding.kind.is(what));
        let shown_port = on_screen.and_then(|id| topology.port_index(id));
        let shown_ends: Vec<_> = shown_port.into_iter().flat_map(|port| topology.link_ends(port)).collect();

        let mut pkeys: Vec<_> = shown_ends.iter().map(|&end| topology.id(end)).collect();
        for finding in with(Trait::Refused) {
            pkeys.extend(finding.ends.iter().filter_map(|end| end.port_id()));
            let refusers = finding.affected.iter().filter_map(|&guid| topology.node_index(guid));
            pkeys.extend(refusers.flat_map(|node| topology.ports_of(node)).map(|(port, _)| topology.id(port)));
        }
        pkeys.truncate(MOST_SUSPECTS);

        let mut pcie: Vec<_> = shown_ends.iter().map(|&end| topology.id(end).guid).collect();
        if let (Some(id), None) = (on_screen, shown_port) {
            pcie.push(id.guid);
            let host = topology.node_index(id.guid).and_then(|node| snapshot.hosts.host_of(node));
            pcie.extend(host.iter().flat_map(|host| &host.adapters).map(|adapter| topology[adapter.node].guid));
        }
        pcie.extend(with(Trait::ReadFromSlot).flat_map(|finding| &finding.ends).map(|end| end.guid));
        pcie.extend(with(Trait::HeldUp).filter_map(|finding| finding.ends.get(1)).map(|receiver| receiver.guid));
        pcie.retain(|&guid| topology.node_index(guid).is_some_and(|node| is_host_adapter(&topology[node])));
        pcie.truncate(MOST_SUSPECTS);

        let mut firmware: Vec<_> =
            with(Trait::Hardware).flat_map(|finding| &finding.ends).copied().take(MOST_SUSPECTS).collect();
        firmware
            .extend(snapshot.boards_to_compare().into_iter().take(MOST_SUSPECTS).map(|guid| End { guid, port: None }));
        Self { firmware, pcie, pkeys }
    }
}
