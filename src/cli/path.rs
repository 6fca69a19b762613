//! The `path` command.

use serde_json::json;

use super::{
    Failure, Outcome, Settings, Status, print,
    session::{self, Purpose},
    warn,
};
use crate::{
    engine::Run,
    fabric::{LookupError, Phase},
    health::{
        Snapshot,
        path::{Path, Rails, RailsError},
    },
    report,
    store::document,
    units,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A host, or an adapter or a switch by its name, GUID or LID: gpu0042, 'gpu0042 mlx5_3'
    from: String,
    /// The other end. Two hosts have their adapters paired rail by rail
    to: String,
    /// How many times to read the counters; loads and rises need two
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    sweeps: u32,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings) -> Outcome {
    // The two ends are the scope.
    let mut settings = Settings { nodes: None, ..settings.clone() };
    settings.engine.run = Run::Audit;
    settings.engine.switches_only = false;
    // Only the worst few congested links are findings. Leave room, so that others do not crowd out the path's own.
    settings.thresholds.congestion_listed = settings.thresholds.congestion_listed.saturating_mul(10);
    let mut collector = session::open(&settings, Purpose::Check)?;
    // A look at a few links would close the findings on all the others.
    collector.remember_nothing();
    collector.discover()?;
    let discovered = collector.snapshot();
    let rails = Rails::find(&discovered, &args.from, &args.to).map_err(|error| not_found(&discovered, error))?;
    collector.watch_path(&rails)?;
    (0..args.sweeps).try_for_each(|_| collector.sweep().map(drop))?;
    super::check::await_judgement(&mut collector)?;
    super::cables::read_registers(&mut collector)?;
    // The SM may have rerouted meanwhile.
    collector.watch_path(&rails)?;
    let snapshot = collector.snapshot();
    drop(collector);
    if snapshot.phase == Phase::LocalPortDown {
        return Err(Failure::unreadable(format_args!("{} went down; check its cable", snapshot.origin.device)));
    }

    let path = Path::new(&snapshot, &rails);
    let gaps = path.gaps(&snapshot.topology);
    let status = if path.has_fault() {
        Status::Found
    } else if gaps.is_empty() {
        Status::Done
    } else {
        Status::Unreadable
    };
    if args.json {
        let mut whole = report::path::document(&snapshot, &rails, &path);
        let findings: Vec<_> = path.findings.iter().chain(&path.elsewhere).map(document::finding).collect();
        whole["findings"] = json!(findings);
        whole["incidents"] = json!(path.incidents.iter().map(document::incident).collect::<Vec<_>>());
        whole["status"] = json!(status as u8);
        print(|out| writeln!(out, "{whole}"))?;
    } else {
        print(|out| report::path::write(out, &snapshot, &rails, &path))?;
    }
    gaps.iter().for_each(warn);
    Ok(status)
}

/// A name is the user's mistake only if all of the fabric was seen.
fn not_found(snapshot: &Snapshot, error: RailsError) -> Failure {
    if snapshot.phase == Phase::LocalPortDown {
        return Failure::unreadable(format_args!("{} is down; check its cable", snapshot.origin.device));
    }
    let silent = snapshot.topology.ports().filter(|(_, port)| port.is_up() && port.peer.is_none()).count();
    if silent > 0 && matches!(error, RailsError::Lookup(LookupError::NoNode(_))) {
        let ports = units::plural(silent, "port");
        return Failure::unreadable(format_args!(
            "{error}, but it may be behind {ports} whose far end does not answer"
        ));
    }
    Failure::refused(error)
}
