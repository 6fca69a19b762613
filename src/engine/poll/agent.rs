//! What we remember of each performance agent, and of each port that it answers for.

use std::time::Duration;

use super::{ledger::Ledger, sums::Sums};
use crate::{
    fabric::{Moment, Now, Port},
    wire::{Address, CounterSet, Lid, PortNumber, pma::PmaCapabilities},
};

const FIRST_PROBE_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PROBE_PAUSE: Duration = Duration::from_secs(30);

/// The PMA behind one LID.
#[derive(Default)]
pub struct Agent {
    pub lid: Lid,
    /// Its port's last change, after which nothing that we knew of it need hold.
    since: Option<Now>,
    pub redirect: Option<Address>,
    pub capabilities: Option<PmaCapabilities>,
    /// The optional counters that it has turned out not to have.
    pub lacks: CounterSet,
    /// The optional counters that it has given, and so has, whatever happens later.
    pub proven: CounterSet,
    /// Optional attributes that it has left unanswered, in a row.
    pub ignored: u8,
    /// Reads that failed, in a row.
    pub failures: u8,
    pub sums: Sums,
    pub silence: Option<Backoff>,
    /// Whether its LID may have gone to another node.
    pub doubted: bool,
    pub confirmed_at: Option<Moment>,
    /// Whether another node has answered on its LID, so that a read must begin by asking who is there.
    pub usurped: bool,
}

impl Agent {
    pub fn new(port: &Port) -> Self {
        Self { lid: port.lid, since: port.changed, ..Self::default() }
    }

    /// Starts afresh if the port has a new LID or has been away.
    pub fn follow(&mut self, port: &Port) {
        if (self.lid, self.since) != (port.lid, port.changed) {
            *self = Self { doubted: true, ..Self::new(port) };
        }
    }
}

/// Asking less and less often.
#[derive(Clone, Copy, Default)]
pub struct Backoff {
    probes: u8,
    next: Moment,
    last_port: Option<PortNumber>,
}

impl Backoff {
    /// True if a probe of this port is due, and then the next is put off. A switch's ports, offered in
    /// order, take turns, so that one bad port cannot keep the others unread.
    pub fn take_turn(&mut self, now: Moment, switch_port: Option<PortNumber>) -> bool {
        if now >= self.next && self.last_port.is_some() && self.last_port == switch_port {
            self.last_port = None;
            return false;
        }
        let due = now >= self.next && (self.last_port.is_none() || switch_port > self.last_port);
        if due {
            self.last_port = switch_port;
            self.next = now + (FIRST_PROBE_PAUSE * (1 << self.probes.min(8))).min(LONGEST_PROBE_PAUSE);
            self.probes = self.probes.checked_add(1).unwrap_or(8);
        }
        due
    }
}

#[derive(Clone, Default)]
pub struct Track {
    pub ledger: Ledger,
    /// Whether a read of it is under way.
    pub busy: bool,
    /// Whether a read of it waits in the queue of probes.
    pub queued: bool,
    /// Reads that failed, in a row.
    pub misses: u8,
    /// For how many more reads it is read in full, after something happened on it.
    pub heat: u8,
    /// The errors that its last read showed rising.
    pub erring: CounterSet,
    /// When its error counters were last read.
    pub errors_read_at: Moment,
    /// Counters that we have asked it to reset, so that their fall is no one else's doing.
    pub own_clear: CounterSet,
}
