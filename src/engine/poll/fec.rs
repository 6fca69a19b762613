//! The queries for a port's FEC counters: first its FEC mode, which decides their layout.

use super::{agent::Agent, sample::Sample, skipping::Extent, track::Known};
use crate::{
    engine::query::{Answer, Query},
    wire::{
        Counter, CounterSet, Speed,
        pma::{self, FecLayout},
        smp::{self, PortCapabilities, PortInfoExtended},
    },
};

/// The errors that make the FEC counters worth reading.
const PHYSICAL_ERRORS: [Counter; 4] = [
    Counter::SymbolErrorCounter,
    Counter::LinkErrorRecoveryCounter,
    Counter::PortRcvErrors,
    Counter::LocalLinkIntegrityErrors,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FecRead {
    AskingMode,
    AskingCounters(FecLayout),
    /// They are in the sample, unless they were not wanted or did not come.
    Done,
    Unsupported,
}

impl FecRead {
    /// Call it once the standard counters are in `sample`.
    pub fn begin(extent: Extent, known: Known<'_>, agent: &Agent, sample: &Sample) -> Self {
        let before = known.reading;
        let rose =
            |counter| before.known.contains(counter) && sample.larger(counter) > Some(before.totals.get(counter));
        let rose_lately = known.track.full_reads_left > 0 && before.known.intersects(CounterSet::FEC);
        if extent != Extent::Everything && !rose_lately && !PHYSICAL_ERRORS.into_iter().any(rose) {
            return Self::Done;
        }
        let tells_mode =
            known.subnet.capabilities(known.index).is_some_and(|held| held.has2(PortCapabilities::PORT_INFO_EXTENDED));
        if !tells_mode || known.port().link.speed < Some(Speed::Fdr) || agent.lacks.intersects(CounterSet::FEC) {
            Self::Unsupported
        } else if known.port().is_up() {
            Self::AskingMode
        } else {
            Self::Done
        }
    }

    /// `None` once it has ended.
    pub fn query(self, known: Known<'_>, agent: &Agent) -> Option<Query> {
        let number = known.port().number;
        match self {
            Self::AskingMode => {
                Some(known.subnet.lid_routed_get(known.index, smp::PORT_INFO_EXTENDED, number.0.into()))
            }
            Self::AskingCounters(_) => {
                let mad = pma::get(pma::EXTENDED_SPEEDS_COUNTERS, number);
                Some(Query::new(agent.recipient(), known.subnet.responder(known.index), mad))
            }
            Self::Done | Self::Unsupported => None,
        }
    }

    pub fn on_answer(self, agent: &mut Agent, answer: Answer<'_>, sample: &mut Sample) -> Self {
        match self {
            Self::AskingMode if answer.is_final_refusal() => Self::Unsupported,
            Self::AskingMode => {
                let Some(info) = answer.parse(PortInfoExtended::parse) else { return Self::Done };
                let layout = info.fec_mode.and_then(|mode| FecLayout::of(mode, agent.capabilities.unwrap_or_default()));
                layout.map_or(Self::Unsupported, Self::AskingCounters)
            }
            Self::AskingCounters(layout) => {
                let payload = agent.optional_payload(CounterSet::FEC, answer);
                for count in payload.and_then(|payload| layout.parse(payload).ok()).into_iter().flatten() {
                    sample.put_narrow(count.counter, count.value);
                    sample.saturated.set(count.counter, count.saturated);
                }
                Self::Done
            }
            Self::Done | Self::Unsupported => self,
        }
    }
}
