//! The ports of this host that lead to other subnets. Prefixes and LIDs repeat between subnets, so only discovery
//! tells them apart: two ports are on one subnet if either finds the other.

use crate::{
    fabric::{Event, Phase, Severity, Text},
    health::Snapshot,
    wire::Guid,
    workers::{Input, Warnings},
};

/// Keeps [`crate::fabric::Origin::other_subnets`], and announces it once.
pub struct OtherSubnets {
    /// This host's other usable ports, by name and port GUID.
    ports: Vec<(Text, Guid)>,
    revision: Option<u64>,
    warnings: Warnings,
}

impl OtherSubnets {
    pub fn new(ports: Vec<(Text, Guid)>, warnings: Warnings) -> Self {
        Self { ports, revision: None, warnings }
    }
}

impl Input for OtherSubnets {
    fn add_to(&mut self, snapshot: &mut Snapshot, _events: &mut Vec<Event>) -> bool {
        if self.ports.is_empty() || self.revision.is_none() && snapshot.phase != Phase::Polling {
            return false;
        }
        let topology = &snapshot.topology;
        let earlier = self.revision.replace(topology.revision());
        if earlier != self.revision {
            self.ports.retain(|&(_, guid)| topology.port_with_guid(guid).is_none());
        }
        snapshot.origin.other_subnets = self.ports.iter().map(|(name, _)| name.clone()).collect();
        if earlier.is_none() && !self.ports.is_empty() {
            self.warnings.note(Severity::Info, snapshot.origin.to_string());
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{
        sim::{self, Simulator},
        transport::Clock,
        workers::{Collector, Setup},
    };

    #[test]
    fn only_the_ports_that_discovery_did_not_find_are_on_other_subnets() {
        let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
        let tree = sim::fat_tree(4).unwrap();
        let found = tree[tree.find_node("host0003").unwrap()].guid;
        let setup = Setup::default();
        let warnings = setup.warnings.clone();
        let mut collector = Collector::new(Box::new(Simulator::new(&tree, clock.clone())), clock, setup);
        collector.add_input(Box::new(OtherSubnets::new(
            vec![("mlx5_1/1".into(), found), ("mlx5_2/1".into(), Guid(7))],
            warnings,
        )));
        collector.sweep().unwrap();
        assert_eq!(collector.snapshot().origin.other_subnets, [Text::from("mlx5_2/1")]);
        assert_eq!(collector.take_events().iter().filter(|event| event.text.contains("mlx5_2/1")).count(), 1);
    }
}
