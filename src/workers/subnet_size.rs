//! Tells the cluster's subnet from that of a GPU board by its size, on a host where nothing else does.

use std::cmp::Reverse;

use super::{CollectError, Collector, Setup};
use crate::{
    engine,
    fabric::Topology,
    transport::{Clock, Transport},
    wire::Guid,
};

/// The subnet of a GPU board has two switches, eight GPUs and its bridges.
const FEW_NODES: usize = 32;

/// In rising order of the chance that it is the cluster's subnet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Size {
    Few(usize),
    /// Something does not answer, perhaps for want of an M_Key, and any number of nodes may be behind it.
    Hidden,
    Many,
}

/// For a host where we cannot read which ports are bridges to the GPU board: the position in `ports` of the first that
/// leads to more than a few nodes, else of the one that leads to most. `open` gives `None` for a port that is not ours.
pub fn choose_by_size(
    ports: &[Guid],
    settings: &engine::Settings,
    clock: &Clock,
    mut open: impl FnMut(usize) -> Option<Box<dyn Transport>>,
) -> usize {
    let mut sizes = Vec::new();
    let mut seen = Vec::<Topology>::new();
    for (position, &guid) in ports.iter().enumerate() {
        if seen.iter().any(|topology| topology.port_with_guid(guid).is_some()) {
            continue;
        }
        let Some(transport) = open(position) else { continue };
        let size = match discover_a_little(transport, settings, clock) {
            Ok(topology) => {
                let size = size_of(&topology);
                seen.push(topology);
                size
            }
            Err(CollectError::Transport(_)) => continue,
            Err(_) => Size::Hidden,
        };
        tracing::info!("the subnet behind port GUID {guid} has this size: {size:?}");
        sizes.push((size, Reverse(position)));
        if size == Size::Many {
            break;
        }
    }
    sizes.into_iter().max().map_or(0, |(_, Reverse(position))| position)
}

fn discover_a_little(
    transport: Box<dyn Transport>,
    settings: &engine::Settings,
    clock: &Clock,
) -> Result<Topology, CollectError> {
    let engine = engine::Settings { run: engine::Run::Audit, path_records: false, ..settings.clone() };
    let mut collector = Collector::new(transport, clock.clone(), Setup { engine, notices: false, ..Setup::default() });
    collector.discover_up_to(FEW_NODES + 1)?;
    Ok(collector.snapshot().topology.clone())
}

fn size_of(topology: &Topology) -> Size {
    if topology.node_count() > FEW_NODES {
        Size::Many
    } else if topology.ports().any(|(_, port)| port.is_unseen()) {
        Size::Hidden
    } else {
        Size::Few(topology.node_count())
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::sim::{self, Fault, Silence, Simulator};

    /// Each port leads to a fat tree of that many hosts; 0 is a port that does not open.
    fn choose(hosts: &[usize], silent_leaf_behind: Option<usize>) -> (usize, Vec<usize>) {
        let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
        let ports: Vec<_> = (1..=hosts.len() as u64).map(Guid).collect();
        let mut opened = Vec::new();
        let chosen = choose_by_size(&ports, &engine::Settings::default(), &clock, |position| {
            let simulator = Simulator::new(&sim::fat_tree(hosts[position]).ok()?, clock.clone());
            if silent_leaf_behind == Some(position) {
                simulator.control().inject(Fault::Silence { node: "leaf001".into(), to: Silence::Smps }).unwrap();
            }
            opened.push(position);
            Some(Box::new(simulator))
        });
        (chosen, opened)
    }

    #[test]
    fn a_subnet_of_a_few_nodes_gives_way_to_a_larger_one() {
        assert_eq!(choose(&[8, 0, 40, 90], None), (2, vec![0, 2]));
        assert_eq!(choose(&[40, 90], None), (0, vec![0]));
        assert_eq!(choose(&[3, 8, 8], None), (1, vec![0, 1, 2]));
    }

    #[test]
    fn a_subnet_that_hides_its_size_is_not_taken_for_a_small_one() {
        assert_eq!(choose(&[8, 90], Some(1)).0, 1);
    }
}
