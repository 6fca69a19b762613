//! `check --local`: opens each of this host's ports, and has their links judged.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    cli::{Console, Failure, Job, Settings, inspection::inspect},
    fabric::{ReadStatus, plan::PlannedRate},
    health::{
        OwnHost, Snapshot,
        coverage::{Coverage, Gap},
    },
    wire::PortState,
    workers::Inspection,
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

pub fn check(
    args: &Args,
    settings: &Settings,
    console: &Console,
) -> Result<(OwnHost, Arc<Snapshot>, Coverage), Failure> {
    let job = Job::CheckOwnHost { expected_ports: args.expect_ports.map(usize::from), expected_rate: args.expect_rate };
    let Inspection { snapshot, own_host, .. } = inspect(&settings.plan(job), console)?;
    let host = own_host.unwrap_or_default();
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
    coverage.notes.extend(notes(&host, &snapshot));
    Ok((host, snapshot, coverage))
}

/// Sentences on what could not be asked.
fn notes(host: &OwnHost, snapshot: &Snapshot) -> Vec<String> {
    let mut one_ended = BTreeMap::<_, Vec<&str>>::new();
    let (mut without_counters, mut without_rate) = (Vec::new(), Vec::new());
    for own in &host.own_ports {
        let Some(port) = snapshot.topology.port_index(own.id) else { continue };
        if snapshot.topology[port].state != PortState::Active {
            continue;
        }
        if let Some(cause) = &own.why_one_ended {
            one_ended.entry(cause).or_default().push(&own.name);
        }
        if snapshot.readings[port].status != ReadStatus::Ok {
            without_counters.push(own.name.as_str());
        }
        if snapshot.topology[port].link.rate_name().is_none() {
            without_rate.push(own.name.as_str());
        }
    }
    let mut notes = Vec::new();
    for (cause, ports) in one_ended {
        notes.push(format!("Only our end of {} was judged: {cause}.", ports.join(", ")));
    }
    for (what, ports) in [("counters", without_counters), ("rate", without_rate)] {
        if !ports.is_empty() {
            notes.push(format!("The {what} of {} could not be read.", ports.join(", ")));
        }
    }
    if let Some(cause) = &host.why_no_port {
        notes.push(format!("No port: {cause}."));
    }
    if host.may_hold_bridges {
        notes.push(UNKNOWN_BRIDGES.into());
    }
    notes
}
