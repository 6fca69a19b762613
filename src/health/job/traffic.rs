//! The adapters that carried much less than the job's others.

use rustc_hash::FxHashMap;

use crate::{
    fabric::{Direction, Observation, PortId, PortIndex, scope::Scope},
    health::time::between,
    wire::counter::OCTETS_PER_WORD,
};

/// The ranks of one job differ by less, also where some do other work.
const MUCH_LESS: f64 = 3.0;
/// In bytes a second. Adapters that carry less are idle, and say nothing about each other.
const BUSY: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Laggard {
    pub port: PortIndex,
    /// What it sent and received, and the median of what those like it did.
    pub bytes: f64,
    pub usual_bytes: f64,
}

/// An adapter is compared with its namesakes, since a job may leave a whole rail unused. One that has none is
/// compared with all the others.
pub fn laggards(observed: &Observation, scope: &Scope, [earlier, later]: &[Observation; 2]) -> Vec<Laggard> {
    let topology = &observed.topology;
    let name = |port: PortIndex| (observed.hosts.adapter_name(topology[port].node), topology[port].number);
    let mut carried = Vec::new();
    let mut by_name = FxHashMap::<_, Vec<f64>>::default();
    for port in scope.named_adapter_ports() {
        if let Some(bytes) = bytes_carried(topology.id(port), earlier, later) {
            carried.push((port, bytes));
            by_name.entry(name(port)).or_default().push(bytes);
        }
    }
    let of_all = median(&mut by_name.values().flatten().copied().collect::<Vec<_>>());
    let usual: FxHashMap<_, _> = by_name
        .into_iter()
        .map(|(name, mut all)| (name, if all.len() > 1 { median(&mut all) } else { of_all }))
        .collect();

    let least_usual = BUSY * between(earlier.taken.wall, later.taken.wall).as_secs_f64();
    let mut laggards = Vec::new();
    for (port, bytes) in carried {
        let usual_bytes = usual[&name(port)];
        if usual_bytes >= least_usual && bytes * MUCH_LESS < usual_bytes {
            laggards.push(Laggard { port, bytes, usual_bytes });
        }
    }
    laggards.sort_by(|a, b| (a.bytes / a.usual_bytes).total_cmp(&(b.bytes / b.usual_bytes)));
    laggards
}

/// By the adapter's own counters, or else by its switch's. `None` if both were reset, stuck or not read.
fn bytes_carried(adapter: PortId, earlier: &Observation, later: &Observation) -> Option<f64> {
    let words_of = |port: PortIndex| {
        let (before, after) =
            (&earlier.readings[earlier.topology.port_index(later.topology.id(port))?], &later.readings[port]);
        let mut words = 0.0;
        for counter in Direction::BOTH.map(Direction::data) {
            if after.saturated.contains(counter) {
                return None;
            }
            words += after.current(counter)?.checked_sub(before.current(counter)?)? as f64;
        }
        Some(words)
    };
    let words = later.topology.link_ends(later.topology.port_index(adapter)?).find_map(words_of)?;
    Some(words * OCTETS_PER_WORD as f64)
}

/// Of an even number, the greater of the middle two.
fn median(amounts: &mut [f64]) -> f64 {
    amounts.sort_by(f64::total_cmp);
    amounts.get(amounts.len() / 2).copied().unwrap_or_default()
}
