//! Reads the P_Key tables of the ports that are wanted, and keeps them current.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    poll::Selection,
    query::{Answer, Query},
    subnet::Subnet,
};
use crate::{
    fabric::{
        Moment, Now, PortId, PortIndex, Topology,
        partitions::{Partitions, PkeyTable},
        physical::Dated,
    },
    wire::{
        PortNumber, PortState,
        pkey::{self, KEYS_A_BLOCK, Pkey},
        smp,
    },
};

/// Of the SMPs that may be out, the rest are left to the survey.
const MOST_AT_ONCE: usize = 2;
/// An SM can change a table without any sign that we would see.
const PERIOD: Duration = Duration::from_secs(30);
/// The period grows by this for each port, which keeps a large scope to about 20 SMPs a second.
const TIME_FOR_A_PORT: Duration = Duration::from_millis(250);
/// A port that claims a larger table is not read. Adapters have 128 keys.
const MOST_KEYS: u16 = 1024;

#[derive(Default)]
pub struct PkeyReader {
    partitions: Arc<Partitions>,
    comparison: Option<Selection>,
    /// Of the topology, when the ports were last chosen.
    revision: Option<u64>,
    wanted: Vec<PortId>,
    next_round: Moment,
    /// The ports that have had their turn, each with the last change of its link at that time.
    asked: FxHashMap<PortId, Option<Now>>,
    waiting: VecDeque<PortId>,
    reads: FxHashMap<PortId, TableRead>,
}

#[derive(Default)]
struct TableRead {
    /// `None` while the node is asked for it.
    capacity: Option<u16>,
    block: u16,
    keys: Vec<Pkey>,
    is_asking: bool,
}

impl PkeyReader {
    /// It is the same `Arc` until they change.
    pub fn partitions(&self) -> &Arc<Partitions> {
        &self.partitions
    }

    pub fn compare(&mut self, ports: Selection) {
        self.comparison = Some(ports);
        self.revision = None;
    }

    /// Beside those that are compared, and in place of those before.
    pub fn set_wanted(&mut self, ports: Vec<PortId>) {
        if ports != self.wanted {
            self.wanted = ports;
            self.revision = None;
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.waiting.is_empty() || !self.reads.is_empty()
    }

    /// Queues what has fallen due.
    pub fn tick(&mut self, now: Moment, topology: &Topology) {
        if self.revision.replace(topology.revision()) != Some(topology.revision()) {
            self.choose(topology);
            if self.asked.len() == self.waiting.len() {
                self.next_round = now + self.period();
            }
        }
        if now >= self.next_round && !self.is_busy() {
            self.next_round = now + self.period();
            self.waiting.extend(self.asked.keys());
        }
    }

    pub fn next_query(&mut self, subnet: &Subnet) -> Option<(PortId, Query)> {
        loop {
            let port = match self.reads.iter().find(|(_, read)| !read.is_asking) {
                Some((&port, _)) => port,
                None if self.reads.len() < MOST_AT_ONCE => self.waiting.pop_front()?,
                None => return None,
            };
            let read = self.reads.entry(port).or_default();
            if read.is_asking {
                continue;
            }
            read.is_asking = true;
            match subnet.topology.port_index(port).and_then(|index| read.query(subnet, index)) {
                Some(query) => return Some((port, query)),
                None => _ = self.reads.remove(&port),
            }
        }
    }

    /// A table that cannot be read again stays as it was last seen.
    pub fn on_answer(&mut self, now: Now, subnet: &Subnet, port: PortId, answer: Answer<'_>) {
        let Some(mut read) = self.reads.remove(&port) else { return };
        let index = subnet.topology.port_index(port).filter(|_| self.asked.contains_key(&port));
        match index.and_then(|index| read.keys_left_after(subnet, index, answer)) {
            Some(0) => {
                let table = Dated { read: now.wall, value: PkeyTable::new(read.keys) };
                Arc::make_mut(&mut self.partitions).insert(port, table);
            }
            Some(_) => _ = self.reads.insert(port, TableRead { is_asking: false, ..read }),
            None => {}
        }
    }

    fn period(&self) -> Duration {
        PERIOD.max(TIME_FOR_A_PORT * self.asked.len() as u32)
    }

    /// A port that is not active has no keys yet, and one whose link has changed may have others.
    fn choose(&mut self, topology: &Topology) {
        let is_active = |&port: &PortIndex| topology[port].state == PortState::Active && topology[port].listed;
        let compared = self.comparison.as_mut().map(|select| select(topology)).unwrap_or_default();
        let compared: Vec<_> = compared.into_iter().filter(is_active).collect();
        let wanted = self.wanted.iter().filter_map(|&port| topology.port_index(port)).filter(is_active);
        let chosen: Vec<_> =
            wanted.chain(compared.iter().copied()).map(|port| (topology.id(port), topology[port].changed)).collect();

        let current = chosen.iter().filter(|(port, changed)| self.asked.get(port) == Some(changed));
        let current: FxHashSet<_> = current.map(|&(port, _)| port).collect();
        for (port, _) in self.asked.extract_if(|port, _| !current.contains(port)) {
            Arc::make_mut(&mut self.partitions).remove(port);
        }
        self.waiting.retain(|port| current.contains(port));
        for (port, changed) in chosen.into_iter().rev() {
            if self.asked.insert(port, changed).is_none() {
                self.waiting.push_front(port);
            }
        }
        let compared: Vec<_> = compared.into_iter().map(|port| topology.id(port)).collect();
        if compared != self.partitions.compared {
            Arc::make_mut(&mut self.partitions).compared = compared;
        }
    }
}

impl TableRead {
    /// By directed route, which needs no partition.
    fn query(&self, subnet: &Subnet, port: PortIndex) -> Option<Query> {
        let topology = &subnet.topology;
        let switch_port: Option<PortNumber> =
            if topology.node_of(port).is_switch() { Some(topology[port].number) } else { None };
        match (self.capacity, switch_port) {
            (Some(_), _) => subnet.directed_get(port, smp::PKEY_TABLE, pkey::modifier(switch_port, self.block)),
            (None, Some(_)) => subnet.directed_get(port, smp::SWITCH_INFO, 0),
            (None, None) => subnet.directed_get(port, smp::NODE_INFO, 0),
        }
    }

    /// Takes the answer in. `None` if the table cannot be read, or the port has none.
    fn keys_left_after(&mut self, subnet: &Subnet, port: PortIndex, answer: Answer<'_>) -> Option<u16> {
        let Some(capacity) = self.capacity else {
            let is_switch = subnet.topology.node_of(port).is_switch();
            if !is_switch {
                subnet.check_identity(port, answer).ok()?;
            }
            let capacity = pkey::parse_capacity(answer.payload()?, is_switch);
            if (1..=MOST_KEYS).contains(&capacity) {
                self.capacity = Some(capacity);
            }
            return self.capacity;
        };
        let left = capacity - self.block * KEYS_A_BLOCK;
        self.keys.extend(answer.parse(|block| pkey::parse_block(block, left))?);
        self.block += 1;
        Some(left.saturating_sub(KEYS_A_BLOCK))
    }
}
