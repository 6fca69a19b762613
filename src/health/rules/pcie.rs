//! An adapter whose PCIe link has trained below what card and slot can do, or whose slot gives too little power.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{candidate::Candidate, facts::Facts};
use crate::{
    fabric::{NodeIndex, Text, hosts::norm, physical::Pcie},
    health::{FindingKind, finding::site::FaultSite, wording::Wording},
    wire::vendor::{PcieLink, PcieRate},
};

const RESEAT: &str = "Drain the host and power it off and on. If the link stays slow, reseat the card and its riser, and \
    compare the slot's BIOS settings with those of the other hosts.";
const POWER: &str = "Connect the card's auxiliary power, or move it to a slot that gives enough.";

/// What like adapters run at: `having` of `all` have this rate.
#[derive(Clone, Copy)]
struct Usual {
    rate: PcieRate,
    having: usize,
    all: usize,
}

/// Adapters are alike if they have one model and one name, in hosts of one family.
type Likeness = (String, Text, u16);

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let may_be_faulty =
        |pcie: &Pcie| pcie.link.active != pcie.link.card || pcie.link.lacks_power || !pcie.bridges.is_empty();
    let doubtful: Vec<_> = adapters(facts).filter(|(_, pcie)| may_be_faulty(pcie)).collect();
    if doubtful.is_empty() {
        return Vec::new();
    }
    let usual = usual_rates(facts);
    let mut blamed_bridges = FxHashSet::default();
    let mut candidates = Vec::new();
    for (node, pcie) in doubtful {
        let guid = facts.topology()[node].guid;
        let usual = likeness(facts, node).and_then(|like| usual.get(&like).copied());
        // A run that reads only this adapter has nothing to compare it with, and has not seen it heal.
        let is_open = facts.is_open(FindingKind::Pcie, &FaultSite::Node(guid));
        let presumed = if is_open && !facts.is_of_own_host { Some(pcie.link.card) } else { None };
        let mut faults = Vec::new();
        if let Some(slow) = shortfall(pcie.link, usual.map(|usual| usual.rate).or(presumed)) {
            faults.push(format!("its PCIe link {slow}"));
        }
        if pcie.link.lacks_power {
            faults.push("its PCIe slot gives too little power".into());
        }
        for (address, link) in &pcie.bridges {
            if let Some(slow) = shortfall(*link, None)
                && blamed_bridges.insert(address)
            {
                faults.push(format!("the PCIe link above its bridge {address} {slow}"));
            }
        }
        if !faults.is_empty() {
            let link = pcie.link;
            let describe = move |facts: &Facts| describe(facts, node, &faults, link, usual);
            candidates.push(Candidate::node(FindingKind::Pcie, guid, describe));
        }
    }
    candidates
}

/// `runs at x8, not x16`, if the adapter's link is slower than the card could be, by a fault or by design.
pub fn below_card(facts: &Facts, node: NodeIndex) -> Option<String> {
    let link = facts.snapshot.pcie(facts.topology()[node].guid)?.link;
    shortfall(PcieLink { slot_generation: None, slot_lanes: None, ..link }, Some(link.card))
}

/// Those on the fabric whose link has been read.
fn adapters<'a>(facts: &'a Facts) -> impl Iterator<Item = (NodeIndex, &'a Pcie)> {
    let topology = facts.topology();
    facts.snapshot.physical.devices.iter().filter_map(move |(&guid, device)| {
        let node = topology.node_index(guid).filter(|&node| topology[node].lost.is_none())?;
        Some((node, &device.pcie.as_ref()?.value))
    })
}

fn likeness(facts: &Facts, node: NodeIndex) -> Option<Likeness> {
    let (hosts, adapter) = (&facts.snapshot.hosts, &facts.topology()[node]);
    let name = hosts.adapter_name(node)?;
    let name = if name.as_str() == adapter.guid.to_string() { Text::default() } else { name.clone() };
    Some((hosts.host_of(node)?.family(), name, adapter.device_id))
}

fn usual_rates(facts: &Facts) -> BTreeMap<Likeness, Usual> {
    let mut rates = BTreeMap::<Likeness, Vec<(u8, u8)>>::new();
    for (node, pcie) in adapters(facts) {
        if let Some(like) = likeness(facts, node) {
            rates.entry(like).or_default().push((pcie.link.active.generation, pcie.link.active.lanes));
        }
    }
    let usual = |(like, rates): (Likeness, Vec<_>)| {
        let ((generation, lanes), having, all) = norm(rates.into_iter().map(|rate| (rate, 1)))?;
        Some((like, Usual { rate: PcieRate { generation, lanes }, having, all }))
    };
    rates.into_iter().filter_map(usual).collect()
}

/// `runs at Gen4 x8, not Gen5 x16`, or only the half that differs. `like` stands in for what is not known of the slot.
fn shortfall(link: PcieLink, like: Option<PcieRate>) -> Option<String> {
    let PcieLink { active, card, .. } = link;
    let generation = link.slot_generation.or(like.map(|like| like.generation)).unwrap_or(0).min(card.generation);
    let lanes = link.slot_lanes.or(like.map(|like| like.lanes)).unwrap_or(0).min(card.lanes);
    match (active.generation < generation, active.lanes < lanes) {
        (true, true) => Some(format!("runs at {active}, not {}", PcieRate { generation, lanes })),
        (true, false) => Some(format!("runs at Gen{}, not Gen{generation}", active.generation)),
        (false, true) => Some(format!("runs at x{}, not x{lanes}", active.lanes)),
        (false, false) => None,
    }
}

fn describe(facts: &Facts, node: NodeIndex, faults: &[String], link: PcieLink, usual: Option<Usual>) -> Wording {
    let slot = match (link.slot_generation, link.slot_lanes) {
        (Some(generation), Some(lanes)) => format!(", and its slot {}", PcieRate { generation, lanes }),
        (Some(generation), None) => format!(", and its slot Gen{generation}"),
        (None, _) => String::new(),
    };
    Wording::at(facts.node(node), faults.join("; "), if link.lacks_power { POWER } else { RESEAT })
        .because([format!("The card runs at {}; it can do {}{slot}", link.active, link.card)])
        .because(usual.map(|Usual { rate, having, all }| format!("{having} of {all} adapters like it run at {rate}")))
}
