//! Reading the chosen nodes, and those that turn up meanwhile.

use super::{Args, Progress, targets};
use crate::{
    cli::Failure,
    fabric::ReadStatus,
    health::Snapshot,
    report::errors::{NodePorts, Options},
    wire::{CounterSet, Guid},
    workers::Collector,
};

/// A fabric that still grows after this has its newest nodes reported as unread.
const MOST_SWEEPS: u8 = 2;

/// Gives the targets as they stand afterwards: a node that was too busy to be discovered may have answered since.
pub fn read(
    collector: &mut Collector,
    args: &Args,
    options: &Options,
    mut chosen: Vec<NodePorts>,
    progress: &Progress,
) -> Result<Vec<NodePorts>, Failure> {
    for _ in 0..MOST_SWEEPS {
        let ports = targets::port_ids(&collector.snapshot(), &chosen, |_| true);
        let port_count = ports.len();
        collector.select(move |topology| ports.iter().filter_map(|&id| topology.port_index(id)).collect());
        collector.sweep_with(|read, all| progress.reading(read, all))?;
        if args.names_one_node() {
            break;
        }
        let to_name = to_be_named(&collector.snapshot(), options);
        collector.describe(&to_name)?;
        chosen = targets::choose(args, &collector.snapshot())?;
        if chosen.iter().map(|target| target.ports.len()).sum::<usize>() == port_count {
            break;
        }
    }
    Ok(chosen)
}

/// The nodes that the report or a warning may name. Discovery need not have asked any adapter for its name.
fn to_be_named(snapshot: &Snapshot, options: &Options) -> Vec<Guid> {
    let shown = options.counters() - CounterSet::TRAFFIC - options.suppressed.iter().copied().collect();
    let ports = snapshot.topology.ports().map(|(port, _)| port).filter(|&port| {
        let reading = &snapshot.readings[port];
        match reading.status {
            ReadStatus::Ok => shown.iter().any(|counter| reading.totals.get(counter) != 0),
            ReadStatus::Unanswered | ReadStatus::Unrouted => true,
            ReadStatus::Skipped => false,
        }
    });
    ports.map(|port| snapshot.topology.node_of(port).guid).collect()
}
