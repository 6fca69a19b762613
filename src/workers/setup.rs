//! What a collector is told at its start, and why it may have to end.

use std::path::PathBuf;

use super::{Warnings, diagnosis::Diagnosis, memory::Memory};
use crate::{
    engine,
    fabric::{hostlist::Hostlist, hosts::HostRule},
    formats::FileError,
    health::Thresholds,
    transport::TransportError,
};

pub struct Setup {
    pub engine: engine::Settings,
    pub simulated: bool,
    pub read_only: bool,
    /// Whether to subscribe to the SA's notices.
    pub notices: bool,
    pub host_rule: HostRule,
    /// The hosts that were asked for. It is an error if none of them is on the fabric.
    pub nodes: Option<Hostlist>,
    /// Whether to poll and publish only what serves `nodes`; the dashboard narrows its own view instead.
    pub confine: bool,
    pub diagnosis: Option<Diagnosis>,
    /// The earlier looks that `diagnosis` may carry on from.
    pub memory: Option<Memory>,
    /// Where the reset log and saved snapshots go. With none, both are refused on a real fabric.
    pub state_folder: Option<PathBuf>,
    pub warnings: Warnings,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            engine: engine::Settings::default(),
            simulated: true,
            read_only: false,
            notices: true,
            host_rule: HostRule::default(),
            nodes: None,
            confine: true,
            diagnosis: Some(Diagnosis::new(Thresholds::default())),
            memory: None,
            state_folder: None,
            warnings: Warnings::default(),
        }
    }
}

/// Why collection cannot go on.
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
