//! From the settings to a collector: reads the input files, then opens the fabric.

use std::{path::Path, sync::Arc};

use super::{
    Failure, Settings,
    connect::{Connection, connect},
    inputs,
    settings::Fabric,
    warn,
};
use crate::{
    diagnostics::BoundedFile,
    engine,
    fabric::{Baseline, Event, EventKind, Now, Origin, Severity, Text, scope::ScopeCache},
    formats::{self, FileError},
    health::Snapshot,
    report::hook,
    store::baseline,
    transport::Clock,
    workers::{
        Collector, Setup, Sidecar,
        diagnosis::Diagnosis,
        inputs::{
            adapters, key_files::KeyFiles, plan_matcher::PlanMatcher, sm_log::SmLog, subnets::OtherSubnets,
            trace::TraceFollower,
        },
        memory::{Memory, Sources},
        outputs::{
            pager::{Hook, Pager},
            recorder::Recorder,
        },
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Runs until it is stopped, with notices. It polls the whole fabric, since its scope can change.
    Dashboard,
    /// As the dashboard, but confined to `--nodes`: `watch` and `serve`.
    Service,
    /// A few sweeps with findings and no notices, which carry on from the last look.
    Check,
    /// The same with no memory: `snapshot` and `verify`.
    Report,
    /// As a report, but it tries the subscription too.
    Doctor,
    /// Counters alone: `errors` and `reset`.
    Counters,
}

pub fn open(settings: &Settings, purpose: Purpose) -> Result<Collector, Failure> {
    let lasting = matches!(purpose, Purpose::Dashboard | Purpose::Service);
    if settings.record.is_some() && !lasting {
        return Err(Failure::refused("--record works with the dashboard, `watch` and `serve`"));
    }
    if settings.on_finding.is_some() && !lasting {
        return Err(Failure::refused("--on-finding works with the dashboard, `watch` and `serve`"));
    }
    let is_real = settings.fabric == Fabric::Real;
    let sm_log = match &settings.sm_log {
        Some(path) if lasting => Some(SmLog::follow(path)?),
        _ => None,
    };
    let mut warnings = Vec::new();
    let (engine, key_files) = engine_settings(settings, &mut warnings)?;
    let diagnosis = if purpose == Purpose::Counters { None } else { Some(diagnosis(settings, &mut warnings)?) };
    let clock = Clock::system();
    let memory = earlier_looks(settings, purpose, engine.baseline.as_deref())?;
    let memory = memory.map(|sources| Memory::open(sources, &clock)).transpose()?;
    let has_plan = purpose != Purpose::Counters && !settings.plans().is_empty();
    let plan = has_plan.then(|| formats::plan::read(settings.plans())).transpose()?;
    let setup = Setup {
        engine,
        simulated: !is_real,
        read_only: settings.read_only,
        notices: (lasting || purpose == Purpose::Doctor) && !settings.no_notices,
        host_rule: settings.host_rule.clone(),
        nodes: settings.nodes.clone(),
        confine: purpose != Purpose::Dashboard,
        diagnosis,
        memory,
        state_folder: settings.state_folder.clone(),
    };
    let Connection { transport, other_ports } = connect(settings, &setup.engine, &clock)?;
    let mut collector = Collector::new(transport, clock, setup);
    // Only now, since ibsim's shim cannot set itself up from two threads at once.
    let shows_adapters = purpose == Purpose::Dashboard || settings.record.is_some();
    if lasting {
        host_sidecars(settings, shows_adapters)?.into_iter().for_each(|sidecar| collector.attach(sidecar));
    }
    if let Some(plan) = plan {
        collector.attach(Box::new(PlanMatcher::new(Arc::new(plan))));
    }
    if let Some(command) = &settings.on_finding {
        collector.attach(Box::new(pager(settings, command, collector.snapshot().origin.clone())));
    }
    // A command that ends early may never publish.
    warnings.iter().for_each(warn);
    collector.attach(Box::new(Warnings {
        waiting: warnings,
        files: settings.diagnostics.files().cloned().collect(),
        // The dashboard and `doctor` show the events themselves.
        to_stderr: !matches!(purpose, Purpose::Dashboard | Purpose::Doctor),
    }));
    collector.attach(Box::new(OtherSubnets::new(other_ports)));
    if let Some(files) = key_files {
        collector.follow_keys(files.follow());
    }
    if let Some(path) = &settings.record {
        collector.attach(Box::new(Recorder::start(path, settings.record_limit)?));
    }
    if let Some(log) = sm_log {
        collector.follow_sm_log(log);
    }
    Ok(collector)
}

/// With the names, keys and baseline from their files. The files of keys come along, where there are any to follow.
pub fn engine_settings(
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<(engine::Settings, Option<KeyFiles>), FileError> {
    let names = inputs::names(settings, warnings)?;
    let (keys, key_files) = inputs::keys(settings, warnings)?;
    let engine = engine::Settings {
        interval: settings.interval.unwrap_or(settings.engine.interval),
        timeout: settings.timeout.unwrap_or(settings.engine.timeout),
        keys,
        names: Arc::new(names),
        baseline: settings
            .baseline
            .as_deref()
            .map(|path| baseline::read(path, settings.fabric != Fabric::Real))
            .transpose()?
            .map(Arc::new),
        ..settings.engine.clone()
    };
    Ok((engine, key_files))
}

/// Discovers, and says which names of `--nodes` are not on the fabric.
pub fn discover(collector: &mut Collector) -> Result<(), Failure> {
    collector.discover()?;
    if let Some(note) = collector.snapshot().scope.as_ref().and_then(|scope| scope.unmatched_note()) {
        warn(note);
    }
    Ok(())
}

/// What watches this host rather than the fabric.
pub fn host_sidecars(settings: &Settings, adapters: bool) -> Result<Vec<Box<dyn Sidecar>>, Failure> {
    let mut sidecars = Vec::<Box<dyn Sidecar>>::new();
    match settings.fabric {
        Fabric::Real if adapters => {
            sidecars.push(Box::new(adapters::Sysfs::start(adapters::SYSFS_ROOT).map_err(Failure::unreadable)?))
        }
        Fabric::Demo if adapters => sidecars.push(Box::new(adapters::Demo::default())),
        _ => {}
    }
    if let Some(path) = &settings.trace {
        sidecars.push(Box::new(TraceFollower::open(path)?));
    }
    Ok(sidecars)
}

fn pager(settings: &Settings, command: &str, origin: Origin) -> Pager {
    // Another command, port, scope or host (homes may be shared) has been told other things.
    // The command may hold a secret, so only its sum is kept.
    let mut sum = flate2::Crc::new();
    let nodes = settings.nodes.as_ref().map(ToString::to_string).unwrap_or_default();
    sum.update([command, origin.device.as_str(), &nodes, &host_name()].join("\n").as_bytes());
    let remembers = settings.fabric == Fabric::Real && !settings.no_memory;
    let folder = if remembers { settings.state_folder.as_ref() } else { None };
    let hook = Hook {
        command: command.into(),
        render: hook::line,
        file: folder.map(|folder| folder.join(format!("paged/{:08x}.json", sum.sum()))),
        scope: settings.nodes.clone().map(|nodes| ScopeCache::new(nodes, settings.host_rule.clone())),
        quiet: settings.thresholds.quiet,
    };
    Pager::start(hook, origin)
}

pub fn host_name() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default();
    let name = name.to_string_lossy();
    name.split(['.', ' ']).find(|part| !part.is_empty()).unwrap_or("localhost").to_owned()
}

/// `None` for a run that has no memory.
fn earlier_looks(
    settings: &Settings,
    purpose: Purpose,
    baseline: Option<&Baseline>,
) -> Result<Option<Sources>, Failure> {
    let sources = match purpose {
        Purpose::Report | Purpose::Doctor | Purpose::Counters if settings.resume_is_flag => {
            return Err(Failure::refused(
                "--resume works with the dashboard, `check`, `watch`, `serve` and `incidents`",
            ));
        }
        Purpose::Report | Purpose::Doctor | Purpose::Counters => return Ok(None),
        // Plugs are moved between the checks of a new rack, and each check is to judge the wiring as it is now.
        Purpose::Check if !settings.named_plans.is_empty() => settings.named_look(),
        Purpose::Dashboard | Purpose::Check if baseline.is_none() => settings.earlier_looks(),
        // A baseline is the earlier look that was asked for. One without counters leaves those to a recording.
        Purpose::Check => settings.named_look(),
        _ if baseline.is_some_and(|baseline| baseline.counters.is_some()) => settings.named_look(),
        // Without it, a restart would forget a link that is down, and tell the command that it has closed.
        Purpose::Service if settings.on_finding.is_some() && settings.record.is_none() => {
            Sources { service_folder: None, ..settings.earlier_looks() }
        }
        Purpose::Dashboard | Purpose::Service => {
            Sources { folder: None, service_folder: None, ..settings.earlier_looks() }
        }
    };
    Ok((sources != Sources::default()).then_some(sources))
}

/// A broken home must not keep anyone from the fabric, so only a named file that is there can stop us.
pub fn diagnosis(settings: &Settings, warnings: &mut Vec<String>) -> Result<Diagnosis, FileError> {
    let start = |mutes| Diagnosis::new(settings.thresholds.clone(), mutes);
    match start(settings.mute_files()) {
        Err(fault) if !settings.mutes.as_deref().is_some_and(Path::exists) => {
            warnings.push(format!("Stored mutes are left out, and new ones last for this run only: {fault}"));
            start(None)
        }
        started => started,
    }
}

/// Puts our warnings into the feed, since the dashboard hides standard error; and the engine's on standard error,
/// since most commands show no feed.
struct Warnings {
    waiting: Vec<String>,
    /// The log and the capture, until each has had its first trouble.
    files: Vec<BoundedFile>,
    to_stderr: bool,
}

impl Sidecar for Warnings {
    fn before_publish(&mut self, now: Now, _snapshot: &mut Snapshot, events: &mut Vec<Event>) -> bool {
        if self.to_stderr {
            // Each command has its own words for the names of `--nodes` that were not found.
            let warnings =
                events.iter().filter(|event| event.is_monitor_warning() && !event.text.starts_with("--nodes"));
            warnings.for_each(|event| warn(&event.text));
        }
        let troubled = self.files.extract_if(.., |file| file.trouble().is_some());
        for text in self.waiting.drain(..).chain(troubled.filter_map(|file| file.trouble())) {
            tracing::warn!("{}", Text::from(text.as_str()));
            events.push(Event::new(now.wall, Severity::Warning, EventKind::Monitor, None, text));
        }
        false
    }
}
