//! One read of one port: a chain of queries, each chosen by the answers so far.

use std::time::Duration;

use super::{
    Job, Task,
    agent::{Agent, Track},
    ledger::{self, Circumstances, Sample, TWINNED, Update},
};
use crate::{
    engine::{context::Context, exchange::Answer},
    fabric::PortIndex,
    wire::{
        Counter, CounterSet, Lid, Mad, PortNumber, Speed,
        mad::Status,
        pma::{self, Block, ClassPortInfo, FecLayout},
        smp::{self, NodeInfo, PortCapabilities, PortInfoExtended},
    },
};

/// The errors that make the FEC counters worth reading.
pub const PHYSICAL: CounterSet = CounterSet::only(Counter::SymbolErrorCounter)
    .union(CounterSet::only(Counter::LinkErrorRecoveryCounter))
    .union(CounterSet::only(Counter::PortRcvErrors))
    .union(CounterSet::only(Counter::LocalLinkIntegrityErrors));
/// An agent that drops an optional attribute this often in a row does not have it.
const MOST_IGNORED: u8 = 2;
/// A first reading with no errors is taken on trust this soon after we were told whose LID it is. Confirming every one
/// would add half to the SMPs of discovery.
const FRESH_LID: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Begin,
    ConfirmFirst,
    ConfirmBeforeSet,
    Set(Block),
    Capabilities,
    Sums,
    Get(Block),
    FecMode,
    Fec,
    Confirm,
}

/// The order in which a read goes through them, leaving out those that it does not need.
const STEPS: [Step; 16] = [
    Step::Begin,
    Step::ConfirmFirst,
    Step::Capabilities,
    Step::Sums,
    Step::ConfirmBeforeSet,
    Step::Set(Block::Counters),
    Step::Set(Block::Extended),
    Step::Set(Block::ReceiveDetails),
    Step::Set(Block::DiscardDetails),
    Step::Get(Block::Extended),
    Step::Get(Block::Counters),
    Step::Get(Block::ReceiveDetails),
    Step::Get(Block::DiscardDetails),
    Step::FecMode,
    Step::Fec,
    Step::Confirm,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Silence,
    Refused(Status),
    /// Another node answers on the LID.
    WrongNode,
}

/// How much of a port a read takes in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// The classic counters only if the 64-bit ones give a reason.
    Light,
    /// The classic counters unless the switch's sums stand still; details only where their parent has moved.
    Plain,
    /// The details wherever their parent is not 0.
    Thorough,
    /// Every detail and the FEC counters.
    Everything,
}

pub struct Read {
    pub port: PortIndex,
    pub task: Task,
    pub lid: Lid,
    extent: Extent,
    sweep: u64,
    position: usize,
    sample: Sample,
    /// The answer to PortCounters, to know it if it comes back under another name.
    classic: [u8; 44],
    /// Optional counters that were not asked for because they cannot have moved.
    unchanged: CounterSet,
    fec: Option<FecLayout>,
    no_fec: bool,
    pub update: Option<Update>,
    /// Whether any Set has left.
    pub has_set: bool,
}

impl Read {
    pub fn new(Job { port, task }: Job, lid: Lid, extent: Extent, sweep: u64) -> Self {
        Self {
            port,
            task,
            lid,
            extent,
            sweep,
            position: 0,
            sample: Sample::EMPTY,
            classic: [0; 44],
            unchanged: CounterSet::EMPTY,
            fec: None,
            no_fec: false,
            update: None,
            has_set: false,
        }
    }

    fn step(&self) -> Step {
        STEPS[self.position]
    }

    /// Whether no query of it has been answered yet.
    pub fn is_fresh(&self) -> bool {
        self.sample.has_narrow.is_empty() && self.sample.has_wide.is_empty()
    }

    /// Whether the classic counters were left out, since nothing suggested that they had moved.
    pub fn is_light(&self) -> bool {
        !self.sample.has_narrow.intersects(CounterSet::ERRORS)
    }

    /// The next query, or `None` when `update` is ready.
    pub fn next_query(&mut self, cx: &Context, agent: &mut Agent, track: &mut Track) -> Option<Mad> {
        while self.position + 1 < STEPS.len() {
            self.position += 1;
            if let Some(mad) = self.query(cx, agent, track) {
                return Some(mad);
            }
        }
        None
    }

    fn query(&mut self, cx: &Context, agent: &mut Agent, track: &mut Track) -> Option<Mad> {
        let port = &cx.topology[self.port];
        let capabilities = agent.capabilities.unwrap_or_default();
        let smp = |attribute, modifier| Mad::lid_routed_get(attribute, modifier, cx.settings.keys.of(port.guid));
        let get = |attribute, wanted: bool| wanted.then(|| pma::get(attribute, port.number));
        match self.step() {
            Step::Begin => None,
            Step::ConfirmFirst => agent.usurped.then(|| smp(smp::NODE_INFO, 0)),
            Step::Capabilities => get(pma::CLASS_PORT_INFO, agent.capabilities.is_none()),
            Step::Sums => {
                let may_skip = self.extent <= Extent::Plain && cx.topology.node_of(self.port).is_switch();
                (may_skip && agent.sums.take_turn(self.sweep, capabilities))
                    .then(|| pma::get(Block::Counters.attribute(), PortNumber::ALL))
            }
            Step::ConfirmBeforeSet => matches!(self.task, Task::Reset(_)).then(|| smp(smp::NODE_INFO, 0)),
            Step::Set(block) => {
                let Task::Reset(counters) = self.task else { return None };
                let held = if Block::ALL[2..].contains(&block) {
                    cx.readings[self.port].known
                } else {
                    capabilities.offered(block)
                };
                let mad = block.reset(port.number, counters & held)?;
                (track.own_clear, self.has_set) = (counters, true);
                Some(mad)
            }
            Step::Get(block @ Block::Extended) => {
                let wanted = cx.settings.traffic || capabilities.wide_errors || self.extent == Extent::Everything;
                get(block.attribute(), wanted && !(capabilities.offered(block) - agent.lacks).is_empty())
            }
            Step::Get(block @ Block::Counters) => get(
                block.attribute(),
                self.extent > Extent::Plain
                    || self.extent == Extent::Plain && !agent.sums.are_still()
                    || self.is_fresh()
                    || track.ledger.wide_has_news(&cx.readings[self.port], &self.sample),
            ),
            Step::Get(block) => {
                get(block.attribute(), !agent.lacks.intersects(block.counters()) && self.wants_details(cx, block))
            }
            Step::FecMode => {
                let reading = &cx.readings[self.port];
                let rose = |counter| {
                    self.sample.larger(counter) > Some(reading.totals.get(counter)) && reading.known.contains(counter)
                };
                let hot = track.heat > 0 && reading.known.intersects(CounterSet::FEC);
                if !(self.extent == Extent::Everything && !self.task.is_reset() || hot || PHYSICAL.iter().any(rose)) {
                    return None;
                }
                let tells_mode =
                    cx.port_capabilities(self.port).is_some_and(|held| held.has2(PortCapabilities::PORT_INFO_EXTENDED));
                self.no_fec =
                    !tells_mode || port.link.speed < Some(Speed::Fdr) || agent.lacks.intersects(CounterSet::FEC);
                (!self.no_fec && port.is_up()).then(|| smp(smp::PORT_INFO_EXTENDED, port.number.0.into()))
            }
            Step::Fec => get(pma::EXTENDED_SPEEDS_COUNTERS, self.fec.is_some()),
            Step::Confirm => {
                let update = self.work_out(cx, agent, track);
                let new_errors = (update.rose - track.erring).intersects(CounterSet::ERRORS);
                let odd = !(update.fell - track.own_clear).is_empty() || update.too_fast || new_errors || agent.doubted;
                // A first reading has no past to betray a wrong node.
                let first = (update.reading.known - cx.readings[self.port].known) & CounterSet::ERRORS;
                let odd = odd
                    || first.iter().any(|counter| update.reading.totals.get(counter) != 0)
                    || !first.is_empty() && !self.is_vouched_for(cx, agent);
                self.update = Some(update);
                (odd || matches!(self.task, Task::BeforeReset(_))).then(|| smp(smp::NODE_INFO, 0))
            }
        }
    }

    /// A single pass works out no rises, so a wrong past cannot mislead it, and discovery's word will do.
    fn is_vouched_for(&self, cx: &Context, agent: &Agent) -> bool {
        let discovered = cx.lid_read_at(self.port).filter(|_| cx.settings.read_ahead);
        agent.confirmed_at.max(discovered).is_some_and(|at| cx.moment().since(at) <= FRESH_LID)
    }

    fn wants_details(&mut self, cx: &Context, block: Block) -> bool {
        let reading = &cx.readings[self.port];
        if self.extent == Extent::Everything || !cx.settings.details {
            return self.extent == Extent::Everything;
        }
        if self.is_light() {
            self.unchanged |= block.counters();
            return false;
        }
        let parents = block.counters().iter().next().map_or(CounterSet::EMPTY, ledger::parents).iter();
        let now = |counter| self.sample.larger(counter).unwrap_or(reading.totals.get(counter));
        let moved = parents
            .clone()
            .any(|parent| now(parent) != reading.totals.get(parent) || reading.saturated.contains(parent));
        let any = parents.chain(block.counters().iter()).any(|counter| now(counter) != 0);
        if any && !moved && self.extent < Extent::Thorough && reading.known.intersects(block.counters()) {
            self.unchanged |= block.counters();
            return false;
        }
        any
    }

    fn work_out(&self, cx: &Context, agent: &Agent, track: &Track) -> Update {
        let (port, before) = (&cx.topology[self.port], &cx.readings[self.port]);
        let changed_since =
            |port: PortIndex| cx.topology[port].changed.is_some_and(|changed| changed.moment >= before.at);
        let circumstances = Circumstances {
            capacity: port.link.capacity(),
            latency: cx.settings.timeout,
            shortest_span: (cx.settings.interval / 4).min(Duration::from_millis(250)),
            bounced: [Some(self.port), Some(cx.topology.addressed_port(self.port)), cx.local_port()]
                .into_iter()
                .flatten()
                .any(changed_since),
        };
        let mut update = Update::new(&track.ledger, before, &self.sample, &circumstances);
        let capabilities = agent.capabilities.unwrap_or_default();
        let offered = capabilities.offered(Block::Counters) | (capabilities.offered(Block::Extended) - agent.lacks);
        let optional = CounterSet::DETAILS | CounterSet::FEC;
        let no_fec = if self.no_fec { CounterSet::FEC } else { CounterSet::EMPTY };
        let other_layout = if self.sample.has_narrow.intersects(CounterSet::FEC) {
            CounterSet::FEC - self.sample.has_narrow
        } else {
            no_fec
        };
        update.reading.agent = capabilities;
        update.reading.unsupported =
            ((TWINNED | CounterSet::TRAFFIC) - offered) | (agent.lacks & optional) | other_layout;
        update.forget((optional - self.sample.has_narrow - self.unchanged) | update.reading.unsupported);
        update
    }

    pub fn on_answer(&mut self, cx: &Context, agent: &mut Agent, answer: Answer<'_>) -> Result<(), Failure> {
        let selected = if self.step() == Step::Sums { PortNumber::ALL } else { cx.topology[self.port].number };
        // Only an adapter's driver may leave PortSelect at 0.
        let answer = match answer {
            Answer::Data(mad)
                if cx.topology.node_of(self.port).is_switch() && pma::names_another_port(mad, selected) =>
            {
                Answer::Silence
            }
            other => other,
        };
        let failure = if let Answer::Refused(status) = answer { Failure::Refused(status) } else { Failure::Silence };
        let lacks_it = matches!(answer, Answer::Refused(status) if !status.is_busy() && !status.is_redirect());
        match self.step() {
            Step::Begin => {}
            Step::Sums => agent.sums.on_answer(answer.payload(), agent.capabilities.unwrap_or_default()),
            Step::Capabilities if lacks_it => agent.capabilities = Some(Default::default()),
            Step::Capabilities => {
                agent.capabilities = Some(answer.parse(ClassPortInfo::parse).ok_or(failure)?.capabilities)
            }
            Step::ConfirmFirst | Step::ConfirmBeforeSet | Step::Confirm => {
                let info = answer.parse(NodeInfo::parse).ok_or(failure)?;
                let node = cx.topology.node_of(self.port);
                if info.guid != node.guid || !node.is_switch() && info.port_guid != cx.topology[self.port].guid {
                    return Err(Failure::WrongNode);
                }
                (agent.doubted, agent.usurped, agent.confirmed_at) = (false, false, Some(cx.moment()));
            }
            // Reading back tells what a Set did, whatever it answered.
            Step::Set(_) => {}
            Step::Get(Block::Extended) if matches!(answer, Answer::Refused(status) if status.is_unsupported()) => {
                agent.lacks |= Block::Extended.counters();
            }
            Step::Get(block @ (Block::Extended | Block::Counters)) => {
                answer.payload().and_then(|payload| self.take_counters(cx, agent, block, payload)).ok_or(failure)?;
            }
            Step::Get(block) => {
                if let Some(payload) = optional(agent, block.counters(), answer) {
                    self.take_details(cx, agent, block, payload);
                }
            }
            Step::FecMode => {
                let mode = answer.parse(PortInfoExtended::parse).map(|info| info.fec_mode);
                self.fec = mode.flatten().and_then(|mode| FecLayout::of(mode, agent.capabilities.unwrap_or_default()));
                self.no_fec = lacks_it || mode.is_some() && self.fec.is_none();
            }
            Step::Fec => {
                let counts = optional(agent, CounterSet::FEC, answer).and_then(|payload| self.fec?.parse(payload).ok());
                for count in counts.into_iter().flatten() {
                    self.sample.put_narrow(count.counter, count.value);
                    self.sample.saturated.set(count.counter, count.saturated);
                }
            }
        }
        Ok(())
    }

    fn take_counters(&mut self, cx: &Context, agent: &Agent, block: Block, payload: &[u8]) -> Option<()> {
        let capabilities = agent.capabilities?;
        let mut wanted = capabilities.offered(block);
        if block == Block::Extended {
            self.sample.wide_at = cx.moment();
            block.parse(payload, wanted).ok()?.for_each(|(counter, value)| self.sample.put_wide(counter, value));
            return Some(());
        }
        if self.sample.has_wide.is_empty() && !(capabilities.offered(Block::Extended) - agent.lacks).is_empty() {
            // The 32-bit traffic counters are no stand-in for 64-bit ones that were not asked for.
            wanted = wanted - CounterSet::TRAFFIC;
        }
        self.sample.narrow_at = cx.moment();
        self.classic = *payload.first_chunk()?;
        block.parse(payload, wanted).ok()?.for_each(|(counter, value)| self.sample.put_narrow(counter, value));
        Some(())
    }

    fn take_details(&mut self, cx: &Context, agent: &mut Agent, block: Block, payload: &[u8]) {
        if !cx.topology.node_of(self.port).is_switch() && block.is_port_counters_in_disguise(payload, &self.classic) {
            agent.lacks |= CounterSet::DETAILS | CounterSet::FEC;
            self.sample.has_narrow = self.sample.has_narrow - CounterSet::DETAILS;
            return;
        }
        for (counter, value) in block.parse(payload, CounterSet::ALL).into_iter().flatten() {
            self.sample.put_narrow(counter, value);
        }
    }
}

/// The payload of an attribute that an agent need not have, noting when it does not.
fn optional<'a>(agent: &mut Agent, counters: CounterSet, answer: Answer<'a>) -> Option<&'a [u8]> {
    agent.ignored = if answer.payload().is_some() { 0 } else { agent.ignored.saturating_add(1) };
    if answer.payload().is_some() {
        agent.proven |= counters;
    } else if matches!(answer, Answer::Refused(status) if status.is_unsupported()) || agent.ignored > MOST_IGNORED {
        agent.lacks |= counters - agent.proven;
    }
    answer.payload()
}
