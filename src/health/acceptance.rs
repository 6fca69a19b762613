//! Watches many links at once, and gives a verdict on each.

use std::time::Duration;

use super::{
    FindingKind, LinkWatch, Snapshot, Thresholds,
    plan::CableState,
    rules::rates::Likes,
    verification::{LinkResult, Reason, ResultRow, Verification},
};
use crate::{
    fabric::{Event, Link, PortIndex},
    units,
};

struct Watched {
    watch: LinkWatch,
    link: Link,
    rate: Option<String>,
    latest: Option<Verification>,
}

pub struct Acceptance {
    links: Vec<Watched>,
    thresholds: Thresholds,
    /// Of the topology by which the links' rates were last judged.
    revision: Option<u64>,
}

impl Acceptance {
    /// `ports` has one end of each link.
    pub fn new(snapshot: &Snapshot, ports: &[PortIndex], planned: Duration, thresholds: Thresholds) -> Self {
        let watched = |&port: &PortIndex| Watched {
            watch: LinkWatch::new(snapshot, port, planned),
            link: Link::of(&snapshot.topology, port),
            rate: snapshot.topology.rate_name(port),
            latest: None,
        };
        Self { links: ports.iter().map(watched).collect(), thresholds, revision: None }
    }

    /// Takes each snapshot, and the events since the one before. A link that has failed stays so.
    pub fn observe(&mut self, snapshot: &Snapshot, events: &[Event]) {
        let revision = Some(snapshot.topology.revision());
        let likes = if self.revision == revision { None } else { Some(Likes::new(&snapshot.topology)) };
        self.revision = revision;
        for link in self.links.iter_mut().filter(|link| !link.has_failed()) {
            if let Some(likes) = &likes {
                link.watch.compare_rate(snapshot, likes);
            }
            link.latest = Some(link.watch.observe(snapshot, events, &self.thresholds));
        }
    }

    pub fn is_finished(&self) -> bool {
        self.links.iter().all(Watched::is_finished)
    }

    /// The link that has been watched longest.
    pub fn longest(&self) -> Option<&Verification> {
        self.links.iter().filter_map(|link| link.latest.as_ref()).max_by_key(|latest| latest.watched)
    }

    /// A row for each link, and then for whatever should be there and could not be watched.
    pub fn rows(&self, snapshot: &Snapshot) -> Vec<ResultRow> {
        let row = |link: &Watched| Some(link.latest.as_ref()?.row(link.link.in_full(), link.rate.clone()));
        self.links.iter().filter_map(row).chain(unwatched(snapshot)).collect()
    }
}

impl Watched {
    fn has_failed(&self) -> bool {
        self.latest.as_ref().is_some_and(|latest| latest.result == LinkResult::Fail)
    }

    fn is_finished(&self) -> bool {
        self.latest.as_ref().is_some_and(|latest| latest.finished)
    }
}

fn unwatched(snapshot: &Snapshot) -> Vec<ResultRow> {
    let Some(scope) = &snapshot.scope else { return Vec::new() };
    let topology = &snapshot.topology;
    let row = |result, link: String, text: &str, remedy: &str| {
        let reasons = vec![Reason { text: text.into(), remedy: remedy.into() }];
        ResultRow { result, ends: Vec::new(), link, rate: None, reasons, error_rate: None }
    };
    let mut rows = Vec::new();
    if let Some(plan) = &snapshot.plan {
        for cable in plan.cables.iter().filter(|cable| cable.state == CableState::Missing && cable.is_in_scope(scope)) {
            // One that was seen to go down has a row already.
            let was_seen = cable
                .ports()
                .any(|end| topology.far_end(end).is_some_and(|far| cable.opposite(end).port() == Some(far)));
            if !was_seen {
                let name = plan.cable_name(topology, cable);
                rows.push(row(
                    LinkResult::Fail,
                    name,
                    "The planned cable is missing",
                    "Run fabrictop check with this plan.",
                ));
            }
        }
        if !plan.left_out.is_empty() {
            let text = format!("{} could not be checked", units::plural(plan.left_out.len(), "row"));
            rows.push(row(LinkResult::Inconclusive, "The plan".into(), &text, "Run fabrictop check with this plan."));
        }
    }
    for name in scope.unmatched() {
        let remedy = "Check the name, and whether that host is up.";
        rows.push(row(LinkResult::Inconclusive, name.to_string(), "It is not on the fabric", remedy));
    }
    for finding in snapshot.findings.iter().filter(|finding| finding.kind == FindingKind::Uneven) {
        if let Some(hosts) = &finding.hosts {
            rows.push(row(LinkResult::Inconclusive, hosts.to_string(), &finding.summary, &finding.advice));
        }
    }
    rows
}
