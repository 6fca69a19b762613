//! A plan's rows as cables of one topology: each once, and none that contradicts another.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    cable::{CableCheck, CableState},
    resolver::{Resolver, Target},
};
use crate::fabric::{
    PortIndex, Topology,
    hosts::Hosts,
    location::Placement,
    plan::{Cable, LeftOut, Plan},
};

#[derive(Default)]
pub struct Rows {
    pub cables: Vec<CableCheck>,
    pub left_out: Vec<LeftOut>,
    /// The ports of all rows, those left out too.
    pub mentioned: FxHashSet<PortIndex>,
    pub placement: Placement,
}

/// The same for each way to write one end.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum EndKey {
    Port(PortIndex),
    Absent(String),
}

fn keys(cable: &CableCheck) -> [EndKey; 2] {
    cable.ends.each_ref().map(|end| match end {
        Target::Port(port) => EndKey::Port(*port),
        Target::Absent(absent) => EndKey::Absent(absent.name.to_lowercase()),
    })
}

impl Rows {
    pub fn resolve(plan: &Plan, topology: &Topology, hosts: &Hosts) -> Self {
        let mut resolver = Resolver::new(topology, hosts);
        resolver.learn_notation(plan);
        let mut rows = Self::default();
        let mut understood = Vec::new();
        for (row, cable) in plan.cables.iter().enumerate() {
            let ends = cable.ends.each_ref().map(|end| resolver.resolve_end(end));
            rows.mentioned.extend(ends.iter().flatten().filter_map(Target::port));
            match ends {
                [Ok(a), Ok(b)] if a == b => rows.leave_out(cable, "both of its ends are the same port"),
                [Ok(a), Ok(b)] => understood.push(in_order(row, cable, [a, b], topology, hosts)),
                [Err(reason), _] | [_, Err(reason)] => rows.leave_out(cable, &reason),
            }
        }
        rows.merge(plan, topology, understood);
        rows
    }

    fn leave_out(&mut self, cable: &Cable, reason: &str) {
        self.left_out.push(LeftOut::new(cable.row.clone(), reason));
    }

    fn merge(&mut self, plan: &Plan, topology: &Topology, understood: Vec<CableCheck>) {
        let all_keys: Vec<_> = understood.iter().map(keys).collect();
        // For each end, the first row that has it, and the first that gives it another cable.
        let mut claims = FxHashMap::<&EndKey, (usize, Option<usize>)>::default();
        for (index, ends) in all_keys.iter().enumerate() {
            for end in ends {
                let (first, rival) = claims.entry(end).or_insert((index, None));
                if rival.is_none() && all_keys[*first] != *ends {
                    *rival = Some(index);
                }
            }
        }
        let mut listed = FxHashMap::<&EndKey, usize>::default();
        for (cable, ends) in understood.iter().zip(&all_keys) {
            let row = &plan.cables[cable.row];
            let contested = ends.iter().zip(&cable.ends).find_map(|(key, end)| {
                let (first, rival) = claims[key];
                Some((end, if all_keys[first] == *ends { rival? } else { first }))
            });
            if let Some((end, rival)) = contested {
                let name = match end {
                    Target::Port(port) => topology.port_title(*port),
                    Target::Absent(absent) => absent.name.to_string(),
                };
                let rival = &plan.cables[understood[rival].row].row;
                let rival = if rival.file == row.row.file { format!("line {}", rival.line) } else { rival.to_string() };
                self.leave_out(row, &format!("{name} has another cable at {rival}"));
                continue;
            }
            self.place(topology, cable, row);
            match listed.entry(&ends[0]) {
                Entry::Occupied(earlier) => {
                    let earlier = &mut self.cables[*earlier.get()];
                    earlier.rate = earlier.rate.or(cable.rate);
                    earlier.label = earlier.label.take().or_else(|| cable.label.clone());
                }
                Entry::Vacant(slot) => {
                    slot.insert(self.cables.len());
                    self.cables.push(cable.clone());
                }
            }
        }
    }

    fn place(&mut self, topology: &Topology, cable: &CableCheck, row: &Cable) {
        let [a, b] = &row.ends;
        for (end, written) in cable.ends.iter().zip(if cable.reversed { [b, a] } else { [a, b] }) {
            let Some(id) = end.port().map(|port| topology.id(port)) else { continue };
            self.placement.place(id.guid, &written.position);
            if let Some(label) = &row.label {
                self.placement.label(id, label);
            }
        }
    }
}

/// The order of the ends must not depend on the row, which may list the cable from either.
fn in_order(row: usize, cable: &Cable, mut ends: [Target; 2], topology: &Topology, hosts: &Hosts) -> CableCheck {
    let rank = |end: &Target| match end {
        Target::Port(port) => {
            let node = topology[*port].node;
            (false, !topology[node].is_switch(), hosts.tier(node), Some(topology.id(*port)), String::new())
        }
        Target::Absent(absent) => (true, absent.is_host, None, None, absent.name.to_lowercase()),
    };
    let reversed = rank(&ends[1]) < rank(&ends[0]);
    if reversed {
        ends.reverse();
    }
    CableCheck { row, ends, state: CableState::Missing, rate: cable.rate, label: cable.label.clone(), reversed }
}
