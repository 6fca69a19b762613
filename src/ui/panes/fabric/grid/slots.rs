//! The hosts' adapters in slots of equal width, and which of them stand out.

use crate::{
    fabric::{NodeIndex, PortIndex, Text},
    ui::{
        details::host::{Socket, sockets},
        marks::Mark,
        view::View,
    },
};

/// A host with more ports takes several blocks.
const WIDEST_BLOCK: usize = 16;
/// Below this share of its links' capacity a host is idle, and no adapter of it is slow.
const BUSY_SHARE: f64 = 0.05;
/// An adapter is slow below this share of what the others of its host carry.
const SLOW_SHARE: f64 = 0.6;

#[derive(Clone)]
pub struct Slot {
    pub socket: Socket,
    pub mark: Mark,
    /// Bytes a second in the busier direction.
    pub rate: Option<f64>,
    pub slow: bool,
}

#[derive(Default)]
pub struct Slots {
    /// Each block's host.
    pub hosts: Vec<Text>,
    /// How many slots each block has.
    pub width: usize,
    /// `None` past the last adapter of a host that has few.
    pub slots: Vec<Option<Slot>>,
    /// The capacity of the fastest link, in bytes a second.
    pub full_rate: f64,
}

impl Slots {
    pub fn new(view: &View) -> Self {
        let blocks = blocks(view);
        let width = blocks.iter().map(|(_, sockets)| sockets.len()).max().unwrap_or(0);
        let mut grid = Self { width, ..Self::default() };
        for (name, sockets) in blocks {
            for socket in sockets {
                let port = socket.port();
                let capacity = port.and_then(|port| view.snapshot.topology[port].link.capacity());
                grid.full_rate = capacity.map_or(0.0, |capacity| capacity.0).max(grid.full_rate);
                let rate = port.and_then(|port| view.busier_rate(port));
                grid.slots.push(Some(Slot { mark: socket.mark(view), socket, rate, slow: false }));
            }
            grid.hosts.push(name.clone());
            grid.slots.resize(grid.hosts.len() * width, None);
        }
        grid.mark_slow();
        grid
    }

    pub fn get(&self, place: usize) -> Option<&Slot> {
        self.slots.get(place)?.as_ref()
    }

    pub fn port(&self, place: usize) -> Option<PortIndex> {
        self.get(place)?.socket.port()
    }

    /// An adapter is measured by its host's median, and then by how the same adapter of other busy hosts measures:
    /// a whole host may have less to do, and a storage adapter is quiet on every host.
    fn mark_slow(&mut self) {
        let width = self.width.max(1);
        let rate = |slot: &Option<Slot>| slot.as_ref().and_then(|slot| slot.rate);
        let shares = |block: &[Option<Slot>]| -> Vec<Option<f64>> {
            let usual = median(block.iter().filter_map(rate)).filter(|&usual| usual > BUSY_SHARE * self.full_rate);
            block.iter().map(|slot| Some(rate(slot)? / usual?)).collect()
        };
        let shares: Vec<Option<f64>> = self.slots.chunks(width).flat_map(shares).collect();
        let keeps_up =
            |column: usize| median(shares.iter().skip(column).step_by(width).flatten().copied()) >= Some(SLOW_SHARE);
        // One or two hosts have no others to be measured by.
        let comparable: Vec<bool> = (0..width).map(|column| self.hosts.len() < 3 || keeps_up(column)).collect();
        for (place, slot) in self.slots.iter_mut().enumerate() {
            if let Some(slot) = slot
                && comparable[place % width]
                && shares[place].is_some_and(|share| share < SLOW_SHARE)
            {
                slot.slow = true;
                slot.mark = slot.mark.max(Mark::Slow);
            }
        }
    }
}

/// Each host that is in scope and that the filter admits. An adapter with no host stands alone.
fn blocks(view: &View) -> Vec<(&Text, Vec<Socket>)> {
    let snapshot = &view.snapshot;
    let topology = &snapshot.topology;
    let named = snapshot.hosts.all().iter().map(|host| (&host.name, sockets(view, host)));
    let alone = |&node: &NodeIndex| {
        (view.catalog.title(node), topology.ports_of(node).map(|(port, _)| Socket::Port(port)).collect())
    };
    let nameless = snapshot.hosts.hostless().iter().filter(|node| node.get() < topology.node_count()).map(alone);
    let mut blocks = Vec::new();
    for (name, mut sockets) in named.chain(nameless) {
        sockets.retain(|socket| socket.port().is_none_or(|port| snapshot.in_scope(port)));
        if sockets.iter().filter_map(Socket::port).any(|port| view.filter.admits_port(topology, port)) {
            blocks.extend(sockets.chunks(WIDEST_BLOCK).map(|chunk| (name, chunk.to_vec())));
        }
    }
    blocks
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
