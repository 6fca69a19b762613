//! What was seen of the whole fabric, or of the snapshot's scope.

use super::{
    caveat::{Gap, Note},
    sighting::{PortsRead, Sighting, is_read},
    unjudged,
};
use crate::{
    fabric::{Changes, Observation, Phase, PortIndex, ReadStatus, physical::Extent},
    health::{Snapshot, Viewpoint, plan::CableState},
    wire::{Counter, PortState},
};

pub fn look(snapshot: &Snapshot) -> Sighting<'_> {
    let mut ports = SortedPorts::of(snapshot);
    // Every run of ours sends queries to discover the fabric.
    let is_other_tools =
        snapshot.viewpoint == Viewpoint::Past && snapshot.sweep_count > 0 && snapshot.discovery.mads == 0;
    let lacks_counters = is_other_tools && ports.read.is_empty() && !ports.unpolled.is_empty();
    if lacks_counters {
        ports.unpolled.clear();
    }
    let has_silent_ports = !(ports.unanswered.is_empty() && ports.unrouted.is_empty() && ports.unpolled.is_empty());
    let has_no_past = unjudged::has_no_past(snapshot);
    let mut seen = Sighting {
        findings: &snapshot.findings,
        findings_nearby: &snapshot.findings_between,
        incidents: &snapshot.incidents,
        is_blind: ports.read.is_empty() && has_silent_ports,
        is_cut_off: snapshot.phase == Phase::LocalPortDown,
        is_first_look: snapshot.sweep_count == 1 && has_no_past,
        read: PortsRead::of(&snapshot.topology, &ports.read),
        ..Sighting::default()
    };
    note_maintenance(&mut seen, snapshot);
    if seen.is_cut_off {
        seen.gaps.push(Gap::OwnLinkDown);
    } else {
        seen.add_gap(Gap::Unanswered, ports.unanswered);
        seen.add_gap(Gap::Unrouted, ports.unrouted);
        seen.add_gap(Gap::Unpolled, ports.unpolled);
        seen.add_gap(Gap::Unexplored, ports.unexplored);
        seen.add_gap(Gap::StateUnknown, ports.of_unknown_state);
        add_unmatched_names(&mut seen, snapshot);
    }
    if lacks_counters {
        seen.gaps.push(Gap::FileWithoutCounters);
    }
    if snapshot.physical.extent == Extent::Ignored {
        seen.gaps.push(Gap::OpticsIgnored);
    }
    add_plan_gaps(&mut seen, snapshot);
    for name in &snapshot.gaps_when_saved {
        if snapshot.plan.is_none() || !Gap::needs_plan(name) {
            seen.gaps.push(Gap::WhenSaved(name.clone()));
        }
    }

    let without_past = ports.read.iter().filter(|&&port| unjudged::is_first_look_at(snapshot, port)).count();
    if seen.is_first_look {
        seen.notes.push(Note::ReadOnce);
    } else if 2 * without_past > ports.read.len() {
        seen.notes.push(Note::NoPast);
    }
    unjudged::note_old_totals(&mut seen, snapshot, &ports.read);
    add_omissions(&mut seen, snapshot);
    note_baseline(&mut seen, snapshot, &ports.read);
    note_readings(&mut seen, snapshot, &ports.read);
    note_stuck_waits(&mut seen, snapshot, &ports.read);
    note_settings(&mut seen, snapshot);
    note_links_between(&mut seen, snapshot);
    seen
}

pub fn note_maintenance(seen: &mut Sighting, snapshot: &Snapshot) {
    for area in snapshot.work_areas.open_at(snapshot.taken.wall) {
        if snapshot.scope.as_ref().is_none_or(|scope| area.ports().any(|port| scope.contains_end(port.into()))) {
            seen.notes.push(Note::Maintenance(area.hostlist.clone(), area.mute.clone()));
        }
    }
}

fn note_settings(seen: &mut Sighting, snapshot: &Snapshot) {
    let Observation { topology, partitions, .. } = &snapshot.observed;
    // A baseline and a plan make findings of these.
    if let (Some(earlier), None, None) = (&snapshot.earlier, &snapshot.baseline, &snapshot.plan) {
        let mut moved = Changes::moved_cables(&earlier.topology, topology);
        moved.retain(|&(port, _)| snapshot.in_scope(port));
        seen.add_note(Note::Moved, moved);
    }
    let unread = partitions.compared.iter().filter(|&&port| partitions.table(port).is_none());
    seen.add_note(Note::PkeysUnread, unread.filter_map(|&port| topology.port_index(port)).collect());
}

/// The ports of the nodes that are present, by how their discovery and their reading went.
#[derive(Default)]
struct SortedPorts {
    read: Vec<PortIndex>,
    unanswered: Vec<PortIndex>,
    unrouted: Vec<PortIndex>,
    unpolled: Vec<PortIndex>,
    unexplored: Vec<PortIndex>,
    of_unknown_state: Vec<PortIndex>,
}

impl SortedPorts {
    fn of(snapshot: &Snapshot) -> Self {
        let topology = &snapshot.topology;
        let mut ports = Self::default();
        // A name that matches nothing may be behind any link that leads to something silent.
        let lacks_a_name = snapshot.scope.as_ref().is_some_and(|scope| !scope.unmatched().is_empty());
        let has_window = snapshot.work_areas.open_at(snapshot.taken.wall).next().is_some();
        for (index, port) in topology.ports() {
            let node = &topology[port.node];
            if node.lost.is_some() {
                continue;
            }
            let in_scope = snapshot.in_scope(index);
            // What is in maintenance need not answer.
            if has_window && snapshot.work_areas.contain(topology.id(index), snapshot.taken.wall) {
                if in_scope && is_read(snapshot, index) {
                    ports.read.push(index);
                }
                continue;
            }
            if port.is_unseen() && (in_scope || lacks_a_name) {
                ports.unexplored.push(index);
            } else if port.state == PortState::Unknown && in_scope {
                ports.of_unknown_state.push(index);
            }
            if !in_scope {
                continue;
            }
            match snapshot.readings[index].status {
                _ if is_read(snapshot, index) => ports.read.push(index),
                ReadStatus::Unanswered if node.is_switch() => ports.unanswered.push(index),
                _ if !port.is_up() => {}
                // A SHARP node is inside its switch, and need not answer.
                ReadStatus::Skipped if node.is_aggregation_node() => {}
                ReadStatus::Skipped => ports.unpolled.push(index),
                ReadStatus::Unrouted => ports.unrouted.push(index),
                ReadStatus::Ok | ReadStatus::Unanswered => ports.unanswered.push(index),
            }
        }
        ports
    }
}

pub fn add_unmatched_names(seen: &mut Sighting, snapshot: &Snapshot) {
    if let Some(scope) = &snapshot.scope
        && !scope.unmatched().is_empty()
    {
        seen.gaps.push(Gap::UnmatchedNames(scope.unmatched().to_vec()));
    }
}

fn add_plan_gaps(seen: &mut Sighting, snapshot: &Snapshot) {
    let Some(plan) = &snapshot.plan else { return };
    if let Some(first) = plan.left_out.first() {
        seen.gaps.push(Gap::PlanRowsLeftOut { rows: plan.left_out.len(), first: first.row.clone() });
    }
    let unchecked: Vec<_> =
        plan.in_scope(snapshot.scope.as_deref()).filter(|cable| cable.state == CableState::Unchecked).collect();
    if let Some(first) = unchecked.first() {
        seen.gaps.push(Gap::PlanCablesUnchecked { cables: unchecked.len(), first: plan.row(first).row.clone() });
    }
}

fn add_omissions(seen: &mut Sighting, snapshot: &Snapshot) {
    let of_plan = snapshot.plan.iter().flat_map(|plan| plan.omissions().iter());
    for omission in snapshot.omissions.iter().chain(of_plan).cloned() {
        if omission.may_hide_a_fault() {
            seen.gaps.push(Gap::DumpUnread(omission));
        } else {
            seen.notes.push(Note::PassedOver(omission));
        }
    }
}

fn note_baseline(seen: &mut Sighting, snapshot: &Snapshot, read: &[PortIndex]) {
    let Some(baseline) = &snapshot.baseline else { return };
    let changes = Changes::between(&baseline.topology, &snapshot.topology, |port| snapshot.in_scope(port));
    seen.notes.push(Note::SinceBaseline(changes));
    seen.notes.extend(baseline.omissions.iter().cloned().map(Note::PassedOver));
    if let Some(why) = &baseline.counters_left_out {
        seen.notes.push(Note::BaselineCountersLeftOut(why.clone()));
    } else if baseline.counters.is_some() {
        let lacking = read.iter().copied().filter(|&port| !baseline.has_counters_of(snapshot.topology.id(port)));
        seen.add_note(Note::BaselinePartial, lacking.collect());
    }
}

/// Notes what the `read` ports hold that no rule has judged, or can judge.
pub fn note_readings(seen: &mut Sighting, snapshot: &Snapshot, read: &[PortIndex]) {
    unjudged::note_rises(seen, snapshot, read);
    let absurd = read.iter().copied().filter(|&port| !snapshot.readings[port].implausible.is_empty());
    seen.add_note(Note::AbsurdValues, absurd.collect());
}

pub fn note_stuck_waits(seen: &mut Sighting, snapshot: &Snapshot, read: &[PortIndex]) {
    let is_stuck = |&port: &PortIndex| {
        snapshot.topology[port].is_up() && snapshot.readings[port].saturated.contains(Counter::PortXmitWait)
    };
    seen.add_note(Note::WaitStuck, read.iter().copied().filter(is_stuck).collect());
}

/// The links between the scope's hosts change no status, so those that were not read are no gap.
fn note_links_between(seen: &mut Sighting, snapshot: &Snapshot) {
    let Some(scope) = &snapshot.scope else { return };
    let up: Vec<_> = scope.between().ports().iter().copied().filter(|&port| snapshot.topology[port].is_up()).collect();
    if !up.is_empty() {
        let read = up.iter().filter(|&&port| is_read(snapshot, port)).count();
        seen.notes.push(Note::Between { findings: snapshot.findings_between.len(), read, ports: up.len() });
    }
}
