//! The host that we run on, for a check of its own links alone.

use jiff::Timestamp;

use crate::fabric::{PortIndex, Text, Topology, plan::PlannedRate};

#[derive(Clone, Debug, Default)]
pub struct OwnHost {
    pub name: Text,
    pub booted: Option<Timestamp>,
    /// The least number of active ports.
    pub expected_ports: Option<usize>,
    pub expected_rate: Option<PlannedRate>,
}

impl OwnHost {
    /// `gpu01 mlx5_3`, whatever the adapter calls itself on the fabric.
    pub fn adapter_name(&self, device: &str) -> Text {
        format!("{} {device}", self.name).into()
    }

    /// Its ports, up or down. The far end of a cable can be an adapter too.
    pub fn ports(&self, topology: &Topology) -> Vec<PortIndex> {
        let prefix = self.adapter_name("");
        let is_own = |port: &PortIndex| {
            let node = topology.node_of(*port);
            !node.is_switch() && node.name.starts_with(prefix.as_str())
        };
        topology.ports().map(|(port, _)| port).filter(is_own).collect()
    }
}
