//! One planned cable, and what became of it.

use super::resolver::Target;
use crate::fabric::{PortIndex, Text, plan::PlannedRate, scope::Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CableState {
    Right,
    /// A cable is in this end's port, and leads elsewhere.
    Miswired {
        from: PortIndex,
    },
    /// It and this other cable of the plan each lead to where the other should.
    Swapped {
        with: usize,
    },
    Missing,
    /// What is at its ends does not answer or has no name, or it may be behind something like that.
    Unchecked,
}

/// One cable, however many rows list it.
#[derive(Clone, Debug)]
pub struct CableCheck {
    /// Its first row, in the plan's cables.
    pub(super) row: usize,
    /// A switch that is there comes first, and of two the one nearer to the hosts. Of a cable with planes,
    /// each is the port that stands for its end.
    pub ends: [Target; 2],
    pub state: CableState,
    pub rate: Option<PlannedRate>,
    pub label: Option<Text>,
    /// Whether `ends` are in the other order than in the row.
    pub(super) reversed: bool,
}

impl CableCheck {
    /// The ends that the fabric has.
    pub fn ports(&self) -> impl Iterator<Item = PortIndex> + Clone {
        self.ends.iter().filter_map(Target::port)
    }

    /// The end that is not `port`.
    pub fn opposite(&self, port: PortIndex) -> &Target {
        let [a, b] = &self.ends;
        if a.port() == Some(port) { b } else { a }
    }

    /// Whether a port of it is in scope, or it should be an uplink of the scope or lead to something that was named.
    pub fn is_in_scope(&self, scope: &Scope) -> bool {
        self.ends.iter().any(|end| match end {
            Target::Port(port) => {
                scope.contains(*port) || scope.has_leaf_of(*port) && !self.opposite(*port).is_host(scope.topology())
            }
            Target::Absent(end) => scope.lacks(&end.device) || end.siblings.iter().any(|&it| scope.names_node(it)),
        })
    }

    /// The devices at its ends of which the fabric has no part, in lower case.
    pub(super) fn absent_devices(&self) -> impl Iterator<Item = String> {
        let absent = self.ends.iter().filter_map(Target::absent);
        absent.filter(|end| end.siblings.is_empty()).map(|end| end.device.to_lowercase())
    }
}
