//! The feed's entries gathered by cause, so that one host's restart is one row.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

use super::view::View;
use crate::{
    fabric::{ClearCause, End, Event, EventKind, FeedEntry, NodeIndex, PortIndex, Severity, Text},
    health::FindingKind,
    wire::{Counter, trap::TrapNumber},
};

/// After a longer silence, the same link or host has a new cause.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(5);
/// A switch's notice or its loss belongs with what happened to its links this close in time.
const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(30);

/// One row of the feed.
pub struct Cause {
    pub topic: Topic,
    /// Oldest first; never empty.
    pub entries: Vec<Arc<FeedEntry>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// A host's links went down or came up.
    Host(Text),
    /// A switch was lost or came back, with its links and the nodes behind it.
    Switch(NodeIndex),
    /// A link between switches went down or came up; by its lower end.
    Link(PortIndex),
    /// A port's error counters rose.
    Errors(PortIndex),
    /// An entry that stands alone.
    Alone(u64),
}

impl Cause {
    /// Stays with the row while entries join it.
    pub fn id(&self) -> u64 {
        self.entries.iter().map(|entry| entry.id).min().unwrap_or_default()
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Event> + Clone {
        self.entries.iter().map(|entry| &entry.event)
    }

    pub fn time(&self) -> Timestamp {
        self.events().map(|event| event.time).max().unwrap_or_default()
    }

    pub fn severity(&self) -> Severity {
        self.events().map(|event| event.severity).max().unwrap_or(Severity::Info)
    }
}

/// `entries` are oldest first, and so are the causes, by their latest entry.
pub fn gather<'a>(view: &View, entries: impl Iterator<Item = &'a Arc<FeedEntry>> + Clone) -> Vec<Cause> {
    let moments = Moments::new(view, entries.clone());
    let mut causes: Vec<(usize, Cause)> = Vec::new();
    let mut latest = FxHashMap::<Topic, usize>::default();
    for (position, entry) in entries.enumerate() {
        let topic = moments.topic(view, entry).unwrap_or(Topic::Alone(entry.id));
        let goes_on = |(_, cause): &&mut (usize, Cause)| {
            cause.entries.last().is_some_and(|last| entry.first.duration_since(last.event.time) <= LONGEST_PAUSE)
        };
        match latest.get(&topic).map(|&place| &mut causes[place]).filter(goes_on) {
            Some((last_position, cause)) => {
                *last_position = position;
                cause.entries.push(entry.clone());
            }
            None => {
                latest.insert(topic.clone(), causes.len());
                causes.push((position, Cause { topic, entries: vec![entry.clone()] }));
            }
        }
    }
    causes.sort_by_key(|(last_position, _)| *last_position);
    causes.into_iter().map(|(_, cause)| cause).collect()
}

/// When switches were lost or found, and when each switch's links changed.
#[derive(Default)]
struct Moments {
    switches: FxHashMap<NodeIndex, Vec<Timestamp>>,
    links: FxHashMap<NodeIndex, Vec<(Timestamp, PortIndex)>>,
}

impl Moments {
    fn new<'a>(view: &View, entries: impl Iterator<Item = &'a Arc<FeedEntry>>) -> Self {
        let topology = &view.snapshot.topology;
        let mut moments = Self::default();
        for FeedEntry { event, .. } in entries.map(Arc::as_ref) {
            match (&event.kind, subject(view, event)) {
                (EventKind::NodeLost | EventKind::NodeFound, Some((node, _))) if topology[node].is_switch() => {
                    moments.switches.entry(node).or_default().push(event.time);
                }
                (EventKind::LinkDown { .. } | EventKind::LinkUp { .. }, Some((_, Some(port)))) => {
                    for end in topology.link_ends(port) {
                        moments.links.entry(topology[end].node).or_default().push((event.time, port));
                    }
                }
                _ => {}
            }
        }
        moments
    }

    fn topic(&self, view: &View, entry: &FeedEntry) -> Option<Topic> {
        let event = &entry.event;
        let topology = &view.snapshot.topology;
        let (node, port) = subject(view, event)?;
        if !is_about_link_state(event) {
            return match event.kind {
                EventKind::Errors { .. } => port.map(Topic::Errors),
                _ => None,
            };
        }
        if self.was_lost_or_found(node, event.time) {
            return Some(Topic::Switch(node));
        }
        let port = match port {
            Some(port) => port,
            None if topology[node].is_switch() => self.link_that_changed(node, event.time)?,
            None => topology.ports_of(node).next()?.0,
        };
        let nodes = topology.link_ends(port).map(|end| topology[end].node);
        if let Some(switch) = nodes.clone().find(|&node| self.was_lost_or_found(node, event.time)) {
            return Some(Topic::Switch(switch));
        }
        match nodes.clone().find_map(|node| view.snapshot.hosts.host_of(node)) {
            Some(host) => Some(Topic::Host(host.name.clone())),
            None => topology.link_ends(port).min().map(Topic::Link),
        }
    }

    fn was_lost_or_found(&self, switch: NodeIndex, time: Timestamp) -> bool {
        self.switches.get(&switch).is_some_and(|times| times.iter().any(|&then| apart(then, time) <= SAME_MOMENT))
    }

    /// A switch's notice does not say which of its links changed.
    fn link_that_changed(&self, switch: NodeIndex, time: Timestamp) -> Option<PortIndex> {
        let &(then, port) = self.links.get(&switch)?.iter().min_by_key(|(then, _)| apart(*then, time))?;
        (apart(then, time) <= SAME_MOMENT).then_some(port)
    }
}

fn apart(a: Timestamp, b: Timestamp) -> SignedDuration {
    a.duration_since(b).abs()
}

pub fn end_of(event: &Event) -> Option<End> {
    event.subject.as_ref().map(|subject| End { guid: subject.guid, port: subject.port })
}

/// The node that an event is about, and the port if it names one.
pub fn subject(view: &View, event: &Event) -> Option<(NodeIndex, Option<PortIndex>)> {
    let topology = &view.snapshot.topology;
    let end = end_of(event)?;
    Some((topology.node_index(end.guid)?, end.port_id().and_then(|id| topology.port_index(id))))
}

/// Whether a link that goes down and comes up brings such an event with it.
fn is_about_link_state(event: &Event) -> bool {
    const GID_IN_SERVICE: TrapNumber = TrapNumber(64);
    const GID_OUT_OF_SERVICE: TrapNumber = TrapNumber(65);
    const LINK_STATE_CHANGE: TrapNumber = TrapNumber(128);
    match &event.kind {
        EventKind::LinkDown { .. } | EventKind::LinkUp { .. } | EventKind::NodeLost | EventKind::NodeFound => true,
        EventKind::Cleared { cause, .. } => *cause == ClearCause::Reboot,
        EventKind::Errors { counter, .. } => *counter == Counter::LinkDownedCounter,
        EventKind::Trap(notice) => matches!(notice.trap, Some(GID_IN_SERVICE | GID_OUT_OF_SERVICE | LINK_STATE_CHANGE)),
        EventKind::Finding { finding, .. } => {
            matches!(
                finding.parse(),
                Ok(FindingKind::LinkDown | FindingKind::NodeLost | FindingKind::Flapping | FindingKind::NotActive)
            )
        }
        _ => false,
    }
}
