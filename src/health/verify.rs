//! Watches one link, and says whether it is good.

mod end;
mod judging;
mod link;
mod observations;

use std::time::Duration;

use self::link::WatchedLink;
use super::{
    Finding, FindingKind, Snapshot, Thresholds,
    rules::rates::Likes,
    verification::{LinkResult, Verification},
    wording::link_name,
};
use crate::fabric::{End, Event, PortId, PortIndex, Text};

/// How long past its time a watch waits for a last reading of both ends.
const LAST_READING: Duration = Duration::from_secs(5);

pub struct LinkWatch {
    link: WatchedLink,
    name: Text,
}

impl LinkWatch {
    pub fn new(snapshot: &Snapshot, port: PortIndex, planned: Duration) -> Self {
        Self { link: WatchedLink::new(snapshot, port, planned), name: link_name(&snapshot.topology, port).into() }
    }

    /// The result so far, given what has happened since the last call.
    pub fn observe(&mut self, snapshot: &Snapshot, events: &[Event], thresholds: &Thresholds) -> Verification {
        self.link.observe(snapshot, events);
        let link = &self.link;
        let watched = snapshot.taken.moment.since(link.started.moment);
        let failures = link.failures(snapshot, thresholds);
        let (result, reasons) = if failures.is_empty() {
            let doubts = link.doubts(snapshot, watched, thresholds);
            (if doubts.is_empty() { LinkResult::Pass } else { LinkResult::Inconclusive }, doubts)
        } else {
            (LinkResult::Fail, failures)
        };
        let deadline = link.started.moment + link.planned;
        let is_read_to_the_end = link.ends.iter().all(|end| end.latest.at >= deadline && !end.span().is_zero());
        let is_overdue = snapshot.taken.moment >= deadline + LAST_READING + 2 * snapshot.origin.interval;
        let observations = link.observations(snapshot, thresholds);
        Verification {
            port: link.ends[0].id,
            peer: link.ends.get(1).map(|far| far.id),
            link: self.name.clone(),
            started: link.started.wall,
            planned: link.planned,
            watched: watched.min(link.planned),
            // With no far end from the start, waiting would not help.
            finished: result == LinkResult::Fail || link.ends.len() == 1 || is_read_to_the_end || is_overdue,
            result,
            reasons,
            error_rate: link.error_rate_bound(thresholds),
            report: observations.into_iter().map(|(label, value)| (label.into(), value.into())).collect(),
        }
    }

    /// Where many links are watched, they can share one count of their like.
    pub(super) fn compare_rate(&mut self, snapshot: &Snapshot, likes: &Likes) {
        self.link.compare_rate(snapshot, likes);
    }
}

impl Snapshot {
    /// Whether a finding belongs on the page or the ticket of a place. A port has those of its link and of its node.
    pub fn is_about(&self, finding: &Finding, at: End) -> bool {
        let topology = &self.topology;
        let far = at.port_id().and_then(|id| topology.far_end(topology.port_index(id)?)).map(|far| topology.id(far));
        let is_here =
            |end: &End| end.guid == at.guid && (end.port == at.port || end.port.is_none() || at.port.is_none());
        // A host that has gone is asked about by the port of its switch too.
        let is_far_host = |far: PortId| finding.is_departure() && finding.affected.contains(&far.guid);
        finding.ends.iter().any(|end| is_here(end) || Some(*end) == far.map(End::from))
            || finding.affected.contains(&at.guid)
            || far.is_some_and(is_far_host)
            || at.port_id().is_some_and(|port| finding.waiting.contains(&port))
    }

    /// The open findings about the link on a port, or about the loss of a node at one of its ends.
    pub fn findings_on_link(&self, port: PortIndex) -> impl Iterator<Item = &Finding> {
        let is_about = |finding: &Finding, end: PortIndex| {
            let id = self.topology.id(end);
            let has_node =
                finding.ends.contains(&End { guid: id.guid, port: None }) || finding.affected.contains(&id.guid);
            finding.ends.contains(&id.into())
                || has_node && matches!(finding.kind, FindingKind::NodeLost | FindingKind::Flapping)
        };
        self.findings.iter().filter(move |finding| self.topology.link_ends(port).any(|end| is_about(finding, end)))
    }
}
