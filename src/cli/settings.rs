//! The flags and the config file, merged: flags win.

mod state;
#[cfg(test)]
mod tests;

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use directories::ProjectDirs;

use super::{Failure, config::Config, options::Options};
use crate::{
    diagnostics::{self, Capture, Diagnostics},
    engine::{self, Registers},
    fabric::{hostlist::Hostlist, hosts::HostRule},
    formats::{FileError, integer},
    health::Thresholds,
    store::recording,
    wire::{CounterSet, Key, PortNumber},
};

const SERVICE_FOLDER: &str = "/var/lib/fabrictop";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Fabric {
    #[default]
    Real,
    Demo,
    /// A file, or `fat-tree:HOSTS`.
    Simulated(PathBuf),
}

/// An `Option` is `None` where neither said anything, so that a command may choose its own default.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub fabric: Fabric,
    pub adapter: Option<String>,
    pub port: Option<PortNumber>,
    pub timeout: Option<Duration>,
    pub m_key: Option<Key>,
    /// From the file that `errors -z` names.
    pub sa_key: Option<Key>,
    pub no_notices: bool,
    pub interval: Option<Duration>,
    /// The rest of what the engine is told.
    pub engine: engine::Settings,
    pub read_only: bool,
    pub nodes: Option<Hostlist>,
    pub host_rule: HostRule,
    pub suppressed: CounterSet,
    pub thresholds: Thresholds,
    pub node_name_map: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    /// Those of `--plan`, and those of the config file; see [`Self::plans`].
    pub named_plans: Vec<PathBuf>,
    pub usual_plans: Vec<PathBuf>,
    pub sm_log: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    pub record: Option<PathBuf>,
    pub record_limit: u64,
    pub on_finding: Option<String>,
    /// The file that was named; see [`Self::mute_files`].
    pub mutes: Option<PathBuf>,
    pub resume: Option<PathBuf>,
    /// `resume` is from the flag, not from the file.
    pub resume_is_flag: bool,
    pub no_memory: bool,
    pub state_folder: Option<PathBuf>,
    pub diagnostics: Diagnostics,
    /// The state folder of the service, whether or not one runs here.
    pub service_folder: PathBuf,
}

impl Settings {
    /// For a look at the fabric. The config file's plan is today's, and says nothing about a recording.
    pub fn plans(&self) -> &[PathBuf] {
        if self.named_plans.is_empty() { &self.usual_plans } else { &self.named_plans }
    }

    pub fn load(flags: Options) -> Result<Self, Failure> {
        let folders = ProjectDirs::from("", "", "fabrictop");
        let usual =
            folders.as_ref().map(|folders| folders.config_dir().join("config.toml")).filter(|path| path.exists());
        let config = flags.config.or(usual).map(|path| Config::read(&path)).transpose()?.unwrap_or_default();
        let state_folder = folders.and_then(|folders| folders.state_dir().map(PathBuf::from));
        let fabric = match (flags.demo, flags.simulate) {
            (true, Some(_)) => return Err(Failure::refused("give --demo or --simulate, not both")),
            (true, None) => Fabric::Demo,
            (false, simulated) => simulated.map_or(Fabric::Real, Fabric::Simulated),
        };
        if flags.no_memory && flags.resume.is_some() {
            return Err(Failure::refused("give --resume or --no-memory, not both"));
        }
        let m_key = flags.m_key.map(|text| {
            integer(text.trim())
                .map(Key::new)
                .ok_or_else(|| Failure::refused("-y needs a number of at most 64 bits, such as 0x1f"))
        });
        let registers = match (flags.optics, flags.no_vendor) {
            (true, true) => return Err(Failure::refused("give --optics or --no-vendor, not both")),
            (true, false) => Registers::Everything,
            (false, true) => Registers::Never,
            (false, false) if config.vendor == Some(false) => Registers::Never,
            (false, false) if config.optics => Registers::Everything,
            (false, false) => Registers::Suspects,
        };
        let defaults = engine::Settings::default();
        let engine = engine::Settings {
            max_rate: flags.max_rate.or(config.max_rate.map(Into::into)).unwrap_or(defaults.max_rate),
            outstanding_smps: flags
                .outstanding_smps
                .or(config.outstanding_smps)
                .map_or(defaults.outstanding_smps, |most| most.0),
            outstanding_queries: flags
                .max_outstanding
                .or(config.max_outstanding)
                .map_or(defaults.outstanding_queries, |most| most.0),
            switches_only: flags.switches_only || config.switches_only,
            registers,
            follow_redirects: !flags.no_redirects && config.follow_redirects != Some(false),
            log_errors: !flags.no_log_errors && config.log_errors != Some(false),
            keep_lost: flags.keep_lost.or(config.keep_lost).unwrap_or(defaults.keep_lost),
            ..defaults
        };
        // A port number from the file is about the file's adapter.
        let port = if flags.adapter.is_some() { flags.port } else { flags.port.or(config.port) };
        Ok(Self {
            fabric,
            port: port.map(PortNumber),
            adapter: flags.adapter.or(config.adapter),
            timeout: flags.timeout.or(config.timeout_ms.map(Into::into)).map(|ms| Duration::from_millis(ms.into())),
            m_key: m_key.transpose()?,
            sa_key: None,
            no_notices: flags.no_notices || config.notices == Some(false),
            interval: flags.interval.or(config.interval),
            engine,
            read_only: flags.read_only || config.read_only,
            nodes: flags.nodes,
            host_rule: config.host_pattern,
            suppressed: config.suppress,
            thresholds: config.thresholds,
            node_name_map: flags.node_name_map.or(config.node_name_map),
            baseline: flags.baseline,
            named_plans: flags.plan,
            usual_plans: config.plan,
            sm_log: flags.sm_log.or(config.sm_log),
            trace: flags.trace,
            record: flags.record,
            record_limit: flags.record_limit.or(config.record_limit).unwrap_or(recording::DEFAULT_LIMIT),
            on_finding: flags.on_finding,
            mutes: flags.mutes.or(config.mutes),
            resume_is_flag: flags.resume.is_some(),
            resume: flags.resume.or(config.resume),
            no_memory: flags.no_memory,
            state_folder,
            diagnostics: Diagnostics {
                log: create(flags.log, diagnostics::log_to_file)?,
                capture: create(flags.capture, Capture::whole)?,
                answers: None,
            },
            service_folder: std::env::var_os("FABRICTOP_SERVICE_DIR").map_or(SERVICE_FOLDER.into(), PathBuf::from),
        })
    }
}

fn create<T>(path: Option<PathBuf>, start: fn(&Path) -> io::Result<T>) -> Result<Option<T>, FileError> {
    path.map(|path| start(&path).map_err(|cause| FileError::unreadable(&path, cause))).transpose()
}
