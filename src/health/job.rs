//! What the fabric did to some hosts in some time: the account that a job's verdict rests on.

mod congestion;
mod entry;
mod time;
mod touching;
mod traffic;

use std::{cmp::Reverse, collections::BTreeSet, ops::Range, sync::Arc};

pub use entry::{Entry, Onset, Reach};
use jiff::Timestamp;
pub use time::JobTime;
pub use traffic::Laggard;

use super::{Finding, Incident, Snapshot, Thresholds};
use crate::fabric::{Counts, Event, Observation, Watched, scope::Scope};

/// What a recording holds of a job's time.
pub struct Bounds {
    /// The last reading before its start, and the first after its end.
    pub before: Observation,
    pub after: Observation,
    /// The first and the last reading within it whose traffic was kept.
    pub traffic: Option<[Observation; 2]>,
    /// Those of its last minutes.
    pub events: Vec<Event>,
}

/// All that is known of one subnet.
pub struct Records {
    /// The subnet as near to the job's end as it is known.
    pub snapshot: Snapshot,
    pub bounds: Option<Bounds>,
    /// Of any time and place.
    pub incidents: Vec<Incident>,
    pub watched: Watched,
}

pub struct Account {
    /// Scoped to the hosts, with the rises of their time. Its findings are those that touched them, ended or not.
    pub snapshot: Snapshot,
    pub time: JobTime,
    /// The likeliest cause first.
    pub entries: Vec<Entry>,
    pub unwatched: Vec<Range<Timestamp>>,
    /// Whether a recording has the counters of that time. The memory has only the findings.
    pub is_recorded: bool,
    /// The one that carried least first.
    pub laggards: Vec<Laggard>,
}

impl Account {
    /// `scope` was made for the topology of the records' snapshot.
    pub fn new(records: Records, scope: Arc<Scope>, time: JobTime, thresholds: &Thresholds) -> Self {
        let Records { mut snapshot, bounds, incidents, watched } = records;
        let unwatched = time.unwatched(&watched);
        let context = entry::Context {
            scope: &scope,
            time,
            watched: &watched,
            events: bounds.as_ref().map_or(&[], |bounds| &bounds.events),
            was_end_watched: unwatched.last().is_none_or(|gap| gap.end < time.end),
            spans_leaves: spans_leaves(&snapshot, &scope),
        };
        let mut entries: Vec<_> = incidents.into_iter().filter_map(|incident| Entry::new(incident, &context)).collect();
        if let Some(traffic) = bounds.as_ref().and_then(|bounds| bounds.traffic.as_ref()) {
            let told = entries.iter().map(|entry| entry.incident.finding.clone()).collect();
            for incident in congestion::between_readings(traffic, told, snapshot.hosts.rule(), &scope, thresholds) {
                if let Some(entry) = Entry::new(incident, &context) {
                    entries.push(Entry { onset: Onset::OnAverage, struck: None, ..entry });
                }
            }
        }
        entries.sort_by_cached_key(|entry| Reverse(entry.likelihood(time)));

        let mut laggards = Vec::new();
        if let Some(bounds) = &bounds {
            count_rises_since(&bounds.before, &mut snapshot, &scope);
            if let Some(traffic) = &bounds.traffic {
                laggards = traffic::laggards(&snapshot, &scope, traffic);
            }
        }
        let findings = |touched: bool| -> Arc<Vec<Finding>> {
            let entries = entries.iter().filter(|entry| entry.touched == touched);
            Arc::new(entries.map(|entry| entry.incident.finding.clone()).collect())
        };
        let snapshot = Snapshot {
            scope: Some(scope.clone()),
            findings: findings(true),
            findings_between: findings(false),
            incidents: Arc::new(entries.iter().map(|entry| entry.incident.clone()).collect()),
            ..Snapshot::from(snapshot.observed)
        };
        Self { snapshot, time, entries, unwatched, is_recorded: bounds.is_some(), laggards }
    }

    pub fn was_never_watched(&self) -> bool {
        self.unwatched.iter().any(|gap| gap.start <= self.time.start && gap.end >= self.time.end)
    }
}

/// Whether the hosts hang on different leaves, so that traffic between them must cross uplinks.
fn spans_leaves(observed: &Observation, scope: &Scope) -> bool {
    let topology = &observed.topology;
    let mut leaves_of_hosts = BTreeSet::new();
    for host in observed.hosts.all() {
        let adapters = host.adapters.iter().filter(|adapter| scope.names_node(adapter.node));
        let switch_ports = adapters.flat_map(|it| topology.ports_of(it.node)).filter_map(|(_, port)| port.last_peer());
        let leaves: BTreeSet<_> = switch_ports.map(|port| topology[port].node).collect();
        if !leaves.is_empty() {
            leaves_of_hosts.insert(leaves);
        }
    }
    leaves_of_hosts.len() > 1
}

fn count_rises_since(before: &Observation, observed: &mut Observation, scope: &Scope) {
    for port in scope.ports() {
        let earlier = before.topology.port_index(observed.topology.id(port)).map(|port| &before.readings[port]);
        let reading = &mut observed.readings[port];
        let mut rises = Counts::default();
        // Narrow counters cannot be compared with wide ones.
        if let Some(earlier) = earlier.filter(|earlier| earlier.agent.wide_errors == reading.agent.wide_errors) {
            rises = reading.rises_since(earlier);
            // A reset wipes a rise from the totals, but not from what the recorder has counted.
            for counter in (reading.known & earlier.known).iter() {
                let counted = reading.risen.get(counter).saturating_sub(earlier.risen.get(counter));
                rises.set(counter, counted.max(rises.get(counter)));
            }
        }
        reading.risen = rises;
    }
}
