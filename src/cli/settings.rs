//! The flags and the config file, merged: flags win.

mod jobs;
mod state;
#[cfg(test)]
mod tests;

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{Environment, Failure, config::Config, options::Options, usage::Usage};
use crate::{
    diagnostics::{self, Capture, Diagnostics},
    engine::{self, Registers},
    fabric::{Text, hostlist::Hostlist, hosts::HostRule},
    formats::{FileError, integer},
    health::Thresholds,
    host::scheduler::Scheduler,
    store::recording,
    transport::PortChoice,
    wire::{CounterSet, Key, PortNumber},
    workers::{Fabric, RecordingPlan},
};

/// An `Option` is `None` where neither the flags nor the file said anything, so that a command may have its own default.
pub struct Settings {
    pub environment: Environment,
    pub usage: Usage,
    pub fabric: Fabric,
    pub port: PortChoice,
    pub timeout: Option<Duration>,
    pub m_key: Option<Key>,
    pub notices: bool,
    pub interval: Option<Duration>,
    /// The rest of what the engine is told.
    pub engine: engine::Settings,
    pub is_keep_lost_set: bool,
    pub read_only: bool,
    pub nodes: Option<Hostlist>,
    /// The id of `--job`, whose hosts are `nodes`.
    pub job: Option<Text>,
    pub scheduler: Scheduler,
    pub host_rule: HostRule,
    pub suppressed: CounterSet,
    pub thresholds: Thresholds,
    pub node_name_map: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    /// The cabling plans of `--plan`, and those of the config file.
    pub named_plans: Vec<PathBuf>,
    pub usual_plans: Vec<PathBuf>,
    pub sm_log: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    pub recording: Option<RecordingPlan>,
    pub on_finding: Option<String>,
    /// The file that was named; see [`Self::mute_files`].
    pub mutes: Option<PathBuf>,
    pub resume: Option<PathBuf>,
    /// `resume` is from the flag, not from the file.
    pub resume_is_flag: bool,
    pub no_memory: bool,
    pub diagnostics: Diagnostics,
}

impl Settings {
    pub fn load(flags: Options, usage: Usage, environment: Environment) -> Result<Self, Failure> {
        refuse_contradictions(&flags)?;
        let config = read_config(flags.config, usage, &environment)?;
        let fabric = match flags.simulate {
            Some(source) => Fabric::Simulated(source),
            None if flags.demo => Fabric::Demo,
            None => environment.fabric.clone(),
        };
        let registers = match (flags.optics, flags.no_vendor) {
            (true, _) => Registers::Everything,
            (_, true) => Registers::Never,
            _ if config.vendor == Some(false) => Registers::Never,
            _ if config.optics => Registers::Everything,
            _ => Registers::Suspects,
        };
        let defaults = engine::Settings::default();
        let outstanding_smps = flags.outstanding_smps.or(config.outstanding_smps);
        let outstanding_queries = flags.max_outstanding.or(config.max_outstanding);
        let max_rate = flags.max_rate.or(config.max_rate.map(Into::into));
        let engine = engine::Settings {
            max_rate: max_rate.unwrap_or(defaults.max_rate),
            is_rate_strict: max_rate.is_some(),
            outstanding_smps: outstanding_smps.map_or(defaults.outstanding_smps, |most| most.0),
            outstanding_queries: outstanding_queries.map_or(defaults.outstanding_queries, |most| most.0),
            switches_only: flags.switches_only || config.switches_only,
            registers,
            follow_redirects: !flags.no_redirects && config.follow_redirects != Some(false),
            log_errors: !flags.no_log_errors && config.log_errors != Some(false),
            keep_lost: flags.keep_lost.or(config.keep_lost).unwrap_or(defaults.keep_lost),
            host_rule: config.host_pattern.clone(),
            ..defaults
        };
        // A port number from the file is about the file's adapter.
        let port = if flags.adapter.is_some() { flags.port } else { flags.port.or(config.port) };
        let limit_bytes = flags.record_limit.or(config.record_limit).unwrap_or(recording::DEFAULT_LIMIT);
        let mut settings = Self {
            scheduler: jobs::scheduler(config.jobs_command, &fabric, &environment),
            job: flags.job.as_deref().map(|id| id.trim().into()),
            environment,
            usage,
            fabric,
            port: PortChoice { adapter: flags.adapter.or(config.adapter), port: port.map(PortNumber) },
            timeout: flags.timeout.or(config.timeout_ms.map(Into::into)).map(|ms| Duration::from_millis(ms.into())),
            m_key: flags.m_key.as_deref().map(m_key).transpose()?,
            notices: !flags.no_notices && config.notices != Some(false),
            interval: flags.interval.or(config.interval),
            engine,
            read_only: flags.read_only || config.read_only,
            nodes: flags.nodes,
            host_rule: config.host_pattern,
            suppressed: config.suppress,
            thresholds: config.thresholds,
            is_keep_lost_set: flags.keep_lost.or(config.keep_lost).is_some(),
            node_name_map: flags.node_name_map.or(config.node_name_map),
            baseline: flags.baseline,
            named_plans: flags.plan,
            usual_plans: config.plan,
            sm_log: flags.sm_log.or(config.sm_log),
            trace: flags.trace,
            recording: flags.record.map(|path| RecordingPlan { path, limit_bytes }),
            on_finding: flags.on_finding,
            mutes: flags.mutes.or(config.mutes),
            resume_is_flag: flags.resume.is_some(),
            resume: flags.resume.or(config.resume),
            no_memory: flags.no_memory,
            diagnostics: Diagnostics {
                log: create(flags.log, diagnostics::log_to_file)?,
                capture: create(flags.capture, Capture::whole)?,
                answers: None,
            },
        };
        if let Some(id) = &settings.job {
            settings.nodes = Some(settings.hosts_of_job(id)?);
        }
        Ok(settings)
    }
}

fn refuse_contradictions(flags: &Options) -> Result<(), Failure> {
    let is_simulated = flags.demo || flags.simulate.is_some();
    let contradictions = [
        (flags.demo && flags.simulate.is_some(), "give --demo or --simulate, not both"),
        (flags.job.is_some() && flags.nodes.is_some(), "give --job or --nodes, not both"),
        (flags.no_memory && flags.resume.is_some(), "give --resume or --no-memory, not both"),
        (flags.optics && flags.no_vendor, "give --optics or --no-vendor, not both"),
        (flags.record_limit.is_some() && flags.record.is_none(), "--record-limit applies only with --record"),
        (
            is_simulated && (flags.adapter.is_some() || flags.port.is_some()),
            "-C and -P apply to this host's adapters, not to --demo or --simulate",
        ),
    ];
    match contradictions.into_iter().find(|&(holds, _)| holds) {
        Some((_, message)) => Err(Failure::refused(message)),
        None => Ok(()),
    }
}

/// One file serves all commands, so a setting that this one does not take is dropped, and is no error.
fn read_config(named: Option<PathBuf>, usage: Usage, environment: &Environment) -> Result<Config, FileError> {
    let usual = environment.config_folder.as_ref().map(|folder| folder.join("config.toml"));
    let mut config = match (named, usual) {
        (Some(named), _) => Config::read(&named)?,
        (None, Some(usual)) if usage.takes("config") && usual.exists() => Config::read(&usual)?,
        (None, _) => Config::default(),
    };
    if !usage.takes("sm_log") {
        config.sm_log = None;
    }
    if !usage.takes("plan") {
        config.plan.clear();
    }
    config.optics &= usage.takes("optics");
    config.switches_only &= usage.takes("switches_only");
    Ok(config)
}

fn m_key(text: &str) -> Result<Key, Failure> {
    let key = integer(text.trim()).map(Key::new);
    key.ok_or_else(|| Failure::refused("-y needs a number of at most 64 bits, such as 0x1f"))
}

fn create<T>(path: Option<PathBuf>, start: fn(&Path) -> io::Result<T>) -> Result<Option<T>, FileError> {
    path.map(|path| start(&path).map_err(|cause| FileError::unreadable(&path, cause))).transpose()
}
