//! When a finding closes that no rule finds any more, and the incident that it leaves.

use jiff::Timestamp;

use super::{open::OpenFinding, relapse, shortlist::Explanations};
use crate::{
    fabric::{End, Phase, ReadStatus},
    health::{
        Finding, Incident,
        evidence::outage::Cause,
        finding::kind::Trait,
        rules::{departure, facts::Facts},
        time::{self, Span},
        wording,
    },
    wire::{Guid, PortState},
};

/// Whether a finding that no rule found this time is open all the same.
pub fn stays_open(facts: &Facts, explanations: &Explanations, open: &OpenFinding) -> bool {
    let finding = &open.finding;
    // What cannot be seen has not been seen to heal.
    if facts.snapshot.phase == Phase::LocalPortDown || open.restored && is_outside_scope(facts, finding) {
        return true;
    }
    if is_only_remembered(facts, &finding.ends, &finding.affected) {
        return facts.repairs.ending(finding).is_none();
    }
    if explanations.explain(finding.kind, &open.site) || facts.repairs.ending(finding).is_some() {
        return false;
    }
    if facts.is_of_own_host && finding.kind.is(Trait::PortOut) {
        return is_own_port_still_out(facts, finding);
    }
    // A silence lingers so that it does not flicker in one run. To the next run, what answers is not silent.
    let lingers = open.is_held(facts.now) && !(open.restored && finding.kind.is(Trait::Silence));
    if lingers || rests_on_unread_port(facts, finding) {
        return true;
    }

    open.restored
        && (is_out_of_sight(facts, finding) || awaits_firmware(facts, finding) || awaits_waits(facts, finding))
}

/// Whether a finding that would close stays open, since its link keeps going bad and has not been repaired.
pub fn awaits_repair(facts: &Facts, explanations: &Explanations, open: &OpenFinding) -> bool {
    let finding = &open.finding;
    let is_same_link = |port| {
        facts.topology().far_end(port).is_some_and(|far| finding.ends.contains(&facts.topology().id(far).into()))
    };
    relapse::awaits_repair(facts, finding)
        && !explanations.explain(finding.kind, &open.site)
        && facts.repairs.ending(finding).is_none()
        && benign_cause(facts, open).is_none()
        && finding.ends.iter().filter_map(|end| facts.topology().port_index(end.port_id()?)).any(is_same_link)
}

/// The cause for which a finding's evidence has been excused, before it could be seen to heal.
fn benign_cause(facts: &Facts, ended: &OpenFinding) -> Option<Cause> {
    if !ended.ages_out || facts.now >= time::after(ended.finding.last_seen, facts.thresholds.quiet) {
        return None;
    }
    let mut outages = ended.finding.ends.iter().filter_map(|end| facts.evidence.outage(end.port_id()?));
    outages.find_map(|outage| outage.cause)
}

/// Whether all of these ends and nodes are taken from an earlier look, so that this run knows nothing new of them.
pub fn is_only_remembered(facts: &Facts, ends: &[End], nodes: &[Guid]) -> bool {
    let mut all = ends.iter().copied().chain(nodes.iter().map(|&guid| End { guid, port: None })).peekable();
    all.peek().is_some() && all.all(|end| !facts.snapshot.has_seen(end))
}

pub fn is_outside_scope(facts: &Facts, finding: &Finding) -> bool {
    facts.snapshot.scope.as_ref().is_some_and(|scope| !scope.admits_finding(finding))
}

/// Whether a port of this host that went out has neither come back nor been replaced by a new one.
fn is_own_port_still_out(facts: &Facts, finding: &Finding) -> bool {
    let (Some(earlier), [end]) = (&facts.snapshot.earlier, &finding.ends[..]) else { return false };

    let topology = facts.topology();
    for (index, port) in topology.ports() {
        let id = topology.id(index);
        let is_new_adapter = !topology[port.node].is_switch() && earlier.topology.port_index(id).is_none();
        if port.state == PortState::Active && (end.port_id() == Some(id) || is_new_adapter) {
            return false;
        }
    }
    true
}

/// Whether the counters that a finding rests on are at a port that this run has not found, or cannot read.
fn rests_on_unread_port(facts: &Facts, finding: &Finding) -> bool {
    let topology = facts.topology();
    let mut ports = finding.ends.iter().filter_map(|end| end.port_id());
    if finding.kind.is(Trait::ReadFromTotals) {
        let port = ports.next().and_then(|id| topology.port_index(id));
        return port
            .is_some_and(|port| topology[port].is_up() && facts.snapshot.readings[port].status != ReadStatus::Ok);
    }
    let has_breach = |id| facts.evidence.ports.get(&id).is_some_and(|kept| kept.has_breach(finding.kind));
    ports.any(|id| topology.port_index(id).is_none() && has_breach(id))
}

/// Whether a finding's ports are silent, or its nodes were not found and may be behind something that is.
fn is_out_of_sight(facts: &Facts, finding: &Finding) -> bool {
    let topology = facts.topology();
    let is_silent = |port| facts.snapshot.readings[port].status == ReadStatus::Unanswered;
    let mut ports = finding.ends.iter().filter_map(|end| topology.port_index(end.port_id()?));
    let is_absent = finding.ends.iter().any(|end| topology.node_index(end.guid).is_none());
    ports.any(is_silent) || is_absent && topology.ports().any(|(_, port)| port.is_unseen())
}

/// Whether a finding rests on the firmware alone, and this run has yet to read the device that it is about.
fn awaits_firmware(facts: &Facts, finding: &Finding) -> bool {
    let Some(end) = finding.ends.first() else { return false };
    if facts.topology().node_index(end.guid).is_none() || finding.is_forgotten_in(facts.snapshot) {
        return false;
    }
    let physical = &facts.snapshot.physical;
    if finding.kind.is(Trait::ReadFromSlot) {
        return facts.snapshot.pcie(end.guid).is_none();
    }
    if finding.kind.is(Trait::ReadFromPort) {
        return end.port_id().and_then(|port| physical.port(port)).is_none();
    }
    finding.kind.is(Trait::ReadFromChassis)
        && physical.device(end.guid).is_none_or(|device| device.temperature.is_none() && device.fans.is_none())
}

/// Whether a finding is of congestion, and this run has yet to see how long the end of its chain waits.
fn awaits_waits(facts: &Facts, finding: &Finding) -> bool {
    let end = finding.waiting.first().and_then(|&id| facts.topology().port_index(id));
    end.is_some_and(|port| facts.snapshot.lacks_wait_so_far(port))
}

/// The incident of a finding that has closed, with the time of its end and any benign cause or cure that was seen.
pub fn incident(facts: &Facts, ended: &OpenFinding) -> Incident {
    let finding = &ended.finding;
    let mut closed = facts.now;
    let mut excuse = benign_cause(facts, ended).map(|cause| cause.describe(facts.snapshot));
    if ended.ages_out
        && let Some(healed_at) = healed_at(facts, ended)
    {
        closed = closed.min(healed_at);
    }
    if is_of_two_lane_card(facts, finding) {
        excuse = Some("a two-lane card".into());
    }
    if let Some(repair) = facts.repairs.ending(finding) {
        excuse = Some(format!("repaired by {}", repair.user));
        closed = closed.min(repair.time.max(finding.last_seen));
    }
    if let Some(found_at) = ended.found_at {
        closed = closed.max(found_at).min(facts.now);
    }
    let mut incident = Incident { excuse: excuse.map(Into::into), ..ended.incident_until(closed) };
    incident.is_still_gone = !facts.is_of_own_host && facts.snapshot.is_still_gone(finding);
    incident.is_repaired = facts.repairs.ending(finding).is_some();
    if !ended.departed.is_empty() {
        incident.excuse = departure::in_retrospect(facts, &ended.departed, &mut incident.finding).map(Into::into);
    }
    if let Some(mute) = facts.work_areas.mute_of(finding, finding.last_seen) {
        incident.finding.mute = Some(mute.clone());
        // Errors that came without a drop are the cable's, whenever they came.
        if !finding.kind.is(Trait::BadSignal) && finding.first_seen >= mute.since {
            incident.excuse = Some(Cause::Maintenance.describe(facts.snapshot).into());
            incident.is_repaired = false;
        }
    }
    if ended.restored && !ended.ages_out && !incident.is_still_gone {
        let gap = Span { from: finding.last_seen, to: facts.now, watched: false };
        incident.finding.evidence.push(format!("It ended {}", wording::when(gap)).into());
    }
    incident
}

/// Whether a slow link's finding has ended with no change of the link, since its adapter's PSID was read.
fn is_of_two_lane_card(facts: &Facts, finding: &Finding) -> bool {
    let mut ports = finding.ends.iter().filter_map(|end| end.port_id());
    finding.kind.is(Trait::BelowRate)
        && ports.any(|id| facts.evidence.two_lane_card_since(id).is_some_and(|known| known >= finding.first_seen))
}

/// When the quiet time of a finding that rests on counters or traps ran out. `None` if something else has ended it.
fn healed_at(facts: &Facts, ended: &OpenFinding) -> Option<Timestamp> {
    let finding = &ended.finding;
    let quiet_until = time::after(finding.last_seen, facts.thresholds.quiet);
    let series = finding.ends.iter().filter_map(|end| end.port_id()).flat_map(|port| facts.evidence.series(port));
    let of_kind = series.filter(|(signal, _)| signal.kind() == Some(finding.kind));
    match of_kind.filter_map(|(_, series)| series.healed_at).max() {
        Some(healed_at) if healed_at >= finding.last_seen => Some(healed_at.max(quiet_until)),
        // Traps leave no series, and neither does a file that holds no evidence.
        _ if finding.kind.is(Trait::Refused) || ended.held_until.is_some() => Some(quiet_until),
        _ => None,
    }
}
