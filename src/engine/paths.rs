//! How to address each agent: the SL from the SA's path records.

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
    asking: bool,
    has_asked_early: bool,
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

    /// Asks the master that our own port names, once, without waiting for the topology. That SM may be on its way
    /// out, so silence does not put off the question to the master that we then find.
    pub fn ask_early(&mut self, cx: &mut Context) {
        if cx.settings.path_records && cx.is_routed() && cx.local.sm_lid.is_unicast() && !self.has_asked_early {
            self.has_asked_early = true;
            self.ask(cx, 1);
        }
    }

    fn ask(&mut self, cx: &mut Context, tries: u8) {
        (self.asking, self.revision) = (true, Some(cx.topology.revision()));
        let only = cx.arrived.and_then(|id| cx.topology.port_index(id)).map(|port| cx.topology[port].lid);
        cx.ask_sa(Purpose::Paths { patience: 10 << self.silences }, PathRecord::query(cx.local.gid, only), tries);
    }

    pub fn tick(&mut self, cx: &mut Context, has_master: bool) {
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
            self.next_query = cx.moment() + LEAST_PAUSE * (1 << self.silences);
            self.ask(cx, if self.silences == 0 { 2 } else { 1 });
        }
    }

    pub fn on_answer(&mut self, cx: &Context, answer: Answer<'_>) {
        self.asking = false;
        match answer {
            Answer::Data(table) => {
                self.levels = PathRecord::parse_table(table)
                    .filter(|path| path.sl != 0)
                    .map(|path| (path.lid, path.sl))
                    .collect();
                (self.answered, self.silences) = (true, 0);
                self.next_query = self.next_query.max(cx.moment() + LEAST_PAUSE);
            }
            Answer::Refused(_) => {}
            Answer::Silence => (self.revision, self.silences) = (None, (self.silences + 1).min(5)),
        }
    }
}
