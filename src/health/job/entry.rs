//! One incident as a job met it: where, when, and how likely it is to be why the job ended.

use std::{cmp::Reverse, time::Duration};

use jiff::Timestamp;

use super::time::{JobTime, SWEEP};
use crate::{
    fabric::{End, Event, EventKind, Severity, Watched, scope::Scope},
    health::{Finding, Incident, Trait, time::after},
    wire::Counter,
};

pub struct Entry {
    pub incident: Incident,
    pub reach: Reach,
    pub onset: Onset,
    /// Its last drop or error in the job's last minutes.
    pub latest: Option<Timestamp>,
    /// When it began, or dropped its link again, if that was in the job's last minutes.
    pub struck: Option<Timestamp>,
    /// False for what is only told: it is harmless, or the job need not have met it.
    pub touched: bool,
}

/// From the farthest to the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Above the spines, where the whole cluster's traffic passes.
    Between,
    /// On an uplink of the hosts' leaves, or on a switch at its far end.
    Uplink,
    /// On the hosts' own links and leaves, or on the whole fabric.
    Own,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Onset {
    BeforeStart,
    At(Timestamp),
    /// It was there at the first look, or came while nobody looked.
    Undated,
    /// It shows in the average over the job's time.
    OnAverage,
}

pub(super) struct Context<'a> {
    pub scope: &'a Scope,
    pub time: JobTime,
    pub watched: &'a Watched,
    pub events: &'a [Event],
    pub was_end_watched: bool,
    pub spans_leaves: bool,
}

impl Entry {
    /// `None` if the incident does not bear on the job.
    pub(super) fn new(mut incident: Incident, context: &Context) -> Option<Self> {
        let (time, kind) = (context.time, incident.finding.kind);
        let began = incident.earliest_start();
        let latest_start = if kind.is(Trait::Slowing) { time.end } else { time.end_of_aftermath() };
        if !incident.finding.can_hurt_a_job() || !incident.lasted_until(time.start) || began > latest_start {
            return None;
        }
        let reach = reach(&incident.finding, context.scope)?;
        let onset = onset(&incident, context);
        if onset == Onset::Undated && began > time.end {
            return None;
        }
        let (latest, dropped) = latest_signs(&incident.finding, context);
        let struck = match onset {
            Onset::At(began) if time.last_minutes().contains(&began) => dropped.or(Some(began)),
            _ => dropped,
        };

        let is_on_its_way = reach == Reach::Own || reach == Reach::Uplink && context.spans_leaves;
        let had_healed =
            kind.is(Trait::Counted) && incident.closed.is_some() && incident.finding.last_seen < time.start;
        let came_later = began > time.end && (reach != Reach::Own || !context.was_end_watched);
        let touched = is_on_its_way && !incident.is_harmless() && !kind.is(Trait::Hiding) && !had_healed && !came_later;

        // A mute quiets the pager, and a port that someone has switched off is only `info`. Both hurt a job no less.
        incident.finding.mute = None;
        if touched && kind.is(Trait::Outage) && onset != Onset::BeforeStart {
            incident.finding.severity = incident.finding.severity.max(Severity::Warning);
        }
        Some(Self { incident, reach, onset, latest, struck, touched })
    }

    /// Whether it is of a kind that slows a job without an error.
    pub fn only_slows(&self) -> bool {
        self.incident.finding.kind.is(Trait::Slowing)
    }

    /// Greater for a likelier cause. A link that goes down ends a job more surely than one that errs.
    pub(super) fn likelihood(&self, time: JobTime) -> impl Ord + use<> {
        let Finding { kind, severity, .. } = self.incident.finding;
        let is_fault = self.touched && severity > Severity::Info;
        let goes_down = kind.is(Trait::Outage) || kind.is(Trait::Dropped);
        let distance = |moment: Timestamp| Reverse(time.end.duration_since(moment).unsigned_abs());
        let struck = self.struck.map(|struck| (self.reach, goes_down, distance(struck)));
        let (is_new, began) = match self.onset {
            Onset::BeforeStart => (false, None),
            Onset::At(began) => (true, Some(distance(began))),
            Onset::Undated | Onset::OnAverage => (true, None),
        };
        (is_fault, !self.only_slows(), struck, self.reach, self.latest.is_some(), is_new, severity, began)
    }
}

impl Finding {
    /// False for what only tidiness or a later day would miss, such as old errors or a standby SM.
    pub fn can_hurt_a_job(&self) -> bool {
        let is_felt = self.severity > Severity::Info || self.kind.is(Trait::Slowing) || self.kind.is(Trait::Outage);
        is_felt && !self.kind.is(Trait::Standby)
    }
}

fn reach(finding: &Finding, scope: &Scope) -> Option<Reach> {
    // Of other kinds, one that names no place is our own link, or has lost its hosts in a recording's plain rows.
    if finding.kind.is(Trait::FabricWide) {
        return Some(Reach::Own);
    }
    if finding.ends.is_empty() && finding.affected.is_empty() {
        return None;
    }
    let topology = scope.topology();
    let is_own = |end: End| {
        let Some(node) = topology.node_index(end.guid) else { return false };
        scope.names_node(node) || end.port.is_none() && topology[node].slots().any(|port| scope.has_leaf_of(port))
    };
    if finding.places().any(is_own) {
        Some(Reach::Own)
    } else if scope.admits_finding(finding) {
        Some(Reach::Uplink)
    } else if scope.between().admits_finding(finding) {
        Some(Reach::Between)
    } else {
        None
    }
}

fn onset(incident: &Incident, context: &Context) -> Onset {
    let first_seen = incident.finding.first_seen;
    // Errors that rise from the first look on have probably risen before it.
    let margin = if incident.finding.kind.is(Trait::Counted) { SWEEP } else { Duration::from_millis(500) };
    let first_look = context.watched.0.first().map(|span| span.start);
    let is_of_first_look = first_look.is_none_or(|look| context.time.start < look && first_seen <= after(look, margin));
    // What came in a gap and was over by its end is dated from the last reading before that gap.
    let next_gap = context.watched.gaps(Some(first_seen), after(first_seen, SWEEP)).into_iter().next();
    let is_of_gap = next_gap.is_some_and(|gap| incident.finding.last_seen >= gap.end && incident.closed.is_some());
    if is_of_gap || incident.began_after.is_some() && first_seen >= context.time.start {
        Onset::Undated
    } else if first_seen < context.time.start {
        Onset::BeforeStart
    } else if is_of_first_look {
        Onset::Undated
    } else {
        Onset::At(first_seen)
    }
}

/// The last drop or error of a finding that rests on counters, and its last drop, in the job's last minutes.
fn latest_signs(finding: &Finding, context: &Context) -> (Option<Timestamp>, Option<Timestamp>) {
    if !finding.kind.is(Trait::Counted) {
        return (None, None);
    }
    let last_minutes = context.time.last_minutes();
    let (mut latest, mut dropped) = (None, None);
    if last_minutes.contains(&finding.last_seen) {
        latest = Some(finding.last_seen);
    }
    for event in context.events.iter().filter(|event| last_minutes.contains(&event.time)) {
        let is_drop = match event.kind {
            EventKind::LinkDown { .. } | EventKind::Errors { counter: Counter::LinkDownedCounter, .. } => true,
            EventKind::Errors { .. } => false,
            _ => continue,
        };
        if finding.ends.iter().filter_map(|end| end.port_id()).any(|port| event.concerns(port)) {
            latest = latest.max(Some(event.time));
            if is_drop && finding.kind.is(Trait::Dropped) {
                dropped = dropped.max(Some(event.time));
            }
        }
    }
    (latest, dropped)
}
