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
        if targets::port_count(&chosen) == port_count {
            break;
        }
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::{
        sim::{Fault, Silence, Simulator, Step, fat_tree},
        transport::Clock,
        workers::Setup,
    };

    #[derive(Parser)]
    #[command(version)]
    struct Line {
        #[command(flatten)]
        args: Args,
    }

    #[test]
    fn a_host_that_answers_only_during_the_sweep_is_read() {
        let clock = Clock::starting_at(jiff::Timestamp::UNIX_EPOCH);
        let simulator = Simulator::new(&fat_tree(8).unwrap(), clock.clone());
        let (control, args) = (simulator.control(), Line::parse_from(["errors"]).args);
        control.inject(Fault::Silence { node: "host0005".into(), to: Silence::Everything }).unwrap();
        let mut collector = Collector::new(Box::new(simulator), clock, Setup::default());
        collector.discover().unwrap();
        let first = targets::choose(&args, &collector.snapshot()).ok().unwrap();
        let found_at_first = first.len();
        let slow = Fault::Slow { node: "host0002".into(), seconds: 0.25 };
        control.play([Fault::Recover { node: "host0005".into() }, slow].map(|fault| Step {
            at: 0.0,
            every: None,
            fault,
        }));

        let all = read(&mut collector, &args, first, &Progress::default()).ok().unwrap();
        assert_eq!(all.len(), found_at_first + 1);
        assert_eq!(targets::unread(&collector.snapshot(), &all), [""; 0]);
    }
}
