//! What the firmware adds to a finding: the part to suspect, its own diagnosis, and why the link last went down.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    facts::Facts,
    weakness::{self, Sign},
};
use crate::{
    fabric::{
        End, PortIndex, Text,
        physical::{Dated, Module},
    },
    health::{
        FindingKind,
        finding::kind::Trait,
        logbook::RELAPSE,
        time::between,
        wording::{Wording, some_of},
    },
    units,
    wire::vendor::{ModuleKind, Side},
};

/// A start that is longer ago explains nothing.
const RECENT_START: Duration = Duration::from_hours(24);

#[derive(Default)]
pub struct FirmwareEvidence {
    lines: Vec<String>,
    /// Why the link last went down.
    drop_reason: Option<Text>,
    remedy: Option<Remedy>,
}

/// Advice that is more exact than a rule's own.
enum Remedy {
    Instead(String),
    /// The rule's advice follows, since a drop may have other causes.
    First(String),
}

impl FirmwareEvidence {
    pub fn gather(facts: &Facts, kind: FindingKind, ends: &[End]) -> Self {
        let mut found = Self::default();
        if !kind.is(Trait::Hardware) && !kind.is(Trait::Outage) {
            return found;
        }
        let ports: Vec<_> = ends.iter().filter_map(|end| facts.topology().port_index(end.port_id()?)).collect();
        found.add_cages(facts, kind, &ports);
        let is_about_many_links = ends.len() > 2;
        if is_about_many_links {
            return found;
        }
        found.lines.extend(ends.iter().filter_map(|end| start(facts, *end)));
        if kind.is(Trait::Dropped) {
            for &port in &ports {
                found.add_last_down(facts, port);
            }
        }
        found.lines.extend(ports.iter().filter_map(|&port| complaint(facts, port)));
        if kind.is(Trait::BadSignal) {
            found.add_weaknesses(facts, kind, &ports);
        }
        found
    }

    pub fn add_to(self, mut wording: Wording) -> Wording {
        if let Some(reason) = self.drop_reason {
            wording.text = format!("{}; the firmware's reason: {reason}", wording.text);
        }
        match self.remedy {
            Some(Remedy::Instead(advice)) => wording.advice = advice,
            Some(Remedy::First(advice)) => wording.advice = format!("{advice} {}", wording.advice),
            None => {}
        }
        wording.because(self.lines)
    }

    /// Says whether the ports that are down have anything plugged into them.
    fn add_cages(&mut self, facts: &Facts, kind: FindingKind, ports: &[PortIndex]) {
        let mut empty = Vec::new();
        let mut filled: Vec<(String, &Dated<Module>)> = Vec::new();
        for &port in ports.iter().filter(|&&port| !facts.topology()[port].is_up()) {
            let Some(read) = facts.snapshot.physical_port(port) else { continue };
            let Some(module) = facts.snapshot.if_current(port, &read.module) else { continue };
            match module.kind {
                ModuleKind::Unplugged => empty.push(facts.port(port)),
                ModuleKind::Unidentified if module.serial.is_empty() => {}
                _ => filled.push((facts.port(port), module)),
            }
        }
        if !empty.is_empty() {
            let places = some_of(empty);
            self.lines.push(format!("Nothing is plugged into {places}"));
            if kind.is(Trait::Unplugged) && filled.len() <= 1 {
                self.remedy = Some(Remedy::Instead(format!("Plug in the module or the cable of {places}.")));
            }
        }
        if filled.len() > 2 {
            self.lines.push(format!("A module is in {}", some_of(filled.into_iter().map(|(place, _)| place))));
        } else {
            for (place, module) in filled {
                self.lines.push(format!("{place} holds a module: {}", module.title()));
            }
        }
    }

    fn add_last_down(&mut self, facts: &Facts, port: PortIndex) {
        let Some(last) = facts.snapshot.physical_port(port).and_then(|read| read.last_down.as_ref()) else { return };
        let is_of_earlier_drop = facts.outage(port).is_some_and(|outage| last.read < outage.down.from);
        if is_of_earlier_drop {
            return;
        }
        let by = match last.by {
            Side::ThisEnd => "; this end took it down",
            Side::FarEnd => "; the far end took it down",
            Side::Unknown => "",
        };
        self.lines.push(format!("Last drop, as {} kept it: {}{by}", facts.port(port), last.reason));
        self.drop_reason.get_or_insert_with(|| last.reason.clone());
    }

    fn add_weaknesses(&mut self, facts: &Facts, kind: FindingKind, ports: &[PortIndex]) {
        let Some(&near) = ports.first() else { return };
        let weaknesses = weakness::of_link(facts, near);
        self.lines.extend(weaknesses.iter().map(|it| format!("At {}, {}", facts.port(it.port), it.text)));
        if let Some(first) = weaknesses.first() {
            let advice = weakness::advice(facts.snapshot, first);
            self.remedy = Some(if kind.is(Trait::Dropped) {
                Remedy::First(advice)
            } else {
                Remedy::Instead(format!("{advice} Then run fabrictop verify."))
            });
        }
        // A module that reports a fault of its own is the suspect, however new it is.
        if weaknesses.iter().all(|weakness| !matches!(weakness.sign, Sign::Transmitted | Sign::Temperature)) {
            self.add_replacements(facts, ports);
        }
    }

    fn add_replacements(&mut self, facts: &Facts, ports: &[PortIndex]) {
        let topology = facts.topology();
        let mut new_modules = Vec::new();
        let mut goes_on = false;
        for &port in ports {
            let Some(Swap { former, last_seen, new_since }) = swap(facts, port) else { continue };
            let (place, seen) = (facts.port(port), units::utc(last_seen));
            self.lines.push(format!("The module in {place} is new: {former} was in it until after {seen}"));
            new_modules.push(place);
            // The errors may be those of the old module, unless they came after a repair or after the new one was read.
            let mut rises = ports.iter().flat_map(|&end| facts.series(end)).flat_map(|(_, series)| series.entries());
            goes_on |= facts.repairs.of(topology.id(port)).is_some_and(|repair| repair.time >= last_seen)
                || rises.any(|rise| rise.span.from >= new_since);
        }
        if !goes_on {
            return;
        }
        let is_one_piece = |&port: &PortIndex| {
            facts.snapshot.module(port).is_some_and(|it| matches!(it.kind, ModuleKind::Active | ModuleKind::Copper))
        };
        let advice = if ports.iter().any(is_one_piece) {
            "It goes on with a new cable: suspect the ports. Move one end to a free port to tell which.".into()
        } else {
            let or_other = if new_modules.len() < ports.len() { ", then the other module" } else { "" };
            format!(
                "It goes on with a new module in {}: suspect the fibre or the port{or_other}.",
                new_modules.join(" and ")
            )
        };
        self.remedy = Some(Remedy::Instead(advice));
    }
}

/// A module that has taken the place of another.
struct Swap {
    /// The serial number of the module before, and when that was last read.
    former: Text,
    last_seen: Timestamp,
    new_since: Timestamp,
}

/// In this run, or lately as the logbook has it.
fn swap(facts: &Facts, port: PortIndex) -> Option<Swap> {
    let topology = facts.topology();
    if let Some(former) = facts.snapshot.physical_port(port).and_then(|read| read.replaced_module()) {
        let new_since = facts.snapshot.module(port)?.read;
        return Some(Swap { former: former.serial.clone(), last_seen: former.last_seen, new_since });
    }
    let ends: Vec<_> = topology.link_ends(port).map(|end| topology.id(end)).collect();
    let end = facts.logbook.record(&ends)?.ends.iter().find(|end| end.port == ends[0])?;
    let (former, new_since) = (end.former_module.as_ref()?, end.module.as_ref()?.first_read);
    if between(new_since, facts.now) > RELAPSE {
        return None;
    }
    Some(Swap { former: former.serial.clone(), last_seen: former.last_read, new_since })
}

fn start(facts: &Facts, end: End) -> Option<String> {
    let started = facts.snapshot.firmware(end.guid)?.started()?;
    let node = facts.node(facts.topology().node_index(end.guid)?);
    // The time is given to the minute, since each reading of the uptime is a little off.
    let minute = started.round(jiff::Unit::Minute).ok()?;
    if between(started, facts.now) >= RECENT_START {
        return None;
    }
    Some(format!("{node} started at about {}, by its uptime", units::utc(minute)))
}

fn complaint(facts: &Facts, port: PortIndex) -> Option<String> {
    let said = facts.snapshot.if_current(port, &facts.snapshot.physical_port(port)?.diagnosis)?;
    if !said.is_complaint {
        return None;
    }
    Some(format!("The firmware says of {}: {}", facts.port(port), said.message))
}

/// How old the totals of a port are, as far as its firmware tells.
pub fn since_clear(facts: &Facts, port: PortIndex) -> Option<String> {
    let span = facts.snapshot.physical_port(port)?.bit_errors.as_ref()?.counts.span;
    if span.is_zero() {
        return None;
    }
    Some(format!("the firmware's counters were cleared {} ago", units::duration(span)))
}
