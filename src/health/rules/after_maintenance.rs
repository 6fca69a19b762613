//! What has not come back from maintenance as it was: `missing`, `moved` and `degraded`.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{
    candidate::{Candidate, link_ends},
    facts::Facts,
};
use crate::{
    fabric::{End, PortIndex, Severity, hostlist},
    health::{
        FindingKind,
        evidence::awaited::Awaited,
        finding::site::FaultSite,
        maintenance::{Difference, PriorLink},
        wording::{Wording, and_more},
    },
    units,
};

/// From this many links that differ in one way, they are one finding.
const COMMON_CAUSE: usize = 4;
const MOST_NAMED: usize = 32;

/// One link that differs, in words.
#[derive(Clone)]
struct Changed {
    port: PortIndex,
    ends: Vec<End>,
    name: String,
    summary: String,
    /// The host or switch in the window.
    owner: String,
}

/// `others` are the candidates of the other rules. A link that they call slow needs no second finding.
pub fn candidates(facts: &Facts, others: &[Candidate]) -> Vec<Candidate> {
    let topology = facts.topology();
    let slow = others.iter().filter(|it| it.kind == FindingKind::Degraded && it.severity > Severity::Info);
    let slow: FxHashSet<_> = slow.flat_map(|it| std::iter::once(&it.site).chain(&it.covers)).collect();
    let mut candidates = Vec::new();
    for awaited in &facts.evidence.awaited {
        let mut by_kind = BTreeMap::<FindingKind, BTreeMap<FaultSite, Changed>>::new();
        for link in &awaited.links {
            let Some((kind, changed)) = describe(facts, link) else { continue };
            let site = match kind {
                FindingKind::Missing => FaultSite::between(link.near, Some(link.far)),
                _ => FaultSite::link(topology, changed.port),
            };
            if kind != FindingKind::Degraded || !slow.contains(&site) {
                by_kind.entry(kind).or_default().entry(site).or_insert(changed);
            }
        }
        for (kind, mut links) in by_kind {
            // A link with a mute of its own stays a finding of its own, so that the mute holds.
            let are_few = links.len() < COMMON_CAUSE;
            for (site, changed) in links.extract_if(.., |site, _| are_few || facts.is_muted(kind, site)) {
                candidates.push(candidate(awaited, kind, site, vec![changed]));
            }
            if !links.is_empty() {
                let site = FaultSite::Named(format!("maintenance/{}", awaited.since.as_second()).into());
                candidates.push(candidate(awaited, kind, site, links.into_values().collect()));
            }
        }
    }
    candidates
}

fn describe(facts: &Facts, link: &PriorLink) -> Option<(FindingKind, Changed)> {
    let topology = facts.topology();
    let (kind, port, name, summary) = match link.difference(topology)? {
        Difference::Unseen | Difference::Down => return None,
        Difference::Missing(port) => match other_end(facts, link, port) {
            Some(other) => {
                let name = format!("{} ↔ {}", facts.port(other), facts.port(port));
                (FindingKind::Missing, port, name, "the link is not back from maintenance".into())
            }
            None if topology.id(port) == link.near => {
                (FindingKind::Missing, port, facts.port(port), "its link is not back from maintenance".into())
            }
            None => {
                (FindingKind::Missing, port, facts.port(port), format!("{} is not back from maintenance", link.name))
            }
        },
        Difference::Moved(port) => {
            let former = if topology.id(port) == link.near { link.far } else { link.near };
            let former =
                topology.port_index(former).map_or(format!("{}/{}", former.guid, former.port), |it| facts.port(it));
            (FindingKind::Moved, port, facts.link(port), format!("cable moved from {former} in maintenance"))
        }
        Difference::Slower(port) => {
            let ((width, speed), now) = (link.rate?, topology.rate_name(port).unwrap_or("less".into()));
            (
                FindingKind::Degraded,
                port,
                facts.link(port),
                format!("runs at {now}, not {width}{speed} as before maintenance"),
            )
        }
    };
    let owner = facts.snapshot.hosts.rule().host_name(&link.name).unwrap_or(&link.name).to_owned();
    let ends = match kind {
        // Another cable may be in that port now.
        FindingKind::Missing => {
            other_end(facts, link, port).into_iter().chain([port]).map(|end| topology.id(end).into()).collect()
        }
        _ => link_ends(topology, port),
    };
    Some((kind, Changed { port, ends, name, summary, owner }))
}

/// The end of a missing link that is not `port`, if its node is on the fabric and it has no other cable.
fn other_end(facts: &Facts, link: &PriorLink, port: PortIndex) -> Option<PortIndex> {
    let topology = facts.topology();
    let other = topology.port_index(if topology.id(port) == link.near { link.far } else { link.near })?;
    if topology.node_of(other).lost.is_none() && topology[other].peer.is_none() { Some(other) } else { None }
}

fn candidate(awaited: &Awaited, kind: FindingKind, site: FaultSite, links: Vec<Changed>) -> Candidate {
    let ends = links.iter().flat_map(|link| link.ends.clone()).collect();
    let weight = links.len() as f64;
    let (remedy, many) = match kind {
        FindingKind::Missing => ("Check the cable, and the power at both ends.", "are not back from maintenance"),
        FindingKind::Moved => ("Put the cable back.", "have moved in maintenance"),
        _ => ("Reseat the cable, and compare its settings and firmware.", "are slower than before maintenance"),
    };
    // The line is pasted into a shell.
    let quoted = awaited.hostlist.replace('\'', r"'\''");
    let advice =
        format!("{remedy} If all such changes were planned, run `fabrictop mute --accept --nodes '{quoted}'`.");
    let period = format!("The window was open from {} to {}", units::utc(awaited.since), units::utc(awaited.until));
    let describe = move |_: &Facts| match &links[..] {
        [only] => Wording::at(&only.name, &only.summary, &advice).because([period.clone()]),
        _ => {
            let owners = hostlist::fold(links.iter().map(|link| &link.owner));
            Wording::at(owners, format!("{} {many}", units::plural(links.len(), "link")), &advice)
                .because([period.clone()])
                .because(links.iter().take(MOST_NAMED).map(|link| format!("{}: {}", link.name, link.summary)))
                .because(and_more(links.len().saturating_sub(MOST_NAMED)))
        }
    };
    Candidate { weight, began: Some(awaited.until), ..Candidate::new(kind, site, ends, describe) }
}
