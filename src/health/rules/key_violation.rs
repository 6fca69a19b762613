//! Packets refused for a wrong partition, queue or management key.

use std::collections::BTreeMap;

use super::{
    breach::Breach,
    candidate::{Candidate, link_ends},
    facts::Facts,
    partition,
};
use crate::{
    fabric::{PortId, PortIndex, Severity},
    health::{FindingKind, evidence::Violations, finding::site::FaultSite, wording::Wording},
    units,
    wire::{Counter, trap::TrapNumber},
};

/// A switch that counts a refusal and reports it too gives one finding with both as evidence.
#[derive(Default)]
struct Refusals {
    port: Option<PortIndex>,
    breach: Option<Breach>,
    traps: Vec<(Option<PortId>, Violations)>,
}

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let topology = facts.topology();
    let mut sites = BTreeMap::<FaultSite, Refusals>::new();
    for breach in Breach::all(facts, FindingKind::KeyViolation) {
        let refusals = Refusals { port: Some(breach.port), breach: Some(breach), traps: Vec::new() };
        sites.insert(FaultSite::link(topology, breach.port), refusals);
    }
    for (&id, violations) in &facts.evidence.violations {
        let port = id.and_then(|id| topology.port_index(id));
        let site = port.map_or(FaultSite::Named("unknown".into()), |port| FaultSite::link(topology, port));
        sites
            .entry(site)
            .or_insert_with(|| Refusals { port, ..Default::default() })
            .traps
            .push((id, violations.clone()));
    }
    let candidate = |(site, refusals): (FaultSite, Refusals)| {
        let breach = refusals.breach;
        let traps = refusals.traps.iter().map(|(_, violations)| (violations.count, violations.latest));
        let all = traps.chain(breach.map(|breach| (breach.count, breach.latest)));
        let count = all.clone().map(|(count, _)| count).fold(0, u64::max);
        let ends = refusals.port.map(|port| link_ends(topology, port)).unwrap_or_default();
        Candidate {
            severity: breach.map_or(Severity::Warning, |breach| breach.severity),
            weight: count as f64,
            last_evidence: all.map(|(_, latest)| latest).max(),
            ..Candidate::new(FindingKind::KeyViolation, site, ends, move |facts| describe(facts, &refusals, count))
        }
    };
    sites.into_iter().map(candidate).collect()
}

fn describe(facts: &Facts, refusals: &Refusals, count: u64) -> Wording {
    let ours = refusals.traps.iter().any(|(id, traps)| traps.sender_known && *id == facts.snapshot.origin.local_port);
    let outbound = refusals.breach.is_some_and(|breach| breach.signal.counter() == Counter::PortXmitConstraintErrors);
    let (key, advice) = match refusals.traps.first().map(|(_, violations)| violations.trap) {
        Some(TrapNumber::BAD_M_KEY) if ours => {
            ("M_Key", "The sender is this host: give fabrictop and the other tools the key, with -y.")
        }
        Some(TrapNumber::BAD_M_KEY) => {
            ("M_Key", "Find the management tool or second SM that runs on the sender without the key.")
        }
        Some(TrapNumber::BAD_P_KEY | TrapNumber::BAD_P_KEY_AT_SWITCH) | None if outbound => {
            ("P_Key", "Compare this port's P_Key table with the SM's partitions.")
        }
        Some(TrapNumber::BAD_P_KEY | TrapNumber::BAD_P_KEY_AT_SWITCH) | None => (
            "P_Key",
            "The sender uses a partition that it is not in: compare its P_Key table with the SM's partitions.",
        ),
        Some(_) => {
            ("Q_Key", "An application on the sender uses the wrong Q_Key: check its IPoIB and multicast settings.")
        }
    };
    let site = refusals.port.map_or_else(|| "A sender that is not on the fabric".into(), |port| facts.link(port));
    let traps = refusals.traps.iter().map(|(id, traps)| {
        let sender = if traps.sender_known { id.and_then(|id| facts.topology().port_index(id)) } else { None };
        let sender = sender.map_or_else(|| "an unknown sender".into(), |port| facts.node_of(port));
        let refuser = traps.refused_by.as_ref().map(|by| format!(", refused by {}", by.name)).unwrap_or_default();
        let (number, times) = (traps.trap, units::plural(traps.count as usize, "time"));
        format!(
            "Trap {number} ({}) {times}: sent by {sender}{refuser}, last {}",
            number.name(),
            units::utc(traps.latest)
        )
    });
    let parties = if key == "P_Key" { parties(facts, refusals) } else { None };
    let affected = facts.adapters_among(parties.map(|[_, refuser]| facts.topology()[refuser].node).into_iter());
    Wording {
        affected,
        ..Wording::at(site, format!("{} refused for a bad {key}", units::plural(count as usize, "packet")), advice)
    }
    .because(refusals.port.into_iter().flat_map(|port| facts.rises(port, &[FindingKind::KeyViolation])))
    .because(traps)
    .because(parties.into_iter().flat_map(|ports| partition::between(facts, ports)))
}

/// The sender's port and the adapter that refused its packets; or where no trap names both, the two ends of the link.
fn parties(facts: &Facts, refusals: &Refusals) -> Option<[PortIndex; 2]> {
    let (topology, port) = (facts.topology(), refusals.port?);
    for (_, traps) in refusals.traps.iter().filter(|(_, traps)| traps.sender_known) {
        let refuser = traps.refused_by.as_ref().and_then(|by| topology.port_index(by.port_id()?));
        if let Some(refuser) = refuser.filter(|&refuser| refuser != port && !topology.node_of(refuser).is_switch()) {
            return Some([port, refuser]);
        }
    }
    Some([port, topology.far_end(port)?])
}
