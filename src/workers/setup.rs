//! What a collector is told at its start.

use std::{path::PathBuf, sync::Arc};

use super::{Warnings, diagnosis::Diagnosis, memory::Memory};
use crate::{
    engine,
    fabric::{Look, hostlist::Hostlist, hosts::HostRule},
    health::Thresholds,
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
    pub baseline: Option<Arc<Look>>,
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
            baseline: None,
            state_folder: None,
            warnings: Warnings::default(),
        }
    }
}
