//! The queries for a port's standard counters, each chosen by the answers so far.

use super::{
    agent::Agent,
    sample::Sample,
    skipping::{Details, Extent},
    track::Known,
};
use crate::{
    engine::query::{Answer, Failure, Query},
    wire::{
        CounterSet,
        pma::{self, Block, ClassPortInfo},
    },
};

const DETAIL_BLOCKS: [Block; 2] = [Block::ReceiveDetails, Block::DiscardDetails];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Capabilities,
    Get(Block),
}

impl Step {
    pub const FIRST: Self = Self::Capabilities;

    pub fn next(self) -> Option<Self> {
        match self {
            Self::Capabilities => Some(Self::Get(Block::Extended)),
            Self::Get(Block::Extended) => Some(Self::Get(Block::Counters)),
            Self::Get(Block::Counters) => Some(Self::Get(Block::ReceiveDetails)),
            Self::Get(Block::ReceiveDetails) => Some(Self::Get(Block::DiscardDetails)),
            Self::Get(Block::DiscardDetails) => None,
        }
    }
}

pub struct CounterRead {
    pub extent: Extent,
    /// The counters that this run has a use for.
    wanted: CounterSet,
    pub sample: Sample,
    /// The answer to PortCounters, since mlx5's driver gives it again for attributes that it lacks.
    port_counters: [u8; 44],
}

impl CounterRead {
    pub fn new(extent: Extent, wanted: CounterSet) -> Self {
        Self { extent, wanted, sample: Sample::EMPTY, port_counters: [0; 44] }
    }

    /// `None` if this read can do without the step.
    pub fn query(&self, step: Step, known: Known<'_>, agent: &Agent) -> Option<Query> {
        let attribute = match step {
            Step::Capabilities if agent.capabilities.is_none() => pma::CLASS_PORT_INFO,
            Step::Get(block) if self.needs(block, known, agent) => block.attribute(),
            _ => return None,
        };
        Some(Query::new(
            agent.recipient(),
            known.subnet.responder(known.index),
            pma::get(attribute, known.port().number),
        ))
    }

    pub fn on_answer(
        &mut self,
        step: Step,
        known: Known<'_>,
        agent: &mut Agent,
        answer: Answer<'_>,
    ) -> Result<(), Failure> {
        match step {
            Step::Capabilities if answer.is_final_refusal() => agent.capabilities = Some(Default::default()),
            Step::Capabilities => {
                let info = answer.parse(ClassPortInfo::parse).ok_or(answer.as_failure())?;
                agent.capabilities = Some(info.capabilities);
                agent.has_pm_key = info.has_pm_key;
            }
            Step::Get(Block::Extended) if answer.is_unsupported() => agent.lacks |= Block::Extended.counters(),
            Step::Get(block @ (Block::Extended | Block::Counters)) => {
                let taken = answer.payload().and_then(|payload| self.take_counters(block, known, agent, payload));
                taken.ok_or(answer.as_failure())?;
            }
            Step::Get(block) => {
                if let Some(payload) = agent.optional_payload(block.counters(), answer) {
                    self.take_details(block, known, agent, payload);
                }
            }
        }
        Ok(())
    }

    /// The details that were not asked for because they cannot have moved.
    pub fn unchanged(&self, known: Known<'_>) -> CounterSet {
        let mut unchanged = CounterSet::EMPTY;
        for block in DETAIL_BLOCKS {
            if self.extent.details(block, self.wanted, known, &self.sample) == Details::Unchanged {
                unchanged |= block.counters();
            }
        }
        unchanged
    }

    fn needs(&self, block: Block, known: Known<'_>, agent: &Agent) -> bool {
        match block {
            Block::Extended => {
                let has_wide_errors = agent.capabilities.is_some_and(|held| held.wide_errors);
                let is_useful =
                    self.wanted.intersects(CounterSet::TRAFFIC) || has_wide_errors || self.extent >= Extent::AllDetails;
                is_useful && !wide_counters(agent).is_empty()
            }
            Block::Counters => self.extent.needs_port_counters(known, &self.sample),
            Block::ReceiveDetails | Block::DiscardDetails => {
                !agent.lacks.intersects(block.counters())
                    && self.extent.details(block, self.wanted, known, &self.sample) == Details::Wanted
            }
        }
    }

    fn take_counters(&mut self, block: Block, known: Known<'_>, agent: &Agent, payload: &[u8]) -> Option<()> {
        let mut offered = agent.capabilities?.offered(block);
        if block == Block::Extended {
            self.sample.wide_at = known.now;
            for (counter, value) in block.parse(payload, offered).ok()? {
                self.sample.put_wide(counter, value);
            }
            return Some(());
        }
        if self.sample.has_wide.is_empty() && !wide_counters(agent).is_empty() {
            // The 32-bit traffic counters are no stand-in for 64-bit ones that were not asked for.
            offered = offered - CounterSet::TRAFFIC;
        }
        self.sample.narrow_at = known.now;
        self.port_counters = *payload.first_chunk()?;
        for (counter, value) in block.parse(payload, offered).ok()? {
            self.sample.put_narrow(counter, value);
        }
        Some(())
    }

    fn take_details(&mut self, block: Block, known: Known<'_>, agent: &mut Agent, payload: &[u8]) {
        if !known.is_on_switch() && block.is_port_counters_in_disguise(payload, &self.port_counters) {
            agent.lacks |= CounterSet::DETAILS | CounterSet::FEC;
            self.sample.has_narrow = self.sample.has_narrow - CounterSet::DETAILS;
            return;
        }
        for (counter, value) in block.parse(payload, CounterSet::ALL).into_iter().flatten() {
            self.sample.put_narrow(counter, value);
        }
    }
}

/// What the agent has in PortCountersExtended.
pub fn wide_counters(agent: &Agent) -> CounterSet {
    agent.capabilities.unwrap_or_default().offered(Block::Extended) - agent.lacks
}
