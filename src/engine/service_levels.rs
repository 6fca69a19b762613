//! How to address each agent: the SL from the SA's path records.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{
    query::{Answer, Query},
    subnet::Subnet,
};
use crate::{
    fabric::{Event, EventKind, Moment, Now, Severity},
    wire::{Lid, sa::PathRecord},
};

/// The whole table is real work for the SA.
const LEAST_PAUSE: Duration = Duration::from_secs(60);
/// The SA works out a path to every port before it answers, so it gets this many timeouts' time.
const TIMEOUTS: u32 = 10;
/// For more LIDs than this, the whole table is asked for.
const MOST_SINGLE_PATHS: usize = 64;

pub struct ServiceLevels {
    table: Table,
    /// Only those that are not 0; `None` until the SA has given any.
    levels: Option<FxHashMap<Lid, u8>>,
    is_asking: bool,
    /// Where paths are asked for one by one, how many have been.
    single_paths: usize,
    next_query: Moment,
    /// Each makes us ask half as often and wait twice as long.
    silences: u32,
    has_warned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Table {
    /// Every query goes on SL 0, as the user asked.
    Unwanted,
    NeverAsked,
    /// For the topology of this revision.
    Asked(u64),
    /// The SA was silent, or another has taken its place.
    Wanted,
}

impl ServiceLevels {
    pub fn new(wanted: bool) -> Self {
        let table = if wanted { Table::NeverAsked } else { Table::Unwanted };
        Self {
            table,
            levels: None,
            is_asking: false,
            single_paths: 0,
            next_query: Moment::START,
            silences: 0,
            has_warned: false,
        }
    }

    pub fn sl(&self, lid: Lid) -> u8 {
        self.levels.as_ref().and_then(|levels| levels.get(&lid)).copied().unwrap_or(0)
    }

    pub fn is_asking(&self) -> bool {
        self.is_asking
    }

    /// Whether the SA has had its say, if it is to be asked.
    pub fn are_settled(&self) -> bool {
        matches!(self.table, Table::Unwanted | Table::Asked(_)) && !self.is_asking
    }

    /// A new SM may route by other rules.
    pub fn invalidate(&mut self) {
        if matches!(self.table, Table::Asked(_)) {
            self.table = Table::Wanted;
        }
    }

    /// Asks the master that our own port names, once, without waiting for the topology. That SM may be on its way
    /// out, so silence does not put off the question to the master that we then find.
    pub fn ask_early(&mut self, subnet: &Subnet) -> Option<Query> {
        if self.table != Table::NeverAsked || !subnet.can_ask_sa() {
            return None;
        }
        Some(self.ask(subnet, None, 1))
    }

    /// Call it while there is a master. If `wanted` has a few LIDs, no other path is asked for.
    pub fn tick(&mut self, now: Moment, subnet: &Subnet, wanted: &[Lid]) -> Option<Query> {
        if self.single_paths > 0
            && matches!(self.table, Table::Asked(_))
            && !self.is_asking
            && let Some(&lid) = wanted.get(self.single_paths)
        {
            self.single_paths += 1;
            return Some(self.ask(subnet, Some(lid), 2));
        }
        // Where every path is on SL 0, so will a new node's be.
        let is_uniform = self.levels.as_ref().is_some_and(FxHashMap::is_empty);
        let is_wanted = match self.table {
            Table::Unwanted => false,
            Table::NeverAsked | Table::Wanted => true,
            Table::Asked(revision) => !is_uniform && revision != subnet.topology.revision(),
        };
        if !is_wanted || self.is_asking || now < self.next_query || !subnet.is_routed() {
            return None;
        }
        self.next_query = now + LEAST_PAUSE * (1 << self.silences);
        let only = if wanted.len() <= MOST_SINGLE_PATHS { wanted.first().copied() } else { None };
        self.single_paths = usize::from(only.is_some());
        Some(self.ask(subnet, only, if self.silences == 0 { 2 } else { 1 }))
    }

    /// Gives a warning the first time that the SA fails to give any path.
    pub fn on_answer(&mut self, now: Now, answer: Answer<'_>) -> Option<Event> {
        let was_early = self.next_query == Moment::START;
        self.is_asking = false;
        let cause = match answer {
            Answer::Data(table) => {
                let paths = PathRecord::parse_table(table).filter(|path| path.sl != 0);
                let adds_to_others = self.single_paths > 1;
                let levels = self.levels.get_or_insert_default();
                if !adds_to_others {
                    levels.clear();
                }
                levels.extend(paths.map(|path| (path.lid, path.sl)));
                self.silences = 0;
                self.next_query = self.next_query.max(now.moment + LEAST_PAUSE);
                if adds_to_others || PathRecord::parse_table(table).next().is_some() {
                    return None;
                }
                "its table is empty".to_owned()
            }
            Answer::Refused(status) => format!("it refuses with status {status}"),
            Answer::Silence => {
                self.table = Table::Wanted;
                self.silences = (self.silences + 1).min(5);
                "it does not answer, as with a wrong sa_key".to_owned()
            }
        };
        // That there is no SM at all is said elsewhere.
        if was_early && answer.finds_no_sa() || self.has_warned {
            return None;
        }
        self.has_warned = true;
        let text = format!(
            "The SA gives no paths: {cause}. Counters are asked for on SL 0, which some routing engines do not serve"
        );
        Some(Event::new(now.wall, Severity::Warning, EventKind::Monitor, None, text))
    }

    fn ask(&mut self, subnet: &Subnet, only: Option<Lid>, tries: u8) -> Query {
        self.is_asking = true;
        self.table = Table::Asked(subnet.topology.revision());
        Query { tries, timeouts: TIMEOUTS << self.silences, ..Query::to_sa(PathRecord::query(subnet.local.gid, only)) }
    }
}
