//! A finding that opens, changes severity or closes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::{
    fabric::{
        End, Event, EventKind, Severity, Subject, Text,
        jobs::{self, JobRun},
        label,
    },
    health::{Finding, Incident, Snapshot, Trait},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Opened,
    /// The finding had this severity before. If it still has, it has got worse since its link has died.
    Regraded(Severity),
    /// A worse finding has taken its place, and its story goes on there.
    Replaced,
    Closed,
}

/// How one list of findings differs from an earlier one: those that closed or were replaced, in their last
/// words, and then those that opened or changed severity.
pub fn changes<'a>(
    before: impl IntoIterator<Item = &'a Finding>,
    after: impl IntoIterator<Item = &'a Finding>,
) -> Vec<(Change, &'a Finding)> {
    let mut gone: BTreeMap<_, _> = before.into_iter().map(|finding| (&finding.id, finding)).collect();
    let mut replaced = BTreeSet::new();
    let mut open = Vec::new();
    for finding in after {
        replaced.extend(&finding.replaces);
        let known_as = gone.remove(&finding.id);
        if let Some(change) = Change::of_open(finding, known_as) {
            open.push((change, finding));
        }
    }
    let end = |finding: &Finding| if replaced.contains(&finding.id) { Change::Replaced } else { Change::Closed };
    gone.into_values().map(|finding| (end(finding), finding)).chain(open).collect()
}

impl Change {
    /// The change of a finding that is open, given how it was last known as open.
    pub fn of_open(finding: &Finding, known_as: Option<&Finding>) -> Option<Self> {
        match known_as {
            None => Some(Self::Opened),
            Some(before) if before.severity != finding.severity || finding.has_died && !before.has_died => {
                Some(Self::Regraded(before.severity))
            }
            Some(_) => None,
        }
    }

    /// The event that tells of this change. That of a muted or closed finding is only `info`.
    pub fn event(self, finding: &Finding, is_muted: bool, snapshot: &Snapshot) -> Event {
        let severity =
            if is_muted || matches!(self, Self::Closed | Self::Replaced) { Severity::Info } else { finding.severity };
        let subject = finding.ends.first().map(|end| {
            let baseline = snapshot.baseline.as_ref().map(|baseline| &baseline.topology);
            let mut topologies = std::iter::once(&snapshot.topology).chain(baseline);
            let name = topologies.find_map(|topology| Some(topology[topology.node_index(end.guid)?].title()));
            Subject { guid: end.guid, name: name.unwrap_or_else(|| end.guid.to_string().into()), port: end.port }
        });
        let id = finding.id.clone();
        let name = finding.kind.name().into();
        let (kind, verb) = match self {
            Self::Opened => (EventKind::Finding { id, finding: name, open: true }, "opened".into()),
            Self::Regraded(before) if before == finding.severity => {
                (EventKind::FindingChanged { id, finding: name }, "got worse".into())
            }
            Self::Regraded(_) => {
                (EventKind::FindingChanged { id, finding: name }, format!("is now {}", finding.severity))
            }
            Self::Replaced => {
                (EventKind::Finding { id, finding: name, open: false }, "gave way to a worse finding".into())
            }
            Self::Closed if snapshot.is_still_gone(finding) => {
                (EventKind::Finding { id, finding: name, open: false }, "is still gone, and no longer watched".into())
            }
            Self::Closed => (EventKind::Finding { id, finding: name, open: false }, "closed".into()),
        };
        let muted = if is_muted { " (muted)" } else { "" };
        let text = format!("{} {verb}{muted}: {}", finding.kind, finding.text);
        Event::new(snapshot.taken.wall, severity, kind, subject, text)
    }
}

/// The event that tells of an incident which began and ended while nobody looked.
pub fn missed_event(incident: &Incident, snapshot: &Snapshot) -> Event {
    let finding = &incident.finding;
    let severity = if incident.excuse.is_some() { Severity::Info } else { finding.severity };
    let text = format!("{} came and went: {}", finding.kind, incident.line());
    Event { severity, text: text.into(), ..Change::Closed.event(finding, false, snapshot) }
}

/// A change with all that a person needs to act on it, since it is read away from any snapshot.
#[derive(Clone, Debug)]
pub struct FindingChange {
    pub change: Change,
    pub finding: Finding,
    pub event: Event,
    /// For each of the finding's ends, what is known of where it is.
    pub ends: Vec<EndNames>,
    /// Those on the hosts that it touches. `None` if the jobs are not known.
    pub jobs: Option<Vec<JobRun>>,
}

#[derive(Clone, Debug, Default)]
pub struct EndNames {
    pub node: Option<Text>,
    pub panel: Option<Text>,
}

impl FindingChange {
    pub fn new(change: Change, mut finding: Finding, snapshot: &Snapshot) -> Self {
        // The end of an outage is told in hindsight: with all hosts that went, or with the device that took their place.
        if change == Change::Closed
            && finding.kind.is(Trait::Outage)
            && let Some(ended) = snapshot.incidents.iter().find(|it| it.finding.id == finding.id)
            && ended.finding.last_seen >= finding.last_seen
        {
            finding = Finding { severity: finding.severity, ..ended.finding.clone() };
        }
        let topology = &snapshot.topology;
        let names = |end: &End| EndNames {
            node: topology.node_index(end.guid).map(|node| topology[node].title()),
            panel: end.port_id().and_then(|id| label::of_port(topology, topology.port_index(id)?)),
        };
        let ends = finding.ends.iter().map(names).collect();
        let mut event = change.event(&finding, false, snapshot);
        let jobs = snapshot.jobs_at(finding.places());
        if let Some(jobs @ [_, ..]) = jobs.as_deref() {
            event.text = format!("{}. Jobs there: {}", event.text, jobs::in_words(jobs)).into();
        }
        Self { change, event, ends, jobs: jobs.map(|jobs| jobs.into_iter().cloned().collect()), finding }
    }

    pub fn time(&self) -> Timestamp {
        self.event.time
    }

    /// The worse of its severities before and after, so that whoever heard of a fault also hears of its end.
    pub fn urgency(&self) -> Severity {
        match self.change {
            Change::Regraded(before) => before.max(self.finding.severity),
            Change::Opened | Change::Replaced | Change::Closed => self.finding.severity,
        }
    }
}
