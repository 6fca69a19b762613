//! Which jobs a finding touches, or the pulling of a cable would.

use crate::{
    fabric::{
        End, NodeIndex,
        hosts::Host,
        jobs::{JobRun, Listing},
    },
    health::{Finding, Snapshot, Viewpoint},
};

impl Finding {
    /// Its ends, the further nodes that it covers, and the ports that it holds up.
    pub fn places(&self) -> impl Iterator<Item = End> {
        let affected = self.affected.iter().map(|&guid| End { guid, port: None });
        self.ends.iter().copied().chain(affected).chain(self.waiting.iter().map(|&port| port.into()))
    }
}

impl Snapshot {
    pub fn has_running(&self, run: &JobRun) -> bool {
        match self.viewpoint {
            Viewpoint::Live | Viewpoint::Following => run.end.is_none(),
            Viewpoint::Past => run.start <= self.taken.wall && run.end.is_none_or(|end| self.taken.wall <= end),
        }
    }

    /// The host at the end of a host's link, and every host of a leaf for that leaf or for one of its uplinks. A host
    /// may come more than once.
    pub fn hosts_served_by(&self, place: End) -> Vec<&Host> {
        let topology = &self.topology;
        let Some(node) = topology.node_index(place.guid) else { return Vec::new() };
        let mut nodes = vec![node];
        if let Some(port) = place.port.and_then(|number| topology[node].port(number)) {
            let Some(far) = topology[port].last_peer() else { return Vec::from_iter(self.hosts.host_of(node)) };
            nodes.push(topology[far].node);
        }
        if nodes.iter().all(|&node| topology[node].is_switch()) {
            let neighbours = |switch: NodeIndex| topology.ports_of(switch).filter_map(|(_, port)| port.last_peer());
            nodes = nodes.into_iter().flat_map(neighbours).map(|far| topology[far].node).collect();
        }
        nodes.into_iter().filter_map(|node| self.hosts.host_of(node)).collect()
    }

    /// The jobs that run on the hosts which these places serve, by their ids. `None` if the jobs are not known.
    pub fn jobs_at(&self, places: impl Iterator<Item = End>) -> Option<Vec<&JobRun>> {
        let Listing::Known(list) = &self.jobs.listing else { return None };
        let mut found = Vec::new();
        for host in places.flat_map(|place| self.hosts_served_by(place)) {
            found.extend_from_slice(list.on_host(&host.name));
        }
        found.sort_unstable();
        found.dedup();
        Some(found.into_iter().map(|place| &list.runs()[place]).filter(|run| self.has_running(run)).collect())
    }
}
