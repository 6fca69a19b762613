//! Links that were down and are back. These are no findings, but what happened must still be said.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::{
    candidate::{Candidate, first_end},
    departure,
    facts::Facts,
};
use crate::{
    fabric::{End, NodeIndex, PortIndex, Severity, Text, hostlist},
    health::{
        FindingKind,
        evidence::outage::Cause,
        finding::site::FaultSite,
        time::{Span, after},
        wording::{self, Wording, device_name},
    },
    units,
};

/// An outage that is over, of one link or of a device that restarted.
pub struct EndedOutage {
    /// Its `began` and `last_evidence` give the time.
    pub candidate: Candidate,
    pub excuse: Option<Text>,
    pub down: Span,
    /// It went down in a maintenance window.
    pub is_planned: bool,
    /// The most of any one link.
    drops: u64,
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
        let drops = outages.map(|it| it.drops().saturating_add(it.planned)).max().unwrap_or(0);
        let port = first_end(topology, port, topology.far_end(port).unwrap_or(port));
        links.insert(port, Ended { port, down: outage.down, back, drops, cause: outage.cause });
    }
    let mut outages = Vec::new();
    let mut restarts = BTreeMap::<FaultSite, (NodeIndex, Vec<Ended>)>::new();
    for link in links.into_values() {
        let in_window = topology.link_ends(link.port).map(|end| topology[end].node).find(|&node| {
            link.cause == Some(Cause::Maintenance) && !topology[node].is_switch() && is_planned(facts, node, link.down)
        });
        if let Some(node) = in_window {
            restarts.entry(FaultSite::device(facts.snapshot, node)).or_insert((node, Vec::new())).1.push(link);
            continue;
        }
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

fn is_planned(facts: &Facts, node: NodeIndex, down: Span) -> bool {
    facts.work_areas.drops_explained(End { guid: facts.topology()[node].guid, port: None }, down).is_some()
}

/// Drops the ended outages that are the return of a host whose departure is still under way, and are told with that.
pub fn leave_out_returns(facts: &Facts, outages: &mut Vec<EndedOutage>) {
    if outages.is_empty() {
        return;
    }
    let mut lost = FxHashMap::default();
    for host in facts.departures.iter().flat_map(|(_, hosts)| hosts) {
        lost.extend(host.adapters.iter().map(|&guid| (guid, host.lost)));
    }
    outages.retain(|outage| {
        let mut losses = outage.candidate.ends.iter().filter_map(|end| lost.get(&end.guid));
        !losses.any(|&lost| outage.down.from <= after(lost, departure::BOOT))
    });
}

/// Makes one outage of those of many hosts.
pub fn join_hosts(mut outages: Vec<EndedOutage>) -> Vec<EndedOutage> {
    for is_planned in [false, true] {
        let is_of_host =
            |it: &EndedOutage| matches!(it.candidate.site, FaultSite::Host(_)) && it.is_planned == is_planned;
        if outages.iter().filter(|it| is_of_host(it)).count() >= departure::LEAST_HOSTS {
            let of_hosts: Vec<_> = outages.extract_if(.., |it| is_of_host(it)).collect();
            outages.push(of_hosts_together(of_hosts));
        }
    }
    outages
}

fn of_hosts_together(outages: Vec<EndedOutage>) -> EndedOutage {
    let down = outages.iter().map(|it| it.down).fold(outages[0].down, Span::joined);
    let drops = outages.iter().map(|it| it.drops).fold(0, u64::max);
    let is_planned = outages[0].is_planned;
    let excuse = if is_planned { outages[0].excuse.clone() } else { Some(departure::RESTARTED.into()) };
    let hosts: Vec<_> = outages.into_iter().map(|it| it.candidate).collect();
    let mut names = Vec::new();
    let mut covers = Vec::new();
    for host in &hosts {
        if let FaultSite::Host(name) = &host.site {
            names.push(name.clone());
        }
        covers.extend(std::iter::once(&host.site).chain(&host.covers).cloned());
    }
    names.sort_by(|a, b| hostlist::natural_order(a, b));
    let site = departure::site(&names[0]);
    let last_evidence = hosts.iter().filter_map(|host| host.last_evidence).max();
    let describe = move |facts: &Facts| {
        let folded = hostlist::fold(names.iter().map(Text::as_str));
        let summary = format!("{} were off the fabric{}", units::plural(names.len(), "host"), unwatched_time(down));
        let affected = hosts.iter().flat_map(|host| (host.describe)(facts).affected).collect();
        Wording { affected, hosts: Some(folded.clone()), ..Wording::at(folded, summary, departure::ADVICE) }
            .because(repeated(drops))
    };
    let candidate = Candidate::new(FindingKind::NodeLost, site, Vec::new(), describe);
    let candidate = Candidate { began: Some(down.from), last_evidence, covers, ..candidate };
    EndedOutage { candidate, excuse, down, is_planned, drops }
}

fn of_link(facts: &Facts, link: Ended) -> EndedOutage {
    let excuse = link.cause.map(|cause| cause.describe(facts.snapshot));
    let describe = move |facts: &Facts| {
        let when = unwatched_time(link.down);
        let what = match link.drops {
            0 if link.cause == Some(Cause::Maintenance) => format!("was down{when}"),
            0 => format!("came up{when}"),
            1 => format!("went down once{when} and came back"),
            drops => format!("went down {}{when} and came back", units::plural(drops as usize, "time")),
        };
        let advice = if link.cause == Some(Cause::Maintenance) {
            "Nothing, since the work was planned."
        } else if link.drops > 1 {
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
    EndedOutage {
        candidate,
        excuse: excuse.map(Into::into),
        down: link.down,
        is_planned: link.cause == Some(Cause::Maintenance),
        drops: link.drops,
    }
}

fn of_device(facts: &Facts, site: FaultSite, node: NodeIndex, links: Vec<Ended>) -> EndedOutage {
    let topology = facts.topology();
    let name = device_name(facts.snapshot, node);
    let down = links.iter().map(|link| link.down).fold(links[0].down, Span::joined);
    let back = links.iter().map(|link| link.back).max();
    let drops = links.iter().map(|link| link.drops).fold(0, u64::max);
    let covers = links.iter().map(|link| FaultSite::link(topology, link.port)).collect();
    // Hosts restart every day. A switch's restart excuses the errors on its cables, but not its absence.
    let restarted = format!("{name} restarted");
    // It is no reason to drain the hosts on that switch, either.
    let is_planned = is_planned(facts, node, down);
    let is_fault = topology[node].is_switch() && !facts.is_of_own_host && !is_planned;
    let excuse = if is_planned {
        Some(Cause::Maintenance.describe(facts.snapshot).into())
    } else if is_fault {
        None
    } else {
        Some(restarted.as_str().into())
    };
    let severity = if is_fault { Severity::Critical } else { Severity::Warning };
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let advice = "Nothing, if the restart was planned. Otherwise check its power and its log.";
        let nodes = links.iter().flat_map(|link| topology.link_ends(link.port)).map(|end| topology[end].node);
        let wording = Wording::at(&name, format!("was off the fabric{}", unwatched_time(down)), advice)
            .because_if(is_fault, restarted.clone())
            .because(repeated(drops))
            .because(links.iter().flat_map(|link| facts.errors_with_drop(link.port)).take(8));
        Wording { affected: facts.adapters_among(nodes), ..wording }
    };
    let ends = vec![End { guid: topology[node].guid, port: None }];
    let candidate = Candidate::new(FindingKind::NodeLost, site, ends, describe);
    let candidate = Candidate { severity, began: Some(down.from), last_evidence: back, covers, ..candidate };
    EndedOutage { candidate, excuse, down, is_planned, drops }
}

/// Drops that are excused are counted all the same. One goes without saying.
fn repeated(drops: u64) -> Option<String> {
    if drops > 1 { Some(format!("A link went down {drops} times")) } else { None }
}

/// An incident's own times would pass for exact, so one that nobody watched says what is known.
fn unwatched_time(down: Span) -> String {
    if down.watched { String::new() } else { format!(" at some time {}", wording::when(down)) }
}
