//! How to address each agent: the SL from the SA's path records, and our P_Key index.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{
    context::Context,
    exchange::{Answer, Purpose},
};
use crate::{
    fabric::Moment,
    wire::{Lid, sa::PathRecord},
};

/// The whole table is real work for the SA.
const LEAST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Paths {
    /// Only those that are not 0.
    levels: FxHashMap<Lid, u8>,
    pub pkey_index: u16,
    asking: bool,
    next_query: Moment,
    /// The topology that the table was asked for; `None` if the table is of no use.
    revision: Option<u64>,
    answered: bool,
    /// Each makes us ask half as often and wait twice as long.
    silences: u32,
}

impl Paths {
    pub fn sl(&self, lid: Lid) -> u8 {
        self.levels.get(&lid).copied().unwrap_or(0)
    }

    pub fn is_asking(&self) -> bool {
        self.asking
    }

    /// Whether the SA has had its say, if it is to be asked.
    pub fn are_settled(&self, cx: &Context) -> bool {
        !cx.settings.path_records || self.revision.is_some() && !self.asking
    }

    /// A new SM may route by other rules.
    pub fn invalidate(&mut self) {
        self.revision = None;
    }

    pub fn tick(&mut self, cx: &mut Context, has_master: bool) {
        self.pkey_index = cx.local.management_pkey_index();
        // Where every path is on SL 0, so will a new node's be.
        let uniform = self.answered && self.levels.is_empty();
        let current = self.revision.is_some_and(|revision| uniform || revision == cx.topology.revision());
        if cx.settings.path_records
            && has_master
            && cx.is_routed()
            && !current
            && !self.asking
            && cx.moment() >= self.next_query
        {
            (self.asking, self.revision) = (true, Some(cx.topology.revision()));
            self.next_query = cx.moment() + LEAST_PAUSE * (1 << self.silences);
            let tries = if self.silences == 0 { 2 } else { 1 };
            cx.ask_sa(Purpose::Paths { patience: 10 << self.silences }, PathRecord::query_all(cx.local.gid), tries);
        }
    }

    pub fn on_answer(&mut self, answer: Answer<'_>) {
        self.asking = false;
        match answer {
            Answer::Data(table) => {
                self.levels = PathRecord::parse_table(table)
                    .filter(|path| path.sl != 0)
                    .map(|path| (path.lid, path.sl))
                    .collect();
                (self.answered, self.silences) = (true, 0);
            }
            Answer::Refused(_) => {}
            Answer::Silence => (self.revision, self.silences) = (None, (self.silences + 1).min(5)),
        }
    }
}
