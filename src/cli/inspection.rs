//! Runs a plan to its end for a command, with a bar on a terminal while every module is read.

use super::{Console, Failure};
use crate::{
    fabric::{Phase, physical::Extent},
    health::Snapshot,
    workers::{self, Collector, Inspection, RunPlan},
};

pub fn inspect(plan: &RunPlan, console: &Console) -> Result<Inspection, Failure> {
    let bar = console.progress_bar("Reading modules [{bar:20}] {human_pos} of {human_len} ports, {eta} left");
    let show = |extent| {
        if let Extent::Reading { done, ports } = extent {
            bar.set_length(ports as u64);
            bar.set_position(done as u64);
        }
    };
    Ok(workers::inspect(plan, show)?)
}

/// Starts a run that the command drives on by itself, and discovers the fabric.
pub fn discover(plan: &RunPlan, console: &Console) -> Result<Collector, Failure> {
    let collector = workers::discover(plan)?;
    warn_of_unmatched_names(&collector.snapshot(), console);
    Ok(collector)
}

pub fn warn_of_unmatched_names(snapshot: &Snapshot, console: &Console) {
    console.warn_each(snapshot.scope.as_ref().and_then(|scope| scope.unmatched_note()));
}

/// For a command that has nothing to print once our own link is down.
pub fn need_own_link(snapshot: &Snapshot) -> Result<(), Failure> {
    if snapshot.phase == Phase::LocalPortDown {
        return Err(Failure::unreadable(format_args!("{} is down; check its cable", snapshot.origin.device)));
    }
    Ok(())
}
