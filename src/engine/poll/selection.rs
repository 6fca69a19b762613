//! Which ports the sweeps read.

use std::collections::BTreeSet;

use crate::{
    fabric::{PortIndex, Topology},
    wire::Guid,
};

/// Chooses the ports to poll, anew whenever the topology changes.
pub type Selection = Box<dyn FnMut(&Topology) -> Vec<PortIndex> + Send>;

pub struct Selected {
    selection: Selection,
    /// Read whole, beside the selection.
    switches: BTreeSet<Guid>,
    switches_only: bool,
    /// Switches first, since they take longest.
    ports: Vec<PortIndex>,
    /// The revision of the topology that `ports` were chosen in.
    revision: Option<u64>,
}

impl Selected {
    pub fn new(switches_only: bool) -> Self {
        let every_port = Box::new(|topology: &Topology| topology.counted_ports().collect());
        Self { selection: every_port, switches: BTreeSet::new(), switches_only, ports: Vec::new(), revision: None }
    }

    pub fn replace(&mut self, selection: Selection) {
        self.selection = selection;
        self.revision = None;
    }

    pub fn set_switches(&mut self, switches: BTreeSet<Guid>) {
        if self.switches != switches {
            self.switches = switches;
            self.revision = None;
        }
    }

    pub fn ports(&self) -> &[PortIndex] {
        &self.ports
    }

    pub fn admits(&self, topology: &Topology, port: PortIndex) -> bool {
        !self.switches_only || topology.node_of(port).is_switch()
    }

    /// Chooses again if the topology has changed, and then gives the ports that are left out.
    pub fn update(&mut self, topology: &Topology) -> Vec<PortIndex> {
        if self.revision.replace(topology.revision()) == Some(topology.revision()) {
            return Vec::new();
        }
        let mut is_chosen = vec![false; topology.port_slots()];
        let switches = self.switches.iter().filter_map(|&guid| topology.node_index(guid));
        let of_switches = switches.flat_map(|switch| topology.ports_of(switch)).map(|(port, _)| port);
        for port in (self.selection)(topology).into_iter().chain(of_switches) {
            is_chosen[port.get()] = self.admits(topology, port);
        }
        let (chosen, left_out): (Vec<_>, Vec<_>) =
            topology.slots().map(|(port, _)| port).partition(|port| is_chosen[port.get()]);
        let (on_switches, others): (Vec<_>, Vec<_>) =
            chosen.into_iter().partition(|&port| topology.node_of(port).is_switch());
        self.ports = [on_switches, others].concat();
        left_out
    }
}
