//! What a look could and could not see. An all-clear rests on this as a finding rests on its evidence.

use std::fmt;

use rustc_hash::FxHashSet;

use super::{Finding, FindingKind, Snapshot, plan::CableState};
use crate::{
    fabric::{Baseline, Conflict, End, NodeIndex, Phase, PortIndex, ReadStatus},
    units,
    wire::{Counter, CounterSet, PortState},
};

/// Of the whole fabric, or of the snapshot's scope.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Coverage {
    /// The ports whose error counters were read, and the switches and adapters that they are on.
    pub read: usize,
    pub switches: usize,
    pub adapters: usize,
    /// What could not be seen. Any of these makes `check` give status 3.
    pub gaps: Vec<Gap>,
    /// Sentences on what was seen and not judged, and on what the baseline cannot vouch for.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub what: String,
    pub remedy: &'static str,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.what, self.remedy)
    }
}

impl Coverage {
    /// Its cost grows with the number of ports, so work it out once for each snapshot.
    pub fn of(snapshot: &Snapshot) -> Self {
        let ports = Ports::sort(snapshot);
        let nodes: FxHashSet<NodeIndex> = ports.read.iter().map(|&port| snapshot.topology[port].node).collect();
        let nodes = nodes.iter().map(|&node| &snapshot.topology[node]).filter(|node| !node.is_aggregation_node());
        let switches = nodes.clone().filter(|node| node.is_switch()).count();
        let of_baseline =
            snapshot.baseline.as_ref().and_then(|baseline| baseline_note(snapshot, baseline, &ports.read));
        let notes = [
            of_baseline,
            unjudged_note(snapshot, &ports.read),
            absurd_note(snapshot, &ports.read),
            stuck_wait_note(snapshot, &ports.read),
            between_note(snapshot),
        ];
        Self {
            read: ports.read.len(),
            switches,
            adapters: nodes.count() - switches,
            gaps: ports.gaps(snapshot).into_iter().chain(plan_gaps(snapshot)).collect(),
            notes: notes.into_iter().flatten().collect(),
        }
    }

    /// Whether "nothing is wrong" would be true: all was read, nothing is open, and all that ended has an excuse.
    pub fn is_all_clear(&self, snapshot: &Snapshot) -> bool {
        self.read > 0
            && self.gaps.is_empty()
            && snapshot.all_findings().next().is_none()
            && snapshot.incidents.iter().all(|incident| incident.excuse.is_some())
    }

    /// The verdict as one sentence.
    pub fn conclusion(&self, snapshot: &Snapshot) -> String {
        let label = |finding: &Finding| if finding.mute.is_some() { "muted" } else { finding.severity.name() };
        let tallies = ["critical", "warning", "info", "muted"].into_iter().filter_map(|name| {
            let count = snapshot.findings.iter().filter(|finding| label(finding) == name).count();
            (count > 0).then(|| format!("{count} {name}"))
        });
        let tallies = tallies.collect::<Vec<_>>().join(", ");
        let extent = match (self.gaps.is_empty(), snapshot.findings_between.is_empty()) {
            (false, _) => " in the part that was read",
            (true, false) => " on these hosts' own links",
            (true, true) => "",
        };
        let incidents = units::plural(snapshot.incidents.len(), "incident");
        match (tallies.is_empty(), snapshot.incidents.is_empty()) {
            (true, true) => format!("No findings{extent}."),
            (true, false) => format!("Nothing is open now{extent}, after {incidents}."),
            (false, true) => format!("Findings: {tallies}."),
            (false, false) => format!("Findings: {tallies}. Earlier: {incidents}."),
        }
    }
}

/// The ports of the nodes that are present, by how their reading went.
#[derive(Default)]
struct Ports {
    read: Vec<PortIndex>,
    unanswered: Vec<PortIndex>,
    unrouted: Vec<PortIndex>,
    skipped: Vec<PortIndex>,
    /// Those with a link whose far end could not be discovered, or whose own state could not.
    unexplored: Vec<PortIndex>,
}

impl Ports {
    fn sort(snapshot: &Snapshot) -> Self {
        let topology = &snapshot.topology;
        let mut ports = Self::default();
        // A name that matches nothing may be behind any link that leads to something silent.
        let anywhere = snapshot.scope.as_ref().is_some_and(|scope| !scope.unmatched().is_empty());
        for (index, port) in topology.ports().filter(|(_, port)| topology[port.node].lost.is_none()) {
            let is_unexplored = port.state == PortState::Unknown || port.is_up() && port.peer.is_none();
            if is_unexplored && (anywhere || snapshot.in_scope(index)) {
                ports.unexplored.push(index);
            }
            if !snapshot.in_scope(index) {
                continue;
            }
            let reading = &snapshot.readings[index];
            match reading.status {
                ReadStatus::Ok if reading.known.contains(Counter::SymbolErrorCounter) => ports.read.push(index),
                ReadStatus::Unanswered if topology[port.node].is_switch() => ports.unanswered.push(index),
                _ if !port.is_up() => {}
                // A SHARP node is inside its switch, and need not answer.
                ReadStatus::Skipped if topology[port.node].is_aggregation_node() => {}
                ReadStatus::Unrouted => ports.unrouted.push(index),
                ReadStatus::Skipped => ports.skipped.push(index),
                _ => ports.unanswered.push(index),
            }
        }
        ports
    }

    fn gaps(&self, snapshot: &Snapshot) -> Vec<Gap> {
        if snapshot.phase == Phase::LocalPortDown {
            let what = format!("the link of {} is down", snapshot.origin.device);
            return vec![Gap { what, remedy: "check its cable, or use -C and -P" }];
        }
        let twins = snapshot.conflicts.iter().any(|conflict| matches!(conflict, Conflict::Guid { .. }));
        let beyond = if twins { "see the duplicate GUID" } else { "check the far end, and give -y if it has an M_Key" };
        let kinds = [
            (&self.unanswered, "gave no counters", "check those nodes, or allow more time with -t"),
            (&self.unrouted, "had no LID or no route", "check the subnet manager"),
            (&self.skipped, "went unpolled", "leave out --switches-only, or check again if a link just came up"),
            (&self.unexplored, "led to something that could not be discovered", beyond),
        ];
        let mut gaps = Vec::new();
        for (ports, what, remedy) in kinds {
            if let Some(example) = example(snapshot, ports) {
                gaps.push(Gap { what: format!("{} {what} ({example})", units::plural(ports.len(), "port")), remedy });
            }
        }
        let unmatched = snapshot.scope.as_ref().and_then(|scope| scope.unmatched_note());
        gaps.extend(unmatched.map(|what| Gap { what, remedy: "check the names, and whether those hosts are up" }));
        gaps
    }
}

fn plan_gaps(snapshot: &Snapshot) -> Vec<Gap> {
    let Some(plan) = &snapshot.plan else { return Vec::new() };
    let mut gaps = Vec::new();
    if let Some(first) = plan.left_out.first() {
        let what = format!("{} of the plan left out, from {}", units::plural(plan.left_out.len(), "row"), first.row);
        gaps.push(Gap { what, remedy: "correct the plan" });
    }
    let unchecked: Vec<_> =
        plan.in_scope(snapshot.scope.as_deref()).filter(|it| it.state == CableState::Unchecked).collect();
    if let Some(first) = unchecked.first() {
        let cables = units::plural(unchecked.len(), "planned cable");
        let what = format!("{cables} led to something silent or nameless, as at {}", plan.row(first).row);
        gaps.push(Gap { what, remedy: "start rdma-ndd on those hosts, or give a --node-name-map" });
    }
    gaps
}

fn example(snapshot: &Snapshot, ports: &[PortIndex]) -> Option<String> {
    let such_as = if ports.len() > 1 { "such as " } else { "" };
    Some(format!("{such_as}{}", snapshot.topology.port_title(*ports.first()?)))
}

fn baseline_note(snapshot: &Snapshot, baseline: &Baseline, read: &[PortIndex]) -> Option<String> {
    if let Some(why) = &baseline.counters_left_out {
        return Some(format!("The baseline's counters were left out, since {why}: earlier errors are not seen."));
    }
    baseline.counters.as_ref()?;
    let lacks = |&port: &PortIndex| !baseline.has_counters_of(snapshot.topology.id(port));
    let lacking: Vec<_> = read.iter().copied().filter(lacks).collect();
    Some(format!(
        "The baseline is partial: it has no counters for {} ({}), so earlier errors and losses there are not seen.",
        units::plural(lacking.len(), "port"),
        example(snapshot, &lacking)?
    ))
}

/// Errors that rose in this run, or since the baseline, on ports that no finding or incident names.
fn unjudged_note(snapshot: &Snapshot, read: &[PortIndex]) -> Option<String> {
    let findings = snapshot.findings.iter().chain(snapshot.incidents.iter().map(|incident| &incident.finding));
    let mut named = FxHashSet::<End>::default();
    for finding in findings {
        // What is said of a whole node covers its links only if it went down.
        let went_down = matches!(finding.kind, FindingKind::NodeLost | FindingKind::Flapping);
        named.extend(finding.ends.iter().filter(|end| went_down || end.port.is_some()));
        if went_down {
            named.extend(finding.affected.iter().map(|&guid| End { guid, port: None }));
        }
    }
    let is_named = |end| {
        let id = snapshot.topology.id(end);
        named.contains(&id.into()) || named.contains(&End { guid: id.guid, port: None })
    };
    let largest_rise = |&port: &PortIndex| {
        let risen = &snapshot.readings[port].risen;
        if !risen.has_rare() || snapshot.topology.link_ends(port).any(is_named) {
            return None;
        }
        let rises =
            (CounterSet::ERRORS - CounterSet::ROUTINE).iter().map(|counter| (risen.get(counter), counter, port));
        rises.filter(|&(count, ..)| count > 0).max()
    };
    let rises: Vec<_> = read.iter().filter_map(largest_rise).collect();
    let &(count, counter, port) = rises.iter().max()?;
    Some(format!(
        "Errors rose on {} with no finding, as within limits or not that link's fault; most: {counter} +{count} at {}.",
        units::plural(rises.len(), "port"),
        snapshot.topology.port_title(port)
    ))
}

/// The links between the scope's hosts change no status, so those that were not read are no gap.
fn between_note(snapshot: &Snapshot) -> Option<String> {
    let ports = snapshot.scope.as_ref()?.between().ports().iter().filter(|&&port| snapshot.topology[port].is_up());
    let read = ports.clone().filter(|&&port| snapshot.readings[port].current(Counter::SymbolErrorCounter).is_some());
    let findings = units::plural(snapshot.findings_between.len(), "finding");
    let (read, all) = (read.count(), ports.count());
    (all > 0)
        .then(|| format!("Between these hosts, and not in the status: {findings}; read {read} of {all} more ports."))
}

fn stuck_wait_note(snapshot: &Snapshot, read: &[PortIndex]) -> Option<String> {
    let is_stuck = |&port: &PortIndex| {
        snapshot.topology[port].is_up() && snapshot.readings[port].saturated.contains(Counter::PortXmitWait)
    };
    let stuck: Vec<_> = read.iter().copied().filter(is_stuck).collect();
    let (ports, example) = (units::plural(stuck.len(), "port"), example(snapshot, &stuck)?);
    Some(format!("PortXmitWait is stuck at its maximum on {ports} ({example}), so congestion there is not seen."))
}

fn absurd_note(snapshot: &Snapshot, read: &[PortIndex]) -> Option<String> {
    let absurd: Vec<_> = read.iter().copied().filter(|&port| !snapshot.readings[port].implausible.is_empty()).collect();
    let example = example(snapshot, &absurd)?;
    Some(format!("An absurd 64-bit value was left out on {} ({example}).", units::plural(absurd.len(), "port")))
}
