//! A link whose MTU or number of virtual lanes differs between its ends, or is below that of its like.

use std::collections::BTreeMap;

use super::{
    candidate::{Candidate, first_end, link_ends},
    facts::Facts,
};
use crate::{
    fabric::{PortIndex, Topology, hosts::norm},
    health::{
        FindingKind,
        finding::site::FaultSite,
        wording::{Wording, and_more},
    },
    units,
    wire::{PortState, link::LinkSettings},
};

/// From this many links with the same values, the cause is a setting that they share.
const COMMON_CAUSE: usize = 4;
/// The links of one finding that get a line each.
const MOST_LINES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Setting {
    Mtu,
    Lanes,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Oddity {
    setting: Setting,
    low: u16,
    /// At the other end, or on like links.
    high: u16,
    is_between_ends: bool,
}

type Link = [PortIndex; 2];

impl Setting {
    fn of(self, link: &LinkSettings) -> Option<u16> {
        match self {
            Self::Mtu => link.mtu_bytes,
            Self::Lanes => link.data_vls.map(u16::from),
        }
    }

    fn at_ends(self, topology: &Topology, [near, far]: Link) -> Option<(u16, u16)> {
        let (near, far) = (self.of(&topology[near].link)?, self.of(&topology[far].link)?);
        Some((near.min(far), near.max(far)))
    }

    fn words(self, value: u16) -> String {
        match self {
            Self::Mtu => format!("MTU {value}"),
            Self::Lanes => units::plural(value.into(), "virtual lane"),
        }
    }
}

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let mut causes = BTreeMap::<Vec<Oddity>, Vec<Link>>::new();
    for (link, oddities) in odd_links(facts.topology()) {
        causes.entry(oddities).or_default().push(link);
    }
    let mut candidates = Vec::new();
    for (oddities, links) in causes {
        let devices = |link: &Link| link.map(|end| FaultSite::device(facts.snapshot, facts.topology()[end].node));
        let is_on_all = |device: &FaultSite| links.iter().all(|link| devices(link).contains(device));
        let is_one_cause = links.len() >= COMMON_CAUSE || devices(&links[0]).iter().any(is_on_all);
        for links in links.chunks(if is_one_cause { links.len() } else { 1 }) {
            candidates.push(candidate(facts, oddities.clone(), links.to_vec()));
        }
    }
    candidates
}

/// Links are alike if they join the same two models. A SHARP node's link has fewer lanes than the others by design.
fn odd_links(topology: &Topology) -> BTreeMap<Link, Vec<Oddity>> {
    let model = |end| {
        let node = topology.node_of(end);
        (node.kind, node.vendor_id, node.device_id)
    };
    let mut alike = BTreeMap::<_, Vec<Link>>::new();
    for (a, b) in topology.links() {
        if [a, b].iter().all(|&end| topology[end].state == PortState::Active) {
            let link = if first_end(topology, a, b) == a { [a, b] } else { [b, a] };
            alike.entry((model(a).min(model(b)), model(a).max(model(b)))).or_default().push(link);
        }
    }
    let mut odd = BTreeMap::<Link, Vec<Oddity>>::new();
    for links in alike.values() {
        for setting in [Setting::Mtu, Setting::Lanes] {
            let values = links.iter().filter_map(|&link| Some((link, setting.at_ends(topology, link)?)));
            let usual = norm(values.clone().map(|(_, (low, _))| (low, 1))).map_or(0, |(usual, ..)| usual);
            for (link, (low, high)) in values.filter(|&(_, (low, high))| low < high.max(usual)) {
                let is_between_ends = low < high;
                let high = if is_between_ends { high } else { usual };
                odd.entry(link).or_default().push(Oddity { setting, low, high, is_between_ends });
            }
        }
    }
    odd
}

fn candidate(facts: &Facts, oddities: Vec<Oddity>, links: Vec<Link>) -> Candidate {
    let topology = facts.topology();
    let site = match links[..] {
        [[port, _]] => FaultSite::link(topology, port),
        _ => {
            let name = |it: &Oddity| {
                let setting = if it.setting == Setting::Mtu { "mtu" } else { "vls" };
                format!("{setting}-{}-{}-{}", it.low, if it.is_between_ends { "and" } else { "not" }, it.high)
            };
            let names: Vec<_> = oddities.iter().map(name).collect();
            FaultSite::Named(format!("{}/{}", FaultSite::subnet(topology), names.join("-")).into())
        }
    };
    let ends = links.iter().flat_map(|&[port, _]| link_ends(topology, port)).collect();
    let weight = links.len() as f64;
    let candidate = Candidate::new(FindingKind::Mismatch, site, ends, move |facts| describe(facts, &oddities, &links));
    // The two ends are read one after the other, and an SM may be at work between the two.
    Candidate { weight, delay: facts.thresholds.settle, ..candidate }
}

fn describe(facts: &Facts, oddities: &[Oddity], links: &[Link]) -> Wording {
    let topology = facts.topology();
    let words = |&Oddity { setting, low, high, is_between_ends }: &Oddity| match is_between_ends {
        true => format!("{} at one end and {high} at the other", setting.words(low)),
        false => format!("{}, where like links have {high}", setting.words(low)),
    };
    let summary = oddities.iter().map(words).collect::<Vec<_>>().join("; ");
    let mtu = oddities.iter().find(|oddity| oddity.setting == Setting::Mtu);
    let is_capped = |end: PortIndex| mtu.is_some_and(|mtu| topology[end].link.mtu_cap_bytes == Some(mtu.low));
    let end_words = |end: PortIndex| {
        let values = oddities.iter().filter_map(|it| Some(it.setting.words(it.setting.of(&topology[end].link)?)));
        let limit = if is_capped(end) { ", and can do no larger MTU" } else { "" };
        format!("{} has {}{limit}", facts.port(end), values.collect::<Vec<_>>().join(" and "))
    };
    let advice = if links.as_flattened().iter().any(|&end| is_capped(end)) {
        "The SM takes the lower MTU of a link's two ends. Raise the limit in the configuration of the port that can do \
         no more, or update its firmware."
    } else {
        "Have the SM configure it again, by a heavy sweep or a reset of the port. If that does not help, compare \
         max_op_vls in opensm.conf and the ports' own configuration with those of the others."
    };
    let site = match links {
        [[port, _]] => facts.link(*port),
        _ => units::plural(links.len(), "link"),
    };
    Wording::at(site, summary, advice)
        .because(links.iter().take(MOST_LINES).map(|link| link.map(end_words).join("; ")))
        .because(and_more(links.len().saturating_sub(MOST_LINES)))
}
