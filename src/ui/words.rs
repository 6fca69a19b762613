//! An event or a cause in one plain line, the same on any screen.

use rustc_hash::FxHashSet;

use super::{
    causes::{self, Cause, Topic},
    view::View,
};
use crate::{
    fabric::{Event, EventKind},
    units,
};

/// A rise of a counter is not in the performance manager's words, which belong to `watch` and the event's detail.
pub fn of_event(view: &View, event: &Event) -> String {
    match (&event.kind, &event.subject) {
        (EventKind::Errors { counter, delta }, Some(subject)) => {
            let place = match causes::subject(view, event) {
                Some((_, Some(port))) => view.location(port).to_string(),
                _ => format!("{}/{}", subject.name, subject.port.unwrap_or_default()),
            };
            format!("{} on {place}", units::rise(*counter, *delta))
        }
        _ => without_panels(&view.retimed(&event.text)),
    }
}

/// In a line of the feed, what happened matters more than the labels on the front panel.
fn without_panels(words: &str) -> String {
    let mut parts = words.split(" (panel ");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |kept, part| kept + part.split_once(')').map_or(part, |(_label, rest)| rest))
}

/// Within `room`, where names can be shortened.
pub fn of_cause(view: &View, cause: &Cause, room: usize) -> String {
    match &cause.entries[..] {
        [only] => of_event(view, &only.event),
        _ => headline(view, cause, room),
    }
}

/// The names of the traps among a cause's events, which its headline leaves out. Empty if there are none.
pub fn traps(cause: &Cause) -> String {
    let mut names = Vec::new();
    for event in cause.events() {
        if let EventKind::Trap(notice) = &event.kind
            && !names.contains(&notice.name())
        {
            names.push(notice.name());
        }
    }
    if cause.entries.len() > 1 { names.join(", ") } else { String::new() }
}

fn headline(view: &View, cause: &Cause, room: usize) -> String {
    let topology = &view.snapshot.topology;
    match &cause.topic {
        Topic::Errors(port) => format!("{}: {}", view.location(*port), rises(cause)),
        Topic::Switch(switch) => {
            let is_own = |event: &&Event| causes::end_of(event).is_some_and(|end| end.guid == topology[*switch].guid);
            let mut own = cause.events().filter(is_own).map(|event| &event.kind);
            let was_lost = own.clone().any(|kind| *kind == EventKind::NodeLost);
            let what = match own.rfind(|kind| matches!(kind, EventKind::NodeLost | EventKind::NodeFound)) {
                Some(EventKind::NodeLost) => "was lost",
                _ if was_lost => "was lost and is back",
                _ => "has come up",
            };
            format!("{} {what}, with {}", view.catalog.title(*switch), units::plural(Changes::of(cause).links, "link"))
        }
        Topic::Host(host) => match Changes::of(cause) {
            changes if changes.links > 1 => format!("{host}: {} links {}", changes.links, changes.words()),
            _ => link_headline(view, cause, room),
        },
        Topic::Link(_) | Topic::Alone(_) => link_headline(view, cause, room),
    }
}

fn link_headline(view: &View, cause: &Cause, room: usize) -> String {
    let change =
        cause.events().find(|event| matches!(event.kind, EventKind::LinkDown { .. } | EventKind::LinkUp { .. }));
    let Some((_, Some(port))) = change.and_then(|event| causes::subject(view, event)) else {
        return cause
            .events()
            .max_by_key(|event| event.severity)
            .map(|worst| of_event(view, worst))
            .unwrap_or_default();
    };
    let what = Changes::of(cause).words();
    let link = view.link_name(port, view.snapshot.topology.far_end(port), room.saturating_sub(what.len() + 1));
    format!("{link} {what}")
}

/// `SymbolErrorCounter +2,222, PortRcvErrors +184`.
fn rises(cause: &Cause) -> String {
    let rise = |event: &Event| match event.kind {
        EventKind::Errors { counter, delta } => Some((delta, counter)),
        _ => None,
    };
    let mut rises: Vec<_> = cause.events().filter_map(rise).collect();
    rises.sort_by(|a, b| b.cmp(a));
    rises.iter().map(|&(delta, counter)| units::rise(counter, delta)).collect::<Vec<_>>().join(", ")
}

/// What a cause did to links.
struct Changes {
    links: usize,
    /// Of the link that went down most often.
    drops: u64,
    ends_up: bool,
}

impl Changes {
    fn of(cause: &Cause) -> Self {
        let mut links = FxHashSet::default();
        let mut down = FxHashSet::default();
        let mut drops = 0;
        for event in cause.events() {
            let link = causes::end_of(event).into_iter().chain(event.peer().map(Into::into)).min();
            match event.kind {
                EventKind::LinkDown { .. } => {
                    drops = event.count.max(drops);
                    down.insert(link);
                }
                EventKind::LinkUp { .. } => _ = down.remove(&link),
                _ => continue,
            }
            links.insert(link);
        }
        Self { links: links.len(), drops, ends_up: down.is_empty() }
    }

    fn words(&self) -> String {
        match (self.drops, self.ends_up) {
            (0, _) => "came up".to_owned(),
            (1, true) => "went down and up".to_owned(),
            (1, false) => "went down".to_owned(),
            (drops, true) => format!("went down {drops} times"),
            (drops, false) => format!("went down {drops} times, is down"),
        }
    }
}
