//! What we remember of each performance agent.

use std::time::Duration;

use crate::{
    engine::query::{Answer, Recipient},
    fabric::{Moment, Now, Port},
    wire::{Address, CounterSet, Lid, PortNumber, pma::PmaCapabilities},
};

/// The first and the longest pause between two probes.
pub const PROBE_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
/// The same for an agent that a partition probably keeps from us, since each probe may raise a trap.
pub const RARE_PROBE_PAUSES: [Duration; 2] = [Duration::from_mins(2), Duration::from_mins(30)];
/// An agent that drops an optional attribute more often than this in a row does not have it.
const MOST_IGNORED: u8 = 2;

/// The PMA behind one LID.
#[derive(Default)]
pub struct Agent {
    pub lid: Lid,
    /// Its port's last change, after which nothing that we knew of it need hold.
    since: Option<Now>,
    pub trust: Trust,
    pub redirect: Option<Address>,
    pub capabilities: Option<PmaCapabilities>,
    /// Whether it can be locked with a performance management key.
    pub has_pm_key: bool,
    /// The optional counters that it has turned out not to have.
    pub lacks: CounterSet,
    /// The optional counters that it has given, and so has, whatever happens later.
    proven: CounterSet,
    /// Optional attributes that it has left unanswered, in a row.
    ignored: u8,
    /// Reads that failed, in a row.
    pub failures: u8,
    /// Set while it does not answer.
    pub backoff: Option<Backoff>,
}

/// Whether what answers on the agent's LID is the node that we think.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    /// Discovery said so, and nothing has spoken against it.
    #[default]
    Assumed,
    Confirmed(Moment),
    /// The LID may have gone to another node, so the next reading must be confirmed.
    Doubted,
    /// Another node has answered on it, so a read must begin by asking who is there.
    Disproved,
}

impl Agent {
    pub fn new(holder: &Port) -> Self {
        Self { lid: holder.lid, since: holder.changed, ..Self::default() }
    }

    /// Starts afresh if the port has a new LID or has been away.
    pub fn follow(&mut self, holder: &Port) {
        if self.lid != holder.lid || self.since != holder.changed {
            *self = Self { trust: Trust::Doubted, ..Self::new(holder) };
        }
    }

    pub fn doubt(&mut self) {
        if self.trust != Trust::Disproved {
            self.trust = Trust::Doubted;
        }
    }

    /// Forgets what we learnt from the node that answered in its place.
    pub fn on_wrong_node(&mut self) {
        self.trust = Trust::Disproved;
        self.capabilities = None;
        self.lacks = CounterSet::EMPTY;
    }

    pub fn on_alive(&mut self) {
        self.failures = 0;
        self.backoff = None;
    }

    pub fn recipient(&self) -> Recipient {
        self.redirect.map_or(Recipient::Agent(self.lid), Recipient::Redirected)
    }

    /// The payload of an attribute that an agent need not have, noting when it does not.
    pub fn optional_payload<'a>(&mut self, counters: CounterSet, answer: Answer<'a>) -> Option<&'a [u8]> {
        if let Some(payload) = answer.payload() {
            self.ignored = 0;
            self.proven |= counters;
            return Some(payload);
        }
        self.ignored = self.ignored.saturating_add(1);
        if answer.is_unsupported() || self.ignored > MOST_IGNORED {
            self.lacks |= counters - self.proven;
        }
        None
    }
}

/// Asking less and less often.
#[derive(Clone, Copy, Default)]
pub struct Backoff {
    pause: Duration,
    next: Moment,
    last_port: Option<PortNumber>,
}

impl Backoff {
    /// True if a probe of this port is due, and then the next is put off. A switch's ports, offered in
    /// order, take turns, so that one bad port cannot keep the others unread.
    pub fn take_turn(&mut self, now: Moment, switch_port: Option<PortNumber>, [first, longest]: [Duration; 2]) -> bool {
        if now < self.next {
            return false;
        }
        if self.last_port.is_some() && switch_port <= self.last_port {
            if switch_port == self.last_port {
                // The turn passes to the port that is offered next, which after the last is the first.
                self.last_port = None;
            }
            return false;
        }
        self.last_port = switch_port;
        self.pause = (self.pause * 2).clamp(first, longest);
        self.next = now + self.pause;
        true
    }
}
