//! What a machine asks of the fabric, and what it gets back.

use std::time::Duration;

use crate::{
    fabric::{Moment, PortId},
    wire::{
        Address, Guid, Lid, Mad,
        mad::{MadView, Status},
    },
};

pub const TRIES: u8 = 3;
/// The SA is a program that also has the whole fabric to route.
const SA_TIMEOUTS: u32 = 4;

pub struct Query {
    pub to: Recipient,
    /// Whose agent it loads; `None` for the SA and for our own node before we know it.
    pub responder: Option<Responder>,
    pub mad: Mad,
    pub tries: u8,
    /// How many times the usual timeout each try may take.
    pub timeouts: u32,
}

/// The engine adds the service level and the partition, so that no machine needs to know them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipient {
    /// The node at the end of the MAD's directed route.
    EndOfRoute,
    /// The subnet management agent at a LID.
    Sma(Lid),
    /// A general services agent at a LID, such as the PMA.
    Agent(Lid),
    /// Where an agent has asked to be queried instead.
    Redirected(Address),
    Sa,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Responder {
    Node(Guid),
    /// Whatever is cabled to this port.
    Behind(PortId),
}

impl Query {
    pub fn new(to: Recipient, responder: Option<Responder>, mad: Mad) -> Self {
        Self { to, responder, mad, tries: TRIES, timeouts: 1 }
    }

    pub fn to_sa(mad: Mad) -> Self {
        Self { timeouts: SA_TIMEOUTS, ..Self::new(Recipient::Sa, None, mad) }
    }
}

#[derive(Clone, Copy)]
pub enum Answer<'a> {
    Data(MadView<'a>),
    Refused(Status),
    Silence,
}

impl<'a> Answer<'a> {
    pub fn payload(self) -> Option<&'a [u8]> {
        match self {
            Self::Data(mad) => Some(mad.payload()),
            Self::Refused(_) | Self::Silence => None,
        }
    }

    pub fn parse<T, E>(self, parser: impl FnOnce(&'a [u8]) -> Result<T, E>) -> Option<T> {
        parser(self.payload()?).ok()
    }

    pub fn is_unsupported(self) -> bool {
        matches!(self, Self::Refused(status) if status.is_unsupported())
    }

    /// Whether asking again would be refused again.
    pub fn is_final_refusal(self) -> bool {
        self.as_failure().is_final_refusal()
    }

    /// Once the SM's process has ended, its host's kernel answers "unsupported" in its place.
    pub fn finds_no_sa(self) -> bool {
        matches!(self, Self::Silence) || self.is_unsupported()
    }

    /// For an answer that could not be used. One that does not parse is as good as none.
    pub fn as_failure(self) -> Failure {
        match self {
            Self::Refused(status) => Failure::Refused(status),
            Self::Data(_) | Self::Silence => Failure::Silence,
        }
    }
}

/// How a query ended, after all its tries.
#[derive(Clone, Copy)]
pub struct Completion<'a> {
    pub answer: Answer<'a>,
    /// Since the first try.
    pub waited: Duration,
    /// Whether only a retry got through, which is the sign of a lossy fabric.
    pub recovered: bool,
    /// Where the query ended up, if its agent sent it elsewhere.
    pub redirected: Option<Address>,
}

impl<'a> From<Answer<'a>> for Completion<'a> {
    fn from(answer: Answer<'a>) -> Self {
        Self { answer, waited: Duration::ZERO, recovered: false, redirected: None }
    }
}

/// Why a port could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It is not on the fabric, or has no LID.
    Unreachable,
    Silence,
    Refused(Status),
    /// Another node answers on its LID.
    WrongNode,
}

impl Failure {
    pub fn is_final_refusal(self) -> bool {
        matches!(self, Self::Refused(status) if !status.is_busy() && !status.is_redirect())
    }
}

/// When to repeat a query, of which only one may be out at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    At(Moment),
    AfterItsAnswer,
}

impl Repeat {
    pub fn is_due(self, now: Moment) -> bool {
        matches!(self, Self::At(due) if now >= due)
    }

    /// Makes it due at once, unless it is out already.
    pub fn bring_forward(&mut self) {
        if let Self::At(due) = self {
            *due = Moment::START;
        }
    }
}

impl Default for Repeat {
    fn default() -> Self {
        Self::At(Moment::START)
    }
}
