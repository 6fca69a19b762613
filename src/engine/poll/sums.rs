//! A switch's PortCounters summed over its ports: while the sums stand still, so does every port.

use crate::wire::{
    Counter, CounterSet, Mad, PortNumber,
    pma::{self, Block, PmaCapabilities},
};

/// By then each port has been read twice since the sums last moved, so its wait rate is 0 too.
const STILL_SWEEPS: u8 = 4;

#[derive(Default)]
pub struct Sums {
    state: State,
    last: Vec<(Counter, u64)>,
    still_sweeps: u8,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Idle,
    /// The switch's ports wait for the answer.
    Awaited,
    Unusable,
}

impl Sums {
    pub fn are_offered(&self, capabilities: PmaCapabilities) -> bool {
        capabilities.has(PmaCapabilities::ALL_PORT_SELECT) && self.state != State::Unusable
    }

    pub fn are_awaited(&self) -> bool {
        self.state == State::Awaited
    }

    pub fn are_still(&self) -> bool {
        self.still_sweeps >= STILL_SWEEPS
    }

    pub fn ask(&mut self) -> Mad {
        self.state = State::Awaited;
        pma::get(Block::Counters.attribute(), PortNumber::ALL)
    }

    pub fn on_answer(&mut self, payload: Option<&[u8]>, capabilities: PmaCapabilities) {
        let mut watched = capabilities.offered(Block::Counters) - CounterSet::TRAFFIC;
        if capabilities.offered(Block::Extended).contains(Counter::PortXmitWait) {
            // It moves all day, and is then read with the traffic.
            watched.set(Counter::PortXmitWait, false);
        }
        let Some(sums) = payload.and_then(|payload| Block::Counters.parse(payload, watched).ok()) else {
            *self = Self { state: State::Unusable, ..Self::default() };
            return;
        };
        let sums: Vec<_> = sums.collect();
        let is_saturated = sums.iter().any(|&(counter, sum)| Some(sum) == counter.narrow_max());
        let still_sweeps = if sums == self.last && !is_saturated { self.still_sweeps.saturating_add(1) } else { 0 };
        *self = Self { state: State::Idle, last: sums, still_sweeps };
    }
}
