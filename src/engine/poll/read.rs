//! One read of one port: its counters, then FEC, and checks of whose they are and of its link where there is any doubt.

use std::time::Duration;

use super::{
    agent::{Agent, Trust},
    counters::{self, CounterRead, Step},
    fec::FecRead,
    queue::{Job, Task},
    sample::TWO_WIDTHS,
    skipping::Extent,
    track::Known,
    update::{Conditions, Update},
};
use crate::{
    engine::{
        query::{Answer, Failure, Query},
        settings::{Pattern, ReadPolicy},
    },
    fabric::{Moment, PortIndex},
    wire::{Counter, CounterSet, Lid, pma::Block},
};

/// A first reading with no errors is taken on trust this soon after we were told whose LID it is. Confirming every one
/// would add half to the SMPs of discovery.
const FRESH_LID: Duration = Duration::from_secs(1);

/// What is the same for every read.
#[derive(Clone, Copy)]
pub struct Rules {
    pub policy: ReadPolicy,
    pub interval: Duration,
    pub timeout: Duration,
}

pub struct Read {
    pub job: Job,
    pub lid: Lid,
    pub began: Moment,
    /// The longest that it has waited for an answer.
    pub lateness: Duration,
    rules: Rules,
    stage: Stage,
    counters: CounterRead,
    is_repeated: bool,
}

/// What the query that is out asks for.
enum Stage {
    /// Who is on a LID on which another node has answered.
    Identity,
    Counters(Step),
    Fec(FecRead),
    /// Whose counters these are.
    Confirmation(Box<Update>),
    /// Whether the far end of a link with new errors is still there.
    FarEnd(Box<Update>),
}

pub enum Next {
    Ask(Query),
    Done(Update),
}

impl Read {
    pub fn new(began: Moment, job: Job, lid: Lid, extent: Extent, rules: Rules) -> Self {
        Self {
            job,
            lid,
            began,
            lateness: Duration::ZERO,
            rules,
            stage: Stage::Identity,
            counters: CounterRead::new(extent, rules.policy.counters),
            is_repeated: false,
        }
    }

    pub fn begin(&mut self, known: Known<'_>, agent: &Agent) -> Next {
        if agent.trust == Trust::Disproved {
            return Next::Ask(known.subnet.identity_query(known.index));
        }
        self.ask_counters(Some(Step::FIRST), known, agent)
    }

    pub fn on_answer(&mut self, known: Known<'_>, agent: &mut Agent, answer: Answer<'_>) -> Result<Next, Failure> {
        match std::mem::replace(&mut self.stage, Stage::Identity) {
            Stage::Identity => {
                confirm(known, agent, answer)?;
                Ok(self.ask_counters(Some(Step::FIRST), known, agent))
            }
            Stage::Counters(step) => {
                self.stage = Stage::Counters(step);
                self.counters.on_answer(step, known, agent, answer)?;
                Ok(self.ask_counters(step.next(), known, agent))
            }
            Stage::Fec(fec) => {
                let fec = fec.on_answer(agent, answer, &mut self.counters.sample);
                Ok(self.ask_fec(fec, known, agent))
            }
            Stage::Confirmation(update) => {
                confirm(known, agent, answer)?;
                Ok(self.ask_far_end(update, known))
            }
            Stage::FarEnd(_) if matches!(answer, Answer::Silence) => {
                self.is_repeated = true;
                self.counters = CounterRead::new(self.counters.extent, self.rules.policy.counters);
                Ok(self.ask_counters(Some(Step::FIRST), known, agent))
            }
            Stage::FarEnd(update) => Ok(Next::Done(*update)),
        }
    }

    pub fn asks_for_counters(&self) -> bool {
        matches!(self.stage, Stage::Counters(Step::Get(_)))
    }

    /// For the log.
    pub fn stage_name(&self) -> &'static str {
        match self.stage {
            Stage::Identity | Stage::Confirmation(_) => "NodeInfo, to confirm whose LID it is",
            Stage::Counters(Step::Capabilities) => "ClassPortInfo",
            Stage::Counters(Step::Get(block)) => block.name(),
            Stage::Fec(_) => "the FEC counters",
            Stage::FarEnd(_) => "NodeInfo of the far end",
        }
    }

    /// False if it left out PortCounters, and the agent has no 64-bit error counters to make up for that.
    pub fn saw_errors(&self) -> bool {
        let sample = &self.counters.sample;
        (sample.has_narrow | sample.has_wide).intersects(CounterSet::ERRORS)
    }

    /// Goes on with the first step from `from` on that is needed.
    fn ask_counters(&mut self, from: Option<Step>, known: Known<'_>, agent: &Agent) -> Next {
        for step in std::iter::successors(from, |step| step.next()) {
            if let Some(query) = self.counters.query(step, known, agent) {
                self.stage = Stage::Counters(step);
                return Next::Ask(query);
            }
        }
        self.ask_fec(FecRead::begin(self.counters.extent, known, agent, &self.counters.sample), known, agent)
    }

    fn ask_fec(&mut self, fec: FecRead, known: Known<'_>, agent: &Agent) -> Next {
        if let Some(query) = fec.query(known, agent) {
            self.stage = Stage::Fec(fec);
            return Next::Ask(query);
        }
        let update = self.update(fec, known, agent);
        if !self.needs_confirmation(&update, known, agent) {
            return Next::Done(update);
        }
        self.stage = Stage::Confirmation(Box::new(update));
        Next::Ask(known.subnet.identity_query(known.index))
    }

    /// A link that has lost its signal counts errors a moment before its drop. Its far end is then silent, and once that
    /// is clear, the port is read again, so that the errors arrive with the drop.
    fn ask_far_end(&mut self, update: Box<Update>, known: Known<'_>) -> Next {
        let new_errors = (update.rose - known.track.rising) & (CounterSet::ERRORS - CounterSet::ROUTINE);
        let may_be_dropping = !new_errors.is_empty() && !update.rose.contains(Counter::LinkDownedCounter);
        match known.port().peer {
            Some(far)
                if may_be_dropping
                    && known.is_on_switch()
                    && !self.is_repeated
                    && known.subnet.obstacle(far).is_none() =>
            {
                self.stage = Stage::FarEnd(update);
                Next::Ask(known.subnet.identity_query(far))
            }
            _ => Next::Done(*update),
        }
    }

    /// Whether anything suggests that another node answered, or much depends on its being the right one.
    fn needs_confirmation(&self, update: &Update, known: Known<'_>, agent: &Agent) -> bool {
        if self.job.task == Task::BeforeReset || matches!(agent.trust, Trust::Doubted | Trust::Disproved) {
            return true;
        }
        let fell_unexpectedly = !(update.fell - known.track.own_reset.counters()).is_empty();
        let has_new_errors = (update.rose - known.track.rising).intersects(CounterSet::ERRORS);
        if fell_unexpectedly || has_new_errors || update.too_fast {
            return true;
        }
        // With no earlier value to compare with, the checks above cannot notice a wrong node.
        let read_for_first_time = (update.reading.known - known.reading.known) & CounterSet::ERRORS;
        let holds_errors = read_for_first_time.iter().any(|counter| update.reading.totals.get(counter) != 0);
        let is_lid_fresh = matches!(agent.trust, Trust::Confirmed(at) if known.now.since(at) <= FRESH_LID);
        holds_errors
            || !read_for_first_time.is_empty() && !is_lid_fresh && self.rules.policy.pattern != Pattern::Scouting
    }

    fn update(&self, fec: FecRead, known: Known<'_>, agent: &Agent) -> Update {
        let topology = &known.subnet.topology;
        let has_changed =
            |port: PortIndex| topology[port].changed.is_some_and(|changed| changed.moment >= known.reading.at);
        let conditions = Conditions {
            capacity: known.port().link.capacity(),
            latency: self.rules.timeout.max(known.track.lateness),
            shortest_span: (self.rules.interval / 4).min(Duration::from_millis(250)),
            bounced: has_changed(known.index)
                || has_changed(topology.addressed_port(known.index))
                || known.subnet.local_port().is_some_and(has_changed),
        };
        let sample = &self.counters.sample;
        let mut update = Update::new(&known.track.raw, known.reading, sample, &conditions);

        let capabilities = agent.capabilities.unwrap_or_default();
        let offered = capabilities.offered(Block::Counters) | counters::wide_counters(agent);
        let optional = CounterSet::DETAILS | CounterSet::FEC;
        let mut unsupported = ((TWO_WIDTHS | CounterSet::TRAFFIC) - offered) | (agent.lacks & optional);
        if fec == FecRead::Unsupported || sample.has_narrow.intersects(CounterSet::FEC) {
            // Each layout has only some of the FEC counters.
            unsupported |= CounterSet::FEC - sample.has_narrow;
        }
        update.reading.agent = capabilities;
        update.reading.unsupported = unsupported;
        update.forget((optional - sample.has_narrow - self.counters.unchanged(known)) | unsupported);
        update
    }
}

fn confirm(known: Known<'_>, agent: &mut Agent, answer: Answer<'_>) -> Result<(), Failure> {
    known.subnet.check_identity(known.index, answer)?;
    agent.trust = Trust::Confirmed(known.now);
    Ok(())
}
