//! Reading the chosen nodes, and those that turn up meanwhile.

use super::{Args, Progress, targets};
use crate::{cli::Failure, report::errors::Target, workers::Collector};

/// A fabric that still grows after this has its newest nodes reported as unread.
const MOST_SWEEPS: u8 = 2;

/// Gives the targets as they stand afterwards: a node that was too busy to be discovered may have answered since.
pub fn read(
    collector: &mut Collector,
    args: &Args,
    mut chosen: Vec<Target>,
    progress: &Progress,
) -> Result<Vec<Target>, Failure> {
    for _ in 0..MOST_SWEEPS {
        let ports = targets::port_ids(&collector.snapshot(), &chosen, |_| true);
        let port_count = ports.len();
        collector.select(move |topology| ports.iter().filter_map(|&id| topology.port_index(id)).collect());
        collector.sweep_with(|read, all| progress.reading(read, all))?;
        if args.names_one_node() {
            break;
        }
        chosen = targets::choose(args, &collector.snapshot())?;
        if chosen.iter().map(|target| target.ports.len()).sum::<usize>() == port_count {
            break;
        }
    }
    Ok(chosen)
}
