//! Where what outlasts a run is kept: the earlier looks, the mutes and repairs, and saved snapshots.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use nix::unistd::{AccessFlags, access};

use super::Settings;
use crate::{
    store::{SAVED_SNAPSHOTS, mutes::MuteFiles},
    workers::{JobWatch, Warnings, memory::Sources, replay},
};

const MUTES: &str = "mutes.toml";

impl Settings {
    /// For a recording opened at its end.
    pub fn replay_options(&self) -> replay::Options {
        let console = self.environment.console.clone();
        replay::Options {
            at: None,
            baseline: self.baseline.clone(),
            plans: self.named_plans.clone(),
            host_rule: self.host_rule.clone(),
            thresholds: self.thresholds.clone(),
            save_folder: self.environment.state_folder.clone().unwrap_or_default().join(SAVED_SNAPSHOTS),
            mutes: self.mute_files_of(true),
            simulated_mutes: self.mute_files_of(false),
            are_mutes_named: self.mutes.is_some(),
            applies_mutes: self.mutes.is_some(),
            jobs: None,
            clock: self.environment.clock.clone(),
            warnings: Warnings::echoed_by(move |warning| console.warn(warning)),
        }
    }

    /// It asks nothing until someone wants the jobs.
    pub fn job_watch(&self, warnings: Warnings) -> JobWatch {
        JobWatch::new(self.scheduler.clone(), &self.environment.clock, warnings)
    }

    /// Every place where an earlier look may be. A simulated fabric has only the recordings that flags name.
    pub fn earlier_looks(&self) -> Sources {
        if self.no_memory {
            return Sources::default();
        }
        let mut sources = Sources {
            own_recording: self.recording.as_ref().map(|recording| recording.path.clone()),
            ..self.named_look()
        };
        if self.fabric.is_real() {
            sources.named = self.resume.clone();
            sources.gives_keep_lost = !self.is_keep_lost_set && self.recording.is_none();
            sources.service_folder = Some(self.environment.service_folder.clone());
            sources.folder = self.environment.state_folder.as_ref().map(|folder| folder.join("memory"));
        }
        sources
    }

    /// Only what the flag `--resume` names.
    fn named_look(&self) -> Sources {
        if !self.resume_is_flag {
            return Sources::default();
        }
        Sources { named: self.resume.clone(), must_use_named: true, ..Sources::default() }
    }

    pub fn mute_files(&self) -> Option<MuteFiles> {
        self.mute_files_of(self.fabric.is_real())
    }

    fn mute_files_of(&self, is_real: bool) -> Option<MuteFiles> {
        if let Some(named) = &self.mutes {
            return Some(MuteFiles::only(named.clone()));
        }
        // Trying the demo must not mute anything real.
        let name = if is_real { MUTES } else { "simulated-mutes.toml" };
        let own = self.environment.state_folder.as_ref().map(|folder| folder.join(name));
        let shared = self.shared_folder();
        if is_real && access(&shared, AccessFlags::R_OK | AccessFlags::W_OK | AccessFlags::X_OK).is_ok() {
            return Some(MuteFiles { main: shared.join(MUTES), own });
        }
        own.map(MuteFiles::only)
    }

    /// If this is the service, it makes the one folder that its group may write. Its recording stays its own.
    pub fn share_mutes_with_group(&self) -> io::Result<()> {
        let folder = self.shared_folder();
        if self.environment.state_folder.as_ref() != Some(&self.environment.service_folder) || folder.exists() {
            return Ok(());
        }
        fs::create_dir_all(&folder)?;
        fs::set_permissions(&folder, Permissions::from_mode(0o770))
    }

    fn shared_folder(&self) -> PathBuf {
        self.environment.service_folder.join("shared")
    }
}
