//! The host that we run on, for a check of its own links alone.

use jiff::Timestamp;

use super::{Finding, FindingKind};
use crate::{
    fabric::{PortId, PortIndex, Text, Topology, plan::PlannedRate},
    wire::{Guid, Lid},
};

#[derive(Clone, Debug, Default)]
pub struct OwnHost {
    pub name: Text,
    pub booted: Option<Timestamp>,
    /// The least number of active ports.
    pub expected_ports: Option<usize>,
    pub expected_rate: Option<PlannedRate>,
    /// Up, down, or in an unknown state if sysfs could not be read.
    pub own_ports: Vec<OwnPort>,
    /// Why `own_ports` is empty.
    pub why_no_port: Option<Text>,
    /// The ports that are left out since they look like bridges to a GPU board. Only root can be sure.
    pub likely_bridges: Vec<(PortId, Text)>,
}

#[derive(Clone, Debug)]
pub struct OwnPort {
    pub id: PortId,
    /// `mlx5_0/1`.
    pub name: Text,
    /// Of the SM that last configured it, or 0.
    pub sm_lid: Lid,
    /// Of an active port, why the far end of its link was not read.
    pub why_one_ended: Option<Text>,
}

impl OwnHost {
    /// Whether a finding is not carried from run to run: it is about a bridge, or the `--expect` flags decide on it, and
    /// another run may have other flags.
    pub fn sets_aside(&self, finding: &Finding) -> bool {
        match finding.kind {
            _ if finding.ends.iter().any(|end| self.is_bridge(end.guid)) => true,
            FindingKind::Missing | FindingKind::LinkDown | FindingKind::NotActive => self.expected_ports.is_some(),
            FindingKind::Degraded => self.expected_rate.is_some(),
            _ => false,
        }
    }

    /// `gpu01 mlx5_3`, whatever the adapter calls itself on the fabric.
    pub fn adapter_name(&self, device: &str) -> Text {
        format!("{} {device}", self.name).into()
    }

    /// Its ports in a topology that a check of this host made, now or earlier. An earlier one may hold adapters that
    /// have gone. Those are known by their place: a far end is always added after the port that leads to it.
    pub fn ports(&self, topology: &Topology) -> Vec<PortIndex> {
        let mut ports = Vec::new();
        for (index, port) in topology.ports() {
            if self.is_bridge(topology[port.node].guid) {
                continue;
            }
            let is_far_end = topology[port.node].is_switch() || port.peer.is_some_and(|peer| peer < index);
            if !is_far_end || self.own_ports.iter().any(|own| own.id == topology.id(index)) {
                ports.push(index);
            }
        }
        ports
    }

    fn is_bridge(&self, node: Guid) -> bool {
        self.likely_bridges.iter().any(|(port, _)| port.guid == node)
    }
}
