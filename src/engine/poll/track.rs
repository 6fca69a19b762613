//! What the poller remembers of each port, beside its reading.

use std::time::Duration;

use super::update::LastRaw;
use crate::{
    engine::subnet::Subnet,
    fabric::{Moment, Port, PortIndex, Reading},
    wire::CounterSet,
};

#[derive(Clone, Default)]
pub struct Track {
    pub raw: LastRaw,
    /// Whether a sweep's read or a probe of it is queued or under way.
    pub is_scheduled: bool,
    /// Reads that failed, in a row.
    pub misses: u8,
    /// For how many more reads it is read in full, after something happened on it.
    pub full_reads_left: u8,
    /// The counters that its last read showed rising.
    pub rising: CounterSet,
    pub errors_read_at: Moment,
    /// The longest that its last read waited for an answer, and so how old a value may have been.
    pub lateness: Duration,
    pub own_reset: OwnReset,
}

/// Counters that we reset ourselves, so that their fall is not put down to someone else.
#[derive(Clone, Copy, Default)]
pub enum OwnReset {
    #[default]
    None,
    Sending(CounterSet),
    /// The next reading shows all of the fall.
    Sent(CounterSet),
}

impl OwnReset {
    pub fn counters(self) -> CounterSet {
        match self {
            Self::None => CounterSet::EMPTY,
            Self::Sending(counters) | Self::Sent(counters) => counters,
        }
    }
}

/// All that is known of a port while it is being read.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub now: Moment,
    pub subnet: &'a Subnet,
    pub index: PortIndex,
    /// As it was before this read.
    pub reading: &'a Reading,
    pub track: &'a Track,
}

impl Known<'_> {
    pub fn port(&self) -> &Port {
        &self.subnet.topology[self.index]
    }

    pub fn is_on_switch(&self) -> bool {
        self.subnet.topology.node_of(self.index).is_switch()
    }
}
