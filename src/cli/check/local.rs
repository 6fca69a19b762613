//! `check --local`: opens each of this host's ports, and has their links judged.

use std::{path::Path, sync::Arc, time::Duration};

use jiff::Timestamp;
use nix::time::{ClockId, clock_gettime};

use crate::{
    cli::{Failure, Settings, connect, session, settings::Fabric, warn},
    fabric::plan::PlannedRate,
    health::{
        OwnHost, Snapshot,
        coverage::{Coverage, Gap},
    },
    transport::{Bridge, Clock, Host, PortChoice},
    wire::PortState,
    workers::{
        memory::{Memory, Sources},
        own_host::{self, Look, OwnPort},
    },
};

const NO_EARLIER_RUN: &str = "There is no earlier run to compare with, so no rise of errors could be seen.";
const UNKNOWN_BRIDGES: &str =
    "Only root can tell a GPU board's bridges from adapters; any here were taken for adapters.";

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// Judge this host's own links alone, since its last run, with no discovery: for a job's prolog
    #[arg(long, conflicts_with_all = ["sweeps", "all_subnets"])]
    pub local: bool,
    /// With --local: at least so many InfiniBand ports must be active
    #[arg(long, value_name = "N", requires = "local", value_parser = clap::value_parser!(u16).range(1..))]
    expect_ports: Option<u16>,
    /// With --local: they must run at this rate or better, such as 4xNDR
    #[arg(long, value_name = "RATE", requires = "local", value_parser = rate)]
    expect_rate: Option<PlannedRate>,
}

fn rate(text: &str) -> Result<PlannedRate, &'static str> {
    PlannedRate::parse(text).ok_or("give a rate such as 4xNDR, HDR100 or 400G")
}

pub fn check(args: &Args, settings: &Settings) -> Result<(OwnHost, Arc<Snapshot>, Coverage), Failure> {
    refuse_other_jobs(settings)?;
    let host = OwnHost {
        name: session::host_name().into(),
        booted: boot_time(),
        expected_ports: args.expect_ports.map(usize::from),
        expected_rate: args.expect_rate,
    };
    let mut warnings = Vec::new();
    let (engine, _) = session::engine_settings(settings, &mut warnings)?;
    let diagnosis = session::diagnosis(settings, &mut warnings)?;
    warnings.iter().for_each(warn);
    let clock = Clock::system();
    let memory = memory(settings, &host).map(|sources| Memory::open(sources, &clock)).transpose()?;
    let (ports, caveat) = if settings.fabric == Fabric::Real {
        real_ports(settings, &host, &clock)?
    } else {
        (vec![OwnPort::simulated(connect::connect(settings, &engine, &clock)?.transport)], None)
    };
    let Look { snapshot, notes, warnings } = own_host::look(host.clone(), ports, &engine, diagnosis, memory, &clock)?;
    warnings.iter().for_each(warn);
    // A far end that cannot be asked is no reason to drain a host, so it is a note and no gap.
    let mut coverage = Coverage { gaps: Vec::new(), ..Coverage::of(&snapshot) };
    let topology = &snapshot.topology;
    if !host.ports(topology).into_iter().any(|port| topology[port].state == PortState::Active) {
        coverage
            .gaps
            .push(Gap { what: "no port of this host is active".into(), remedy: "check its cables and the SM" });
    } else if snapshot.earlier.is_none() {
        coverage.notes.push(NO_EARLIER_RUN.into());
    }
    coverage.notes.extend(notes.into_iter().chain(caveat));
    Ok((host, Arc::new(snapshot), coverage))
}

fn refuse_other_jobs(settings: &Settings) -> Result<(), Failure> {
    let flags = [
        ("--nodes", settings.nodes.is_some()),
        ("--baseline", settings.baseline.is_some()),
        ("--plan", !settings.named_plans.is_empty()),
        ("--resume", settings.resume_is_flag),
        ("--record", settings.record.is_some()),
        ("--on-finding", settings.on_finding.is_some()),
    ];
    match flags.into_iter().find(|&(_, is_given)| is_given) {
        Some((flag, _)) => Err(Failure::refused(format_args!("give --local or {flag}, not both"))),
        None => Ok(()),
    }
}

/// With a sentence on what is in doubt about them.
fn real_ports(settings: &Settings, own: &OwnHost, clock: &Clock) -> Result<(Vec<OwnPort>, Option<String>), Failure> {
    let host = Host::read(Path::new("/"));
    let ports = match (PortChoice { adapter: settings.adapter.clone(), port: settings.port }).own_ports(&host) {
        Ok(ports) => ports,
        // To have none is to have too few.
        Err(cause) if own.expected_ports.is_some() => return Ok((Vec::new(), Some(format!("No port: {cause}.")))),
        Err(cause) => return Err(cause.into()),
    };
    let may_hold_bridges = ports.len() > 1 && ports.iter().any(|port| port.bridge == Bridge::Unknown);
    let caveat = (may_hold_bridges && !nix::unistd::geteuid().is_root()).then(|| UNKNOWN_BRIDGES.into());
    let open = |port| OwnPort::real(port, || Ok(settings.diagnostics.tap(host.open(port)?, clock)));
    Ok((ports.into_iter().map(open).collect(), caveat))
}

/// Each host has a folder of its own, since many may share a home; and so has each choice of its ports.
fn memory(settings: &Settings, host: &OwnHost) -> Option<Sources> {
    let state_folder =
        settings.state_folder.as_ref().filter(|_| settings.fabric == Fabric::Real && !settings.no_memory);
    let parts = [Some(host.name.to_string()), settings.adapter.clone(), settings.port.map(|port| port.to_string())];
    let name = parts.into_iter().flatten().collect::<Vec<_>>().join("-").replace('/', "-");
    Some(Sources { folder: Some(state_folder?.join("local").join(name)), of_own_host: true, ..Sources::default() })
}

fn boot_time() -> Option<Timestamp> {
    Timestamp::now().checked_sub(Duration::from(clock_gettime(ClockId::CLOCK_BOOTTIME).ok()?)).ok()
}
