//! Links that were down and are back. These are no findings, but what happened must still be said.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    candidate::{Candidate, first_end},
    facts::Facts,
};
use crate::{
    fabric::{End, NodeIndex, PortIndex, Severity, Text},
    health::{
        FindingKind,
        evidence::outage::{Cause, Outage},
        finding::site::FaultSite,
        time::Span,
        wording::{self, Wording, device_name},
    },
    units,
};

/// An outage that is over, of one link or of a device that restarted.
pub struct EndedOutage {
    /// Its `began` and `last_evidence` give the time.
    pub candidate: Candidate,
    pub excuse: Option<Text>,
    pub was_watched: bool,
}

#[derive(Clone, Copy)]
struct Ended {
    port: PortIndex,
    down: Span,
    back: Timestamp,
    drops: u64,
    cause: Option<Cause>,
}

/// The ended outages with news since the last assessment. The links of a device that restarted are one.
pub fn all(facts: &Facts) -> Vec<EndedOutage> {
    let topology = facts.topology();
    let mut links = BTreeMap::new();
    for (&id, kept) in &facts.evidence.ports {
        let Some(outage) = kept.outage.as_ref().filter(|outage| outage.has_news && outage.judged) else { continue };
        if outage.is_of_told_restart {
            continue;
        }
        let (Some(back), Some(port)) = (outage.back, topology.port_index(id)) else { continue };
        let outages = topology.link_ends(port).filter_map(|end| facts.outage(end));
        let drops = outages.map(Outage::drops).max().unwrap_or(0);
        let port = first_end(topology, port, topology.far_end(port).unwrap_or(port));
        links.insert(port, Ended { port, down: outage.down, back, drops, cause: outage.cause });
    }
    let mut outages = Vec::new();
    let mut restarts = BTreeMap::<FaultSite, (NodeIndex, Vec<Ended>)>::new();
    for link in links.into_values() {
        match link.cause {
            Some(Cause::HostRestarted(guid) | Cause::SwitchRestarted(guid)) => {
                let Some(node) = topology.node_index(guid) else { continue };
                restarts.entry(FaultSite::device(facts.snapshot, node)).or_insert((node, Vec::new())).1.push(link);
            }
            // A cable that was plugged in is no incident, unless it brought errors that we excuse.
            Some(Cause::NewCable) if facts.errors_with_drop(link.port).is_empty() => {}
            _ => outages.push(of_link(facts, link)),
        }
    }
    outages.extend(restarts.into_iter().map(|(site, (node, links))| of_device(facts, site, node, links)));
    outages
}

fn of_link(facts: &Facts, link: Ended) -> EndedOutage {
    let excuse = link.cause.map(|cause| cause.describe(facts.snapshot));
    let describe = move |facts: &Facts| {
        let when = unwatched_time(link.down);
        let what = match link.drops {
            0 => format!("came up{when}"),
            1 => format!("went down once{when} and came back"),
            drops => format!("went down {}{when} and came back", units::plural(drops as usize, "time")),
        };
        let advice = if link.drops > 1 {
            "These drops are within the limits. If nobody touched this cable, run fabrictop verify on it."
        } else {
            "One drop is no fault. If nobody touched this cable, run fabrictop verify on it."
        };
        Wording::at(facts.link(link.port), what, advice).because(facts.errors_with_drop(link.port))
    };
    let candidate = Candidate {
        severity: if excuse.is_some() { Severity::Info } else { Severity::Warning },
        began: Some(link.down.from),
        last_evidence: Some(link.back),
        ..Candidate::link(FindingKind::LinkDown, facts.topology(), link.port, describe)
    };
    EndedOutage { candidate, excuse: excuse.map(Into::into), was_watched: link.down.watched }
}

fn of_device(facts: &Facts, site: FaultSite, node: NodeIndex, links: Vec<Ended>) -> EndedOutage {
    let topology = facts.topology();
    let name = device_name(facts.snapshot, node);
    let down = links.iter().map(|link| link.down).fold(links[0].down, Span::joined);
    let back = links.iter().map(|link| link.back).max();
    let covers = links.iter().map(|link| FaultSite::link(topology, link.port)).collect();
    // Hosts restart every day. A switch's restart excuses the errors on its cables, but not its absence.
    let restarted = format!("{name} restarted");
    // It is no reason to drain the hosts on that switch, either.
    let is_fault = topology[node].is_switch() && !facts.is_of_own_host;
    let excuse = if is_fault { None } else { Some(restarted.as_str().into()) };
    let severity = if is_fault { Severity::Critical } else { Severity::Warning };
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let advice = "Nothing, if the restart was planned. Otherwise check its power and its log.";
        let nodes = links.iter().flat_map(|link| topology.link_ends(link.port)).map(|end| topology[end].node);
        let wording = Wording::at(&name, format!("was off the fabric{}", unwatched_time(down)), advice)
            .because_if(is_fault, restarted.clone())
            .because(links.iter().flat_map(|link| facts.errors_with_drop(link.port)).take(8));
        Wording { affected: facts.adapters_among(nodes), ..wording }
    };
    let ends = vec![End { guid: topology[node].guid, port: None }];
    let candidate = Candidate::new(FindingKind::NodeLost, site, ends, describe);
    EndedOutage {
        candidate: Candidate { severity, began: Some(down.from), last_evidence: back, covers, ..candidate },
        excuse,
        was_watched: down.watched,
    }
}

/// An incident's own times would pass for exact, so one that nobody watched says what is known.
fn unwatched_time(down: Span) -> String {
    if down.watched { String::new() } else { format!(" at some time {}", wording::when(down)) }
}
