//! What a key acts on.

use std::sync::Arc;

use crate::{
    fabric::{End, FeedEntry, jobs::JobRun},
    health::{Finding, Incident},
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
