//! Why a run cannot go on.

use crate::{formats::FileError, transport::TransportError};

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
