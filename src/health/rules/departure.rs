//! Hosts that are lost together are one finding, for as long as they come back together too.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{absence::Absence, candidate::Candidate, facts::Facts};
use crate::{
    fabric::{End, Moment, Port, Severity, Text, hostlist, hosts::Host},
    health::{
        Finding, FindingKind, Trait,
        evidence::outage::Cause,
        finding::{departure::DepartedHost, site::FaultSite},
        time::{GROUPING_TIME, Span, after, between},
        wording::{Wording, when},
    },
    units,
};

/// Fewer may as well share a module or a split cable, and are told one by one.
pub const LEAST_HOSTS: usize = 4;
/// A host that goes within this time of another has gone with it.
const TOGETHER: Duration = Duration::from_mins(1);
/// A host that starts can drop its link again for this long after it first went.
pub const BOOT: Duration = Duration::from_mins(15);
/// Once no host has come back for this long, the last few get findings of their own.
const STRAGGLING: Duration = Duration::from_mins(2);
/// The finding waits while more hosts go, so that it opens with all of them; but no longer than `LONGEST_DELAY`.
pub const PAUSE: Duration = GROUPING_TIME.saturating_mul(2);
pub const LONGEST_DELAY: Duration = Duration::from_secs(30);

pub const RESTARTED: &str = "the hosts restarted";
pub const ADVICE: &str = "If they were not restarted on purpose, look for what they share: a power supply, a rack or a \
    switch. Before planned work, run fabrictop mute --nodes.";

struct Departure {
    site: FaultSite,
    hosts: Vec<DepartedHost>,
    is_in_maintenance: bool,
    /// The sites of the findings that another observer had for the same hosts.
    twins: Vec<FaultSite>,
}

/// A host that is off, and whether the finding about it alone is muted.
struct LoneHost {
    host: DepartedHost,
    is_muted: bool,
}

pub fn site(first_host: &str) -> FaultSite {
    FaultSite::Named(format!("hosts/{first_host}").into())
}

/// Puts one candidate in the place of those of the hosts that went together.
pub fn group(facts: &Facts, candidates: &mut Vec<Candidate>) {
    let mut lone = lone_hosts(facts, candidates);
    let mut departures = carry_on(facts, &mut lone);
    let mut newly_lost: Vec<_> = lone.into_values().filter(|lone| !lone.is_muted).map(|lone| lone.host).collect();
    newly_lost.sort_by_key(|host| host.lost);
    // When the last host of each went. One that is muted takes in no more, since their loss must be heard.
    let latest = |it: &Departure| {
        if facts.is_muted(FindingKind::NodeLost, &it.site) { None } else { it.hosts.iter().map(|host| host.lost).max() }
    };
    let mut latest: Vec<_> = departures.iter().map(latest).collect();
    let known = departures.len();
    for host in newly_lost {
        let is_in_maintenance = is_in_window(facts, &host, facts.now);
        let is_near =
            |time: Option<Timestamp>| time.is_some_and(|it| it.duration_since(host.lost).unsigned_abs() <= TOGETHER);
        let fitting = (0..departures.len())
            .find(|&at| departures[at].is_in_maintenance == is_in_maintenance && is_near(latest[at]));
        let at = fitting.unwrap_or(departures.len());
        if fitting.is_none() {
            departures.push(Departure {
                site: site(&host.name),
                hosts: Vec::new(),
                is_in_maintenance,
                twins: Vec::new(),
            });
            latest.push(None);
        }
        latest[at] = latest[at].max(Some(host.lost));
        departures[at].hosts.push(host);
    }
    let taken: FxHashSet<_> = departures[..known].iter().map(|it| it.site.clone()).collect();
    for (at, mut departure) in departures.into_iter().enumerate() {
        let gone: Vec<_> = departure.hosts.iter().filter(|host| host.is_gone).collect();
        let covers: FxHashSet<_> = sites(facts, gone.iter().copied()).into_iter().collect();
        if at >= known {
            if gone.len() < LEAST_HOSTS {
                continue;
            }
            let mut names: Vec<_> = gone.iter().map(|host| host.name.as_str()).collect();
            names.sort_by(|a, b| hostlist::natural_order(a, b));
            departure.site = names.into_iter().map(site).find(|site| !taken.contains(site)).unwrap_or(departure.site);
        } else if gone.is_empty() || gone.len() < LEAST_HOSTS && is_wait_over(facts, &departure) {
            // They have been missed for long enough.
            for candidate in candidates.iter_mut().filter(|it| covers.contains(&it.site)) {
                candidate.delay = Duration::ZERO;
            }
            continue;
        }
        candidates.retain(|it| it.kind != FindingKind::NodeLost || !covers.contains(&it.site));
        candidates.push(candidate(facts, departure, covers));
    }
}

fn lone_hosts(facts: &Facts, candidates: &[Candidate]) -> BTreeMap<Text, LoneHost> {
    let topology = facts.topology();
    let mut lone = BTreeMap::new();
    for candidate in candidates.iter().filter(|it| it.kind.is(Trait::Outage) && it.severity == Severity::Warning) {
        let nodes: Vec<_> = candidate.ends.iter().filter_map(|end| topology.node_index(end.guid)).collect();
        let Some(host) = nodes.iter().find_map(|&node| facts.snapshot.hosts.host_of(node)) else { continue };
        let is_explained = nodes.iter().any(|&node| topology[node].is_switch() && topology[node].lost.is_some())
            || facts.is_open(FindingKind::Flapping, &candidate.site);
        if is_explained || cabled_ports(facts, host).iter().any(|port| port.is_up()) {
            continue;
        }
        let adapters = host.adapters.iter().map(|adapter| topology[adapter.node].guid).collect();
        let lost = candidate.began.unwrap_or(facts.now);
        let is_muted = facts.is_muted(candidate.kind, &candidate.site);
        let host = DepartedHost { name: host.name.clone(), adapters, lost, is_gone: true };
        // A host with several cables has a `node-lost` too, and that is the finding which is shown and muted.
        if candidate.kind == FindingKind::NodeLost || !lone.contains_key(&host.name) {
            lone.insert(host.name.clone(), LoneHost { host, is_muted });
        }
    }
    lone
}

/// The departures that are under way, with each host as it is now. Those that are still gone are taken out of `lone`.
fn carry_on(facts: &Facts, lone: &mut BTreeMap<Text, LoneHost>) -> Vec<Departure> {
    let mut departures: Vec<Departure> = Vec::new();
    let mut places = FxHashMap::<Text, usize>::default();
    for (site, hosts) in &facts.departures {
        let mut departure =
            Departure { site: site.clone(), hosts: Vec::new(), is_in_maintenance: false, twins: Vec::new() };
        // A switch is known to be lost a moment after its hosts, and then stands for them.
        let may_give_way = !facts.is_open(FindingKind::NodeLost, site);
        for host in hosts {
            let alone = lone.get(&host.name);
            if alone.is_some_and(|alone| alone.is_muted) || may_give_way && is_behind_lost_switch(facts, host) {
                continue;
            }
            let is_gone = if host.is_gone {
                is_still_gone(facts, host)
            } else {
                alone.is_some_and(|alone| alone.host.lost <= after(host.lost, BOOT))
            };
            if is_gone {
                if let Some(&first) = places.get(&host.name) {
                    departures[first].twins.push(site.clone());
                    continue;
                }
                lone.remove(&host.name);
                departure.is_in_maintenance = is_in_window(facts, host, facts.now);
            }
            departure.hosts.push(DepartedHost { is_gone, ..host.clone() });
        }
        places.extend(departure.hosts.iter().filter(|it| it.is_gone).map(|it| (it.name.clone(), departures.len())));
        departures.push(departure);
    }
    departures
}

fn find<'a>(facts: &Facts<'a>, host: &DepartedHost) -> Option<&'a Host> {
    host.adapters.iter().find_map(|&guid| facts.snapshot.hosts.host_of(facts.topology().node_index(guid)?))
}

fn cabled_ports<'a>(facts: &Facts<'a>, host: &Host) -> Vec<&'a Port> {
    let topology = &facts.snapshot.topology;
    let ports = host.adapters.iter().flat_map(|adapter| topology.ports_of(adapter.node));
    ports.filter(|&(index, _)| topology.far_end(index).is_some()).map(|(_, port)| port).collect()
}

fn is_behind_lost_switch(facts: &Facts, host: &DepartedHost) -> bool {
    let ports = find(facts, host).map(|host| cabled_ports(facts, host)).unwrap_or_default();
    let is_lost = |far| facts.topology().node_of(far).lost.is_some();
    !ports.is_empty() && ports.iter().all(|port| port.last_peer().is_some_and(is_lost))
}

/// Whether one of these ports has come up in this run, and no longer ago than `time`.
fn has_just_come_up(facts: &Facts, ports: &[&Port], time: Duration) -> bool {
    let mut changes = ports.iter().filter(|port| port.is_up()).filter_map(|port| port.changed);
    changes.any(|at| at.moment > Moment::START && facts.snapshot.taken.moment.since(at.moment) < time)
}

/// A host's adapters come up one by one, so one that has only just begun to return is still gone.
fn is_still_gone(facts: &Facts, host: &DepartedHost) -> bool {
    let ports = find(facts, host).map(|host| cabled_ports(facts, host)).unwrap_or_default();
    let down = ports.iter().filter(|port| !port.is_up()).count();
    down > 0 && (down == ports.len() || has_just_come_up(facts, &ports, facts.thresholds.settle))
}

/// Whether some hosts are back, and either none has come lately or their maintenance window has ended.
fn is_wait_over(facts: &Facts, departure: &Departure) -> bool {
    let went_in_window = departure.hosts.iter().all(|host| is_in_window(facts, host, host.lost));
    let back = departure.hosts.iter().filter(|host| !host.is_gone).filter_map(|host| find(facts, host));
    let ports: Vec<_> = back.flat_map(|host| cabled_ports(facts, host)).collect();
    !ports.is_empty()
        && (went_in_window && !departure.is_in_maintenance || !has_just_come_up(facts, &ports, STRAGGLING))
}

fn is_in_window(facts: &Facts, host: &DepartedHost, time: Timestamp) -> bool {
    host.adapters.iter().all(|&guid| facts.work_areas.contain(End { guid, port: None }, time))
}

/// The hosts, their adapters and their links.
pub fn sites<'a>(facts: &Facts, hosts: impl IntoIterator<Item = &'a DepartedHost>) -> Vec<FaultSite> {
    let mut sites = Vec::new();
    for host in hosts.into_iter().filter_map(|host| find(facts, host)) {
        let nodes = host.adapters.iter().map(|adapter| adapter.node).collect();
        let absence = Absence { site: FaultSite::Host(host.name.clone()), nodes };
        sites.extend(absence.covers(facts.topology(), &facts.snapshot.hosts));
    }
    sites
}

fn candidate(facts: &Facts, departure: Departure, covers: FxHashSet<FaultSite>) -> Candidate {
    let Departure { site, hosts, twins, .. } = departure;
    let times = hosts.iter().map(|host| host.lost);
    let [first, latest] = [times.clone().min(), times.max()].map(|time| time.unwrap_or(facts.now));
    let mut went = Span { from: first, to: latest, watched: between(first, latest).as_secs() == 0 };
    let adapters =
        hosts.iter().filter(|host| host.is_gone).filter_map(|host| find(facts, host)).flat_map(|it| &it.adapters);
    for outage in adapters.flat_map(|it| facts.topology()[it.node].slots()).filter_map(|port| facts.outage(port)) {
        if !outage.down.watched {
            went = went.joined(outage.down);
        }
    }
    let gone: Vec<_> = hosts.iter().filter(|host| host.is_gone).cloned().collect();
    let (weight, all) = (gone.len() as f64, hosts.len());
    let describe = move |facts: &Facts| {
        let topology = facts.topology();
        let adapters = gone.iter().filter_map(|host| find(facts, host)).flat_map(|host| &host.adapters);
        let nodes = adapters.map(|adapter| adapter.node).collect();
        let cabling = Absence { site: FaultSite::subnet(topology), nodes }.cabling(topology);
        wording(&gone, all).because([format!("Lost {}", when(went))]).for_now([cabling])
    };
    let mut covers: Vec<_> = covers.into_iter().chain(twins).collect();
    covers.sort();
    covers.dedup();
    Candidate {
        weight,
        began: Some(first),
        delay: between(facts.now, after(latest, PAUSE).min(after(first, LONGEST_DELAY))),
        is_told_if_brief: true,
        covers,
        continues_covered: true,
        departed: hosts,
        ..Candidate::new(FindingKind::NodeLost, site, Vec::new(), describe)
    }
}

fn wording(hosts: &[DepartedHost], all: usize) -> Wording {
    let names = hostlist::fold(hosts.iter().map(|host| host.name.as_str()));
    let lost = units::plural(hosts.len(), "host");
    let summary = if hosts.len() == all {
        format!("{lost} lost together")
    } else {
        format!("{lost} lost, of {all} that went together")
    };
    let affected = hosts.iter().flat_map(|host| host.adapters.iter().copied()).collect();
    Wording { affected, hosts: Some(names.clone()), ..Wording::at(names, summary, ADVICE) }
}

/// The open finding names the hosts that are still gone, and its incident all that went. Gives their excuse, if any.
pub fn in_retrospect(facts: &Facts, hosts: &[DepartedHost], finding: &mut Finding) -> Option<String> {
    let Wording { summary, text, affected, hosts: names, .. } = wording(hosts, hosts.len());
    finding.summary = summary.into();
    finding.text = text.into();
    finding.affected = affected;
    finding.hosts = names.map(Text::from);
    let late: Vec<_> = hosts.iter().filter(|host| host.is_gone && is_still_gone(facts, host)).collect();
    if !late.is_empty() {
        let names = hostlist::fold(late.iter().map(|host| host.name.as_str()));
        finding.evidence.push(format!("Not back with the others: {names}").into());
    }
    let adapters = finding.affected.iter().filter_map(|&guid| facts.topology().node_index(guid));
    let mut outages = adapters.flat_map(|node| facts.topology()[node].slots()).filter_map(|port| facts.outage(port));
    if outages.any(|outage| matches!(outage.cause, Some(Cause::HostRestarted(_)))) {
        Some(RESTARTED.into())
    } else {
        None
    }
}
