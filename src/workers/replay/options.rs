//! How a file is to be shown.

use std::path::PathBuf;

use super::when::When;
use crate::{fabric::hosts::HostRule, health::Thresholds, store::mutes::MuteFiles};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where to start; `None` is the end.
    pub at: Option<When>,
    pub host_rule: HostRule,
    /// For ibdiagnet's files, which hold no findings of ours.
    pub thresholds: Thresholds,
    /// Where a snapshot is saved on request.
    pub save_folder: PathBuf,
    /// Where mutes and repairs go while a recording is followed: of a real fabric, and of a simulated one.
    pub mutes: Option<MuteFiles>,
    pub simulated_mutes: Option<MuteFiles>,
}
