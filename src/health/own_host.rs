//! The host that we run on, for a check of its own links alone.

use jiff::Timestamp;

use super::{Finding, FindingKind};
use crate::{
    fabric::{PortId, PortIndex, Text, Topology, plan::PlannedRate},
    wire::Lid,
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
    /// Some of `own_ports` may be bridges to a GPU board, which only root can tell from adapters.
    pub may_hold_bridges: bool,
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
    /// Whether the `--expect` flags of this run decide on a finding. Another run may have other flags, so it is not remembered.
    pub fn is_decided_by_expectation(&self, finding: &Finding) -> bool {
        match finding.kind {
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
            let is_far_end = topology[port.node].is_switch() || port.peer.is_some_and(|peer| peer < index);
            if !is_far_end || self.own_ports.iter().any(|own| own.id == topology.id(index)) {
                ports.push(index);
            }
        }
        ports
    }
}
