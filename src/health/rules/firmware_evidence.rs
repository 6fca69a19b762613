//! What the firmware adds to a finding: the part to suspect, its own diagnosis, and why the link last went down.

use std::time::Duration;

use super::{
    facts::Facts,
    weak_link,
    weakness::{self, Sign, Weakness},
};
use crate::{
    fabric::{
        End, PortIndex,
        physical::{Dated, Module},
    },
    health::{
        Finding, FindingKind,
        time::between,
        wording::{Wording, some_of},
    },
    units,
    wire::vendor::{ModuleKind, Side},
};

/// A start that is longer ago explains nothing.
const RECENT_START: Duration = Duration::from_hours(24);

pub fn add(facts: &Facts, kind: FindingKind, ends: &[End], wording: &mut Wording) {
    if !kind.suspects_hardware() && kind != FindingKind::NodeLost {
        return;
    }
    let ports: Vec<_> = ends.iter().filter_map(|end| facts.topology().port_index(end.port_id()?)).collect();
    add_cages(facts, kind, &ports, wording);
    // The rest is about one link or one node.
    if ends.len() > 2 {
        return;
    }
    wording.evidence.extend(ends.iter().filter_map(|end| start(facts, *end)));
    let Some(&near) = ports.first() else { return };
    if matches!(kind, FindingKind::LinkDown | FindingKind::Flapping) {
        let reasons: Vec<_> = ports.iter().filter_map(|&port| last_down(facts, port)).collect();
        if let Some((reason, _)) = reasons.first() {
            wording.text += &format!("; the firmware's reason: {reason}");
        }
        wording.evidence.extend(reasons.into_iter().map(|(_, line)| line));
    }
    wording.evidence.extend(ports.iter().filter_map(|&port| complaint(facts, port)));
    if matches!(kind, FindingKind::BadLink | FindingKind::Flapping | FindingKind::WeakLink) {
        let weaknesses = weak_link::weaknesses(facts, near);
        add_weaknesses(facts, kind, &weaknesses, wording);
        // A module that says it is at fault is, however new.
        if weaknesses.iter().all(|weakness| !matches!(weakness.sign, Sign::Transmitted | Sign::Temperature)) {
            add_replacements(facts, &ports, wording);
        }
    }
}

fn add_weaknesses(facts: &Facts, kind: FindingKind, weaknesses: &[Weakness], wording: &mut Wording) {
    wording.evidence.extend(weaknesses.iter().map(|it| format!("At {}, {}", facts.port(it.port), it.text)));
    if let Some(advice) = weaknesses.first().map(|first| weakness::advice(facts.snapshot, first)) {
        // That for a flapping link also says how to take it out of service.
        let then = if kind == FindingKind::Flapping { &wording.advice } else { "Then run fabrictop verify." };
        wording.advice = format!("{advice} {then}");
    }
}

fn add_replacements(facts: &Facts, ports: &[PortIndex], wording: &mut Wording) {
    let mut new_modules = Vec::new();
    for &port in ports {
        let Some(former) = facts.snapshot.physical_port(port).and_then(|read| read.replaced_module()) else { continue };
        let (place, seen) = (facts.port(port), units::utc(former.last_seen));
        wording.evidence.push(format!("The module in {place} is new: {} was in it until after {seen}", former.serial));
        new_modules.push(place);
    }
    // Unless the swap counts as a repair, the errors may be those of the old module.
    if !new_modules.is_empty() && ports.iter().any(|&port| facts.repairs.of(facts.topology().id(port)).is_some()) {
        let or_other = if new_modules.len() < ports.len() { ", then the other module" } else { "" };
        let places = new_modules.join(" and ");
        wording.advice = format!("It goes on with a new module in {places}: suspect the fibre or the port{or_other}.");
    }
}

fn start(facts: &Facts, end: End) -> Option<String> {
    let started = facts.snapshot.firmware(end.guid)?.started()?;
    let node = facts.node(facts.topology().node_index(end.guid)?);
    // To the minute, since each reading of the uptime is a little off.
    let minute = started.round(jiff::Unit::Minute).ok()?;
    (between(started, facts.now) < RECENT_START)
        .then(|| format!("{node} started at about {}, by its uptime", units::utc(minute)))
}

/// The reason, and a line of evidence.
fn last_down(facts: &Facts, port: PortIndex) -> Option<(String, String)> {
    let last = facts.snapshot.physical_port(port)?.last_down.as_ref()?;
    // A reading from before the latest drop is about another one.
    let is_stale = facts.outage(port).is_some_and(|outage| last.read < outage.down.from);
    let by = match last.by {
        Side::ThisEnd => "; this end took it down",
        Side::FarEnd => "; the far end took it down",
        Side::Unknown => "",
    };
    (!is_stale)
        .then(|| (last.reason.to_string(), format!("Last drop, as {} kept it: {}{by}", facts.port(port), last.reason)))
}

/// Whether the ports that are down have anything plugged into them.
fn add_cages(facts: &Facts, kind: FindingKind, ports: &[PortIndex], wording: &mut Wording) {
    let module = |port| facts.snapshot.if_current(port, &facts.snapshot.physical_port(port)?.module);
    let down = ports.iter().filter(|&&port| !facts.topology()[port].is_up());
    let (empty, filled): (Vec<_>, Vec<_>) = down
        .filter_map(|&port| Some((facts.port(port), module(port)?)))
        .filter(|(_, module)| module.kind != ModuleKind::Unidentified || !module.serial.is_empty())
        .partition(|(_, module)| module.kind == ModuleKind::Unplugged);
    if !empty.is_empty() {
        let places = some_of(empty.into_iter().map(|(place, _)| place));
        wording.evidence.push(format!("Nothing is plugged into {places}"));
        if matches!(kind, FindingKind::Missing | FindingKind::LinkDown) && filled.len() <= 1 {
            wording.advice = format!("Plug in the module or the cable of {places}.");
        }
    }
    if filled.len() <= 2 {
        let line = |(place, module): (_, &Dated<Module>)| format!("{place} holds a module: {}", module.title());
        wording.evidence.extend(filled.into_iter().map(line));
    } else {
        wording.evidence.push(format!("A module is in {}", some_of(filled.into_iter().map(|(place, _)| place))));
    }
}

fn complaint(facts: &Facts, port: PortIndex) -> Option<String> {
    let said = facts.snapshot.if_current(port, &facts.snapshot.physical_port(port)?.diagnosis)?;
    said.is_complaint.then(|| format!("The firmware says of {}: {}", facts.port(port), said.message))
}

/// How old the totals of a port are, as far as its firmware tells.
pub fn since_clear(facts: &Facts, port: PortIndex) -> Option<String> {
    let span = facts.snapshot.physical_port(port)?.bit_errors.as_ref()?.counts.span;
    (!span.is_zero()).then(|| format!("the firmware's counters were cleared {} ago", units::duration(span)))
}

/// Whether a finding rests on the firmware alone, and this run has yet to read the device that it is about.
pub fn awaits_reading(facts: &Facts, finding: &Finding) -> bool {
    let Some(end) = finding.ends.first().filter(|end| facts.topology().node_index(end.guid).is_some()) else {
        return false;
    };
    let physical = &facts.snapshot.physical;
    match finding.kind {
        FindingKind::WeakLink => end.port_id().and_then(|port| physical.port(port)).is_none(),
        FindingKind::SwitchHealth => {
            physical.device(end.guid).is_none_or(|it| it.temperature.is_none() && it.fans.is_none())
        }
        _ => false,
    }
}
