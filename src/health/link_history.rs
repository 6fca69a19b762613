//! A link's history as it is shown: what the logbook has, and the findings that are open.

use super::{
    Finding, Snapshot, Trait, Viewpoint,
    logbook::{Episode, LinkRecord, Logbook},
};
use crate::fabric::{PortId, PortIndex};

impl Snapshot {
    /// The history of the link on a port, if it has had an episode.
    pub fn link_history(&self, port: PortIndex) -> Option<LinkRecord> {
        let ends: Vec<_> = self.topology.link_ends(port).map(|end| self.topology.id(end)).collect();
        let mut record = self.logbook.record(&ends).cloned().unwrap_or_else(|| LinkRecord::new(&ends, self));
        self.bring_up_to_date(&mut record);
        for (link, episode) in self.open_episodes() {
            if link.iter().all(|end| ends.contains(end)) {
                record.add_episode(episode);
            }
        }
        if record.episodes.is_empty() { None } else { Some(record) }
    }

    /// The history of each link in scope that `is_wanted`, in no order. One with an open finding is always wanted.
    pub fn link_histories(&self, is_wanted: &dyn Fn(&LinkRecord) -> bool) -> Vec<LinkRecord> {
        let mut wanted = Logbook::default();
        let open = self.open_episodes();
        let logged = open.iter().filter_map(|(ends, _)| self.logbook.record(ends));
        for record in self.logbook.records().filter(|record| is_wanted(record)).chain(logged) {
            let mut record = record.clone();
            self.bring_up_to_date(&mut record);
            wanted.insert(record);
        }
        for (ends, episode) in open {
            if let Some(record) = wanted.open_record(&ends, self) {
                record.add_episode(episode);
            }
        }
        let is_in_scope = |record: &LinkRecord| {
            self.scope.as_ref().is_none_or(|scope| record.ends.iter().any(|end| scope.contains_end(end.port.into())))
        };
        wanted.into_records().filter(|record| !record.episodes.is_empty() && is_in_scope(record)).collect()
    }

    fn bring_up_to_date(&self, record: &mut LinkRecord) {
        record.rename(self);
        // A recording has only its latest logbook.
        if self.viewpoint == Viewpoint::Past {
            record.episodes.retain(|episode| episode.to <= self.taken.wall);
            record.repairs.retain(|repair| repair.time <= self.taken.wall);
        }
    }

    fn open_episodes(&self) -> Vec<(Vec<PortId>, Episode)> {
        let mut episodes = Vec::new();
        for finding in self.all_findings() {
            let ends = finding.suspect_link();
            if !ends.is_empty() && !self.may_be_harmless(finding) {
                episodes.push((ends, Episode { is_open: true, ..Episode::new(finding, self.taken.wall) }));
            }
        }
        episodes
    }

    /// Whether the link is in maintenance, or its host is off. What that was shows only afterwards.
    fn may_be_harmless(&self, finding: &Finding) -> bool {
        if finding.kind.is(Trait::BadSignal) {
            return false;
        }
        let topology = &self.topology;
        let is_off = |node| match self.hosts.host_of(node) {
            Some(host) => host.adapters.iter().all(|adapter| topology[adapter.node].lost.is_some()),
            None => topology[node].lost.is_some() && !topology[node].is_switch(),
        };
        finding.ends.iter().filter_map(|end| topology.node_index(end.guid)).any(is_off)
            || self.work_areas.mute_of(finding, self.taken.wall).is_some()
    }
}
