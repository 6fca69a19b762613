//! What a key acts on.

use std::sync::Arc;

use crate::{
    fabric::{End, FeedEntry, jobs::JobRun},
    health::{Finding, Incident, Snapshot},
};

/// A place in the fabric, and the finding, incident or events that led there.
#[derive(Clone, Debug, Default)]
pub struct KeyTarget {
    pub end: Option<End>,
    pub finding: Option<Finding>,
    pub incident: Option<Incident>,
    pub job: Option<JobRun>,
    /// All of one cause, oldest first.
    pub events: Vec<Arc<FeedEntry>>,
}

impl KeyTarget {
    pub fn at(end: impl Into<End>) -> Self {
        Self { end: Some(end.into()), ..Self::default() }
    }

    pub fn of_finding(finding: &Finding) -> Self {
        Self { end: first_end(finding), finding: Some(finding.clone()), ..Self::default() }
    }

    pub fn of_incident(incident: &Incident) -> Self {
        Self { end: first_end(&incident.finding), incident: Some(incident.clone()), ..Self::default() }
    }

    /// The incident, unless it is an open finding of this snapshot, as it is in a recording of its time.
    pub fn ended_incident(&self, snapshot: &Snapshot) -> Option<&Incident> {
        let incident = self.incident.as_ref()?;
        let (id, first_seen) = (&incident.finding.id, incident.finding.first_seen);
        let is_open = snapshot.all_findings().any(|open| open.id == *id && open.first_seen == first_seen);
        if is_open { None } else { Some(incident) }
    }

    /// The event, if there is just one.
    pub fn event(&self) -> Option<&FeedEntry> {
        match &self.events[..] {
            [only] => Some(only),
            _ => None,
        }
    }
}

/// A finding about a whole host has no ends, only the adapters that it affects.
fn first_end(finding: &Finding) -> Option<End> {
    let adapter = finding.affected.first().map(|&guid| End { guid, port: None });
    finding.ends.first().copied().or(adapter)
}
