//! Why a run cannot go on.

use std::fmt::Display;

use crate::{fabric::Observation, formats::FileError, transport::TransportError, units};

#[derive(Debug, thiserror::Error)]
pub enum CollectError {
    #[error(transparent)]
    Transport(#[from] TransportError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0} does not answer its own subnet management queries; if the fabric uses an M_Key, give it with -y")]
    Blind(String),
    /// What was asked for may be in a part of the fabric that does not answer.
    #[error("{0}")]
    Unseen(String),
    /// The fault is in what was asked for, not in the fabric.
    #[error("{0}")]
    Refused(String),
}

impl CollectError {
    /// A name that fits nothing is the user's mistake only if all of the fabric was seen.
    pub fn of_unknown_name(message: impl Display, observed: &Observation) -> Self {
        let silent = observed.topology.ports().filter(|(_, port)| port.is_unseen()).count();
        let mut message = message.to_string();
        if silent > 0 {
            message +=
                &format!(", but it may be behind {} whose far end does not answer", units::plural(silent, "port"));
        }
        if !observed.origin.other_subnets.is_empty() {
            message += &format!(". {}", observed.origin);
        }
        if silent > 0 { Self::Unseen(message) } else { Self::Refused(message) }
    }
}
