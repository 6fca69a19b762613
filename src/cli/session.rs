//! From the settings to a collector: reads the input files, then opens the fabric.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Failure, Settings, settings::Fabric, warn};
use crate::{
    engine::{self, Keys},
    fabric::{Event, EventKind, Now, Severity, Snapshot},
    formats::{FileError, m_keys, name_map, topology},
    sim::{self, Simulator},
    store::baseline,
    transport::{self, Clock, PortChoice, Transport, TransportError},
    workers::{
        Collector, Setup, Sidecar, adapters, diagnosis::Diagnosis, recorder::Recorder, sm_log::SmLog,
        trace::TraceFollower,
    },
};

const LIMITED_MEMBER: &str = "This port is a limited member of the default partition, so other limited members refuse \
    its counter queries and may raise trap 257; run on a full member, such as the SM's host";
const OPENSM_CACHE: &str = "/var/cache/opensm";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Runs until it is stopped, with notices. It polls the whole fabric, since its scope can change.
    Dashboard,
    /// As the dashboard, but confined to `--nodes`: `watch` and `serve`.
    Service,
    /// A few sweeps with findings and no notices: `snapshot`, `check` and `verify`.
    Report,
    /// Counters alone: `errors` and `reset`.
    Counters,
}

pub fn open(settings: &Settings, purpose: Purpose) -> Result<Collector, Failure> {
    let lasting = matches!(purpose, Purpose::Dashboard | Purpose::Service);
    if settings.record.is_some() && !lasting {
        return Err(Failure::refused("--record works with the dashboard, `watch` and `serve`"));
    }
    let is_real = settings.fabric == Fabric::Real;
    let sm_log = settings.sm_log.as_deref().filter(|_| lasting).map(SmLog::follow).transpose()?;
    let names = match &settings.node_name_map {
        Some(path) => name_map::read(path)?,
        None if is_real => if_there(name_map::read(Path::new(name_map::DEFAULT_PATH)))?,
        None => Default::default(),
    };
    let engine = engine::Settings {
        interval: settings.interval.unwrap_or(settings.engine.interval),
        timeout: settings.timeout.unwrap_or(settings.engine.timeout),
        keys: keys(settings)?,
        names: Arc::new(names),
        baseline: settings.baseline.as_deref().map(|path| baseline::read(path, !is_real)).transpose()?.map(Arc::new),
        ..settings.engine.clone()
    };
    let (diagnosis, trouble) = (purpose != Purpose::Counters).then(|| diagnosis(settings)).transpose()?.unzip();
    let setup = Setup {
        engine,
        simulated: !is_real,
        read_only: settings.read_only,
        notices: lasting,
        host_rule: settings.host_rule.clone(),
        nodes: settings.nodes.clone(),
        confine: purpose != Purpose::Dashboard,
        diagnosis,
        state_folder: settings.state_folder.clone(),
    };
    let clock = Clock::system();
    let transport = connect(settings, &clock)?;
    let limited = transport.local_port().is_limited_member().then(|| LIMITED_MEMBER.to_owned());
    let mut collector = Collector::new(transport, clock, setup);
    // Only now, since ibsim's shim cannot set itself up from two threads at once.
    let shows_adapters = purpose == Purpose::Dashboard || settings.record.is_some();
    let sidecars = if lasting { host_sidecars(settings, shows_adapters)? } else { Vec::new() };
    sidecars.into_iter().for_each(|sidecar| collector.attach(sidecar));
    for trouble in trouble.flatten().into_iter().chain(limited) {
        warn(&trouble);
        collector.attach(Box::new(Remark(Some(trouble))));
    }
    if let Some(path) = &settings.record {
        collector.attach(Box::new(Recorder::start(path, settings.record_limit)?));
    }
    if let Some(log) = sm_log {
        collector.follow_sm_log(log);
    }
    Ok(collector)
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

/// A broken home must not keep anyone from the fabric, so only a named file that is there can stop us.
fn diagnosis(settings: &Settings) -> Result<(Diagnosis, Option<String>), FileError> {
    let start = |mutes| Diagnosis::new(settings.thresholds.clone(), mutes);
    match start(settings.mutes.clone().or_else(|| settings.own_mutes())) {
        Err(fault) if !settings.mutes.as_deref().is_some_and(Path::exists) => {
            Ok((start(None)?, Some(format!("Stored mutes are left out, and new ones last for this run only: {fault}"))))
        }
        started => Ok((started?, None)),
    }
}

/// Puts one warning into the feed, since the dashboard hides standard error.
struct Remark(Option<String>);

impl Sidecar for Remark {
    fn before_publish(&mut self, now: Now, _snapshot: &mut Snapshot, events: &mut Vec<Event>) -> bool {
        events
            .extend(self.0.take().map(|text| Event::new(now.wall, Severity::Warning, EventKind::Monitor, None, text)));
        false
    }
}

fn connect(settings: &Settings, clock: &Clock) -> Result<Box<dyn Transport>, Failure> {
    let source = match &settings.fabric {
        Fabric::Demo => return Ok(Box::new(sim::demo(clock.clone()))),
        Fabric::Simulated(source) => source,
        Fabric::Real => {
            return transport::open(&PortChoice { adapter: settings.adapter.clone(), port: settings.port }).map_err(|error| match error {
                TransportError::OnlyEthernet { .. } => Failure::unreadable(format_args!(
                    "{error}\nFor this host's own transport counters, open the Transport pane alone: fabrictop --host-only"
                )),
                other => other.into(),
            });
        }
    };
    let topology = match source.to_str().and_then(|source| source.strip_prefix("fat-tree:")) {
        Some(hosts) => {
            let hosts =
                hosts.parse().map_err(|_| Failure::refused("give fat-tree: a number of hosts, as in fat-tree:1024"))?;
            sim::fat_tree(hosts).map_err(Failure::refused)?
        }
        None => topology::read(source)?,
    };
    Ok(Box::new(Simulator::new(&topology, clock.clone())))
}

fn keys(settings: &Settings) -> Result<Keys, FileError> {
    if settings.m_key.is_some() || settings.fabric != Fabric::Real {
        return Ok(Keys { common: settings.m_key.unwrap_or_default(), ..Keys::default() });
    }
    let cache = std::env::var_os("OSM_CACHE_DIR").map_or(OPENSM_CACHE.into(), PathBuf::from);
    let by_port_guid = if_there(m_keys::read_guid2mkey(&cache.join("guid2mkey")))?;
    let any_key = by_port_guid.values().any(|&key| key != Default::default());
    let neighbors =
        if any_key { if_there(m_keys::read_neighbors(&cache.join("neighbors")))? } else { Default::default() };
    Ok(Keys { by_port_guid, neighbors, ..Keys::default() })
}

/// A file in its usual place need not exist, or be ours to read.
pub fn if_there<T: Default>(read: Result<T, FileError>) -> Result<T, FileError> {
    match read {
        Err(FileError::Unreadable { cause, .. })
            if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied) =>
        {
            Ok(T::default())
        }
        other => other,
    }
}
