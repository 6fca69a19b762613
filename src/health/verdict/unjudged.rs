//! The errors that no finding or incident tells of: what rose within the limits, and what a first look finds.

use std::{collections::BTreeMap, time::Duration};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    caveat::{Note, PortCounts, WorstPorts},
    sighting::{Sighting, is_read},
};
use crate::{
    fabric::{Counts, End, Look, Moment, PortId, PortIndex, Reading, Topology, UndatedTotals},
    health::{
        Finding, Incident, Snapshot, Trait, Viewpoint,
        evidence::{Signal, old_totals::floor},
    },
    wire::{Counter, CounterSet},
};

const MOST_NAMED: usize = 3;
/// A first look lasts this long, in one run or in several.
const FIRST_LOOK: Duration = Duration::from_mins(15);

/// Whether nothing is known of the time just before the snapshot.
pub fn has_no_past(snapshot: &Snapshot) -> bool {
    if snapshot.earlier.is_some() || snapshot.baseline.as_ref().is_some_and(|baseline| baseline.counters.is_some()) {
        return false;
    }
    has_just_begun(snapshot)
}

fn has_just_begun(snapshot: &Snapshot) -> bool {
    let is_young = snapshot.viewpoint == Viewpoint::Live && snapshot.taken.moment < Moment::START + FIRST_LOOK;
    snapshot.sweep_count == 1 || is_young || snapshot.was_first_look
}

/// An earlier look may have covered only a part of the fabric.
pub fn is_first_look_at(snapshot: &Snapshot, port: PortIndex) -> bool {
    match &snapshot.earlier {
        Some(earlier) => has_just_begun(snapshot) && !earlier.has_counters_of(snapshot.topology.id(port)),
        None => has_no_past(snapshot),
    }
}

/// Notes the ports that hold physical errors or drops from before a first look. With any, it is no all-clear.
pub fn note_old_totals(seen: &mut Sighting, snapshot: &Snapshot, read: &[PortIndex]) {
    if let Some(worst) = old_totals(snapshot, read) {
        seen.is_first_look = true;
        seen.notes.push(Note::OldTotals(worst));
    }
}

/// What a first look has named, for the looks that follow it closely to name too.
pub fn undated_totals(snapshot: &Snapshot) -> BTreeMap<PortId, UndatedTotals> {
    let is_judged = |&port: &PortIndex| snapshot.in_scope(port) && is_read(snapshot, port);
    let read: Vec<_> = snapshot.topology.counted_ports().filter(is_judged).collect();
    let mut undated = BTreeMap::new();
    for PortCounts { port, counts } in old_totals(snapshot, &read).into_iter().flat_map(|ports| ports.worst) {
        let first_read = recently_named(snapshot, port).map_or(snapshot.taken.wall, |named| named.first_read);
        undated.insert(snapshot.topology.id(port), UndatedTotals { first_read, counts });
    }
    undated
}

fn recently_named(snapshot: &Snapshot, port: PortIndex) -> Option<&UndatedTotals> {
    let named = snapshot.earlier.as_ref()?.runs.undated.get(&snapshot.topology.id(port))?;
    if snapshot.taken.wall.duration_since(named.first_read).unsigned_abs() < FIRST_LOOK { Some(named) } else { None }
}

fn old_totals(snapshot: &Snapshot, read: &[PortIndex]) -> Option<WorstPorts> {
    let physical: CounterSet = CounterSet::ERRORS.iter().filter(|&counter| floor(counter).is_some()).collect();
    let suspects = snapshot.findings.iter().filter(|finding| finding.kind.is(Trait::Hardware));
    let named: FxHashSet<_> = suspects.flat_map(|finding| &finding.ends).collect();
    let worst = worst_ports(read, |port| {
        let reading = &snapshot.readings[port];
        let mut old = Counts::default();
        if !reading.totals.has_rare() || named.contains(&End::from(snapshot.topology.id(port))) {
            return old;
        }
        if is_first_look_at(snapshot, port) {
            for counter in physical.iter() {
                old.set(counter, reading.totals.get(counter).saturating_sub(reading.risen.get(counter)));
            }
        } else if let Some(named) = recently_named(snapshot, port) {
            // A total that has fallen was reset.
            for &(counter, total) in
                named.counts.iter().filter(|&&(counter, total)| reading.totals.get(counter) >= total)
            {
                old.set(counter, total);
            }
        }
        old
    })?;
    Some(WorstPorts { is_beside_findings: !named.is_empty(), ..worst })
}

/// Notes the errors that rose in this run, or since the earlier look or the baseline, or that no check has named yet.
pub fn note_rises(seen: &mut Sighting, snapshot: &Snapshot, read: &[PortIndex]) {
    let incidents = snapshot.incidents.iter();
    let rises = UnjudgedRises::new(snapshot.earlier.as_deref(), snapshot.findings.iter(), incidents);
    let worst = worst_ports(read, |port| {
        let reading = &snapshot.readings[port];
        rises.at(&snapshot.topology, port, reading, &reading.risen)
    });
    if let Some(worst) = worst {
        seen.notes.push(Note::UnjudgedRises(worst));
    }
}

/// What rose since an earlier look and is told by no finding or incident, with what that look had left unnamed.
pub struct UnjudgedRises<'a> {
    earlier: Option<&'a Look>,
    told: Told,
}

impl<'a> UnjudgedRises<'a> {
    pub fn new<'b>(
        earlier: Option<&'a Look>,
        findings: impl Iterator<Item = &'b Finding>,
        incidents: impl Iterator<Item = &'b Incident>,
    ) -> Self {
        let mut told = Told(FxHashMap::default());
        let since = incidents.filter(|it| earlier.is_none_or(|earlier| it.finding.last_seen > earlier.taken));
        for finding in findings.chain(since.map(|incident| &incident.finding)) {
            told.add(finding);
        }
        Self { earlier, told }
    }

    /// `watched` is what the port was seen to count, which a reset may since have wiped from its `reading`.
    pub fn at(&self, topology: &Topology, port: PortIndex, reading: &Reading, watched: &Counts) -> Counts {
        let id = topology.id(port);
        let mut rises = Counts::default();
        let unnamed = self.earlier.and_then(|earlier| earlier.runs.unnamed.get(&id));
        if !reading.totals.has_rare() && !watched.has_rare() && unnamed.is_none() {
            return rises;
        }
        let since_earlier = match self.earlier.and_then(|earlier| earlier.reading(id)) {
            // Narrow counters cannot be compared with wide ones.
            Some(earlier) if earlier.agent.wide_errors == reading.agent.wide_errors => reading.rises_since(earlier),
            _ => Counts::default(),
        };
        for counter in (CounterSet::ERRORS - CounterSet::ROUTINE - self.told.on_link(topology, port)).iter() {
            rises.set(counter, watched.get(counter).max(since_earlier.get(counter)));
            rises.add(counter, unnamed.map_or(0, |unnamed| unnamed.get(counter)));
        }
        rises
    }
}

/// The ports that have any of these counts. Those whose counts say most against a cable come first.
fn worst_ports(read: &[PortIndex], counts_of: impl Fn(PortIndex) -> Counts) -> Option<WorstPorts> {
    let weight = |&(counter, count): &(Counter, u64)| match floor(counter) {
        Some(floor) => (true, count.saturating_mul(1000) / floor),
        None => (false, count),
    };
    let mut ports = Vec::new();
    for &port in read {
        let all = counts_of(port);
        if all.has_rare() {
            let mut counts: Vec<_> = CounterSet::ERRORS.iter().map(|counter| (counter, all.get(counter))).collect();
            counts.retain(|&(_, count)| count > 0);
            counts.sort_by_key(|count| std::cmp::Reverse(weight(count)));
            ports.push(PortCounts { port, counts });
        }
    }
    let count = ports.len();
    ports.sort_by_cached_key(|port| std::cmp::Reverse(port.counts.first().map(weight)));
    ports.truncate(MOST_NAMED);
    if count == 0 { None } else { Some(WorstPorts { count, worst: ports, is_beside_findings: false }) }
}

/// The counters of each port or node that a finding or an incident accounts for.
struct Told(FxHashMap<End, CounterSet>);

impl Told {
    fn add(&mut self, finding: &Finding) {
        let went_down = finding.kind.is(Trait::Outage) || finding.kind.is(Trait::Dropped);
        // A report leaves out the evidence of a finding that is muted.
        let lists_all_counters =
            finding.kind.is(Trait::Counted) && finding.kind.is(Trait::BadSignal) && finding.mute.is_none();
        let is_told = |signal: Signal| {
            let is_of_outage = went_down && (signal.is_drop() || signal.comes_with_drops());
            is_of_outage || signal.kind() == Some(finding.kind) || lists_all_counters
        };
        let counters: CounterSet = CounterSet::ERRORS.iter().filter(|&it| is_told(Signal::Counter(it))).collect();

        // A finding about a whole node covers the node's links only if the node went down.
        let nodes = finding.affected.iter().map(|&guid| End { guid, port: None });
        for end in finding.ends.iter().copied().chain(nodes).filter(|end| went_down || end.port.is_some()) {
            *self.0.entry(end).or_default() |= counters;
        }
    }

    fn on_link(&self, topology: &Topology, port: PortIndex) -> CounterSet {
        let mut counters = CounterSet::EMPTY;
        for id in topology.link_ends(port).map(|end| topology.id(end)) {
            for end in [id.into(), End { guid: id.guid, port: None }] {
                counters |= self.0.get(&end).copied().unwrap_or_default();
            }
        }
        counters
    }
}
