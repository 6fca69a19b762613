//! The hosts' adapters in slots of equal width, and which of them stand out.

use super::View;
use crate::{
    fabric::{NodeIndex, PortIndex, ReadStatus, Severity, Text},
    ui::widgets::text,
    wire::PortState,
};

/// A host with more ports takes several blocks.
const WIDEST_BLOCK: usize = 16;
/// Below this share of its links' capacity a host is idle, and no adapter of it is slow.
const BUSY_SHARE: f64 = 0.05;
/// An adapter is slow below this share of what the others of its host carry.
const SLOW_SHARE: f64 = 0.6;

/// From the least remarkable to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Healthy,
    Noted,
    Unread,
    Down,
    Slow,
    Warning,
    Critical,
}

impl Mark {
    pub const ALL: [Self; 7] =
        [Self::Healthy, Self::Noted, Self::Unread, Self::Down, Self::Slow, Self::Warning, Self::Critical];

    pub fn of(view: &View, port: PortIndex) -> Self {
        let snapshot = &view.snapshot;
        match view.trouble(snapshot.topology.id(port).into()) {
            Some(Severity::Critical) => Self::Critical,
            _ if snapshot.topology[port].state == PortState::Unknown => Self::Unread,
            _ if snapshot.topology[port].state != PortState::Active => Self::Down,
            Some(Severity::Warning) => Self::Warning,
            _ if snapshot.readings[port].status != ReadStatus::Ok => Self::Unread,
            Some(Severity::Info) => Self::Noted,
            None => Self::Healthy,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub port: PortIndex,
    pub mark: Mark,
    /// Bytes a second in the busier direction.
    pub rate: Option<f64>,
    pub slow: bool,
}

#[derive(Default)]
pub struct Grid {
    /// Each block's host.
    pub hosts: Vec<Text>,
    /// In columns of the screen.
    pub widest_name: usize,
    /// How many slots each block has.
    pub width: usize,
    pub slots: Vec<Option<Slot>>,
    /// The capacity of the fastest link, in bytes a second.
    pub full_rate: f64,
}

impl Grid {
    pub(super) fn new(view: &View) -> Self {
        let (snapshot, topology, blocks) = (&view.snapshot, &view.snapshot.topology, blocks(view));
        let role = |&port: &PortIndex| (snapshot.hosts.adapter_name(topology[port].node), topology[port].number);
        let fullest = blocks.iter().map(|(_, ports)| ports).max_by_key(|ports| ports.len());
        let roles: Vec<_> = fullest.into_iter().flatten().map(role).collect();
        let mut grid = Self { width: roles.len(), slots: vec![None; blocks.len() * roles.len()], ..Self::default() };
        for (block, (name, ports)) in blocks.iter().enumerate() {
            // A host that lacks one adapter keeps the others in their usual columns.
            let usual: Option<Vec<usize>> =
                ports.iter().map(|port| roles.iter().position(|known| *known == role(port))).collect();
            let columns = usual
                .filter(|columns| columns.is_sorted_by(|a, b| a < b))
                .unwrap_or_else(|| (0..ports.len()).collect());
            for (&port, column) in ports.iter().zip(columns) {
                let slot = Slot { port, mark: Mark::of(view, port), rate: view.busier_rate(port), slow: false };
                grid.slots[block * grid.width + column] = Some(slot);
                grid.full_rate = topology[port].link.capacity().map_or(0.0, |capacity| capacity.0).max(grid.full_rate);
            }
            grid.widest_name = grid.widest_name.max(text::width(name));
            grid.hosts.push((*name).clone());
        }
        grid.mark_slow();
        grid
    }

    /// An adapter is measured by its host's median, and then by how the same adapter of other busy hosts measures:
    /// a whole host may have less to do, and a storage adapter is quiet on every host.
    fn mark_slow(&mut self) {
        let (width, rate) = (self.width.max(1), |slot: &Option<Slot>| slot.and_then(|slot| slot.rate));
        let shares = |block: &[Option<Slot>]| -> Vec<Option<f64>> {
            let usual = median(block.iter().filter_map(rate)).filter(|&usual| usual > BUSY_SHARE * self.full_rate);
            block.iter().map(|slot| Some(rate(slot)? / usual?)).collect()
        };
        let shares: Vec<Option<f64>> = self.slots.chunks(width).flat_map(shares).collect();
        let keeps_up =
            |column: usize| median(shares.iter().skip(column).step_by(width).flatten().copied()) >= Some(SLOW_SHARE);
        // One or two hosts have no others to be measured by.
        let comparable: Vec<bool> = (0..width).map(|column| self.hosts.len() < 3 || keeps_up(column)).collect();
        for (at, slot) in self.slots.iter_mut().enumerate() {
            if let Some(slot) =
                slot.as_mut().filter(|_| comparable[at % width] && shares[at].is_some_and(|share| share < SLOW_SHARE))
            {
                (slot.slow, slot.mark) = (true, slot.mark.max(Mark::Slow));
            }
        }
    }

    /// The first slot of those that stand out most; with `by_traffic`, a slow one if there is any.
    pub fn worst(&self, by_traffic: bool) -> usize {
        let grade = |(_, slot): &(usize, &Option<Slot>)| slot.map(|slot| (by_traffic && slot.slow, slot.mark));
        self.slots.iter().enumerate().rev().max_by_key(grade).map_or(0, |(at, _)| at)
    }
}

/// The ports in scope of each host that the filter admits. An adapter with no host stands alone.
fn blocks(view: &View) -> Vec<(&Text, Vec<PortIndex>)> {
    let (snapshot, topology) = (&view.snapshot, &view.snapshot.topology);
    let present = |node: &NodeIndex| node.get() < topology.node_count();
    let ports = |node: NodeIndex| topology.ports_of(node).map(|(port, _)| port).filter(|&port| snapshot.in_scope(port));
    let named = snapshot
        .hosts
        .all()
        .iter()
        .map(|host| (&host.name, host.adapters.iter().map(|adapter| adapter.node).collect()));
    let nameless =
        snapshot.hosts.hostless().iter().copied().filter(present).map(|node| (view.catalog.title(node), vec![node]));
    let mut blocks = Vec::new();
    for (name, nodes) in named.chain(nameless) {
        let ports: Vec<PortIndex> = nodes.into_iter().filter(present).flat_map(ports).collect();
        if ports.iter().any(|&port| view.filter.admits_port(topology, port)) {
            blocks.extend(ports.chunks(WIDEST_BLOCK).map(|chunk| (name, chunk.to_vec())));
        }
    }
    blocks
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
