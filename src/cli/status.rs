//! How a command ends.

use std::fmt::Display;

use crate::{
    fabric::LookupError,
    formats::FileError,
    health::verdict::{Standing, Verdict},
    transport::TransportError,
    workers::CollectError,
};

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    /// Something is wrong on ports that answered.
    Found = 1,
    /// Wrong usage, a bad input file, or a refused reset.
    Refused = 2,
    /// The fabric, or a part of it, could not be read.
    Unreadable = 3,
}

impl Status {
    /// The one place where the health of a fabric becomes an exit status.
    pub fn of(verdict: &Verdict) -> Self {
        match verdict.standing {
            Standing::Faulty => Self::Found,
            Standing::PartlyRead if verdict.policy.accepts_gaps => Self::Done,
            Standing::PartlyRead | Standing::NothingRead => Self::Unreadable,
            Standing::Clear | Standing::FirstLook | Standing::Noted | Standing::Quiet | Standing::Muted => Self::Done,
        }
    }

    /// Of several subnets or runs. One that holds none of `--nodes` is refused, which counts only if they all are.
    pub fn worst(all: &[Self]) -> Self {
        [Self::Found, Self::Unreadable, Self::Done]
            .into_iter()
            .find(|status| all.contains(status))
            .unwrap_or(Self::Refused)
    }
}

pub type Outcome = Result<Status, Failure>;

/// A status, and the message for standard error that gives its cause and cure.
#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    pub message: String,
}

impl Failure {
    pub fn refused(message: impl Display) -> Self {
        Self { status: Status::Refused, message: message.to_string() }
    }

    pub fn unreadable(message: impl Display) -> Self {
        Self { status: Status::Unreadable, message: message.to_string() }
    }
}

impl From<CollectError> for Failure {
    fn from(error: CollectError) -> Self {
        match error {
            CollectError::Refused(_) | CollectError::File(_) => Self::refused(error),
            CollectError::Transport(TransportError::OnlyEthernet { .. }) => Self::unreadable(format_args!(
                "{error}\nFor this host's own transport counters, open the Transport pane alone: fabrictop --host-only"
            )),
            CollectError::Transport(_) | CollectError::Blind(_) | CollectError::Unseen(_) => Self::unreadable(error),
        }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::refused(error)
    }
}

impl From<LookupError> for Failure {
    fn from(error: LookupError) -> Self {
        Self::refused(error)
    }
}
