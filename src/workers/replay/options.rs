//! How a file is to be shown.

use std::path::PathBuf;

use super::when::When;
use crate::{
    fabric::{Origin, hosts::HostRule},
    health::Thresholds,
    store::mutes::MuteFiles,
    transport::Clock,
    workers::{JobWatch, Warnings},
};

#[derive(Clone)]
pub struct Options {
    /// Where to start; `None` is the end.
    pub at: Option<When>,
    pub host_rule: HostRule,
    pub thresholds: Thresholds,
    /// With a baseline or a cabling plan, the one moment is judged anew and cannot be left.
    pub baseline: Option<PathBuf>,
    pub plans: Vec<PathBuf>,
    /// Where a snapshot is saved on request.
    pub save_folder: PathBuf,
    /// The mutes and repairs of a real fabric, and of a simulated one.
    pub mutes: Option<MuteFiles>,
    pub simulated_mutes: Option<MuteFiles>,
    pub are_mutes_named: bool,
    /// Whether today's mutes apply to the stored findings also where nothing is judged anew.
    pub applies_mutes: bool,
    pub jobs: Option<JobWatch>,
    pub clock: Clock,
    pub warnings: Warnings,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            at: None,
            host_rule: HostRule::default(),
            thresholds: Thresholds::default(),
            baseline: None,
            plans: Vec::new(),
            save_folder: PathBuf::new(),
            mutes: None,
            simulated_mutes: None,
            are_mutes_named: false,
            applies_mutes: false,
            jobs: None,
            clock: Clock::system(),
            warnings: Warnings::default(),
        }
    }
}

impl Options {
    pub(super) fn mute_files(&self, origin: &Origin) -> Option<&MuteFiles> {
        if origin.simulated { self.simulated_mutes.as_ref() } else { self.mutes.as_ref() }
    }
}
